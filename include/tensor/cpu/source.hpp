// How the inner loops read their operands, and how many lanes they use.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "tensor/cpu/copy_tile.hpp"
#include "tensor/expr/kernel.hpp"
#include "tensor/plan/backend.hpp"
#include "tensor/plan/loops.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A loop up to this cost is compiled twice: for full vectors, and for the tail.
inline constexpr int kMaxCheapLoopCost = 32;

/// Estimates the cycles to read `count` elements of `inputs` and write `written_bytes`. A cheap loop is pipelined, so
/// it takes about one cycle per cache line, and more if an operand has short rows or must be staged.
inline std::int64_t estimate_pass_cycles(const Inputs& inputs, std::int64_t count, std::int64_t written_bytes, int cost,
                                         int lanes) {
  const std::int64_t cycles = estimate_cycles(count, cost, lanes);
  if (cost > kMaxCheapLoopCost || cycles < kMinParallelCycles || cycles > 1000 * kMinParallelCycles) return cycles;
  std::int64_t bytes = written_bytes;
  for (int k = 0; k < inputs.count; ++k) {
    const View& view = inputs.views[k];
    bytes += view.numel * view.element_size *
             (view.contiguous                                ? 1
              : std::abs(view.strides()[view.rank - 1]) <= 1 ? 2
                                                             : 6);
  }
  return max_int64(estimate_cycles(count, cost - inputs.count * Leaf<float>::traits.cost, lanes) / 3,
                   bytes / std::int64_t{kCacheLine});
}

/// Loads `count` <= N elements for a kernel from each leaf's pointer, at an offset of `Skip` vectors.
template <int N, int Skip = 0>
struct Source {
  static constexpr int lanes = N;
  const std::byte* const* leaves;
  int count;
  std::int64_t first;

  template <class T, int Leaf>
  TENSOR_LANE lane::Lanes<T, N> load() const {
    return lane::load<T, N>(leaves[Leaf] + Skip * N * sizeof(T), count);
  }
  TENSOR_LANE std::int64_t position() const { return first; }
};

/// Returns `tile` in a layout that an inner loop can read: contiguous rows, or one broadcast vector of `width` elements
/// per row (column stride 0). A tile whose rows are not contiguous is copied to `buffer`.
inline Tile stage_tile(Tile tile, std::int64_t size, std::int64_t rows, std::int64_t columns, std::int64_t width,
                       std::byte* buffer, const TileCopiers& copiers) {
  if (tile.column_stride == size) return tile;
  const bool is_broadcast = tile.column_stride == 0;
  if (is_broadcast) columns = width;
  Tile staged{buffer, tile.row_stride == 0 ? 0 : columns * size, size};
  copiers[size](staged, tile, tile.row_stride == 0 ? 1 : rows, columns);
  if (is_broadcast) staged.column_stride = 0;
  return staged;
}

/// Iterates over the loop levels from `first` outward, starting at iteration `start`, with each operand's byte offset.
class LoopNestIterator {
 public:
  std::int64_t offsets[kMaxOperands + 1];

  LoopNestIterator(const Loops& loops, int first, std::int64_t start) : loops_(loops), first_(first) {
    for (int k = 0; k < loops.operands; ++k) offsets[k] = 0;
    for (int level = first; level < loops.levels; ++level) {
      index_[level] = 0;
      if (start == 0) continue;
      advance_level(level, start % loops.size(level));
      start /= loops.size(level);
    }
  }

  void advance() {
    for (int level = first_; level < loops_.levels; ++level) {
      if (index_[level] + 1 < loops_.size(level)) return advance_level(level, 1);
      advance_level(level, -index_[level]);
    }
  }

 private:
  void advance_level(int level, std::int64_t steps) {
    index_[level] += steps;
    for (int k = 0; k < loops_.operands; ++k) offsets[k] += steps * loops_.strides(level)[k];
  }

  const Loops& loops_;
  int first_;
  std::int64_t index_[kMaxRank + 1];
};

}  // namespace tensor::detail::inline TENSOR_ISA
