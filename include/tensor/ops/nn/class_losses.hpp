// The losses whose targets are class indices.
#pragma once

#include <cstdint>

#include "tensor/lane/horizontal.hpp"
#include "tensor/ops/creation/ranges.hpp"
#include "tensor/ops/indexing/gather.hpp"
#include "tensor/ops/nn/losses.hpp"
#include "tensor/ops/reduction/softmax.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns 1, or 0 for a 1-d `input`.
inline int get_class_dimension(const View& input, std::string_view op_name) {
  check_input_min_rank(input, 1, op_name);
  return input.rank == 1 ? 0 : 1;
}

/// Checks the shape of `target`, and returns it with a dimension of size 1 at the class dimension of `input`.
template <class I>
I get_target_classes(const View& input, const I& target, std::string_view op_name) {
  const int d = get_class_dimension(input, op_name);
  Handle expected(input);
  drop_names(expected);
  remove_dimensions(expected, DimSet{1} << d);
  if (d == 0 && target.sizes() == Shape{1}) return target;
  if (!has_same_sizes(expected, target.handle()))
    throw_error(op_name, "expected target of shape ", expected.size_list(), " for input of shape ", input.size_list(),
                ", got ", target.sizes());
  return unsqueeze(target, d);
}

/// The fraction `smoothing` of each target's probability is distributed uniformly over all classes.
template <class Result, class T, class Backend>
TENSOR_OUTLINE Tensor<Result, Backend> compute_nll_loss(const Tensor<T, Backend>& log_p,
                                                        const Tensor<std::int64_t, Backend>& target,
                                                        const OptionalTensor<T, Backend>& class_weight,
                                                        std::int64_t ignore_index, Reduction reduction,
                                                        double smoothing, std::string_view op_name) {
  using Dense = Tensor<T, Backend>;
  const auto targets_with_class_dim = get_target_classes(log_p.handle(), target, op_name);
  const int d = get_class_dimension(log_p.handle(), op_name);
  const std::int64_t class_count = log_p.size(d);
  const auto weight = class_weight.get_channel_vector(class_count, "weight", op_name);
  const Tensor<bool, Backend> is_counted = targets_with_class_dim != ignore_index;
  const Tensor<std::int64_t, Backend> classes = where(is_counted, targets_with_class_dim, 0);
  check_index_range(classes, class_count, op_name);
  Dense sample_weights = to(is_counted, Dense::dtype());
  if (weight) sample_weights = where(is_counted, take(*weight, classes), 0);
  Dense losses = gather(log_p, d, classes) * sample_weights;
  if (smoothing != 0) {
    const Dense smoothing_loss =
        weight ? sum(log_p * unsqueeze_spatial_dims(*weight, log_p.dim()), d, true) : sum(log_p, d, true);
    losses = losses * (1 - smoothing) + smoothing_loss * (smoothing / static_cast<double>(class_count));
  }
  losses = where(is_counted, -losses, 0);
  return reduce_loss<Result>(squeeze(losses, d), reduction, op_name, [&] { return sum(sample_weights); });
}

/// Row kernel for multilabel_margin_loss. `non_targets` is a copy of `input`, in which it sets the targets to -inf.
template <class T>
struct MultilabelMargin {
  const T* input;
  const std::int64_t* targets;
  T *non_targets, *losses;
  std::int64_t classes;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    using V = lane::Vec<T, N>;
    const std::int64_t* const row_targets = targets + row * classes;
    T* const row_non_targets = non_targets + row * classes;
    std::int64_t target_count = 0;
    for (; target_count < classes && row_targets[target_count] >= 0; ++target_count)
      row_non_targets[row_targets[target_count]] = (-lane::Vec<T, 1>::infinity()).raw;
    V total = 0;
    for (std::int64_t i = 0; i < target_count; ++i) {
      const V margin = 1 - input[row * classes + row_targets[i]];
      total += lane::sum_chunks<V>(
          classes,
          [&](auto piece) {
            return lane::select_first_lanes(lane::max_lanes(margin + piece.load(row_non_targets), 0), piece.count, 0);
          },
          thread_group);
    }
    const T loss = thread_group.reduce_sum(lane::reduce_sum(total)) / static_cast<T>(classes);
    if (thread_group.thread_rank == 0) losses[row] = loss;
  }
};

