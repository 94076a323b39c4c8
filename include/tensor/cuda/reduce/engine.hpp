// The CUDA reduce engine: one launch, fused with the input expression.
//
// The order in which a result's elements are combined depends only on their count, so results are bitwise identical
// for any strides and on every run. With the elements in index order:
//   1. they are split into chunks of 16 * width, and element i of a chunk is added to the chunk's partial i % width;
//   2. all partials are merged pairwise.
// A thread computes four adjacent partials of one result, or one partial of four adjacent results, whichever is
// contiguous in memory. A block merges its partials, and the last block of a group to finish merges the group's.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/cuda/launch.hpp"
#include "tensor/cuda/offset_calculator.hpp"
#include "tensor/cuda/packet.hpp"
#include "tensor/expr/reduction.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The partition of a reduction into blocks. A block holds a tile of results, and a group of partials for each result.
struct ReduceShape {
  static constexpr int kThreads = 128, kPacketSize = 4, kSlots = kThreads * kPacketSize, kSteps = 16;

  std::int64_t result_count, count, partial_count;
  int width, tile_log2, group_log2;
  unsigned tile_count;
  /// True if a thread's packet spans adjacent results rather than adjacent reduced elements.
  bool is_across_results;

  ReduceShape() = default;
  ReduceShape(std::int64_t output_count, std::int64_t element_count, bool across)
      : result_count(output_count), count(element_count), is_across_results(across) {
    width = static_cast<int>(max_int64(kPacketSize, min_int64(next_power_of_two(ceil_div(count, kSteps)), 128)));
    partial_count = ceil_div(max_int64(count, 1), width * kSteps) * width;
    const std::int64_t min_tile_size =
        across ? max_int64(kPacketSize, min_int64(next_power_of_two(result_count), 64)) : 1;
    group_log2 = count_trailing_zeros(min_int64(kSlots / min_tile_size, next_power_of_two(partial_count)));
    tile_log2 = count_trailing_zeros(kSlots) - group_log2;
    tile_count = static_cast<unsigned>(ceil_div(result_count, 1 << tile_log2));
  }

  TENSOR_LANE std::int64_t get_group_count(std::int64_t partials) const { return ((partials - 1) >> group_log2) + 1; }
};

/// The type-independent launch parameters. The operands are the inputs, then the output, whose offsets are in elements.
template <int Leaves>
struct ReducePlan {
  ReduceShape shape;
  MultiOffsetCalculator<Leaves + 1> calculator;
  LevelRange kept_levels, reduced_levels;
  const std::byte* inputs[Leaves];
  /// Bit k is set if every full packet of input k is one vector access.
  std::uint64_t vectorized_mask = 0;
  /// True if all inputs are vectorized and the reduced elements have one stride. `byte_steps` is then the distance in
  /// bytes between elements `width` apart.
  bool has_fast_path;
  std::int64_t byte_steps[Leaves];

  TENSOR_OUTLINE ReducePlan(const Inputs& operands, DimSet dims, std::int64_t result_count, std::string_view op_name) {
    Loops outer(Leaves + 1), inner(Leaves + 1);
    plan_kept_loops(outer, Handle(1), operands, dims);
    const std::int64_t count = operands.views[0].numel / result_count;
    if (count != 0) plan_reduced_loops(inner, operands, dims, false);
    outer.pad(1), inner.pad(1);
    int contiguity_score = 0;
    for (int k = 0; k < Leaves; ++k) {
      const auto is_contiguous = [&](const Loops& loops) {
        return std::abs(loops.strides(0)[k]) == operands.views[k].element_size;
      };
      contiguity_score += int{is_contiguous(outer)} - int{is_contiguous(inner)};
    }
    shape = {result_count, count, contiguity_score > 0};
    kept_levels = calculator.add(outer, op_name), reduced_levels = calculator.add(inner, op_name);
    for (int k = 0; k < Leaves; ++k) {
      inputs[k] = operands.views[k].data;
      vectorized_mask |= std::uint64_t{is_vectorizable(operands.views[k], k, contiguity_score > 0 ? outer : inner,
                                                       contiguity_score > 0 ? inner : outer)}
                         << k;
      byte_steps[k] = inner.strides(0)[k] * shape.width;
    }
    has_fast_path = inner.levels == 1 && vectorized_mask + 1 == std::uint64_t{1} << Leaves;
  }

