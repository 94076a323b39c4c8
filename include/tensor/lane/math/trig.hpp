// sin, cos, tan, sincos, sinpi and cospi.
#pragma once

#include "tensor/lane/math/trig_reduction.hpp"

namespace tensor::lane::inline TENSOR_ISA {

template <class V>
struct SinCos {
  V sin, cos;
};

namespace approx {

/// (sin(r) - r) / r³, in z = r² up to 0.64.
template <class T, int N>
TENSOR_LANE Vec<T, N> sin_tail(Vec<T, N> z) {
  if constexpr (kIsFloat<T>)
    return polynomial(z, -0x1.555544p-3F, 0x1.1106aep-7F, -0x1.990f94p-13F);
  else
    return polynomial(z, -0x1.5555555555545p-3, 0x1.111111110f27p-7, -0x1.a01a019b4eab6p-13, 0x1.71de34cd8c441p-19,
                      -0x1.ae5de0524886cp-26, 0x1.5d6c0a5428ca8p-33);
}

/// (cos(r) - 1 + r² / 2) / r⁴, in z = r² up to 0.64.
template <class T, int N>
TENSOR_LANE Vec<T, N> cos_tail(Vec<T, N> z) {
  if constexpr (kIsFloat<T>)
    return polynomial(z, 0x1.555548p-5F, -0x1.6c0af4p-10F, 0x1.99911ep-16F);
  else
    return polynomial(z, 0x1.5555555555548p-5, -0x1.6c16c16c149a5p-10, 0x1.a01a019bef012p-16, -0x1.27e4f77e27b3cp-22,
                      0x1.1ee98d77788a9p-29, -0x1.8f7dfe7503419p-37);
}

/// Returns the sine and cosine of a reduced angle, each as the unevaluated sum of a leading term and a tail.
template <class V>
TENSOR_LANE SinCos<DoubleWord<V>> sincos_parts(DoubleWord<V> remainder) {
  const auto [r, low] = remainder;
  const V z = r * r;
  const auto quadratic = fast_two_sum(V(1), z * -0.5);
  return {{r, fma(r * z, sin_tail(z), low * quadratic.high)},
          {quadratic.high, fma(z * z, cos_tail(z), fma(-r, low, quadratic.low))}};
}

template <class Bits, int N>
TENSOR_LANE Mask<Bits, N> is_even(Vec<Bits, N> count) {
  return (count & 1) == 0;
}

/// Shifts bit `Bit` of `count` into the sign bit.
template <int Bit, class T, int N>
TENSOR_LANE Vec<T, N> shift_to_sign_bit(UnsignedLike<Vec<T, N>> count) {
  return bit_cast<T>(count << (8 * int{sizeof(T)} - 1 - Bit));
}

template <class T, int N>
TENSOR_LANE SinCos<Vec<T, N>> evaluate_sincos(ReducedAngle<Vec<T, N>> angle) {
  const auto parts = sincos_parts(angle.remainder);
  const auto sine = parts.sin.high + parts.sin.low, cosine = parts.cos.high + parts.cos.low;
  const auto even = is_even(angle.quarter_turns);
  return {flip_sign(select(even, sine, cosine), shift_to_sign_bit<1, T, N>(angle.quarter_turns)),
          flip_sign(select(even, cosine, sine), shift_to_sign_bit<1, T, N>(angle.quarter_turns + 1))};
}

/// Returns the sine and cosine, up to a common sign, with enough precision to divide one by the other.
template <class T, int N>
TENSOR_LANE SinCos<DoubleWord<Vec<T, N>>> tangent_parts(ReducedAngle<Vec<T, N>> angle) {
  const auto parts = sincos_parts(angle.remainder);
  const auto sine = fast_two_sum(parts.sin.high, parts.sin.low), cosine = fast_two_sum(parts.cos.high, parts.cos.low);
  const auto even = is_even(angle.quarter_turns);
  return {select_words(even, sine, -cosine), select_words(even, cosine, sine)};
}

}  // namespace approx

/// Returns both at little more than the cost of one. The last bit may differ from that of `sin` and `cos`.
template <class T, int N>
TENSOR_LANE SinCos<Vec<T, N>> sincos(Vec<T, N> x) {
  const auto result = approx::evaluate_sincos(approx::reduce_angle(abs(x)));
  return {approx::flip_sign(result.sin, x), result.cos};
}

namespace approx {

template <int QuarterTurns, class T, int N>
TENSOR_LANE Vec<T, N> precise_shifted_sin(Vec<T, N> x) {
  const auto result = sincos(x);
  return QuarterTurns == 0 ? result.sin : result.cos;
}

template <int QuarterTurns, int N>
TENSOR_LANE_COLD Vec<float, N> shifted_sin_large_argument(Vec<float, N> x) {
  return precise_shifted_sin<QuarterTurns>(x);
}

/// Returns sin(x + QuarterTurns * π/2), where QuarterTurns is 0 or 1.
template <int QuarterTurns, class T, int N>
TENSOR_LANE Vec<T, N> shifted_sin(Vec<T, N> x) {
  using V = Vec<T, N>;
  if constexpr (kIsFloat<T> && kHasFma) {
    // With FMA, the range reduction of a float is accurate enough for 2 ULP without a low word.
    constexpr T kShiftedRoundingBias = kRoundingBias<T> + QuarterTurns;
    const V magnitude = abs(x), rounded = fma(magnitude, 2 * kInversePi, kShiftedRoundingBias),
            n = rounded - kShiftedRoundingBias;
    const V r = fma(n, -kHalfPi3<T>, fma(n, -kHalfPi2<T>, fma(n, -kHalfPi1<T>, magnitude))), z = r * r;
    const V sine = fma(r * z, sin_tail(z), r), cosine = polynomial(z, 1, -0.5, cos_tail(z));
    const V sign = shift_to_sign_bit<1, T, N>(to_bits(rounded));
    V y = flip_sign(select(is_even(to_bits(rounded)), sine, cosine), QuarterTurns == 0 ? sign ^ x : sign);
    if (const auto large = magnitude > kLargeAngle<T>; any(large)) [[unlikely]]
      y = select(large, shifted_sin_large_argument<QuarterTurns>(x), y);
    return y;
  } else {
    return precise_shifted_sin<QuarterTurns>(x);
  }
}

}  // namespace approx

template <class T, int N>
TENSOR_LANE Vec<T, N> sin(Vec<T, N> x) {
  return approx::shifted_sin<0>(x);
}

template <class T, int N>
TENSOR_LANE Vec<T, N> cos(Vec<T, N> x) {
  return approx::shifted_sin<1>(x);
}

template <class T, int N>
TENSOR_LANE Vec<T, N> tan(Vec<T, N> x) {
  using namespace approx;
  const auto [sine, cosine] = tangent_parts(reduce_angle(abs(x)));
  const auto ratio = sine / cosine;
  return flip_sign(ratio.high + ratio.low, x);
}

/// Returns sin(π x). It is zero, with the sign of x, at every integer.
template <class T, int N>
TENSOR_LANE Vec<T, N> sinpi(Vec<T, N> x) {
  const auto y = approx::evaluate_sincos(approx::reduce_half_turns(abs(x))).sin;
  // The low words of a tiny angle would underflow. Adding 0 turns -0 into +0.
  return select(abs(x) < 0x1p-60, x * approx::pi<Vec<T, N>>().high, approx::flip_sign(y + 0, x));
}

/// Returns cos(π x). It is +0 at every half-integer.
template <class T, int N>
TENSOR_LANE Vec<T, N> cospi(Vec<T, N> x) {
  return approx::evaluate_sincos(approx::reduce_half_turns(abs(x))).cos + 0;
}

}  // namespace tensor::lane::inline TENSOR_ISA
