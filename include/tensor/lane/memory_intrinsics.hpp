// Loads, stores and permutations that xsimd lacks or does not use, each with a portable fallback.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tensor/core/dtype.hpp"
#include "tensor/lane/target.hpp"

#ifdef TENSOR_SIMD

namespace tensor::lane::inline TENSOR_ISA::native {

using Bytes = Builtin<std::uint8_t>;

/// With memcpy instead, GCC moves a register as bytes, which is slower on Intel's processors.
struct __attribute__((packed, may_alias)) UnalignedRegister {
  Builtin<std::uint32_t> words;
};

#ifdef TENSOR_AVX512
TENSOR_INLINE __mmask64 make_prefix_mask(int count) { return ((count < 64 ? 1ULL : 0ULL) << (count & 63)) - 1; }
#else
TENSOR_OUTLINE Bytes load_partial_bytes(const void* source, int count) {
  Bytes bytes{};
  std::memcpy(&bytes, source, static_cast<std::size_t>(count));
  return bytes;
}
TENSOR_OUTLINE void store_partial_bytes(void* destination, Bytes bytes, int count) {
  std::memcpy(destination, &bytes, static_cast<std::size_t>(count));
}
#ifdef __AVX2__
/// AVX2 masks have a granularity of 4 bytes.
TENSOR_INLINE __m256i make_word_prefix_mask(int bytes) {
  return (__m256i)(Builtin<std::int32_t>{0, 4, 8, 12, 16, 20, 24, 28} < bytes);
}
#endif
#endif

/// Loads the first `Count` bytes of a register and zeroes the remaining ones.
template <int Count>
TENSOR_INLINE Bytes load_bytes(const void* source) {
  if constexpr (Count == kRegisterBytes) {
    return (Bytes) static_cast<const UnalignedRegister*>(source)->words;
#ifdef TENSOR_AVX512
  } else if constexpr (Count == 32) {
    return (Bytes)_mm512_zextsi256_si512(_mm256_loadu_si256(static_cast<const __m256i*>(source)));
#endif
  } else {
    // Through integer registers: copying into part of a vector would go through the stack and stall.
    std::uint64_t words[2] = {};
    std::memcpy(words, source, Count);
#ifdef TENSOR_AVX512
    return (Bytes)_mm512_zextsi128_si512((__m128i)Builtin<std::uint64_t, 16>{words[0], words[1]});
#else
    return (Bytes)Builtin<std::uint64_t>{words[0], words[1]};
#endif
  }
}

// xsimd's masked loads and stores accept only masks that are compile-time constants.
// A masked access uses the narrowest register possible, since crossing a cache line costs even in inactive lanes.

/// Loads `count` <= `MaxBytes` bytes, a multiple of `ElementSize`, and accesses no memory past them.
template <int MaxBytes, int ElementSize>
TENSOR_INLINE Bytes load_bytes(const void* source, int count) {
  if (__builtin_constant_p(count) && count == MaxBytes) return load_bytes<MaxBytes>(source);
#ifdef TENSOR_AVX512
  if constexpr (MaxBytes <= 16)
    return (Bytes)_mm512_zextsi128_si512(_mm_maskz_loadu_epi8(static_cast<__mmask16>(make_prefix_mask(count)), source));
  if constexpr (MaxBytes == 32)
    return (Bytes)_mm512_zextsi256_si512(
        _mm256_maskz_loadu_epi8(static_cast<__mmask32>(make_prefix_mask(count)), source));
  // A byte mask costs an extra micro-operation on Intel processors.
  if constexpr (ElementSize >= 4)
    return (Bytes)_mm512_maskz_loadu_epi32(static_cast<__mmask16>(make_prefix_mask(count / 4)), source);
  return (Bytes)_mm512_maskz_loadu_epi8(make_prefix_mask(count), source);
#else
#ifdef __AVX2__
  if constexpr (ElementSize >= 4)
    return (Bytes)_mm256_maskload_epi32(static_cast<const int*>(source), make_word_prefix_mask(count));
#endif
  return __builtin_expect(count == MaxBytes, 1) ? load_bytes<MaxBytes>(source) : load_partial_bytes(source, count);
#endif
}

template <int MaxBytes, int ElementSize>
TENSOR_INLINE void store_bytes(void* destination, Bytes bytes, int count) {
#ifdef TENSOR_AVX512
  if (MaxBytes == kRegisterBytes && __builtin_constant_p(count) && count == MaxBytes)
    static_cast<UnalignedRegister*>(destination)->words = (Builtin<std::uint32_t>)bytes;
  else if (__builtin_constant_p(count) && count == MaxBytes)
    std::memcpy(destination, &bytes, MaxBytes);
  else if constexpr (MaxBytes <= 16)
    _mm_mask_storeu_epi8(destination, static_cast<__mmask16>(make_prefix_mask(count)),
                         _mm512_castsi512_si128((__m512i)bytes));
  else if constexpr (MaxBytes == 32)
    _mm256_mask_storeu_epi8(destination, static_cast<__mmask32>(make_prefix_mask(count)),
                            _mm512_castsi512_si256((__m512i)bytes));
  else if constexpr (ElementSize >= 4)
    _mm512_mask_storeu_epi32(destination, static_cast<__mmask16>(make_prefix_mask(count / 4)), (__m512i)bytes);
  else
    _mm512_mask_storeu_epi8(destination, make_prefix_mask(count), (__m512i)bytes);
#else
  if (__builtin_expect(count == MaxBytes, 1)) std::memcpy(destination, &bytes, MaxBytes);
#ifdef __AVX2__
  else if constexpr (ElementSize >= 4)
    _mm256_maskstore_epi32(static_cast<int*>(destination), make_word_prefix_mask(count), (__m256i)bytes);
#endif
  else
    store_partial_bytes(destination, bytes, count);
#endif
}

/// Copies `Count` bytes, a multiple of 16, with non-temporal stores. `destination` must be aligned to the smaller of
/// `Count` and the register size. Other threads see the stores after `fence_stores`.
template <int Count>
TENSOR_INLINE void store_non_temporal(std::byte* destination, const std::byte* source) {
  if constexpr (Count > kRegisterBytes) {
    store_non_temporal<Count / 2>(destination, source);
    store_non_temporal<Count / 2>(destination + Count / 2, source + Count / 2);
  } else {
    using Floats = xsimd::make_sized_batch_t<float, Count / sizeof(float)>;
    Floats floats;
    std::memcpy(&floats.data, source, Count);
    floats.store(reinterpret_cast<float*>(destination), xsimd::stream_mode());
  }
}

TENSOR_INLINE void fence_stores() {
#ifdef TENSOR_X86
  _mm_sfence();
#endif
}

#ifdef TENSOR_AVX512
/// Gathers 8 elements of 4 or 8 bytes into the first lanes. Without AVX-512, callers load them one at a time.
template <class T>
TENSOR_INLINE Batch<T> gather_eight(const T* table, Batch<std::int64_t> offsets) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"  // without optimization, these are macros
  if constexpr (sizeof(T) == 4)
    return from_builtin<T>((Builtin<T>)_mm512_zextsi256_si512(_mm512_i64gather_epi32(offsets, table, 4)));
  else
    return from_builtin<T>((Builtin<T>)_mm512_i64gather_epi64(offsets, table, 8));
#pragma GCC diagnostic pop
}

