// The CUDA scan engine. Sequences are split into segments of 128 elements, which blocks scan in shared memory. The
// segment totals are scanned recursively, and a second pass merges each segment's prefix into it. The order depends
// only on the length, so results are bitwise identical for any strides and on every run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "tensor/cuda/launch.hpp"
#include "tensor/cuda/offset_calculator.hpp"
#include "tensor/cuda/packet.hpp"
#include "tensor/expr/reduction.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The layout of the sequences of one input and up to two outputs.
struct ScanLayout {
  static constexpr int kOperands = 3;
  std::byte* data[kOperands];
  /// The stride along a sequence, in bytes.
  std::int64_t byte_strides[kOperands];
  MultiOffsetCalculator<kOperands> calculator;
  LevelRange levels;
  std::int64_t count, length;
  /// True if the stride between sequences is smaller than the stride along a sequence.
  bool is_across_sequences;

  TENSOR_OUTLINE ScanLayout(const View (&views)[kOperands], int dim, std::string_view op_name)
      : length(views[0].sizes()[dim]) {
    Loops loops(kOperands + 1);
    push_other_dimensions(loops, {views, kOperands}, dim);
    levels = calculator.add(loops, op_name);
    count = loops.count_iterations_from(0);
    for (int k = 0; k < kOperands; ++k)
      data[k] = views[k].data, byte_strides[k] = views[k].strides()[dim] * views[k].element_size;
    is_across_sequences = count > 1 && std::abs(loops.strides(0)[0]) < std::abs(byte_strides[0]);
  }

  TENSOR_LANE Offsets<kOperands> get_start(std::int64_t sequence) const {
    return calculator.get_offsets(levels, sequence);
  }
  TENSOR_LANE std::byte* get_address(int k, const Offsets<kOperands>& start, std::int64_t index) const {
    return data[k] + start.values[k] + index * byte_strides[k];
  }
};

/// The per-element operations that both scan kernels use.
template <class Scan, class Kernel, class... Out>
struct ScanOps {
  using V = lane::Lanes<typename Kernel::value_type, 1>;
  using Partial = decltype(Scan::template start<V>());
  using Start = Offsets<ScanLayout::kOperands>;
  Kernel kernel;
  ScanLayout sequences;

  TENSOR_LANE static Partial start() { return Scan::template start<V>(); }
  /// Indices in partials are already relative to the start of the sequence, so the merge offset is 0.
  TENSOR_LANE static Partial merge(Partial a, Partial b) { return invoke_merge(Scan(), a, b, std::int64_t{0}); }

  TENSOR_LANE Partial step(Partial partial, const Start& start, std::int64_t index) const {
    const void* const element = sequences.get_address(0, start, index);
    return invoke_step(Scan(), partial, kernel.template evaluate<0>(PacketSource{&element}), index);
  }

  TENSOR_LANE void store(Partial partial, const Start& start, std::int64_t index) const {
    store(Scan::finish(partial, 0), start, index, std::make_integer_sequence<int, sizeof...(Out)>());
  }

 private:
  template <class Results, int... OutputIndex>
  TENSOR_LANE void store(Results results, const Start& start, std::int64_t index,
                         std::integer_sequence<int, OutputIndex...> /*results*/) const {
    (lane::store<Out, 1>(sequences.get_address(1 + OutputIndex, start, index),
                         lane::cast<Out>(get_reduction_result<OutputIndex>(results))),
     ...);
  }
};

/// For a scan that cannot be split into segments: one thread per sequence.
template <class Ops>
struct SequentialScanKernel {
  Ops scan_ops;

  TENSOR_LANE void operator()(std::int64_t sequence) const {
    const auto start = scan_ops.sequences.get_start(sequence);
    auto partial = Ops::start();
    for (std::int64_t index = 0; index < scan_ops.sequences.length; ++index)
      partial = scan_ops.step(partial, start, index), scan_ops.store(partial, start, index);
  }
};

template <class Ops>
struct SegmentScanKernel {
  using Partial = typename Ops::Partial;
  static constexpr int kMaxSegmentLength = 128, kSlots = sizeof(Partial) <= 8 ? 2048 : 1024;
  static constexpr int kSharedBytes = (kSlots + kSlots / kWarpSize) * sizeof(Partial);

  Ops scan_ops;
  int length_log2;
  /// Segments are numbered first along the axis with the smaller stride. This is the segment count along that axis.
  Divisor<std::int64_t> inner_count;
  std::int64_t segment_count;
  /// One total per segment, or null if each sequence is a single segment.
  Partial* totals;
  /// The first pass only stores `totals`. The second pass reads them after they have been scanned.
  bool is_first_pass;
  /// True if the sequences are themselves segment totals, which are scanned in place.
  bool holds_partials;

