// Copies with the elements reversed, rotated or repeated.
#pragma once

#include <cstdint>
#include <numeric>
#include <optional>

#include "tensor/ops/indexing/gather.hpp"
#include "tensor/ops/shape/segmented_copy.hpp"
#include "tensor/ops/sort/search.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class Backend>
TENSOR_OUTLINE Handle roll_tensor(const OutputAllocator<Backend>& allocator, Handle source, IntArrayRef shifts,
                                  const Dims& dims) {
  if (shifts.size() != static_cast<std::size_t>(max_int64(dims.size(), 1)))
    throw_error("roll", "expected shifts of length ", max_int64(dims.size(), 1), " to match dims, got ", shifts);
  if (dims.size() == 0) {
    const Handle original = source;
    reshape_or_copy<Backend>(source, Shape(source.numel), allocator.copy_function, "roll");
    Handle result = roll_tensor(allocator, std::move(source), shifts, 0);
    try_reshape_view(result, original.size_list());
    copy_names(result, original);
    return result;
  }
  std::int64_t total_shifts[kMaxRank] = {};
  for (int i = 0; i < dims.size(); ++i) {
    const int d = resolve_existing_dim(source, dims[i], "roll");
    const std::int64_t size = max_int64(source.sizes()[d], 1);
    total_shifts[d] = (total_shifts[d] + shifts[i] % size + size) % size;
  }
  Segments segments[kMaxRank];
  std::size_t count = 0;
  for (int d = 0; d < source.rank; ++d) {
    const std::int64_t split_index = source.sizes()[d] - total_shifts[d];
    if (total_shifts[d] != 0) segments[count++] = {d, {{split_index, total_shifts[d], 1}, {0, split_index, 1}, {}}};
  }
  return assemble_segments(allocator, source, {segments, count});
}

/// Tiles each dimension d `repeats[d]` times, or with `is_interleaved` repeats each of its slices consecutively.
/// Extra entries of `repeats` add leading dimensions.
template <class Backend>
TENSOR_OUTLINE Handle repeat_tensor(const OutputAllocator<Backend>& allocator, Handle source, IntArrayRef repeats,
                                    bool is_interleaved) {
  while (source.rank < static_cast<int>(repeats.size())) unsqueeze_view(source, 0);
  Shape sizes = source.size_list();
  for (int d = 0; d < source.rank; ++d) {
    if (repeats[d] < 0) throw_error(allocator.op_name, "expected non-negative repeats, got ", repeats);
    if (__builtin_mul_overflow(sizes[d], repeats[d], &sizes[d]))
      throw_error(allocator.op_name, "the result size overflows int64 for shape ", source.size_list(), " and repeats ",
                  repeats);
  }
  Handle result = allocator.result(sizes, source);
  copy_names(result, source);
  if (result.numel == 0) return result;

  // Each dimension splits into two. Omitting those of size 1 keeps the rank within its limit.
  Handle from = source, to = result;
  Geometry geometry(from, allocator.op_name);
  for (int d = 0; d < source.rank; ++d) {
    if (repeats[d] > 1 && !is_interleaved) geometry.add(repeats[d], 0);
    if (source.sizes()[d] > 1) geometry.keep(d);
    if (repeats[d] > 1 && is_interleaved) geometry.add(repeats[d], 0);
  }
  geometry.commit();
  try_reshape_view(to, from.size_list());
  allocator.copy(to, from);
  return result;
}

inline void check_output_size(Bound output_size, std::int64_t size) {
  if (output_size && *output_size != size)
    throw_error("repeat_interleave", "expected output_size == ", size, " for these repeats, got ", *output_size);
}

