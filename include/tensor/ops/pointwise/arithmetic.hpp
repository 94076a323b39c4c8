// Sums, products and signs.
#pragma once

#include <numbers>

#include "tensor/expr/description.hpp"
#include "tensor/lane/math.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct Add {
  static constexpr Description description{.name = "add",
                                           .summary = "input + alpha * other",
                                           .arguments = {"input", "other", Argument("alpha", Role::Factor).optional()},
                                           .scalars = Scalars::Arithmetic};
  /// apply(x, y) is x + apply(0, y), so a scatter of integers may use atomics.
  static constexpr bool is_additive = true;
  template <class V, class Alpha>
  TENSOR_LANE static constexpr V apply(V x, V y, [[maybe_unused]] Alpha alpha) {
    if constexpr (kIsAbsent<Alpha>)
      return x + y;
    else
      return lane::fma(y, alpha, x);
  }
  template <int I, class V, class Alpha>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/, V /*other*/, [[maybe_unused]] Alpha alpha) {
    if constexpr (I == 0 || kIsAbsent<Alpha>)
      return d;
    else
      return d * alpha;
  }
};

struct Sub {
  static constexpr Description description{.name = "sub",
                                           .summary = "input - alpha * other",
                                           .arguments = Add::description.arguments,
                                           .accepts = kNumberTypes,
                                           .scalars = Scalars::Arithmetic};
  template <class V, class Alpha>
  TENSOR_LANE static constexpr V apply(V x, V y, [[maybe_unused]] Alpha alpha) {
    if constexpr (kIsAbsent<Alpha>)
      return x - y;
    else
      return lane::fma(y, -alpha, x);
  }
  template <int I, class V, class Alpha>
  TENSOR_LANE static V derivative(V d, V y, V x, V other, Alpha alpha) {
    const V tangent = Add::derivative<I>(d, y, x, other, alpha);
    return I == 0 ? tangent : -tangent;
  }
};

struct Rsub {
  static constexpr Description description{.name = "rsub",
                                           .summary = "other - alpha * input",
                                           .arguments = Add::description.arguments,
                                           .accepts = kNumberTypes,
                                           .scalars = Scalars::Arithmetic};
  template <class V, class Alpha>
  TENSOR_LANE static V apply(V x, V y, Alpha alpha) {
    return Sub::apply(y, x, alpha);
  }
  template <int I, class V, class Alpha>
  TENSOR_LANE static V derivative(V d, V y, V x, V other, Alpha alpha) {
    return Sub::derivative<1 - I>(d, y, other, x, alpha);
  }
};

struct Mul {
  static constexpr Description description{
      .name = "mul", .summary = "input * other", .arguments = {"input", "other"}, .scalars = Scalars::Arithmetic};
  template <class V>
  TENSOR_LANE static constexpr V apply(V x, V y) {
    if constexpr (lane::kIsComplex<V>)
      return lane::multiply_full_range(x, y);
    else
      return x * y;
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V other) {
    return d * (I == 0 ? other : x);
  }
};

struct Addcmul {
  static constexpr Description description{
      .name = "addcmul",
      .summary = "input + value * tensor1 * tensor2",
      .arguments = {"input", "tensor1", "tensor2", Argument("value", Role::Factor).with_default(1)},
      .accepts = kNumberTypes,
      .scalars = Scalars::Arithmetic,
      .cost = 2};
  template <class V, class Value>
  TENSOR_LANE static V apply(V x, V a, V b, Value value) {
    return lane::fma(a * value, b, x);
  }
  template <int I, class V, class Value>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/, V a, V b, Value value) {
    return I == 0 ? d : d * value * (I == 1 ? b : a);
  }
};

struct Addcdiv {
  static constexpr Description description{
      .name = "addcdiv",
      .summary = "input + value * tensor1 / tensor2",
      .arguments = {"input", "tensor1", "tensor2", Argument("value", Role::Factor).with_default(1)},
      .accepts = kInexactTypes,
      .scalars = Scalars::Arithmetic,
      .cost = 8};
  template <class V, class Value>
  TENSOR_LANE static V apply(V x, V a, V b, Value value) {
    return x + a * value / b;
  }
  template <int I, class V, class Value>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/, V a, V b, Value value) {
    return I == 0 ? d : I == 1 ? d * value / b : -d * value * (a / b) / b;
  }
};

