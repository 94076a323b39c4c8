// Changes a tensor's shape in place, and reallocates its storage if that is too small.
#pragma once

#include <cstdint>

#include "tensor/dispatch/assign.hpp"

namespace tensor::inline TENSOR_ISA {

/// Makes `self` a dense tensor of shape `size` that starts at its current first element. If the storage is too small,
/// its elements are copied to a new allocation, which other tensors do not share. New elements are uninitialized.
template <class T, class Backend>
Tensor<T, Backend>& resize_(Tensor<T, Backend>& self, const Shape& size,
                            MemoryFormat memory_format = MemoryFormat::Preserve) {
  using namespace detail;
  Handle& handle = self.handle();
  if (memory_format == MemoryFormat::Preserve && self.sizes() == size) return self;
  if (handle.named)
    throw_error("resize_", "cannot change the shape or format of a tensor with names; remove them with rename_");
  const std::int64_t count = checked_numel(size, sizeof(T), "resize_");
  std::int64_t strides[kMaxRank];
  compute_format_strides(size, memory_format, strides, "resize_");

  const Storage* storage = handle.storage();
  const std::int64_t capacity =
      storage == nullptr ? 0 : static_cast<std::int64_t>(storage->bytes / sizeof(T)) - self.storage_offset();
  if (count > capacity) {
    if (storage != nullptr && storage->borrowed)
      throw_error("resize_", "cannot grow borrowed memory with a capacity of ", capacity, " elements to shape ",
                  IntArrayRef(size));
    const std::int64_t unit_stride = 1;
    Handle old_elements = handle, new_elements = allocate<Backend>(sizeof(T), Shape(count), MemoryFormat::Contiguous,
                                                                   handle.placement(), "resize_");
    for (Handle* elements : {&old_elements, &new_elements}) set_geometry(*elements, Shape(capacity), &unit_stride);
    make_statement<Backend>(CopyKernel<Canonical<T>>(), {&old_elements, 1}, "resize_").run(new_elements);
    handle = std::move(new_elements);
  }
  set_geometry(handle, size, strides);
  return self;
}

template <class T, class Backend, TensorLike Other>
Tensor<T, Backend>& resize_as_(Tensor<T, Backend>& self, const Other& the_template,
                               MemoryFormat memory_format = MemoryFormat::Preserve) {
  return resize_(self, the_template.sizes(), memory_format);
}

}  // namespace tensor::inline TENSOR_ISA
