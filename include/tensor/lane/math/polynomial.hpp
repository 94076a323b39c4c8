// Polynomial evaluation and helpers for the approximations. tools/fit_polynomials.py prints the coefficients.
#pragma once

#include <cstdint>

#include "tensor/lane/convert.hpp"
#include "tensor/lane/scalar_fallback.hpp"

namespace tensor::lane::inline TENSOR_ISA::approx {

template <class T>
inline constexpr bool kIsFloat = sizeof(T) == 4;
template <class T>
inline constexpr int kFractionBits = kIsFloat<T> ? 23 : 52;
template <class T>
inline constexpr int kExponentBias = kIsFloat<T> ? 127 : 1023;
template <class T>
inline constexpr T kSmallestNormal = static_cast<T>(kIsFloat<T> ? 0x1p-126 : 0x1p-1022);

inline constexpr double kSqrtHalf = 0x1.6a09e667f3bcdp-1;
/// Adding this rounds a number below 2^22 (double: 2^51) to an integer, which is left in the low bits of the sum.
template <class T>
inline constexpr T kRoundingBias = static_cast<T>(kIsFloat<T> ? 0x1.8p23 : 0x1.8p52);

/// Returns `for_float` if T is float, else `for_double`.
template <class T>
TENSOR_LANE constexpr T select_by_type(double for_float, double for_double) {
  return static_cast<T>(kIsFloat<T> ? for_float : for_double);
}

template <class T, int N>
TENSOR_LANE UnsignedLike<Vec<T, N>> to_bits(Vec<T, N> x) {
  return bit_cast<detail::UnsignedOfSize<sizeof(T)>>(x);
}

/// Negates x where the sign bit of `sign` is set.
template <class T, int N>
TENSOR_LANE Vec<T, N> flip_sign(Vec<T, N> x, Vec<T, N> sign) {
  return x ^ (sign & Vec<T, N>::sign_bit());
}

/// Clamps x to [low, high]. NaN propagates.
template <class T, int N>
TENSOR_LANE Vec<T, N> clamp(Vec<T, N> x, VecArg<T, N> low, VecArg<T, N> high) {
  return min_lanes(high, max_lanes(low, x));
}

/// Evaluates c0 + c1 x + c2 x² + ... as two interleaved polynomials in x², which halves the dependency chain.
template <class V, class Even, class Odd, class... Higher>
TENSOR_LANE void evaluate_even_odd(V& even, V& odd, V square, Even c0, Odd c1, Higher... higher) {
  if constexpr (sizeof...(Higher) > 1) {
    evaluate_even_odd(even, odd, square, higher...);
    even = fma(even, square, c0);
    odd = fma(odd, square, c1);
  } else {
    even = c0;
    odd = c1;
    ((even = fma(square, higher, even)), ...);
  }
}

/// Evaluates c0 + c1 x + c2 x² + ... The low-order terms, whose rounding matters most, use Horner's rule.
template <int Degree = 0, class T, int N, class Constant, class... Higher>
TENSOR_LANE Vec<T, N> polynomial([[maybe_unused]] Vec<T, N> x, Constant constant, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return constant;
  } else if constexpr (Degree >= 3 && sizeof...(Higher) >= 7) {
    Vec<T, N> even, odd;
    evaluate_even_odd(even, odd, x * x, constant, higher...);
    return fma(odd, x, even);
  } else {
    return fma(polynomial<Degree + 1>(x, higher...), x, constant);
  }
}

}  // namespace tensor::lane::inline TENSOR_ISA::approx
