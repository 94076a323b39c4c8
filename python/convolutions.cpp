// Convolutions, and the ops that shuffle channels and pixels.
#include "layers.hpp"

namespace binding {
namespace {

constexpr std::string_view kPaddings = "valid same";

tensor::ConvolutionPadding parse_padding(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) return parse_enum_object<tensor::Padding, kPaddings>(object);
  return parse_per_dimension<std::int64_t>(object);
}

}  // namespace
}  // namespace binding

BINDING_CASTER(tensor::ConvolutionPadding, binding::parse_padding);

namespace binding {
namespace {

using std::int64_t;

template <class Convolution, class TransposedConvolution>
void define_convolution_pair(nb::module_& module, const char* name, Convolution convolve, const char* transposed_name,
                             TransposedConvolution convolve_transposed) {
  Layer<TensorArg, TensorArg, OptionalArg, Sizes, const tensor::ConvolutionPadding&, Sizes,
        int64_t>::define<kMatmulTypes>(module, name, convolve, "input"_a, "weight"_a, "bias"_a = nb::none(),
                                       "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1);
  Layer<TensorArg, TensorArg, OptionalArg, Sizes, Sizes, Sizes, int64_t, Sizes>::define<kMatmulTypes>(
      module, transposed_name, convolve_transposed, "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1,
      "padding"_a = 0, "output_padding"_a = 0, "groups"_a = 1, "dilation"_a = 1);
}

}  // namespace

void bind_convolutions(nb::module_& module) {
  define_convolution_pair(module, "conv1d", AS_LAMBDA(conv1d), "conv_transpose1d", AS_LAMBDA(conv_transpose1d));
  define_convolution_pair(module, "conv2d", AS_LAMBDA(conv2d), "conv_transpose2d", AS_LAMBDA(conv_transpose2d));
  define_convolution_pair(module, "conv3d", AS_LAMBDA(conv3d), "conv_transpose3d", AS_LAMBDA(conv_transpose3d));
  Layer<TensorArg, TensorArg, OptionalArg, Sizes, Sizes, Sizes, bool, Sizes, int64_t>::define<kMatmulTypes>(
      module, "convolution", AS_LAMBDA(convolution), "input"_a, "weight"_a, "bias"_a.none(), "stride"_a, "padding"_a,
      "dilation"_a, "transposed"_a, "output_padding"_a, "groups"_a);
  Layer<TensorArg, TensorArg, OptionalArg, int64_t>::define<kMatmulTypes>(
      module, "conv_tbc", AS_LAMBDA(conv_tbc), "input"_a, "weight"_a, "bias"_a.none(), "pad"_a = 0);
  Layer<TensorArg, TensorArg, TensorArg, Sizes, Sizes, Sizes, Sizes, bool, Sizes, int64_t, std::array<bool, 3>>::define(
      module, "convolution_backward", GRADIENTS_LAMBDA(convolution_backward), "grad_output"_a, "input"_a, "weight"_a,
      "bias_sizes"_a.none(), "stride"_a, "padding"_a, "dilation"_a, "transposed"_a, "output_padding"_a, "groups"_a,
      "output_mask"_a);

  const auto define_shuffle = [&](const char* name, const char* argument, auto f) {
    Layer<TensorArg, int64_t>::define<SupportedTypes::set, keep_dtype>(module, name, f, "input"_a, nb::arg(argument));
  };
  define_shuffle("pixel_shuffle", "upscale_factor", AS_LAMBDA(pixel_shuffle));
  define_shuffle("pixel_unshuffle", "downscale_factor", AS_LAMBDA(pixel_unshuffle));
  define_shuffle("channel_shuffle", "groups", AS_LAMBDA(channel_shuffle));
}

}  // namespace binding
