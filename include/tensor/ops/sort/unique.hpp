// The distinct elements or slices, and the most frequent element. As in PyTorch, no NaN equals another.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "tensor/ops/indexing/masks.hpp"
#include "tensor/ops/indexing/scatter.hpp"
#include "tensor/ops/reduction/histograms.hpp"
#include "tensor/ops/sort/row_order.hpp"
#include "tensor/ops/sort/sorting.hpp"

namespace tensor {

/// Tags that make `unique` also return each input element's index in the output, or each output element's count.
struct ReturnInverse {};
struct ReturnCounts {};
inline constexpr ReturnInverse kReturnInverse{};
inline constexpr ReturnCounts kReturnCounts{};

template <class T, class Backend, bool Inverse, bool Counts>
struct Unique {
  Tensor<T, Backend> output;
  Tensor<std::int64_t, Backend> inverse_indices, counts;
};
template <class T, class Backend>
struct Unique<T, Backend, true, false> {
  Tensor<T, Backend> output;
  Tensor<std::int64_t, Backend> inverse_indices;
};
template <class T, class Backend>
struct Unique<T, Backend, false, true> {
  Tensor<T, Backend> output;
  Tensor<std::int64_t, Backend> counts;
};

namespace detail::inline TENSOR_ISA {

/// Whether T has few enough values for one counter each. Counting needs no scratch per element; sorting needs 8 bytes.
template <class T>
inline constexpr bool kIsCountable = sizeof(T) <= 2 && !kIsFloating<T>;
template <class T>
inline constexpr std::int32_t kMinCountableValue = std::numeric_limits<T>::min();
/// The number of elements from which counting is faster than sorting.
template <class T>
inline constexpr std::int64_t kMinCountedLength = sizeof(T) == 1 ? 1 << 12 : 1 << 16;

/// Returns how often each value of the dtype occurs in a vector, starting at the dtype's minimum.
template <class X>
auto count_each_value(const X& elements, std::string_view op_name) {
  using T = ValueOf<X>;
  return count_in_bins(to(elements, kInt32) - kMinCountableValue<T>, std::int64_t{1} << (8 * sizeof(T)), op_name);
}

template <class T, class Bins>
auto convert_bins_to_values(const Bins& bins) {
  return clone(to(bins + kMinCountableValue<T>, Dtype<T>()));
}

/// `unique` of a vector. The inverse indices have the shape `input_sizes`.
template <bool Inverse, class X>
auto find_unique_by_counting(const X& elements, const Shape& input_sizes, std::string_view op_name) {
  using T = ValueOf<X>;
  const auto counts = count_each_value(elements, op_name), bins = flatten(nonzero(counts));
  Unique<T, BackendOf<X>, true, true> results{convert_bins_to_values<T>(bins), {}, take(counts, bins)};
  if constexpr (Inverse) {
    const auto ranks = scatter_(zeros_like(counts), 0, bins, arange(bins.numel(), bins.device()));
    results.inverse_indices = view(index_select(ranks, 0, to(elements, kInt32) - kMinCountableValue<T>), input_sizes);
  }
  return results;
}

/// `mode` with `dim` kept. It needs about 20 bytes of scratch per element.
template <class T, class Backend>
ValuesIndices<T, Backend> find_mode_by_sorting(const Tensor<const T, Backend>& input, int dim) {
  auto sort_result = sort_along_dim(input, dim, false, SortOutputs::Both, "mode");
  if (input.dim() == 0) return sort_result;
  const Tensor is_run_start = ones_like(sort_result.values, kBool);
  ne_out(slice(is_run_start, dim, 1), slice(sort_result.values, dim, 1), slice(sort_result.values, dim, 0, -1));
  // Each element's index minus that of the start of its run is greatest at the end of the longest run.
  auto indices = arange(input.size(dim), input.device());
  while (indices.dim() < input.dim() - dim) unsqueeze_(indices, -1);
  const Tensor end = argmax(indices - cummax(is_run_start, dim).indices, dim, true);
  return {gather(sort_result.values, dim, end), gather(sort_result.indices, dim, end)};
}

/// `mode` of a vector, as two vectors of one element.
template <class T, class Backend>
ValuesIndices<T, Backend> find_mode_by_counting(const Tensor<const T, Backend>& row) {
  const auto value = convert_bins_to_values<T>(argmax(count_each_value(row, "mode"), 0, true));
  return {value, row.numel() - 1 - argmax(slice(row, 0, {}, {}, -1) == value, 0, true)};
}

/// `mode` with `dim` kept. It sorts at most `block_size` elements at a time, or one row if that is longer.
template <class T, class Backend>
ValuesIndices<T, Backend> find_mode(const Tensor<const T, Backend>& input, int dim, std::int64_t block_size) {
  const std::int64_t length = get_dim_size(input.handle(), dim);
  const bool uses_counting = kIsCountable<T> && length >= kMinCountedLength<T>;
  if (input.numel() <= block_size && !uses_counting) return find_mode_by_sorting(input, dim);

  const auto allocate_result = [&](std::size_t element_size) {
    return allocate_reduced<Backend>(element_size, input.handle(), DimSet{1} << dim, true, true, "mode");
  };
  const ValuesIndices<T, Backend> results{Tensor<T, Backend>(allocate_result(sizeof(T))),
                                          Tensor<std::int64_t, Backend>(allocate_result(8))};
  const auto view_as_rows = [&](auto x) {
    drop_names(x.handle());
    return reshape(movedim(x, dim, -1), {input.numel() / length, x.size(dim)});
  };
  const Tensor<const T, Backend> rows = view_as_rows(input);
  const auto values = view_as_rows(results.values);
  const auto indices = view_as_rows(results.indices);
  const std::int64_t step = uses_counting ? 1 : max_int64(block_size / length, 1);
  for (std::int64_t first = 0; first < rows.size(0); first += step) {
    ValuesIndices<T, Backend> block;
    if constexpr (kIsCountable<T>) {
      if (uses_counting) block = find_mode_by_counting<T, Backend>(select(rows, 0, first));
    }
    if (!uses_counting) block = find_mode_by_sorting<T, Backend>(slice(rows, 0, first, first + step), 1);
    write(slice(values, 0, first, first + step), block.values, "mode");
    write(slice(indices, 0, first, first + step), block.indices, "mode");
  }
  return results;
}

/// Implements `unique` if `Sorts`, and otherwise `unique_consecutive`. `Inverse` and `Counts` select optional outputs.
template <bool Sorts, bool Inverse, bool Counts, class X>
auto find_unique(const X& input, std::optional<Dim> dim, std::string_view op_name) {
  using Backend = BackendOf<X>;
  const int d = dim ? resolve_existing_dim(input.get_shape_view(), *dim, op_name) : 0;
  Tensor<const ValueOf<X>, Backend> items = materialize(input, op_name);
  items = dim ? movedim(items, d, 0) : Sorts && !Inverse ? flatten_in_memory_order(items, op_name) : flatten(items);
  const std::int64_t count = items.size(0);
  if constexpr (Sorts && kIsCountable<ValueOf<X>>) {
    if (items.dim() == 1 && count >= kMinCountedLength<ValueOf<X>>)
      return find_unique_by_counting<Inverse>(items, input.sizes(), op_name);
  }

  Tensor<std::int64_t, Backend> order;
  if constexpr (Sorts) {
    if (items.dim() > 1) {
      order = argsort_rows(flatten(items, 1), op_name);
      items = index_select(items, 0, order);
    } else {
      auto sort_result = sort_along_dim(items, 0, false, Inverse ? SortOutputs::Both : SortOutputs::Values, op_name);
      items = std::move(sort_result.values);
      order = std::move(sort_result.indices);
    }
  }
  const Tensor is_run_start = new_empty(items, {count}, kBool);
  fill_(slice(is_run_start, 0, 0, 1), true);
  if (items.dim() > 1) {
    const auto rows = flatten(items, 1);
    write(slice(is_run_start, 0, 1), any(slice(rows, 0, 1) != slice(rows, 0, 0, -1), 1), op_name);
  } else {
    write(slice(is_run_start, 0, 1), slice(items, 0, 1) != slice(items, 0, 0, -1), op_name);
  }

  Unique<ValueOf<X>, Backend, true, true> results;
  const auto run_start_indices = Counts || items.dim() > 1 ? flatten(nonzero(is_run_start)) : decltype(order)();
  results.output =
      items.dim() > 1 ? movedim(index_select(items, 0, run_start_indices), 0, d) : masked_select(items, is_run_start);
  if constexpr (Counts)
    results.counts = diff(run_start_indices, 1, 0, std::nullopt, new_full(run_start_indices, {1}, count));
  if constexpr (Inverse) {
    fill_(slice(is_run_start, 0, 0, 1), false);
    Tensor inverse = cumsum(is_run_start, 0);
    if constexpr (Sorts) inverse = scatter_(empty_like(inverse), 0, order, inverse);
    results.inverse_indices = dim ? inverse : view(inverse, input.sizes());
  }
  return results;
}

template <class Option>
concept UniqueOption = std::is_same_v<Option, ReturnInverse> || std::is_same_v<Option, ReturnCounts> ||
                       std::is_same_v<Option, bool> || std::convertible_to<const Option&, std::optional<Dim>>;

/// Parses `options`, calls `find_unique`, and returns only the requested outputs.
template <bool Sorts, class X, class... O>
auto find_unique_with_options(const X& input, std::string_view op_name, const O&... options) {
  constexpr bool kInverse = (std::is_same_v<O, ReturnInverse> || ...),
                 kCounts = (std::is_same_v<O, ReturnCounts> || ...);
  std::optional<Dim> dim;
  [[maybe_unused]] const auto read_option = [&]<class OptionType>([[maybe_unused]] const OptionType& option) {
    if constexpr (std::convertible_to<const OptionType&, std::optional<Dim>>) dim = option;
  };
  (read_option(options), ...);
  auto results = find_unique<Sorts, kInverse, kCounts>(input, dim, op_name);
  if constexpr (kInverse && kCounts)
    return results;
  else if constexpr (kInverse || kCounts)
    return Unique<ValueOf<X>, BackendOf<X>, kInverse, kCounts>{results.output,
                                                               kInverse ? results.inverse_indices : results.counts};
  else
    return results.output;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns the sorted distinct elements, or the distinct slices if a dimension is given. The options, in any order, are
/// that dimension, kReturnInverse and kReturnCounts. A bool, PyTorch's `sorted`, is ignored.
template <TensorLike X, detail::UniqueOption... O>
auto unique(const X& input, const O&... options) {
  return detail::find_unique_with_options<true>(input, "unique", options...);
}

/// Like `unique`, but merges only consecutive duplicates.
template <TensorLike X, detail::UniqueOption... O>
auto unique_consecutive(const X& input, const O&... options) {
  return detail::find_unique_with_options<false>(input, "unique_consecutive", options...);
}

/// Returns the smallest of the most frequent values along `dim`, and its highest index.
template <TensorLike X>
auto mode(const X& input, Dim dim = -1, Flag keepdim = false) {
  using namespace detail;
  constexpr std::int64_t kBlockSize = std::int64_t{1} << (X::is_cuda() ? 24 : 20);
  const int d = resolve_nonempty_dim(input.get_shape_view(), dim, "mode");
  auto results = find_mode<ValueOf<X>, BackendOf<X>>(materialize(input, "mode"), d, kBlockSize);
  return remove_reduced_dim(std::move(results), d, keepdim || input.dim() == 0);
}
TENSOR_TWO_OUT_FORM(mode)

}  // namespace TENSOR_ISA
}  // namespace tensor
