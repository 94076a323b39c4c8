// Iteration over a batch of matrices, and matrix copies.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "tensor/cpu/source.hpp"
#include "tensor/plan/linalg.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns the tile of the first matrix of `view`.
TENSOR_INLINE Tile get_first_matrix_tile(const View& view) {
  const std::int64_t* const strides = view.strides() + view.rank - 2;
  return {view.data, strides[0] * view.element_size, strides[1] * view.element_size};
}

/// Calls `f(offsets, index, count)` on runs along the innermost level that together cover matrices [begin, end).
template <class F>
TENSOR_INLINE void for_each_run(const Loops& loops, std::int64_t begin, std::int64_t end, const F& f) {
  LoopNestIterator outer(loops, 1, begin / loops.size(0));
  for (std::int64_t first = begin % loops.size(0); begin < end; first = 0, outer.advance()) {
    std::int64_t offsets[kMaxOperands];
    for (int k = 0; k < loops.operands; ++k) offsets[k] = outer.offsets[k] + first * loops.strides(0)[k];
    const std::int64_t count = min_int64(end - begin, loops.size(0) - first);
    f(offsets, begin, count);
    begin += count;
  }
}

#if defined(TENSOR_SIMD) && defined(TENSOR_AVX512)
/// As `transpose_tile`, with masked loads and stores, for at most `kSquareSide<Size>` rows and columns.
template <int Size>
TENSOR_INLINE void transpose_masked(Tile to, Tile from, int rows, int columns) {
  using namespace lane::native;
  using Line = Builtin<UnsignedOfSize<Size>>;
  transpose_square<Size>(
      [&](Line& line, int i) { line = i < columns ? (Line)load_bytes<64, Size>(from.at(0, i), rows * Size) : Line{}; },
      [&](const Line& line, int i) {
        if (i < rows) store_bytes<64, Size>(to.at(i, 0), (Bytes)line, columns * Size);
      },
      std::make_integer_sequence<int, kSquareSide<Size>>());
}

template <int Size>
__attribute__((noinline, flatten)) void transpose_small_tile(Tile to, Tile from, int rows, int columns) {
  transpose_masked<Size>(to, from, rows, columns);
}
#endif

/// As `transpose_tile`, for compile-time sizes, so that the compiler removes the unused shuffles.
template <int Size, int Rows, int Columns>
TENSOR_INLINE void transpose_fixed_size_tile(Tile to, Tile from) {
#if defined(TENSOR_SIMD) && defined(TENSOR_AVX512)
  constexpr int kSide = kSquareSide<Size>;
  for (int row = 0; row < Rows; row += kSide) {
    for (int column = 0; column < Columns; column += kSide) {
      transpose_masked<Size>(to.from(row, column), from.from(row, column),
                             static_cast<int>(min_int64(kSide, Rows - row)),
                             static_cast<int>(min_int64(kSide, Columns - column)));
    }
  }
#elif defined(TENSOR_SIMD)
  if constexpr (min_int64(Rows, Columns) >= kSquareSide<Size>)
    transpose_tile<Size>(to, from, Rows, Columns);
  else
    copy_tile<Size>(to, from, Rows, Columns);
#else
  copy_tile<Size>(to, from, Rows, Columns);
#endif
}

/// Copies a matrix in the loop order that is efficient for the layout of `to`, row-major or column-major.
template <int Size>
void copy_matrix(Tile to, Tile from, std::int64_t rows, std::int64_t columns) {
  if (columns == 1 || (to.column_stride != Size && std::abs(to.row_stride) < std::abs(to.column_stride)))
    to = to.transposed(), from = from.transposed(), std::swap(rows, columns);
#if defined(TENSOR_SIMD) && defined(TENSOR_AVX512)
  if constexpr (Size <= 8) {
    const bool is_small = max_int64(rows, columns) <= kSquareSide<Size> && rows * columns * Size > 192;
    if (is_small && to.column_stride == Size && from.row_stride == Size)
      return transpose_small_tile<Size>(to, from, static_cast<int>(rows), static_cast<int>(columns));
  }
#endif
  copy_tile<Size>(to, from, rows, columns);
}

/// Estimates the cycles for `count` multiply-adds of type T on full vectors. The result saturates at 2^50.
template <class T>
std::int64_t estimate_matmul_cycles(double count) {
  const double cycles = count * (kIsComplex<T> ? 4 : 1) / (2 * choose_lane_count(sizeof(RealOf<T>)));
  return cycles < 1e15 ? static_cast<std::int64_t>(cycles) : std::int64_t{1} << 50;
}

/// Atomically lowers `first_failure`, which threads share, to `index`.
inline void record_failure(std::int64_t& first_failure, std::int64_t index) {
  std::int64_t current = __atomic_load_n(&first_failure, __ATOMIC_RELAXED);
  while (index < current &&
         !__atomic_compare_exchange_n(&first_failure, &current, index, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA
