// Conversions between layouts, and the ops that only rearrange entries.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "tensor/cpu/sparse/scatter.hpp"
#include "tensor/dispatch/method_dispatch.hpp"
#include "tensor/sparse/components.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class T, class Backend>
using CooParts = SparseParts<T, Backend, std::int64_t>;

template <class T, class Backend>
SparseTensor<T, SparseCoo, Backend> make_coo_tensor(const Tensor<std::int64_t, Backend>& indices,
                                                    const Tensor<T, Backend>& values, IntArrayRef sizes,
                                                    bool is_coalesced) {
  return make_sparse_tensor(kSparse, CooParts<T, Backend>{new_empty(indices, {0}), contiguous(indices),
                                                          contiguous(values), sizes, is_coalesced});
}

/// Returns the engine's descriptor of a CSR matrix, or with `outer` = 1 of the transpose of a CSC matrix.
template <class T, class Backend, class I>
CompressedRows<T, I> get_compressed_rows(const SparseParts<T, Backend, I>& a, int outer) {
  return {a.offsets.data_ptr(), a.indices.data_ptr(), a.values.data_ptr(),
          a.sizes[outer],       a.sizes[1 - outer],   a.values.numel()};
}

template <class X>
void check_sparse_matrix_operand(const X& x, std::string_view op_name) {
  if (x.dim() != 2) throw_error(op_name, "expected 2 dimensions, got shape ", x.sizes());
  if constexpr (SparseLike<X>) {
    if (x.dense_dim() != 0) throw_error(op_name, "expected dense_dim() == 0, got ", x.dense_dim());
  }
}

/// `order` is the permutation that sorts the entries, or empty if they are sorted. `offsets` delimits the runs of equal
/// indices, or is empty if there are no duplicates. `indices` holds the coalesced indices.
template <class Backend>
struct CoalescePlan {
  Tensor<std::int64_t, Backend> order, offsets, indices;

  TENSOR_OUTLINE CoalescePlan(const Tensor<std::int64_t, Backend>& input_indices, IntArrayRef sizes) {
    auto linear_indices = linearize_coo_indices(input_indices, sizes);
    const std::int64_t count = linear_indices.numel();
    if (!is_ascending(linear_indices, false)) {
      auto sorted = sort(linear_indices);
      linear_indices = std::move(sorted.values), order = std::move(sorted.indices);
    }
    auto first_entries = order;
    if (!is_ascending(linear_indices, true)) {
      const auto starts = new_ones(linear_indices, {count + 1}, kBool);
      ne_out(slice(starts, 0, 1, count), slice(linear_indices, 0, 1), slice(linear_indices, 0, 0, -1));
      offsets = flatten(nonzero(starts));
      first_entries = order.numel() != 0 ? index_select(order, 0, slice(offsets, 0, 0, -1)) : slice(offsets, 0, 0, -1);
    }
    indices = first_entries.numel() != 0 ? index_select(input_indices, 1, first_entries) : clone(input_indices);
  }
};

template <class T, class Backend>
SparseTensor<T, SparseCoo, Backend> coalesce_entries(const Tensor<std::int64_t, Backend>& indices,
                                                     Tensor<T, Backend> values, IntArrayRef sizes,
                                                     std::string_view op_name) {
  const CoalescePlan<Backend> plan(indices, sizes);
  if (plan.order.numel() != 0) values = index_select(values, 0, plan.order);
  if (plan.offsets.numel() != 0) values = sum_segments(values, plan.offsets, slice(plan.offsets, 0, 1), op_name);
  return make_coo_tensor(plan.indices, plan.order.numel() + plan.offsets.numel() != 0 ? values : clone(values), sizes,
                         true);
}

/// Returns the COO indices of `x` in storage order, which for CSC is not the coalesced order.
template <class X>
Tensor<std::int64_t, BackendOf<X>> get_coo_indices(const X& x, std::string_view op_name) {
  const auto& a = x.get_parts();
  if constexpr (X::is_compressed) {
    constexpr int kOuter = kOuterDim<LayoutOf<X>>;
    const auto indices = new_empty(a.indices, {2, x._nnz()}, kInt64);
    write_segment_ids(select(indices, 0, kOuter), a.offsets, op_name);
    copy_(select(indices, 0, 1 - kOuter), a.indices);
    return indices;
  } else {
    return a.indices;
  }
}

