// Quotients and remainders.
#pragma once

#include "tensor/expr/description.hpp"
#include "tensor/lane/integer.hpp"
#include "tensor/lane/math.hpp"

namespace tensor::ops::inline TENSOR_ISA {

/// Whether `remainder_value` is nonzero and differs in sign from `divisor`, so that floor division must adjust it.
template <class V>
TENSOR_LANE auto has_opposite_sign(V remainder_value, V divisor) {
  return (remainder_value != 0) & ((remainder_value < 0) ^ (divisor < 0));
}

struct Div {
  static constexpr Description description{
      .name = "div",
      .summary =
          "input / other, as a float even for integers; rounding_mode kTrunc or kFloor rounds and keeps the dtype",
      .arguments = {"input", "other"},
      .promotion = Promotion::ToFloat,
      .scalars = Scalars::Arithmetic,
      .cost = 6};
  template <class V>
  TENSOR_LANE static constexpr V apply(V x, V y) {
    return x / y;
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/, V other) {
    return (I == 0 ? d : -d * y) / other;
  }
};

struct Reciprocal {
  static constexpr Description description = describe_float_function("reciprocal", "1 / input", kAllTypes, 6);
  template <class V>
  TENSOR_LANE static constexpr V apply(V x) {
    return 1 / x;
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return -d * (y * y);
  }
};

/// `div` with kTrunc.
struct DivTrunc {
  static constexpr Description description{.name = "div",
                                           .summary = "input / other, rounded toward zero",
                                           .arguments = {"input", {"other", Role::Divisor}},
                                           .accepts = kRealNumberTypes,
                                           .scalars = Scalars::Arithmetic,
                                           .cost = 10,
                                           .derivative = Derivative::Zero};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    if constexpr (lane::kIsFloatVec<V>)
      return lane::trunc(x / y);
    else
      return lane::divide_truncated(x, y);
  }
};

struct Fmod {
  static constexpr Description description{.name = "fmod",
                                           .summary = "The remainder with the sign of input",
                                           .arguments = {"input", {"other", Role::Divisor}},
                                           .accepts = kRealNumberTypes,
                                           .cost = 14};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    if constexpr (lane::kIsFloatVec<V>)
      return lane::fmod(x, y);
    else
      return x - lane::divide_truncated(x, y) * y;
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V x, V other) {
    return I == 0 ? d : -d * lane::round((x - y) / other);
  }
};

struct Remainder {
  static constexpr Description description{.name = "remainder",
                                           .summary = "The remainder with the sign of other",
                                           .arguments = {"input", {"other", Role::Divisor}},
                                           .accepts = kRealNumberTypes,
                                           .cost = 18};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    const V remainder_value = Fmod::apply(x, y);
    return lane::select(has_opposite_sign(remainder_value, y), remainder_value + y, remainder_value);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V x, V other) {
    return Fmod::derivative<I>(d, y, x, other);
  }
};

struct FloorDivide {
  static constexpr Description description{.name = "floor_divide",
                                           .summary = "input / other, rounded down",
                                           .arguments = {"input", {"other", Role::Divisor}},
                                           .accepts = kRealNumberTypes,
                                           .scalars = Scalars::Arithmetic,
                                           .cost = 34,
                                           .derivative = Derivative::Zero};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    if constexpr (lane::kIsFloatVec<V>) {
      // x / y itself could round up to an integer that the exact quotient is just below.
      const V remainder_value = lane::fmod(x, y), truncated = lane::round((x - remainder_value) / y);
      const V floor =
          lane::select(has_opposite_sign(remainder_value, y), truncated - 1, lane::copysign(truncated, x ^ y));
      return lane::select(y == 0, x * lane::copysign(V::infinity(), y), floor);
    } else {
      const V truncated = lane::divide_truncated(x, y);
      return lane::select(has_opposite_sign(x - truncated * y, y), truncated - 1, truncated);
    }
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_DIVISION_OPS(OP)        \
  OP(Div, div, IN_PLACE)               \
  OP(Reciprocal, reciprocal, IN_PLACE) \
  OP(Fmod, fmod, IN_PLACE)             \
  OP(Remainder, remainder, IN_PLACE)   \
  OP(FloorDivide, floor_divide, IN_PLACE)
