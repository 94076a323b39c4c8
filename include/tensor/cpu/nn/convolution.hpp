// The CPU convolution engine. It runs the tasks of convolution_plan.hpp on the GEMM microkernels.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "tensor/cpu/elementwise/engine.hpp"
#include "tensor/cpu/nn/convolution_plan.hpp"
#include "tensor/cpu/scratch.hpp"
#include "tensor/plan/views.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Prefetches the weights that are packed next, a few rows after each tile: a network's weights do not stay in cache.
struct WeightPrefetcher {
  const std::byte* row = nullptr;
  std::int64_t row_stride = 0, rows = 0, rows_per_tile = 1;
  /// Each row's weights are stored in `runs` contiguous ranges.
  std::int64_t runs = 1, run_stride = 0, run_bytes = 0;

  __attribute__((noinline)) void step() {
    for (std::int64_t i = min_int64(rows, rows_per_tile); i > 0; --i, --rows, row += row_stride) {
      for (std::int64_t run = 0; run < runs; ++run) {
        for (std::int64_t done = 0; done < run_bytes; done += kCacheLine)
          __builtin_prefetch(row + run * run_stride + done, 0, 2);
      }
    }
  }
};

/// Like ProductTiles, but rows and terms are addressed through offset tables. The sums are added to `start`.
template <class T, bool HasLanes>
struct IndirectTiles {
  static constexpr bool kIsPadded = true, kHasLanes = HasLanes, accumulates = true;
  static constexpr T alpha = T(1);

  Tile out, start;
  const std::byte *a, *b;
  const std::int64_t *a_rows, *a_terms, *b_terms;
  std::int64_t rows, columns, depth;
  WeightPrefetcher* prefetcher = nullptr;
  /// Each repetition advances by `row_step` rows and `column_step` bytes along a row.
  std::int64_t repeats = 1, row_step = 0, column_step = 0;

  TENSOR_INLINE std::int64_t get_a_row_offset(std::int64_t row) const { return a_rows[row]; }
  TENSOR_INLINE const std::byte* get_a_column(std::int64_t k) const { return a + a_terms[k]; }
  TENSOR_INLINE const std::byte* get_b_row(std::int64_t k) const { return b + b_terms[k]; }
  TENSOR_INLINE const std::byte* get_addend_row(std::int64_t row) const { return start.at(row, 0); }
  TENSOR_INLINE void advance() {
    move(row_step, column_step);
    if (prefetcher != nullptr && prefetcher->rows > 0) prefetcher->step();
  }

  /// Advances by `row_count` rows and `bytes` along a row. A `start` that is broadcast along rows has column stride 0.
  TENSOR_INLINE void move(std::int64_t row_count, std::int64_t bytes) {
    a_rows += row_count;
    b += bytes;
    out.data += row_count * out.row_stride + bytes;
    start.data += row_count * start.row_stride + (start.column_stride != 0 ? bytes : 0);
  }

  /// Splits `rows` x `columns` into register tiles, and runs them.
  TENSOR_OUTLINE void run() const {
    using Inner = ProductLoops<T, IndirectTiles>;
    constexpr std::int64_t kPanelBytes = Inner::kColumns * sizeof(T);
    IndirectTiles panel = *this;
    for (std::int64_t remaining_columns = columns; remaining_columns > 0;) {
      panel.columns = min_int64(remaining_columns, Inner::kColumns);
      const std::int64_t height = Inner::get_max_rows(panel.columns);
      const std::int64_t panels = rows <= height ? max_int64(1, remaining_columns / Inner::kColumns) : 1;
      IndirectTiles tiles = panel;
      if (rows <= height) {
        tiles.repeats = panels, tiles.column_step = kPanelBytes;
      } else {
        tiles.repeats = (rows - 1) / height, tiles.rows = tiles.row_step = height;
        Inner::choose(height, tiles.columns)(tiles);
        tiles.move(tiles.repeats * height, 0);
        tiles.rows = rows - tiles.repeats * height, tiles.repeats = 1;
      }
      Inner::choose(tiles.rows, tiles.columns)(tiles);
      panel.move(0, panels * kPanelBytes);
      remaining_columns -= panels * Inner::kColumns;
    }
  }
};

/// Runs one thread's tasks of a convolution.
template <class T>
class ConvolutionWorker {
  using Plan = ConvolutionPlan<T>;
  static constexpr std::int64_t kSize = Plan::kSize, kPanel = Plan::kPanel;
  static constexpr int kAxes = Plan::kAxes;

