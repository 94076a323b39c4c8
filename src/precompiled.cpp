// Instantiates the library's interface to Eigen for one element type. Meson compiles this file once per type.
#include "tensor/cpu/linalg/dense_eigen.hpp"

#ifndef TENSOR_ELEMENT
#define TENSOR_ELEMENT float
#endif

template struct tensor::detail::Dense<TENSOR_ELEMENT>;
