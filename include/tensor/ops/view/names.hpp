// Ops that query, change and align dimension names. plan/names.hpp defines the rules.
#pragma once

#include <initializer_list>
#include <optional>
#include <utility>

#include "tensor/dispatch/tensor_list.hpp"
#include "tensor/ops/view/reshapes.hpp"

namespace tensor {

/// Pairs of an old name and its replacement.
using Renaming = std::initializer_list<std::pair<Dimname, Dimname>>;

namespace detail::inline TENSOR_ISA {

template <class Pairs>
concept NamePairs = requires(const Pairs& pairs) { Dimname(pairs.begin()->second); };

template <class Pairs>
void apply_rename_map(View& view, const Pairs& pairs) {
  Names renamed;
  for (int d = 0; d < view.rank; ++d) renamed.push_back(view.name(d).empty() ? Dimname() : Dimname(view.name(d)));
  for (const auto& [old_name, name] : pairs)
    renamed[static_cast<std::size_t>(Dim(old_name).resolve(view, "rename"))] = name;
  set_names(view, NameList(renamed), "rename");
}

/// Aligns each view to the names of the first view of maximum rank.
inline void align_views(ViewList views) {
  Handle reference(*views.front());
  for (const View* view : views) {
    if (view->rank > reference.rank) reference = Handle(*view);
  }
  for (View* view : views) align_view(*view, NameList(reference), "align_tensors");
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

template <TensorLike X>
auto names(const X& input) {
  Names result(static_cast<std::size_t>(input.dim()));
  for (int d = 0; Dimname& name : result) {
    if (const std::string_view text = input.get_shape_view().name(d++); !text.empty()) name = text;
  }
  return result;
}

/// Replaces the dimension names with `names`. One "..." stands for the dimensions that keep their names.
TENSOR_VIEW_AND_IN_PLACE(rename, (, const Names& names),
                         detail::set_names(view, detail::expand_name_ellipsis(detail::NameList(names), view), "rename"))
/// Removes the dimension names.
TENSOR_VIEW_AND_IN_PLACE(rename, (, std::nullopt_t /*names*/), detail::drop_names(view))

/// Renames the dimensions in `rename_map`: `rename(x, {{"N", "batch"}})`, or any range of such pairs.
template <TensorLike X, detail::NamePairs Pairs = Renaming>
auto rename(X&& input, const Pairs& rename_map) {
  return detail::make_view(std::forward<X>(input), "rename",
                           [&](detail::View& view) { detail::apply_rename_map(view, rename_map); });
}

template <detail::Reshapable Self, detail::NamePairs Pairs = Renaming>
Self rename_(Self&& self, const Pairs& rename_map) {
  detail::apply_rename_map(self.handle(), rename_map);
  return std::forward<Self>(self);
}

/// Like `rename`, but throws if a dimension already has a different name.
TENSOR_VIEW(refine_names, (, const Names& names), detail::refine_view(view, detail::NameList(names)))

/// Permutes the dimensions to the order of `names`, and inserts one of size 1 for each new name. "..." stands for the
/// unlisted dimensions.
TENSOR_VIEW(align_to, (, const Names& names), detail::align_view(view, detail::NameList(names), "align_to"))

/// Aligns `input` to the names of `other`, so that the two broadcast by name.
template <TensorLike X, TensorLike Other>
auto align_as(X&& input, const Other& other) {
  const detail::Handle order(other.get_shape_view());
  return detail::make_view(std::forward<X>(input), "align_as",
                           [&](detail::View& view) { detail::align_view(view, detail::NameList(order), "align_as"); });
}

/// Aligns each tensor to the names of the one with the highest rank.
template <detail::TensorList List>
auto align_tensors(const List& tensors) {
  return detail::make_views(tensors, "align_tensors", detail::align_views);
}
TENSOR_LIST_FORMS(align_tensors)
TENSOR_VARIADIC_FORM(align_tensors)

// Overloads of views that name their new dimensions.

template <TensorLike X>
auto flatten(X&& input, Dim start_dim, Dim end_dim, const Dimname& out_dim) {
  const detail::Handle source(input.get_shape_view());
  const int first = start_dim.resolve(source, "flatten"), last = end_dim.resolve(source, "flatten");
  auto result = flatten(std::forward<X>(input), first, last);
  detail::set_names(detail::get_geometry(result),
                    detail::splice_names(source, first, last, detail::NameList(Names{out_dim})), "flatten");
  return result;
}

/// `dims` must be consecutive dimensions of `input`, in order.
template <TensorLike X>
auto flatten(X&& input, const Names& dims, const Dimname& out_dim) {
  if (dims.empty()) detail::throw_error("flatten", "expected at least one name in dims, got none");
  const int first = Dim(dims.front()).resolve(input.get_shape_view(), "flatten");
  int next = first;
  for (const Dimname& dim : dims) {
    if (Dim(dim).resolve(input.get_shape_view(), "flatten") == next++) continue;
    detail::throw_error("flatten", "expected dims ", detail::NameList(dims).text(), " to be consecutive in ",
                        detail::NameList(input.get_shape_view()).text(), "; use align_to");
  }
  return flatten(std::forward<X>(input), first, next - 1, out_dim);
}

template <TensorLike X>
auto unflatten(X&& input, Dim dim, const Shape& sizes, const Names& names) {
  return detail::make_view(std::forward<X>(input), "unflatten", [&](detail::View& view) {
    const detail::Handle source(view);
    const int d = detail::resolve_existing_dim(view, dim, "unflatten");
    detail::unflatten_view(view, d, sizes);
    detail::set_names(view, detail::splice_names(source, d, d, detail::NameList(names)), "unflatten");
  });
}

template <TensorLike X>
auto diagonal(X&& input, const Dimname& outdim, Dim dim1, Dim dim2, Index offset = 0) {
  return detail::make_view(std::forward<X>(input), "diagonal", [&](detail::View& view) {
    detail::diagonal_view(view, offset, dim1, dim2, "diagonal");
    detail::NameList names(view);
    names.items[view.rank - 1] = outdim.str();
    detail::set_names(view, names, "diagonal");
  });
}

}  // namespace TENSOR_ISA
}  // namespace tensor
