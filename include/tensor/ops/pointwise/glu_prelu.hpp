// The activations that reshape or split their operands before a pointwise op. Both are lazy.
#pragma once

#include <utility>

#include "tensor/ops/pointwise/functions.hpp"
#include "tensor/ops/view/reshapes.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Validates `weight` and returns the shape in which it broadcasts along the channel dimension of `input`.
template <class X, class Weight>
Shape get_prelu_weight_shape(const X& input, const Weight& weight) {
  const std::int64_t channels = input.dim() > 1 ? input.size(1) : 1;
  if (weight.dim() > 1) throw_error("prelu", "expected a 0-d or 1-d weight, got shape ", weight.sizes());
  if (weight.numel() != 1 && weight.numel() != channels) {
    throw_error("prelu", "expected weight.numel() to be 1 or the channel count ", channels, " of input shape ",
                input.sizes(), ", got ", weight.numel());
  }
  Shape sizes;
  for (std::int64_t d = 1; d < input.dim(); ++d) sizes.push_back(d == 1 ? weight.numel() : 1);
  return sizes;
}

/// Returns `dim` as a non-negative index. Throws if the size of that dimension is odd.
template <class X>
int get_glu_split_dim(const X& input, Dim dim) {
  const int d = resolve_existing_dim(input.get_shape_view(), dim, "glu");
  if (input.size(d) % 2 != 0)
    throw_error("glu", "expected an even size in dimension ", d, ", got shape ", input.sizes());
  return d;
}

}  // namespace tensor::detail::inline TENSOR_ISA

namespace tensor::inline TENSOR_ISA {

/// `leaky_relu` with one slope, or one for each channel, which is dimension 1.
template <TensorLike X, TensorLike Weight>
auto prelu(X&& input, const Weight& weight) {
  const Shape sizes = detail::get_prelu_weight_shape(input, weight);
  return call<ops::Prelu>(std::forward<X>(input), view(detail::materialize(weight, "prelu"), sizes));
}

/// The first half of a dimension times the sigmoid of the second.
template <TensorLike X>
auto glu(X&& input, Dim dim = -1) {
  const int d = detail::get_glu_split_dim(input, dim);
  const auto source = detail::materialize(std::forward<X>(input), "glu");
  return call<ops::Glu>(slice(source, d, 0, source.size(d) / 2), slice(source, d, source.size(d) / 2));
}

TENSOR_OUT_FORMS(prelu)
TENSOR_OUT_FORMS(glu)

}  // namespace tensor::inline TENSOR_ISA
