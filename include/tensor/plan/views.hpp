// The geometry of the views that select, permute and repeat elements. Each function modifies a view that owns a
// storage reference into the op's result.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "tensor/plan/layout.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The indices start + i * step of a dimension, for i in [0, size).
struct StridedRange {
  std::int64_t start, size, step;
};

/// Resolves a slice of a dimension of `size` as Python does: bounds are clamped, and negative ones count from the end.
TENSOR_INLINE StridedRange resolve_slice(std::int64_t size, const Bound& start, const Bound& end, std::int64_t step,
                                         std::string_view op_name) {
  if (step == 0) throw_error(op_name, "expected a nonzero slice step, got 0");
  const std::int64_t low = step > 0 ? 0 : -1, high = size + low;
  const auto clamp_index = [&](std::int64_t i) { return i < -size ? low : i < 0 ? i + size : i > high ? high : i; };
  const std::int64_t first = start ? clamp_index(*start) : step > 0 ? low : high;
  const std::int64_t span = (end ? clamp_index(*end) : step > 0 ? high : low) - first;
  if (step > 0 ? span <= 0 : span >= 0) return {first, 0, step};
  return {first, step == 1 ? span : (span - (step > 0 ? 1 : -1)) / step + 1, step};
}

/// Advances `view.data` by `steps` along dimension `d`. An empty view is unchanged, so it never points out of bounds.
inline void advance_view(View& view, int d, std::int64_t steps) {
  if (view.numel != 0) view.data += steps * view.strides()[d] * view.element_size;
}

/// Returns `stride` * `range.step`, or `stride` if that is too large, which only a range of at most one element allows.
inline std::int64_t scale_stride_by_step(std::int64_t stride, const StridedRange& range) {
  constexpr std::int64_t kMaxSafeStride = std::int64_t{1} << 48;
  std::int64_t scaled = 0;
  const bool overflows = __builtin_mul_overflow(stride, range.step, &scaled);
  return !overflows && (range.size > 1 || (scaled > -kMaxSafeStride && scaled < kMaxSafeStride)) ? scaled : stride;
}

TENSOR_COLD void set_heap_dimension(View& view, int d, std::int64_t size, std::int64_t stride) {
  Geometry next(view, "slice");
  next.keep(0, d);
  next.add(size, stride, d);
  next.keep(d + 1, view.rank);
  next.commit();
}

/// Restricts dimension `d` of `view` to the indices in `range`.
TENSOR_INLINE void narrow_view(View& view, int d, StridedRange range) {
  const std::int64_t stride = range.step == 1 ? view.strides()[d] : scale_stride_by_step(view.strides()[d], range);
  if (range.size != 0) advance_view(view, d, range.start);
  if (view.has_heap_shape()) return set_heap_dimension(view, d, range.size, stride);
  view.inline_sizes[d] = range.size;
  view.inline_strides[d] = stride;
  view.update_numel_and_contiguity();
}

inline void narrow_view(View& view, int d, std::int64_t start, std::int64_t size) {
  narrow_view(view, d, {start, size, 1});
}

TENSOR_OUTLINE void slice_view_with_step(View& view, Dim dim, const Bound& start, const Bound& end, std::int64_t step) {
  const int d = resolve_existing_dim(view, dim, "slice");
  narrow_view(view, d, resolve_slice(view.sizes()[d], start, end, step, "slice"));
}

/// A stencil creates a dozen slices, so step 1 has its own copy, without the divisions and checks.
TENSOR_OUTLINE void slice_view_with_unit_step(View& view, Dim dim, const Bound& start, const Bound& end) {
  const int d = resolve_existing_dim(view, dim, "slice");
  narrow_view(view, d, resolve_slice(view.sizes()[d], start, end, 1, "slice"));
}

TENSOR_INLINE void slice_view(View& view, Dim dim, const Bound& start, const Bound& end, std::int64_t step) {
  if (step != 1) return slice_view_with_step(view, dim, start, end, step);
  slice_view_with_unit_step(view, dim, start, end);
}

/// Unlike `slice_view`, throws if `start` or `length` is out of range.
TENSOR_OUTLINE void checked_narrow_view(View& view, Dim dim, std::int64_t start, std::int64_t length) {
  const int d = resolve_existing_dim(view, dim, "narrow");
  const std::int64_t size = view.sizes()[d], first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first)
    throw_error<IndexError>("narrow", length, " elements from index ", start, " are out of range for dimension ", d,
                            " of size ", size);
  narrow_view(view, d, first, length);
}