/// Lane i of the result is lane `indices[i]` of the concatenation of `low` and `high`. T has 4 or 8 bytes.
template <class T>
TENSOR_INLINE Batch<T> permute_pair(Batch<T> low, Batch<T> high, Batch<detail::SignedOfSize<sizeof(T)>> indices) {
  if constexpr (sizeof(T) == 4)
    return from_builtin<T>((Builtin<T>)_mm512_permutex2var_epi32((__m512i)low.data, indices, (__m512i)high.data));
  else
    return from_builtin<T>((Builtin<T>)_mm512_permutex2var_epi64((__m512i)low.data, indices, (__m512i)high.data));
}

/// A masked, permuted copy of elements of `Size` bytes between two windows of `kWindow` elements. It accesses no other
/// elements. Without AVX-512, callers copy one element at a time.
template <int Size>
struct Permutation {
  /// Bytes are permuted as 16-bit words, since a byte permutation needs a separate extension (VBMI).
  using SourceIndex = detail::UnsignedOfSize<Size == 1 ? 2 : Size>;
  static constexpr int kWindow = 64 / sizeof(SourceIndex);

  /// The source index of each destination element.
  Builtin<SourceIndex> source_indices{};
  std::uint32_t load_mask = 0, store_mask = 0;

  TENSOR_INLINE void operator()(void* destination, const void* source) const {
    const auto order = (__m512i)source_indices;
    if constexpr (Size == 1) {
      const __m512i words = _mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi8(load_mask, source));
      _mm256_mask_storeu_epi8(destination, store_mask, _mm512_cvtepi16_epi8(_mm512_permutexvar_epi16(order, words)));
    } else if constexpr (Size == 2) {
      _mm512_mask_storeu_epi16(destination, store_mask,
                               _mm512_permutexvar_epi16(order, _mm512_maskz_loadu_epi16(load_mask, source)));
    } else if constexpr (Size == 4) {
      const __m512i elements = _mm512_maskz_loadu_epi32(static_cast<__mmask16>(load_mask), source);
      _mm512_mask_storeu_epi32(destination, static_cast<__mmask16>(store_mask),
                               _mm512_permutexvar_epi32(order, elements));
    } else {
      const __m512i elements = _mm512_maskz_loadu_epi64(static_cast<__mmask8>(load_mask), source);
      _mm512_mask_storeu_epi64(destination, static_cast<__mmask8>(store_mask),
                               _mm512_permutexvar_epi64(order, elements));
    }
  }
};
#endif

