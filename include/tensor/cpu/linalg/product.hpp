// The CPU matmul engine. Large matmuls are partitioned among threads and run on Eigen. Small, skinny, batched and
// integer ones run on cpu/linalg/product_loop.hpp. Both accept strided operands.
#pragma once

#include <cstdint>
#include <cstring>

#include "tensor/cpu/linalg/dense.hpp"
#include "tensor/cpu/linalg/product_loop.hpp"
#include "tensor/cpu/scratch.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// One matmul of two matrices, whose result has contiguous rows.
template <class T>
struct MatrixProduct {
  using Inner = ProductLoops<T>;
  static constexpr std::int64_t kSize = sizeof(T);
  /// The row counts of a panel of `b`, which fits in L1, and of a block of `a`, which fits in L2.
  static constexpr std::int64_t kDepth = 128, kRows = 384;

  Tile out, a, b;
  std::int64_t rows, columns, depth;
  T alpha;
  bool accumulates;

  MatrixProduct get_subproduct(std::int64_t row, std::int64_t row_end, std::int64_t column,
                               std::int64_t column_end) const {
    return {out.from(row, column),
            a.from(row, 0),
            b.from(0, column),
            row_end - row,
            column_end - column,
            depth,
            alpha,
            accumulates};
  }
  /// Counts at least 4 rows, since with fewer the time is bound by loading `b`.
  double count_multiply_adds() const {
    return static_cast<double>(max_int64(rows, 4)) * static_cast<double>(round_up(columns, Inner::N)) *
           static_cast<double>(depth);
  }

  bool can_read_b_in_place(std::int64_t width) const {
    return (b.column_stride == kSize || columns == 1) &&
           (uses_masked_loads(ceil_div(width, Inner::N)) || width % Inner::get_lane_count(width) == 0);
  }
  bool is_one_panel() const { return columns <= Inner::kColumns && depth <= kDepth && can_read_b_in_place(columns); }
  /// Below 512 in any dimension, Eigen's packing of both operands costs more than it gains.
  bool should_use_eigen() const { return !kIsInteger<T> && min_int64(min_int64(rows, columns), depth) >= 512; }

  /// Runs the entire matmul on the calling thread, with the microkernels of `ProductLoops`.
  TENSOR_INLINE void run_on_microkernels() const { is_one_panel() ? run_panel() : run_panels(); }

  /// Requires `columns` <= `Inner::kColumns`.
  TENSOR_INLINE void run_panel() const {
    const std::int64_t height = Inner::get_max_rows(columns), full_tile_count = height == 8 ? rows / 8 : rows / 6,
                       tail_rows = rows - full_tile_count * height;
    ProductTiles<T> tiles{
        out, a,     b,          height, columns, depth, full_tile_count, height * out.row_stride, height * a.row_stride,
        0,   alpha, accumulates};
    if (full_tile_count > 0) Inner::choose(height, columns)(tiles);
    if (tail_rows == 0) return;
    tiles.out.data = out.at(rows - tail_rows, 0);
    tiles.a.data = a.at(rows - tail_rows, 0);
    tiles.rows = tail_rows;
    tiles.repeats = 1;
    Inner::choose(tail_rows, columns)(tiles);
  }

  TENSOR_OUTLINE void run_panels() const {
    alignas(kCacheLine) std::byte packed[kDepth * Inner::kColumns * kSize];
    for (std::int64_t row = 0; row < rows; row += kRows) {
      for (std::int64_t first = 0; first < depth; first += kDepth) {
        for (std::int64_t column = 0; column < columns; column += Inner::kColumns) {
          MatrixProduct panel =
              get_subproduct(row, min_int64(rows, row + kRows), column, min_int64(columns, column + Inner::kColumns));
          panel.a.data = panel.a.at(0, first);
          panel.b.data = panel.b.at(first, 0);
          panel.depth = min_int64(kDepth, depth - first);
          panel.accumulates = accumulates || first > 0;
          // Rows of `b` with a large stride would evict each other from L1.
          if (!can_read_b_in_place(panel.columns) || (panel.rows >= 48 && columns > 2 * Inner::kColumns)) {
            const Tile copy{packed, round_up(panel.columns, Inner::N) * kSize, kSize};
            if (!uses_masked_loads(Inner::kVectors) && panel.columns % Inner::N != 0)
              std::memset(packed, 0, static_cast<std::size_t>(panel.depth * copy.row_stride));
            copy_tile<kSize>(copy, panel.b, panel.depth, panel.columns);
            panel.b = copy;
          }
          panel.run_panel();
        }
      }
    }
  }

