// The base of the minimum and maximum reducers, and `all`, which dispatch/ needs to check divisors.
#pragma once

#include <limits>

#include "tensor/expr/reduction.hpp"

namespace tensor::ops::inline TENSOR_ISA {

inline constexpr Arguments kReductionArguments{"input", Argument("dim", Role::Parameter).optional(),
                                               Argument("keepdim", Role::Parameter).with_default(0)};

template <bool Largest>
struct Extremum : detail::Reducer {
  static constexpr bool is_order_independent = true;
  static constexpr bool requires_nonempty_input = true;

  template <class V>
  TENSOR_LANE static V start() {
    if constexpr (lane::kIsFloatVec<V>)
      return Largest ? -V::infinity() : V::infinity();
    else
      return V(Largest ? kLowest<typename V::value_type> : kHighest<typename V::value_type>);
  }
  template <class V>
  TENSOR_LANE static V step(V partial, V x) {
    return lane::min_or_max<Largest>(partial, x);
  }
  template <class V>
  TENSOR_LANE static V merge(V a, V b) {
    return step(a, b);
  }

 private:
  // Variables, since device code cannot call the functions.
  template <class T>
  static constexpr T kLowest = std::numeric_limits<T>::lowest();
  template <class T>
  static constexpr T kHighest = std::numeric_limits<T>::max();
};

/// Whether every element is true. It is true for an empty input.
struct All : Extremum<false> {
  static constexpr Description description{.name = "all", .arguments = kReductionArguments};
  static constexpr bool requires_nonempty_input = false;
};

}  // namespace tensor::ops::inline TENSOR_ISA
