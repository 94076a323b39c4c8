// Exponentials and logarithms.
#pragma once

#include <numbers>

#include "tensor/expr/description.hpp"
#include "tensor/lane/math.hpp"
#include "tensor/lane/special/logistic.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct Exp {
  static constexpr Description description = describe_float_function("exp", "e to the power of input", kAllTypes, 12);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::exp(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d * y;
  }
};

struct Exp2 {
  static constexpr Description description = describe_float_function("exp2", "2 to the power of input", kAllTypes, 12);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::exp2(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d * y * std::numbers::ln2;
  }
};

struct Expm1 {
  static constexpr Description description =
      describe_float_function("expm1", "exp(input) - 1, accurate near 0", kAllTypes, 20);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::expm1(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::exp(x);
  }
};

struct Log {
  static constexpr Description description = describe_float_function("log", "The natural logarithm", kAllTypes, 14);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::log(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d / x;
  }
};

struct Log2 {
  static constexpr Description description = describe_float_function("log2", "The logarithm to base 2", kAllTypes, 18);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::log2(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d / (x * std::numbers::ln2);
  }
};

struct Log10 {
  static constexpr Description description =
      describe_float_function("log10", "The logarithm to base 10", kAllTypes, 18);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::log10(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d / (x * std::numbers::ln10);
  }
};

struct Log1p {
  static constexpr Description description =
      describe_float_function("log1p", "log(1 + input), accurate near 0", kAllTypes, 22);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::log1p(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d / (x + 1);
  }
};

struct Sigmoid {
  static constexpr Description description = describe_float_function("sigmoid", "1 / (1 + exp(-input))", kAllTypes, 20);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::sigmoid(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d * (y * (1 - y));
  }
};

struct Logit {
  static constexpr Description description{
      .name = "logit",
      .summary = "log(input / (1 - input)), after clamping input to [eps, 1 - eps]",
      .arguments = {"input", Argument("eps", Role::Parameter).optional()},
      .accepts = kRealTypes,
      .promotion = Promotion::ToFloat,
      .cost = 34};
  template <class V, class Eps>
  TENSOR_LANE static V apply(V x, [[maybe_unused]] Eps eps) {
    if constexpr (!kIsAbsent<Eps>)
      x = lane::select(eps < 0, x, lane::select(x < eps, eps, lane::min_lanes(1 - eps, x)));
    return lane::logit(x);
  }
  template <int, class V, class Eps>
  TENSOR_LANE static V derivative(V d, V /*y*/, [[maybe_unused]] V x, [[maybe_unused]] Eps eps) {
    const V tangent = lane::select((x < 0) | (x > 1), V::nan(), d / (x * (1 - x)));
    if constexpr (kIsAbsent<Eps>)
      return tangent;
    else
      return lane::select((eps >= 0) & ((x < eps) | (x > 1 - eps)), 0, tangent);
  }
};

struct Logaddexp {
  static constexpr Description description{.name = "logaddexp",
                                           .summary = "log(exp(input) + exp(other)), without overflow",
                                           .arguments = {"input", "other"},
                                           .accepts = kInexactTypes,
                                           .cost = 36};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    // The difference of equal infinities would be NaN, so it is replaced with 0.
    if constexpr (lane::kIsComplex<V>) {
      const auto is_y_larger = x.real < y.real;
      const V larger = lane::select(is_y_larger, y, x), smaller = lane::select(is_y_larger, x, y);
      const V difference{lane::select(x.real == y.real, 0, smaller.real - larger.real), smaller.imag - larger.imag};
      return larger + lane::log1p(lane::exp(difference));
    } else {
      return lane::max_lanes(x, y) + lane::log1p(lane::exp(lane::select(x == y, 0, -lane::abs(x - y))));
    }
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V other) {
    return d * lane::sigmoid(I == 0 ? x - other : other - x);
  }
};

struct Xlogy {
  static constexpr Description description{.name = "xlogy",
                                           .summary = "input * log(other), and 0 where input is 0 unless other is NaN",
                                           .arguments = {"input", "other"},
                                           .accepts = kRealTypes,
                                           .promotion = Promotion::ToFloat,
                                           .cost = 18};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::select((x == 0) & !lane::isnan(y), 0, x * lane::log(y));
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, [[maybe_unused]] V x, [[maybe_unused]] V other) {
    if constexpr (I == 0)
      return lane::select((x == 0) & (other <= 0), 0, apply(d, other));
    else
      return d * x / other;
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_EXPONENTIAL_OPS(OP) \
  OP(Exp, exp, IN_PLACE)           \
  OP(Exp2, exp2, IN_PLACE)         \
  OP(Expm1, expm1, IN_PLACE)       \
  OP(Log, log, IN_PLACE)           \
  OP(Log2, log2, IN_PLACE)         \
  OP(Log10, log10, IN_PLACE)       \
  OP(Log1p, log1p, IN_PLACE)       \
  OP(Sigmoid, sigmoid, IN_PLACE)   \
  OP(Logit, logit, IN_PLACE)       \
  OP(Logaddexp, logaddexp, METHOD) \
  OP(Xlogy, xlogy, IN_PLACE)
