// Exact or correctly rounded functions on lanes: selection, signs, rounding, fma and sqrt.
#pragma once

#include <type_traits>

#include "tensor/lane/vec.hpp"

namespace tensor::lane::inline TENSOR_ISA {

/// A non-deduced parameter type that accepts a Vec or a scalar. T and N are deduced from the other parameters.
template <class T, int N>
using VecArg = std::type_identity_t<Vec<T, N>>;

/// Returns `a` where `condition` is true, else `b`. Either may be a scalar.
template <class M, class T, int N>
TENSOR_LANE Vec<T, N> select(Mask<M, N> condition, Vec<T, N> a, VecArg<T, N> b) {
  const Mask<T, N> mask = condition;
  if constexpr (kIsSplit<T, N>)
    return Vec<T, N>::from_raw(
        {select(mask.raw.low, a.raw.low, b.raw.low), select(mask.raw.high, a.raw.high, b.raw.high)});
  else
    return Vec<T, N>::from_raw(native::blend(mask.raw, a.raw, b.raw));
}
template <class M, native::Scalar Number, class T, int N>
TENSOR_LANE Vec<T, N> select(Mask<M, N> condition, Number a, Vec<T, N> b) {
  return select(condition, Vec<T, N>(a), b);
}

/// Use only to skip a slow path: a lane's result must not depend on whether other lanes cause the branch to be taken.
template <class T, int N>
TENSOR_LANE bool any(Mask<T, N> mask) {
  if constexpr (kIsSplit<T, N>)
    return any(mask.raw.low | mask.raw.high);
  else
    return native::any_in_prefix(mask.raw, N);
}
template <class T, int N>
TENSOR_LANE bool all(Mask<T, N> mask) {
  return !any(!mask);
}

/// Reinterprets each lane as another element type of the same size.
template <class To, class T, int N>
TENSOR_LANE Vec<To, N> bit_cast(Vec<T, N> x) {
  static_assert(sizeof(To) == sizeof(T));
  if constexpr (kIsSplit<T, N>)
    return Vec<To, N>::from_raw({bit_cast<To>(x.raw.low), bit_cast<To>(x.raw.high)});
  else
    return Vec<To, N>::from_raw(native::reinterpret<To>(x.raw));
}

#define TENSOR_LANE_UNARY(name, primitive)                             \
  template <class T, int N>                                            \
  TENSOR_LANE Vec<T, N> name(Vec<T, N> x) {                            \
    if constexpr (kIsSplit<T, N>)                                      \
      return Vec<T, N>::from_raw({name(x.raw.low), name(x.raw.high)}); \
    else                                                               \
      return Vec<T, N>::from_raw(native::primitive(x.raw));            \
  }
TENSOR_LANE_UNARY(sqrt, square_root)
TENSOR_LANE_UNARY(round, round_to_even)
TENSOR_LANE_UNARY(floor, round_down)
TENSOR_LANE_UNARY(ceil, round_up)
TENSOR_LANE_UNARY(trunc, round_to_zero)
#undef TENSOR_LANE_UNARY

#define TENSOR_LANE_BINARY(name)                                                              \
  template <class T, int N>                                                                   \
  TENSOR_LANE Vec<T, N> name(Vec<T, N> a, VecArg<T, N> b) {                                   \
    if constexpr (kIsSplit<T, N>)                                                             \
      return Vec<T, N>::from_raw({name(a.raw.low, b.raw.low), name(a.raw.high, b.raw.high)}); \
    else                                                                                      \
      return Vec<T, N>::from_raw(native::name(a.raw, b.raw));                                 \
  }
/// `a < b ? a : b` in one instruction. Returns `b` if either operand is NaN.
TENSOR_LANE_BINARY(min_lanes)
/// `a > b ? a : b` in one instruction. Returns `b` if either operand is NaN.
TENSOR_LANE_BINARY(max_lanes)
/// Shifts each lane of `a` by the count in that lane of `b`, which must be in [0, bit width).
TENSOR_LANE_BINARY(shift_each_left)
TENSOR_LANE_BINARY(shift_each_right)
/// Returns the 64-bit product of the lower 32 bits of two uint64 lanes.
TENSOR_LANE_BINARY(multiply_low_halves)
#undef TENSOR_LANE_BINARY

/// a * b + c, rounded once where `kHasFma`.
template <class T, int N>
TENSOR_LANE Vec<T, N> fma(Vec<T, N> a, VecArg<T, N> b, VecArg<T, N> c) {
  if constexpr (!kHasFma || std::is_integral_v<T>)
    return a * b + c;
  else if constexpr (kIsSplit<T, N>)
    return Vec<T, N>::from_raw({fma(a.raw.low, b.raw.low, c.raw.low), fma(a.raw.high, b.raw.high, c.raw.high)});
  else
    return Vec<T, N>::from_raw(native::fused_multiply_add(a.raw, b.raw, c.raw));
}

template <class T, int N>
TENSOR_LANE Vec<T, N> abs(Vec<T, N> x) {
  if constexpr (native::kHasSignInstructions<T, N>)
    return native::magnitude(x.raw);
  else if constexpr (std::is_floating_point_v<T>)
    return x & Vec<T, N>::from_bits(~std::uint64_t{0} >> (65 - 8 * sizeof(T)));
  else if constexpr (std::is_signed_v<T>)
    return max_lanes(x, -x);
  else
    return x;
}

template <class T, int N>
TENSOR_LANE Vec<T, N> copysign(Vec<T, N> magnitude, VecArg<T, N> sign) {
  return abs(magnitude) | (sign & Vec<T, N>::sign_bit());
}

template <class T, int N>
TENSOR_LANE Mask<T, N> signbit(Vec<T, N> x) {
  if constexpr (std::is_floating_point_v<T>)
    return bit_cast<detail::SignedOfSize<sizeof(T)>>(x) < 0;
  else
    return x < 0;
}

template <class T, int N>
TENSOR_LANE Mask<T, N> isnan(Vec<T, N> x) {
  if constexpr (std::is_integral_v<T>) {
    return Mask<T, N>(false);
  } else {
#ifdef TENSOR_FAST_MATH
    // The compiler may assume that x == x, so test the bit pattern.
    using Bits = detail::SignedOfSize<sizeof(T)>;
    return bit_cast<Bits>(abs(x)) > bit_cast<Bits>(Vec<T, N>::infinity());
#else
    return x != x;  // NOLINT(misc-redundant-expression)
#endif
  }
}

template <class T, int N>
TENSOR_LANE Mask<T, N> isinf(Vec<T, N> x) {
  if constexpr (std::is_integral_v<T>)
    return Mask<T, N>(false);
  else
    return (abs(x) == Vec<T, N>::infinity()) & !isnan(x);
}

template <class T, int N>
TENSOR_LANE Mask<T, N> isfinite(Vec<T, N> x) {
  if constexpr (std::is_integral_v<T>)
    return Mask<T, N>(true);
  else
    return (abs(x) < Vec<T, N>::infinity()) & !isnan(x);
}

template <bool IsMax, class T, int N>
TENSOR_LANE Vec<T, N> min_or_max(Vec<T, N> a, Vec<T, N> b) {
  using V = Vec<T, N>;
  if constexpr (std::is_integral_v<T>) {
    return IsMax ? max_lanes(a, b) : min_lanes(a, b);
  } else if constexpr (kIsSplit<T, N>) {
    return V::from_raw({min_or_max<IsMax>(a.raw.low, b.raw.low), min_or_max<IsMax>(a.raw.high, b.raw.high)});
#if defined(TENSOR_SIMD) && !defined(TENSOR_FAST_MATH)
  } else if constexpr (N > 1) {
    return select(Mask<T, N>::from_raw(native::unordered(a.raw, b.raw)), V::nan(),
                  V::from_raw(native::min_or_max_float<IsMax>(a.raw, b.raw)));
#endif
  } else {
    return select(isnan(a) | isnan(b), V::nan(),
                  IsMax ? max_lanes(a, b) & max_lanes(b, a) : min_lanes(a, b) | min_lanes(b, a));
  }
}

/// IEEE 754 maximum and minimum: NaN propagates and -0 < +0, so both are commutative.
template <class T, int N>
TENSOR_LANE Vec<T, N> maximum(Vec<T, N> a, VecArg<T, N> b) {
  return min_or_max<true>(a, b);
}
template <class T, int N>
TENSOR_LANE Vec<T, N> minimum(Vec<T, N> a, VecArg<T, N> b) {
  return min_or_max<false>(a, b);
}

}  // namespace tensor::lane::inline TENSOR_ISA
