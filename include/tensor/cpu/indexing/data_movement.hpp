// The part of the CPU gather/scatter engine that is instantiated per kernel. It moves elements, or rows of elements,
// between two arrays of offsets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tensor/cpu/elementwise/engine.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The source or destination of a GatherScatterBlock. Offsets and strides are in bytes.
struct MoveOperand {
  std::byte* data;
  const std::int64_t* offsets;
  /// Within a row.
  std::int64_t stride;
};

/// `count` rows of `length` elements, which are moved in order.
struct GatherScatterBlock {
  MoveOperand to, from;
  std::int64_t count, length;
  /// Whether long rows use non-temporal stores.
  bool non_temporal = false;
};

using MoveFunction = void (*)(const void* kernel, const GatherScatterBlock& moves);

#ifndef __CUDA_ARCH__
/// Stores the kernel's result at `to`. Its operand is `from` if it has one leaf, and (`to`, `from`) if it has two.
template <int N, class Kernel>
TENSOR_INLINE void move_lanes(const Kernel& kernel, std::byte* to, const std::byte* from, int count,
                              bool non_temporal = false) {
  const std::byte* const leaves[] = {to, from};
  const Source<N> source{leaves + 2 - Kernel::traits.leaf_count, count, 0};
  store_result<Kernel, N>(to, kernel.template evaluate<0>(source), count, non_temporal);
}

template <class Kernel>
TENSOR_INLINE void move_contiguous_rows(const Kernel& kernel, const GatherScatterBlock moves) {
  constexpr int N = choose_lane_count(Kernel::traits.lane_sizes);
  constexpr std::int64_t kSize = sizeof(typename Kernel::value_type), kPrefetchRows = 8, kLine = kCacheLine;
  const std::int64_t step = moves.from.stride * N, bytes = moves.length * kSize;
  std::byte repeated[N * kSize];
  for (std::int64_t i = 0; i < moves.count; ++i) {
    std::byte* to = moves.to.data + moves.to.offsets[i];
    const std::byte* from = moves.from.data + moves.from.offsets[i];
    if (i + kPrefetchRows < moves.count) {
      const std::byte* const next_from = moves.from.data + moves.from.offsets[i + kPrefetchRows];
      const std::byte* const next_to = moves.to.data + moves.to.offsets[i + kPrefetchRows];
      prefetch(next_from, next_from + min_int64(step != 0 ? bytes : kSize, 4 * kLine));
      if (!moves.non_temporal) prefetch(next_to, next_to + min_int64(bytes, 4 * kLine));
    }
    if (step == 0) {
      for (int lane = 0; lane < N; ++lane) std::memcpy(repeated + lane * kSize, from, kSize);
      from = repeated;
    }
    std::int64_t remaining = moves.length;
    const auto move = [&](std::int64_t count, bool non_temporal) {
      move_lanes<N>(kernel, to, from, static_cast<int>(count), non_temporal);
      to += count * kSize;
      from += step / N * count;
      remaining -= count;
    };
    if (const auto head = -reinterpret_cast<std::intptr_t>(to) & (kLine - 1);
        moves.non_temporal && head % kSize == 0 && (bytes >= 16 * kLine || (head | bytes) % kLine == 0)) {
      for (std::int64_t head_count = head / kSize; head_count > 0; head_count -= N)
        move(min_int64(head_count, N), false);
      while (remaining >= N) move(N, true);
    }
    while (remaining >= N) move(N, false);
    if (N > 1 && remaining > 0) move(remaining, false);
  }
}
#endif

