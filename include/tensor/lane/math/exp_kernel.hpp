// The range reductions and polynomials that the exponential functions share.
#pragma once

#include "tensor/lane/math/double_word.hpp"
#include "tensor/lane/math/exponent.hpp"
#include "tensor/lane/math/lookup.hpp"

namespace tensor::lane::inline TENSOR_ISA::approx {

/// For |x| above this, e^x overflows or underflows. Its exponent at the limit is still valid for `scale`.
template <class T>
inline constexpr T kExpLimit = select_by_type<T>(128, 1024);

/// (e^r - 1 - r) / r², for |r| up to log(2) / 2.
template <class T, int N>
TENSOR_LANE Vec<T, N> exp_tail(Vec<T, N> r) {
  if constexpr (kIsFloat<T>)
    return polynomial(r, 0x1.fffffcp-2F, 0x1.555492p-3F, 0x1.5558bcp-5F, 0x1.1239c2p-7F, 0x1.6a414ep-10F);
  else
    return polynomial(r, 0x1.000000000000ap-1, 0x1.5555555555503p-3, 0x1.55555555506d6p-5, 0x1.1111111126147p-7,
                      0x1.6c16c1847757fp-10, 0x1.a01a01316845p-13, 0x1.a019994880bdfp-16, 0x1.71df180b55bfap-19,
                      0x1.28ae252145622p-22, 0x1.ad92328e30415p-26);
}

/// e^r, for |r| up to log(2) / 2.
template <class T, int N>
TENSOR_LANE Vec<T, N> exp_near_zero(Vec<T, N> r) {
  return polynomial(r, 1, 1, exp_tail(r));
}

/// Returns the integer nearest to x / log(2).
template <class T, int N>
TENSOR_LANE Vec<T, N> nearest_exponent(Vec<T, N> x) {
  return fma(x, kLog2E, kRoundingBias<T>) - kRoundingBias<T>;
}

/// Returns x - n log(2).
template <class T, int N>
TENSOR_LANE Vec<T, N> subtract_ln2_multiple(Vec<T, N> x, Vec<T, N> n) {
  return fma(n, -kLn2Low<T>, fma(n, -kLn2High<T>, x));
}

/// 2^exponent * (1 + head + tail), where head is exact and tail is below 0.07.
template <class V>
struct ExpParts {
  V exponent, head, tail;
};

/// Returns e^x to about 0.25 ULP, for |x| <= `kExpLimit` and a low word within a few ULP of the high word.
template <class V>
TENSOR_LANE ExpParts<V> exp_parts(DoubleWord<V> x) {
  using T = typename V::value_type;
  const V n = nearest_exponent(x.high);
  const V head = fma(n, -kLn2High<T>, x.high), correction = fma(n, -kLn2Low<T>, x.low);
  const V r = head + correction;
  return {n, head, fma(r * r, exp_tail(r), correction)};
}

/// `exp_parts` for any high word. The low word is ignored where the result overflows or underflows.
template <class V>
TENSOR_LANE ExpParts<V> clamped_exp_parts(DoubleWord<V> x) {
  constexpr auto kLimit = kExpLimit<typename V::value_type>;
  return exp_parts<V>({clamp(x.high, -kLimit, kLimit), select(abs(x.high) < kLimit, x.low, 0)});
}

/// Returns e^x with an error below 1 ULP.
template <class V>
TENSOR_LANE V precise_exp(DoubleWord<V> x) {
  const auto [n, head, tail] = clamped_exp_parts(x);
  const auto leading = fast_two_sum(V(1), head);
  return scale(leading.high + (leading.low + tail), n);
}

/// Returns factor * e^x without intermediate overflow or underflow. |factor| must be in [2^-30, 2^30].
template <class V>
TENSOR_LANE V multiply_by_exp(V factor, DoubleWord<V> x) {
  const auto [n, head, tail] = clamped_exp_parts(x);
  return scale(fma(factor, head + tail, factor), n);
}

// If `kUsesTables`, exponents are reduced to multiples of 1/16, so a cubic suffices for the reduced argument.

/// 2^(j / 16), and log(entry / exact value) for each entry.
alignas(64) inline constexpr Table kSixteenthPowers = {0x1p+0F,        0x1.0b5586p+0F, 0x1.172b84p+0F, 0x1.2387a6p+0F,
                                                       0x1.306fep+0F,  0x1.3dea64p+0F, 0x1.4bfdaep+0F, 0x1.5ab07ep+0F,
                                                       0x1.6a09e6p+0F, 0x1.7a1148p+0F, 0x1.8ace54p+0F, 0x1.9c4918p+0F,
                                                       0x1.ae89fap+0F, 0x1.c199bep+0F, 0x1.d5818ep+0F, 0x1.ea4afap+0F};
alignas(64) inline constexpr Table kSixteenthPowerErrors = {0,
                                                            -0x1.8d96d4p-25F,
                                                            0x1.9c0c22p-27F,
                                                            -0x1.964902p-25F,
                                                            -0x1.125002p-25F,
                                                            -0x1.370be4p-25F,
                                                            0x1.0a3552p-25F,
                                                            0x1.00d8acp-27F,
                                                            -0x1.26055cp-26F,
                                                            0x1.05cb44p-25F,
                                                            -0x1.67a1cap-28F,
                                                            -0x1.a3b5e4p-28F,
                                                            0x1.f9c306p-27F,
                                                            0x1.6961b4p-28F,
                                                            0x1.a5217cp-28F,
                                                            -0x1.61428ep-28F};

inline constexpr float kSixteenthRoundingBias = kRoundingBias<float> / 16;

/// (e^r - 1) / r, for |r| up to log(2) / 32.
template <int N>
TENSOR_LANE Vec<float, N> exp_slope(Vec<float, N> r) {
  return polynomial(r, 1, 0x1.00022p-1F, 0x1.5555cp-3F);
}

/// Returns 2^n e^r, where `rounded` is n + `kSixteenthRoundingBias`. r is arbitrary if n is far out of range.
template <int N>
TENSOR_LANE Vec<float, N> exp_by_table(Vec<float, N> rounded, Vec<float, N> r) {
  using V = Vec<float, N>;
  const V power = lookup(kSixteenthPowers, to_bits(rounded));
  const V mantissa = fma(power * r, exp_slope(r), power);
  // Forcing the bits into [0.5, 2) changes no valid mantissa, and is cheaper than clamping the argument.
  return ldexp((mantissa & V::from_bits(0x3fffffff)) | 0.5F, rounded - kSixteenthRoundingBias);
}

}  // namespace tensor::lane::inline TENSOR_ISA::approx
