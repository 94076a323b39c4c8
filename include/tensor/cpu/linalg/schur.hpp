// The Schur decomposition A = Z S Zᴴ by shifted QR iteration. For a real matrix, S has a 2×2 diagonal block for each
// conjugate pair of eigenvalues; every other subdiagonal element is exactly 0.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>

#include "tensor/cpu/linalg/householder.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// The eigenvalues of a 2×2 block [[a, b], [c, d]] are a + `correction` and d - `correction`. The first has the
/// eigenvector (`gap`, c), where `gap` is its difference from d.
template <class T>
struct BlockEigenvalues {
  using Complex = std::complex<RealOf<T>>;
  Complex gap, correction;

  BlockEigenvalues(const PitchedMap<T>& matrix, std::int64_t first) {
    using Eigen::numext::norm1;
    T half_difference = (matrix(first, first) - matrix(first + 1, first + 1)) / RealOf<T>(2);
    T b = matrix(first, first + 1), c = matrix(first + 1, first);
    const RealOf<T> scale = get_safe_scale(std::max({norm1(half_difference), norm1(b), norm1(c)}));
    half_difference *= scale, b *= scale, c *= scale;
    const T discriminant = half_difference * half_difference + b * c;
    if constexpr (kIsComplex<T>) {
      const T root = std::sqrt(discriminant);
      gap = half_difference + (std::real(std::conj(half_difference) * root) < 0 ? -root : root);
      if (gap != T(0)) correction = b * c / gap;
    } else if (discriminant >= 0) {
      gap = half_difference + std::copysign(std::sqrt(discriminant), half_difference);
      if (gap.real() != 0) correction = b * c / gap.real();
    } else {
      gap = {half_difference, std::sqrt(-discriminant)}, correction = -std::conj(gap);
    }
    gap /= scale, correction /= scale;
  }
};

/// Decomposes one matrix, which is finite and scaled into range.
template <class T>
class SchurIteration {
  using Real = RealOf<T>;
  using Complex = std::complex<Real>;

 public:
  /// If `z` is empty, only the diagonal blocks of S are computed.
  SchurIteration(PitchedMap<T> a, PitchedMap<T> z) : h_(a), z_(z), size_(a.rows()) {}

  /// Overwrites `a` with S and `z` with Z. `tau` is a workspace of a.rows() elements. Returns whether it converged.
  bool run(Householder<T>& householder, T* tau, Complex* eigenvalues) {
    reduce_to_hessenberg(householder, tau);
    const std::int64_t max_sweep_count = 30 * std::max<std::int64_t>(size_, 10);
    std::int64_t sweep_count = 0;
    for (first_ = 0, last_ = size_ - 1; last_ >= 0;) {
      find_unreduced_block(sweep_count);
      if (first_ == last_) {
        eigenvalues[last_] = h_(last_, last_);
      } else if (first_ + 1 == last_) {
        solve_block(eigenvalues + first_);
      } else {
        if (++sweep_count > max_sweep_count) return false;
        sweep(choose_shift(sweep_count));
        continue;
      }
      last_ = first_ - 1, first_ = 0, sweep_count = 0;
    }
    return true;
  }

 private:
  /// A real sweep applies a shift and its conjugate together.
  static constexpr int kBulgeSize = kIsComplex<T> ? 2 : 3;
  static constexpr std::int64_t kExceptionalShiftPeriod = 10;

  Real get_magnitude(std::int64_t row, std::int64_t column) const { return Eigen::numext::norm1(h_(row, column)); }

  void reduce_to_hessenberg(Householder<T>& householder, T* tau) {
    const std::int64_t count = size_ - 1;
    const PitchedMap<T> lower = get_block(h_, 1, 0, count, size_);
    for (std::int64_t k = 0; k < count; ++k) {
      tau[k] = householder.eliminate_column(lower, k);
      householder.apply_right(&h_(k + 1, k), tau[k], get_block(h_, 0, k + 1, size_, count - k));
    }
    if (z_.size() != 0) {
      z_.setIdentity();
      householder.apply_sequence(get_block(h_, 1, 0, count, count), tau, get_block(z_, 1, 1, count, count), false,
                                 true);
    }
    for (std::int64_t k = 0; k + 2 < size_; ++k) std::fill_n(&h_(k + 2, k), size_ - k - 2, T(0));
    // In a matrix of low rank, rounding errors can decay to subnormal numbers, on which arithmetic is slow.
    for (std::int64_t j = 1; j < size_; ++j) {
      for (std::int64_t i = 0; i < j; ++i) {
        if (get_magnitude(i, j) < kSafeMinimum<Real>) h_(i, j) = 0;
      }
    }
  }

  /// Advances `first_` to the last negligible subdiagonal element, and zeroes that.
  void find_unreduced_block(std::int64_t sweep_count) {
    Real threshold = kSafeMinimum<Real>;
    // If the iteration stalls, a normwise test replaces the local one. It is backward stable too.
    for (std::int64_t j = first_; sweep_count > 3 * kExceptionalShiftPeriod && j <= last_; ++j)
      threshold = std::max(threshold, kEpsilon<Real> * find_max_magnitude(&h_(first_, j), last_ - first_ + 1));
    std::int64_t row = last_;
    while (row > first_ && get_magnitude(row, row - 1) > threshold && !is_locally_negligible(row)) --row;
    if (row > 0) h_(row, row - 1) = 0;
    first_ = row;
  }

