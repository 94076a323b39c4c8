// jvp and vjp, which differentiate a function of tensors.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include "tensor/autodiff/dual.hpp"

namespace tensor {

template <class T, class Backend = Cpu>
struct OutputTangent {
  Tensor<T, Backend> output, tangent;
};

template <class Output, class Pullback>
struct OutputPullback {
  Output output;
  Pullback pullback;
};

namespace detail {

/// Rejects nested `jvp` calls. A Dual does not record which call created it, so their tangents would be summed.
class JvpScope {
 public:
  JvpScope() {
    if (std::exchange(is_active_, true)) throw_error("jvp", "cannot be called inside the function of another jvp");
  }
  JvpScope(const JvpScope&) = delete;
  JvpScope& operator=(const JvpScope&) = delete;
  ~JvpScope() { is_active_ = false; }

 private:
  static inline thread_local bool is_active_ = false;
};

inline namespace TENSOR_ISA {

template <class X>
auto unpack_jvp_result(const X& result) {
  if constexpr (DualOrTensor<X>) {
    auto [primal, tangent] = unpack_dual(result);
    return OutputTangent<typename decltype(primal)::element_type, BackendOf<X>>{std::move(primal), std::move(tangent)};
  } else {
    return std::apply([](const auto&... outputs) { return std::tuple(unpack_jvp_result(outputs)...); }, result);
  }
}

/// Sums `x` over the dimensions along which the shape `sizes` was broadcast.
template <class X>
auto sum_gradient_to_shape(const X& x, IntArrayRef sizes) {
  Shape dims;
  for (std::int64_t d = 0, target_dim = std::ssize(sizes) - x.dim(); d < x.dim(); ++d, ++target_dim) {
    if (target_dim < 0 || sizes[target_dim] != x.size(d)) dims.push_back(d);
  }
  return dims.empty() ? materialize(x, "vjp") : reshape(sum(x, dims, true), sizes);
}

template <int InputIndex, class DualExpr, class Cotangent, class Input>
auto compute_input_gradient(const DualExpr& dual_expression, const Cotangent& cotangent, const Input& input) {
  using Kernel = decltype(dual_expression.kernel);
  if constexpr (kDependsOn<Variable<InputIndex>, Kernel>) {
    const auto elementwise_gradient = assemble_expression<SignatureOf<WithTangent, DualExpr, Cotangent>>(
        Gradient<InputIndex, ValueOf<Input>, Kernel>{dual_expression.kernel}, "vjp", std::integer_sequence<int, 0, 1>(),
        dual_expression, cotangent);
    return cast_to_result_type<ValueOf<Input>>(sum_gradient_to_shape(elementwise_gradient, input.sizes()));
  } else {
    return zeros_like(input);
  }
}

template <int InputIndex, class X>
auto make_vjp_variable(const X& x) {
  auto dual_expression = call<Variable<InputIndex>>(x);
  return DualExpression<X, decltype(dual_expression), true>(x, std::move(dual_expression));
}

template <class F, int... InputIndex, class... X>
auto run_vjp(const F& f, std::integer_sequence<int, InputIndex...> /*input_indices*/, X... inputs) {
  const auto result = f(make_vjp_variable<InputIndex>(inputs)...);
  static_assert(kIsInVjp<std::remove_cvref_t<decltype(result)>>,
                "tensor: the function given to vjp must return a pointwise expression of its arguments.");
  const auto output = materialize(result.primal, "vjp");
  const auto pullback = [dual_expression = result.dual_expression,
                         inputs...]<TensorLike Cotangent>(const Cotangent& cotangent) {
    if (cotangent.sizes() != dual_expression.sizes())
      throw_error("vjp", "expected cotangent to have the shape of the output, ", dual_expression.sizes(), ", got ",
                  cotangent.sizes());
    const auto seed = to_compute_tensor<ValueOf<decltype(dual_expression)>>(cotangent, "vjp");
    return std::tuple(compute_input_gradient<InputIndex>(dual_expression, seed, inputs)...);
  };
  return OutputPullback<std::remove_cvref_t<decltype(output)>, std::remove_cvref_t<decltype(pullback)>>{output,
                                                                                                        pullback};
}

}  // namespace TENSOR_ISA
}  // namespace detail

inline namespace TENSOR_ISA {

/// Returns `func(primals...)` and its derivative in the direction of `tangents`. `func` must be generic, since it
/// receives Duals. If it returns a tuple, so does `jvp`.
template <class F, TensorLike... Primal, TensorLike... Tangent>
auto jvp(const F& func, const std::tuple<Primal...>& primals, const std::tuple<Tangent...>& tangents) {
  static_assert(sizeof...(Primal) == sizeof...(Tangent), "tensor: jvp needs one tangent for each primal.");
  const detail::JvpScope scope;
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    std::tuple duals{make_dual(std::get<I>(primals), std::get<I>(tangents))...};
    return detail::unpack_jvp_result(std::apply(func, duals));
  }(std::index_sequence_for<Primal...>());
}

template <class F, TensorLike Primal, TensorLike Tangent>
auto jvp(const F& func, const Primal& primal, const Tangent& tangent) {
  return jvp(func, std::tie(primal), std::tie(tangent));
}

/// Returns `func(primals...)`, which must be pointwise, and a function from a cotangent to a tuple of the gradients of
/// `primals`. Each gradient is computed in one pass, which also sums over the broadcast dimensions of its primal.
template <class F, TensorLike... Primal>
auto vjp(const F& func, const Primal&... primals) {
  static_assert((kInexactTypes.contains(Primal::scalar_type()) && ...), TENSOR_UNSUPPORTED_DTYPE(vjp));
  return detail::run_vjp(func, std::make_integer_sequence<int, sizeof...(Primal)>(),
                         detail::materialize(primals, "vjp")...);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
