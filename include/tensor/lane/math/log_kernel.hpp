// Logarithms of a mantissa m, from log(m) = 2 atanh(s) with s = (m - 1) / (m + 1).
#pragma once

#include "tensor/lane/math/double_word.hpp"
#include "tensor/lane/math/exponent.hpp"

namespace tensor::lane::inline TENSOR_ISA::approx {

/// log(m) = head + s * slope, where head = m - 1 is exact and the product is at most a quarter of the result.
template <class V>
struct LogParts {
  V head, s, slope;
};

/// Requires m in [0.75, 1.5).
template <class T, int N>
TENSOR_LANE LogParts<Vec<T, N>> log_parts(Vec<T, N> m) {
  const auto head = m - 1, s = head / (m + 1), z = s * s;
  // 2 s = head - s * head, which keeps the rounding of s out of the leading term.
  if constexpr (kIsFloat<T>)
    return {head, s, polynomial(z, -head, 0x1.5555b4p-1F, 0x1.992aa2p-2F, 0x1.36edaap-2F)};
  else
    return {head, s,
            polynomial(z, -head, 0x1.5555555555773p-1, 0x1.99999998f1714p-2, 0x1.249249b1afb8p-2, 0x1.c71c01a973f45p-3,
                       0x1.7474d83b50417p-3, 0x1.38539f583c538p-3, 0x1.3ab854f0ce0a4p-3)};
}

/// Returns log(x * 2^exponent_offset), for a low word within a few ULP of the high word.
template <class V>
TENSOR_LANE V log_double_word(DoubleWord<V> x, V exponent_offset) {
  const auto [m, exponent] = decompose(x.high);
  const auto [head, s, slope] = log_parts(m);
  const V correction = select(isfinite(exponent), x.low / x.high, 0);
  return fma(exponent + exponent_offset, kLn2, head + fma(s, slope, correction));
}

/// Returns log(x) with about 10 more bits of precision than T, for finite x > 0.
template <class T, int N>
TENSOR_LANE DoubleWord<Vec<T, N>> precise_log(Vec<T, N> x) {
  using V = Vec<T, N>;
  const auto [m, exponent] = decompose(x);
  const auto s = DoubleWord<V>{m - 1, 0} / fast_two_sum(V(2), m - 1);
  const auto z = s * s;
  V tail;
  if constexpr (kIsFloat<T>)
    tail = polynomial(z.high, 0x1.999996p-2F, 0x1.2495p-2F, 0x1.c5bfdap-3F, 0x1.97e92ap-3F);
  else
    tail = polynomial(z.high, 0x1.9999999999968p-2, 0x1.2492492498d3ep-2, 0x1.c71c71bc78012p-3, 0x1.745d1bc2d5d03p-3,
                      0x1.3b129913c258ep-3, 0x1.113a0510f6183p-3, 0x1.dad2a5f14f63ap-4, 0x1.0176bd599d438p-3);
  const auto two_thirds = make_double_word<V>(0x1.5555555555555p-1, 0x1.5555555555555p-55);
  const auto cubic = z * s * fast_two_sum(two_thirds.high, fma(z.high + z.low, tail, two_thirds.low));
  const auto linear = fast_two_sum(exponent * kLn2High<T>, s.high + s.high);
  const auto sum = fast_two_sum(linear.high, cubic.high);
  return fast_two_sum(sum.high, fma(exponent, kLn2Low<T>, fma(s.low, 2, cubic.low) + (linear.low + sum.low)));
}

}  // namespace tensor::lane::inline TENSOR_ISA::approx
