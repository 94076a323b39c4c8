// Device storage, pinned host storage, and workspace buffers for the engines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "tensor/core/storage.hpp"
#include "tensor/cuda/context.hpp"
#include "tensor/plan/layout.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Creates a Storage for the memory from `allocate(&data, bytes)`. The header is allocated first, so that nothing can
/// throw while the memory has no owner.
template <class Allocate>
Storage* make_storage(std::size_t bytes, Placement placement, std::string_view op_name, void (*destroy)(Storage*),
                      Allocate allocate) {
  Storage* const storage = allocate_host_storage(sizeof(StreamAccesses), op_name);
  void* data = nullptr;
  // An empty tensor also needs an address, since its views add offsets to it.
  if (const cudaError_t status = allocate(&data, bytes > 0 ? bytes : 1); !succeeded(status)) {
    release(storage);
    if (status == cudaErrorMemoryAllocation) {
      if (placement.pinned) throw_error(op_name, "CUDA is out of pinned memory: cannot allocate ", bytes, " bytes");
      throw_error(op_name, "CUDA is out of memory: cannot allocate ", bytes, " bytes on device ", placement.device);
    }
    check_status(status, op_name, "cannot allocate memory");
  }
  new (storage->data) StreamAccesses;
  return new (storage)
      Storage{.destroy = destroy, .data = static_cast<std::byte*>(data), .bytes = bytes, .placement = placement};
}

/// Calls `wait(stream_state)` for each stream that must finish before a release on `current`, and then `free()`. If one
/// of these streams is being captured, the release is deferred.
///
/// A static tensor may be destroyed after the runtime has shut down. The calls then fail harmlessly, and the memory is
/// already freed.
template <class Wait, class Free>
void release_after_streams(Storage* storage, const StreamState* default_writer, const StreamState* current,
                           const Wait& wait, const Free& free) {
  StreamAccesses& accesses = get_stream_accesses(storage);
  if (default_writer != nullptr && !get_stream_registry().has_streams) {
    free();
  } else {
    const RelaxedCaptureGuard relaxed_capture;
    std::unique_lock lock(get_stream_registry().mutex);
    const StreamScope* const scope = get_innermost_scope();
    bool must_defer =
        current != nullptr ? is_capturing(*current) : scope != nullptr && is_capturing(*scope->stream_state);
    for_each_conflict(accesses, default_writer, current, true,
                      [&](const StreamState& other) { must_defer |= is_capturing(other); });
    if (must_defer) return lock.unlock(), defer_release(std::shared_ptr<Storage>(storage, storage->destroy));
    for_each_conflict(accesses, default_writer, current, true, wait);
    free();
  }
  std::destroy_at(&accesses);
  free_block(storage, sizeof(StreamAccesses));
}

inline void destroy_device_storage(Storage* storage) {
  const int device = storage->placement.device;
  const DeviceGuard guard(device);
  const StreamState& current = *get_current_stream_state(device);
  release_after_streams(
      storage, get_cuda_state().devices[device]->default_stream.get(), &current,
      [&](const StreamState& other) { succeeded(make_stream_wait(current.stream, other)); },
      [&] { succeeded(cudaFreeAsync(storage->data, current.stream)); });
}

inline void destroy_pinned_storage(Storage* storage) {
  release_after_streams(
      storage, nullptr, nullptr, [](const StreamState& other) { succeeded(make_host_wait(other)); },
      [&] { succeeded(cudaFreeHost(storage->data)); });
}

/// Returns the pool's unused memory to the driver. It synchronizes first, since only completed frees count as unused.
inline cudaError_t trim_pool(const Context& context) {
  release_deferred();
  const cudaError_t status = cudaDeviceSynchronize();
  return status != cudaSuccess ? status : cudaMemPoolTrimTo(context.device_state().pool, 0);
}

inline cudaError_t allocate_from_pool(const Context& context, void** data, std::size_t bytes) {
  const DeviceState& state = context.device_state();
  if (context.is_capturing()) {
    // An allocation node in the graph would keep the memory valid only while the graph runs.
    const RelaxedCaptureGuard relaxed_capture;
    const cudaError_t status = cudaMallocFromPoolAsync(data, bytes, state.pool, state.side_stream);
    return status != cudaSuccess ? status : cudaStreamSynchronize(state.side_stream);
  }
  release_deferred();
  cudaError_t status = cudaMallocFromPoolAsync(data, bytes, state.pool, context.stream());
  if (succeeded(status) || status != cudaErrorMemoryAllocation) return status;
  status = trim_pool(context);
  return status != cudaSuccess ? status : cudaMallocFromPoolAsync(data, bytes, state.pool, context.stream());
}

/// If `may_release` is false, deferred releases are skipped, so none of the user's deleters runs.
inline Storage* allocate_device_storage(const Context& context, std::size_t bytes, bool may_release = true) {
  Storage* const storage = make_storage(
      bytes, {.device = context.device()}, context.op_name(), destroy_device_storage,
      [&](void** data, std::size_t size) {
        return may_release ? allocate_from_pool(context, data, size)
                           : cudaMallocFromPoolAsync(data, size, context.device_state().pool, context.stream());
      });
  if (context.stream() != cudaStreamLegacy) get_stream_accesses(storage).writer = context.stream_state();
  return storage;
}

inline Storage* allocate_pinned_storage(std::size_t bytes, std::string_view op_name) {
  require_devices(op_name);
  const RelaxedCaptureGuard relaxed_capture;
  return make_storage(bytes, {.pinned = true}, op_name, destroy_pinned_storage,
                      [](void** data, std::size_t size) { return cudaHostAlloc(data, size, cudaHostAllocPortable); });
}

/// Allocates a dense temporary on the context's stream. `order` lists the dimensions from innermost to outermost.
TENSOR_OUTLINE Handle allocate_temporary(const Context& context, std::size_t element_size, IntArrayRef sizes,
                                         const int* order = nullptr) {
  const std::int64_t count = checked_numel(sizes, static_cast<std::int64_t>(element_size), context.op_name());
  Handle handle(element_size);
  handle.owner = allocate_device_storage(context, static_cast<std::size_t>(count) * element_size);
  handle.data = handle.owner->data;
  std::int64_t strides[kMaxRank];
  compute_dense_strides(sizes, order, strides);
  set_geometry(handle, sizes, strides);
  if (context.is_capturing()) context.retain_in_graph(std::make_shared<Handle>(handle));
  return handle;
}

/// A temporary device array of `count` elements, on the context's stream.
template <class T = std::byte>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Context& context, std::int64_t count) : handle_(allocate_temporary(context, sizeof(T), Shape(count))) {}

  T* data() const { return reinterpret_cast<T*>(handle_.data); }

 private:
  Handle handle_{1};
};

inline void fill_bytes(const Context& context, void* data, int byte, std::int64_t count) {
  context.check_status(cudaMemsetAsync(data, byte, static_cast<std::size_t>(count), context.stream()),
                       "cannot fill memory");
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
