// A cuSOLVER handle bound to a context's stream, and kernels for batches of matrices.
#pragma once

#include <cusolverDn.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "tensor/cuda/launch.hpp"
#include "tensor/cuda/library.hpp"
#include "tensor/plan/linalg.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

class CusolverHandle {
 public:
  explicit CusolverHandle(const Context& context) : context_(context) {
    context.throw_if_capturing("calls cuSOLVER");
    handle_ = get_library_handle<cusolverDnContext>(context, [&] {
      cusolverDnHandle_t created = nullptr;
      check_status(cusolverDnCreate(&created));
      return std::shared_ptr<cusolverDnContext>(created, cusolverDnDestroy);
    });
    parameters_ = get_library_handle<cusolverDnParams>(context, [&] {
      cusolverDnParams_t created = nullptr;
      check_status(cusolverDnCreateParams(&created));
      return std::shared_ptr<cusolverDnParams>(created, cusolverDnDestroyParams);
    });
    check_status(cusolverDnSetStream(handle_, context.stream()));
  }

  operator cusolverDnHandle_t() const { return handle_; }

  void check_status(cusolverStatus_t status) const {
    if (status != CUSOLVER_STATUS_SUCCESS)
      throw_error(context_.op_name(), "cuSOLVER failed with status ", static_cast<int>(status));
  }

  /// Runs a routine of the generic API on `count` problems of equal size. `with_arguments(i, call)` passes to `call`
  /// the arguments that `query_size` and `routine` share; `trailing` are the final arguments of both. Problem i writes
  /// its status to `infos + i * info_stride`.
  template <class QuerySize, class Routine, class WithArguments, class... Trailing>
  void run(QuerySize query_size, Routine routine, std::int64_t count, int* infos, std::int64_t info_stride,
           const WithArguments& with_arguments, Trailing... trailing) const {
    std::size_t device_bytes = 0, host_bytes = 0;
    with_arguments(0, [&](auto... arguments) {
      check_status(query_size(handle_, parameters_, arguments..., &device_bytes, &host_bytes, trailing...));
    });
    const Buffer device_workspace(context_, static_cast<std::int64_t>(device_bytes));
    std::vector<std::byte> host_workspace(host_bytes);
    for (std::int64_t i = 0; i < count; ++i) {
      with_arguments(i, [&](auto... arguments) {
        check_status(routine(handle_, parameters_, arguments..., device_workspace.data(), device_bytes,
                             host_workspace.data(), host_bytes, infos + i * info_stride, trailing...));
      });
      // The stream may still be using the host workspace.
      if (host_bytes != 0)
        context_.check_status(cudaStreamSynchronize(context_.stream()), "failed in this op or an earlier one");
    }
  }

 private:
  const Context& context_;
  cusolverDnHandle_t handle_;
  cusolverDnParams_t parameters_;
};

template <class Test>
struct FindFailureKernel {
  Test fails;
  std::int64_t tests_per_matrix;
  unsigned long long* min_index;

  TENSOR_LANE void operator()(std::int64_t i) const {
    if (fails(i / tests_per_matrix, i % tests_per_matrix))
      atomic_min(min_index, static_cast<unsigned long long>(i / tests_per_matrix));
  }
};

/// Returns the lowest matrix index in [0, `count`) for which `fails(matrix, k)` is true for some k in
/// [0, `tests_per_matrix`), or kNoFailure. Synchronizes the stream.
template <class Test>
std::int64_t find_first_failure(const Context& context, std::int64_t count, std::int64_t tests_per_matrix,
                                const Test& fails) {
  const Buffer<unsigned long long> min_index(context, 1);
  fill_bytes(context, min_index.data(), 0xff, sizeof(unsigned long long));
  launch_per_index(context, count * tests_per_matrix,
                   FindFailureKernel<Test>{fails, tests_per_matrix, min_index.data()});
  const auto failure_index = static_cast<std::int64_t>(read_device_scalar(context, min_index.data()));
  return failure_index < 0 ? kNoFailure : failure_index;
}

/// A batch of dense column-major matrices. A `batch_stride` of 0 broadcasts one matrix.
template <class T>
struct ColumnMajorBatch {
  using V = lane::Lanes<T, 1>;
  T* data;
  std::int64_t rows, columns, batch_stride = rows * columns;

  TENSOR_LANE T* matrix(std::int64_t i) const { return data + i * batch_stride; }
  TENSOR_LANE T* get_address(std::int64_t i, std::int64_t row, std::int64_t column) const {
    return matrix(i) + column * rows + row;
  }
  TENSOR_LANE V get(std::int64_t i, std::int64_t row, std::int64_t column) const {
    return lane::load<T, 1>(get_address(i, row, column));
  }
  TENSOR_LANE void set(std::int64_t i, std::int64_t row, std::int64_t column, V x) const {
    lane::store<T, 1>(get_address(i, row, column), x);
  }
};

/// Calls `body(matrix, row, column)` for each element, one per thread.
template <class Body>
struct ForEachElementKernel {
  Body body;
  std::int64_t rows, columns;

  TENSOR_LANE void operator()(std::int64_t id) const { body(id / rows / columns, id % rows, id / rows % columns); }
};

template <class Body>
void launch_per_element(const Context& context, std::int64_t count, std::int64_t rows, std::int64_t columns,
                        const Body& body) {
  launch_per_index(context, count * rows * columns, ForEachElementKernel<Body>{body, rows, columns});
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