#if defined(__AVX2__) && !defined(TENSOR_AVX512)
/// The AVX2 version, for elements of 4 bytes.
template <class T>
TENSOR_INLINE Batch<T> permute_pair(Batch<T> low, Batch<T> high, Batch<std::int32_t> indices) {
  const __m256 first = _mm256_permutevar8x32_ps((__m256)low.data, indices),
               second = _mm256_permutevar8x32_ps((__m256)high.data, indices);
  return from_builtin<T>((Builtin<T>)_mm256_blendv_ps(first, second, (__m256)(to_builtin(indices) << 28)));
}
#endif

#ifdef __AVX2__
/// Maps each mask of `Lanes` lanes to the permutation that moves the set lanes to the front. Without AVX2, sorting is
/// scalar.
template <int Lanes>
struct PartitionTable {
  /// AVX2 indexes 32-bit halves, since it has no other variable permutation across a register.
  std::uint8_t indices[1 << Lanes][8];

  constexpr PartitionTable() : indices() {
    constexpr int kParts = 8 / Lanes;
    for (int mask = 0; mask < 1 << Lanes; ++mask) {
      for (int next = 0, step = 0; step < 16; ++step) {
        if ((mask >> step % 8 / kParts & 1) != step / 8) indices[mask][next++] = static_cast<std::uint8_t>(step % 8);
      }
    }
  }
};
template <int Lanes>
inline constexpr PartitionTable<Lanes> kPartitionTable;

/// Returns the lanes of `x` whose bit in `bits` is set, followed by the other lanes.
template <class T>
TENSOR_INLINE Batch<T> partition_by_mask(Batch<T> x, std::uint64_t bits) {
  const __m128i order =
      _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kPartitionTable<Batch<T>::size>.indices[bits]));
#ifdef TENSOR_AVX512
  return _mm512_permutexvar_epi64(_mm512_cvtepu8_epi64(order), x);
#else
  return _mm256_permutevar8x32_epi32(x, _mm256_cvtepu8_epi32(order));
#endif
}
#endif

}  // namespace tensor::lane::inline TENSOR_ISA::native
#endif
