// A vectorized quicksort of items: in-place partitioning, and a bitonic network in registers for short ranges.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <utility>

#include "tensor/cpu/sort/items.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns a random pivot index in [0, `bound`), which makes the expected time O(n log n) for every input. The sorted
/// result does not depend on it.
inline std::int64_t generate_random_index(std::int64_t bound) {
  static thread_local constinit std::uint64_t state = 0;
  state = (state + reinterpret_cast<std::uintptr_t>(&state)) * 0xd1342543de82ef95U + 1;
  __extension__ using UInt128 = unsigned __int128;
  return static_cast<std::int64_t>(static_cast<UInt128>(state) * static_cast<std::uint64_t>(bound) >> 64);
}

template <bool Wide>
class Quicksort {
  static constexpr int N = kSortLanes;
  static constexpr int kRegisters = Wide && N > 1 ? 8 : 16;
  using Lanes = ItemLanes<Wide, N>;
  using Words = typename Lanes::Words;

 public:
  using Item = ItemLanes<Wide, 1>;
  /// The longest range that the network sorts.
  static constexpr std::int64_t kMaxNetworkSize = kRegisters * N;

  /// Memory for `Count` items.
  template <int Count>
  struct Buffer {
    alignas(kCacheLine) std::int64_t words[Wide ? 2 : 1][Count];
    SortItems items() { return {words[0], Wide ? words[Wide] : nullptr}; }
  };

  /// Partially sorts [`begin`, `end`), so that each position in `ranks` holds its final item.
  TENSOR_OUTLINE static void sort(SortItems items, std::int64_t begin, std::int64_t end, const Ranks& ranks) {
    const bool is_full_sort = ranks.listed == nullptr && ranks.first <= begin && end <= ranks.first + ranks.count;
    sort_within(items, begin, end, ranks, Wide && is_full_sort ? compute_bounds(items + begin, end - begin) : Bounds());
  }

  /// Returns the median of `Count` random samples, one from each equal part of the `count` items.
  template <int Count>
  static Item sample_median(SortItems items, std::int64_t count) {
    Buffer<Count> samples;
    const std::int64_t part = count / Count;
    for (int i = 0; i < Count; ++i) Item::load(items, i * part + generate_random_index(part)).store(samples.items(), i);
    sort(samples.items(), 0, Count, {Count / 2, 1});
    return Item::load(samples.items(), Count / 2);
  }

