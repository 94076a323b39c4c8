// The tiling of a CPU convolution. The output is partitioned into boxes (tiles over batch, depth, height and width).
// For a box and a block of channels, the input is staged with its padding, so that each tap's address is the pixel's
// offset plus the tap's. The convolution is then an indirect GEMM on offset tables, with no im2col copy.
#pragma once

#include <cstdint>
#include <numeric>

#include "tensor/cpu/linalg/product_loop.hpp"
#include "tensor/plan/convolution.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The axis along which vector lanes run. All three add an output's terms in the same order.
enum class VectorizedAxis : std::uint8_t {
  Pixels,    ///< for few channels or few pixels; the weights are read in place
  Channels,  ///< output channels, for most layers
  Groups,    ///< for depthwise layers
};

/// One dimension of the staged input: `phases` rows of `length` elements, each sampling every `step`-th input element.
struct StagedAxis : ConvolutionAxis {
  std::int64_t size, outputs, taps;
  /// The number of outputs in a box.
  std::int64_t extent = 0;
  std::int64_t step = 1, phases = 1, length = 0;
  /// The dilation is so large that each tap has its own phase.
  bool is_sparse = false;
  /// In elements.
  std::int64_t phase_stride = 0, element_stride = 0;

  /// Chooses the smallest staging layout for `count` outputs. If `needs_unit_stride`, consecutive outputs read
  /// consecutive staged elements.
  void choose_layout(std::int64_t count, bool needs_unit_stride) {
    extent = count;
    step = stride;
    phases = stride == 1 ? 1 : min_int64(taps, stride / std::gcd(stride, dilation));
    length = count + (taps - 1) * dilation / stride;
    is_sparse = taps * count < phases * length;
    if (is_sparse) phases = taps, length = count;
    if (!needs_unit_stride && span() <= phases * length) stage_full_span();
  }
  void stage_full_span() { step = phases = 1, length = span(), is_sparse = false; }

  std::int64_t span() const { return (extent - 1) * stride + (taps - 1) * dilation + 1; }
  bool is_padded() const { return padding != 0 || (outputs - 1) * stride + (taps - 1) * dilation >= size; }
  std::int64_t output_stride() const { return stride / step * element_stride; }
  std::int64_t tap_offset(std::int64_t tap) const {
    if (phases == 1 && step == 1) return tap * dilation * element_stride;
    return tap % phases * phase_stride + (is_sparse ? 0 : tap * dilation / step) * element_stride;
  }
  /// Returns the input index at which `phase` starts, for the box that starts at output `first`.
  std::int64_t origin(std::int64_t phase, std::int64_t first) const {
    return first * stride - padding + (is_sparse ? phase * dilation : phase * dilation % step);
  }
};

template <class T>
struct ConvolutionPlan {
  static constexpr std::int64_t kSize = sizeof(T), N = ProductLoops<T>::N, kPanel = ProductLoops<T>::kColumns;
  /// The batch is a dimension with one tap.
  static constexpr int kAxes = kVolumeRank - kBatch;
  /// The number of terms that are summed in registers, and the number in a block of channels.
  static constexpr std::int64_t kSliceTerms = 144, kBlockTerms = 4 * kSliceTerms;

  VectorizedAxis vectorized_axis;
  StagedAxis axes[kAxes];
  std::int64_t groups, channels, out_channels, taps = 1;
  /// The input channels that are staged together.
  std::int64_t block;
  /// A task is one box, one of `range_count` ranges (of at most `max_range_size`) of the split axis, and one index of
  /// the other axis. The split axis is the groups if they are vectorized, and otherwise the output channels.
  std::int64_t boxes = 1, range_count, max_range_size;
  /// In elements. `pixels` counts a box's sums; if pixels are vectorized, it includes the staged rows' margins.
  std::int64_t group_stride = 0, channel_stride, staged_elements, pixel_strides[kAxes], pixels;
  bool reads_in_place, writes_in_place;
  /// The stride between the sums of two pixels or, if pixels are vectorized, of two channels.
  std::int64_t sums_stride;
  double cycles;

