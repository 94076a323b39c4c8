// The CUDA convolution engine: cuDNN, and a direct kernel for the dtypes and sizes that cuDNN does not support.
#pragma once

#include <cudnn.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "tensor/cuda/elementwise/engine.hpp"
#include "tensor/cuda/library.hpp"
#include "tensor/plan/convolution.hpp"
#include "tensor/plan/linalg.hpp"
#include "tensor/plan/views.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Direct convolution, with one thread per output element.
template <class T>
struct DirectConvolutionKernel {
  Convolution<T> job;

  TENSOR_LANE void operator()(std::int64_t id) const {
    using V = lane::Lanes<T, 1>;
    const View &out = job.out, &input = job.input, &weight = job.weight;
    std::int64_t coordinates[kVolumeRank], output_offset = 0;
    TENSOR_DEVICE_UNROLL(kVolumeRank)
    for (int d = kVolumeRank - 1; d >= 0; --d) {
      coordinates[d] = id % out.inline_sizes[d], id /= out.inline_sizes[d];
      output_offset += coordinates[d] * out.inline_strides[d];
    }
    const T* const image = reinterpret_cast<const T*>(input.data) + coordinates[kGroup] * input.inline_strides[kGroup] +
                           coordinates[kBatch] * input.inline_strides[kBatch];
    const T* const filter = reinterpret_cast<const T*>(weight.data) +
                            coordinates[kGroup] * weight.inline_strides[kGroup] +
                            coordinates[kChannel] * weight.inline_strides[kBatch];
    V total =
        job.bias != nullptr
            ? lane::load<T, 1>(job.bias + coordinates[kGroup] * out.inline_sizes[kChannel] + coordinates[kChannel])
            : V(0);
    // Calls `f(input offset, weight offset)` for each tap along dimension `d` that is inside the input.
    const auto for_each_tap = [&](int d, std::int64_t input_offset, std::int64_t weight_offset, const auto& f) {
      const ConvolutionAxis& sweep = job.spatial_axes[d - kDepth];
      for (std::int64_t tap = 0; tap < weight.inline_sizes[d]; ++tap) {
        const std::int64_t i = coordinates[d] * sweep.stride + tap * sweep.dilation - sweep.padding;
        if (i >= 0 && i < input.inline_sizes[d])
          f(input_offset + i * input.inline_strides[d], weight_offset + tap * weight.inline_strides[d]);
      }
    };
    for (std::int64_t channel = 0; channel < input.inline_sizes[kChannel]; ++channel) {
      V sum(0);
      for_each_tap(kDepth, channel * input.inline_strides[kChannel], channel * weight.inline_strides[kChannel],
                   [&](std::int64_t plane, std::int64_t plane_tap) {
                     for_each_tap(kHeight, plane, plane_tap, [&](std::int64_t row, std::int64_t row_tap) {
                       for_each_tap(kWidth, row, row_tap, [&](std::int64_t pixel, std::int64_t tap) {
                         sum = multiply_add(lane::load<T, 1>(image + pixel), lane::load<T, 1>(filter + tap), sum);
                       });
                     });
                   });
      total = total + sum;
    }
    lane::store<T, 1>(reinterpret_cast<T*>(out.data) + output_offset, total);
  }
};

template <class T>
struct AddBias {
  static constexpr Description description = Description{.name = "convolution", .arguments = {}};
  template <class V>
  TENSOR_LANE static V apply(V x, V bias) {
    return x + bias;
  }
};

/// Runs a convolution with cuDNN, which requires dense tensors and symmetric padding. Other operands are copied first.
template <class T>
class CudnnConvolution {
 public:
  CudnnConvolution(const Context& context, const Convolution<T>& job) : context_(context), job_(job) {
    bool is_2d = job.out.inline_sizes[kDepth] == 1 && job.weight.inline_sizes[kDepth] == 1;
    padded_sizes_ = job.input.size_list();
    for (int d = kDepth; d < kVolumeRank; ++d) {
      const ConvolutionAxis& sweep = job.spatial_axes[d - kDepth];
      const std::int64_t kernel_extent = (job.weight.inline_sizes[d] - 1) * sweep.dilation + 1;
      const std::int64_t last_start = job.input.inline_sizes[d] + 2 * sweep.padding - kernel_extent;
      needs_padding_ |= sweep.padding < 0 || last_start < 0 || last_start / sweep.stride + 1 != job.out.inline_sizes[d];
      padded_sizes_[d] = (job.out.inline_sizes[d] - 1) * sweep.stride + kernel_extent;
    }
    is_2d &= needs_padding_ || (job.input.inline_sizes[kDepth] == 1 && job.spatial_axes[0].padding == 0);
    first_axis_ = is_2d ? kHeight : kDepth;
    is_channels_last_ = is_2d && !has_dense_layout(job.out, kChannelsFirst) && has_dense_layout(job.out, kChannelsLast);
  }

