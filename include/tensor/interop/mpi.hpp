// Communication of tensors between processes, using the application's MPI library.
#pragma once

#include <mpi.h>

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/interop/mpi/all_reduce.hpp"
#include "tensor/interop/mpi/grid.hpp"
#include "tensor/core/restore_macros.hpp"
// clang-format on
