// Views and other linear ops on dual tensors. Each applies the same op to the primal and the tangent.
#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "tensor/autodiff/dual.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class X>
decltype(auto) materialize_dual_for_view(X&& x) {
  static_assert(!LazyDual<X> || !std::is_reference_v<X>,
                "tensor: a named lazy result has no elements to view; store it in a Dual, not in auto.");
  return materialize_dual(x);
}

/// Applies `f`, an op that returns a view or a list of views, or that copies only if necessary, as `reshape` does.
template <class X, class F>
auto apply_dual_view(X&& x, const F& f) {
  const auto& evaluated = materialize_dual_for_view(std::forward<X>(x));
  auto primal = f(evaluated.parts.primal), tangent = f(evaluated.parts.tangent);
  if constexpr (MaterializedTensor<decltype(primal)>) {
    if (primal.is_alias_of(evaluated.parts.primal)) return Dual(std::move(primal), std::move(tangent));
    return tangent.is_alias_of(evaluated.parts.tangent)
               ? make_dual_with_matching_strides(std::move(primal), clone(tangent))
               : make_dual_with_matching_strides(std::move(primal), tangent);
  } else {
    std::vector<decltype(Dual(primal[0], primal[0]))> views;
    for (std::size_t i = 0; i < primal.size(); ++i) views.emplace_back(std::move(primal[i]), std::move(tangent[i]));
    return views;
  }
}

/// Applies `f`, an op that returns a new tensor. A lazy `x` stays fused with it.
template <class X, class F>
auto apply_dual_copy(const X& x, const F& f) {
  return make_dual_with_matching_strides(materialize(f(get_primal(x)), "Dual"), f(get_tangent(x)));
}

/// Applies `f`, a sum or a mean. The primal and the tangent of a lazy `x` are reduced in one pass.
template <class X, class F>
auto apply_dual_sum(const X& x, const F& f) {
  using T = ValueOf<X>;
  if constexpr (LazyDual<X> && !kIsInVjp<X> && std::is_floating_point_v<T> &&
                std::is_same_v<ValueOf<decltype(f(get_primal(x)))>, T>) {
    using Kernel = decltype(x.dual_expression.kernel);
    using Packed = Expression<PackedJet<Kernel>, BackendOf<X>>;
    if constexpr (kDependsOn<WithTangent, Kernel> && kIsComplex<ValueOf<decltype(f(std::declval<Packed>()))>>) {
      const auto packed_result =
          f(make_unary_expression(PackedJet<Kernel>{{x.dual_expression.kernel}}, x.dual_expression));
      return Dual(clone(real(packed_result)), clone(imag(packed_result)));
    } else {
      return apply_dual_copy(x, f);
    }
  } else {
    return apply_dual_copy(x, f);
  }
}

template <class List, class Join>
auto join_duals(const List& duals, const Join& join) {
  std::vector<decltype(std::begin(duals)->parts.primal)> primals, tangents;
  for (const auto& dual : duals) primals.push_back(dual.parts.primal), tangents.push_back(dual.parts.tangent);
  return make_dual_with_matching_strides(join(primals), join(tangents));
}

}  // namespace detail::inline TENSOR_ISA

/// OP(name, handler, First, Second): `handler` is one of the three `apply_dual_*` functions above. First and Second are
/// the types of braced initializers in the first two arguments after the input.
#define TENSOR_LINEAR_OPS(OP)                           \
  OP(slice, apply_dual_view, Dim, Bound)                \
  OP(narrow, apply_dual_view, Dim, Index)               \
  OP(select, apply_dual_view, Dim, Index)               \
  OP(transpose, apply_dual_view, Dim, Dim)              \
  OP(t, apply_dual_view, Dim, Dim)                      \
  OP(permute, apply_dual_view, Dims, Dims)              \
  OP(movedim, apply_dual_view, Dims, Dims)              \
  OP(squeeze, apply_dual_view, Dims, Dims)              \
  OP(unsqueeze, apply_dual_view, Dim, Dim)              \
  OP(expand, apply_dual_view, Shape, Shape)             \
  OP(broadcast_to, apply_dual_view, Shape, Shape)       \
  OP(expand_as, apply_dual_view, Shape, Shape)          \
  OP(diagonal, apply_dual_view, Index, Dim)             \
  OP(unfold, apply_dual_view, Dim, Index)               \
  OP(alias, apply_dual_view, Dim, Dim)                  \
  OP(view, apply_dual_view, Shape, Shape)               \
  OP(reshape, apply_dual_view, Shape, Shape)            \
  OP(flatten, apply_dual_view, Names, Dim)              \
  OP(unflatten, apply_dual_view, Dim, Shape)            \
  OP(contiguous, apply_dual_view, Dim, Dim)             \
  OP(real, apply_dual_view, Dim, Dim)                   \
  OP(imag, apply_dual_view, Dim, Dim)                   \
  OP(view_as_real, apply_dual_view, Dim, Dim)           \
  OP(view_as_complex, apply_dual_view, Dim, Dim)        \
  OP(split, apply_dual_view, IntVector, Dim)            \
  OP(split_with_sizes, apply_dual_view, IntVector, Dim) \
  OP(tensor_split, apply_dual_view, IntVector, Dim)     \
  OP(chunk, apply_dual_view, Index, Dim)                \
  OP(unbind, apply_dual_view, Dim, Dim)                 \
  OP(clone, apply_dual_copy, Dim, Dim)                  \
  OP(flip, apply_dual_copy, Dims, Dims)                 \
  OP(roll, apply_dual_copy, Shape, Dims)                \
  OP(repeat, apply_dual_copy, Shape, Shape)             \
  OP(tile, apply_dual_copy, Shape, Shape)               \
  OP(tril, apply_dual_copy, Index, Index)               \
  OP(triu, apply_dual_copy, Index, Index)               \
  OP(diag, apply_dual_copy, Index, Index)               \
  OP(diag_embed, apply_dual_copy, Index, Dim)           \
  OP(gather, apply_dual_copy, Dim, Dim)                 \
  OP(index_select, apply_dual_copy, Dim, Dim)           \
  OP(masked_select, apply_dual_copy, Dim, Dim)          \
  OP(diff, apply_dual_copy, Index, Dim)                 \
  OP(cumsum, apply_dual_copy, Dim, Dim)                 \
  OP(trace, apply_dual_copy, Dim, Dim)                  \
  OP(sum, apply_dual_sum, Dims, Flag)                   \
  OP(mean, apply_dual_sum, Dims, Flag)

