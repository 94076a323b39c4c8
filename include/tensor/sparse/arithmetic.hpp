// Pointwise ops and sums of sparse tensors.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tensor/sparse/layouts.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Merges the sorted keys of one segment of two tensors. The first pass writes each entry's position in the merged
/// segment, and the segment's length to `offsets[segment + 1]`. After a prefix sum of `offsets`, the second pass makes
/// the positions absolute and writes `keys`.
template <class I, bool IsSecondPass>
struct MergeSegments {
  static constexpr bool kUsesThreadGroup = false;
  const I *a_offsets, *a_keys, *b_offsets, *b_keys;
  I *offsets, *a_positions, *b_positions, *keys;

  template <int N>
  TENSOR_LANE void apply(std::int64_t segment) const {
    std::int64_t i = a_offsets[segment], j = b_offsets[segment];
    const std::int64_t a_end = a_offsets[segment + 1], b_end = b_offsets[segment + 1];
    if constexpr (IsSecondPass) {
      const I first = offsets[segment];
      for (; i < a_end; ++i) keys[a_positions[i] += first] = a_keys[i];
      for (; j < b_end; ++j) keys[b_positions[j] += first] = b_keys[j];
    } else {
      I position = 0;
      // Branchless: a position that is written prematurely is overwritten in a later iteration.
      for (; i < a_end && j < b_end; ++position) {
        const I a = a_keys[i], b = b_keys[j];
        a_positions[i] = position, b_positions[j] = position;
        i += a <= b ? 1 : 0, j += b <= a ? 1 : 0;
      }
      while (i < a_end) a_positions[i++] = position++;
      while (j < b_end) b_positions[j++] = position++;
      offsets[segment + 1] = position;
    }
  }
};

/// The union of the indices of two coalesced tensors, and the position of each tensor's entries in it.
template <class I, class Backend>
struct EntryUnion {
  using IndexVector = Tensor<I, Backend>;
  IndexVector offsets, indices, a_positions, b_positions;

  TENSOR_OUTLINE EntryUnion(IndexVector a_offsets, const IndexVector& a_indices, IndexVector b_offsets,
                            const IndexVector& b_indices, IntArrayRef sizes, std::string_view op_name) {
    IndexVector a_keys = a_indices, b_keys = b_indices;
    const bool is_coo = a_indices.dim() == 2;
    if constexpr (sizeof(I) == 8) {
      if (is_coo) {
        // Splitters sampled at regular intervals from both key arrays partition them into short segments.
        constexpr std::int64_t kSpacing = 128;
        a_keys = linearize_coo_indices(a_indices, sizes), b_keys = linearize_coo_indices(b_indices, sizes);
        const IndexVector samples = cat({slice(a_keys, 0, 0, {}, kSpacing), slice(b_keys, 0, 0, {}, kSpacing)});
        const IndexVector splitters = constant_pad_nd(sort(samples).values, {0, 1}, INT64_MAX);
        a_offsets = searchsorted(a_keys, splitters), b_offsets = searchsorted(b_keys, splitters);
      }
    }
    cast_scalar_checked<I>(a_keys.numel() + b_keys.numel(), op_name);
    IndexVector bounds = zeros_like(a_offsets);
    a_positions = empty_like(a_keys), b_positions = empty_like(b_keys);
    const IndexVector combined_offsets = a_offsets + b_offsets;
    const auto merge = [&]<class Body>(Body body) {
      body = {a_offsets.data_ptr(), a_keys.data_ptr(),      b_offsets.data_ptr(),   b_keys.data_ptr(),
              bounds.data_ptr(),    a_positions.data_ptr(), b_positions.data_ptr(), indices.data_ptr()};
      for_each_segment<I, Backend>(make_segment_list(combined_offsets, a_keys.numel() + b_keys.numel()), 8, body,
                                   TensorAccessList{op_name,
                                                    {bounds, a_positions, b_positions, indices},
                                                    {a_offsets, a_keys, b_offsets, b_keys, combined_offsets}});
    };
    indices = offsets = new_empty(bounds, {0});
    merge(MergeSegments<I, false>());
    indices = new_empty(bounds, {item(select(cumsum_(bounds, 0), 0, -1))});
    merge(MergeSegments<I, true>());
    if (is_coo) {
      indices = new_empty(bounds, {a_indices.size(0), indices.numel()});
      index_copy_(indices, 1, a_positions, a_indices), index_copy_(indices, 1, b_positions, b_indices);
    } else {
      offsets = bounds;
    }
  }

