// The thread's indices and shared memory, as passed to a kernel body.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/core/config.hpp"

// An array stays in registers only if every index into it is a compile-time constant.
#ifdef __CUDA_ARCH__
#define TENSOR_DEVICE_PRAGMA(text) _Pragma(#text)
#define TENSOR_DEVICE_UNROLL(count) TENSOR_DEVICE_PRAGMA(unroll count)
#else
#define TENSOR_DEVICE_UNROLL(count)
#endif

namespace tensor::detail::inline TENSOR_ISA::gpu {

inline constexpr int kWarpSize = 32;
/// The maximum block size.
inline constexpr int kThreadsPerBlock = 256;
/// Keeps the block count, at one element per thread, below CUDA's limit of 2^31.
inline constexpr int kMaxElementsLog2 = 38;

struct Thread {
  int block, index, block_size;
  /// The block's shared memory, `Body::kSharedBytes` bytes long.
  std::byte* shared;

  TENSOR_LANE std::int64_t id() const { return std::int64_t{block} * block_size + index; }
};

/// The shared memory size of `Body`: its `kSharedBytes`, or 0 if it declares none.
template <class Body>
inline constexpr int kBodySharedBytes = 0;
template <class Body>
  requires(Body::kSharedBytes > 0)
inline constexpr int kBodySharedBytes<Body> = Body::kSharedBytes;

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
