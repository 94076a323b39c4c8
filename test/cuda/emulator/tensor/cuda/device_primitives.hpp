// Replaces the library's header of this name, so that the rest of the CUDA backend runs on the host.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "emulator.hpp"
#include "tensor/cuda/thread.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

template <class Body>
cudaError_t launch_kernel(const Body& body, unsigned block_count, unsigned thread_count, cudaStream_t stream) {
  emulator::require(
      block_count > 0 && thread_count > 0 && thread_count <= kThreadsPerBlock && thread_count % kWarpSize == 0,
      "block_count > 0, and thread_count is a positive multiple of the warp size up to kThreadsPerBlock");
  static_assert(kBodySharedBytes<Body> <= 48 << 10);
  ++emulator::get_counters().launches;
  return emulator::enqueue(stream, [=] {
    emulator::run_blocks(block_count, thread_count, kBodySharedBytes<Body>,
                         [&](int block, int index, std::byte* shared) {
                           body(Thread{block, index, static_cast<int>(thread_count), shared});
                         });
  });
}

using emulator::sync_block;
inline void fence_device() {}
inline void fence_system() {}

template <class T>
T atomic_add(T* target, T value) {
  return std::exchange(*target, *target + value);
}
template <class T>
T atomic_min(T* target, T value) {
  return std::exchange(*target, std::min(*target, value));
}
template <class T>
T atomic_exchange(T* target, T value) {
  return std::exchange(*target, value);
}

template <class T, class Merge>
T warp_reduce(T x, Merge merge) {
  static T lane_values[kThreadsPerBlock];
  const int index = emulator::get_thread_index();
  lane_values[index] = x;
  sync_block();
  if (index % kWarpSize != 0) x = T(-12345);
  for (int distance = 1; index % kWarpSize == 0 && distance < kWarpSize; distance *= 2) {
    for (int i = index; i < index + kWarpSize; i += 2 * distance)
      lane_values[i] = merge(lane_values[i], lane_values[i + distance]);
    x = lane_values[index];
  }
  sync_block();
  return x;
}

template <class Key>
cudaError_t sort_pairs(void* workspace, std::size_t& bytes, Key* (&keys)[2], std::int64_t* (&values)[2],
                       std::int64_t count, int key_bits, cudaStream_t stream) {
  emulator::require(key_bits > 0 && key_bits <= int{8 * sizeof(Key)}, "0 < key_bits <= the width of Key");
  if (workspace == nullptr) return bytes = 100, cudaSuccess;
  emulator::require_on_device(workspace, bytes, "the workspace of sort_pairs");
  std::swap(keys[0], keys[1]), std::swap(values[0], values[1]);
  return emulator::enqueue(stream, [=, to = std::pair(keys[0], values[0]), from = std::pair(keys[1], values[1])] {
    std::vector<std::int64_t> order(static_cast<std::size_t>(count));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](std::int64_t i) { return Key(from.first[i] << (int{8 * sizeof(Key)} - key_bits)); });
    for (std::size_t i = 0; i < order.size(); ++i)
      to.first[i] = from.first[order[i]], to.second[i] = from.second[order[i]];
  });
}

template <class Flag>
cudaError_t select_flagged(void* workspace, std::size_t& bytes, const Flag* flags, std::int64_t count,
                           std::int64_t* selected_indices, std::int64_t* selected_count, cudaStream_t stream) {
  if (workspace == nullptr) return bytes = 100, cudaSuccess;
  emulator::require_on_device(workspace, bytes, "the workspace of select_flagged");
  return emulator::enqueue(stream, [=] {
    *selected_count = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      if (flags[i]) selected_indices[(*selected_count)++] = i;
    }
  });
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
