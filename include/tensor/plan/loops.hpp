// A loop nest over several operands, coalesced to as few levels as their strides allow.
#pragma once

#include <cstdint>

#include "tensor/plan/layout.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Level 0 is the innermost. The operands are the inputs in their order, then the output.
class Loops {
 public:
  int levels = 0;
  int operands;

  explicit Loops(int operand_count) : operands(operand_count) {}
  /// Copies only the part that is in use.
  Loops(const Loops& other) : levels(other.levels), operands(other.operands) {
    for (int i = 0; i < levels * (operands + 1); ++i) table_[i] = other.table_[i];
  }
  Loops& operator=(const Loops&) = delete;
  ~Loops() = default;

  std::int64_t& size(int level) { return table_[level * (operands + 1)]; }
  const std::int64_t& size(int level) const { return table_[level * (operands + 1)]; }
  /// In bytes, by operand.
  std::int64_t* strides(int level) { return &size(level) + 1; }
  const std::int64_t* strides(int level) const { return &size(level) + 1; }
  /// Returns the end of the used part of the table.
  const void* end() const { return &size(levels); }

  /// Appends a level of size `count`, whose strides the caller has written to `strides(levels)`. Coalesces it with the
  /// previous level if all operands' strides allow.
  void push(std::int64_t count) {
    bool can_coalesce = levels > 0;
    for (int k = 0; can_coalesce && k < operands; ++k) {
      can_coalesce = strides(levels)[k] == strides(levels - 1)[k] * size(levels - 1);
    }
    if (can_coalesce)
      size(levels - 1) *= count;
    else
      size(levels++) = count;
  }

  void swap_levels(int a, int b) {
    for (int i = 0; i <= operands; ++i) std::swap((&size(a))[i], (&size(b))[i]);
  }

  /// Appends levels of size 1 until there are at least `min_level_count`.
  void pad(int min_level_count) {
    for (; levels < min_level_count; ++levels) {
      size(levels) = 1;
      for (int k = 0; k < operands; ++k) strides(levels)[k] = 0;
    }
  }

  /// Returns the product of the sizes of `level` and all outer levels.
  std::int64_t count_iterations_from(int level) const {
    std::int64_t count = 1;
    for (; level < levels; ++level) count *= size(level);
    return count;
  }

 private:
  /// Each level's size and then its strides, packed so that a small nest takes few cache lines.
  std::int64_t table_[(kMaxRank + 2) * (kMaxOperands + 2)];
};

/// Appends dimension `d` of a shape of `rank` that `inputs` broadcast to.
inline void push_dimension(Loops& loops, const Inputs& inputs, int d, int rank, std::int64_t size,
                           std::int64_t out_stride) {
  std::int64_t* strides = loops.strides(loops.levels);
  for (int k = 0; k < inputs.count; ++k) {
    strides[k] = get_broadcast_stride(inputs.views[k], d, rank) * inputs.views[k].element_size;
  }
  strides[inputs.count] = out_stride;
  loops.push(size);
}

/// Plans loops over the elements of `out`, in memory order.
TENSOR_OUTLINE void plan_elementwise(Loops& loops, const View& out, const Inputs& inputs) {
  int dims[kMaxRank];
  int count = 0;
  for (int d = out.rank - 1; d >= 0; --d) {
    if (out.sizes()[d] != 1) dims[count++] = d;
  }
  if (!out.contiguous) {
    for (int i = 1; i < count; ++i) {
      for (int j = i; j > 0 && std::abs(out.strides()[dims[j]]) < std::abs(out.strides()[dims[j - 1]]); --j) {
        std::swap(dims[j], dims[j - 1]);
      }
    }
  }
  for (int i = 0; i < count; ++i) {
    const int d = dims[i];
    push_dimension(loops, inputs, d, out.rank, out.sizes()[d], out.strides()[d] * out.element_size);
  }
}

/// Plans loops over all dimensions except `excluded_dim`, in the first operand's memory order, with at least one level.
TENSOR_OUTLINE void push_other_dimensions(Loops& loops, const Inputs& operands, int excluded_dim) {
  const View& shape_view = operands.views[0];
  int dims[kMaxRank];
  int count = 0;
  for (int d = shape_view.rank - 1; d >= 0; --d) {
    if (d != excluded_dim && shape_view.sizes()[d] != 1) dims[count++] = d;
  }
  sort_by_stride(operands, dims, count);
  for (int i = 0; i < count; ++i)
    push_dimension(loops, operands, dims[i], shape_view.rank, shape_view.sizes()[dims[i]], 0);
  loops.pad(1);
}

/// Plans loops over the elements of a reduction's contiguous result `out`, in the memory order of `inputs`.
inline void plan_kept_loops(Loops& loops, const View& out, const Inputs& inputs, DimSet reduced) {
  const View& shape_view = inputs.views[0];
  int dims[kMaxRank];
  std::int64_t out_strides[kMaxRank];
  int count = 0;
  std::int64_t stride = out.element_size;
  for (int d = shape_view.rank - 1; d >= 0; --d) {
    if (contains(reduced, d) || shape_view.sizes()[d] == 1) continue;
    dims[count++] = d;
    out_strides[d] = std::exchange(stride, stride * shape_view.sizes()[d]);
  }
  if (count > 1) sort_by_stride(inputs, dims, count);
  for (int i = 0; i < count; ++i)
    push_dimension(loops, inputs, dims[i], shape_view.rank, shape_view.sizes()[dims[i]], out_strides[dims[i]]);
}

/// Plans loops over the elements that reduce to one result: in index order, so that rounding does not depend on the
/// strides, or in memory order if `any_order`, which means that the result does not depend on the order.
inline void plan_reduced_loops(Loops& loops, const Inputs& inputs, DimSet reduced, bool any_order) {
  const View& shape_view = inputs.views[0];
  int dims[kMaxRank];
  int count = 0;
  for (int d = shape_view.rank - 1; d >= 0; --d) {
    if (contains(reduced, d) && shape_view.sizes()[d] != 1) dims[count++] = d;
  }
  if (any_order && count > 1) sort_by_stride(inputs, dims, count);
  for (int i = 0; i < count; ++i)
    push_dimension(loops, inputs, dims[i], shape_view.rank, shape_view.sizes()[dims[i]], 0);
}

}  // namespace tensor::detail::inline TENSOR_ISA
