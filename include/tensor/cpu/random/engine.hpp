// The CPU random engine.
#pragma once

#include <cstdint>
#include <cstring>

#include "tensor/cpu/indexing/data_movement.hpp"
#include "tensor/plan/random.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Generates the sample groups [`begin`, `end`). Group `begin` is stored at `out`.
template <class T, class Distribution>
__attribute__((flatten, noinline)) void fill_random_groups([[maybe_unused]] const Distribution distribution,
                                                           [[maybe_unused]] const PhiloxState stream,
                                                           [[maybe_unused]] std::byte* out,
                                                           [[maybe_unused]] std::int64_t begin,
                                                           [[maybe_unused]] std::int64_t end,
                                                           [[maybe_unused]] bool non_temporal) {
#ifndef __CUDA_ARCH__
  // A Philox round is a dependency chain, so several registers are interleaved to hide its latency.
  constexpr int N = static_cast<int>(max_int64(lane::kRegisterBytes / (sizeof(MathType<T>) == 8 ? 4 : 2), 1));
  for (; begin < end; ++begin, out += kRandomGroup * Distribution::per_block * sizeof(T)) {
    for (int first = 0; first < kRandomGroup; first += N) {
      const auto samples = distribution.apply(stream, lane::iota<N>() + (begin * kRandomGroup + first));
      TENSOR_UNROLL(4)
      for (int k = 0; k < Distribution::per_block; ++k)
        store_vector<T, N>(out + (k * kRandomGroup + first) * int{sizeof(T)}, lane::cast<T>(samples.values[k]), N,
                           non_temporal);
    }
  }
  fence_non_temporal_stores(non_temporal);
#endif
}

/// `out` is contiguous.
template <class T, class Distribution>
void run_random(PhiloxState stream, Dtype<T> /*dtype*/, const Distribution& distribution, const View& out) {
  constexpr std::int64_t kElements = kRandomGroup * Distribution::per_block, kBytes = kElements * sizeof(T);
  const std::int64_t groups = out.numel / kElements;
  const bool non_temporal =
      exceeds_last_level_cache(out, {}) && reinterpret_cast<std::uintptr_t>(out.data) % kCacheLine == 0;
  parallel_for(groups, choose_thread_count(estimate_cycles(out.numel, Distribution::cost, 16)),
               [=, data = out.data](std::int64_t begin, std::int64_t end) {
                 fill_random_groups<T>(distribution, stream, data + begin * kBytes, begin, end, non_temporal);
               });
  if (out.numel % kElements == 0) return;
  std::byte tail[kBytes];
  fill_random_groups<T>(distribution, stream, tail, groups, groups + 1, false);
  std::memcpy(out.data + groups * kBytes, tail, static_cast<std::size_t>(out.numel % kElements) * sizeof(T));
}

}  // namespace tensor::detail::inline TENSOR_ISA
