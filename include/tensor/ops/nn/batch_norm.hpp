// Batch normalization, and the building blocks of synchronized batch normalization. Statistics are computed in double.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "tensor/ops/nn/arguments.hpp"
#include "tensor/ops/reduction/variance.hpp"

namespace tensor {
inline namespace TENSOR_ISA {

/// `rstd` is 1 / sqrt(variance + eps).
template <class T, class Backend = Cpu>
struct Normalized {
  Tensor<T, Backend> output, mean, rstd;
};

template <class T, class Backend = Cpu>
struct MeanInvstd {
  Tensor<T, Backend> mean, invstd;
};

template <class T, class Backend = Cpu>
struct MeanVar {
  Tensor<T, Backend> mean, var;
};

}  // namespace TENSOR_ISA

namespace detail::inline TENSOR_ISA {

/// An optional running mean or variance of any floating-point dtype. Holds its value as double, and can write it back.
template <class Backend>
class RunningStatisticRef : public OptionalTensor<double, Backend> {
  using DoubleTensor = Tensor<double, Backend>;

 public:
  RunningStatisticRef() = default;
  RunningStatisticRef(std::nullopt_t) {}
  template <TensorLike X>
  RunningStatisticRef(const X& x) : OptionalTensor<double, Backend>(x) {
    if constexpr (MaterializedTensor<X> && !std::is_const_v<typename X::element_type>) {
      target_ = x.handle();
      store_ = [](const Handle& target, const DoubleTensor& value) {
        write(ResultLike<X>(target), value, "batch_norm");
      };
    }
  }
  template <TensorLike X>
  RunningStatisticRef(const std::optional<X>& x)
      : RunningStatisticRef(x ? RunningStatisticRef(*x) : RunningStatisticRef()) {}

  void check(std::int64_t channels, bool is_updated, std::string_view op_name) const {
    this->get_channel_vector(channels, "running_mean and running_var", op_name);
    if (!*this || !is_updated) return;
    if (store_ == nullptr)
      throw_error(op_name, "running_mean and running_var are updated, so they cannot be read-only or an expression");
    if (may_overlap_itself(target_))
      throw_error(op_name, "running_mean and running_var are updated, so they cannot be an expanded view");
  }

  /// Returns the exponential moving average of this statistic and `factor * batch_statistic`.
  DoubleTensor compute_moving_average(const DoubleTensor& batch_statistic, double factor, double momentum) const {
    return *this ? DoubleTensor(**this * (1 - momentum) + batch_statistic * (factor * momentum)) : DoubleTensor();
  }
  void store(const DoubleTensor& value) const {
    if (value.numel() != 0) store_(target_, value);
  }

 private:
  Handle target_{sizeof(double)};
  void (*store_)(const Handle&, const DoubleTensor&) = nullptr;
};

template <class Backend>
struct RunningMeanVar {
  const RunningStatisticRef<Backend>&mean, &var;
  double momentum;
  MeanVar<double, Backend> next{};

