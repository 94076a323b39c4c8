// The factories of sparse tensors, and accessors for their components.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "tensor/sparse/sparse_tensor.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class... O>
struct FindSparseLayout;
template <class First, class... Rest>
struct FindSparseLayout<First, Rest...>
    : std::conditional_t<kIsSparseLayout<First>, std::type_identity<First>, FindSparseLayout<Rest...>> {};

template <class O>
auto drop_layout_option([[maybe_unused]] const O& option) {
  if constexpr (kIsSparseLayout<O>)
    return std::nullopt;
  else
    return option;
}

template <class Layout, class I, class T, class Backend>
SparseTensor<T, Layout, Backend, I> make_empty_sparse(const Tensor<T, Backend>& prototype, IntArrayRef sizes,
                                                      std::int64_t sparse_dim, std::string_view op_name) {
  checked_numel(sizes, 1, op_name);
  if (!kIsCoo<Layout> && sizes.size() != 2)
    throw_error(op_name, "expected 2 dimensions for a compressed layout, got shape ", sizes);
  Shape value_sizes(0);
  for (std::int64_t d = sparse_dim; d < std::ssize(sizes); ++d) value_sizes.push_back(sizes[d]);
  const auto make_zero_indices = [&](const Shape& shape) { return new_zeros(prototype, shape, Dtype<I>()); };
  return make_sparse_tensor(
      Layout(), SparseParts<T, Backend, I>{make_zero_indices(kIsCoo<Layout> ? 0 : sizes[kOuterDim<Layout>] + 1),
                                           make_zero_indices(kIsCoo<Layout> ? Shape{sparse_dim, 0} : Shape(0)),
                                           new_empty(prototype, value_sizes), sizes, true});
}

template <class T, class Backend, class... O>
auto include_tensor_sparse_hpp_for_layouts(NativeIsa /*isa*/, Dtype<T> /*dtype*/, Backend /*backend*/,
                                           std::string_view op_name, IntArrayRef sizes, Placement inherited,
                                           O... options_with_layout) {
  static_assert((kIsSparseLayout<O> + ...) == 1 && !((std::is_same_v<O, Strided> || std::is_same_v<O, Names>) || ...),
                "tensor: a sparse tensor has one layout and no names.");
  return make_empty_sparse<typename FindSparseLayout<O...>::type, std::int64_t>(
      create_tensor<T, Backend>(op_name, Shape(0), inherited, drop_layout_option(options_with_layout)...), sizes,
      std::ssize(sizes), op_name);
}

template <class Values, class... O>
auto to_sparse_values(const Values& values, std::string_view op_name, O... options) {
  const auto on_device = to(values, options...);
  return to_owned_contiguous<ValueOf<decltype(on_device)>>(on_device, op_name);
}

/// Always copies, so that a later write to `indices` cannot invalidate the sparse tensor.
template <class I, class Indices, class X>
auto copy_sparse_indices(const Indices& indices, const X& values, std::string_view op_name) {
  static_assert(kIsInteger<ValueOf<Indices>>, "tensor: the indices of a sparse tensor must have an integer dtype.");
  return clone(to_compute_tensor<I>(to(indices, values.device()), op_name), MemoryFormat::Contiguous);
}

/// Returns the smallest dimension size that contains every element of `indices`, which need not be validated yet.
template <class X>
std::int64_t infer_dimension_size(const X& indices) {
  return indices.numel() == 0 ? 0 : min_int64(max_int64(item(amax(indices)), 0), INT64_MAX - 1) + 1;
}

template <class Layout, class Offsets, class Indices, class T, class Backend>
auto make_validated_compressed(const Offsets& offsets_argument, const Indices& indices_argument,
                               const Tensor<T, Backend>& values, const Shape* size, std::string_view op_name) {
  using I = std::conditional_t<Offsets::scalar_type() == kInt32 && Indices::scalar_type() == kInt32, std::int32_t,
                               std::int64_t>;
  SparseParts<T, Backend, I> parts{copy_sparse_indices<I>(offsets_argument, values, op_name),
                                   copy_sparse_indices<I>(indices_argument, values, op_name),
                                   values,
                                   {0, 0},
                                   true};
  if (parts.offsets.dim() != 1 || parts.offsets.numel() == 0)
    throw_error(op_name, "expected non-empty 1-d compressed indices, got shape ", parts.offsets.sizes());
  if (values.dim() != 1) throw_error(op_name, "expected 1-d values, got shape ", values.sizes());
  if (parts.indices.sizes() != values.sizes())
    throw_error(op_name, "expected indices with the shape of values, ", values.sizes(), ", got ",
                parts.indices.sizes());
  if (size != nullptr) {
    parts.sizes = *size;
  } else {
    parts.sizes[kOuterDim<Layout>] = parts.offsets.numel() - 1;
    parts.sizes[1 - kOuterDim<Layout>] = infer_dimension_size(parts.indices);
  }
  for (const std::int64_t length : parts.sizes) cast_scalar_checked<I>(length, op_name);
  check_sparse_parts(Layout(), parts, op_name);
  return make_sparse_tensor(Layout(), std::move(parts));
}

