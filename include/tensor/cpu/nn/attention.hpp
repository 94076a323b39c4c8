// The CPU attention engine. A block of queries iterates over blocks of keys with an online softmax (a running maximum
// and sum), so the score matrix is never materialized. Each lane holds a query: the softmax then needs no horizontal
// operations, and the matmuls read keys and values in place.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "tensor/cpu/linalg/product.hpp"
#include "tensor/lane/horizontal.hpp"
#include "tensor/lane/math.hpp"
#include "tensor/plan/attention.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The matrices of one head, and the parameters that all heads share.
template <class T>
struct AttentionHead {
  Tile out, query, key, value, mask;
  std::int64_t queries, keys, depth, width, index;
  bool has_bool_mask, is_causal;
  T scale;
  double dropout;
  PhiloxState stream;

  std::int64_t count_visible_keys(std::int64_t query_end) const {
    return is_causal ? min_int64(keys, query_end) : keys;
  }
  /// Returns the flat index, among all heads' weights, of the first weight of query `row`.
  std::int64_t get_weight_index(std::int64_t row) const { return (index * queries + row) * keys; }
};

#ifndef __CUDA_ARCH__
/// One thread's buffers, and the two attention kernels: for a block of queries, and for a single query.
template <class T>
class AttentionWorker {
 public:
  static constexpr int N = ProductLoops<T>::N;
  static constexpr std::int64_t kSize = sizeof(T), kQueries = ProductLoops<T>::kColumns, kKeys = 96;
  using V = lane::Vec<T, N>;

  /// Returns whether queries are processed one at a time, because a block of so few would leave most lanes idle.
  static bool uses_row_kernel(const AttentionHead<T>& head) {
    return 4 * head.queries <= N && head.key.column_stride == kSize && head.query.column_stride == kSize;
  }

  explicit AttentionWorker(const AttentionHead<T>& head)
      : scratch_(kSize * (uses_row_kernel(head) ? 2 * round_up(head.keys, N)
                                                : (head.depth + head.width + 2 * kKeys) * kQueries)) {}

  TENSOR_OUTLINE void run_block(const AttentionHead<T>& head, std::int64_t first) {
    const std::int64_t count = min_int64(kQueries, head.queries - first), lanes = round_up(count, N);
    const Tile queries{scratch_.data(), kQueries * kSize, kSize}, sums = queries.from(head.depth, 0);
    const Tile scores = sums.from(head.width, 0), mask = scores.from(kKeys, 0);
    if (count != lanes) std::memset(queries.data, 0, static_cast<std::size_t>(head.depth * queries.row_stride));
    std::memset(sums.data, 0, static_cast<std::size_t>(head.width * sums.row_stride));
    copy_matrix<kSize>(queries, head.query.from(first, 0).transposed(), head.depth, count);
    V max_scores[kQueries / N], totals[kQueries / N];
    for (std::int64_t v = 0; v < lanes / N; ++v) max_scores[v] = -V::infinity(), totals[v] = 0;

    const std::int64_t visible_key_count = head.count_visible_keys(first + count);
    for (std::int64_t key = 0; key < visible_key_count; key += kKeys) {
      const std::int64_t keys = min_int64(kKeys, visible_key_count - key);
      MatrixProduct<T>{scores, head.key.from(key, 0), queries, keys, lanes, head.depth, head.scale, false}.run_panel();
      if (head.mask.data != nullptr) stage_mask(head, mask, head.mask.from(first, key).transposed(), keys, count);
      for (std::int64_t v = 0; v < lanes / N; ++v) {
        const Strip strip{scores.from(0, v * N),
                          mask.data + v * N * (head.has_bool_mask ? 1 : kSize),
                          sums.from(0, v * N),
                          first + v * N,
                          key,
                          keys,
                          static_cast<int>(min_int64(N, count - v * N))};
        update_softmax(head, strip, max_scores[v], totals[v]);
      }
      MatrixProduct<T>{sums, head.value.from(key, 0).transposed(), scores, head.width, lanes, keys, T(1), true}
          .run_panel();
    }
    for (std::int64_t v = 0; v < lanes / N; ++v)
      scale_rows(sums.from(0, v * N), head.width, compute_reciprocal(totals[v]));
    copy_matrix<kSize>(head.out.from(first, 0), sums.transposed(), count, head.width);
  }

