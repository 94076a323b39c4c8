// Range reduction of an angle modulo π/2, with full precision near every multiple of π/2.
#pragma once

#include <cstdint>

#include "tensor/lane/math/double_word.hpp"

namespace tensor::lane::inline TENSOR_ISA::approx {

/// The angle quarter_turns * π/2 + remainder, where |remainder| exceeds π/4 at most slightly. Only the low two bits of
/// `quarter_turns` are valid.
template <class V>
struct ReducedAngle {
  UnsignedLike<V> quarter_turns;
  DoubleWord<V> remainder;
};

/// π/2 in three parts, which is enough for angles up to `kLargeAngle`.
template <class T>
inline constexpr T kHalfPi1 = select_by_type<T>(0x1.921fb6p+0, 0x1.921fb54442d18p+0);
template <class T>
inline constexpr T kHalfPi2 = select_by_type<T>(-0x1.777a5cp-25, 0x1.1a62633145c07p-54);
template <class T>
inline constexpr T kHalfPi3 = select_by_type<T>(-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110);
template <class T>
inline constexpr T kLargeAngle = select_by_type<T>(0x1p17, 0x1p40);

inline constexpr double kInversePi = 0x1.45f306dc9c883p-2;

/// Payne-Hanek reduction of a finite x >= 1. It multiplies x, in integer arithmetic, by only those bits of 2/π that
/// contribute neither multiples of 2π nor negligible fractions.
TENSOR_HOST_DEVICE inline ReducedAngle<Vec<double, 1>> reduce_payne_hanek(double x) {
  using V = Vec<double, 1>;
  // Two words of zeros, then the fraction.
  static constexpr std::uint32_t kTwoOverPi[] = {
      0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
      0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
      0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
      0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
      0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046};
  constexpr int kWordCount = 6;
  constexpr std::uint64_t kWordMask = 0xffffffff;

  const auto bits = detail::bit_cast_value<std::uint64_t>(x);
  const std::uint64_t mantissa = (bits & ((std::uint64_t{1} << 52) - 1)) | (std::uint64_t{1} << 52);
  const int first_bit = static_cast<int>(bits >> 52) - 1075 + 62;

  // The fractional part of x / 2π, most significant word first.
  std::uint64_t fraction[kWordCount];
  std::uint64_t carry = 0;
  for (int i = kWordCount - 1; i >= 0; --i) {
    const std::uint32_t* pair = kTwoOverPi + first_bit / 32 + i;
    const std::uint64_t factor = (((std::uint64_t{pair[0]} << 32) | pair[1]) >> (32 - first_bit % 32)) & kWordMask;
    const std::uint64_t low = factor * (mantissa & kWordMask) + (carry & kWordMask);
    fraction[i] = low & kWordMask;
    carry = (low >> 32) + (carry >> 32) + factor * (mantissa >> 32);
  }

  const std::uint64_t quarter_turns = (fraction[0] + (1U << 29)) >> 30;
  double weight = 0x1p-30;
  DoubleWord<V> remainder{static_cast<double>(static_cast<std::int64_t>(fraction[0] - (quarter_turns << 30))) * weight,
                          0};
  for (int i = 1; i < kWordCount; ++i) {
    weight *= 0x1p-32;
    const auto sum = fast_two_sum(remainder.high, static_cast<double>(fraction[i]) * weight);
    remainder = {sum.high, sum.low + remainder.low};
  }
  return {quarter_turns, remainder * half_pi<V>()};
}

template <class T, int N>
TENSOR_LANE ReducedAngle<Vec<T, N>> reduce_angle(Vec<T, N> x);

/// Recomputes the lanes of `angle` where x > `kLargeAngle`: floats in double, and doubles one lane at a time.
template <class T, int N>
TENSOR_LANE_COLD ReducedAngle<Vec<T, N>> reduce_large_angles(Vec<T, N> x, ReducedAngle<Vec<T, N>> angle) {
  const auto large = (x > kLargeAngle<T>)&isfinite(x);
  if constexpr (kIsFloat<T>) {
    const auto [quarter_turns, remainder] = reduce_angle(convert<double>(x));
    const auto high = convert<T>(remainder.high),
               low = convert<T>((remainder.high - convert<double>(high)) + remainder.low);
    return {select(large, convert<std::uint32_t>(quarter_turns), angle.quarter_turns),
            select_words(large, {high, low}, angle.remainder)};
  } else {
    struct AngleArrays {
      LaneArray<std::uint64_t, N> quarter_turns;
      LaneArray<T, N> high, low;
    };
    const auto large_inputs = detail::bit_cast_value<LaneArray<T, N>>(select(large, x, 0));
    auto result = detail::bit_cast_value<AngleArrays>(angle);
    for (int i = 0; i < N; ++i) {
      if (large_inputs.lanes[i] == 0) continue;
      const auto [quarter_turns, remainder] = reduce_payne_hanek(large_inputs.lanes[i]);
      result.quarter_turns.lanes[i] = quarter_turns.raw;
      result.high.lanes[i] = remainder.high.raw;
      result.low.lanes[i] = remainder.low.raw;
    }
    return detail::bit_cast_value<ReducedAngle<Vec<T, N>>>(result);
  }
}

/// Requires x >= 0. The remainder of infinity is NaN.
template <class T, int N>
TENSOR_LANE ReducedAngle<Vec<T, N>> reduce_angle(Vec<T, N> x) {
  using V = Vec<T, N>;
  const V rounded = fma(x, 2 * kInversePi, kRoundingBias<T>), n = rounded - kRoundingBias<T>;
  const auto second = two_product(n, -kHalfPi2<T>);
  const auto remainder = fast_two_sum(residual(x, n, kHalfPi1<T>), second.high);
  const ReducedAngle<V> angle{to_bits(rounded), {remainder.high, fma(n, -kHalfPi3<T>, remainder.low + second.low)}};
  if (any(x > kLargeAngle<T>)) [[unlikely]]
    return reduce_large_angles(x, angle);
  return angle;
}

/// Reduces the angle π x, for x >= 0.
template <class T, int N>
TENSOR_LANE ReducedAngle<Vec<T, N>> reduce_half_turns(Vec<T, N> x) {
  using V = Vec<T, N>;
  x = fma(round(x * 0.5), -2, x);
  const V rounded = fma(x, 2, kRoundingBias<T>);
  return {to_bits(rounded), pi<V>() * fma(rounded - kRoundingBias<T>, -0.5, x)};
}

}  // namespace tensor::lane::inline TENSOR_ISA::approx
