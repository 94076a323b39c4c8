// Sparse tensors, and everything in tensor.hpp.
#pragma once

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#ifdef TENSOR_CUDA_KERNELS
#include "tensor/cuda/sparse/engine.hpp"
#endif
#include "tensor/sparse/methods.hpp"
#include "tensor/io/print_sparse.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
