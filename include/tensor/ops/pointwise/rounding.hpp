// Rounding, and nextafter.
#pragma once

#include <limits>

#include "tensor/expr/description.hpp"
#include "tensor/lane/math.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct Floor {
  static constexpr Description description{.name = "floor",
                                           .summary = "Rounds down",
                                           .accepts = kRealNumberTypes,
                                           .is_exact = true,
                                           .derivative = Derivative::Zero};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    if constexpr (lane::kIsFloatVec<V>) x = lane::floor(x);
    return x;
  }
};

struct Ceil {
  static constexpr Description description{.name = "ceil",
                                           .summary = "Rounds up",
                                           .accepts = kRealNumberTypes,
                                           .is_exact = true,
                                           .derivative = Derivative::Zero};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    if constexpr (lane::kIsFloatVec<V>) x = lane::ceil(x);
    return x;
  }
};

struct Trunc {
  static constexpr Description description{.name = "trunc",
                                           .summary = "Rounds toward zero",
                                           .accepts = kRealNumberTypes,
                                           .is_exact = true,
                                           .derivative = Derivative::Zero};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    if constexpr (lane::kIsFloatVec<V>) x = lane::trunc(x);
    return x;
  }
};

struct Round {
  static constexpr Description description{.name = "round",
                                           .summary = "Rounds to the given number of decimals, ties to even",
                                           .arguments = {"input", Argument("decimals", Role::Setting).optional()},
                                           .accepts = kRealNumberTypes,
                                           .cost = 2,
                                           .derivative = Derivative::Zero};
  template <class X>
  static void check(const X& input, int decimals) {
    if (!input.is_floating_point() && decimals < 0)
      detail::throw_error("round", "expected decimals >= 0 for dtype ", input.dtype(), ", got ", decimals);
  }
  template <class V, class Decimals>
  TENSOR_LANE static V apply(V x, [[maybe_unused]] Decimals decimals) {
    if constexpr (!lane::kIsFloatVec<V>) {
      return x;
    } else if constexpr (kIsAbsent<Decimals>) {
      return lane::round(x);
    } else {
      double power = 1;
      for (int i = 0; i < 309 && (i < decimals || -i > decimals); ++i) power *= 10;
      // If the scaling overflows, the result is x for positive decimals, and 0 for negative ones.
      const V rounded = lane::round(decimals < 0 ? x / power : x * power);
      if (decimals < 0) return lane::select(rounded == 0, rounded, lane::select(lane::isinf(x), x, rounded * power));
      return lane::select(lane::isfinite(rounded), rounded / power, x);
    }
  }
};

struct Frac {
  static constexpr Description description{
      .name = "frac", .summary = "input - trunc(input)", .accepts = kFloatTypes, .cost = 2};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return x - lane::trunc(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/) {
    return d;
  }
};

struct Nextafter {
  static constexpr Description description{
      .name = "nextafter",
      .summary = "The next representable value after input in the direction of other",
      .arguments = {"input", "other"},
      .accepts = kFloatTypes,
      .cost = 8,
      .takes_dtype = true,
      .derivative = Derivative::None};
  template <class T, class V>
  TENSOR_LANE static V apply(Dtype<T> /*dtype*/, V x, V y) {
    if constexpr (detail::kIsReducedFloat<T>) {
      const auto code = lane::encode(x, T());
      const V next = lane::decode(lane::select((x < y) ^ lane::signbit(x), code + 1, code - 1), T());
      const V smallest = lane::decode(decltype(code)(1), T());
      return lane::select(lane::isnan(x) | lane::isnan(y), V::nan(),
                          lane::select(x == y, y, lane::select(x == 0, lane::copysign(smallest, y), next)));
    } else {
      return lane::nextafter(x, y);
    }
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_ROUNDING_OPS(OP) \
  OP(Floor, floor, IN_PLACE)    \
  OP(Ceil, ceil, IN_PLACE)      \
  OP(Trunc, trunc, IN_PLACE)    \
  OP(Round, round, IN_PLACE)    \
  OP(Frac, frac, IN_PLACE)      \
  OP(Nextafter, nextafter, IN_PLACE)