 private:
  static bool is_vectorizable(const View& input, int k, const Loops& packet_axis, const Loops& other_axis) {
    const std::int64_t bytes = min_int64(ReduceShape::kPacketSize * input.element_size, kPacketBytes);
    std::int64_t strides = 0;
    for (int level = 1; level < packet_axis.levels; ++level) strides |= packet_axis.strides(level)[k];
    for (int level = 0; level < other_axis.levels; ++level) strides |= other_axis.strides(level)[k];
    return packet_axis.strides(0)[k] == input.element_size &&
           (packet_axis.levels == 1 || packet_axis.size(0) % ReduceShape::kPacketSize == 0) && strides % bytes == 0 &&
           is_aligned(input.data, bytes);
  }
};

template <class Reduction, class Kernel, class... Out>
struct ReduceKernel {
  using Input = typename Kernel::value_type;
  template <class T>
  using PartialOf = decltype(Reduction::template start<lane::Lanes<T, 1>>());
  /// A partial that is a struct may hold a count, which would overflow a narrow integer type.
  using T = std::conditional_t<kIsInteger<Input> && sizeof(Input) < 4 && !lane::kIsVec<PartialOf<Input>>, std::int64_t,
                               Input>;
  using Partial = PartialOf<T>;
  static constexpr int kLeaves = Kernel::traits.leaf_count, kPacketSize = ReduceShape::kPacketSize,
                       kSlots = ReduceShape::kSlots;
  static constexpr int kSharedBytes = kSlots * sizeof(Partial) + sizeof(unsigned);

  Reduction reduction;
  Kernel kernel;
  ReducePlan<kLeaves> plan;
  std::byte* outs[sizeof...(Out)];
  /// For each merge round but the last: the partials of its blocks, and the count of finished blocks in each group.
  Partial* partials;
  unsigned* arrival_counters;

  TENSOR_LANE void operator()(Thread thread) const {
    const ReduceShape& shape = plan.shape;
    // Slot (index_in_group << tile_log2) + r holds that partial of result r of the tile.
    auto* const slots = reinterpret_cast<Partial*>(thread.shared);
    auto& previous_arrivals = *reinterpret_cast<unsigned*>(slots + kSlots);
    const std::int64_t tile = static_cast<unsigned>(thread.block) % shape.tile_count, first = tile << shape.tile_log2;
    const std::int64_t pitch = std::int64_t{shape.tile_count} << shape.tile_log2;
    const int tile_size = 1 << shape.tile_log2;
    std::int64_t group = static_cast<unsigned>(thread.block) / shape.tile_count;
    accumulate(thread.index, first, group, slots, std::make_integer_sequence<int, kLeaves>());

    Partial* round_partials = partials;
    unsigned* counters = arrival_counters;
    for (std::int64_t count = shape.partial_count;; group >>= shape.group_log2) {
      merge_slots(thread.index, slots, get_group_size(group, count));
      count = shape.get_group_count(count);
      if (count == 1) break;
      for (int r = thread.index; r < tile_size; r += ReduceShape::kThreads)
        round_partials[group * pitch + first + r] = slots[r];
      const std::int64_t next_group = group >> shape.group_log2;
      const int group_size = get_group_size(next_group, count);
      fence_device();
      sync_block();
      if (thread.index == 0) previous_arrivals = atomic_add(counters + next_group * shape.tile_count + tile, 1U);
      sync_block();
      if (previous_arrivals + 1 != static_cast<unsigned>(group_size)) return;
      fence_device();
      for (int slot = thread.index; slot < group_size * tile_size; slot += ReduceShape::kThreads)
        slots[slot] = round_partials[((next_group << shape.group_log2) + (slot >> shape.tile_log2)) * pitch + first +
                                     (slot & (tile_size - 1))];
      round_partials += count * pitch, counters += shape.get_group_count(count) * shape.tile_count;
    }
    for (int r = thread.index; r < tile_size && first + r < shape.result_count; r += ReduceShape::kThreads)
      finish(slots[r], plan.calculator.get_offsets(plan.kept_levels, first + r).values[kLeaves],
             std::make_integer_sequence<int, sizeof...(Out)>());
  }

