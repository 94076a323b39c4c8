// Compiler attributes, and the name of the instruction set that this translation unit is built for.
#pragma once

#if __cplusplus < 202002L
#error "tensor needs C++20: compile with -std=c++20 or later"
#endif

#ifdef __CUDACC__
#define TENSOR_HOST_DEVICE __host__ __device__
/// The unit can launch kernels.
#define TENSOR_CUDA_KERNELS 1
#else
#define TENSOR_HOST_DEVICE
#endif

/// A tag that a user's kernel can pass on too.
#ifdef __CUDA_ARCH__
#define TENSOR_TAG_OBJECT static constexpr __device__
#else
#define TENSOR_TAG_OBJECT inline constexpr
#endif

// Forced inlining without optimization only makes stack frames huge and builds slow.
#ifdef __OPTIMIZE__
#define TENSOR_INLINE __attribute__((always_inline)) inline
#else
#define TENSOR_INLINE inline
#endif

/// A step of per-element work: runs on the host and the device, and disappears into the loop that calls it.
#define TENSOR_LANE TENSOR_HOST_DEVICE TENSOR_INLINE
/// A node of a kernel, which only flattened loops call. Forcing it inline would have g++ optimize each subtree again
/// at every level above it. Other compilers flatten only one level.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define TENSOR_NODE inline
#else
#define TENSOR_NODE TENSOR_LANE
#endif
/// A member of a type that all instruction sets share. It never gets a symbol, so the linker cannot merge its copies.
#define TENSOR_FORWARD __attribute__((always_inline)) inline
/// Shared code, compiled once per unit however many statements use it.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__) && defined(__OPTIMIZE__)
// Its loops are over a few operands or dimensions, so what -O3 does to loops only makes it slower to build and to run.
#define TENSOR_OUTLINE                                                                                                \
  __attribute__((noinline, optimize("no-tree-loop-vectorize", "no-unswitch-loops", "no-peel-loops", "no-split-loops", \
                                    "no-ipa-cp-clone"))) inline
#else
#define TENSOR_OUTLINE __attribute__((noinline)) inline
#endif
/// A function whose loops, and those of all that it calls, have small constant counts, and should vanish even at -O2.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__) && defined(__OPTIMIZE__)
#define TENSOR_UNROLLED __attribute__((noinline, flatten, optimize("peel-loops")))
#else
#define TENSOR_UNROLLED __attribute__((noinline, flatten))
#endif
/// An error path or a rare case, compiled for size and kept away from the hot code.
#define TENSOR_COLD __attribute__((noinline, cold)) inline

/// Before a loop on the host. nvcc does not know the pragma.
#ifdef __CUDACC__
#define TENSOR_UNROLL(count)
#else
#define TENSOR_PRAGMA(text) _Pragma(#text)
#define TENSOR_UNROLL(count) TENSOR_PRAGMA(GCC unroll count)
#endif

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__) && \
    defined(__AVX512CD__)
#define TENSOR_AVX512 1
#define TENSOR_SIMD_NAME avx512
#elif defined(__AVX512F__)
#define TENSOR_SIMD_NAME avx512f
#elif defined(__AVX2__)
#define TENSOR_SIMD_NAME avx2
#elif defined(__AVX__)
#define TENSOR_SIMD_NAME avx
#elif defined(__SSE4_2__)
#define TENSOR_SIMD_NAME sse42
#elif defined(__SSE4_1__)
#define TENSOR_SIMD_NAME sse41
#elif defined(__SSSE3__)
#define TENSOR_SIMD_NAME ssse3
#elif defined(__SSE2__)
#define TENSOR_SIMD_NAME sse2
#elif defined(__aarch64__)
#define TENSOR_SIMD_NAME neon
#else
#define TENSOR_SIMD_NAME generic
#endif

#if defined(__FMA__) || defined(__AVX512F__) || defined(__aarch64__)
#define TENSOR_FMA 1
#define TENSOR_FMA_NAME _fma
#else
#define TENSOR_FMA_NAME
#endif

#if (defined(TENSOR_AVX512) && defined(__AVX512VNNI__)) || (!defined(TENSOR_AVX512) && defined(__AVXVNNI__))
#define TENSOR_VNNI 1
#define TENSOR_DOT_NAME _vnni
#else
#define TENSOR_DOT_NAME
#endif

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || __FINITE_MATH_ONLY__
#define TENSOR_FAST_MATH 1
#endif

#if defined(__CUDACC__)
#define TENSOR_BUILD_NAME _nvcc
#elif defined(TENSOR_NO_SIMD)
#define TENSOR_BUILD_NAME _one_lane
#elif defined(TENSOR_FAST_MATH)
#define TENSOR_BUILD_NAME _fast_math
#else
#define TENSOR_BUILD_NAME
#endif

#define TENSOR_JOIN_EXPANDED(simd, fma, dot, build) simd##fma##dot##build
#define TENSOR_JOIN(simd, fma, dot, build) TENSOR_JOIN_EXPANDED(simd, fma, dot, build)

/// The inline namespace of every kernel and planner. Units built with different flags share tensors, which live
/// outside it, while the linker can never swap one unit's kernels for another's.
#define TENSOR_ISA TENSOR_JOIN(TENSOR_SIMD_NAME, TENSOR_FMA_NAME, TENSOR_DOT_NAME, TENSOR_BUILD_NAME)

namespace tensor::detail::inline TENSOR_ISA {

/// Passed by Tensor's members so that argument-dependent lookup finds the hooks that dispatch/ declares later.
struct NativeIsa {};

/// False, but only once the template that mentions it is instantiated.
template <class...>
inline constexpr bool kNever = false;

template <class T, class... Others>
struct DeferredType {
  using type = T;
};
/// T, but only once the others are known. nvcc builds every kernel that a unit names with known types, called or not.
template <class T, class... Others>
using Deferred = typename DeferredType<T, Others...>::type;

}  // namespace tensor::detail::inline TENSOR_ISA
