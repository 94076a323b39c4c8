// Runs a planned reduction: distributes its tiles over threads, stages their elements, and merges their blocks.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "tensor/cpu/reduce/plan.hpp"
#include "tensor/cpu/scratch.hpp"

namespace tensor::detail::inline TENSOR_ISA {

class ReducePass : ReducePlan {
 public:
  using ReducePlan::ReducePlan;

  TENSOR_OUTLINE void run(int threads) {
    choose_tile(threads);
    const std::int64_t tiles = kept_.count_iterations_from(1) * tiles_per_row_;
    if (threads == 1 || block_count_ == 1 || tiles >= 8 * threads || tiles % threads == 0) {
      return dispatch_tasks(tiles, threads);
    }
    // There are too few results to distribute, so each result's blocks are split among threads. A part with a
    // power-of-two block count is a subtree of the pairwise merge, so the order of operations is unchanged.
    blocks_per_part_ = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(block_count_)));
    const auto max_blocks_per_thread = [&] {
      return ceil_div(tiles * ceil_div(block_count_, blocks_per_part_), threads) * blocks_per_part_;
    };
    while (blocks_per_part_ > 1 && 16 * max_blocks_per_thread() * threads > 17 * tiles * block_count_)
      blocks_per_part_ /= 2;
    part_count_ = ceil_div(block_count_, blocks_per_part_);
    Scratch shared(tiles * part_count_ * level_bytes_ + tile_size_ * kMaxResultBytes);
    std::byte* const parts = shared_partials_ = shared.data();
    dispatch_tasks(tiles * part_count_, threads);
    LoopNestIterator row(kept_, 1, 0);
    for (std::int64_t tile = 0; tile < tiles; ++tile) {
      const ResultTile result_tile = get_result_tile(row, tile % tiles_per_row_);
      std::byte* const first = parts + tile * part_count_ * level_bytes_;
      for (std::int64_t gap = 1; gap < part_count_; gap *= 2) {
        for (std::int64_t i = 0; i + gap < part_count_; i += 2 * gap) {
          loops_.merge(context_, first + i * level_bytes_, first + (i + gap) * level_bytes_,
                       width_ * result_tile.results, gap * blocks_per_part_ * block_size_);
        }
      }
      finish(result_tile, first, parts + tiles * part_count_ * level_bytes_);
      if ((tile + 1) % tiles_per_row_ == 0) row.advance();
    }
  }

  void operator()(std::int64_t begin, std::int64_t end) const {
    prefetch(&kept_, reinterpret_cast<const char*>(&kept_) + 2 * kCacheLine);
    prefetch(&reduced_, reinterpret_cast<const char*>(&reduced_) + kCacheLine);
    run_tasks(begin, end);
  }

 private:
  static constexpr std::int64_t kMaxResultBytes = 16;
  /// A range of adjacent results.
  struct ResultTile {
    const std::int64_t* offsets;
    std::int64_t first, results;
  };

  /// Elements [first, end) of a tile. For each input, a matrix whose columns are contiguous or broadcast: (element,
  /// result) if `across_results_`, and otherwise (result, element).
  struct Window {
    std::int64_t first = 0, end = 0;
    Tile tiles[kMaxOperands];
  };

  void dispatch_tasks(std::int64_t tasks, int threads) const {
    parallel_for(tasks, threads, *this, get_member_offset(&operands_[out_index_ + 1], this), context_.kernel);
  }

  ResultTile get_result_tile(const LoopNestIterator& row, std::int64_t tile) const {
    return {row.offsets, tile * tile_size_, min_int64(tile_size_, kept_.size(0) - tile * tile_size_)};
  }

  std::byte* get_address(const ResultTile& result_tile, int k) const {
    return operands_[k].data + result_tile.offsets[k] + result_tile.first * kept_.strides(0)[k];
  }

  /// Returns the address, in operand `k`, of element `index` of the tile's first result.
  std::byte* get_element_address(const ResultTile& result_tile, int k, std::int64_t index) const {
    std::byte* element = get_address(result_tile, k);
    int level = 0;
    for (; level + 1 < reduced_.levels; index /= reduced_.size(level++))
      element += index % reduced_.size(level) * reduced_.strides(level)[k];
    return element + index * reduced_.strides(level)[k];
  }

  /// Runs tasks [`begin`, `end`). A task is one part of one tile, or the whole tile if `shared_partials_` is null.
  TENSOR_OUTLINE void run_tasks(std::int64_t begin, std::int64_t end) const {
    const std::int64_t stack_bytes =
        (std::bit_width(static_cast<std::uint64_t>(blocks_per_part_ - 1)) + 1) * level_bytes_;
    Scratch scratch(stack_bytes + max_int64(capacity_ * staged_bytes_, tile_size_ * kMaxResultBytes));
    std::byte* const stack = scratch.data();
    std::int64_t part = 0, tile = 0;
    if (begin != 0) {
      part = begin % part_count_;
      tile = begin / part_count_ % tiles_per_row_;
    }
    LoopNestIterator row(kept_, 1, begin == 0 ? 0 : begin / part_count_ / tiles_per_row_);
    Window window;
    for (; begin < end; ++begin) {
      const ResultTile result_tile = get_result_tile(row, tile);
      const std::int64_t first = part * blocks_per_part_ * block_size_;
      reduce_range(result_tile, first, min_int64(count_, first + blocks_per_part_ * block_size_), window, stack,
                   stack + stack_bytes);
      if (shared_partials_ != nullptr)
        std::memcpy(shared_partials_ + begin * level_bytes_, stack, static_cast<std::size_t>(level_bytes_));
      else
        finish(result_tile, stack, stack + stack_bytes);
      if (++part < part_count_) continue;
      part = window.end = 0;
      if (++tile < tiles_per_row_) continue;
      tile = 0;
      row.advance();
    }
  }

  /// Reduces elements [`first`, `end`), and leaves the merged partials at the bottom of `stack`.
  void reduce_range(const ResultTile& result_tile, std::int64_t first, std::int64_t end, Window& window,
                    std::byte* stack, std::byte* buffers) const {
    std::byte* top = stack;
    for (std::uint64_t done = 1;; ++done, top += level_bytes_) {
      const std::int64_t block_end = min_int64(end, first + block_size_);
      if (by_accumulator_)
        accumulate_by_accumulator(result_tile, first, block_end, top, buffers);
      else
        accumulate_in_order(result_tile, first, block_end, window, top, buffers);
      first = block_end;
      // A binary counter: each carry merges two subtrees of the same size. The last block merges all that remain.
      // Each set bit of the number of earlier blocks is one such subtree.
      for (std::uint64_t earlier = done - 1, carry = done; top != stack && (carry % 2 == 0 || first == end);
           carry /= 2, earlier &= earlier - 1, top -= level_bytes_) {
        loops_.merge(context_, top - level_bytes_, top, width_ * result_tile.results,
                     block_size_ << std::countr_zero(earlier));
      }
      if (first == end) return;
    }
  }

  /// Accumulates one block, in element order.
  void accumulate_in_order(const ResultTile& result_tile, std::int64_t first, std::int64_t end, Window& window,
                           std::byte* partials, std::byte* buffers) const {
    std::int64_t next = first;
    do {
      if (next >= window.end) {
        const std::int64_t length = by_runs_ ? reduced_.size(0) : window_size_;
        window.first = next;
        window.end =
            by_runs_ || staged_bytes_ > 0 ? min_int64(count_, next == 0 ? length : round_up(next + 1, length)) : count_;
        fill_window(result_tile, next, window.end - next, window.tiles, buffers);
      }
      const std::int64_t count = min_int64(pass_size_, min_int64(end, window.end) - next);
      accumulate(window.tiles, next - window.first, count, result_tile.results, partials, next - first);
      next += count;
    } while (next < end);
  }

  /// Accumulates one block of a wide tile, one accumulator at a time, so its partials stay in L1 while its rows stream.
  TENSOR_OUTLINE void accumulate_by_accumulator(const ResultTile& result_tile, std::int64_t first, std::int64_t end,
                                                std::byte* partials, std::byte* buffers) const {
    ReduceBlock block;
    block.groups = 1;
    block.columns = result_tile.results;
    block.prefetches = false;
    block.offset_step = width_;
    for (std::int64_t accumulator = 0; accumulator < width_; ++accumulator) {
      block.partials = {partials + accumulator * result_tile.results * loops_.partial_size, 0, 0};
      std::int64_t remaining_rows = (end - first - accumulator + width_ - 1) >> count_trailing_zeros(width_);
      block.offset = 0;
      do {
        block.resets = block.offset == 0;
        block.rows = min_int64(remaining_rows, ReduceBlock::kStreams);
        std::byte* buffer = buffers;
        for (int k = 0; k < out_index_; ++k) {
          const std::int64_t along = reduced_.strides(0)[k];
          const Tile rows{get_address(result_tile, k) + (first + accumulator + block.offset) * along, width_ * along,
                          kept_.strides(0)[k]};
          block.tiles[k] = remaining_rows == 0
                               ? rows
                               : stage_tile(rows, get_element_size(k), block.rows, result_tile.results,
                                            ReduceBlock::kVectors * loops_.lanes, buffer, *loops_.copiers);
          if (block.tiles[k].data == buffer) buffer += capacity_ * get_element_size(k);
          block.group_strides[k] = 0;
        }
        loops_.accumulate(context_, block);
        block.offset += block.rows * width_;
        remaining_rows -= block.rows;
      } while (remaining_rows > 0);
    }
  }

  void fill_window(const ResultTile& result_tile, std::int64_t first, std::int64_t count, Tile* window,
                   std::byte* buffer) const {
    for (int k = 0; k < out_index_; ++k) {
      const std::int64_t size = get_element_size(k);
      if (count == 0) {
        window[k] = {};
        continue;
      }
      if (by_runs_) {
        window[k] = {get_element_address(result_tile, k, first), kept_.strides(0)[k], size};
        continue;
      }
      if (has_uniform_stride(k)) {
        const Tile tile = Tile{get_address(result_tile, k), reduced_.strides(0)[k], kept_.strides(0)[k]}.from(first, 0);
        const std::int64_t repeat = ReduceBlock::kVectors * loops_.lanes;
        window[k] =
            across_results_
                ? stage_tile(tile, size, count, result_tile.results, repeat, buffer, *loops_.copiers)
                : stage_tile(tile.transposed(), size, result_tile.results, count, repeat, buffer, *loops_.copiers);
        if (window[k].data != buffer) continue;
      } else {
        window[k] = {buffer, (across_results_ ? result_tile.results : count) * size, size};
        gather(result_tile, k, first, count, window[k]);
      }
      buffer += capacity_ * size;
    }
  }

  /// Copies elements that span several levels, a rectangle at a time.
  void gather(const ResultTile& result_tile, int k, std::int64_t first, std::int64_t count, Tile to) const {
    const auto copy = (*loops_.copiers)[get_element_size(k)];
    const std::int64_t length = reduced_.size(0), along = reduced_.strides(0)[k], across = kept_.strides(0)[k];
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t column = (first + done) % length, row = (first + done) / length % reduced_.size(1);
      std::byte* const from = get_element_address(result_tile, k, first + done);
      const std::int64_t columns = min_int64(length - column, count - done);
      const std::int64_t rows =
          across_results_ || columns < length ? 1 : min_int64(reduced_.size(1) - row, (count - done) / length);
      if (across_results_) {
        copy(to.from(done, 0), {from, along, across}, columns, result_tile.results);
      } else {
        for (std::int64_t result = 0; result < result_tile.results; ++result) {
          copy({to.at(result, done), length * to.column_stride, to.column_stride},
               {from + result * across, reduced_.strides(1)[k], along}, rows, columns);
        }
      }
      done += rows * columns;
    }
  }

  /// Partials are (accumulator, result) if `across_results_`, and otherwise (result, accumulator).
  void accumulate(const Tile* window, std::int64_t skip, std::int64_t count, std::int64_t results, std::byte* partials,
                  std::int64_t offset) const {
    const int leaves = out_index_;
    ReduceBlock block;
    block.resets = offset == 0;
    block.prefetches = prefetches_;
    block.offset = offset;
    block.offset_step = width_;
    block.partials = {partials, (across_results_ ? results : width_) * loops_.partial_size, 0};
    bool is_contiguous = true;
    for (int k = 0; k < leaves; ++k) {
      block.tiles[k] = across_results_ ? window[k].from(skip, 0) : window[k].from(0, skip);
      block.group_strides[k] = window[k].row_stride;
      block.prefetch_offsets[k] = prefetch_offsets_[k];
      is_contiguous = is_contiguous && window[k].row_stride == results * window[k].column_stride;
    }
    block.groups = across_results_ ? 1 : results;
    if (const std::int64_t step_offset = offset & (width_ - 1); step_offset != 0) {
      // The previous run ended in the middle of a step, which this run completes.
      block.offset -= step_offset;
      block.partials.data += step_offset * loops_.partial_size;
      block.rows = 1;
      block.columns = min_int64(count, width_ - step_offset);
      loops_.accumulate(context_, block);
      count -= block.columns;
      if (count == 0) return;
      block.offset += width_;
      block.partials.data = partials;
      for (int k = 0; k < leaves; ++k) block.tiles[k] = block.tiles[k].from(0, block.columns);
    }
    if (!across_results_) return accumulate_along(loops_, context_, block, leaves, count, width_);
    // One step of all accumulators is one contiguous row, so even three results fill the vectors.
    if (is_contiguous) return accumulate_along(loops_, context_, block, leaves, count * results, width_ * results);

    for (int k = 0; k < leaves; ++k) block.tiles[k].row_stride *= width_;
    block.groups = width_;
    block.rows = count / width_;
    block.columns = results;
    loops_.accumulate(context_, block);
    block.groups = count % width_;
    if (block.groups == 0) return;
    for (int k = 0; k < leaves; ++k) block.tiles[k].data = block.tiles[k].at(block.rows, 0);
    block.offset += block.rows * width_;
    block.rows = 1;
    block.resets = false;
    loops_.accumulate(context_, block);
  }

  void finish(const ResultTile& result_tile, std::byte* partials, std::byte* buffer) const {
    if (across_results_) {
      for (std::int64_t half = width_ / 2; half > 0; half /= 2) {
        loops_.merge(context_, partials, partials + half * result_tile.results * loops_.partial_size,
                     half * result_tile.results, half);
      }
    } else if (width_ > 1) {
      loops_.fold(context_, partials, result_tile.results, width_);
    }
    const int shift = count_trailing_zeros(get_element_size(out_index_));
    const std::int64_t first = (get_address(result_tile, out_index_) - operands_[out_index_].data) >> shift,
                       stride = kept_.strides(0)[out_index_] >> shift;
    const bool direct = stride == 1 || result_tile.results == 1;
    for (int k = 0; k < 2 && loops_.finish[k] != nullptr; ++k) {
      const std::int64_t size = k == 0 ? get_element_size(out_index_) : outs_[k].element_size;
      std::byte* const out = (k == 0 ? operands_[out_index_].data : outs_[k].data) + first * size;
      loops_.finish[k](context_, direct ? out : buffer, partials, result_tile.results, count_);
      if (!direct) (*loops_.copiers)[size]({out, 0, stride * size}, {buffer, 0, size}, 1, result_tile.results);
    }
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
