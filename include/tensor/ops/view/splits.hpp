// Ops that split a tensor along one dimension into a `std::vector` of views.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tensor/ops/view/views.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns `count` views of `x`. `set_chunk_geometry(view, i)` is called on each, in order.
template <class X, class SetChunkGeometry>
auto make_chunks(X&& x, std::int64_t count, std::string_view op_name, SetChunkGeometry set_chunk_geometry) {
  const auto source = get_view_source(std::forward<X>(x), op_name);
  std::vector views(static_cast<std::size_t>(count), source);
  for (std::int64_t i = 0; auto& chunk_view : views) set_chunk_geometry(get_geometry(chunk_view), i++);
  return views;
}

/// Returns `count` consecutive chunks of `x` along dimension `d`. Chunk i has size `get_size(i)`, clamped to the end.
template <class X, class GetSize>
auto make_adjacent_chunks(X&& x, int d, std::int64_t count, std::string_view op_name, GetSize get_size) {
  return make_chunks(std::forward<X>(x), count, op_name,
                     [&, start = std::int64_t{0}](View& view, std::int64_t i) mutable {
                       const std::int64_t size = min_int64(get_size(i), view.sizes()[d] - start);
                       narrow_view(view, d, std::exchange(start, start + size), size);
                     });
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Splits `input` along `dim` into chunks of `split_sizes`, which must sum to the size of that dimension.
template <TensorLike X>
auto split_with_sizes(X&& input, const IntVector& split_sizes, Dim dim = 0) {
  constexpr std::string_view kOpName = "split_with_sizes";
  const int d = detail::resolve_existing_dim(input.get_shape_view(), dim, kOpName);
  std::int64_t remaining = input.size(d);
  for (const std::int64_t size : split_sizes) remaining = size < 0 || size > remaining ? -1 : remaining - size;
  if (remaining != 0) {
    for (const std::int64_t size : split_sizes) {
      if (size < 0)
        detail::throw_error(kOpName, "expected non-negative split_sizes, got ", detail::IntArrayRef(split_sizes));
    }
    detail::throw_error(kOpName, "expected split_sizes to sum to input.size(", d, ") = ", input.size(d), ", got ",
                        detail::IntArrayRef(split_sizes));
  }
  return detail::make_adjacent_chunks(std::forward<X>(input), d, std::ssize(split_sizes), kOpName,
                                      [&](std::int64_t i) { return split_sizes[i]; });
}

template <TensorLike X>
auto split(X&& input, const IntVector& split_sizes, Dim dim = 0) {
  return split_with_sizes(std::forward<X>(input), split_sizes, dim);
}

/// Splits `input` along `dim` into chunks of `split_size`. The last chunk may be shorter.
template <TensorLike X, detail::Integer Size>
auto split(X&& input, Size split_size, Dim dim = 0) {
  const int d = detail::resolve_existing_dim(input.get_shape_view(), dim, "split");
  const std::int64_t size = Index(split_size), length = input.size(d);
  if (size < (length == 0 ? 0 : 1))
    detail::throw_error("split", "expected split_size >= ", length == 0 ? 0 : 1, " for dimension ", d, " of size ",
                        length, ", got ", size);
  return detail::make_adjacent_chunks(std::forward<X>(input), d, length == 0 ? 1 : (length - 1) / size + 1, "split",
                                      [=](std::int64_t /*i*/) { return size; });
}

/// Splits `input` along `dim` into at most `chunks` chunks of equal size. The last chunk may be shorter.
template <TensorLike X>
auto chunk(X&& input, Index chunks, Dim dim = 0) {
  const int d = detail::resolve_existing_dim(input.get_shape_view(), dim, "chunk");
  if (chunks <= 0) detail::throw_error("chunk", "expected chunks > 0, got ", chunks.value);
  const std::int64_t length = input.size(d);
  if (length != 0) return split(std::forward<X>(input), (length - 1) / chunks + 1, d);
  return detail::make_chunks(std::forward<X>(input), chunks, "chunk", [](detail::View&, std::int64_t) {});
}

/// Splits `input` along `dim` into exactly `sections` chunks, whose sizes differ by at most 1.
template <TensorLike X, detail::Integer Count>
auto tensor_split(X&& input, Count sections, Dim dim = 0) {
  const int d = detail::resolve_existing_dim(input.get_shape_view(), dim, "tensor_split");
  const std::int64_t count = Index(sections), length = input.size(d);
  if (count <= 0) detail::throw_error("tensor_split", "expected sections > 0, got ", count);
  return detail::make_adjacent_chunks(std::forward<X>(input), d, count, "tensor_split",
                                      [=](std::int64_t i) { return length / count + (i < length % count ? 1 : 0); });
}

/// Returns the slices along `dim` before, between and after `indices`.
template <TensorLike X>
auto tensor_split(X&& input, const IntVector& indices, Dim dim = 0) {
  const int d = detail::resolve_existing_dim(input.get_shape_view(), dim, "tensor_split");
  const std::int64_t count = std::ssize(indices);
  return detail::make_chunks(
      std::forward<X>(input), count + 1, "tensor_split", [&](detail::View& view, std::int64_t i) {
        detail::slice_view(view, d, i > 0 ? indices[i - 1] : 0, i < count ? indices[i] : view.sizes()[d], 1);
      });
}

/// A 0-d `indices_or_sections` is the number of sections, and a 1-d one holds the indices.
template <TensorLike X, TensorLike Indices>
auto tensor_split(X&& input, const Indices& indices_or_sections, Dim dim = 0) {
  static_assert(detail::kIsInteger<detail::ValueOf<Indices>>, TENSOR_UNSUPPORTED_DTYPE(tensor_split));
  const auto host_indices = contiguous(to(indices_or_sections, kCPU));
  if (host_indices.dim() > 1)
    detail::throw_error("tensor_split", "expected a 0-d or 1-d indices_or_sections, got shape ", host_indices.sizes());
  if (host_indices.dim() == 0) return tensor_split(std::forward<X>(input), item(host_indices), dim);
  return tensor_split(std::forward<X>(input),
                      std::vector(host_indices.data_ptr(), host_indices.data_ptr() + host_indices.numel()), dim);
}

/// Returns every slice of `input` along `dim`, with that dimension removed.
template <TensorLike X>
auto unbind(X&& input, Dim dim = 0) {
  const int d = detail::resolve_existing_dim(input.get_shape_view(), dim, "unbind");
  const std::int64_t count = input.size(d);
  return detail::make_chunks(std::forward<X>(input), count, "unbind",
                             [d](detail::View& view, std::int64_t i) { detail::select_view(view, d, i); });
}

}  // namespace TENSOR_ISA
}  // namespace tensor
