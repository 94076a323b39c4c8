// Vec and Mask: N lanes of a numeric or boolean type. An op's body is written once on these, and runs as one
// scalar (N = 1, host or device), in the lower lanes of a register, or across several registers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensor/lane/native_batch.hpp"
#include "tensor/lane/native_scalar.hpp"

namespace tensor::lane::inline TENSOR_ISA {

/// Whether N lanes of T need more than one register, and so are stored as a lower and an upper half.
template <class T, int N>
inline constexpr bool kIsSplit = N > 1 && int{sizeof(T)} * N > kRegisterBytes;

template <class T, int N>
struct Vec;
template <class T, int N>
struct Mask;

namespace native {

template <class Part>
struct Halves {
  Part low, high;
};

template <class T, int N, bool Split = kIsSplit<T, N>>
struct Layout {
#ifdef TENSOR_SIMD
  using ValueStorage = Batch<T>;
  using MaskStorage = BatchMask<T>;
#endif
};
template <class T>
struct Layout<T, 1, false> {
  using ValueStorage = T;
  using MaskStorage = bool;
};
template <class T, int N>
struct Layout<T, N, true> {
  using ValueStorage = Halves<Vec<T, N / 2>>;
  using MaskStorage = Halves<Mask<T, N / 2>>;
};

/// Tag of the constructor that accepts the raw representation.
struct FromRaw {};

}  // namespace native

// Defines an operator of two Vecs or two Masks: on each half if they are split, and as `expression` otherwise.
#define TENSOR_LANE_OPERATOR(Result, Operand, symbol, expression)                          \
  TENSOR_LANE friend Result operator symbol(Operand a, Operand b) {                        \
    if constexpr (kIsSplit<T, N>)                                                          \
      return Result::from_raw({a.raw.low symbol b.raw.low, a.raw.high symbol b.raw.high}); \
    else                                                                                   \
      return Result::from_raw(expression);                                                 \
  }

/// The result of comparing two `Vec<T, N>`. It converts implicitly to the mask of any other element type.
template <class T, int N>
struct Mask {
  using Raw = typename native::Layout<T, N>::MaskStorage;
  static constexpr int size = N;
  mutable Raw raw;  // see Vec::raw

  Mask() = default;
  TENSOR_LANE Mask(native::FromRaw, Raw value) : raw(value) {}
  TENSOR_LANE explicit Mask(bool value) {
    if constexpr (kIsSplit<T, N>)
      raw.low = raw.high = Mask<T, N / 2>(value);
    else
      raw = Raw(value);
  }
  template <class U>
  TENSOR_LANE Mask(Mask<U, N> other) : Mask(convert_mask(other, T())) {}
  TENSOR_LANE static Mask from_raw(Raw value) { return {native::FromRaw{}, value}; }

  TENSOR_LANE_OPERATOR(Mask, Mask, &, a.raw& b.raw)
  TENSOR_LANE_OPERATOR(Mask, Mask, |, a.raw | b.raw)
  TENSOR_LANE_OPERATOR(Mask, Mask, ^, a.raw != b.raw)
  TENSOR_LANE friend Mask operator!(Mask a) {
    if constexpr (kIsSplit<T, N>)
      return from_raw({!a.raw.low, !a.raw.high});
    else
      return from_raw(!a.raw);
  }
};

/// N numbers. Every operation rounds separately: the compiler can neither contract nor reassociate them.
/// Integers wrap. A number converts implicitly, so `x * 2 + 1` works; `&`, `|` and `^` act on the bits of floats too.
template <class T, int N>
struct Vec {
  using value_type = T;
  using mask_type = Mask<T, N>;
  using Raw = typename native::Layout<T, N>::ValueStorage;
  static constexpr int size = N;
  // g++ leaves a const local of several registers on the stack, unless its type has a mutable member.
  mutable Raw raw;

  Vec() = default;
  TENSOR_LANE Vec(native::FromRaw, Raw value) : raw(value) {}
  template <class Number>
    requires(std::is_integral_v<Number> || (std::is_floating_point_v<Number> && std::is_floating_point_v<T>))
  TENSOR_LANE Vec(Number value) {
    if constexpr (kIsSplit<T, N>)
      raw.low = raw.high = Vec<T, N / 2>(value);
    else
      raw = Raw(static_cast<T>(value));
  }
  TENSOR_LANE static Vec from_raw(Raw value) { return {native::FromRaw{}, value}; }

