// Norms, and scaling by powers of two, that keep the intermediate values of a decomposition in range.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "tensor/cpu/linalg/eigen_matrices.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

template <class Real>
constexpr Real make_power_of_two(int exponent) {
  Real power = 1;
  for (int i = 0; i < (exponent < 0 ? -exponent : exponent); ++i) power *= exponent < 0 ? Real(0.5) : Real(2);
  return power;
}

template <class Real>
inline constexpr int kMaxExponent = std::numeric_limits<Real>::max_exponent;
/// The smallest value whose rounding error is a normal number.
template <class Real>
inline constexpr Real kSafeMinimum = std::numeric_limits<Real>::min() / std::numeric_limits<Real>::epsilon();

/// Returns the real and imaginary parts of `count` elements as one real vector.
template <class T>
VectorMap<RealOf<T>> get_parts(const T* x, std::int64_t count) {
  return {reinterpret_cast<RealOf<T>*>(const_cast<T*>(x)), count * (kIsComplex<T> ? 2 : 1)};
}

/// Returns the largest magnitude of a real or imaginary part. NaN propagates.
template <class T>
RealOf<T> find_max_magnitude(const T* x, std::int64_t count) {
  return count == 0 ? 0 : get_parts(x, count).cwiseAbs().template maxCoeff<Eigen::PropagateNaN>();
}

/// Returns the power of two that brings a positive finite `magnitude` closest to 2^`exponent`, among those whose
/// reciprocal is a normal number too.
template <class Real>
Real get_scale_to_exponent(Real magnitude, int exponent) {
  return std::ldexp(Real(1),
                    std::clamp(exponent - std::ilogb(magnitude), 2 - kMaxExponent<Real>, kMaxExponent<Real> - 2));
}

/// Returns a power of two that brings sums of squares of `magnitude` into range: 1 if they are in range already, and
/// NaN if `magnitude` is not finite. Large values are scaled no further than necessary, to preserve smaller elements.
template <class Real, int UpperExponent = kMaxExponent<Real> * 3 / 8>
Real get_safe_scale(Real magnitude) {
  constexpr Real kLower = make_power_of_two<Real>(-kMaxExponent<Real> / 8);
  constexpr Real kUpper = make_power_of_two<Real>(UpperExponent);
  if (!std::isfinite(magnitude)) return std::numeric_limits<Real>::quiet_NaN();
  if (magnitude == 0 || (magnitude >= kLower && magnitude <= kUpper)) return 1;
  return get_scale_to_exponent(magnitude, magnitude < kLower ? 0 : UpperExponent);
}

/// Multiplies `count` elements by the `get_safe_scale` of the largest, and returns that factor.
template <class T>
RealOf<T> scale_into_range(T* x, std::int64_t count) {
  const RealOf<T> scale = get_safe_scale(find_max_magnitude(x, count));
  if (scale != 1) get_parts(x, count) *= scale;
  return scale;
}

template <class T>
TENSOR_INLINE RealOf<T> sum_squares(const T* x, std::int64_t count) {
  if (count > 4) return get_parts(x, count).squaredNorm();
  RealOf<T> sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += Eigen::numext::abs2(x[i]);
  return sum;
}

/// Returns the 2-norm of `count` finite elements, also if their squares overflow or underflow.
template <class T>
RealOf<T> compute_norm(const T* x, std::int64_t count) {
  using Real = RealOf<T>;
  const Real sum = sum_squares(x, count);
  if (sum >= kSafeMinimum<Real> && sum <= std::numeric_limits<Real>::max()) return std::sqrt(sum);
  const Real magnitude = find_max_magnitude(x, count);
  if (!(magnitude > 0)) return magnitude;
  const Real scale = get_scale_to_exponent(magnitude, 0);
  return (get_parts(x, count) * scale).norm() / scale;
}

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
