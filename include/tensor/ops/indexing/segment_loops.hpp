// Parallel loops over segments: ranges of entries between ascending offsets, such as rows of sparse or nested tensors.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensor/lane/horizontal.hpp"
#include "tensor/ops/creation/compute_type.hpp"
#include "tensor/ops/creation/factories.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class I>
struct SegmentList {
  /// `count + 1` offsets, or null for a loop over `count` items without entries.
  const I* offsets;
  std::int64_t count, entry_count;

  /// Returns the first segment that is preceded by at least `work` units, where each segment and entry is one unit.
  TENSOR_LANE std::int64_t find_first_segment(std::int64_t work) const {
    if (offsets == nullptr) return min_int64(work, count);
    std::int64_t low = 0;
    for (std::int64_t high = count; low < high;) {
      const std::int64_t middle = (low + high) / 2;
      middle + (offsets[middle] - offsets[0]) < work ? low = middle + 1 : high = middle;
    }
    return low;
  }
};

/// Partitions the segments into tasks of equal work, regardless of the segment lengths.
template <class I, class Body>
struct SegmentTasks {
  SegmentList<I> segments;
  std::int64_t work_per_task;
  Body body;

  template <int N, class ThreadGroup>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t task, const ThreadGroup& group) const {
    const Body local_body = body;  // A local copy, which no store can alias.
    const std::int64_t begin = segments.find_first_segment(task * work_per_task);
    const std::int64_t end = segments.find_first_segment((task + 1) * work_per_task);
    if constexpr (Body::kUsesThreadGroup) {
      for (std::int64_t i = begin; i < end; ++i) local_body.template apply<N>(i, group);
    } else {
      for (std::int64_t i = begin + group.thread_rank; i < end; i += group.size) local_body.template apply<N>(i);
    }
  }
};

/// Calls `body.apply<N>(segment)` for each segment, or `body.apply<N>(segment, group)` if `Body::kUsesThreadGroup`. N
/// lanes of T fill a register. `cycles_per_entry` is the estimated CPU cost of one entry.
template <class T, class Backend, class I, class Body>
void for_each_segment(SegmentList<I> segments, std::int64_t cycles_per_entry, const Body& body,
                      const TensorAccessList& tensors) {
  if (segments.count == 0) return;
  const std::int64_t work = segments.count + segments.entry_count;
  // Each task starts with a binary search, so the CPU uses few tasks. A GPU needs many.
  const std::int64_t task_count = Engine<Backend>::kUsesCacheBlocking
                                      ? min_int64(next_power_of_two(max_int64(2, work * cycles_per_entry >> 16)), 256)
                                      : ceil_div(work, Body::kUsesThreadGroup ? ceil_div(512, cycles_per_entry) : 1024);
  const std::int64_t work_per_task = ceil_div(work, task_count);
  Engine<Backend>::template for_each_row<T>(
      task_count, Engine<Backend>::kUsesCacheBlocking ? work_per_task * cycles_per_entry : 512,
      SegmentTasks<I, Body>{segments, work_per_task, body}, tensors);
}

template <class I, class Backend>
SegmentList<I> make_segment_list(const Tensor<I, Backend>& offsets, std::int64_t entry_count) {
  return {offsets.data_ptr(), offsets.numel() - 1, entry_count};
}

template <class I, class Out>
struct WriteSegmentIds {
  static constexpr bool kUsesThreadGroup = false;
  const I* offsets;
  Out* segment_ids;

  template <int N>
  TENSOR_LANE void apply(std::int64_t i) const {
    for (std::int64_t k = offsets[i], end = offsets[i + 1]; k < end; k += N)
      lane::store<Out, N>(segment_ids + k, i, static_cast<int>(min_int64(N, end - k)));
  }
};

/// Writes the segment index of each entry to the contiguous vector `segment_ids`.
template <class I, class Out, class Backend>
void write_segment_ids(const Tensor<Out, Backend>& segment_ids, const Tensor<I, Backend>& offsets,
                       std::string_view op_name) {
  for_each_segment<Out, Backend>(make_segment_list(offsets, segment_ids.numel()), 1,
                                 WriteSegmentIds<I, Out>{offsets.data_ptr(), segment_ids.data_ptr()},
                                 TensorAccessList{op_name, {segment_ids}, {offsets}});
}

template <class I>
struct WriteOffsets {
  static constexpr bool kUsesThreadGroup = false;
  const std::int64_t* segment_ids;
  std::int64_t entry_count, count;
  I* offsets;

  template <int N>
  TENSOR_LANE void apply(std::int64_t k) const {
    const std::int64_t last = k < entry_count ? segment_ids[k] : count;
    for (std::int64_t i = k > 0 ? segment_ids[k - 1] : -1; i < last;) offsets[++i] = static_cast<I>(k);
  }
};

/// The inverse of `write_segment_ids`: returns the `count + 1` offsets for ascending `segment_ids` in [0, `count`).
template <class I, class Backend>
Tensor<I, Backend> compute_segment_offsets(const Tensor<std::int64_t, Backend>& segment_ids, std::int64_t count,
                                           std::string_view op_name) {
  const auto offsets = create_on_same_device(op_name, segment_ids, Shape(count + 1), Dtype<I>());
  for_each_segment<I, Backend>(SegmentList<I>{nullptr, segment_ids.numel() + 1, 0}, 2,
                               WriteOffsets<I>{segment_ids.data_ptr(), segment_ids.numel(), count, offsets.data_ptr()},
                               TensorAccessList{op_name, {offsets}, {segment_ids}});
  return offsets;
}

