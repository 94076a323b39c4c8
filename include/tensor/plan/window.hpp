// The job description for the window engine, which implements all pooling and resizing. Each output reduces a window of
// the input: a span along each of three dimensions, whose taps may have weights.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "tensor/lane/basic.hpp"
#include "tensor/lane/scalar_fallback.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// How the spans of a dimension are computed. Modes from Linear on have weights. The last three antialias: their spans
/// widen with the downsampling factor.
enum class WindowMode : std::uint8_t {
  Sliding,
  Adaptive,
  Fractional,
  Nearest,
  NearestExact,
  Linear,
  Cubic,
  AntialiasedLinear,
  AntialiasedCubic,
  Lanczos,
};

/// `count` taps starting at index `first`, all in bounds. An average divides by `divisor`.
struct Span {
  std::int64_t first, count, divisor;
};

/// Keys' cubic kernel for a distance `x` in [0, 1] (`evaluate_cubic_inner`) or in [1, 2] (`evaluate_cubic_outer`).
/// PyTorch uses `a` = -0.75, or -0.5 with antialiasing.
template <class V>
TENSOR_LANE V evaluate_cubic_inner(V x, double a) {
  return (x * V(a + 2) - V(a + 3)) * x * x + V(1);
}
template <class V>
TENSOR_LANE V evaluate_cubic_outer(V x, double a) {
  return (x - V(1)) * (x - V(2)) * (x - V(2)) * V(a);
}

struct WindowAxis {
  WindowMode window_mode = WindowMode::Sliding;
  std::int64_t size = 1, outputs = 1;
  std::int64_t kernel = 1, stride = 1, padding = 0, dilation = 1;
  bool counts_padding = false, aligns_corners = false;
  /// The inputs per output.
  double scale = 1;
  /// For each plane, the random shift of fractional spans, usually in [0, 1).
  const double* samples = nullptr;
  /// Computes tap indices in float, to round as PyTorch does. Beyond `kMaxFloatIndexSize` elements, float is too
  /// imprecise.
  bool computes_indices_in_float = false;
  static constexpr std::int64_t kMaxFloatIndexSize = 1 << 22;

  TENSOR_HOST_DEVICE Span span(std::int64_t o, std::int64_t plane) const {
    switch (window_mode) {
      case WindowMode::Sliding: return make_sliding_span(o * stride - padding);
      case WindowMode::Adaptive: {
        const std::int64_t quotient = size / outputs, remainder = size % outputs;
        return make_clamped_span(o * quotient + o * remainder / outputs,
                                 (o + 1) * quotient + ((o + 1) * remainder + outputs - 1) / outputs);
      }
      case WindowMode::Fractional: {
        const std::int64_t first =
            o + 1 == outputs ? size - kernel : scale_index(o, samples[plane]) - scale_index(0, samples[plane]);
        return make_clamped_span(first, first + kernel);
      }
      case WindowMode::Nearest:
      case WindowMode::NearestExact: {
        const std::int64_t nearest = scale_index(o, window_mode == WindowMode::Nearest ? 0 : 0.5);
        return make_clamped_span(nearest, nearest + 1);
      }
      case WindowMode::Linear:
        return make_clamped_span(floor_to_int(get_center_coordinate(o)), floor_to_int(get_center_coordinate(o)) + 2);
      case WindowMode::Cubic:
        return make_clamped_span(floor_to_int(get_center_coordinate(o)) - 1,
                                 floor_to_int(get_center_coordinate(o)) + 3);
      default:
        return make_clamped_span(floor_to_int(get_edge_coordinate(o) - get_radius() + 0.5),
                                 floor_to_int(get_edge_coordinate(o) + get_radius() + 0.5));
    }
  }

  /// Returns the weight of input index `i` in output `o`, before the span's weights are normalized to sum to 1.
  TENSOR_HOST_DEVICE double weight(std::int64_t o, std::int64_t i) const {
    if (window_mode < WindowMode::Linear) return 1;
    if (window_mode > WindowMode::Cubic)
      return evaluate_filter(std::abs(static_cast<double>(i) + 0.5 - get_edge_coordinate(o)) / (scale > 1 ? scale : 1));
    // Out-of-bounds taps are clamped to the edge.
    const std::int64_t half_width = window_mode == WindowMode::Linear ? 1 : 2,
                       lowest = floor_to_int(get_center_coordinate(o)) + 1 - half_width;
    double total = 0;
    for (std::int64_t tap = lowest; tap < lowest + 2 * half_width; ++tap)
      total +=
          clamp_index(tap) == i ? evaluate_filter(std::abs(static_cast<double>(tap) - get_center_coordinate(o))) : 0;
    return total;
  }

 private:
  TENSOR_HOST_DEVICE static std::int64_t floor_to_int(double x) { return static_cast<std::int64_t>(std::floor(x)); }
  TENSOR_HOST_DEVICE std::int64_t clamp_index(std::int64_t i) const { return i < 0 ? 0 : i < size ? i : size - 1; }

  TENSOR_HOST_DEVICE Span make_clamped_span(std::int64_t begin, std::int64_t end) const {
    const std::int64_t count = clamp_index(end - 1) + 1 - clamp_index(begin);
    return {clamp_index(begin), count, count};
  }

