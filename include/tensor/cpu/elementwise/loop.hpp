// The inner loop of the CPU elementwise engine, which is its only code that is compiled per expression.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/cpu/source.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Rows of elements for the inner loop: staged inputs, then the output, whose rows are contiguous.
struct Block {
  std::int64_t rows = 1, columns = 0;
  /// The index of the first element, in a one-dimensional result.
  std::int64_t position = 0;
  /// Full vectors use non-temporal stores. Each row of the output must then start on a cache line.
  bool streams = false;
  Tile tiles[kMaxOperands + 1];
};

/// An inner loop, and its properties for the planner.
struct ElementwiseLoop {
  void (*run)(const void* kernel, const Block& block);
  int lanes;
  int cost;
  /// Up to this many elements fit the caches and need no second thread.
  std::int64_t max_small_count;
  const TileCopiers* copiers;
  /// It only copies its one input.
  bool copies;
  /// It writes a second result to its last input, which is laid out like the output.
  bool has_second;
};

template <class Kernel>
inline constexpr bool kHasSecondResult = requires { Kernel::has_second_result; };

/// A costly kernel is a long chain of dependent steps, so it runs on two registers side by side. So do the half types,
/// unless on AVX-512: two registers narrow to one in as few steps as one does to a half.
constexpr int get_elementwise_lane_count(Traits traits) {
  const bool has_one_width = traits.lane_sizes == 4 || traits.lane_sizes == 8;
  const bool has_halves = traits.leaf_sizes == 2 && traits.lane_sizes == 4 && lane::kRegisterBytes < 64;
  const bool uses_two_registers =
      lane::kRegisterBytes > 0 && has_one_width && (traits.cost > kMaxCheapLoopCost || has_halves);
  return choose_lane_count(traits.lane_sizes) * (uses_two_registers ? 2 : 1);
}

template <class T, int N>
TENSOR_INLINE void store_vector(std::byte* to, lane::Lanes<T, N> values, int count, [[maybe_unused]] bool streams) {
#ifdef TENSOR_SIMD
  if constexpr (constexpr int kBytes = N * sizeof(T); kBytes >= 16) {
    if (__builtin_expect(streams, 0)) {
      std::byte stored[kBytes];  // never leaves the registers
      lane::store<T, N>(stored, values);
      return lane::native::store_non_temporal<kBytes>(to, stored);
    }
  }
#endif
  lane::store<T, N>(to, values, count);
}

/// Rounding to bfloat16 takes more steps than most ops, so a result that needs no rounding is only truncated.
template <class Kernel, int N, class V>
TENSOR_INLINE void store_result(std::byte* to, V values, int count, bool streams) {
  if constexpr (std::is_same_v<typename Kernel::value_type, BFloat16> && Kernel::is_rounded)
    store_vector<std::uint16_t, N>(to, lane::convert<std::uint16_t>(lane::bit_cast<std::uint32_t>(values) >> 16), count,
                                   streams);
  else
    store_vector<typename Kernel::value_type, N>(to, values, count, streams);
}

template <std::size_t Bytes>
TENSOR_INLINE void prefetch_operand(const std::byte* leaf) {
  __builtin_prefetch(leaf + kPrefetchBytes);
  if constexpr (Bytes > kCacheLine) __builtin_prefetch(leaf + kPrefetchBytes + kCacheLine);
}

