// Emulates the CUDA runtime functions that the library and its tests call. Not thread-safe.
#include <sanitizer/asan_interface.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "emulator.hpp"

using emulator::require;

struct CUuserObject_st {
  std::shared_ptr<void> resources;
};

struct CUgraph_st {
  std::vector<std::function<void()>> work;
  std::vector<std::shared_ptr<void>> resources;
  bool is_valid = true;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  int device;
  std::deque<std::function<void()>> pending{};
  std::size_t completed_count = 0;
  CUgraph_st* capture = nullptr;
  bool is_destroyed = false;

  std::size_t end() const { return completed_count + pending.size(); }
};

struct CUevent_st {
  int device;
  CUstream_st* stream = nullptr;
  std::size_t end = 0;
};

struct CUmemPoolHandle_st {
  int device;
};

namespace {

constexpr int kDeviceCount = 2, kPinned = -1, kPageable = -2;

struct Allocation {
  std::size_t bytes;
  int device;
};

struct EmulatorState {
  std::list<CUstream_st> streams{{0}, {1}};
  std::map<std::byte*, Allocation> allocations;
  CUmemPoolHandle_st pools[kDeviceCount] = {{0}, {1}};
  /// The device whose memory is accessible, or kDeviceCount for all devices.
  int accessible_device = kPageable;
  CUgraph_st* capture = nullptr;
  unsigned long long capture_count = 0;
};

EmulatorState& get_state() {
  static auto* const state = new EmulatorState;  // static tensors are freed at exit
  return *state;
}

thread_local int current_device = 0;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
thread_local cudaError_t last_error = cudaSuccess;

cudaError_t set_last_error(cudaError_t status) { return last_error = status; }

CUstream_st& get_stream(cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy) return *std::next(get_state().streams.begin(), current_device);
  require(!stream->is_destroyed, "a stream is not used after it is destroyed");
  return *stream;
}

void update_poisoning(std::byte* data, Allocation allocation) {
  const int accessible_device = get_state().accessible_device;
  if (allocation.device == kPinned || allocation.device == accessible_device || accessible_device == kDeviceCount)
    ASAN_UNPOISON_MEMORY_REGION(data, allocation.bytes);
  else
    ASAN_POISON_MEMORY_REGION(data, allocation.bytes);
}

int set_accessible_device(int device) {
  const int previous = std::exchange(get_state().accessible_device, device);
  for (const auto& [data, allocation] : get_state().allocations) {
    if (previous != device) update_poisoning(data, allocation);
  }
  return previous;
}

void run_until(CUstream_st& stream, std::size_t end) {
  if (stream.completed_count >= end) return;
  const int previous = set_accessible_device(stream.device),
            saved_device = std::exchange(current_device, stream.device);
  while (stream.completed_count < end) {
    const std::function<void()> work = std::move(stream.pending.front());
    stream.pending.pop_front(), ++stream.completed_count;
    work();
  }
  current_device = saved_device;
  set_accessible_device(previous);
}

/// Handles a call that a graph cannot replay: invalidates an active capture unless the thread's capture mode is
/// relaxed. Returns whether it did.
bool invalidate_capture() {
  if (get_state().capture == nullptr || capture_mode == cudaStreamCaptureModeRelaxed) return false;
  get_state().capture->is_valid = false;
  return true;
}

cudaError_t wait_for(CUstream_st* stream, std::size_t end) {
  if (invalidate_capture() || (stream != nullptr && stream->capture != nullptr && end == stream->end()))
    return set_last_error(cudaErrorStreamCaptureUnsupported);
  ++emulator::get_counters().host_waits;
  if (stream != nullptr) run_until(*stream, end);
  return cudaSuccess;
}

cudaError_t allocate(void** data, std::size_t bytes, int device) {
  if (invalidate_capture()) return set_last_error(cudaErrorStreamCaptureUnsupported);
  if (bytes > std::size_t{1} << 32) return set_last_error(cudaErrorMemoryAllocation);
  auto* const block = static_cast<std::byte*>(::operator new(bytes, std::align_val_t{256}));
  std::memset(block, 0xf7, std::min<std::size_t>(bytes, 1 << 22));
  update_poisoning(block, get_state().allocations[block] = {bytes, device});
  ++emulator::get_counters().live_allocations;
  *data = block;
  return cudaSuccess;
}

void deallocate(void* data) {
  require(get_state().allocations.erase(static_cast<std::byte*>(data)) == 1, "only allocated memory is freed");
  --emulator::get_counters().live_allocations;
  ::operator delete(data, std::align_val_t{256});
}

int find_device(const void* data, std::size_t bytes) {
  auto* const begin = static_cast<std::byte*>(const_cast<void*>(data));
  auto after = get_state().allocations.upper_bound(begin);
  if (after == get_state().allocations.begin()) return kPageable;
  --after;
  return begin + bytes <= after->first + after->second.bytes ? after->second.device : kPageable;
}

}  // namespace

void emulator::require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "CUDA emulator: requirement violated: %s\n", rule);
  __sanitizer_print_stack_trace();
  std::abort();
}

void emulator::require_on_device(const void* data, std::size_t bytes, const char* description) {
  if (bytes == 0 || find_device(data, bytes) == current_device) return;
  require(false, (std::string(description) + " is on the current device").c_str());
}

emulator::Counters& emulator::get_counters() {
  static Counters counters{};
  return counters;
}

