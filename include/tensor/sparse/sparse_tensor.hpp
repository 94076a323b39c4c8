// SparseTensor, and the validation of its indices.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "tensor/ops/indexing/segment_loops.hpp"
#include "tensor/ops/methods/wrapped_tensor.hpp"

namespace tensor {
namespace detail {

template <class Self>
class SparseMethods;

/// All components are contiguous and unnamed. The offsets and indices are valid, and never modified or exposed as
/// mutable.
template <class T, class Backend, class I>
struct SparseParts {
  /// The start of each CSR row or CSC column, followed by the end of the last. Empty for COO.
  Tensor<I, Backend> offsets;
  /// {sparse_dim, nnz} in COO, and {nnz} otherwise.
  Tensor<I, Backend> indices;
  Tensor<T, Backend> values;
  Shape sizes;
  /// Whether the entries are sorted and have no duplicate indices.
  bool is_coalesced;
};

}  // namespace detail

/// A tensor that stores only some entries, and is zero elsewhere. Copies refer to the same tensor. The layout is
/// SparseCoo, or for a matrix SparseCsr or SparseCsc, whose indices may also be int32.
template <class T = float, class Layout = SparseCoo, class Backend = Cpu, class I = std::int64_t>
class SparseTensor : public detail::SparseMethods<SparseTensor<T, Layout, Backend, I>> {
 public:
  TENSOR_WRAPPER_QUERIES(T, Backend)
  using layout_type = Layout;
  using index_type = I;
  using Parts = detail::SparseParts<T, Backend, I>;
  static constexpr bool is_compressed = !std::is_same_v<Layout, SparseCoo>;

  /// Constructs a 0 × 0 matrix.
  TENSOR_FORWARD SparseTensor() : SparseTensor(zeros({0, 0}, dtype(), Layout(), Backend()).get_parts()) {}
  SparseTensor(const SparseTensor&) = default;
  SparseTensor& operator=(const SparseTensor&) = default;
  ~SparseTensor() = default;

  static constexpr Layout layout() { return {}; }
  Backend device() const { return parts_->values.device(); }
  Shape sizes() const { return parts_->sizes; }
  std::int64_t dim() const { return std::ssize(parts_->sizes); }
  std::int64_t size(Dim d) const {
    if (dim() == 0) detail::throw_error<IndexError>("size", "a 0-d tensor has no dimensions");
    return parts_->sizes[d.resolve(static_cast<int>(dim()), "size")];
  }
  std::int64_t numel() const { return detail::checked_numel(parts_->sizes, 1, "numel"); }
  std::int64_t dense_dim() const { return parts_->values.dim() - 1; }
  std::int64_t sparse_dim() const { return dim() - dense_dim(); }
  /// The number of stored entries.
  std::int64_t _nnz() const { return parts_->values.size(0); }
  bool is_coalesced() const { return parts_->is_coalesced; }

  // Internal interface.

  /// `validated` must satisfy the invariants of SparseParts.
  template <class J>
  TENSOR_FORWARD explicit SparseTensor(detail::SparseParts<T, Backend, J> validated)
      : parts_(std::make_shared<Parts>(Parts{validated.offsets.to(Dtype<I>()), validated.indices.to(Dtype<I>()),
                                             std::move(validated.values), validated.sizes, validated.is_coalesced})) {}
  void set_parts(Parts validated) const { *parts_ = std::move(validated); }
  const Parts& get_parts() const { return *parts_; }

