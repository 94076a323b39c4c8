// The CPU reduce engine.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cpu/reduce/pass.hpp"

namespace tensor::detail::inline TENSOR_ISA {

TENSOR_OUTLINE void run_planned_reduce(const ReduceLoops& loops, ReduceContext context, const View* outs,
                                       const Inputs& inputs, DimSet dims) {
  // Steps form a dependency chain, so only a plain addition is hidden by the loads. Merging blocks adds 25%, and each
  // result needs a fold.
  constexpr std::int64_t kCyclesPerResult = 15;
  const std::int64_t count = inputs.views[0].numel;
  const std::int64_t cycles = estimate_pass_cycles(inputs, count, 0, loops.cost, loops.lanes) * 5 / 4 +
                              estimate_cycles(count, loops.step_cost - 1, loops.lanes) +
                              estimate_cycles(min_int64(outs[0].numel, count / 32), kCyclesPerResult, 1);
  // With a kept dimension between reduced ones, the contiguous runs are short.
  const bool is_scattered = ((dims + (dims & -dims)) & dims) != 0;
  ReducePass(loops, context, outs, inputs, dims).run(choose_thread_count(is_scattered ? 2 * cycles : cycles));
}

/// The fast path for a small contiguous matrix: reduces each row as one block, or each column with one accumulator.
/// Returns false, without writing, if it does not apply.
TENSOR_INLINE bool try_reduce_small(const ReduceLoops& loops, ReduceContext context, const View* outs,
                                    const Inputs& inputs, DimSet dims) {
  constexpr std::int64_t kPartialBytes = 4096;
  const View& shape_view = inputs.views[0];
  if (!inputs.flat || estimate_cycles(shape_view.numel, loops.cost, loops.lanes) >= kMinParallelCycles) return false;
  std::int64_t count = 1;
  for (DimSet remaining_dims = dims; remaining_dims != 0; remaining_dims &= remaining_dims - 1)
    count *= shape_view.sizes()[__builtin_ctzll(remaining_dims)];
  const std::int64_t width = choose_accumulator_count(count, loops), results = outs[0].numel;
  context.plane_stride = round_up(width * results * loops.partial_size, kCacheLine);
  if (count > width * kStepsPerBlock || context.plane_stride * loops.planes > kPartialBytes) return false;
  const bool by_row = results == 1 || (width > 1 && dims + (dims & -dims) == DimSet{2} << (shape_view.rank - 1));
  if (!by_row && (width > 1 || (dims & (dims + 1)) != 0)) return false;

  alignas(kCacheLine) std::byte partials[kPartialBytes];
  ReduceBlock block;
  block.groups = by_row ? results : 1;
  block.resets = true;
  block.prefetches = false;
  block.offset = 0;
  block.offset_step = width;
  block.partials = {partials, width * loops.partial_size, 0};
  for (int k = 0; k < inputs.count; ++k) {
    block.tiles[k] = {inputs.views[k].data, 0, inputs.views[k].element_size};
    block.group_strides[k] = count * inputs.views[k].element_size;
  }
  accumulate_along(loops, context, block, inputs.count, by_row ? count : shape_view.numel, by_row ? width : results);
  if (width > 1) loops.fold(context, partials, results, width);
  for (int k = 0; k < 2 && loops.finish[k] != nullptr; ++k)
    loops.finish[k](context, outs[k].data, partials, results, count);
  return true;
}

TENSOR_OUTLINE void run_reduce(const ReduceLoops& loops, ReduceContext context, const View* outs, const Inputs& inputs,
                               DimSet dims) {
  if (!try_reduce_small(loops, context, outs, inputs, dims)) run_planned_reduce(loops, context, outs, inputs, dims);
}

}  // namespace tensor::detail::inline TENSOR_ISA
