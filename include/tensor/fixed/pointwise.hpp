// Every pointwise function and operator on Fixed values. They are eager.
#pragma once

#include <type_traits>

#include "tensor/fixed/evaluate.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class A>
concept FixedArgument = FixedLike<A> || Element<A> || kIsNullopt<A> || std::is_enum_v<std::remove_cvref_t<A>>;
template <class... A>
concept OnlyFixed = (FixedLike<A> || ...) && (FixedArgument<A> && ...);
template <class... A>
concept FixedAndTensors =
    (FixedLike<A> || ...) && (TensorLike<A> || ...) && ((FixedArgument<A> || TensorLike<A>) && ...);

template <class A, class... Rest>
auto get_first_device([[maybe_unused]] const A& argument, [[maybe_unused]] const Rest&... rest) {
  if constexpr (TensorLike<A>)
    return argument.device();
  else
    return get_first_device(rest...);
}

/// Copies a Fixed `argument` to a tensor on `device`, for an op that mixes both. Other arguments are unchanged.
template <class A, class Device>
decltype(auto) to_tensor_operand(const A& argument, [[maybe_unused]] Device device) {
  if constexpr (FixedLike<A>)
    return ::tensor::tensor(argument, device);
  else
    return (argument);
}

}  // namespace detail::inline TENSOR_ISA

#define TENSOR_FIXED_MIXED_OVERLOAD(name)                                                         \
  template <class... A>                                                                           \
    requires detail::FixedAndTensors<A...>                                                        \
  auto name(const A&... arguments) {                                                              \
    return name(detail::to_tensor_operand(arguments, detail::get_first_device(arguments...))...); \
  }

#define TENSOR_FIXED_FUNCTIONS(Op, name, forms)                                           \
  template <class... A>                                                                   \
    requires detail::OnlyFixed<A...> && (sizeof...(A) <= detail::kArgumentCount<ops::Op>) \
  TENSOR_FIXED auto name(const A&... arguments) {                                         \
    return detail::apply_fixed_pointwise<ops::Op>(arguments...);                          \
  }                                                                                       \
  TENSOR_FIXED_MIXED_OVERLOAD(name)                                                       \
  TENSOR_FIXED_##forms(name)
#define TENSOR_FIXED_FUNCTION(name)
#define TENSOR_FIXED_METHOD(name)
#define TENSOR_FIXED_IN_PLACE_FUNCTION(name) TENSOR_FIXED_IN_PLACE(name)
#define TENSOR_FIXED_IN_PLACE(name)                               \
  template <FixedLike Self, class... A>                           \
  TENSOR_FIXED Self& name##_(Self& self, const A&... arguments) { \
    return detail::assign_fixed(self, name(self, arguments...));  \
  }

namespace special::inline TENSOR_ISA {

TENSOR_SPECIAL_NAMESPACE_OPS(TENSOR_FIXED_FUNCTIONS)

}  // namespace special::inline TENSOR_ISA

inline namespace TENSOR_ISA {

TENSOR_TOP_LEVEL_OPS(TENSOR_FIXED_FUNCTIONS)

#define TENSOR_FIXED_OPERATOR(op, name)                   \
  template <class A, class B>                             \
    requires detail::OnlyFixed<A, B>                      \
  TENSOR_FIXED auto operator op(const A& a, const B& b) { \
    return name(a, b);                                    \
  }                                                       \
  template <class A, class B>                             \
    requires detail::FixedAndTensors<A, B>                \
  auto operator op(const A& a, const B& b) {              \
    return name(a, b);                                    \
  }
#define TENSOR_FIXED_ASSIGNING_OPERATOR(op, assigning, name)                       \
  TENSOR_FIXED_OPERATOR(op, name)                                                  \
  template <FixedLike A, detail::FixedArgument B>                                  \
  TENSOR_FIXED A& operator assigning(A& a, const B& b) {                           \
    return name##_(a, b);                                                          \
  }                                                                                \
  template <TensorLike A, FixedLike B>                                             \
  A operator assigning(A&& a, const B& b) {                                        \
    return static_cast<A&&>(a) assigning detail::to_tensor_operand(b, a.device()); \
  }
TENSOR_OPERATORS(TENSOR_FIXED_ASSIGNING_OPERATOR, TENSOR_FIXED_OPERATOR)
#undef TENSOR_FIXED_ASSIGNING_OPERATOR
#undef TENSOR_FIXED_OPERATOR

template <FixedLike X>
TENSOR_FIXED auto operator-(const X& x) {
  return neg(x);
}

template <FixedLike X>
TENSOR_FIXED auto operator~(const X& x) {
  return bitwise_not(x);
}

template <class A, class B, bool Down>
  requires detail::OnlyFixed<A, B>
TENSOR_FIXED auto div(const A& input, const B& other, RoundingMode<Down> /*rounding_mode*/) {
  return detail::apply_fixed_pointwise<std::conditional_t<Down, ops::FloorDivide, ops::DivTrunc>>(input, other);
}

/// This overload is preferred to std::clamp under `using namespace std`.
template <FixedLike X>
TENSOR_FIXED auto clamp(const X& input, const X& min, const X& max) {
  return detail::apply_fixed_pointwise<ops::Clamp>(input, min, max);
}

template <FixedLike X, class T>
TENSOR_FIXED auto to(const X& x, Dtype<T> /*dtype*/) {
  return detail::cast_fixed<T>(x);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
