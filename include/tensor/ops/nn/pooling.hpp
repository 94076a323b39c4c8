// Pooling in one to three dimensions, implemented on the window engine.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "tensor/ops/indexing/scatter.hpp"
#include "tensor/ops/nn/arguments.hpp"
#include "tensor/ops/random/sampling.hpp"
#include "tensor/plan/window.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// The window geometry of the last `rank` dimensions.
struct WindowShape {
  std::string_view op_name;
  int rank;
  bool is_batched;
  WindowAxis axes[3];
  std::int64_t divisor = 0;

  WindowShape(const View& input, int spatial_rank, WindowMode axis_mode, std::string_view name)
      : op_name(name), rank(spatial_rank), is_batched(has_batch(input, rank, op_name)) {
    for (int d = 0; d < rank; ++d) {
      (*this)[d].window_mode = axis_mode;
      (*this)[d].size = input.sizes()[input.rank - rank + d];
      if ((*this)[d].size == 0)
        throw_error(op_name, "expected non-empty spatial dimensions, got input of shape ", input.size_list());
    }
  }
  WindowAxis& operator[](int d) { return axes[3 - rank + d]; }

  /// Returns whether one window covers all spatial dimensions and has no divisor override, so a reduction computes it.
  bool is_global() const {
    for (const WindowAxis& axis : axes) {
      const bool covers_axis = axis.window_mode == WindowMode::Adaptive ||
                               (axis.window_mode == WindowMode::Sliding && axis.kernel == axis.size &&
                                axis.padding == 0 && axis.dilation == 1);
      if (axis.outputs != 1 || !covers_axis) return false;
    }
    return divisor == 0;
  }
};

TENSOR_OUTLINE WindowShape make_sliding_windows(const View& input, int rank, const Extents& kernel_size,
                                                const Extents& stride, const Extents& padding, const Extents& dilation,
                                                bool ceil_mode, std::string_view op_name) {
  WindowShape shape(input, rank, WindowMode::Sliding, op_name);
  if (input.sizes()[input.rank - rank - 1] == 0)
    throw_error(op_name, "expected at least 1 channel, got input of shape ", input.size_list());
  for (int d = 0; d < rank; ++d) {
    WindowAxis& axis = shape[d];
    axis.kernel = kernel_size.get_checked(d, rank, 1, "kernel_size", op_name);
    axis.stride = stride.get_checked(d, rank, 1, "stride", op_name, axis.kernel);
    axis.padding = padding.get_checked(d, rank, 0, "padding", op_name);
    axis.dilation = dilation.get_checked(d, rank, 1, "dilation", op_name);
    const std::int64_t window_size = (axis.kernel - 1) * axis.dilation + 1;
    if (axis.padding > window_size / 2)
      throw_error(op_name, "expected padding <= half of the dilated kernel size ", window_size, ", got ", axis.padding);
    const std::int64_t last_window_start =
        axis.size + 2 * axis.padding - window_size + (ceil_mode ? axis.stride - 1 : 0);
    if (last_window_start < 0)
      throw_error(op_name, "input of shape ", input.size_list(), " is too small for a window of ", window_size,
                  " in dimension ", input.rank - rank + d);
    // No window starts in the trailing padding.
    axis.outputs = min_int64(last_window_start / axis.stride + 1, ceil_div(axis.size + axis.padding, axis.stride));
  }
  return shape;
}

TENSOR_OUTLINE WindowShape make_adaptive_windows(const View& input, int rank, const Extents& output_size,
                                                 std::string_view op_name) {
  WindowShape shape(input, rank, WindowMode::Adaptive, op_name);
  if (output_size.empty()) throw_error(op_name, "expected a non-empty output_size");
  for (int d = 0; d < rank; ++d)
    shape[d].outputs = output_size.get_checked(d, rank, 0, "output_size", op_name, shape[d].size);
  return shape;
}

