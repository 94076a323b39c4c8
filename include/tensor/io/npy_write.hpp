// Writes any tensor or expression as the bytes of a .npy file.
#pragma once

#include <cstdint>
#include <string>

#include "tensor/io/npy_header.hpp"
#include "tensor/io/part.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Writes the elements of `x`, which is not empty, in logical order, in slabs of at most 1 MiB.
inline void write_slabs(ByteSink& sink, const AnyTensor& x) {
  constexpr std::int64_t kSlabBytes = std::int64_t{1} << 20;
  const View& view = x.get_shape_view();
  const std::int64_t* const sizes = view.sizes();
  const auto element_size = static_cast<std::int64_t>(x.statement.element_size);

  // A slab spans all dimensions after `split_dim`, and a range of that one. It is -1 if `x` fits in one slab.
  int split_dim = view.rank - 1;
  std::int64_t capacity = kSlabBytes / element_size;
  for (; split_dim >= 0 && sizes[split_dim] <= capacity; --split_dim) capacity /= sizes[split_dim];

  for (std::int64_t written_count = 0; written_count < view.numel;) {
    TensorRegion region;
    region.start = view.size_list();
    for (std::int64_t d = view.rank - 1, quotient = written_count; d >= 0; quotient /= sizes[d--])
      region.start[d] = quotient % sizes[d];
    if (split_dim >= 0) region.add_axis(split_dim, min_int64(capacity, sizes[split_dim] - region.start[split_dim]));
    for (int d = split_dim + 1; d < view.rank; ++d) region.add_axis(d, sizes[d]);
    const Handle slab = x.read(region);
    sink.write(slab.data, slab.numel * element_size);
    written_count += slab.numel;
  }
}

/// Writes the elements of `x` in C order.
inline void write_elements(ByteSink& sink, const AnyTensor& x) {
  const std::int64_t bytes = x.get_shape_view().numel * static_cast<std::int64_t>(x.statement.element_size);
  if (x.contiguous_host_data != nullptr)
    sink.write(x.contiguous_host_data, bytes);
  else if (bytes != 0)
    write_slabs(sink, x);
}

TENSOR_OUTLINE void write_npy_header(ByteSink& sink, ScalarType type, IntArrayRef shape) {
  const std::int64_t element_size = NpyDtype{type}.size();
  const std::int64_t bytes = checked_numel(shape, element_size, sink.label()) * element_size;
  const std::string header = serialize_npy_header(type, shape);
  const auto header_bytes = static_cast<std::int64_t>(header.size());
  if (bytes > INT64_MAX - header_bytes) throw_error(sink.label(), "the shape ", shape, " is too large");
  sink.reserve(header_bytes + bytes);
  sink.write(header.data(), header_bytes);
}

inline void write_npy(ByteSink& sink, const AnyTensor& x) {
  write_npy_header(sink, x.type, x.get_shape_view().size_list());
  write_elements(sink, x);
}

}  // namespace tensor::detail::inline TENSOR_ISA
