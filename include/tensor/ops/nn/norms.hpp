// The normalizations that compute statistics per sample.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "tensor/ops/nn/batch_norm.hpp"
#include "tensor/ops/nn/normalize_rows.hpp"
#include "tensor/ops/reduction/norms.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns the shape of `input` with its trailing dimensions, which must equal `normalized_shape`, set to 1.
inline Shape get_statistics_shape(const View& input, IntArrayRef normalized_shape, std::string_view op_name) {
  const std::size_t rank = normalized_shape.size(), input_rank = input.size_list().size();
  if (rank == 0 || rank > input_rank || IntArrayRef(input.sizes() + (input_rank - rank), rank) != normalized_shape)
    throw_error(op_name, "expected normalized_shape to be a non-empty suffix of the input shape ", input.size_list(),
                ", got ", normalized_shape);
  Shape sizes = input.size_list();
  for (std::size_t d = input_rank - rank; d < input_rank; ++d) sizes[d] = 1;
  return sizes;
}

/// Sets the pointers of `job` and runs it, with one row per element of the shape `statistics_shape`. The mean and rstd
/// are empty unless `return_statistics` is set.
template <class T, class Backend>
TENSOR_OUTLINE Normalized<T, Backend> run_normalize_rows(const Tensor<T, Backend>& input, NormalizeRows<T> job,
                                                         const OptionalTensor<T, Backend>& weight,
                                                         const OptionalTensor<T, Backend>& bias,
                                                         IntArrayRef statistics_shape, bool return_statistics,
                                                         std::string_view op_name) {
  const auto x = contiguous(input);
  Normalized<T, Backend> result{create_on_same_device(op_name, x, x.sizes()), {}, {}};
  if (return_statistics)
    result.mean = create_on_same_device(op_name, x, statistics_shape),
    result.rstd = create_on_same_device(op_name, x, statistics_shape);
  if (x.numel() == 0) return zero_(result.mean), fill_(result.rstd, std::numeric_limits<T>::quiet_NaN()), result;
  const std::int64_t rows = checked_numel(statistics_shape, 1, op_name);
  job.input = x.data_ptr(), job.out = result.output.data_ptr(), job.length = x.numel() / rows;
  job.weight = weight.data(), job.bias = bias.data();
  job.means = result.mean.data_ptr(), job.invstds = result.rstd.data_ptr();
  Engine<Backend>::template for_each_row<T>(
      rows, 60 + job.length / 3, job,
      TensorAccessList{op_name, {result.output, result.mean, result.rstd}, {x, weight, bias}});
  return result;
}

template <class T, class Backend>
Normalized<T, Backend> run_layer_norm(const Tensor<T, Backend>& x, IntArrayRef shape,
                                      const OptionalTensor<T, Backend>& weight, const OptionalTensor<T, Backend>& bias,
                                      double eps, bool subtract_mean, bool return_statistics,
                                      std::string_view op_name) {
  const Shape statistics_shape = get_statistics_shape(x.handle(), shape, op_name);
  const auto weights = weight.get_checked(shape, "weight", op_name), biases = bias.get_checked(shape, "bias", op_name);
  return run_normalize_rows(x, {{}, {}, {}, {}, {}, {}, 0, 1, 1, eps, subtract_mean}, weights, biases, statistics_shape,
                            return_statistics, op_name);
}

/// Validates `groups` against the shape of `x`, and returns the element count of one channel of one sample.
inline std::int64_t check_groups(const View& x, std::int64_t groups, std::string_view op_name) {
  const std::int64_t channels = get_channel_count(x, op_name);
  const std::int64_t plane = checked_numel({x.sizes() + 2, x.size_list().size() - 2}, 1, op_name);
  if (groups < 1) throw_error(op_name, "expected num_groups >= 1, got ", groups);
  if (channels % groups != 0)
    throw_error(op_name, "expected input.size(1) to be divisible by num_groups = ", groups, ", got ", channels);
  if (x.sizes()[0] != 0 && x.numel == 0)
    throw_error(op_name, "expected non-empty samples, got input of shape ", x.size_list());
  return plane;
}

inline void check_group_sizes(const View& x, std::int64_t batch, std::int64_t channels, std::int64_t plane,
                              std::int64_t groups, std::string_view op_name) {
  if (check_groups(x, groups, op_name) != plane || x.sizes()[0] != batch || x.sizes()[1] != channels)
    throw_error(op_name, "expected N, C and HxW to match the input shape ", x.size_list(), ", got ",
                Shape{batch, channels, plane});
}