/// The result's indices are empty unless `Kind` is IndexedMaximum. The result is channels-last if `input` is.
template <WindowReduction Kind, class T, class Backend>
TENSOR_OUTLINE ValuesIndices<T, Backend> reduce_windows(const Tensor<T, Backend>& input, const WindowShape& shape) {
  const int first = static_cast<int>(input.dim()) - shape.rank;
  const bool keeps_format = shape.is_batched && shape.axes[2].window_mode != WindowMode::Fractional;
  const MemoryFormat format = keeps_format ? suggest_memory_format(input.handle()) : MemoryFormat::Contiguous;
  Shape sizes = input.sizes(), dims;
  for (int d = 0; d < shape.rank; ++d)
    sizes[first + d] = shape.axes[3 - shape.rank + d].outputs, dims.push_back(first + d);
  if constexpr (Kind == WindowReduction::Maximum) {
    if (shape.is_global()) return {amax(input, dims, true), {}};
  } else if constexpr (Kind == WindowReduction::Average && kIsFloating<T>) {
    if (shape.is_global()) return {mean(input, dims, true), {}};
  }
  ValuesIndices<T, Backend> result{create_on_same_device(shape.op_name, input, sizes, format), {}};
  if (Kind == WindowReduction::IndexedMaximum)
    result.indices = create_on_same_device(shape.op_name, input, sizes, format, kInt64);
  if (result.values.numel() == 0) return result;
  const auto x = contiguous(input, format);
  const std::int64_t channels = sizes[first - 1], inner = format == MemoryFormat::Contiguous ? 1 : channels;
  Engine<Backend>::run_window_op(WindowJob<Kind, T>{x.data_ptr(),
                                                    result.values.data_ptr(),
                                                    result.indices.data_ptr(),
                                                    (shape.is_batched ? sizes[0] : 1) * channels / inner,
                                                    inner,
                                                    {shape.axes[0], shape.axes[1], shape.axes[2]},
                                                    shape.divisor},
                                 TensorAccessList{shape.op_name, {result.values, result.indices}, {x}});
  return result;
}

template <WindowReduction Kind, class X>
auto run_pooling(const X& input, const WindowShape& shape) {
  using Input = ValueOf<X>;
  static_assert(!kIsComplex<Input> && !std::is_same_v<Input, std::uint64_t>,
                "tensor: pooling does not support this dtype; convert it with to(dtype).");
  constexpr bool kUsesInt64 =
      kIsInteger<Input> && (Kind == WindowReduction::Average || std::is_same_v<Input, std::uint32_t>);
  using T = std::conditional_t<kUsesInt64, std::int64_t, std::conditional_t<kIsBool<Input>, float, ProductType<Input>>>;
  auto [values, indices] = reduce_windows<Kind>(to_compute_tensor<T>(input, shape.op_name), shape);
  if constexpr (Kind == WindowReduction::IndexedMaximum) {
    return ValuesIndices<Input, BackendOf<X>>{to_result_type(std::move(values), input),
                                              cast_result_with_names<std::int64_t>(std::move(indices), input)};
  } else {
    return to_result_type(std::move(values), input);
  }
}

template <class X>
auto run_average_pooling(const X& input, WindowShape shape, bool count_include_pad, Bound divisor_override) {
  if (divisor_override == 0) throw_error(shape.op_name, "expected a nonzero divisor_override, got 0");
  for (WindowAxis& axis : shape.axes) axis.counts_padding = count_include_pad;
  shape.divisor = divisor_override.value_or(0);
  return run_pooling<WindowReduction::Average>(input, shape);
}

