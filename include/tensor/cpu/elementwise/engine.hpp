// The CPU elementwise engine: partitions a statement into tiles, stages non-contiguous and broadcast operands, and
// feeds the inner loop.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "tensor/cpu/elementwise/loop.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Whether a statement's tensors are too large for a last-level cache together, so that the result would only evict its
/// own inputs.
inline bool exceeds_last_level_cache(const View& out, const Inputs& inputs) {
  constexpr std::int64_t kMinResultBytes = std::int64_t{8} << 20, kCacheBytes = std::int64_t{36} << 20;
  std::int64_t bytes = out.numel * out.element_size;
  if (bytes < kMinResultBytes) return false;
  for (int k = 0; k < inputs.count && bytes <= kCacheBytes; ++k)
    bytes += inputs.views[k].numel * inputs.views[k].element_size;
  return bytes > kCacheBytes;
}

class ElementwisePass {
 public:
  ElementwisePass(const ElementwiseLoop& loop, const void* kernel, const View& out, const Inputs& inputs)
      : loop_(loop), kernel_(kernel), output_index_(inputs.count), loops_(inputs.count + 1) {
    plan_elementwise(loops_, out, inputs);
    loops_.pad(2);
    uses_streaming_stores_ = exceeds_last_level_cache(out, inputs);
    for (int k = 0; k <= output_index_; ++k) {
      const View& view = k == output_index_ ? out : inputs.views[k];
      operands_[k] = {view.data, view.element_size, 0};
      if (k != output_index_ && view.data == out.data)
        uses_streaming_stores_ = false;  // its lines are in the cache anyway
      if (loops_.size(0) == 1) loops_.strides(0)[k] = view.element_size;
    }
  }

  void run(int threads) {
    const bool transposes = pair_with_transposed_level();
    rows_ = loops_.size(1);
    columns_ = loops_.size(0);
    choose_fold();
    fit_buffers(transposes);
    uses_streaming_stores_ = uses_streaming_stores_ && is_direct(output_index_);
    const std::int64_t planes = loops_.count_iterations_from(2);
    if (threads > 1 && planes < 8 * threads) {
      if (loops_.size(1) >= 8 * threads * fold_ || fold_ > 1)
        rows_ = min_int64(rows_, round_up(ceil_div(loops_.size(1), threads), fold_));
      else
        columns_ = min_int64(columns_, round_up(ceil_div(loops_.size(0), threads), 64));
    }
    row_tiles_ = rows_ == loops_.size(1) ? 1 : ceil_div(loops_.size(1), rows_);
    column_tiles_ = columns_ == loops_.size(0) ? 1 : ceil_div(loops_.size(0), columns_);
    parallel_for(planes * row_tiles_ * column_tiles_, threads, *this,
                 get_member_offset(&operands_[output_index_ + 1], this), kernel_);
  }

  void operator()(std::int64_t begin, std::int64_t end) const {
    prefetch(&loops_, reinterpret_cast<const char*>(&loops_) + 3 * kCacheLine);
    run_tiles(begin, end);
  }

 private:
  static constexpr std::int64_t kScratchBytes = std::int64_t{64} << 10;
  /// The elements of one staged tile: few enough to stay in L1.
  static constexpr std::int64_t kTileElements = 4096;

  struct Operand {
    std::byte* data;
    std::int64_t size;
    /// The offset of its buffer in the scratch memory, per element of capacity.
    std::int64_t buffer;
  };

  std::int64_t column_stride(int k) const { return loops_.strides(0)[k]; }
  std::int64_t row_stride(int k) const { return loops_.strides(1)[k]; }
  bool is_contiguous(int k) const { return column_stride(k) == operands_[k].size; }
  bool is_dense(int k) const { return is_contiguous(k) && row_stride(k) == loops_.size(0) * operands_[k].size; }
  bool is_direct(int k) const { return fold_ > 1 ? is_dense(k) : is_contiguous(k); }

  /// If an input runs along another level than the output, makes that level the rows, so that each tile uses whole
  /// cache lines of both.
  bool pair_with_transposed_level() {
    for (int k = 0; k < output_index_; ++k) {
      if (std::abs(column_stride(k)) <= operands_[k].size) continue;
      int best = 0;
      for (int level = 1; level < loops_.levels; ++level) {
        const std::int64_t stride = std::abs(loops_.strides(level)[k]);
        if (stride != 0 && stride < std::abs(loops_.strides(best)[k])) best = level;
      }
      if (best == 0) continue;
      loops_.swap_levels(1, best);
      return true;
    }
    return false;
  }

