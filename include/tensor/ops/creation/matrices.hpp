// The identity matrix, and the indices of a matrix's triangles.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "tensor/ops/creation/copy.hpp"
#include "tensor/ops/creation/factories.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns the row and column indices of a triangle in row-major order: on and below the diagonal `offset` if `lower`,
/// and otherwise on and above it.
template <class... O>
auto create_triangle_indices(std::string_view op_name, bool lower, std::int64_t row_count, std::int64_t column_count,
                             std::int64_t offset, O... options) {
  using T = typename Options<std::int64_t, Cpu, O...>::type;
  static_assert(std::is_same_v<T, std::int32_t> || std::is_same_v<T, std::int64_t>,
                "tensor: indices must have dtype int32 or int64.");
  if (row_count < 0) throw_error(op_name, "expected row >= 0, got ", row_count);
  if (column_count < 0) throw_error(op_name, "expected col >= 0, got ", column_count);
  checked_numel(Shape{row_count, column_count}, 2, op_name);
  cast_scalar_checked<T>(std::max(row_count, column_count) - 1, op_name);

  // Row r is split before column r + split_offset. Only the rows that contain elements of the triangle are visited.
  const std::int64_t split_offset = std::clamp(offset, -row_count, column_count) + (lower ? 1 : 0);
  const std::int64_t first_row = lower ? std::clamp<std::int64_t>(1 - split_offset, 0, row_count) : 0;
  const std::int64_t end_row = column_count == 0 ? first_row
                               : lower           ? row_count
                                                 : std::clamp<std::int64_t>(column_count - split_offset, 0, row_count);
  const auto get_split_column = [&](std::int64_t row) {
    return std::clamp<std::int64_t>(row + split_offset, 0, column_count);
  };
  // Counts the elements left of the split in all rows above `row`, as if the rows began at -∞. That region is a
  // trapezoid, the difference of two triangles.
  const auto count_left_of_split = [&](std::int64_t row) {
    const auto count_triangle = [](std::int64_t side) {
      return side > 0 ? static_cast<std::uint64_t>(side / 2) * static_cast<std::uint64_t>(side - 1 + side % 2) : 0;
    };
    return count_triangle(row + split_offset) - count_triangle(row + split_offset - column_count);
  };
  const auto lower_count = static_cast<std::int64_t>(count_left_of_split(row_count) - count_left_of_split(0));
  const std::int64_t count = lower ? lower_count : row_count * column_count - lower_count;

  Tensor<T> indices = create_tensor<T>(op_name, Shape{2, count}, {});
  T* out = indices.data_ptr();
  for (std::int64_t row = first_row; row < end_row; ++row) {
    const std::int64_t begin = lower ? 0 : get_split_column(row),
                       length = lower ? get_split_column(row) : column_count - begin;
    std::fill_n(out, length, static_cast<T>(row));
    std::iota(out + count, out + count + length, static_cast<T>(begin));
    out += length;
  }
  return to(std::move(indices), options...);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns an `n`×`m` matrix with ones on the diagonal and zeros elsewhere.
template <detail::Option... O>
auto eye(Index n, Index m, O... options) {
  auto result =
      detail::fill_with_scalar(detail::create_tensor<float>("eye", Shape{n, m}, {}, options...), false, "eye");
  auto diagonal = result;
  const std::int64_t stride = result.stride(0) + result.stride(1);
  detail::set_geometry(diagonal.handle(), Shape(std::min(n.value, m.value)), &stride);
  detail::fill_with_scalar(std::move(diagonal), true, "eye");
  return result;
}

template <detail::Option... O>
auto eye(Index n, O... options) {
  return eye(n, n, options...);
}

TENSOR_FACTORY_OUT_FORM(eye)

// Each returns a 2×N tensor of row and column indices. A positive `offset` selects a diagonal above the main one.
#define TENSOR_TRIANGLE_INDICES(name, lower)                                            \
  template <detail::Option... O>                                                        \
  auto name(Index row, Index col, Index offset, O... options) {                         \
    return detail::create_triangle_indices(#name, lower, row, col, offset, options...); \
  }                                                                                     \
  template <detail::Option... O>                                                        \
  auto name(Index row, Index col, O... options) {                                       \
    return name(row, col, 0, options...);                                               \
  }

TENSOR_TRIANGLE_INDICES(tril_indices, true)
TENSOR_TRIANGLE_INDICES(triu_indices, false)
#undef TENSOR_TRIANGLE_INDICES

}  // namespace TENSOR_ISA
}  // namespace tensor
