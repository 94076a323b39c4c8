// Matrix products, tensor::linalg, and everything in tensor.hpp.
#pragma once

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/cpu/linalg/decompose.hpp"
#include "tensor/cpu/linalg/elimination.hpp"
#include "tensor/cpu/linalg/product.hpp"
#ifdef TENSOR_CUDA_KERNELS
#include "tensor/cuda/linalg/decompose.hpp"
#include "tensor/cuda/linalg/elimination.hpp"
#include "tensor/cuda/linalg/product.hpp"
#endif
#include "tensor/ops/linalg/contractions.hpp"
#include "tensor/ops/linalg/determinants.hpp"
#include "tensor/ops/linalg/distances.hpp"
#include "tensor/ops/linalg/exponential.hpp"
#include "tensor/ops/linalg/least_squares.hpp"
#include "tensor/ops/linalg/norms.hpp"
#include "tensor/ops/linalg/outer.hpp"
#include "tensor/ops/linalg/systems.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
