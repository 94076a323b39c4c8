// The CUDA random engine: one thread per Philox block.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cuda/launch.hpp"
#include "tensor/plan/random.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

inline constexpr const char* kRandomCaptureReason = "would generate the same random numbers at every launch";

template <class T, class Distribution>
struct RandomKernel {
  Distribution distribution;
  PhiloxState stream;
  T* out;
  std::int64_t count;

  TENSOR_LANE void operator()(std::int64_t block) const {
    constexpr int kSamplesPerBlock = Distribution::per_block;
    const auto samples = distribution.apply(stream, lane::Vec<std::int64_t, 1>(block));
    const std::int64_t first = block / kRandomGroup * kRandomGroup * kSamplesPerBlock + block % kRandomGroup;
    TENSOR_DEVICE_UNROLL(kSamplesPerBlock)
    for (int k = 0; k < kSamplesPerBlock; ++k) {
      if (first + k * kRandomGroup < count)
        lane::store<T, 1>(out + first + k * kRandomGroup, lane::cast<T>(samples.values[k]));
    }
  }
};

template <class T, class Distribution>
void launch_random(const Context& context, const Distribution& distribution, PhiloxState stream, const View& out) {
  context.throw_if_capturing(kRandomCaptureReason);
  launch_per_index(context, ceil_div(out.numel, kRandomGroup * Distribution::per_block) * kRandomGroup,
                   RandomKernel<T, Distribution>{distribution, stream, reinterpret_cast<T*>(out.data), out.numel});
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
