// Small values with a compile-time shape, and everything in tensor.hpp.
#pragma once

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/fixed/methods.hpp"
#include "tensor/io/print_fixed.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
