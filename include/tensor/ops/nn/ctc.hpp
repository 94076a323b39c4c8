// Connectionist temporal classification (Graves et al., 2006).
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/lane/horizontal.hpp"
#include "tensor/ops/nn/losses.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// The CTC forward recursion for one sample. Its states are the labels, plus a blank before each label and at the end.
/// Blank and label states are stored in separate arrays, so that the blanks need no gather.
template <class T>
struct CtcForwardKernel {
  const T* log_p;
  std::int64_t time_stride, sample_stride, class_stride, blank;
  /// `samples` has 3 values per sample: its frame count, its label count, and its offset in `labels`.
  const std::int64_t *samples, *labels;
  /// `states` has 4 arrays of `state_capacity` per sample: blank and label states, for the current and the next frame.
  T *states, *losses;
  std::int64_t state_capacity;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t sample,
                                                         const ThreadGroupType& thread_group) const {
    using V = lane::Vec<T, N>;
    const std::int64_t frame_count = samples[3 * sample], label_count = samples[3 * sample + 1];
    const std::int64_t* const sample_labels = labels + samples[3 * sample + 2];
    // Each array starts with a sentinel state of probability 0.
    T *current = states + 4 * state_capacity * sample + 1, *next = current + 2 * state_capacity;
    if (thread_group.thread_rank == 0) current[0] = 0;
    thread_group.sync();
    for (std::int64_t frame = 0; frame < frame_count; ++frame) {
      const T* const scores = log_p + frame * time_stride + sample * sample_stride;
      for (std::int64_t first = thread_group.thread_rank; first <= label_count; first += N * thread_group.size) {
        const lane::VectorChunk<N> state_chunk{first, N};
        const V blank_sum = log_add_exp(state_chunk.load(current), state_chunk.load(current + state_capacity - 1));
        state_chunk.store(next, blank_sum + scores[blank * class_stride]);
        if (first == label_count) break;
        // The transition from the previous label skips the blank only if the two labels differ.
        const lane::VectorChunk<N> label_chunk{first,
                                               label_count - first < N ? static_cast<int>(label_count - first) : N};
        const auto label = label_chunk.load(sample_labels);
        const V predecessor_sum =
            lane::select(label == label_chunk.load(sample_labels - 1), state_chunk.load(current), blank_sum);
        state_chunk.store(next + state_capacity,
                          log_add_exp(predecessor_sum, state_chunk.load(current + state_capacity)) +
                              lane::gather(scores, label * class_stride));
      }
      T* const previous = current;
      current = next, next = previous;
      thread_group.sync();
    }
    if (thread_group.thread_rank == 0)
      losses[sample] =
          (-log_add_exp<lane::Vec<T, 1>>(current[label_count], current[state_capacity + label_count - 1])).raw;
  }

  template <class V>
  TENSOR_LANE static V log_add_exp(V a, V b) {
    return ops::Logaddexp::apply(a, b);
  }
};

/// Validates the lengths, and returns the `samples` array of CtcForwardKernel. Label offsets start at 1.
TENSOR_OUTLINE std::vector<std::int64_t> make_ctc_sample_table(const View& log_p, const View& targets,
                                                               IntArrayRef input_lengths, IntArrayRef target_lengths,
                                                               std::string_view op_name) {
  const std::int64_t batch = log_p.sizes()[1];
  if (std::ssize(input_lengths) != batch)
    throw_error(op_name, "expected input_lengths of the batch size ", batch, ", got ", input_lengths.size(),
                " elements");
  if (std::ssize(target_lengths) != batch)
    throw_error(op_name, "expected target_lengths of the batch size ", batch, ", got ", target_lengths.size(),
                " elements");
  if (targets.rank < 1 || targets.rank > 2)
    throw_error(op_name, "expected targets with 1 or 2 dimensions, got shape ", targets.size_list());
  if (targets.rank == 2 && targets.sizes()[0] != batch)
    throw_error(op_name, "expected targets.size(0) == batch size ", batch, ", got ", targets.sizes()[0]);
  std::vector<std::int64_t> samples;
  for (std::int64_t i = 0, start = 0; i < batch; ++i) {
    const std::int64_t max_target_length = targets.rank == 2 ? targets.sizes()[1] : targets.numel - start;
    if (input_lengths[i] < 0 || input_lengths[i] > log_p.sizes()[0])
      throw_error(op_name, "expected input_lengths[", i, "] in [0, ", log_p.sizes()[0], "], got ", input_lengths[i]);
    if (target_lengths[i] < 0 || target_lengths[i] > max_target_length)
      throw_error(op_name, "expected target_lengths[", i, "] in [0, ", max_target_length, "], got ", target_lengths[i]);
    samples.insert(samples.end(), {input_lengths[i], target_lengths[i], 1 + start});
    start += targets.rank == 2 ? max_target_length : target_lengths[i];
  }
  return samples;
}