  /// Moves the items less than `pivot` to the front, and returns their count.
  __attribute__((noinline, flatten)) static std::int64_t partition(SortItems items, std::int64_t count, Item pivot) {
    constexpr int kVectors = kRegisters / 4, kStep = kVectors * N;
    const Lanes limit{pivot.key.raw, pivot.index.raw};
    std::int64_t left = 0, right = count;
    // All lanes are stored at both ends, and each end advances past its own. The others overwrite items already read.
    const auto store_partitioned = [&]<int M>(ItemLanes<Wide, M> x, ItemLanes<Wide, M> bound) {
      std::int64_t below = 0;
      if constexpr (M == 1) {
        below = (x < bound).raw;
#if defined(TENSOR_SIMD) && defined(__AVX2__)
      } else {
        const std::uint64_t bits = (x < bound).raw.mask();
        x = Lanes::map(x, x, [=](Words words, Words) {
          return Words::from_raw(lane::native::partition_by_mask(words.raw, bits));
        });
        below = std::popcount(bits);
#endif
      }
      x.store(items, left);
      x.store(items, right - M);
      left += below;
      right -= M - below;
    };

    // Items from both ends are buffered, so that the end with less free space always has enough for the next step.
    Buffer<3 * kStep> buffer;
    const std::int64_t buffered_count = count < 2 * kStep ? count : 2 * kStep + count % kStep,
                       front = buffered_count / 2;
    std::int64_t next = front, last = count - (buffered_count - front);
    copy(buffer.items(), items, front);
    copy(buffer.items() + front, items + last, buffered_count - front);
    while (next < last) {
      const bool from_front = next - left <= right - last;
      const std::int64_t first = from_front ? next : last - kStep;
      next += from_front ? kStep : 0;
      last -= from_front ? 0 : kStep;
      __builtin_prefetch(items.keys + first + (from_front ? 256 : -256));
      Lanes read[kVectors];
      TENSOR_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) read[v] = Lanes::load(items, first + v * N);
      TENSOR_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) store_partitioned(read[v], limit);
    }
    std::int64_t i = 0;
    for (; i < buffered_count % N; ++i) store_partitioned(Item::load(buffer.items(), i), pivot);
    for (; i < buffered_count; i += N) store_partitioned(Lanes::load(buffer.items(), i), limit);
    return left;
  }

  static void copy(SortItems to, SortItems from, std::int64_t count) {
    for (std::int64_t i = 0; i < count; i += N) Lanes::load(from, i, count - i).store(to, i, count - i);
  }

  template <int Registers = kRegisters>
  TENSOR_INLINE static void sort_short(SortItems items, std::int64_t count) {
    if constexpr (Registers > 1) {
      if (count <= Registers / 2 * N) return sort_short<Registers / 2>(items, count);
    }
    run_network(items, count, std::make_integer_sequence<int, Registers>());
  }

 private:
  /// Bounds on wide items: the range of their keys, and the bit width of their indices.
  struct Bounds {
    std::int64_t low = std::numeric_limits<std::int64_t>::min(), high = std::numeric_limits<std::int64_t>::max();
    int index_bits = 63;

    bool fits_one_word() const {
      return index_bits < 63 &&
             (static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low)) >> (63 - index_bits) == 0;
    }
  };

  TENSOR_OUTLINE static void sort_within(SortItems items, std::int64_t begin, std::int64_t end, const Ranks& ranks,
                                         Bounds bounds) {
    while (ranks.has_any_in(begin, end)) {
      if (Wide && bounds.fits_one_word()) return sort_as_narrow(items + begin, end - begin, bounds);
      if (end - begin <= kMaxNetworkSize) return sort_short(items + begin, end - begin);
      const Item pivot = choose_pivot(items + begin, end - begin);
      const std::int64_t middle = begin + partition(items + begin, end - begin, pivot);
      const Bounds below{bounds.low, pivot.key.raw, bounds.index_bits},
          above{pivot.key.raw, bounds.high, bounds.index_bits};
      // The shorter side recurses, which bounds the depth.
      if (middle - begin < end - middle) {
        sort_within(items, std::exchange(begin, middle), middle, ranks, below);
        bounds = above;
      } else {
        sort_within(items, middle, std::exchange(end, middle), ranks, above);
        bounds = below;
      }
    }
  }

  static Bounds compute_bounds(SortItems items, std::int64_t count) {
    Words low = Bounds().high, high = Bounds().low, index_union = 0;
    // The last vector overlaps the one before.
    for (std::int64_t i = 0; i < count && count >= N; i += N) {
      const Lanes x = Lanes::load(items, min_int64(i, count - N));
      low = lane::min_lanes(low, x.key), high = lane::max_lanes(high, x.key), index_union = index_union | x.index;
    }
    std::int64_t words[3][N];
    lane::store<std::int64_t, N>(words[0], low);
    lane::store<std::int64_t, N>(words[1], high);
    lane::store<std::int64_t, N>(words[2], index_union);
    if (count < N) return {};
    return {*std::min_element(words[0], words[0] + N), *std::max_element(words[1], words[1] + N),
            static_cast<int>(std::bit_width(static_cast<std::uint64_t>(*std::max_element(words[2], words[2] + N))))};
  }

  /// Sorts wide items whose key range is small enough to share a word with the index, which is twice as fast.
  static void sort_as_narrow(SortItems items, std::int64_t count, Bounds bounds) {
    const auto rewrite = [&](const auto& f) {
      std::int64_t i = 0;
      for (; i + N <= count; i += N) f(i, N);
      if (i < count) f(i, count - i);
    };
    rewrite([&](std::int64_t i, std::int64_t lanes) {
      const Lanes x = Lanes::load(items, i, lanes);
      ItemLanes<false, N>{(x.key - bounds.low) << bounds.index_bits | x.index, 0}.store(items, i, lanes);
    });
    Quicksort<false>::sort({items.keys, nullptr}, 0, count, {0, count});
    rewrite([&](std::int64_t i, std::int64_t lanes) {
      const Words word = ItemLanes<false, N>::load(items, i, lanes).key, offset = word >> bounds.index_bits;
      Lanes{offset + bounds.low, word - (offset << bounds.index_bits)}.store(items, i, lanes);
    });
  }

  TENSOR_INLINE static Item get_median(Item a, Item b, Item c) {
    compare_exchange(a, b);
    compare_exchange(b, c);
    compare_exchange(a, b);
    return b;
  }

  static Item choose_pivot(SortItems items, std::int64_t count) {
    constexpr std::int64_t kLong = 8192;
    if (count >= kLong) return sample_median<64>(items, count);
    const std::int64_t part = count / 9, first = generate_random_index(part);
    const auto get_median_of_three = [&](int i) {
      return get_median(Item::load(items, first + i * part), Item::load(items, first + (i + 3) * part),
                        Item::load(items, first + (i + 6) * part));
    };
    return get_median(get_median_of_three(0), get_median_of_three(1), get_median_of_three(2));
  }

  template <int M>
  TENSOR_INLINE static void compare_exchange(ItemLanes<Wide, M>& low, ItemLanes<Wide, M>& high) {
    if constexpr (Wide || M != 8) {
      const auto swaps = high < low;
      const auto choose = [&](auto kept, auto other) { return lane::select(swaps, other, kept); };
      high = ItemLanes<Wide, M>::map(high, std::exchange(low, ItemLanes<Wide, M>::map(low, high, choose)), choose);
    } else {
      high.key = lane::max_lanes(high.key, std::exchange(low.key, lane::min_lanes(low.key, high.key)));
    }
  }

  template <class Pattern>
  TENSOR_INLINE static Lanes shuffle_items([[maybe_unused]] Lanes a, [[maybe_unused]] Lanes b) {
#ifdef TENSOR_SIMD
    if constexpr (N > 1)
      a = Lanes::map(a, b,
                     [](Words x, Words y) { return Words::from_raw(lane::native::shuffle<Pattern>(x.raw, y.raw)); });
#endif
    return a;
  }

  // Item i of the network is lane i / R of register i % R, so that most pairs are two registers and need no shuffle.

  /// Compare-exchanges each item i with item i ^ `Bits`.
  template <int Bits, int R, int... Register>
  TENSOR_INLINE static void exchange_stage(Lanes (&x)[R], std::integer_sequence<int, Register...> /*registers*/) {
    if constexpr (Bits < R) {
      ((Register < (Register ^ Bits) ? compare_exchange(x[Register], x[Register ^ Bits]) : void()), ...);
#ifdef TENSOR_SIMD
    } else {
      const auto is_upper = (lane::iota<N>() & static_cast<int>(std::bit_floor(unsigned{Bits / R}))) != 0;
      const Lanes partners[] = {shuffle_items<lane::native::Butterfly<Bits / R>>(x[Register ^ (Bits % R)], x[0])...};
      const auto select_item = [&](Lanes own, Lanes partner) {
        const auto takes_partner = (partner < own) ^ is_upper;
        return Lanes::map(own, partner,
                          [&](Words kept, Words other) { return lane::select(takes_partner, other, kept); });
      };
      ((x[Register] = select_item(x[Register], partners[Register])), ...);
#endif
    }
  }

  /// Merges sorted runs into runs of `Length`, and recursively into longer ones.
  template <int Length, int Gap = Length / 2, int R, class Registers>
  TENSOR_INLINE static void merge_runs([[maybe_unused]] Lanes (&x)[R], [[maybe_unused]] Registers registers) {
    if constexpr (Length <= R * N) {
      exchange_stage<Gap == Length / 2 ? Length - 1 : Gap>(x, registers);
      merge_runs<Gap == 1 ? 2 * Length : Length, Gap == 1 ? Length : Gap / 2>(x, registers);
    }
  }

  template <int... Register>
  __attribute__((noinline, flatten)) static void run_network(SortItems items, std::int64_t count,
                                                             std::integer_sequence<int, Register...> registers) {
    constexpr int R = sizeof...(Register);
    Lanes x[] = {Lanes::load(items, Register * N, Register < R / 2 ? N : count - Register * N)...};
    merge_runs<2>(x, registers);
#ifdef TENSOR_SIMD
    // As in a transpose, interleaving log2(R) times puts the items in memory order.
    TENSOR_UNROLL(4)
    for (int width = 1; width < R && N > 1; width *= 2) {
      const Lanes zipped[] = {
          shuffle_items<lane::native::Zip<Register % 2>>(x[Register / 2], x[Register / 2 + R / 2])...};
      ((x[Register] = zipped[Register]), ...);
    }
#endif
    (x[Register].store(items, Register * N, Register < R / 2 ? N : count - Register * N), ...);
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