cudaError_t emulator::enqueue(cudaStream_t handle, std::function<void()> work) {
  CUstream_st& stream = get_stream(handle);
  if (stream.device != current_device) return set_last_error(cudaErrorInvalidResourceHandle);
  stream.capture != nullptr ? stream.capture->work.push_back(std::move(work))
                            : stream.pending.push_back(std::move(work));
  return cudaSuccess;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t /*status*/) { return "emulator error"; }
const char* cudaGetErrorString(cudaError_t /*status*/) { return "call rejected"; }
cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = kDeviceCount, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = current_device, cudaSuccess; }
cudaError_t cudaSetDevice(int device) {
  return device < 0 || device >= kDeviceCount ? set_last_error(cudaErrorInvalidDevice)
                                              : (current_device = device, cudaSuccess);
}

cudaError_t cudaDeviceSynchronize() {
  cudaError_t status = cudaSuccess;
  // Run the oldest stream first, which is the worst order for memory that the default stream frees.
  for (CUstream_st& stream : get_state().streams) {
    if (stream.device == current_device && status == cudaSuccess) status = wait_for(&stream, stream.end());
  }
  return status;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  require(flags == cudaStreamNonBlocking, "flags == cudaStreamNonBlocking (blocking streams are not emulated)");
  return *stream = &get_state().streams.emplace_back(current_device), cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return get_stream(stream).is_destroyed = true, cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait_for(&get_stream(stream), get_stream(stream).end());
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return *event = new CUevent_st{current_device}, cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return wait_for(event->stream, event->end); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  CUstream_st& stream = get_stream(handle);
  require(stream.capture == nullptr, "no event is recorded on a capturing stream");
  if (stream.device != event->device) return set_last_error(cudaErrorInvalidResourceHandle);
  return *event = {event->device, &stream, stream.end()}, cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (invalidate_capture()) return set_last_error(cudaErrorStreamCaptureUnsupported);
  return event->stream == nullptr || event->stream->completed_count >= event->end ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (get_stream(stream).capture != nullptr) return set_last_error(cudaErrorStreamCaptureIsolation);
  if (event->stream != nullptr)
    get_stream(stream).pending.emplace_back([recorded = *event] { run_until(*recorded.stream, recorded.end); });
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return *pool = &get_state().pools[properties->location.id], cudaSuccess;
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*pool*/, std::size_t /*min_bytes*/) { return cudaSuccess; }

cudaError_t cudaMallocFromPoolAsync(void** data, std::size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  require(get_stream(stream).capture == nullptr, "no allocation is made on a capturing stream");
  return allocate(data, bytes, pool->device);
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  require(get_stream(stream).capture == nullptr && !invalidate_capture(),
          "no free is captured or invalidates a capture");
  return emulator::enqueue(stream, [data] { deallocate(data); });
}

cudaError_t cudaHostAlloc(void** data, std::size_t bytes, unsigned /*flags*/) { return allocate(data, bytes, kPinned); }
cudaError_t cudaFreeHost(void* data) {
  return invalidate_capture() ? set_last_error(cudaErrorStreamCaptureUnsupported) : (deallocate(data), cudaSuccess);
}

cudaError_t cudaMemsetAsync(void* data, int byte, std::size_t bytes, cudaStream_t stream) {
  emulator::require_on_device(data, bytes, "the destination of cudaMemsetAsync");
  return emulator::enqueue(stream, [=] { std::memset(data, byte, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  if (find_device(from, bytes) == kPageable) {
    const auto* const begin = static_cast<const std::byte*>(from);
    return emulator::enqueue(
        stream, [=, staged = std::vector(begin, begin + bytes)] { std::memcpy(to, staged.data(), bytes); });
  }
  return emulator::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int target, const void* from, int source, std::size_t bytes,
                                cudaStream_t stream) {
  require(find_device(to, bytes) == target && find_device(from, bytes) == source,
          "both pointers of a peer copy are on their stated devices");
  return emulator::enqueue(stream, [=] {
    const int previous = set_accessible_device(kDeviceCount);
    std::memcpy(to, from, bytes);
    set_accessible_device(previous);
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* other) {
  return std::swap(*other, capture_mode), cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  ++get_state().capture_count;
  return get_stream(stream).capture = get_state().capture = new CUgraph_st, cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(get_stream(stream).capture, get_state().capture = nullptr);
  return (*graph)->is_valid ? cudaSuccess : set_last_error(cudaErrorStreamCaptureInvalidated);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return *status = get_stream(stream).capture != nullptr ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone,
         cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* graph, const cudaGraphNode_t** /*nodes*/,
                                     const cudaGraphEdgeData** /*edges*/, std::size_t* /*count*/) {
  *graph = get_stream(stream).capture, *id = get_state().capture_count;
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* data, cudaHostFn_t destroy, unsigned count,
                                 unsigned flags) {
  require(count == 1 && flags == cudaUserObjectNoDestructorSync,
          "count == 1 and flags == cudaUserObjectNoDestructorSync");
  return *object = new CUuserObject_st{{data, destroy}}, cudaSuccess;
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags) {
  require(count == 1 && flags == cudaGraphUserObjectMove, "a user object is moved to its graph");
  return graph->resources.push_back(std::unique_ptr<CUuserObject_st>(object)->resources), cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* graph_exec, cudaGraph_t graph, unsigned long long /*flags*/) {
  return *graph_exec = new CUgraphExec_st{*graph}, cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph_exec, cudaStream_t stream) {
  return emulator::enqueue(stream, [graph = *graph_exec] {
    for (const auto& work : graph.work) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph_exec) { return delete graph_exec, cudaSuccess; }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