  /// Short rows would leave lanes idle, so several are joined into one, as many as make whole vectors.
  void choose_fold() {
    const std::int64_t lanes = loop_.lanes;
    if (columns_ >= 4 * lanes || (columns_ & (lanes - 1)) == 0 || rows_ < 8) return;
    for (int k = 0; k <= output_index_; ++k) {
      if (!is_dense(k) && row_stride(k) != 0 && 2 * columns_ > lanes) return;  // copying it would cost more
    }
    fold_ = lanes >> count_trailing_zeros(columns_);
    while (fold_ * columns_ < 16 * lanes && 64 * fold_ <= rows_) fold_ *= 2;
  }

  /// Shrinks the tile until the operands that need a buffer fit the scratch memory.
  void fit_buffers(bool transposes) {
    std::int64_t bytes_per_element = 0;
    bool copies_tiles = false, copies_per_row = false;
    for (int k = 0; k <= output_index_; ++k) {
      if (is_direct(k)) continue;
      operands_[k].buffer = std::exchange(bytes_per_element, bytes_per_element + operands_[k].size);
      if (fold_ > 1 ? row_stride(k) != 0 : column_stride(k) != 0)
        copies_tiles = true;
      else if (row_stride(k) != 0)
        copies_per_row = true;
    }
    if (bytes_per_element == 0) return;
    // From memory, a transposed input needs longer runs than L1 can hold.
    const std::int64_t scale = transposes && uses_streaming_stores_ ? 2 : 1;
    std::int64_t capacity = scale * kTileElements;
    while (capacity * bytes_per_element > kScratchBytes) capacity /= 2;
    if (fold_ > 1 && fold_ * columns_ > capacity) {
      fold_ = 1;
      return fit_buffers(transposes);
    }
    buffer_capacity_ = capacity;

    if (copies_tiles && rows_ * columns_ > capacity) {
      if (fold_ == 1)
        columns_ = min_int64(columns_,
                             transposes ? max_int64(64, capacity / min_int64(rows_, scale * 32) / 64 * 64) : capacity);
      rows_ = min_int64(rows_, capacity / columns_ / fold_ * fold_);
    }
    if (copies_per_row && rows_ * loop_.lanes > buffer_capacity_) rows_ = buffer_capacity_ / loop_.lanes;
  }

  TENSOR_OUTLINE void run_tiles(std::int64_t begin, std::int64_t end) const {
    // On a page of its own: a masked store takes 200 ns if even its idle lanes reach a page that was never touched.
    alignas(4096) std::byte scratch[kScratchBytes];
    std::int64_t plane = 0, row = 0, column = 0;
    if (begin != 0) {
      column = begin % column_tiles_ * columns_;
      row = begin / column_tiles_ % row_tiles_ * rows_;
      plane = begin / column_tiles_ / row_tiles_;
    }
    LoopNestIterator planes(loops_, 2, plane);
    for (; begin < end; ++begin) {
      run_tile(planes.offsets, row, column, scratch);
      column += columns_;
      if (column < loops_.size(0)) continue;
      column = 0;
      row += rows_;
      if (row < loops_.size(1)) continue;
      row = 0;
      planes.advance();
    }
#ifdef TENSOR_SIMD
    if (uses_streaming_stores_) lane::native::fence_stores();
#endif
  }

  /// An input as rows of `fold_` rows each. One whose rows are all the same is copied just that many times.
  Tile stage_folded(Tile tile, std::int64_t size, std::int64_t rows, std::int64_t columns, std::byte* buffer) const {
    const bool repeats = tile.row_stride == 0;
    (*loop_.copiers)[size]({buffer, columns * size, size}, tile, repeats ? fold_ : rows, columns);
    return {buffer, repeats ? 0 : columns * size, size};
  }

