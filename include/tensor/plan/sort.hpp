// The job description for the sort engine, and the keys that define its order.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensor/core/handle.hpp"
#include "tensor/lane/element.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Positions in the sorted order of a row: [`first`, `first` + `count`).
struct Ranks {
  std::int64_t first, count;
  /// If not null, `count` ranks in ascending order, which replace the range.
  const std::int64_t* listed = nullptr;

  std::int64_t operator[](std::int64_t i) const { return listed != nullptr ? listed[i] : first + i; }

  bool has_any_in(std::int64_t begin, std::int64_t end) const {
    if (listed == nullptr) return begin < first + count && first < end;
    std::int64_t low = 0;
    for (std::int64_t high = count; low < high;) {
      const std::int64_t middle = (low + high) / 2;
      listed[middle] < begin ? low = middle + 1 : high = middle;
    }
    return low < count && listed[low] < end;
  }
};

/// The result for a row that contains NaN.
enum class NanRule : std::uint8_t {
  Largest,  ///< NaN sorts above every number
  First,    ///< every rank returns the first NaN
  Median,   ///< the only rank returns the lower median of the non-NaN elements
};

/// Selects the elements at `ranks` in each row along `dim`. The order is stable.
struct SortJob {
  /// Below this row length, an index and a 32-bit key fit in one 64-bit word.
  static constexpr std::int64_t kNarrowLength = (std::int64_t{1} << 32) - 1;

  /// Non-empty, and overlaps neither result.
  const View& input;
  int dim;
  bool descending;
  /// At least one.
  Ranks ranks;
  NanRule nan_rule;
  /// Either may be null. They have the shape of `input`, except for size `ranks.count` along `dim`.
  const View *values, *indices;
};

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;

/// Converts float bit patterns to signed integers with the same order. It is its own inverse.
template <class Key>
TENSOR_LANE Key flip_negative_bits(Key bits) {
  return bits ^ ((bits >> (8 * sizeof(typename Key::value_type) - 1)) & ~Key::sign_bit());
}

/// Returns a signed integer with the same order as `x`. -0 equals +0, and all NaNs are equal and the largest.
template <class T, int N>
TENSOR_LANE lane::Vec<SortKey<T>, N> to_sort_key(lane::Lanes<T, N> x) {
  using Key = lane::Vec<SortKey<T>, N>;
  if constexpr (kIsFloating<T>) {
    const Key bits = lane::bit_cast<SortKey<T>>(x);
    return lane::select(lane::isnan(x), ~Key::sign_bit(),
                        flip_negative_bits(lane::select(bits == Key::sign_bit(), 0, bits)));
  } else if constexpr (std::is_unsigned_v<T> && sizeof(T) >= 4) {
    return lane::bit_cast<SortKey<T>>(x) ^ Key::sign_bit();
  } else {
    return lane::cast<SortKey<T>>(x);
  }
}

/// The inverse of `to_sort_key`, except for the sign of a zero and the bit pattern of a NaN.
template <class T, int N>
TENSOR_LANE lane::Lanes<T, N> from_sort_key(lane::Vec<SortKey<T>, N> key) {
  if constexpr (kIsFloating<T>)
    return lane::bit_cast<MathType<T>>(flip_negative_bits(key));
  else if constexpr (std::is_unsigned_v<T> && sizeof(T) >= 4)
    return lane::bit_cast<T>(key ^ decltype(key)::sign_bit());
  else
    return lane::cast<T>(key);
}

}  // namespace tensor::detail::inline TENSOR_ISA