  TENSOR_OUTLINE void run_row(const AttentionHead<T>& head, std::int64_t row) {
    const std::int64_t keys = head.count_visible_keys(row + 1);
    T* const scores = reinterpret_cast<T*>(scratch_.data());
    const Tile mask{scratch_.data() + round_up(head.keys, N) * kSize, 0, kSize};
    compute_row_scores(head, reinterpret_cast<const T*>(head.query.at(row, 0)), scores, keys);
    if (head.mask.data != nullptr) stage_mask(head, mask, head.mask.from(row, 0), 1, keys);
    const T total = compute_row_weights(head, row, scores, mask.data, keys);
    MatrixProduct<T>{head.out.from(row, 0),
                     {scratch_.data(), 0, kSize},
                     head.value,
                     1,
                     head.width,
                     keys,
                     compute_reciprocal(lane::Vec<T, 1>(total)).raw,
                     false}
        .run_panels();
  }

 private:
  /// A vector of queries, of which `count` are valid, and a block of keys.
  struct Strip {
    Tile scores;
    const std::byte* mask;
    Tile sums;
    std::int64_t query, key, keys;
    int count;
  };

  template <class U>
  static U compute_reciprocal(U total) {
    return lane::select(total == 0, 0, 1 / total);
  }
  /// Returns the value to subtract from the scores: `max_score`, or 0 if all scores so far are masked.
  static V get_softmax_shift(V max_score) { return lane::select(max_score == -V::infinity(), 0, max_score); }

  static void stage_mask(const AttentionHead<T>& head, Tile to, Tile from, std::int64_t rows, std::int64_t columns) {
    if (head.has_bool_mask) return copy_tile<1>({to.data, to.row_stride, 1}, from, rows, columns);
    copy_tile<kSize>(to, from, rows, columns);
  }

  TENSOR_INLINE static V apply_mask(const AttentionHead<T>& head, V scores, const std::byte* mask, int count) {
    return head.has_bool_mask ? lane::select(lane::load<bool, N>(mask, count), scores, -V::infinity())
                              : scores + lane::load<T, N>(mask, count);
  }

  static void scale_rows(Tile rows, std::int64_t count, V factor) {
    for (std::int64_t row = 0; row < count; ++row)
      lane::store<T, N>(rows.at(row, 0), lane::load<T, N>(rows.at(row, 0)) * factor);
  }

  /// Converts the scores of `strip` to weights, updates `max_score` and `total`, and rescales the earlier sums.
  __attribute__((flatten, noinline)) static void update_softmax(const AttentionHead<T>& head, const Strip strip,
                                                                V& max_score, V& total) {
    const auto update = [&](std::int64_t first, const auto& f) {
      for (std::int64_t k = first; k < strip.keys; ++k)
        lane::store<T, N>(strip.scores.at(k, 0), f(lane::load<T, N>(strip.scores.at(k, 0)), k));
    };
    if (head.mask.data != nullptr)
      update(0, [&](V x, std::int64_t k) {
        return apply_mask(head, x, strip.mask + k * strip.scores.row_stride, strip.count);
      });
    if (head.is_causal) {
      update(max_int64(0, strip.query + 1 - strip.key), [&](V x, std::int64_t k) {
        return lane::select_first_lanes(-V::infinity(), static_cast<int>(strip.key + k - strip.query), x);
      });
    }
    // A NaN that this maximum drops still propagates through `total`.
    V even = max_score, odd = max_score;
    for (std::int64_t k = 0; k < strip.keys; k += 2) {
      even = lane::max_lanes(lane::load<T, N>(strip.scores.at(k, 0)), even);
      odd = lane::max_lanes(lane::load<T, N>(strip.scores.at(min_int64(k + 1, strip.keys - 1), 0)), odd);
    }
    const V new_max = lane::max_lanes(even, odd), shift = get_softmax_shift(new_max),
            decay = compute_weight(max_score - shift);
    V sum = 0;
    update(0, [&](V x, std::int64_t /*k*/) {
      const V weight = compute_weight(x - shift);
      sum += weight;
      return weight;
    });
    if (strip.key != 0 && lane::any(new_max != max_score)) scale_rows(strip.sums, head.width, decay);
    max_score = new_max;
    total = total * decay + sum;
    if (head.dropout == 0) return;
    const auto flat_indices = lane::iota<N>() * head.keys + (head.get_weight_index(strip.query) + strip.key);
    update(0,
           [&](V x, std::int64_t k) { return drop_attention_weights(x, flat_indices + k, head.dropout, head.stream); });
  }

