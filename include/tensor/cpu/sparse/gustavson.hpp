// Sparse-sparse matmul by Gustavson's algorithm: each row of the result is summed in a dense accumulator.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tensor/cpu/parallel.hpp"
#include "tensor/cpu/scratch.hpp"
#include "tensor/cpu/sort/quicksort.hpp"
#include "tensor/plan/sparse.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class T, class I>
class Gustavson {
 public:
  Gustavson(const CompressedRows<T, I>& a, const CompressedRows<T, I>& b) : a_(a), b_(b) {}

  /// The symbolic pass. Writes the result's row offsets to `offsets`, which has `a.rows + 1` elements.
  void compute_offsets(std::int64_t* offsets) {
    offsets[0] = 0;
    for (std::int64_t row = 0; row < a_.rows; ++row) {
      offsets[row + 1] = offsets[row] + 1;
      for (std::int64_t k = a_.offsets[row]; k < a_.offsets[row + 1]; ++k)
        offsets[row + 1] += b_.offsets[a_.indices[k] + 1] - b_.offsets[a_.indices[k]];
    }
    const std::int64_t product_count = offsets[a_.rows], partition_count = choose_thread_count(4 * product_count);
    for (std::int64_t partition = 0; partition <= partition_count; ++partition)
      bounds_.push_back(
          std::lower_bound(offsets, offsets + a_.rows, ceil_div(product_count, partition_count) * partition) - offsets);

    for_each_partition([&](SparseAccumulatorEntry* accumulator, std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        std::int64_t entry_count = 0;
        for_each_product(row, [&](I column, const T* /*left*/, const T* /*right*/) {
          entry_count += std::exchange(accumulator[column].row, static_cast<I>(row)) != row ? 1 : 0;
        });
        offsets[row + 1] = entry_count;
      }
    });
    for (std::int64_t row = 0; row < a_.rows; ++row) offsets[row + 1] += offsets[row];
  }

  /// The numeric pass. `out` has the offsets from `compute_offsets`, and capacity for its indices and values.
  void compute_entries(const CompressedRows<T, I> out) const {
    for_each_partition([&](SparseAccumulatorEntry* accumulator, std::int64_t begin, std::int64_t end) {
      Scratch scratch((b_.columns + 1) * 8);
      auto* const columns = reinterpret_cast<std::int64_t*>(scratch.data());
      for (std::int64_t row = begin; row < end; ++row) {
        std::int64_t entry_count = 0;
        for_each_product(row, [&](I column, const T* left, const T* right) {
          T* const sum = &accumulator[column].sum;
          lane::store<T, 1>(sum, lane::fma(lane::load<T, 1>(left), lane::load<T, 1>(right), lane::load<T, 1>(sum)));
          columns[entry_count] = column;
          entry_count += std::exchange(accumulator[column].row, static_cast<I>(row)) != row ? 1 : 0;
        });
        if (entry_count * 8 > b_.columns) {
          for (std::int64_t column = 0, i = 0; i < entry_count; ++column)
            columns[i] = column, i += accumulator[column].row == row;
        } else if (entry_count > 1 && a_.offsets[row + 1] - a_.offsets[row] > 1) {
          Quicksort<false>::sort({columns, nullptr}, 0, entry_count, {0, entry_count});
        }
        for (std::int64_t i = 0, k = out.offsets[row]; i < entry_count; ++i, ++k)
          out.indices[k] = static_cast<I>(columns[i]), out.values[k] = std::exchange(accumulator[columns[i]].sum, T(0));
      }
    });
  }

 private:
  /// The state of one column: the last row that contributed to it, and its sum in that row.
  struct SparseAccumulatorEntry {
    I row;
    T sum;
  };

  template <class F>
  TENSOR_INLINE void for_each_product(std::int64_t row, const F& f) const {
    const CompressedRows<T, I> a = a_, b = b_;
    for (std::int64_t k = a.offsets[row], last = a.offsets[row + 1]; k < last; ++k) {
      const T left = a.values[k];
      for (std::int64_t j = b.offsets[a.indices[k]], end = b.offsets[a.indices[k] + 1]; j < end; ++j)
        f(b.indices[j], &left, b.values + j);
    }
  }

  template <class F>
  void for_each_partition(const F& f) const {
    const std::int64_t partition_count = std::ssize(bounds_) - 1;
    parallel_for(partition_count, static_cast<int>(partition_count), [&](std::int64_t begin, std::int64_t end) {
      Scratch scratch(b_.columns * std::int64_t{sizeof(SparseAccumulatorEntry)});
      auto* const accumulator = reinterpret_cast<SparseAccumulatorEntry*>(scratch.data());
      std::fill_n(accumulator, b_.columns, SparseAccumulatorEntry{-1, T(0)});
      f(accumulator, bounds_.begin()[begin], bounds_.begin()[end]);
    });
  }

  CompressedRows<T, I> a_, b_;
  /// The first row of each thread's partition, chosen to balance the number of multiplications.
  std::vector<std::int64_t> bounds_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