  void check(std::int64_t channels, bool is_updated, std::string_view op_name) const {
    if (!is_updated && (!mean || !var))
      throw_error(op_name, "expected running_mean and running_var, which are required outside training");
    mean.check(channels, is_updated, op_name), var.check(channels, is_updated, op_name);
  }
  /// Computes the updated statistics without storing them. The running variance is unbiased, for `count` elements.
  void prepare(const MeanVar<double, Backend>& batch_statistic, double count) {
    if (count != 0)
      next = {mean.compute_moving_average(batch_statistic.mean, 1, momentum),
              var.compute_moving_average(batch_statistic.var, count / (count - 1), momentum)};
  }
  /// Stores the updated statistics and returns `result`. Called last, so that an earlier error modifies neither.
  template <class Result>
  Result commit(Result result) const {
    mean.store(next.mean), var.store(next.var);
    return result;
  }
};

template <class T, class Backend>
MeanVar<double, Backend> compute_mean_var(const Tensor<T, Backend>& x, const Dims& dims, std::string_view op_name) {
  auto [var, mean] =
      run_reduction<T, double, double>(ops::Variance<sizeof(T) == 8>{{}, 0, false}, x, dims, false, op_name);
  return {std::move(mean), std::move(var)};
}

template <class Backend>
Tensor<double, Backend> compute_invstd(const Tensor<double, Backend>& var, double eps) {
  return 1 / sqrt(var + eps);
}

/// Returns (x - mean) * invstd * weight + bias. `mean` and `invstd` have the shape {channels} or {batch, channels}.
template <class T, class Backend>
TENSOR_OUTLINE Tensor<T, Backend> normalize_channels(const Tensor<T, Backend>& x, const Tensor<double, Backend>& mean,
                                                     Tensor<double, Backend> invstd,
                                                     const OptionalTensor<T, Backend>& weight,
                                                     const OptionalTensor<T, Backend>& bias, std::string_view op_name) {
  if (weight) invstd = invstd * *weight.get_channel_vector(x.size(1), "weight", op_name);
  // The shift compensates for the error of rounding the mean to T.
  const Tensor<T, Backend> rounded_mean = to(mean, Dtype<T>()), scale = to(invstd, Dtype<T>());
  Tensor<T, Backend> shift = to(where(isfinite(mean * invstd), (rounded_mean - mean) * invstd, 0), Dtype<T>());
  if (bias) shift += *bias.get_channel_vector(x.size(1), "bias", op_name);
  return (x - unsqueeze_spatial_dims(rounded_mean, x.dim())) * unsqueeze_spatial_dims(scale, x.dim()) +
         unsqueeze_spatial_dims(shift, x.dim());
}

inline std::int64_t get_channel_count(const View& x, std::string_view op_name) {
  check_input_min_rank(x, 2, op_name);
  return x.sizes()[1];
}

inline double get_count_per_channel(const View& x) {
  return static_cast<double>(x.numel) / static_cast<double>(max_int64(x.sizes()[1], 1));
}

/// Returns the output, the mean and `invstd`. Outside training, the last two come from the running statistics.
template <class T, class Backend>
TENSOR_OUTLINE auto run_batch_norm(const Tensor<T, Backend>& x, const OptionalTensor<T, Backend>& weight,
                                   const OptionalTensor<T, Backend>& bias, RunningMeanVar<Backend>& running,
                                   bool training, double eps, std::string_view op_name) {
  running.check(get_channel_count(x.handle(), op_name), training, op_name);
  const auto moments = training ? compute_mean_var(x, get_non_channel_dims(x.dim()), op_name)
                                : MeanVar<double, Backend>{*running.mean, *running.var};
  const auto invstd = compute_invstd(moments.var, eps);
  const auto result = normalize_channels(x, moments.mean, invstd, weight, bias, op_name);
  if (training) running.prepare(moments, get_count_per_channel(x.handle()));
  return std::tuple{result, moments.mean, invstd};
}

template <class T, class Backend>
Tensor<T, Backend> cast_statistic(const Tensor<double, Backend>& x) {
  return clone(to(x, Dtype<T>()));
}

/// Converts `statistic` to T, and checks that it has one element per channel of `x`.
template <class T, class X, class S>
auto to_channel_statistic(const X& x, const S& statistic, const char* name, std::string_view op_name) {
  return *OptionalTensor<T, BackendOf<X>>(to_compute_tensor<T>(statistic, op_name))
              .get_channel_vector(get_channel_count(x.get_shape_view(), op_name), name, op_name);
}

template <class X>
using RunningStatisticFor = RunningStatisticRef<BackendOf<X>>;

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The parameter type of `running_mean` and `running_var`.
template <class Backend = Cpu>
using RunningStatistic = detail::RunningStatisticRef<Backend>;

/// Normalizes each channel (dimension 1) by the running statistics. With `training`, uses the statistics of `input`
/// instead, and updates the running statistics.
template <TensorLike X>
auto batch_norm(const X& input, const detail::RunningStatisticFor<X>& running_mean,
                const detail::RunningStatisticFor<X>& running_var, const detail::OptionalTensorFor<X>& weight = {},
                const detail::OptionalTensorFor<X>& bias = {}, Flag training = false, double momentum = 0.1,
                double eps = 1e-5) {
  using namespace detail;
  constexpr std::string_view kOpName = "batch_norm";
  if (input.numel() == 0) return clone(input);
  if (training && input.numel() == get_channel_count(input.get_shape_view(), kOpName))
    throw_error(kOpName, "expected more than 1 value per channel in training, got input of shape ", input.sizes());
  RunningMeanVar<BackendOf<X>> running{running_mean, running_var, momentum};
  return running.commit(to_result_type(
      ::std::get<0>(run_batch_norm(to_compute_type(input, kOpName), weight, bias, running, training, eps, kOpName)),
      input));
}

/// Outside training, the returned statistics are empty.
template <TensorLike X>
auto native_batch_norm(const X& input, const detail::OptionalTensorFor<X>& weight,
                       const detail::OptionalTensorFor<X>& bias, const detail::RunningStatisticFor<X>& running_mean,
                       const detail::RunningStatisticFor<X>& running_var, Flag training, double momentum, double eps) {
  using namespace detail;
  using T = ValueOf<X>;
  constexpr std::string_view kOpName = "native_batch_norm";
  RunningMeanVar<BackendOf<X>> running{running_mean, running_var, momentum};
  const auto [output, mean, invstd] =
      run_batch_norm(to_compute_type(input, kOpName), weight, bias, running, training, eps, kOpName);
  Normalized<T, BackendOf<X>> result{to_result_type(output, input), {}, {}};
  if (training) result.mean = cast_statistic<T>(mean), result.rstd = cast_statistic<T>(invstd);
  return running.commit(::std::move(result));
}

template <TensorLike Out, TensorLike Mean, TensorLike Invstd, TensorLike X, class... A>
void native_batch_norm_out(Out&& out, Mean&& save_mean, Invstd&& save_invstd, const X& input, const A&... arguments) {
  auto [output, mean, invstd] = native_batch_norm(input, arguments...);
  detail::write_outputs("native_batch_norm_out", ::std::tie(out, save_mean, save_invstd), output, mean, invstd);
}

/// Returns each channel's mean and biased variance, and updates the running statistics with them.
template <TensorLike X>
auto batch_norm_update_stats(const X& input, const detail::RunningStatisticFor<X>& running_mean,
                             const detail::RunningStatisticFor<X>& running_var, double momentum) {
  using namespace detail;
  constexpr std::string_view kOpName = "batch_norm_update_stats";
  RunningMeanVar<BackendOf<X>> running{running_mean, running_var, momentum};
  running.check(get_channel_count(input.get_shape_view(), kOpName), true, kOpName);
  const auto moments = compute_mean_var(to_compute_type(input, kOpName), get_non_channel_dims(input.dim()), kOpName);
  running.prepare(moments, get_count_per_channel(input.get_shape_view()));
  return running.commit(MeanVar<ValueOf<X>, BackendOf<X>>{cast_statistic<ValueOf<X>>(moments.mean),
                                                          cast_statistic<ValueOf<X>>(moments.var)});
}

/// Returns the statistics of one worker's shard of a batch. They are float for the half types.
template <TensorLike X>
auto batch_norm_stats(const X& input, double eps) {
  using namespace detail;
  constexpr std::string_view kOpName = "batch_norm_stats";
  get_channel_count(input.get_shape_view(), kOpName);
  const auto moments = compute_mean_var(to_compute_type(input, kOpName), get_non_channel_dims(input.dim()), kOpName);
  return MeanInvstd<MathOf<X>, BackendOf<X>>{cast_statistic<MathOf<X>>(moments.mean),
                                             cast_statistic<MathOf<X>>(compute_invstd(moments.var, eps))};
}

/// Merges the workers' statistics and updates the running statistics. `mean` and `invstd` have one row per worker, and
/// `counts` has each worker's element count per channel.
template <TensorLike X, TensorLike M, TensorLike S, TensorLike C>
auto batch_norm_gather_stats_with_counts(const X& input, const M& mean, const S& invstd,
                                         const detail::RunningStatisticFor<X>& running_mean,
                                         const detail::RunningStatisticFor<X>& running_var, double momentum, double eps,
                                         const C& counts) {
  using namespace detail;
  using DoubleTensor = Tensor<double, BackendOf<X>>;
  constexpr std::string_view kOpName = "batch_norm_gather_stats_with_counts";
  const Shape sizes{counts.numel(), get_channel_count(input.get_shape_view(), kOpName)};
  if (mean.sizes() != sizes) throw_error(kOpName, "expected mean of shape ", sizes, ", got ", mean.sizes());
  if (invstd.sizes() != sizes) throw_error(kOpName, "expected invstd of shape ", sizes, ", got ", invstd.sizes());
  RunningMeanVar<BackendOf<X>> running{running_mean, running_var, momentum};
  running.check(sizes[1], true, kOpName);
  const DoubleTensor means = to_compute_tensor<double>(mean, kOpName),
                     weights = reshape(to_compute_tensor<double>(counts, kOpName), {sizes[0], 1});
  const double count = item(sum(weights));
  // A worker with no elements has no statistics.
  const auto compute_weighted_mean = [&](const DoubleTensor& values) -> DoubleTensor {
    return sum(where(weights > 0, values * weights, 0), 0) / count;
  };
  const DoubleTensor total_mean = compute_weighted_mean(means);
  const DoubleTensor var = compute_weighted_mean(
      clamp_min(1 / square(to_compute_tensor<double>(invstd, kOpName)) - eps, 0) + square(means - total_mean));
  running.prepare({total_mean, var}, count);
  return running.commit(MeanInvstd<MathOf<X>, BackendOf<X>>{cast_statistic<MathOf<X>>(total_mean),
                                                            cast_statistic<MathOf<X>>(compute_invstd(var, eps))});
}

/// Normalizes `input` by `mean` and `invstd`. As in PyTorch, `invstd` already includes `eps`.
template <TensorLike X, TensorLike M, TensorLike S>
auto batch_norm_elemt(const X& input, const detail::OptionalTensorFor<X>& weight,
                      const detail::OptionalTensorFor<X>& bias, const M& mean, const S& invstd, double /*eps*/) {
  using namespace detail;
  constexpr std::string_view kOpName = "batch_norm_elemt";
  return to_result_type(
      normalize_channels(to_compute_type(input, kOpName), to_channel_statistic<double>(input, mean, "mean", kOpName),
                         to_channel_statistic<double>(input, invstd, "invstd", kOpName), weight, bias, kOpName),
      input);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
