// The CPU scan engine. A sequence is partitioned into blocks, and each result merges the previous block's last result
// with the prefix within its own block. That order is the same for any strides and thread count. Vectors run across
// sequences, which are transposed in small tiles if they are contiguous, or across the blocks of a few long sequences.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <utility>

#include "tensor/cpu/scan/loop.hpp"
#include "tensor/cpu/scratch.hpp"

namespace tensor::detail::inline TENSOR_ISA {

class ScanPass {
 public:
  ScanPass(const ScanLoops& loops, const void* kernel, const View* outs, const View& input, int dim)
      : loops_(loops),
        kernel_(kernel),
        operands_(1 + loops.results),
        length_(input.sizes()[dim]),
        batch_loops_(operands_ + 1) {
    View views[3];
    for (int k = 0; k < operands_; ++k) {
      const View& view = views[k] = k == 0 ? input : outs[k - 1];
      element_sizes_[k] = view.element_size;
      first_slice_.tiles[k] = {view.data, view.strides()[dim] * view.element_size, 0};
    }
    push_other_dimensions(batch_loops_, {views, operands_}, dim);
    for (int level = 1; level < batch_loops_.levels; ++level) {
      if (batch_loops_.size(0) < kMinVectorColumns && batch_loops_.size(level) > batch_loops_.size(0))
        batch_loops_.swap_levels(0, level);
    }
    for (int k = 0; k < operands_; ++k) first_slice_.tiles[k].column_stride = batch_loops_.strides(0)[k];
  }

  void run() const {
    const std::int64_t sequences = batch_loops_.count_iterations_from(0), columns = batch_loops_.size(0);
    const int threads = choose_thread_count(estimate_cycles(sequences * length_, loops_.cost, 16));
    const bool is_long = loops_.has_blocks && length_ >= kMinVectorColumns * kBlockSize;
    bool are_interleaved = columns < kMinTransposeColumns;
    for (int k = 0; k < operands_; ++k)
      are_interleaved = are_interleaved && has_contiguous_rows(first_slice_, k) &&
                        first_slice_.tiles[k].row_stride == columns * element_sizes_[k];
    if (is_long && (are_interleaved || columns < kMinVectorColumns ||
                    (!has_contiguous_rows(first_slice_, 0) && sequences < kMinTransposeColumns * threads))) {
      const std::int64_t interleave_count = are_interleaved ? columns : 1;
      LoopNestIterator position(batch_loops_, are_interleaved ? 1 : 0, 0);
      for (std::int64_t remaining = sequences; remaining > 0; remaining -= interleave_count, position.advance())
        run_by_blocks(offset_slice(first_slice_, position.offsets), interleave_count);
      return;
    }
    const std::int64_t planes = batch_loops_.count_iterations_from(1);
    const std::int64_t chunk_size = planes >= 8 * threads ? columns : round_up(ceil_div(columns, threads), 16);
    const std::int64_t chunk_count = ceil_div(columns, chunk_size);
    parallel_for(planes * chunk_count, threads, [&](std::int64_t begin, std::int64_t end) {
      LoopNestIterator plane(batch_loops_, 1, begin / chunk_count);
      for (std::int64_t part = begin % chunk_count; begin < end; ++begin) {
        run_slice(offset_slice(first_slice_, plane.offsets), length_, part * chunk_size,
                  min_int64(columns, (part + 1) * chunk_size), nullptr);
        if (++part < chunk_count) continue;
        part = 0;
        plane.advance();
      }
    });
  }

 private:
  /// Not a power of two, so that the blocks of a sequence do not all map to one cache set.
  static constexpr std::int64_t kBlockSize = 1008;
  /// With fewer columns, the scalar loop is used.
  static constexpr std::int64_t kMinVectorColumns = 4;
  /// The number of elements in a tile, and the minimum number of columns in a transposed tile.
  static constexpr std::int64_t kTileElements = 4096, kMinTransposeColumns = 16;

