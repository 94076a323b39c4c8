// Counts of elements by value.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "tensor/ops/indexing/scatter.hpp"
#include "tensor/ops/pointwise/elementwise.hpp"
#include "tensor/ops/sort/search.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Maps each element to one of `count` equal bins from `low` to `high`, or to bin `last + 1` if it is out of range.
/// `scale` is a power of two that prevents overflow.
template <class T>
struct ComputeBinIndex {
  T low, high, scale, count;
  std::int32_t last;

  template <class V>
  TENSOR_LANE auto operator()(V x) const {
    const auto is_inside = (x >= low) & (x <= high);
    const V start = V(low) * scale,
            scaled = (lane::select(is_inside, x, low) * scale - start) * count / (V(high) * scale - start);
    return lane::select(is_inside, lane::min_lanes(lane::convert<std::int32_t>(lane::max_lanes(scaled, 0)), last),
                        last + 1);
  }
};

/// Adds `weights` to `bins` at `indices`, along the last dimension. Unless `indices` is a materialized int32 or int64
/// tensor, it is evaluated in cache-sized chunks.
template <class Bins, class Indices, class Weights>
void add_to_bins(const Bins& bins, const Indices& indices, const Weights& weights, std::string_view op_name) {
  constexpr bool kIsDirect = MaterializedTensor<Indices> && kIsIndexType<ValueOf<Indices>>;
  const int last = static_cast<int>(indices.dim()) - 1;
  const int log2_chunk_size = Bins::is_cuda() ? 22 : last == 0 ? 16 : 13;
  const std::int64_t length = indices.size(last),
                     chunk_size = kIsDirect ? max_int64(length, 1) : std::int64_t{1} << log2_chunk_size;
  for (std::int64_t first = 0; first < length; first += chunk_size) {
    const auto slice_chunk = [&](View& view) { slice_view(view, last, first, first + chunk_size, 1); };
    const auto index_chunk = transform_geometry(indices, op_name, slice_chunk);
    // The caller cannot observe `bins` yet, so the indices need no separate bounds-checking pass.
    auto access = make_element_access(
        bins.handle(), last,
        materialize_unnamed(
            to(index_chunk, std::conditional_t<kIsDirect, decltype(index_chunk.dtype()), Dtype<std::int32_t>>()),
            op_name),
        materialize_unnamed(to(transform_geometry(weights, op_name, slice_chunk), bins.dtype()), op_name), false,
        op_name);
    scatter_elements<BackendOf<Bins>>(access, make_combine_kernel<ops::Add, Bins>());
  }
}