template <class Kernel>
__attribute__((flatten)) void run_moves([[maybe_unused]] const void* erased_kernel,
                                        [[maybe_unused]] const GatherScatterBlock& shared_moves) {
#ifndef __CUDA_ARCH__
  constexpr std::int64_t kSize = sizeof(typename Kernel::value_type);
  // Copied to locals: the compiler must assume that any store can change the originals.
  const Kernel kernel = *static_cast<const Kernel*>(erased_kernel);
  const MoveOperand to = shared_moves.to, from = shared_moves.from;
  const std::int64_t count = shared_moves.count, length = shared_moves.length;
  const auto move_each = [&]<int Length>(std::integral_constant<int, Length> /*length*/) {
    TENSOR_UNROLL(2)
    for (std::int64_t i = 0; i < count; ++i) {
      std::byte* const target = to.data + to.offsets[i];
      const std::byte* const source = from.data + from.offsets[i];
      for (std::int64_t j = 0; j < (Length != 0 ? Length : length); ++j)
        move_lanes<1>(kernel, target + j * to.stride, source + j * from.stride, 1);
    }
  };
  // The fewer instructions a move has, the more cache misses are in flight at once.
  if (length == 1) return move_each(std::integral_constant<int, 1>());
  if (length == 2) return move_each(std::integral_constant<int, 2>());
  if (length == 3) return move_each(std::integral_constant<int, 3>());
  // Without masked stores, rows shorter than a register are faster one element at a time.
  const bool is_long = lane::kRegisterBytes == 64 || length * kSize >= 2 * lane::kRegisterBytes;
  if (is_long && to.stride == kSize && (from.stride == kSize || from.stride == 0))
    return move_contiguous_rows(kernel, shared_moves);
  move_each(std::integral_constant<int, 0>());
#endif
}

/// Moves between the contiguous `dense` and the elements of `vector`, of length `size`, at the contiguous `indices`.
struct DirectMoves {
  std::byte *dense, *vector;
  const std::byte* indices;
  std::int64_t count, size;
};

/// Moves without computing offsets. Stops at a negative or out-of-range index, and returns the number of moves done.
template <class Kernel, class IndexType, bool Scatters>
__attribute__((flatten)) std::int64_t run_direct_moves([[maybe_unused]] const void* erased_kernel,
                                                       [[maybe_unused]] const DirectMoves& shared_moves) {
  std::int64_t i = 0;
#ifndef __CUDA_ARCH__
  constexpr std::int64_t kSize = sizeof(typename Kernel::value_type), kGroup = 8;
  const Kernel kernel = *static_cast<const Kernel*>(erased_kernel);
  const DirectMoves moves = shared_moves;
  const auto* const indices = reinterpret_cast<const lane::Aliased<IndexType>*>(moves.indices);
  const auto move = [&] {
    const auto index = static_cast<std::uint64_t>(std::int64_t{indices[i].value});
    if (__builtin_expect(index >= static_cast<std::uint64_t>(moves.size), 0)) return false;
    std::byte* const operands[] = {moves.dense + i++ * kSize, moves.vector + index * kSize};
    move_lanes<1>(kernel, operands[Scatters], operands[!Scatters], 1);
    return true;
  };
  while (i + kGroup <= moves.count) {
    __builtin_prefetch(moves.indices + i * int{sizeof(IndexType)} + kPrefetchBytes);
    __builtin_prefetch(moves.dense + i * kSize + kPrefetchBytes);
    if (!(move() && move() && move() && move() && move() && move() && move() && move())) return i;
  }
  while (i < moves.count && move()) {
  }
#endif
  return i;
}

/// One kernel's gather or scatter loops.
struct MoveLoops {
  MoveFunction by_offsets;
  /// For int32 and for int64.
  std::int64_t (*direct[2])(const void* kernel, const DirectMoves& moves);
  bool scatters;
};

template <class Kernel, bool Scatters>
inline constexpr MoveLoops kMoveLoops{
    run_moves<Kernel>,
    {run_direct_moves<Kernel, std::int32_t, Scatters>, run_direct_moves<Kernel, std::int64_t, Scatters>},
    Scatters};

inline void fence_non_temporal_stores([[maybe_unused]] bool non_temporal) {
#ifdef TENSOR_SIMD
  if (non_temporal) lane::native::fence_stores();
#endif
}

}  // namespace tensor::detail::inline TENSOR_ISA
