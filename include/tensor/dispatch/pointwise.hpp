// From a pointwise op's struct to an expression: promotion, scalars, defaults and broadcasting.
#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tensor/dispatch/assign.hpp"
#include "tensor/dispatch/divisor_check.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class A>
inline constexpr bool kIsNullopt = std::is_same_v<std::remove_cvref_t<A>, std::nullopt_t>;

/// The dtype, leaf count and backend of one argument.
template <class A>
struct ArgumentTraits {
  static constexpr PromotionOperand promoted{scalar_type_of<A>, true};
  static constexpr int leaves = 0;
  using backend = void;
};
template <class T, class Backend>
struct ArgumentTraits<Tensor<T, Backend>> {
  static constexpr PromotionOperand promoted{scalar_type_of<T>, false};
  static constexpr int leaves = 1;
  using backend = Backend;
};
template <class T, class Backend>
struct ArgumentTraits<Ref<T, Backend>> : ArgumentTraits<Tensor<T, Backend>> {};
template <class Kernel, class Backend>
struct ArgumentTraits<Expression<Kernel, Backend>> : ArgumentTraits<Tensor<typename Kernel::value_type, Backend>> {
  static constexpr int leaves = Kernel::traits.leaf_count;
};

/// Tensors, scalars and `std::nullopt`, with at least one tensor: no call that <cmath> would accept.
template <class... A>
concept PointwiseArguments = (TensorLike<A> || ...) && ((TensorLike<A> || Element<A> || kIsNullopt<A>) && ...);

template <class Op, class... A>
concept CallOf = sizeof...(A) >= Op::description.arguments.count_required() &&
                 sizeof...(A) <= Op::description.arguments.size() && (TensorLike<A> || ...) &&
                 ((TensorLike<A> || Element<A> || kIsNullopt<A> || std::is_enum_v<std::remove_cvref_t<A>>) && ...);

/// The types of a call of Op.
template <class Op, class Positions, class... A>
struct Signature;

template <class Op, int... ArgumentIndex, class... A>
struct Signature<Op, std::integer_sequence<int, ArgumentIndex...>, A...> {
  static constexpr ScalarType common =
      common_type({(is_promoting_role(Op::description.arguments[ArgumentIndex].role) ? ArgumentTraits<A>::promoted
                                                                                     : PromotionOperand())...});
  static constexpr bool accepted = Op::description.accepts.contains(common);
  static constexpr int leaves = (ArgumentTraits<A>::leaves + ...);
  static constexpr bool on_cpu = (std::is_same_v<typename ArgumentTraits<A>::backend, Cpu> || ...);
  static constexpr bool on_cuda = (std::is_same_v<typename ArgumentTraits<A>::backend, Cuda> || ...);
  using backend = std::conditional_t<on_cuda, Cuda, Cpu>;
  using computed = tensor::TypeOf<Op::description.computed_type(common)>;
  using result = tensor::TypeOf<Op::description.result_type(common)>;

  /// The index of an argument's first leaf.
  static constexpr int get_first_leaf(int position) {
    return ((ArgumentIndex < position ? ArgumentTraits<A>::leaves : 0) + ...);
  }
};

template <class Op, class... A>
using SignatureOf = Signature<Op, std::make_integer_sequence<int, sizeof...(A)>, std::remove_cvref_t<A>...>;

/// Returns `argument` or its default value. A setting is converted to int.
template <class Op, int ArgumentIndex, class A>
TENSOR_INLINE decltype(auto) resolve_argument(const A& argument) {
  constexpr Argument kArgument = Op::description.arguments[ArgumentIndex];
  if constexpr (kIsNullopt<A>) {
    static_assert(kArgument.is_optional, "tensor: this argument of the op is required, so it cannot be std::nullopt.");
    using Default = std::conditional_t<kArgument.role == Role::Setting, int, double>;
    if constexpr (kArgument.has_default)
      return static_cast<Default>(kArgument.default_value);
    else
      return Absent();
  } else if constexpr (!kArgument.choices.empty() || std::is_enum_v<A>) {
    static_assert(!kArgument.choices.empty() && std::is_enum_v<A>,
                  "tensor: an op accepts an enum exactly where PyTorch accepts a string.");
    return static_cast<int>(argument);
  } else if constexpr (kArgument.role == Role::Setting) {
    static_assert(std::is_integral_v<A>, "tensor: this parameter of the op must be an integer.");
    return cast_scalar_checked<int>(argument, Op::description.name);
  } else {
    return (argument);
  }
}