/// Counts the occurrences of each value in [0, `length`) in the vector `indices`. Integer counts do not depend on the
/// order, so a long vector is split into parts with separate bins.
template <class Indices>
auto count_in_bins(const Indices& indices, std::int64_t length, std::string_view op_name) {
  constexpr std::int64_t kPartCount = 16, kMinElementsPerBin = 32, kBinsPerCacheLine = 8;
  const std::int64_t part_count =
      indices.numel() / (kPartCount * kMinElementsPerBin) > max_int64(length, 128) ? kPartCount : 1;
  const std::int64_t divisible_length = indices.numel() / part_count * part_count;
  const auto bins = fill_with_scalar(
      create_on_same_device(
          op_name, indices,
          Shape{part_count, part_count > 1 ? round_up(length, 8 * kBinsPerCacheLine) + kBinsPerCacheLine : length},
          kInt64),
      0, op_name);
  const auto count_slice = [&](std::int64_t begin, std::int64_t end, std::int64_t row_count) {
    const auto part = transform_geometry(indices, op_name, [&](View& view) {
      slice_view(view, 0, begin, end, 1);
      unflatten_view(view, 0, Shape{row_count, (end - begin) / row_count});
    });
    add_to_bins(narrow(bins, 0, 0, row_count), part, expand(new_ones(bins, {}), part.sizes()), op_name);
  };
  count_slice(0, divisible_length, part_count);
  count_slice(divisible_length, indices.numel(), 1);
  return part_count > 1 ? sum(narrow(bins, 1, 0, length), 0) : flatten(bins);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Counts the occurrences of each non-negative integer in the vector `input`, or sums their `weights`. The sums are
/// float32 for float32 weights, and otherwise float64.
template <TensorLike X, class Weights = std::nullopt_t>
auto bincount(const X& input, [[maybe_unused]] const Weights& weights = std::nullopt, Index minlength = 0) {
  using namespace detail;
  static_assert(kIsInteger<ValueOf<X>>, TENSOR_UNSUPPORTED_DTYPE(bincount));
  if (input.dim() != 1) throw_error("bincount", "expected a 1-d input, got shape ", input.sizes());
  if (minlength < 0) throw_error("bincount", "expected minlength >= 0, got ", minlength.value);
  using T = std::conditional_t<sizeof(ValueOf<X>) >= 4 && !kIsIndexType<ValueOf<X>>, std::int64_t, ValueOf<X>>;
  const auto bin_indices = materialize(to(input, Dtype<T>()), "bincount");
  std::int64_t length = minlength;
  if (bin_indices.numel() != 0) {
    const auto range = aminmax(bin_indices);
    if (item<std::int64_t>(range.min) < 0) throw_error("bincount", "expected input >= 0, got ", item(range.min));
    length = max_int64(length, min_int64(item(range.max), std::int64_t{1} << 62) + 1);
  }
  if constexpr (TensorLike<Weights>) {
    if (weights.sizes() != input.sizes())
      throw_error("bincount", "expected weights of the input's shape ", input.sizes(), ", got ", weights.sizes());
    using Total = std::conditional_t<Weights::scalar_type() == kFloat32, float, double>;
    auto bins =
        fill_with_scalar(create_on_same_device("bincount", input, Shape(length), Dtype<Total>()), 0, "bincount");
    add_to_bins(bins, bin_indices, weights, "bincount");
    return bins;
  } else {
    return count_in_bins(bin_indices, length, "bincount");
  }
}

/// Counts the elements in `bins` equal bins from `min` to `max`, or over the range of `input` if `min == max`. Elements
/// out of range are ignored.
template <TensorLike X>
auto histc(const X& input, Index bins = 100, double min = 0, double max = 0) {
  using namespace detail;
  using T = MathType<ValueOf<X>>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(histc));
  if (bins <= 0 || bins >= std::int64_t{1} << 30) throw_error("histc", "expected bins in [1, 2^30), got ", bins.value);
  const auto elements = flatten_in_memory_order(input, "histc");
  if (min == max && elements.numel() != 0) {
    const auto range = aminmax(elements);
    min = item<double>(range.min);
    max = item<double>(range.max);
  }
  if (!is_finite(min) || !is_finite(max)) throw_error("histc", "expected a finite range, got [", min, ", ", max, "]");
  if (min > max) throw_error("histc", "expected min <= max, got min ", min, " and max ", max);
  if (min == max) {
    // Every element equals `min`. The range is `min` ± 1; if that rounds to `min` in T, the middle bin gets all counts.
    if (std::fabs(min) >= 2 / static_cast<double>(std::numeric_limits<T>::epsilon())) {
      auto counts = new_zeros(elements, {bins.value});
      write(select(counts, 0, bins / 2), new_full(elements, {}, elements.numel(), kInt64), "histc");
      return counts;
    }
    --min, ++max;
  }

  // Bin indices are computed in T, as in PyTorch, and scaled down if the product could overflow. An extra last bin
  // collects the elements out of range.
  const T low = cast_scalar_checked<T>(min, "histc"), high = cast_scalar_checked<T>(max, "histc");
  const T scale = max / 2 - min / 2 > 5e28 ? T(0x1p-32) : T(1);
  const ComputeBinIndex<T> compute_bin_index{low, high, scale, static_cast<T>(bins.value),
                                             static_cast<std::int32_t>(bins - 1)};
  const auto counts = count_in_bins(elementwise(compute_bin_index, to(elements, Dtype<T>())), bins + 1, "histc");
  return clone(to(slice(counts, 0, 0, -1), input.dtype()));
}
TENSOR_OUT_FORM_WITH_DIMS(histc)

}  // namespace TENSOR_ISA
}  // namespace tensor
