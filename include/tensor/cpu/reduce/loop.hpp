// The inner loops of the CPU reduce engine. They are instantiated per reduction, and `accumulate_block` also per
// kernel.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/cpu/partials.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Groups of rows. Each column of a group is accumulated from the first row to the last, into one of `partials`,
/// which has a row of `columns` for each group.
struct ReduceBlock {
  /// The maximum number of vectors of a row that the loop keeps in registers.
  static constexpr int kVectors = 4;
  /// The best number of long rows to read concurrently.
  static constexpr int kStreams = 4;

  std::int64_t groups, rows, columns;
  /// Whether to start from the identity instead of the contents of `partials`.
  bool resets;
  /// Whether to prefetch at `prefetch_offsets`, which uses as many load slots as the reads do.
  bool prefetches;
  /// The index of the first row's element relative to its accumulator's first element, and the increment per row.
  std::int64_t offset, offset_step;
  Tile partials;
  Tile tiles[kMaxOperands];
  std::int64_t group_strides[kMaxOperands];
  /// For each operand, the byte offset from a vector to one that a later group or block reads.
  std::int64_t prefetch_offsets[kMaxOperands];
};

/// The state that the loops of one pass share.
struct ReduceContext {
  const void *reduction, *kernel;
  /// The stride, in bytes, between the planes of compound partials.
  std::int64_t plane_stride;
};

struct ReduceLoops {
  void (*accumulate)(const ReduceContext& context, const ReduceBlock& block);
  /// into[i] = merge(into[i], from[i]), whose first elements are `offset` apart.
  void (*merge)(const ReduceContext& context, std::byte* into, const std::byte* from, std::int64_t count,
                std::int64_t offset);
  /// Tree-reduces each of `groups` runs of `width` partials (a power of two >= 16). Run i goes to partials[i].
  void (*fold)(const ReduceContext& context, std::byte* partials, std::int64_t groups, std::int64_t width);
  /// Each converts `count` partials, each over `reduced` elements, to one output. The second may be null.
  void (*finish[2])(const ReduceContext& context, std::byte* out, const std::byte* partials, std::int64_t count,
                    std::int64_t reduced);
  int lanes;
  /// The cost of the kernel plus a step, and of a step alone.
  int cost, step_cost;
  /// The bytes of a partial in each plane.
  int partial_size, planes;
  bool any_order;
  const TileCopiers* copiers;
};

#ifndef __CUDA_ARCH__
template <std::size_t Bytes>
TENSOR_INLINE void prefetch_lines(const std::byte* first) {
  TENSOR_UNROLL(8)
  for (std::size_t line = 0; line < Bytes; line += kCacheLine) __builtin_prefetch(first + line);
}

/// Accumulates several vectors at once, for independent dependency chains: adjacent ones in a row or, with
/// `AcrossGroups`, one from each of several groups.
template <int N, bool AcrossGroups, class Reduction, class Kernel, int... Leaf, int... Vector>
TENSOR_INLINE void accumulate_columns(const Reduction& reduction, const Kernel& kernel, std::int64_t plane_stride,
                                      const ReduceBlock& block, std::int64_t group, std::int64_t column, int count,
                                      std::integer_sequence<int, Leaf...>, std::integer_sequence<int, Vector...>) {
  using Layout = Partials<Reduction, typename Kernel::value_type, N>;
  std::byte* const partials = block.partials.at(group, 0) + column * Layout::kSize;
  const std::int64_t vector_stride = AcrossGroups ? block.partials.row_stride : N * Layout::kSize, rows = block.rows;
  const bool prefetches = block.prefetches;
  decltype(Layout::start()) sums[] = {
      (block.resets ? Layout::start() : Layout::load(partials + Vector * vector_stride, plane_stride, count))...};
  const std::byte* leaves[] = {(block.tiles[Leaf].at(0, column) + group * block.group_strides[Leaf])...};
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t offset = block.offset + row * block.offset_step;
    const auto step = [&]<int Skip>(auto& sum, std::integral_constant<int, Skip> /*vector*/) {
      const std::byte* const addresses[] = {leaves[Leaf] + (AcrossGroups ? Skip * block.group_strides[Leaf] : 0)...};
      constexpr std::size_t kBytes = N * sizeof(typename Kernel::value_type);
      if (prefetches && (AcrossGroups || Skip == 0))
        (prefetch_lines<(AcrossGroups ? 1 : sizeof...(Vector)) * kBytes>(addresses[Leaf] +
                                                                         block.prefetch_offsets[Leaf]),
         ...);
      sum = invoke_step(reduction, sum,
                        kernel.template evaluate<0>(Source<N, AcrossGroups ? 0 : Skip>{addresses, count, 0}), offset);
    };
    (step(sums[Vector], std::integral_constant<int, Vector>()), ...);
    ((leaves[Leaf] += block.tiles[Leaf].row_stride), ...);
  }
  (Layout::store(partials + Vector * vector_stride, plane_stride, sums[Vector], count), ...);
}