  TENSOR_HOST_DEVICE Span make_sliding_span(std::int64_t start) const {
    const std::int64_t last = start + (kernel - 1) * dilation;
    if (start >= 0 && last < size) return {start, kernel, kernel};
    const std::int64_t first = start >= 0 ? start : start + (dilation - 1 - start) / dilation * dilation;
    const std::int64_t count = first < size ? (clamp_index(last) - first) / dilation + 1 : 0;
    return {clamp_index(first), count,
            counts_padding ? (last < size + padding ? kernel : size + padding - start) : count};
  }

  /// Returns (`o` + `shift`) * `scale`, truncated.
  TENSOR_HOST_DEVICE std::int64_t scale_index(std::int64_t o, double shift) const {
    if (!computes_indices_in_float) return static_cast<std::int64_t>((static_cast<double>(o) + shift) * scale);
    const lane::Vec<float, 1> coordinate = static_cast<double>(o) + shift;
    return static_cast<std::int64_t>((coordinate * scale).raw);
  }

  /// The input coordinate of output `o`, measured from the first element's edge, and from its center.
  TENSOR_HOST_DEVICE double get_edge_coordinate(std::int64_t o) const { return (static_cast<double>(o) + 0.5) * scale; }
  TENSOR_HOST_DEVICE double get_center_coordinate(std::int64_t o) const {
    return aligns_corners ? static_cast<double>(o) * scale : get_edge_coordinate(o) - 0.5;
  }

  TENSOR_HOST_DEVICE double get_radius() const {
    return (window_mode == WindowMode::Lanczos            ? 3
            : window_mode == WindowMode::AntialiasedCubic ? 2
                                                          : 1) *
           (scale > 1 ? scale : 1);
  }

  TENSOR_HOST_DEVICE double evaluate_filter(double x) const {
    if (window_mode == WindowMode::Linear || window_mode == WindowMode::AntialiasedLinear) return x < 1 ? 1 - x : 0;
    if (window_mode == WindowMode::Lanczos) {
      const double angle = std::numbers::pi * x;
      return x == 0 ? 1 : x < 3 ? 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle) : 0;
    }
    const double a = window_mode == WindowMode::Cubic ? -0.75 : -0.5;
    return x < 1 ? evaluate_cubic_inner(x, a) : x < 2 ? evaluate_cubic_outer(x, a) : 0;
  }
};

enum class WindowReduction : std::uint8_t { Maximum, IndexedMaximum, Average, Weighted };

/// The partial result of a window. Only IndexedMaximum uses `row` (flattened over depth and height) and `column`.
template <WindowReduction Kind, class V>
struct WindowPartial {
  using T = typename V::value_type;
  using Indices = lane::SignedLike<V>;
  V value;
  Indices row, column;

  /// Returns the result for a window that is entirely in the padding.
  TENSOR_LANE static WindowPartial empty() {
    if constexpr (Kind > WindowReduction::IndexedMaximum)
      return {0, 0, 0};
    else
      return {std::is_floating_point_v<T> ? -V::infinity() : V::sign_bit(), 0, 0};
  }

  TENSOR_LANE static WindowPartial from_first_tap(WindowPartial tap, [[maybe_unused]] V weight) {
    if constexpr (Kind == WindowReduction::Weighted) tap.value *= weight;
    return tap;
  }

  /// Accumulates `tap`. As in PyTorch, ties return the first element, and NaNs the last. Unless `InOrder`, taps arrive
  /// in index order only within a row.
  template <bool InOrder>
  TENSOR_LANE WindowPartial accumulate_tap(WindowPartial tap, [[maybe_unused]] V weight) const {
    if constexpr (Kind == WindowReduction::Maximum) {
      return {lane::maximum(value, tap.value), 0, 0};
    } else if constexpr (Kind != WindowReduction::IndexedMaximum) {
      return {Kind == WindowReduction::Average ? value + tap.value : lane::fma(tap.value, weight, value), 0, 0};
    } else if constexpr (InOrder) {
      return replace_where((tap.value > value) | lane::isnan(tap.value), tap);
    } else {
      const auto is_earlier = tap.row < row;
      const WindowPartial first = replace_where(is_earlier, tap), second = tap.replace_where(is_earlier, *this);
      return first.template accumulate_tap<true>(second, weight);
    }
  }

  template <class Mask>
  TENSOR_LANE WindowPartial replace_where(Mask mask, WindowPartial other) const {
    return {lane::select(mask, other.value, value), lane::select(mask, other.row, row),
            lane::select(mask, other.column, column)};
  }

  TENSOR_LANE V finish([[maybe_unused]] V divisor) const {
    if constexpr (Kind != WindowReduction::Average)
      return value;
    else if constexpr (std::is_floating_point_v<T>)
      return value / divisor;
    else
      return lane::apply_per_lane(
          [](T sum, T count) { return count == -1  ? (-lane::Vec<T, 1>(sum)).raw
                                      : count == 0 ? 0
                                                   : sum / count; },
          value, divisor);
  }
};

/// The input and the results are non-empty and contiguous, with the shape (planes, depth, height, width, `inner`). T
/// has 4 or 8 bytes.
template <WindowReduction Kind, class T>
struct WindowJob {
  const T* input;
  T* out;
  /// Flat indices into (depth, height, width).
  std::int64_t* indices;
  std::int64_t planes, inner;
  WindowAxis axes[3];
  /// If nonzero, overrides the divisor of an average.
  std::int64_t divisor;
};

}  // namespace tensor::detail::inline TENSOR_ISA
