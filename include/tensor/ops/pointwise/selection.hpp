// Ops that select one of their operands.
#pragma once

#include <limits>

#include "tensor/core/tensor.hpp"
#include "tensor/expr/description.hpp"
#include "tensor/expr/scalar.hpp"
#include "tensor/lane/complex.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct Where {
  static constexpr Description description{.name = "where",
                                           .summary = "input where condition is true, and other elsewhere",
                                           .arguments = {{"condition", Role::Condition}, "input", "other"},
                                           .is_exact = true};
  template <class M, class V>
  TENSOR_LANE static V apply(M condition, V x, V y) {
    return lane::select(condition, x, y);
  }
  template <int I, class V, class M>
  TENSOR_LANE static V derivative(V d, V /*y*/, M condition, V /*x*/, V /*other*/) {
    return lane::select(I == 1 ? condition : !condition, d, 0);
  }
};

struct MaskedFill {
  static constexpr Description description{
      .name = "masked_fill",
      .summary = "value, a number or a 0-d tensor, where mask is true, and input elsewhere",
      .arguments = {"input", {"mask", Role::Condition}, {"value", Role::Value}},
      .is_exact = true};
  template <class X, TensorLike Value>
  static void check(const X& /*input*/, const auto& /*mask*/, const Value& value) {
    if (value.dim() != 0) detail::throw_error("masked_fill", "expected value to be 0-d, got shape ", value.sizes());
    if constexpr (X::scalar_type() != Value::scalar_type())
      detail::cast_scalar_checked<typename X::value_type>(value.item(), "masked_fill");
  }
  template <class V, class M>
  TENSOR_LANE static V apply(V x, M mask, V value) {
    return lane::select(mask, value, x);
  }
  template <int I, class V, class M>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/, M mask, V /*value*/) {
    return lane::select(I == 0 ? !mask : mask, d, 0);
  }
};

struct Clamp {
  static constexpr Description description{
      .name = "clamp",
      .summary = "Clamps input to [min, max]; the result is max if min > max, and NaN propagates",
      .arguments = {"input", Argument("min").optional(), Argument("max").optional()},
      .accepts = kRealTypes,
      .cost = 3,
      .is_exact = true,
      .requires_optional_argument = true};
  template <class V, class Low, class High>
  TENSOR_LANE static V apply(V x, [[maybe_unused]] Low low, [[maybe_unused]] High high) {
    if constexpr (!kIsAbsent<Low>) x = lane::select(lane::isnan(low), low, lane::max_lanes(low, x));
    if constexpr (!kIsAbsent<High>) x = lane::select(lane::isnan(high), high, lane::min_lanes(high, x));
    return x;
  }
  template <int I, class V, class Low, class High>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, Low low, High high) {
    const V lower = value_or(low, -V::infinity()), upper = value_or(high, V::infinity());
    const auto is_inverted = upper < lower, below = (x < lower) & !is_inverted, above = (x > upper) | is_inverted;
    const auto ties = (lower < upper) & (I == 0 ? (x == lower) | (x == upper) : x == (I == 1 ? lower : upper));
    return lane::select(ties, d * 0.5, lane::select(I == 0 ? !(below | above) : I == 1 ? below : above, d, 0));
  }
  template <class V, class Low, class High>
  TENSOR_LANE static V derivative_with_scalar_operands(V d, V /*y*/, V x, Low low, High high) {
    return lane::select((x > value_or(low, -V::infinity())) & (x < value_or(high, V::infinity())), d, 0);
  }
  template <class Bound, class V>
  TENSOR_LANE static V value_or([[maybe_unused]] Bound bound, [[maybe_unused]] V fallback) {
    if constexpr (kIsAbsent<Bound>)
      return fallback;
    else
      return bound;
  }
};

struct ClampMin {
  static constexpr Description description{.name = "clamp_min",
                                           .summary = "clamp with only a lower bound",
                                           .arguments = {"input", "min"},
                                           .accepts = kRealTypes,
                                           .cost = 2,
                                           .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x, V low) {
    return Clamp::apply(x, low, Absent());
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V x, V low) {
    return Clamp::derivative<I>(d, y, x, low, Absent());
  }
  template <class V>
  TENSOR_LANE static V derivative_with_scalar_operands(V d, V /*y*/, V x, V low) {
    return lane::select(x > low, d, 0);
  }
};

struct ClampMax {
  static constexpr Description description{.name = "clamp_max",
                                           .summary = "clamp with only an upper bound",
                                           .arguments = {"input", "max"},
                                           .accepts = kRealTypes,
                                           .cost = 2,
                                           .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x, V high) {
    return Clamp::apply(x, Absent(), high);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V x, V high) {
    return Clamp::derivative<2 * I>(d, y, x, Absent(), high);
  }
  template <class V>
  TENSOR_LANE static V derivative_with_scalar_operands(V d, V /*y*/, V x, V high) {
    return lane::select(x < high, d, 0);
  }
};

