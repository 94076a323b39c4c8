// The items that the CPU sort engine orders: (key, index) pairs. No two are equal, so any sort of them is stable.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>

#include "tensor/cpu/offsets.hpp"
#include "tensor/plan/sort.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A 32-bit key shares a word of `keys` with its index. A 64-bit key is "wide", and its index is in `indices`.
struct SortItems {
  std::int64_t *keys, *indices;

  SortItems operator+(std::int64_t count) const {
    return {keys + count, indices != nullptr ? indices + count : nullptr};
  }
};

/// Conversions between the elements of one dtype and items.
struct SortLoops {
  /// Converts `count` elements, the first of which has index `first`, to `items`. Returns the number of NaNs.
  std::int64_t (*pack)(SortItems items, const std::byte* elements, std::int64_t first, std::int64_t count,
                       bool descending);
  /// Writes `items` to `values` and `indices`, either of which may be null or alias `items`. `row` is the input row.
  void (*unpack)(SortItems items, std::int64_t count, const std::byte* row, bool descending, std::byte* values,
                 std::byte* indices);
  const TileCopiers* copiers;
};

template <class T>
__attribute__((flatten)) std::int64_t pack_items([[maybe_unused]] SortItems items,
                                                 [[maybe_unused]] const std::byte* elements,
                                                 [[maybe_unused]] std::int64_t first,
                                                 [[maybe_unused]] std::int64_t count,
                                                 [[maybe_unused]] bool descending) {
  std::int64_t nan_count = 0;
#ifndef __CUDA_ARCH__
  constexpr int N = kOffsetLanes;
  using Words = lane::Vec<std::int64_t, N>;
  const lane::Vec<SortKey<T>, N> flip(descending ? -1 : 0);
  Words index = lane::iota<N>() + first;
  const auto pack = [&](std::int64_t i, int lanes) {
    __builtin_prefetch(elements + i * int{sizeof(T)} + kPrefetchBytes);
    const auto x = lane::load<T, N>(elements + i * int{sizeof(T)}, lanes);
    const Words key = lane::convert<std::int64_t>(to_sort_key<T, N>(x) ^ flip);
    lane::store<std::int64_t, N>(items.keys + i, sizeof(T) > 4 ? key : key << 32 | index, lanes);
    if constexpr (sizeof(T) > 4) lane::store<std::int64_t, N>(items.indices + i, index, lanes);
    if constexpr (kIsFloating<T>) {
      for (int lane = 0; __builtin_expect(lane::any(lane::isnan(x)), 0) && lane < lanes; ++lane)
        nan_count += lane::isnan(lane::load<T, 1>(elements + (i + lane) * int{sizeof(T)})).raw ? 1 : 0;
    }
    index += N;
  };
  std::int64_t i = 0;
  for (; i + N <= count; i += N) pack(i, N);
  if (i < count) pack(i, static_cast<int>(count - i));
#endif
  return nan_count;
}

template <class T>
__attribute__((flatten)) void unpack_items([[maybe_unused]] SortItems items, [[maybe_unused]] std::int64_t count,
                                           [[maybe_unused]] const std::byte* row, [[maybe_unused]] bool descending,
                                           [[maybe_unused]] std::byte* values, [[maybe_unused]] std::byte* indices) {
#ifndef __CUDA_ARCH__
  constexpr int N = kOffsetLanes;
  const lane::Vec<SortKey<T>, N> flip(descending ? -1 : 0);
  const auto unpack = [&](std::int64_t i, int lanes) {
    const auto words = lane::load<std::int64_t, N>(items.keys + i, lanes);
    const auto index = sizeof(T) > 4 ? lane::load<std::int64_t, N>(items.indices + i, lanes) : words & 0xffffffff;
    if (indices != nullptr) lane::store<std::int64_t, N>(indices + i * int{sizeof(std::int64_t)}, index, lanes);
    if (values == nullptr) return;
    const auto x = from_sort_key<T, N>(lane::convert<SortKey<T>>(sizeof(T) > 4 ? words : words >> 32) ^ flip);
    lane::store<T, N>(values + i * int{sizeof(T)}, x, lanes);
    if constexpr (kIsFloating<T>) {
      // The key loses the sign of a zero and the bit pattern of a NaN, so these are copied from `row`.
      if (!lane::any(((x == 0) | lane::isnan(x)) & decltype(x == 0)(lane::iota<N>() < lanes))) return;
      std::int64_t source_indices[N];
      lane::store<std::int64_t, N>(source_indices, index);
      for (int lane = 0; lane < lanes; ++lane)
        std::memcpy(values + (i + lane) * int{sizeof(T)}, row + source_indices[lane] * int{sizeof(T)}, sizeof(T));
    }
  };
  std::int64_t i = 0;
  for (; i + N <= count; i += N) unpack(i, N);
  if (i < count) unpack(i, static_cast<int>(count - i));
#endif
}

template <class T>
inline constexpr SortLoops kSortLoops{pack_items<T>, unpack_items<T>, &kTileCopiers<sizeof(T) | 8>};

/// The lane count for sorting. Before AVX2, comparing and permuting 64-bit lanes is slower than scalar code.
#if defined(TENSOR_SIMD) && defined(__AVX2__)
inline constexpr int kSortLanes = kOffsetLanes;
#else
inline constexpr int kSortLanes = 1;
#endif

/// N items.
template <bool Wide, int N>
struct ItemLanes {
  using Words = lane::Vec<std::int64_t, N>;
  Words key, index;

  /// Lanes from `count` on are set to a sentinel that is greater than every item.
  TENSOR_INLINE static ItemLanes load(SortItems items, std::int64_t first, std::int64_t count = N) {
    const Words sentinel = ~Words::sign_bit();
    if (N != 8 && count <= 0) return {sentinel, sentinel};  // only on AVX-512 is an empty masked load free
    const auto read = [&](const std::int64_t* words) {
      const Words loaded =
          lane::load<std::int64_t, N>(words + first, static_cast<int>(max_int64(min_int64(count, N), 0)));
      return __builtin_constant_p(count) && count == N ? loaded
                                                       : lane::select(lane::iota<N>() < count, loaded, sentinel);
    };
    return {read(items.keys), Wide ? read(items.indices) : sentinel};
  }

  TENSOR_INLINE void store(SortItems items, std::int64_t first, std::int64_t count = N) const {
    if (N != 8 && count <= 0) return;
    lane::store<std::int64_t, N>(items.keys + first, key, static_cast<int>(max_int64(min_int64(count, N), 0)));
    if constexpr (Wide)
      lane::store<std::int64_t, N>(items.indices + first, index, static_cast<int>(max_int64(min_int64(count, N), 0)));
  }

  /// Applies `f` to the keys of `a` and `b` and, if `Wide`, to their indices.
  template <class F>
  TENSOR_INLINE static ItemLanes map(ItemLanes a, ItemLanes b, const F& f) {
    return {f(a.key, b.key), Wide ? f(a.index, b.index) : a.index};
  }

  TENSOR_INLINE friend auto operator<(ItemLanes a, ItemLanes b) {
    return Wide ? (a.key < b.key) | ((a.key == b.key) & (a.index < b.index)) : a.key < b.key;
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
