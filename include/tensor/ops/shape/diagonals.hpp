// Ops that build matrices from diagonals, and extract diagonals and triangles.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensor/dispatch/structured.hpp"
#include "tensor/ops/pointwise/functions.hpp"
#include "tensor/ops/view/reshapes.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class X>
auto embed_diagonal(OptionalOutput optional_output, const X& input, std::int64_t offset, Dim dim1, Dim dim2,
                    std::string_view op_name) {
  const View& source = get_statement_inputs(input, op_name).views[0];
  const std::int64_t length = source.sizes()[resolve_existing_dim(source, -1, op_name)];
  const int a = dim1.resolve(source.rank + 1, op_name), b = dim2.resolve(source.rank + 1, op_name);
  if (a == b) throw_error(op_name, "expected dim1 != dim2, got ", a, " for both");
  constexpr std::int64_t kMaxOffset = std::int64_t{1} << 60;
  if (offset > kMaxOffset || offset < -kMaxOffset)
    throw_error(op_name, "expected offset in [-2^60, 2^60], got ", offset);
  Shape sizes;
  for (int d = 0, source_dim = 0; d <= source.rank; ++d)
    sizes.push_back(d == a || d == b ? length + std::abs(offset) : source.sizes()[source_dim++]);
  auto result = fill_with_scalar(
      ResultLike<X>(make_output_allocator<X>(op_name, optional_output).result(sizes, source)), false, op_name);
  write(diagonal(result, offset, a, b), input, op_name);
  return result;
}

template <class X>
auto diag_into(OptionalOutput optional_output, const X& input, Index offset) {
  if (input.dim() == 1) return embed_diagonal(optional_output, input, offset, 0, 1, "diag");
  if (input.dim() != 2) throw_error("diag", "expected a 1-d or 2-d input, got shape ", input.sizes());
  return clone(diagonal(materialize(input, "diag"), offset));
}

/// Returns a mask of the elements outside a triangle of the last two dimensions. It is constant along each diagonal, so
/// it is a strided view of a vector.
template <class X>
auto make_triangle_mask(const X& input, bool lower, std::int64_t diagonal, std::string_view op_name) {
  if (input.dim() < 2) throw_error(op_name, "expected input.dim() >= 2, got shape ", input.sizes());
  const std::int64_t row_count = input.numel() != 0 ? input.size(-2) : 1,
                     column_count = input.numel() != 0 ? input.size(-1) : 1;
  // Element (i, j) is at index `row_count + j - i` of `flags`.
  const auto flags = fill_with_scalar(create_on_same_device(op_name, input, Shape(row_count + column_count + 1), kBool),
                                      lower, op_name);
  const std::int64_t split_index = row_count + std::clamp(diagonal, -row_count, column_count) + (lower ? 1 : 0);
  fill_with_scalar(slice(flags, 0, 0, split_index), !lower, op_name);
  return as_strided(flags, {row_count, column_count}, {-1, 1}, row_count);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns zeros with the last dimension of `input` on the diagonal `offset` of the result's `dim1` and `dim2`.
template <TensorLike X>
auto diag_embed(const X& input, Index offset = 0, Dim dim1 = -2, Dim dim2 = -1) {
  return detail::embed_diagonal({}, input, offset, dim1, dim2, "diag_embed");
}

/// For a 1-d `input`, returns the matrix that has it on `diagonal`. For a 2-d `input`, returns a copy of that diagonal.
TENSOR_STRUCTURED_OP((TensorLike X), diag, (const X& input, Index diagonal = 0), input, diagonal)

/// Returns the matrix with the flattened `input` on the diagonal `offset`.
template <TensorLike X>
auto diagflat(const X& input, Index offset = 0) {
  return detail::embed_diagonal({}, flatten(detail::materialize(input, "diagflat")), offset, 0, 1, "diagflat");
}

#define TENSOR_TRIANGLE(name, lower)                                                                    \
  template <TensorLike Out, TensorLike X>                                                               \
  Out name##_out(Out&& out, const X& input, Index diagonal = 0) {                                       \
    const auto mask = detail::make_triangle_mask(input, lower, diagonal, #name);                        \
    detail::write_out(out, masked_fill(input, mask, false), #name "_out");                              \
    return static_cast<Out&&>(out);                                                                     \
  }                                                                                                     \
  template <TensorLike X>                                                                               \
  auto name(const X& input, Index diagonal = 0) {                                                       \
    return clone(masked_fill(input, detail::make_triangle_mask(input, lower, diagonal, #name), false)); \
  }                                                                                                     \
  template <TensorLike Self>                                                                            \
  Self name##_(Self&& self, Index diagonal = 0) {                                                       \
    name##_out(self, self, diagonal);                                                                   \
    return static_cast<Self&&>(self);                                                                   \
  }

/// Zeroes the elements above `diagonal` in the last two dimensions. A positive `diagonal` is above the main one.
TENSOR_TRIANGLE(tril, true)
/// Zeroes the elements below `diagonal`.
TENSOR_TRIANGLE(triu, false)
#undef TENSOR_TRIANGLE

}  // namespace TENSOR_ISA
}  // namespace tensor