template <class Indices, class T, class Backend>
auto make_validated_coo(const Indices& indices, const Tensor<T, Backend>& values, const Shape* size) {
  constexpr std::string_view kOpName = "sparse_coo_tensor";
  SparseParts<T, Backend, std::int64_t> parts{
      new_empty(values, {0}, kInt64), copy_sparse_indices<std::int64_t>(indices, values, kOpName), values, {}, false};
  if (indices.dim() != 2) throw_error(kOpName, "expected indices of shape {sparse_dim, nnz}, got ", indices.sizes());
  if (values.dim() == 0) throw_error(kOpName, "expected values of shape {nnz, ...}, got a 0-d tensor");
  if (indices.size(1) != values.size(0))
    throw_error(kOpName, "expected values.size(0) == indices.size(1) = ", indices.size(1), ", got ", values.size(0));
  if (size != nullptr) {
    parts.sizes = *size;
  } else {
    for (int d = 0; d < indices.size(0); ++d) parts.sizes.push_back(infer_dimension_size(select(parts.indices, 0, d)));
    for (int d = 1; d < values.dim(); ++d) parts.sizes.push_back(values.size(d));
  }
  check_sparse_parts(kSparse, parts, kOpName);
  parts.is_coalesced = values.size(0) < 2;
  return make_sparse_tensor(kSparse, std::move(parts));
}

