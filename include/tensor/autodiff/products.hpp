// Products of dual tensors. They call the ops of tensor/linalg.hpp, which the caller must include.
#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include "tensor/autodiff/dual.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns the tangent of `x` if `UseTangent`, and otherwise its primal.
template <bool UseTangent, class X>
const auto& get_product_factor(const X& x) {
  if constexpr (UseTangent)
    return x.parts.tangent;
  else
    return get_primal(x);
}

/// Returns the tangent of `f(arguments...)` by the product rule. `f` must be linear in each tensor argument.
template <class F, std::size_t... I, class... A>
auto apply_product_rule(const F& f, std::index_sequence<I...> /*indices*/, const A&... arguments) {
  using Result = decltype(f(get_primal(arguments)...));
  std::optional<Result> tangent;
  const auto add_term = [&]<std::size_t TermIndex>(std::integral_constant<std::size_t, TermIndex> /*index*/) {
    if constexpr (DualLike<std::tuple_element_t<TermIndex, std::tuple<A...>>>) {
      Result term = f(get_product_factor<I == TermIndex>(arguments)...);
      tangent = tangent ? Result(*tangent + term) : std::move(term);
    }
  };
  (add_term(std::integral_constant<std::size_t, I>()), ...);
  return *std::move(tangent);
}

/// Returns `f(arguments...)` as a Dual. `f` must be multilinear, and `arguments` must not be lazy.
template <class F, class... A>
auto apply_multilinear(const F& f, const A&... arguments) {
  return make_dual_with_matching_strides(f(get_primal(arguments)...),
                                         apply_product_rule(f, std::index_sequence_for<A...>(), arguments...));
}

/// Returns `f(a, b, input)` as a Dual, where `f` computes `beta * input + alpha * product(a, b)`.
template <class F, class Product, class A, class B, class X, class Beta, class Alpha>
auto apply_multilinear_add(const F& f, const Product& product, const A& a, const B& b, const X& input, Beta beta,
                           Alpha alpha) {
  const auto primal = f(get_primal(a), get_primal(b), get_primal(input));
  const auto tangent = zeros_like(primal);
  if constexpr (AnyDual<A, B>) add_(tangent, apply_product_rule(product, std::index_sequence<0, 1>(), a, b), alpha);
  if constexpr (DualLike<X>) {
    if (beta != Beta(0)) add_(tangent, get_tangent(input), beta);
  }
  return make_dual_with_matching_strides(primal, tangent);
}

}  // namespace detail::inline TENSOR_ISA

#define TENSOR_MULTILINEAR_OPS(OP) OP(matmul) OP(mm) OP(mv) OP(bmm) OP(dot) OP(vdot) OP(outer) OP(kron) OP(cross)

inline namespace TENSOR_ISA {

#define TENSOR_MULTILINEAR_FUNCTION(name)                                                 \
  template <class... A>                                                                   \
    requires detail::AnyDual<A...>                                                        \
  auto name(const A&... arguments) {                                                      \
    return detail::apply_multilinear([](const auto&... parts) { return name(parts...); }, \
                                     detail::materialize_dual(arguments)...);             \
  }
TENSOR_MULTILINEAR_OPS(TENSOR_MULTILINEAR_FUNCTION)
TENSOR_MULTILINEAR_FUNCTION(einsum)
TENSOR_MULTILINEAR_FUNCTION(tensordot)
TENSOR_MULTILINEAR_FUNCTION(chain_matmul)
#undef TENSOR_MULTILINEAR_FUNCTION

template <class X, class Weight, class Bias = std::nullopt_t>
  requires detail::AnyDual<X, Weight, Bias>
auto linear(const X& input, const Weight& weight, const Bias& bias = std::nullopt) {
  const auto f = [](const auto&... parts) { return linear(parts...); };
  return detail::apply_multilinear_add(f, f, detail::materialize_dual(input), detail::materialize_dual(weight), bias, 1,
                                       1);
}

#define TENSOR_DUAL_ADDED_PRODUCT(name, product)                                                 \
  template <class X, class A, class B, Element Beta = int, Element Alpha = int>                  \
    requires detail::AnyDual<X, A, B>                                                            \
  auto name(const X& input, const A& a, const B& b, Beta beta = 1, Alpha alpha = 1) {            \
    return detail::apply_multilinear_add(                                                        \
        [&](const auto& p, const auto& q, const auto& x) { return name(x, p, q, beta, alpha); }, \
        [](const auto& p, const auto& q) { return product(p, q); }, detail::materialize_dual(a), \
        detail::materialize_dual(b), input, beta, alpha);                                        \
  }
TENSOR_DUAL_ADDED_PRODUCT(addmm, mm)
TENSOR_DUAL_ADDED_PRODUCT(addmv, mv)
TENSOR_DUAL_ADDED_PRODUCT(baddbmm, bmm)
#undef TENSOR_DUAL_ADDED_PRODUCT

}  // namespace TENSOR_ISA
}  // namespace tensor
