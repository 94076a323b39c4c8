// The ops on quantized tensors that need no packed weight, and their methods.
#pragma once

#include "tensor/ops/nn/pooling.hpp"
#include "tensor/quantized/quantized_tensor.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns a quantized tensor with `levels` and the scheme of `x`.
template <class X, class Levels>
auto replace_levels(const X& x, const Levels& levels) {
  return QuantizedTensor<ValueOf<X>, PerTensor, BackendOf<X>>(levels, get_per_tensor_scheme(x));
}

/// Row kernel for max pooling of a contiguous channels-last image. Unlike the window engine, it does not widen bytes.
template <class T>
struct QuantizedMaxPoolKernel {
  const T* image;
  T* out;
  WindowAxis height_axis, width_axis;
  std::int64_t channels;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t output_row,
                                                         const ThreadGroupType& thread_group) const {
    const Span rows = height_axis.span(output_row % height_axis.outputs, 0);
    const std::int64_t pitch = width_axis.size * channels, row_step = height_axis.dilation * pitch,
                       step = width_axis.dilation * channels;
    const T* const top = image + (output_row / height_axis.outputs * height_axis.size + rows.first) * pitch;
    for (std::int64_t o = 0; o < width_axis.outputs; ++o) {
      const Span columns = width_axis.span(o, 0);
      const T* const corner = top + columns.first * channels;
      lane::for_each_chunk<N>(
          channels,
          [&](auto piece) {
            lane::Vec<T, N> max_level(kMinLevel<T>);
            for (std::int64_t i = 0; i < rows.count; ++i) {
              for (std::int64_t j = 0; j < columns.count; ++j)
                max_level = lane::max_lanes(max_level, piece.load(corner + i * row_step + j * step));
            }
            piece.store(out + (output_row * width_axis.outputs + o) * channels, max_level);
          },
          thread_group);
    }
  }
};

template <class T, class Backend>
Tensor<T, Backend> max_pool_levels(const Tensor<T, Backend>& x, WindowShape shape) {
  if (x.dim() != 4 || x.size(1) < 8 || x.has_names() || !x.is_contiguous(MemoryFormat::ChannelsLast))
    return run_pooling<WindowReduction::Maximum>(x, shape);
  const auto out = new_empty(x, {x.size(0), x.size(1), shape[0].outputs, shape[1].outputs}, MemoryFormat::ChannelsLast);
  Engine<Backend>::template for_each_row<T>(
      x.size(0) * out.size(2), out.size(3) * (32 + x.size(1) / 8),
      QuantizedMaxPoolKernel<T>{x.data_ptr(), out.data_ptr(), shape[0], shape[1], x.size(1)},
      TensorAccessList{shape.op_name, {out}, {x}});
  return out;
}

/// Applies the average pooling `pool` to the levels minus the zero point, so that zero padding represents 0.
template <class X, class Pool>
auto average_pool_levels(const X& x, const Pool& pool) {
  using T = ValueOf<X>;
  const auto zero_point = static_cast<LevelFloat<T>>(q_zero_point(x));
  const auto centered_levels = pool(to(x.levels(), Dtype<LevelFloat<T>>()) - zero_point);
  return replace_levels(x, to(elementwise(ToLevel<T>(), centered_levels, zero_point), Dtype<T>()));
}

}  // namespace detail::inline TENSOR_ISA

namespace quantized::inline TENSOR_ISA {

/// The result has the dtype of `qa`.
template <Quantized A, Quantized B>
auto add(const A& qa, const B& qb, double scale, Index zero_point) {
  using T = detail::ValueOf<A>;
  return detail::quantize_with_scheme<T>(dequantize(qa) + dequantize(qb),
                                         detail::make_per_tensor_scheme<T>(scale, zero_point, "quantized.add"));
}

/// Quantizes the sum with the scheme of `out`.
template <Quantized Out, Quantized A, Quantized B>
Out add_out(const Out& out, const A& qa, const B& qb) {
  auto levels = out.levels();
  detail::write_in_place(
      levels, detail::quantize_to_levels<detail::ValueOf<Out>>(dequantize(qa) + dequantize(qb), out.qscheme()),
      "quantized.add_out");
  return out;
}

}  // namespace quantized::inline TENSOR_ISA

