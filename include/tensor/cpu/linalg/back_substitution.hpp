// Solves shifted systems with a Schur form, without overflow, for its eigenvectors.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <utility>

#include "tensor/cpu/linalg/scaling.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// Computes a multiple of the solution of (S - shift) x = b. `Scalar` is T, or complex for a complex shift of a real S.
template <class T, class Scalar>
class ShiftedBackSubstitution {
  using Real = RealOf<T>;

 public:
  /// `x` has `count` elements.
  ShiftedBackSubstitution(PitchedMap<T> schur_form, Scalar shift, Scalar* x, std::int64_t count)
      : s_(schur_form),
        shift_(shift),
        x_(x),
        count_(count),
        min_pivot_(std::max(kEpsilon<Real> * get_magnitude(shift), kSafeMinimum<Real>)) {}

  /// `x` holds b before index `end`, and the known elements of the solution from there on.
  void solve(std::int64_t end) {
    for (std::int64_t known_end = count_; end > 0;) {
      for (std::int64_t j = end; j < known_end; ++j) subtract_column(x_, &s_(0, j), x_[j], end);
      known_end = end--;
      if (!kIsComplex<T> && end > 0 && s_(end, end - 1) != T(0))
        solve_block(--end);
      else
        divide_element(end, get_shifted(end, end));
    }
  }

 private:
  static constexpr Real kMaxElement = 0x1p16;

  static Real get_magnitude(Scalar value) { return Eigen::numext::norm1(value); }
  Scalar get_shifted(std::int64_t row, std::int64_t column) const {
    return row == column ? s_(row, column) - shift_ : Scalar(s_(row, column));
  }
  /// A repeated eigenvalue gives a pivot of 0, which is perturbed by a rounding error.
  Scalar clamp_pivot(Scalar pivot) const { return get_magnitude(pivot) < min_pivot_ ? Scalar(min_pivot_) : pivot; }

  static void subtract_column(Scalar* __restrict x, const T* __restrict column, Scalar factor, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) x[i] -= multiply_finite(column[i], factor);
  }

  /// x[index] /= pivot. If the quotient would exceed `kMaxElement`, all of `x` is scaled so that it is about 1.
  void divide_element(std::int64_t index, Scalar pivot) {
    pivot = clamp_pivot(pivot);
    const Real numerator = get_magnitude(x_[index]), denominator = get_magnitude(pivot);
    if (numerator <= kMaxElement * denominator) return void(x_[index] /= pivot);
    const Scalar quotient = (x_[index] / numerator) / (pivot / denominator);
    get_parts(x_, count_) *= denominator / numerator;
    x_[index] = quotient;
  }

  /// Gaussian elimination with complete pivoting on the 2×2 block at `first`.
  void solve_block(std::int64_t first) {
    std::int64_t row = first, column = first;
    for (const std::int64_t i : {first, first + 1}) {
      for (const std::int64_t j : {first, first + 1}) {
        if (get_magnitude(get_shifted(i, j)) > get_magnitude(get_shifted(row, column))) row = i, column = j;
      }
    }
    const std::int64_t other_row = 2 * first + 1 - row, other_column = 2 * first + 1 - column;
    const Scalar pivot = clamp_pivot(get_shifted(row, column)), multiplier = get_shifted(other_row, column) / pivot;
    x_[other_row] -= multiplier * x_[row];
    if (row != column) std::swap(x_[row], x_[column]);
    divide_element(other_column, get_shifted(other_row, other_column) - multiplier * get_shifted(row, other_column));
    x_[column] -= get_shifted(row, other_column) * x_[other_column];
    divide_element(column, pivot);
  }

  PitchedMap<T> s_;
  Scalar shift_, *x_;
  std::int64_t count_;
  Real min_pivot_;
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
