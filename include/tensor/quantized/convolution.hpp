// Convolution with a packed weight.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensor/ops/nn/convolution.hpp"
#include "tensor/quantized/linear.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Copies the input patch of each output pixel to a row (im2col), from a contiguous channels-last image.
struct Im2colStage {
  const std::uint8_t* image;
  std::int64_t height, width, channels, group_channels, out_height, out_width, kernel_height, kernel_width;
  ConvolutionAxis height_axis, width_axis;
  std::uint8_t zero_point;

  void operator()(std::int64_t pixel, std::int64_t count, std::uint8_t* to, std::int64_t pitch) const {
    for (std::int64_t pixels = 0; count > 0; pixel += pixels, count -= pixels, to += pixels * pitch) {
      const std::int64_t output_row = pixel / out_width, column = pixel % out_width,
                         left = column * width_axis.stride - width_axis.padding;
      const std::int64_t top = output_row % out_height * height_axis.stride - height_axis.padding,
                         first_row = output_row / out_height * height;
      if (top < 0 || top + (kernel_height - 1) * height_axis.dilation >= height || left < 0 ||
          left + kernel_width > width || width_axis.dilation != 1 || group_channels != channels) {
        copy_padded_patch(first_row, top, left, to);
        pixels = 1;
      } else {
        pixels = min_int64(min_int64(count, out_width - column), (width - kernel_width - left) / width_axis.stride + 1);
        copy_interior_patches(image + ((first_row + top) * width + left) * channels, pixels, to, pitch);
      }
    }
  }

  /// The fast path for adjacent interior pixels, where each kernel row covers a contiguous range of the image.
  void copy_interior_patches([[maybe_unused]] const std::uint8_t* corner, [[maybe_unused]] std::int64_t pixels,
                             [[maybe_unused]] std::uint8_t* to, [[maybe_unused]] std::int64_t pitch) const {
#ifndef __CUDA_ARCH__
    const std::int64_t length = kernel_width * channels, step = width_axis.stride * channels;
    for (std::int64_t i = 0; i < kernel_height; ++i, corner += height_axis.dilation * width * channels, to += length) {
      if (length < 32) {
        copy_tile<1>({reinterpret_cast<std::byte*>(to), pitch, 1},
                     {reinterpret_cast<std::byte*>(const_cast<std::uint8_t*>(corner)), step, 1}, pixels, length);
        continue;
      }
      lane::for_each_chunk<choose_lane_count(1)>(length, [=](auto piece) {
        for (std::int64_t j = 0; j < pixels; ++j) piece.store(to + j * pitch, piece.load(corner + j * step));
      });
    }
#endif
  }

  __attribute__((noinline)) void copy_padded_patch(std::int64_t first_row, std::int64_t top, std::int64_t left,
                                                   std::uint8_t* to) const {
    for (std::int64_t i = 0; i < kernel_height; ++i) {
      for (std::int64_t j = 0; j < kernel_width; ++j, to += group_channels) {
        const std::int64_t y = top + i * height_axis.dilation, x = left + j * width_axis.dilation;
        if (y >= 0 && y < height && x >= 0 && x < width)
          std::copy_n(image + ((first_row + y) * width + x) * channels, group_channels, to);
        else
          std::fill_n(to, group_channels, zero_point);
      }
    }
  }
};

}  // namespace detail::inline TENSOR_ISA

namespace quantized::inline TENSOR_ISA {

/// `input` has the shape {batch, channels, height, width}. Accumulates in integers, and the result is channels-last.
template <Quantized X>
auto conv2d(const X& input, const PackedWeight<detail::Deferred<std::int8_t, X>>& weight, double scale,
            Index zero_point) {
  using namespace detail;
  static_assert(check_activations<X>());
  constexpr std::string_view kOpName = "quantized.conv2d";
  constexpr MemoryFormat kFormat = MemoryFormat::ChannelsLast;
  const PerTensor input_scheme = get_per_tensor_scheme(input),
                  scheme = make_per_tensor_scheme<std::uint8_t>(scale, zero_point, kOpName);
  if (input.dim() != 4) throw_error(kOpName, "expected input with 4 dimensions, got shape ", input.sizes());
  if (weight.sizes.size() != 4) throw_error(kOpName, "expected weight with 4 dimensions, got shape ", weight.sizes);
  const auto x = contiguous(to_compute_tensor<std::uint8_t>(input.levels(), kOpName), kFormat);
  Handle kernels(1);
  set_geometry(kernels, weight.sizes, weight.sizes.data());
  const ConvolutionShape shape(x.handle(), kernels, weight.stride, weight.padding, weight.dilation, false, 0,
                               weight.groups, kOpName);
  const auto out = new_empty(x, shape.output_shape, kFormat);

  if (weight.unpacked_levels.numel() != 0) {
    const auto sums = tensor::conv2d(to(x, kFloat32) - input_scheme.zero_point, weight.unpacked_levels, {},
                                     weight.stride, weight.padding, weight.dilation, weight.groups);
    const auto scales = unsqueeze_spatial_dims(clone(weight.scales * input_scheme.scale), 4);
    copy_(out, quantize_to_levels<std::uint8_t>(sums * scales + unsqueeze_spatial_dims(weight.bias, 4), scheme));
    return QuantizedTensor(out, scheme);
  }
  const Shape& kernel = weight.sizes;
  for (std::int64_t group = 0; group < weight.groups; ++group) {
    const Im2colStage stage{x.data_ptr() + group * kernel[1],
                            x.size(2),
                            x.size(3),
                            x.size(1),
                            kernel[1],
                            out.size(2),
                            out.size(3),
                            kernel[2],
                            kernel[3],
                            shape.spatial_axes[1],
                            shape.spatial_axes[2],
                            static_cast<std::uint8_t>(input_scheme.zero_point)};
    multiply_levels(weight, group, out.numel() / out.size(1), kernel[1] * kernel[2] * kernel[3], input_scheme, stage,
                    scheme, out.data_ptr());
  }
  return QuantizedTensor(out, scheme);
}

}  // namespace quantized::inline TENSOR_ISA
}  // namespace tensor