template <class T, class Backend>
TENSOR_OUTLINE Normalized<T, Backend> run_group_norm(const Tensor<T, Backend>& x, std::int64_t groups,
                                                     const OptionalTensor<T, Backend>& weight,
                                                     const OptionalTensor<T, Backend>& bias, double eps,
                                                     std::string_view op_name) {
  const std::int64_t plane = check_groups(x.handle(), groups, op_name), batch = x.size(0), channels = x.size(1);
  const auto weights = weight.get_channel_vector(channels, "weight", op_name),
             biases = bias.get_channel_vector(channels, "bias", op_name);
  if (suggest_memory_format(x.handle()) == MemoryFormat::Contiguous) {
    return run_normalize_rows(x, {{}, {}, {}, {}, {}, {}, 0, plane, groups, eps, true}, weights, biases,
                              Shape{batch, groups}, true, op_name);
  }
  // Channels-last: a group's variance is the mean of its channels' variances plus the variance of their means.
  const Shape grouped{batch, groups, channels / groups};
  const auto channel_moments = compute_mean_var(flatten(x, 2), 2, op_name);
  const auto group_moments = compute_mean_var(view(channel_moments.mean, grouped), 2, op_name);
  const auto invstd = compute_invstd<Backend>(group_moments.var + mean(view(channel_moments.var, grouped), 2), eps);
  const auto expand_to_channels = [&](const auto& per_group) {
    return flatten(expand(unsqueeze(per_group, 2), grouped), 1);
  };
  return {normalize_channels(x, expand_to_channels(group_moments.mean), expand_to_channels(invstd), weights, biases,
                             op_name),
          cast_statistic<T>(group_moments.mean), cast_statistic<T>(invstd)};
}