struct Lerp {
  static constexpr Description description{.name = "lerp",
                                           .summary = "input + weight * (end - input), exact at both endpoints",
                                           .arguments = {"input", "end", "weight"},
                                           .accepts = kInexactTypes,
                                           .scalars = Scalars::Arithmetic,
                                           .cost = 4};
  template <class V>
  TENSOR_LANE static V apply(V x, V end, V weight) {
    const auto near_start = lane::abs(weight) < 0.5;
    const V difference = end - x;
    const V result =
        lane::fma(lane::select(near_start, weight, weight - 1), difference, lane::select(near_start, x, end));
    if (lane::all(lane::isfinite(difference))) [[likely]]
      return result;
    // The difference overflowed or an endpoint is infinite: weight each endpoint, and skip one whose weight is 0.
    const V weighted =
        lane::select(weight == 0, x, lane::select(weight == 1, end, lane::fma(end, weight, x * (1 - weight))));
    return lane::select(lane::isfinite(difference) | lane::isnan(x) | lane::isnan(end), result, weighted);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V end, V weight) {
    return d * (I == 0 ? 1 - weight : I == 1 ? weight : end - x);
  }
};

struct Square {
  static constexpr Description description{
      .name = "square", .summary = "input * input", .promotion = Promotion::BoolToInt64};
  template <class V>
  TENSOR_LANE static constexpr V apply(V x) {
    return Mul::apply(x, x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * (x + x);
  }
};

struct Neg {
  static constexpr Description description{
      .name = "neg", .summary = "-input", .accepts = kNumberTypes, .is_exact = true};
  template <class V>
  TENSOR_LANE static constexpr V apply(V x) {
    return -x;
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/) {
    return -d;
  }
};

struct Abs {
  static constexpr Description description{.name = "abs",
                                           .summary = "The absolute value, or the modulus of a complex number",
                                           .accepts = kNumberTypes,
                                           .result = Result::Real,
                                           .is_exact = true};
  template <class V>
  TENSOR_LANE static auto apply(V x) {
    return lane::abs(x);
  }
  template <int, class V, class Real>
  TENSOR_LANE static Real derivative(V d, Real /*y*/, [[maybe_unused]] V x) {
    if constexpr (lane::kIsComplex<V>) {
      const V unit = lane::sgn(x);
      return lane::fma(d.real, unit.real, d.imag * unit.imag);
    } else {
      return lane::select(x == 0, 0, d ^ (x & V::sign_bit()));
    }
  }
};

struct Sign {
  static constexpr Description description{.name = "sign",
                                           .summary = "-1, 0 or 1; 0 for NaN",
                                           .accepts = kRealTypes,
                                           .cost = 2,
                                           .is_exact = true,
                                           .derivative = Derivative::Zero};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::select(x > 0, 1, lane::select(x < 0, V(-1), 0));
  }
};

struct Sgn {
  static constexpr Description description{.name = "sgn", .summary = "input / abs(input), and 0 at 0", .cost = 4};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    if constexpr (lane::kIsComplex<V>)
      return lane::sgn(x);
    else
      return Sign::apply(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, [[maybe_unused]] V y, [[maybe_unused]] V x) {
    if constexpr (lane::kIsComplex<V>) {
      const auto angular_tangent = (d.imag * y.real - d.real * y.imag) / lane::abs(x);
      return lane::select(x == 0, V(0), V(-y.imag * angular_tangent, y.real * angular_tangent));
    } else {
      return 0;
    }
  }
};

struct Copysign {
  static constexpr Description description{.name = "copysign",
                                           .summary = "input with the sign of other",
                                           .arguments = {"input", "other"},
                                           .accepts = kRealTypes,
                                           .promotion = Promotion::ToFloat,
                                           .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::copysign(x, y);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V x, V /*other*/) {
    return I == 0 ? lane::select(x == 0, 0, d ^ ((x ^ y) & V::sign_bit())) : V(0);
  }
};

struct Deg2rad {
  static constexpr Description description =
      describe_float_function("deg2rad", "Converts degrees to radians", kRealTypes, 1);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return x * (std::numbers::pi / 180);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/) {
    return apply(d);
  }
};

struct Rad2deg {
  static constexpr Description description =
      describe_float_function("rad2deg", "Converts radians to degrees", kRealTypes, 1);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return x * (180 / std::numbers::pi);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/) {
    return apply(d);
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_ARITHMETIC_OPS(OP)  \
  OP(Add, add, IN_PLACE)           \
  OP(Sub, sub, IN_PLACE)           \
  OP(Rsub, rsub, FUNCTION)         \
  OP(Mul, mul, IN_PLACE)           \
  OP(Addcmul, addcmul, IN_PLACE)   \
  OP(Addcdiv, addcdiv, IN_PLACE)   \
  OP(Lerp, lerp, IN_PLACE)         \
  OP(Square, square, IN_PLACE)     \
  OP(Neg, neg, IN_PLACE)           \
  OP(Abs, abs, IN_PLACE)           \
  OP(Sign, sign, IN_PLACE)         \
  OP(Sgn, sgn, IN_PLACE)           \
  OP(Copysign, copysign, IN_PLACE) \
  OP(Deg2rad, deg2rad, IN_PLACE)   \
  OP(Rad2deg, rad2deg, IN_PLACE)
