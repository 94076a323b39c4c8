// Sampling from categorical distributions.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "tensor/ops/creation/from_data.hpp"
#include "tensor/ops/random/sampling.hpp"
#include "tensor/ops/sort/search.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Validates `weights` and divides each row by its maximum, in double, so that the row sums cannot overflow.
template <class X>
auto normalize_category_weights(const X& weights, std::string_view op_name) {
  static_assert(kIsFloating<ValueOf<X>>, "tensor: probabilities must have a floating-point dtype.");
  if (weights.size(-1) == 0) throw_error(op_name, "expected at least 1 category, got 0");
  const auto range = aminmax(weights, -1, true);
  check_parameter((range.min >= 0) & isfinite(range.max), "every probability must be finite and at least 0", op_name);
  check_parameter(range.max > 0, "every row must have a probability greater than 0", op_name);
  return to(weights, kFloat64) / range.max;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Samples `num_samples` indices from a vector of weights, or from each row of a matrix. An index of weight 0 is never
/// sampled.
template <TensorLike X>
auto multinomial(const X& input, Index num_samples, Flag replacement = false,
                 const Generator& generator = default_generator()) {
  constexpr std::string_view kOpName = "multinomial";
  if (input.dim() != 1 && input.dim() != 2)
    detail::throw_error(kOpName, "expected input with 1 or 2 dimensions, got shape ", input.sizes());
  if (num_samples <= 0) detail::throw_error(kOpName, "expected num_samples >= 1, got ", num_samples.value);
  if (!replacement && num_samples > input.size(-1))
    detail::throw_error(kOpName, "expected num_samples <= input.size(-1) = ", input.size(-1),
                        " without replacement, got ", num_samples.value);
  const auto weights =
      detail::normalize_category_weights(rename(detail::materialize(input, kOpName), std::nullopt), kOpName);
  if (replacement || num_samples == 1) {
    const Tensor cumulative_weights = cumsum(weights, -1);
    Shape sizes = input.sizes();
    sizes[input.dim() - 1] = num_samples;
    // The product of the total and a number below 1 rounds to less than the total, so the index is always in range.
    return searchsorted(
        cumulative_weights,
        uniform_(new_empty(cumulative_weights, sizes), 0, 1, generator) * slice(cumulative_weights, -1, -1),
        Side::Right);
  }
  // The top k of weight / Exponential(1) are a weighted sample without replacement.
  Tensor keys = exponential_(empty_like(weights, MemoryFormat::Contiguous), 1, generator);
  div_out(keys, weights, keys);
  auto top_keys = topk(keys, num_samples);
  detail::check_parameter(select(top_keys.values, -1, -1) > 0,
                          "expected at least num_samples positive probabilities without replacement", kOpName);
  return std::move(top_keys.indices);
}
TENSOR_OUT_FORM_WITH_DIMS(multinomial)

/// Samples from fixed weights in constant time per sample, by Walker's alias method with Vose's construction.
template <class Backend = Cpu>
class AliasSampler {
 public:
  template <TensorLike X>
  explicit AliasSampler(const X& probabilities) {
    if (probabilities.dim() != 1)
      detail::throw_error("AliasSampler", "expected 1-d probabilities, got shape ", probabilities.sizes());
    Tensor<double, Backend> weights = detail::normalize_category_weights(probabilities, "AliasSampler");
    const std::int64_t count = weights.numel(), most_likely = item(argmax(weights));
    // Bucket i yields category i with probability `thresholds[i]`, and otherwise `aliases[i]`.
    const auto thresholds = contiguous(to(weights * (count / sum(weights)), kCPU));
    const auto aliases = full_like(thresholds, most_likely, kInt64);
    double* const threshold = thresholds.data_ptr();
    std::vector<std::int64_t> underfull, overfull;
    for (std::int64_t i = 0; i < count; ++i) (threshold[i] < 1 ? underfull : overfull).push_back(i);
    while (!underfull.empty() && !overfull.empty()) {
      const std::int64_t recipient = underfull.back(), donor = aliases.data_ptr()[recipient] = overfull.back();
      underfull.pop_back();
      threshold[donor] = threshold[donor] + threshold[recipient] - 1;
      if (threshold[donor] >= 1) continue;
      underfull.push_back(donor);
      overfull.pop_back();
    }
    thresholds_ = to(thresholds, weights.device());
    aliases_ = to(aliases, weights.device());
  }

  Tensor<std::int64_t, Backend> draw(const Shape& size, const Generator& generator = default_generator()) const {
    const auto bucket = randint(thresholds_.numel(), size, thresholds_.device(), generator);
    return where(rand(size, kFloat64, thresholds_.device(), generator) < take(thresholds_, bucket), bucket,
                 take(aliases_, bucket));
  }

 private:
  Tensor<double, Backend> thresholds_;
  Tensor<std::int64_t, Backend> aliases_;
};

template <TensorLike X>
AliasSampler(X) -> AliasSampler<typename X::backend_type>;

}  // namespace TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(random, multinomial, multinomial)
