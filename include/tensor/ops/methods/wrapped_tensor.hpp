// Every pointwise op on sparse, nested and dual tensors. Those wrap a tensor of values, and define two hooks:
//
//   apply_to_values(op, f, arguments...)   returns a wrapper of `f(values...)`;
//   assign_result(self, result, name)      finishes an in-place form.
#pragma once

#include <utility>

#include "tensor/ops/creation/compute_type.hpp"
#include "tensor/ops/methods/tensor_methods.hpp"

namespace tensor {
namespace detail {

template <class X>
concept Wrapper = requires { std::remove_cvref_t<X>::wraps_values; };
template <class... A>
concept AnyWrapper = (Wrapper<A> || ...);
template <class A, class B>
concept WrapperOperands = AnyWrapper<A, B> && (Wrapper<A> || TensorOrScalar<A> || FixedLike<A>) &&
                          (Wrapper<B> || TensorOrScalar<B> || FixedLike<B>);

}  // namespace detail

inline namespace TENSOR_ISA {

#define TENSOR_WRAPPED_FUNCTIONS(Op, name, forms)                                                     \
  template <class... A>                                                                               \
    requires detail::AnyWrapper<A...>                                                                 \
  auto name(A&&... arguments) {                                                                       \
    const auto on_values = [](const auto&... values) { return name(values...); };                     \
    return apply_to_values(detail::NativeIsa(), ops::Op(), on_values, ::std::as_const(arguments)...); \
  }                                                                                                   \
  TENSOR_WRAPPED_##forms(name)
#define TENSOR_WRAPPED_FUNCTION(name)
#define TENSOR_WRAPPED_METHOD(name)
#define TENSOR_WRAPPED_IN_PLACE_FUNCTION(name) TENSOR_WRAPPED_IN_PLACE(name)
#define TENSOR_WRAPPED_IN_PLACE(name)                                                                    \
  template <detail::Wrapper Self, class... A>                                                            \
  Self name##_(Self&& self, A&&... arguments) {                                                          \
    auto result = name(self, arguments...);                                                              \
    (detail::mark_if_temporary<A>(arguments), ..., detail::mark_if_temporary<decltype(result)>(result)); \
    assign_result(detail::NativeIsa(), self, result, #name "_");                                         \
    return static_cast<Self&&>(self);                                                                    \
  }
TENSOR_TOP_LEVEL_OPS(TENSOR_WRAPPED_FUNCTIONS)

#define TENSOR_WRAPPED_OPERATOR(op, name)  \
  template <class A, class B>              \
    requires detail::WrapperOperands<A, B> \
  auto operator op(A&& a, B&& b) {         \
    return name(a, b);                     \
  }
#define TENSOR_WRAPPED_ASSIGNING_OPERATOR(op, assigning, name) \
  TENSOR_WRAPPED_OPERATOR(op, name)                            \
  template <class A, class B>                                  \
    requires detail::WrapperOperands<A, B>                     \
  A operator assigning(A&& a, B&& b) {                         \
    return name##_(static_cast<A&&>(a), static_cast<B&&>(b));  \
  }
TENSOR_OPERATORS(TENSOR_WRAPPED_ASSIGNING_OPERATOR, TENSOR_WRAPPED_OPERATOR)
#undef TENSOR_WRAPPED_ASSIGNING_OPERATOR
#undef TENSOR_WRAPPED_OPERATOR

template <detail::Wrapper X>
auto operator-(const X& x) {
  return neg(x);
}

}  // namespace TENSOR_ISA

namespace special::inline TENSOR_ISA {

TENSOR_SPECIAL_NAMESPACE_OPS(TENSOR_WRAPPED_FUNCTIONS)

}  // namespace special::inline TENSOR_ISA

namespace detail {

/// The dtype and backend queries of every wrapper.
#define TENSOR_WRAPPER_QUERIES(T, Backend)                                \
  using value_type = T;                                                   \
  using backend_type = Backend;                                           \
  static constexpr Dtype<T> dtype() { return {}; }                        \
  static constexpr ScalarType scalar_type() { return scalar_type_of<T>; } \
  static constexpr bool is_cuda() { return std::is_same_v<Backend, Cuda>; }

template <class Self>
class WrapperMethods {
 public:
  static constexpr bool wraps_values = true;

  TENSOR_POINTWISE_OPS(TENSOR_POINTWISE_METHOD)
  TENSOR_POINTWISE_OPS(TENSOR_POINTWISE_IN_PLACE_METHOD)
};

}  // namespace detail
}  // namespace tensor