/// Accumulates kStreams long rows. Each has its own load instructions, so the hardware prefetcher sees constant
/// strides. Returns the number of columns processed.
template <int N, class Reduction, class Kernel, int... Leaf>
TENSOR_INLINE std::int64_t accumulate_rows(const Reduction& reduction, const Kernel& kernel, std::int64_t plane_stride,
                                           const ReduceBlock& block, std::int64_t group,
                                           std::integer_sequence<int, Leaf...>) {
  using Layout = Partials<Reduction, typename Kernel::value_type, N>;
  const std::int64_t full_vector_columns = block.columns / N * N, rows[] = {block.tiles[Leaf].row_stride...};
  const std::int64_t steps[] = {block.tiles[Leaf].column_stride * N...};
  const bool resets = block.resets;
  const std::byte* leaves[] = {(block.tiles[Leaf].data + group * block.group_strides[Leaf])...};
  std::byte* partials = block.partials.at(group, 0);
  for (std::int64_t remaining = full_vector_columns; remaining > 0; remaining -= N, partials += N * Layout::kSize) {
    auto sum = resets ? Layout::start() : Layout::load(partials, plane_stride);
    TENSOR_UNROLL(4)
    for (int row = 0; row < ReduceBlock::kStreams; ++row) {
      const std::byte* const addresses[] = {leaves[Leaf] + row * rows[Leaf]...};
      sum = invoke_step(reduction, sum, kernel.template evaluate<0>(Source<N>{addresses, N, 0}),
                        block.offset + row * block.offset_step);
    }
    Layout::store(partials, plane_stride, sum);
    ((leaves[Leaf] += steps[Leaf]), ...);
  }
  return full_vector_columns;
}

/// Moves lanes [Count, 2 * Count) to the front.
template <int Count, class Partial>
TENSOR_INLINE Partial get_upper_lanes(Partial x) {
#ifdef TENSOR_SIMD
  visit_fields(
      x, [](auto& field) { field.raw = lane::native::shuffle<lane::native::Rotate<Count>>(field.raw, field.raw); });
#endif
  return x;
}

/// Tree-reduces `Width` partials in memory to one vector.
template <class Layout, int Width, int Gap = Layout::kLanes, class Reduction>
TENSOR_INLINE auto fold_vectors(const Reduction& reduction, const std::byte* run, std::int64_t plane_stride) {
  if constexpr (Gap == Width) {
    return Layout::load(run, plane_stride);
  } else {
    return invoke_merge(reduction, fold_vectors<Layout, Width, 2 * Gap>(reduction, run, plane_stride),
                        fold_vectors<Layout, Width, 2 * Gap>(reduction, run + Gap * Layout::kSize, plane_stride), Gap);
  }
}

template <int Count, class Reduction, class Partial>
TENSOR_INLINE Partial fold_lanes(const Reduction& reduction, Partial x) {
  if constexpr (Count == 1)
    return x;
  else
    return fold_lanes<Count / 2>(reduction, invoke_merge(reduction, x, get_upper_lanes<Count / 2>(x), Count / 2));
}
#endif

template <class Reduction, class Kernel>
__attribute__((flatten)) void accumulate_block([[maybe_unused]] const ReduceContext& context,
                                               [[maybe_unused]] const ReduceBlock& block) {
#ifndef __CUDA_ARCH__
  const Reduction reduction = *static_cast<const Reduction*>(context.reduction);
  const Kernel kernel = *static_cast<const Kernel*>(context.kernel);
  constexpr int N = choose_lane_count(Kernel::traits.lane_sizes);
  constexpr int kVectors = ReduceBlock::kVectors / kPlanes<Reduction, typename Kernel::value_type>;
  constexpr std::make_integer_sequence<int, Kernel::traits.leaf_count> kLeaves;
  constexpr std::make_integer_sequence<int, kVectors> kVectorIndices;
  constexpr bool kUnrolls = Kernel::traits.cost <= kMaxCheapLoopCost / 2 && kVectors > 1;
  std::int64_t group = 0;
  if constexpr (kUnrolls) {
    const bool is_narrow = block.columns < kVectors * N && block.columns % N == 0;
    for (; is_narrow && group + kVectors <= block.groups; group += kVectors) {
      for (std::int64_t column = 0; column < block.columns; column += N)
        accumulate_columns<N, true>(reduction, kernel, context.plane_stride, block, group, column, N, kLeaves,
                                    kVectorIndices);
    }
  }
  for (; group < block.groups; ++group) {
    std::int64_t column = 0;
    if constexpr (kUnrolls) {
      if (block.rows == ReduceBlock::kStreams)
        column = accumulate_rows<N>(reduction, kernel, context.plane_stride, block, group, kLeaves);
      for (; column + kVectors * N <= block.columns; column += kVectors * N)
        accumulate_columns<N, false>(reduction, kernel, context.plane_stride, block, group, column, N, kLeaves,
                                     kVectorIndices);
    }
    for (; column < block.columns; column += N) {
      const auto count = static_cast<int>(min_int64(N, block.columns - column));
      accumulate_columns<N, false>(reduction, kernel, context.plane_stride, block, group, column, count, kLeaves,
                                   std::integer_sequence<int, 0>());
    }
  }
#endif
}

