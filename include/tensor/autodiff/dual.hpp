// Tensors that carry a tangent, and pointwise ops on them.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "tensor/expr/tangent.hpp"
#include "tensor/ops/methods/wrapped_tensor.hpp"

namespace tensor {

template <class T = float, class Backend = Cpu>
class Dual;

/// A Dual, or the lazy result of a pointwise op with a dual operand.
template <class X>
concept DualLike = requires { std::remove_cvref_t<X>::is_lazy_dual; };

namespace detail {

template <class Self>
class DualMethods;

template <class X>
concept LazyDual = DualLike<X> && std::remove_cvref_t<X>::is_lazy_dual;
template <class X>
concept DualOrTensor = DualLike<X> || TensorLike<X>;
template <class... A>
concept AnyDual = (DualLike<A> || ...);

}  // namespace detail

template <class T, class Backend = Cpu>
struct UnpackedDual {
  Tensor<T, Backend> primal, tangent;
};

/// A tensor and its tangent. As with a Tensor, a copy shares the elements; `=` rebinds an lvalue, and writes through a
/// temporary view.
template <class T, class Backend>
class Dual : public detail::DualMethods<Dual<T, Backend>> {
 public:
  TENSOR_WRAPPER_QUERIES(detail::Canonical<T>, Backend)
  static constexpr bool is_lazy_dual = false;

  Dual() = default;
  Dual(const Dual&) = default;
  Dual(Dual&&) noexcept = default;
  ~Dual() = default;
  Dual& operator=(const Dual&) & = default;
  Dual& operator=(Dual&&) & noexcept = default;

  /// Evaluates a lazy result.
  template <detail::LazyDual X>
  TENSOR_FORWARD Dual(const X& x) : Dual(evaluate_dual(detail::NativeIsa(), x)) {}

  template <class Source>
    requires detail::DualOrTensor<Source> || Element<Source>
  TENSOR_FORWARD Dual operator=(Source&& source) && {  // NOLINT(misc-unconventional-assign-operator)
    check_write_is_visible(detail::NativeIsa(), parts.primal.handle());
    detail::mark_if_temporary<Source>(source);
    write_dual(detail::NativeIsa(), *this, source,
               [](const auto& destination, const auto& value) { Ref<T, Backend>{destination} = value; });
    return std::move(*this);
  }

