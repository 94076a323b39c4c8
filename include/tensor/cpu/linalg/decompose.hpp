// The CPU engine for decompositions: the batch is partitioned among threads, and `Dense` decomposes each matrix.
#pragma once

#include <cstdint>

#include "tensor/cpu/linalg/batch.hpp"
#include "tensor/cpu/linalg/dense.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <template <class> class Job, class T>
std::int64_t run_decomposition(NativeIsa /*isa*/, const Job<T>& job) {
  constexpr int kMinCyclesPerElement = 30;
  std::int64_t failure = kNoFailure;
  parallel_for(
      job.count, choose_thread_count(estimate_cycles(job.count * job.rows * job.columns, kMinCyclesPerElement, 1)),
      [&](std::int64_t begin, std::int64_t end) { record_failure(failure, Dense<T>::decompose(job, begin, end)); });
  return failure;
}

}  // namespace tensor::detail::inline TENSOR_ISA
