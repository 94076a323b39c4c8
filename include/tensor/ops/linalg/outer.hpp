// Outer, Kronecker and cross products. They have no reduction, so they are broadcast pointwise ops.
#pragma once

#include <optional>
#include <utility>

#include "tensor/ops/linalg/products.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns the outer product as a lazy expression, computed in T.
template <class T, class A, class B>
auto make_outer_product(const A& a, const B& b, std::string_view op_name) {
  ProductRanks{1, 1}.check(a.get_shape_view(), b.get_shape_view(), op_name);
  return to(transform_geometry(a, op_name, [](View& view) { unsqueeze_view(view, 1); }), Dtype<T>()) *
         to(transform_geometry(b, op_name, [](View& view) { unsqueeze_view(view, 0); }), Dtype<T>());
}

template <class A, class B>
auto outer_into(OptionalOutput optional_output, const A& a, const B& b) {
  const auto products = make_outer_product<CommonElementType<A, B>>(a, b, "outer");
  auto result = allocate_result_like<CommonElementType<A, B>>(optional_output, products, "outer");
  write(result, products, "outer");
  return result;
}

template <class X, class A, class B, class Beta, class Alpha>
auto addr_into(OptionalOutput optional_output, const X& input, const A& a, const B& b, Beta beta, Alpha alpha) {
  using T = CommonElementType<X, A, B>;
  using Wide = MathType<T>;
  const auto products = make_outer_product<Wide>(a, b, "addr") * cast_scalar_checked<Wide>(alpha, "addr");
  check_broadcasts_to(input.get_shape_view(), products.get_shape_view(), "addr");
  auto result = allocate_result_like<T>(optional_output, products, "addr");
  if (beta == Beta(0))
    write(result, products, "addr");
  else
    write(result, to(input, Dtype<Wide>()) * cast_scalar_checked<Wide>(beta, "addr") + products, "addr");
  adopt_names(result, input.get_shape_view(), "addr");
  return result;
}

template <class A, class B>
auto kron_into(OptionalOutput optional_output, const A& a, const B& b) {
  using Result = Tensor<CommonElementType<A, B>, BackendOf<A>>;
  const int rank = static_cast<int>(max_int64(a.dim(), b.dim()));
  // Each dimension of the result merges one dimension of `a` (outer) with one of `b` (inner).
  const auto interleave_unit_dims = [&](const auto& x, int operand_index) {
    return transform_geometry(x, "kron", [&](View& view) {
      drop_names(view);
      while (view.rank < rank) unsqueeze_view(view, 0);
      for (int d = 0; d < rank; ++d) unsqueeze_view(view, 2 * d + 1 - operand_index);
    });
  };
  const auto products = interleave_unit_dims(a, 0) * interleave_unit_dims(b, 1);
  Shape sizes;
  for (int d = 0; d < rank; ++d) sizes.push_back(products.size(2 * d) * products.size(2 * d + 1));
  Result result(make_output_allocator<Result>("kron", optional_output).result(sizes, a.get_shape_view()));
  write(view(result, products.sizes()), products, "kron");
  return result;
}

template <class A, class B>
auto cross_into(OptionalOutput optional_output, const A& a, const B& b, std::optional<Dim> dim) {
  using T = CommonElementType<A, B>;
  static_assert(!kIsBool<T>, TENSOR_UNSUPPORTED_DTYPE(cross));
  int d = dim ? resolve_existing_dim(a.get_shape_view(), *dim, "cross") : 0;
  while (!dim && d < a.dim() && a.size(d) != 3) ++d;
  if (a.dim() != b.dim())
    throw_error("cross", "expected input.dim() == other.dim(), got shapes ", a.sizes(), " and ", b.sizes());
  if (d == a.dim() || a.size(d) != 3 || b.size(d) != 3)
    throw_error("cross", "expected size 3 in dimension dim of input and other, got shapes ", a.sizes(), " and ",
                b.sizes());
  const auto first = materialize(a, "cross");
  const auto second = materialize(b, "cross");
  auto result = allocate_result_like<T>(optional_output, first * second, "cross");
  const auto get_component = [&](const auto& x, int i) { return to(select(x, d, i % 3), Dtype<MathType<T>>()); };
  for (int i = 0; i < 3; ++i)
    write(select(result, d, i),
          get_component(first, i + 1) * get_component(second, i + 2) -
              get_component(first, i + 2) * get_component(second, i + 1),
          "cross");
  return result;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The outer product of two vectors: result(i, j) = input(i) * vec2(j).
TENSOR_STRUCTURED_OP((TensorLike A, TensorLike B), outer, (const A& input, const B& vec2), input, vec2)

/// beta * input + alpha * outer(vec1, vec2). With a beta of 0, `input` is not read.
TENSOR_STRUCTURED_OP((TensorLike X, TensorLike A, TensorLike B, Element Beta = int, Element Alpha = int), addr,
                     (const X& input, const A& vec1, const B& vec2, Beta beta = 1, Alpha alpha = 1), input, vec1, vec2,
                     beta, alpha)

template <TensorLike Self, TensorLike A, TensorLike B, Element... Factors>
Self addr_(Self&& self, const A& vec1, const B& vec2, Factors... factors) {
  const auto compute = [&](detail::OptionalOutput optional_output) {
    const auto run_addr = [&](auto beta, auto alpha, auto...) {
      return detail::addr_into(optional_output, self, vec1, vec2, beta, alpha);
    };
    return run_addr(factors..., 1, 1);
  };
  detail::run_out_form(std::as_const(self), "addr_", compute, vec1, vec2);
  return std::forward<Self>(self);
}

/// The Kronecker product: a copy of `other` for each element of `input`, times that element.
TENSOR_STRUCTURED_OP((TensorLike A, TensorLike B), kron, (const A& input, const B& other), input, other)

/// The cross product along `dim`, by default the first of size 3.
TENSOR_STRUCTURED_OP((TensorLike A, TensorLike B), cross, (const A& input, const B& other, std::optional<Dim> dim = {}),
                     input, other, dim)

}  // namespace TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(linalg, outer, outer)
TENSOR_HOOK(linalg, addr, addr)
TENSOR_HOOK(linalg, addr_, addr_)
TENSOR_HOOK(linalg, kron, kron)
TENSOR_HOOK(linalg, cross, cross)