  ConvolutionPlan(const Convolution<T>& job, VectorizedAxis lane_axis)
      : vectorized_axis(lane_axis),
        groups(job.out.inline_sizes[kGroup]),
        channels(job.input.inline_sizes[kChannel]),
        out_channels(job.out.inline_sizes[kChannel]) {
    for (int a = 0; a < kAxes; ++a) {
      const int d = kBatch + a;
      axes[a] = {a == 0 ? ConvolutionAxis() : job.spatial_axes[a - 1], job.input.inline_sizes[d],
                 job.out.inline_sizes[d], a == 0 ? 1 : job.weight.inline_sizes[d]};
      axes[a].choose_layout(axes[a].outputs, vectorized_axis == VectorizedAxis::Pixels);
      taps *= axes[a].taps;
    }
    block = min_int64(channels, max_int64(1, kBlockTerms / taps));
    choose_box();
    lay_out_input(job.input);
    lay_out_sums(job.out);
    estimate_cost(job);
  }

  std::int64_t split_size() const { return vectorized_axis == VectorizedAxis::Groups ? groups : out_channels; }
  std::int64_t task_count() const { return groups * out_channels / split_size() * boxes * range_count; }
  std::int64_t get_range_start(std::int64_t index) const {
    return min_int64(split_size(), max_range_count() * index / range_count * range_granularity());
  }

  /// Adds ranges until the tasks balance over `threads`. The layout of the sums is unchanged.
  void balance_tasks(std::int64_t threads) {
    while (range_count < max_range_count() && task_count() % threads != 0 && task_count() < 8 * threads) ++range_count;
  }

 private:
  /// The granularity of ranges.
  std::int64_t range_granularity() const {
    return vectorized_axis == VectorizedAxis::Pixels ? 12 : vectorized_axis == VectorizedAxis::Channels ? kPanel : N;
  }
  std::int64_t max_range_count() const { return ceil_div(split_size(), range_granularity()); }
  std::int64_t staged_groups() const {
    return vectorized_axis == VectorizedAxis::Groups ? min_int64(round_up(groups, N), kPanel) : 1;
  }

  /// Halves the outermost dimension until the box fits in L2, so a box is a range of pixels in row-major order.
  void choose_box() {
    constexpr std::int64_t kStagedBytes = 192 << 10, kFewPixels = 256;
    const std::int64_t max_pixels = vectorized_axis == VectorizedAxis::Pixels ? 4096 : 1024;
    // With few channels, splitting only the channels yields too few tasks.
    const bool needs_boxes = groups * out_channels <= kPanel;
    for (StagedAxis& axis : axes) {
      for (; axis.extent > 1; axis.choose_layout(ceil_div(axis.extent, 2), vectorized_axis == VectorizedAxis::Pixels)) {
        std::int64_t count = 1;
        double bytes = static_cast<double>(block * staged_groups() * kSize);
        for (const StagedAxis& other_axis : axes)
          count *= other_axis.extent, bytes *= static_cast<double>(other_axis.phases * other_axis.length);
        const bool is_unsplit = boxes == 1 && axis.extent == axis.outputs;
        if (count <= (bytes > kStagedBytes || (needs_boxes && is_unsplit) ? kFewPixels : max_pixels)) break;
      }
      boxes *= ceil_div(axis.outputs, axis.extent);
      if (axis.extent > 1) return;
    }
  }

  void lay_out_input(const View& input) {
    const bool has_channels_last =
        vectorized_axis == VectorizedAxis::Channels && channels > 1 && input.inline_strides[kChannel] == 1;
    reads_in_place = has_channels_last;
    for (const StagedAxis& axis : axes) reads_in_place &= !axis.is_padded();
    std::int64_t stride = staged_groups() * (has_channels_last ? block : 1);
    for (int a = kAxes - 1; a >= 0; --a) {
      if (reads_in_place) axes[a].stage_full_span();
      axes[a].element_stride = reads_in_place ? input.inline_strides[kBatch + a] : stride;
      if (!reads_in_place) stride *= axes[a].length;
    }
    for (StagedAxis& axis : axes) axis.phase_stride = std::exchange(stride, stride * axis.phases);
    // A stride of an odd number of cache lines avoids conflict misses between channels.
    constexpr std::int64_t kLine = kCacheLine / kSize;
    if (!has_channels_last) stride = round_up(stride, kLine) | kLine;
    group_stride = 1;
    channel_stride = has_channels_last ? 1 : stride;
    staged_elements = reads_in_place ? 0 : (has_channels_last ? stride : stride * block) + kPanel;
  }

