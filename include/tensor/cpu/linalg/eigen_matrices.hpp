// The Eigen types that the decompositions share. They use one view type, so that each Eigen kernel is compiled once.
#pragma once

#include <complex>
#include <cstdint>

// clang-format off
#include "tensor/cpu/linalg/before_eigen.hpp"
#include <Eigen/Dense>
// clang-format on

#include "tensor/cpu/linalg/dense_namespace.hpp"
#include "tensor/plan/linalg.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

template <class T>
using EigenMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
template <class T>
using EigenVector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
template <class T>
using VectorMap = Eigen::Map<EigenVector<T>>;
template <class T, int Order = Eigen::ColMajor>
using PitchedMap = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Order>, 0, Eigen::OuterStride<>>;

/// Returns matrix `index` of a contiguous batch. The caller must not write to it if `batch` is const.
template <class T>
PitchedMap<T> get_matrix(const T* batch, std::int64_t index, std::int64_t rows, std::int64_t columns) {
  return {const_cast<T*>(batch) + index * rows * columns, rows, columns, Eigen::OuterStride<>(rows)};
}

template <class T>
PitchedMap<T> get_block(PitchedMap<T> a, std::int64_t row, std::int64_t column, std::int64_t rows,
                        std::int64_t columns) {
  T* const data = rows == 0 || columns == 0 ? a.data() : &a(row, column);
  return {data, rows, columns, Eigen::OuterStride<>(a.outerStride())};
}

/// Returns an uninitialized contiguous matrix in `buffer`, which is reallocated only if it is too small.
template <class T>
PitchedMap<T> allocate_matrix(EigenVector<T>& buffer, std::int64_t rows, std::int64_t columns) {
  if (buffer.size() < rows * columns) buffer.resize(rows * columns);
  return get_matrix(buffer.data(), 0, rows, columns);
}

/// out += alpha * a * b
template <class T>
void add_product(PitchedMap<T> out, PitchedMap<T> a, PitchedMap<T> b, T alpha = T(1)) {
  out.noalias() += alpha * a * b;
}

/// out = a * b
template <class T>
void assign_product(PitchedMap<T> out, PitchedMap<T> a, PitchedMap<T> b) {
  out.setZero();
  if (a.size() != 0) add_product(out, a, b);
}

/// out = aᴴ * b
template <class T>
void assign_adjoint_product(PitchedMap<T> out, PitchedMap<T> a, PitchedMap<T> b) {
  out.noalias() = a.adjoint() * b;
}

/// Overwrites `b` with the solution of a * x = b. `Mode` is the triangle of `a` that is read.
template <unsigned Mode, class T>
void solve_in_place(const PitchedMap<T> a, PitchedMap<T> b) {
  if (b.cols() == 1) return a.template triangularView<Mode>().solveInPlace(VectorMap<T>(b.data(), b.rows()));
  a.template triangularView<Mode>().solveInPlace(b);
}

/// Returns a * b without std::complex's recovery of infinities, whose branch prevents vectorization.
template <class A, class B>
TENSOR_INLINE auto multiply_finite(A a, B b) {
  if constexpr (kIsComplex<A> && kIsComplex<B>)
    return A(a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real());
  else
    return a * b;
}

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
