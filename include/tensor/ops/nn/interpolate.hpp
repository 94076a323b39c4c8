// interpolate, implemented on the window engine.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "tensor/ops/nn/pooling.hpp"

namespace tensor {

enum class InterpolationMode : std::uint8_t {
  Nearest,
  NearestExact,
  Area,
  Linear,
  Bilinear,
  Trilinear,
  Bicubic,
  Lanczos
};

namespace detail::inline TENSOR_ISA {

inline WindowMode choose_window_mode(InterpolationMode mode, int rank, std::optional<bool> align_corners,
                                     bool antialias) {
  using enum InterpolationMode;
  constexpr std::string_view kOpName = "interpolate";
  const int required_rank = mode == Linear ? 1 : mode == Trilinear ? 3 : 2;
  if (rank < 1 || rank > 3) throw_error(kOpName, "expected input with 3 to 5 dimensions, got ", rank + 2);
  if (mode >= Linear && rank != required_rank)
    throw_error(kOpName, "expected input with ", required_rank + 2, " dimensions for this mode, got ", rank + 2);
  if (mode < Linear && align_corners)
    throw_error(kOpName, "align_corners is not supported with mode nearest, nearest-exact or area");
  if (antialias && (mode < Linear || rank != 2))
    throw_error(kOpName, "antialias requires mode bilinear, bicubic or lanczos");
  if (mode == Lanczos && !antialias) throw_error(kOpName, "mode lanczos requires antialias");
  if (mode == Lanczos && align_corners == true) throw_error(kOpName, "mode lanczos does not support align_corners");
  switch (mode) {
    case Nearest: return WindowMode::Nearest;
    case NearestExact: return WindowMode::NearestExact;
    case Area: return WindowMode::Adaptive;
    case Lanczos: return WindowMode::Lanczos;
    case Bicubic: return antialias ? WindowMode::AntialiasedCubic : WindowMode::Cubic;
    default: return antialias ? WindowMode::AntialiasedLinear : WindowMode::Linear;
  }
}

TENSOR_OUTLINE WindowShape make_resize_windows(const View& input, const Extents& size, const Ratios& scale_factor,
                                               WindowMode axis_mode, bool align_corners, bool recompute_scale_factor) {
  constexpr std::string_view kOpName = "interpolate";
  const int rank = input.rank - 2;
  WindowShape shape(input, rank, axis_mode, kOpName);
  if (size.empty() == scale_factor.empty()) throw_error(kOpName, "expected exactly one of size and scale_factor");
  if (recompute_scale_factor && !size.empty()) throw_error(kOpName, "recompute_scale_factor requires scale_factor");
  for (int d = 0; d < rank; ++d) {
    WindowAxis& axis = shape[d];
    const double factor = size.empty() ? scale_factor.get_checked(d, rank, 0, "scale_factor", kOpName) : 0;
    const auto input_size = static_cast<double>(axis.size);
    if (input_size * factor > 0x1p62)
      throw_error(kOpName, "output size must be at most 2^62, got ", axis.size, " * scale_factor ", factor);
    axis.outputs =
        size.empty() ? static_cast<std::int64_t>(input_size * factor) : size.get_checked(d, rank, 1, "size", kOpName);
    if (axis.outputs < 1)
      throw_error(kOpName, "output size must be at least 1, got floor(", axis.size, " * scale_factor ", factor,
                  ") = 0 in dimension ", 2 + d);
    const auto output_size = static_cast<double>(axis.outputs);
    // As in PyTorch, these output sizes override scale_factor.
    const bool is_integer_ratio =
        (axis.outputs == axis.size && axis_mode != WindowMode::Cubic && axis_mode != WindowMode::NearestExact) ||
        (axis.outputs == 2 * axis.size && axis_mode == WindowMode::Nearest);
    axis.scale = align_corners ? (axis.outputs > 1 ? (input_size - 1) / (output_size - 1) : 0)
                 : factor != 0 && !recompute_scale_factor && !is_integer_ratio ? 1 / factor
                                                                               : input_size / output_size;
    axis.aligns_corners = align_corners;
    axis.computes_indices_in_float = max_int64(axis.size, axis.outputs) < WindowAxis::kMaxFloatIndexSize;
    // A dimension whose size is unchanged is copied, so an infinity does not propagate to its neighbors.
    if (axis.outputs == axis.size && axis.scale == 1) axis.window_mode = WindowMode::Sliding;
  }
  return shape;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Resizes the spatial dimensions to `size` or by `scale_factor`. Integer results are rounded and clamped to the range
/// of their dtype.
template <TensorLike X>
auto interpolate(const X& input, const Extents& size, const Ratios& scale_factor = {},
                 InterpolationMode mode = InterpolationMode::Nearest, std::optional<bool> align_corners = {},
                 std::optional<bool> recompute_scale_factor = {}, Flag antialias = false) {
  using namespace detail;
  using T = ValueOf<X>;
  static_assert(kIsFloating<T> || (kIsInteger<T> && sizeof(T) <= 2), TENSOR_UNSUPPORTED_DTYPE(interpolate));
  const WindowMode axis_mode = choose_window_mode(mode, static_cast<int>(input.dim()) - 2, align_corners, antialias);
  const WindowShape shape = make_resize_windows(input.get_shape_view(), size, scale_factor, axis_mode,
                                                align_corners.value_or(false), recompute_scale_factor.value_or(false));
  const auto x = to_compute_tensor<std::conditional_t<kIsFloating<T>, MathType<T>, float>>(input, shape.op_name);
  // The nearest modes have one tap per window, so the maximum copies it.
  auto result = axis_mode == WindowMode::Adaptive ? reduce_windows<WindowReduction::Average>(x, shape).values
                : axis_mode < WindowMode::Linear  ? reduce_windows<WindowReduction::Maximum>(x, shape).values
                                                  : reduce_windows<WindowReduction::Weighted>(x, shape).values;
  if constexpr (kIsFloating<T>)
    return to_result_type(std::move(result), input);
  else
    return to_result_type(
        clone(to(clamp(round(result), std::numeric_limits<T>::min(), std::numeric_limits<T>::max()), Dtype<T>())),
        input);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
