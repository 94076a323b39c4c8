// Kernels that scatter the entries of a sparse matrix by column: transposition, and matmul with the transpose.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tensor/cpu/parallel.hpp"
#include "tensor/cpu/scratch.hpp"
#include "tensor/cpu/source.hpp"
#include "tensor/lane/horizontal.hpp"
#include "tensor/plan/sparse.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns the first row of `partition`. Partitions are ranges of whole rows with about equal entry counts.
template <class T, class I>
std::int64_t get_partition_first_row(const CompressedRows<T, I>& a, std::int64_t partition,
                                     std::int64_t partition_count) {
  return std::lower_bound(a.offsets, a.offsets + a.rows, ceil_div(a.entries, partition_count) * partition) - a.offsets;
}

template <class T, class I>
std::pair<std::int64_t, std::int64_t> get_partition_entries(const CompressedRows<T, I>& a, std::int64_t partition,
                                                            std::int64_t partition_count) {
  return {a.offsets[get_partition_first_row(a, partition, partition_count)],
          a.offsets[get_partition_first_row(a, partition + 1, partition_count)]};
}

/// Calls `f(row, entry index)` for each entry of `partition`.
template <class T, class I, class F>
TENSOR_INLINE void for_each_entry(const CompressedRows<T, I> a, std::int64_t partition, std::int64_t partition_count,
                                  const F& f) {
  const std::int64_t last = get_partition_first_row(a, partition + 1, partition_count);
  for (std::int64_t row = get_partition_first_row(a, partition, partition_count), k = a.offsets[row]; row < last;
       ++row) {
    for (const std::int64_t end = a.offsets[row + 1]; k < end; ++k) f(row, k);
  }
}

/// A COO matrix with its entries in any order. `indices` holds the column indices.
template <class T>
struct CooEntries {
  const std::int64_t *row_indices, *indices;
  const T* values;
  std::int64_t rows, columns, entries;
};

template <class T>
std::pair<std::int64_t, std::int64_t> get_partition_entries(const CooEntries<T>& a, std::int64_t partition,
                                                            std::int64_t partition_count) {
  return {ceil_div(a.entries, partition_count) * partition,
          min_int64(a.entries, ceil_div(a.entries, partition_count) * (partition + 1))};
}

template <class T, class F>
TENSOR_INLINE void for_each_entry(const CooEntries<T> a, std::int64_t partition, std::int64_t partition_count,
                                  const F& f) {
  for (auto [k, end] = get_partition_entries(a, partition, partition_count); k < end; ++k) f(a.row_indices[k], k);
}

/// Writes the transpose of the CSR or COO matrix `from` to the preallocated `to`, by a stable counting sort by column.
template <class Matrix, class T, class I>
void transpose_rows(const Matrix from, const CompressedRows<T, I> to) {
  const std::int64_t columns = from.columns;
  // Partitions write to the same cache lines, so threads help only for a matrix that exceeds a core's cache.
  const int threads = choose_thread_count(from.entries / 16);
  // Each partition has its own histogram. Together they must not use more memory than the entries.
  const std::int64_t partition_count = min_int64(threads, max_int64(1, from.entries / max_int64(columns, 1)));
  Scratch scratch(partition_count * columns * std::int64_t{sizeof(I)});
  I* const write_offsets = reinterpret_cast<I*>(scratch.data());
  parallel_for(partition_count, threads, [=](std::int64_t partition, std::int64_t end) {
    for (; partition < end; ++partition) {
      I* const counts = write_offsets + partition * columns;
      std::fill_n(counts, columns, 0);
      const auto [first, last] = get_partition_entries(from, partition, partition_count);
      for (std::int64_t k = first; k < last; ++k) ++counts[from.indices[k]];
    }
  });
  I total = 0;
  for (std::int64_t column = 0; column < columns; ++column) {
    to.offsets[column] = total;
    for (std::int64_t partition = 0; partition < partition_count; ++partition)
      total += std::exchange(write_offsets[partition * columns + column], total);
  }
  to.offsets[columns] = total;
  parallel_for(partition_count, threads, [=](std::int64_t partition, std::int64_t end) {
    for (; partition < end; ++partition) {
      for_each_entry(from, partition, partition_count,
                     [=, next = write_offsets + partition * columns](std::int64_t row, std::int64_t k) {
                       const I output_index = next[from.indices[k]]++;
                       to.indices[output_index] = static_cast<I>(row), to.values[output_index] = from.values[k];
                     });
    }
  });
}

/// out = a.t() @ dense, with operands as in SparseProduct. The result is bitwise identical for any thread count.
template <class Matrix, class T>
void multiply_transposed([[maybe_unused]] const Matrix a, [[maybe_unused]] const T* dense, [[maybe_unused]] T* out,
                         [[maybe_unused]] std::int64_t width) {
#ifndef __CUDA_ARCH__
  constexpr int N = choose_lane_count(sizeof(T));
  const int threads = choose_thread_count(a.entries * (3 + width / 4));
  const std::int64_t size = a.columns * width;
  const auto add = [=](auto piece, T* sums, std::int64_t row, std::int64_t k) {
    T* const target = sums + a.indices[k] * width;
    piece.store(target, lane::fma(piece.load(dense + row * width), lane::load_broadcast<piece.lanes>(a.values + k),
                                  piece.load(target)));
  };
  if (width > 1) {
    // Each thread reads every entry, and applies those that fall in its range of output rows.
    return parallel_for(a.columns, threads, [=](std::int64_t begin, std::int64_t end) __attribute__((flatten)) {
      std::fill(out + begin * width, out + end * width, T(0));
      for_each_entry(a, 0, 1, [=](std::int64_t row, std::int64_t k) {
        if (static_cast<std::uint64_t>(a.indices[k] - begin) >= static_cast<std::uint64_t>(end - begin)) return;
        lane::for_each_chunk<N, 2>(width, [&](auto piece) { add(piece, out, row, k); });
      });
    });
  }
  // Each partition accumulates into its own buffer, and the buffers are then summed.
  const std::int64_t partition_count = a.entries < 2 * size || a.entries < 16384 ? 1 : a.entries < 64 * size ? 2 : 8;
  Scratch scratch((partition_count - 1) * size * std::int64_t{sizeof(T)});
  T* const partial_sums = reinterpret_cast<T*>(scratch.data());
  parallel_for(partition_count, threads, [=](std::int64_t partition, std::int64_t end) __attribute__((flatten)) {
    for (; partition < end; ++partition) {
      T* const sums = partition == 0 ? out : partial_sums + (partition - 1) * size;
      std::fill_n(sums, size, T(0));
      for_each_entry(a, partition, partition_count, [=](std::int64_t row, std::int64_t k) {
        T* const target = sums + a.indices[k];
        lane::store<T, 1>(
            target, lane::fma(lane::load<T, 1>(dense + row), lane::load<T, 1>(a.values + k), lane::load<T, 1>(target)));
      });
    }
  });
  parallel_for(size, choose_thread_count((partition_count - 1) * size / 2), [=](std::int64_t begin, std::int64_t end) {
    for (const T* partial = partial_sums + begin; partial < partial_sums + (partition_count - 1) * size;
         partial += size) {
      lane::for_each_chunk<N>(
          end - begin, [&](auto piece) { piece.store(out + begin, piece.load(out + begin) + piece.load(partial)); });
    }
  });
#endif
}

}  // namespace tensor::detail::inline TENSOR_ISA
