// The geometry of the views that preserve the element order and change the shape.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "tensor/plan/views.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Computes the `strides` that view the memory of `view` with the shape `sizes`, which has the same element count.
/// Returns false if a new dimension would span two old ones that have no uniform stride.
inline bool try_compute_reshape_strides(const View& view, IntArrayRef sizes, std::int64_t* strides) {
  if (view.contiguous) {
    compute_dense_strides(sizes, nullptr, strides);
    return true;
  }
  int old_dim = view.rank - 1;
  std::int64_t unassigned_count = 1;  // uniformly strided elements not yet assigned to a new dimension
  std::int64_t stride = 1;
  for (int d = static_cast<int>(sizes.size()) - 1; d >= 0; --d) {
    while (unassigned_count % sizes[d] != 0) {
      while (view.sizes()[old_dim] == 1) --old_dim;
      if (unassigned_count == 1)
        stride = view.strides()[old_dim];
      else if (view.strides()[old_dim] != unassigned_count * stride)
        return false;
      unassigned_count *= view.sizes()[old_dim--];
    }
    strides[d] = stride;
    stride *= sizes[d];
    unassigned_count /= sizes[d];
  }
  return true;
}

/// Returns `requested`, with a size of -1 inferred so that it has `count` elements. `old_shape` is for error messages.
TENSOR_OUTLINE Shape infer_shape(IntArrayRef old_shape, std::int64_t count, IntArrayRef requested,
                                 std::int64_t element_size, std::string_view op_name) {
  Shape sizes = requested;
  std::int64_t* inferred = nullptr;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] != -1) continue;
    if (inferred != nullptr) throw_error(op_name, "only one size can be -1, but the shape is ", requested);
    *(inferred = &sizes[d]) = 1;
  }
  const std::int64_t known_numel = checked_numel(sizes, element_size, op_name);
  if (inferred != nullptr && known_numel == 0)
    throw_error(op_name, "the -1 in the shape ", requested, " is ambiguous, since another size is 0");
  if (inferred != nullptr ? count % known_numel != 0 : count != known_numel)
    throw_error(op_name, "the shape ", requested, " is incompatible with the ", count, " elements of ", old_shape);
  if (inferred != nullptr) *inferred = count / known_numel;
  return sizes;
}

inline Shape infer_shape(const View& view, IntArrayRef requested, std::string_view op_name) {
  return infer_shape(view.size_list(), view.numel, requested, view.element_size, op_name);
}

/// Sets `sizes` and `strides` on a named `view`. A dimension keeps its name if it is neither split nor merged.
TENSOR_COLD void reshape_with_names(View& view, IntArrayRef sizes, const std::int64_t* strides) {
  const auto at_least_one = [](std::int64_t size) { return size > 0 ? size : 1; };
  Geometry next(view, "reshape");
  std::int64_t prefix_numel = 1, old_prefix_numel = 1;
  int old_dim = 0;
  for (const std::int64_t size : sizes) {
    while (old_dim < view.rank && (old_prefix_numel < prefix_numel ||
                                   (old_prefix_numel == prefix_numel && view.sizes()[old_dim] == 1 && size != 1)))
      old_prefix_numel *= at_least_one(view.sizes()[old_dim++]);
    const bool keeps_name = old_dim < view.rank && old_prefix_numel == prefix_numel && view.sizes()[old_dim] == size;
    next.add(size, *strides++, keeps_name ? old_dim : Geometry::kUnnamed);
    if (keeps_name) old_prefix_numel *= at_least_one(view.sizes()[old_dim++]);
    prefix_numel *= at_least_one(size);
  }
  next.commit();
}

/// Sets the shape of `view` to `sizes`, which has the same element count. Returns false if that needs a copy.
TENSOR_OUTLINE bool try_reshape_view(View& view, IntArrayRef sizes) {
  std::int64_t strides[kMaxRank];
  if (!try_compute_reshape_strides(view, sizes, strides)) return false;
  view.named ? reshape_with_names(view, sizes, strides) : set_geometry(view, sizes, strides);
  return true;
}

inline void reshape_view(View& view, IntArrayRef requested) {
  if (try_reshape_view(view, infer_shape(view, requested, "view"))) return;
  throw_error("view", "the shape ", requested, " would merge dimensions that have no uniform stride (shape ",
              view.size_list(), ", strides ", view.stride_list(), "); use reshape");
}

