// The gradients of the normalizations, softmax and gelu.
#pragma once

#include <array>
#include <cstdint>
#include <numbers>

#include "tensor/ops/nn/norms.hpp"
#include "tensor/ops/pointwise/elementwise.hpp"

namespace tensor {
namespace ops::inline TENSOR_ISA {

struct GeluBackward {
  static constexpr Description description{
      .name = "gelu_backward",
      .summary = "grad_output times the derivative of gelu at input",
      .arguments = {"grad_output", "input", Argument("approximate", Role::Setting).with_choices("none tanh")},
      .accepts = kFloatTypes,
      .cost = 50};
  template <class V>
  TENSOR_LANE static V apply(V grad, V x, int approximate) {
    return Gelu::derivative<0>(grad, x, x, approximate);
  }
};

}  // namespace ops::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Members that were not requested are empty.
template <class T, class Backend = Cpu>
struct BatchNormSums {
  Tensor<T, Backend> sum_dy, sum_dy_xmu, grad_weight, grad_bias;
};

}  // namespace TENSOR_ISA

namespace detail::inline TENSOR_ISA {

/// The gradient of softmax or log_softmax. `total` is the sum of `compute_term` along the softmax dimension.
template <bool Log>
struct SoftmaxGradient {
  template <class V>
  TENSOR_LANE static V compute_term(V grad, V y) {
    return Log ? grad : grad * y;
  }
  template <class V>
  TENSOR_LANE V operator()(V grad, V y, V total) const {
    return Log ? grad - lane::exp(y) * total : (grad - total) * y;
  }
};

/// Row kernel for SoftmaxGradient on contiguous rows. Both passes over a row run while it is in cache.
template <bool Log, class T>
struct SoftmaxGradientRows {
  const T *grads, *outputs;
  T* out;
  std::int64_t length;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    const T *const grad = grads + row * length, *const y = outputs + row * length;
    const lane::Vec<T, N> total = thread_group.reduce_sum(lane::reduce_sum(lane::sum_chunks<lane::Vec<T, N>>(
        length, [=](auto piece) { return SoftmaxGradient<Log>::compute_term(piece.load(grad), piece.load(y)); },
        thread_group)));
    lane::for_each_chunk<N>(
        length,
        [=, to = out + row * length](auto piece) {
          piece.store(to, SoftmaxGradient<Log>()(piece.load(grad), piece.load(y), total));
        },
        thread_group);
  }
};

template <bool Log, class T, class Backend>
TENSOR_OUTLINE Tensor<T, Backend> compute_softmax_gradient(const Tensor<T, Backend>& grad, const Tensor<T, Backend>& y,
                                                           int d, std::string_view op_name) {
  check_same_shape(grad.handle(), y.handle(), op_name);
  // Longer rows need the reduce engine's pairwise sums.
  constexpr std::int64_t kMaxRowLength = 8192;
  if (d != y.dim() - 1 || y.numel() == 0 || y.size(d) > kMaxRowLength || !y.is_contiguous() || !grad.is_contiguous())
    return elementwise(SoftmaxGradient<Log>(), grad, y, Log ? sum(grad, d, true) : sum(grad * y, d, true));
  auto result = create_on_same_device(op_name, y, y.sizes());
  Engine<Backend>::template for_each_row<T>(
      y.numel() / y.size(d), 20 + y.size(d) / (Log ? 1 : 3),
      SoftmaxGradientRows<Log, T>{grad.data_ptr(), y.data_ptr(), result.data_ptr(), y.size(d)},
      TensorAccessList{op_name, {result}, {grad, y}});
  return result;
}

/// Row kernel for the input gradient of NormalizeRows.
template <class T>
struct NormGradientRows {
  const T *grads, *input, *means, *invstds, *weight;
  T* out;
  std::int64_t channels, segment, groups;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    using V = lane::Vec<T, N>;
    const V mean = means[row], scale = invstds[row];
    const T* const weights = weight + row % groups * channels;
    // Calls `f(row offset, chunk, weighted gradient, normalized input)` for each vector chunk of the row.
    const auto for_each_row_chunk = [&](const auto& f) {
      const std::int64_t run_count = segment == 1 ? 1 : channels, length = segment == 1 ? channels : segment;
      for (std::int64_t run = 0, start = row * channels * segment; run < run_count; ++run, start += length) {
        lane::for_each_chunk<N>(
            length,
            [=, grad = grads + start, x = input + start, has_elementwise_weight = segment == 1](auto piece) {
              const V normalized = lane::select_first_lanes((piece.load(x) - mean) * scale, piece.count, 0);
              f(start, piece, piece.load(grad) * (has_elementwise_weight ? piece.load(weights) : V(weights[run])),
                normalized);
            },
            thread_group);
      }
    };
    // The lane sums are flushed into double accumulators every 128 chunks, to limit the rounding error.
    V grad_lanes = 0, product_lanes = 0;
    double grad_total = 0, product_total = 0;
    int unflushed_count = 0;
    const auto flush = [&] {
      grad_total += static_cast<double>(lane::reduce_sum(grad_lanes)),
          product_total += static_cast<double>(lane::reduce_sum(product_lanes));
      grad_lanes = product_lanes = 0, unflushed_count = 0;
    };
    for_each_row_chunk([&](std::int64_t /*start*/, auto /*piece*/, V grad, V normalized) {
      grad_lanes += grad, product_lanes += grad * normalized;
      if (++unflushed_count == 128) flush();
    });
    flush();
    const auto count = static_cast<double>(channels * segment);
    for_each_row_chunk([to = out, scale, grad_mean = V(thread_group.reduce_sum(grad_total) / count),
                        product_mean = V(thread_group.reduce_sum(product_total) / count)](
                           std::int64_t start, auto piece, V grad, V normalized) {
      piece.store(to + start, (grad - grad_mean - normalized * product_mean) * scale);
    });
  }
};

