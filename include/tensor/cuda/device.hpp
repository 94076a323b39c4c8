// Per-device state. Nothing here calls CUDA before the first use of a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include "tensor/cuda/streams.hpp"
#include "tensor/plan/indexed.hpp"

namespace tensor::detail {

/// An error that a kernel detected in its input. The strings are literals, which only the host dereferences.
struct DeviceError {
  const char* op_name;
  std::size_t op_name_length;
  /// Null for an out-of-range index.
  const char* message;
  std::int64_t index, size;
  int dim;
};

/// Stored in mapped host memory, so that reading it after a synchronization needs no copy.
struct DeviceErrorSlot {
  unsigned is_claimed, is_ready;
  DeviceError error;
};

struct DeviceState {
  cudaMemPool_t pool = nullptr;
  DeviceErrorSlot* error_slot = nullptr;
  /// Used for allocations while the current stream is being captured.
  cudaStream_t side_stream = nullptr;
  std::shared_ptr<StreamState> default_stream;
};

inline constexpr int kMaxDevices = 256;

struct CudaState {
  static constexpr const char* kStateName = "CUDA devices";
  DeviceState* devices[kMaxDevices];
  bool allows_tf32;
};

inline CudaState& get_cuda_state() { return get_process_state<CudaState>(); }

}  // namespace tensor::detail

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Returns the device count. If the query fails, throws an error that names the cause.
inline int require_devices(std::string_view op_name) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  // The runtime reports a missing driver as an outdated one.
  if (int version = 0; !succeeded(status) && succeeded(cudaDriverGetVersion(&version)) && version == 0)
    throw_error(op_name, "CUDA is not available: no NVIDIA driver is installed");
  check_status(status, op_name, "is not available");
  return count < kMaxDevices ? count : kMaxDevices;
}

/// Creates a private pool: the default pool releases its memory at every synchronization, and the user owns its
/// settings.
inline cudaMemPool_t create_pool(int device, std::string_view op_name) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  check_status(cudaMemPoolCreate(&pool, &properties), op_name, "cannot create a memory pool");
  std::uint64_t release_threshold = UINT64_MAX;
  check_status(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &release_threshold), op_name,
               "cannot set up a memory pool");
  return pool;
}

TENSOR_COLD const DeviceState& initialize_device(int device, std::string_view op_name) {
  if (const int count = require_devices(op_name); device < 0 || device >= count)
    throw_error(op_name, "expected a CUDA device index in [0, ", count, "), got ", device);
  const std::scoped_lock lock(get_stream_registry().mutex);
  if (get_cuda_state().devices[device] != nullptr) return *get_cuda_state().devices[device];
  const DeviceGuard guard(device);
  check_status(guard.status(), op_name, "cannot use the device");
  const RelaxedCaptureGuard relaxed_capture;
  auto state = std::make_unique<DeviceState>();
  state->default_stream = make_stream_state(device, cudaStreamLegacy, op_name);
  state->pool = create_pool(device, op_name);
  check_status(cudaStreamCreateWithFlags(&state->side_stream, cudaStreamNonBlocking), op_name,
               "cannot create a stream");
  void* slot = nullptr;
  check_status(cudaHostAlloc(&slot, sizeof(DeviceErrorSlot), cudaHostAllocMapped), op_name,
               "cannot allocate pinned memory");
  state->error_slot = new (slot) DeviceErrorSlot{};
  __atomic_store_n(&get_cuda_state().devices[device], state.release(), __ATOMIC_RELEASE);
  return *get_cuda_state().devices[device];
}

inline const DeviceState& get_device_state(int device, std::string_view op_name) {
  const DeviceState* const state = device >= 0 && device < kMaxDevices
                                       ? __atomic_load_n(&get_cuda_state().devices[device], __ATOMIC_ACQUIRE)
                                       : nullptr;
  return state != nullptr ? *state : initialize_device(device, op_name);
}

/// Returns the stream state of this thread's innermost guard for `device`, or else that of the legacy default stream.
/// `device` must be initialized. The default is cudaStreamLegacy rather than 0, so that translation units compiled
/// with `--default-stream per-thread` use the same stream as the others.
inline const std::shared_ptr<StreamState>& get_current_stream_state(int device) noexcept {
  for (const StreamScope* scope = get_innermost_scope(); scope != nullptr; scope = scope->outer) {
    if (scope->stream_state->device == device) return scope->stream_state;
  }
  return get_cuda_state().devices[device]->default_stream;
}

/// Throws the first error that a kernel has reported since the last throw, if there is one.
inline void throw_pending_error(DeviceErrorSlot& slot) {
  if (__atomic_exchange_n(&slot.is_ready, 0, __ATOMIC_ACQUIRE) == 0) return;
  const DeviceError error = slot.error;
  __atomic_store_n(&slot.is_claimed, 0, __ATOMIC_RELEASE);
  const std::string_view op_name(error.op_name, error.op_name_length);
  if (error.message != nullptr) throw_error(op_name, error.message);
  throw_index_error(error.index, IndexAxis{Handle(1), error.size, 0, error.dim}, op_name);
}

inline bool allows_tf32() noexcept { return __atomic_load_n(&get_cuda_state().allows_tf32, __ATOMIC_RELAXED); }

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
