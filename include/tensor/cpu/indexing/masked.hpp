// The CPU gather/scatter engine for masks. It evaluates the mask a tile at a time, in two passes: the first counts each
// thread's selected elements, and the second passes their offsets to cpu/indexing/data_movement.hpp.
#pragma once

#include <cstdint>

#include "tensor/cpu/indexing/data_movement.hpp"
#include "tensor/cpu/offsets.hpp"
#include "tensor/cpu/scratch.hpp"
#include "tensor/plan/indexed.hpp"
#include "tensor/plan/unravel.hpp"

namespace tensor::detail::inline TENSOR_ISA {

class MaskedPass {
 public:
  MaskedPass(const ElementwiseLoop& mask, MoveFunction move, const MaskedAccess& access)
      : mask_(mask),
        move_(move),
        access_(access),
        strided_operand_(access.mask_inputs.count),
        loops_(strided_operand_ + 1) {
    const View& view = access.strided;
    const bool locates = access.job == MaskedAccess::Job::Locate;
    std::int64_t position = 1;
    for (int d = view.rank - 1; d >= 0; position *= view.sizes()[d--]) {
      if (view.sizes()[d] == 1) continue;
      push_dimension(loops_, access.mask_inputs, d, view.rank, view.sizes()[d],
                     locates ? position : view.strides()[d] * view.element_size);
    }
    bool selects_rows = !locates && loops_.levels > 1;
    for (int k = 0; k < strided_operand_ && selects_rows; ++k) selects_rows = loops_.strides(0)[k] == 0;
    first_level_ = selects_rows ? 1 : 0;
    row_length_ = selects_rows ? loops_.size(0) : 1;
    packed_step_ = locates ? view.rank * std::int64_t{sizeof(std::int64_t)} : row_length_ * view.element_size;
    loops_.pad(first_level_ + 2);

    const std::int64_t capacity = min_int64(kMaxTileElements, ceil_div(8 * kMaxTileElements, row_length_));
    columns_ = min_int64(loops_.size(first_level_), capacity);
    rows_ = min_int64(loops_.size(first_level_ + 1), capacity / columns_);
    column_tiles_ = ceil_div(loops_.size(first_level_), columns_);
    row_tiles_ = ceil_div(loops_.size(first_level_ + 1), rows_);
    tiles_ = loops_.count_iterations_from(first_level_ + 2) * row_tiles_ * column_tiles_;
  }

  void run() {
    const int threads = choose_thread_count(estimate_cycles(access_.strided.numel, mask_.cost + 16, 16));
    parts_ = min_int64(min_int64(threads, kMaxParts), tiles_);
    // Allocated once for both passes, so that the second, which writes, cannot fail.
    capacity_ = round_up(rows_ * columns_, kFlagBlock) + kFlagBlock;
    std::int64_t bytes = 1 + 3 * sizeof(std::int64_t);
    for (int k = 0; k < strided_operand_; ++k) bytes += access_.mask_inputs.views[k].element_size;
    bytes = round_up(bytes * capacity_, kCacheLine);
    Scratch scratch(parts_ * bytes);
    const auto run_pass = [&](auto is_move_pass) {
      parallel_for(parts_, threads, [&](std::int64_t begin, std::int64_t end) {
        for (; begin < end; ++begin) run_part(begin, is_move_pass, scratch.data() + begin * bytes);
      });
    };
    run_pass(false);
    for (std::int64_t part = 0; part < parts_; ++part) starts_[part + 1] += starts_[part];
    packed_ = access_.get_packed_buffer(access_.context, starts_[parts_] * row_length_).data;
    if (starts_[parts_] * packed_step_ != 0) run_pass(true);
  }

 private:
  /// The maximum number of mask elements that are evaluated at once.
  static constexpr std::int64_t kMaxTileElements = 2048;
  static constexpr int kMaxParts = 256;

