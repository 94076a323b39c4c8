// Maps the threads of an elementwise launch to elements.
//
// A slice is the two innermost levels of the loop nest: rows and columns. Each thread processes one packet of a slice.
// A slice's elements are numbered in row-major order, so short rows leave no threads idle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "tensor/core/integers.hpp"
#include "tensor/cuda/divisor.hpp"
#include "tensor/cuda/packet.hpp"
#include "tensor/plan/loops.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

enum class ThreadMapping : std::uint8_t {
  /// A packet holds consecutive elements.
  Contiguous,
  /// A packet's elements are kWarpSize apart, so that the scalar accesses of a warp are coalesced.
  Interleaved,
  /// For transposed operands. A warp covers 8 rows of 4 packets, which uses whole memory sectors in either direction.
  /// A block covers 32 rows of 8 packets, which uses whole cache lines.
  Tiled,
};
inline constexpr int kTileRows = 32, kTilePackets = 8;

/// The kernel argument that maps a thread to its elements. The operands are the inputs, then the output.
template <class Int, int MaxLevels, int Count>
struct Grid {
  using index_type = Int;
  static constexpr int kMaxLevels = MaxLevels;

  std::byte* data[Count];
  /// Bit k is set if every full packet of operand k is contiguous and aligned, and thus one vector access.
  std::uint64_t vectorized_mask;
  Int thread_count, row_count, slice_size;
  int levels;
  ThreadMapping mapping;
  Divisor<Int> tiles_per_row;
  /// The column count, the threads per slice, and then the sizes of the outer levels.
  Divisor<Int> sizes[MaxLevels];
  /// In elements.
  Int strides[MaxLevels][Count];

  /// Adds the offset of the slice of `thread` to each of `offsets`, and returns the thread's index within that slice.
  TENSOR_LANE Int locate_slice(Int thread, Int (&offsets)[Count]) const {
    if (levels == 2) return thread;
    Int remaining = sizes[1].divide(thread);
    const Int index_in_slice = thread - remaining * sizes[1].value();
    TENSOR_DEVICE_UNROLL(1)
    for (int level = 2; level < levels; ++level) {
      const Int outer = sizes[level].divide(remaining), index = remaining - outer * sizes[level].value();
      TENSOR_DEVICE_UNROLL(Count)
      for (int k = 0; k < Count; ++k) offsets[k] += index * strides[level][k];
      remaining = outer;
    }
    return index_in_slice;
  }

  /// `count` elements of a slice, `step` apart, starting at `first`. `count` <= 0 for a thread outside the slice.
  struct ThreadRange {
    Int first;
    int step, count;
  };

  template <int Width>
  TENSOR_LANE ThreadRange get_thread_range(Int thread) const {
    const auto clamp_to_width = [](Int count) { return count < Width ? static_cast<int>(count) : Width; };
    if (mapping == ThreadMapping::Contiguous) return {thread * Width, 1, clamp_to_width(slice_size - thread * Width)};
    const int lane = static_cast<int>(thread & (kWarpSize - 1));
    if (mapping == ThreadMapping::Interleaved) {
      const Int first = (thread - lane) * Width + lane;
      return {first, kWarpSize, clamp_to_width((slice_size - first + (kWarpSize - 1)) / kWarpSize)};
    }
    const int warp = static_cast<int>(thread & (kThreadsPerBlock - 1)) / kWarpSize;
    const Int tile = thread / kThreadsPerBlock, tile_row = tiles_per_row.divide(tile);
    const Int row = tile_row * kTileRows + warp / 2 * 8 + lane / 4;
    const Int column = ((tile - tile_row * tiles_per_row.value()) * kTilePackets + warp % 2 * 4 + lane % 4) * Width;
    return {row * sizes[0].value() + column, 1, row < row_count ? clamp_to_width(sizes[0].value() - column) : 0};
  }
};

/// The grid with 32-bit indices. Nearly every statement fits it, and it is cheaper to pass and to index with.
template <int Count>
using NarrowGrid = Grid<std::int32_t, 8, Count>;
/// The grid with 64-bit indices. Every level has at least two elements, so it holds a statement of any rank.
template <int Count>
using WideGrid = Grid<std::int64_t, kMaxElementsLog2, Count>;
static_assert(sizeof(WideGrid<kMaxOperands + 1>) <= 16384, "half of CUDA's parameter space is left for the kernel");

