// Broadcasting of tensor lists, coordinate grids, Cartesian products and combinations.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "tensor/ops/indexing/gather.hpp"
#include "tensor/ops/shape/join.hpp"

namespace tensor {

/// The order of a grid's first two dimensions: matrix indexing (IJ), or Cartesian indexing (XY), which swaps them.
enum class GridIndexing : std::uint8_t { IJ, XY };

namespace detail::inline TENSOR_ISA {

inline void broadcast_views(ViewList views) {
  Handle common(*views.front());
  for (const View* view : views) join_shapes(common, *view, "broadcast_tensors");
  for (View* view : views) {
    expand_to(*view, common.size_list(), "broadcast_tensors");
    copy_names(*view, common);
  }
}

inline void expand_to_grid(ViewList views, GridIndexing indexing, std::string_view op_name) {
  Shape sizes;
  for (const View* view : views) {
    if (view->rank > 1) throw_error(op_name, "expected 0-d or 1-d tensors, got shape ", view->size_list());
    sizes.push_back(view->numel);
  }
  const int rank = static_cast<int>(sizes.size());
  for (int d = 0; View* view : views) {
    while (view->rank < rank - d) unsqueeze_view(*view, -1);
    expand_to(*view, sizes, op_name);
    if (indexing == GridIndexing::XY && rank > 1) transpose_view(*view, 0, 1);
    ++d;
  }
}

/// Returns the binomial coefficient C(n, r). Throws if it overflows int64.
inline std::int64_t count_combinations(std::int64_t n, std::int64_t r) {
  std::int64_t count = r > n ? 0 : 1;
  for (std::int64_t i = 1; i <= min_int64(r, n - r); ++i) {
    const std::int64_t divisor = std::gcd(count, i);
    if (__builtin_mul_overflow(count / divisor, (n - i + 1) / (i / divisor), &count))
      throw_error("combinations", "the number of combinations C(", n, ", ", r, ") overflows int64");
  }
  return count;
}

/// Writes `count` rows of `r` indices in [0, `n`) to `rows`, in lexicographic order. Within a row, each index exceeds
/// the previous one by at least `min_increment`.
inline void list_combinations(std::int64_t* rows, std::int64_t count, std::int64_t n, std::int64_t r,
                              std::int64_t min_increment) {
  for (std::int64_t* row = rows; row < rows + count * r; row += r) {
    std::int64_t pivot = row == rows ? 0 : r - 1;
    if (row != rows) {
      while (row[pivot - r] == n - 1 - (r - 1 - pivot) * min_increment) --pivot;
      std::copy_n(row - r, pivot, row);
    }
    row[pivot] = row == rows ? 0 : row[pivot - r] + 1;
    for (std::int64_t i = pivot + 1; i < r; ++i) row[i] = row[i - 1] + min_increment;
  }
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns a view of each tensor with their common broadcast shape.
template <detail::TensorList List>
auto broadcast_tensors(const List& tensors) {
  return detail::make_views(tensors, "broadcast_tensors", detail::broadcast_views);
}
TENSOR_LIST_FORMS(broadcast_tensors)
TENSOR_VARIADIC_FORM(broadcast_tensors)

/// Returns coordinate grids: each vector is viewed along its own dimension and broadcast along the others.
template <detail::TensorList List>
auto meshgrid(const List& tensors, GridIndexing indexing = GridIndexing::IJ) {
  return detail::make_views(tensors, "meshgrid",
                            [=](detail::ViewList views) { detail::expand_to_grid(views, indexing, "meshgrid"); });
}
TENSOR_LIST_FORMS(meshgrid)
TENSOR_VARIADIC_FORM(meshgrid)

/// Returns one row per element of the Cartesian product of the vectors. A single vector yields a copy of itself.
template <detail::TensorList List>
auto cartesian_prod(const List& tensors) {
  const auto grids = detail::make_views(tensors, "cartesian_prod", [](detail::ViewList views) {
    for (detail::View* view : views) {
      detail::resolve_existing_dim(*view, 0, "cartesian_prod");
      detail::drop_names(*view);
    }
    detail::expand_to_grid(views, GridIndexing::IJ, "cartesian_prod");
  });
  auto rows = detail::join_tensors({}, grids, -1, 0, true, "cartesian_prod");
  return flatten(rows, 0, rows.dim() == 2 ? -1 : -2);
}
TENSOR_LIST_FORMS(cartesian_prod)
TENSOR_VARIADIC_FORM(cartesian_prod)

/// Returns one row per combination of `r` elements of the vector `input`, in lexicographic order of their indices.
template <TensorLike X>
auto combinations(const X& input, Index r = 2, Flag with_replacement = false) {
  if (input.dim() != 1) detail::throw_error("combinations", "expected a 1-d input, got shape ", input.sizes());
  if (r < 0 || r > std::int64_t{1} << 60) detail::throw_error("combinations", "expected r in [0, 2^60], got ", r.value);
  const std::int64_t n = input.numel();
  const Shape sizes = r == 0 ? Shape(0) : Shape{detail::count_combinations(with_replacement ? n + r - 1 : n, r), r};
  const auto indices = detail::create_on_same_device("combinations", input, sizes, kInt64, kCPU);
  detail::list_combinations(indices.data_ptr(), sizes[0], n, r, with_replacement ? 0 : 1);
  return take(input, to(indices, input.device()));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
