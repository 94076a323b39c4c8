// grid_sample and affine_grid.
#pragma once

#include <cstdint>

#include "tensor/ops/creation/ranges.hpp"
#include "tensor/ops/nn/interpolate.hpp"

namespace tensor {

/// How coordinates outside the input are sampled.
enum class GridPadding : std::uint8_t { Zeros, Border, Reflection };

namespace detail::inline TENSOR_ISA {

/// Row kernel for grid_sample. A row is up to `kPointsPerRow` points of one image. `grid` has the shape {batch, axis,
/// point}, and `out` {batch, channel, point}.
template <class T>
struct GridSampleKernel {
  static constexpr std::int64_t kPointsPerRow = 256;
  static constexpr int kMaxTaps = 16;

  const T *input, *grid;
  T* out;
  std::int64_t points, channels, image_stride, channel_stride;
  /// Innermost dimension first (x, y, z), in the order of the grid's coordinates.
  std::int64_t sizes[3], strides[3];
  int rank, taps_per_axis;
  GridPadding padding;
  bool aligns_corners;

  template <int N>
  struct Tap {
    std::int64_t offsets[N];
    lane::Vec<T, N> weight;
    lane::Mask<T, N> is_inside;
  };

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    const std::int64_t rows_per_image = (points + kPointsPerRow - 1) / kPointsPerRow, image = row / rows_per_image;
    const std::int64_t begin = row % rows_per_image * kPointsPerRow;
    for (std::int64_t first = begin + thread_group.thread_rank; first < begin + kPointsPerRow && first < points;
         first += N * thread_group.size) {
      const lane::VectorChunk<N> piece{first, points - first < N ? static_cast<int>(points - first) : N};
      Tap<N> taps[kMaxTaps];
      const int count = compute_taps(piece, image, taps);
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        const T* const plane = input + image * image_stride + channel * channel_stride;
        lane::Vec<T, N> sum = 0;
        for (const Tap<N>* tap = taps; tap != taps + count; ++tap)
          sum = lane::select(tap->is_inside, lane::fma(lane::load_at_offsets<N>(plane, tap->offsets), tap->weight, sum),
                             sum);
        piece.store(out + (image * channels + channel) * points, sum);
      }
    }
  }

 private:
  template <int N>
  TENSOR_LANE int compute_taps(lane::VectorChunk<N> piece, std::int64_t image, Tap<N>* taps) const {
    using V = lane::Vec<T, N>;
    taps[0] = {{}, 1, lane::Mask<T, N>(true)};
    int count = 1;
    for (int a = 0; a < rank; count *= taps_per_axis, ++a) {
      const V shifted_coordinate = reduce_coordinate(piece.load(grid + (image * rank + a) * points)) + 1;
      V position =
          aligns_corners ? shifted_coordinate * (T(sizes[a] - 1) / 2) : shifted_coordinate * (T(sizes[a]) / 2) - 0.5;
      if (taps_per_axis != 4) position = apply_padding(position, sizes[a]);
      const V base = taps_per_axis == 1 ? lane::round(position) : lane::floor(position), fraction = position - base;
      for (int t = taps_per_axis - 1; t >= 0; --t) {
        const V index = taps_per_axis == 4 ? apply_padding(base + (t - 1), sizes[a]) : base + t;
        const auto is_inside = (index >= 0) & (index < sizes[a]);
        const auto offset =
            lane::min_lanes(lane::convert<std::int64_t>(lane::select(is_inside, index, 0)), sizes[a] - 1) * strides[a];
        const V weight = compute_tap_weight(t, fraction);
        for (int i = 0; i < count; ++i) {
          Tap<N>& tap = taps[t * count + i];
          lane::store<std::int64_t, N>(tap.offsets, lane::load<std::int64_t, N>(taps[i].offsets) + offset);
          tap.weight = taps[i].weight * weight, tap.is_inside = taps[i].is_inside & is_inside;
        }
      }
    }
    return count;
  }

  /// Returns an equivalent grid coordinate whose product with any size is finite. NaN becomes -1.
  template <class V>
  TENSOR_LANE V reduce_coordinate(V coordinate) const {
    const auto is_small = lane::abs(coordinate) < 1024;
    if (lane::all(is_small)) [[likely]]
      return coordinate;
    const V clamped =
        lane::select(lane::isnan(coordinate), -1, lane::min_lanes(lane::max_lanes(coordinate, -0x1p60), 0x1p60));
    if (padding != GridPadding::Reflection) return clamped;
    // Reflection has a period of 4, and this remainder is exact.
    return lane::select(is_small, clamped, clamped - lane::trunc(clamped * 0.25) * 4);
  }

  template <class V>
  TENSOR_LANE V compute_tap_weight(int tap, V fraction) const {
    if (taps_per_axis < 4) return taps_per_axis == 1 ? V(1) : tap == 0 ? 1 - fraction : fraction;
    const V distance = lane::abs(fraction - (tap - 1));
    return tap == 1 || tap == 2 ? evaluate_cubic_inner(distance, -0.75) : evaluate_cubic_outer(distance, -0.75);
  }