/// What a reduction does with the partial results of elements of type T.
template <class Reduction, class T>
struct PartialLoops {
  static constexpr int N = choose_lane_count(kLaneSize<T>) < 16 ? choose_lane_count(kLaneSize<T>) : 16;

  __attribute__((flatten)) static void merge([[maybe_unused]] const ReduceContext& context,
                                             [[maybe_unused]] std::byte* into, [[maybe_unused]] const std::byte* from,
                                             [[maybe_unused]] std::int64_t count,
                                             [[maybe_unused]] std::int64_t offset) {
#ifndef __CUDA_ARCH__
    using Layout = Partials<Reduction, T, N>;
    const Reduction reduction = *static_cast<const Reduction*>(context.reduction);
    const std::int64_t plane_stride = context.plane_stride;
    const auto merge_vector = [&](int lanes) {
      Layout::store(into, plane_stride,
                    invoke_merge(reduction, Layout::load(into, plane_stride, lanes),
                                 Layout::load(from, plane_stride, lanes), offset),
                    lanes);
    };
    for (; count >= N; count -= N, into += N * Layout::kSize, from += N * Layout::kSize) merge_vector(N);
    if (count > 0) merge_vector(static_cast<int>(count));
#endif
  }

  static void fold([[maybe_unused]] const ReduceContext& context, [[maybe_unused]] std::byte* partials,
                   [[maybe_unused]] std::int64_t groups, [[maybe_unused]] std::int64_t width) {
#ifndef __CUDA_ARCH__
    using Layout = Partials<Reduction, T, N>;
    constexpr std::int64_t kSize = Layout::kSize;
    // An expensive merge is unrolled less, to limit the code size.
    constexpr int kMaxUnrolledWidth = Layout::kIsCompound ? 16 : 64;
    const Reduction reduction = *static_cast<const Reduction*>(context.reduction);
    for (std::int64_t group = 0; group < groups; ++group) {
      std::byte* const run = partials + group * width * kSize;
      std::int64_t remaining = width;
      for (; remaining != 16 && remaining != kMaxUnrolledWidth; remaining /= 2)
        merge(context, run, run + remaining / 2 * kSize, remaining / 2, remaining / 2);
      const auto vector = remaining == kMaxUnrolledWidth || kMaxUnrolledWidth == 16
                              ? fold_vectors<Layout, kMaxUnrolledWidth>(reduction, run, context.plane_stride)
                              : fold_vectors<Layout, 16>(reduction, run, context.plane_stride);
      Layout::store_first(partials + group * kSize, context.plane_stride, fold_lanes<N>(reduction, vector));
    }
#endif
  }

  template <int ResultIndex, class Out>
  static void finish([[maybe_unused]] const ReduceContext& context, [[maybe_unused]] std::byte* out,
                     [[maybe_unused]] const std::byte* partials, [[maybe_unused]] std::int64_t count,
                     [[maybe_unused]] std::int64_t reduced) {
#ifndef __CUDA_ARCH__
    const Reduction reduction = *static_cast<const Reduction*>(context.reduction);
    const auto finish_vector = [&]<int Lanes>(Partials<Reduction, T, Lanes> layout, int lanes) {
      const auto results = reduction.finish(layout.load(partials, context.plane_stride, lanes), reduced);
      lane::store<Out, Lanes>(out, lane::cast<Out>(get_reduction_result<ResultIndex>(results)), lanes);
      out += Lanes * sizeof(Out);
      partials += Lanes * layout.kSize;
    };
    if (count == 1) return finish_vector(Partials<Reduction, T, 1>(), 1);  // a masked store would stall `item()`
    constexpr int kLanes = choose_lane_count(kLaneSize<T> | kLaneSize<Out>);
    for (; count > 0; count -= kLanes)
      finish_vector(Partials<Reduction, T, kLanes>(), static_cast<int>(min_int64(kLanes, count)));
#endif
  }
};

template <class Reduction, class Kernel, class... Out>
constexpr ReduceLoops make_reduce_loops() {
  using T = typename Kernel::value_type;
  using Merged = PartialLoops<Reduction, MergedType<Reduction, T>>;
  return [&]<int... ResultIndex>(std::integer_sequence<int, ResultIndex...> /*results*/) {
    return ReduceLoops{accumulate_block<Reduction, Kernel>,
                       Merged::merge,
                       Merged::fold,
                       {Merged::template finish<ResultIndex, Out>...},
                       choose_lane_count(Kernel::traits.lane_sizes),
                       Kernel::traits.cost + Reduction::description.cost,
                       Reduction::description.cost,
                       Partials<Reduction, T, 1>::kSize,
                       kPlanes<Reduction, T>,
                       Reduction::is_order_independent || (kIsInteger<T> && !Reduction::uses_offsets),
                       &kTileCopiers<(Kernel::traits.leaf_sizes | ... | sizeof(Out))>};
  }(std::make_integer_sequence<int, sizeof...(Out)>());
}

template <class Reduction, class Kernel, class... Out>
inline constexpr ReduceLoops kReduceLoops = make_reduce_loops<Reduction, Kernel, Out...>();

}  // namespace tensor::detail::inline TENSOR_ISA
