// The inner loops of the CPU scan engine, which are instantiated per scan. Vectors always run across sequences.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/cpu/partials.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// One partial result per column.
struct ScanState {
  std::byte* data;
  std::int64_t plane;
  /// `data` is uninitialized, and stands for the identity.
  bool is_identity;
};

/// A range of rows, within one block, of sequences that run down the columns.
struct ScanTile {
  std::int64_t rows, columns;
  Tile input, outs[2];
  /// The partials of all earlier blocks, and of the earlier rows of this block.
  ScanState carry, local;
  /// The first row's index in its block; that block's start index in the first column; and its increment per column.
  std::int64_t offset, block_offset, block_offset_step;
  bool stores;
  /// The block ends with this tile, so `local` is merged into `carry`.
  bool ends_block;
  /// The sequence ends with this tile, so no state is stored.
  bool ends_sequence;
};

struct ScanLoops {
  /// The vector loop needs contiguous rows. The scalar loop accepts any strides.
  void (*by_vector)(const void* kernel, const ScanTile& tile), (*by_element)(const void* kernel, const ScanTile& tile);
  /// An exclusive scan, in place, of `count` partials. Stores their total at index `count`.
  void (*scan_carries)(std::byte* partials, std::int64_t plane, std::int64_t count);
  int results, cost, partial_size, planes;
  bool has_blocks;
  /// A step takes one cycle, and a register holds too few results to amortize transposing tiles.
  bool prefers_scalar_loop;
  const TileCopiers* copiers;
};

#ifndef __CUDA_ARCH__
template <int N, class Scan, class... Out, class Kernel, int... ResultIndex>
TENSOR_INLINE void scan_columns(const Kernel& kernel, const ScanTile& tile, std::int64_t column, int count,
                                std::integer_sequence<int, ResultIndex...>) {
  using Layout = Partials<Scan, typename Kernel::value_type, N>;
  const auto get_address = [&](const ScanState& state) { return state.data + column * Layout::kSize; };
  const auto load = [&](const ScanState& state) {
    return state.is_identity ? Layout::start() : Layout::load(get_address(state), state.plane, count);
  };
  const auto carry = load(tile.carry);
  auto local = load(tile.local);
  const auto block_offset = (lane::iota<N>() + column) * tile.block_offset_step + tile.block_offset;
  const auto merge_carry = [&] { return Scan::has_blocks ? invoke_merge(Scan(), carry, local, block_offset) : local; };

  const std::byte* input = tile.input.at(0, column);
  std::byte* outs[] = {tile.outs[ResultIndex].at(0, column)...};
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    local = invoke_step(Scan(), local, kernel.template evaluate<0>(Source<N>{&input, count, 0}), tile.offset + row);
    input += tile.input.row_stride;
    if (!tile.stores) continue;
    const auto results = Scan::finish(merge_carry(), 0);
    (lane::store<Out, N>(outs[ResultIndex], lane::cast<Out>(get_reduction_result<ResultIndex>(results)), count), ...);
    ((outs[ResultIndex] += tile.outs[ResultIndex].row_stride), ...);
  }
  if (tile.ends_sequence) return;
  const ScanState& saved_state = tile.ends_block ? tile.carry : tile.local;
  Layout::store(get_address(saved_state), saved_state.plane, tile.ends_block ? merge_carry() : local, count);
}
#endif

template <bool ByVector, class Scan, class Kernel, class... Out>
__attribute__((flatten)) void scan_tile([[maybe_unused]] const void* erased_kernel,
                                        [[maybe_unused]] const ScanTile& shared_tile) {
#ifndef __CUDA_ARCH__
  constexpr int N = ByVector ? choose_lane_count(Kernel::traits.lane_sizes | 8) : 1;
  // Copied to locals: the compiler must assume that any store can change the originals.
  const Kernel kernel = *static_cast<const Kernel*>(erased_kernel);
  const ScanTile tile = shared_tile;
  constexpr std::make_integer_sequence<int, sizeof...(Out)> kResults;
  std::int64_t column = 0;
  for (; Scan::description.cost <= kMaxCheapLoopCost && column + N <= tile.columns; column += N)
    scan_columns<N, Scan, Out...>(kernel, tile, column, N, kResults);
  for (; (N > 1 || Scan::description.cost > kMaxCheapLoopCost) && column < tile.columns; column += N)
    scan_columns<N, Scan, Out...>(kernel, tile, column, static_cast<int>(min_int64(N, tile.columns - column)),
                                  kResults);
#endif
}

template <class Scan, class T>
void scan_partials([[maybe_unused]] std::byte* partials, [[maybe_unused]] std::int64_t plane,
                   [[maybe_unused]] std::int64_t count) {
#ifndef __CUDA_ARCH__
  using Layout = Partials<Scan, T, 1>;
  auto prefix = Layout::start();
  for (; count > 0; --count, partials += Layout::kSize) {
    const auto current = Layout::load(partials, plane);
    Layout::store(partials, plane, std::exchange(prefix, invoke_merge(Scan(), prefix, current, 0)));
  }
  Layout::store(partials, plane, prefix);
#endif
}

template <class Scan, class Kernel, class... Out>
inline constexpr ScanLoops kScanLoops{
    scan_tile<true, Scan, Kernel, Out...>,
    scan_tile<false, Scan, Kernel, Out...>,
    scan_partials<Scan, typename Kernel::value_type>,
    sizeof...(Out),
    Kernel::traits.cost + Scan::description.cost + 8,
    Partials<Scan, typename Kernel::value_type, 1>::kSize,
    kPlanes<Scan, typename Kernel::value_type>,
    Scan::has_blocks,
    sizeof...(Out) == 1 && (std::is_same_v<Out, std::int64_t> && ...) && Scan::description.cost <= 2,
    &kTileCopiers<(Kernel::traits.leaf_sizes | ... | sizeof(Out))>};

}  // namespace tensor::detail::inline TENSOR_ISA