  void run_on_eigen() const {
    if constexpr (!kIsInteger<T>) {
      const auto to_strided_matrix = [](Tile tile) {
        return StridedMatrix<T>{reinterpret_cast<T*>(tile.data), tile.row_stride / kSize, tile.column_stride / kSize};
      };
      Dense<T>::multiply(to_strided_matrix(out), to_strided_matrix(a), to_strided_matrix(b), rows, columns, depth,
                         alpha, accumulates);
    }
  }

  /// Eigen requires contiguous rows or columns, in increasing order. If `operand` has neither, runs the matmul on a
  /// contiguous copy of it and returns true. Otherwise does nothing and returns false.
  bool try_run_on_copy(Tile MatrixProduct::* operand, std::int64_t height, std::int64_t width, int threads) const {
    const Tile source = this->*operand;
    if (source.column_stride == kSize ? source.row_stride >= width * kSize
                                      : source.row_stride == kSize && source.column_stride >= height * kSize)
      return false;
    Scratch memory(height * width * kSize);
    MatrixProduct copied = *this;
    copy_tile<kSize>(copied.*operand = {memory.data(), width * kSize, kSize}, source, height, width);
    copied.run(threads);
    return true;
  }

  TENSOR_OUTLINE void run(int threads) const {
    constexpr std::int64_t kMinSplitDepth = 8192, kMaxSplitResultCount = 4096;
    if (depth >= kMinSplitDepth && rows * columns <= kMaxSplitResultCount) return run_split_k(threads);
    const bool uses_eigen = should_use_eigen();
    if (uses_eigen && (try_run_on_copy(&MatrixProduct::a, rows, depth, threads) ||
                       try_run_on_copy(&MatrixProduct::b, depth, columns, threads)))
      return;
    // Splitting at multiples of these keeps each element at the same position within a microkernel's tile.
    constexpr std::int64_t kRowUnit = 24;
    const std::int64_t column_unit = uses_eigen ? 48 : Inner::kColumns;
    const std::int64_t row_units = ceil_div(rows, kRowUnit), column_units = ceil_div(columns, column_unit);
    // Choose the thread grid whose largest block has the lowest cost of arithmetic and loads.
    std::int64_t grid_rows = 1, min_cost = INT64_MAX;
    for (std::int64_t candidate = 1; candidate <= threads; ++candidate) {
      const std::int64_t height = min_int64(rows, ceil_div(row_units, candidate) * kRowUnit);
      const std::int64_t width = min_int64(columns, ceil_div(column_units, threads / candidate) * column_unit);
      if (const std::int64_t cost = (height + 16) * (width + 16); cost <= min_cost)
        min_cost = cost, grid_rows = candidate;
    }
    const std::int64_t grid_columns = threads / grid_rows;
    parallel_for(grid_rows * grid_columns, threads, [=, product = *this](std::int64_t begin, std::int64_t end) {
      for (; begin < end; ++begin) {
        const auto get_row_begin = [&](std::int64_t i) {
          return min_int64(product.rows, row_units * i / grid_rows * kRowUnit);
        };
        const auto get_column_begin = [&](std::int64_t j) {
          return min_int64(product.columns, column_units * j / grid_columns * column_unit);
        };
        const std::int64_t i = begin / grid_columns, j = begin % grid_columns;
        const MatrixProduct block = product.get_subproduct(get_row_begin(i), get_row_begin(i + 1), get_column_begin(j),
                                                           get_column_begin(j + 1));
        if (block.rows > 0 && block.columns > 0) uses_eigen ? block.run_on_eigen() : block.run_on_microkernels();
      }
    });
  }

