// Single AVX-512 instructions for the elementary functions. The portable fallbacks are written on Vec, at the only call
// sites, in math/exponent.hpp and math/lookup.hpp.
#pragma once

#include <cstdint>

#include "tensor/lane/target.hpp"

#if defined(TENSOR_SIMD) && defined(TENSOR_AVX512)
#define TENSOR_MATH_INTRINSICS 1

// Without optimization, g++ defines these intrinsics as macros, whose mask arguments trigger -Wsign-conversion.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"

namespace tensor::lane::inline TENSOR_ISA::native {

/// x * 2^floor(n).
TENSOR_INLINE Batch<float> scale(Batch<float> x, Batch<float> n) { return _mm512_scalef_ps(x, n); }
TENSOR_INLINE Batch<double> scale(Batch<double> x, Batch<double> n) { return _mm512_scalef_pd(x, n); }

/// floor(log2(|x|)).
TENSOR_INLINE Batch<float> exponent(Batch<float> x) { return _mm512_getexp_ps(x); }
TENSOR_INLINE Batch<double> exponent(Batch<double> x) { return _mm512_getexp_pd(x); }

/// x scaled into [0.75, 1.5) by a power of two; NaN below zero, and ±1 for zero and infinity.
TENSOR_INLINE Batch<float> mantissa(Batch<float> x) {
  return _mm512_getmant_ps(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
}
TENSOR_INLINE Batch<double> mantissa(Batch<double> x) {
  return _mm512_getmant_pd(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
}

/// table[index % 16].
TENSOR_INLINE Batch<float> lookup(const float* table, Batch<std::uint32_t> index) {
  return _mm512_permutexvar_ps(index, _mm512_loadu_ps(table));
}

}  // namespace tensor::lane::inline TENSOR_ISA::native

#pragma GCC diagnostic pop
#endif