template <class Wide, class Backend, class X>
Normalized<ValueOf<X>, Backend> cast_normalized_result(Normalized<Wide, Backend> computed, const X& input) {
  return {to_result_type(std::move(computed.output), input), cast_to_result_type<ValueOf<X>>(std::move(computed.mean)),
          cast_to_result_type<ValueOf<X>>(std::move(computed.rstd))};
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Normalizes the trailing dimensions to mean 0 and variance 1, then applies `weight` and `bias` elementwise.
template <TensorLike X>
auto layer_norm(const X& input, const Shape& normalized_shape, const detail::OptionalTensorFor<X>& weight = {},
                const detail::OptionalTensorFor<X>& bias = {}, double eps = 1e-5) {
  using namespace detail;
  constexpr std::string_view kOpName = "layer_norm";
  return to_result_type(
      run_layer_norm(to_compute_type(input, kOpName), normalized_shape, weight, bias, eps, true, false, kOpName).output,
      input);
}

template <TensorLike X>
auto native_layer_norm(const X& input, const Shape& normalized_shape, const detail::OptionalTensorFor<X>& weight,
                       const detail::OptionalTensorFor<X>& bias, double eps) {
  using namespace detail;
  constexpr std::string_view kOpName = "native_layer_norm";
  return cast_normalized_result(
      run_layer_norm(to_compute_type(input, kOpName), normalized_shape, weight, bias, eps, true, true, kOpName), input);
}

/// Divides by the root mean square of the trailing dimensions. `eps` defaults to the epsilon of float or double.
template <TensorLike X>
auto rms_norm(const X& input, const Shape& normalized_shape, const detail::OptionalTensorFor<X>& weight = {},
              ::std::optional<double> eps = {}) {
  using namespace detail;
  using T = MathOf<X>;
  constexpr std::string_view kOpName = "rms_norm";
  const double resolved_eps = eps.value_or(::std::numeric_limits<RealOf<T>>::epsilon());
  if constexpr (kIsComplex<T>) {
    const auto x = to_compute_tensor<T>(input, kOpName);
    const Shape statistics_shape = get_statistics_shape(x.handle(), normalized_shape, kOpName);
    const auto squares = mean(square(flatten(x, x.dim() - ::std::ssize(normalized_shape))), -1);
    auto result = clone(x * rsqrt(view(squares, statistics_shape) + resolved_eps));
    if (weight) result *= *weight.get_checked(normalized_shape, "weight", kOpName);
    return to_result_type(result, input);
  } else {
    return to_result_type(run_layer_norm(to_compute_type(input, kOpName), normalized_shape, weight, {}, resolved_eps,
                                         false, false, kOpName)
                              .output,
                          input);
  }
}

/// Normalizes each group of a sample's channels, then applies `weight` and `bias` per channel.
template <TensorLike X>
auto group_norm(const X& input, Index num_groups, const detail::OptionalTensorFor<X>& weight = {},
                const detail::OptionalTensorFor<X>& bias = {}, double eps = 1e-5) {
  using namespace detail;
  return to_result_type(
      run_group_norm(to_compute_type(input, "group_norm"), num_groups, weight, bias, eps, "group_norm").output, input);
}

template <TensorLike X>
auto native_group_norm(const X& input, const detail::OptionalTensorFor<X>& weight,
                       const detail::OptionalTensorFor<X>& bias, Index batch, Index channels, Index plane, Index group,
                       double eps) {
  using namespace detail;
  constexpr std::string_view kOpName = "native_group_norm";
  check_group_sizes(input.get_shape_view(), batch, channels, plane, group, kOpName);
  return cast_normalized_result(run_group_norm(to_compute_type(input, kOpName), group, weight, bias, eps, kOpName),
                                input);
}

/// Normalizes each channel of each sample, and updates any running statistics with the batch mean of the statistics.
template <TensorLike X>
auto instance_norm(const X& input, const detail::RunningStatisticFor<X>& running_mean = {},
                   const detail::RunningStatisticFor<X>& running_var = {},
                   const detail::OptionalTensorFor<X>& weight = {}, const detail::OptionalTensorFor<X>& bias = {},
                   Flag use_input_stats = true, double momentum = 0.1, double eps = 1e-5) {
  using namespace detail;
  constexpr std::string_view kOpName = "instance_norm";
  const auto x = to_compute_type(input, kOpName);
  RunningMeanVar<BackendOf<X>> running{running_mean, running_var, momentum};
  if (!use_input_stats)
    return to_result_type(::std::get<0>(run_batch_norm(x, weight, bias, running, false, eps, kOpName)), input);
  running.check(get_channel_count(x.handle(), kOpName), true, kOpName);
  if (x.numel() == 0) return to_result_type(clone(x), input);
  const std::int64_t plane = x.numel() / (x.size(0) * x.size(1));
  if (plane == 1) throw_error(kOpName, "expected more than 1 element per channel, got input of shape ", x.sizes());
  const auto result = run_group_norm(x, x.size(1), weight, bias, eps, kOpName).output;
  if (running_mean || running_var) {
    const auto channel_moments = compute_mean_var(flatten(x, 2), 2, kOpName);
    running.prepare({mean(channel_moments.mean, 0), mean(channel_moments.var, 0)}, static_cast<double>(plane));
  }
  return running.commit(to_result_type(result, input));
}

/// Divides by the p-norm along `dim`, or by `eps` if that is larger.
template <TensorLike X>
auto normalize(const X& input, double p = 2, const Dims& dim = 1, double eps = 1e-12) {
  using namespace detail;
  const auto x = materialize(to(input, Dtype<MathOf<X>>()), "normalize");
  if (p == 2) return clone(to(divide_by_norm(x, dim, eps, "normalize"), input.dtype()));
  return clone(to(x / clamp_min(compute_p_norm(x, p, dim, true, "normalize"), eps), input.dtype()));
}

template <TensorLike Out, TensorLike X>
Out normalize_out(Out&& out, const X& input, double p = 2, const Dims& dim = 1, double eps = 1e-12) {
  detail::move_out(out, normalize(input, p, dim, eps), "normalize_out");
  return static_cast<Out&&>(out);
}

/// Returns `v` with each slice along `dim` scaled to the norm in `g`. A `dim` of -1 uses the norm of all of `v`.
template <TensorLike V, TensorLike G>
auto _weight_norm(const V& v, const G& g, Dim dim = 0) {  // NOLINT(bugprone-reserved-identifier): PyTorch's name
  using namespace detail;
  const auto x = materialize(to(v, Dtype<MathType<CommonElementType<V, G>>>()), "_weight_norm");
  return clone(to(x * clone(g / norm_except_dim(x, 2, dim)), Dtype<CommonElementType<V, G>>()));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
