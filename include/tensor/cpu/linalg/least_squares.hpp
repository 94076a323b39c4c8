// Least squares through a complete orthogonal decomposition.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "tensor/cpu/linalg/givens.hpp"
#include "tensor/cpu/linalg/householder.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// Estimates the largest or smallest singular value of an upper triangular R as ‖yᴴR‖ for a unit vector y, while R
/// grows by one column at a time (Bischof's incremental condition estimation).
template <class T>
class SingularValueEstimator {
  using Real = RealOf<T>;

 public:
  SingularValueEstimator(std::int64_t max_size, bool is_largest) : vector_(max_size), is_largest_(is_largest) {}

  /// Returns the estimate for columns 0 to `index`. `column` is the last of them, with a real, nonzero diagonal
  /// element.
  double append_column(const T* column, std::int64_t index) {
    const double diagonal = std::real(column[index]);
    if (index == 0) return vector_[0] = 1, estimate_ = std::abs(diagonal);
    const T projection = vector_.head(index).dot(VectorMap<T>(const_cast<T*>(column), index));
    const Real magnitude = std::abs(projection);
    // The coefficients of the new y are a left singular vector of [[f, g], [0, h]].
    const double scale = std::max<double>({estimate_, magnitude, std::abs(diagonal)});
    const double f = estimate_ / scale, g = magnitude / scale, h = diagonal / scale;
    const double p = f * f + g * g - h * h, q = 2 * g * h, radius = std::sqrt(p * p + q * q);
    const GivensRotation major = p >= 0 ? GivensRotation(p + radius, q) : GivensRotation(q, radius - p);
    const double largest = GivensRotation(major.cosine * f, major.cosine * g + major.sine * h).radius;
    const T phase = magnitude > 0 ? projection / magnitude : T(1);
    vector_.head(index) *= phase * static_cast<Real>(is_largest_ ? major.cosine : -major.sine);
    vector_[index] = static_cast<Real>(is_largest_ ? major.sine : major.cosine);
    return estimate_ = std::abs(is_largest_ ? largest : std::max(f, std::abs(h)) / largest) *
                       (is_largest_ ? scale : std::min(estimate_, std::abs(diagonal)));
  }

 private:
  EigenVector<T> vector_;
  double estimate_ = 0;
  bool is_largest_;
};

template <class T>
class LeastSquaresSolver {
  using Real = RealOf<T>;
  using Matrix = PitchedMap<T>;

 public:
  LeastSquaresSolver(std::int64_t rows, std::int64_t columns)
      : largest_(std::min(rows, columns), true),
        smallest_(std::min(rows, columns), false),
        tau_(std::min(rows, columns)),
        norms_(columns),
        exact_norms_(columns),
        pivots_(std::min(rows, columns)) {}

  /// Overwrites `a` with its QR factors with column pivoting, and returns its rank: the size of the largest leading
  /// block of R whose estimated condition number is below 1 / `rcond`. The factorization stops there.
  std::int64_t factorize(Matrix a, double rcond) {
    for (std::int64_t j = 0; j < a.cols(); ++j) exact_norms_[j] = norms_[j] = compute_norm(&a(0, j), a.rows());
    for (std::int64_t k = 0; k < tau_.size(); ++k) {
      const std::int64_t pivot = std::max_element(norms_.data() + k, norms_.data() + a.cols()) - norms_.data();
      pivots_[k] = pivot;
      if (pivot != k) a.col(k).swap(a.col(pivot));
      norms_[pivot] = norms_[k], exact_norms_[pivot] = exact_norms_[k];
      tau_[k] = householder_.eliminate_column(a, k);
      pivot_count_ = k + 1;
      if (std::abs(std::real(a(k, k))) < std::numeric_limits<Real>::min() ||
          !(smallest_.append_column(&a(0, k), k) > rcond * largest_.append_column(&a(0, k), k)))
        return k;
      update_norms(a, k);
    }
    return tau_.size();
  }

  /// Stores the solutions of least norm in `x`, given the results of `factorize`. Overwrites `b`.
  void solve(Matrix factors, std::int64_t rank, Matrix b, Matrix x) {
    x.setZero();
    if (rank == 0) return;
    householder_.apply_sequence(get_block(factors, 0, 0, factors.rows(), rank), tau_.data(), b, true);
    Matrix leading = get_block(x, 0, 0, rank, x.cols()), triangle = get_block(factors, 0, 0, rank, rank);
    leading = get_block(b, 0, 0, rank, b.cols());
    if (rank == factors.cols()) {
      solve_in_place<Eigen::Upper>(triangle, leading);
    } else {
      // The leading rows of R are L Zᴴ, from the QR factors of their adjoint.
      Matrix adjoint = allocate_matrix(adjoint_, factors.cols(), rank);
      adjoint = get_block(factors, 0, 0, rank, factors.cols()).adjoint();
      for (std::int64_t j = 0; j < rank; ++j) std::fill_n(&adjoint(0, j), j, T(0));
      householder_.factorize_qr(adjoint, tau_.data());
      triangle = get_block(adjoint, 0, 0, rank, rank).adjoint();
      solve_in_place<Eigen::Lower>(triangle, leading);
      householder_.apply_sequence(adjoint, tau_.data(), x, false);
    }
    for (std::int64_t j = 0; j < x.cols(); ++j) {
      for (std::int64_t k = pivot_count_ - 1; k >= 0; --k) std::swap(x(k, j), x(pivots_[k], j));
    }
  }

 private:
  /// Removes row `k` from the norms of the later columns. A norm is recomputed once half of its precision has
  /// cancelled.
  void update_norms(Matrix a, std::int64_t k) {
    const Real threshold = std::sqrt(kEpsilon<Real>);
    for (std::int64_t j = k + 1; j < a.cols(); ++j) {
      if (norms_[j] == 0) continue;
      const Real remaining = 1 - Eigen::numext::abs2(a(k, j) / norms_[j]), ratio = norms_[j] / exact_norms_[j];
      if (remaining * ratio * ratio > threshold)
        norms_[j] *= std::sqrt(remaining);
      else
        exact_norms_[j] = norms_[j] = compute_norm(&a(k, j) + 1, a.rows() - k - 1);
    }
  }

  Householder<T> householder_;
  SingularValueEstimator<T> largest_, smallest_;
  EigenVector<T> tau_, adjoint_;
  EigenVector<Real> norms_, exact_norms_;
  EigenVector<std::int64_t> pivots_;
  std::int64_t pivot_count_ = 0;
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
