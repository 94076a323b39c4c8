// The job descriptions for the gather/scatter engine: the elements that index tensors or a mask select.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "tensor/expr/operands.hpp"
#include "tensor/lane/basic.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// An index tensor, and the dimension that it indexes.
struct IndexAxis {
  static constexpr int kAnySize = -2;
  /// Of int32 or int64.
  Handle indices;
  std::int64_t size;
  /// In bytes.
  std::int64_t stride;
  /// For error messages. -1 if the indices are flat indices into a tensor, and kAnySize if they refer to no tensor.
  int dim;
  /// For flat indices: the indexed tensor if it has no uniform stride, and otherwise null.
  const View* non_uniform_view = nullptr;
};

/// Pairs each element of `dense` with the element of `indexed` that the indices at the same position select.
struct IndexedAccess {
  static constexpr int kMaxAxes = kMaxOperands - 2;

  /// Has the shape of the whole access. The indices broadcast to it.
  Handle dense;
  /// Has the same shape, and addresses the elements for indices of 0. Its stride is 0 in the indices' dimensions.
  Handle indexed;
  std::span<IndexAxis> axes;
  /// Whether a negative index counts from the end. Otherwise it is an error.
  bool wraps;
  std::string_view op_name;
};

/// Adds `wrap` to each negative `index`, and sets the lanes of `out_of_range` whose result is not in [0, `size`).
/// `wrap` is `size`, or 0 if negative indices are errors.
template <class V>
TENSOR_LANE V wrap_and_check_index(V index, std::int64_t size, std::int64_t wrap, typename V::mask_type& out_of_range) {
  index = lane::select(index < 0, index + wrap, index);
  out_of_range = out_of_range | (index < 0) | (index >= size);
  return index;
}

[[noreturn]] TENSOR_COLD void throw_index_error(std::int64_t index, const IndexAxis& axis, std::string_view op_name) {
  if (axis.dim == IndexAxis::kAnySize)
    throw_error<IndexError>(op_name, "index ", index, " is out of range for the size ", axis.size);
  if (axis.dim < 0)
    throw_error<IndexError>(op_name, "index ", index, " is out of range for a tensor of ", axis.size, " elements");
  throw_index_error(index, axis.size, axis.dim, op_name);
}

/// Pairs the elements of `strided` where the mask is true, in row-major order, with those of a packed buffer.
struct MaskedAccess {
  enum class Job : std::uint8_t {
    Pack,    ///< copies the selected elements to the packed buffer
    Unpack,  ///< copies the packed buffer to the selected elements
    Locate,  ///< stores each selected element's indices as a row of int64; uses only the shape of `strided`
  };

  Job job;
  const void* mask_kernel;
  /// Broadcastable to `strided`.
  Inputs mask_inputs;
  const View& strided;
  /// Called once with the number of selected elements, before any write. Returns the packed buffer, or throws.
  View (*get_packed_buffer)(const void* context, std::int64_t count);
  const void* context;
  std::string_view op_name;
};

}  // namespace tensor::detail::inline TENSOR_ISA
