// Sorting and selection along a dimension. The sort is stable, and NaN compares greater than every number.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>

#include "tensor/ops/creation/ranges.hpp"
#include "tensor/ops/indexing/gather.hpp"
#include "tensor/ops/reduction/scans.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Which outputs a sort must compute.
enum class SortOutputs : std::uint8_t { Values, Indices, Both };

struct SortRequest {
  int dim;
  Ranks ranks;
  SortOutputs outputs = SortOutputs::Both;
  bool descending = false;
  NanRule nan_rule = NanRule::Largest;
};

inline std::int64_t get_dim_size(const View& view, int d) { return view.rank > 0 ? view.sizes()[d] : 1; }

/// Returns the values and indices of the elements with the ranks in `request`. An unrequested output is an empty
/// handle.
template <class Backend>
TENSOR_OUTLINE Pair<Handle, Handle> select_by_rank(void (*sort)(const SortJob&, std::string_view), const View& input,
                                                   const SortRequest& request, std::string_view op_name) {
  if (input.element_size <= 4 && get_dim_size(input, request.dim) > SortJob::kNarrowLength)
    throw_error(op_name, "sorting a dimension of size ", input.sizes()[request.dim], " requires a 64-bit dtype");
  Shape sizes = input.size_list();
  if (input.rank > 0) sizes[request.dim] = request.ranks.count;
  if (input.rank == 0 && request.ranks.count == 0) sizes.push_back(0);
  const auto allocate_output = [&](SortOutputs skipped_if, std::size_t element_size) {
    if (request.outputs == skipped_if) return Handle(element_size);
    if (sizes == input.size_list())
      return allocate_like<Backend>(element_size, {&input, 1}, MemoryFormat::Preserve, get_placement(input), op_name);
    Handle output = allocate<Backend>(element_size, sizes, MemoryFormat::Contiguous, get_placement(input), op_name);
    copy_names(output, input);
    return output;
  };
  Pair<Handle, Handle> results{allocate_output(SortOutputs::Indices, static_cast<std::size_t>(input.element_size)),
                               allocate_output(SortOutputs::Values, 8)};
  if (input.numel == 0 || request.ranks.count == 0) return results;
  const Handle values = unsqueeze_if_0d(results.first), indices = unsqueeze_if_0d(results.second);
  sort({unsqueeze_if_0d(Handle(input)), request.dim, request.descending, request.ranks, request.nan_rule,
        request.outputs != SortOutputs::Indices ? &values : nullptr,
        request.outputs != SortOutputs::Values ? &indices : nullptr},
       op_name);
  return results;
}

template <class X>
auto select_by_rank(const X& input, const SortRequest& request, std::string_view op_name) {
  using T = ValueOf<X>;
  using Backend = BackendOf<X>;
  static_assert(!kIsComplex<T>, "tensor: sorting requires an ordered dtype, not a complex one.");
  auto [values, indices] = select_by_rank<Backend>(Engine<Backend>::template sort<T>,
                                                   materialize(input, op_name).handle(), request, op_name);
  return ValuesIndices<T, Backend>{Tensor<T, Backend>(std::move(values)),
                                   Tensor<std::int64_t, Backend>(std::move(indices))};
}

template <class X>
auto sort_along_dim(const X& input, Dim dim, bool descending, SortOutputs outputs, std::string_view op_name) {
  const int d = dim.resolve(input.get_shape_view(), op_name);
  return select_by_rank(input, {d, {0, get_dim_size(input.get_shape_view(), d)}, outputs, descending}, op_name);
}

/// Resolves `dim`, and throws IndexError if that dimension of `view` has size 0.
inline int resolve_nonempty_dim(const View& view, Dim dim, std::string_view op_name) {
  const int d = dim.resolve(view, op_name);
  if (get_dim_size(view, d) == 0)
    throw_error<IndexError>(op_name, "expected dimension ", d, " to be non-empty, got shape ", view.size_list());
  return d;
}

template <class Results>
Results remove_reduced_dim(Results results, int d, bool keepdim) {
  for (View* view : std::initializer_list<View*>{&results.values.handle(), &results.indices.handle()}) {
    if (!keepdim) remove_dimensions(*view, DimSet{1} << d);
  }
  return results;
}

