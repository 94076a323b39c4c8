// Quantized tensors and layers, and everything in nn.hpp.
#pragma once

// clang-format off
#include "tensor/nn.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/quantized/convolution.hpp"
#include "tensor/quantized/elementwise.hpp"
#include "tensor/quantized/recurrent.hpp"
#include "tensor/io/print_quantized.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