/// The kernel of one argument of an op that computes in T.
template <class Op, int ArgumentIndex, class T, class A>
TENSOR_INLINE auto make_argument_node(const A& argument) {
  constexpr Argument kArgument = Op::description.arguments[ArgumentIndex];
  constexpr std::string_view kName = Op::description.name;
  if constexpr (kIsNullopt<A> && !kArgument.has_default) {
    return static_cast<void>(resolve_argument<Op, ArgumentIndex>(argument)), Omitted();
  } else if constexpr (kArgument.role == Role::Setting) {
    return Setting{resolve_argument<Op, ArgumentIndex>(argument)};
  } else if constexpr (!is_tensor_role(kArgument.role)) {
    static_assert(Element<A> || kIsNullopt<A>, "tensor: this parameter of the op must be a number, not a tensor.");
    static_assert(
        can_cast(scalar_type_of<A>, scalar_type_of<std::conditional_t<kArgument.role == Role::Factor, T, RealOf<T>>>) ||
            (kIsBool<T> && kIsInteger<A>),
        "tensor: this parameter cannot be cast to the op's dtype, as a float cannot for integer tensors.");
    using ScalarStorage = std::conditional_t<kIsComplex<A>, T, MathType<RealOf<T>>>;
    return make_constant_node<ScalarStorage, Op::description.scalars>(resolve_argument<Op, ArgumentIndex>(argument),
                                                                      kName);
  } else {
    using Target = std::conditional_t<is_mask_role(kArgument.role), bool, T>;
    static_assert(kArgument.role != Role::Condition || ArgumentTraits<A>::promoted.type == ScalarType::Bool,
                  "tensor: a condition or mask must have the dtype bool.");
    if constexpr (TensorLike<A>)
      return make_cast_node<Target>(get_kernel(argument));
    else if constexpr (kArgument.role == Role::Value)
      return Constant<T>::from_scalar(cast_scalar_checked<T>(argument, kName));
    else
      return make_constant_node<Target, Op::description.scalars>(resolve_argument<Op, ArgumentIndex>(argument), kName);
  }
}

/// Converts `argument` for an op's `check`, which receives a real parameter as a double.
template <class Op, int ArgumentIndex, class A>
TENSOR_INLINE decltype(auto) to_check_argument(const A& argument) {
  if constexpr (Op::description.arguments[ArgumentIndex].role == Role::Parameter && Element<A> && !kIsComplex<A>)
    return static_cast<double>(argument);
  else
    return resolve_argument<Op, ArgumentIndex>(argument);
}

template <class A>
bool has_no_elements([[maybe_unused]] const A& argument) {
  if constexpr (TensorLike<A>)
    return argument.numel() == 0;
  else
    return false;
}

/// Throws if the values of the arguments are wrong for an op that computes in T.
template <class Op, class T, int... ArgumentIndex, class... A>
TENSOR_INLINE void check_call(std::integer_sequence<int, ArgumentIndex...> /*positions*/, const A&... arguments) {
  static_assert(!Op::description.requires_optional_argument ||
                    ((Op::description.arguments[ArgumentIndex].is_optional && !kIsNullopt<A>) || ...),
                "tensor: this op needs at least one of its optional arguments, as clamp needs min or max.");
  if constexpr (requires { Op::check(to_check_argument<Op, ArgumentIndex>(arguments)...); })
    Op::check(to_check_argument<Op, ArgumentIndex>(arguments)...);
  if constexpr (kIsInteger<T> && Op::description.arguments[1].role == Role::Divisor) {
    if (!(has_no_elements(arguments) || ...))
      check_divisor<T>(std::get<1>(std::tie(arguments...)), Op::description.name);
  }
}

template <int First, int Count, class A>
TENSOR_INLINE void put_argument([[maybe_unused]] OperandWriter<Count>& writer, [[maybe_unused]] A&& argument) {
  if constexpr (MaterializedTensor<A>)
    writer.put(First, std::forward<A>(argument).handle());
  else if constexpr (TensorLike<A>)
    writer.put(First, std::forward<A>(argument).operands);
}

/// An expression of one tensor or expression. `kernel` wraps the kernel of `x`.
template <class Kernel, class X>
TENSOR_INLINE auto make_unary_expression(const Kernel& kernel, X&& x) {
  Expression<Kernel, BackendOf<X>> result(kernel);
  {
    auto writer = result.write_operands();
    put_argument<0>(writer, std::forward<X>(x));
  }
  return result;
}

/// Whether the first argument is an integer tensor and the second a real number.
template <class X, class Scalar>
concept IntegersAndNumber = TensorLike<X> && kIsInteger<ValueOf<X>> &&
                            (kIsInteger<std::remove_cvref_t<Scalar>> || kIsFloating<std::remove_cvref_t<Scalar>>);

template <class Op, class A, class B>
TENSOR_INLINE auto compare_exactly(A&& a, B&& b) {
  using Number = lane::Vec<double, 1>;
  if constexpr (TensorLike<A>) {
    const auto test = CompareExactly<ValueOf<A>>::from_scalar(
        b, [](Number element, Number scalar) { return Op::apply(element, scalar).raw; });
    return make_unary_expression(make_apply_node<bool>(test, get_kernel(a)), std::forward<A>(a));
  } else {
    const auto test = CompareExactly<ValueOf<B>>::from_scalar(
        a, [](Number element, Number scalar) { return Op::apply(scalar, element).raw; });
    return make_unary_expression(make_apply_node<bool>(test, get_kernel(b)), std::forward<B>(b));
  }
}

