// Copies of a contiguous byte range to, from and between devices.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/core/handle.hpp"
#include "tensor/cuda/memory.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

inline void enqueue_memcpy(const Context& context, void* to, const void* from, std::int64_t bytes) {
  context.check_status(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault, context.stream()),
                       "cannot copy");
}

/// Enqueues a copy between the host and the context's device, or within that device. `to` and `from` may overlap; with
/// unified addressing, that includes a CPU tensor and a CUDA tensor over the same managed memory.
inline void enqueue_copy(const Context& context, const View& to, const View& from) {
  const std::int64_t bytes = to.numel * to.element_size;
  if (bytes == 0 || to.data == from.data) return;
  const auto to_address = reinterpret_cast<std::uintptr_t>(to.data),
             from_address = reinterpret_cast<std::uintptr_t>(from.data);
  if ((to_address < from_address ? from_address - to_address : to_address - from_address) >=
      static_cast<std::uintptr_t>(bytes))
    return enqueue_memcpy(context, to.data, from.data, bytes);
  const Buffer staging(context, bytes);
  enqueue_memcpy(context, staging.data(), from.data, bytes);
  enqueue_memcpy(context, to.data, staging.data(), bytes);
}

/// Copies `bytes` bytes between a host buffer and the device, and synchronizes the stream.
inline void copy_and_synchronize(const Context& context, void* to, const void* from, std::int64_t bytes) {
  context.throw_if_capturing("synchronizes with the device");
  enqueue_memcpy(context, to, from, bytes);
  context.synchronize();
}

template <class T>
T read_device_scalar(const Context& context, const T* device_pointer) {
  T value{};
  copy_and_synchronize(context, &value, device_pointer, sizeof value);
  return value;
}

/// Copies between host and device. Unless `non_blocking` is set and the host memory is pinned, it synchronizes, so
/// that the caller may immediately read, write or free the host memory.
inline void copy_with_host(const View& to, const View& from, bool is_device_to_host, bool non_blocking,
                           std::string_view op_name) {
  const View &host_view = is_device_to_host ? to : from, &device_view = is_device_to_host ? from : to;
  const Context context(device_view.placement().device, op_name);
  if (to.numel == 0) return;
  const bool is_pinned = host_view.placement().pinned, is_blocking = !non_blocking || !is_pinned;
  if (is_blocking) context.throw_if_capturing("synchronizes with the device");
  is_device_to_host ? context.record_read(device_view) : context.record_write(device_view);
  if (is_pinned) context.order_access(host_view, is_device_to_host);
  enqueue_copy(context, to, from);
  if (is_blocking) context.synchronize();
}

/// Copies on the destination's stream, after the source's pending work. The source's stream then waits for the copy.
inline void copy_between_devices(const View& to, const View& from, std::string_view op_name) {
  const Context source(from.placement().device, op_name);
  source.record_read(from);
  const Context context(to.placement().device, op_name);
  context.record_write(to);
  if (source.device() == context.device()) return enqueue_copy(context, to, from);
  if (to.numel == 0) return;
  source.throw_if_capturing("involves two devices"), context.throw_if_capturing("involves two devices");
  const std::scoped_lock lock(get_stream_registry().mutex);
  context.check_status(make_stream_wait(context.stream(), *source.stream_state()), "cannot wait for a stream");
  context.check_status(cudaMemcpyPeerAsync(to.data, context.device(), from.data, source.device(),
                                           static_cast<std::size_t>(to.numel * to.element_size), context.stream()),
                       "cannot copy between devices");
  const DeviceGuard guard(source.device());  // the legacy stream is that of the current device
  context.check_status(make_stream_wait(source.stream(), *context.stream_state()), "cannot wait for a stream");
}

/// Copies the whole byte range that `view` spans and keeps its strides, which needs no kernel. During a capture it
/// returns a handle without storage, since the copy would not exist until the graph is launched.
inline Handle copy_device_operand(const View& view) {
  const Context context(view.placement().device, "expression");
  if (context.is_capturing()) return Handle(1);
  context.record_read(view);
  const MemoryRange range = get_memory_range(view);
  const auto* const first_byte = reinterpret_cast<const std::byte*>(range.begin);
  Storage* const storage = allocate_device_storage(context, range.end - range.begin, false);
  Handle copy = make_view_like(view, storage, view.data - first_byte, view.strides());
  enqueue_memcpy(context, storage->data, first_byte, static_cast<std::int64_t>(storage->bytes));
  return copy;
}

/// Initialized before any variable that a translation unit defines after including this file.
inline const bool kHooksRegistered = [] {
  get_process_state<PinnedAllocator>().allocate = allocate_pinned_storage;
  get_process_state<ExpressionRegistry>().copy_device_operand = copy_device_operand;
  return true;
}();

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
