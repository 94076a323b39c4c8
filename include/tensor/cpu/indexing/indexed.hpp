// The CPU gather/scatter engine for index tensors. It converts chunks of indices to offsets with SIMD, and passes them
// to cpu/indexing/data_movement.hpp.
//
// A scatter applies the updates of each element in index order, for any strides and thread count: loops are reordered
// and parallelized only where they write different elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "tensor/cpu/indexing/data_movement.hpp"
#include "tensor/cpu/offsets.hpp"
#include "tensor/plan/indexed.hpp"
#include "tensor/plan/unravel.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Adds indices[i] * `stride` to offsets[i], or assigns it if `Overwrites`. Returns whether all indices were in range.
template <class T, bool Overwrites>
bool add_offsets([[maybe_unused]] std::int64_t* offsets, [[maybe_unused]] const std::byte* indices,
                 [[maybe_unused]] std::int64_t count, [[maybe_unused]] std::int64_t size,
                 [[maybe_unused]] std::int64_t wrap, [[maybe_unused]] std::int64_t stride) {
#ifdef __CUDA_ARCH__
  return false;
#else
  constexpr int N = kOffsetLanes;
  using V = lane::Vec<std::int64_t, N>;
  V::mask_type out_of_range(false);
  const auto add = [&](int lanes) {
    __builtin_prefetch(indices + kPrefetchBytes);
    const V offset =
        wrap_and_check_index(lane::convert<std::int64_t>(lane::load<T, N>(indices, lanes)), size, wrap, out_of_range) *
        stride;
    lane::store<std::int64_t, N>(offsets, Overwrites ? offset : offset + lane::load<std::int64_t, N>(offsets));
  };
  for (; count >= N; count -= N, offsets += N, indices += N * sizeof(T)) add(N);
  if (count > 0) add(static_cast<int>(count));
  return !lane::any(out_of_range);
#endif
}

class IndexedPass {
 public:
  /// With null loops, it only checks the indices.
  IndexedPass(const MoveLoops& move, const void* kernel, const IndexedAccess& access)
      : move_(move), kernel_(kernel), access_(access), scatters_(move.scatters), loops_(kFirstAxis + axis_count() + 1) {
    plan_loops();
    choose_tile();
    is_large_ = access.dense.numel * element_size() > kCachedBytes;
    non_temporal_ = !scatters_ && moves_rows_ && exceeds_last_level_cache(access.dense, {&access.dense, 1});
  }

  void run() {
    constexpr int kCyclesPerMove = 2;
    const std::int64_t moves = access_.dense.numel / (moves_rows_ ? loops_.size(cross_level_) : 1);
    const int threads = choose_thread_count(estimate_cycles(moves, kCyclesPerMove * axis_count(), 1) +
                                            estimate_cycles(access_.dense.numel * element_size(), 4, 64));
    if (threads > 1) choose_split(threads);
    if (partitions_targets_) return parallel_for(threads_ = threads, threads, *this, kCacheLine);
    parallel_for(loops_.size(split_level_ < 0 ? 0 : split_level_), split_level_ < 0 ? 1 : threads, *this, kCacheLine);
  }

  TENSOR_OUTLINE void operator()(std::int64_t begin, std::int64_t end) const {
    Loops loops = loops_;
    Pointers starts;
    for (int k = 0; k < kFirstAxis + axis_count(); ++k) starts[k] = get_view(k).data;
    Buffers buffers;
    if (partitions_targets_) {
      buffers.low = get_target_bound(begin);
      buffers.high = get_target_bound(end);
    } else if (split_level_ >= 0) {
      loops.size(split_level_) = end - begin;
      for (int k = 0; k < kFirstAxis + axis_count(); ++k) starts[k] += begin * loops.strides(split_level_)[k];
    }
    const std::int64_t chunk_size = min_int64(chunk_size_, loops.size(index_level_));
    fill_strided_offsets(buffers.dense_offsets, chunk_size, 0, loops.strides(index_level_)[kDense]);
    if (loops.strides(index_level_)[kIndexed] != 0)
      fill_strided_offsets(buffers.base_offsets, chunk_size, 0, loops.strides(index_level_)[kIndexed]);

    LoopNestIterator plane(loops, 2, 0);
    for (std::int64_t planes = loops.count_iterations_from(2); planes > 0; --planes, plane.advance()) {
      for (std::int64_t across = 0; across < loops.size(cross_level_); across += tile_width_) {
        for (std::int64_t along = 0; along < loops.size(index_level_); along += chunk_size) {
          Pointers tile_origin;
          for (int k = 0; k < kFirstAxis + axis_count(); ++k)
            tile_origin[k] = starts[k] + plane.offsets[k] + along * loops.strides(index_level_)[k] +
                             across * loops.strides(cross_level_)[k];
          run_tile(tile_origin, along, min_int64(chunk_size, loops.size(index_level_) - along),
                   min_int64(tile_width_, loops.size(cross_level_) - across), buffers);
        }
      }
    }
    fence_non_temporal_stores(non_temporal_);
  }

