// Converts CUDA status codes to exceptions, and provides RAII guards for the runtime's per-thread settings.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "tensor/core/error.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Returns whether `status` is cudaSuccess. Clears a failure, so that the user's next cudaGetLastError omits it.
inline bool succeeded(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

inline void check_status(cudaError_t status, std::string_view op_name, const char* action) {
  if (!succeeded(status))
    throw_error(op_name, "CUDA ", action, ": ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
}

/// Makes `device` current, and restores the previous device on destruction. It never throws, so deleters can use it.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) noexcept : status_(cudaGetDevice(&previous_device_)) {
    if (status_ != cudaSuccess || previous_device_ == device) return;
    status_ = cudaSetDevice(device);
    is_changed_ = status_ == cudaSuccess;
  }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard() {
    if (is_changed_) succeeded(cudaSetDevice(previous_device_));
  }

  cudaError_t status() const { return status_; }

 private:
  int previous_device_ = 0;
  bool is_changed_ = false;
  cudaError_t status_;
};

/// Sets the thread's capture mode to relaxed. During graph capture, the runtime otherwise rejects calls that a graph
/// cannot replay, such as one-time initialization.
class RelaxedCaptureGuard {
 public:
  RelaxedCaptureGuard() noexcept { succeeded(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  RelaxedCaptureGuard(const RelaxedCaptureGuard&) = delete;
  RelaxedCaptureGuard& operator=(const RelaxedCaptureGuard&) = delete;
  ~RelaxedCaptureGuard() { succeeded(cudaThreadExchangeStreamCaptureMode(&mode_)); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Also true for the legacy stream while a stream that it synchronizes with is being captured.
inline bool is_capturing(cudaStream_t stream) noexcept {
  cudaStreamCaptureStatus capture_status = cudaStreamCaptureStatusNone;
  const cudaError_t status = cudaStreamIsCapturing(stream, &capture_status);
  return succeeded(status) ? capture_status != cudaStreamCaptureStatusNone : status == cudaErrorStreamCaptureImplicit;
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