 private:
  std::shared_ptr<Parts> parts_;
};

/// A SparseTensor of any kind.
template <class X>
concept SparseLike = requires { std::remove_cvref_t<X>::is_compressed; };

namespace detail::inline TENSOR_ISA {

template <class X>
using LayoutOf = typename std::remove_cvref_t<X>::layout_type;
template <class X>
using IndexOf = typename std::remove_cvref_t<X>::index_type;
template <class Layout>
inline constexpr bool kIsCoo = std::is_same_v<Layout, SparseCoo>;
/// The dimension that the offsets of a compressed layout run along.
template <class Layout>
inline constexpr int kOuterDim = std::is_same_v<Layout, SparseCsc> ? 1 : 0;

template <class Layout, class T, class Backend, class I>
SparseTensor<T, Layout, Backend, I> make_sparse_tensor(Layout /*layout*/, SparseParts<T, Backend, I> validated) {
  return SparseTensor<T, Layout, Backend, I>(std::move(validated));
}

/// Returns the row-major linear index of each COO entry.
template <class Backend>
TENSOR_OUTLINE Tensor<std::int64_t, Backend> linearize_coo_indices(const Tensor<std::int64_t, Backend>& indices,
                                                                   IntArrayRef sizes) {
  if (indices.size(0) == 0) return new_zeros(indices, {indices.size(1)});
  Tensor linear_indices = select(indices, 0, 0);
  for (int d = 1; d < indices.size(0); ++d)
    linear_indices = std::move(linear_indices) * sizes[d] + select(indices, 0, d);
  return linear_indices;
}

/// Returns whether `vector` is non-decreasing, or with `strictly` increasing.
template <class X>
bool is_ascending(const X& vector, bool strictly) {
  return !item(any(slice(vector, 0, 1) - slice(vector, 0, 0, -1) < (strictly ? 1 : 0)));
}

template <class X>
void check_sparse_index_range(const X& indices, std::int64_t size, std::int64_t dim, std::string_view op_name) {
  if (const std::int64_t invalid_index = find_first_true((indices < 0) | (indices >= size)); invalid_index >= 0)
    throw_error<IndexError>(op_name, "index ", item(select(indices, 0, invalid_index)), " of entry ", invalid_index,
                            " is out of range for dimension ", dim, " of size ", size);
}

template <class I, class Backend>
TENSOR_OUTLINE void check_compressed_indices(const Tensor<I, Backend>& offsets, const Tensor<I, Backend>& indices,
                                             IntArrayRef sizes, int outer, std::string_view op_name) {
  const char *const name = outer == 0 ? "crow_indices" : "ccol_indices", *const outer_name =
                                                                             outer == 0 ? "row " : "column ";
  const auto get_item = [](const auto& x, std::int64_t i) { return item(select(x, 0, i)); };
  const std::int64_t count = indices.numel();
  if (offsets.numel() - 1 != sizes[outer])
    throw_error(op_name, "expected ", name, " with size(", outer, ") + 1 elements for the shape ", sizes, ", got ",
                offsets.numel());
  if (get_item(offsets, 0) != 0) throw_error(op_name, "expected ", name, "[0] == 0, got ", get_item(offsets, 0));
  if (get_item(offsets, -1) != count)
    throw_error(op_name, "expected ", name, "[-1] == nnz = ", count, ", got ", get_item(offsets, -1));
  if (const std::int64_t invalid_index = find_first_true(slice(offsets, 0, 1) < slice(offsets, 0, 0, -1));
      invalid_index >= 0)
    throw_error(op_name, name, " decreases from ", get_item(offsets, invalid_index), " to ",
                get_item(offsets, invalid_index + 1), " in ", outer_name, invalid_index);
  check_sparse_index_range(indices, sizes[1 - outer], 1 - outer, op_name);

  const auto is_unsorted = new_empty(indices, {count + 1}, kBool);
  if (count > 1) le_out(slice(is_unsorted, 0, 1, count), slice(indices, 0, 1), slice(indices, 0, 0, -1));
  index_fill_(is_unsorted, 0, offsets, false);
  if (const std::int64_t invalid_index = find_first_true(is_unsorted); invalid_index >= 0)
    throw_error(op_name, "expected strictly increasing indices in ", outer_name,
                item(sum(offsets <= invalid_index)) - 1, ", got ", get_item(indices, invalid_index - 1),
                " followed by ", get_item(indices, invalid_index), " at entry ", invalid_index);
}

/// Throws unless `parts` is valid. Returns whether it is coalesced: for COO, whether `is_coalesced` is set and correct.
template <class Layout, class T, class Backend, class I>
bool check_sparse_parts(Layout /*layout*/, const SparseParts<T, Backend, I>& parts, std::string_view op_name) {
  const auto& [offsets, indices, values, sizes, is_coalesced] = parts;
  checked_numel(sizes, 1, op_name);
  if constexpr (kIsCoo<Layout>) {
    const std::int64_t rank = indices.size(0);
    if (std::ssize(sizes) != rank + values.dim() - 1 ||
        !std::equal(sizes.begin() + rank, sizes.end(), values.handle().sizes() + 1))
      throw_error(op_name, "expected size to be ", rank, " sparse sizes followed by the trailing sizes of values ",
                  values.sizes(), ", got ", sizes);
    for (int d = 0; d < rank; ++d) check_sparse_index_range(select(indices, 0, d), sizes[d], d, op_name);
    return is_coalesced && is_ascending(linearize_coo_indices(indices, sizes), true);
  } else {
    if (sizes.size() != 2) throw_error(op_name, "expected 2 dimensions for a compressed layout, got shape ", sizes);
    check_compressed_indices(offsets, indices, sizes, kOuterDim<Layout>, op_name);
    return true;
  }
}

}  // namespace detail::inline TENSOR_ISA
}  // namespace tensor
