// Padding with a constant or with the tensor's own elements.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensor/ops/indexing/indexed.hpp"
#include "tensor/ops/shape/segmented_copy.hpp"

namespace tensor {

enum class PadMode : std::uint8_t {
  Constant,
  Reflect,    ///< mirrored about the edge, which is not repeated
  Replicate,  ///< the edge, repeated
  Circular,   ///< wrapped around from the other end
};

namespace detail::inline TENSOR_ISA {

/// Returns the segments of dimension `d` after padding it by `left` and `right`. A negative amount crops that end.
TENSOR_OUTLINE Segments get_padded_segments(int d, std::int64_t size, std::int64_t left, std::int64_t right,
                                            PadMode mode, std::string_view op_name) {
  constexpr std::int64_t kMaxPadding = std::int64_t{1} << 60;
  const std::int64_t max_padding = max_int64(left, right), min_padding = min_int64(left, right);
  if (max_padding > kMaxPadding || min_padding < -kMaxPadding)
    throw_error(op_name, "expected pad in [-2^60, 2^60] for dimension ", d, ", got ", left, " and ", right);
  // The result's range [begin, end), as indices of the source.
  const std::int64_t begin = -left, end = size + right;
  const auto clip_range = [&](std::int64_t low, std::int64_t high) {
    low = max_int64(low, begin);
    return StridedRange{low, max_int64(min_int64(high, end) - low, 0), 1};
  };
  StridedRange before = clip_range(begin, 0), after = clip_range(size, end);
  const StridedRange middle = clip_range(0, size);

  const bool crops_too_much = mode == PadMode::Constant && size + min_int64(left, 0) + min_int64(right, 0) < 0;
  const bool lacks_elements = mode == PadMode::Reflect     ? max_padding > 0 && max_padding >= size
                              : mode == PadMode::Replicate ? max_padding > 0 && size == 0
                                                           : mode == PadMode::Circular && max_padding > middle.size;
  if (end < begin || crops_too_much)
    throw_error(op_name, "pad (", left, ", ", right, ") crops more elements than dimension ", d, " of size ", size,
                " has");
  if (lacks_elements)
    throw_error(op_name, "pad (", left, ", ", right, ") is too large for this mode in dimension ", d, " of size ",
                size);

  if (mode == PadMode::Reflect) {
    before = {-before.start, before.size, -1};
    after = {2 * (size - 1) - after.start, after.size, -1};
  } else if (mode == PadMode::Circular) {
    before.start = middle.start + middle.size - before.size;
    after.start = middle.start;
  } else {
    before = {0, before.size, 0};
    after = {size - 1, after.size, 0};
  }
  return {d, {before, middle, after}};
}

template <class Backend>
TENSOR_OUTLINE Handle pad_tensor(const OutputAllocator<Backend>& allocator, const View& source, IntArrayRef pad,
                                 PadMode mode, const View& value) {
  if (pad.size() % 2 != 0) throw_error(allocator.op_name, "expected an even number of entries in pad, got ", pad);
  if (pad.size() / 2 > static_cast<std::size_t>(source.rank))
    throw_error(allocator.op_name, "expected at most ", 2 * source.rank, " entries in pad for shape ",
                source.size_list(), ", got ", pad);
  Segments dims[kMaxRank];
  std::size_t count = 0;
  for (int d = source.rank - static_cast<int>(pad.size() / 2); d < source.rank; ++d) {
    const int pair = 2 * (source.rank - 1 - d);
    dims[count++] = get_padded_segments(d, source.sizes()[d], pad[pair], pad[pair + 1], mode, allocator.op_name);
  }
  return assemble_segments(allocator, source, {dims, count}, mode == PadMode::Constant ? &value : nullptr);
}

template <class X, class Value>
auto pad_tensor(const X& input, IntArrayRef pad, PadMode mode, Value value, std::string_view op_name) {
  if (mode != PadMode::Constant && value != Value(0))
    throw_error(op_name, "a nonzero value requires PadMode::Constant");
  return ResultLike<X>(pad_tensor(make_output_allocator<X>(op_name), materialize(input, op_name).handle(), pad, mode,
                                  prepare_values(input, value, op_name)));
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// `pad` holds the amounts before and after each dimension, starting with the last. A negative amount crops that end.
template <TensorLike X, Element Value = int>
auto pad(const X& input, const IntVector& pad, PadMode mode = PadMode::Constant, Value value = 0) {
  return detail::pad_tensor(input, pad, mode, value, "pad");
}

template <TensorLike X, Element Value = int>
auto constant_pad_nd(const X& input, const IntVector& pad, Value value = 0) {
  return detail::pad_tensor(input, pad, PadMode::Constant, value, "constant_pad_nd");
}

}  // namespace TENSOR_ISA
}  // namespace tensor