  TENSOR_OUTLINE void run_tile(const std::int64_t* offsets, std::int64_t row, std::int64_t column,
                               std::byte* scratch) const {
    const std::int64_t rows = min_int64(rows_, loops_.size(1) - row),
                       columns = min_int64(columns_, loops_.size(0) - column);
    // A copy needs no buffer in between, unless it streams. It may be of a tensor to itself, which tiles cannot do.
    if (loop_.copies && !uses_streaming_stores_ && operands_[0].data != operands_[1].data &&
        !(is_contiguous(0) && is_contiguous(1) && columns >= loop_.lanes)) {
      const auto tile = [&](int k) {
        return Tile{operands_[k].data + offsets[k], row_stride(k), column_stride(k)}.from(row, column);
      };
      return (*loop_.copiers)[operands_[0].size](tile(1), tile(0), rows, columns);
    }
    Block block;
    block.position = column;
    Tile out{}, second{};
    for (int k = 0; k <= output_index_; ++k) {
      const auto [data, size, buffer] = operands_[k];
      second = out;
      Tile tile = out = Tile{data + offsets[k], row_stride(k), column_stride(k)}.from(row, column);
      if (!is_direct(k)) {
        std::byte* const staging_buffer = scratch + buffer * buffer_capacity_;
        if (k >= output_index_ - loop_.has_second)
          tile = {staging_buffer, columns * size, size};
        else if (fold_ > 1)
          tile = stage_folded(tile, size, rows, columns, staging_buffer);
        else
          tile = stage_tile(tile, size, rows, columns, loop_.lanes, staging_buffer, *loop_.copiers);
      }
      tile.row_stride *= fold_;
      block.tiles[k] = tile;
    }

    const Tile staged{block.tiles[output_index_].data, columns * operands_[output_index_].size,
                      operands_[output_index_].size};
    std::byte* const staged_second = block.tiles[output_index_ - loop_.has_second].data;
    block.rows = rows >> count_trailing_zeros(fold_);
    block.columns = columns * fold_;
    run_rows(block);
    if (const std::int64_t tail_row_count = rows & (fold_ - 1); tail_row_count != 0) {
      for (int k = 0; k <= output_index_; ++k) block.tiles[k].data = block.tiles[k].at(block.rows, 0);
      block.rows = 1;
      block.columns = columns * tail_row_count;
      run_rows(block);
    }

    if (is_direct(output_index_)) return;
    const auto copy = (*loop_.copiers)[staged.column_stride];
    copy(out, staged, rows, columns);
    if (loop_.has_second) copy(second, {staged_second, staged.row_stride, staged.column_stride}, rows, columns);
  }

  /// Streams the rows that start on a cache line, and long ones from their first whole line.
  void run_rows(Block& block) const {
    constexpr std::int64_t kLine = kCacheLine, kLongRow = 2048;
    const Tile out = block.tiles[output_index_];
    const auto address = [](const std::byte* data) { return reinterpret_cast<std::intptr_t>(data); };
    const std::int64_t row_bytes = block.columns * out.column_stride;
    block.streams = uses_streaming_stores_ && (address(out.data) | out.row_stride | row_bytes) % kLine == 0;
    if (!uses_streaming_stores_ || block.streams || row_bytes < kLongRow ||
        address(out.data) % out.column_stride != 0) {
      return loop_.run(kernel_, block);
    }
    Block part;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const std::int64_t head = (-address(out.at(row, 0)) & (kLine - 1)) / out.column_stride;
      for (const bool streams : {false, true}) {
        const std::int64_t first = streams ? head : 0;
        for (int k = 0; k <= output_index_; ++k) part.tiles[k] = block.tiles[k].from(row, first);
        part.position = block.position + first;
        part.columns = streams ? block.columns - head : head;
        part.streams = streams;
        loop_.run(kernel_, part);
      }
    }
  }

  const ElementwiseLoop& loop_;
  const void* kernel_;
  /// The index of the output among the operands.
  int output_index_;
  bool uses_streaming_stores_;
  /// The size of a tile, and how many there are in a plane of the two innermost levels.
  std::int64_t rows_ = 0, columns_ = 0, row_tiles_ = 1, column_tiles_ = 1;
  /// The number of rows that the inner loop processes as one: a power of two.
  std::int64_t fold_ = 1;
  /// The elements that each buffer holds.
  std::int64_t buffer_capacity_ = 0;
  Operand operands_[kMaxOperands + 1];
  Loops loops_;
};

TENSOR_OUTLINE void run_planned(const ElementwiseLoop& loop, const void* kernel, const View& out, const Inputs& inputs,
                                int threads) {
  ElementwisePass(loop, kernel, out, inputs).run(threads);
}

