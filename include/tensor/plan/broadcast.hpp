// Broadcasting of shapes.
#pragma once

#include "tensor/plan/names.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns the stride, in elements, of `view` along dimension `d` of a shape of `rank` that it broadcasts to.
TENSOR_INLINE std::int64_t get_broadcast_stride(const View& view, int d, int rank) {
  d -= rank - view.rank;
  return d < 0 || view.sizes()[d] == 1 ? 0 : view.strides()[d];
}

inline bool can_broadcast_to(const View& view, IntArrayRef sizes) {
  const int added_rank = static_cast<int>(sizes.size()) - view.rank;
  if (added_rank < 0) return false;
  for (int d = 0; d < view.rank; ++d) {
    if (view.sizes()[d] != 1 && view.sizes()[d] != sizes[added_rank + d]) return false;
  }
  return true;
}

/// Expands `view`, which owns a storage reference, to `sizes`. It must be broadcastable to `sizes`.
inline void expand_to(View& view, IntArrayRef sizes, std::string_view op_name) {
  checked_numel(sizes, view.element_size, op_name);
  Geometry next(view, op_name);
  int source_dim = view.rank - static_cast<int>(sizes.size());
  for (const std::int64_t size : sizes) {
    next.add(size, source_dim >= 0 && view.sizes()[source_dim] == size ? view.strides()[source_dim] : 0,
             source_dim >= 0 ? source_dim : Geometry::kUnnamed);
    ++source_dim;
  }
  next.commit();
}

/// Expands `shape_view`, which owns a storage reference, to the broadcast shape of itself and `other`.
TENSOR_OUTLINE void broadcast_with(View& shape_view, const View& other, std::string_view op_name) {
  const int rank = shape_view.rank > other.rank ? shape_view.rank : other.rank;
  Shape sizes;
  for (int from_end = rank; from_end > 0; --from_end) {
    const std::int64_t a = from_end <= shape_view.rank ? shape_view.sizes()[shape_view.rank - from_end] : 1;
    const std::int64_t b = from_end <= other.rank ? other.sizes()[other.rank - from_end] : 1;
    if (a != b && a != 1 && b != 1) {
      throw_error(op_name, "the shapes ", shape_view.size_list(), " and ", other.size_list(), " do not broadcast: ", a,
                  " != ", b, " in dimension ", -from_end);
    }
    sizes.push_back(a == 1 ? b : a);
  }
  expand_to(shape_view, sizes, op_name);
}

/// Like `broadcast_with`, and also unifies the dimension names. Returns whether the shapes were already equal.
TENSOR_OUTLINE bool join_shapes_general(View& shape_view, const View& other, std::string_view op_name) {
  const bool same = has_same_sizes(shape_view, other);
  if (!same && !can_broadcast_to(other, shape_view.size_list())) broadcast_with(shape_view, other, op_name);
  if (other.named) unify_names(shape_view, other, op_name);
  return same;
}

/// Like `join_shapes_general`, with an inline fast path for equal 1-D and 2-D shapes.
TENSOR_INLINE bool join_shapes(View& shape_view, const View& other, std::string_view op_name) {
  return is_same_vector_or_matrix(shape_view, other) || join_shapes_general(shape_view, other, op_name);
}

}  // namespace tensor::detail::inline TENSOR_ISA
