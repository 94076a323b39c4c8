// Derivatives without a tape, and everything in tensor.hpp.
#pragma once

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/autodiff/methods.hpp"
#include "tensor/autodiff/transforms.hpp"
#include "tensor/io/print_dual.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
