// Nested tensors, and everything in linalg.hpp.
#pragma once

// clang-format off
#include "tensor/linalg.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/nested/rows.hpp"
#include "tensor/io/print_nested.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