  /// Sequences that run down the columns: the input, then the results.
  struct Slice2d {
    Tile tiles[3];
  };

  /// The state for a slice whose columns are the blocks of one sequence, or of `interleave_count` interleaved ones.
  struct BlockScanState {
    ScanState carries;
    bool stores;
    std::int64_t interleave_count;
  };

  Slice2d offset_slice(Slice2d slice, const std::int64_t* offsets) const {
    for (int k = 0; k < operands_; ++k) slice.tiles[k].data += offsets[k];
    return slice;
  }
  bool has_contiguous_rows(const Slice2d& slice, int k) const {
    return slice.tiles[k].column_stride == element_sizes_[k];
  }

  /// Scans in three steps: each block's total, then each block's carry from those totals, and then the results.
  void run_by_blocks(Slice2d slice, std::int64_t interleave_count) const {
    const std::int64_t blocks = length_ / kBlockSize, plane = round_up((blocks + 1) * loops_.partial_size, kCacheLine);
    const int threads = choose_thread_count(estimate_cycles(length_ * interleave_count, loops_.cost, 16));
    for (int k = 0; k < operands_; ++k) slice.tiles[k].column_stride = kBlockSize * slice.tiles[k].row_stride;
    Scratch carries(plane * loops_.planes * interleave_count);
    for (const bool stores : {false, true}) {
      const BlockScanState state{{carries.data(), plane, !stores}, stores, interleave_count};
      parallel_for(ceil_div(blocks, kMinTransposeColumns), threads, [&](std::int64_t begin, std::int64_t end) {
        run_slice(slice, kBlockSize, begin * kMinTransposeColumns, min_int64(blocks, end * kMinTransposeColumns),
                  &state);
      });
      if (stores) return run_slice(slice, length_ % kBlockSize, blocks, blocks + 1, &state);
      for (std::int64_t sequence = 0; sequence < interleave_count; ++sequence)
        loops_.scan_carries(carries.data() + sequence * plane * loops_.planes, plane, blocks);
    }
  }

  /// Scans columns [begin, end).
  TENSOR_OUTLINE void run_slice(const Slice2d& slice, std::int64_t length, std::int64_t begin, std::int64_t end,
                                const BlockScanState* blocks) const {
    const bool uses_scalar_loop = loops_.prefers_scalar_loop && blocks == nullptr && length >= kMinTransposeColumns &&
                                  slice.tiles[1].row_stride == element_sizes_[1] &&
                                  std::abs(slice.tiles[0].row_stride) <= 2 * element_sizes_[0];
    const bool by_vector = end - begin >= kMinVectorColumns && !uses_scalar_loop,
               stores = blocks == nullptr || blocks->stores;
    // Long rows stream best from memory, as do the long columns of a transposed tile.
    const std::int64_t max_columns =
        min_int64(end - begin, has_contiguous_rows(slice, 0)
                                   ? kTileElements / 4
                                   : max_int64(kMinTransposeColumns, kTileElements / max_int64(length, 1) /
                                                                         kMinTransposeColumns * kMinTransposeColumns));
    const std::int64_t interleave_count = blocks != nullptr ? blocks->interleave_count : 1;
    const std::int64_t max_rows = !by_vector ? length
                                  : interleave_count == 1
                                      ? kTileElements / max_columns
                                      : round_up(kTileElements / max_columns / interleave_count, kMinTransposeColumns);
    const std::int64_t plane = round_up(max_columns * loops_.partial_size, kCacheLine) + std::int64_t{kCacheLine};
    const std::int64_t capacity = round_up(min_int64(max_rows, length) * max_columns * interleave_count, kCacheLine);
    const std::int64_t state_bytes = (1 + interleave_count) * plane * loops_.planes;
    Scratch scratch(state_bytes +
                    (by_vector ? capacity * (element_sizes_[0] + element_sizes_[1] + element_sizes_[2]) : 0));
    std::byte* const buffers = scratch.data() + state_bytes;

    ScanTile tile;
    tile.stores = stores;
    tile.block_offset_step = blocks != nullptr ? kBlockSize : 0;
    for (std::int64_t column = begin; column < end; column += max_columns) {
      tile.columns = min_int64(max_columns, end - column);
      tile.local = {scratch.data(), plane, true};
      tile.carry = blocks != nullptr ? blocks->carries : ScanState{scratch.data() + plane * loops_.planes, plane, true};
      if (blocks != nullptr) tile.carry.data += column * loops_.partial_size;
      for (std::int64_t row = 0; row < length; row += tile.rows) {
        tile.offset = loops_.has_blocks ? row % kBlockSize : row;
        tile.block_offset = row - tile.offset + column * tile.block_offset_step;
        tile.rows = min_int64(min_int64(max_rows, length - row), loops_.has_blocks ? kBlockSize - tile.offset : length);
        tile.ends_block = loops_.has_blocks && tile.offset + tile.rows == kBlockSize;
        tile.ends_sequence = blocks == nullptr && row + tile.rows == length;
        run_tile(slice, row, column, interleave_count, tile, by_vector ? buffers : nullptr, capacity);
        tile.local.is_identity = tile.ends_block;
        tile.carry.is_identity &= !tile.ends_block;
      }
    }
  }

