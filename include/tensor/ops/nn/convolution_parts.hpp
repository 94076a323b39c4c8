// Lowers convolutions, transposed convolutions and their gradients to jobs for the convolution engine.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>

#include "tensor/ops/nn/arguments.hpp"
#include "tensor/plan/convolution.hpp"

namespace tensor {

/// `Same` preserves the input size. If the total padding is odd, the extra element goes at the end.
enum class Padding : std::uint8_t { Valid, Same };

/// The zero padding on each side of each dimension, or a Padding mode.
struct ConvolutionPadding : Extents {
  using Extents::Extents;
  ConvolutionPadding(const Extents& amounts) : Extents(amounts) {}
  ConvolutionPadding(Padding mode) : Extents(0), is_same(mode == Padding::Same) {}
  bool is_same = false;
};

namespace detail::inline TENSOR_ISA {

/// Returns `view`, which has 2 leading and up to 3 spatial dimensions, in the engine's layout. Dimension `split` (0 or
/// 1) is split into groups and channels, and the other leading dimension becomes the batch.
inline View make_volume_view(const View& view, int split, std::int64_t groups) {
  View volume = view;
  volume.rank = kVolumeRank;
  const std::int64_t channels = view.sizes()[split] / groups;
  const auto set = [&](int d, std::int64_t size, std::int64_t stride) {
    volume.inline_sizes[d] = size, volume.inline_strides[d] = stride;
  };
  set(kGroup, groups, channels * view.strides()[split]);
  set(kChannel, channels, view.strides()[split]);
  set(kBatch, view.sizes()[1 - split], view.strides()[1 - split]);
  for (int d = kDepth, source_dim = view.rank - 3; d < kVolumeRank; ++d, ++source_dim)
    source_dim < 2 ? set(d, 1, 0) : set(d, view.sizes()[source_dim], view.strides()[source_dim]);
  volume.update_numel_and_contiguity();
  return volume;
}

inline View swap_batch_and_channels(View volume) {
  transpose_view(volume, int{kChannel}, int{kBatch});
  return volume;
}

/// The parameters and output shape of a convolution, validated against the shapes of its operands.
struct ConvolutionShape {
  std::string_view op_name;
  bool transposed;
  std::int64_t groups;
  ConvolutionAxis spatial_axes[3];
  Shape output_shape;
  MemoryFormat format;

  TENSOR_OUTLINE ConvolutionShape(const View& input, const View& weight, const Extents& stride,
                                  const ConvolutionPadding& padding, const Extents& dilation, bool is_transposed,
                                  const Extents& output_padding, std::int64_t group_count, std::string_view name)
      : op_name(name), transposed(is_transposed), groups(group_count), output_shape(input.size_list()) {
    const int rank = weight.rank - 2;
    if (rank < 1 || rank > 3)
      throw_error(op_name, "expected weight with 3 to 5 dimensions, got shape ", weight.size_list());
    if (input.rank != weight.rank)
      throw_error(op_name, "expected batched input.dim() == weight.dim() = ", weight.rank, ", got ", input.rank);
    if (groups < 1) throw_error(op_name, "expected groups >= 1, got ", groups);
    if (weight.sizes()[0] < groups || weight.sizes()[0] % groups != 0)
      throw_error(op_name, "expected weight.size(0) to be a positive multiple of groups = ", groups, ", got ",
                  weight.sizes()[0]);
    const std::int64_t input_channels = transposed ? weight.sizes()[0] : weight.sizes()[1] * groups;
    if (input.sizes()[1] != input_channels)
      throw_error(op_name, "expected input.size(1) == ", transposed ? "weight.size(0)" : "weight.size(1) * groups",
                  " = ", input_channels, ", got ", input.sizes()[1]);
    output_shape[1] = transposed ? weight.sizes()[1] * groups : weight.sizes()[0];
    for (int d = 0; d < rank; ++d) {
      const std::int64_t size = input.sizes()[2 + d], taps = weight.sizes()[2 + d];
      ConvolutionAxis& sweep = spatial_axes[3 - rank + d];
      sweep = {stride.get_checked(d, rank, 1, "stride", op_name), padding.get_checked(d, rank, 0, "padding", op_name),
               dilation.get_checked(d, rank, 1, "dilation", op_name)};
      std::int64_t kernel_span, input_span;
      if (__builtin_mul_overflow(taps - 1, sweep.dilation, &kernel_span) ||
          __builtin_mul_overflow(size - 1, transposed ? sweep.stride : 1, &input_span) ||
          max_int64(kernel_span, input_span) > INT64_MAX / 4)
        throw_error(op_name, "stride ", sweep.stride, " or dilation ", sweep.dilation,
                    " overflows the size of dimension ", 2 + d);
      if (padding.is_same) {
        if (sweep.stride != 1) throw_error(op_name, "expected stride 1 with Padding::Same, got ", sweep.stride);
        sweep.padding = kernel_span / 2;
      } else if (transposed) {
        const std::int64_t extra_padding = output_padding.get_checked(d, rank, 0, "output_padding", op_name);
        if (extra_padding >= max_int64(sweep.stride, sweep.dilation))
          throw_error(op_name,
                      "expected output_padding < max(stride, dilation) = ", max_int64(sweep.stride, sweep.dilation),
                      ", got ", extra_padding);
        output_shape[2 + d] = input_span - 2 * sweep.padding + kernel_span + extra_padding + 1;
      } else {
        const std::int64_t last_window_start = input_span + 2 * sweep.padding - kernel_span;
        output_shape[2 + d] = last_window_start < 0 ? 0 : last_window_start / sweep.stride + 1;
      }
      if (taps < 1) throw_error(op_name, "expected weight.size(", 2 + d, ") >= 1, got ", taps);
      if (output_shape[2 + d] < 1)
        throw_error(op_name, "output size must be at least 1, got ", output_shape[2 + d], " in dimension ", 2 + d,
                    " for input of shape ", input.size_list(), " and weight of shape ", weight.size_list());
    }
    format = suggest_memory_format(input) != MemoryFormat::Contiguous ? suggest_memory_format(input)
                                                                      : suggest_memory_format(weight);
  }
};

template <class T, class Backend>
struct ConvolutionRunner : ConvolutionShape {
  using Dense = Tensor<T, Backend>;
  using Bias = OptionalTensor<T, Backend>;
  using ConvolutionShape::ConvolutionShape;