/// Returns the sum of `term(i)` over [begin, end). Block sums are added in double, so that the error does not grow with
/// the length.
template <class T, class Term>
TENSOR_LANE auto sum_in_blocks(std::int64_t begin, std::int64_t end, const Term& term) {
  using V = decltype(term(begin));
  using Wide = std::conditional_t<kIsInteger<T>, T, std::conditional_t<kIsComplex<T>, std::complex<double>, double>>;
  constexpr std::int64_t kBlockSize = 64;
  const auto sum_block = [&](std::int64_t i) {
    V total(0);
    for (const std::int64_t last = min_int64(end, i + kBlockSize); i < last; ++i) total = total + term(i);
    return total;
  };
  if (end - begin <= kBlockSize) return sum_block(begin);
  lane::Lanes<Wide, V::size> total(0);
  for (; begin < end; begin += kBlockSize) total = total + lane::cast<Wide>(sum_block(begin));
  return lane::cast<T>(total);
}

/// Calls `f(chunk)` on this thread's part of a row of `count` elements. It uses the widest chunks that fit, since each
/// chunk costs one pass over a segment.
template <int N, class F, class ThreadGroup = lane::SingleThreadGroup>
TENSOR_LANE void for_each_wide_chunk(std::int64_t count, const F& f, const ThreadGroup& group = {}) {
  if constexpr (N == 1) {
    lane::for_each_chunk<1>(count, f, group);
  } else {
    std::int64_t first = 0;
    for (; first + 4 * N <= count; first += 4 * N) f(lane::VectorChunk<4 * N>{first, 4 * N});
    if (first + 2 * N <= count) f(lane::VectorChunk<2 * N>{first, 2 * N}), first += 2 * N;
    for (; first < count; first += N) f(lane::VectorChunk<N>{first, static_cast<int>(min_int64(N, count - first))});
  }
}

template <class T, bool HasUnitWidth>
struct SumSegments {
  static constexpr bool kUsesThreadGroup = !HasUnitWidth;
  const std::int64_t *begins, *ends;
  const T* values;
  std::int64_t width;
  T* out;

  template <int N>
  TENSOR_LANE void apply(std::int64_t i) const {
    const std::int64_t begin = begins[i], count = ends[i] - begin;
    if constexpr (N > 1 && !kIsComplex<T>) {
      if (count > 4) {
        out[i] = lane::reduce_sum(sum_in_blocks<T>(0, ceil_div(count, N), [&](std::int64_t k) {
          return lane::load<T, N>(values + begin + k * N, static_cast<int>(min_int64(N, count - k * N)));
        }));
        return;
      }
    }
    lane::store<T, 1>(out + i,
                      sum_in_blocks<T>(begin, ends[i], [&](std::int64_t k) { return lane::load<T, 1>(values + k); }));
  }

  template <int N, class ThreadGroup>
  TENSOR_LANE void apply(std::int64_t i, const ThreadGroup& group) const {
    for_each_wide_chunk<N>(
        width,
        [&](auto chunk) {
          chunk.store(out + i * width, sum_in_blocks<T>(begins[i], ends[i], [&](std::int64_t k) {
                        return chunk.load(values + k * width);
                      }));
        },
        group);
  }
};

/// The accumulator type for sums of T. Integer wraparound gives the same result in any wider type.
template <class T>
using SumAccumulatorType = std::conditional_t<kIsBool<T> || kIsInteger<T>, std::int64_t, MathType<T>>;

/// Returns the sum of `values[offsets[i]:ends[i]]` for each i. `offsets` and `ends` must be contiguous.
template <class T, class Backend>
Tensor<T, Backend> sum_segments(const Tensor<T, Backend>& values, const Tensor<std::int64_t, Backend>& offsets,
                                const Tensor<std::int64_t, Backend>& ends, std::string_view op_name) {
  using Sum = SumAccumulatorType<T>;
  const auto terms = contiguous(to_compute_tensor<Sum>(values, op_name));
  Shape sizes = terms.sizes();
  sizes[0] = ends.numel();
  auto out = create_on_same_device(op_name, terms, sizes);
  const std::int64_t width = out.numel() / max_int64(sizes[0], 1);
  const auto run = [&]<class Body>(Body body) {
    body = {offsets.data_ptr(), ends.data_ptr(), terms.data_ptr(), width, out.data_ptr()};
    for_each_segment<Sum, Backend>(make_segment_list(offsets, terms.size(0)), 1 + width / 8, body,
                                   TensorAccessList{op_name, {out}, {terms, offsets, ends}});
  };
  if (width != 0) width == 1 ? run(SumSegments<Sum, true>()) : run(SumSegments<Sum, false>());
  return cast_to_result_type<T>(std::move(out));
}

/// Returns the index of the first true element of the vector `mask`, or -1 if there is none.
template <class X>
std::int64_t find_first_true(const X& mask) {
  return item(any(mask)) ? item(select(nonzero(mask), 0, 0)) : -1;
}

}  // namespace tensor::detail::inline TENSOR_ISA
