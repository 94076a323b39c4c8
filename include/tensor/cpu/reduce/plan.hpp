// The tiling of a reduction: its results are partitioned into tiles, and their elements into blocks.
#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>

#include "tensor/cpu/reduce/order.hpp"

namespace tensor::detail::inline TENSOR_ISA {

class ReducePlan {
 public:
  ReducePlan(const ReduceLoops& loops, const ReduceContext& context, const View* outs, const Inputs& inputs,
             DimSet dims)
      : loops_(loops),
        context_(context),
        outs_(outs),
        out_index_(inputs.count),
        kept_(inputs.count + 1),
        reduced_(inputs.count + 1) {
    for (int k = 0; k < out_index_; ++k) operands_[k] = {inputs.views[k].data, inputs.views[k].element_size};
    operands_[out_index_] = {outs[0].data, outs[0].element_size};
    plan_kept_loops(kept_, outs[0], inputs, dims);
    plan_reduced_loops(reduced_, inputs, dims, loops.any_order);
    kept_.pad(1);
    reduced_.pad(1);
    count_ = reduced_.count_iterations_from(0);
    // If the order is free, a row of a few vectors uses as many accumulators as a long one, to shorten the dependency
    // chains.
    const bool widens =
        loops.any_order && count_ >= 16 * max_int64(16, loops.lanes) && reduced_.strides(0)[0] == get_element_size(0);
    width_ = choose_accumulator_count(widens ? INT32_MAX : count_, loops);
    block_size_ = width_ * kStepsPerBlock;
    block_count_ = count_ <= block_size_ ? 1 : ceil_div(count_, block_size_);
  }

 protected:
  /// An input up to this size is likely to be in L2, where prefetching only slows the loads.
  static constexpr std::int64_t kCacheResidentBytes = std::int64_t{512} << 10;

  struct Operand {
    std::byte* data;
    std::int64_t size;
  };

  std::int64_t get_element_size(int k) const { return operands_[k].size; }

  /// Returns whether the elements of input `k` that reduce to one result have a uniform stride.
  bool has_uniform_stride(int k) const {
    for (int level = 1; level < reduced_.levels; ++level) {
      if (reduced_.strides(level)[k] != reduced_.strides(level - 1)[k] * reduced_.size(level - 1)) return false;
    }
    return true;
  }

  TENSOR_OUTLINE void choose_tile(int threads) {
    int votes_across = 0;
    for (int k = 0; k < out_index_; ++k) {
      const std::int64_t across = std::abs(kept_.strides(0)[k]), along = std::abs(reduced_.strides(0)[k]);
      if (across != 0 && along != 0) votes_across += across < along ? 1 : -1;
    }
    across_results_ = kept_.size(0) > 1 && (width_ == 1 || votes_across > 0);

    constexpr std::int64_t kLongRun = 512;
    by_runs_ = !across_results_ && reduced_.levels > 1 && reduced_.size(0) >= kLongRun;
    for (int k = 0; k < out_index_; ++k) by_runs_ = by_runs_ && reduced_.strides(0)[k] == get_element_size(k);

    bool copies = false, transposes = false, by_rows = true;
    for (int k = 0; k < out_index_ && !by_runs_; ++k) {
      const std::int64_t stride = across_results_ ? kept_.strides(0)[k] : reduced_.strides(0)[k];
      const bool linear = has_uniform_stride(k);
      by_rows =
          by_rows && linear && (reduced_.strides(0)[k] == 0 || std::abs(stride) < std::abs(reduced_.strides(0)[k]));
      if (linear && stride == get_element_size(k)) continue;
      staged_bytes_ += get_element_size(k);
      copies = copies || !linear || stride != 0;
      transposes = transposes || (!across_results_ && !linear && std::abs(stride) > std::abs(reduced_.strides(1)[k]));
    }

    const std::int64_t repeat = ReduceBlock::kVectors * loops_.lanes;
    by_accumulator_ = across_results_ && width_ > 1 && copies && by_rows && kept_.size(0) >= 256 * threads &&
                      kept_.size(0) * count_ >= 1 << 20;
    if (across_results_) {
      // Long rows of a tile stream best from memory, but a staged tile must stay in L1.
      const std::int64_t tile_bytes = copies || width_ == 1 ? 4096 : threads > 1 ? 8192 : 16384;
      tile_size_ =
          min_int64(kept_.size(0), copies && !by_accumulator_
                                       ? max_int64(64, 2048 / max_int64(1, min_int64(count_, 4 * width_)))
                                       : max_int64(64, tile_bytes / loops_.partial_size / loops_.planes / 64 * 64));
      // A row's tiles are divided evenly among threads, unless they would be narrow and blocks can be split instead.
      if (threads > 1 && kept_.count_iterations_from(1) < 8 * threads &&
          (block_count_ < 2 * threads || kept_.size(0) > threads * tile_size_))
        tile_size_ = min_int64(
            tile_size_, round_up(ceil_div(kept_.size(0), round_up(ceil_div(kept_.size(0), tile_size_), threads)), 64));
      // The hardware prefetcher tracks a limited number of rows, and fewer if the row stride maps them to one cache
      // set.
      const bool limits_row_count =
          tile_size_ * (width_ > 1 || copies ? 1 : 8) > 64 && kept_.count_iterations_from(0) * count_ > 4096;
      window_size_ = pass_size_ =
          !limits_row_count ? block_size_ : width_ * (loops_.planes > 1 ? 8 : ReduceBlock::kStreams);
      if (copies && width_ > 1 && tile_size_ > 4) window_size_ = pass_size_ = 2 * width_;
      capacity_ = min_int64(by_accumulator_ ? ReduceBlock::kStreams : window_size_, max_int64(count_, 1)) *
                  max_int64(tile_size_, repeat);
    } else {
      window_size_ = pass_size_ = block_size_;
      // An in-register transpose processes 16 rows at once.
      if (transposes && count_ > 0)
        window_size_ = min_int64(round_up(2 * block_size_, 32 * min_int64(reduced_.size(0), 1 << 18)), 1 << 18);
      if (block_count_ == 1)
        tile_size_ = min_int64(ceil_div(kept_.size(0), threads),
                               staged_bytes_ > 0 && copies ? max_int64(1, 4096 / max_int64(count_, 1)) : 32);
      else if (block_count_ == 2 && staged_bytes_ == 0 && !by_runs_)
        tile_size_ = min_int64(ceil_div(kept_.size(0), threads), 8);
      capacity_ = tile_size_ * max_int64(min_int64(window_size_, count_), repeat);
    }
    capacity_ = round_up(capacity_, kCacheLine);
    tiles_per_row_ = tile_size_ == kept_.size(0) ? 1 : ceil_div(kept_.size(0), tile_size_);
    // One cache line of padding keeps the planes in different cache sets.
    context_.plane_stride = round_up(width_ * tile_size_ * loops_.partial_size, kCacheLine) +
                            (loops_.planes > 1 ? std::int64_t{kCacheLine} : 0);
    level_bytes_ = context_.plane_stride * loops_.planes;
    blocks_per_part_ = block_count_;
    prefetches_ = threads > 1 || count_ * kept_.count_iterations_from(0) * get_element_size(0) > kCacheResidentBytes;
    for (int k = 0; k < out_index_; ++k) prefetch_offsets_[k] = get_prefetch_offset(k);
  }