  /// Scatters `values` to `positions` in the union. The other entries are zero.
  template <class T>
  Tensor<T, Backend> scatter_values(const Tensor<T, Backend>& values, const IndexVector& positions) const {
    Shape sizes = values.sizes();
    sizes[0] = indices.size(-1);
    return index_copy_(new_zeros(values, sizes), 0, positions, values);
  }
};

template <class A, class B>
void check_same_sparse_shape(const A& a, const B& b, std::string_view op_name) {
  check_same_backend<BackendOf<A>, BackendOf<B>>();
  if (a.sizes() != b.sizes()) throw_error(op_name, "expected equal shapes, got ", a.sizes(), " and ", b.sizes());
  if constexpr (SparseLike<A> && SparseLike<B>) {
    if (a.sparse_dim() != b.sparse_dim())
      throw_error(op_name, "expected equal sparse_dim(), got ", a.sparse_dim(), " and ", b.sparse_dim());
  }
}

/// Applies `f` on the union of the entries, or with `Intersects` on their intersection. The result has the layout of
/// `first`.
template <bool Intersects, class F, class A, class B>
auto combine_sparse(const F& f, const A& first, const B& second, std::string_view op_name) {
  using I = IndexOf<A>;
  using Backend = BackendOf<A>;
  check_same_sparse_shape(first, second, op_name);
  const auto left = coalesce(first);
  const auto right = coalesce(convert_sparse_layout<LayoutOf<A>, I>(second, op_name));
  const auto &a = left.get_parts(), &b = right.get_parts();
  if (equal(a.offsets, b.offsets) && equal(a.indices, b.indices))
    return replace_sparse_values(left, f(a.values, b.values), op_name);

  EntryUnion<I, Backend> entry_union(a.offsets, a.indices, b.offsets, b.indices, a.sizes, op_name);
  auto values = contiguous(f(entry_union.scatter_values(a.values, entry_union.a_positions),
                             entry_union.scatter_values(b.values, entry_union.b_positions)));
  if constexpr (Intersects) {
    const auto mark_present = [&](const auto& positions) {
      return entry_union.scatter_values(ones_like(positions, kBool), positions);
    };
    const auto common_positions = to_compute_tensor<I>(
        flatten(nonzero(mark_present(entry_union.a_positions) & mark_present(entry_union.b_positions))), op_name);
    values = index_select(values, 0, common_positions),
    entry_union.indices = index_select(entry_union.indices, -1, common_positions);
    entry_union.offsets = to_compute_tensor<I>(searchsorted(common_positions, entry_union.offsets), op_name);
  }
  return make_sparse_tensor(A::layout(), SparseParts<ValueOf<decltype(values)>, Backend, I>{
                                             entry_union.offsets, entry_union.indices, values, a.sizes, true});
}

/// Returns the elements of `dense`, broadcast to the shape of `x`, at the indices of the entries of `x`.
template <class Dense, class X>
auto gather_at_entries(const Dense& dense, const X& x, std::string_view op_name) {
  check_same_backend<BackendOf<Dense>, BackendOf<X>>();
  const auto source = to_compute_tensor<ValueOf<Dense>>(dense, op_name);
  if (!can_broadcast_to(source.handle(), x.sizes()))
    throw_error(op_name, "expected the dense operand to broadcast to the sparse shape ", x.sizes(), ", got ",
                dense.sizes());
  Shape sizes;
  for (std::int64_t d = -x.dim(); d < 0; ++d) sizes.push_back(-d <= source.dim() ? source.size(d) : 1);
  if (source.numel() == 1 || x.sparse_dim() == 0 || x._nnz() == 0)
    return x._nnz() == 0         ? new_empty(source, _values(x).sizes())
           : source.numel() == 1 ? reshape(source, Shape())
                                 : source;
  const auto indices = clone(get_coo_indices(x, op_name));
  for (int d = 0; d < x.sparse_dim(); ++d) {
    if (sizes[d] == 1) zero_(select(indices, 0, d));
  }
  return index_select(flatten(reshape(source, sizes), 0, x.sparse_dim() - 1), 0, linearize_coo_indices(indices, sizes));
}