 private:
  static constexpr int kDense = 0, kIndexed = 1, kFirstAxis = 2;
  /// The maximum number of indices that are converted to offsets at once.
  static constexpr std::int64_t kMaxChunkSize = 512;
  static constexpr std::int64_t kCachedBytes = 1 << 20;
  using Pointers = std::byte* [kMaxOperands];
  using Offsets = std::int64_t[kMaxChunkSize + kFlagBlock];

  struct alignas(kCacheLine) Buffers {
    Offsets offsets, base_offsets, dense_offsets, own_dense_offsets, staged_indices;
    std::byte flags[kMaxChunkSize + kFlagBlock];
    /// The range of offsets that this thread writes, if `partitions_targets_`.
    std::int64_t low, high;
  };

  int axis_count() const { return static_cast<int>(access_.axes.size()); }
  std::int64_t element_size() const { return access_.dense.element_size; }
  const IndexAxis& get_axis(int k) const { return access_.axes[static_cast<std::size_t>(k - kFirstAxis)]; }
  const View& get_view(int k) const {
    return k == kDense ? access_.dense : k == kIndexed ? access_.indexed : get_axis(k).indices;
  }

  /// Returns whether the iterations of `level` can run in any order.
  bool is_reorderable(int level) const {
    return !scatters_ || loops_.strides(level)[kIndexed] != 0 || loops_.size(level) == 1;
  }
  bool has_varying_indices(int level) const {
    for (int k = kFirstAxis; k < kFirstAxis + axis_count(); ++k) {
      if (loops_.strides(level)[k] != 0) return true;
    }
    return false;
  }

  TENSOR_OUTLINE void plan_loops() {
    View views[kMaxOperands];
    const Inputs operands{views, kFirstAxis + axis_count()};
    for (int k = 0; k < operands.count; ++k) views[k] = get_view(k);
    const View& indexed_view = access_.indexed;
    int dims[kMaxRank], count = 0;
    for (int d = indexed_view.rank - 1; d >= 0; --d) {
      if (indexed_view.sizes()[d] != 1) dims[count++] = d;
    }
    sort_by_stride(operands, dims, count);
    for (int i = 0, ordered = indexed_view.rank; i < count; ++i) {
      int d = dims[i];
      if (scatters_ && indexed_view.strides()[d] == 0) {
        do d = --ordered;
        while (indexed_view.sizes()[d] == 1 || indexed_view.strides()[d] != 0);
      }
      push_dimension(loops_, operands, d, indexed_view.rank, indexed_view.sizes()[d], 0);
    }
    loops_.pad(2);
  }

  /// A tile is a chunk of indices along one of the two innermost levels, by `tile_width_` iterations of the other.
  void choose_tile() {
    constexpr std::int64_t kShortLength = 16;
    moves_rows_ = !has_varying_indices(0) && is_reorderable(0) && loops_.size(0) > 1;
    const bool transposes =
        loops_.size(0) < kShortLength && loops_.size(1) > loops_.size(0) && (is_reorderable(0) || is_reorderable(1));
    if (moves_rows_ || transposes) std::swap(index_level_, cross_level_);
    if (moves_rows_) {
      const auto is_contiguous = [&](int k) { return std::abs(loops_.strides(0)[k]) <= element_size(); };
      tile_width_ = is_contiguous(kDense) && is_contiguous(kIndexed) ? loops_.size(0) : 2 * kShortLength;
    } else if (transposes || (!has_varying_indices(1) && is_reorderable(1))) {
      tile_width_ = kShortLength;
    } else if (loops_.strides(0)[kIndexed] != 0 && loops_.strides(1)[kIndexed] == 0) {
      // Each column has its own targets. Processing a few columns at a time keeps those in cache.
      tile_width_ = loops_.size(1);
      chunk_size_ =
          std::clamp<std::int64_t>(kCachedBytes / element_size() / access_.axes[0].size / kShortLength * kShortLength,
                                   4 * kShortLength, kMaxChunkSize);
    }

    const IndexAxis& axis = access_.axes[0];
    const std::int64_t* const strides = loops_.strides(index_level_);
    indexes_vector_ = !moves_rows_ && move_.by_offsets != nullptr && axis_count() == 1 &&
                      axis.non_uniform_view == nullptr && axis.stride == element_size() && strides[kIndexed] == 0 &&
                      strides[kDense] == element_size() && strides[kFirstAxis] == axis.indices.element_size;
  }