 private:
  /// An expensive step hides the memory latency without unrolling.
  static constexpr int kUnrollFactor = Kernel::traits.cost + Reduction::description.cost <= 16 ? 4 : 1;

  TENSOR_LANE int get_group_size(std::int64_t group, std::int64_t count) const {
    return static_cast<int>(min_int64(count - (group << plan.shape.group_log2), 1 << plan.shape.group_log2));
  }

  template <int... Leaf>
  TENSOR_LANE void accumulate(int thread, std::int64_t first_result, std::int64_t group, Partial* slots,
                              std::integer_sequence<int, Leaf...> /*leaves*/) const {
    const ReduceShape& shape = plan.shape;
    const bool across = shape.is_across_results;
    const int first_slot = thread * kPacketSize;
    const int r = across ? first_slot & ((1 << shape.tile_log2) - 1) : first_slot >> shape.group_log2;
    const int index_in_group = across ? first_slot >> shape.tile_log2 : first_slot & ((1 << shape.group_log2) - 1);
    const std::int64_t result = first_result + r, partial_index = (group << shape.group_log2) + index_in_group;
    const std::int64_t lane = partial_index & (shape.width - 1),
                       begin = (partial_index - lane) * ReduceShape::kSteps + lane;
    const std::int64_t end =
        result < shape.result_count ? min_int64(shape.count, begin + shape.width * ReduceShape::kSteps) : 0;
    const LevelRange packet_axis = across ? plan.kept_levels : plan.reduced_levels,
                     other_axis = across ? plan.reduced_levels : plan.kept_levels;

    Partial totals[kPacketSize];
    TENSOR_DEVICE_UNROLL(kPacketSize)
    for (int i = 0; i < kPacketSize; ++i) totals[i] = Reduction::template start<lane::Lanes<T, 1>>();
    std::int64_t index = begin;
    if (plan.has_fast_path && (!across || result + kPacketSize <= shape.result_count)) {
      // No branches separate the unrolled steps, so their loads are in flight together.
      auto offsets = plan.calculator.get_offsets(plan.reduced_levels, index,
                                                 plan.calculator.get_offsets(plan.kept_levels, result));
      const std::int64_t max_lookahead = (kUnrollFactor - 1) * shape.width + (across ? 0 : kPacketSize - 1);
      TENSOR_DEVICE_UNROLL(1)
      while (index + max_lookahead < end) {
        TENSOR_DEVICE_UNROLL(kUnrollFactor)
        for (int i = 0; i < kUnrollFactor; ++i, index += shape.width) {
          step(totals, index, kPacketSize,
               load_packet<kLeafSize<Kernel, Leaf>, kPacketSize>(true,
                                                                 AddressGetter{plan.inputs[Leaf], &offsets, Leaf})...);
          ((offsets.values[Leaf] += plan.byte_steps[Leaf]), ...);
        }
      }
    }
    TENSOR_DEVICE_UNROLL(1)
    for (; index < end; index += shape.width) {
      const int active_count =
          static_cast<int>(min_int64(kPacketSize, across ? shape.result_count - result : shape.count - index));
      const std::uint64_t vectorized_mask = active_count == kPacketSize ? plan.vectorized_mask : 0;
      const auto base = plan.calculator.get_offsets(other_axis, across ? index : result);
      Offsets<kLeaves + 1> offsets[kPacketSize];
      TENSOR_DEVICE_UNROLL(kPacketSize)
      for (int i = 0; i < kPacketSize; ++i) {
        const bool is_needed = i == 0 || (i < active_count && vectorized_mask + 1 != std::uint64_t{1} << kLeaves);
        offsets[i] =
            is_needed ? plan.calculator.get_offsets(packet_axis, (across ? result : index) + i, base) : offsets[0];
      }
      step(totals, index, active_count,
           load_packet<kLeafSize<Kernel, Leaf>, kPacketSize>((vectorized_mask >> Leaf & 1) != 0,
                                                             AddressGetter{plan.inputs[Leaf], offsets, Leaf})...);
    }
    TENSOR_DEVICE_UNROLL(kPacketSize)
    for (int i = 0; i < kPacketSize; ++i)
      slots[(index_in_group << shape.tile_log2) + r + (across ? i : i << shape.tile_log2)] = totals[i];
  }

