// The CPU sort engine. Threads split the rows, or cooperate on each of a few long rows. Non-contiguous rows are staged
// in batches. A long row's items are stored in the results' memory, and selection first filters it by sampled bounds.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "tensor/cpu/scratch.hpp"
#include "tensor/cpu/sort/quicksort.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Sorts one contiguous row at a time.
template <bool Wide>
class RowSorter {
 public:
  /// The items of a row up to this length use a reused scratch buffer, which stays in cache.
  static constexpr std::int64_t kMaxCachedLength = std::int64_t{1} << 16;

  RowSorter(const SortLoops& loops, const SortJob& job, int threads)
      : loops_(loops),
        job_(job),
        length_(job.input.sizes()[job.dim]),
        size_(job.input.element_size),
        threads_(threads),
        batch_(length_ <= Sort::kMaxNetworkSize ? kBatch : 1),
        cached_(length_ <= kMaxCachedLength ? batch_ * get_item_bytes(length_) : 0) {}

  /// Sorts `count` rows. The data of `values` or `indices` may be null.
  void run(Tile rows, Tile values, Tile indices, std::int64_t count) {
    for (std::int64_t first = 0; first < count; first += batch_) {
      if (length_ > kMaxCachedLength)
        run_long(rows.at(first, 0), values.at(first, 0), indices.at(first, 0));
      else
        run_batch(rows.from(first, 0), values.from(first, 0), indices.from(first, 0), min_int64(batch_, count - first));
    }
  }

 private:
  using Sort = Quicksort<Wide>;
  using Item = typename Sort::Item;

  /// Short rows are processed in batches. One at a time, every load would stall on the preceding masked store.
  static constexpr std::int64_t kBatch = 16;

  static std::int64_t get_item_bytes(std::int64_t count) { return round_up(count, 8) * (Wide ? 16 : 8); }
  static SortItems make_items(Scratch& scratch, std::int64_t count) {
    auto* const words = reinterpret_cast<std::int64_t*>(scratch.data());
    return {words, Wide ? words + round_up(count, 8) : nullptr};
  }

  void run_batch(Tile rows, Tile values, Tile indices, std::int64_t count) {
    const std::int64_t pitch = round_up(length_, 8);
    const SortItems items = make_items(cached_, batch_ * pitch);
    std::int64_t nan_counts[kBatch];
    for (std::int64_t i = 0; i < count; ++i)
      nan_counts[i] = loops_.pack(items + i * pitch, rows.at(i, 0), 0, length_, job_.descending);
    for (std::int64_t i = 0; i < count; ++i) {
      length_ <= Sort::kMaxNetworkSize ? Sort::sort_short(items + i * pitch, length_)
                                       : Sort::sort(items + i * pitch, 0, length_, get_effective_ranks(nan_counts[i]));
    }
    for (std::int64_t i = 0; i < count; ++i) {
      loops_.unpack(compact_ranks(items + i * pitch, get_effective_ranks(nan_counts[i]), 0), job_.ranks.count,
                    rows.at(i, 0), job_.descending, values.at(i, 0), indices.at(i, 0));
    }
  }

  Ranks get_effective_ranks(std::int64_t nan_count) const {
    if (nan_count == 0 || job_.nan_rule == NanRule::Largest) return job_.ranks;
    return {job_.nan_rule == NanRule::First ? length_ - nan_count : max_int64(length_ - nan_count - 1, 0) / 2, 1};
  }

  /// Returns the items at `ranks`, compacted in place if needed. `items` starts at rank `first_rank`.
  SortItems compact_ranks(SortItems items, const Ranks& ranks, std::int64_t first_rank) const {
    if (ranks.listed == nullptr && ranks.count == job_.ranks.count) return items + (ranks.first - first_rank);
    for (std::int64_t i = 0; i < job_.ranks.count; ++i)
      Item::load(items, (i < ranks.count ? ranks[i] : first_rank) - first_rank).store(items, i);
    return items;
  }