/// Converts CSR to CSC, or with `outer` = 1 CSC to CSR.
template <class T, class Backend, class I>
SparseParts<T, Backend, I> switch_compressed_dim(const SparseParts<T, Backend, I>& a, int outer,
                                                 std::string_view op_name) {
  if constexpr (std::is_same_v<Backend, Cpu>) {
    SparseParts<T, Backend, I> result{new_empty(a.offsets, {a.sizes[1 - outer] + 1}), empty_like(a.indices),
                                      empty_like(a.values), a.sizes, true};
    transpose_rows(get_compressed_rows(a, outer), get_compressed_rows(result, 1 - outer));
    return result;
  } else {
    const auto outer_indices = empty_like(a.indices);
    write_segment_ids(outer_indices, a.offsets, op_name);
    const auto sorted = sort(a.indices);
    return {compute_segment_offsets<I>(to_compute_tensor<std::int64_t>(sorted.values, op_name), a.sizes[1 - outer],
                                       op_name),
            index_select(outer_indices, 0, sorted.indices), index_select(a.values, 0, sorted.indices), a.sizes, true};
  }
}

/// Sums the adjacent entries of a row that have equal columns. Without `Writes`, it only stores the number of distinct
/// columns in `to.offsets[row + 1]`.
template <class T, class I, bool Writes>
struct MergeDuplicates {
  static constexpr bool kUsesThreadGroup = false;
  CompressedRows<T, I> from, to;

  template <int N>
  TENSOR_LANE void apply(std::int64_t row) const {
    std::int64_t k = from.offsets[row];
    const std::int64_t end = from.offsets[row + 1];
    if constexpr (Writes) {
      for (std::int64_t output_index = to.offsets[row]; k < end; ++output_index) {
        const std::int64_t first = k;
        to.indices[output_index] = from.indices[k];
        for (++k; k < end && from.indices[k] == from.indices[first];) ++k;
        const auto term = [&](std::int64_t i) { return lane::load<T, 1>(from.values + i); };
        lane::store<T, 1>(to.values + output_index, k == first + 1 ? term(first) : sum_in_blocks<T>(first, k, term));
      }
    } else {
      I count = k < end ? 1 : 0;
      for (++k; k < end; ++k) count += from.indices[k] != from.indices[k - 1] ? 1 : 0;
      to.offsets[row + 1] = count;
    }
  }
};

/// Compresses an unsorted COO matrix along dimension `outer` by two counting sorts. Uses O(rows + columns) extra
/// memory.
template <class I, class T, class Backend>
SparseParts<T, Backend, I> compress_by_counting_sort(const CooParts<T, Backend>& a, int outer,
                                                     std::string_view op_name) {
  const std::int64_t count = a.values.numel();
  const auto allocate_parts = [&](const Tensor<I, Backend>& offsets, std::int64_t entries) {
    return SparseParts<T, Backend, I>{offsets, new_empty(offsets, {entries}), new_empty(a.values, {entries}), a.sizes,
                                      true};
  };
  auto sorted = allocate_parts(new_empty(a.indices, {a.sizes[1 - outer] + 1}, Dtype<I>()), count);
  const std::int64_t* const indices = a.indices.data_ptr();
  transpose_rows(CooEntries<T>{indices + outer * count, indices + (1 - outer) * count, a.values.data_ptr(),
                               a.sizes[outer], a.sizes[1 - outer], count},
                 get_compressed_rows(sorted, 1 - outer));
  sorted = switch_compressed_dim(sorted, 1 - outer, op_name);

  auto merged = allocate_parts(zeros_like(sorted.offsets), 0);
  const auto merge = [&]<class Body>(Body body) {
    body = {get_compressed_rows(sorted, outer), get_compressed_rows(merged, outer)};
    for_each_segment<T, Backend>(make_segment_list(sorted.offsets, count), 2, body,
                                 TensorAccessList{op_name, {merged.offsets}, {}});
  };
  merge(MergeDuplicates<T, I, false>());
  const std::int64_t distinct_count = cumsum_(merged.offsets, 0)(-1);
  if (distinct_count == count) return sorted;
  merged = allocate_parts(merged.offsets, distinct_count);
  merge(MergeDuplicates<T, I, true>());
  return merged;
}

