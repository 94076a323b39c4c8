// Dropout and rrelu, which are random in training.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensor/ops/nn/arguments.hpp"
#include "tensor/ops/random/sampling.hpp"

namespace tensor {
inline namespace TENSOR_ISA {

template <class T, class Backend = Cpu>
struct OutputMask {
  Tensor<T, Backend> output;
  Tensor<bool, Backend> mask;
};

}  // namespace TENSOR_ISA

namespace detail::inline TENSOR_ISA {

/// Samples a bool mask that is true for each element to keep, or with `by_channel` for each channel of each sample.
template <class X>
auto sample_keep_mask(const X& input, double p, bool by_channel, const Generator& generator, std::string_view op_name) {
  Shape sizes = input.sizes();
  if (by_channel) check_input_min_rank(input.get_shape_view(), 2, op_name);
  for (std::size_t d = 2; by_channel && d < sizes.size(); ++d) sizes[d] = 1;
  return bernoulli_(create_on_same_device(op_name, input, sizes, kBool), 1 - p, generator);
}

/// Returns a lazy expression that preserves the mean of `input`. With `IsAlpha` it also preserves the variance, by
/// setting dropped elements to the saturation value of selu.
template <bool IsAlpha, class X, class Mask>
auto apply_dropout(const X& input, const Mask& keep_mask, double p) {
  using T = MathOf<X>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(dropout));
  constexpr double kSaturation = 1.7580993408473766;
  const double scale = p == 1    ? 0
                       : IsAlpha ? 1 / std::sqrt((kSaturation * kSaturation * p + 1) * (1 - p))
                                 : 1 / (1 - p);
  const auto float_mask = to(keep_mask, Dtype<T>());
  const auto scaled = to(input, Dtype<T>()) * (float_mask * scale);
  if constexpr (IsAlpha)
    return to(scaled + (float_mask + (p - 1)) * (kSaturation * scale), input.dtype());
  else
    return to(scaled, input.dtype());
}

template <class X>
auto apply_rrelu(const X& input, double lower, double upper, bool training, const Generator& generator) {
  static_assert(kIsFloating<ValueOf<X>>, TENSOR_UNSUPPORTED_DTYPE(rrelu));
  if (!(lower <= upper)) throw_error("rrelu", "expected lower <= upper, got ", lower, " and ", upper);
  const auto slopes =
      create_on_same_device("rrelu", input, training ? Shape(input.sizes()) : Shape(), Dtype<MathOf<X>>());
  training ? uniform_(slopes, lower, upper, generator) : fill_(slopes, (lower + upper) / 2);
  return to(where(input > 0, input, input * slopes), input.dtype());
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// Defines name and name_. Outside training, they return the input itself.
#define TENSOR_DROPOUT(name, is_alpha, by_channel, default_training)                                                  \
  template <TensorLike X>                                                                                             \
  auto name(const X& input, double p = 0.5, Flag training = default_training,                                         \
            const Generator& generator = default_generator())                                                         \
      -> Tensor<typename X::element_type, detail::BackendOf<X>> {                                                     \
    detail::check_probability(p, #name);                                                                              \
    if (!training || p == 0) return detail::materialize(input, #name);                                                \
    return clone(                                                                                                     \
        detail::apply_dropout<is_alpha>(input, detail::sample_keep_mask(input, p, by_channel, generator, #name), p)); \
  }                                                                                                                   \
  template <TensorLike Self>                                                                                          \
  Self name##_(Self&& self, double p = 0.5, Flag training = default_training,                                         \
               const Generator& generator = default_generator()) {                                                    \
    detail::check_probability(p, #name "_");                                                                          \
    if (training && p != 0) {                                                                                         \
      const auto keep_mask = detail::sample_keep_mask(self, p, by_channel, generator, #name "_");                     \
      detail::write_in_place(self, detail::apply_dropout<is_alpha>(self, keep_mask, p), #name "_");                   \
    }                                                                                                                 \
    return static_cast<Self&&>(self);                                                                                 \
  }
TENSOR_DROPOUT(dropout, false, false, true)
TENSOR_DROPOUT(feature_dropout, false, true, true)
TENSOR_DROPOUT(alpha_dropout, true, false, false)
TENSOR_DROPOUT(feature_alpha_dropout, true, true, false)
#undef TENSOR_DROPOUT

/// Returns the result of `dropout` and the mask of the elements that it kept.
template <TensorLike X>
auto native_dropout(const X& input, double p, Flag train = true, const Generator& generator = default_generator()) {
  using namespace detail;
  check_probability(p, "native_dropout");
  if (!train) p = 0;
  const auto keep_mask = sample_keep_mask(input, p, false, generator, "native_dropout");
  return OutputMask<ValueOf<X>, BackendOf<X>>{apply_dropout<false>(input, keep_mask, p), keep_mask};
}

/// leaky_relu with a slope per element, uniform in [`lower`, `upper`). Outside training, the slope is the midpoint.
template <TensorLike X>
auto rrelu(const X& input, double lower = 1.0 / 8, double upper = 1.0 / 3, Flag training = false,
           const Generator& generator = default_generator()) {
  return clone(detail::apply_rrelu(input, lower, upper, training, generator));
}

template <TensorLike Self>
Self rrelu_(Self&& self, double lower = 1.0 / 8, double upper = 1.0 / 3, Flag training = false,
            const Generator& generator = default_generator()) {
  detail::write_in_place(self, detail::apply_rrelu(self, lower, upper, training, generator), "rrelu_");
  return static_cast<Self&&>(self);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
