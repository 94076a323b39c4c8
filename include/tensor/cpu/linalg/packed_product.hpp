// Matmuls with a prepacked weight of int8 or float16.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "tensor/cpu/parallel.hpp"
#include "tensor/cpu/scratch.hpp"
#include "tensor/cpu/source.hpp"
#include "tensor/lane/dot.hpp"
#include "tensor/lane/horizontal.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A packed weight has the dimensions {panel, step, kPanelColumns, kStepDepth<W>} on every instruction set.
inline constexpr int kPanelColumns = 64;
template <class W>
inline constexpr int kStepDepth = sizeof(W) == 1 ? 4 : 1;

/// The element types of the input and of the accumulators.
template <class W>
using PackedInput = std::conditional_t<sizeof(W) == 1, std::uint8_t, float>;
template <class W>
using PackedSum = std::conditional_t<sizeof(W) == 1, std::int32_t, float>;

template <class W>
struct PanelTiles {
  using Input = PackedInput<W>;
  using Sum = PackedSum<W>;
  static constexpr int N = choose_lane_count(4);
  /// The accumulator register count. Without a dot-product instruction, each int8 operand needs two more registers.
  static constexpr int kSumRegisters = N == 16 ? 24 : sizeof(W) == 1 && !lane::kHasByteDot ? 8 : 12;
  static constexpr int kRows = kSumRegisters / (N == 16 ? 4 : 2);

  /// Multiplies `rows` <= `kRows` rows of `x`, `pitch` elements apart, by the first `columns` columns of `panel`.
  static void multiply(std::int64_t rows, std::int64_t columns, const Input* x, std::int64_t pitch, const W* panel,
                       Sum* sums) {
    if (pitch == 0) return void(std::memset(sums, 0, kRows * kPanelColumns * sizeof(Sum)));
    [&]<int... Row>(std::integer_sequence<int, Row...>) {
      ((rows == Row + 1 ? multiply_rows<Row + 1>(columns, x, pitch, panel, sums) : void()), ...);
    }(std::make_integer_sequence<int, kRows>());
  }

 private:
  template <int Rows>
  static void multiply_rows(std::int64_t columns, const Input* x, std::int64_t pitch, const W* panel, Sum* sums) {
    constexpr int kVectors = min_int64(kPanelColumns / N, std::bit_floor(unsigned{kSumRegisters / Rows}));
    if constexpr (Rows == kRows && kVectors > 2) {
      if (columns <= kVectors / 2 * N)
        return multiply_tile<kVectors / 2>(x, pitch, panel, sums,
                                           std::make_integer_sequence<int, Rows * kVectors / 2>());
    }
    for (int column = 0; column < columns; column += kVectors * N)
      multiply_tile<kVectors>(x, pitch, panel + column * kStepDepth<W>, sums + column,
                              std::make_integer_sequence<int, Rows * kVectors>());
  }

  /// Accumulator I belongs to row I / Vectors. Indexing by a parameter pack keeps them in registers even at -O2.
  template <int Vectors, int... I>
  __attribute__((noinline, flatten)) static void multiply_tile([[maybe_unused]] const Input* x,
                                                               [[maybe_unused]] std::int64_t pitch,
                                                               [[maybe_unused]] const W* panel,
                                                               [[maybe_unused]] Sum* sums,
                                                               std::integer_sequence<int, I...> /*sums*/) {
#ifndef __CUDA_ARCH__
    using V = lane::Vec<Sum, N>;
    using Word = std::conditional_t<sizeof(W) == 1, std::int32_t, W>;
    constexpr int kDepth = kStepDepth<W>, kPrefetchBytes = 4096,
                  kPrefetchLineCount = ceil_div(Vectors * N * sizeof(Word), kCacheLine);
    const auto add = [&](V total, int row, int vector) {
      const V factor = lane::load<Sum, 1>(x + row * pitch).raw,
              weights = lane::load<Word, N>(panel + vector * N * kDepth);
      if constexpr (sizeof(W) == 1)
        return lane::dot_bytes(total, factor, weights);
      else
        return lane::fma(factor, weights, total);
    };
    V totals[] = {V(0 * I)...};
    for (const Input* const end = x + pitch; x < end; x += kDepth, panel += kPanelColumns * kDepth) {
      ((I < kPrefetchLineCount
            ? __builtin_prefetch(reinterpret_cast<const char*>(panel) + kPrefetchBytes + I * kCacheLine)
            : void()),
       ...);
      ((totals[I] = add(totals[I], I / Vectors, I % Vectors)), ...);
    }
    (lane::store<Sum, N>(sums + I / Vectors * kPanelColumns + I % Vectors * N, totals[I]), ...);
#endif
  }
};