  /// Split-K, for a small result and a large `depth`: threads multiply fixed ranges of `depth`, and the partial results
  /// are summed.
  void run_split_k(int threads) const {
    constexpr std::int64_t kSplitCount = 32;
    const std::int64_t part_bytes = round_up(rows * columns * kSize, kCacheLine);
    Scratch sums(kSplitCount * part_bytes);
    parallel_for(kSplitCount, threads, [&](std::int64_t begin, std::int64_t end) {
      for (; begin < end; ++begin) {
        const std::int64_t first = depth * begin / kSplitCount, count = depth * (begin + 1) / kSplitCount - first;
        MatrixProduct{{sums.data() + begin * part_bytes, columns * kSize, kSize},
                      a.from(0, first),
                      b.from(first, 0),
                      rows,
                      columns,
                      count,
                      T(1),
                      false}
            .run_panels();
      }
    });
    T one(1);
    const Tile ones{reinterpret_cast<std::byte*>(&one), 0, 0};
    for (std::int64_t row = 0; row < rows; ++row)
      MatrixProduct{out.from(row, 0),
                    ones,
                    {sums.data() + row * columns * kSize, part_bytes, kSize},
                    1,
                    columns,
                    kSplitCount,
                    alpha,
                    accumulates}
          .run_panels();
  }
};

/// `batch` has the strides of `out`, `a` and `b`.
template <class T>
TENSOR_OUTLINE void run_products(MatrixProduct<T> first, Loops& batch) {
  const std::int64_t* const steps = batch.strides(0);
  // Matrices whose rows are consecutive in memory, and which share `b`, merge into one matmul.
  if (steps[2] == 0 && steps[0] == first.rows * first.out.row_stride && steps[1] == first.rows * first.a.row_stride)
    first.rows *= std::exchange(batch.size(0), 1);
  const std::int64_t count = batch.count_iterations_from(0);
  constexpr std::int64_t kCyclesPerMatrix = 20;
  const std::int64_t matrix_cycles = estimate_matmul_cycles<T>(first.count_multiply_adds());
  const int threads = choose_thread_count(min_int64(matrix_cycles + kCyclesPerMatrix, std::int64_t{1} << 30) *
                                          min_int64(count, std::int64_t{1} << 30));
  const bool is_batch_parallel = count >= 8 * threads || count % threads == 0;
  const bool is_one_tile = first.is_one_panel() && first.rows <= ProductLoops<T>::get_max_rows(first.columns);
  parallel_for(count, is_batch_parallel ? threads : 1, [&](std::int64_t begin, std::int64_t end) {
    for_each_run(batch, begin, end, [&](const std::int64_t* offsets, std::int64_t /*index*/, std::int64_t run_length) {
      MatrixProduct<T> p = first;
      p.out.data += offsets[0], p.a.data += offsets[1], p.b.data += offsets[2];
      if (is_one_tile) {
        return ProductLoops<T>::choose(p.rows, p.columns)({p.out, p.a, p.b, p.rows, p.columns, p.depth, run_length,
                                                           steps[0], steps[1], steps[2], p.alpha, p.accumulates});
      }
      for (; run_length > 0; --run_length, p.out.data += steps[0], p.a.data += steps[1], p.b.data += steps[2]) {
        if (p.depth <= p.kDepth && matrix_cycles < kMinParallelCycles)
          p.run_on_microkernels();
        else
          p.run(is_batch_parallel ? 1 : choose_thread_count(matrix_cycles));
      }
    });
  });
}

template <class T>
TENSOR_OUTLINE void run_product(const MatmulJob<T>& job) {
  MatrixProduct<T> p{get_first_matrix_tile(job.out),
                     get_first_matrix_tile(job.a),
                     get_first_matrix_tile(job.b),
                     get_row_count(job.out),
                     get_column_count(job.out),
                     get_column_count(job.a),
                     job.alpha,
                     job.accumulates};
  const bool is_transposed = p.out.column_stride != p.kSize && p.columns > 1;
  if (is_transposed)
    p = {p.out.transposed(), p.b.transposed(), p.a.transposed(), p.columns, p.rows, p.depth, p.alpha, p.accumulates};
  if (job.out.rank == 2) {
    const std::int64_t cycles = estimate_matmul_cycles<T>(p.count_multiply_adds());
    return p.depth <= p.kDepth && cycles < kMinParallelCycles ? p.run_on_microkernels()
                                                              : p.run(choose_thread_count(cycles));
  }
  Loops batch(3);
  push_batch_loops(batch, job.out, {&job.out, is_transposed ? &job.b : &job.a, is_transposed ? &job.a : &job.b});
  run_products(p, batch);
}

}  // namespace tensor::detail::inline TENSOR_ISA
