// The derivatives of digamma, from Hurwitz's zeta function: |polygamma(n, x)| = n! Σ (x + k)^-(n + 1).
#pragma once

#include "tensor/lane/special/gamma.hpp"

namespace tensor::lane::inline TENSOR_ISA {

/// The largest n for which n! is finite in double.
inline constexpr int kMaxPolygammaOrder = 170;

namespace approx {

/// A double with the interface of DoubleWord. Sums use twice the precision of the result: DoubleWord for a double
/// result, and this type for a float result.
template <class V>
struct SingleWord {
  V high;
  static constexpr double low = 0;

  TENSOR_LANE SingleWord(V value, V /*low*/) : high(value) {}
  TENSOR_LANE friend SingleWord operator+(SingleWord a, SingleWord b) { return {a.high + b.high, 0}; }
  TENSOR_LANE friend SingleWord operator*(SingleWord a, SingleWord b) { return {a.high * b.high, 0}; }
  TENSOR_LANE friend SingleWord operator/(SingleWord a, SingleWord b) { return {a.high / b.high, 0}; }
};

template <class W>
TENSOR_LANE W integer_power(W base, int exponent) {
  for (; exponent % 2 == 0; exponent /= 2) base = base * base;
  W power = base;
  while (exponent > 1) {
    exponent /= 2;
    base = base * base;
    if (exponent % 2 != 0) power = power * base;
  }
  return power;
}

/// Returns n! Σ (x + k)^-(n + 1) over k >= 0, for finite x > 0, from ten terms and an Euler-Maclaurin tail. Powers of
/// two are factored out until the end, so that only the result can overflow or underflow.
template <class W>
TENSOR_HOST_DEVICE TENSOR_OUTLINE W factorial_zeta(int n, W x) {
  using V = decltype(x.high);
  constexpr int kTerms = 10;
  const int s = n + 1;
  const auto to_word = [](V value) { return W{value, 0}; };
  const auto ldexp_words = [](W value, V exponent) {
    return W{ldexp(value.high, exponent), ldexp(V(value.low), exponent)};
  };

  W sum = to_word(1);
  for (int k = 1; k < kTerms; ++k) sum = sum + integer_power(x / (x + to_word(k)), s);

  const W end = x + to_word(kTerms);
  const V inverse = 1 / end.high;
  const double coefficients[] = {0x1.5555555555555p-4,   -0x1.6c16c16c16c17p-10, 0x1.1566abc011567p-15,
                                 -0x1.bbd779334ef0bp-21, 0x1.66a8f2bf70ebep-26,  -0x1.22805d644267fp-31,
                                 0x1.d6db2c4e09162p-37,  -0x1.7da4e1f79955cp-42, 0x1.355871d652e9ep-47,
                                 -0x1.f57d968caacf1p-53, 0x1.967e1f09c376fp-58,  -0x1.497d9033a2b5cp-63};
  V rising = inverse * s, correction = 0.5;
  for (int j = 0; j < 12; ++j) {
    correction = fma(rising, coefficients[j], correction);
    rising *= inverse * inverse * ((s + 2 * j + 1) * (s + 2 * j + 2));
  }
  sum = sum + integer_power(x / end, s) * (end / to_word(n) + to_word(correction));

  W factorial = to_word(1);
  for (int j = 1; j <= n; ++j) factorial = factorial * to_word(j * 0.0625);
  const V exponent = decompose(x.high).exponent, excess = max_lanes(exponent, 0);
  return ldexp_words(factorial / integer_power(ldexp_words(x, -exponent), s) * ldexp_words(sum, -excess),
                     excess + 4 * n - exponent * s);
}

template <class W, class V>
TENSOR_LANE V evaluate_polygamma(int n, V x) {
  const bool is_odd = n % 2 != 0;
  const auto is_pole = (x <= 0) & (x == round(x)), is_negative = (x < 0) & !is_pole;
  const V pole_distance = abs(x - round(x));
  W y = factorial_zeta(n, W{select(is_negative, pole_distance, x), 0});
  V leading_term = y.high;  // the result where double-word arithmetic would turn an overflow into NaN
  if (any(is_negative)) {
    // The terms on each side of zero form a complete series, from which the terms below x are subtracted.
    const W far_series = factorial_zeta(n, W{1, 0} + W{-pole_distance, 0}),
            excluded_terms = factorial_zeta(n, W{1, 0} + W{-x, 0});
    const W sign{is_odd ? 1 : -1, 0}, near_sign{select(x < round(x), sign.high, 1), 0};
    const W sum = (y + far_series * sign) * near_sign + excluded_terms * W{-sign.high, 0};
    y = W{select(is_negative, sum.high, y.high), select(is_negative, V(sum.low), y.low)};
    leading_term = select(is_negative, leading_term * near_sign.high, leading_term);
  }
  const V magnitude = select(is_pole, V::infinity(),
                             select(x == V::infinity(), 0, select(isinf(leading_term), leading_term, y.high + y.low)));
  return is_odd ? magnitude : -magnitude;
}

}  // namespace approx

/// The nth derivative of digamma, for n from 0 to `kMaxPolygammaOrder`. Where x is negative and the result is below 1,
/// its error is a few ULP of 1.
template <class T, int N>
TENSOR_LANE Vec<T, N> polygamma(int n, Vec<T, N> x) {
  using namespace approx;
  using V = Vec<double, N>;
  if (n == 0) return digamma(x);
  return convert<T>(
      evaluate_polygamma<std::conditional_t<kIsFloat<T>, SingleWord<V>, DoubleWord<V>>>(n, convert<double>(x)));
}

}  // namespace tensor::lane::inline TENSOR_ISA
