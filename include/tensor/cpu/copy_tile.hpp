// Copies between strided memory and the small buffers in which the engines stage non-contiguous or broadcast operands.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "tensor/cpu/parallel.hpp"
#include "tensor/lane/native_batch.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The prefetch distance of sequential loops.
inline constexpr int kPrefetchBytes = 2048;

/// Adds `bytes` to `pointer` behind an optimization barrier. Without it, the compiler precomputes the loop's addresses
/// and spills them.
template <class Byte>
TENSOR_INLINE void advance_pointer(Byte*& pointer, std::int64_t bytes) {
  pointer += bytes;
#ifndef __CUDA_ARCH__
  asm("" : "+r"(pointer));
#endif
}

/// A matrix of elements in memory. The strides are in bytes.
struct Tile {
  std::byte* data;
  std::int64_t row_stride, column_stride;

  std::byte* at(std::int64_t row, std::int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  Tile from(std::int64_t row, std::int64_t column) const { return {at(row, column), row_stride, column_stride}; }
  Tile transposed() const { return {data, column_stride, row_stride}; }
};

template <int Size>
TENSOR_OUTLINE void copy_tile_scalar(Tile to, Tile from, std::int64_t rows, std::int64_t columns) {
  if (columns < 8 && rows > columns) return copy_tile_scalar<Size>(to.transposed(), from.transposed(), columns, rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    TENSOR_UNROLL(4)
    for (std::int64_t column = 0; column < columns; ++column)
      std::memcpy(to.at(row, column), from.at(row, column), Size);
  }
}

#ifdef TENSOR_SIMD
/// The side of a square that is transposed in registers. Only AVX-512 shuffles freely across a whole register.
template <int Size>
inline constexpr int kSquareSide = (lane::kRegisterBytes == 64 && Size >= 4 ? 64 : 16) / Size;

/// Transposes a square in registers, by interleaving the upper rows with the lower ones log2(side) times.
template <int Size, class Load, class Store, int... Row>
TENSOR_INLINE void transpose_square(const Load& load, const Store& store, std::integer_sequence<int, Row...>) {
  using namespace lane::native;
  constexpr int kSide = sizeof...(Row);
  struct Square {
    Builtin<UnsignedOfSize<Size>, kSide * Size> rows[kSide];
  } square;
  (load(square.rows[Row], Row), ...);
  TENSOR_UNROLL(4)
  for (int width = 1; width < kSide; width *= 2) {
    square = {{shuffle_builtin<Zip<Row % 2>>(square.rows[Row / 2], square.rows[Row / 2 + kSide / 2])...}};
  }
  (store(square.rows[Row], Row), ...);
}

/// Copies `from`, with contiguous columns, to `to`, with contiguous rows. `rows` and `columns` are at least
/// kSquareSide. The last squares overlap their neighbors.
template <int Size>
void transpose_tile(Tile to, Tile from, std::int64_t rows, std::int64_t columns) {
  constexpr int kSide = kSquareSide<Size>;
  for (std::int64_t column = 0; column < columns; column += kSide) {
    for (std::int64_t row = 0; row < rows; row += kSide) {
      const std::int64_t r = min_int64(row, rows - kSide), c = min_int64(column, columns - kSide);
      const std::byte* source = from.at(r, c);
      std::byte* target = to.at(r, c);
      transpose_square<Size>(
          [&](auto& line, int /*i*/) __attribute__((always_inline)) {
            // Each column is a separate short range of memory, which the hardware prefetcher does not predict.
            if (kSide * Size == 64) __builtin_prefetch(source + 2 * kSide * from.column_stride, 0, 2);
            std::memcpy(&line, source, sizeof line);
            advance_pointer(source, from.column_stride);
          },
          [&](const auto& line, int /*i*/) __attribute__((always_inline)) {
            std::memcpy(target, &line, sizeof line);
            advance_pointer(target, to.row_stride);
          },
          std::make_integer_sequence<int, kSide>());
    }
  }
}

/// Converts `count` tuples from the `interleaved` layout to one contiguous row of `planar` per component, or back if
/// `Interleaves`. Deinterleaving uses the shuffles of `transpose_square` on two registers per component, and
/// interleaving their inverses. The last iteration overlaps the previous one.
template <int Size, bool Interleaves, int... Register>
TENSOR_OUTLINE void convert_interleaved(std::byte* interleaved, Tile planar, std::int64_t count,
                                        std::integer_sequence<int, Register...>) {
  using namespace lane::native;
  constexpr int kLanes = kSquareSide<Size>, kComponents = sizeof...(Register) / 2, kBytes = kLanes * Size;
  for (std::int64_t next = 0; next < count; next += 2 * kLanes) {
    const std::int64_t first = min_int64(next, count - 2 * kLanes);
    std::byte* const addresses[2][2 * kComponents] = {{interleaved + first * kComponents * Size + Register * kBytes...},
                                                      {planar.at(Register / 2, first + Register % 2 * kLanes)...}};
    struct Registers {
      Builtin<UnsignedOfSize<Size>, kBytes> at[2 * kComponents];
    } x;
    (__builtin_prefetch(addresses[Interleaves][Register] + kPrefetchBytes), ...);
    (std::memcpy(&x.at[Register], addresses[Interleaves][Register], kBytes), ...);
    TENSOR_UNROLL(1)
    for (int width = 1; width < 2 * kLanes; width *= 2) {
      if constexpr (Interleaves)
        x = {{shuffle_builtin<Unzip<Register / kComponents>>(x.at[Register % kComponents * 2],
                                                             x.at[Register % kComponents * 2 + 1])...}};
      else
        x = {{shuffle_builtin<Zip<Register % 2>>(x.at[Register / 2], x.at[Register / 2 + kComponents])...}};
    }
    (std::memcpy(addresses[!Interleaves][Register], &x.at[Register], kBytes), ...);
  }
}

/// Copies to contiguous rows from rows that are contiguous or broadcast one element.
template <int Size>
void copy_rows(Tile to, Tile from, std::int64_t rows, std::int64_t columns) {
  using namespace lane::native;
  constexpr int kWidth = lane::kRegisterBytes;
  const std::int64_t full_vector_bytes = columns * Size / kWidth * kWidth;
  const auto tail_bytes = static_cast<int>(columns * Size - full_vector_bytes);
  const auto advance_row = [&] {
    to.data += to.row_stride;
    from.data += from.row_stride;
  };
  const auto broadcast_element = [&] {
    UnsignedOfSize<Size> element;
    std::memcpy(&element, from.data, Size);
    return (Bytes)(Builtin<UnsignedOfSize<Size>>{} + element);
  };
  if (from.column_stride != 0) {
    for (; rows > 0; --rows, advance_row()) {
      if (full_vector_bytes != 0) std::memcpy(to.data, from.data, static_cast<std::size_t>(full_vector_bytes));
      if (tail_bytes != 0)
        store_bytes<kWidth, Size>(to.data + full_vector_bytes,
                                  load_bytes<kWidth, Size>(from.data + full_vector_bytes, tail_bytes), tail_bytes);
    }
  } else if (columns * Size == kWidth) {  // a broadcast column
    for (; rows > 0; --rows, advance_row()) store_bytes<kWidth, Size>(to.data, broadcast_element(), kWidth);
  } else {
    for (; rows > 0; --rows, advance_row()) {
      const Bytes bytes = broadcast_element();
      for (std::int64_t i = 0; i < full_vector_bytes; i += kWidth)
        store_bytes<kWidth, Size>(to.data + i, bytes, kWidth);
      if (tail_bytes != 0) store_bytes<kWidth, Size>(to.data + full_vector_bytes, bytes, tail_bytes);
    }
  }
}

/// Copies contiguous rows with `bytes` in [ChunkBytes, 2 * ChunkBytes], each as two overlapping chunks.
template <int ChunkBytes>
TENSOR_OUTLINE void copy_short_rows(Tile to, Tile from, std::int64_t rows, std::int64_t bytes) {
  TENSOR_UNROLL(2)
  for (; rows > 0; --rows, to.data += to.row_stride, from.data += from.row_stride) {
    std::memcpy(to.data, from.data, ChunkBytes);
    std::memcpy(to.data + bytes - ChunkBytes, from.data + bytes - ChunkBytes, ChunkBytes);
  }
}

template <int Size>
inline constexpr int kReversedLanes = Size >= 4 ? lane::kRegisterBytes / Size : kSquareSide<Size>;

/// Copies reversed rows of `from` to contiguous rows of `to`, of at least one register. The last vector overlaps.
template <int Size>
void reverse_rows(Tile to, Tile from, std::int64_t rows, std::int64_t columns) {
  using namespace lane::native;
  constexpr int kLanes = kReversedLanes<Size>;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t next = 0; next < columns; next += kLanes) {
      const std::int64_t column = min_int64(next, columns - kLanes);
      Builtin<UnsignedOfSize<Size>, kLanes * Size> elements;
      __builtin_prefetch(from.at(row, column) - kPrefetchBytes);
      std::memcpy(&elements, from.at(row, column + kLanes - 1), sizeof elements);
      elements = shuffle_builtin<Reverse>(elements, elements);
      std::memcpy(to.at(row, column), &elements, sizeof elements);
    }
  }
}