inline void flip_view(View& view, DimSet dims) {
  for (int d = 0; d < view.rank; ++d) {
    if (contains(dims, d)) narrow_view(view, d, {view.sizes()[d] - 1, view.sizes()[d], -1});
  }
}

TENSOR_OUTLINE void remove_dimensions(View& view, DimSet dims) {
  Geometry next(view, "squeeze");
  for (int d = 0; d < view.rank; ++d) {
    if (!contains(dims, d)) next.keep(d);
  }
  next.commit();
}

inline void select_view(View& view, Dim dim, std::int64_t index) {
  const int d = resolve_existing_dim(view, dim, "select");
  advance_view(view, d, normalize_index(index, view.sizes()[d], d, "select"));
  remove_dimensions(view, DimSet{1} << d);
}

/// Removes the dimensions in `dims` that have size 1.
inline void squeeze_view(View& view, DimSet dims) {
  for (int d = 0; d < view.rank; ++d) {
    if (view.sizes()[d] != 1) dims &= ~(DimSet{1} << d);
  }
  remove_dimensions(view, dims);
}

TENSOR_OUTLINE void unsqueeze_view(View& view, Dim dim) {
  const int added = dim.resolve(view.rank + 1, "unsqueeze");
  Geometry next(view, "unsqueeze");
  next.keep(0, added);
  next.add_unit_dim_before(added);
  next.keep(added, view.rank);
  next.commit();
}

TENSOR_OUTLINE void transpose_view(View& view, Dim dim0, Dim dim1) {
  const int a = dim0.resolve(view, "transpose"), b = dim1.resolve(view, "transpose");
  if (a == b) return;
  if (!view.is_extended()) {
    std::swap(view.inline_sizes[a], view.inline_sizes[b]);
    std::swap(view.inline_strides[a], view.inline_strides[b]);
    return view.update_numel_and_contiguity();
  }
  Geometry next(view, "transpose");
  for (int d = 0; d < view.rank; ++d) next.keep(d == a ? b : d == b ? a : d);
  next.commit();
}

inline void t_view(View& view) {
  if (view.rank > 2)
    throw_error("t", "expected at most 2 dimensions, got the shape ", view.size_list(), "; use transpose");
  transpose_view(view, 0, -1);
}

TENSOR_OUTLINE void permute_view(View& view, const Dims& dims) {
  if (dims.size() != view.rank)
    throw_error("permute", "expected ", view.rank, " dims for the shape ", view.size_list(), ", got ", dims.size());
  dims.resolve(view, "permute");  // throws on duplicates
  Geometry next(view, "permute");
  for (const Dim dim : dims) next.keep(dim.resolve(view, "permute"));
  next.commit();
}

TENSOR_OUTLINE void movedim_view(View& view, const Dims& source, const Dims& destination) {
  if (source.size() != destination.size())
    throw_error("movedim", "expected source and destination of equal length, got ", source.size(), " and ",
                destination.size());
  const DimSet source_dims = source.resolve(view, "movedim"), destination_dims = destination.resolve(view, "movedim");
  int origins[kMaxRank];
  for (int i = 0; i < source.size(); ++i)
    origins[destination[i].resolve(view, "movedim")] = source[i].resolve(view, "movedim");
  Geometry next(view, "movedim");
  for (int d = 0, unmoved_dim = 0; d < view.rank && source.size() != 0; ++d) {
    while (unmoved_dim < view.rank && contains(source_dims, unmoved_dim)) ++unmoved_dim;
    next.keep(contains(destination_dims, d) ? origins[d] : unmoved_dim++);
  }
  if (source.size() != 0) next.commit();
}

/// Expands `view` to the shape `requested`, in which -1 keeps that dimension's size.
TENSOR_OUTLINE void expand_view(View& view, IntArrayRef requested, std::string_view op_name) {
  Shape sizes = requested;
  const int added = static_cast<int>(sizes.size()) - view.rank;
  for (int d = 0; added >= 0 && d < view.rank; ++d) {
    if (sizes[added + d] == -1) sizes[added + d] = view.sizes()[d];
  }
  if (!can_broadcast_to(view, sizes))
    throw_error(op_name, "the shape ", view.size_list(), " cannot be expanded to ", requested);
  expand_to(view, sizes, op_name);
}

