// Allocation of uninitialized tensors.
#pragma once

#include "tensor/core/tensor.hpp"
#include "tensor/plan/backend.hpp"
#include "tensor/plan/layout.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// `extent` is the number of elements that the strides span.
template <class Backend>
Handle allocate_strided(std::size_t element_size, IntArrayRef sizes, const std::int64_t* strides, std::int64_t extent,
                        Placement placement, std::string_view op_name) {
  Handle handle(element_size);
  handle.owner = Engine<Backend>::allocate(static_cast<std::size_t>(extent) * element_size, placement, op_name);
  handle.data = handle.owner->data;
  set_geometry(handle, sizes, strides);
  return handle;
}

/// The common case of `allocate_strided`, in one loop: row-major order, a low rank, and `count` elements.
template <class Backend>
TENSOR_INLINE Handle allocate_row_major(std::size_t element_size, IntArrayRef sizes, std::int64_t count,
                                        Placement placement, std::string_view op_name) {
  Handle handle(element_size);
  handle.owner = Engine<Backend>::allocate(static_cast<std::size_t>(count) * element_size, placement, op_name);
  handle.data = handle.owner->data;
  handle.numel = count;
  handle.rank = static_cast<int>(sizes.size());
  for (std::int64_t d = handle.rank - 1, stride = 1; d >= 0; --d) {
    handle.inline_sizes[d] = sizes[d];
    handle.inline_strides[d] = std::exchange(stride, stride * (sizes[d] > 0 ? sizes[d] : 1));
  }
  return handle;
}

template <class Backend>
TENSOR_OUTLINE Handle allocate(std::size_t element_size, IntArrayRef sizes, MemoryFormat format, Placement placement,
                               std::string_view op_name) {
  const std::int64_t count = checked_numel(sizes, static_cast<std::int64_t>(element_size), op_name);
  if (get_format_rank(format) < 0 && sizes.size() <= View::kInlineRank)
    return allocate_row_major<Backend>(element_size, sizes, count, placement, op_name);
  std::int64_t strides[kMaxRank];
  compute_format_strides(sizes, format, strides, op_name);
  return allocate_strided<Backend>(element_size, sizes, strides, count, placement, op_name);
}

template <class Backend>
TENSOR_OUTLINE Handle allocate_with_input_order(std::size_t element_size, const Inputs& inputs, Placement placement,
                                                std::string_view op_name) {
  const IntArrayRef sizes = inputs.views[0].size_list();
  const std::int64_t count = checked_numel(sizes, static_cast<std::int64_t>(element_size), op_name);
  std::int64_t strides[kMaxRank];
  compute_result_strides(inputs, strides);
  return allocate_strided<Backend>(element_size, sizes, strides, count, placement, op_name);
}

/// Allocates a tensor with the shape and names of `inputs`, and by default their dimension order in memory.
template <class Backend>
TENSOR_OUTLINE Handle allocate_like(std::size_t element_size, const Inputs& inputs, MemoryFormat format,
                                    Placement placement, std::string_view op_name) {
  const View& leading = inputs.views[0];
  Handle result = format != MemoryFormat::Preserve || leading.contiguous
                      ? allocate<Backend>(element_size, leading.size_list(), format, placement, op_name)
                      : allocate_with_input_order<Backend>(element_size, inputs, placement, op_name);
  copy_names(result, leading);
  return result;
}

/// Returns the placement of a result that is computed from `view`.
inline Placement get_placement(const View& view) { return {view.placement().device, false}; }

}  // namespace tensor::detail::inline TENSOR_ISA
