// The elementwise and row-wise losses. Each is computed and summed in one pass.
#pragma once

#include <cstdint>
#include <numbers>

#include "tensor/ops/linalg/distances.hpp"
#include "tensor/ops/nn/arguments.hpp"
#include "tensor/ops/pointwise/elementwise.hpp"

namespace tensor {

/// `BatchMean` divides the sum by the batch size, and is valid only for `kl_div`.
enum class Reduction : std::uint8_t { None, Mean, Sum, BatchMean };

namespace detail::inline TENSOR_ISA {

/// The result dtype of a loss whose arguments have the types X.
template <class... X>
using LossOf = std::conditional_t<kIsFloating<RealOf<CommonElementType<X...>>>, RealOf<CommonElementType<X...>>, float>;

template <class... X>
using WeightFor = OptionalTensor<MathType<LossOf<X...>>, std::common_type_t<BackendOf<X>...>>;

/// Lazily casts `x` to the compute type of a loss of dtype T.
template <class T, class X>
auto to_loss_compute_type(const X& x) {
  static_assert(!kIsComplex<ValueOf<X>>, "tensor: this loss does not support complex dtypes.");
  return to(x, Dtype<MathType<T>>());
}

/// Applies `reduction` to `losses`. Reduction::Mean divides the sum by `total_weight()`.
template <class T, class Losses, class Total>
Tensor<T, BackendOf<Losses>> reduce_loss(const Losses& losses, Reduction reduction, std::string_view op_name,
                                         const Total& total_weight) {
  if (reduction == Reduction::BatchMean) throw_error(op_name, "reduction batchmean is valid only for kl_div");
  if (reduction == Reduction::None) return materialize(to(losses, Dtype<T>()), op_name);
  auto total = sum(losses);
  if (reduction == Reduction::Mean) total /= total_weight();
  return cast_to_result_type<T>(std::move(total));
}

template <class T, class Losses>
auto reduce_loss(const Losses& losses, Reduction reduction, std::string_view op_name) {
  return reduce_loss<T>(losses, reduction, op_name, [&] { return static_cast<double>(losses.numel()); });
}

/// Reduction::Mean divides by the sum of the weights if `divide_by_weight_sum`, and otherwise by the element count.
template <class T, class Losses>
auto reduce_weighted_loss(const Losses& losses, const OptionalTensor<MathType<T>, BackendOf<Losses>>& weight,
                          bool divide_by_weight_sum, Reduction reduction, std::string_view op_name) {
  if (!weight) return reduce_loss<T>(losses, reduction, op_name);
  check_broadcasts_to(weight->handle(), losses.get_shape_view(), op_name);
  const auto weights = expand(*weight, losses.sizes());
  const auto scaled = materialize(losses, op_name) * weights;
  if (!divide_by_weight_sum) return reduce_loss<T>(scaled, reduction, op_name);
  return reduce_loss<T>(scaled, reduction, op_name, [&] { return sum(weights); });
}

/// Quadratic below `threshold`, and linear with the slope `slope` above it.
template <class T>
struct Huber {
  T threshold, slope, curvature;
  template <class V>
  TENSOR_LANE V operator()(V difference) const {
    const V magnitude = lane::abs(difference);
    return lane::select(magnitude < threshold, magnitude * magnitude * curvature, (magnitude - threshold / 2) * slope);
  }
};

struct BinaryCrossEntropy {
  /// As in PyTorch, each logarithm is clamped to at least -100.
  template <class V>
  TENSOR_LANE V operator()(V p, V target) const {
    return (target - 1) * lane::maximum(lane::log1p(-p), -100) - target * lane::maximum(lane::log(p), -100);
  }
};

struct LogitCrossEntropy {
  template <class V>
  TENSOR_LANE V operator()(V x, V target, V positive_weight) const {
    const V tail = lane::log1p(lane::exp(-lane::abs(x)));
    return target * positive_weight * (lane::max_lanes(V(0), -x) + tail) +
           (1 - target) * (lane::max_lanes(V(0), x) + tail);
  }
};

struct KlDivergence {
  bool log_target;
  template <class V>
  TENSOR_LANE V operator()(V log_p, V target) const {
    return log_target ? lane::exp(target) * (target - log_p) : ops::Xlogy::apply(target, target) - target * log_p;
  }
};

template <class T>
struct PoissonLoss {
  bool log_input, full;
  T eps;
  template <class V>
  TENSOR_LANE V operator()(V x, V target) const {
    const V loss = log_input ? lane::exp(x) - target * x : x - target * lane::log(x + eps);
    if (!full) return loss;
    constexpr double kHalfLogOfTwoPi = 0.91893853320467274;
    return lane::select(target > 1, loss + ((target + 0.5) * lane::log(target) - target + kHalfLogOfTwoPi), loss);
  }
};

/// Throws unless `a` and `b` have the same rank, and `c` has `rank_difference` fewer dimensions.
template <class A, class B, class C>
void check_loss_ranks(const A& a, const B& b, const C& c, std::int64_t rank_difference, std::string_view op_name) {
  if (a.dim() != b.dim())
    throw_error(op_name, "expected the first two arguments to have equal ranks, got shapes ", a.sizes(), " and ",
                b.sizes());
  if (c.dim() != a.dim() - rank_difference)
    throw_error(op_name, "expected the third argument to have ", a.dim() - rank_difference, " dimensions, got shape ",
                c.sizes());
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

template <TensorLike X, TensorLike Y>
auto l1_loss(const X& input, const Y& target, Reduction reduction = Reduction::Mean,
             const detail::WeightFor<X, Y>& weight = {}) {
  using namespace detail;
  using T = LossOf<X, Y>;
  using Wide = Dtype<::std::conditional_t<kIsComplex<CommonElementType<X, Y>>, CommonElementType<X, Y>, MathType<T>>>;
  return reduce_weighted_loss<T>(abs(to(input, Wide()) - to(target, Wide())), weight, true, reduction, "l1_loss");
}

template <TensorLike X, TensorLike Y>
auto mse_loss(const X& input, const Y& target, Reduction reduction = Reduction::Mean,
              const detail::WeightFor<X, Y>& weight = {}) {
  using namespace detail;
  using T = LossOf<X, Y>;
  return reduce_weighted_loss<T>(square(to_loss_compute_type<T>(input) - to_loss_compute_type<T>(target)), weight, true,
                                 reduction, "mse_loss");
}

template <TensorLike X, TensorLike Y>
auto huber_loss(const X& input, const Y& target, Reduction reduction = Reduction::Mean, double delta = 1,
                const detail::WeightFor<X, Y>& weight = {}) {
  using namespace detail;
  using T = LossOf<X, Y>;
  if (!(delta > 0)) throw_error("huber_loss", "expected delta > 0, got ", delta);
  const auto threshold = static_cast<MathType<T>>(delta);
  return reduce_weighted_loss<T>(elementwise(Huber<MathType<T>>{threshold, threshold, 0.5},
                                             to_loss_compute_type<T>(input) - to_loss_compute_type<T>(target)),
                                 weight, false, reduction, "huber_loss");
}

template <TensorLike X, TensorLike Y>
auto smooth_l1_loss(const X& input, const Y& target, Reduction reduction = Reduction::Mean, double beta = 1) {
  using namespace detail;
  using T = LossOf<X, Y>;
  if (!(beta >= 0)) throw_error("smooth_l1_loss", "expected beta >= 0, got ", beta);
  const auto threshold = static_cast<MathType<T>>(beta);
  return reduce_loss<T>(elementwise(Huber<MathType<T>>{threshold, 1, threshold > 0 ? 1 / (2 * threshold) : 0},
                                    to_loss_compute_type<T>(input) - to_loss_compute_type<T>(target)),
                        reduction, "smooth_l1_loss");
}

template <TensorLike X, TensorLike Y>
auto binary_cross_entropy(const X& input, const Y& target, const detail::WeightFor<X, Y>& weight = {},
                          Reduction reduction = Reduction::Mean) {
  using namespace detail;
  using T = LossOf<X, Y>;
  constexpr std::string_view kOpName = "binary_cross_entropy";
  check_same_shape(input.get_shape_view(), target.get_shape_view(), kOpName);
  const auto p = materialize(to_loss_compute_type<T>(input), kOpName);
  const auto y = materialize(to_loss_compute_type<T>(target), kOpName);
  require_all((minimum(p, y) >= 0) & (maximum(p, y) <= 1), "input and target must be from 0 to 1", kOpName);
  return reduce_weighted_loss<T>(elementwise(BinaryCrossEntropy(), p, y), weight, false, reduction, kOpName);
}

template <TensorLike X, TensorLike Y>
auto binary_cross_entropy_with_logits(const X& input, const Y& target, const detail::WeightFor<X, Y>& weight = {},
                                      Reduction reduction = Reduction::Mean,
                                      const detail::WeightFor<X, Y>& pos_weight = {}) {
  using namespace detail;
  using T = LossOf<X, Y>;
  constexpr std::string_view kOpName = "binary_cross_entropy_with_logits";
  check_same_shape(input.get_shape_view(), target.get_shape_view(), kOpName);
  const auto positive =
      pos_weight ? *pos_weight : fill_(create_on_same_device(kOpName, input, Shape(), Dtype<MathType<T>>()), 1);
  check_broadcasts_to(positive.handle(), input.get_shape_view(), kOpName);
  return reduce_weighted_loss<T>(
      elementwise(LogitCrossEntropy(), to_loss_compute_type<T>(input), to_loss_compute_type<T>(target), positive),
      weight, false, reduction, kOpName);
}

/// `input` holds log-probabilities. So does `target` if `log_target` is set.
template <TensorLike X, TensorLike Y>
auto kl_div(const X& input, const Y& target, Reduction reduction = Reduction::Mean, Flag log_target = false) {
  using namespace detail;
  using T = LossOf<X, Y>;
  const auto losses =
      elementwise(KlDivergence{log_target}, to_loss_compute_type<T>(input), to_loss_compute_type<T>(target));
  const bool by_batch = reduction == Reduction::BatchMean;
  const std::int64_t count = !by_batch ? losses.numel() : input.dim() > 0 ? input.size(0) : 1;
  return reduce_loss<T>(losses, by_batch ? Reduction::Mean : reduction, "kl_div",
                        [&] { return static_cast<double>(count); });
}

/// `full` adds Stirling's approximation of log(target!).
template <TensorLike X, TensorLike Y>
auto poisson_nll_loss(const X& input, const Y& target, Flag log_input = true, Flag full = false, double eps = 1e-8,
                      Reduction reduction = Reduction::Mean) {
  using namespace detail;
  using T = LossOf<X, Y>;
  const PoissonLoss<MathType<T>> loss{log_input, full, static_cast<MathType<T>>(eps)};
  return reduce_loss<T>(elementwise(loss, to_loss_compute_type<T>(input), to_loss_compute_type<T>(target)), reduction,
                        "poisson_nll_loss");
}

// In the next four losses, each element of `target` is 1 or -1.

template <TensorLike X, TensorLike Y>
auto soft_margin_loss(const X& input, const Y& target, Reduction reduction = Reduction::Mean) {
  using namespace detail;
  using T = LossOf<X, Y>;
  return reduce_loss<T>(-log_sigmoid(to_loss_compute_type<T>(input) * to_loss_compute_type<T>(target)), reduction,
                        "soft_margin_loss");
}

template <TensorLike X, TensorLike Y>
auto hinge_embedding_loss(const X& input, const Y& target, double margin = 1, Reduction reduction = Reduction::Mean) {
  using namespace detail;
  using T = LossOf<X>;
  const auto x = to_loss_compute_type<T>(input);
  const auto y = to_loss_compute_type<T>(target);
  return reduce_loss<T>(where(y != 1, relu(margin - x), 0) + where(y != -1, x, 0), reduction, "hinge_embedding_loss");
}

template <TensorLike A, TensorLike B, TensorLike Y>
auto margin_ranking_loss(const A& input1, const B& input2, const Y& target, double margin = 0,
                         Reduction reduction = Reduction::Mean) {
  using namespace detail;
  using T = LossOf<A, B, Y>;
  check_loss_ranks(input1, input2, target, 0, "margin_ranking_loss");
  return reduce_loss<T>(relu(margin - to_loss_compute_type<T>(target) *
                                          (to_loss_compute_type<T>(input1) - to_loss_compute_type<T>(input2))),
                        reduction, "margin_ranking_loss");
}

template <TensorLike A, TensorLike B, TensorLike Y>
auto cosine_embedding_loss(const A& input1, const B& input2, const Y& target, double margin = 0,
                           Reduction reduction = Reduction::Mean) {
  using namespace detail;
  using T = LossOf<A, B>;
  constexpr std::string_view kOpName = "cosine_embedding_loss";
  check_loss_ranks(input1, input2, target, 1, kOpName);
  if (target.dim() > 1) throw_error(kOpName, "expected target with at most 1 dimension, got shape ", target.sizes());
  const auto a = to_compute_tensor<MathType<T>>(input1, kOpName), b = to_compute_tensor<MathType<T>>(input2, kOpName),
             y = to_compute_tensor<MathType<T>>(target, kOpName);
  // PyTorch adds 1e-12 to each squared norm.
  const auto compute_inverse_norm = [&](const auto& x) {
    const auto [norm, scale] = compute_scaled_norm(x, -1, kOpName);
    return clone(scale / hypot(norm, scale * 1e-6));
  };
  const auto cosine = sum((a * compute_inverse_norm(a)) * (b * compute_inverse_norm(b)), -1);
  return reduce_loss<T>(where(y == 1, 1 - cosine, where(y == -1, relu(cosine - margin), 0)), reduction, kOpName);
}

/// With `swap`, the negative distance is the smaller of the distances from `negative` to `anchor` and to `positive`.
template <TensorLike A, TensorLike P, TensorLike N>
auto triplet_margin_loss(const A& anchor, const P& positive, const N& negative, double margin = 1, double p = 2,
                         double eps = 1e-6, Flag swap = false, Reduction reduction = Reduction::Mean) {
  using namespace detail;
  using T = LossOf<A, P, N>;
  using Wide = ::std::conditional_t<kIsComplex<CommonElementType<A, P, N>>, CommonElementType<A, P, N>, MathType<T>>;
  constexpr std::string_view kOpName = "triplet_margin_loss";
  check_loss_ranks(anchor, positive, negative, 0, kOpName);
  if (!(margin > 0)) throw_error(kOpName, "expected margin > 0, got ", margin);
  const auto anchors = to_compute_tensor<Wide>(anchor, kOpName), positives = to_compute_tensor<Wide>(positive, kOpName),
             negatives = to_compute_tensor<Wide>(negative, kOpName);
  auto negative_distance = pairwise_distance(anchors, negatives, p, eps);
  if (swap) negative_distance = minimum(negative_distance, pairwise_distance(positives, negatives, p, eps));
  return reduce_loss<T>(relu(margin + pairwise_distance(anchors, positives, p, eps) - negative_distance), reduction,
                        kOpName);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