template <class Kernel, int... Leaf>
TENSOR_INLINE void run_block(const Kernel kernel, const Block& block, std::integer_sequence<int, Leaf...>) {
  using T = typename Kernel::value_type;
  constexpr int N = get_elementwise_lane_count(Kernel::traits);
  constexpr std::int64_t kStep = N * sizeof(T);
  constexpr int kOut = sizeof...(Leaf);
  [[maybe_unused]] constexpr int kRead = kHasSecondResult<Kernel> ? kOut - 1 : kOut;
  // Copied to locals, like the kernel: the compiler must assume that any store can change the originals.
  const std::int64_t full_vector_count = block.columns / N;
  const auto tail_count = static_cast<int>(block.columns % N);
  const bool streams = block.streams;
  [[maybe_unused]] const std::int64_t steps[] = {block.tiles[Leaf].column_stride * N..., 0};
  // From the end of a row's full vectors to the next row.
  const std::int64_t row_advances[] = {block.tiles[Leaf].row_stride - full_vector_count * steps[Leaf]...,
                                       block.tiles[kOut].row_stride - full_vector_count * kStep};
  const std::byte* leaves[] = {block.tiles[Leaf].data..., nullptr};
  std::byte* out = block.tiles[kOut].data;

  for (std::int64_t rows = block.rows; rows > 0; --rows) {
    const std::byte* const start = out;
    const std::byte* const end = out + full_vector_count * kStep;
    const auto run_vector = [&](int count, bool non_temporal) {
      const Source<N> source{leaves, count, block.position + (out - start) / std::int64_t{sizeof(T)}};
      if constexpr (kHasSecondResult<Kernel>) {
        const auto [first, second] = kernel.template evaluate<0>(source);
        store_result<Kernel, N>(out, first, count, non_temporal);
        store_result<Kernel, N>(const_cast<std::byte*>(leaves[kOut - 1]), second, count, non_temporal);
      } else {
        store_result<Kernel, N>(out, kernel.template evaluate<0>(source), count, non_temporal);
      }
    };
    const auto advance = [&] {
      ((leaves[Leaf] += steps[Leaf]), ...);
      advance_pointer(out, kStep);
    };
    // Always inlined, as `prefetch` is.
    const auto prefetch_operands = [&]() __attribute__((always_inline)) {
      ((Leaf < kRead ? prefetch_operand<kStep>(leaves[Leaf]) : void()), ...);
    };
    if constexpr (Kernel::traits.cost <= kMaxCheapLoopCost) {
      if (__builtin_expect(streams, 0)) {
        while (out != end) prefetch_operands(), run_vector(N, true), advance();
      } else {
        while (out != end) run_vector(N, false), advance();
      }
      if (N > 1 && tail_count != 0) run_vector(tail_count, false);
    } else {
      // The outer loop runs once for the full vectors and once for the tail, so the masks are made only twice.
      for (int count = full_vector_count != 0 ? N : tail_count; count != 0; count = count == N ? tail_count : 0) {
        const bool non_temporal = streams && count == N;
        do {
          // Without the barrier, GCC 16 keeps each derived address in a variable of its own, and spills those.
          (advance_pointer(leaves[Leaf], 0), ...);
          prefetch_operands();  // so few iterations fit in the processor's window that it would wait for each load from
                                // memory
          run_vector(count, non_temporal);
          if (count == N) advance();
        } while (out != end);
      }
    }
    ((leaves[Leaf] += row_advances[Leaf]), ...);
    out += row_advances[kOut];
  }
}

template <class Kernel>
__attribute__((flatten)) void run_elementwise_loop([[maybe_unused]] const void* kernel,
                                                   [[maybe_unused]] const Block& block) {
#ifndef __CUDA_ARCH__
  run_block(*static_cast<const Kernel*>(kernel), block, std::make_integer_sequence<int, Kernel::traits.leaf_count>());
#endif
}

template <class Kernel>
inline constexpr ElementwiseLoop kElementwiseLoop{
    run_elementwise_loop<Kernel>,
    get_elementwise_lane_count(Kernel::traits),
    Kernel::traits.cost + 2,
    min_int64(4096, (kMinParallelCycles - 1) * get_elementwise_lane_count(Kernel::traits) / (Kernel::traits.cost + 2)),
    &kTileCopiers<Kernel::traits.leaf_sizes | sizeof(typename Kernel::value_type)>,
    std::is_same_v<Kernel, Leaf<typename Kernel::value_type>> && !std::is_same_v<Kernel, Leaf<bool>>,
    kHasSecondResult<Kernel>};

}  // namespace tensor::detail::inline TENSOR_ISA