  /// Chooses the level to split among threads. A scatter with no suitable level partitions its targets instead.
  void choose_split(int threads) {
    constexpr std::int64_t kMinBytesPerThread = 512;
    for (int level = loops_.levels - 1; level >= 0; --level) {
      const std::int64_t size = loops_.size(level);
      const bool is_splittable =
          !scatters_ || std::abs(loops_.strides(level)[kIndexed]) * size >= kMinBytesPerThread * threads;
      if (size == 1 || !is_splittable) continue;
      if (split_level_ < 0 || size > loops_.size(split_level_)) split_level_ = level;
      if (size < 8 * threads && size % threads != 0) continue;
      split_level_ = level;
      return;
    }
    if (!scatters_ || split_level_ >= 0) return;
    for (const IndexAxis& axis : access_.axes) {
      if (axis.non_uniform_view != nullptr) return;
      (axis.stride < 0 ? min_offset_ : max_offset_) += (axis.size - 1) * axis.stride;
    }
    // Each thread then reads every index, which is profitable only if the moves are expensive.
    partitions_targets_ =
        max_offset_ - min_offset_ >= kCachedBytes || (moves_rows_ && loops_.size(cross_level_) * element_size() >= 128);
  }

  std::int64_t get_target_bound(std::int64_t thread) const {
    return thread == threads_ ? max_offset_ + 1 : min_offset_ + (max_offset_ - min_offset_) / threads_ * thread;
  }

  void run_tile(Pointers& tile_origin, std::int64_t along, std::int64_t count, std::int64_t tile_width,
                Buffers& buffers) const {
    const std::int64_t* const strides = loops_.strides(cross_level_);
    const bool varies = has_varying_indices(cross_level_);
    bool has_offsets = false;
    GatherScatterBlock moves{{}, {}, count, moves_rows_ ? tile_width : 1, non_temporal_};
    MoveOperand& dense = scatters_ ? moves.from : moves.to;
    MoveOperand& indexed = scatters_ ? moves.to : moves.from;
    for (std::int64_t steps = moves_rows_ ? 1 : tile_width; steps > 0; --steps) {
      prefetch_next_tile(tile_origin, along, count);
      const std::int64_t done_count =
          indexes_vector_ && !partitions_targets_ && !has_offsets ? move_directly(tile_origin, count) : 0;
      if (done_count < count) {
        if (!std::exchange(has_offsets, true) || varies) moves.count = compute_offsets(tile_origin, count, buffers);
        dense = {tile_origin[kDense],
                 (partitions_targets_ ? buffers.own_dense_offsets : buffers.dense_offsets) + done_count,
                 strides[kDense]};
        indexed = {tile_origin[kIndexed], buffers.offsets + done_count, strides[kIndexed]};
        moves.count -= done_count;
        if (move_.by_offsets != nullptr) move_.by_offsets(kernel_, moves);
        moves.count += done_count;
      }
      for (int k = 0; k < kFirstAxis + axis_count(); ++k) tile_origin[k] += strides[k];
    }
  }

  std::int64_t move_directly(const Pointers& tile_origin, std::int64_t count) const {
    const IndexAxis& axis = access_.axes[0];
    return move_.direct[axis.indices.element_size / 8](
        kernel_, {tile_origin[kDense], tile_origin[kIndexed], tile_origin[kFirstAxis], count, axis.size});
  }

  /// Prefetches the accesses that the hardware prefetcher does not predict.
  TENSOR_INLINE void prefetch_next_tile(const Pointers& tile_origin, std::int64_t along, std::int64_t count) const {
    if (moves_rows_ || !is_large_) return;
    const std::int64_t* const across = loops_.strides(cross_level_);
    if (indexes_vector_ && across[kIndexed] != 0 && access_.axes[0].size <= loops_.size(index_level_)) {
      // A later row, which will be read in random order.
      const std::byte* const address = tile_origin[kIndexed] + tile_width_ * across[kIndexed] + along * element_size();
      prefetch(address, address + count * element_size());
    } else if (chunk_size_ < kMaxChunkSize) {
      constexpr std::int64_t kRowsAhead = 4;
      for (const int k : {kDense, kFirstAxis}) {
        const std::byte* const address = tile_origin[k] + kRowsAhead * across[k];
        prefetch(address, address + count * std::clamp<std::int64_t>(loops_.strides(index_level_)[k], 0, 16));
      }
    }
  }

