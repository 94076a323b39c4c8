// The GPU-only code: the single __global__ function, barriers, atomics and the calls to CUB. The rest of cuda/ is
// plain C++, which the tests run on the host with test/cuda/emulator's version of this file.
#pragma once

#include <cuda_runtime_api.h>
#include <thrust/iterator/counting_iterator.h>

#include <cstddef>
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <type_traits>

#include "tensor/cuda/thread.hpp"

// The functions that use this macro are host/device, but only kernels call them.
#ifdef __CUDA_ARCH__
#define TENSOR_ON_DEVICE(...) __VA_ARGS__
#else
#define TENSOR_ON_DEVICE(...) __builtin_trap()
#endif

namespace tensor::detail::inline TENSOR_ISA::gpu {

// Without __grid_constant__, each thread would copy `body` to local memory in order to index its arrays. The launch
// bound of one block per multiprocessor stops ptxas from spilling registers to raise occupancy.
template <class Body>
__global__ void __launch_bounds__(kThreadsPerBlock, 1) kernel(const __grid_constant__ Body body) {
  Thread thread{static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), nullptr};
  if constexpr (kBodySharedBytes<Body> > 0) {
    __shared__ __align__(16) std::byte shared[kBodySharedBytes<Body>];
    thread.shared = shared;
  }
  body(thread);
}

/// Unlike `<<<>>>`, cudaLaunchKernel returns its status, so the user's pending cudaGetLastError value is preserved.
template <class Body>
cudaError_t launch_kernel(const Body& body, unsigned block_count, unsigned thread_count, cudaStream_t stream) {
  void* arguments[] = {const_cast<Body*>(&body)};
  return cudaLaunchKernel(reinterpret_cast<const void*>(&kernel<Body>), dim3(block_count), dim3(thread_count),
                          arguments, 0, stream);
}

TENSOR_LANE void sync_block() { TENSOR_ON_DEVICE(__syncthreads()); }

/// Memory fences: order this thread's accesses as observed by other blocks, and by the host.
TENSOR_LANE void fence_device() { TENSOR_ON_DEVICE(__threadfence()); }
TENSOR_LANE void fence_system() { TENSOR_ON_DEVICE(__threadfence_system()); }

// Each atomic returns the previous value of `*target`. T is `unsigned` or `unsigned long long`.
template <class T>
TENSOR_LANE T atomic_add([[maybe_unused]] T* target, [[maybe_unused]] T value) {
  TENSOR_ON_DEVICE(return atomicAdd(target, value));
}
template <class T>
TENSOR_LANE T atomic_min([[maybe_unused]] T* target, [[maybe_unused]] T value) {
  TENSOR_ON_DEVICE(return atomicMin(target, value));
}
template <class T>
TENSOR_LANE T atomic_exchange([[maybe_unused]] T* target, [[maybe_unused]] T value) {
  TENSOR_ON_DEVICE(return atomicExch(target, value));
}

/// Reduces `x` over each warp with `merge`. Only lane 0 gets the result. All threads of the block must call it.
template <class T, class Merge>
TENSOR_LANE T warp_reduce([[maybe_unused]] T x, [[maybe_unused]] Merge merge) {
  TENSOR_ON_DEVICE(__shared__ typename cub::WarpReduce<T>::TempStorage storage[kThreadsPerBlock / kWarpSize];
                   return cub::WarpReduce<T>(storage[threadIdx.x / kWarpSize]).Reduce(x, merge));
}

// As in CUB, the next two functions only set `bytes` if `workspace` is null.

/// Sorts stably by the low `key_bits` bits of the keys. Each array is a double buffer; the result is in element 0.
template <class Key>
cudaError_t sort_pairs(void* workspace, std::size_t& bytes, Key* (&keys)[2], std::int64_t* (&values)[2],
                       std::int64_t count, int key_bits, cudaStream_t stream) {
  cub::DoubleBuffer<Key> key_buffers(keys[0], keys[1]);
  cub::DoubleBuffer<std::int64_t> value_buffers(values[0], values[1]);
  const cudaError_t status =
      cub::DeviceRadixSort::SortPairs(workspace, bytes, key_buffers, value_buffers, count, 0, key_bits, stream);
  keys[0] = key_buffers.Current(), keys[1] = key_buffers.Alternate();
  values[0] = value_buffers.Current(), values[1] = value_buffers.Alternate();
  return status;
}

/// Writes the indices of the set `flags` to `selected_indices`, and their number to `*selected_count`.
template <class Flag>
cudaError_t select_flagged(void* workspace, std::size_t& bytes, const Flag* flags, std::int64_t count,
                           std::int64_t* selected_indices, std::int64_t* selected_count, cudaStream_t stream) {
  return cub::DeviceSelect::Flagged(workspace, bytes, thrust::counting_iterator<std::int64_t>(0), flags,
                                    selected_indices, selected_count, count, stream);
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu

#undef TENSOR_ON_DEVICE
