// The matmul microkernels: each keeps a tile of a few rows by a few vectors of the result in registers. Each element is
// one chain of multiply-adds along the inner dimension, so every microkernel computes a bitwise identical value.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/cpu/linalg/batch.hpp"
#include "tensor/lane/horizontal.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// `repeats` tiles of one shape. The rows of `b` and `out` are contiguous.
template <class T>
struct ProductTiles {
  Tile out, a, b;
  std::int64_t rows, columns, depth;
  std::int64_t repeats, out_step, a_step, b_step;
  T alpha;
  bool accumulates;

  /// `kIsPadded`: the rows of `b` are padded to full vectors. `kHasLanes`: `a` holds a vector for each vector of `b`,
  /// instead of one scalar to broadcast.
  static constexpr bool kIsPadded = false, kHasLanes = false;

  TENSOR_INLINE std::int64_t get_a_row_offset(std::int64_t row) const { return row * a.row_stride; }
  TENSOR_INLINE const std::byte* get_a_column(std::int64_t k) const { return a.data + k * a.column_stride; }
  TENSOR_INLINE const std::byte* get_b_row(std::int64_t k) const { return b.data + k * b.row_stride; }
  TENSOR_INLINE const std::byte* get_addend_row(std::int64_t row) const { return out.at(row, 0); }
  TENSOR_INLINE void advance() { out.data += out_step, a.data += a_step, b.data += b_step; }
};

/// Returns whether a tile that is `vector_count` vectors wide masks its last load. If not, a row of `b` must be padded
/// to full vectors. On AVX2 a masked load occupies an arithmetic port, which only the narrowest tiles have free.
constexpr bool uses_masked_loads([[maybe_unused]] std::int64_t vector_count) {
#ifdef __AVX2__
  if (vector_count == 1) return true;
#endif
  return lane::kRegisterBytes == 64 || lane::kRegisterBytes == 0;
}

#ifndef __CUDA_ARCH__
template <class T, int N, class Tiles, int... Row, int... Vector, int... Cell>
TENSOR_INLINE void multiply_tiles(Tiles p, std::integer_sequence<int, Row...>, std::integer_sequence<int, Vector...>,
                                  std::integer_sequence<int, Cell...>) {
  using V = lane::Lanes<T, N>;
  constexpr int kVectors = sizeof...(Vector), kBytes = N * sizeof(T);
  constexpr bool kMasks = uses_masked_loads(kVectors) && !Tiles::kIsPadded;
  const int tail_count = static_cast<int>(p.columns) - (kVectors - 1) * N;
  for (; p.repeats > 0; --p.repeats, p.advance()) {
    // Row indices are clamped to the last row.
    const std::int64_t offsets[] = {p.get_a_row_offset(min_int64(Row, p.rows - 1))...};
    V sums[] = {(static_cast<void>(Cell), V(0))...};
    for (std::int64_t k = 0; k < p.depth; ++k) {
      const std::byte *const a = p.get_a_column(k), *const b = p.get_b_row(k);
      // With at most 4 rows, `b` streams from memory, in strips that the hardware prefetcher does not predict.
      if constexpr (sizeof...(Row) <= 4 && kVectors > 1 && !Tiles::kIsPadded)
        (__builtin_prefetch(b + (kVectors + Vector) * kBytes, 0, 2), ...);
      const V b_vectors[] = {
          lane::load<T, N>(b + Vector * kBytes, kMasks && Vector == kVectors - 1 ? tail_count : N)...};
      const auto add_row = [&](const std::byte* factors, V* row) {
        if constexpr (Tiles::kHasLanes) {
          ((row[Vector] = multiply_add(lane::load<T, N>(factors + Vector * kBytes), b_vectors[Vector], row[Vector])),
           ...);
        } else {
          const V factor = lane::load_broadcast<N>(reinterpret_cast<const T*>(factors));
          ((row[Vector] = multiply_add(factor, b_vectors[Vector], row[Vector])), ...);
        }
      };
      (add_row(a + offsets[Row], sums + Row * kVectors), ...);
    }
    const auto store = [&](V sum, int row, int vector) {
      if (row >= p.rows) return;
      const int count = vector == kVectors - 1 ? tail_count : N;
      if (p.accumulates) sum = sum + lane::load<T, N>(p.get_addend_row(row) + vector * kBytes, count);
      lane::store<T, N>(p.out.at(row, 0) + vector * kBytes, sum, count);
    };
    if (p.alpha != T(1)) ((sums[Cell] = sums[Cell] * lane::load_broadcast<N>(&p.alpha)), ...);
    (store(sums[Cell], Cell / kVectors, Cell % kVectors), ...);
  }
}
#endif

/// Selects the microkernel for a tile shape. `Tiles` provides the addresses of the operands.
template <class T, class Tiles = ProductTiles<T>>
struct ProductLoops {
  static constexpr int N = choose_lane_count(sizeof(RealOf<T>));
  /// The width of the widest tile. The accumulators use 24 of 32 registers, or 12 of 16.
  static constexpr int kVectors = (lane::kRegisterBytes == 64 ? 4 : 2) / (kIsComplex<T> ? 2 : 1),
                       kColumns = kVectors * N;
  using Loop = void (*)(const Tiles&);

  static constexpr int get_max_rows(std::int64_t columns) { return 2 * round_up(columns, N) <= kColumns ? 8 : 6; }

  /// Returns the lane count of the narrowest microkernel that covers `columns`.
  static constexpr int get_lane_count(std::int64_t columns) {
    return kIsComplex<T> || Tiles::kIsPadded || 2 * columns > N ? N : 4 * columns > N || N < 16 ? N / 2 : N / 4;
  }

  template <int Vectors = kVectors>
  static Loop choose(std::int64_t rows, std::int64_t columns) {
    if constexpr (Vectors > 1) {
      return columns > (Vectors - 1) * N ? choose_by_row_count<N, Vectors>(rows) : choose<Vectors - 1>(rows, columns);
    } else {
      const int lanes = get_lane_count(columns);
      return lanes == N                   ? choose_by_row_count<N, 1>(rows)
             : lanes == get_lane_count(1) ? choose_by_row_count<get_lane_count(1), 1>(rows)
                                          : choose_by_row_count<get_lane_count(N / 2 + (N == 1)), 1>(rows);
    }
  }

 private:
  template <int Lanes, int Vectors>
  static Loop choose_by_row_count(std::int64_t rows) {
    return rows <= 2 && Vectors > 1 ? run<Lanes, Vectors, (Vectors > 1 ? 2 : 4)>
           : rows <= 4              ? run<Lanes, Vectors, 4>
                                    : run<Lanes, Vectors, get_max_rows(Lanes * Vectors)>;
  }

  template <int Lanes, int Vectors, int Rows>
  __attribute__((flatten)) static void run([[maybe_unused]] const Tiles& tiles) {
#ifndef __CUDA_ARCH__
    multiply_tiles<T, Lanes>(tiles, std::make_integer_sequence<int, Rows>(), std::make_integer_sequence<int, Vectors>(),
                             std::make_integer_sequence<int, Rows * Vectors>());
#endif
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
