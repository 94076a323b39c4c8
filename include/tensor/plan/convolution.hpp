// The job description for the convolution engine. Transposed convolutions and gradients are composed of such jobs.
#pragma once

#include <cstdint>

#include "tensor/core/handle.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The dimensions of a job's views. Those that an op does not use have size 1. A weight stores its output channels in
/// dimension kBatch.
enum VolumeDimension : int { kGroup, kChannel, kBatch, kDepth, kHeight, kWidth, kVolumeRank };

/// The parameters of one spatial dimension: tap t of output o reads the input at o * stride + t * dilation - padding,
/// or 0 if that index is out of bounds. `padding` may be negative.
struct ConvolutionAxis {
  std::int64_t stride = 1, padding = 0, dilation = 1;
};

/// The views are non-empty and may have any strides. `out` overlaps neither `input` nor `weight`.
template <class T>
struct Convolution {
  View out, input, weight;
  /// Contiguous, with one element per output channel of each group. May be null.
  const T* bias;
  /// For the depth, the height and the width.
  ConvolutionAxis spatial_axes[3];
};

}  // namespace tensor::detail::inline TENSOR_ISA
