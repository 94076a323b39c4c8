// Kernel arguments that convert an element's linear index to its byte offset in each operand.
#pragma once

#include <cstdint>

#include "tensor/cuda/divisor.hpp"
#include "tensor/cuda/thread.hpp"
#include "tensor/plan/loops.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The levels [begin, end) of one loop nest, innermost first.
struct LevelRange {
  int begin, end;
};

/// One byte offset per operand.
template <int Count>
struct Offsets {
  std::int64_t values[Count];
};

/// Stores several loop nests over disjoint dimensions of one shape. Levels of size 1 are omitted, so any rank fits.
template <int Count>
class MultiOffsetCalculator {
 public:
  /// Appends the nest `loops`, which must not be empty, for its first `Count` operands. Returns its level range.
  TENSOR_OUTLINE LevelRange add(const Loops& loops, std::string_view op_name) {
    const int begin = level_count_;
    for (int level = 0; level < loops.levels; ++level) {
      if (loops.size(level) == 1) continue;
      if (level_count_ == kMaxElementsLog2)
        throw_error(op_name, "expected at most 2^", kMaxElementsLog2, " elements in a CUDA op, got more than ",
                    kMaxElementsLog2, " dimensions of size >= 2");
      sizes_[level_count_] = Divisor<std::int64_t>(loops.size(level));
      for (int k = 0; k < Count; ++k) strides_[level_count_][k] = loops.strides(level)[k];
      ++level_count_;
    }
    return {begin, level_count_};
  }

  /// Returns `offsets` plus the offsets of element `index` of the nest `levels`.
  TENSOR_LANE Offsets<Count> get_offsets(LevelRange levels, std::int64_t index, Offsets<Count> offsets = {}) const {
    TENSOR_DEVICE_UNROLL(1)
    for (int level = levels.begin; level < levels.end; ++level) {
      std::int64_t coordinate = index;
      if (level + 1 < levels.end) {
        index = sizes_[level].divide(index);
        coordinate -= index * sizes_[level].value();
      }
      TENSOR_DEVICE_UNROLL(Count)
      for (int k = 0; k < Count; ++k) offsets.values[k] += coordinate * strides_[level][k];
    }
    return offsets;
  }

 private:
  int level_count_ = 0;
  Divisor<std::int64_t> sizes_[kMaxElementsLog2]{};
  std::int64_t strides_[kMaxElementsLog2][Count]{};
};

/// Pushes the dimensions `dims` of the shape `sizes` onto `loops`, in row-major order. `operands` broadcast to `sizes`.
TENSOR_OUTLINE void push_row_major_dims(Loops& loops, const Inputs& operands, IntArrayRef sizes,
                                        DimSet dims = ~DimSet{0}) {
  const int rank = static_cast<int>(sizes.size());
  for (int d = rank - 1; d >= 0; --d) {
    if (contains(dims, d) && sizes[d] != 1) push_dimension(loops, operands, d, rank, sizes[d], 0);
  }
}

/// An offset calculator for a single row-major loop nest over the dimensions `dims` of `sizes`.
template <int Count>
class OffsetCalculator {
 public:
  OffsetCalculator(const View* operands, IntArrayRef sizes, std::string_view op_name, DimSet dims = ~DimSet{0}) {
    Loops loops(Count + 1);
    push_row_major_dims(loops, {operands, Count}, sizes, dims);
    levels_ = calculator_.add(loops, op_name);
    count_ = loops.count_iterations_from(0);
  }

  std::int64_t count() const { return count_; }
  TENSOR_LANE Offsets<Count> get_offsets(std::int64_t index) const { return calculator_.get_offsets(levels_, index); }

 private:
  MultiOffsetCalculator<Count> calculator_;
  LevelRange levels_;
  std::int64_t count_;
};

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