  /// Moves the selected elements of `part` if `is_move_pass`, and otherwise counts them.
  TENSOR_OUTLINE void run_part(std::int64_t part, bool is_move_pass, std::byte* scratch) {
    const std::int64_t capacity = capacity_;
    auto* const tile_offsets = reinterpret_cast<std::int64_t*>(scratch);
    std::int64_t* const packed_offsets = tile_offsets + capacity;
    std::int64_t* const selected_offsets = packed_offsets + capacity;
    auto* const flags = reinterpret_cast<std::byte*>(selected_offsets + capacity);
    const std::int64_t column_stride = loops_.strides(first_level_)[strided_operand_],
                       row_stride = loops_.strides(first_level_ + 1)[strided_operand_];
    if (is_move_pass) {
      for (std::int64_t row = 0; row < rows_; ++row)
        fill_strided_offsets(tile_offsets + row * columns_, columns_, row * row_stride, column_stride);
      fill_strided_offsets(packed_offsets, rows_ * columns_, 0, packed_step_);
    }

    const std::int64_t begin = get_first_tile(part), end = get_first_tile(part + 1);
    std::int64_t column = begin % column_tiles_ * columns_, row = begin / column_tiles_ % row_tiles_ * rows_;
    LoopNestIterator plane(loops_, first_level_ + 2, begin / column_tiles_ / row_tiles_);
    std::int64_t done_count = is_move_pass ? starts_[part] : 0;
    for (std::int64_t tile = begin; tile < end; ++tile) {
      const std::int64_t count = compute_mask(plane.offsets, row, column, flags, capacity);
      if (is_move_pass) {
        // Clamped to the first pass's count, in case another thread has modified the mask.
        const std::int64_t selected_count =
            min_int64(compact_by_mask(flags, tile_offsets, count, selected_offsets), starts_[part + 1] - done_count);
        move_selected(plane.offsets[strided_operand_] + row * row_stride + column * column_stride, selected_offsets,
                      done_count, packed_offsets, selected_count);
        done_count += selected_count;
      } else {
        done_count += count_flags(flags, count);
      }
      column += columns_;
      if (column < loops_.size(first_level_)) continue;
      column = 0;
      row += rows_;
      if (row < loops_.size(first_level_ + 1)) continue;
      row = 0;
      plane.advance();
    }
    if (!is_move_pass) starts_[part + 1] = done_count;
  }

  std::int64_t get_first_tile(std::int64_t part) const {
    return tiles_ / parts_ * part + min_int64(part, tiles_ % parts_);
  }

  /// Evaluates one tile of the mask and returns the number of `flags`. The inputs' staging buffers follow `flags`, each
  /// with `capacity` elements.
  std::int64_t compute_mask(const std::int64_t* plane, std::int64_t row, std::int64_t column, std::byte* flags,
                            std::int64_t capacity) const {
    const std::int64_t rows = min_int64(rows_, loops_.size(first_level_ + 1) - row);
    const std::int64_t columns = min_int64(columns_, loops_.size(first_level_) - column);
    Block block;
    block.columns = rows * columns;
    std::byte* buffer = flags + capacity;
    for (int k = 0; k < strided_operand_; ++k) {
      const View& input = access_.mask_inputs.views[k];
      const std::int64_t size = input.element_size;
      Tile tile =
          Tile{input.data + plane[k], loops_.strides(first_level_ + 1)[k], loops_.strides(first_level_)[k]}.from(
              row, column);
      if (tile.column_stride != size || (rows > 1 && tile.row_stride != columns * size))
        (*mask_.copiers)[size]({buffer, columns * size, size}, std::exchange(tile, {buffer, 0, size}), rows, columns);
      block.tiles[k] = tile;
      buffer += capacity * size;
    }
    block.tiles[strided_operand_] = {flags, 0, 1};
    mask_.run(access_.mask_kernel, block);
    pad_flags(flags, block.columns);
    return block.columns;
  }

  void move_selected(std::int64_t tile_offset, const std::int64_t* selected_offsets, std::int64_t done_count,
                     const std::int64_t* packed_offsets, std::int64_t count) const {
    const View& view = access_.strided;
    std::byte* const first = packed_ + done_count * packed_step_;
    if (access_.job == MaskedAccess::Job::Locate)
      return store_indices(tile_offset, selected_offsets, count, reinterpret_cast<std::int64_t*>(first));
    const MoveOperand strided{view.data + tile_offset, selected_offsets, loops_.strides(0)[strided_operand_]};
    const MoveOperand packed{first, packed_offsets, view.element_size};
    const Leaf<bool> stateless;
    const bool packs = access_.job == MaskedAccess::Job::Pack;
    move_(&stateless, {packs ? packed : strided, packs ? strided : packed, count, row_length_});
  }

  void store_indices(std::int64_t tile_offset, const std::int64_t* selected_offsets, std::int64_t count,
                     std::int64_t* rows) const {
    const int rank = access_.strided.rank;
    const IndexUnraveler unravel(access_.strided.size_list());
    for (std::int64_t i = 0; i < count; ++i, rows += rank)
      unravel(tile_offset + selected_offsets[i], [&](int d, std::int64_t index) { rows[d] = index; });
  }

  const ElementwiseLoop& mask_;
  MoveFunction move_;
  const MaskedAccess& access_;
  /// The operand index of the masked tensor.
  int strided_operand_;
  /// The innermost level along which the mask varies, and the number of elements that each flag selects.
  int first_level_;
  std::int64_t row_length_, packed_step_;
  std::int64_t rows_, columns_, row_tiles_, column_tiles_, tiles_, parts_ = 1, capacity_ = 0;
  std::byte* packed_ = nullptr;
  /// How many flags are set before each part.
  std::int64_t starts_[kMaxParts + 1]{};
  Loops loops_;
};

/// The masked tensor has at least one element.
TENSOR_OUTLINE void run_masked(const ElementwiseLoop& mask, MoveFunction move, const MaskedAccess& access) {
  MaskedPass(mask, move, access).run();
}

}  // namespace tensor::detail::inline TENSOR_ISA
