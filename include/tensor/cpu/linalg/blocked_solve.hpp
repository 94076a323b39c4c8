// LU, Cholesky and triangular solves on one matrix at a time. The matrix is split recursively down to diagonal blocks
// that Eigen handles, so nearly all the work is in matmuls, which run in parallel.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>

#include "tensor/cpu/linalg/batched_small_solve.hpp"
#include "tensor/cpu/linalg/product.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The steps of cpu/linalg/elimination.hpp, for column-major matrices.
template <class T>
struct BlockedSolver {
  static constexpr int N = 1;
  using Matrix = LaneMatrix<T, 1>;
  using Pivot = lane::Vec<std::int32_t, 1>;

  /// The column stride is an odd number of cache lines, so that a row's elements map to different cache sets.
  static Matrix make_matrix_view(std::byte* memory, std::int64_t rows, std::int64_t columns) {
    constexpr std::int64_t kElementsPerLine = kCacheLine / sizeof(T);
    return {reinterpret_cast<typename Matrix::V*>(memory), rows, columns, 1,
            (ceil_div(rows, kElementsPerLine) | 1) * kElementsPerLine};
  }

  static void apply_row_swaps(const Matrix& b, const Pivot* pivots, bool backwards, bool /*has_precomputed_pivots*/,
                              int threads) {
    swap_rows(b, pivots, 0, b.rows, backwards, threads);
  }

  static void factor_lu(const Matrix& a, Pivot* pivots, int threads) {
    const std::int64_t rank = min_int64(a.rows, a.columns);
    if (a.columns == rank && rank <= kMaxLeafSize / 2)
      return Dense<T>::factor_lu(get_data(a), a.column_stride, a.rows, rank, reinterpret_cast<std::int32_t*>(pivots));
    const std::int64_t half = a.columns > rank ? rank : choose_split_size(rank), trailing_size = a.columns - half;
    const Matrix left = get_submatrix(a, 0, 0, a.rows, half), right = get_submatrix(a, 0, half, a.rows, trailing_size);
    factor_lu(left, pivots, threads);
    swap_rows(right, pivots, 0, half, false, threads);
    solve_triangle(get_submatrix(a, 0, 0, half, half), get_submatrix(a, 0, half, half, trailing_size), true, true,
                   threads);
    if (half == rank) return;
    const Matrix trailing = get_submatrix(a, half, half, a.rows - half, trailing_size);
    subtract_product(trailing, get_submatrix(a, half, 0, trailing.rows, half),
                     get_submatrix(a, 0, half, half, trailing_size), threads);
    factor_lu(trailing, pivots + half, threads);
    for (std::int64_t k = half; k < rank; ++k) pivots[k] += half;
    swap_rows(left, pivots, half, rank, false, threads);
  }

  /// A failure leaves NaN on the diagonal. The upper triangle is used as workspace.
  static void factor_cholesky(const Matrix& a, int threads) {
    if (a.rows <= kMaxLeafSize) {
      if (!Dense<T>::factor_cholesky(get_data(a), a.column_stride, a.rows))
        *get_data(a) = std::numeric_limits<RealOf<T>>::quiet_NaN();
      return;
    }
    const std::int64_t half = choose_split_size(a.rows), trailing_size = a.rows - half;
    const Matrix first = get_submatrix(a, 0, 0, half, half),
                 lower_left = get_submatrix(a, half, 0, trailing_size, half),
                 upper_right = get_submatrix(a, 0, half, half, trailing_size);
    factor_cholesky(first, threads);
    copy_adjoint(upper_right, lower_left);
    solve_triangle(first, upper_right, true, false, threads);
    copy_adjoint(lower_left, upper_right);
    const std::int64_t strip_width = max_int64(2 * kMaxLeafSize, round_up(trailing_size / 4, kMaxLeafSize));
    for (std::int64_t j = 0; j < trailing_size; j += strip_width) {
      const std::int64_t width = min_int64(strip_width, trailing_size - j);
      subtract_product(get_submatrix(a, half + j, half + j, trailing_size - j, width),
                       get_submatrix(lower_left, j, 0, trailing_size - j, half),
                       get_submatrix(upper_right, 0, j, half, width), threads);
    }
    factor_cholesky(get_submatrix(a, half, half, trailing_size, trailing_size), threads);
  }