  /// Calls `f(begin, end)` in parallel on chunks of [0, `count`) that are whole cache lines for any dtype.
  template <class F>
  void for_each_chunk(std::int64_t count, const F& f) const {
    parallel_for(ceil_div(count, 64), count > kMaxCachedLength ? threads_ : 1,
                 [&](std::int64_t begin, std::int64_t end) { f(64 * begin, min_int64(count, 64 * end)); });
  }

  void unpack(SortItems items, const std::byte* row, std::byte* values, std::byte* indices) const {
    for_each_chunk(job_.ranks.count, [&](std::int64_t begin, std::int64_t end) {
      loops_.unpack(items + begin, end - begin, row, job_.descending,
                    values != nullptr ? values + begin * size_ : nullptr,
                    indices != nullptr ? indices + begin * 8 : nullptr);
    });
  }

  TENSOR_OUTLINE void run_long(const std::byte* row, std::byte* values, std::byte* indices) const {
    if (try_select_by_sampling(row, values, indices)) return;
    const bool is_full_sort =
        job_.ranks.count == length_ && job_.ranks.listed == nullptr && job_.nan_rule == NanRule::Largest;
    std::byte* item_buffers[] = {!is_full_sort ? nullptr
                                 : Wide        ? values
                                               : indices,
                                 Wide && is_full_sort ? indices : nullptr};
    const int missing = (item_buffers[0] == nullptr ? 1 : 0) + (Wide && item_buffers[1] == nullptr ? 1 : 0);
    Scratch scratch(missing * length_ * 8);
    if (item_buffers[0] == nullptr) item_buffers[0] = scratch.data();
    if (Wide && item_buffers[1] == nullptr) item_buffers[1] = scratch.data() + (missing - 1) * length_ * 8;
    const SortItems items{reinterpret_cast<std::int64_t*>(item_buffers[0]),
                          reinterpret_cast<std::int64_t*>(item_buffers[1])};

    std::int64_t nan_count = 0;
    for_each_chunk(length_, [&](std::int64_t begin, std::int64_t end) {
      __atomic_fetch_add(&nan_count,
                         loops_.pack(items + begin, row + begin * size_, begin, end - begin, job_.descending),
                         __ATOMIC_RELAXED);
    });
    const Ranks ranks = get_effective_ranks(nan_count);
    sort_on_threads(items, length_, ranks);
    unpack(compact_ranks(items, ranks, 0), row, values, indices);
  }

  /// Bisects all ranges in parallel until there are enough to balance the threads, and then sorts each.
  void sort_on_threads(SortItems items, std::int64_t count, const Ranks& ranks) const {
    const std::int64_t min_range_count = std::has_single_bit(static_cast<unsigned>(threads_)) ? threads_ : 8 * threads_;
    std::vector<std::int64_t> boundaries{0, count};
    const auto for_each_range = [&](const auto& f) {
      parallel_for(std::ssize(boundaries) - 1, threads_, [&](std::int64_t begin, std::int64_t end) {
        for (auto i = static_cast<std::size_t>(begin); i < static_cast<std::size_t>(end); ++i)
          f(i, boundaries[i], boundaries[i + 1]);
      });
    };
    while (std::ssize(boundaries) <= min_range_count) {
      std::vector<std::int64_t> refined(2 * boundaries.size() - 1, count);
      for_each_range([&](std::size_t i, std::int64_t begin, std::int64_t end) {
        constexpr int kSamples = 1024;
        refined[2 * i] = refined[2 * i + 1] = begin;
        if (end - begin < 16 * kSamples || !ranks.has_any_in(begin, end)) return;
        refined[2 * i + 1] += Sort::partition(items + begin, end - begin,
                                              Sort::template sample_median<kSamples>(items + begin, end - begin));
      });
      boundaries = std::move(refined);
    }
    for_each_range(
        [&](std::size_t /*i*/, std::int64_t begin, std::int64_t end) { Sort::sort(items, begin, end, ranks); });
  }

