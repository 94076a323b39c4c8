// The primitives of lane/vec.hpp for one full register, on xsimd. native_scalar.hpp has the same names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <bit>

#include "tensor/lane/intrinsics.hpp"
#include "tensor/lane/memory_intrinsics.hpp"
#include "tensor/lane/native_scalar.hpp"

#ifdef TENSOR_SIMD
namespace tensor::lane::inline TENSOR_ISA::native {

template <class T>
TENSOR_INLINE Batch<T> fast_math_barrier(Batch<T> x) {
  if constexpr (std::is_floating_point_v<T>) x.data = barrier_if_fast_math(x.data);
  return x;
}

template <class T>
TENSOR_INLINE Batch<T> add(Batch<T> a, Batch<T> b) {
  return fast_math_barrier(a + b);
}
template <class T>
TENSOR_INLINE Batch<T> subtract(Batch<T> a, Batch<T> b) {
  return fast_math_barrier(a - b);
}

template <class T>
TENSOR_INLINE Batch<T> multiply(Batch<T> a, Batch<T> b) {
  if constexpr (std::is_integral_v<T>) {
    // xsimd multiplies 8- and 64-bit lanes one by one; the compiler does better.
    using Unsigned = Builtin<std::make_unsigned_t<T>>;
    return from_builtin<T>((Builtin<T>)((Unsigned)a.data * (Unsigned)b.data));
  } else {
    return optimization_barrier((a * b).data);
  }
}

template <class T>
TENSOR_INLINE Batch<T> divide(Batch<T> a, Batch<T> b) {
  return fast_math_barrier(exact_divide(a, fast_math_barrier(b)));
}
template <class T>
TENSOR_INLINE Batch<T> fused_multiply_add(Batch<T> a, Batch<T> b, Batch<T> c) {
  return fast_math_barrier(xsimd::fma(a, b, c));
}
template <class T>
TENSOR_INLINE Batch<T> square_root(Batch<T> x) {
  return exact_square_root(x);
}

#if defined(__SSE2__) && !defined(__SSE4_1__)
// There is no rounding instruction, and xsimd's fallbacks lose the sign of zero.

template <class T>
TENSOR_INLINE Batch<T> extract_sign_bit(Batch<T> x) {
  return x ^ xsimd::abs(x);
}
template <class T>
TENSOR_INLINE Batch<T> round_to_even(Batch<T> x) {
  // Every float of at least this magnitude is an integer, so adding it rounds off the fraction.
  const Batch<T> integer_threshold(static_cast<T>(sizeof(T) == 4 ? 0x1p23 : 0x1p52)), abs_x = xsimd::abs(x);
  const Batch<T> shift = xsimd::select(abs_x < integer_threshold, integer_threshold, Batch<T>(0));
  return subtract(add(abs_x, shift), shift) | extract_sign_bit(x);
}
template <class T>
TENSOR_INLINE Batch<T> round_down(Batch<T> x) {
  const Batch<T> nearest = round_to_even(x);
  return subtract(nearest, xsimd::select(nearest > x, Batch<T>(1), Batch<T>(0)));
}
template <class T>
TENSOR_INLINE Batch<T> round_up(Batch<T> x) {
  const Batch<T> nearest = round_to_even(x);
  return add(nearest, xsimd::select(nearest < x, Batch<T>(1), Batch<T>(0))) | extract_sign_bit(x);
}
template <class T>
TENSOR_INLINE Batch<T> round_to_zero(Batch<T> x) {
  return round_down(xsimd::abs(x)) | extract_sign_bit(x);
}
#elif !defined(__aarch64__)
template <class T>
TENSOR_INLINE Batch<T> round_to_even(Batch<T> x) {
  return xsimd::nearbyint(x);
}
template <class T>
TENSOR_INLINE Batch<T> round_down(Batch<T> x) {
  return xsimd::floor(x);
}
template <class T>
TENSOR_INLINE Batch<T> round_up(Batch<T> x) {
  return xsimd::ceil(x);
}
template <class T>
TENSOR_INLINE Batch<T> round_to_zero(Batch<T> x) {
  return xsimd::trunc(x);
}
#endif

template <class T>
TENSOR_INLINE Batch<T> bit_and(Batch<T> a, Batch<T> b) {
  return a & b;
}
template <class T>
TENSOR_INLINE Batch<T> bit_or(Batch<T> a, Batch<T> b) {
  return a | b;
}
template <class T>
TENSOR_INLINE Batch<T> bit_xor(Batch<T> a, Batch<T> b) {
  return a ^ b;
}

template <class T>
TENSOR_INLINE Batch<T> shift_left(Batch<T> x, int count) {
  return from_builtin<T>((Builtin<T>)((Builtin<std::make_unsigned_t<T>>)x.data << count));
}
template <class T>
TENSOR_INLINE Batch<T> shift_right(Batch<T> x, int count) {
  return from_builtin<T>(to_builtin(x) >> count);
}

/// Whether x86 lacks a per-lane variable shift for T, in which case compilers emit scalar code.
template <class T>
inline constexpr bool kEmulatesVariableShift =
#ifdef TENSOR_X86
    sizeof(T) < (kRegisterBytes == 64 ? 2 : 4);
#else
    false;
#endif

/// Emulates a per-lane variable shift with one conditional shift for each bit of `count`.
template <bool Left, int Bit = 1, class T>
TENSOR_INLINE Batch<T> emulate_variable_shift(Batch<T> x, Batch<T> count) {
  x = xsimd::select((count & Batch<T>(Bit)) == Batch<T>(0), x, Left ? shift_left(x, Bit) : shift_right(x, Bit));
  if constexpr (Bit < 4 * sizeof(T)) return emulate_variable_shift<Left, 2 * Bit>(x, count);
  return x;
}

template <class T>
TENSOR_INLINE Batch<T> shift_each_left(Batch<T> x, Batch<T> count) {
  using Unsigned = Builtin<std::make_unsigned_t<T>>;
  if constexpr (kEmulatesVariableShift<T>)
    return emulate_variable_shift<true>(x, count);
  else
    return from_builtin<T>((Builtin<T>)((Unsigned)x.data << (Unsigned)count.data));
}

template <class T>
TENSOR_INLINE Batch<T> shift_each_right(Batch<T> x, Batch<T> count) {
  if constexpr (kEmulatesVariableShift<T>)
    return emulate_variable_shift<false>(x, count);
  else
    return from_builtin<T>(to_builtin(x) >> to_builtin(count));
}

template <class T>
TENSOR_INLINE Batch<T> min_lanes(Batch<T> a, Batch<T> b) {
  if constexpr (std::is_integral_v<T>)
    return xsimd::min(a, b);
  else
    return min_float(a, b);
}
template <class T>
TENSOR_INLINE Batch<T> max_lanes(Batch<T> a, Batch<T> b) {
  if constexpr (std::is_integral_v<T>)
    return xsimd::max(a, b);
  else
    return max_float(a, b);
}

template <class T>
TENSOR_INLINE Batch<T> blend(BatchMask<T> condition, Batch<T> a, Batch<T> b) {
  return xsimd::select(condition, a, b);
}

template <class T>
TENSOR_INLINE bool any_in_prefix(BatchMask<T> mask, int lanes) {
  if (lanes == static_cast<int>(Batch<T>::size)) return xsimd::any(mask);
  return (mask.mask() & ((std::uint64_t{1} << lanes) - 1)) != 0;
}

template <class To, class T>
TENSOR_INLINE Batch<To> reinterpret(Batch<T> x) {
  return from_builtin<To>((Builtin<To>)x.data);
}

/// Converts each lane to a type of the same size.
template <class To, class T>
TENSOR_INLINE Batch<To> convert_lanes(Batch<T> x) {
#if defined(TENSOR_X86) && !defined(TENSOR_AVX512)
  if constexpr (std::is_same_v<T, std::int64_t> && std::is_same_v<To, double>) {
    // There is no such instruction. Each half is placed in the fraction of a power of two, and only their sum rounds.
    const auto bits = (Builtin<std::uint64_t>)x.data;
    const auto high = from_builtin<To>((Builtin<To>)(bits >> 32 ^ 0x4530000080000000U));
    const auto low = from_builtin<To>((Builtin<To>)((bits & 0xffffffffU) | 0x4330000000000000U));
    return add(subtract(fast_math_barrier(high), Batch<To>(0x1p84 + 0x1p63 + 0x1p52)), low);
  }
#endif
  return from_builtin<To>(__builtin_convertvector(to_builtin(x), Builtin<To>));
}

/// Two registers, and the same bytes as one vector. g++ and clang allow reading either member of the union.
template <class T>
union RegisterPair {
  Builtin<T> halves[2];
  Builtin<T, 2 * kRegisterBytes> combined;
};

/// Converts the lower (0) or upper (1) half of the lanes to a type of twice the size.
template <class To, int Part, class T>
TENSOR_INLINE Batch<To> widen(Batch<T> x) {
  const RegisterPair<To> wide{.combined = __builtin_convertvector(to_builtin(x), Builtin<To, 2 * kRegisterBytes>)};
  return from_builtin<To>(wide.halves[Part]);
}

// Shuffle patterns: `source(i, n)` is the index of result lane i in the concatenation of a and b, each of n lanes.
template <int Part>
struct Zip {
  static constexpr int source(int i, int n) { return Part * n / 2 + i / 2 + i % 2 * n; }
};
template <int Parity>
struct Unzip {
  static constexpr int source(int i, int /*n*/) { return 2 * i + Parity; }
};
template <int Bits>
struct Butterfly {
  static constexpr int source(int i, int /*n*/) { return i ^ Bits; }
};
/// Concatenates the lower halves of a and b.
struct Concatenate {
  static constexpr int source(int i, int n) { return i < n / 2 ? i : i + n / 2; }
};
struct Reverse {
  static constexpr int source(int i, int n) { return n - 1 - i; }
};
template <int Count>
struct Rotate {
  static constexpr int source(int i, int n) { return (i + Count) % n; }
};

template <class Pattern, class Vector, int... Lane>
TENSOR_INLINE Vector shuffle_lanes(Vector a, Vector b, std::integer_sequence<int, Lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern::source(Lane, sizeof...(Lane))...);
#else
  using Index = detail::SignedOfSize<sizeof(a[0])>;
  using Indices = Builtin<Index, sizeof(Vector)>;
  return __builtin_shuffle(a, b, Indices{static_cast<Index>(Pattern::source(Lane, sizeof...(Lane)))...});
#endif
}

