// load_npz and save_npz, and everything in io.hpp. It needs libzip.
#pragma once

// clang-format off
#include "tensor/io.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/io/npz_file.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