/// Returns `x` as a contiguous matrix of shape {samples, classes}.
template <class X>
X to_score_matrix(const X& x, std::string_view op_name) {
  if (x.dim() > 2) throw_error(op_name, "expected input with at most 2 dimensions, got shape ", x.sizes());
  if (x.dim() > 0 && x.size(-1) == 0) throw_error(op_name, "expected at least 1 class, got input of shape ", x.sizes());
  return contiguous(reshape(x, {x.dim() == 2 ? x.size(0) : 1, x.dim() > 0 ? x.size(-1) : 1}));
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// `input` holds log-probabilities, with the classes in dimension 1. The mean divides by the sum of the target weights.
template <TensorLike X, TensorLike Y>
auto nll_loss(const X& input, const Y& target, const detail::OptionalTensorFor<X>& weight = {},
              Index ignore_index = -100, Reduction reduction = Reduction::Mean) {
  using namespace detail;
  constexpr std::string_view kOpName = "nll_loss";
  return compute_nll_loss<ValueOf<X>>(to_compute_type(input, kOpName), to_int64_indices(target, kOpName), weight,
                                      ignore_index, reduction, 0, kOpName);
}

/// `input` holds logits. `target` holds class indices if it has an integer dtype, and otherwise probabilities.
template <TensorLike X, TensorLike Y>
auto cross_entropy(const X& input, const Y& target, const detail::OptionalTensorFor<X>& weight = {},
                   Index ignore_index = -100, Reduction reduction = Reduction::Mean, double label_smoothing = 0) {
  using namespace detail;
  constexpr std::string_view kOpName = "cross_entropy";
  check_probability(label_smoothing, kOpName);
  const int d = get_class_dimension(input.get_shape_view(), kOpName);
  const auto log_p = log_softmax(to_compute_type(input, kOpName), d);
  if constexpr (kIsFloating<ValueOf<Y>>) {
    check_same_shape(input.get_shape_view(), target.get_shape_view(), kOpName);
    if (ignore_index >= 0)
      throw_error(kOpName, "expected ignore_index < 0 for probability targets, got ", ignore_index.value);
    const std::int64_t class_count = log_p.size(d);
    if (weight)
      log_p *= unsqueeze_spatial_dims(*weight.get_channel_vector(class_count, "weight", kOpName), log_p.dim());
    const auto negated_targets = to_compute_tensor<MathOf<X>>(target, kOpName) * (label_smoothing - 1) -
                                 label_smoothing / static_cast<double>(class_count);
    return reduce_loss<CommonElementType<X, Y>>(sum(log_p * negated_targets, d), reduction, kOpName);
  } else {
    return compute_nll_loss<ValueOf<X>>(log_p, to_int64_indices(target, kOpName), weight, ignore_index, reduction,
                                        label_smoothing, kOpName);
  }
}

/// The mean over the classes i other than `target` of max(0, margin - input[target] + input[i])^p. `p` is 1 or 2.
template <TensorLike X, TensorLike Y>
auto multi_margin_loss(const X& input, const Y& target, Index p = 1, double margin = 1,
                       const detail::OptionalTensorFor<X>& weight = {}, Reduction reduction = Reduction::Mean) {
  using namespace detail;
  constexpr std::string_view kOpName = "multi_margin_loss";
  const auto x = to_score_matrix(to_compute_type(input, kOpName), kOpName);
  if (p != 1 && p != 2) throw_error(kOpName, "expected p of 1 or 2, got ", p.value);
  if (target.dim() > 1 || target.numel() != x.size(0))
    throw_error(kOpName, "expected a 0-d or 1-d target with ", x.size(0), " elements, got shape ", target.sizes());
  const auto classes = view(to_int64_indices(target, kOpName), {x.size(0), 1});
  check_index_range(classes, x.size(1), kOpName);
  const auto hinges = clone(relu(clone(margin - gather(x, 1, classes)) + x));
  scatter_(hinges, 1, classes, 0);
  auto losses = p == 1 ? mean(hinges, 1, true) : mean(square(hinges), 1, true);
  if (weight) losses *= take(*weight.get_channel_vector(x.size(1), "weight", kOpName), classes);
  return reduce_loss<ValueOf<X>>(view(losses, target.sizes()), reduction, kOpName);
}

/// Each row of `target` lists one sample's class indices, terminated by the first -1.
template <TensorLike X, TensorLike Y>
auto multilabel_margin_loss(const X& input, const Y& target, Reduction reduction = Reduction::Mean) {
  using namespace detail;
  constexpr std::string_view kOpName = "multilabel_margin_loss";
  const auto x = to_score_matrix(to_compute_type(input, kOpName), kOpName);
  if (input.dim() == 2 ? target.sizes() != input.sizes() : target.dim() > 1 || target.numel() != x.numel())
    throw_error(kOpName, "expected target of shape ", input.sizes(), ", got ", target.sizes());
  const auto classes = to_int64_indices(target, kOpName);
  check_index_range_sync(clone(where(classes == -1, 0, classes)), x.size(1), kOpName);
  const auto non_targets = clone(x),
             losses = create_on_same_device(kOpName, x, input.dim() == 2 ? Shape(x.size(0)) : Shape());
  Engine<BackendOf<X>>::template for_each_row<MathOf<X>>(
      x.size(0), 2 * x.size(1),
      MultilabelMargin<MathOf<X>>{x.data_ptr(), classes.data_ptr(), non_targets.data_ptr(), losses.data_ptr(),
                                  x.size(1)},
      TensorAccessList{kOpName, {losses, non_targets}, {x, classes}});
  return reduce_loss<ValueOf<X>>(losses, reduction, kOpName);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