/// Replaces `dim1` and `dim2` with a last dimension along their diagonal.
TENSOR_OUTLINE void diagonal_view(View& view, std::int64_t offset, Dim dim1, Dim dim2, std::string_view op_name) {
  const int a = dim1.resolve(view, op_name), b = dim2.resolve(view, op_name);
  if (a == b) throw_error(op_name, "expected two different dimensions, got dim1 == dim2 == ", a);
  const std::int64_t rows = view.sizes()[a] + (offset < 0 ? offset : 0);
  const std::int64_t columns = view.sizes()[b] - (offset > 0 ? offset : 0);
  const std::int64_t length = rows <= 0 || columns <= 0 ? 0 : rows < columns ? rows : columns;
  Geometry next(view, op_name);
  for (int d = 0; d < view.rank; ++d) {
    if (d != a && d != b) next.keep(d);
  }
  next.add(length, view.strides()[a] + view.strides()[b]);
  if (length != 0) advance_view(view, offset < 0 ? a : b, std::abs(offset));
  next.commit();
}

/// Makes `dim` index windows that are `step` apart, and appends a dimension of `size` for the elements of each window.
TENSOR_OUTLINE void unfold_view(View& view, Dim dim, std::int64_t size, std::int64_t step) {
  const int d = dim.resolve(view, "unfold");
  const std::int64_t length = view.rank > 0 ? view.sizes()[d] : 1, stride = view.rank > 0 ? view.strides()[d] : 1;
  if (size < 0 || size > length)
    throw_error("unfold", "expected size in [0, ", length, "] for dimension ", d, ", got ", size);
  if (step <= 0) throw_error("unfold", "expected step > 0, got ", step);
  const StridedRange windows{0, (length - size) / step + 1, step};
  Geometry next(view, "unfold");
  for (int kept = 0; kept < view.rank; ++kept)
    kept == d ? next.add(windows.size, scale_stride_by_step(stride, windows), d) : next.keep(kept);
  next.add(size, stride);
  checked_numel(next.sizes(), view.element_size, "unfold");
  next.commit();
}

/// Returns whether all bytes of `byte_range`, relative to `data`, are inside `storage`.
inline bool is_within_storage(const Storage* storage, const std::byte* data, ByteRange byte_range) {
  if (byte_range.begin == byte_range.end) return true;
  if (storage == nullptr) return false;
  const auto offset = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(data) -
                                                reinterpret_cast<std::uintptr_t>(storage->data));
  return offset + byte_range.begin >= 0 && offset + byte_range.end <= static_cast<std::int64_t>(storage->bytes);
}

/// `offset` is in elements from the start of the storage, and defaults to the current offset of `view`.
TENSOR_OUTLINE void as_strided_view(View& view, IntArrayRef sizes, IntArrayRef strides, const Bound& offset,
                                    std::string_view op_name) {
  const Storage* storage = view.storage();
  const std::int64_t size = view.element_size;
  const std::int64_t capacity = storage != nullptr ? static_cast<std::int64_t>(storage->bytes) / size : 0;
  const bool is_empty = checked_numel(sizes, size, op_name) == 0;
  const ByteRange byte_range = compute_byte_range(sizes, strides, size, op_name);
  const std::int64_t first = offset ? *offset : storage != nullptr ? (view.data - storage->data) / size : 0;
  const bool starts_in_bounds = storage != nullptr && first >= 0 && first <= capacity;
  std::byte* const data = offset && starts_in_bounds ? storage->data + first * size : view.data;
  if (first < 0 || (!is_empty && !(starts_in_bounds && is_within_storage(storage, data, byte_range)))) {
    throw_error(op_name, "the shape ", sizes, " with the strides ", strides, " from offset ", first,
                " is out of bounds for a storage of ", capacity, " elements");
  }
  const Shape sizes_copy = sizes, strides_copy = strides;  // the arguments may point into `view`
  set_geometry(view, sizes_copy, strides_copy.data());
  view.data = data;
}

}  // namespace tensor::detail::inline TENSOR_ISA