  struct AddressGetter {
    const std::byte* data;
    const Offsets<kLeaves + 1>* offsets;
    int operand;
    TENSOR_LANE const std::byte* operator()(int i) const { return data + offsets[i].values[operand]; }
  };

  template <class... Packets>
  TENSOR_LANE void step(Partial (&totals)[kPacketSize], std::int64_t index, int active_count,
                        const Packets&... inputs) const {
    const void* const packets[] = {inputs.elements...};
    TENSOR_DEVICE_UNROLL(kPacketSize)
    for (int i = 0; i < kPacketSize; ++i) {
      const auto element = lane::cast<T>(kernel.template evaluate<0>(PacketSource{packets, i}));
      if (i < active_count)
        totals[i] = invoke_step(reduction, totals[i], element, index + (plan.shape.is_across_results ? 0 : i));
    }
  }

  /// Merges the partials of each result into its first slot. Indices in partials are already relative to the result's
  /// first element, so the merge offset is 0.
  TENSOR_LANE void merge_slots(int thread, Partial* slots, int group_size) const {
    const int tile_log2 = plan.shape.tile_log2;
    sync_block();
    for (int distance = 1; distance < group_size; distance *= 2) {
      for (int pair = thread; (pair >> tile_log2) * 2 * distance + distance < group_size;
           pair += ReduceShape::kThreads) {
        Partial* const earlier =
            slots + (((pair >> tile_log2) * 2 * distance) << tile_log2) + (pair & ((1 << tile_log2) - 1));
        *earlier = invoke_merge(reduction, *earlier, earlier[distance << tile_log2], std::int64_t{0});
      }
      sync_block();
    }
  }

  template <int... OutputIndex>
  TENSOR_LANE void finish(Partial total, std::int64_t index,
                          std::integer_sequence<int, OutputIndex...> /*results*/) const {
    const auto results = reduction.finish(total, plan.shape.count);
    (lane::store<Out, 1>(outs[OutputIndex] + index * std::int64_t{sizeof(Out)},
                         lane::cast<Out>(get_reduction_result<OutputIndex>(results))),
     ...);
  }
};

template <class... Out, class Reduction, class Kernel>
void launch_reduce(const Context& context, const Reduction& reduction, const Kernel& kernel, const View* outs,
                   const Inputs& inputs, DimSet dims) {
  using Body = ReduceKernel<Reduction, Kernel, Out...>;
  Body body{reduction, kernel, {inputs, dims, outs[0].numel, context.op_name()}, {}, nullptr, nullptr};
  for (std::size_t k = 0; k < sizeof...(Out); ++k) context.record_write(outs[k]), body.outs[k] = outs[k].data;
  const ReduceShape& shape = body.plan.shape;
  std::int64_t stored_partial_count = 0, counter_count = 0;
  for (std::int64_t count = shape.get_group_count(shape.partial_count); count > 1; count = shape.get_group_count(count))
    stored_partial_count += count * shape.tile_count << shape.tile_log2,
        counter_count += shape.get_group_count(count) * shape.tile_count;
  Buffer workspace;
  if (stored_partial_count != 0) {
    const std::int64_t counter_bytes = round_up(counter_count * std::int64_t{sizeof(unsigned)}, kPacketBytes);
    workspace = {context, counter_bytes + stored_partial_count * std::int64_t{sizeof(typename Body::Partial)}};
    fill_bytes(context, workspace.data(), 0, counter_bytes);
    body.arrival_counters = reinterpret_cast<unsigned*>(workspace.data());
    body.partials = reinterpret_cast<typename Body::Partial*>(workspace.data() + counter_bytes);
  }
  launch(context, ceil_div(shape.result_count, 1 << shape.tile_log2) * shape.get_group_count(shape.partial_count),
         ReduceShape::kThreads, body);
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
