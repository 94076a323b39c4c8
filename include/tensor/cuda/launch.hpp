// Kernel launch helpers, and error reporting from device code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tensor/core/integers.hpp"
#include "tensor/cuda/device_primitives.hpp"
#include "tensor/cuda/transfer.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Calls `body(thread)` on each of the `block_size` threads of `block_count` blocks.
template <class Body>
void launch(const Context& context, std::int64_t block_count, int block_size, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) <= 32764, "CUDA's limits on a kernel's parameters");
  if (block_count > INT32_MAX)
    throw_error(context.op_name(), "expected at most 2^31 - 1 thread blocks in a CUDA launch, got ", block_count);
  if (block_count == 0) return;
  context.check_status(
      launch_kernel(body, static_cast<unsigned>(block_count), static_cast<unsigned>(block_size), context.stream()),
      "cannot launch the kernel");
}

template <class Body>
struct ForEachIndexKernel {
  Body body;
  std::int64_t count;

  TENSOR_LANE void operator()(Thread thread) const {
    if (thread.id() < count) body(thread.id());
  }
};

/// Calls `body(i)` for each i in [0, `count`), one per thread.
template <class Body>
void launch_per_index(const Context& context, std::int64_t count, const Body& body) {
  launch(context, ceil_div(count, kThreadsPerBlock), kThreadsPerBlock, ForEachIndexKernel<Body>{body, count});
}

/// Calls `run(workspace, bytes)` twice, as CUB requires: with null to query `bytes`, then with a workspace of that
/// size.
template <class Run>
void run_with_cub_workspace(const Context& context, const Run& run) {
  std::size_t bytes = 0;
  context.check_status(run(nullptr, bytes), "cannot query the workspace size");
  const Buffer workspace(context, static_cast<std::int64_t>(bytes));
  context.check_status(run(workspace.data(), bytes), "cannot launch the kernel");
}

/// Reports an error from a kernel. The first error on a device is thrown at that device's next synchronization.
class DeviceErrorReporter {
 public:
  DeviceErrorReporter(const Context& context, const char* message, std::int64_t size = 0, int dim = 0)
      : slot_(context.device_state().error_slot),
        error_{context.op_name().data(), context.op_name().size(), message, 0, size, dim} {}

  TENSOR_LANE void report(std::int64_t index = 0) const {
    if (atomic_exchange(&slot_->is_claimed, 1U) != 0) return;
    slot_->error = error_;
    slot_->error.index = index;
    fence_system();
    atomic_exchange(&slot_->is_ready, 1U);
  }

 private:
  DeviceErrorSlot* slot_;
  DeviceError error_;
};

template <class Flag>
struct AssertKernel {
  const Flag* condition;
  DeviceErrorReporter error_reporter;

  TENSOR_LANE void operator()(std::int64_t /*index*/) const {
    if (!*condition) error_reporter.report();
  }
};

template <class Flag>
void launch_assert(const Context& context, const Flag* condition, const char* message) {
  launch_per_index(context, 1, AssertKernel<Flag>{condition, {context, message}});
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
