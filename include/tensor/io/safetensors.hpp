// load_safetensors and save_safetensors, and everything in io.hpp. It needs nlohmann_json.
#pragma once

// clang-format off
#include "tensor/io.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/io/safetensors_file.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
