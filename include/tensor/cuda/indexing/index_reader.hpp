// Converts the indices of an IndexedAccess to offsets. An out-of-range index is reported and gives kInvalidOffset.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cuda/launch.hpp"
#include "tensor/cuda/offset_calculator.hpp"
#include "tensor/plan/indexed.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

inline constexpr std::int64_t kInvalidOffset = INT64_MIN;

/// Reads and checks the elements of one index tensor.
struct IndexReader {
  const std::byte* indices;
  bool is_int64;
  /// True if the elements are already byte offsets or kInvalidOffset.
  bool are_offsets;
  std::int64_t size, wrap, stride;
  DeviceErrorReporter error_reporter;

  IndexReader(const Context& context, const IndexAxis& axis, bool wraps, bool holds_offsets = false)
      : indices(axis.indices.data),
        is_int64(axis.indices.element_size == 8),
        are_offsets(holds_offsets),
        size(axis.size),
        wrap(wraps ? axis.size : 0),
        stride(axis.non_uniform_view != nullptr ? 1 : axis.stride),
        error_reporter(context, nullptr, axis.size, axis.dim) {}

  /// Returns the offset selected by the index at `indices + byte_offset`, or kInvalidOffset.
  TENSOR_LANE std::int64_t operator()(std::int64_t byte_offset) const {
    using V = lane::Vec<std::int64_t, 1>;
    const V raw_index = is_int64 ? lane::load<std::int64_t, 1>(indices + byte_offset)
                                 : lane::convert<std::int64_t>(lane::load<std::int32_t, 1>(indices + byte_offset));
    if (are_offsets) return raw_index.raw;
    V::mask_type is_out_of_range(false);
    const V index = wrap_and_check_index(raw_index, size, wrap, is_out_of_range);
    if (is_out_of_range.raw) error_reporter.report(raw_index.raw);
    return is_out_of_range.raw ? kInvalidOffset : index.raw * stride;
  }
};

/// Adds the offsets of one axis to `totals`, those of the previous axes. If `totals` is null, only checks the indices.
template <class Offset>
struct AccumulateOffsetsKernel {
  IndexReader index_reader;
  OffsetCalculator<1> indices;
  /// Converts a flat index to an offset, if the indexed tensor has no uniform stride.
  OffsetCalculator<1> elements;
  bool is_nonuniform, is_first_axis;
  Offset* totals;

  TENSOR_LANE void operator()(std::int64_t i) const {
    std::int64_t offset = index_reader(indices.get_offsets(i).values[0]);
    if (totals == nullptr) return;
    if (is_nonuniform && offset != kInvalidOffset) offset = elements.get_offsets(offset).values[0];
    const std::int64_t previous = is_first_axis ? 0 : totals[i];
    totals[i] = offset == kInvalidOffset || previous == kInvalidOffset ? kInvalidOffset : previous + offset;
  }
};

template <class Offset>
void accumulate_offsets(const Context& context, const IndexAxis& axis, bool wraps, IntArrayRef sizes,
                        bool is_first_axis, Offset* totals) {
  const View& flat_view = axis.non_uniform_view != nullptr ? *axis.non_uniform_view : axis.indices;
  const AccumulateOffsetsKernel<Offset> body{{context, axis, wraps},
                                             {&axis.indices, sizes, context.op_name()},
                                             {&flat_view, flat_view.size_list(), context.op_name()},
                                             axis.non_uniform_view != nullptr,
                                             is_first_axis,
                                             totals};
  launch_per_index(context, body.indices.count(), body);
}

/// The axes of an access, combined into one. The offsets of multiple axes are first summed into a temporary.
template <class Offset>
struct MergedAxis {
  bool holds_offsets;
  IndexAxis axis;
  IndexReader index_reader;

  MergedAxis(const Context& context, const IndexedAccess& access)
      : holds_offsets(access.axes.size() != 1 || access.axes[0].non_uniform_view != nullptr),
        axis(holds_offsets ? sum_offsets(context, access) : access.axes[0]),
        index_reader(context, axis, access.wraps, holds_offsets) {}

 private:
  static IndexAxis sum_offsets(const Context& context, const IndexedAccess& access) {
    Shape sizes = access.indexed.size_list();
    for (int d = 0; d < access.indexed.rank; ++d) {
      bool varies = false;
      for (const IndexAxis& axis : access.axes)
        varies |= get_broadcast_stride(axis.indices, d, access.indexed.rank) != 0;
      if (!varies) sizes[d] = 1;
    }
    Handle totals = allocate_temporary(context, sizeof(Offset), sizes);
    if (access.axes.empty()) fill_bytes(context, totals.data, 0, sizeof(Offset));
    for (const IndexAxis& axis : access.axes)
      accumulate_offsets(context, axis, access.wraps, sizes, &axis == access.axes.data(),
                         reinterpret_cast<Offset*>(totals.data));
    return {std::move(totals), 0, 0, 0};
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