template <class T, class Backend>
SparseTensor<T, SparseCoo, Backend> dense_to_coo(const Tensor<T, Backend>& dense, std::int64_t sparse_dim,
                                                 std::string_view op_name) {
  if (sparse_dim < min_int64(dense.dim(), 1) || sparse_dim > dense.dim())
    throw_error(op_name, "expected sparse_dim in [", min_int64(dense.dim(), 1), ", ", dense.dim(), "], got ",
                sparse_dim);
  const Tensor<bool, Backend> is_nonzero_slice =
      sparse_dim == dense.dim() ? clone(to(dense, kBool)) : any(to(flatten(dense, sparse_dim), kBool), -1);
  const auto indices = contiguous(t(nonzero(is_nonzero_slice)));
  const auto slices = sparse_dim == 0 ? unsqueeze(dense, 0) : flatten(dense, 0, sparse_dim - 1);
  return make_coo_tensor(indices, index_select(slices, 0, linearize_coo_indices(indices, dense.sizes())), dense.sizes(),
                         true);
}

/// Converts the dense or sparse `x` to `Layout`. The result is coalesced unless both layouts are COO, and may share
/// memory with `x`.
template <class Layout, class I, class X>
SparseTensor<ValueOf<X>, Layout, BackendOf<X>, I> convert_sparse_layout(const X& x, std::string_view op_name) {
  using T = ValueOf<X>;
  using Backend = BackendOf<X>;
  using Result = SparseTensor<T, Layout, Backend, I>;
  if constexpr (!kIsCoo<Layout>) {
    check_sparse_matrix_operand(x, op_name);
    cast_scalar_checked<I>(max_int64(x.size(0), x.size(1)), op_name);
    if constexpr (SparseLike<X>) cast_scalar_checked<I>(x._nnz(), op_name);
  }
  if constexpr (std::is_same_v<X, Result>) {
    return x;
  } else if constexpr (!SparseLike<X>) {
    return convert_sparse_layout<Layout, I>(dense_to_coo(to_compute_tensor<T>(x, op_name), x.dim(), op_name), op_name);
  } else if constexpr (std::is_same_v<LayoutOf<X>, Layout>) {
    return Result(x.get_parts());
  } else if constexpr (X::is_compressed && !kIsCoo<Layout>) {
    return Result(switch_compressed_dim(convert_sparse_layout<LayoutOf<X>, I>(x, op_name).get_parts(),
                                        kOuterDim<LayoutOf<X>>, op_name));
  } else if constexpr (std::is_same_v<LayoutOf<X>, SparseCsr>) {
    return make_coo_tensor(get_coo_indices(x, op_name), _values(x), x.sizes(), true);
  } else if constexpr (X::is_compressed) {
    if (x.size(0) > 4 * x._nnz()) return coalesce_entries(get_coo_indices(x, op_name), _values(x), x.sizes(), op_name);
    return convert_sparse_layout<Layout, I>(convert_sparse_layout<SparseCsr, IndexOf<X>>(x, op_name), op_name);
  } else {
    constexpr int kOuter = kOuterDim<Layout>;
    const auto& source = x.get_parts();
    if constexpr (std::is_same_v<Backend, Cpu> && std::is_same_v<T, SumAccumulatorType<T>>) {
      if (!source.is_coalesced && x.size(1 - kOuter) <= 4 * x._nnz())
        return Result(compress_by_counting_sort<I>(source, kOuter, op_name));
    }
    if constexpr (kOuter == 1) {
      if (source.is_coalesced && x.size(0) <= 4 * x._nnz())
        return convert_sparse_layout<Layout, I>(convert_sparse_layout<SparseCsr, I>(x, op_name), op_name);
    }
    const X sorted =
        kOuter == 1 ? coalesce_entries(flip(source.indices, 0), source.values, Shape{x.size(1), x.size(0)}, op_name)
        : source.is_coalesced ? x
                              : coalesce_entries(source.indices, source.values, source.sizes, op_name);
    const auto& a = sorted.get_parts();
    return Result(SparseParts<T, Backend, I>{compute_segment_offsets<I>(select(a.indices, 0, 0), a.sizes[0], op_name),
                                             to_compute_tensor<I>(select(a.indices, 0, 1), op_name), a.values,
                                             source.sizes, true});
  }
}

