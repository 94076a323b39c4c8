// CUDA devices and streams. With a host compiler and libcudart, this also gives CUDA tensors their storage and
// transfers; anything that needs a kernel needs nvcc.
#pragma once

#include "tensor/tensor.hpp"

// clang-format off
#include "tensor/core/hide_macros.hpp"
#include "tensor/cuda/stream_api.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