template <class W>
struct PackedProduct {
  const W* panels;
  /// `pitch` is the depth, rounded up to a multiple of `kStepDepth<W>`.
  std::int64_t rows, columns, pitch;
};

/// The no-op `stage` for callers of `multiply_packed` whose `prepare_row` writes each row itself.
inline constexpr auto kNoOpBlockStage = [](std::int64_t /*first*/, std::int64_t /*count*/, void* /*to*/) {};

/// `stage(first, count, to)` writes `count` input rows, `job.pitch` elements apart, and leaves their padding zero.
/// `prepare_row(row, staged)` may then modify a staged row, and returns per-row data for the epilogue.
/// `make_epilogue(piece)(row, row_data, sums)` receives a row's sums for one `lane::Piece` of the columns.
template <class W, class Stage, class PrepareRow, class MakeEpilogue>
void multiply_packed(const PackedProduct<W> job, const Stage& stage, const PrepareRow& prepare_row,
                     const MakeEpilogue& make_epilogue) {
  using Tiles = PanelTiles<W>;
  using Input = PackedInput<W>;
  using RowData = decltype(prepare_row(0, nullptr));
  constexpr int N = Tiles::N, kMaxBlockRows = 32 * Tiles::kRows;
  if (job.rows == 0 || job.columns == 0) return;
  // A block of rows stays in L2 while the loop iterates over the panels.
  const std::int64_t row_bytes = job.pitch * std::int64_t{sizeof(Input)}, panels = ceil_div(job.columns, kPanelColumns);
  const int threads = choose_thread_count(min_int64((job.rows + 4) * panels, INT32_MAX) * (row_bytes * 8 / N + 16));
  std::int64_t block_count =
      ceil_div(job.rows, min_int64(kMaxBlockRows, max_int64(4 * Tiles::kRows, (256 << 10) / max_int64(row_bytes, 1))));
  if (block_count > 1 || panels < threads) block_count = round_up(block_count, threads);
  const std::int64_t height = round_up(ceil_div(job.rows, block_count), Tiles::kRows);

  parallel_for(block_count * panels, threads, [=](std::int64_t task, std::int64_t end) __attribute__((flatten)) {
    Scratch scratch(min_int64(height, job.rows) * row_bytes);
    Input* const staged = reinterpret_cast<Input*>(scratch.data());
    RowData row_data[kMaxBlockRows];
    alignas(kCacheLine) PackedSum<W> sums[Tiles::kRows * kPanelColumns];
    for (const std::int64_t start = task; task < end; ++task) {
      const std::int64_t first = task / panels * height, count = min_int64(height, job.rows - first);
      const std::int64_t column = task % panels * kPanelColumns,
                         columns = min_int64(kPanelColumns, job.columns - column);
      if (column == 0 || task == start) {
        for (std::int64_t i = 0; i < count && job.pitch != 0; ++i)
          std::memset(staged + (i + 1) * job.pitch - kStepDepth<W>, 0, 4);
        stage(first, count, staged);
        for (std::int64_t i = 0; i < count; ++i) row_data[i] = prepare_row(first + i, staged + i * job.pitch);
      }
      for (std::int64_t tile_row = 0; tile_row < count; tile_row += Tiles::kRows) {
        const std::int64_t rows = min_int64(Tiles::kRows, count - tile_row);
        Tiles::multiply(rows, columns, staged + tile_row * job.pitch, job.pitch, job.panels + column * job.pitch, sums);
#ifndef __CUDA_ARCH__
        lane::for_each_chunk<N>(columns, [&](lane::VectorChunk<N> piece) {
          const auto epilogue = make_epilogue(lane::VectorChunk<N>{column + piece.first, piece.count});
          for (std::int64_t i = 0; i < rows; ++i)
            epilogue(first + tile_row + i, row_data[tile_row + i],
                     lane::load<PackedSum<W>, N>(sums + i * kPanelColumns + piece.first));
        });
#endif
      }
    }
  });
}

}  // namespace tensor::detail::inline TENSOR_ISA
