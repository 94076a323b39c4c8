// Trigonometric and hyperbolic functions.
#pragma once

#include <numbers>

#include "tensor/expr/description.hpp"
#include "tensor/lane/math.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct Sin {
  static constexpr Description description = describe_float_function("sin", "The sine", kAllTypes, 16);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::sin(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::cos(x);
  }
};

struct Cos {
  static constexpr Description description = describe_float_function("cos", "The cosine", kAllTypes, 16);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::cos(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return -d * lane::sin(x);
  }
};

struct Tan {
  static constexpr Description description = describe_float_function("tan", "The tangent", kAllTypes, 34);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::tan(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d * lane::fma(y, y, 1);
  }
};

struct Asin {
  static constexpr Description description = describe_float_function("asin", "The inverse sine", kAllTypes, 20);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::asin(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d / lane::sqrt((1 - x) * (1 + x));
  }
};

struct Acos {
  static constexpr Description description = describe_float_function("acos", "The inverse cosine", kAllTypes, 20);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::acos(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V x) {
    return -Asin::derivative<0>(d, y, x);
  }
};

struct Atan {
  static constexpr Description description = describe_float_function("atan", "The inverse tangent", kAllTypes, 18);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::atan(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d / lane::fma(x, x, 1);
  }
};

struct Atan2 {
  static constexpr Description description{.name = "atan2",
                                           .summary = "The angle of the point (other, input)",
                                           .arguments = {"input", "other"},
                                           .accepts = kRealTypes,
                                           .promotion = Promotion::ToFloat,
                                           .cost = 24};
  template <class V>
  TENSOR_LANE static V apply(V y, V x) {
    return lane::atan2(y, x);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*angle*/, V y, V x) {
    const V length = lane::hypot(y, x);
    return lane::select(length == 0, 0, d * ((I == 0 ? x : -y) / length / length));
  }
};

struct Sinh {
  static constexpr Description description = describe_float_function("sinh", "The hyperbolic sine", kAllTypes, 26);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::sinh(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::cosh(x);
  }
};

struct Cosh {
  static constexpr Description description = describe_float_function("cosh", "The hyperbolic cosine", kAllTypes, 22);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::cosh(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::sinh(x);
  }
};

struct Tanh {
  static constexpr Description description = describe_float_function("tanh", "The hyperbolic tangent", kAllTypes, 16);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::tanh(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d * lane::fma(-y, y, 1);
  }
};

struct Asinh {
  static constexpr Description description =
      describe_float_function("asinh", "The inverse hyperbolic sine", kAllTypes, 46);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::asinh(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, [[maybe_unused]] V x) {
    if constexpr (lane::kIsComplex<V>)
      return d / lane::sqrt(x * x + 1);
    else
      return d / lane::hypot(x, V(1));
  }
};

struct Acosh {
  static constexpr Description description =
      describe_float_function("acosh", "The inverse hyperbolic cosine", kAllTypes, 46);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::acosh(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d / (lane::sqrt(x - 1) * lane::sqrt(x + 1));
  }
};

struct Atanh {
  static constexpr Description description =
      describe_float_function("atanh", "The inverse hyperbolic tangent", kAllTypes, 34);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::atanh(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d / ((1 - x) * (1 + x));
  }
};

struct Sinc {
  static constexpr Description description =
      describe_float_function("sinc", "sin(π input) / (π input), and 1 at 0", kAllTypes, 34);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    if constexpr (lane::kIsComplex<V>) {
      const V angle = lane::scale_by_real(x, std::numbers::pi);
      return lane::select(x == 0, V(1), lane::sin(angle) / angle);
    } else {
      const auto angle = lane::approx::pi<V>() * x;
      return lane::select(lane::abs(x) < 0x1p-30, 1,
                          lane::sinpi(x) / lane::select(lane::abs(x) < 0x1p60, angle.high + angle.low, x));
    }
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V x) {
    // Near 0 the difference suffers from cancellation, so a Taylor series is used instead.
    const V angle = x * std::numbers::pi, z = angle * angle;
    const V series = 1 - z / 10 * (1 - z / 28 * (1 - z / 54 * (1 - z / 88 * (1 - z / 130))));
    return d * lane::select(lane::abs(x) < 0.1, angle * (-std::numbers::pi / 3) * series, (lane::cos(angle) - y) / x);
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_TRIGONOMETRIC_OPS(OP) \
  OP(Sin, sin, IN_PLACE)             \
  OP(Cos, cos, IN_PLACE)             \
  OP(Tan, tan, IN_PLACE)             \
  OP(Asin, asin, IN_PLACE)           \
  OP(Acos, acos, IN_PLACE)           \
  OP(Atan, atan, IN_PLACE)           \
  OP(Atan2, atan2, IN_PLACE)         \
  OP(Sinh, sinh, IN_PLACE)           \
  OP(Cosh, cosh, IN_PLACE)           \
  OP(Tanh, tanh, IN_PLACE)           \
  OP(Asinh, asinh, IN_PLACE)         \
  OP(Acosh, acosh, IN_PLACE)         \
  OP(Atanh, atanh, IN_PLACE)         \
  OP(Sinc, sinc, IN_PLACE)