 public:
  ConvolutionWorker(const Convolution<T>& job, const Plan& plan)
      : job_(job),
        plan_(plan),
        by_pixels_(plan.vectorized_axis == VectorizedAxis::Pixels),
        terms_(plan.block * plan.taps),
        staged_(plan.staged_elements * kSize),
        packed_(by_pixels_ ? 0 : terms_ * kPanel * kSize),
        sums_(plan.writes_in_place ? 0 : (by_pixels_ ? plan.max_range_size : plan.pixels) * plan.sums_stride * kSize),
        biases_((by_pixels_ ? plan.max_range_size * kPanel : plan.max_range_size) * kSize),
        offset_tables_(static_cast<std::size_t>(2 * terms_ + (by_pixels_ ? plan.max_range_size : plan.pixels))) {
    build_term_offsets();
    build_row_offsets();
    // Lanes past the last column compute on this memory too, and subnormal garbage would be slow.
    if (!by_pixels_) std::memset(packed_.data(), 0, static_cast<std::size_t>(terms_ * kPanel * kSize));
  }

  TENSOR_OUTLINE void run(std::int64_t task) {
    const bool by_groups = plan_.vectorized_axis == VectorizedAxis::Groups;
    const std::int64_t first = plan_.get_range_start(task % plan_.range_count),
                       count = plan_.get_range_start(task % plan_.range_count + 1) - first;
    View out = job_.out, input = job_.input, weight = job_.weight;
    task /= plan_.range_count;
    std::int64_t pixels = 1;
    for (int a = kAxes - 1; a >= 0; --a) {
      const StagedAxis& axis = plan_.axes[a];
      const std::int64_t boxes = ceil_div(axis.outputs, axis.extent);
      box_origin_[a] = task % boxes * axis.extent;
      task /= boxes;
      narrow_view(out, kBatch + a, box_origin_[a], min_int64(axis.extent, axis.outputs - box_origin_[a]));
      pixels += (out.inline_sizes[kBatch + a] - 1) * plan_.pixel_strides[a];
    }
    const StridedRange groups{by_groups ? first : task, by_groups ? count : 1, 1};
    const StridedRange channels{by_groups ? task : first, by_groups ? 1 : count, 1};
    for (View* view : {&out, &input, &weight}) narrow_view(*view, kGroup, groups);
    narrow_view(out, kChannel, channels);
    narrow_view(weight, kBatch, channels);

    const Tile sums{plan_.writes_in_place ? out.data : sums_.data(), plan_.sums_stride * kSize, kSize};
    Tile start = broadcast_biases(groups.start * plan_.out_channels + channels.start, count);
    for (std::int64_t channel = 0; channel < plan_.channels; channel += plan_.block, start = sums) {
      View source = input, weight_block = weight;
      for (View* view : {&source, &weight_block})
        narrow_view(*view, kChannel, channel, min_int64(plan_.block, plan_.channels - channel));
      const std::byte* const staged = plan_.reads_in_place ? get_box_address(source) : stage_input(source);
      const std::int64_t terms = weight_block.inline_sizes[kChannel] * plan_.taps;
      if (by_pixels_) {
        multiply<false>({sums, start, weight_block.data, staged, row_offsets(), weight_offsets(), input_offsets(),
                         count, pixels, terms});
        continue;
      }
      for (std::int64_t column = 0; column < count; column += kPanel) {
        const std::int64_t width = min_int64(kPanel, count - column);
        pack_weights(weight_block, column, width);
        const Tile to = sums.from(0, column), from = start.from(0, column);
        if (by_groups) {
          multiply<true>({to, from, staged, packed_.data(), row_offsets(), input_offsets(), weight_offsets(), pixels,
                          width, terms});
          continue;
        }
        const bool is_last = column + kPanel >= count;
        WeightPrefetcher prefetcher =
            make_prefetcher(weight, is_last ? channel + plan_.block : channel, is_last ? 0 : column + kPanel, pixels);
        multiply<false>({to, from, staged, packed_.data(), row_offsets(), input_offsets(), weight_offsets(), pixels,
                         width, terms, &prefetcher});
      }
    }
    if (!plan_.writes_in_place) store_sums(out);
  }

 private:
  std::int64_t* input_offsets() { return offset_tables_.data(); }
  std::int64_t* weight_offsets() { return offset_tables_.data() + terms_; }
  std::int64_t* row_offsets() { return offset_tables_.data() + 2 * terms_; }

  /// Extends `list`, of `count` byte offsets, by an outer dimension of `size` with the element offsets `offset(i)`.
  template <class Offset>
  static void extend_offsets(std::int64_t* list, std::int64_t& count, std::int64_t size, const Offset& offset) {
    for (std::int64_t i = 1; i < size; ++i) {
      const std::int64_t bytes = offset(i) * kSize;
      for (std::int64_t j = 0; j < count; ++j) list[i * count + j] = list[j] + bytes;
    }
    count *= size;
  }