  /// Selects ranks that are close together: a sample brackets them, and one pass keeps only the items in between.
  /// Returns false if they are too far apart or the bracket misses. If the NaN rule shifts the ranks, it runs a second
  /// pass.
  bool try_select_by_sampling(const std::byte* row, std::byte* values, std::byte* indices,
                              std::int64_t known_nan_count = 0) const {
    constexpr std::int64_t kChunk = 2048;
    const Ranks ranks = get_effective_ranks(known_nan_count);
    const std::int64_t min_rank = ranks[0], max_rank = ranks[ranks.count - 1];
    if (max_rank - min_rank > length_ / 16) return false;

    const auto sample_count_root = static_cast<std::int64_t>(std::sqrt(std::sqrt(static_cast<double>(length_)))) * 2;
    const std::int64_t samples = sample_count_root * sample_count_root, sample_stride = length_ / samples,
                       margin = 5 * sample_count_root / 2;  // 5 standard deviations
    Scratch sample_memory(get_item_bytes(samples));
    const SortItems sample = make_items(sample_memory, samples);
    for (std::int64_t i = 0; i < samples; ++i) {
      const std::int64_t index = i * sample_stride + generate_random_index(sample_stride);
      loops_.pack(sample + i, row + index * size_, index, 1, job_.descending);
    }
    Sort::sort(sample, 0, samples, {0, samples});
    const auto to_sample_rank = [&](std::int64_t rank) {
      return static_cast<std::int64_t>(static_cast<double>(rank) / static_cast<double>(length_) *
                                       static_cast<double>(samples));
    };
    const std::int64_t low = to_sample_rank(min_rank) - margin, high = to_sample_rank(max_rank) + margin;

    const std::int64_t capacity = min_int64(length_, 2 * (high - low) * sample_stride + job_.ranks.count);
    Scratch kept_memory(get_item_bytes(capacity));
    const SortItems kept = make_items(kept_memory, capacity);
    std::int64_t below = 0, count = 0, nan_count = 0;
    for_each_chunk(length_, [&](std::int64_t begin, std::int64_t end) {
      typename Sort::template Buffer<kChunk> buffer;
      std::int64_t local_below = 0, local_nan_count = 0;
      for (; begin < end; begin += kChunk) {
        std::int64_t last = min_int64(kChunk, end - begin);
        local_nan_count += loops_.pack(buffer.items(), row + begin * size_, begin, last, job_.descending);
        if (high < samples) last = Sort::partition(buffer.items(), last, Item::load(sample, high));
        const std::int64_t first = low >= 0 ? Sort::partition(buffer.items(), last, Item::load(sample, low)) : 0;
        local_below += first;
        const std::int64_t start = __atomic_fetch_add(&count, last - first, __ATOMIC_RELAXED);
        if (start + last - first <= capacity) Sort::copy(kept + start, buffer.items() + first, last - first);
      }
      __atomic_fetch_add(&below, local_below, __ATOMIC_RELAXED);
      __atomic_fetch_add(&nan_count, local_nan_count, __ATOMIC_RELAXED);
    });
    if (job_.nan_rule != NanRule::Largest && known_nan_count == 0 && nan_count != 0)
      return try_select_by_sampling(row, values, indices, nan_count);
    if (count > capacity || below > min_rank || below + count <= max_rank) return false;

    Sort::sort(kept, 0, count, {min_rank - below, max_rank - min_rank + 1});
    unpack(compact_ranks(kept, ranks, below), row, values, indices);
    return true;
  }

  const SortLoops& loops_;
  const SortJob& job_;
  std::int64_t length_, size_;
  int threads_;
  std::int64_t batch_;
  Scratch cached_;
};