  // For the library's own use.
  Dual(Tensor<T, Backend> primal, Tensor<T, Backend> tangent) : parts{std::move(primal), std::move(tangent)} {}
  UnpackedDual<T, Backend> parts;
};

inline namespace TENSOR_ISA {

/// Holds an expression twice: `primal` reads only the primals, and `dual_expression` has a WithTangent node for each
/// dual operand. The CPU computes the primal and the tangent in one pass, and CUDA in one pass each.
template <class Primal, class DualExpr, bool IsInVjp>
class DualExpression : public detail::DualMethods<DualExpression<Primal, DualExpr, IsInVjp>> {
 public:
  TENSOR_WRAPPER_QUERIES(detail::ValueOf<Primal>, detail::BackendOf<Primal>)
  static constexpr bool is_lazy_dual = true;

  DualExpression(const DualExpression&) = default;
  DualExpression(DualExpression&&) noexcept = default;
  DualExpression& operator=(const DualExpression&) & = default;
  DualExpression& operator=(DualExpression&&) & noexcept = default;
  ~DualExpression() = default;

  // For the library's own use.
  DualExpression(Primal primal_part, DualExpr dual_part)
      : primal(std::move(primal_part)), dual_expression(std::move(dual_part)) {}
  void mark_expiring() {
    detail::mark_if_temporary<Primal>(primal), detail::mark_if_temporary<DualExpr>(dual_expression);
  }
  Primal primal;
  DualExpr dual_expression;
};

}  // namespace TENSOR_ISA

template <detail::LazyDual X>
Dual(X) -> Dual<typename X::value_type, typename X::backend_type>;

namespace detail::inline TENSOR_ISA {

template <class X>
inline constexpr bool kIsInVjp = false;
template <class Primal, class DualExpr>
inline constexpr bool kIsInVjp<DualExpression<Primal, DualExpr, true>> = true;

// These three functions accept any argument of an op. A non-dual argument is its own primal, with a zero tangent.

template <class X>
const auto& get_primal(const X& x) {
  if constexpr (LazyDual<X>)
    return x.primal;
  else if constexpr (DualLike<X>)
    return x.parts.primal;
  else
    return x;
}

template <class X>
decltype(auto) get_dual_expression(const X& x) {
  if constexpr (LazyDual<X>)
    return (x.dual_expression);
  else if constexpr (DualLike<X>)
    return call<WithTangent>(x.parts.primal, x.parts.tangent);
  else
    return (x);
}

template <class X>
decltype(auto) get_tangent(const X& x) {
  static_assert(!kIsInVjp<X>, "tensor: the function given to vjp may apply only pointwise ops to its arguments.");
  if constexpr (LazyDual<X>)
    return make_unary_expression(Tangent<decltype(x.dual_expression.kernel)>{x.dual_expression.kernel},
                                 x.dual_expression);
  else if constexpr (DualLike<X>)
    return (x.parts.tangent);
  else if constexpr (TensorLike<X>)
    return expand(new_zeros(x, {}), x.sizes());
  else
    return 0;
}

/// Pairs `primal` with `tangent`. Copies `tangent` unless it has the dtype and strides of `primal` and does not overlap
/// it, so that every view of one part is also a valid view of the other.
template <class T, class Backend, class Tangent>
Dual<T, Backend> make_dual_with_matching_strides(Tensor<T, Backend> primal, const Tangent& tangent) {
  if constexpr (MaterializedTensor<Tangent> && std::is_same_v<typename Tangent::element_type, T>) {
    if (has_strides(tangent.handle(), primal.handle().strides()) &&
        !may_intersect(get_memory_range(primal.handle()), get_memory_range(tangent.handle())))
      return {std::move(primal), tangent};
  }
  auto copy = copy_(empty_like(primal), tangent);
  return {std::move(primal), std::move(copy)};
}

template <class X>
auto evaluate_dual(NativeIsa /*isa*/, const X& x) {
  using Kernel = decltype(x.dual_expression.kernel);
  if constexpr (X::is_cuda() || kIsInVjp<X> || !kDependsOn<WithTangent, Kernel>) {
    return make_dual_with_matching_strides(materialize(x.primal, "Dual"), get_tangent(x));
  } else {
    using ResultTensor = Tensor<ValueOf<X>>;
    const Inputs inputs = get_statement_inputs(x.dual_expression, "Dual");
    const auto allocate = [&] {
      return allocate_like<Cpu>(sizeof(ValueOf<X>), x.primal.operands.get_layouts(), MemoryFormat::Preserve, {},
                                "Dual");
    };
    Dual<ValueOf<X>> result(ResultTensor(std::in_place, allocate), ResultTensor(std::in_place, allocate));
    View views[Kernel::traits.leaf_count + 1];
    std::memcpy(views, inputs.views, sizeof x.dual_expression.operands.views);
    views[inputs.count] = result.parts.tangent.handle();
    const ValueAndTangent<Kernel> dual_kernel{{x.dual_expression.kernel}};
    make_statement<Cpu>(dual_kernel, {views, inputs.count + 1, inputs.flat}, "Dual").run(result.parts.primal.handle());
    return result;
  }
}

/// Evaluates a lazy dual. Returns any other argument unchanged.
template <class X>
decltype(auto) materialize_dual(const X& x) {
  if constexpr (LazyDual<X>)
    return evaluate_dual(NativeIsa(), x);
  else
    return (x);
}

template <class X>
constexpr int count_dual_leaves() {
  if constexpr (DualOrTensor<X>)
    return ArgumentTraits<std::remove_cvref_t<decltype(get_dual_expression(std::declval<const X&>()))>>::leaves;
  else
    return 1;
}

/// Applies the pointwise op `f` to dual arguments. A result that is neither floating-point nor complex, such as that of
/// a comparison, is a non-dual expression.
template <class Op, class F, class... A>
  requires AnyDual<A...>
auto apply_to_values(NativeIsa isa, Op op, const F& f, const A&... arguments) {
  constexpr bool kInVjp = (kIsInVjp<A> || ...);
  using Primal = decltype(f(get_primal(arguments)...));
  static_assert(((kIsInVjp<A> == kInVjp || !DualLike<A>) && ...), "tensor: dual tensors cannot be used inside vjp.");
  if constexpr (!kInexactTypes.contains(Primal::scalar_type())) {
    return f(get_primal(arguments)...);
  } else if constexpr ((count_dual_leaves<A>() + ...) >= kMaxOperands) {
    static_assert(!kInVjp, "tensor: the expression of vjp has too many operands for one kernel.");
    const auto materialize_operand = []<class X>(const X& x) -> decltype(auto) {
      if constexpr (TensorLike<X>)
        return materialize(x, Op::description.name);
      else
        return materialize_dual(x);
    };
    return apply_to_values(isa, op, f, materialize_operand(arguments)...);
  } else {
    static_assert(Op::description.derivative != Derivative::None, TENSOR_NO_DERIVATIVE);
    using DualExpr = decltype(f(get_dual_expression(arguments)...));
    return DualExpression<Primal, DualExpr, kInVjp>(f(get_primal(arguments)...), f(get_dual_expression(arguments)...));
  }
}

/// Calls `write(destination, value)` for the primal and the tangent. The tangent depends on the old primal, so both
/// are computed before the first write.
template <class Self, class Source, class Write>
void write_dual(NativeIsa /*isa*/, const Self& self, const Source& source, const Write& write) {
  if constexpr (DualLike<Self> && !LazyDual<Self>) {
    const auto& result = materialize_dual(source);
    write(self.parts.primal, get_primal(result));
    write(self.parts.tangent, get_tangent(result));
  } else {
    static_assert(kNever<Self>,
                  "tensor: only a Dual can be written to, and not a lazy result; store it in a Dual first.");
  }
}

template <DualLike Self, class Source>
void assign_result(NativeIsa isa, const Self& self, const Source& result, std::string_view op_name) {
  write_dual(isa, self, result,
             [op_name](const auto& destination, const auto& value) { write_in_place(destination, value, op_name); });
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Pairs `primal` with a `tangent` of the same shape. The result shares the elements of `primal`, and those of
/// `tangent` if it has the same dtype and strides.
template <TensorLike Primal, TensorLike Tangent>
auto make_dual(const Primal& primal, const Tangent& tangent) {
  static_assert(kInexactTypes.contains(Primal::scalar_type()), TENSOR_UNSUPPORTED_DTYPE(make_dual));
  static_assert(can_cast(Tangent::scalar_type(), Primal::scalar_type()), "tensor: a real primal needs a real tangent.");
  detail::check_same_backend<detail::BackendOf<Primal>, detail::BackendOf<Tangent>>();
  if (primal.sizes() != tangent.sizes())
    detail::throw_error("make_dual", "expected tangent to have the shape of primal, ", primal.sizes(), ", got ",
                        tangent.sizes());
  return detail::make_dual_with_matching_strides(detail::materialize(primal, "make_dual"), tangent);
}

/// Returns the primal and the tangent, which share their elements with a Dual. The tangent of a non-dual tensor is 0.
template <detail::DualOrTensor X>
auto unpack_dual(const X& x) {
  if constexpr (DualLike<X>)
    return std::remove_cvref_t<decltype(detail::materialize_dual(x).parts)>(detail::materialize_dual(x).parts);
  else
    return make_dual(x, zeros_like(x)).parts;
}

/// Returns the primal, which later ops treat as a constant.
template <DualLike X>
auto detach(const X& input) {
  return detail::get_primal(input);
}

template <DualLike X, class... O>
  requires detail::OptionList<O...>
auto to(const X& input, O... options) {
  const auto convert = [&](const auto& part) { return to(part, options...); };
  using Result = decltype(convert(detail::get_primal(input)));
  if constexpr (!MaterializedTensor<Result>)
    return apply_to_values(detail::NativeIsa(), detail::WithTangent(), convert, input);
  else if constexpr (kInexactTypes.contains(Result::scalar_type()))
    return detail::make_dual_with_matching_strides(convert(detail::get_primal(input)),
                                                   convert(detail::get_tangent(input)));
  else
    return convert(detail::get_primal(input));
}

template <DualLike X>
auto conj(const X& input) {
  return conj_physical(input);
}

template <DualLike Self, detail::DualOrTensor X>
Self copy_(Self&& self, const X& source) {
  write_dual(detail::NativeIsa(), self, source,
             [](const auto& destination, const auto& value) { copy_(destination, value); });
  return std::forward<Self>(self);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