/// Returns a sparse tensor that shares the indices of `x` and has `values`, whose shape must match the values of `x`.
template <class Layout, class T, class Backend, class I, class Values>
auto replace_sparse_values(const SparseTensor<T, Layout, Backend, I>& x, const Values& values,
                           std::string_view op_name) {
  const auto& parts = x.get_parts();
  if (values.sizes() != parts.values.sizes())
    throw_error(op_name, "expected values of shape ", parts.values.sizes(), ", got ", values.sizes());
  const auto owned_values = to_owned_contiguous<ValueOf<Values>>(values, op_name);
  const auto to_values_device = [&](const auto& index_tensor) { return to(index_tensor, owned_values.device()); };
  return make_sparse_tensor(Layout(), SparseParts<ValueOf<Values>, BackendOf<Values>, I>{
                                          to_values_device(parts.offsets), to_values_device(parts.indices),
                                          owned_values, parts.sizes, parts.is_coalesced});
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// The options are a dtype and a device, by default those of `values`. Values that need no conversion are shared.
// Without `size`, the shape is the smallest that contains the indices.

/// `indices` is {sparse_dim, nnz}, in any order, and duplicates are summed. `values` is {nnz, dense sizes...}.
template <TensorLike Indices, TensorLike Values, detail::Option... O>
auto sparse_coo_tensor(const Indices& indices, const Values& values, const Shape& size, O... options) {
  return detail::make_validated_coo(indices, detail::to_sparse_values(values, "sparse_coo_tensor", options...), &size);
}
template <TensorLike Indices, TensorLike Values, detail::Option... O>
auto sparse_coo_tensor(const Indices& indices, const Values& values, O... options) {
  return detail::make_validated_coo(indices, detail::to_sparse_values(values, "sparse_coo_tensor", options...),
                                    nullptr);
}

// The indices must be strictly increasing within each row or column.
#define TENSOR_COMPRESSED_FACTORY(name, Layout, offsets, indices)                                                    \
  template <TensorLike Offsets, TensorLike Indices, TensorLike Values, detail::Option... O>                          \
  auto name(const Offsets& offsets, const Indices& indices, const Values& values, const Shape& size, O... options) { \
    return detail::make_validated_compressed<Layout>(                                                                \
        offsets, indices, detail::to_sparse_values(values, #name, options...), &size, #name);                        \
  }                                                                                                                  \
  template <TensorLike Offsets, TensorLike Indices, TensorLike Values, detail::Option... O>                          \
  auto name(const Offsets& offsets, const Indices& indices, const Values& values, O... options) {                    \
    return detail::make_validated_compressed<Layout>(                                                                \
        offsets, indices, detail::to_sparse_values(values, #name, options...), nullptr, #name);                      \
  }
TENSOR_COMPRESSED_FACTORY(sparse_csr_tensor, SparseCsr, crow_indices, col_indices)
TENSOR_COMPRESSED_FACTORY(sparse_csc_tensor, SparseCsc, ccol_indices, row_indices)
#undef TENSOR_COMPRESSED_FACTORY

// Read-only views.
#define TENSOR_SPARSE_COMPONENT(name, Layout, part)                                                                   \
  template <SparseLike X>                                                                                             \
  auto name(const X& input) {                                                                                         \
    static_assert(std::is_same_v<detail::LayoutOf<X>, Layout>, "tensor: " #name " needs " #Layout " as the layout."); \
    return Tensor<const detail::IndexOf<X>, detail::BackendOf<X>>(input.get_parts().part);                            \
  }
TENSOR_SPARSE_COMPONENT(_indices, SparseCoo, indices)
TENSOR_SPARSE_COMPONENT(crow_indices, SparseCsr, offsets)
TENSOR_SPARSE_COMPONENT(col_indices, SparseCsr, indices)
TENSOR_SPARSE_COMPONENT(ccol_indices, SparseCsc, offsets)
TENSOR_SPARSE_COMPONENT(row_indices, SparseCsc, indices)
#undef TENSOR_SPARSE_COMPONENT

template <SparseLike X>
auto _values(const X& input) {
  return input.get_parts().values;
}

// These two require a coalesced tensor.

template <SparseLike X>
auto indices(const X& input) {
  if (!input.is_coalesced())
    detail::throw_error("indices", "the tensor is not coalesced; call coalesce() or _indices()");
  return _indices(input);
}

template <SparseLike X>
auto values(const X& input) {
  if (!input.is_coalesced()) detail::throw_error("values", "the tensor is not coalesced; call coalesce() or _values()");
  return _values(input);
}

/// Shares the indices of `input`, so that `with_values(a, f(a.values()))` is one pass for any expression.
template <SparseLike X, TensorLike Values>
auto with_values(const X& input, const Values& values) {
  detail::check_same_backend<detail::BackendOf<X>, detail::BackendOf<Values>>();
  return detail::replace_sparse_values(input, values, "with_values");
}

template <SparseLike X>
X clone(const X& input) {
  return detail::replace_sparse_values(input, clone(_values(input)), "clone");
}

/// Converts `input` to another dtype or device. Returns `input` itself if no conversion is needed.
template <SparseLike X, detail::Option... O>
auto to(const X& input, O... options) {
  const auto converted = detail::to_sparse_values(_values(input), "to", options...);
  if constexpr (std::is_same_v<decltype(converted), const decltype(_values(input))>) {
    if (converted.is_alias_of(_values(input))) return input;
  }
  return detail::replace_sparse_values(input, converted, "to");
}

#define TENSOR_SPARSE_LIKE_FACTORY(name)                                                         \
  template <SparseLike X, detail::Option... O>                                                   \
  auto name(const X& input, O... options) {                                                      \
    if constexpr (((detail::kIsSparseLayout<O> || std::is_same_v<O, Strided>) || ...))           \
      return new_zeros(_values(input), input.sizes(), options...);                               \
    else                                                                                         \
      return detail::make_empty_sparse<detail::LayoutOf<X>, detail::IndexOf<X>>(                 \
          new_empty(_values(input), {0}, options...), input.sizes(), input.sparse_dim(), #name); \
  }
TENSOR_SPARSE_LIKE_FACTORY(zeros_like)
TENSOR_SPARSE_LIKE_FACTORY(empty_like)
#undef TENSOR_SPARSE_LIKE_FACTORY

/// Returns `base` with `view`, which is any view of one of its components, replaced by `updated`.
template <SparseLike X, MaterializedTensor Part, TensorLike Updated>
X view_inverse(const X& base, const Part& view, const Updated& updated,
               InverseReturnMode mode = InverseReturnMode::ViewOrScatterInverse) {
  using namespace detail;
  auto parts = base.get_parts();
  bool is_found = view.numel() == 0;
  const auto restore = [&]<class Component>(Component& component) {
    if (!is_found && component.numel() != 0 &&
        may_intersect(get_memory_range(component.handle()), get_memory_range(view.handle()))) {
      component = to_owned_contiguous<ValueOf<Component>>(view_inverse(component, view, updated, mode), "view_inverse");
      if (static_cast<void*>(&component) != &parts.values) component = clone(component);
      is_found = true;
    } else if (mode == InverseReturnMode::NeverView) {
      component = clone(component);
    }
  };
  restore(parts.values), restore(parts.indices), restore(parts.offsets);
  if (!is_found) throw_error("view_inverse", "view does not share memory with base");
  parts.is_coalesced = check_sparse_parts(X::layout(), parts, "view_inverse");
  return X(std::move(parts));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
