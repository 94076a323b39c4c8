// Conversions between lanes of different number types, and between their masks.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensor/lane/basic.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace native {

/// Returns the next type in the chain of single-instruction conversions from T to To. A float converts to a small or
/// unsigned integer through a wider signed one, so that it wraps as in PyTorch.
template <class To, class T>
constexpr ScalarType get_next_conversion_type() {
  if (std::is_floating_point_v<T> && std::is_integral_v<To>) {
    if (sizeof(To) < 4) return ScalarType::Int32;
    if (std::is_same_v<To, std::uint32_t>) return ScalarType::Int64;
  } else if (sizeof(T) < 4 && sizeof(To) > sizeof(T)) {
    if (sizeof(To) > 2 * sizeof(T) || std::is_floating_point_v<To>) return detail::integer_type(2 * sizeof(T), true);
  } else if (sizeof(T) > 2 * sizeof(To)) {
    return detail::integer_type(sizeof(T) / 2, true);
  }
  return scalar_type_of<To>;
}
template <class To, class T>
inline constexpr ScalarType kNextConversionType = get_next_conversion_type<To, T>();

}  // namespace native

/// Applies `static_cast` to each lane. A float outside an integer type's range converts to an unspecified value.
template <class To, class T, int N>
TENSOR_LANE Vec<To, N> convert(Vec<T, N> x) {
  using Result = Vec<To, N>;
  using Next = TypeOf<native::kNextConversionType<To, T>>;
#if defined(TENSOR_X86) && !defined(TENSOR_AVX512)
  // Before AVX-512, only conversions to 32-bit integers have a vector instruction.
  if constexpr (N > 1 && std::is_floating_point_v<T> && std::is_same_v<To, std::int64_t>) {
    if (all(abs(x) < 0x1p31)) return convert<To>(convert<std::int32_t>(x));
  }
#endif
  if constexpr (std::is_same_v<To, T>) {
    return x;
  } else if constexpr (!std::is_same_v<Next, To>) {
    return convert<To>(convert<Next>(x));
  } else if constexpr (N == 1) {
    return Result::from_raw(native::fast_math_barrier(static_cast<To>(x.raw)));
#ifdef TENSOR_SIMD
  } else if constexpr (kIsSplit<T, N> && kIsSplit<To, N>) {
    return Result::from_raw({convert<To>(x.raw.low), convert<To>(x.raw.high)});
  } else if constexpr (kIsSplit<To, N>) {
    using HalfVec = Vec<To, N / 2>;
    return Result::from_raw(
        {HalfVec::from_raw(native::widen<To, 0>(x.raw)), HalfVec::from_raw(native::widen<To, 1>(x.raw))});
  } else if constexpr (kIsSplit<T, N>) {
    return Result::from_raw(native::fast_math_barrier(native::narrow<To>(x.raw.low.raw, x.raw.high.raw)));
  } else if constexpr (sizeof(To) > sizeof(T)) {
    return Result::from_raw(native::widen<To, 0>(x.raw));
  } else if constexpr (sizeof(To) < sizeof(T)) {
    return Result::from_raw(native::fast_math_barrier(native::narrow<To>(x.raw, x.raw)));
  } else {
    return Result::from_raw(native::convert_lanes<To>(x.raw));
#endif
  }
}

#if defined(TENSOR_SIMD) && !defined(TENSOR_AVX512)
/// Without AVX-512, a mask is a register whose lanes are all ones or all zeros.
template <class T, int N, class Integer = detail::SignedOfSize<sizeof(T)>>
TENSOR_INLINE Vec<Integer, N> mask_to_integers(Mask<T, N> mask) {
  if constexpr (kIsSplit<T, N>)
    return Vec<Integer, N>::from_raw({mask_to_integers(mask.raw.low), mask_to_integers(mask.raw.high)});
  else
    return Vec<Integer, N>::from_raw(native::from_builtin<Integer>((native::Builtin<Integer>)mask.raw.data));
}
template <class T, class Integer, int N>
TENSOR_INLINE Mask<T, N> integers_to_mask(Vec<Integer, N> x) {
  if constexpr (kIsSplit<T, N>)
    return Mask<T, N>::from_raw({integers_to_mask<T>(x.raw.low), integers_to_mask<T>(x.raw.high)});
  else
    return Mask<T, N>::from_raw((typename native::BatchMask<T>::register_type)x.raw.data);
}
#endif

/// Implements Mask's converting constructor.
template <class T, int N, class To>
TENSOR_LANE Mask<To, N> convert_mask(Mask<T, N> mask, To /*tag*/) {
  using Result = Mask<To, N>;
  if constexpr (N == 1) {
    return Result::from_raw(mask.raw);
  } else if constexpr (kIsSplit<T, N> && kIsSplit<To, N>) {
    return Result::from_raw({mask.raw.low, mask.raw.high});
#ifdef TENSOR_SIMD
  } else if constexpr (sizeof(To) == sizeof(T)) {
    return Result::from_raw(xsimd::batch_bool_cast<To>(mask.raw));
  } else if constexpr (kRegisterBytes == 64 && !kIsSplit<T, N> && !kIsSplit<To, N>) {
    return Result::from_raw(Result::Raw::from_mask(mask.raw.mask()));  // AVX-512 has one bit per lane, of any width
#endif
  } else {
    using Integer = detail::SignedOfSize<sizeof(To)>;
#if defined(TENSOR_SIMD) && !defined(TENSOR_AVX512)
    return integers_to_mask<To>(convert<Integer>(mask_to_integers(mask)));
#else
    return convert<Integer>(select(mask, Vec<detail::SignedOfSize<sizeof(T)>, N>(-1), 0)) < 0;
#endif
  }
}

}  // namespace tensor::lane::inline TENSOR_ISA