struct Maximum {
  static constexpr Description description{.name = "maximum",
                                           .summary = "The larger value; NaN propagates, and -0 is less than +0",
                                           .arguments = {"input", "other"},
                                           .accepts = kRealTypes,
                                           .cost = 2,
                                           .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::maximum(x, y);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V other) {
    return lane::select(x == other, d * 0.5, lane::select(I == 0 ? x < other : other < x, 0, d));
  }
};

struct Minimum {
  static constexpr Description description{.name = "minimum",
                                           .summary = "The smaller value; NaN propagates, and -0 is less than +0",
                                           .arguments = {"input", "other"},
                                           .accepts = kRealTypes,
                                           .cost = 2,
                                           .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::minimum(x, y);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V x, V other) {
    return Maximum::derivative<I>(d, y, other, x);
  }
};

struct Fmax {
  static constexpr Description description{.name = "fmax",
                                           .summary = "The larger value; NaN only if both are NaN",
                                           .arguments = {"input", "other"},
                                           .accepts = kRealTypes,
                                           .cost = 4,
                                           .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::select(lane::isnan(x), y, lane::select(lane::isnan(y), x, lane::maximum(x, y)));
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, V other) {
    const auto is_first = (x >= other) | lane::isnan(other);
    return lane::select(x == other, d * 0.5, lane::select(I == 0 ? is_first : !is_first, d, 0));
  }
};

struct Fmin {
  static constexpr Description description{.name = "fmin",
                                           .summary = "The smaller value; NaN only if both are NaN",
                                           .arguments = {"input", "other"},
                                           .accepts = kRealTypes,
                                           .cost = 4,
                                           .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::select(lane::isnan(x), y, lane::select(lane::isnan(y), x, lane::minimum(x, y)));
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V x, V other) {
    return Fmax::derivative<I>(d, y, -x, -other);
  }
};

struct Heaviside {
  static constexpr Description description{.name = "heaviside",
                                           .summary = "0 below zero, values at zero, and 1 above",
                                           .arguments = {"input", "values"},
                                           .accepts = kRealTypes,
                                           .cost = 2,
                                           .is_exact = true,
                                           .derivative = Derivative::None};
  template <class V>
  TENSOR_LANE static V apply(V x, V at_zero) {
    return lane::select(x == 0, at_zero, lane::select(x > 0, V(1), 0));
  }
};

struct NanToNum {
  static constexpr Description description{
      .name = "nan_to_num",
      .summary = "Replaces NaN and infinities, the latter by default with the dtype's finite limits",
      .arguments = {"input", Argument("nan", Role::Parameter).with_default(0),
                    Argument("posinf", Role::Parameter).optional(), Argument("neginf", Role::Parameter).optional()},
      .cost = 4,
      .takes_dtype = true};
  template <class T>
  static constexpr double kMaxFinite =
      std::is_same_v<T, Half>       ? 65504
      : std::is_same_v<T, BFloat16> ? 0x1.fep127
                                    : double{std::numeric_limits<detail::MathType<T>>::max()};
  template <class T, class V, class Real, class High, class Low>
  TENSOR_LANE static V apply(Dtype<T> dtype, V x, Real nan, High high, Low low) {
    if constexpr (lane::kIsComplex<V>) {
      return {apply(dtype, x.real, nan, high, low), apply(dtype, x.imag, nan, high, low)};
    } else if constexpr (!lane::kIsFloatVec<V>) {
      return x;
    } else if constexpr (kIsAbsent<High>) {
      return apply(dtype, x, nan, V(kMaxFinite<detail::RealOf<T>>), low);
    } else if constexpr (kIsAbsent<Low>) {
      return apply(dtype, x, nan, high, V(-kMaxFinite<detail::RealOf<T>>));
    } else {
      return lane::select(lane::isnan(x), nan, lane::select(lane::isinf(x), lane::select(x > 0, high, low), x));
    }
  }
  template <int, class V, class... Settings>
  TENSOR_LANE static V derivative(V d, V /*y*/, V x, Settings... /*replacements*/) {
    return lane::select(lane::isfinite(x), d, 0);
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

// The method `where` has a different argument order, so ops/methods/tensor_methods.hpp defines it explicitly.
#define TENSOR_SELECTION_OPS(OP)        \
  OP(Where, where, FUNCTION)            \
  OP(MaskedFill, masked_fill, IN_PLACE) \
  OP(Clamp, clamp, IN_PLACE)            \
  OP(ClampMin, clamp_min, IN_PLACE)     \
  OP(ClampMax, clamp_max, IN_PLACE)     \
  OP(Maximum, maximum, METHOD)          \
  OP(Minimum, minimum, METHOD)          \
  OP(Fmax, fmax, METHOD)                \
  OP(Fmin, fmin, METHOD)                \
  OP(Heaviside, heaviside, IN_PLACE)    \
  OP(NanToNum, nan_to_num, IN_PLACE)
