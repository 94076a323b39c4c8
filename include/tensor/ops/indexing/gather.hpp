// Ops that read the elements at given indices.
#pragma once

#include <optional>

#include "tensor/ops/indexing/indexed.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Gathers from `input` along dimension `d`. `index` has the result's shape and the rank of `input`.
template <class X>
auto gather_along_dim(const OutputAllocator<BackendOf<X>>& allocator, const View& input, int d, const Handle& index,
                      bool wraps_negatives) {
  const Handle source = unsqueeze_if_0d(Handle(input));
  IndexAxis axis = make_index_axis(source, d, unsqueeze_if_0d(index));
  if (index.numel != 0) check_index_shape(axis.indices, source, d, "input", allocator.op_name);
  axis.indices = index;
  const DimSet indexed_dims = index.numel != 0 ? DimSet{1} << d : ~DimSet{0};
  Handle result = gather_elements<X>(allocator, restride_indexed_dims(source, index.size_list(), indexed_dims),
                                     {&axis, 1}, wraps_negatives);
  if (result.rank == input.rank) copy_names(result, input);
  return ResultLike<X>(std::move(result));
}

template <class X, class I>
auto gather_into(OptionalOutput optional_output, const X& input, Dim dim, const I& index) {
  const auto source = materialize(input, "gather");
  return gather_along_dim<ResultLike<X>>(make_output_allocator<X>("gather", optional_output), source.handle(),
                                         dim.resolve(source.handle(), "gather"), prepare_indices<X>(index, "gather"),
                                         false);
}

template <class X, class I>
auto index_select_into(OptionalOutput optional_output, const X& input, Dim dim, const I& index) {
  constexpr std::string_view kOpName = "index_select";
  const int d = dim.resolve(input.get_shape_view(), kOpName);
  const Handle source = unsqueeze_if_0d(materialize_unnamed(input, kOpName));
  IndexAxis axis =
      make_index_axis(source, d, align_index_to_dim(prepare_indices<X>(index, kOpName), d, source.rank, kOpName));
  Shape sizes = input.sizes();
  if (!sizes.empty())
    sizes[d] = index.numel();
  else if (index.numel() != 1)
    throw_error(kOpName, "expected 1 index for a 0-d input, got ", index.numel());
  else
    squeeze_view(axis.indices, 1);
  Handle result =
      gather_elements<ResultLike<X>>(make_output_allocator<X>(kOpName, optional_output),
                                     restride_indexed_dims(source, sizes, DimSet{1} << d), {&axis, 1}, false);
  copy_names(result, input.get_shape_view());
  return ResultLike<X>(std::move(result));
}

template <class X>
auto take_elements(const OutputAllocator<BackendOf<X>>& allocator, const Handle& source, const Handle& index) {
  IndexAxis axis = make_flat_index_axis(source, index);
  return X(
      gather_elements<X>(allocator, restride_indexed_dims(source, index.size_list(), ~DimSet{0}), {&axis, 1}, true));
}

template <class X, class I>
auto take_into(OptionalOutput optional_output, const X& input, const I& index) {
  return take_elements<ResultLike<X>>(make_output_allocator<X>("take", optional_output),
                                      materialize_unnamed(input, "take"), prepare_indices<X>(index, "take"));
}

/// Broadcasts `a` and `b`, which must have equal ranks, in every dimension except `d`.
TENSOR_OUTLINE void broadcast_except_dim(int d, View& a, View& b, std::string_view op_name) {
  Shape a_sizes = a.size_list(), b_sizes = b.size_list();
  if (a.rank != b.rank)
    throw_error(op_name, "expected input and indices of equal rank, got shapes ", a.size_list(), " and ",
                b.size_list());
  for (int other = 0; other < a.rank; ++other) {
    if (other == d) continue;
    if (a_sizes[other] != b_sizes[other] && a_sizes[other] != 1 && b_sizes[other] != 1) {
      throw_error(op_name, "expected input and indices to broadcast in all dimensions except ", d, ", got shapes ",
                  a.size_list(), " and ", b.size_list());
    }
    a_sizes[other] = b_sizes[other] = a_sizes[other] == 1 ? b_sizes[other] : a_sizes[other];
  }
  expand_to(a, a_sizes, op_name);
  expand_to(b, b_sizes, op_name);
}

template <class X, class I>
auto take_along_dim_into(OptionalOutput optional_output, const X& input, const I& indices, std::optional<Dim> dim) {
  constexpr std::string_view kOpName = "take_along_dim";
  const auto allocator = make_output_allocator<X>(kOpName, optional_output);
  Handle source = materialize(input, kOpName).handle(), index = prepare_indices<X>(indices, kOpName);
  if (!dim) {
    reshape_or_copy<BackendOf<X>>(index, Shape(index.numel), kCopy<I>, kOpName);
    return take_elements<ResultLike<X>>(allocator, source, index);
  }
  const int d = dim->resolve(source, kOpName);
  broadcast_except_dim(d, source, index, kOpName);
  return gather_along_dim<ResultLike<X>>(allocator, source, d, index, true);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// For `dim` 0 of a matrix, `result[i][j]` is `input[index[i][j]][j]`.
TENSOR_STRUCTURED_OP((TensorLike X, TensorLike I), gather, (const X& input, Dim dim, const I& index), input, dim, index)

/// Returns the slices of `input` along `dim` at the indices in the vector `index`.
TENSOR_STRUCTURED_OP((TensorLike X, TensorLike I), index_select, (const X& input, Dim dim, const I& index), input, dim,
                     index)

/// Returns the elements of the flattened `input` at `index`.
TENSOR_STRUCTURED_OP((TensorLike X, TensorLike I), take, (const X& input, const I& index), input, index)

/// Like `gather`, but the other dimensions broadcast. Without `dim`, `input` and `indices` are flattened.
TENSOR_STRUCTURED_OP((TensorLike X, TensorLike I), take_along_dim,
                     (const X& input, const I& indices, std::optional<Dim> dim = {}), input, indices, dim)

}  // namespace TENSOR_ISA
}  // namespace tensor
