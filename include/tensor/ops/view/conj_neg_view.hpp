// `conj` and `_neg_view`. They are lazy expressions of one tensor, and their views are lazy too.
#pragma once

#include <utility>

#include "tensor/ops/creation/copy.hpp"
#include "tensor/ops/pointwise/arithmetic.hpp"
#include "tensor/ops/pointwise/complex.hpp"

namespace tensor {
namespace ops::inline TENSOR_ISA {

// Distinct types, so that these expressions are distinguishable from `conj_physical(x)` and `-x`.
struct Conj : ConjPhysical {};
struct NegView : Neg {};

}  // namespace ops::inline TENSOR_ISA

namespace detail::inline TENSOR_ISA {

template <class Op, class T, class SlotIndices, class Child>
  requires std::is_same_v<Op, ops::Conj> || std::is_same_v<Op, ops::NegView>
inline constexpr bool kIsViewKernel<Apply<Op, T, SlotIndices, Child>> = kIsViewKernel<Child>;

/// A tensor wrapped in any number of `conj` and `_neg_view` calls.
template <class X>
concept SignView = std::remove_cvref_t<X>::is_lazy && kIsViewKernel<decltype(std::remove_cvref_t<X>::kernel)>;

/// Applies the `conj` and `_neg_view` calls of `view` to `x`. Returns `x` unchanged if `view` is a plain tensor.
template <class ViewType, class X>
auto apply_sign_views([[maybe_unused]] const ViewType& view, X x) {
  if constexpr (SignView<ViewType>)
    return make_unary_expression(view.kernel, std::move(x));
  else
    return x;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns the lazy complex conjugate of `input`, or `input` itself if it is not complex.
template <TensorLike X>
auto conj(X&& input) {
  if constexpr (detail::kIsComplex<detail::ValueOf<X>>)
    return call<ops::Conj>(std::forward<X>(input));
  else
    return to(std::forward<X>(input));
}

template <TensorLike X>
auto _neg_view(X&& input) {
  return call<ops::NegView>(std::forward<X>(input));
}

/// Materializes `input` if it is an expression, and otherwise returns it unchanged.
template <TensorLike X>
auto resolve_conj(X&& input) {
  return detail::materialize(std::forward<X>(input), "resolve_conj");
}

template <TensorLike X>
auto resolve_neg(X&& input) {
  return detail::materialize(std::forward<X>(input), "resolve_neg");
}

}  // namespace TENSOR_ISA
}  // namespace tensor