template <WindowReduction Kind, class X>
auto run_fractional_pooling(const X& input, int rank, const Extents& kernel_size, const Extents& output_size,
                            const Ratios& output_ratio, const OptionalTensor<double, BackendOf<X>>& random_samples,
                            const Generator& generator, std::string_view op_name) {
  WindowShape shape(input.get_shape_view(), rank, WindowMode::Fractional, op_name);
  if (output_size.empty() == output_ratio.empty())
    throw_error(op_name, "expected exactly one of output_size and output_ratio");
  const Shape planes{shape.is_batched ? input.size(0) : 1, input.size(-rank - 1), rank};
  const auto raw_samples = random_samples
                               ? *random_samples.get_checked(planes, "_random_samples", op_name)
                               : uniform_(create_on_same_device(op_name, input, planes, kFloat64), 0, 1, generator);
  check_parameter(abs(raw_samples) <= 1000, "expected _random_samples in [-1000, 1000]", op_name);
  const auto samples = contiguous(permute(raw_samples, {2, 0, 1}));
  for (int d = 0; d < rank; ++d) {
    WindowAxis& axis = shape[d];
    axis.kernel = kernel_size.get_checked(d, rank, 1, "kernel_size", op_name);
    axis.outputs = output_size.empty()
                       ? static_cast<std::int64_t>(static_cast<double>(axis.size) *
                                                   output_ratio.get_checked(d, rank, 0, "output_ratio", op_name))
                       : output_size.get_checked(d, rank, 1, "output_size", op_name);
    if (axis.outputs < 1 || axis.outputs + axis.kernel - 1 > axis.size)
      throw_error(op_name,
                  "expected an output size in [1, input size - kernel_size + 1 = ", axis.size - axis.kernel + 1,
                  "], got ", axis.outputs);
    axis.scale = static_cast<double>(axis.size - axis.kernel) / static_cast<double>(max_int64(axis.outputs - 1, 1));
    axis.computes_indices_in_float = sizeof(ValueOf<X>) < 8 && axis.size < WindowAxis::kMaxFloatIndexSize;
    // In two dimensions, PyTorch stores the sample for the width first.
    axis.samples = samples.data_ptr() + (rank == 2 ? 1 - d : d) * planes[0] * planes[1];
  }
  return run_pooling<Kind>(input, shape);
}