#ifdef TENSOR_AVX512
/// Returns how many rows of `width` columns fit in one permutation window in both `to` and `from`.
template <int Size>
std::int64_t count_rows_per_window(Tile to, Tile from, std::int64_t rows, std::int64_t width) {
  for (const Tile& tile : {to, from}) {
    const std::int64_t capacity =
        (lane::native::Permutation<Size>::kWindow - 1) * Size - (width - 1) * std::abs(tile.column_stride);
    const std::int64_t stride = std::abs(tile.row_stride);
    rows = capacity < 0        ? 0
           : stride > capacity ? min_int64(rows, 1)
           : stride != 0       ? min_int64(rows, capacity / stride + 1)
                               : rows;
  }
  return rows;
}

/// Copies `group` rows of `width` columns per permutation. The last group overlaps the previous one.
template <int Size>
TENSOR_OUTLINE void permute_rows(Tile to, Tile from, std::int64_t rows, std::int64_t columns, std::int64_t group,
                                 std::int64_t width) {
  const auto get_min_offset = [&](const Tile& tile) {
    return min_int64(0, (group - 1) * tile.row_stride) + min_int64(0, (width - 1) * tile.column_stride);
  };
  lane::native::Permutation<Size> permutation;
  for (std::int64_t row = 0; row < group; ++row) {
    for (std::int64_t column = 0; column < width; ++column) {
      const auto get_lane_index = [&](const Tile& tile) {
        return (tile.at(row, column) - tile.data - get_min_offset(tile)) / Size;
      };
      permutation.source_indices[get_lane_index(to)] =
          static_cast<typename decltype(permutation)::SourceIndex>(get_lane_index(from));
      permutation.load_mask |= 1U << get_lane_index(from);
      permutation.store_mask |= 1U << get_lane_index(to);
      asm volatile("");  // g++ 12 crashes as it vectorizes this loop, which it tries under nvcc -O3
    }
  }
  const std::int64_t prefetch_offset = from.row_stride < 0 ? -kPrefetchBytes : kPrefetchBytes;
  to.data += get_min_offset(to);
  from.data += get_min_offset(from);
  const auto permute = permutation;  // so that it stays in registers
  for (std::int64_t column = 0; column < columns; column += width) {
    for (std::int64_t row = 0; row < rows - group; row += group) {
      __builtin_prefetch(from.at(row, column) + prefetch_offset);
      permute(to.at(row, column), from.at(row, column));
    }
    permute(to.at(rows - group, column), from.at(rows - group, column));
  }
}