  /// Returns the prefetch offset of input `k`. The inner loop reads a block by columns, which the hardware prefetcher
  /// does not predict, so it prefetches the same position in a later row, or else in the next block.
  std::int64_t get_prefetch_offset(int k) const {
    constexpr std::int64_t kBlockBytes = 8192;
    const auto get_row_offset = [&](std::int64_t stride, std::int64_t length, std::int64_t bytes) {
      return stride << max_int64(0, count_trailing_zeros(bytes) - count_trailing_zeros(get_element_size(k)) + 1 -
                                        std::bit_width(static_cast<std::uint64_t>(length)));
    };

    if (across_results_) return get_row_offset(reduced_.strides(0)[k], tile_size_, 1024);
    if (reduced_.size(0) * get_element_size(k) > 2 * kBlockBytes) return kBlockBytes;
    return get_row_offset(by_runs_ ? reduced_.strides(1)[k] : kept_.strides(0)[k], reduced_.size(0), kBlockBytes);
  }

  const ReduceLoops& loops_;
  ReduceContext context_;
  const View* outs_;
  /// The operand index of the output.
  int out_index_;
  /// Per result: the counts of elements, accumulators, elements per block, and blocks.
  std::int64_t count_, width_, block_size_, block_count_;
  /// Vectors run across adjacent results instead of along one result's elements.
  bool across_results_ = false;
  /// The elements are in long contiguous runs, which are read in place.
  bool by_runs_ = false;
  /// A wide tile's rows are processed one accumulator at a time instead of in memory order.
  bool by_accumulator_ = false;
  bool prefetches_ = false;
  /// The number of results per tile, and of tiles in the innermost kept level.
  std::int64_t tile_size_ = 1, tiles_per_row_ = 1;
  /// The number of elements per result in one call of the inner loop, and in one staging window.
  std::int64_t pass_size_ = 0, window_size_ = 0;
  /// The capacity, in elements, of each staged input's buffer, and the sum of those inputs' element sizes.
  std::int64_t capacity_ = 0, staged_bytes_ = 0;
  /// The size of the partial results of one block of one tile.
  std::int64_t level_bytes_ = 0;
  std::int64_t blocks_per_part_ = 1, part_count_ = 1;
  /// The partials of each task, if threads split the blocks of a result. Otherwise null.
  std::byte* shared_partials_ = nullptr;
  Operand operands_[kMaxOperands + 1];
  std::int64_t prefetch_offsets_[kMaxOperands];
  Loops kept_, reduced_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