  void lay_out_sums(const View& out) {
    pixels = 1;
    std::int64_t step = 0;
    writes_in_place = vectorized_axis == VectorizedAxis::Pixels ||
                      out.inline_strides[vectorized_axis == VectorizedAxis::Groups ? kGroup : kChannel] == 1;
    for (int a = kAxes - 1; a >= 0; --a) {
      pixel_strides[a] = vectorized_axis == VectorizedAxis::Pixels ? axes[a].element_stride : pixels;
      if (axes[a].extent == 1) continue;
      if (step == 0) step = vectorized_axis == VectorizedAxis::Pixels ? 1 : out.inline_strides[kBatch + a];
      writes_in_place &= pixel_strides[a] == pixels && out.inline_strides[kBatch + a] == pixels * step;
      pixels += (axes[a].extent - 1) * pixel_strides[a];
    }
    constexpr std::int64_t kSumsBytes = 256 << 10;
    const std::int64_t capacity =
        vectorized_axis == VectorizedAxis::Groups ? kPanel : max_int64(kPanel, kSumsBytes / (pixels * kSize));
    range_count = ceil_div(max_range_count(), max_int64(1, capacity / range_granularity()));
    max_range_size = min_int64(split_size(), ceil_div(max_range_count(), range_count) * range_granularity());
    if (vectorized_axis == VectorizedAxis::Pixels)
      sums_stride = writes_in_place ? out.inline_strides[kChannel] : round_up(pixels, N);
    else
      sums_stride = writes_in_place ? step : round_up(max_range_size, N);
  }

  void estimate_cost(const Convolution<T>& job) {
    const auto count_vectors = [](std::int64_t count) { return static_cast<double>(ceil_div(count, N)); };
    const auto to_double = [](std::int64_t count) { return static_cast<double>(count); };
    // Cycles per vector.
    constexpr double kCopyCost = 2, kTransposeCost = 6;
    const double pack_cost =
        job.weight.inline_strides[vectorized_axis == VectorizedAxis::Groups ? kGroup : kBatch] == 1 ? 3 : 9;
    const double pass_count =
        to_double(groups * out_channels / split_size()) * to_double(boxes) * to_double(channels * taps);
    cycles = pass_count *
             (vectorized_axis == VectorizedAxis::Pixels
                  ? count_vectors(pixels) * (split_size() < 3 ? 1.3 : 0.53 * to_double(split_size()))
              : vectorized_axis == VectorizedAxis::Groups
                  ? count_vectors(split_size()) * (0.7 * to_double(pixels) + pack_cost)
                  : count_vectors(split_size()) * ((split_size() <= N ? 0.6 : 0.5) * to_double(pixels) + pack_cost));

    const auto get_copy_cost = [&](const View& view, bool accepts_any_layout) {
      const int inner = vectorized_axis == VectorizedAxis::Pixels   ? kWidth
                        : vectorized_axis == VectorizedAxis::Groups ? kGroup
                                                                    : kChannel;
      return accepts_any_layout || view.inline_strides[inner] == 1 ? kCopyCost : kTransposeCost;
    };
    cycles += to_double(task_count()) * count_vectors(staged_elements) * to_double(channels) / to_double(block) *
              get_copy_cost(job.input, vectorized_axis == VectorizedAxis::Channels);
    if (!writes_in_place) cycles += count_vectors(job.out.numel) * get_copy_cost(job.out, false);
    constexpr double kCyclesPerTask = 1200;
    cycles += to_double(task_count()) * kCyclesPerTask;
  }
};

template <class T>
ConvolutionPlan<T> choose_convolution_plan(const Convolution<T>& job) {
  ConvolutionPlan<T> best(job, VectorizedAxis::Pixels);
  for (const VectorizedAxis vectorized_axis : {VectorizedAxis::Channels, VectorizedAxis::Groups}) {
    if (vectorized_axis == VectorizedAxis::Groups && best.groups == 1) break;
    if (const ConvolutionPlan<T> other(job, vectorized_axis); other.cycles < best.cycles) best = other;
  }
  return best;
}

}  // namespace tensor::detail::inline TENSOR_ISA
