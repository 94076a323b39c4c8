// Tensors, factories, pointwise ops, views, reductions and printing.
#pragma once

#include "tensor/core/hide_macros.hpp"

#include "tensor/core/config.hpp"
#include "tensor/cpu/backend.hpp"
#ifdef TENSOR_CUDA_KERNELS
#include "tensor/cuda/backend.hpp"
#endif
#include "tensor/io/describe.hpp"
#include "tensor/io/print.hpp"
#include "tensor/ops/creation/factories.hpp"
#include "tensor/ops/creation/from_data.hpp"
#include "tensor/ops/creation/matrices.hpp"
#include "tensor/ops/creation/ranges.hpp"
#include "tensor/ops/creation/windows.hpp"
#include "tensor/ops/methods/tensor_methods.hpp"
#include "tensor/ops/pointwise/elementwise.hpp"

#include "tensor/core/restore_macros.hpp"
