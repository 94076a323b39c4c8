// The activations of torch.nn.functional.
#pragma once

#include <numbers>

#include "tensor/core/error.hpp"
#include "tensor/expr/description.hpp"
#include "tensor/lane/math.hpp"
#include "tensor/lane/special/logistic.hpp"

namespace tensor {
/// The `approximate` argument of `gelu`.
enum class Approximate : std::uint8_t { None, Tanh };
}  // namespace tensor

namespace tensor::ops::inline TENSOR_ISA {

struct Relu {
  static constexpr Description description{
      .name = "relu", .summary = "max(input, 0)", .accepts = kRealNumberTypes, .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::max_lanes(V(0), x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return lane::select(x <= 0, 0, d);
  }
};

struct Hardtanh {
  static constexpr Description description{.name = "hardtanh",
                                           .summary = "Clamps input to [min_val, max_val]",
                                           .arguments = {"input", Argument("min_val", Role::Parameter).with_default(-1),
                                                         Argument("max_val", Role::Parameter).with_default(1)},
                                           .accepts = kRealNumberTypes,
                                           .cost = 2};
  static void check(const auto& /*input*/, double low, double high) {
    if (low > high)
      detail::throw_error("hardtanh", "expected min_val <= max_val, got min_val ", low, " and max_val ", high);
  }
  template <class V>
  TENSOR_LANE static V apply(V x, V low, V high) {
    return lane::min_lanes(high, lane::max_lanes(low, x));
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V low, V high) {
    return lane::select((x <= low) | (x >= high), 0, d);
  }
};

struct Relu6 {
  static constexpr Description description{
      .name = "relu6", .summary = "Clamps input to [0, 6]", .accepts = kRealNumberTypes, .cost = 2, .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return Hardtanh::apply(x, V(0), V(6));
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V x) {
    return Hardtanh::derivative<0>(d, y, x, V(0), V(6));
  }
};

struct Threshold {
  static constexpr Description description{
      .name = "threshold",
      .summary = "input where it is above the threshold, and value elsewhere",
      .arguments = {"input", Argument("threshold", Role::Parameter), Argument("value", Role::Parameter)},
      .accepts = kRealNumberTypes};
  template <class V>
  TENSOR_LANE static V apply(V x, V threshold, V value) {
    return lane::select(x <= threshold, value, x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V threshold, V /*value*/) {
    return lane::select(x <= threshold, 0, d);
  }
};

struct LeakyRelu {
  static constexpr Description description{
      .name = "leaky_relu",
      .summary = "input where it is positive, and negative_slope * input elsewhere",
      .arguments = {"input", Argument("negative_slope", Role::Parameter).with_default(0.01)},
      .accepts = kFloatTypes,
      .cost = 2};
  template <class V>
  TENSOR_LANE static V apply(V x, V slope) {
    return lane::select(x > 0, x, x * slope);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V slope) {
    return I == 0 ? lane::select(x > 0, d, d * slope) : lane::select(x > 0, 0, d * x);
  }
};

/// `prelu`, after the weight has been reshaped for broadcasting.
struct Prelu : LeakyRelu {
  static constexpr Description description{
      .name = "prelu",
      .summary = "leaky_relu with one slope, or one for each channel (dimension 1)",
      .arguments = {"input", "weight"},
      .accepts = kFloatTypes,
      .cost = 2};
};

struct Hardsigmoid {
  static constexpr Description description{
      .name = "hardsigmoid", .summary = "relu6(input + 3) / 6", .accepts = kFloatTypes, .cost = 8};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return Relu6::apply(x + 3) / 6;
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return lane::select(lane::abs(x) < 3, d / 6, 0);
  }
};

struct Hardswish {
  static constexpr Description description{
      .name = "hardswish", .summary = "input * hardsigmoid(input)", .accepts = kFloatTypes, .cost = 9};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return x * Hardsigmoid::apply(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return lane::select(x <= -3, 0, lane::select(x < 3, d * (x / 3 + 0.5), d));
  }
};

struct Hardshrink {
  static constexpr Description description{.name = "hardshrink",
                                           .summary = "0 where abs(input) <= lambd, and input elsewhere",
                                           .arguments = {"input", Argument("lambd", Role::Parameter).with_default(0.5)},
                                           .accepts = kFloatTypes,
                                           .cost = 2,
                                           .takes_dtype = true};
  template <class T, class V>
  TENSOR_LANE static V apply(Dtype<T> /*dtype*/, V x, V lambd) {
    return lane::select(lane::abs(x) <= lane::round_to<T>(lambd), 0, x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/, V /*lambd*/) {
    return lane::select(y == 0, 0, d);
  }
};

struct Softshrink {
  static constexpr Description description{.name = "softshrink",
                                           .summary = "Moves input toward 0 by at most lambd",
                                           .arguments = {"input", Argument("lambd", Role::Parameter).with_default(0.5)},
                                           .accepts = kFloatTypes,
                                           .cost = 3};
  static void check(const auto& /*input*/, double lambd) {
    if (!(lambd >= 0)) detail::throw_error("softshrink", "expected lambd >= 0, got ", lambd);
  }
  template <class V>
  TENSOR_LANE static V apply(V x, V lambd) {
    return lane::select(lane::abs(x) > lambd, x - lane::copysign(lambd, x), x * 0);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/, V /*lambd*/) {
    return lane::select(y == 0, 0, d);
  }
};

struct Elu {
  static constexpr Description description{.name = "elu",
                                           .summary = "input where it is positive, and alpha * expm1(input) elsewhere",
                                           .arguments = {"input", Argument("alpha", Role::Parameter).with_default(1)},
                                           .accepts = kFloatTypes,
                                           .cost = 22};
  template <class V>
  TENSOR_LANE static V apply(V x, V alpha) {
    return lane::select(x > 0, x, alpha * lane::expm1(x));
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V alpha) {
    return lane::select(x > 0, d, d * alpha * lane::exp(x));
  }
};

struct Celu {
  static constexpr Description description{
      .name = "celu",
      .summary = "input where it is positive, and alpha * expm1(input / alpha) elsewhere",
      .arguments = {"input", Argument("alpha", Role::Parameter).with_default(1)},
      .accepts = kFloatTypes,
      .cost = 28};
  static void check(const auto& /*input*/, double alpha) {
    if (alpha == 0) detail::throw_error("celu", "expected alpha != 0, got 0");
  }
  template <class V>
  TENSOR_LANE static V apply(V x, V alpha) {
    return lane::select(x > 0, x, alpha * lane::expm1(x / alpha));
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V alpha) {
    return lane::select(x > 0, d, d * lane::exp(x / alpha));
  }
};

struct Selu {
  static constexpr Description description{
      .name = "selu", .summary = "1.0507 * elu(input, 1.6733)", .accepts = kFloatTypes, .cost = 22};
  static constexpr double kScale = 1.0507009873554804934, kScaledAlpha = 1.7580993408473768599;
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::select(x > 0, x * kScale, lane::expm1(x) * kScaledAlpha);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::select(x > 0, kScale, lane::exp(x) * kScaledAlpha);
  }
};

struct Softplus {
  static constexpr Description description{
      .name = "softplus",
      .summary = "log(1 + exp(beta * input)) / beta, and input where beta * input > threshold",
      .arguments = {"input", Argument("beta", Role::Parameter).with_default(1),
                    Argument("threshold", Role::Parameter).with_default(20)},
      .accepts = kFloatTypes,
      .cost = 40};
  template <class V>
  TENSOR_LANE static V apply(V x, V beta, V threshold) {
    return lane::select(x * beta > threshold, x, lane::softplus(x * beta) / beta);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V beta, V threshold) {
    return lane::select(x * beta > threshold, d, d * lane::sigmoid(x * beta));
  }
};

struct LogSigmoid {
  static constexpr Description description{
      .name = "log_sigmoid", .summary = "log(sigmoid(input))", .accepts = kFloatTypes, .cost = 34};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return -lane::softplus(-x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::sigmoid(-x);
  }
};

struct Silu {
  static constexpr Description description{
      .name = "silu", .summary = "input * sigmoid(input)", .accepts = kInexactTypes, .cost = 22};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    if constexpr (lane::kIsComplex<V>)
      return x * lane::sigmoid(x);
    else
      return lane::silu(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    const V gate = lane::sigmoid(x);
    return d * gate * lane::fma(x, 1 - gate, 1);
  }
};

struct Mish {
  static constexpr Description description{
      .name = "mish", .summary = "input * tanh(softplus(input))", .accepts = kFloatTypes, .cost = 26};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::mish(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    const V gate = lane::tanh(lane::softplus(x));
    return d * lane::fma(x * lane::sigmoid(x), 1 - gate * gate, gate);
  }
};

struct Gelu {
  static constexpr Description description{
      .name = "gelu",
      .summary = "input * ndtr(input), or its approximation by tanh",
      .arguments = {"input", Argument("approximate", Role::Setting).with_choices("none tanh")},
      .accepts = kFloatTypes,
      .cost = 38};
  template <class V>
  TENSOR_LANE static V apply(V x, int approximate) {
    return approximate == static_cast<int>(Approximate::Tanh) ? lane::gelu_tanh(x) : lane::gelu(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V input, int approximate) {
    constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kCubic = 0.044715;
    // For |x| > 40 the derivative is 0 or 1, and x * x could overflow.
    const V x = Hardtanh::apply(input, V(-40), V(40)), square = x * x;
    if (approximate == static_cast<int>(Approximate::None))
      return d * lane::fma(x, lane::normal_density(x), lane::ndtr(x));
    const V decay = lane::exp(lane::abs(x) * lane::fma(square, kCubic, 1) * (-2 * kSqrtTwoOverPi)),
            inverse_sum = 1 / (decay + 1);
    const V slope = x * lane::fma(square, 3 * kCubic, 1) * (2 * kSqrtTwoOverPi);
    return d * inverse_sum * lane::fma(slope * decay, inverse_sum, lane::select(x < 0, decay, 1));
  }
};

/// `glu`, after the input has been split into two halves.
struct Glu {
  static constexpr Description description{
      .name = "glu",
      .summary = "The first half of a dimension, the last by default, times the sigmoid of the second",
      .arguments = {"input", "gate"},
      .accepts = kFloatTypes,
      .cost = 22};
  template <class V>
  TENSOR_LANE static V apply(V x, V gate) {
    return x * lane::sigmoid(gate);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/, V gate) {
    const V sigmoid_gate = lane::sigmoid(gate);
    return d * (I == 0 ? sigmoid_gate : y * (1 - sigmoid_gate));
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_ACTIVATION_OPS(OP)              \
  OP(Relu, relu, IN_PLACE)                     \
  OP(Hardtanh, hardtanh, IN_PLACE_FUNCTION)    \
  OP(Relu6, relu6, FUNCTION)                   \
  OP(Threshold, threshold, IN_PLACE_FUNCTION)  \
  OP(LeakyRelu, leaky_relu, IN_PLACE_FUNCTION) \
  OP(Hardsigmoid, hardsigmoid, FUNCTION)       \
  OP(Hardswish, hardswish, FUNCTION)           \
  OP(Hardshrink, hardshrink, METHOD)           \
  OP(Softshrink, softshrink, FUNCTION)         \
  OP(Elu, elu, IN_PLACE_FUNCTION)              \
  OP(Celu, celu, IN_PLACE_FUNCTION)            \
  OP(Selu, selu, IN_PLACE_FUNCTION)            \
  OP(Softplus, softplus, FUNCTION)             \
  OP(LogSigmoid, log_sigmoid, FUNCTION)        \
  OP(Silu, silu, FUNCTION)                     \
  OP(Mish, mish, FUNCTION)                     \
  OP(Gelu, gelu, FUNCTION)
