// Convolutions in one to three dimensions.
#pragma once

#include <array>

#include "tensor/ops/nn/convolution_parts.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class X, class W>
using BiasFor = OptionalTensor<ProductType<CommonElementType<X, W>>, BackendOf<X>>;

/// `rank` is the number of spatial dimensions. With 0, it follows from `weight`, and `input` must be batched.
template <class X, class W>
auto compute_convolution(int rank, const X& input, const W& weight, const BiasFor<X, W>& bias, const Extents& stride,
                         const ConvolutionPadding& padding, const Extents& dilation, bool transposed,
                         const Extents& output_padding, std::int64_t groups, std::string_view op_name) {
  static_assert(check_matmul_operands<X, W>());
  using T = ProductType<CommonElementType<X, W>>;
  auto x = to_compute_tensor<T>(input, op_name);
  const auto kernels = to_compute_tensor<T>(weight, op_name);
  const bool is_unbatched = rank != 0 && !has_batch(x.handle(), rank, op_name);
  if (is_unbatched) unsqueeze_view(x.handle(), 0);
  const ConvolutionRunner<T, BackendOf<X>> plan(x.handle(), kernels.handle(), stride, padding, dilation, transposed,
                                                output_padding, groups, op_name);
  auto result = create_on_same_device(op_name, x, plan.output_shape, plan.format);
  plan.forward(result, x, kernels, bias);
  if (is_unbatched) select_view(result.handle(), 0, 0);
  return cast_result_with_names<CommonElementType<X, W>>(std::move(result), input);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The general form of convNd and conv_transposeNd, for a batched `input`. The result is channels-last if `input` or
/// `weight` is.
template <TensorLike X, TensorLike W>
auto convolution(const X& input, const W& weight, const detail::BiasFor<X, W>& bias, const Extents& stride,
                 const Extents& padding, const Extents& dilation, Flag transposed, const Extents& output_padding,
                 Index groups) {
  return detail::compute_convolution(0, input, weight, bias, stride, padding, dilation, transposed, output_padding,
                                     groups, "convolution");
}

// The weight of convNd is {out, in / groups, kernel...}, and that of conv_transposeNd {in, out / groups, kernel...}.
#define TENSOR_CONVOLUTIONS(rank)                                                                                   \
  template <TensorLike X, TensorLike W>                                                                             \
  auto conv##rank##d(const X& input, const W& weight, const detail::BiasFor<X, W>& bias = {},                       \
                     const Extents& stride = 1, const ConvolutionPadding& padding = 0, const Extents& dilation = 1, \
                     Index groups = 1) {                                                                            \
    return detail::compute_convolution(rank, input, weight, bias, stride, padding, dilation, false, 0, groups,      \
                                       "conv" #rank "d");                                                           \
  }                                                                                                                 \
  template <TensorLike X, TensorLike W>                                                                             \
  auto conv_transpose##rank##d(const X& input, const W& weight, const detail::BiasFor<X, W>& bias = {},             \
                               const Extents& stride = 1, const Extents& padding = 0,                               \
                               const Extents& output_padding = 0, Index groups = 1, const Extents& dilation = 1) {  \
    return detail::compute_convolution(rank, input, weight, bias, stride, padding, dilation, true, output_padding,  \
                                       groups, "conv_transpose" #rank "d");                                         \
  }
TENSOR_CONVOLUTIONS(1)
TENSOR_CONVOLUTIONS(2)
TENSOR_CONVOLUTIONS(3)
#undef TENSOR_CONVOLUTIONS

/// conv1d for an `input` of shape {time, batch, channels} and a `weight` of shape {kernel, in, out}.
template <TensorLike X, TensorLike W>
auto conv_tbc(const X& input, const W& weight, const detail::BiasFor<X, W>& bias, Index pad = 0) {
  using namespace detail;
  static_assert(check_matmul_operands<X, W>());
  using T = ProductType<CommonElementType<X, W>>;
  constexpr std::string_view kOpName = "conv_tbc";
  if (input.dim() != 3) throw_error(kOpName, "expected input with 3 dimensions, got shape ", input.sizes());
  if (weight.dim() != 3) throw_error(kOpName, "expected weight with 3 dimensions, got shape ", weight.sizes());
  const auto x = permute(to_compute_tensor<T>(input, kOpName), {1, 2, 0}),
             kernels = permute(to_compute_tensor<T>(weight, kOpName), {2, 1, 0});
  const ConvolutionRunner<T, BackendOf<X>> plan(x.handle(), kernels.handle(), 1, pad.value, 1, false, 0, 1, kOpName);
  const auto result =
      create_on_same_device(kOpName, x, Shape{plan.output_shape[2], plan.output_shape[0], plan.output_shape[1]});
  plan.forward(permute(result, {1, 2, 0}), x, kernels, bias);
  return cast_result_with_names<CommonElementType<X, W>>(result, input);
}

/// Returns the gradients of `convolution`. The shape of the bias follows from that of `weight`.
template <TensorLike G, TensorLike X, TensorLike W>
auto convolution_backward(const G& grad_output, const X& input, const W& weight, const Extents& /*bias_sizes*/,
                          const Extents& stride, const Extents& padding, const Extents& dilation, Flag transposed,
                          const Extents& output_padding, Index groups, std::array<bool, 3> output_mask) {
  using namespace detail;
  using Result = CommonElementType<G, X, W>;
  using T = MathType<Result>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(convolution_backward));
  constexpr std::string_view kOpName = "convolution_backward";
  const auto x = to_compute_tensor<T>(input, kOpName), kernels = to_compute_tensor<T>(weight, kOpName);
  const ConvolutionRunner<T, BackendOf<X>> plan(x.handle(), kernels.handle(), stride, padding, dilation, transposed,
                                                output_padding, groups, kOpName);
  return cast_gradients<Result>(plan.backward(to_compute_tensor<T>(grad_output, kOpName), x, kernels, output_mask),
                                input);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