/// Plans a statement's loop nest and thread mapping, for either grid type.
class GridPlan {
 public:
  /// `width` is the number of elements in a packet.
  TENSOR_OUTLINE GridPlan(const View& out, const Inputs& inputs, int width, std::string_view op_name)
      : out_(out), inputs_(inputs), width_(width), loops_(inputs.count + 1) {
    if (out.numel > std::int64_t{1} << kMaxElementsLog2)
      throw_error(op_name, "expected at most 2^", kMaxElementsLog2, " elements in a CUDA statement, got shape ",
                  out.size_list());
    plan_elementwise(loops_, out, inputs);
    loops_.pad(2);
    if (const int level = find_transposed_level(); level != 0) {
      loops_.swap_levels(1, level);
      mapping_ = ThreadMapping::Tiled;
      threads_per_slice_ = tiles_per_row() * ceil_div(loops_.size(1), kTileRows) * kThreadsPerBlock;
    } else if (is_vectorizable(inputs.count) || slice_size() < 4 * kWarpSize * width) {
      threads_per_slice_ = ceil_div(slice_size(), width);
    } else {
      mapping_ = ThreadMapping::Interleaved;
      threads_per_slice_ = ceil_div(slice_size(), kWarpSize * width) * kWarpSize;
    }
  }

  std::int64_t thread_count() const { return threads_per_slice_ * loops_.count_iterations_from(2); }

  TENSOR_OUTLINE bool fits_narrow_grid() const {
    for (int k = 0; k < loops_.operands; ++k) {
      std::int64_t max_offset = 0;
      for (int level = 0; level < loops_.levels; ++level)
        max_offset += std::abs(get_stride(level, k)) * (loops_.size(level) - 1);
      if (max_offset > INT32_MAX) return false;
    }
    return (thread_count() + kThreadsPerBlock) * width_ <= INT32_MAX && loops_.levels <= NarrowGrid<1>::kMaxLevels;
  }

  template <class GridType>
  TENSOR_OUTLINE GridType make_grid() const {
    using Int = typename GridType::index_type;
    GridType grid{};
    grid.thread_count = static_cast<Int>(thread_count());
    grid.row_count = static_cast<Int>(loops_.size(1));
    grid.slice_size = static_cast<Int>(slice_size());
    grid.levels = loops_.levels;
    grid.mapping = mapping_;
    if (mapping_ == ThreadMapping::Tiled) grid.tiles_per_row = Divisor<Int>(static_cast<Int>(tiles_per_row()));
    for (int level = 0; level < loops_.levels; ++level)
      grid.sizes[level] = Divisor<Int>(static_cast<Int>(level == 1 ? threads_per_slice_ : loops_.size(level)));
    for (int k = 0; k < loops_.operands; ++k) {
      grid.data[k] = get_operand(k).data;
      grid.vectorized_mask |= std::uint64_t{is_vectorizable(k)} << k;
      for (int level = 0; level < loops_.levels; ++level)
        grid.strides[level][k] = static_cast<Int>(get_stride(level, k));
    }
    return grid;
  }

 private:
  const View& get_operand(int k) const { return k < inputs_.count ? inputs_.views[k] : out_; }
  std::int64_t get_stride(int level, int k) const { return loops_.strides(level)[k] / get_operand(k).element_size; }
  std::int64_t slice_size() const { return loops_.size(0) * loops_.size(1); }
  std::int64_t tiles_per_row() const { return ceil_div(loops_.size(0), kTilePackets * width_); }

  /// Returns the level along which an input is contiguous but the output is not, if that level and level 0 are long
  /// enough for tiling. Returns 0 otherwise.
  int find_transposed_level() const {
    for (int k = 0; k < inputs_.count && loops_.size(0) >= 4 * width_; ++k) {
      for (int level = 1; level < loops_.levels && std::abs(get_stride(0, k)) > 4; ++level) {
        if (std::abs(get_stride(level, k)) == 1 && loops_.size(level) >= 16) return level;
      }
    }
    return 0;
  }

  bool is_vectorizable(int k) const {
    if (mapping_ == ThreadMapping::Interleaved || get_stride(0, k) != 1) return false;
    for (int level = 2; level < loops_.levels; ++level) {
      if (get_stride(level, k) % width_ != 0) return false;
    }
    // A packet may cross a row boundary, unless the mapping is tiled.
    const bool rows_are_aligned = mapping_ == ThreadMapping::Tiled
                                      ? get_stride(1, k) % width_ == 0
                                      : loops_.size(1) == 1 || get_stride(1, k) == loops_.size(0) ||
                                            (loops_.size(0) | get_stride(1, k)) % width_ == 0;
    return rows_are_aligned && is_aligned(get_operand(k).data, std::int64_t{width_} * get_operand(k).element_size);
  }

  const View& out_;
  Inputs inputs_;
  int width_;
  Loops loops_;
  ThreadMapping mapping_ = ThreadMapping::Contiguous;
  std::int64_t threads_per_slice_;
};

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
