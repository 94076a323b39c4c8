// Losses. PyTorch's deprecated `size_average` and `reduce` are omitted, and the arguments after them are keyword-only.
#include "layers.hpp"

namespace binding {
namespace {

constexpr std::string_view kReductions = "none mean sum batchmean";
constexpr auto kParseReduction = parse_enum_object<tensor::Reduction, kReductions>;

}  // namespace
}  // namespace binding

BINDING_CASTER(tensor::Reduction, binding::kParseReduction);

#define REDUCTION "reduction"_a = "mean"
#define WEIGHT "weight"_a = nb::none()

namespace binding {
namespace {

using std::int64_t;
using tensor::Reduction;
using Target = const IntegerInput&;

ComputeTypes select_loss_types(ScalarType type) {
  return widen_dtype(tensor::kInexactTypes.contains(type) ? type : ScalarType::Float32);
}

template <class... P>
struct Loss {
  template <const tensor::TypeSet& Allowed = kFloat32And64, class... A>
  static void define(A&&... args) {
    Layer<P...>::template define<Allowed, select_loss_types>(args...);
  }
};

void bind_class_losses(nb::module_& module) {
  Loss<TensorArg, Target, OptionalArg, int64_t, Reduction>::define(module, "nll_loss", AS_LAMBDA(nll_loss), "input"_a,
                                                                   "target"_a, WEIGHT, nb::kw_only(),
                                                                   "ignore_index"_a = -100, REDUCTION);
  module.def(
      "cross_entropy",
      [](TensorArg input, nb::handle target, OptionalArg weight, int64_t ignore_index, Reduction reduction,
         double smoothing) {
        const auto call = [&](const auto& typed_target) {
          return call_layer("cross_entropy", AS_LAMBDA(cross_entropy), input, typed_target, weight, ignore_index,
                            reduction, smoothing);
        };
        const Input target_array(target);
        return tensor::kFloatTypes.contains(target_array.dtype()) ? call(target_array) : call(IntegerInput(target));
      },
      "input"_a, "target"_a, WEIGHT, nb::kw_only(), "ignore_index"_a = -100, REDUCTION, "label_smoothing"_a = 0);
  Loss<TensorArg, Target, int64_t, double, OptionalArg, Reduction>::define(
      module, "multi_margin_loss", AS_LAMBDA(multi_margin_loss), "input"_a, "target"_a, "p"_a = 1, "margin"_a = 1,
      WEIGHT, nb::kw_only(), REDUCTION);
  Loss<TensorArg, Target, Reduction>::define(module, "multilabel_margin_loss", AS_LAMBDA(multilabel_margin_loss),
                                             "input"_a, "target"_a, nb::kw_only(), REDUCTION);
  Loss<TensorArg, Target, const tensor::Lengths&, const tensor::Lengths&, int64_t, Reduction, bool>::define(
      module, "ctc_loss", AS_LAMBDA(ctc_loss), "log_probs"_a, "targets"_a, "input_lengths"_a, "target_lengths"_a,
      "blank"_a = 0, REDUCTION, "zero_infinity"_a = false);
}

}  // namespace

void bind_losses(nb::module_& module) {
  const nb::kw_only keyword_only;
  Loss<TensorArg, TensorArg, Reduction, double>::define(module, "smooth_l1_loss", AS_LAMBDA(smooth_l1_loss), "input"_a,
                                                        "target"_a, keyword_only, REDUCTION, "beta"_a = 1);
  // The weight stays real when the inputs are complex.
  const auto l1_loss = [](const auto& x, const auto& y, Reduction reduction, const auto& weight) {
    return weight ? tensor::l1_loss(x, y, reduction, tensor::real(*weight)) : tensor::l1_loss(x, y, reduction);
  };
  Loss<TensorArg, TensorArg, Reduction, OptionalArg>::define<kLinalgTypes>(module, "l1_loss", l1_loss, "input"_a,
                                                                           "target"_a, keyword_only, REDUCTION, WEIGHT);
  Loss<TensorArg, TensorArg, Reduction, OptionalArg>::define(module, "mse_loss", AS_LAMBDA(mse_loss), "input"_a,
                                                             "target"_a, keyword_only, REDUCTION, WEIGHT);
  Loss<TensorArg, TensorArg, Reduction, double, OptionalArg>::define(
      module, "huber_loss", AS_LAMBDA(huber_loss), "input"_a, "target"_a, REDUCTION, "delta"_a = 1, WEIGHT);
  Loss<TensorArg, TensorArg, OptionalArg, Reduction>::define(module, "binary_cross_entropy",
                                                             AS_LAMBDA(binary_cross_entropy), "input"_a, "target"_a,
                                                             WEIGHT, keyword_only, REDUCTION);
  Loss<TensorArg, TensorArg, OptionalArg, Reduction, OptionalArg>::define(
      module, "binary_cross_entropy_with_logits", AS_LAMBDA(binary_cross_entropy_with_logits), "input"_a, "target"_a,
      WEIGHT, keyword_only, REDUCTION, "pos_weight"_a = nb::none());
  Loss<TensorArg, TensorArg, Reduction, bool>::define(module, "kl_div", AS_LAMBDA(kl_div), "input"_a, "target"_a,
                                                      keyword_only, REDUCTION, "log_target"_a = false);
  Loss<TensorArg, TensorArg, bool, bool, double, Reduction>::define(
      module, "poisson_nll_loss", AS_LAMBDA(poisson_nll_loss), "input"_a, "target"_a, "log_input"_a = true,
      "full"_a = false, keyword_only, "eps"_a = 1e-8, REDUCTION);
  Loss<TensorArg, TensorArg, Reduction>::define(module, "soft_margin_loss", AS_LAMBDA(soft_margin_loss), "input"_a,
                                                "target"_a, keyword_only, REDUCTION);
  Loss<TensorArg, AuxiliaryArg, double, Reduction>::define(module, "hinge_embedding_loss",
                                                           AS_LAMBDA(hinge_embedding_loss), "input"_a, "target"_a,
                                                           "margin"_a = 1, keyword_only, REDUCTION);
  Loss<TensorArg, TensorArg, TensorArg, double, Reduction>::define(
      module, "margin_ranking_loss", AS_LAMBDA(margin_ranking_loss), "input1"_a, "input2"_a, "target"_a, "margin"_a = 0,
      keyword_only, REDUCTION);
  Loss<TensorArg, TensorArg, AuxiliaryArg, double, Reduction>::define(
      module, "cosine_embedding_loss", AS_LAMBDA(cosine_embedding_loss), "input1"_a, "input2"_a, "target"_a,
      "margin"_a = 0, keyword_only, REDUCTION);
  Loss<TensorArg, TensorArg, TensorArg, double, double, double, bool, Reduction>::define<kLinalgTypes>(
      module, "triplet_margin_loss", AS_LAMBDA(triplet_margin_loss), "anchor"_a, "positive"_a, "negative"_a,
      "margin"_a = 1, "p"_a = 2, "eps"_a = 1e-6, "swap"_a = false, keyword_only, REDUCTION);
  bind_class_losses(module);
}

}  // namespace binding