TENSOR_INLINE void set_flat_block(Block& block, const View& out, const Inputs& inputs) {
  block.columns = out.numel;
  Tile* tile = block.tiles;
  for (const View *view = inputs.views, *end = view + inputs.count; view != end; ++view)
    *tile++ = {view->data, 0, view->element_size};
  *tile = {out.data, 0, out.element_size};
}

/// Equal contiguous shapes, which need no plan. Each thread writes whole cache lines.
struct FlatPass {
  static constexpr std::int64_t kGrain = 64;
  const ElementwiseLoop& loop;
  const void* kernel;
  int operands;
  Block full_block;

  FlatPass(const ElementwiseLoop& inner_loop, const void* tree, const View& out, const Inputs& inputs)
      : loop(inner_loop), kernel(tree), operands(inputs.count + 1) {
    set_flat_block(full_block, out, inputs);
  }

  void operator()(std::int64_t begin, std::int64_t end) const {
    Block part;

    part.position = begin * kGrain;
    part.columns = min_int64(end * kGrain, full_block.columns) - part.position;
    for (int k = 0; k < operands; ++k) part.tiles[k] = full_block.tiles[k].from(0, part.position);
    loop.run(kernel, part);
  }
};

/// A small matrix whose operands have contiguous rows or are broadcast columns needs no plan either. Returns whether
/// the statement was of that kind, and has run.
TENSOR_OUTLINE bool try_run_small_matrix(const ElementwiseLoop& loop, const void* kernel, const View& out,
                                         const Inputs& inputs) {
  alignas(4096) std::byte columns[4096];
  Block block;
  block.rows = out.inline_sizes[0], block.columns = out.inline_sizes[1];
  std::int64_t used_bytes = 0;
  for (int k = 0; k <= inputs.count; ++k) {
    const View& view = k < inputs.count ? inputs.views[k] : out;
    const std::int64_t size = view.element_size, step = get_broadcast_stride(view, 1, 2);
    block.tiles[k] = {view.data, get_broadcast_stride(view, 0, 2) * size, step * size};
    if (step == 1) continue;
    std::byte* const buffer = columns + used_bytes;
    used_bytes += round_up(block.rows * loop.lanes * size, 16);  // keeps the next buffer aligned for any dtype
    if (step != 0 || used_bytes > std::ssize(columns)) return false;
    block.tiles[k] = stage_tile(block.tiles[k], size, block.rows, block.columns, loop.lanes, buffer, *loop.copiers);
  }
  loop.run(kernel, block);
  return true;
}

inline bool is_flat(const View& out, const Inputs& inputs) {
  return inputs.flat && out.contiguous && (inputs.count == 0 || inputs.views[0].numel == out.numel);
}

TENSOR_OUTLINE void run_any_elementwise(const ElementwiseLoop& loop, const void* kernel, const View& out,
                                        const Inputs& inputs) {
  const bool flat = is_flat(out, inputs);
  const int threads =
      choose_thread_count(estimate_pass_cycles(inputs, out.numel, out.numel * out.element_size, loop.cost, loop.lanes));
  if (!flat && out.rank == 2 && threads == 1 && out.numel <= 16384 && out.inline_sizes[1] > loop.lanes &&
      try_run_small_matrix(loop, kernel, out, inputs))
    return;
  if (!flat || exceeds_last_level_cache(out, inputs)) return run_planned(loop, kernel, out, inputs, threads);
  FlatPass pass(loop, kernel, out, inputs);
  if (threads == 1) return loop.run(kernel, pass.full_block);
  parallel_for(ceil_div(out.numel, FlatPass::kGrain), threads, pass,
               get_member_offset(&pass.full_block.tiles[pass.operands], &pass), kernel);
}

/// Small contiguous statements skip the stack frame and the estimates of the general case.
TENSOR_OUTLINE void run_elementwise(const ElementwiseLoop& loop, const void* kernel, const View& out,
                                    const Inputs& inputs) {
  if (out.numel > loop.max_small_count || !is_flat(out, inputs)) return run_any_elementwise(loop, kernel, out, inputs);
  Block block;
  set_flat_block(block, out, inputs);
  loop.run(kernel, block);
}

}  // namespace tensor::detail::inline TENSOR_ISA
