// Special functions.
#pragma once

#include <numbers>

#include "tensor/core/error.hpp"
#include "tensor/expr/description.hpp"
#include "tensor/lane/math.hpp"
#include "tensor/lane/special.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct Erf {
  static constexpr Description description = describe_float_function("erf", "The error function", kRealTypes, 16);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::erf(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * (2 * std::numbers::inv_sqrtpi) * lane::exp(-x * x);
  }
};

struct Erfc {
  static constexpr Description description =
      describe_float_function("erfc", "1 - erf(input), accurate in the tail", kRealTypes, 36);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::erfc(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V x) {
    return -Erf::derivative<0>(d, y, x);
  }
};

struct Erfinv {
  static constexpr Description description = describe_float_function("erfinv", "The inverse of erf", kRealTypes, 34);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::erfinv(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d * (0.5 / std::numbers::inv_sqrtpi) * lane::exp(y * y);
  }
};

struct Lgamma {
  static constexpr Description description =
      describe_float_function("lgamma", "The logarithm of the absolute value of the gamma function", kRealTypes, 60);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::lgamma(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::digamma(x);
  }
};

struct Digamma {
  static constexpr Description description =
      describe_float_function("digamma", "The derivative of lgamma", kRealTypes, 60);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::digamma(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::polygamma(1, x);
  }
};

struct Polygamma {
  static constexpr Description description{.name = "polygamma",
                                           .summary = "The nth derivative of digamma, for n from 0 to 170",
                                           .arguments = {{"n", Role::Setting}, "input"},
                                           .accepts = kRealTypes,
                                           .promotion = Promotion::ToFloat,
                                           .cost = 64};
  static void check(int n, const auto& /*input*/) {
    if (n < 0 || n > lane::kMaxPolygammaOrder)
      detail::throw_error("polygamma", "expected n in [0, ", lane::kMaxPolygammaOrder, "], got ", n);
  }
  template <class V>
  TENSOR_LANE static V apply(int n, V x) {
    return lane::polygamma(n, x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, int n, V x) {
    return d * lane::polygamma(n + 1, x);
  }
};

struct Mvlgamma {
  static constexpr Description description{.name = "mvlgamma",
                                           .summary = "The logarithm of the multivariate gamma function of dimension p",
                                           .arguments = {"input", {"p", Role::Setting}},
                                           .accepts = kRealNumberTypes,
                                           .promotion = Promotion::ToFloat,
                                           .cost = 64};
  static void check(const auto& /*input*/, int p) {
    if (p < 1) detail::throw_error("mvlgamma", "expected p >= 1, got ", p);
  }
  template <class V>
  TENSOR_LANE static V apply(V x, int p) {
    constexpr double kLogPi = 0x1.250d048e7a1bdp+0;
    V sum = 0;
    for (int j = p - 1; j >= 0; --j) sum += lane::lgamma(x - j * 0.5);
    return sum + 0.25 * p * (p - 1) * kLogPi;
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, int p) {
    V sum = 0;
    for (int j = p - 1; j >= 0; --j) sum += lane::digamma(x - j * 0.5);
    return d * sum;
  }
};

struct I0 {
  static constexpr Description description =
      describe_float_function("i0", "The modified Bessel function of the first kind and order 0", kRealTypes, 44);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::i0(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::i1(x);
  }
};

struct Erfcx {
  static constexpr Description description =
      describe_float_function("special.erfcx", "exp(input²) * erfc(input)", kRealTypes, 34);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::erfcx(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V x) {
    return d * lane::fma(x + x, y, -2 * std::numbers::inv_sqrtpi);
  }
};

struct Ndtr {
  static constexpr Description description =
      describe_float_function("special.ndtr", "The standard normal distribution function", kRealTypes, 38);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::ndtr(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return d * lane::normal_density(x);
  }
};

struct Ndtri {
  static constexpr Description description =
      describe_float_function("special.ndtri", "The inverse of ndtr", kRealTypes, 36);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::ndtri(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d / lane::normal_density(y);
  }
};

struct Entr {
  static constexpr Description description =
      describe_float_function("special.entr", "-input * log(input); 0 at 0, and -∞ below", kRealTypes, 18);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::select(x < 0, -V::infinity(), lane::select(x == 0, 0, -x * lane::log(x)));
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x) {
    return -d * (1 + lane::log(x));
  }
};

struct Xlog1py {
  static constexpr Description description{
      .name = "special.xlog1py",
      .summary = "input * log1p(other), and 0 where input is 0 unless other is NaN",
      .arguments = {"input", "other"},
      .accepts = kRealTypes,
      .promotion = Promotion::ToFloat,
      .cost = 26};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::select((x == 0) & !lane::isnan(y), 0, x * lane::log1p(y));
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, [[maybe_unused]] V x, [[maybe_unused]] V other) {
    if constexpr (I == 0)
      return lane::select((x == 0) & (other <= -1), 0, apply(d, other));
    else
      return d * x / (other + 1);
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

// The method `polygamma` and the in-place form have the tensor as their first argument, so they are defined explicitly.
#define TENSOR_SPECIAL_OPS(OP)       \
  OP(Erf, erf, IN_PLACE)             \
  OP(Erfc, erfc, IN_PLACE)           \
  OP(Erfinv, erfinv, IN_PLACE)       \
  OP(Lgamma, lgamma, IN_PLACE)       \
  OP(Digamma, digamma, IN_PLACE)     \
  OP(Polygamma, polygamma, FUNCTION) \
  OP(Mvlgamma, mvlgamma, IN_PLACE)   \
  OP(I0, i0, IN_PLACE)

/// The ops in namespace tensor::special.
#define TENSOR_SPECIAL_NAMESPACE_OPS(OP) \
  OP(Erfcx, erfcx, FUNCTION)             \
  OP(Ndtr, ndtr, FUNCTION)               \
  OP(Ndtri, ndtri, FUNCTION)             \
  OP(Entr, entr, FUNCTION)               \
  OP(Xlog1py, xlog1py, FUNCTION)
