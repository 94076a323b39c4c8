// exp, exp2, expm1 and sigmoid.
#pragma once

#include "tensor/lane/math/exp_kernel.hpp"

namespace tensor::lane::inline TENSOR_ISA {

template <class T, int N>
TENSOR_LANE Vec<T, N> exp(Vec<T, N> x) {
  using namespace approx;
  if constexpr (kUsesTables<T>) {
    const auto rounded = fma(x, kLog2E, kSixteenthRoundingBias);
    return exp_by_table(rounded, subtract_ln2_multiple(x, rounded - kSixteenthRoundingBias));
  } else {
    x = clamp(x, -kExpLimit<T>, kExpLimit<T>);
    const auto n = nearest_exponent(x);
    return scale(exp_near_zero(subtract_ln2_multiple(x, n)), n);
  }
}

template <class T, int N>
TENSOR_LANE Vec<T, N> exp2(Vec<T, N> x) {
  using namespace approx;
  if constexpr (kUsesTables<T>) {
    const auto rounded = x + kSixteenthRoundingBias;
    return exp_by_table(rounded, (x - (rounded - kSixteenthRoundingBias)) * kLn2);
  } else {
    x = clamp(x, select_by_type<T>(-160, -1100), select_by_type<T>(160, 1100));
    const auto n = (x + kRoundingBias<T>)-kRoundingBias<T>;
    return scale(exp_near_zero((x - n) * kLn2), n);
  }
}

template <class T, int N>
TENSOR_LANE Vec<T, N> expm1(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const auto [n, head, tail] = exp_parts<V>({clamp(x, -64, kExpLimit<T>), 0});
  // 2^n (1 - 2^-n + head + tail), compensating for the rounding errors of the first two sums.
  const V unit = power_of_two(-min_lanes(n, 100));
  const auto constant = fast_two_sum(V(1), -unit);
  const auto leading = fast_two_sum(constant.high, head);
  return copysign(scale(leading.high + ((leading.low + constant.low) + tail), n), x);
}

/// Returns 1 / (1 + e^-x).
template <class T, int N>
TENSOR_LANE Vec<T, N> sigmoid(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  // With e^x = power / e^r, this is power / (power + e^r). Rounding an exponential first would exceed 2 ULP;
  // here the two sums contribute less than 1.5 ULP together, and the division 0.5 ULP.
  x = clamp(x, select_by_type<T>(-105, -750), 40);
  if constexpr (kUsesTables<T>) {
    const V rounded = fma(x, kLog2E, kSixteenthRoundingBias), n = rounded - kSixteenthRoundingBias;
    const V power = ldexp(lookup(kSixteenthPowers, to_bits(rounded)), n);
    const V r = lookup(kSixteenthPowerErrors, to_bits(rounded)) - subtract_ln2_multiple(x, n);
    return power / (fma(r, exp_slope(r), power) + 1);
  } else {
    // The numerator and denominator are scaled by 2^64, which keeps `power` a normal number.
    const V n = nearest_exponent(x), power = power_of_two(n + 64);
    const V r = -subtract_ln2_multiple(x, n);
    return power / (fma(fma(r * r, exp_tail(r), r), 0x1p64, power) + 0x1p64);
  }
}

}  // namespace tensor::lane::inline TENSOR_ISA
