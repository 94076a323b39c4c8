// A cuBLAS handle, bound to a context's stream.
#pragma once

#include <cublas_v2.h>

#include <cstdint>
#include <memory>

#include "tensor/cuda/library.hpp"
#include "tensor/cuda/memory.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

class CublasHandle {
 public:
  explicit CublasHandle(const Context& context) : context_(context), workspace_(get_workspace(context)) {
    handle_ = get_library_handle<cublasContext>(context, [&] {
      cublasHandle_t new_handle = nullptr;
      check_status(cublasCreate(&new_handle));
      const std::shared_ptr<cublasContext> owner(new_handle, cublasDestroy);
      // Otherwise partial sums of float16 and bfloat16 could be rounded to those types.
      check_status(cublasSetMathMode(new_handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
      return owner;
    });
    // The order matters, since cublasSetStream resets the workspace. All streams would share the default workspace.
    check_status(cublasSetStream(handle_, context.stream()));
    check_status(cublasSetWorkspace(handle_, workspace_.data(), kWorkspaceBytes));
  }

  operator cublasHandle_t() const { return handle_; }

  void check_status(cublasStatus_t status) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw_error(context_.op_name(), "cuBLAS failed: ", cublasGetStatusString(status));
  }

 private:
  /// NVIDIA's recommended size for Hopper and later.
  static constexpr std::int64_t kWorkspaceBytes = 32 << 20;

  /// A graph retains all its buffers, so the calls that one stream adds to one graph share a workspace.
  static Buffer<> get_workspace(const Context& context) {
    if (!context.is_capturing()) return {context, kWorkspaceBytes};
    thread_local struct {
      unsigned long long capture;
      cudaStream_t stream;
      std::weak_ptr<Buffer<>> memory;
    } cache;
    auto memory =
        cache.capture == context.capture_id() && cache.stream == context.stream() ? cache.memory.lock() : nullptr;
    if (!memory) {
      memory = std::make_shared<Buffer<>>(context, kWorkspaceBytes);
      context.retain_in_graph(memory);
      cache = {context.capture_id(), context.stream(), memory};
    }
    return *memory;
  }

  const Context& context_;
  Buffer<> workspace_;
  cublasHandle_t handle_;
};

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