template <bool Wide>
class SortPass {
 public:
  SortPass(const SortLoops& loops, const SortJob& job) : loops_(loops), job_(job), rows_(kOperands + 1) {
    const View* const optional_views[] = {&job.input, job.values, job.indices};
    View views[kOperands];
    for (int k = 0; k < kOperands; ++k) {
      const View& view = views[k] = optional_views[k] != nullptr ? *optional_views[k] : job.input;
      const std::int64_t length = view.sizes()[job.dim], size = view.element_size;
      operands_[k] = {optional_views[k] != nullptr ? view.data : nullptr, length, size,
                      length > 1 ? view.strides()[job.dim] * size : size};
    }
    push_other_dimensions(rows_, {views, kOperands}, job.dim);
  }

  void run() const {
    constexpr int kCyclesPerElement = 8;
    const std::int64_t rows = rows_.count_iterations_from(0);
    const int threads = choose_thread_count(estimate_cycles(job_.input.numel, kCyclesPerElement, 1));
    const bool splits_rows =
        operands_[0].length <= RowSorter<Wide>::kMaxCachedLength || rows >= 8 * threads || rows % threads == 0;
    parallel_for(rows, splits_rows ? threads : 1,
                 [&](std::int64_t begin, std::int64_t end) { run_rows(begin, end, splits_rows ? 1 : threads); });
  }

 private:
  static constexpr int kOperands = 3;

  struct Operand {
    std::byte* data;
    std::int64_t length, size, stride;

    bool is_staged() const { return data != nullptr && stride != size; }
    /// The staged row stride. Long rows get a cache line of padding, so that they do not all map to one cache set.
    std::int64_t pitch() const { return length * size + (length * size >= 1024 ? std::int64_t{kCacheLine} : 0); }
  };

  TENSOR_OUTLINE void run_rows(std::int64_t begin, std::int64_t end, int threads) const {
    constexpr std::int64_t kStagedBytes = 1 << 20, kMinBatch = 16;
    std::int64_t bytes = 0;
    for (const Operand& operand : operands_) bytes += operand.is_staged() ? round_up(operand.pitch(), 8) : 0;
    const std::int64_t max_rows = min_int64(
        end - begin,
        bytes == 0 ? end : min_int64(max_int64(kMinBatch, 16384 / bytes), max_int64(kStagedBytes / bytes, 1)));
    Scratch scratch(max_rows * bytes);
    RowSorter<Wide> sorter(loops_, job_, threads);

    LoopNestIterator plane(rows_, 1, begin / rows_.size(0));
    for (std::int64_t first = begin % rows_.size(0), count = 0; begin < end; begin += count) {
      count = min_int64(max_rows, min_int64(end - begin, rows_.size(0) - first));
      Tile original[kOperands], staged[kOperands];
      std::byte* buffer = scratch.data();
      for (int k = 0; k < kOperands; ++k) {
        const Operand& operand = operands_[k];
        staged[k] = original[k] =
            operand.data == nullptr
                ? Tile()
                : Tile{operand.data + plane.offsets[k], rows_.strides(0)[k], operand.stride}.from(first, 0);
        if (operand.is_staged())
          staged[k] = {std::exchange(buffer, buffer + max_rows * round_up(operand.pitch(), 8)), operand.pitch(),
                       operand.size};
      }
      if (operands_[0].is_staged())
        (*loops_.copiers)[operands_[0].size](staged[0], original[0], count, operands_[0].length);
      sorter.run(staged[0], staged[1], staged[2], count);
      for (int k = 1; k < kOperands; ++k) {
        if (operands_[k].is_staged())
          (*loops_.copiers)[operands_[k].size](original[k].transposed(), staged[k].transposed(), operands_[k].length,
                                               count);
      }
      first = (first + count) % rows_.size(0);
      if (first == 0) plane.advance();
    }
  }

  const SortLoops& loops_;
  const SortJob& job_;
  /// The input, the values and the indices.
  Operand operands_[kOperands];
  Loops rows_;
};

template <bool Wide>
TENSOR_OUTLINE void run_sort([[maybe_unused]] const SortLoops& loops, [[maybe_unused]] const SortJob& job) {
#ifndef __CUDA_ARCH__
  SortPass<Wide>(loops, job).run();
#endif
}

}  // namespace tensor::detail::inline TENSOR_ISA