template <class X>
auto compute_median_along_dim(const X& input, Dim dim, bool keepdim, NanRule rule, std::string_view op_name) {
  const int d = resolve_nonempty_dim(input.get_shape_view(), dim, op_name);
  const Ranks middle{(get_dim_size(input.get_shape_view(), d) - 1) / 2, 1};
  return remove_reduced_dim(select_by_rank(input, {d, middle, SortOutputs::Both, false, rule}, op_name), d, keepdim);
}

/// Returns `input` flattened in memory order, which avoids a copy for any dense layout.
template <class X>
auto flatten_in_memory_order(const X& input, std::string_view op_name) {
  auto elements = materialize(input, op_name);
  View& view = elements.handle();
  int order[kMaxRank];
  for (int d = 0; d < view.rank; ++d) order[d] = view.rank - 1 - d;
  sort_by_stride({&view, 1}, order, view.rank);
  Geometry geometry(view, op_name);
  for (int i = view.rank; i-- > 0;) geometry.add(view.sizes()[order[i]], view.strides()[order[i]]);
  geometry.commit();
  return flatten(std::move(elements));
}

template <class X>
auto compute_global_median(const X& input, NanRule rule, std::string_view op_name) {
  if constexpr (kIsFloating<ValueOf<X>>) {
    if (input.numel() == 0)
      return fill_with_scalar(create_on_same_device(op_name, input, Shape()), std::numeric_limits<double>::quiet_NaN(),
                              op_name);
  }
  return compute_median_along_dim(flatten_in_memory_order(input, op_name), 0, false, rule, op_name).values;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The sort is always stable, regardless of `stable`.
template <TensorLike X>
auto sort(const X& input, Dim dim = -1, Flag descending = false, Flag /*stable*/ = true) {
  return detail::sort_along_dim(input, dim, descending, detail::SortOutputs::Both, "sort");
}

template <TensorLike X>
auto argsort(const X& input, Dim dim = -1, Flag descending = false, Flag /*stable*/ = true) {
  return detail::sort_along_dim(input, dim, descending, detail::SortOutputs::Indices, "argsort").indices;
}

TENSOR_OUT_FORM(argsort)

/// Returns the `k` largest or smallest elements along `dim`. They are always sorted, regardless of `sorted`.
template <TensorLike X>
auto topk(const X& input, Index k, Dim dim = -1, Flag largest = true, Flag /*sorted*/ = true) {
  const int d = dim.resolve(input.get_shape_view(), "topk");
  const std::int64_t length = detail::get_dim_size(input.get_shape_view(), d);
  if (k < 0 || k > length)
    detail::throw_error("topk", "expected k in [0, ", length, "] for dimension ", d, ", got ", k.value);
  return detail::select_by_rank(input, {d, {0, k}, detail::SortOutputs::Both, largest}, "topk");
}

/// Returns the `k`-th smallest element along `dim`, where `k` is 1-based.
template <TensorLike X>
auto kthvalue(const X& input, Index k, Dim dim = -1, Flag keepdim = false) {
  const int d = dim.resolve(input.get_shape_view(), "kthvalue");
  const std::int64_t length = detail::get_dim_size(input.get_shape_view(), d);
  if (k < 1 || k > length)
    detail::throw_error("kthvalue", "expected k in [1, ", length, "] for dimension ", d, ", got ", k.value);
  return detail::remove_reduced_dim(detail::select_by_rank(input, {d, {k - 1, 1}}, "kthvalue"), d, keepdim);
}

// Each returns the middle element, or the lower of the middle two. `median` propagates NaN, and `nanmedian` ignores it.
#define TENSOR_MEDIAN(name, rule)                                                               \
  template <TensorLike X>                                                                       \
  auto name(const X& input) {                                                                   \
    return detail::compute_global_median(input, detail::NanRule::rule, #name);                  \
  }                                                                                             \
  template <TensorLike X>                                                                       \
  auto name(const X& input, Dim dim, Flag keepdim = false) {                                    \
    return detail::compute_median_along_dim(input, dim, keepdim, detail::NanRule::rule, #name); \
  }                                                                                             \
  TENSOR_TWO_OUT_FORM(name)
TENSOR_MEDIAN(median, First)
TENSOR_MEDIAN(nanmedian, Median)
#undef TENSOR_MEDIAN

TENSOR_TWO_OUT_FORM(sort)
TENSOR_TWO_OUT_FORM(topk)
TENSOR_TWO_OUT_FORM(kthvalue)

}  // namespace TENSOR_ISA
}  // namespace tensor
