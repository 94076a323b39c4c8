// Decomposition of a float into mantissa and exponent, and scaling by powers of two.
#pragma once

#include "tensor/lane/math/polynomial.hpp"
#include "tensor/lane/math_intrinsics.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

inline constexpr double kLn2 = 0x1.62e42fefa39efp-1;
inline constexpr double kLog2E = 0x1.71547652b82fep+0;

/// log(2) in two parts. The high part has few enough bits that its product with any exponent is exact.
template <class T>
inline constexpr T kLn2High = select_by_type<T>(0x1.62e4p-1, 0x1.62e42fefa38p-1);
template <class T>
inline constexpr T kLn2Low = select_by_type<T>(0x1.7f7d1cp-20, 0x1.ef35793c7673p-45);

/// Returns 2^n, for an integer n in the normal exponent range.
template <class T, int N>
TENSOR_LANE Vec<T, N> power_of_two(Vec<T, N> n) {
  return bit_cast<T>(to_bits(n + (kRoundingBias<T> + kExponentBias<T>)) << kFractionBits<T>);
}

}  // namespace approx

/// Returns x * 2^floor(n), rounded once. n may be infinite only if x is finite and nonzero.
template <class T, int N>
TENSOR_LANE Vec<T, N> ldexp(Vec<T, N> x, VecArg<T, N> n) {
  using V = Vec<T, N>;
  if constexpr (kIsSplit<T, N>) {
    return V::from_raw({ldexp(x.raw.low, n.raw.low), ldexp(x.raw.high, n.raw.high)});
#ifdef TENSOR_MATH_INTRINSICS
  } else if constexpr (N > 1) {
    return V::from_raw(native::scale(x.raw, n.raw));
#endif
  } else {
    // Three factors cover every result. The one furthest from 1 is applied last, so that only the last product rounds.
    constexpr int kMaxExponent = approx::kExponentBias<T> - 1;
    const V total_exponent = floor(approx::clamp(n, -3 * kMaxExponent, 3 * kMaxExponent));
    const V last = approx::clamp(total_exponent, -kMaxExponent, kMaxExponent),
            middle = approx::clamp(total_exponent - last, -kMaxExponent, kMaxExponent);
    const V first = total_exponent - last - middle;
    return select(isnan(n), n,
                  x * approx::power_of_two(first) * approx::power_of_two(middle) * approx::power_of_two(last));
  }
}

namespace approx {

/// A cheaper `ldexp`, for x within a few binades of 1 and an integer n with |n| <= 200 (double: 1600).
template <class T, int N>
TENSOR_LANE Vec<T, N> scale(Vec<T, N> x, VecArg<T, N> n) {
#ifdef TENSOR_MATH_INTRINSICS
  if constexpr (N > 1) return ldexp(x, n);
#endif
  const auto biased_sum = to_bits(n + (kRoundingBias<T> + 2 * kExponentBias<T>));
  const auto half = (biased_sum >> 1) << kFractionBits<T>;
  return x * bit_cast<T>(half) * bit_cast<T>((biased_sum << kFractionBits<T>)-half);
}

template <class V>
struct MantissaExponent {
  V mantissa, exponent;
};

template <class T, int N>
TENSOR_LANE MantissaExponent<Vec<T, N>> decompose_normal(Vec<T, N> x) {
  using V = Vec<T, N>;
  // Adding 0.5 to the fraction carries into the exponent if the mantissa is at least 1.5.
  const auto biased = (to_bits(x) + (std::uint64_t{1} << (kFractionBits<T> - 1))) >> kFractionBits<T>;
  return {bit_cast<T>(to_bits(x) + to_bits(V(1)) - (biased << kFractionBits<T>)),
          (bit_cast<T>(biased) | kRoundingBias<T>)-(kRoundingBias<T> + kExponentBias<T>)};
}

template <class T, int N>
TENSOR_LANE_COLD MantissaExponent<Vec<T, N>> decompose_general(Vec<T, N> x) {
  using V = Vec<T, N>;
  const auto is_denormal = x < kSmallestNormal<T>;
  const auto parts = decompose_normal(select(is_denormal, x * 0x1p64, x));
  const auto is_zero = x == 0, is_infinite = x == V::infinity();
  const V exponent = select(is_denormal, parts.exponent - 64, parts.exponent);
  return {select((x < 0) | isnan(x), V::nan(), select(is_zero | is_infinite, 1, parts.mantissa)),
          select(is_zero, -V::infinity(), select(is_infinite, x, exponent))};
}

/// Splits x into mantissa * 2^exponent, with the mantissa in [0.75, 1.5). The special cases are those of a logarithm:
/// zero and infinity have a mantissa of ±1 and an infinite exponent, and a negative number has a mantissa of NaN.
template <class T, int N>
TENSOR_LANE MantissaExponent<Vec<T, N>> decompose(Vec<T, N> x) {
  using V = Vec<T, N>;
  if constexpr (kIsSplit<T, N>) {
    const auto low = decompose(x.raw.low), high = decompose(x.raw.high);
    return {V::from_raw({low.mantissa, high.mantissa}), V::from_raw({low.exponent, high.exponent})};
#ifdef TENSOR_MATH_INTRINSICS
  } else if constexpr (N > 1) {
    const auto mantissa = native::mantissa(x.raw);
    return {V::from_raw(mantissa), V::from_raw(native::exponent(x.raw)) - V::from_raw(native::exponent(mantissa))};
#endif
  } else {
    if (all((x >= kSmallestNormal<T>)&(x < V::infinity()))) [[likely]]
      return decompose_normal(x);
    return decompose_general(x);
  }
}

}  // namespace approx
}  // namespace tensor::lane::inline TENSOR_ISA
