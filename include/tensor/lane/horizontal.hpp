// Horizontal operations on the lanes of a vector, and vectorized loops over contiguous elements.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/lane/memory.hpp"

namespace tensor::lane::inline TENSOR_ISA {

/// Reduces the first `Count` lanes of `x` to a scalar by applying `merge` pairwise.
template <int Count, class T, int N, class Merge>
TENSOR_LANE T fold(Vec<T, N> x, [[maybe_unused]] Merge merge) {
  if constexpr (N == 1) {
    return x.raw;
#ifdef TENSOR_SIMD
  } else if constexpr (kIsSplit<T, N>) {
    return fold<N / 2>(merge(x.raw.low, x.raw.high), merge);
  } else if constexpr (Count == 1) {
    return native::to_builtin(x.raw)[0];
  } else {
    return fold<Count / 2>(merge(x, Vec<T, N>::from_raw(native::shuffle<native::Rotate<Count / 2>>(x.raw, x.raw))),
                           merge);
#endif
  }
}

template <class T, int N>
TENSOR_LANE T reduce_sum(Vec<T, N> x) {
  return fold<N>(x, [](auto a, auto b) { return a + b; });
}

/// Returns the maximum over all lanes. NaN propagates.
template <class T, int N>
TENSOR_LANE T reduce_max(Vec<T, N> x) {
  return fold<N>(x, [](auto a, auto b) { return maximum(a, b); });
}

template <class T, class Offset, int... Lane>
TENSOR_LANE auto load_at_offsets(const T* table, const Offset* offsets, std::integer_sequence<int, Lane...> /*lanes*/) {
  using V = Vec<T, sizeof...(Lane)>;
#ifdef TENSOR_SIMD
  if constexpr (V::size > 1)
    return V::from_raw(native::from_builtin<T>(native::Builtin<T>{table[offsets[Lane]]...}));
  else
#endif
    return V(table[offsets[0]]);
}

/// Loads `table[offsets[i]]` into lane i. If `offsets` is already in memory, this is faster than a gather instruction.
template <int N, class T, class Offset>
TENSOR_LANE Vec<T, N> load_at_offsets(const T* table, const Offset* offsets) {
  return load_at_offsets(table, offsets, std::make_integer_sequence<int, N>());
}

/// Returns the even-indexed lanes of the concatenation of `a` and `b`, or the odd-indexed ones if `Odd` is 1.
template <int Odd, class T, int N>
TENSOR_LANE Vec<T, N> unzip(Vec<T, N> a, Vec<T, N> b) {
#ifdef TENSOR_SIMD
  if constexpr (N > 1) return Vec<T, N>::from_raw(native::shuffle<native::Unzip<Odd>>(a.raw, b.raw));
#endif
  return Odd != 0 ? b : a;
}

template <class T, int... Lane>
TENSOR_LANE auto make_lane_indices(std::integer_sequence<int, Lane...> /*lanes*/) {
  const T indices[] = {static_cast<T>(Lane)...};
  return load<T, sizeof...(Lane)>(indices);
}

/// Returns the lane indices 0, 1, ..., V::size - 1.
template <class V>
TENSOR_LANE V make_lane_indices() {
  return make_lane_indices<typename V::value_type>(std::make_integer_sequence<int, V::size>());
}

/// Returns `x` in the first `count` lanes and `other` in the remaining ones.
template <class T, int N>
TENSOR_LANE Vec<T, N> select_first_lanes(Vec<T, N> x, int count, VecArg<T, N> other) {
  return select(make_lane_indices<Vec<T, N>>() < count, x, other);
}

/// Loads `*element` and broadcasts it to every lane.
template <int N, class T>
TENSOR_LANE Lanes<T, N> load_broadcast(const T* element) {
  const auto scalar = load<T, 1>(element);
  if constexpr (detail::kIsComplex<T>)
    return {scalar.real.raw, scalar.imag.raw};
  else
    return scalar.raw;
}

/// The index range [`first`, `first` + `count`) of a contiguous array, where `count` <= N.
template <int N>
struct VectorChunk {
  static constexpr int lanes = N;
  std::int64_t first;
  int count;

  template <class T>
  TENSOR_LANE auto load(const T* data) const {
    return lane::load<T, N>(data + first, count);
  }
  template <class T>
  TENSOR_LANE void store(T* data, Lanes<T, N> values) const {
    lane::store<T, N>(data + first, values, count);
  }
  /// Prefetches this range of `data`, which need not be a valid address.
  template <class T>
  TENSOR_LANE void prefetch([[maybe_unused]] const T* data) const {
#ifndef __CUDA_ARCH__
    for (std::size_t i = 0; i < N * sizeof(T); i += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(data + first) + i);
#endif
  }
};

/// The CPU's thread group. A thread group processes one row cooperatively: each of its `size` threads runs the same
/// code on its own chunks, with one lane per thread if `size` > 1. `reduce_sum` and `reduce_max` reduce one value per
/// thread, and `sync` makes each thread's stores visible to the others. All three are collective calls.
struct SingleThreadGroup {
  static constexpr int thread_rank = 0, size = 1;
  TENSOR_LANE static void sync() {}
  template <class T>
  TENSOR_LANE static T reduce_sum(T x) {
    return x;
  }
  template <class T>
  TENSOR_LANE static T reduce_max(T x) {
    return x;
  }
};

/// Calls `f(chunk)` on this thread's part of `count` elements, `Unroll` vectors at a time, and the tail by single ones.
template <int N, int Unroll = 1, class F, class ThreadGroup = SingleThreadGroup>
TENSOR_LANE void for_each_chunk(std::int64_t count, const F& f, const ThreadGroup& group = {}) {
  constexpr int kStep = N == 1 ? 1 : N * Unroll;
  std::int64_t first = group.thread_rank;
  for (; first + kStep <= count; first += kStep * group.size) f(VectorChunk<kStep>{first, kStep});
  if constexpr (N > 1) {
    for (; first < count; first += N) f(VectorChunk<N>{first, count - first < N ? static_cast<int>(count - first) : N});
  }
}

/// Returns the lanewise sum of `f(chunk)` over this thread's part of `count` elements. `f` must return 0 in the lanes
/// from `chunk.count` on.
template <class V, class F, class ThreadGroup = SingleThreadGroup>
TENSOR_LANE V sum_chunks(std::int64_t count, const F& f, const ThreadGroup& group = {}) {
  constexpr int N = V::size;
  const std::int64_t step = N * group.size;
  V a(0), b(0), c(0), d(0);
  std::int64_t first = group.thread_rank;
  for (; first + 3 * step + N <= count; first += 4 * step) {
    a += f(VectorChunk<N>{first, N}), b += f(VectorChunk<N>{first + step, N});
    c += f(VectorChunk<N>{first + 2 * step, N}), d += f(VectorChunk<N>{first + 3 * step, N});
  }
  for (; first < count; first += step)
    a += f(VectorChunk<N>{first, count - first < N ? static_cast<int>(count - first) : N});
  return (a + b) + (c + d);
}

}  // namespace tensor::lane::inline TENSOR_ISA