/// Copies with permutations, for small strides and short rows such as NHWC <-> NCHW. Returns false if not profitable.
template <int Size>
TENSOR_OUTLINE bool try_permute_tile(Tile to, Tile from, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t kMinElementsPerStep = 4;
  const auto count_elements_per_step = [&](bool is_transposed, bool uses_full_rows) {
    const std::int64_t width = !uses_full_rows ? 1 : is_transposed ? rows : columns;
    return width * (is_transposed ? count_rows_per_window<Size>(to.transposed(), from.transposed(), columns, width)
                                  : count_rows_per_window<Size>(to, from, rows, width));
  };
  std::int64_t max_count = 0;
  int choice = 0;
  for (int option = 0; option < 4 && 2 * max_count <= lane::native::Permutation<Size>::kWindow; ++option) {
    if (const std::int64_t count = count_elements_per_step(option % 2 != 0, option < 2); count > max_count)
      max_count = count, choice = option;
  }
  if (max_count < kMinElementsPerStep) return false;
  if (choice % 2 != 0) to = to.transposed(), from = from.transposed(), std::swap(rows, columns);
  const std::int64_t width = choice < 2 ? columns : 1;
  permute_rows<Size>(to, from, rows, columns, max_count / width, width);
  return true;
}
#endif
#endif

