// The order in which one result's elements are combined depends only on their count, so the result is bitwise identical
// for any strides, thread count and instruction set. With the elements numbered by index:
//   1. element i goes to accumulator i % width;
//   2. each accumulator adds 32 elements sequentially, which yields a block of partial results;
//   3. blocks are merged pairwise, accumulator by accumulator;
//   4. the accumulators are merged in a binary tree.
// Vectors can run along the accumulators or across adjacent results, whichever is contiguous in memory.
#pragma once

#include <bit>
#include <cstdint>

#include "tensor/cpu/reduce/loop.hpp"

namespace tensor::detail::inline TENSOR_ISA {

inline constexpr std::int64_t kStepsPerBlock = 32;

/// Returns the accumulator count for `count` elements. Only integers, whose order is irrelevant, exceed 16 lanes.
inline std::int64_t choose_accumulator_count(std::int64_t count, const ReduceLoops& loops) {
  if (count <= kStepsPerBlock) return 1;
  return (count <= 16 * kStepsPerBlock ? 1 : 4) * max_int64(16, loops.lanes);
}

/// Accumulates `count` elements of each group into `width` accumulators, where the tiles' columns run along the
/// elements. An incomplete last step updates only the first accumulators.
inline void accumulate_along(const ReduceLoops& loops, const ReduceContext& context, ReduceBlock& block, int leaves,
                             std::int64_t count, std::int64_t width) {
  for (int k = 0; k < leaves; ++k) block.tiles[k].row_stride = width * block.tiles[k].column_stride;
  block.rows =
      std::has_single_bit(static_cast<std::uint64_t>(width)) ? count >> count_trailing_zeros(width) : count / width;
  block.columns = width;
  loops.accumulate(context, block);
  block.columns = count - block.rows * width;
  if (block.columns == 0) return;
  for (int k = 0; k < leaves; ++k) block.tiles[k].data = block.tiles[k].at(block.rows, 0);
  block.offset += block.rows * block.offset_step;
  block.rows = 1;
  block.resets = false;
  loops.accumulate(context, block);
}

}  // namespace tensor::detail::inline TENSOR_ISA