/// `sizes` is {batch, groups, channels per group, elements per channel}. Layer normalization is one group with one
/// channel per element.
template <class T, class Backend>
TENSOR_OUTLINE Gradients<T, Backend> compute_norm_gradients(
    const Tensor<T, Backend>& grad_out, const Tensor<T, Backend>& input, const Tensor<T, Backend>& means,
    const Tensor<T, Backend>& rstd, const OptionalTensor<T, Backend>& weight, const Shape& sizes,
    IntArrayRef weight_shape, std::array<bool, 3> output_mask, std::string_view op_name) {
  using Dense = Tensor<T, Backend>;
  check_same_shape(grad_out.handle(), input.handle(), op_name);
  if (means.numel() != sizes[0] * sizes[1])
    throw_error(op_name, "expected mean with ", sizes[0] * sizes[1], " elements, got shape ", means.sizes());
  if (rstd.numel() != means.numel())
    throw_error(op_name, "expected rstd with ", means.numel(), " elements, got shape ", rstd.sizes());
  const Shape statistics_shape{sizes[0], sizes[1], 1, 1};
  const auto view_contiguous = [](const Dense& x, const Shape& shape) { return view(contiguous(x), shape); };
  const Dense grad = view_contiguous(grad_out, sizes), x = view_contiguous(input, sizes),
              center = view_contiguous(means, statistics_shape), scale = view_contiguous(rstd, statistics_shape);
  Gradients<T, Backend> result;
  if (output_mask[0]) {
    const Dense weights = weight ? *weight.get_checked(weight_shape, "weight", op_name)
                                 : fill_(create_on_same_device(op_name, input, weight_shape), 1);
    result.grad_input = create_on_same_device(op_name, input, input.sizes());
    Engine<Backend>::template for_each_row<T>(
        means.numel(), 60 + sizes[2] * sizes[3] / 3,
        NormGradientRows<T>{grad.data_ptr(), x.data_ptr(), center.data_ptr(), scale.data_ptr(), weights.data_ptr(),
                            result.grad_input.data_ptr(), sizes[2], sizes[3], sizes[1]},
        TensorAccessList{op_name, {result.grad_input}, {grad, x, center, scale, weights}});
  }
  if (output_mask[1]) result.grad_weight = view(sum(grad * ((x - center) * scale), {0, 3}), weight_shape);
  if (output_mask[2]) result.grad_bias = view(sum(grad, {0, 3}), weight_shape);
  return result;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

TENSOR_POINTWISE_FUNCTIONS(GeluBackward, gelu_backward, FUNCTION)

template <TensorLike G, TensorLike X, TensorLike M, TensorLike R>
auto native_layer_norm_backward(const G& grad_out, const X& input, const Shape& normalized_shape, const M& mean,
                                const R& rstd, const detail::OptionalTensorFor<X>& weight,
                                const detail::OptionalTensorFor<X>& /*bias*/, ::std::array<bool, 3> output_mask) {
  using namespace detail;
  using T = MathOf<X>;
  constexpr std::string_view kOpName = "native_layer_norm_backward";
  const std::int64_t rows =
      checked_numel(get_statistics_shape(input.get_shape_view(), normalized_shape, kOpName), 1, kOpName);
  return cast_gradients<ValueOf<X>>(
      compute_norm_gradients(to_compute_tensor<T>(grad_out, kOpName), to_compute_type(input, kOpName),
                             to_compute_tensor<T>(mean, kOpName), to_compute_tensor<T>(rstd, kOpName), weight,
                             {rows, 1, checked_numel(normalized_shape, 1, kOpName), 1}, normalized_shape, output_mask,
                             kOpName),
      input);
}

template <TensorLike G, TensorLike X, TensorLike M, TensorLike R>
auto native_group_norm_backward(const G& grad_out, const X& input, const M& mean, const R& rstd,
                                const detail::OptionalTensorFor<X>& weight, Index batch, Index channels, Index plane,
                                Index group, ::std::array<bool, 3> output_mask) {
  using namespace detail;
  using T = MathOf<X>;
  constexpr std::string_view kOpName = "native_group_norm_backward";
  check_group_sizes(input.get_shape_view(), batch, channels, plane, group, kOpName);
  return cast_gradients<ValueOf<X>>(
      compute_norm_gradients(to_compute_tensor<T>(grad_out, kOpName), to_compute_type(input, kOpName),
                             to_compute_tensor<T>(mean, kOpName), to_compute_tensor<T>(rstd, kOpName), weight,
                             {batch, group, channels / group, plane}, Shape(channels.value), output_mask, kOpName),
      input);
}

/// Returns one worker's weight and bias gradients, and its partial sums. `batch_norm_backward_elemt` expects those
/// sums added over all workers.
template <TensorLike G, TensorLike X, TensorLike M, TensorLike S>
auto batch_norm_backward_reduce(const G& grad_out, const X& input, const M& mean, const S& invstd,
                                const detail::OptionalTensorFor<X>& /*weight*/, Flag input_g, Flag weight_g,
                                Flag bias_g) {
  using namespace detail;
  using T = MathOf<X>;
  constexpr std::string_view kOpName = "batch_norm_backward_reduce";
  check_same_shape(grad_out.get_shape_view(), input.get_shape_view(), kOpName);
  const auto center = unsqueeze_spatial_dims(to_channel_statistic<T>(input, mean, "mean", kOpName), input.dim());
  const auto grad = to_compute_tensor<T>(grad_out, kOpName);
  const Dims dims = get_non_channel_dims(input.dim());
  const auto grad_sum = sum(grad, dims),
             centered_grad_sum = sum(grad * (to_compute_type(input, kOpName) - center), dims);
  BatchNormSums<T, BackendOf<X>> result;
  if (input_g) result.sum_dy = grad_sum, result.sum_dy_xmu = centered_grad_sum;
  if (weight_g) result.grad_weight = centered_grad_sum * to_channel_statistic<T>(input, invstd, "invstd", kOpName);
  if (bias_g) result.grad_bias = clone(grad_sum);
  return result;
}

/// Returns the input gradient. `count` has each worker's element count per channel.
template <TensorLike G, TensorLike X, TensorLike M, TensorLike S, TensorLike A, TensorLike B, TensorLike C>
auto batch_norm_backward_elemt(const G& grad_out, const X& input, const M& mean, const S& invstd,
                               const detail::OptionalTensorFor<X>& weight, const A& sum_dy, const B& sum_dy_xmu,
                               const C& count) {
  using namespace detail;
  using T = MathOf<X>;
  using Dense = Tensor<T, BackendOf<X>>;
  constexpr std::string_view kOpName = "batch_norm_backward_elemt";
  check_same_shape(grad_out.get_shape_view(), input.get_shape_view(), kOpName);
  const auto broadcast_statistic = [&](const auto& statistic, const char* name) {
    return unsqueeze_spatial_dims(to_channel_statistic<T>(input, statistic, name, kOpName), input.dim());
  };
  const double total_count = item(sum(to_compute_tensor<double>(count, kOpName)));
  const Dense inverse_std = broadcast_statistic(invstd, "invstd"),
              mean_term = broadcast_statistic(sum_dy, "sum_dy") / total_count;
  const Dense variance_term = broadcast_statistic(sum_dy_xmu, "sum_dy_xmu") / total_count * inverse_std * inverse_std;
  const Dense scale = weight ? Dense(inverse_std * broadcast_statistic(*weight, "weight")) : inverse_std;
  return to_result_type(clone((to_compute_tensor<T>(grad_out, kOpName) - mean_term -
                               (to_compute_type(input, kOpName) - broadcast_statistic(mean, "mean")) * variance_term) *
                              scale),
                        input);
}

// Computes the gradient of softmax or log_softmax from `output`, and returns it in `input_dtype`.
#define TENSOR_SOFTMAX_BACKWARD(name, is_log)                                                 \
  template <TensorLike G, TensorLike Y, class T = detail::ValueOf<Y>>                         \
  auto name(const G& grad_output, const Y& output, Dim dim, Dtype<T> /*input_dtype*/ = {}) {  \
    using namespace detail;                                                                   \
    using Wide = MathType<CommonElementType<G, Y>>;                                           \
    static_assert(kIsFloating<Wide>, TENSOR_UNSUPPORTED_DTYPE(name));                         \
    return cast_result_with_names<T>(                                                         \
        compute_softmax_gradient<is_log>(to_compute_tensor<Wide>(grad_output, #name),         \
                                         to_compute_tensor<Wide>(output, #name),              \
                                         dim.resolve(output.get_shape_view(), #name), #name), \
        output);                                                                              \
  }
// NOLINTBEGIN(bugprone-reserved-identifier): PyTorch's names
TENSOR_SOFTMAX_BACKWARD(_softmax_backward_data, false)
TENSOR_SOFTMAX_BACKWARD(_log_softmax_backward_data, true)
// NOLINTEND(bugprone-reserved-identifier)
#undef TENSOR_SOFTMAX_BACKWARD

}  // namespace TENSOR_ISA
}  // namespace tensor
