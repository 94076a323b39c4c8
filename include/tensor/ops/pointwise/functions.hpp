// Every pointwise op as a function, and the operators.
#pragma once

#include <utility>

#include "tensor/dispatch/pointwise_forms.hpp"
#include "tensor/ops/pointwise/activations.hpp"
#include "tensor/ops/pointwise/arithmetic.hpp"
#include "tensor/ops/pointwise/comparison.hpp"
#include "tensor/ops/pointwise/complex.hpp"
#include "tensor/ops/pointwise/division.hpp"
#include "tensor/ops/pointwise/exponential.hpp"
#include "tensor/ops/pointwise/logic.hpp"
#include "tensor/ops/pointwise/power.hpp"
#include "tensor/ops/pointwise/rounding.hpp"
#include "tensor/ops/pointwise/selection.hpp"
#include "tensor/ops/pointwise/special.hpp"
#include "tensor/ops/pointwise/trigonometric.hpp"

#define TENSOR_TOP_LEVEL_OPS(OP) \
  TENSOR_ARITHMETIC_OPS(OP)      \
  TENSOR_DIVISION_OPS(OP)        \
  TENSOR_ROUNDING_OPS(OP)        \
  TENSOR_COMPARISON_OPS(OP)      \
  TENSOR_LOGIC_OPS(OP)           \
  TENSOR_SELECTION_OPS(OP)       \
  TENSOR_COMPLEX_OPS(OP)         \
  TENSOR_POWER_OPS(OP)           \
  TENSOR_EXPONENTIAL_OPS(OP)     \
  TENSOR_TRIGONOMETRIC_OPS(OP)   \
  TENSOR_SPECIAL_OPS(OP)         \
  TENSOR_ACTIVATION_OPS(OP)

/// Calls OP(Struct, name, forms) for every pointwise op. `tensor::ops::Struct::description` describes it.
#define TENSOR_POINTWISE_OPS(OP) TENSOR_TOP_LEVEL_OPS(OP) TENSOR_SPECIAL_NAMESPACE_OPS(OP)

/// Calls COMPOUND(operator, compound assignment, function) or COMPARISON(operator, function) for each binary operator.
#define TENSOR_OPERATORS(COMPOUND, COMPARISON) \
  COMPOUND(+, +=, add)                         \
  COMPOUND(-, -=, sub)                         \
  COMPOUND(*, *=, mul)                         \
  COMPOUND(/, /=, div)                         \
  COMPOUND(%, %=, remainder)                   \
  COMPOUND(&, &=, bitwise_and)                 \
  COMPOUND(|, |=, bitwise_or)                  \
  COMPOUND(^, ^=, bitwise_xor)                 \
  COMPOUND(<<, <<=, bitwise_left_shift)        \
  COMPOUND(>>, >>=, bitwise_right_shift)       \
  COMPARISON(==, eq)                           \
  COMPARISON(!=, ne)                           \
  COMPARISON(<, lt)                            \
  COMPARISON(<=, le)                           \
  COMPARISON(>, gt)                            \
  COMPARISON(>=, ge)

namespace tensor::detail::inline TENSOR_ISA {

constexpr bool is_ordering(std::string_view op_name) {
  return op_name == "lt" || op_name == "le" || op_name == "gt" || op_name == "ge";
}

/// `Left` is the left operand of an operator, as a forwarding reference deduces it.
template <class Left, bool IsOrdering>
TENSOR_INLINE void check_not_chained() {
  if constexpr (IsOrdering && TensorLike<Left> && !MaterializedTensor<Left> && !std::is_reference_v<Left>) {
    static_assert(!kIsBool<ValueOf<Left>>,
                  "tensor: `a < x < b` would compare the booleans of `a < x` with b; write (a < x) & (x < b).");
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA

namespace tensor::special::inline TENSOR_ISA {

TENSOR_SPECIAL_NAMESPACE_OPS(TENSOR_POINTWISE_FUNCTIONS)

}  // namespace tensor::special::inline TENSOR_ISA

namespace tensor {

/// The `rounding_mode` of `div`. It is a tag, since it changes the result's dtype.
template <bool Down>
struct RoundingMode {};
TENSOR_TAG_OBJECT RoundingMode<false> kTrunc{};
TENSOR_TAG_OBJECT RoundingMode<true> kFloor{};

}  // namespace tensor

namespace tensor::inline TENSOR_ISA {

template <class A, class B, bool Down>
  requires detail::PointwiseArguments<A, B>
TENSOR_INLINE auto div(A&& input, B&& other, RoundingMode<Down> /*rounding_mode*/) {
  return call<std::conditional_t<Down, ops::FloorDivide, ops::DivTrunc>>(std::forward<A>(input),
                                                                         std::forward<B>(other));
}

TENSOR_TOP_LEVEL_OPS(TENSOR_POINTWISE_FUNCTIONS)

template <TensorLike Self>
Self polygamma_(Self&& self, Index n) {
  detail::write_in_place(self, polygamma(n.value, self), "polygamma_");
  return std::forward<Self>(self);
}

// With `using namespace std`, overload resolution prefers these to std::clamp and std::polar for const tensors of one
// type.

template <TensorLike X>
auto clamp(const X& input, const X& min, const X& max) {
  return call<ops::Clamp>(input, min, max);
}

template <TensorLike X>
auto polar(const X& abs, const X& angle) {
  return call<ops::Polar>(abs, angle);
}

#define TENSOR_BINARY_OPERATOR(op, name)                        \
  template <class A, class B>                                   \
    requires detail::PointwiseArguments<A, B>                   \
  TENSOR_INLINE auto operator op(A&& a, B&& b) {                \
    detail::check_not_chained<A, detail::is_ordering(#name)>(); \
    return name(static_cast<A&&>(a), static_cast<B&&>(b));      \
  }

#define TENSOR_COMPOUND_OPERATOR(op, compound_op, name)         \
  TENSOR_BINARY_OPERATOR(op, name)                              \
  template <TensorLike A, detail::TensorOrScalar B>             \
  TENSOR_INLINE A operator compound_op(A&& a, B&& b) {          \
    static_assert(!std::is_const_v<A>, TENSOR_WRITE_TO_A_COPY); \
    return name##_(static_cast<A&&>(a), static_cast<B&&>(b));   \
  }

TENSOR_OPERATORS(TENSOR_COMPOUND_OPERATOR, TENSOR_BINARY_OPERATOR)

#undef TENSOR_COMPOUND_OPERATOR
#undef TENSOR_BINARY_OPERATOR

template <TensorLike X>
TENSOR_INLINE auto operator-(X&& x) {
  return neg(std::forward<X>(x));
}

template <TensorLike X>
TENSOR_INLINE auto operator~(X&& x) {
  return bitwise_not(std::forward<X>(x));
}

}  // namespace tensor::inline TENSOR_ISA