  void build_term_offsets() {
    std::int64_t count = 1;
    for (int a = kAxes - 1; a > 0; --a)
      extend_offsets(input_offsets(), count, plan_.axes[a].taps,
                     [&](std::int64_t t) { return plan_.axes[a].tap_offset(t); });
    extend_offsets(input_offsets(), count, plan_.block, [&](std::int64_t c) { return c * plan_.channel_stride; });
    count = 1;
    if (!by_pixels_) return extend_offsets(weight_offsets(), count, terms_, [](std::int64_t k) { return k * kPanel; });
    for (const int d : {kWidth, kHeight, kDepth, kChannel}) {
      extend_offsets(weight_offsets(), count, d == kChannel ? plan_.block : job_.weight.inline_sizes[d],
                     [&](std::int64_t i) { return i * job_.weight.inline_strides[d]; });
    }
  }

  void build_row_offsets() {
    std::int64_t count = 1;
    if (by_pixels_)
      return extend_offsets(row_offsets(), count, plan_.max_range_size,
                            [&](std::int64_t i) { return i * job_.weight.inline_strides[kBatch]; });
    for (int a = kAxes - 1; a >= 0; --a) {
      const std::int64_t stride = plan_.axes[a].output_stride();
      extend_offsets(row_offsets(), count, plan_.axes[a].extent, [stride](std::int64_t i) { return i * stride; });
    }
  }

  static void copy(const View& to, const View& from) {
    using Kernel = Leaf<std::conditional_t<kSize <= 8, UnsignedOfSize<sizeof(T)>, T>>;
    const Kernel kernel;
    run_elementwise(kElementwiseLoop<Kernel>, &kernel, to, {&from, 1, from.contiguous});
  }

  /// Returns a view with the sizes of `shape` and these `strides`, on this thread's buffer `data`.
  static View make_buffer_view(View shape, std::byte* data, const std::array<std::int64_t, kVolumeRank>& strides) {
    shape.data = data;
    std::copy(strides.begin(), strides.end(), shape.inline_strides);
    shape.update_numel_and_contiguity();
    return shape;
  }

  Tile broadcast_biases(std::int64_t first, std::int64_t count) {
    T* const to = reinterpret_cast<T*>(biases_.data());
    const std::int64_t step = plan_.vectorized_axis == VectorizedAxis::Groups ? plan_.out_channels : 1,
                       copies = by_pixels_ ? kPanel : 1;
    for (std::int64_t i = 0; i < count; ++i)
      std::fill_n(to + i * copies, copies, job_.bias != nullptr ? job_.bias[first + i * step] : T(0));
    return by_pixels_ ? Tile{biases_.data(), kPanel * kSize, 0} : Tile{biases_.data(), 0, kSize};
  }

  const std::byte* get_box_address(View source) const {
    for (int a = 0; a < kAxes; ++a) advance_view(source, kBatch + a, box_origin_[a] * plan_.axes[a].stride);
    return source.data;
  }

  const std::byte* stage_input(const View& source) {
    // The padding is zeroed again only if this box has different margins from the previous one.
    std::array<std::int64_t, std::size_t{2} * kAxes> margins;
    for (std::size_t a = 0; a < kAxes; ++a) {
      const StagedAxis& axis = plan_.axes[a];
      const std::int64_t origin = axis.origin(0, box_origin_[a]);
      margins[2 * a] = max_int64(0, -origin);
      margins[2 * a + 1] = axis.is_padded() ? max_int64(0, origin + axis.span() - axis.size) : 0;
    }
    if (std::exchange(margins_, margins) != margins)
      std::memset(staged_.data(), 0, static_cast<std::size_t>(plan_.staged_elements * kSize));
    stage_phases(source, 0, 0);
    return staged_.data();
  }

  void stage_phases(const View& source, int a, std::int64_t offset) {
    const StagedAxis* const axes = plan_.axes;
    if (a == kAxes) {
      const std::array strides{plan_.group_stride,     plan_.channel_stride,   axes[0].element_stride,
                               axes[1].element_stride, axes[2].element_stride, axes[3].element_stride};
      return copy(make_buffer_view(source, staged_.data() + offset * kSize, strides), source);
    }
    const StagedAxis& axis = axes[a];
    for (std::int64_t phase = 0; phase < axis.phases; ++phase) {
      const std::int64_t origin = axis.origin(phase, box_origin_[a]),
                         first = ceil_div(max_int64(0, -origin), axis.step);
      const std::int64_t end = min_int64(axis.length, ceil_div(max_int64(0, axis.size - origin), axis.step));
      if (first >= end) continue;
      View part = source;
      narrow_view(part, kBatch + a, {origin + first * axis.step, end - first, axis.step});
      stage_phases(part, a + 1, offset + phase * axis.phase_stride + first * axis.element_stride);
    }
  }

