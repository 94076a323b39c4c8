// The library's interface to Eigen, on raw pointers. With TENSOR_PRECOMPILED it is only declared here, and
// src/precompiled.cpp instantiates it once for the whole program.
#pragma once

#include <cstdint>

#include "tensor/cpu/linalg/dense_namespace.hpp"
#include "tensor/plan/linalg.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// One of the strides, which are in elements, is 1.
template <class T>
struct StridedMatrix {
  T* data;
  std::int64_t row_stride, column_stride;
};

/// Each function runs on the calling thread only, so that no result depends on the thread count. Matrices without
/// explicit strides are column-major.
template <class T>
struct Dense {
  /// The rows of `out` are contiguous.
  static void multiply(StridedMatrix<T> out, StridedMatrix<T> a, StridedMatrix<T> b, std::int64_t rows,
                       std::int64_t columns, std::int64_t depth, T alpha, bool accumulates);

  // In the next three functions, `pitch` is the column stride in elements.

  /// Requires `rows` >= `columns`. `pivots` are 0-based.
  static void factor_lu(T* a, std::int64_t pitch, std::int64_t rows, std::int64_t columns, std::int32_t* pivots);
  /// Factorizes the lower triangle in place. Returns whether `a` is positive definite.
  static bool factor_cholesky(T* a, std::int64_t pitch, std::int64_t size);
  static void solve_triangle(const T* a, T* b, std::int64_t pitch, std::int64_t size, std::int64_t rhs_count,
                             bool lower, bool unit);

  // These decompose matrices [begin, end), and return the index of the first that did not converge, or kNoFailure.

  static std::int64_t decompose(const HouseholderJob<T>& job, std::int64_t begin, std::int64_t end);
  static std::int64_t decompose(const ReflectionJob<T>& job, std::int64_t begin, std::int64_t end);
  static std::int64_t decompose(const SvdJob<T>& job, std::int64_t begin, std::int64_t end);
  static std::int64_t decompose(const HermitianEigenJob<T>& job, std::int64_t begin, std::int64_t end);
  static std::int64_t decompose(const EigenJob<T>& job, std::int64_t begin, std::int64_t end);
  static std::int64_t decompose(const LeastSquaresJob<T>& job, std::int64_t begin, std::int64_t end);
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE

#ifndef TENSOR_PRECOMPILED
#include "tensor/cpu/linalg/dense_eigen.hpp"
#endif
