// The functions and guards of tensor::cuda.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "tensor/core/tensor.hpp"
#include "tensor/cuda/backend.hpp"

namespace tensor::cuda_api::inline TENSOR_ISA {

/// Returns 0 if there is no GPU or no driver.
inline int device_count() noexcept {
  int count = 0;
  return detail::gpu::succeeded(cudaGetDeviceCount(&count)) ? count : 0;
}

inline bool is_available() noexcept { return device_count() > 0; }

/// Waits for all work on a device, and throws if any of it failed.
inline void synchronize(Cuda device = kCUDA) {
  const detail::gpu::Context context(device.index, "synchronize");
  context.throw_if_capturing("synchronizes with the device");
  context.check_status(cudaDeviceSynchronize(), "failed in an earlier op");
  detail::gpu::throw_pending_error(*context.device_state().error_slot);
}

/// Releases the unused cached memory of `device` to the driver.
inline void empty_cache(Cuda device = kCUDA) {
  const detail::gpu::Context context(device.index, "empty_cache");
  context.throw_if_capturing("synchronizes with the device");
  context.check_status(detail::gpu::trim_pool(context), "cannot release memory");
}

/// Allows float32 matmuls and convolutions to round their operands to TF32 (10 mantissa bits), in all threads. The
/// default is false.
inline void set_allow_tf32(Flag allowed) noexcept {
  __atomic_store_n(&detail::get_cuda_state().allows_tf32, allowed.value, __ATOMIC_RELAXED);
}
inline bool allow_tf32() noexcept { return detail::gpu::allows_tf32(); }

/// Returns the stream on which this thread's ops on `device` are enqueued.
inline cudaStream_t current_stream(Cuda device = kCUDA) {
  return detail::gpu::Context(device.index, "current_stream").stream();
}

/// Call this before launching your own kernel on `x` on the current stream. It makes that stream wait for accesses to
/// `x` on other streams, and prevents reuse of the memory until that stream has finished with it.
template <MaterializedTensor X>
void record_stream(const X& x) {
  static_assert(X::is_cuda(), "tensor: record_stream requires a CUDA tensor.");
  detail::gpu::Context(x.device().index, "record_stream").record_write(x.handle());
}

/// Owns a stream that does not synchronize with the default stream.
class Stream {
 public:
  explicit Stream(Cuda device = kCUDA) : device_(device) {
    cudaStream_t new_stream = nullptr;
    const detail::gpu::Context context(device.index, "Stream");
    context.check_status(cudaStreamCreateWithFlags(&new_stream, cudaStreamNonBlocking), "cannot create a stream");
    stream_.reset(new_stream,
                  [](cudaStream_t owned_stream) { detail::gpu::succeeded(cudaStreamDestroy(owned_stream)); });
  }

  Cuda device() const { return device_; }
  operator cudaStream_t() const { return stream_.get(); }

  /// Waits for this stream, and throws if any work on its device has failed.
  void synchronize() const {
    const detail::gpu::Context context(device_.index, "synchronize");
    context.check_status(cudaStreamSynchronize(*this), "failed in an earlier op");
    detail::gpu::throw_pending_error(*context.device_state().error_slot);
  }

 private:
  Cuda device_;
  std::shared_ptr<CUstream_st> stream_;
};

/// Enqueues this thread's ops for one device on `stream`, until the end of the scope.
class [[nodiscard]] StreamGuard {
 public:
  /// `stream` must belong to `device` and outlive the guard.
  explicit StreamGuard(cudaStream_t stream, Cuda device = kCUDA) {
    using namespace detail;
    const gpu::Context context(device.index, "StreamGuard");
    if (stream == cudaStreamPerThread)
      throw_error("StreamGuard",
                  "stream must not be cudaStreamPerThread, since other threads cannot wait for it; create a stream");
    const bool is_default = stream == nullptr || stream == cudaStreamLegacy;
    scope_ = {is_default ? context.device_state().default_stream
                         : gpu::make_stream_state(device.index, stream, "StreamGuard"),
              get_innermost_scope()};
    get_stream_registry().has_streams = true;
    set_innermost_scope(&scope_);
  }
  explicit StreamGuard(const Stream& stream) : StreamGuard(stream, stream.device()) { owner_ = stream; }
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;

  ~StreamGuard() {
    using namespace detail;
    set_innermost_scope(scope_.outer);
    StreamState& stream_state = *scope_.stream_state;
    if (stream_state.stream == cudaStreamLegacy) return;
    const std::scoped_lock lock(get_stream_registry().mutex);
    if (!gpu::is_capturing(stream_state)) gpu::succeeded(gpu::record_event(stream_state));
    stream_state.is_open = false;
  }

 private:
  detail::StreamScope scope_;
  std::optional<Stream> owner_;
};

}  // namespace tensor::cuda_api::inline TENSOR_ISA

// `tensor::cuda` is an alias of NVIDIA's namespace. If they were distinct, `using namespace tensor` would make `cuda::`
// ambiguous, in user code and in the launch stubs that nvcc generates for CUB's kernels.
namespace cuda {
using namespace ::tensor::cuda_api;
}
namespace tensor {
namespace cuda = ::cuda;  // NOLINT(misc-unused-alias-decls)
}