template <class Op, class F, class A, class B, class... Rest>
auto apply_to_pair(const F& f, const A& a, const B& b, const Rest&... rest) {
  constexpr std::string_view kOpName = Op::description.name;
  constexpr bool kAdds = kIsOneOf<Op, ops::Add, ops::Sub>, kMultiplies = kIsOneOf<Op, ops::Mul>;
  const auto apply_binary = [&](const auto& x, const auto& y) { return f(x, y, rest...); };
  if constexpr (SparseLike<A> && SparseLike<B>) {
    static_assert(kAdds || kMultiplies, "tensor: two sparse tensors can only be added, subtracted and multiplied.");
    return combine_sparse<kMultiplies>(apply_binary, a, b, kOpName);
  } else if constexpr (kAdds) {
    check_same_sparse_shape(a, b, kOpName);
    if constexpr (SparseLike<A>)
      return clone(apply_binary(to_dense(a), b));
    else
      return clone(apply_binary(a, to_dense(b)));
  } else if constexpr (SparseLike<A>) {
    static_assert(kIsOneOf<Op, ops::Mul, ops::Div>, "tensor: this op does not mix sparse and dense tensors.");
    const A x = coalesce(a);
    return replace_sparse_values(x, apply_binary(_values(x), gather_at_entries(b, x, kOpName)), kOpName);
  } else {
    static_assert(kMultiplies, "tensor: this op does not mix sparse and dense tensors.");
    return apply_to_pair<Op>(f, b, a);
  }
}

template <class Op, class F, class... A>
  requires(SparseLike<A> || ...)
auto apply_to_values(NativeIsa /*isa*/, Op /*op_name*/, const F& f, const A&... arguments) {
  constexpr std::string_view kOpName = Op::description.name;
  if constexpr (((SparseLike<A> || TensorLike<A>)+... + 0) > 1) {
    return apply_to_pair<Op>(f, arguments...);
  } else {
    const auto& sparse_operand =
        std::get<SparseLike<std::tuple_element_t<0, std::tuple<A...>>> ? 0 : 1>(std::tie(arguments...));
    const auto apply_with = [&](const auto& values) {
      const auto substitute_values = [&]<class Operand>(const Operand& argument) -> const auto& {
        if constexpr (SparseLike<Operand>)
          return values;
        else
          return argument;
      };
      return f(substitute_values(arguments)...);
    };
    // As in PyTorch, scaling leaves the implicit zeros unchanged for any factor.
    constexpr bool kScales =
        kIsOneOf<Op, ops::Mul> || (kIsOneOf<Op, ops::Div> && SparseLike<std::tuple_element_t<0, std::tuple<A...>>>);
    if (!kScales && is_nonzero(apply_with(zeros(Shape(), sparse_operand.dtype()))))
      throw_error(kOpName, "this would change the zeros of a sparse tensor; call to_dense() first, or use with_values");
    const auto x = coalesce(sparse_operand);
    return replace_sparse_values(x, apply_with(_values(x)), kOpName);
  }
}

template <SparseLike Self, class Result>
void assign_result(NativeIsa /*isa*/, const Self& self, const Result& result, std::string_view op_name) {
  static_assert(SparseLike<Result>, "tensor: this result is dense, so it cannot be written to a sparse tensor.");
  const auto& old = self.get_parts();
  const auto& parts = result.get_parts();
  if (equal(old.offsets, parts.offsets) && equal(old.indices, parts.indices))
    write_in_place(old.values, parts.values, op_name);
  else if constexpr (check_destination<decltype(old.values), decltype(parts.values)>())
    self.set_parts(to(result, self.dtype()).get_parts());
}

