// The execution context of an op: a device, a stream and a memory pool.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "tensor/cuda/device.hpp"
#include "tensor/plan/backend.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The first argument of every engine. Makes `device` current for its lifetime, and prefixes errors with `op_name`.
class Context {
 public:
  Context(int device, std::string_view op_name)
      : device_(device),
        op_name_(op_name),
        device_state_(get_device_state(device, op_name)),
        stream_state_(get_current_stream_state(device)),
        guard_(device) {
    check_status(guard_.status(), "cannot use the device");
    if (stream_state_ == device_state_.default_stream) return;
    cudaStreamCaptureStatus capture_status = cudaStreamCaptureStatusNone;
    check_status(cudaStreamGetCaptureInfo(stream(), &capture_status, &capture_id_, &graph_), "cannot use the stream");
    if (capture_status != cudaStreamCaptureStatusActive) graph_ = nullptr;
  }

  Context(const View& out, const Inputs& inputs, std::string_view op_name) : Context(out.placement().device, op_name) {
    record_write(out);
    record_read(inputs);
  }

  explicit Context(const TensorAccessList& tensors)
      : Context(tensors.written.begin()->view->placement().device, tensors.op_name) {
    for (const AnyView operand : tensors.written) record_access(operand.view, true);
    for (const AnyView operand : tensors.read) record_access(operand.view, false);
  }

  int device() const { return device_; }
  std::string_view op_name() const { return op_name_; }
  cudaStream_t stream() const { return stream_state_->stream; }
  const std::shared_ptr<StreamState>& stream_state() const { return stream_state_; }
  const DeviceState& device_state() const { return device_state_; }
  bool is_capturing() const { return graph_ != nullptr; }
  unsigned long long capture_id() const { return capture_id_; }

  void check_status(cudaError_t status, const char* action) const { gpu::check_status(status, op_name_, action); }

  // An engine calls one of these for each tensor before it enqueues work on that tensor.
  void record_write(const View& view) const { record_access(&view, true); }
  void record_read(const View& view) const { record_access(&view, false); }
  void record_read(const Inputs& inputs) const {
    for (int k = 0; k < inputs.count; ++k) record_read(inputs.views[k]);
  }

  /// Makes the stream wait for conflicting accesses to `view`, and records this one. It does not check the device, so
  /// `view` may be pinned memory or be on another device.
  TENSOR_OUTLINE void order_access(const View& view, bool is_write) const {
    Storage* const storage = view.storage();
    if (storage == nullptr) return;
    if (is_capturing()) retain_in_graph(std::make_shared<Handle>(view));
    if (storage->borrowed) return;
    const Placement placement = storage->placement;
    const RelaxedCaptureGuard relaxed_capture;
    const std::scoped_lock lock(get_stream_registry().mutex);
    for_each_conflict(get_stream_accesses(storage),
                      placement.pinned ? nullptr : get_cuda_state().devices[placement.device]->default_stream.get(),
                      stream_state_.get(), is_write, [&](const StreamState& earlier) { wait_for_stream(earlier); });
    record_stream_access(get_stream_accesses(storage), stream_state_, is_write);
  }

  /// Keeps `resource` alive until the graph being captured is destroyed and all its launches have finished.
  void retain_in_graph(std::shared_ptr<const void> resource) const {
    using Holder = std::shared_ptr<const void>;
    auto holder = std::make_unique<Holder>(std::move(resource));
    // The destructor callback must not call CUDA, so it defers the release.
    const auto destructor = [](void* user_data) {
      defer_release(std::move(*std::unique_ptr<Holder>(static_cast<Holder*>(user_data))));
    };
    cudaUserObject_t object = nullptr;
    check_status(cudaUserObjectCreate(&object, holder.get(), destructor, 1, cudaUserObjectNoDestructorSync),
                 "cannot capture");
    holder.release();  // NOLINT(bugprone-unused-return-value): the object owns it
    check_status(cudaGraphRetainUserObject(graph_, object, 1, cudaGraphUserObjectMove), "cannot capture");
  }

  /// `reason` completes the message "..., since it ".
  void throw_if_capturing(const char* reason) const {
    if (is_capturing()) throw_error(op_name_, "cannot be captured in a CUDA graph, since it ", reason);
  }

  /// Waits for the stream, and throws any error that a kernel has reported.
  void synchronize() const {
    throw_if_capturing("synchronizes with the device");
    check_status(cudaStreamSynchronize(stream()), "failed in this op or an earlier one");
    throw_pending_error(*device_state_.error_slot);
  }

 private:
  void record_access(const View* view, bool is_write) const {
    if (view == nullptr || view->storage() == nullptr) return;
    if (const int other_device = view->placement().device; other_device != device_)
      throw_error(op_name_, "expected all tensors on CUDA device ", device_, ", got one on device ", other_device,
                  "; move it with to(Cuda{index})");
    // CUDA requires a stricter alignment of complex numbers than std::complex has.
    if (const auto misalignment =
            reinterpret_cast<std::uintptr_t>(view->data) & static_cast<std::uintptr_t>(view->element_size - 1);
        misalignment != 0)
      throw_error(op_name_, "expected CUDA data aligned to the element size of ", view->element_size,
                  " bytes, got a misalignment of ", misalignment, " bytes");
    if (get_stream_registry().has_streams) order_access(*view, is_write);
  }

  void wait_for_stream(const StreamState& earlier) const {
    if (gpu::is_capturing(earlier)) {
      if (!is_capturing())
        throw_error(op_name_, "a tensor was last used on a stream that is being captured in a CUDA graph");
    } else {
      // A graph cannot depend on work outside it, so the host waits instead.
      check_status(is_capturing() ? make_host_wait(earlier) : make_stream_wait(stream(), earlier),
                   "cannot wait for a stream");
    }
  }

  int device_;
  std::string_view op_name_;
  const DeviceState& device_state_;
  const std::shared_ptr<StreamState>& stream_state_;
  DeviceGuard guard_;
  cudaGraph_t graph_ = nullptr;
  unsigned long long capture_id_ = 0;
};

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