  TENSOR_LANE void operator()(Thread thread) const {
    const int length = 1 << length_log2;
    // The padding keeps adjacent segments in different shared memory banks.
    const auto get_slot = [&](int i) -> Partial& {
      return reinterpret_cast<Partial*>(thread.shared)[i + i / kWarpSize];
    };
    for_each_element(
        thread,
        [&](int i, std::int64_t /*segment*/, const auto& start, std::int64_t index) {
          get_slot(i) = holds_partials
                            ? *reinterpret_cast<const Partial*>(scan_ops.sequences.get_address(0, start, index))
                            : scan_ops.step(Ops::start(), start, index);
        },
        [&](int i) { get_slot(i) = Ops::start(); });
    sync_block();
    // Sklansky's network: the last element of the lower half of each run is merged into the upper half.
    for (int half = 1; half < length; half *= 2) {
      for (int pair = thread.index; pair < kSlots / 2; pair += kThreadsPerBlock) {
        const int middle = (pair & -half) * 2 + half, i = middle + (pair & (half - 1));
        get_slot(i) = Ops::merge(get_slot(middle - 1), get_slot(i));
      }
      sync_block();
    }
    for_each_element(
        thread,
        [&](int i, std::int64_t segment, const auto& start, std::int64_t index) {
          if (is_first_pass) {
            if ((i & (length - 1)) == length - 1 || index + 1 == scan_ops.sequences.length)
              totals[segment] = get_slot(i);
            return;
          }
          const std::int64_t previous_segment =
              segment - (scan_ops.sequences.is_across_sequences ? inner_count.value() : 1);
          const Partial prefix = index < length ? get_slot(i) : Ops::merge(totals[previous_segment], get_slot(i));
          if (holds_partials)
            *reinterpret_cast<Partial*>(scan_ops.sequences.get_address(0, start, index)) = prefix;
          else
            scan_ops.store(prefix, start, index);
        },
        [](int /*i*/) {});
  }

 private:
  /// Calls `visit(slot, segment, sequence start, index)` for this thread's elements, and `skip(slot)` for its padding.
  template <class Visit, class Skip>
  TENSOR_LANE void for_each_element(Thread thread, const Visit& visit, const Skip& skip) const {
    const bool across = scan_ops.sequences.is_across_sequences;
    const int segments_per_block = kSlots >> length_log2;
    TENSOR_DEVICE_UNROLL(1)
    for (int i = thread.index; i < kSlots; i += kThreadsPerBlock) {
      const int local_segment = across ? i & (segments_per_block - 1) : i >> length_log2,
                index_in_segment = across ? i / segments_per_block : i & ((1 << length_log2) - 1);
      const std::int64_t segment = std::int64_t{thread.block} * segments_per_block + local_segment;
      const std::int64_t outer = inner_count.divide(segment), inner = segment - outer * inner_count.value();
      const std::int64_t index = ((across ? outer : inner) << length_log2) + index_in_segment;
      if (segment < segment_count && index < scan_ops.sequences.length)
        visit((local_segment << length_log2) + index_in_segment, segment,
              scan_ops.sequences.get_start(across ? inner : outer), index);
      else
        skip((local_segment << length_log2) + index_in_segment);
    }
  }
};

template <class Ops>
void scan_in_segments(const Context& context, const Ops& scan_ops, bool holds_partials) {
  using Body = SegmentScanKernel<Ops>;
  const ScanLayout& sequences = scan_ops.sequences;
  const std::int64_t length = min_int64(Body::kMaxSegmentLength, next_power_of_two(sequences.length));
  const std::int64_t segments_per_sequence = ceil_div(sequences.length, length),
                     segment_count = segments_per_sequence * sequences.count;
  Body body{scan_ops,
            count_trailing_zeros(length),
            Divisor<std::int64_t>(sequences.is_across_sequences ? sequences.count : segments_per_sequence),
            segment_count,
            nullptr,
            segments_per_sequence > 1,
            holds_partials};
  const auto run = [&] { launch(context, ceil_div(segment_count * length, Body::kSlots), kThreadsPerBlock, body); };
  if (segments_per_sequence == 1) return run();
  const Handle totals =
      allocate_temporary(context, sizeof(typename Body::Partial),
                         sequences.is_across_sequences ? Shape{segments_per_sequence, sequences.count}
                                                       : Shape{sequences.count, segments_per_sequence});
  body.totals = reinterpret_cast<typename Body::Partial*>(totals.data);
  run();
  const View views[] = {totals, totals, totals};
  scan_in_segments(context, Ops{scan_ops.kernel, {views, sequences.is_across_sequences ? 0 : 1, context.op_name()}},
                   true);
  body.is_first_pass = false;
  run();
}

template <class Scan, class... Out, class Kernel>
void launch_scan(const Context& context, const Kernel& kernel, const View* outs, const View& input, int dim) {
  using Ops = ScanOps<Scan, Kernel, Out...>;
  const View views[] = {input, outs[0], outs[sizeof...(Out) - 1]};
  context.record_write(views[2]);
  const Ops scan_ops{kernel, {views, dim, context.op_name()}};
  if constexpr (Scan::has_blocks)
    scan_in_segments(context, scan_ops, false);
  else
    launch_per_index(context, scan_ops.sequences.count, SequentialScanKernel<Ops>{scan_ops});
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