template <class T, class Backend>
TENSOR_OUTLINE Tensor<T, Backend> compute_ctc_losses(const Tensor<T, Backend>& log_p,
                                                     const Tensor<std::int64_t, Backend>& targets,
                                                     IntArrayRef input_lengths, IntArrayRef target_lengths,
                                                     std::int64_t blank, std::string_view op_name) {
  const std::int64_t batch = log_p.size(1), classes = log_p.size(2);
  if (blank < 0 || blank >= classes) throw_error(op_name, "expected blank in [0, ", classes, "), got ", blank);
  const auto samples = copy_indices_to_device(
      log_p,
      IntVector(make_ctc_sample_table(log_p.handle(), targets.handle(), input_lengths, target_lengths, op_name)));
  // The padding of `targets` may hold any value, so it is excluded from the range check.
  const auto lengths = copy_indices_to_device(log_p, target_lengths);
  const auto valid_targets =
      targets.dim() == 2 ? clone(where(arange(targets.size(1), log_p.device()) < unsqueeze(lengths, 1), targets, 0))
                         : narrow(targets, 0, 0, item(sum(lengths)));
  check_index_range_sync(valid_targets, classes, op_name);
  const auto labels = constant_pad_nd(flatten(valid_targets), {1, 0});

  constexpr std::int64_t kMaxLaneCount = 16;
  const std::int64_t max_target_length_in_batch =
      batch > 0 ? *std::max_element(target_lengths.begin(), target_lengths.end()) : 0;
  const std::int64_t state_capacity = round_up(max_target_length_in_batch + 1, kMaxLaneCount) + 1;
  const auto states = fill_(create_on_same_device(op_name, log_p, Shape{batch, 4, state_capacity}),
                            -std::numeric_limits<T>::infinity());
  auto losses = create_on_same_device(op_name, log_p, Shape(batch));
  Engine<Backend>::template for_each_row<T>(
      batch, log_p.size(0) * state_capacity * 8,
      CtcForwardKernel<T>{log_p.data_ptr(), log_p.stride(0), log_p.stride(1), log_p.stride(2), blank,
                          samples.data_ptr(), labels.data_ptr(), states.data_ptr(), losses.data_ptr(), state_capacity},
      TensorAccessList{op_name, {losses, states}, {log_p, samples, labels}});
  return losses;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// `log_probs` has the shape {time, batch, classes} or {time, classes}. `targets` has one padded row per sample, or all
/// labels concatenated. Reduction::Mean first divides each loss by its target length.
template <TensorLike X, TensorLike Y>
auto ctc_loss(const X& log_probs, const Y& targets, const Lengths& input_lengths, const Lengths& target_lengths,
              Index blank = 0, Reduction reduction = Reduction::Mean, Flag zero_infinity = false) {
  using namespace detail;
  constexpr std::string_view kOpName = "ctc_loss";
  const bool is_batched = has_batch(log_probs.get_shape_view(), 1, kOpName);
  const auto x = to_compute_type(log_probs, kOpName);
  auto losses = compute_ctc_losses(is_batched ? x : unsqueeze(x, 1), to_int64_indices(targets, kOpName), input_lengths,
                                   target_lengths, blank, kOpName);
  if (zero_infinity) losses = where(isinf(losses) & (losses > 0), 0, losses);
  if (reduction == Reduction::Mean) losses /= clamp_min(copy_indices_to_device(x, target_lengths), 1);
  return reduce_loss<ValueOf<X>>(is_batched ? losses : select(losses, 0, 0), reduction, kOpName);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
