// The inline namespace of the code that uses Eigen. Precompiled code is shared by all instruction sets.
#pragma once

#include "tensor/lane/target.hpp"

#ifdef TENSOR_PRECOMPILED
#define TENSOR_DENSE_NAMESPACE precompiled
#else
#define TENSOR_DENSE_NAMESPACE TENSOR_ISA
#endif