  /// `a` and `b` have the same column stride.
  static void solve_triangle(const Matrix& a, const Matrix& b, bool lower, bool unit, int threads) {
    // Columns are independent. The strips are fixed, so the result is bitwise identical for any thread count.
    constexpr std::int64_t kStripWidth = 96;
    const std::int64_t strip_count = b.columns / kStripWidth;
    if (strip_count < 2) return solve_strip(a, b, lower, unit, threads);
    parallel_for(strip_count, choose_matmul_thread_count(a, b.columns, threads),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (; begin < end; ++begin) {
                     const std::int64_t first = b.columns * begin / strip_count;
                     solve_strip(a, get_submatrix(b, 0, first, b.rows, b.columns * (begin + 1) / strip_count - first),
                                 lower, unit, 1);
                   }
                 });
  }

 private:
  static constexpr std::int64_t kMaxLeafSize = 32, kElementSize = sizeof(T);

  static std::int64_t choose_split_size(std::int64_t size) { return round_up(size / 2, 16); }
  static T* get_data(const Matrix& a) { return reinterpret_cast<T*>(a.data); }
  static Tile get_transposed_tile(const Matrix& a) {
    return {reinterpret_cast<std::byte*>(a.data), a.column_stride * kElementSize, kElementSize};
  }
  static Matrix get_submatrix(const Matrix& a, std::int64_t row, std::int64_t column, std::int64_t rows,
                              std::int64_t columns) {
    return {&a(row, column), rows, columns, 1, a.column_stride};
  }
  static int choose_matmul_thread_count(const Matrix& a, std::int64_t rhs_count, int threads) {
    return threads == 1 ? 1
                        : choose_thread_count(estimate_matmul_cycles<T>(static_cast<double>(a.rows * a.columns) *
                                                                        static_cast<double>(rhs_count)));
  }

  /// Applies the row swaps `pivots[first, last)` to `b`.
  static void swap_rows(const Matrix& b, const Pivot* pivots, std::int64_t first, std::int64_t last, bool backwards,
                        int threads) {
    parallel_for(b.columns, threads == 1 ? 1 : choose_thread_count(b.columns * (last - first)),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t j = begin; j < end; ++j) {
                     T* const column = get_data(b) + j * b.column_stride;
                     for (std::int64_t step = first; step < last; ++step) {
                       const std::int64_t k = backwards ? first + last - 1 - step : step;
                       std::swap(column[k], column[pivots[k].raw]);
                     }
                   }
                 });
  }

  static void copy_adjoint(const Matrix& to, const Matrix& from) {
    copy_tile<kElementSize>(get_transposed_tile(to), get_transposed_tile(from).transposed(), to.columns, to.rows);
    if constexpr (kIsComplex<T>) {
      for (std::int64_t j = 0; j < to.columns; ++j) {
        for (std::int64_t i = 0; i < to.rows; ++i) to(i, j).imag = -to(i, j).imag;
      }
    }
  }

  static void subtract_product(const Matrix& out, const Matrix& a, const Matrix& b, int threads) {
    MatrixProduct<T>{get_transposed_tile(out),
                     get_transposed_tile(b),
                     get_transposed_tile(a),
                     out.columns,
                     out.rows,
                     a.columns,
                     T(-1),
                     true}
        .run(choose_matmul_thread_count(a, b.columns, threads));
  }

  static void solve_strip(const Matrix& a, const Matrix& b, bool lower, bool unit, int threads) {
    if (a.rows <= kMaxLeafSize || b.columns == 1)
      return Dense<T>::solve_triangle(get_data(a), get_data(b), a.column_stride, a.rows, b.columns, lower, unit);
    const std::int64_t half = choose_split_size(a.rows), starts[] = {lower ? 0 : half, lower ? half : 0};
    const std::int64_t sizes[] = {lower ? half : a.rows - half, lower ? a.rows - half : half};
    const Matrix solved_rows = get_submatrix(b, starts[0], 0, sizes[0], b.columns),
                 unsolved_rows = get_submatrix(b, starts[1], 0, sizes[1], b.columns);
    solve_strip(get_submatrix(a, starts[0], starts[0], sizes[0], sizes[0]), solved_rows, lower, unit, threads);
    subtract_product(unsolved_rows, get_submatrix(a, starts[1], starts[0], sizes[1], sizes[0]), solved_rows, threads);
    solve_strip(get_submatrix(a, starts[1], starts[1], sizes[1], sizes[1]), unsolved_rows, lower, unit, threads);
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