inline namespace TENSOR_ISA {

template <Quantized X>
auto relu(const X& input) {
  return detail::replace_levels(input, clamp_min(input.levels(), q_zero_point(input)));
}

template <Quantized X>
auto quantized_max_pool2d(const X& input, const Extents& kernel_size, const Extents& stride = {},
                          const Extents& padding = 0, const Extents& dilation = 1, Flag ceil_mode = false) {
  const auto levels = input.levels();
  const auto windows = detail::make_sliding_windows(levels.handle(), 2, kernel_size, stride, padding, dilation,
                                                    ceil_mode, "quantized_max_pool2d");
  return detail::replace_levels(input, detail::max_pool_levels(levels, windows));
}

template <Quantized X>
auto max_pool2d(const X& input, const Extents& kernel_size, const Extents& stride = {}, const Extents& padding = 0,
                const Extents& dilation = 1, Flag ceil_mode = false) {
  return quantized_max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode);
}

template <Quantized X>
auto avg_pool2d(const X& input, const Extents& kernel_size, const Extents& stride = {}, const Extents& padding = 0,
                Flag ceil_mode = false, Flag count_include_pad = true, Bound divisor_override = {}) {
  return detail::average_pool_levels(input, [&](const auto& centered_levels) {
    return avg_pool2d(centered_levels, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override);
  });
}

template <Quantized X>
auto adaptive_avg_pool2d(const X& input, const Extents& output_size) {
  return detail::average_pool_levels(
      input, [&](const auto& centered_levels) { return adaptive_avg_pool2d(centered_levels, output_size); });
}

/// Converts `input` to another device or memory format.
template <Quantized X, detail::Option... O>
auto to(const X& input, O... options) {
  static_assert(!(detail::kIsDtype<O> || ...), "tensor: to() cannot change a quantized dtype; call dequantize().");
  const auto levels = to(input.levels(), options...);
  if constexpr (X::is_per_channel) {
    const auto& [scales, zero_points, axis] = input.qscheme();
    return QuantizedTensor(levels, PerChannel<decltype(levels.device())>{to(scales, levels.device()),
                                                                         to(zero_points, levels.device()), axis});
  } else {
    return QuantizedTensor(levels, input.qscheme());
  }
}

template <Quantized X>
X clone(const X& input) {
  return {clone(input.levels()), input.qscheme()};
}

// The views and copies that preserve the levels.
#define TENSOR_QUANTIZED_VIEWS(VIEW) \
  VIEW(reshape, Shape)               \
  VIEW(view, Shape)                  \
  VIEW(permute, Dims)                \
  VIEW(flatten, Dim)                 \
  VIEW(transpose, Dim)               \
  VIEW(select, Dim)                  \
  VIEW(slice, Dim)                   \
  VIEW(squeeze, Dims)                \
  VIEW(unsqueeze, Dim)               \
  VIEW(contiguous, MemoryFormat)

#define TENSOR_QUANTIZED_VIEW(name, First)                                           \
  template <Quantized X>                                                             \
  auto name(const X& input) {                                                        \
    return detail::replace_levels(input, name(input.levels()));                      \
  }                                                                                  \
  template <Quantized X, class... A>                                                 \
  auto name(const X& input, const First& first, const A&... arguments) {             \
    return detail::replace_levels(input, name(input.levels(), first, arguments...)); \
  }
TENSOR_QUANTIZED_VIEWS(TENSOR_QUANTIZED_VIEW)
#undef TENSOR_QUANTIZED_VIEW

}  // namespace TENSOR_ISA

#define TENSOR_QUANTIZED_VIEW_METHOD(name, First)                                                  \
  TENSOR_READING_METHOD((), name, (), ())                                                          \
  TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), name, (const First& first, const A&... arguments), \
                        (, first, arguments...))

template <class Self>
class detail::QuantizedMethods {
 public:
  // clang-format off
  TENSOR_PASSING_METHOD(dequantize)
  TENSOR_PASSING_METHOD(int_repr)
  TENSOR_PASSING_METHOD(q_scale)
  TENSOR_PASSING_METHOD(q_zero_point)
  TENSOR_PASSING_METHOD(q_per_channel_scales)
  TENSOR_PASSING_METHOD(q_per_channel_zero_points)
  TENSOR_PASSING_METHOD(q_per_channel_axis)
  TENSOR_PASSING_METHOD(relu)
  TENSOR_PASSING_METHOD(to)
  TENSOR_PASSING_METHOD(clone)
  TENSOR_QUANTIZED_VIEWS(TENSOR_QUANTIZED_VIEW_METHOD)
  // clang-format on
};

#undef TENSOR_QUANTIZED_VIEW_METHOD
#undef TENSOR_QUANTIZED_VIEWS

}  // namespace tensor