  /// Fills the offset arrays of `buffers`, and returns the number of moves that belong to this thread.
  std::int64_t compute_offsets(const Pointers& tile_origin, std::int64_t count, Buffers& buffers) const {
    std::int64_t* const offsets = buffers.offsets;
    for (int k = kFirstAxis; k < kFirstAxis + axis_count(); ++k) add_axis_offsets(k, tile_origin[k], count, buffers);
    if (partitions_targets_) flag_own_targets(count, buffers);
    if (loops_.strides(index_level_)[kIndexed] != 0) add_offset_arrays(offsets, buffers.base_offsets, count);
    if (!partitions_targets_) return count;
    compact_by_mask(buffers.flags, buffers.dense_offsets, count, buffers.own_dense_offsets);
    return compact_by_mask(buffers.flags, offsets, count, offsets);
  }

  void add_axis_offsets(int k, std::byte* indices, std::int64_t count, Buffers& buffers) const {
    const IndexAxis& axis = get_axis(k);
    const std::int64_t size = axis.indices.element_size, wrap = access_.wraps ? axis.size : 0;
    if (const std::int64_t stride = loops_.strides(index_level_)[k]; stride != size) {
      const Tile from{indices, 0, stride};
      indices = reinterpret_cast<std::byte*>(buffers.staged_indices);
      (size == 8 ? copy_tile_scalar<8> : copy_tile_scalar<4>)({indices, 0, size}, from, 1, count);
    }
    const auto add = k == kFirstAxis
                         ? (size == 8 ? add_offsets<std::int64_t, true> : add_offsets<std::int32_t, true>)
                         : (size == 8 ? add_offsets<std::int64_t, false> : add_offsets<std::int32_t, false>);
    if (!add(buffers.offsets, indices, count, axis.size, wrap, axis.non_uniform_view != nullptr ? 1 : axis.stride)) {
      std::int64_t index = 0;
      for (std::int64_t i = 0; i < count && index >= -wrap && index < axis.size; ++i)
        index = size == 8 ? reinterpret_cast<const lane::Aliased<std::int64_t>*>(indices)[i].value
                          : reinterpret_cast<const lane::Aliased<std::int32_t>*>(indices)[i].value;
      throw_index_error(index, axis, access_.op_name);
    }
    if (axis.non_uniform_view != nullptr) convert_to_offsets(*axis.non_uniform_view, buffers.offsets, count);
  }

  /// Converts `positions`, which are flat indices into `view`, to byte offsets in place.
  TENSOR_OUTLINE static void convert_to_offsets(const View& view, std::int64_t* positions, std::int64_t count) {
    const IndexUnraveler unravel(view.size_list());
    const std::int64_t* const strides = view.strides();
    for (std::int64_t i = 0; i < count; ++i) {
      std::int64_t offset = 0;
      unravel(positions[i], [&](int d, std::int64_t index) { offset += index * strides[d]; });
      positions[i] = offset * view.element_size;
    }
  }

  static void add_offset_arrays([[maybe_unused]] std::int64_t* to, [[maybe_unused]] const std::int64_t* from,
                                [[maybe_unused]] std::int64_t count) {
#ifndef __CUDA_ARCH__
    constexpr int N = kOffsetLanes;
    for (std::int64_t i = 0; i < count; i += N)
      lane::store<std::int64_t, N>(to + i, lane::load<std::int64_t, N>(to + i) + lane::load<std::int64_t, N>(from + i));
#endif
  }

  static void flag_own_targets(std::int64_t count, Buffers& buffers) {
#ifndef __CUDA_ARCH__
    constexpr int N = kOffsetLanes;
    const std::int64_t low = buffers.low, high = buffers.high;
    for (std::int64_t i = 0; i < count; i += N) {
      const auto offset = lane::load<std::int64_t, N>(buffers.offsets + i);
      lane::store<bool, N>(buffers.flags + i, (offset >= low) & (offset < high));
    }
#endif
    pad_flags(buffers.flags, count);
  }

  const MoveLoops& move_;
  const void* kernel_;
  const IndexedAccess& access_;
  bool scatters_;
  /// The indices are constant across a tile, so each selects a whole row.
  bool moves_rows_ = false;
  /// A chunk of indices selects from one contiguous vector.
  bool indexes_vector_ = false;
  bool is_large_ = false, non_temporal_ = false, partitions_targets_ = false;
  int index_level_ = 0, cross_level_ = 1;
  /// The level that is split among threads, or -1.
  int split_level_ = -1;
  std::int64_t chunk_size_ = kMaxChunkSize, tile_width_ = 1, threads_ = 1;
  /// The range of the offsets that the indices can produce.
  std::int64_t min_offset_ = 0, max_offset_ = 0;
  Loops loops_;
};

/// `access` has at least one element, and no axis of size 0.
TENSOR_OUTLINE void run_indexed(const MoveLoops& move, const void* kernel, const IndexedAccess& access) {
  IndexedPass(move, kernel, access).run();
}

}  // namespace tensor::detail::inline TENSOR_ISA
