// Splits work over OpenMP threads. Without OpenMP, everything runs on the calling thread.
#pragma once

#include <bit>
#include <cstdint>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

#include "tensor/core/config.hpp"
#include "tensor/core/integers.hpp"
#include "tensor/core/process_state.hpp"

namespace tensor::detail {

#ifdef _OPENMP
/// OpenMP's threads do not survive a fork, and a child that waited for them would hang.
struct ForkState {
  static constexpr const char* kStateName = "fork state";
  ForkState() {
    pthread_atfork(nullptr, nullptr, [] { get_process_state<ForkState>().is_child = true; });
  }
  bool is_child = false;
};
/// Installs the handler before `main`, since the user's own parallel regions start those threads too.
inline const ForkState& fork_state_at_startup = get_process_state<ForkState>();
#endif

inline namespace TENSOR_ISA {

/// Estimates the cycles for `count` elements at `cost` per vector of `lanes`. Saturates, since only thresholds matter.
inline std::int64_t estimate_cycles(std::int64_t count, int cost, int lanes) {
  return min_int64(count, std::int64_t{1} << 40) * cost >> count_trailing_zeros(lanes);
}

/// The minimum work, in cycles, for which two threads are faster than one.
inline constexpr std::int64_t kMinParallelCycles = 10000;

/// Returns 1 or the maximum thread count: OpenMP destroys and recreates threads whenever the team size changes.
inline int choose_thread_count([[maybe_unused]] std::int64_t cycles) {
#ifdef _OPENMP
  if (cycles < kMinParallelCycles || get_process_state<ForkState>().is_child || omp_in_parallel() != 0) return 1;
  const int threads = omp_get_max_threads();
  return cycles >= kMinParallelCycles * (6 + threads) / 8 ? threads : 1;
#else
  return 1;
#endif
}

/// Prefetches [`begin`, `end`). Always inlined: g++ considers a prefetch-only function pure, and removes the call.
TENSOR_INLINE void prefetch(const void* begin, const void* end) {
  for (const char* line = static_cast<const char*>(begin); line < end; line += 64) __builtin_prefetch(line);
  __builtin_prefetch(static_cast<const char*>(end) - 1);
}

/// Calls `function(context, begin, end)` on each thread, after prefetching `bytes` of `context`, and `kernel`.
TENSOR_OUTLINE void run_on_threads(std::int64_t count, void (*function)(const void*, std::int64_t, std::int64_t),
                                   const void* context, [[maybe_unused]] std::int64_t bytes,
                                   [[maybe_unused]] const void* kernel) {
#ifdef _OPENMP
  std::exception_ptr error;
#pragma omp parallel firstprivate(count, function, context, bytes, kernel)
  {
    // The caller has just written these cache lines, and each takes about 80 ns to transfer between cores. Pointer
    // chasing through them would double the overhead of the parallel region.
    prefetch(context, static_cast<const char*>(context) + bytes);
    __builtin_prefetch(kernel);
    const std::int64_t thread_count = omp_get_num_threads(), thread_index = omp_get_thread_num();
    const std::int64_t chunk_size = count / thread_count, remainder = count % thread_count;
    const std::int64_t begin = thread_index * chunk_size + (thread_index < remainder ? thread_index : remainder);
    const std::int64_t end = begin + chunk_size + (thread_index < remainder ? 1 : 0);
    try {
      if (begin < end) function(context, begin, end);
    } catch (...) {
#pragma omp critical(tensor_error)
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
#else
  function(context, 0, count);
#endif
}

/// Calls `job(begin, end)` on one chunk of [0, `count`) per thread. The schedule is static, which keeps a thread's data
/// in its cache from one statement to the next. `job` should capture by value; its first `bytes` are prefetched.
template <class Job>
TENSOR_INLINE void parallel_for(std::int64_t count, int threads, const Job& job, std::int64_t bytes = sizeof(Job),
                                const void* kernel = nullptr) {
  if (threads == 1 || count == 1) return job(std::int64_t{0}, count);
  run_on_threads(
      count,
      [](const void* context, std::int64_t begin, std::int64_t end) {
        (*static_cast<const Job*>(context))(begin, end);
      },
      &job, bytes, kernel);
}

/// Returns the offset, in bytes, of `part` from the start of `object`.
inline std::int64_t get_member_offset(const void* part, const void* object) {
  return static_cast<const char*>(part) - static_cast<const char*>(object);
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
