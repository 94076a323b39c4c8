// Includes xsimd and selects the SIMD register type of this translation unit.
#pragma once

#include "tensor/core/config.hpp"

#if defined(__SSE2__) && !defined(__CUDA_ARCH__)
// g++ 12 warns inside its own AVX-512 headers, even with -isystem.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

// nvcc drops a pack expansion in xsimd's call of __builtin_shufflevector. Defining this macro disables that call.
#if defined(__CUDACC__) && !defined(XSIMD_WITH_EMULATED)
#define XSIMD_WITH_EMULATED 0
#endif
#include <xsimd/config/xsimd_config.hpp>

#if XSIMD_VERSION_MAJOR * 100 + XSIMD_VERSION_MINOR < 1402
#error "tensor needs xsimd 14.2 or later"
#endif

#if defined(TENSOR_NO_SIMD)
#define TENSOR_REGISTER_BYTES 0
#elif defined(TENSOR_AVX512)
#define TENSOR_REGISTER_BYTES 64
#elif defined(__AVX__)
#define TENSOR_REGISTER_BYTES 32
#elif defined(__SSE2__) || defined(__aarch64__)
#define TENSOR_REGISTER_BYTES 16
#else
#define TENSOR_REGISTER_BYTES 0
#endif

// TENSOR_SIMD guards all code that uses a SIMD register. It is undefined in nvcc's device pass.
#if TENSOR_REGISTER_BYTES > 0 && !defined(__CUDA_ARCH__)
#define TENSOR_SIMD 1
#if defined(__CUDACC__) && defined(__AVX__) && XSIMD_VERSION_MAJOR * 100 + XSIMD_VERSION_MINOR <= 1403
#include "tensor/lane/xsimd_for_nvcc.hpp"
#else
#include <xsimd/xsimd.hpp>
#endif
#endif

namespace tensor::lane::inline TENSOR_ISA {

/// The size of a SIMD register, or 0 if evaluation is scalar.
inline constexpr int kRegisterBytes = TENSOR_REGISTER_BYTES;

/// Whether `fma` rounds once. Otherwise it is a multiplication followed by an addition.
#if defined(TENSOR_FMA) || defined(__CUDA_ARCH__)
inline constexpr bool kHasFma = true;
#else
inline constexpr bool kHasFma = false;
#endif

#ifdef TENSOR_SIMD
namespace native {

#if defined(TENSOR_AVX512)
#define TENSOR_X86(name) _mm512_##name
#elif defined(__AVX__)
#define TENSOR_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define TENSOR_X86(name) _mm_##name
#endif

// The architecture is explicit, not xsimd's default, so that TENSOR_ISA determines it.
#if defined(TENSOR_AVX512)
using Arch = xsimd::avx512bw;
#elif defined(__AVX2__) && defined(__FMA__)
using Arch = xsimd::fma3<xsimd::avx2>;
#elif defined(__AVX2__)
using Arch = xsimd::avx2;
#elif defined(__aarch64__)
using Arch = xsimd::neon64;
#else
using Arch = xsimd::default_arch;
#endif

template <class T>
using Batch = xsimd::batch<T, Arch>;
template <class T>
using BatchMask = xsimd::batch_bool<T, Arch>;

/// The compiler's vector extension type, for the conversions and shuffles that xsimd lacks.
template <class T, int Bytes>
struct BuiltinVector {
  typedef T type __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using): an alias drops the attribute
};
template <class T, int Bytes = kRegisterBytes>
using Builtin = typename BuiltinVector<T, Bytes>::type;

template <class T>
TENSOR_INLINE Builtin<T> to_builtin(Batch<T> x) {
  return (Builtin<T>)x.data;
}
template <class T>
TENSOR_INLINE Batch<T> from_builtin(Builtin<T> x) {
  return (typename Batch<T>::register_type)x;
}

}  // namespace native
#endif

}  // namespace tensor::lane::inline TENSOR_ISA
