// Roots and powers.
#pragma once

#include <numbers>

#include "tensor/core/tensor.hpp"
#include "tensor/expr/description.hpp"
#include "tensor/lane/integer.hpp"
#include "tensor/lane/math.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct Sqrt {
  static constexpr Description description = describe_float_function("sqrt", "The square root", kAllTypes, 9);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::sqrt(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d / (y + y);
  }
};

struct Rsqrt {
  static constexpr Description description = describe_float_function("rsqrt", "1 / sqrt(input)", kAllTypes, 15);
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return lane::rsqrt(x);
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V y, V /*x*/) {
    return d * -0.5 * (y * y * y);
  }
};

struct Hypot {
  static constexpr Description description{.name = "hypot",
                                           .summary = "sqrt(input² + other²), without intermediate overflow",
                                           .arguments = {"input", "other"},
                                           .accepts = kFloatTypes,
                                           .cost = 12};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::hypot(x, y);
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, V y, V x, V other) {
    return d * ((I == 0 ? x : other) / y);
  }
};

struct Pow {
  static constexpr Description description{.name = "pow",
                                           .summary = "input to the power of exponent",
                                           .arguments = {"input", "exponent"},
                                           .accepts = kNumberTypes,
                                           .cost = 40};
  template <TensorLike X>
  static void check(const X& input, detail::Integer auto exponent) {
    if (can_cast(input.dtype(), kInt64) && std::cmp_less(+exponent, 0))
      detail::throw_error("pow", "expected exponent >= 0 for an integer input, got ", exponent,
                          "; convert the input with to(dtype)");
  }
  /// Returns the lanes where pow(x, 0.5) may be computed as sqrt(x). C99's pow and sqrt differ at -0 and -∞.
  template <class V>
  TENSOR_LANE static auto can_use_sqrt([[maybe_unused]] V x) {
    if constexpr (lane::kIsComplex<V>)
      return typename V::mask_type(true);
    else
      return !lane::signbit(x);
  }
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    if constexpr (lane::kIsVec<V> && !lane::kIsFloatVec<V>) {
      return lane::integer_pow(x, y);
    } else {
      // The common exponents have fast paths, which are also exact more often. The path is selected per lane, so that
      // no element depends on its neighbors.
      const auto is_square = y == 2, is_cube = y == 3, is_reciprocal = y == -1, is_sqrt = (y == 0.5) & can_use_sqrt(x);
      const auto has_fast_path = is_square | is_cube | is_reciprocal | is_sqrt;
      V power = lane::all(has_fast_path) ? x : lane::pow(x, y);
      if (!lane::any(has_fast_path)) return power;
      if (lane::any(is_sqrt)) power = lane::select(is_sqrt, lane::sqrt(x), power);
      if (lane::any(is_reciprocal)) power = lane::select(is_reciprocal, 1 / x, power);
      if constexpr (lane::kIsComplex<V>)
        return lane::select(is_square, lane::multiply_full_range(x, x),
                            lane::select(is_cube, lane::cube_full_range(x), power));
      else
        return lane::select(is_square, x * x, lane::select(is_cube, x * x * x, power));
    }
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, [[maybe_unused]] V y, [[maybe_unused]] V x, [[maybe_unused]] V exponent) {
    if constexpr (I == 0) {
      const V exponent_minus_one = exponent - 1;
      const auto is_square = exponent_minus_one == 1;
      const V power = lane::all(is_square) ? x : lane::select(is_square, x, apply(x, exponent_minus_one));
      return lane::select(exponent == 0, V(0), d * (exponent * power));
    } else {
      // As in PyTorch, a base of 0 gives 0 wherever the power is finite.
      return lane::select((x == 0) & lane::isfinite(y), V(0), d * (y * lane::log(x)));
    }
  }
};

struct Ldexp {
  static constexpr Description description{.name = "ldexp",
                                           .summary = "input * 2^other",
                                           .arguments = {"input", "other"},
                                           .promotion = Promotion::ToFloat,
                                           .cost = 16};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    if constexpr (lane::kIsComplex<V>) {
      return x * lane::exp2(y);
    } else {
      // Both factors are on the same side of 1, so neither step overflows or underflows unless the result does.
      const V integer_part = lane::select(lane::isinf(y), 0, lane::trunc(y));
      return lane::ldexp(x, integer_part) * lane::approx::precise_exp(lane::approx::ln2<V>() * (y - integer_part));
    }
  }
  template <int I, class V>
  TENSOR_LANE static V derivative(V d, [[maybe_unused]] V y, V /*x*/, [[maybe_unused]] V other) {
    if constexpr (I == 0)
      return apply(d, other);
    else
      return d * y * std::numbers::ln2;
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_POWER_OPS(OP) \
  OP(Sqrt, sqrt, IN_PLACE)   \
  OP(Rsqrt, rsqrt, IN_PLACE) \
  OP(Hypot, hypot, IN_PLACE) \
  OP(Pow, pow, IN_PLACE)     \
  OP(Ldexp, ldexp, IN_PLACE)