template <class X>
auto sum_sparse(const X& input, const Dims& dims, bool keepdim, std::string_view op_name) {
  const Shape sizes = input.sizes();
  Handle shape_view(1);
  set_geometry(shape_view, sizes, sizes.data());
  const DimSet reduced = dims.resolve_or_all(shape_view, op_name);
  Shape output_sizes, dense_dims;
  for (int d = 0; d < input.dim(); ++d) {
    if (!contains(reduced, d) || keepdim) output_sizes.push_back(contains(reduced, d) ? 1 : sizes[d]);
    if (contains(reduced, d) && d >= input.sparse_dim()) dense_dims.push_back(d - input.sparse_dim() + 1);
  }
  using Sum = ValueOf<decltype(sum(_values(input)))>;
  const auto terms = to_compute_tensor<SumAccumulatorType<Sum>>(_values(input), op_name);
  if constexpr (X::is_compressed) {
    if (constexpr int kOuter = kOuterDim<LayoutOf<X>>; reduced == DimSet{2} >> kOuter) {
      const auto offsets = to_compute_tensor<std::int64_t>(input.get_parts().offsets, op_name),
                 ends = slice(offsets, 0, 1);
      const auto nonempty_segments = flatten(nonzero(ends != slice(offsets, 0, 0, -1)));
      auto sums = sum_segments(terms, offsets, ends, op_name);
      if (nonempty_segments.numel() != ends.numel()) sums = index_select(sums, 0, nonempty_segments);
      const auto indices =
          keepdim ? new_zeros(nonempty_segments, {2, nonempty_segments.numel()}) : unsqueeze(nonempty_segments, 0);
      if (keepdim) copy_(select(indices, 0, kOuter), nonempty_segments);
      return make_coo_tensor(indices, cast_to_result_type<Sum>(std::move(sums)), output_sizes, true);
    }
  }
  const auto input_indices = get_coo_indices(input, op_name);
  const auto indices = new_zeros(input_indices, {input.sparse_dim(), input._nnz()});
  std::int64_t output_dim = 0;
  for (int d = 0; d < input.sparse_dim(); ++d) {
    if (!contains(reduced, d)) copy_(select(indices, 0, output_dim), select(input_indices, 0, d));
    output_dim += !contains(reduced, d) || keepdim ? 1 : 0;
  }
  return to(coalesce_entries(narrow(indices, 0, 0, output_dim),
                             dense_dims.empty() ? terms : sum(terms, dense_dims, keepdim), output_sizes, op_name),
            Dtype<Sum>());
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// These modify the dense `self` only at the entries of `other`.
#define TENSOR_ADD_ENTRIES(name, sign)                                     \
  template <TensorLike Self, SparseLike X, Element Alpha = int>            \
  Self name(Self&& self, X&& other, Alpha alpha = 1) {                     \
    detail::check_same_sparse_shape(self, other, #name);                   \
    detail::add_entries(self, other, sign(_values(other) * alpha), #name); \
    return static_cast<Self&&>(self);                                      \
  }
TENSOR_ADD_ENTRIES(add_, clone)
TENSOR_ADD_ENTRIES(sub_, neg)
#undef TENSOR_ADD_ENTRIES

/// Returns the sum of all elements as a dense 0-d tensor.
template <SparseLike X>
auto sum(const X& input) {
  return sum(_values(input));
}

/// Returns COO for any input layout. If no sparse dimension remains, the result has at most one entry.
template <SparseLike X>
auto sum(const X& input, const Dims& dim, Flag keepdim = false) {
  return detail::sum_sparse(input, dim, keepdim, "sum");
}

}  // namespace TENSOR_ISA

namespace sparse::inline TENSOR_ISA {

template <SparseLike X, class T = detail::ValueOf<X>>
auto sum(const X& input, Dtype<T> dtype = {}) {
  return tensor::sum(to(_values(input), dtype));
}

template <SparseLike X, class T = detail::ValueOf<X>>
auto sum(const X& input, const Dims& dim, Dtype<T> dtype = {}) {
  return detail::sum_sparse(to(input, dtype), dim, false, "sparse.sum");
}

}  // namespace sparse::inline TENSOR_ISA
}  // namespace tensor
