// Tracks which streams have accessed a storage, so that an access on another stream, or a release, can wait for them.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/core/storage.hpp"
#include "tensor/cuda/status.hpp"

namespace tensor::detail {

/// The work that one guard enqueued on its stream. The stream may be destroyed after the guard, so once `is_open` is
/// false only `event`, which marks the end of that work, may be used.
struct StreamState {
  int device;
  cudaStream_t stream;
  cudaEvent_t event = nullptr;
  bool is_open = true;
};

struct StreamScope {
  std::shared_ptr<StreamState> stream_state;
  const StreamScope* outer;
};

/// A pthread key instead of a thread_local, so that a guard also applies to ops in other shared libraries.
struct StreamScopeKey {
  static constexpr const char* kStateName = "CUDA stream scope";
  StreamScopeKey() { pthread_key_create(&key, nullptr); }
  pthread_key_t key;
};

/// Returns the scope of this thread's innermost guard, or null.
inline const StreamScope* get_innermost_scope() {
  return static_cast<const StreamScope*>(pthread_getspecific(get_process_state<StreamScopeKey>().key));
}
inline void set_innermost_scope(const StreamScope* scope) {
  pthread_setspecific(get_process_state<StreamScopeKey>().key, scope);
}

/// Stored after the Storage header of each device or pinned allocation that the library makes.
struct StreamAccesses {
  /// The last writer. Null means the default stream for device memory, and no stream for pinned memory.
  std::shared_ptr<StreamState> writer;
  /// The readers since that write. Each has already waited for `writer`.
  std::vector<std::shared_ptr<StreamState>> readers;
};

struct StreamRegistry {
  static constexpr const char* kStateName = "CUDA stream registry";

  /// Protects every StreamState and StreamAccesses.
  std::mutex mutex;
  /// False until the first guard is created. Until then all work is on one stream, so no access is recorded.
  std::atomic<bool> has_streams{false};

  /// Resources whose release was deferred, because it was requested during a capture or in a runtime callback.
  std::vector<std::shared_ptr<const void>> deferred;
  std::mutex deferred_mutex;
  std::atomic<bool> has_deferred{false};
};

inline StreamRegistry& get_stream_registry() { return get_process_state<StreamRegistry>(); }

}  // namespace tensor::detail

namespace tensor::detail::inline TENSOR_ISA::gpu {

inline StreamAccesses& get_stream_accesses(Storage* storage) {
  return *std::launder(reinterpret_cast<StreamAccesses*>(reinterpret_cast<std::byte*>(storage) + kCacheLine));
}

/// `device` must be the current device.
inline std::shared_ptr<StreamState> make_stream_state(int device, cudaStream_t stream, std::string_view op_name) {
  std::shared_ptr<StreamState> stream_state(new StreamState{device, stream}, [](StreamState* state) {
    if (state->event != nullptr) succeeded(cudaEventDestroy(state->event));
    delete state;
  });
  check_status(cudaEventCreateWithFlags(&stream_state->event, cudaEventDisableTiming), op_name,
               "cannot create an event");
  return stream_state;
}

/// An event recorded on a capturing stream does not cover the stream's earlier work.
inline bool is_capturing(const StreamState& stream_state) noexcept {
  const DeviceGuard guard(stream_state.device);
  return stream_state.is_open && is_capturing(stream_state.stream);
}

/// Records the event after all work enqueued so far, unless the guard has ended.
inline cudaError_t record_event(const StreamState& stream_state) noexcept {
  const DeviceGuard guard(stream_state.device);
  return stream_state.is_open ? cudaEventRecord(stream_state.event, stream_state.stream) : cudaSuccess;
}

inline cudaError_t make_stream_wait(cudaStream_t stream, const StreamState& earlier) noexcept {
  const cudaError_t status = record_event(earlier);
  return status != cudaSuccess ? status : cudaStreamWaitEvent(stream, earlier.event, 0);
}

inline cudaError_t make_host_wait(const StreamState& earlier) noexcept {
  const cudaError_t status = record_event(earlier);
  return status != cudaSuccess ? status : cudaEventSynchronize(earlier.event);
}

/// Calls `wait(stream_state)` for each stream other than `current` that must finish before this read or write.
template <class Wait>
void for_each_conflict(const StreamAccesses& accesses, const StreamState* default_writer, const StreamState* current,
                       bool is_write, const Wait& wait) {
  const bool has_read =
      std::ranges::any_of(accesses.readers, [&](const auto& reader) { return reader.get() == current; });
  const StreamState* const writer = accesses.writer ? accesses.writer.get() : default_writer;
  if (writer != nullptr && writer != current && !has_read) wait(*writer);
  for (const auto& reader : accesses.readers) {
    if (is_write && reader.get() != current) wait(*reader);
  }
}

inline void record_stream_access(StreamAccesses& accesses, const std::shared_ptr<StreamState>& stream_state,
                                 bool is_write) {
  if (is_write) {
    accesses.writer = stream_state;
    accesses.readers.clear();
  } else if (accesses.writer != stream_state &&
             std::ranges::find(accesses.readers, stream_state) == accesses.readers.end()) {
    // Drop finished readers: a weight may be read under any number of guards.
    std::erase_if(accesses.readers,
                  [](const auto& reader) { return !reader->is_open && cudaEventQuery(reader->event) == cudaSuccess; });
    accesses.readers.push_back(stream_state);
  }
}

inline void defer_release(std::shared_ptr<const void> resource) {
  StreamRegistry& registry = get_stream_registry();
  const std::scoped_lock lock(registry.deferred_mutex);
  registry.deferred.push_back(std::move(resource));
  registry.has_deferred = true;
}

inline void release_deferred() {
  StreamRegistry& registry = get_stream_registry();
  if (!registry.has_deferred) return;
  std::vector<std::shared_ptr<const void>> released;  // destroyed after unlocking, since a deleter may defer again
  const std::scoped_lock lock(registry.deferred_mutex);
  released.swap(registry.deferred);
  registry.has_deferred = false;
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