inline namespace TENSOR_ISA {

#define TENSOR_LINEAR_FORM(name, handler, head, parameters, arguments)                            \
  template <DualLike X TENSOR_UNWRAP head>                                                        \
  auto name(X&& input TENSOR_UNWRAP parameters) {                                                 \
    return detail::handler(static_cast<X&&>(input),                                               \
                           [&](const auto& part) { return name(part TENSOR_UNWRAP arguments); }); \
  }
#define TENSOR_LINEAR_FUNCTION(name, handler, First, Second)                            \
  TENSOR_LINEAR_FORM(name, handler, (), (), ())                                         \
  TENSOR_LINEAR_FORM(name, handler, (, class F = First), (, const F& first), (, first)) \
  TENSOR_LINEAR_FORM(name, handler, (, class F = First, class S = Second, class... A),  \
                     (, const F& first, const S& second, const A&... remaining), (, first, second, remaining...))
TENSOR_LINEAR_OPS(TENSOR_LINEAR_FUNCTION)
#undef TENSOR_LINEAR_FUNCTION
#undef TENSOR_LINEAR_FORM

template <DualLike X>
auto index(X&& input, std::initializer_list<indexing::BasicIndex> indices) {
  return detail::apply_dual_view(std::forward<X>(input), [&](const auto& part) { return index(part, indices); });
}

/// The primal and the tangent must be dense and have equal strides, and the view must be within their bounds.
template <DualLike X>
auto as_strided(X&& input, const Shape& size, const Shape& stride, Bound storage_offset = {}) {
  const auto& evaluated = detail::materialize_dual_for_view(std::forward<X>(input));
  const auto& [primal, tangent] = evaluated.parts;
  auto view = as_strided(primal, size, stride, storage_offset);
  const detail::MemoryRange base_range = detail::get_memory_range(primal.handle()),
                            view_range = detail::get_memory_range(view.handle());
  if (primal.strides() != tangent.strides() ||
      std::cmp_not_equal(base_range.end - base_range.begin, primal.numel() * primal.element_size()) ||
      (view.numel() != 0 && (view_range.begin < base_range.begin || view_range.end > base_range.end)))
    detail::throw_error("as_strided", "expected a view within the bounds of a dense dual tensor, got size ", size,
                        " and stride ", stride, "; clone input first");
  const std::int64_t offset = tangent.storage_offset() + (view.data_ptr() - primal.data_ptr());
  return Dual(std::move(view), as_strided(tangent, size, stride, offset));
}

#define TENSOR_DUAL_JOIN(name)                                                               \
  template <class T, class Backend>                                                          \
  auto name(const std::vector<Dual<T, Backend>>& tensors, Dim dim = 0) {                     \
    return detail::join_duals(tensors, [&](const auto& parts) { return name(parts, dim); }); \
  }                                                                                          \
  template <class T, class Backend>                                                          \
  auto name(std::initializer_list<Dual<T, Backend>> tensors, Dim dim = 0) {                  \
    return name(std::vector(tensors), dim);                                                  \
  }
TENSOR_DUAL_JOIN(cat)
TENSOR_DUAL_JOIN(stack)
#undef TENSOR_DUAL_JOIN

/// As for non-dual tensors. `make_dual` is a view of its primal, and each part of `unpack_dual` is a view of a Dual.
template <detail::DualOrTensor Base, detail::DualOrTensor ViewType, detail::DualOrTensor Updated>
  requires detail::AnyDual<Base, ViewType, Updated>
auto view_inverse(const Base& base, const ViewType& view, const Updated& updated,
                  InverseReturnMode mode = InverseReturnMode::ViewOrScatterInverse) {
  using namespace detail;
  const auto& values = materialize_dual(updated);
  if constexpr (!DualLike<Base>) {
    return view_inverse(base, get_primal(view), get_primal(values), mode);
  } else if constexpr (DualLike<ViewType>) {
    return make_dual_with_matching_strides(
        view_inverse(base.parts.primal, view.parts.primal, get_primal(values), mode),
        view_inverse(base.parts.tangent, view.parts.tangent, unpack_dual(values).tangent, mode));
  } else {
    auto [primal, tangent] = base.parts;
    const bool is_tangent = may_intersect(get_memory_range(tangent.handle()), get_memory_range(view.get_shape_view()));
    auto& updated_part = is_tangent ? tangent : primal;
    updated_part = view_inverse(updated_part, view, get_primal(values), mode);
    if (auto& other_part = is_tangent ? primal : tangent; mode == InverseReturnMode::NeverView)
      other_part = clone(other_part);
    return make_dual_with_matching_strides(std::move(primal), tangent);
  }
}

}  // namespace TENSOR_ISA
}  // namespace tensor