  TENSOR_LANE_OPERATOR(Vec, Vec, +, native::add(a.raw, b.raw))
  TENSOR_LANE_OPERATOR(Vec, Vec, -, native::subtract(a.raw, b.raw))
  TENSOR_LANE_OPERATOR(Vec, Vec, *, native::multiply(a.raw, b.raw))
  TENSOR_LANE_OPERATOR(Vec, Vec, &, native::bit_and(a.raw, b.raw))
  TENSOR_LANE_OPERATOR(Vec, Vec, |, native::bit_or(a.raw, b.raw))
  TENSOR_LANE_OPERATOR(Vec, Vec, ^, native::bit_xor(a.raw, b.raw))
  TENSOR_LANE_OPERATOR(mask_type, Vec, ==, a.raw == b.raw)
  TENSOR_LANE_OPERATOR(mask_type, Vec, <, a.raw < b.raw)
  TENSOR_LANE_OPERATOR(mask_type, Vec, <=, a.raw <= b.raw)
  TENSOR_LANE friend mask_type operator!=(Vec a, Vec b) { return !(a == b); }
  TENSOR_LANE friend mask_type operator>(Vec a, Vec b) { return b < a; }
  TENSOR_LANE friend mask_type operator>=(Vec a, Vec b) { return b <= a; }

  TENSOR_LANE friend Vec operator/(Vec a, Vec b) {
    static_assert(std::is_floating_point_v<T>, "tensor: `/` on lanes requires a floating-point type.");
    if constexpr (kIsSplit<T, N>)
      return from_raw({a.raw.low / b.raw.low, a.raw.high / b.raw.high});
    else
      return from_raw(native::divide(a.raw, b.raw));
  }
  TENSOR_LANE friend Vec operator-(Vec a) {
    if constexpr (native::kHasSignInstructions<T, N>)
      return -a.raw;
    else if constexpr (std::is_floating_point_v<T>)
      return a ^ sign_bit();
    else
      return Vec(0) - a;
  }
  TENSOR_LANE friend Vec operator~(Vec a) { return a ^ from_bits(~std::uint64_t{0}); }
  /// Integers only, by a count from 0 to one less than their width. `>>` keeps the sign of a signed type.
  TENSOR_LANE friend Vec operator<<(Vec a, int count) {
    if constexpr (kIsSplit<T, N>)
      return from_raw({a.raw.low << count, a.raw.high << count});
    else
      return from_raw(native::shift_left(a.raw, count));
  }
  TENSOR_LANE friend Vec operator>>(Vec a, int count) {
    if constexpr (kIsSplit<T, N>)
      return from_raw({a.raw.low >> count, a.raw.high >> count});
    else
      return from_raw(native::shift_right(a.raw, count));
  }

  TENSOR_LANE Vec& operator+=(Vec other) { return *this = *this + other; }
  TENSOR_LANE Vec& operator-=(Vec other) { return *this = *this - other; }
  TENSOR_LANE Vec& operator*=(Vec other) { return *this = *this * other; }
  TENSOR_LANE Vec& operator/=(Vec other) { return *this = *this / other; }

  /// Broadcasts the bit pattern `bits`. Unlike a literal, -ffast-math cannot replace it with another value.
  TENSOR_LANE static Vec from_bits(std::uint64_t bits) {
    if constexpr (kIsSplit<T, N>) {
      const auto half = Vec<T, N / 2>::from_bits(bits);
      return from_raw({half, half});
    } else {
      const auto value = native::reinterpret<T>(Vec<detail::UnsignedOfSize<sizeof(T)>, N>(bits).raw);
      return from_raw(native::fast_math_barrier(value));
    }
  }
  TENSOR_LANE static Vec sign_bit() { return from_bits(std::uint64_t{1} << (8 * sizeof(T) - 1)); }
  TENSOR_LANE static Vec infinity() { return from_bits(sizeof(T) == 4 ? 0x7f800000U : 0x7ff0000000000000U); }
  TENSOR_LANE static Vec nan() { return from_bits(sizeof(T) == 4 ? 0x7fc00000U : 0x7ff8000000000000U); }
};

#undef TENSOR_LANE_OPERATOR

template <class V>
inline constexpr bool kIsVec = false;
template <class T, int N>
inline constexpr bool kIsVec<Vec<T, N>> = true;
template <class V>
inline constexpr bool kIsMask = false;
template <class T, int N>
inline constexpr bool kIsMask<Mask<T, N>> = true;

template <class V>
inline constexpr bool kIsFloatVec = false;
template <class T, int N>
inline constexpr bool kIsFloatVec<Vec<T, N>> = std::is_floating_point_v<T>;

/// Integer lanes with the element size and lane count of V.
template <class V>
using SignedLike = Vec<detail::SignedOfSize<sizeof(typename V::value_type)>, V::size>;
template <class V>
using UnsignedLike = Vec<detail::UnsignedOfSize<sizeof(typename V::value_type)>, V::size>;

}  // namespace tensor::lane::inline TENSOR_ISA