template <class X, class I>
auto run_max_unpool(const X& input, const I& indices, int rank, const Extents& kernel_size, const Extents& stride,
                    const Extents& padding, const Extents& output_size, std::string_view op_name) {
  WindowShape shape(input.get_shape_view(), rank, WindowMode::Sliding, op_name);
  check_same_shape(input.get_shape_view(), indices.get_shape_view(), op_name);
  const int first = shape.is_batched ? 2 : 1, leading_dim_count = output_size.size() > rank ? first : 0;
  Shape sizes = input.sizes();
  for (int d = 0; d < rank; ++d) {
    const std::int64_t kernel = kernel_size.get_checked(d, rank, 1, "kernel_size", op_name);
    const std::int64_t step = stride.get_checked(d, rank, 1, "stride", op_name, kernel);
    const std::int64_t default_size =
        (shape[d].size - 1) * step + kernel - 2 * padding.get_checked(d, rank, 0, "padding", op_name);
    sizes[first + d] = output_size.get_checked(leading_dim_count + d, leading_dim_count + rank, 0, "output_size",
                                               op_name, default_size);
    if (std::abs(sizes[first + d] - default_size) >= step)
      throw_error(op_name, "expected output_size to differ from ", default_size, " by less than stride ", step,
                  ", got ", sizes[first + d]);
  }
  const auto x = to_compute_tensor<ValueOf<X>>(input, op_name);
  const auto flat_indices = to_int64_indices(indices, op_name);
  const auto result = zero_(create_on_same_device(op_name, x, sizes)), planes = flatten(result, first);
  check_index_range(flat_indices, planes.size(-1), op_name);
  scatter_(planes, -1, flatten(flat_indices, first), flatten(x, first));
  return to_result_type(
      contiguous(result, shape.is_batched ? suggest_memory_format(x.handle()) : MemoryFormat::Contiguous), input);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// Each max pool also has a `_with_indices` form, whose indices are flat over the pooled dimensions. An omitted stride
// defaults to kernel_size, and an omitted element of an adaptive output_size defaults to the input size.
#define TENSOR_MAX_POOLS(rank, suffix, Kind)                                                                          \
  template <TensorLike X>                                                                                             \
  auto max_pool##rank##suffix(const X& input, const Extents& kernel_size, const Extents& stride = {},                 \
                              const Extents& padding = 0, const Extents& dilation = 1, Flag ceil_mode = false) {      \
    return detail::run_pooling<detail::WindowReduction::Kind>(                                                        \
        input, detail::make_sliding_windows(input.get_shape_view(), rank, kernel_size, stride, padding, dilation,     \
                                            ceil_mode, "max_pool" #rank #suffix));                                    \
  }                                                                                                                   \
  template <TensorLike X>                                                                                             \
  auto adaptive_max_pool##rank##suffix(const X& input, const Extents& output_size) {                                  \
    return detail::run_pooling<detail::WindowReduction::Kind>(                                                        \
        input,                                                                                                        \
        detail::make_adaptive_windows(input.get_shape_view(), rank, output_size, "adaptive_max_pool" #rank #suffix)); \
  }

#define TENSOR_POOLS(rank)                                                                                             \
  TENSOR_MAX_POOLS(rank, d, Maximum)                                                                                   \
  TENSOR_MAX_POOLS(rank, d_with_indices, IndexedMaximum)                                                               \
  template <TensorLike X>                                                                                              \
  auto avg_pool##rank##d(const X& input, const Extents& kernel_size, const Extents& stride = {},                       \
                         const Extents& padding = 0, Flag ceil_mode = false, Flag count_include_pad = true,            \
                         Bound divisor_override = {}) {                                                                \
    return detail::run_average_pooling(input,                                                                          \
                                       detail::make_sliding_windows(input.get_shape_view(), rank, kernel_size, stride, \
                                                                    padding, 1, ceil_mode, "avg_pool" #rank "d"),      \
                                       count_include_pad, divisor_override);                                           \
  }                                                                                                                    \
  template <TensorLike Out, TensorLike X, class... A>                                                                  \
  Out avg_pool##rank##d_out(Out&& out, const X& input, const Extents& kernel_size, const Extents& stride = {},         \
                            const Extents& padding = 0, const A&... rest) {                                            \
    detail::move_out(out, avg_pool##rank##d(input, kernel_size, stride, padding, rest...), "avg_pool" #rank "d_out");  \
    return static_cast<Out&&>(out);                                                                                    \
  }                                                                                                                    \
  template <TensorLike X>                                                                                              \
  auto adaptive_avg_pool##rank##d(const X& input, const Extents& output_size) {                                        \
    return detail::run_pooling<detail::WindowReduction::Average>(                                                      \
        input,                                                                                                         \
        detail::make_adaptive_windows(input.get_shape_view(), rank, output_size, "adaptive_avg_pool" #rank "d"));      \
  }                                                                                                                    \
  template <TensorLike X, TensorLike I>                                                                                \
  auto max_unpool##rank##d(const X& input, const I& indices, const Extents& kernel_size, const Extents& stride = {},   \
                           const Extents& padding = 0, const Extents& output_size = {}) {                              \
    return detail::run_max_unpool(input, indices, rank, kernel_size, stride, padding, output_size,                     \
                                  "max_unpool" #rank "d");                                                             \
  }

#define TENSOR_FRACTIONAL_POOL(rank, suffix, Kind)                                                                \
  template <TensorLike X>                                                                                         \
  auto fractional_max_pool##rank##suffix(                                                                         \
      const X& input, const Extents& kernel_size, const Extents& output_size, const Ratios& output_ratio = {},    \
      const detail::OptionalTensor<double, detail::BackendOf<X>>& random_samples = {},                            \
      const Generator& generator = default_generator()) {                                                         \
    return detail::run_fractional_pooling<detail::WindowReduction::Kind>(input, rank, kernel_size, output_size,   \
                                                                         output_ratio, random_samples, generator, \
                                                                         "fractional_max_pool" #rank #suffix);    \
  }

TENSOR_POOLS(1)
TENSOR_POOLS(2)
TENSOR_POOLS(3)
TENSOR_FRACTIONAL_POOL(2, d, Maximum)
TENSOR_FRACTIONAL_POOL(3, d, Maximum)
TENSOR_FRACTIONAL_POOL(2, d_with_indices, IndexedMaximum)
TENSOR_FRACTIONAL_POOL(3, d_with_indices, IndexedMaximum)
#undef TENSOR_MAX_POOLS
#undef TENSOR_POOLS
#undef TENSOR_FRACTIONAL_POOL

}  // namespace TENSOR_ISA
}  // namespace tensor
