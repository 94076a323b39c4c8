// tensor::fft, and everything in tensor.hpp.
#pragma once

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/cpu/fft/transform.hpp"
#ifdef TENSOR_CUDA_KERNELS
#include "tensor/cuda/fft/engine.hpp"
#endif
#include "tensor/ops/fft/frequencies.hpp"
#include "tensor/ops/fft/short_time.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