template <class Pattern, class Vector>
TENSOR_INLINE Vector shuffle_builtin(Vector a, Vector b) {
  return shuffle_lanes<Pattern>(a, b, std::make_integer_sequence<int, sizeof(Vector) / sizeof(a[0])>());
}

template <class Pattern, class T>
TENSOR_INLINE Batch<T> shuffle(Batch<T> a, Batch<T> b) {
  return from_builtin<T>(shuffle_builtin<Pattern>(to_builtin(a), to_builtin(b)));
}

/// Concatenates two half registers. With a union or memcpy, g++ would go through the stack.
template <class T, class Half, int... Lane>
TENSOR_INLINE Builtin<T> join_halves(Half low, Half high, std::integer_sequence<int, Lane...>) {
  return Builtin<T>{low[Lane]..., high[Lane]...};
}

/// Converts the lanes of two registers to a type of half the size.
template <class To, class T>
TENSOR_INLINE Batch<To> narrow(Batch<T> low, Batch<T> high) {
  if constexpr (std::is_integral_v<T> && std::is_integral_v<To>) {
    return shuffle<Unzip<std::endian::native == std::endian::little ? 0 : 1>>(reinterpret<To>(low),
                                                                              reinterpret<To>(high));
  } else {
    using Half = Builtin<To, kRegisterBytes / 2>;
    return from_builtin<To>(join_halves<To>(__builtin_convertvector(to_builtin(low), Half),
                                            __builtin_convertvector(to_builtin(high), Half),
                                            std::make_integer_sequence<int, Batch<T>::size>()));
  }
}

}  // namespace tensor::lane::inline TENSOR_ISA::native
#endif
