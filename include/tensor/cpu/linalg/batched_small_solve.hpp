// LU, Cholesky and triangular solves on small matrices, one per SIMD lane.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/cpu/linalg/product_loop.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// N matrices of one shape, interleaved so that each element is a vector of N lanes. The strides are in vectors.
template <class T, int N>
struct LaneMatrix {
  using V = lane::Lanes<T, N>;
  V* data;
  std::int64_t rows, columns, row_stride, column_stride;

  TENSOR_INLINE V& operator()(std::int64_t i, std::int64_t j) const { return data[i * row_stride + j * column_stride]; }
};

/// The steps of cpu/linalg/elimination.hpp, for row-major matrices.
template <class T>
struct BatchedSmallSolver {
  static constexpr int N = choose_lane_count(sizeof(RealOf<T>));
  /// The maximum row and column count.
  static constexpr std::int64_t kMaxSize = 16;
  using Matrix = LaneMatrix<T, N>;
  using V = typename Matrix::V;
  using Real = lane::Vec<RealOf<T>, N>;
  using Pivot = lane::Vec<std::int32_t, N>;

  static Matrix make_matrix_view(std::byte* memory, std::int64_t rows, std::int64_t columns) {
    return {reinterpret_cast<V*>(memory), rows, columns, columns, 1};
  }

  /// Swaps row `k` with each lane's row `pivot`, which is at least `first`.
  TENSOR_INLINE static void swap_pivot_row(const Matrix& a, std::int64_t k, Pivot pivot, std::int64_t first) {
    for (std::int64_t i = first; i < a.rows; ++i) {
      const typename Real::mask_type is_pivot_row = pivot == i;
      for (std::int64_t j = 0; j < a.columns; ++j) {
        V &upper = a.data[k * a.columns + j], &lower = a.data[i * a.columns + j];
        lower = lane::select(is_pivot_row, std::exchange(upper, lane::select(is_pivot_row, lower, upper)), lower);
      }
    }
  }

  static void apply_row_swaps(const Matrix b, const Pivot* pivots, bool backwards, bool has_precomputed_pivots,
                              int /*threads*/) {
    for (std::int64_t step = 0; step < b.rows; ++step) {
      const std::int64_t k = backwards ? b.rows - 1 - step : step;
      swap_pivot_row(b, k, pivots[k], has_precomputed_pivots ? 0 : k + 1);
    }
  }

  static void factor_lu(const Matrix a, Pivot* pivots, int /*threads*/) {
    for (std::int64_t k = 0; k < min_int64(a.rows, a.columns); ++k) {
      Real max_magnitude = get_pivot_magnitude(a(k, k));
      Pivot pivot = k;
      for (std::int64_t i = k + 1; i < a.rows; ++i) {
        const Real magnitude = get_pivot_magnitude(a(i, k));
        pivot = lane::select(magnitude > max_magnitude, i, pivot);
        max_magnitude = lane::max_lanes(magnitude, max_magnitude);
      }
      swap_pivot_row(a, k, pivots[k] = pivot, k + 1);
      const V divisor = lane::select(max_magnitude == 0, V(1), a(k, k));
      for (std::int64_t i = k + 1; i < a.rows; ++i) subtract_row(a, i, k, a(i, k) = a(i, k) / divisor, k + 1);
    }
  }

  /// A pivot that is not positive leaves NaN or 0 on the diagonal.
  static void factor_cholesky(const Matrix a, int /*threads*/) {
    for (std::int64_t i = 0; i < a.rows; ++i) {
      for (std::int64_t j = 0; j <= i; ++j) {
        V remainder = a(i, j);
        for (std::int64_t k = 0; k < j; ++k) {
          V other = a(j, k);
          if constexpr (kIsComplex<T>) other.imag = -other.imag;
          remainder = multiply_add(-a(i, k), other, remainder);
        }
        a(i, j) = j == i ? V(lane::sqrt(get_real_part(remainder))) : remainder / a(j, j);
      }
    }
  }

  static void solve_triangle(const Matrix a, const Matrix b, bool lower, bool unit, int /*threads*/) {
    for (std::int64_t step = 0; step < b.rows; ++step) {
      const std::int64_t i = lower ? step : b.rows - 1 - step, first = lower ? 0 : i + 1;
      for (std::int64_t j = 0; j < b.columns; ++j) {
        V remainder = b(i, j);
        for (std::int64_t k = first; k < first + step; ++k) remainder = multiply_add(-a(i, k), b(k, j), remainder);
        b(i, j) = unit ? remainder : remainder / a(i, i);
      }
    }
  }

 private:
  TENSOR_INLINE static void subtract_row(const Matrix& a, std::int64_t i, std::int64_t k, V factor,
                                         std::int64_t first) {
    for (std::int64_t j = first; j < a.columns; ++j) a(i, j) = multiply_add(-factor, a(k, j), a(i, j));
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
