// The SVD of a real upper bidiagonal matrix by implicit QR iteration, with the zero shift and the convergence test of
// Demmel and Kahan, which give small singular values a small relative error. Values are double for every `Real`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tensor/cpu/linalg/givens.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// An unreduced block, indexed in the direction of its sweeps. With `step` = -1 it is the reversed transpose, which is
/// upper bidiagonal too, and whose left and right vectors are exchanged.
template <class Real>
class BidiagonalBlock {
 public:
  BidiagonalBlock(double* diagonal, double* superdiagonal, std::int64_t origin, std::int64_t step, std::int64_t size,
                  PitchedMap<Real>& u, PitchedMap<Real>& v)
      : diagonal_(diagonal + origin),
        superdiagonal_(superdiagonal + origin - (step < 0)),
        origin_(origin),
        step_(step),
        last_(size - 1),
        left_(step > 0 ? u : v),
        right_(step > 0 ? v : u) {}

  /// Zeroes a negligible superdiagonal element, or else runs one sweep.
  void iterate() {
    constexpr double kTolerance = std::max<double>(8 * kEpsilon<double>, kEpsilon<Real> / 2);
    if (std::abs(e(last_ - 1)) <= kTolerance * std::abs(d(last_))) return void(e(last_ - 1) = 0);
    // The minimum of `bound` estimates the smallest singular value.
    double bound = std::abs(d(0)), min_value = bound, max_value = bound;
    for (std::int64_t i = 0; i < last_; ++i) {
      if (std::abs(e(i)) <= kTolerance * bound) return void(e(i) = 0);
      bound = std::abs(d(i + 1)) * (bound / (bound + std::abs(e(i))));
      min_value = std::min(min_value, bound);
      max_value = std::max({max_value, std::abs(d(i + 1)), std::abs(e(i))});
    }
    // A shift causes errors of epsilon * max_value.
    constexpr double kMinShiftedRatio = 1e-4 * kEpsilon<double> / kEpsilon<Real>;
    min_value <= kMinShiftedRatio* max_value ? sweep_without_shift() : sweep_with_shift(compute_shift(max_value));
  }

 private:
  double& d(std::int64_t i) const { return diagonal_[i * step_]; }
  double& e(std::int64_t i) const { return superdiagonal_[i * step_]; }

  void update_vectors(std::int64_t i, const GivensRotation& left, const GivensRotation& right) {
    const std::int64_t column = origin_ + i * step_;
    left.apply_to_columns(left_, column, column + step_);
    right.apply_to_columns(right_, column, column + step_);
  }

  /// Returns the smaller singular value of the trailing 2×2 block.
  double compute_shift(double max_value) const {
    const double f = std::abs(d(last_ - 1)) / max_value, g = e(last_ - 1) / max_value,
                 h = std::abs(d(last_)) / max_value;
    return 2 * f * h / (std::sqrt((f + h) * (f + h) + g * g) + std::sqrt((f - h) * (f - h) + g * g)) * max_value;
  }

  void sweep_with_shift(double shift) {
    double leading = (std::abs(d(0)) - shift) * (std::copysign(1.0, d(0)) + shift / d(0)), bulge = e(0);
    for (std::int64_t i = 0; i < last_; ++i) {
      const GivensRotation right(leading, bulge);
      if (i > 0) e(i - 1) = right.radius;
      right.apply(d(i), e(i));
      const GivensRotation left(d(i), right.sine * d(i + 1));
      d(i) = left.radius, d(i + 1) *= right.cosine;
      left.apply(e(i), d(i + 1));
      leading = e(i);
      if (i + 1 < last_) bulge = left.sine * e(i + 1), e(i + 1) *= left.cosine;
      update_vectors(i, left, right);
    }
  }

  /// This sweep has no subtraction.
  void sweep_without_shift() {
    GivensRotation left(1, 0), right(1, 0);
    for (std::int64_t i = 0; i < last_; ++i) {
      right = GivensRotation(d(i) * right.cosine, e(i));
      if (i > 0) e(i - 1) = left.sine * right.radius;
      left = GivensRotation(left.cosine * right.radius, d(i + 1) * right.sine);
      d(i) = left.radius;
      update_vectors(i, left, right);
    }
    const double corner = d(last_) * right.cosine;
    d(last_) = corner * left.cosine, e(last_ - 1) = corner * left.sine;
  }

  double *diagonal_, *superdiagonal_;
  std::int64_t origin_, step_, last_;
  PitchedMap<Real>&left_, &right_;
};

/// Overwrites `diagonal` with the unsorted singular values, and multiplies `u` and `v`, which may have no rows, by the
/// singular vectors. Returns whether the iteration converged.
template <class Real>
bool diagonalize_bidiagonal(double* diagonal, double* superdiagonal, std::int64_t size, PitchedMap<Real> u,
                            PitchedMap<Real> v) {
  std::int64_t remaining_steps = 200 * size * size, step = 1, previous_first = size;
  for (std::int64_t last = size - 1; last > 0;) {
    std::int64_t first = last;
    while (first > 0 && std::abs(superdiagonal[first - 1]) > kSafeMinimum<double>) --first;
    if (first == last) {
      --last;
      continue;
    }
    // The sweeps of a block and of its sub-blocks run towards its smaller end.
    if (last < previous_first) step = std::abs(diagonal[first]) >= std::abs(diagonal[last]) ? 1 : -1;
    previous_first = first;
    remaining_steps -= last - first;
    if (remaining_steps < 0) return false;
    BidiagonalBlock<Real>(diagonal, superdiagonal, step > 0 ? first : last, step, last - first + 1, u, v).iterate();
  }
  for (std::int64_t i = 0; i < size; ++i) {
    if (diagonal[i] < 0 && v.rows() != 0) v.col(i) *= -1;
    diagonal[i] = std::abs(diagonal[i]);
  }
  return true;
}

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
