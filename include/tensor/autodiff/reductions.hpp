// The nonlinear reductions and scans of dual tensors. Each tangent is one additional reduction of a fused expression.
#pragma once

#include <cmath>
#include <utility>

#include "tensor/autodiff/linear.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Pairs `primal` and `tangent`, which were reduced with keepdim = true, in the dtype of `primal`. Removes the reduced
/// dimensions unless `keepdim`.
template <class X, class Primal, class Tangent>
auto make_reduced_dual(const X& input, const Dims& dims, bool keepdim, Primal primal, const Tangent& tangent) {
  auto result = make_dual_with_matching_strides(std::move(primal), tangent);
  const DimSet reduced = keepdim ? 0 : dims.resolve_or_all(get_primal(input).get_shape_view(), "Dual");
  remove_dimensions(result.parts.primal.handle(), reduced);
  remove_dimensions(result.parts.tangent.handle(), reduced);
  return result;
}

/// Converts float16 and bfloat16 to float, so that a tangent is rounded only once.
template <class X>
auto upcast_half_to_float(const X& x) {
  return to(x, Dtype<MathType<ValueOf<X>>>());
}

/// Returns the tangent of `prod` or `cumprod`, given as `product_function`. Factors may be zero.
template <class X, class Sum, class Product>
auto compute_product_tangent(const X& input, const Sum& sum_function, const Product& product_function) {
  const auto x = upcast_half_to_float(get_primal(input));
  const auto dx = upcast_half_to_float(get_tangent(input));
  const auto is_zero = x == 0;
  const auto factors = where(is_zero, 1, x);
  const Tensor zero_count = sum_function(is_zero);
  return where(zero_count > 1, 0,
               product_function(factors) *
                   where(zero_count == 0, sum_function(dx / factors), sum_function(where(is_zero, dx, 0))));
}

/// Returns the dual of `amax` or `amin`. The tangent is the mean over the elements that equal `extremum`.
template <class X, class Extremum>
auto make_extremum_dual(const X& input, const Dims& dim, bool keepdim, const Extremum& extremum) {
  const auto ties = get_primal(input) == extremum;
  return make_reduced_dual(
      input, dim, keepdim, extremum,
      sum(where(ties, upcast_half_to_float(get_tangent(input)), 0), dim, true) / sum(ties, dim, true));
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

template <DualLike X>
auto nansum(const X& input, const Dims& dim = {}, Flag keepdim = false) {
  return sum(where(isnan(input), 0, input), dim, keepdim);
}

template <DualLike X>
auto nanmean(const X& input, const Dims& dim = {}, Flag keepdim = false) {
  return Dual(
      to(nansum(detail::upcast_half_to_float(input), dim, keepdim) / sum(~isnan(input), dim, keepdim), input.dtype()));
}

template <DualLike X>
auto prod(const X& input, const Dims& dim = {}, Flag keepdim = false) {
  const auto sum_function = [&](const auto& x) { return sum(x, dim, keepdim); };
  const auto product_function = [&](const auto& x) { return prod(x, dim, keepdim); };
  return detail::make_dual_with_matching_strides(
      product_function(detail::get_primal(input)),
      detail::compute_product_tangent(input, sum_function, product_function));
}

template <DualLike X>
auto cumprod(const X& input, Dim dim) {
  const auto sum_function = [&](const auto& x) { return cumsum(x, dim); };
  const auto product_function = [&](const auto& x) { return cumprod(x, dim); };
  return detail::make_dual_with_matching_strides(
      product_function(detail::get_primal(input)),
      detail::compute_product_tangent(input, sum_function, product_function));
}

template <DualLike X>
auto amax(const X& input, const Dims& dim = {}, Flag keepdim = false) {
  return detail::make_extremum_dual(input, dim, keepdim, amax(detail::get_primal(input), dim, true));
}

template <DualLike X>
auto amin(const X& input, const Dims& dim = {}, Flag keepdim = false) {
  return detail::make_extremum_dual(input, dim, keepdim, amin(detail::get_primal(input), dim, true));
}

template <DualLike X>
auto var(const X& input, const Dims& dim = {}, Correction correction = 1, Flag keepdim = false) {
  using namespace detail;
  const auto [variance, mean_value] = var_mean(upcast_half_to_float(get_primal(input)), dim, correction, true);
  const double count = static_cast<double>(input.numel()) / static_cast<double>(max_int64(variance.numel(), 1));
  const auto weighted_tangent =
      to(conj(upcast_half_to_float(get_primal(input)) - mean_value) * get_tangent(input), variance.dtype());
  return make_reduced_dual(input, dim, keepdim, materialize(to(variance, Dtype<RealOf<ValueOf<X>>>()), "var"),
                           sum(weighted_tangent, dim, true) * (2 / std::fmax(count - correction.value, 0)));
}

template <DualLike X>
auto std(const X& input, const Dims& dim = {}, Correction correction = 1, Flag keepdim = false) {
  const auto deviation = ::tensor::std(detail::get_primal(input), dim, correction, keepdim);
  const Tensor variance_tangent = var(detail::upcast_half_to_float(input), dim, correction, keepdim).parts.tangent;
  return detail::make_dual_with_matching_strides(deviation, where(deviation == 0, 0, variance_tangent / deviation / 2));
}

template <DualLike X>
auto norm(const X& input, double p = 2, const Dims& dim = {}, Flag keepdim = false) {
  using namespace detail;
  const auto magnitudes = abs(input);
  const Tensor norm_value = norm(get_primal(input), p, dim, true);
  if (std::isinf(p)) return make_extremum_dual(magnitudes, dim, keepdim, norm_value);
  if (p == 0) return make_reduced_dual(input, dim, keepdim, norm_value, get_tangent(norm_value));
  const auto normalized = upcast_half_to_float(magnitudes.primal) / norm_value;
  const auto sum_weighted_tangents = [&](const auto& weight) {
    return sum(where(magnitudes.primal == 0, 0, weight * get_tangent(magnitudes)), dim, true);
  };
  return make_reduced_dual(input, dim, keepdim, norm_value,
                           p == 2 ? sum_weighted_tangents(normalized) : sum_weighted_tangents(pow(normalized, p - 1)));
}

template <DualLike X>
auto logsumexp(const X& input, const Dims& dim, Flag keepdim = false) {
  using namespace detail;
  const Tensor log_sum = logsumexp(upcast_half_to_float(get_primal(input)), dim, true);
  return make_reduced_dual(input, dim, keepdim, materialize(to(log_sum, input.dtype()), "logsumexp"),
                           sum(exp(get_primal(input) - log_sum) * get_tangent(input), dim, true));
}

template <DualLike X>
auto softmax(const X& input, Dim dim) {
  const Tensor weights = softmax(detail::get_primal(input), dim), input_tangent = detail::get_tangent(input);
  return detail::make_dual_with_matching_strides(
      weights, weights * (input_tangent - sum(detail::upcast_half_to_float(weights) * input_tangent, dim, true)));
}

template <DualLike X>
auto log_softmax(const X& input, Dim dim) {
  const Tensor log_probabilities = log_softmax(detail::get_primal(input), dim),
               input_tangent = detail::get_tangent(input);
  return detail::make_dual_with_matching_strides(
      log_probabilities,
      input_tangent - sum(exp(detail::upcast_half_to_float(log_probabilities)) * input_tangent, dim, true));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
