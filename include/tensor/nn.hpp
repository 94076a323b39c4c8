// The ops of torch.nn.functional, and everything in linalg.hpp and random.hpp.
#pragma once

// clang-format off
#include "tensor/linalg.hpp"
#include "tensor/random.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/cpu/nn/attention.hpp"
#include "tensor/cpu/nn/convolution.hpp"
#include "tensor/cpu/nn/window.hpp"
#ifdef TENSOR_CUDA_KERNELS
#include "tensor/cuda/nn/attention.hpp"
#include "tensor/cuda/nn/convolution.hpp"
#include "tensor/cuda/nn/window.hpp"
#endif
#include "tensor/ops/nn/attention.hpp"
#include "tensor/ops/nn/backward.hpp"
#include "tensor/ops/nn/class_losses.hpp"
#include "tensor/ops/nn/convolution.hpp"
#include "tensor/ops/nn/ctc.hpp"
#include "tensor/ops/nn/embedding.hpp"
#include "tensor/ops/nn/grid_sample.hpp"
#include "tensor/ops/nn/interpolate.hpp"
#include "tensor/ops/nn/norms.hpp"
#include "tensor/ops/nn/recurrent.hpp"
#include "tensor/ops/nn/shuffles.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
