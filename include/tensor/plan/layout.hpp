// The strides of new tensors.
#pragma once

#include <cstdlib>
#include <utility>

#include "tensor/core/options.hpp"
#include "tensor/expr/operands.hpp"
#include "tensor/plan/broadcast.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Computes dense `strides` for `sizes`. `order` lists the dimensions from the innermost; null means row-major.
inline void compute_dense_strides(IntArrayRef sizes, const int* order, std::int64_t* strides) {
  const int rank = static_cast<int>(sizes.size());
  std::int64_t stride = 1;
  for (int i = 0; i < rank; ++i) {
    const int d = order != nullptr ? order[i] : rank - 1 - i;
    strides[d] = stride;
    stride *= sizes[d] > 0 ? sizes[d] : 1;
  }
}

/// The bytes that a view spans, as offsets from its first element.
struct ByteRange {
  std::int64_t begin = 0, end = 0;
};

inline ByteRange compute_byte_range(IntArrayRef sizes, IntArrayRef strides, std::int64_t element_size,
                                    std::string_view op_name) {
  if (strides.size() != sizes.size())
    throw_error(op_name, "expected one stride per dimension of the shape ", sizes, ", got the strides ", strides);
  ByteRange byte_range{0, element_size};
  bool is_empty = false;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    is_empty = is_empty || sizes[d] == 0;
    // The limit has a margin, since planners multiply a stride by the full size.
    const double span =
        static_cast<double>(strides[d]) * static_cast<double>(sizes[d] + 1) * static_cast<double>(element_size);
    if (span > 0x1p55 || span < -0x1p55)
      throw_error(op_name, "the strides ", strides, " are too large for the shape ", sizes);
    (strides[d] < 0 ? byte_range.begin : byte_range.end) += strides[d] * (sizes[d] - 1) * element_size;
  }
  return is_empty ? ByteRange() : byte_range;
}

/// Returns the rank that `format` requires, or -1 if it accepts any rank.
constexpr int get_format_rank(MemoryFormat format) {
  return format == MemoryFormat::ChannelsLast ? 4 : format == MemoryFormat::ChannelsLast3d ? 5 : -1;
}

inline void compute_format_strides(IntArrayRef sizes, MemoryFormat format, std::int64_t* strides,
                                   std::string_view op_name) {
  const int rank = get_format_rank(format);
  if (rank < 0) return compute_dense_strides(sizes, nullptr, strides);
  if (static_cast<int>(sizes.size()) != rank) {
    throw_error(op_name, "expected ", rank, " dimensions for this channels-last memory format, got the shape ", sizes);
  }
  constexpr int kOrders[2][5] = {{1, 3, 2, 0}, {1, 4, 3, 2, 0}};
  compute_dense_strides(sizes, kOrders[rank - 4], strides);
}

/// Returns whether `view` has `strides`. The strides of dimensions of size 1, and of an empty view, are ignored.
inline bool has_strides(const View& view, const std::int64_t* strides) {
  for (int d = 0; d < view.rank; ++d) {
    if (view.sizes()[d] != 1 && view.strides()[d] != strides[d]) return view.numel == 0;
  }
  return true;
}

inline bool is_contiguous_in(const View& view, MemoryFormat format) {
  if (get_format_rank(format) < 0) return view.contiguous;
  if (view.rank != get_format_rank(format)) return false;
  std::int64_t strides[kMaxRank];
  compute_format_strides(view.size_list(), format, strides, "is_contiguous");
  return has_strides(view, strides);
}

/// Returns a channels-last format if `view` is contiguous in it and not also row-major, and otherwise Contiguous.
inline MemoryFormat suggest_memory_format(const View& view) {
  const MemoryFormat format = view.rank == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
  return !view.contiguous && is_contiguous_in(view, format) ? format : MemoryFormat::Contiguous;
}

/// Returns 1 if dimension `a` has a larger stride than `b` in `inputs`, -1 if a smaller one, and 0 if it is ambiguous.
inline int compare_dimensions(const Inputs& inputs, int a, int b) {
  const int rank = inputs.views[0].rank;
  for (int k = 0; k < inputs.count; ++k) {
    const std::int64_t first = std::abs(get_broadcast_stride(inputs.views[k], a, rank));
    const std::int64_t second = std::abs(get_broadcast_stride(inputs.views[k], b, rank));
    if (first != 0 && second != 0 && first != second) return first > second ? 1 : -1;
  }
  return 0;
}

/// Sorts `dims` by ascending stride in `inputs`. Earlier inputs take precedence, as in PyTorch.
TENSOR_OUTLINE void sort_by_stride(const Inputs& inputs, int* dims, int count) {
  for (int i = 1; i < count; ++i) {
    for (int current = i, j = i - 1; j >= 0; --j) {
      const int comparison = compare_dimensions(inputs, dims[j], dims[current]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(dims[j], dims[std::exchange(current, j)]);
    }
  }
}

/// Computes the `strides` of a pointwise result: dense, with the dimension order of `inputs`.
inline void compute_result_strides(const Inputs& inputs, std::int64_t* strides) {
  const View& shape_view = inputs.views[0];
  if (shape_view.contiguous) return compute_dense_strides(shape_view.size_list(), nullptr, strides);
  int order[kMaxRank];
  for (int i = 0; i < shape_view.rank; ++i) order[i] = shape_view.rank - 1 - i;
  sort_by_stride(inputs, order, shape_view.rank);
  compute_dense_strides(shape_view.size_list(), order, strides);
}

/// Returns whether one memcpy can copy `from` to `to`: both are dense and have the same element order. `from` must be
/// broadcastable to `to`.
inline bool has_same_dense_layout(const View& to, const View& from) {
  if (to.contiguous && from.contiguous) return to.numel == from.numel;
  if (!has_same_sizes(to, from)) return false;
  std::int64_t strides[kMaxRank];
  compute_result_strides({&to, 1}, strides);
  return has_strides(to, strides) && has_strides(from, strides);
}

}  // namespace tensor::detail::inline TENSOR_ISA