/// Returns the materialized `input` and the resolved `dim`. Without `dim`, `input` is flattened.
template <class X>
auto prepare_interleave_input(const X& input, std::optional<Dim> dim) {
  auto source = materialize(input, "repeat_interleave");
  if (!dim) source = flatten(std::move(source));
  const int d = resolve_existing_dim(source.handle(), dim.value_or(0), "repeat_interleave");
  return std::pair(std::move(source), d);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns a copy with `dims` reversed. `slice` with a negative step yields the same elements as a view.
template <TensorLike X>
auto flip(const X& input, const Dims& dims) {
  auto source = detail::materialize(input, "flip");
  detail::flip_view(source.handle(), dims.resolve(source.handle(), "flip"));
  return clone(source);
}

/// Returns a copy rotated by `k` times 90 degrees, from `dims[0]` toward `dims[1]`.
template <TensorLike X>
auto rot90(const X& input, Index k = 1, const Dims& dims = {0, 1}) {
  if (dims.size() != 2) detail::throw_error("rot90", "expected 2 entries in dims, got ", dims.size());
  if (input.dim() < 2) detail::throw_error("rot90", "expected input.dim() >= 2, got shape ", input.sizes());
  const DimSet both_dims = dims.resolve(input.get_shape_view(), "rot90");
  auto source = detail::materialize(input, "rot90");
  const int first = dims[0].resolve(source.handle(), "rot90"), second = dims[1].resolve(source.handle(), "rot90");
  const DimSet flipped[] = {0, DimSet{1} << second, both_dims, DimSet{1} << first};
  detail::flip_view(source.handle(), flipped[k & 3]);
  if (k % 2 != 0) detail::transpose_view(source.handle(), first, second);
  return clone(source);
}

/// Returns a copy shifted circularly by `shifts` along `dims`. Without `dims`, it shifts the flattened tensor.
template <TensorLike X>
auto roll(const X& input, const Shape& shifts, const Dims& dims = {}) {
  return detail::ResultLike<X>(detail::roll_tensor(detail::make_output_allocator<X>("roll"),
                                                   detail::materialize(input, "roll").handle(), shifts, dims));
}

/// Tiles `input` `repeats[d]` times along each dimension d. Extra entries of `repeats` add leading dimensions.
template <TensorLike X>
auto repeat(const X& input, const Shape& repeats) {
  if (std::ssize(repeats) < input.dim())
    detail::throw_error("repeat", "expected at least ", input.dim(), " repeats for shape ", input.sizes(), ", got ",
                        detail::IntArrayRef(repeats));
  return detail::ResultLike<X>(detail::repeat_tensor(detail::make_output_allocator<X>("repeat"),
                                                     detail::materialize(input, "repeat").handle(), repeats, false));
}

/// Like `repeat`, but `dims` may cover only the last dimensions.
template <TensorLike X>
auto tile(const X& input, const Shape& dims) {
  Shape repeats;
  for (std::int64_t d = std::ssize(dims); d < input.dim(); ++d) repeats.push_back(1);
  for (const std::int64_t count : dims) repeats.push_back(count);
  return repeat(input, repeats);
}

/// Repeats each slice along `dim` `repeats` times consecutively. Without `dim`, it repeats each element.
template <TensorLike X>
auto repeat_interleave(const X& input, Index repeats, std::optional<Dim> dim = {}, Bound output_size = {}) {
  const auto [source, d] = detail::prepare_interleave_input(input, dim);
  Shape dim_repeats;
  for (int other = 0; other < source.dim(); ++other) dim_repeats.push_back(other == d ? repeats.value : 1);
  detail::ResultLike<X> result(
      detail::repeat_tensor(detail::make_output_allocator<X>("repeat_interleave"), source.handle(), dim_repeats, true));
  detail::check_output_size(output_size, result.size(d));
  return result;
}

/// Returns a vector in which each index i occurs `repeats[i]` times.
template <TensorLike Repeats>
auto repeat_interleave(const Repeats& repeats) {
  using T = detail::ValueOf<Repeats>;
  constexpr std::string_view kOpName = "repeat_interleave";
  static_assert(detail::kIsIndexType<T>, "tensor: repeats must have dtype int32 or int64.");
  if (repeats.dim() != 1) detail::throw_error(kOpName, "expected 1-d repeats, got shape ", repeats.sizes());
  detail::cast_scalar_checked<T>(repeats.numel(), kOpName);
  if constexpr (Repeats::is_cuda()) {
    if (repeats.numel() == 0) return clone(repeats);
    if (const T min_count = item(amin(repeats)); min_count < 0)
      detail::throw_error(kOpName, "expected repeats >= 0, got ", min_count);
    // If the sum overflows, some prefix sum is negative.
    const auto ends = cumsum(repeats, 0);
    if (item(amin(ends)) < 0) detail::throw_error(kOpName, "the sum of repeats overflows int64");
    return detail::search_sorted_rows<detail::Search::Right, T>(
        {}, ends, arange(item(select(ends, 0, -1)), ends.device()), kOpName);
  } else {
    const auto contiguous_repeats = contiguous(repeats);
    const std::span counts(contiguous_repeats.data_ptr(), static_cast<std::size_t>(contiguous_repeats.numel()));
    std::int64_t total = 0;
    for (const T count : counts) {
      if (count < 0) detail::throw_error(kOpName, "expected repeats >= 0, got ", count);
      if (__builtin_add_overflow(total, count, &total))
        detail::throw_error(kOpName, "the sum of repeats overflows int64");
    }
    // Most counts are small, so `kFixedFillCount` elements are written without a branch. Later ones overwrite the
    // excess.
    constexpr std::int64_t kFixedFillCount = 8;
    Tensor<T> indices = detail::create_tensor<T>(kOpName, Shape(total), {});
    T* out = indices.data_ptr();
    const T* const end = out + total;
    for (T i = 0; const T count : counts) {
      if (count <= kFixedFillCount && end - out >= kFixedFillCount)
        std::fill_n(out, kFixedFillCount, i++);
      else
        std::fill_n(out, count, i++);
      out += count;
    }
    return indices;
  }
}

/// `repeats` holds one count per slice along `dim`, or a single count for all slices.
template <TensorLike X, TensorLike Repeats>
auto repeat_interleave(const X& input, const Repeats& repeats, std::optional<Dim> dim = {}, Bound output_size = {}) {
  if (repeats.dim() <= 1 && repeats.numel() == 1) return repeat_interleave(input, item(repeats), dim, output_size);
  const auto [source, d] = detail::prepare_interleave_input(input, dim);
  const auto indices = repeat_interleave(repeats);
  if (repeats.numel() != source.size(d))
    detail::throw_error("repeat_interleave", "expected ", source.size(d), " repeats for dimension ", d, ", got ",
                        repeats.numel());
  detail::check_output_size(output_size, indices.numel());
  return index_select(source, d, indices);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
