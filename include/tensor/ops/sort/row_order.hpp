// The stable lexicographic order of a matrix's rows.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/lane/horizontal.hpp"
#include "tensor/ops/sort/sorting.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// One pass of a merge sort on the row indices of a contiguous matrix. `order` consists of sorted runs of `run_length`.
/// Each index finds its position in `merged` by a binary search in the neighboring run.
template <class T>
struct MergeRowRuns {
  const T* rows;
  const std::int64_t* order;
  std::int64_t* merged;
  std::int64_t row_count, column_count, run_length;

  template <int N, class ThreadGroup>
  TENSOR_HOST_DEVICE void apply(std::int64_t position, const ThreadGroup& group) const {
    const std::int64_t run = position / run_length, other_begin = (run ^ 1) * run_length;
    std::int64_t low = other_begin, high = low + run_length < row_count ? low + run_length : row_count;
    while (low < high) {
      const std::int64_t middle = (low + high) / 2;
      const int sign = compare_rows<N>(order[middle], order[position], group);
      // Of equal rows, those of the earlier run come first.
      if (sign < 0 || (sign == 0 && run % 2 == 1))
        low = middle + 1;
      else
        high = middle;
    }
    if (group.thread_rank == 0) merged[position - run % 2 * run_length + (low - other_begin)] = order[position];
  }

 private:
  /// Returns -1, 0 or 1 as row `a` sorts before, equal to or after row `b`. It stops at the first difference.
  template <int N, class ThreadGroup>
  TENSOR_LANE int compare_rows(std::int64_t a, std::int64_t b, const ThreadGroup& group) const {
    using Score = lane::Vec<std::conditional_t<sizeof(T) == 8, double, float>, N>;
    const int chunk_size = N * group.size;
    for (std::int64_t chunk_begin = 0; chunk_begin < column_count; chunk_begin += chunk_size) {
      const std::int64_t first = chunk_begin + group.thread_rank, remaining = column_count - first;
      // An earlier difference has a higher score, which is odd if `a` has the greater key.
      typename Score::value_type score = 0;
      if (remaining > 0) {
        const lane::VectorChunk<N> chunk{first, remaining < N ? static_cast<int>(remaining) : N};
        const auto a_keys = to_sort_key<T, N>(chunk.load(rows + a * column_count));
        const auto b_keys = to_sort_key<T, N>(chunk.load(rows + b * column_count));
        if (lane::any(a_keys != b_keys)) {
          const Score priority = (Score(chunk_size - group.thread_rank) - lane::make_lane_indices<Score>()) * 2;
          const Score scores = lane::select(a_keys == b_keys, 0, lane::select(a_keys > b_keys, priority + 1, priority));
          score = lane::reduce_max(lane::select_first_lanes(scores, chunk.count, 0));
        }
      }
      if (const auto max_score = static_cast<int>(group.reduce_max(score)); max_score != 0)
        return max_score % 2 == 1 ? 1 : -1;
    }
    return 0;
  }
};

/// Returns the row indices of `matrix` in lexicographic order.
template <class X>
auto argsort_rows(const X& matrix, std::string_view op_name) {
  const std::int64_t row_count = matrix.size(0), column_count = matrix.size(1);
  auto order = arange(row_count, matrix.device());
  // A stable sort per column is faster than the log²(row_count) / 2 comparisons per row of the merge sort.
  const auto pass_count = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(row_count)));
  if (column_count <= pass_count * pass_count / 4) {
    for (std::int64_t column = column_count; column-- > 0;)
      order = take(order, argsort(take(select(matrix, 1, column), order)));
    return order;
  }
  using T = ValueOf<X>;
  const auto rows = contiguous(matrix);
  auto merged = empty_like(order);
  for (std::int64_t run_length = 1; run_length < row_count; run_length *= 2) {
    const MergeRowRuns<T> job{rows.data_ptr(), order.data_ptr(), merged.data_ptr(),
                              row_count,       column_count,     run_length};
    Engine<BackendOf<X>>::template for_each_row<SortKey<T>>(row_count, 20 * pass_count + column_count / 8, job,
                                                            TensorAccessList{op_name, {merged}, {rows, order}});
    std::swap(order, merged);
  }
  return order;
}

}  // namespace tensor::detail::inline TENSOR_ISA