template <class X>
auto as_coo(const X& x, std::string_view op_name) {
  return convert_sparse_layout<SparseCoo, std::int64_t>(x, op_name);
}

/// Returns the index dtype of X after conversion to a compressed layout.
template <class X>
constexpr auto get_compressed_index_dtype() {
  if constexpr (SparseLike<X>)
    return Dtype<IndexOf<X>>();
  else
    return kInt64;
}

/// Adds `values` to `dense`, which has the shape of `x`, at the indices of the entries of `x`.
template <class Dense, class X, class Values>
void add_entries(const Dense& dense, const X& x, const Values& values, std::string_view op_name) {
  const auto indices = get_coo_indices(x, op_name);
  if (x.sparse_dim() > 1 && !dense.is_contiguous()) {
    std::vector<indexing::TensorIndex> coordinates;
    for (int d = 0; d < x.sparse_dim(); ++d) coordinates.emplace_back(select(indices, 0, d));
    index_put_(dense, coordinates, values, true);
    return;
  }
  const auto slices = x.sparse_dim() == 0 ? unsqueeze(dense, 0) : flatten(dense, 0, x.sparse_dim() - 1);
  index_add_(slices, 0, linearize_coo_indices(indices, x.sizes()), values);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns `input` with its entries sorted and duplicates summed.
template <SparseLike X>
X coalesce(const X& input) {
  if constexpr (!X::is_compressed) {
    if (!input.is_coalesced())
      return detail::coalesce_entries(input.get_parts().indices, _values(input), input.sizes(), "coalesce");
  }
  return input;
}

/// Returns a COO tensor of the slices that have a nonzero element. The dimensions from `sparse_dim` on stay dense.
template <TensorLike X>
auto to_sparse(const X& input, Bound sparse_dim = {}) {
  return detail::dense_to_coo(detail::to_compute_tensor<detail::ValueOf<X>>(input, "to_sparse"),
                              sparse_dim.value_or(input.dim()), "to_sparse");
}

template <SparseLike X>
auto to_sparse(const X& input) {
  return detail::as_coo(input, "to_sparse");
}

// These convert a dense or sparse matrix. kOutInt32 selects int32 indices, which reduce the memory traffic of matmul.
#define TENSOR_TO_COMPRESSED(name, Layout)                                                                          \
  template <class X>                                                                                                \
    requires TensorLike<X> || SparseLike<X>                                                                         \
  auto name(const X& input) {                                                                                       \
    return detail::convert_sparse_layout<Layout, typename decltype(detail::get_compressed_index_dtype<X>())::type>( \
        input, #name);                                                                                              \
  }                                                                                                                 \
  template <class X>                                                                                                \
    requires TensorLike<X> || SparseLike<X>                                                                         \
  auto name(const X& input, OutInt32 /*out_int32*/) {                                                               \
    return detail::convert_sparse_layout<Layout, std::int32_t>(input, #name);                                       \
  }
TENSOR_TO_COMPRESSED(to_sparse_csr, SparseCsr)
TENSOR_TO_COMPRESSED(to_sparse_csc, SparseCsc)
#undef TENSOR_TO_COMPRESSED

template <SparseLike X>
auto to_dense(const X& input) {
  auto dense = new_zeros(_values(input), input.sizes());
  detail::add_entries(dense, input, _values(input), "to_dense");
  return dense;
}

template <TensorLike X>
auto to_dense(const X& input) {
  return detail::materialize(input, "to_dense");
}

/// Swaps two sparse or two dense dimensions. The transpose of CSR is CSC that shares its memory, and vice versa.
template <SparseLike X>
auto transpose(const X& input, Dim dim0, Dim dim1) {
  using namespace detail;
  constexpr std::string_view kOpName = "transpose";
  auto parts = input.get_parts();
  const int rank = static_cast<int>(input.dim()), first = dim0.resolve(rank, kOpName),
            second = dim1.resolve(rank, kOpName);
  if (first != second) std::swap(parts.sizes[first], parts.sizes[second]);
  if constexpr (X::is_compressed) {
    if (first == second) throw_error(kOpName, "expected dim0 != dim1 for a compressed layout, got ", first, " twice");
    return make_sparse_tensor(std::conditional_t<kOuterDim<LayoutOf<X>> == 0, SparseCsc, SparseCsr>(),
                              std::move(parts));
  } else {
    const std::int64_t sparse = input.sparse_dim();
    if (first == second) return clone(input);
    if ((first < sparse) != (second < sparse))
      throw_error(kOpName, "expected dim0 and dim1 to be both sparse or both dense, got ", first, " and ", second,
                  " with sparse_dim() = ", sparse);
    const auto indices = clone(parts.indices);
    if (first >= sparse) {
      const auto transposed_values = transpose(parts.values, first - sparse + 1, second - sparse + 1);
      return make_coo_tensor(indices, clone(transposed_values, MemoryFormat::Contiguous), parts.sizes,
                             parts.is_coalesced);
    }
    copy_(select(indices, 0, first), select(parts.indices, 0, second));
    copy_(select(indices, 0, second), select(parts.indices, 0, first));
    return make_coo_tensor(indices, clone(parts.values), parts.sizes, input._nnz() < 2);
  }
}

template <SparseLike X>
auto t(const X& input) {
  if (input.dim() > 2) detail::throw_error("t", "expected at most 2 dimensions, got shape ", input.sizes());
  return transpose(input, 0, -1);
}

/// Returns a COO tensor whose entries are repeated along the broadcast dimensions. New leading dimensions are sparse.
template <SparseLike X>
auto _sparse_broadcast_to(const X& input, const Shape& size) {
  using namespace detail;
  constexpr std::string_view kOpName = "_sparse_broadcast_to";
  const auto x = as_coo(input, kOpName);
  const std::int64_t new_dim_count = std::ssize(size) - x.dim(), sparse = x.sparse_dim() + new_dim_count;
  checked_numel(size, 1, kOpName);
  for (std::int64_t d = 0; new_dim_count < 0 || d < x.dim(); ++d) {
    if (new_dim_count < 0 || (x.size(d) != 1 && x.size(d) != size[new_dim_count + d]))
      throw_error(kOpName, "the shape ", x.sizes(), " does not broadcast to ", size);
  }
  const auto is_broadcast = [&](std::int64_t d) { return d < new_dim_count || x.size(d - new_dim_count) != size[d]; };
  std::int64_t repeat_count = 1;
  bool stays_coalesced = x.is_coalesced(), has_seen_unchanged_dim = false;
  for (std::int64_t d = 0; d < sparse; ++d) {
    repeat_count *= is_broadcast(d) ? size[d] : 1;
    stays_coalesced = stays_coalesced && !(is_broadcast(d) && has_seen_unchanged_dim);
    has_seen_unchanged_dim = has_seen_unchanged_dim || !is_broadcast(d);
  }
  if (x._nnz() == 0) repeat_count = 0;
  const auto indices = new_empty(x.get_parts().indices, {sparse, repeat_count, x._nnz()});
  for (std::int64_t d = 0, step = repeat_count; d < sparse && repeat_count != 0; ++d) {
    if (is_broadcast(d))
      copy_(select(indices, 0, d),
            unsqueeze(floor_divide(arange(repeat_count, x.device()), step /= size[d]) % size[d], 1));
    else
      copy_(select(indices, 0, d), select(x.get_parts().indices, 0, d - new_dim_count));
  }
  Shape value_sizes{repeat_count, x._nnz()};
  for (std::int64_t d = sparse; d < std::ssize(size); ++d) value_sizes.push_back(size[d]);
  return make_coo_tensor(flatten(indices, 1),
                         flatten(clone(expand(_values(x), value_sizes), MemoryFormat::Contiguous), 0, 1), size,
                         stays_coalesced);
}

}  // namespace TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(sparse, to_sparse, to_sparse)
TENSOR_HOOK(sparse, to_sparse_csr, to_sparse_csr)
TENSOR_HOOK(sparse, to_sparse_csc, to_sparse_csc)
TENSOR_HOOK(sparse, to_dense, to_dense)
