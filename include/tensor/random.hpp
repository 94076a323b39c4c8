// Random numbers, and everything in tensor.hpp.
#pragma once

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/cpu/random/engine.hpp"
#ifdef TENSOR_CUDA_KERNELS
#include "tensor/cuda/random/engine.hpp"
#endif
#include "tensor/ops/random/categorical.hpp"
#include "tensor/ops/random/gamma.hpp"
#include "tensor/ops/random/gradients.hpp"
#include "tensor/ops/random/poisson.hpp"
#include "tensor/ops/random/sobol.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