/// Copies elements of `Size` bytes between tiles that do not overlap.
template <int Size>
TENSOR_OUTLINE void copy_tile(Tile to, Tile from, std::int64_t rows, std::int64_t columns) {
#ifdef TENSOR_SIMD
  if constexpr (Size <= 8) {
    // A permutation copies several short rows at once, but its setup costs as much as copying hundreds of rows.
    if (const std::int64_t bytes = columns * Size; to.column_stride == Size && from.column_stride == Size &&
                                                   bytes >= 8 && bytes < 32 &&
                                                   (lane::kRegisterBytes < 64 || rows < 512))
      return bytes < 16 ? copy_short_rows<8>(to, from, rows, bytes) : copy_short_rows<16>(to, from, rows, bytes);
    // Without masked stores, rows shorter than a register are faster one element at a time.
    const bool has_long_rows = columns >= (lane::kRegisterBytes == 64 ? 3 : lane::kRegisterBytes / Size);
    const bool by_rows =
        to.column_stride == Size && has_long_rows && (from.column_stride == Size || from.column_stride == 0);
    if (by_rows && columns * Size >= lane::kRegisterBytes / 2) return copy_rows<Size>(to, from, rows, columns);
    if (to.column_stride == Size && from.column_stride == -Size && columns >= kReversedLanes<Size>)
      return reverse_rows<Size>(to, from, rows, columns);
    if (to.column_stride == Size && from.row_stride == Size && min_int64(rows, columns) >= kSquareSide<Size>) {
      return transpose_tile<Size>(to, from, rows, columns);
    }
    if (to.column_stride == Size && from.row_stride == Size && max_int64(rows, columns) >= 2 * kSquareSide<Size>) {
      // Three components are the most common case, and each further count adds compile time to every file.
      constexpr std::make_integer_sequence<int, 6> kThreeComponents;
      if (rows == 3 && from.column_stride == 3 * Size)
        return convert_interleaved<Size, false>(from.data, to, columns, kThreeComponents);
      if (columns == 3 && to.row_stride == 3 * Size)
        return convert_interleaved<Size, true>(to.data, from.transposed(), rows, kThreeComponents);
    }
#ifdef TENSOR_AVX512
    constexpr std::int64_t kMinPermuteElements = 256;
    if (rows * columns >= kMinPermuteElements && try_permute_tile<Size>(to, from, rows, columns)) return;
#endif
    if (by_rows) return copy_rows<Size>(to, from, rows, columns);
  }
#endif
  copy_tile_scalar<Size>(to, from, rows, columns);
}

/// `copy_tile` for each element size in a statement, so that a translation unit instantiates only those.
struct TileCopiers {
  using Function = void (*)(Tile to, Tile from, std::int64_t rows, std::int64_t columns);
  Function by_log_size[5];

  Function operator[](std::int64_t size) const { return by_log_size[count_trailing_zeros(size)]; }

  template <unsigned Sizes, int Size>
  static constexpr Function get_if_enabled() {
    if constexpr ((Sizes & Size) != 0)
      return copy_tile<Size>;
    else
      return nullptr;
  }
};

template <unsigned Sizes>
inline constexpr TileCopiers kTileCopiers{
    {TileCopiers::get_if_enabled<Sizes, 1>(), TileCopiers::get_if_enabled<Sizes, 2>(),
     TileCopiers::get_if_enabled<Sizes, 4>(), TileCopiers::get_if_enabled<Sizes, 8>(),
     TileCopiers::get_if_enabled<Sizes, 16>()}};

}  // namespace tensor::detail::inline TENSOR_ISA
