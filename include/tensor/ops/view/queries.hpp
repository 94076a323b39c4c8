// Tensor property queries as free functions. Most are also members; see core/tensor.hpp.
#pragma once

#include <cstdint>

#include "tensor/ops/creation/copy.hpp"

namespace tensor::inline TENSOR_ISA {

template <TensorLike X>
std::int64_t numel(const X& input) {
  return input.numel();
}

template <TensorLike X>
constexpr bool is_complex(const X& /*input*/) {
  return X::is_complex();
}

template <TensorLike X>
constexpr bool is_floating_point(const X& /*input*/) {
  return X::is_floating_point();
}

/// Returns whether the dtype can represent negative values.
template <TensorLike X>
constexpr bool is_signed(const X& /*input*/) {
  return X::is_signed();
}

/// Returns whether the only element of `input` is nonzero.
template <TensorLike X>
bool is_nonzero(const X& input) {
  if (input.numel() != 1)
    detail::throw_error("is_nonzero", "expected a tensor with 1 element, got shape ", input.sizes());
  return item<bool>(input);
}

template <TensorLike X, TensorLike Other>
bool is_same_size(const X& input, const Other& other) {
  return input.sizes() == other.sizes();
}

template <MaterializedTensor X>
bool is_pinned(const X& input) {
  return input.handle().placement().pinned;
}

/// Returns the tag of the dtype that two tensors or scalars promote to.
template <detail::TensorOrScalar A, detail::TensorOrScalar B>
constexpr auto result_type(const A& /*tensor*/, const B& /*other*/) {
  return Dtype<
      TypeOf<detail::common_type({detail::ArgumentTraits<A>::promoted, detail::ArgumentTraits<B>::promoted})>>();
}

}  // namespace tensor::inline TENSOR_ISA