/// Returns the shape of `view` with dimensions `first` to `last` merged into one.
TENSOR_OUTLINE Shape get_flattened_shape(const View& view, int first, int last) {
  if (first > last) throw_error("flatten", "expected start_dim <= end_dim, got ", first, " and ", last);
  if (view.rank == 0) return 1;
  Shape sizes;
  for (std::int64_t d = 0, size = 1; d < view.rank; ++d) {
    size *= view.sizes()[d];
    if (d < first || d >= last) sizes.push_back(std::exchange(size, 1));
  }
  return sizes;
}

/// Returns the names of `view`, with those of dimensions `first` to `last` replaced by `inserted`.
TENSOR_COLD NameList splice_names(const View& view, int first, int last, const NameList& inserted) {
  NameList names;
  for (int d = 0; d < first; ++d) names.push_back(view.name(d));
  for (int i = 0; i < inserted.count; ++i) names.push_back(inserted.items[i]);
  for (int d = last + 1; d < view.rank; ++d) names.push_back(view.name(d));
  return names;
}

TENSOR_OUTLINE void unflatten_view(View& view, int d, IntArrayRef requested) {
  if (requested.empty()) throw_error("unflatten", "expected sizes to have at least one element, got none");
  const Shape sizes = infer_shape({view.sizes() + d, 1}, view.sizes()[d], requested, view.element_size, "unflatten");
  std::int64_t strides[kMaxRank];
  compute_dense_strides(sizes, nullptr, strides);
  Geometry next(view, "unflatten");
  next.keep(0, d);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    next.add(sizes[i], strides[i] * view.strides()[d], sizes.size() == 1 ? d : Geometry::kUnnamed);
  next.keep(d + 1, view.rank);
  checked_numel(next.sizes(), view.element_size, "unflatten");
  next.commit();
}

/// Reinterprets `view` as elements of `size` bytes, and rescales its last dimension to match.
TENSOR_OUTLINE void reinterpret_view(View& view, int size, std::size_t alignment, std::string_view op_name) {
  const int last = view.rank - 1, old_size = view.element_size;
  if (view.numel != 0 && reinterpret_cast<std::uintptr_t>(view.data) % alignment != 0)
    throw_error(op_name, "the first element is not aligned to ", alignment, " bytes; clone the tensor first");
  if (size == old_size) return;
  if (last < 0) throw_error(op_name, "a 0-d tensor cannot be viewed as elements of another size");
  if (view.sizes()[last] > 1 && view.strides()[last] != 1 && view.numel != 0)
    throw_error(op_name, "the last dimension must have the stride 1, but the strides are ", view.stride_list());
  bool is_divisible = view.sizes()[last] * old_size % size == 0;
  is_divisible &= view.numel == 0 || view.storage() == nullptr || (view.data - view.storage()->data) % size == 0;
  Geometry next(view, op_name);
  for (int d = 0; d < last; ++d) {
    is_divisible &= view.strides()[d] * old_size % size == 0 || view.sizes()[d] == 1 || view.numel == 0;
    next.add(view.sizes()[d], view.strides()[d] * old_size / size, d);
  }
  if (!is_divisible) {
    throw_error(op_name, "the last size, the other strides and the storage offset must be multiples of ",
                size / old_size, ", but the shape is ", view.size_list(), " and the strides are ", view.stride_list());
  }
  next.add(view.sizes()[last] * old_size / size, 1, last);
  next.commit();
  view.element_size = static_cast<std::int16_t>(size);
}

/// Splits each element of `view` into `parts` smaller ones, along a new last dimension.
inline void split_elements(View& view, int parts) {
  unsqueeze_view(view, -1);
  reinterpret_view(view, view.element_size / parts, 1, "view_as_real");
}

inline void complex_view(View& view, std::size_t alignment) {
  if (view.rank == 0 || view.sizes()[view.rank - 1] != 2)
    throw_error("view_as_complex", "the last dimension must have size 2, but the shape is ", view.size_list());
  reinterpret_view(view, 2 * view.element_size, alignment, "view_as_complex");
  remove_dimensions(view, DimSet{1} << (view.rank - 1));
}

/// Restricts a complex `view` to its real (`part` 0) or imaginary (`part` 1) components.
TENSOR_OUTLINE void complex_part_view(View& view, int part) {
  Geometry next(view, "real");
  for (int d = 0; d < view.rank; ++d) next.add(view.sizes()[d], 2 * view.strides()[d], d);
  next.commit();
  view.element_size /= 2;
  if (view.numel != 0) view.data += part * view.element_size;
}

}  // namespace tensor::detail::inline TENSOR_ISA