  template <class V>
  TENSOR_LANE V apply_padding(V position, std::int64_t size) const {
    if (padding == GridPadding::Zeros) return position;
    if (padding == GridPadding::Reflection && size > 1) {
      const T edge = aligns_corners ? 0 : T(-0.5), period = T(2 * (aligns_corners ? size - 1 : size));
      const V distance = lane::abs(position - edge), remainder = distance - lane::trunc(distance / period) * period;
      position = lane::min_lanes(remainder, period - remainder) + edge;
    }
    return lane::min_lanes(lane::max_lanes(position, 0), size - 1);
  }
};

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Samples `input` at each point of `grid`, whose last dimension is (x, y) or (x, y, z) in [-1, 1]. NaN counts as -1.
template <TensorLike X, TensorLike G>
auto grid_sample(const X& input, const G& grid, InterpolationMode mode = InterpolationMode::Bilinear,
                 GridPadding padding_mode = GridPadding::Zeros, Flag align_corners = false) {
  using namespace detail;
  using T = MathType<CommonElementType<X, G>>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(grid_sample));
  constexpr std::string_view kOpName = "grid_sample";
  const int rank = static_cast<int>(input.dim()) - 2;
  if (rank != 2 && rank != 3) throw_error(kOpName, "expected input with 4 or 5 dimensions, got shape ", input.sizes());
  if (grid.dim() != input.dim())
    throw_error(kOpName, "expected grid.dim() == input.dim() = ", input.dim(), ", got ", grid.dim());
  if (grid.size(0) != input.size(0))
    throw_error(kOpName, "expected grid.size(0) == input.size(0) = ", input.size(0), ", got ", grid.size(0));
  if (grid.size(-1) != rank) throw_error(kOpName, "expected grid.size(-1) == ", rank, ", got ", grid.size(-1));
  const int taps = mode == InterpolationMode::Nearest ? 1 : mode == InterpolationMode::Bilinear ? 2 : 4;
  if (taps == 4 && (mode != InterpolationMode::Bicubic || rank != 2))
    throw_error(kOpName, "expected mode nearest or bilinear, or bicubic for a 4-d input");
  WindowShape shape(input.get_shape_view(), rank, WindowMode::Sliding, kOpName);

  const auto x = to_compute_tensor<T>(input, kOpName),
             points = contiguous(movedim(to_compute_tensor<T>(grid, kOpName), -1, 1));
  Shape sizes = points.sizes();
  sizes[1] = x.size(1);
  const auto result = create_on_same_device(kOpName, x, sizes);
  if (result.numel() != 0) {
    GridSampleKernel<T> job{x.data_ptr(),
                            points.data_ptr(),
                            result.data_ptr(),
                            result.numel() / (sizes[0] * sizes[1]),
                            sizes[1],
                            x.stride(0),
                            x.stride(1),
                            {},
                            {},
                            rank,
                            taps,
                            padding_mode,
                            align_corners};
    for (int a = 0; a < rank; ++a) job.sizes[a] = shape[rank - 1 - a].size, job.strides[a] = x.stride(-1 - a);
    Engine<BackendOf<X>>::template for_each_row<T>(sizes[0] * ceil_div(job.points, job.kPointsPerRow),
                                                   job.kPointsPerRow * taps * taps * (sizes[1] + 1), job,
                                                   TensorAccessList{kOpName, {result}, {x, points}});
  }
  return cast_result_with_names<CommonElementType<X, G>>(result, input);
}

/// Returns the grid with which `grid_sample` applies the affine matrices `theta`, for an output of shape `size`.
template <TensorLike X>
auto affine_grid(const X& theta, const Shape& size, Flag align_corners = false) {
  using namespace detail;
  constexpr std::string_view kOpName = "affine_grid";
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank != 2 && rank != 3) throw_error(kOpName, "expected size with 4 or 5 elements, got ", size);
  if (theta.sizes() != Shape{size[0], rank, rank + 1})
    throw_error(kOpName, "expected theta of shape ", Shape{size[0], rank, rank + 1}, ", got ", theta.sizes());
  if (*std::min_element(size.begin(), size.end()) < 1)
    throw_error(kOpName, "expected every element of size >= 1, got ", size);
  const auto matrices = to_compute_type(theta, kOpName);
  // Each iteration adds one dimension of the grid, outermost first.
  auto grid = select(matrices, 2, rank);
  for (int d = 0; d < rank; ++d) {
    const auto count = static_cast<double>(size[2 + d]);
    const double end = count == 1 ? 0 : align_corners ? 1 : 1 - 1 / count;
    auto factors = select(matrices, 2, rank - 1 - d);
    for (int outer = 0; outer <= d; ++outer) unsqueeze_view(factors.handle(), 1);
    const auto coordinates = unsqueeze(linspace(-end, end, size[2 + d], matrices.dtype(), matrices.device()), 1);
    grid = clone(unsqueeze(grid, -2) + coordinates * factors, MemoryFormat::Contiguous);
  }
  return cast_to_result_type<ValueOf<X>>(std::move(grid));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
