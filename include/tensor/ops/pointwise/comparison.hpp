// Comparisons and floating-point classification.
#pragma once

#include "tensor/core/error.hpp"
#include "tensor/expr/description.hpp"
#include "tensor/lane/math.hpp"

namespace tensor::ops::inline TENSOR_ISA {

constexpr Description describe_comparison(std::string_view name, std::string_view summary, TypeSet accepts) {
  return {.name = name,
          .summary = summary,
          .arguments = {"input", "other"},
          .accepts = accepts,
          .result = Result::Boolean,
          .scalars = Scalars::Compared};
}

struct Eq {
  static constexpr Description description = describe_comparison("eq", "input == other", kAllTypes);
  template <class V>
  TENSOR_LANE static constexpr auto apply(V x, V y) {
    return x == y;
  }
};

struct Ne {
  static constexpr Description description = describe_comparison("ne", "input != other", kAllTypes);
  template <class V>
  TENSOR_LANE static constexpr auto apply(V x, V y) {
    return x != y;
  }
};

struct Lt {
  static constexpr Description description = describe_comparison("lt", "input < other", kRealTypes);
  template <class V>
  TENSOR_LANE static constexpr auto apply(V x, V y) {
    return x < y;
  }
};

struct Le {
  static constexpr Description description = describe_comparison("le", "input <= other", kRealTypes);
  template <class V>
  TENSOR_LANE static constexpr auto apply(V x, V y) {
    return x <= y;
  }
};

struct Gt {
  static constexpr Description description = describe_comparison("gt", "input > other", kRealTypes);
  template <class V>
  TENSOR_LANE static constexpr auto apply(V x, V y) {
    return x > y;
  }
};

struct Ge {
  static constexpr Description description = describe_comparison("ge", "input >= other", kRealTypes);
  template <class V>
  TENSOR_LANE static constexpr auto apply(V x, V y) {
    return x >= y;
  }
};

struct IsNan {
  static constexpr Description description{.name = "isnan",
                                           .summary = "Whether the value, or either part of a complex one, is NaN",
                                           .result = Result::Boolean};
  template <class V>
  TENSOR_LANE static auto apply(V x) {
    return lane::isnan(x);
  }
};

struct IsInf {
  static constexpr Description description{.name = "isinf",
                                           .summary = "Whether the value, or either part of a complex one, is infinite",
                                           .result = Result::Boolean};
  template <class V>
  TENSOR_LANE static auto apply(V x) {
    return lane::isinf(x);
  }
};

struct IsFinite {
  static constexpr Description description{
      .name = "isfinite", .summary = "Whether the value is neither infinite nor NaN", .result = Result::Boolean};
  template <class V>
  TENSOR_LANE static auto apply(V x) {
    return lane::isfinite(x);
  }
};

struct Signbit {
  static constexpr Description description{.name = "signbit",
                                           .summary = "Whether the sign bit is set, as it is in -0",
                                           .accepts = kRealTypes,
                                           .result = Result::Boolean};
  template <class V>
  TENSOR_LANE static auto apply(V x) {
    return lane::signbit(x);
  }
};

struct IsClose {
  static constexpr Description description{
      .name = "isclose",
      .summary = "abs(input - other) <= atol + rtol * abs(other), or the two are equal",
      .arguments = {"input", "other", Argument("rtol", Role::Parameter).with_default(1e-5),
                    Argument("atol", Role::Parameter).with_default(1e-8),
                    Argument("equal_nan", Role::Setting).with_default(0)},
      .promotion = Promotion::ToFloat,
      .result = Result::Boolean,
      .cost = 6};
  static void check_tolerances(std::string_view op_name, double rtol, double atol) {
    if (!(rtol >= 0)) detail::throw_error(op_name, "expected rtol >= 0, got ", rtol);
    if (!(atol >= 0)) detail::throw_error(op_name, "expected atol >= 0, got ", atol);
  }
  static void check(const auto& /*input*/, const auto& /*other*/, double rtol, double atol, int /*equal_nan*/) {
    check_tolerances("isclose", rtol, atol);
  }
  template <class V, class Real>
  TENSOR_LANE static auto apply(V x, V y, Real rtol, Real atol, int equal_nan) {
    const Real distance = lane::abs(x - y);
    const auto both_nan = lane::isnan(x) & lane::isnan(y) & typename V::mask_type(equal_nan != 0);
    return (x == y) | both_nan | (lane::isfinite(distance) & (distance <= atol + rtol * lane::abs(y)));
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_COMPARISON_OPS(OP) \
  OP(Eq, eq, IN_PLACE)            \
  OP(Ne, ne, IN_PLACE)            \
  OP(Lt, lt, IN_PLACE)            \
  OP(Le, le, IN_PLACE)            \
  OP(Gt, gt, IN_PLACE)            \
  OP(Ge, ge, IN_PLACE)            \
  OP(IsNan, isnan, METHOD)        \
  OP(IsInf, isinf, METHOD)        \
  OP(IsFinite, isfinite, METHOD)  \
  OP(Signbit, signbit, METHOD)    \
  OP(IsClose, isclose, METHOD)
