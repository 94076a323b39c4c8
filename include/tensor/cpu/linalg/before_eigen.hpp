// Must be included before any Eigen header.
#pragma once

#include "tensor/lane/target.hpp"  // it silences g++ 12 about its own AVX-512 headers

#if __has_include(<Eigen/Core>) && !__has_include(<Eigen/Version>)
#error "tensor needs Eigen 5 or later"
#endif

// Eigen runs only on the host here. With its CUDA support enabled, it does not vectorize, and nvcc warns inside it. A
// file that uses Eigen in its own kernels must include Eigen first.
#if defined(__CUDACC__) && !defined(EIGEN_WORLD_VERSION) && !defined(EIGEN_NO_CUDA)
#define EIGEN_NO_CUDA
#endif