  /// Returns exp(`x`), flushed to 0 near underflow. The largest weight is 1, so such weights are negligible, and
  /// subnormals would slow the matmul.
  TENSOR_INLINE static V compute_weight(V x) {
    constexpr T kNegligible = sizeof(T) == 4 ? -80 : -700;
    return lane::select(x < kNegligible, 0, lane::exp(lane::max_lanes(V(kNegligible), x)));
  }

  __attribute__((flatten, noinline)) static void compute_row_scores(const AttentionHead<T> head, const T* query,
                                                                    T* scores, std::int64_t keys) {
    for (std::int64_t k = 0; k < keys; ++k) {
      const T* const key = reinterpret_cast<const T*>(head.key.at(k, 0));
      scores[k] = lane::reduce_sum(
          lane::sum_chunks<V>(head.depth, [&](auto chunk) { return chunk.load(query) * chunk.load(key); }));
    }
  }

  /// Converts `scores` to unnormalized weights in place, and returns their sum before dropout.
  __attribute__((flatten, noinline)) static T compute_row_weights(const AttentionHead<T>& head, std::int64_t row,
                                                                  T* scores, const std::byte* mask, std::int64_t keys) {
    V max_score = -V::infinity(), total = 0;
    for (std::int64_t k = 0; k < keys; k += N) {
      const int count = static_cast<int>(min_int64(N, keys - k));
      V x = lane::load<T, N>(scores + k, count) * head.scale;
      if (head.mask.data != nullptr) x = apply_mask(head, x, mask + k * (head.has_bool_mask ? 1 : kSize), count);
      x = lane::select_first_lanes(x, count, -V::infinity());
      max_score = lane::max_lanes(x, max_score);
      lane::store<T, N>(scores + k, x);
    }
    const V shift = get_softmax_shift(lane::reduce_max(max_score));
    for (std::int64_t k = 0; k < keys; k += N) {
      V weight = compute_weight(lane::load<T, N>(scores + k) - shift);
      total += weight;
      if (head.dropout != 0)
        weight = drop_attention_weights(weight, lane::iota<N>() + (head.get_weight_index(row) + k), head.dropout,
                                        head.stream);
      lane::store<T, N>(scores + k, weight);
    }
    return lane::reduce_sum(total);
  }

  Scratch scratch_;
};
#endif

template <class T>
TENSOR_OUTLINE void run_attention([[maybe_unused]] const Attention<T>& job) {
#ifndef __CUDA_ARCH__
  const AttentionHead<T> first{get_first_matrix_tile(job.out),
                               get_first_matrix_tile(job.query),
                               get_first_matrix_tile(job.key),
                               get_first_matrix_tile(job.value),
                               job.mask != nullptr ? get_first_matrix_tile(*job.mask) : Tile{},
                               get_row_count(job.out),
                               get_row_count(job.key),
                               get_column_count(job.key),
                               get_column_count(job.out),
                               0,
                               job.mask != nullptr && job.mask->element_size == 1,
                               job.is_causal,
                               job.scale,
                               job.dropout,
                               job.stream};
  Loops batch(5);
  push_batch_loops(batch, job.out, {&job.out, &job.query, &job.key, &job.value, job.mask});
  const bool by_rows = AttentionWorker<T>::uses_row_kernel(first);
  const std::int64_t step = by_rows ? 1 : AttentionWorker<T>::kQueries, blocks = ceil_div(first.queries, step);
  const std::int64_t tasks = batch.count_iterations_from(0) * blocks;
  const double work = static_cast<double>(tasks * max_int64(min_int64(step, first.queries), 4)) *
                      static_cast<double>(first.keys) * static_cast<double>(first.depth + first.width + 32);
  parallel_for(tasks, choose_thread_count(estimate_matmul_cycles<T>(work)), [&](std::int64_t begin, std::int64_t end) {
    for (AttentionWorker<T> worker(first); begin < end; ++begin) {
      AttentionHead<T> head = first;
      head.index = begin / blocks;
      const LoopNestIterator batch_position(batch, 0, head.index);
      for (int k = 0; Tile* tile : {&head.out, &head.query, &head.key, &head.value, &head.mask})
        tile->data += batch_position.offsets[k++];
      // Early and late blocks alternate to balance the load, since with a causal mask the late ones have more keys.
      const std::int64_t task_index = begin % blocks,
                         block = task_index % 2 == 0 ? task_index / 2 : blocks - 1 - task_index / 2;
      by_rows ? worker.run_row(head, block) : worker.run_block(head, block * step);
    }
  });
#endif
}

}  // namespace tensor::detail::inline TENSOR_ISA