  /// cuDNN uses int for sizes and element counts.
  bool is_supported() const {
    double padded_numel = 1;
    for (const std::int64_t size : padded_sizes_) padded_numel *= static_cast<double>(size);
    return padded_numel <= INT32_MAX &&
           max_int64(job_.input.numel, max_int64(job_.out.numel, job_.weight.numel)) <= INT32_MAX;
  }

  void run() const {
    const int* const order = is_channels_last_ ? kChannelsLast : kChannelsFirst;
    const int* const weight_order = is_channels_last_ ? kWeightChannelsLast : kWeightChannelsFirst;
    const auto ensure_dense = [&](const View& view, const int* dim_order) {
      return has_dense_layout(view, dim_order) ? Handle(view)
                                               : make_dense_copy<T>(context_, view, view.size_list(), dim_order);
    };
    const Handle input = needs_padding_ ? make_padded_input(order) : ensure_dense(job_.input, order),
                 weight = ensure_dense(job_.weight, weight_order);
    const Handle out = has_dense_layout(job_.out, order)
                           ? Handle(job_.out)
                           : allocate_temporary(context_, sizeof(T), job_.out.size_list(), order);
    run_forward(out, input, weight);
    if (job_.bias != nullptr) {
      View views[] = {out, out};
      View& bias = views[1];
      bias.data = reinterpret_cast<std::byte*>(const_cast<T*>(job_.bias));
      for (int d = 0; d < kVolumeRank; ++d)
        bias.inline_strides[d] = d == kGroup ? out.inline_sizes[kChannel] : d == kChannel;
      launch_elementwise(context_, make_apply_node<T>(AddBias<T>(), Leaf<T>(), Leaf<T>()), job_.out, {views, 2, false});
    } else if (out.data != job_.out.data) {
      copy<T>(context_, job_.out, out);
    }
  }

 private:
  // The dimension orders of NCHW and NHWC, innermost first. In a weight, kBatch is the output channel within a group.
  static constexpr int kChannelsFirst[] = {kWidth, kHeight, kDepth, kChannel, kGroup, kBatch};
  static constexpr int kChannelsLast[] = {kChannel, kGroup, kWidth, kHeight, kDepth, kBatch};
  static constexpr int kWeightChannelsFirst[] = {kWidth, kHeight, kDepth, kChannel, kBatch, kGroup};
  static constexpr int kWeightChannelsLast[] = {kChannel, kWidth, kHeight, kDepth, kBatch, kGroup};
  static constexpr cudnnDataType_t kType = sizeof(T) == 4 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;

  static bool has_dense_layout(const View& view, const int* order) {
    std::int64_t strides[kVolumeRank];
    compute_dense_strides(view.size_list(), order, strides);
    return has_strides(view, strides) && is_aligned(view.data, kPacketBytes);
  }

  void check_status(cudnnStatus_t status) const {
    if (status != CUDNN_STATUS_SUCCESS) throw_error(context_.op_name(), "cuDNN failed: ", cudnnGetErrorString(status));
  }

  template <class Object>
  std::shared_ptr<Object> create_owned(cudnnStatus_t (*create)(Object**), cudnnStatus_t (*destroy)(Object*)) const {
    Object* object = nullptr;
    check_status(create(&object));
    return {object, destroy};
  }

  /// Returns a zero-padded copy of the input, limited to the region that the outputs read.
  Handle make_padded_input(const int* order) const {
    const Handle staged = allocate_temporary(context_, sizeof(T), padded_sizes_, order);
    fill_bytes(context_, staged.data, 0, staged.numel * staged.element_size);
    View to = staged, from = job_.input;
    for (int d = kDepth; d < kVolumeRank; ++d) {
      const std::int64_t padding = job_.spatial_axes[d - kDepth].padding, first = max_int64(0, padding);
      const std::int64_t count = min_int64(padded_sizes_[d], from.inline_sizes[d] + padding) - first;
      if (count <= 0) return staged;
      narrow_view(to, d, first, count), narrow_view(from, d, first - padding, count);
    }
    copy<T>(context_, to, from);
    return staged;
  }

