// A stable sort of unsigned keys within rows. Short rows are sorted in shared memory, and long ones by CUB.
#pragma once

#include <bit>
#include <cstdint>

#include "tensor/cuda/divisor.hpp"
#include "tensor/cuda/launch.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Sort keys, each with its original flat index.
template <class Key>
struct SortItems {
  Key* keys;
  std::int64_t* indices;

  TENSOR_LANE void set(std::int64_t index, Key key) const { keys[index] = key, indices[index] = index; }
};

/// Batcher's bitonic network, on as many rows as fit in a block. Ties are broken by column, which makes it stable.
template <class Key>
struct BitonicSortKernel {
  static constexpr int kSlots = 2048, kSharedBytes = kSlots * (sizeof(Key) + sizeof(int));
  SortItems<Key> items;
  std::int64_t row_count;
  int length, padded_length;

  TENSOR_LANE void operator()(Thread thread) const {
    Key* const keys = reinterpret_cast<Key*>(thread.shared);
    int* const columns = reinterpret_cast<int*>(keys + kSlots);
    const std::int64_t first_row = std::int64_t{thread.block} * (kSlots / padded_length);
    // Returns the flat index at which the row of `slot` starts, or -1 if the slot is padding.
    const auto get_row_start = [&](int slot) {
      const std::int64_t row = first_row + slot / padded_length;
      return row < row_count && slot % padded_length < length ? row * length : -1;
    };
    for (int slot = thread.index; slot < kSlots; slot += kThreadsPerBlock) {
      columns[slot] = slot % padded_length;
      keys[slot] = get_row_start(slot) >= 0 ? items.keys[get_row_start(slot) + slot % padded_length] : ~Key{0};
    }
    const int used_slots = static_cast<int>(min_int64(kSlots, (row_count - first_row) * padded_length));
    for (int run_length = 2; run_length <= padded_length; run_length *= 2) {
      for (int distance = run_length / 2; distance > 0; distance /= 2) {
        sync_block();
        for (int pair = thread.index; pair < used_slots / 2; pair += kThreadsPerBlock) {
          // The first step of a merge compares mirrored positions, so that every run is sorted ascending.
          const int low = (pair & -distance) * 2 + (pair & (distance - 1)),
                    high = low ^ (2 * distance == run_length ? run_length - 1 : distance);
          const Key a = keys[low], b = keys[high];
          const int column_a = columns[low], column_b = columns[high];
          if (b < a || (b == a && column_b < column_a))
            keys[low] = b, keys[high] = a, columns[low] = column_b, columns[high] = column_a;
        }
      }
    }
    sync_block();
    for (int slot = thread.index; slot < kSlots; slot += kThreadsPerBlock) {
      const std::int64_t start = get_row_start(slot), index = start + slot % padded_length;
      if (start >= 0) items.keys[index] = keys[slot], items.indices[index] = start + columns[slot];
    }
  }
};

template <class Key>
struct RowKeysKernel {
  SortItems<Key> items;
  Divisor<std::int64_t> length;

  TENSOR_LANE void operator()(std::int64_t i) const {
    items.keys[i] = static_cast<Key>(length.divide(items.indices[i]));
  }
};

template <class Key>
class RowSorter {
 public:
  RowSorter(const Context& context, std::int64_t row_count, std::int64_t length)
      : context_(context),
        row_count_(row_count),
        length_(length),
        buffer_count_(length > BitonicSortKernel<Key>::kSlots ? 2 : 1),
        key_memory_(context, buffer_count_ * row_count * length),
        index_memory_(context, buffer_count_ * row_count * length),
        keys_{key_memory_.data(), key_memory_.data() + row_count * length},
        indices_{index_memory_.data(), index_memory_.data() + row_count * length} {}

  /// Fill the items before `sort`, and call this again after it. The sorted keys are valid only for a single row.
  SortItems<Key> items() const { return {keys_[0], indices_[0]}; }

  /// Every key must be below 2^`key_bits`.
  void sort(int key_bits) {
    if (buffer_count_ == 1) {
      const std::int64_t padded_length = next_power_of_two(length_);
      return launch(
          context_, ceil_div(row_count_ * padded_length, BitonicSortKernel<Key>::kSlots), kThreadsPerBlock,
          BitonicSortKernel<Key>{items(), row_count_, static_cast<int>(length_), static_cast<int>(padded_length)});
    }
    // CUB's segmented sorts either synchronize with the host or use one block per row. So sort all items by key, and
    // then stably by row.
    sort_all(key_bits);
    if (row_count_ == 1) return;
    launch_per_index(context_, row_count_ * length_, RowKeysKernel<Key>{items(), Divisor<std::int64_t>(length_)});
    sort_all(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(row_count_ - 1))));
  }

 private:
  void sort_all(int key_bits) {
    run_with_cub_workspace(context_, [&](void* workspace, std::size_t& bytes) {
      return sort_pairs(workspace, bytes, keys_, indices_, row_count_ * length_, key_bits, context_.stream());
    });
  }

  const Context& context_;
  std::int64_t row_count_, length_, buffer_count_;
  Buffer<Key> key_memory_;
  Buffer<std::int64_t> index_memory_;
  Key* keys_[2];
  std::int64_t* indices_[2];
};

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