  /// The test of Ahues and Tisseur, which preserves the small eigenvalues of a graded matrix.
  bool is_locally_negligible(std::int64_t row) const {
    const Real below = get_magnitude(row, row - 1), corner = get_magnitude(row, row);
    Real neighbors = get_magnitude(row - 1, row - 1) + corner;
    if (neighbors == 0)
      neighbors = (row > 1 ? get_magnitude(row - 1, row - 2) : 0) + (row < last_ ? get_magnitude(row + 1, row) : 0);
    if (below > kEpsilon<Real> * neighbors) return false;
    const Real above = get_magnitude(row - 1, row), gap = Eigen::numext::norm1(h_(row - 1, row - 1) - h_(row, row));
    const Real scale = std::max({below, above, corner, gap});
    return below * (above / scale) <= std::max(kSafeMinimum<Real>, kEpsilon<Real> * corner * (gap / scale));
  }

  /// Triangularizes the 2×2 block at `first_`, unless it is real with complex eigenvalues.
  void solve_block(Complex* eigenvalues) {
    const BlockEigenvalues<T> block(h_, first_);
    eigenvalues[0] = h_(first_, first_) + block.correction;
    eigenvalues[1] = h_(last_, last_) - block.correction;
    if (!kIsComplex<T> && block.gap.imag() != 0) return void(eigenvalues[1] = std::conj(eigenvalues[0]));
    T vector[] = {to_element(block.gap), h_(last_, first_)};
    transform<2>(first_, vector);
    h_(first_, first_) = to_element(eigenvalues[0]), h_(last_, last_) = to_element(eigenvalues[1]);
    h_(last_, first_) = 0;
  }

  static T to_element(Complex value) {
    if constexpr (kIsComplex<T>)
      return value;
    else
      return value.real();
  }

  /// Returns Wilkinson's shift. Periodically it returns an unrelated one, which ends cycles such as a permutation's.
  Complex choose_shift(std::int64_t sweep_count) const {
    if (sweep_count % kExceptionalShiftPeriod != 0)
      return h_(last_, last_) - BlockEigenvalues<T>(h_, last_ - 1).correction;
    const bool uses_top = sweep_count / kExceptionalShiftPeriod % 2 == 0;
    const std::int64_t row = uses_top ? first_ + 1 : last_ - 1, corner = uses_top ? first_ : last_;
    return h_(corner, corner) +
           std::polar(get_magnitude(row, row - 1) + get_magnitude(row + 1, row), static_cast<Real>(sweep_count));
  }

  void sweep(Complex shift) {
    // The first column of H - shift, or for real H a multiple of that of (H - shift)(H - conj(shift)).
    T vector[kBulgeSize] = {h_(first_, first_) - to_element(shift), h_(first_ + 1, first_)};
    if constexpr (!kIsComplex<T>) {
      const Real difference = vector[0], scale = std::abs(difference) + std::abs(shift.imag()) + std::abs(vector[1]);
      const Real below = vector[1] / scale;
      vector[0] =
          below * h_(first_, first_ + 1) + difference * (difference / scale) + shift.imag() * (shift.imag() / scale);
      vector[1] = below * (difference + (h_(first_ + 1, first_ + 1) - shift.real()));
      vector[2] = below * h_(first_ + 2, first_ + 1);
    }
    transform<kBulgeSize>(first_, vector);
    for (std::int64_t row = first_ + 1; row + 1 < last_; ++row) chase_bulge<kBulgeSize>(row);
    chase_bulge<2>(last_ - 1);
  }

  template <int Size>
  void chase_bulge(std::int64_t row) {
    T* const bulge = &h_(row, row - 1);
    transform<Size>(row, bulge);
    std::fill_n(bulge + 1, Size - 1, T(0));
  }

  /// Applies the similarity transformation by the reflector of `vector` to `Size` rows and columns from `index`.
  template <int Size>
  void transform(std::int64_t index, T* vector) {
    using Eigen::numext::conj;
    const T tau = make_reflector(vector, Size), v1 = vector[1], v2 = vector[Size - 1];
    if (tau == T(0)) return;
    const bool is_complete = z_.size() != 0;
    const std::int64_t top = is_complete ? 0 : first_, end = is_complete ? size_ : last_ + 1;
    const auto reflect_columns = [&](PitchedMap<T>& a, std::int64_t row, std::int64_t count) {
      reflect<Size>(&a(row, index), &a(row, index + 1), Size == 3 ? &a(row, index + 2) : nullptr, count, 1, v1, v2,
                    tau);
    };
    T* const corner = &h_(index, index);
    reflect<Size>(corner, corner + 1, Size == 3 ? corner + 2 : nullptr, end - index, h_.outerStride(), conj(v1),
                  conj(v2), conj(tau));
    reflect_columns(h_, top, std::min(index + Size, last_) + 1 - top);
    if (is_complete) reflect_columns(z_, 0, size_);
  }

  /// Multiplies each row vector (x[i], y[i], z[i]) by I - tau v vᴴ. `z` and `v2` are unused if `Size` is 2.
  template <int Size>
  TENSOR_INLINE static void reflect(T* __restrict x, T* __restrict y, [[maybe_unused]] T* __restrict z,
                                    std::int64_t count, std::int64_t stride, T v1, [[maybe_unused]] T v2, T tau) {
    for (std::int64_t i = 0; i < count; ++i) {
      T sum = x[i * stride] + multiply_finite(y[i * stride], v1);
      if constexpr (Size == 3) sum += z[i * stride] * v2;
      sum = multiply_finite(sum, tau);
      x[i * stride] -= sum;
      y[i * stride] -= multiply_finite(sum, Eigen::numext::conj(v1));
      if constexpr (Size == 3) z[i * stride] -= sum * v2;
    }
  }

  PitchedMap<T> h_, z_;
  /// The unreduced block is rows and columns `first_` to `last_`, inclusive.
  std::int64_t size_, first_ = 0, last_ = 0;
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
