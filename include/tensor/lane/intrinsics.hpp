// Arithmetic instructions that xsimd lacks or does not use, each with a portable fallback.
#pragma once

#include <cstdint>

#include "tensor/core/dtype.hpp"
#include "tensor/lane/target.hpp"

#ifdef TENSOR_SIMD

namespace tensor::lane::inline TENSOR_ISA::native {

/// Maps each 8-lane bitmask to 8 bytes of 0 or 1.
struct MaskByteTable {
  std::uint8_t bytes[256][8];

  constexpr MaskByteTable() : bytes() {
    for (int i = 0; i < 256 * 8; ++i) bytes[i / 8][i % 8] = static_cast<std::uint8_t>(i / 8 >> i % 8 & 1);
  }
};
template <class>
inline constexpr MaskByteTable kMaskByteTable;

/// Whether a table lookup of a mask's bits is faster than narrowing its lanes of T to bytes.
template <class T>
inline constexpr bool kUsesMaskByteTable =
#if defined(TENSOR_X86) && !defined(TENSOR_AVX512)
    sizeof(T) >= 4;
#else
    false;
#endif

/// Returns the 64-bit product of the lower 32 bits of each lane.
TENSOR_INLINE Batch<std::uint64_t> multiply_low_halves(Batch<std::uint64_t> a, Batch<std::uint64_t> b) {
#if defined(TENSOR_X86) && (defined(__AVX2__) || !defined(__AVX__))
  return TENSOR_X86(mul_epu32)(a, b);
#else
  return from_builtin<std::uint64_t>((to_builtin(a) & 0xffffffffU) * (to_builtin(b) & 0xffffffffU));
#endif
}

// a < b ? a : b and a > b ? a : b. The NaN handling of xsimd's min and max differs between its versions.
#ifdef TENSOR_X86
TENSOR_INLINE Batch<float> min_float(Batch<float> a, Batch<float> b) { return TENSOR_X86(min_ps)(a, b); }
TENSOR_INLINE Batch<double> min_float(Batch<double> a, Batch<double> b) { return TENSOR_X86(min_pd)(a, b); }
TENSOR_INLINE Batch<float> max_float(Batch<float> a, Batch<float> b) { return TENSOR_X86(max_ps)(a, b); }
TENSOR_INLINE Batch<double> max_float(Batch<double> a, Batch<double> b) { return TENSOR_X86(max_pd)(a, b); }
#else
template <class T>
TENSOR_INLINE Batch<T> min_float(Batch<T> a, Batch<T> b) {
  return xsimd::select(a < b, a, b);
}
template <class T>
TENSOR_INLINE Batch<T> max_float(Batch<T> a, Batch<T> b) {
  return xsimd::select(a > b, a, b);
}
#endif

/// Returns the correctly rounded quotient. Under -ffast-math, compilers replace a float division with an estimate.
template <class T>
TENSOR_INLINE Batch<T> exact_divide(Batch<T> a, Batch<T> b) {
#if defined(TENSOR_FAST_MATH) && defined(TENSOR_X86)
  if constexpr (sizeof(T) == 4) {
#ifdef __AVX__
    asm("vdivps %2, %1, %0" : "=v"(a.data) : "v"(a.data), "v"(b.data));
#else
    asm("divps %1, %0" : "+x"(a.data) : "x"(b.data));
#endif
    return a;
  }
#endif
#ifdef __aarch64__
  return from_builtin<T>(to_builtin(a) / to_builtin(b));  // xsimd refines an estimate for floats
#else
  return a / b;
#endif
}

/// Returns the correctly rounded square root, which -ffast-math would also replace with an estimate.
template <class T>
TENSOR_INLINE Batch<T> exact_square_root(Batch<T> x) {
#if defined(TENSOR_FAST_MATH) && defined(TENSOR_X86)
  if constexpr (sizeof(T) == 4) {
#ifdef __AVX__
    asm("vsqrtps %1, %0" : "=v"(x.data) : "v"(x.data));
#else
    asm("sqrtps %0, %0" : "+x"(x.data));
#endif
    return x;
  }
#endif
#ifdef __aarch64__
  if constexpr (sizeof(T) == 4) return vsqrtq_f32(x);  // as for division
#endif
  return xsimd::sqrt(x);
}

#ifdef __aarch64__
// xsimd does not use these instructions, and its fallbacks lose the sign of zero.
#define TENSOR_NEON_ROUNDING(name, instruction)                                    \
  TENSOR_INLINE Batch<float> name(Batch<float> x) { return instruction##_f32(x); } \
  TENSOR_INLINE Batch<double> name(Batch<double> x) { return instruction##_f64(x); }
TENSOR_NEON_ROUNDING(round_to_even, vrndnq)
TENSOR_NEON_ROUNDING(round_down, vrndmq)
TENSOR_NEON_ROUNDING(round_up, vrndpq)
TENSOR_NEON_ROUNDING(round_to_zero, vrndq)
#undef TENSOR_NEON_ROUNDING
#endif

/// Converts the lower half of the lanes of `codes` from binary16 to float.
TENSOR_INLINE Batch<float> decode_halves(Batch<std::uint16_t> codes) {
#if defined(TENSOR_AVX512)
  return _mm512_cvtph_ps(_mm512_castsi512_si256(codes));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(_mm256_castsi256_si128(codes));
#else
  Builtin<float> values{};
  for (int i = 0; i < kRegisterBytes / 4; ++i) values[i] = detail::Binary16::decode(to_builtin(codes)[i]);
  return from_builtin<float>(values);
#endif
}

TENSOR_INLINE Batch<std::uint16_t> encode_halves(Batch<float> values) {
#if defined(TENSOR_AVX512)
  return _mm512_zextsi256_si512(_mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__F16C__)
  return _mm256_zextsi128_si256(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
#else
  Builtin<std::uint16_t> codes{};
  for (int i = 0; i < kRegisterBytes / 4; ++i) codes[i] = detail::Binary16::encode(to_builtin(values)[i]);
  return from_builtin<std::uint16_t>(codes);
#endif
}

/// Returns the maximum if `IsMax`, else the minimum, with -0 < +0. Unspecified where either operand is NaN.
template <bool IsMax, class T>
TENSOR_INLINE Batch<T> min_or_max_float(Batch<T> a, Batch<T> b) {
#if defined(TENSOR_AVX512) && defined(__OPTIMIZE__)
  if constexpr (sizeof(T) == 4)
    return _mm512_range_ps(a, b, IsMax ? 5 : 4);
  else
    return _mm512_range_pd(a, b, IsMax ? 5 : 4);
#else
  return IsMax ? max_float(a, b) & max_float(b, a) : min_float(a, b) | min_float(b, a);
#endif
}

/// Implements lane::dot_bytes. x86's pre-VNNI byte product saturates, so without VNNI the bytes are widened first.
TENSOR_INLINE Batch<std::int32_t> dot_bytes(Batch<std::int32_t> sum, Batch<std::int32_t> a, Batch<std::int32_t> b) {
#if defined(TENSOR_VNNI) && defined(TENSOR_AVX512)
  // Around the intrinsic, g++ 12 copies every sum to another register and back, which halves the speed.
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.data) : "v"(a.data), "v"(b.data));
  return sum;
#elif defined(TENSOR_VNNI)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.data) : "x"(a.data), "x"(b.data));
  return sum;
#else
  using Shorts = Builtin<std::int16_t>;
  using Words = Builtin<std::uint16_t>;
  const auto multiply_add_pairs = [](Words x, Shorts y) {
#if defined(__AVX2__) || (defined(__SSE2__) && !defined(__AVX__))
    using Register = Batch<std::int32_t>::register_type;
    return Batch<std::int32_t>(TENSOR_X86(madd_epi16)((Register)x, (Register)y));
#else
    const auto products = (Builtin<std::int32_t>)((Shorts)x * y);
    return from_builtin<std::int32_t>((products >> 16) +
                                      ((Builtin<std::int32_t>)((Builtin<std::uint32_t>)products << 16) >> 16));
#endif
  };
  const Words x = (Words)a.data, y = (Words)b.data;
  return sum + (multiply_add_pairs(x & 255, (Shorts)(y << 8) >> 8) + multiply_add_pairs(x >> 8, (Shorts)y >> 8));
#endif
}

/// True where either lane is NaN.
template <class T>
TENSOR_INLINE BatchMask<T> unordered(Batch<T> a, Batch<T> b) {
#ifdef TENSOR_AVX512
  if constexpr (sizeof(T) == 4)
    return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
  else
    return _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q);
#elif defined(__AVX__)
  if constexpr (sizeof(T) == 4)
    return _mm256_cmp_ps(a, b, _CMP_UNORD_Q);
  else
    return _mm256_cmp_pd(a, b, _CMP_UNORD_Q);
#else
  return xsimd::isnan(a) | xsimd::isnan(b);
#endif
}

}  // namespace tensor::lane::inline TENSOR_ISA::native
#endif
