// load_npy, save_npy and from_file, and everything in tensor.hpp.
#pragma once

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/io/from_file.hpp"
#include "tensor/io/npy.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