  TENSOR_OUTLINE void forward(const Dense& out, const Dense& input, const Dense& weight, const Bias& bias) const {
    apply(transposed, out, input, weight, bias.get_channel_vector(output_shape[1], "bias", op_name));
  }

  TENSOR_OUTLINE Gradients<T, Backend> backward(const Dense& grad_output, const Dense& input, const Dense& weight,
                                                std::array<bool, 3> output_mask) const {
    if (grad_output.sizes() != output_shape)
      throw_error(op_name, "expected grad_output of shape ", output_shape, ", got ", grad_output.sizes());
    Gradients<T, Backend> gradients;
    if (output_mask[0]) {
      gradients.grad_input = create_on_same_device(op_name, input, input.sizes(), format);
      apply(!transposed, gradients.grad_input, grad_output, weight, {});
    }
    if (output_mask[1]) {
      gradients.grad_weight = create_on_same_device(op_name, weight, weight.sizes(), format);
      compute_weight_gradient(gradients.grad_weight, transposed ? grad_output : input,
                              transposed ? input : grad_output);
    }
    if (output_mask[2]) gradients.grad_bias = sum(grad_output, get_non_channel_dims(input.dim()));
    return gradients;
  }

 private:
  void run(const Convolution<T>& job, const Bias& bias) const {
    Engine<Backend>::convolve(job, TensorAccessList{op_name, {job.out}, {job.input, job.weight, bias}});
  }

  static void fill_with_bias(const Dense& out, const Bias& bias) {
    bias ? write(out, unsqueeze_spatial_dims(*bias, out.dim()), "convolution") : void(zero_(out));
  }

  void apply(bool is_transposed_pass, const Dense& out, const Dense& input, const Dense& weight,
             const Bias& bias) const {
    if (out.numel() == 0 || input.numel() == 0) return fill_with_bias(out, bias);
    Convolution<T> job{make_volume_view(out.handle(), 1, groups),
                       make_volume_view(input.handle(), 1, groups),
                       swap_batch_and_channels(make_volume_view(weight.handle(), 0, groups)),
                       bias.data(),
                       {spatial_axes[0], spatial_axes[1], spatial_axes[2]}};
    if (!is_transposed_pass) return run(job, bias);
    // With the channels innermost, each tap of a phase is a contiguous row.
    const Dense reordered = movedim(contiguous(movedim(weight, {0, 1}, {-2, -1})), {-2, -1}, {0, 1});
    job.weight = make_volume_view(reordered.handle(), 0, groups);
    bool has_unwritten_outputs = false;
    for (int a = 0; a < 3; ++a)
      has_unwritten_outputs |= job.weight.inline_sizes[kDepth + a] < spatial_axes[a].stride ||
                               std::gcd(spatial_axes[a].stride, spatial_axes[a].dilation) != 1;
    if (has_unwritten_outputs) fill_with_bias(out, bias);
    run_phases(job, bias, 0);
  }

  /// Decomposes a transposed convolution into phases, recursively from axis `a`. A phase is the outputs that are one
  /// stride apart, which form an ordinary convolution with a subset of the taps.
  void run_phases(const Convolution<T>& job, const Bias& bias, int a) const {
    if (a == 3) return run(job, bias);
    const auto [stride, padding, dilation] = spatial_axes[a];
    const std::int64_t taps = job.weight.inline_sizes[kDepth + a], outputs = job.out.inline_sizes[kDepth + a];
    const std::int64_t period = stride / std::gcd(stride, dilation);
    for (std::int64_t last = taps - 1; last >= max_int64(0, taps - period); --last) {
      // Tap `last` maps the first input element to `output_index`.
      const std::int64_t output_index = last * dilation - padding, first = (output_index % stride + stride) % stride;
      if (first >= outputs) continue;
      Convolution<T> phase = job;
      narrow_view(phase.out, kDepth + a, {first, ceil_div(outputs - first, stride), stride});
      narrow_view(phase.weight, kDepth + a, {last, last / period + 1, -period});
      phase.spatial_axes[a] = {1, (output_index - first) / stride, period * dilation / stride};
      run_phases(phase, bias, a + 1);
    }
  }

  /// Computes the weight gradient as a convolution that sums over the batch, with `output_side` as the kernel.
  void compute_weight_gradient(const Dense& out, const Dense& input_side, const Dense& output_side) const {
    if (input_side.numel() == 0 || output_side.numel() == 0) return void(zero_(out));
    Convolution<T> job{make_volume_view(out.handle(), 0, groups),
                       swap_batch_and_channels(make_volume_view(input_side.handle(), 1, groups)),
                       swap_batch_and_channels(make_volume_view(output_side.handle(), 1, groups)),
                       nullptr,
                       {}};
    for (int a = 0; a < 3; ++a)
      job.spatial_axes[a] = {spatial_axes[a].dilation, spatial_axes[a].padding, spatial_axes[a].stride};
    run(job, {});
  }
};

}  // namespace detail::inline TENSOR_ISA
}  // namespace tensor
