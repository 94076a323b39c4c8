// Batches of variable-length sequences, stored without padding.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tensor/ops/indexing/scatter.hpp"
#include "tensor/ops/nn/arguments.hpp"

namespace tensor {

/// `data` holds step 0 of every sequence, longest first, then step 1 of those that have one, and so on.
/// `sorted_indices` maps that order to the original batch, and `unsorted_indices` is its inverse. Both are empty if the
/// batch was already sorted.
template <class T = float, class Backend = Cpu>
struct PackedSequence {
  Tensor<T, Backend> data;
  Tensor<std::int64_t> batch_sizes;
  Tensor<std::int64_t, Backend> sorted_indices{}, unsorted_indices{};
};

template <class T, class Backend = Cpu>
struct PaddedSequence {
  Tensor<T, Backend> padded;
  Tensor<std::int64_t> lengths;
};

namespace detail::inline TENSOR_ISA {

template <class T, class Backend>
Lengths get_validated_batch_sizes(const PackedSequence<T, Backend>& sequence, std::string_view op_name) {
  Lengths sizes(sequence.batch_sizes);
  std::int64_t remaining_rows = sequence.data.dim() > 0 ? sequence.data.size(0) : -1;
  bool is_valid = !sizes.empty() && sizes.back() > 0 && std::is_sorted(sizes.begin(), sizes.end(), std::greater());
  for (const std::int64_t size : sizes) remaining_rows -= (is_valid = is_valid && size <= remaining_rows) ? size : 0;
  if (!is_valid || remaining_rows != 0)
    throw_error(op_name, "expected positive, non-increasing batch_sizes that sum to size 0 of the data shape ",
                sequence.data.sizes(), ", got ", sizes.vec());
  for (const auto* indices : {&sequence.sorted_indices, &sequence.unsorted_indices}) {
    if (sequence.sorted_indices.numel() != 0 && indices->sizes() != Shape(sizes.front()))
      throw_error(op_name, "expected sorted_indices and unsorted_indices of shape [", sizes.front(), "], got ",
                  indices->sizes());
  }
  return sizes;
}

/// Returns the row index of each packed step in the padded tensor, with its first two dimensions flattened.
inline IntVector compute_padded_row_indices(IntArrayRef batch_sizes, IntArrayRef order, std::int64_t steps,
                                            bool batch_first) {
  std::vector<std::int64_t> rows;
  for (std::int64_t step = 0; step < std::ssize(batch_sizes); ++step) {
    for (std::int64_t i = 0; i < batch_sizes[step]; ++i) {
      const std::int64_t sample = order.empty() ? i : order[i];
      rows.push_back(batch_first ? sample * steps + step : step * batch_sizes[0] + sample);
    }
  }
  return rows;
}

/// Returns how many of the non-increasing `numbers` exceed 0, 1, 2 and so on. This converts lengths to batch sizes, and
/// batch sizes to lengths.
inline IntVector compute_conjugate_partition(IntArrayRef numbers) {
  std::vector<std::int64_t> counts;
  for (std::int64_t count = std::ssize(numbers); count > 0; --count)
    counts.resize(static_cast<std::size_t>(numbers[count - 1]), count);
  return counts;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// `input` has the shape {time, batch, ...}. If `enforce_sorted` is set, `lengths` must be non-increasing.
template <TensorLike X>
auto pack_padded_sequence(const X& input, const Lengths& lengths, Flag batch_first = false,
                          Flag enforce_sorted = true) {
  using namespace detail;
  constexpr std::string_view kOpName = "pack_padded_sequence";
  check_input_min_rank(input.get_shape_view(), 2, kOpName);
  const auto x = to_compute_tensor<ValueOf<X>>(input, kOpName);
  const std::int64_t steps = x.size(batch_first ? 1 : 0);
  ::std::vector<std::int64_t> sorted = lengths.vec(), order(enforce_sorted ? 0 : lengths.size());
  ::std::iota(order.begin(), order.end(), 0);
  ::std::stable_sort(order.begin(), order.end(),
                     [&](std::int64_t a, std::int64_t b) { return lengths[a] > lengths[b]; });
  ::std::sort(sorted.begin(), sorted.end(), ::std::greater());
  if (sorted.empty()) throw_error(kOpName, "expected at least 1 element in lengths, got 0");
  if (const std::int64_t batch = x.size(batch_first ? 0 : 1); ::std::ssize(sorted) != batch)
    throw_error(kOpName, "expected lengths of the batch size ", batch, ", got ", sorted.size(), " elements");
  if (sorted.back() < 1 || sorted.front() > steps)
    throw_error(kOpName, "expected lengths in [1, ", steps, "], got ",
                sorted.back() < 1 ? sorted.back() : sorted.front());
  if (enforce_sorted && lengths != sorted)
    throw_error(kOpName, "expected non-increasing lengths with enforce_sorted, got ", lengths.vec());

  const IntVector batch_sizes = compute_conjugate_partition(IntVector(sorted)), sort_order(order);
  const auto rows = copy_indices_to_device(x, compute_padded_row_indices(batch_sizes, sort_order, steps, batch_first)),
             indices = copy_indices_to_device(x, sort_order);
  return PackedSequence<ValueOf<X>, BackendOf<X>>{index_select(flatten(x, 0, 1), 0, rows),
                                                  clone(from_blob(batch_sizes.data(), {batch_sizes.size()})), indices,
                                                  argsort(indices)};
}

/// The inverse of `pack_padded_sequence`. Pads to `total_length`, or by default to the maximum length.
template <class T, class Backend, Element Value = int>
auto pad_packed_sequence(const PackedSequence<T, Backend>& sequence, Flag batch_first = false, Value padding_value = 0,
                         Bound total_length = {}) {
  using namespace detail;
  constexpr std::string_view kOpName = "pad_packed_sequence";
  const Lengths batch_sizes = get_validated_batch_sizes(sequence, kOpName), order(sequence.sorted_indices);
  const std::int64_t steps = total_length.value_or(::std::ssize(batch_sizes)), batch = batch_sizes.front();
  if (steps < ::std::ssize(batch_sizes))
    throw_error(kOpName, "expected total_length >= the maximum length ", batch_sizes.size(), ", got ", steps);
  check_index_range_sync(sequence.sorted_indices, batch, kOpName);
  const auto data = to_compute_tensor<T>(sequence.data, kOpName);
  Shape sizes = batch_first ? Shape{batch, steps} : Shape{steps, batch};
  for (int d = 1; d < data.dim(); ++d) sizes.push_back(data.size(d));
  const auto padded = fill_(create_on_same_device(kOpName, data, sizes), padding_value);
  index_copy_(flatten(padded, 0, 1), 0,
              copy_indices_to_device(data, compute_padded_row_indices(batch_sizes, order, steps, batch_first)), data);

  const IntVector sorted = compute_conjugate_partition(batch_sizes);
  const auto lengths = zeros({batch}, kInt64);
  for (std::int64_t i = 0; i < batch; ++i) lengths(order.empty() ? i : order[i]) = sorted[i];
  return PaddedSequence<T, Backend>{padded, lengths};
}

}  // namespace TENSOR_ISA
}  // namespace tensor
