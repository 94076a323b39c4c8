// Householder reflectors I - tau v vᴴ with v[0] = 1, stored as in LAPACK, and the QR factorization.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "tensor/cpu/linalg/scaling.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// Returns tau of the reflector whose adjoint maps `x` to a real multiple of the first unit vector. Stores that
/// multiple in x[0], and v in the other elements. Unlike Eigen's, it is accurate where squares leave the range.
template <class T>
T make_reflector(T* x, std::int64_t count) {
  using Real = RealOf<T>;
  using Limits = std::numeric_limits<Real>;
  const Real tail_sum = sum_squares(x + 1, count - 1);
  Real sum = tail_sum + Eigen::numext::abs2(x[0]), scale = 1;
  if (tail_sum < kSafeMinimum<Real> || sum > Limits::max() / 8) [[unlikely]] {
    const Real eliminated = std::max(find_max_magnitude(x + 1, count - 1), std::abs(std::imag(x[0])));
    if (eliminated < Limits::min()) {
      x[0] = std::real(x[0]);
      std::fill_n(x + 1, count - 1, T(0));
      return 0;
    }
    scale = get_scale_to_exponent(std::max(eliminated, std::abs(std::real(x[0]))), 0);
    get_parts(x, count) *= scale;
    sum = sum_squares(x, count);
  }
  const Real beta = std::real(x[0]) >= 0 ? -std::sqrt(sum) : std::sqrt(sum);
  const T difference = x[0] - beta;
  T reciprocal;
  if constexpr (kIsComplex<T>)
    reciprocal = std::conj(difference) / Eigen::numext::abs2(difference);
  else
    reciprocal = 1 / difference;
  if (count > 4) {
    VectorMap<T>(x + 1, count - 1) *= reciprocal;
  } else {
    for (std::int64_t i = 1; i < count; ++i) x[i] = multiply_finite(x[i], reciprocal);
  }
  x[0] = beta / scale;
  return -difference / beta;
}

/// Applies reflectors. It owns the workspace, so that the matrices of a batch share its allocations.
template <class T>
class Householder {
 public:
  /// c = (I - tau v vᴴ) c. v[0] is not read.
  void apply_left(const T* v, T tau, PitchedMap<T> c) {
    if (c.size() == 0) return;
    c.applyHouseholderOnTheLeft(get_tail(v, c.rows()), tau, allocate_matrix(projection_, c.cols(), 1).data());
  }

  /// c = c (I - tau v vᴴ). v[0] is not read.
  void apply_right(const T* v, T tau, PitchedMap<T> c) {
    c.applyHouseholderOnTheRight(get_tail(v, c.cols()), tau, allocate_matrix(projection_, c.rows(), 1).data());
  }

  /// Eliminates column `k` of `a` below the diagonal, updates the columns after it, and returns tau.
  T eliminate_column(PitchedMap<T> a, std::int64_t k) {
    const T tau = make_reflector(&a(k, k), a.rows() - k);
    apply_left(&a(k, k), Eigen::numext::conj(tau), get_block(a, k, k + 1, a.rows() - k, a.cols() - k - 1));
    return tau;
  }

  /// Overwrites `a` with R and the reflectors, as LAPACK's geqrf does.
  void factorize_qr(PitchedMap<T> a, T* tau) {
    const std::int64_t count = std::min(a.rows(), a.cols());
    const bool is_blocked = a.cols() >= 2 * kBlockSize && count >= kBlockSize;
    for (std::int64_t first = 0, width = 0; first < count; first += width) {
      width = is_blocked ? std::min(kBlockSize, count - first) : a.cols();
      const PitchedMap<T> panel = get_block(a, first, first, a.rows() - first, width);
      for (std::int64_t k = 0; k < std::min(width, count); ++k) tau[first + k] = eliminate_column(panel, k);
      if (first + width < a.cols())
        apply_block(panel, tau + first, get_block(a, first, first + width, panel.rows(), a.cols() - first - width),
                    true);
    }
  }

  /// c = Q c, or Qᴴ c if `adjoint`, where Q is the product of the reflectors in the columns of `vectors`.
  /// `is_identity` says that `c` starts as the leading columns of the identity, whose zeros are skipped.
  void apply_sequence(PitchedMap<T> vectors, const T* tau, PitchedMap<T> c, bool adjoint, bool is_identity = false) {
    const std::int64_t count = vectors.cols();
    const bool is_blocked = count >= kBlockSize && c.rows() >= 3 * kBlockSize && c.cols() >= kBlockSize;
    const std::int64_t step = !is_blocked ? 1 : count > 8 * kBlockSize ? 2 * kBlockSize : kBlockSize;
    for (std::int64_t done = 0; done < count; done += step) {
      const std::int64_t width = std::min(step, count - done), first = adjoint ? done : count - done - width;
      const std::int64_t skipped = is_identity && !adjoint ? std::min<std::int64_t>(first, c.cols()) : 0;
      const PitchedMap<T> target = get_block(c, first, skipped, c.rows() - first, c.cols() - skipped);
      if (width == 1)
        apply_left(&vectors(first, first), adjoint ? Eigen::numext::conj(tau[first]) : tau[first], target);
      else
        apply_block(get_block(vectors, first, first, target.rows(), width), tau + first, target, adjoint);
    }
  }

 private:
  static constexpr std::int64_t kBlockSize = 16;

  static VectorMap<T> get_tail(const T* v, std::int64_t count) { return {const_cast<T*>(v) + 1, count - 1}; }

  /// As `apply_sequence`, through matrix products: Q = I - V S Vᴴ with an upper triangular S.
  void apply_block(PitchedMap<T> vectors, const T* tau, PitchedMap<T> c, bool adjoint) {
    const std::int64_t width = vectors.cols();
    if (std::all_of(tau, tau + width, [](T value) { return value == T(0); })) return;
    PitchedMap<T> v = allocate_matrix(vectors_, vectors.rows(), width), s = allocate_matrix(factor_, width, width);
    v = vectors;
    for (std::int64_t j = 0; j < width; ++j) std::fill_n(&v(0, j), j, T(0)), v(j, j) = 1;
    assign_adjoint_product(s, v, v);
    for (std::int64_t j = 0; j < width; ++j) {
      for (std::int64_t i = 0; i < j; ++i) {
        T sum = 0;
        for (std::int64_t k = i; k < j; ++k) sum += multiply_finite(s(i, k), s(k, j));
        s(i, j) = multiply_finite(-tau[j], sum);
      }
      s(j, j) = tau[j];
      std::fill_n(&s(j, j) + 1, width - j - 1, T(0));
    }
    const PitchedMap<T> projection = allocate_matrix(projection_, width, c.cols());
    const PitchedMap<T> coefficients = allocate_matrix(coefficients_, width, c.cols());
    assign_adjoint_product(projection, v, c);
    adjoint ? assign_adjoint_product(coefficients, s, projection) : assign_product(coefficients, s, projection);
    add_product(c, v, coefficients, T(-1));
  }

  EigenVector<T> vectors_, factor_, projection_, coefficients_;
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