template <class... A>
inline constexpr bool kIsExactComparison = false;
template <class A, class B>
inline constexpr bool kIsExactComparison<A, B> = IntegersAndNumber<A, B> || IntegersAndNumber<B, A>;

/// Stores an expression that would make its parent read too many tensors at once.
template <class A>
TENSOR_INLINE decltype(auto) materialize_if_multi_operand(A&& argument, [[maybe_unused]] std::string_view op_name) {
  if constexpr (ArgumentTraits<std::remove_cvref_t<A>>::leaves > 1)
    return materialize(argument, op_name);
  else
    return std::forward<A>(argument);
}

/// Broadcasts the first operand of an expression under construction with operand `index`, and unifies their names.
TENSOR_OUTLINE void broadcast_operands(OperandList& operands, int index, std::string_view op_name) {
  const View& other = operands.own_views[index];
  if (other.is_extended()) count_operand(operands, 0);  // the first operand gets a block for its shape or names
  operands.flat &= join_shapes_general(operands.own_views[0], other, op_name);
}

template <int Index, int Count>
TENSOR_INLINE void join_operand([[maybe_unused]] Operands<Count>& operands, [[maybe_unused]] std::string_view op_name) {
  if constexpr (Index > 0) {
    if (__builtin_expect(!is_same_vector_or_matrix(operands.views[0], operands.views[Index]), 0))
      broadcast_operands(operands, Index, op_name);
  }
}

/// Gathers the arguments' tensors and broadcasts them. It is a separate function because GCC elides the copy of a
/// named result only if that is declared in the outermost block.
template <class Call, class Kernel, int... ArgumentIndex, class... A>
TENSOR_INLINE auto assemble_expression(const Kernel& kernel, std::string_view op_name,
                                       std::integer_sequence<int, ArgumentIndex...> /*positions*/, A&&... arguments) {
  Expression<Kernel, typename Call::backend> result(kernel);
  {
    auto writer = result.write_operands();
    (put_argument<Call::get_first_leaf(ArgumentIndex)>(writer, std::forward<A>(arguments)), ...);
    (join_operand<(TensorLike<A> ? Call::get_first_leaf(ArgumentIndex) : 0)>(result.operands, op_name), ...);
  }
  return result;
}

/// The expression for `op` on the arguments. `Result` overrides the element type that the description gives.
template <class Result = void, class Op, int... ArgumentIndex, class... A>
TENSOR_INLINE auto pointwise(const Op& op, std::integer_sequence<int, ArgumentIndex...> positions, A&&... arguments) {
  using Call = SignatureOf<Op, A...>;
  constexpr std::string_view kName = Op::description.name;
  if constexpr (!check_same_backend<typename Call::backend, std::conditional_t<Call::on_cpu, Cpu, Cuda>>()) {
    return Tensor<float, typename Call::backend>();
  } else if constexpr (Call::common == ScalarType::Undefined) {
    static_assert(
        kNever<Op>,
        "tensor: uint16, uint32 and uint64 do not promote with other integer types; convert one with to(dtype).");
  } else if constexpr (!Call::accepted) {
    return Tensor<float, typename Call::backend>();  // the caller has reported the error
  } else if constexpr (sizeof...(A) < Op::description.arguments.size()) {
    return pointwise<Result>(op, std::make_integer_sequence<int, sizeof...(A) + 1>(), std::forward<A>(arguments)...,
                             std::nullopt);
  } else if constexpr (Call::leaves > kMaxOperands) {
    static_assert(sizeof...(A) <= kMaxOperands, "tensor: an op accepts at most 48 arguments.");
    return pointwise<Result>(op, positions, materialize_if_multi_operand(std::forward<A>(arguments), kName)...);
  } else if constexpr (Op::description.scalars == Scalars::Compared && kIsExactComparison<A...>) {
    return compare_exactly<Op>(std::forward<A>(arguments)...);
  } else {
    using T = std::conditional_t<std::is_void_v<Result>, typename Call::result, Result>;
    check_call<Op, typename Call::computed>(positions, arguments...);
    return assemble_expression<Call>(
        make_apply_node<T>(op, make_argument_node<Op, ArgumentIndex, typename Call::computed>(arguments)...), kName,
        positions, std::forward<A>(arguments)...);
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA

namespace tensor::inline TENSOR_ISA {

/// An op by its struct, for code that works on any op: `call<ops::Add>(x, 1)` is `add(x, 1)`.
template <class Op, class... A>
  requires detail::CallOf<Op, A...>
TENSOR_INLINE auto call(A&&... arguments) {
  static_assert(detail::SignatureOf<Op, A...>::accepted, TENSOR_UNSUPPORTED_DTYPE(the op));
  return detail::pointwise(Op(), std::make_integer_sequence<int, sizeof...(A)>(), std::forward<A>(arguments)...);
}

}  // namespace tensor::inline TENSOR_ISA
