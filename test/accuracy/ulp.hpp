// The error of a result in units in the last place (ULP). It uses bit patterns, so it also works under -ffast-math.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tensor/core/dtype.hpp"

namespace accuracy {

template <class T>
using Bits = tensor::detail::UnsignedOfSize<sizeof(T)>;

template <class T>
inline constexpr Bits<T> kSign = Bits<T>{1} << (8 * sizeof(T) - 1);
template <class T>
inline constexpr Bits<T> kSmallestNormal = Bits<T>{1} << (std::numeric_limits<T>::digits - 1);
template <class T>
inline constexpr Bits<T> kInfinity = kSign<T> - kSmallestNormal<T>;

/// The error reported for a wrong sign, or for NaN instead of a number or the reverse.
inline constexpr double kMismatchError = 1e30;

template <class T>
Bits<T> magnitude_bits(T x) {
  return std::bit_cast<Bits<T>>(x) & ~kSign<T>;
}

template <class T>
bool is_nan(T x) {
  return magnitude_bits(x) > kInfinity<T>;
}

template <class T>
bool is_normal(T x) {
  return magnitude_bits(x) >= kSmallestNormal<T> && magnitude_bits(x) < kInfinity<T>;
}

/// True if `a` and `b` are bitwise identical, or both NaN.
template <class T>
bool is_identical(T a, T b) {
  return std::bit_cast<Bits<T>>(a) == std::bit_cast<Bits<T>>(b) || (is_nan(a) && is_nan(b));
}

/// Returns the error of `result` in ULP of `exact`, or in ULP of 1 if |exact| < 1 and `absolute_near_zero`.
/// `result` must overflow if and only if `exact` does.
template <class T, class Wide>
double ulp_error(T result, Wide exact, bool absolute_near_zero = false) {
  if (absolute_near_zero && std::abs(exact) < 1 && !is_nan(result))
    return static_cast<double>(std::abs(result - exact) / std::numeric_limits<T>::epsilon());
  const auto nearest = static_cast<T>(exact);
  if (!(magnitude_bits(nearest) < kInfinity<T> && magnitude_bits(result) < kInfinity<T>) || exact == 0)
    return is_identical(result, nearest) ? 0 : kMismatchError;
  if ((std::bit_cast<Bits<T>>(result) ^ std::bit_cast<Bits<T>>(nearest)) & kSign<T>) return kMismatchError;
  const Wide abs_exact = std::max(exact, -exact);
  const Bits<T> rounded_down_bits = magnitude_bits(nearest) - (std::bit_cast<T>(magnitude_bits(nearest)) > abs_exact);
  const Wide binade = std::bit_cast<T>(std::max(rounded_down_bits & kInfinity<T>, kSmallestNormal<T>));
  const Wide difference = result - exact;
  return static_cast<double>(std::max(difference, -difference) / binade) * static_cast<double>(kSmallestNormal<T>);
}

}  // namespace accuracy
