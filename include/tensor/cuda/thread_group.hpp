// A thread block that processes one row cooperatively. lane/horizontal.hpp describes the interface.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cuda/launch.hpp"
#include "tensor/cuda/packet.hpp"
#include "tensor/lane/horizontal.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

struct ThreadGroup {
  int thread_rank, size;
  /// Shared memory for one value per warp.
  std::byte* shared;

  TENSOR_LANE static void sync() { sync_block(); }

  template <class T>
  TENSOR_LANE T reduce_sum(T x) const {
    return all_reduce(x, Sum());
  }

  /// Returns the maximum of `x` over the group. NaN propagates.
  template <class T>
  TENSOR_LANE T reduce_max(T x) const {
    return all_reduce(x, Maximum());
  }

  /// Calls `f(element)` on this thread's elements of `row`. The partition does not depend on the alignment of `row`.
  template <class T, class F>
  TENSOR_LANE void read(const T* row, std::int64_t length, const F& f) const {
    for_each_packet(row, length, [&](std::int64_t /*first*/, int count, const auto& packet) {
      TENSOR_DEVICE_UNROLL(kPacketSize<T>)
      for (int i = 0; i < kPacketSize<T>; ++i) {
        if (i < count) f(lane::load<T, 1>(&packet.elements[i]));
      }
    });
  }

  /// Stores `f(element)` in `out` for the same elements as `read`. `out` may equal `row`.
  template <class T, class F>
  TENSOR_LANE void transform(const T* row, T* out, std::int64_t length, const F& f) const {
    for_each_packet(row, length, [&](std::int64_t first, int count, auto packet) {
      TENSOR_DEVICE_UNROLL(kPacketSize<T>)
      for (int i = 0; i < kPacketSize<T>; ++i)
        lane::store<T, 1>(&packet.elements[i], f(lane::load<T, 1>(&packet.elements[i])));
      store_packet(packet, count, is_vector_access(out, count), [&](int i) { return out + first + i; });
    });
  }

 private:
  template <class T>
  static constexpr int kPacketSize = kPacketBytes / sizeof(T);

  struct Sum {
    template <class T>
    TENSOR_LANE T operator()(T a, T b) const {
      return a + b;
    }
  };
  struct Maximum {
    template <class T>
    TENSOR_LANE T operator()(T a, T b) const {
      return lane::maximum(lane::Vec<T, 1>(a), lane::Vec<T, 1>(b)).raw;
    }
  };

  /// Reduces `x` over the group. All threads get bitwise identical results.
  template <class T, class Merge>
  TENSOR_LANE T all_reduce(T x, Merge merge) const {
    T* const warp_results = reinterpret_cast<T*>(shared);
    x = warp_reduce(x, merge);
    if (thread_rank % kWarpSize == 0) warp_results[thread_rank / kWarpSize] = x;
    sync();
    x = warp_results[0];
    for (int warp = 1; warp < size / kWarpSize; ++warp) x = merge(x, warp_results[warp]);
    sync();
    return x;
  }

  template <class T>
  TENSOR_LANE static bool is_vector_access(const T* row, int count) {
    return count == kPacketSize<T> && reinterpret_cast<std::uintptr_t>(row) % kPacketBytes == 0;
  }

  template <class T, class F>
  TENSOR_LANE void for_each_packet(const T* row, std::int64_t length, const F& f) const {
    for (std::int64_t first = thread_rank * kPacketSize<T>; first < length; first += size * kPacketSize<T>) {
      const int count = static_cast<int>(min_int64(kPacketSize<T>, length - first));
      f(first, count, load_packet<sizeof(T), kPacketSize<T>>(is_vector_access(row, count), [&](int i) {
          return row + first + (i < count ? i : 0);
        }));
    }
  }
};

template <class Body>
struct RowKernel {
  static constexpr int kSharedBytes = kThreadsPerBlock / kWarpSize * sizeof(double);
  Body body;

  TENSOR_LANE void operator()(Thread thread) const {
    body.template apply<1>(thread.block, ThreadGroup{thread.index, thread.block_size, thread.shared});
  }
};

/// Calls `body.apply<1>(row, group)` for each row. The group size depends only on `cycles_per_row`, the CPU cost
/// estimate, so a row's result is bitwise independent of the other rows.
template <class Body>
void launch_rows(const Context& context, std::int64_t row_count, std::int64_t cycles_per_row, const Body& body) {
  const std::int64_t group_size =
      next_power_of_two(max_int64(kWarpSize, min_int64(cycles_per_row / 4, kThreadsPerBlock)));
  launch(context, row_count, static_cast<int>(group_size), RowKernel<Body>{body});
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