  /// Scans one tile, staging it in `buffer` if needed. Uses the scalar loop if `buffer` is null.
  void run_tile(const Slice2d& slice, std::int64_t row, std::int64_t column, std::int64_t interleave_count,
                ScanTile tile, std::byte* buffer, std::int64_t capacity) const {
    // In these tiles, each step has one row per interleaved sequence.
    Tile original[3], staged[3];
    for (int k = 0; k < operands_; ++k) {
      original[k] = slice.tiles[k].from(row, column);
      if (interleave_count > 1) original[k].row_stride = element_sizes_[k];
      staged[k] = original[k];
      if (buffer != nullptr && !has_contiguous_rows(slice, k))
        staged[k] = {std::exchange(buffer, buffer + capacity * element_sizes_[k]), tile.columns * element_sizes_[k],
                     element_sizes_[k]};
    }
    const std::int64_t rows = tile.rows * interleave_count;
    if (staged[0].data != original[0].data)
      (*loops_.copiers)[element_sizes_[0]](staged[0], original[0], rows, tile.columns);
    Tile* const operand_tiles[] = {&tile.input, &tile.outs[0], &tile.outs[1]};
    for (std::int64_t sequence = 0; sequence < interleave_count; ++sequence) {
      for (int k = 0; k < operands_; ++k)
        *operand_tiles[k] = {staged[k].at(sequence, 0), staged[k].row_stride * interleave_count,
                             staged[k].column_stride};
      (buffer != nullptr ? loops_.by_vector : loops_.by_element)(kernel_, tile);
      for (ScanState* state : {&tile.local, &tile.carry}) state->data += state->plane * loops_.planes;
    }
    for (int k = 1; k < operands_ && tile.stores; ++k) {
      if (staged[k].data != original[k].data)
        (*loops_.copiers)[element_sizes_[k]](original[k].transposed(), staged[k].transposed(), tile.columns, rows);
    }
  }

  const ScanLoops& loops_;
  const void* kernel_;
  int operands_;
  std::int64_t length_;
  std::int64_t element_sizes_[3] = {};
  /// The sequences along the innermost of the other levels, at index 0 of the outer ones.
  Slice2d first_slice_{};
  Loops batch_loops_;
};

TENSOR_OUTLINE void run_scan(const ScanLoops& loops, const void* kernel, const View* outs, const View& input, int dim) {
  ScanPass(loops, kernel, outs, input, dim).run();
}

}  // namespace tensor::detail::inline TENSOR_ISA