  void run_forward(const View& out, const View& input, const View& weight) const {
    const cudnnTensorFormat_t format = is_channels_last_ ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    const int groups = static_cast<int>(out.inline_sizes[kGroup]), axes = kVolumeRank - first_axis_;
    // `sizes[grouped_dim]`, the first or the second size, is multiplied by the group count.
    const auto get_sizes = [&](const View& view, int grouped_dim, int (&sizes)[5]) {
      sizes[0] = static_cast<int>(view.inline_sizes[kBatch]), sizes[1] = static_cast<int>(view.inline_sizes[kChannel]);
      sizes[grouped_dim] *= groups;
      for (int a = 0; a < axes; ++a) sizes[2 + a] = static_cast<int>(view.inline_sizes[first_axis_ + a]);
      return sizes;
    };
    int sizes[5] = {}, paddings[3] = {}, strides[3] = {}, dilations[3] = {};
    const auto x = create_owned(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor),
               y = create_owned(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    const auto w = create_owned(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
    const auto descriptor = create_owned(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
    check_status(cudnnSetTensorNdDescriptorEx(x.get(), format, kType, 2 + axes, get_sizes(input, 1, sizes)));
    check_status(cudnnSetTensorNdDescriptorEx(y.get(), format, kType, 2 + axes, get_sizes(out, 1, sizes)));
    check_status(cudnnSetFilterNdDescriptor(w.get(), kType, format, 2 + axes, get_sizes(weight, 0, sizes)));
    for (int a = 0; a < axes; ++a) {
      const ConvolutionAxis& sweep = job_.spatial_axes[first_axis_ - kDepth + a];
      paddings[a] = needs_padding_ ? 0 : to_int_checked(context_, sweep.padding, "cuDNN");
      strides[a] = to_int_checked(context_, sweep.stride, "cuDNN"),
      dilations[a] = to_int_checked(context_, sweep.dilation, "cuDNN");
    }
    check_status(cudnnSetConvolutionNdDescriptor(descriptor.get(), axes, paddings, strides, dilations,
                                                 CUDNN_CROSS_CORRELATION, kType));
    check_status(cudnnSetConvolutionGroupCount(descriptor.get(), groups));
    // By default cuDNN rounds float32 to TF32.
    check_status(cudnnSetConvolutionMathType(descriptor.get(),
                                             sizeof(T) == 4 && !allows_tf32() ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH));

    cudnnHandle_t handle =
        get_library_handle<cudnnContext>(context_, [&] { return create_owned(cudnnCreate, cudnnDestroy); });
    check_status(cudnnSetStream(handle, context_.stream()));
    // Both algorithms are deterministic, and more accurate than Winograd or FFT. The second supports every layout.
    cudnnConvolutionFwdAlgo_t algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    std::size_t bytes = 0;
    const auto query_size = [&] {
      return cudnnGetConvolutionForwardWorkspaceSize(handle, x.get(), w.get(), descriptor.get(), y.get(), algorithm,
                                                     &bytes);
    };
    if (query_size() != CUDNN_STATUS_SUCCESS)
      algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, check_status(query_size());
    const Buffer workspace(context_, static_cast<std::int64_t>(bytes));
    const T one = 1, zero = 0;
    check_status(cudnnConvolutionForward(handle, &one, x.get(), input.data, w.get(), weight.data, descriptor.get(),
                                         algorithm, workspace.data(), bytes, &zero, y.get(), out.data));
  }

  const Context& context_;
  const Convolution<T>& job_;
  Shape padded_sizes_;
  int first_axis_;
  bool needs_padding_ = false, is_channels_last_;
};

template <class T>
void launch_convolution(const Context& context, const Convolution<T>& job) {
  if constexpr (std::is_floating_point_v<T>) {
    if (const CudnnConvolution<T> call(context, job); call.is_supported()) return call.run();
  }
  launch_per_index(context, job.out.numel, DirectConvolutionKernel<T>{job});
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
