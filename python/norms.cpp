// Normalizations and their gradients.
#include "layers.hpp"

namespace binding {
namespace {

using AnyRunningStatistic = tensor::RunningStatistic<>;

/// Keeps the tensor's own dtype, so that the op can update it in place.
AnyRunningStatistic parse_running_statistic(nb::handle object) {
  if (object.is_none()) return {};
  const Array x = parse_array(object, "running_mean or running_var");
  return dispatch_as<tensor::kFloatTypes, AnyRunningStatistic>(
      "running_mean or running_var", x.dtype(), [&]<class T>(tensor::Dtype<T>) {
        return x.read_only ? AnyRunningStatistic(tensor::Tensor<const T>(x.as<T>())) : AnyRunningStatistic(x.as<T>());
      });
}

}  // namespace
}  // namespace binding

BINDING_CASTER(binding::AnyRunningStatistic, binding::parse_running_statistic);

namespace binding {
namespace {

using std::int64_t;
using Mask = std::array<bool, 3>;
using Shape = const tensor::Shape&;
using Statistic = const AnyRunningStatistic&;

/// Computes half types in float32 and returns float32, which is the dtype of their statistics.
ComputeTypes widen_dtype_and_result(ScalarType type) { return keep_dtype(widen_dtype(type).compute_type); }

void bind_batch_norm(nb::module_& module) {
  Layer<TensorArg, Statistic, Statistic, OptionalArg, OptionalArg, bool, double, double>::define(
      module, "batch_norm", AS_LAMBDA(batch_norm), "input"_a, "running_mean"_a.none(), "running_var"_a.none(),
      "weight"_a = nb::none(), "bias"_a = nb::none(), "training"_a = false, "momentum"_a = 0.1, "eps"_a = 1e-5);
  module.def(
      "native_batch_norm",
      [scope = nb::handle(module)](TensorArg x, OptionalArg weight, OptionalArg bias, Statistic mean, Statistic var,
                                   bool training, double momentum, double eps, nb::handle out) {
        constexpr const char* kName = "native_batch_norm";
        std::vector<Array> results;
        for (const auto& result : compute_layer(kName, widen_dtype, TRIPLE_LAMBDA(native_batch_norm), x, weight, bias,
                                                mean, var, training, momentum, eps))
          results.push_back(result.value());
        return make_named_tuple(scope, kName, "output save_mean save_invstd", results, out);
      },
      "input"_a, "weight"_a.none(), "bias"_a.none(), "running_mean"_a.none(), "running_var"_a.none(), "training"_a,
      "momentum"_a, "eps"_a, nb::kw_only(), "out"_a = nb::none());
  Layer<TensorArg, Statistic, Statistic, double>::define(module, "batch_norm_update_stats",
                                                         PAIR_LAMBDA(batch_norm_update_stats), "input"_a,
                                                         "running_mean"_a.none(), "running_var"_a.none(), "momentum"_a);
  Layer<TensorArg, double>::define<kFloat32And64, widen_dtype_and_result>(
      module, "batch_norm_stats", PAIR_LAMBDA(batch_norm_stats), "input"_a, "eps"_a);
  Layer<TensorArg, AuxiliaryArg, AuxiliaryArg, Statistic, Statistic, double, double,
        AuxiliaryArg>::define<kFloat32And64, widen_dtype_and_result>(module, "batch_norm_gather_stats_with_counts",
                                                                     PAIR_LAMBDA(batch_norm_gather_stats_with_counts),
                                                                     "input"_a, "mean"_a, "invstd"_a,
                                                                     "running_mean"_a.none(), "running_var"_a.none(),
                                                                     "momentum"_a, "eps"_a, "counts"_a);
  Layer<TensorArg, OptionalArg, OptionalArg, AuxiliaryArg, AuxiliaryArg, double>::define(
      module, "batch_norm_elemt", AS_LAMBDA(batch_norm_elemt), "input"_a, "weight"_a.none(), "bias"_a.none(), "mean"_a,
      "invstd"_a, "eps"_a);
  const auto reduce = [](const auto& grad, const auto& x, const auto& mean, const auto& invstd, const auto& weight,
                         bool input_g, bool weight_g, bool bias_g) {
    const auto sums = tensor::batch_norm_backward_reduce(grad, x, mean, invstd, weight, input_g, weight_g, bias_g);
    const auto select = [](bool is_requested, const Array& sum) {
      return is_requested ? std::optional(sum) : std::nullopt;
    };
    return ResultTuple{select(input_g, sums.sum_dy), select(input_g, sums.sum_dy_xmu),
                       select(weight_g, sums.grad_weight), select(bias_g, sums.grad_bias)};
  };
  Layer<TensorArg, TensorArg, AuxiliaryArg, AuxiliaryArg, OptionalArg, bool, bool,
        bool>::define<kFloat32And64, widen_dtype_and_result>(module, "batch_norm_backward_reduce", reduce, "grad_out"_a,
                                                             "input"_a, "mean"_a, "invstd"_a, "weight"_a.none(),
                                                             "input_g"_a, "weight_g"_a, "bias_g"_a);
  Layer<TensorArg, TensorArg, AuxiliaryArg, AuxiliaryArg, OptionalArg, AuxiliaryArg, AuxiliaryArg,
        AuxiliaryArg>::define(module, "batch_norm_backward_elemt", AS_LAMBDA(batch_norm_backward_elemt), "grad_out"_a,
                              "input"_a, "mean"_a, "invstd"_a, "weight"_a.none(), "sum_dy"_a, "sum_dy_xmu"_a,
                              "count"_a);
}

template <class F>
void define_softmax_backward(nb::module_& module, const char* name, F f) {
  module.def(
      name,
      [=](TensorArg grad, TensorArg output, tensor::Dim dim, ScalarType input_dtype) {
        return cast(compute_layer(name, widen_dtype_and_result, f, grad, output, dim)[0].value(), input_dtype);
      },
      "grad_output"_a, "output"_a, "dim"_a, "input_dtype"_a);
}

void bind_gradients(nb::module_& module) {
  Layer<TensorArg, TensorArg, Shape, AuxiliaryArg, AuxiliaryArg, OptionalArg, OptionalArg, Mask>::define(
      module, "native_layer_norm_backward", GRADIENTS_LAMBDA(native_layer_norm_backward), "grad_out"_a, "input"_a,
      "normalized_shape"_a, "mean"_a, "rstd"_a, "weight"_a.none(), "bias"_a.none(), "output_mask"_a);
  Layer<TensorArg, TensorArg, AuxiliaryArg, AuxiliaryArg, OptionalArg, int64_t, int64_t, int64_t, int64_t,
        Mask>::define(module, "native_group_norm_backward", GRADIENTS_LAMBDA(native_group_norm_backward), "grad_out"_a,
                      "input"_a, "mean"_a, "rstd"_a, "weight"_a.none(), "N"_a, "C"_a, "HxW"_a, "group"_a,
                      "output_mask"_a);
  BIND_POINTWISE(GeluBackward, gelu_backward, FUNCTION)
  define_softmax_backward(module, "_softmax_backward_data", AS_LAMBDA(_softmax_backward_data));
  define_softmax_backward(module, "_log_softmax_backward_data", AS_LAMBDA(_log_softmax_backward_data));
}

}  // namespace

void bind_norms(nb::module_& module) {
  Layer<TensorArg, Shape, OptionalArg, OptionalArg, double>::define(
      module, "layer_norm", AS_LAMBDA(layer_norm), "input"_a, "normalized_shape"_a, "weight"_a = nb::none(),
      "bias"_a = nb::none(), "eps"_a = 1e-5);
  Layer<TensorArg, Shape, OptionalArg, OptionalArg, double>::define(
      module, "native_layer_norm", TRIPLE_LAMBDA(native_layer_norm), "input"_a, "normalized_shape"_a, "weight"_a.none(),
      "bias"_a.none(), "eps"_a);
  Layer<TensorArg, Shape, OptionalArg, std::optional<double>>::define<kLinalgTypes>(
      module, "rms_norm", AS_LAMBDA(rms_norm), "input"_a, "normalized_shape"_a, "weight"_a = nb::none(),
      "eps"_a = nb::none());
  Layer<TensorArg, int64_t, OptionalArg, OptionalArg, double>::define(
      module, "group_norm", AS_LAMBDA(group_norm), "input"_a, "num_groups"_a, "weight"_a = nb::none(),
      "bias"_a = nb::none(), "eps"_a = 1e-5);
  Layer<TensorArg, OptionalArg, OptionalArg, int64_t, int64_t, int64_t, int64_t, double>::define(
      module, "native_group_norm", TRIPLE_LAMBDA(native_group_norm), "input"_a, "weight"_a.none(), "bias"_a.none(),
      "N"_a, "C"_a, "HxW"_a, "group"_a, "eps"_a);
  Layer<TensorArg, Statistic, Statistic, OptionalArg, OptionalArg, bool, double, double>::define(
      module, "instance_norm", AS_LAMBDA(instance_norm), "input"_a, "running_mean"_a = nb::none(),
      "running_var"_a = nb::none(), "weight"_a = nb::none(), "bias"_a = nb::none(), "use_input_stats"_a = true,
      "momentum"_a = 0.1, "eps"_a = 1e-5);
  Layer<TensorArg, double, const tensor::Dims&, double>::define_with_out<kLinalgTypes>(
      module, "normalize", AS_LAMBDA(normalize), "input"_a, "p"_a = 2, "dim"_a = 1, "eps"_a = 1e-12);
  Layer<TensorArg, TensorArg, tensor::Dim>::define(module, "_weight_norm", AS_LAMBDA(_weight_norm), "v"_a, "g"_a,
                                                   "dim"_a = 0);
  bind_batch_norm(module);
  bind_gradients(module);
}

}  // namespace binding