  /// Packs one row of `width` weights per term, unless the same weights are already packed.
  void pack_weights(View weight_block, std::int64_t column, std::int64_t width) {
    const int split_dim = plan_.vectorized_axis == VectorizedAxis::Groups ? kGroup : kBatch;
    narrow_view(weight_block, split_dim, column, width);
    const std::pair key{weight_block.data, weight_block.numel};
    if (std::exchange(packed_from_, key) == key) return;
    const std::int64_t row = weight_block.inline_sizes[kWidth] * kPanel,
                       plane = weight_block.inline_sizes[kHeight] * row;
    std::int64_t step = 0, terms = 1;
    bool is_matrix = true;
    for (const int d : {kWidth, kHeight, kDepth, kChannel}) {
      if (terms == 1) step = weight_block.inline_strides[d];
      is_matrix &= weight_block.inline_sizes[d] == 1 || weight_block.inline_strides[d] == terms * step;
      terms *= weight_block.inline_sizes[d];
    }
    if (!is_matrix)
      return copy(make_buffer_view(weight_block, packed_.data(), {1, plan_.taps * kPanel, 1, plane, row, kPanel}),
                  weight_block);
    copy_tile<kSize>({packed_.data(), kPanel * kSize, kSize},
                     {weight_block.data, step * kSize, weight_block.inline_strides[split_dim] * kSize}, terms, width);
  }

  WeightPrefetcher make_prefetcher(const View& weight, std::int64_t channel, std::int64_t column,
                                   std::int64_t pixels) const {
    const std::int64_t* const strides = weight.inline_strides;
    const std::int64_t block = min_int64(plan_.block, plan_.channels - channel);
    const std::int64_t width = min_int64(kPanel, weight.inline_sizes[kBatch] - column);
    if (block <= 0) return {};
    WeightPrefetcher prefetcher{weight.data + (channel * strides[kChannel] + column * strides[kBatch]) * kSize,
                                strides[kBatch] * kSize, width};
    if (strides[kChannel] == plan_.taps) {
      prefetcher.run_bytes = block * plan_.taps * kSize;
    } else if (strides[kChannel] == 1 || strides[kBatch] == 1) {
      if (strides[kBatch] == 1) prefetcher.row_stride = strides[kChannel] * kSize, prefetcher.rows = block;
      prefetcher.runs = plan_.taps, prefetcher.run_stride = strides[kWidth] * kSize;
      prefetcher.run_bytes = (strides[kBatch] == 1 ? width : block) * kSize;
    }
    prefetcher.rows_per_tile = ceil_div(prefetcher.rows, ceil_div(pixels, 6) * ceil_div(terms_, Plan::kSliceTerms));
    return prefetcher;
  }

  template <bool HasLanes>
  static void multiply(IndirectTiles<T, HasLanes> tiles) {
    const std::int64_t terms = tiles.depth, slice = ceil_div(terms, ceil_div(terms, Plan::kSliceTerms));
    for (std::int64_t done = 0; done < terms; done += slice) {
      tiles.depth = min_int64(slice, terms - done);
      tiles.run();
      tiles.a_terms += tiles.depth, tiles.b_terms += tiles.depth;
      tiles.start = tiles.out;
    }
  }

  void store_sums(const View& out) {
    const std::int64_t pixel = by_pixels_ ? 1 : plan_.sums_stride, channel = by_pixels_ ? plan_.sums_stride : 1;
    const std::int64_t* const strides = plan_.pixel_strides;
    copy(out, make_buffer_view(
                  out, sums_.data(),
                  {channel, channel, strides[0] * pixel, strides[1] * pixel, strides[2] * pixel, strides[3] * pixel}));
  }

  const Convolution<T> job_;
  const Plan plan_;
  const bool by_pixels_;
  const std::int64_t terms_;
  Scratch staged_, packed_, sums_, biases_;
  /// Offsets in bytes.
  std::vector<std::int64_t> offset_tables_;
  /// The index of the box's first output, per axis.
  std::int64_t box_origin_[kAxes];
  std::array<std::int64_t, std::size_t{2} * kAxes> margins_{-1};
  std::pair<std::byte*, std::int64_t> packed_from_{};
};

template <class T>
TENSOR_OUTLINE void run_convolution(const Convolution<T>& job) {
  ConvolutionPlan<T> plan = choose_convolution_plan(job);
  const int threads = choose_thread_count(static_cast<std::int64_t>(plan.cycles < 1e15 ? plan.cycles : 1e15));
  plan.balance_tasks(threads);
  parallel_for(plan.task_count(), threads, [job, plan](std::int64_t begin, std::int64_t end) {
    for (ConvolutionWorker<T> worker(job, plan); begin < end; ++begin) worker.run(begin);
  });
}

}  // namespace tensor::detail::inline TENSOR_ISA
