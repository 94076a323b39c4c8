// fmod and nextafter, whose results are exact.
#pragma once

#include <cmath>

#include "tensor/lane/math/double_word.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

struct LibraryFmod {
  template <class T>
  TENSOR_LANE T operator()(T x, T y) const {
    return static_cast<T>(::fmod(double{x}, double{y}));
  }
};

}  // namespace approx

template <class T, int N>
TENSOR_LANE Vec<T, N> fmod(Vec<T, N> x, VecArg<T, N> y) {
  using namespace approx;
  const auto dividend = abs(x), divisor = abs(y), quotient = trunc(dividend / divisor);
  // Below this bound the quotient is correct or too large by one, and in both cases its remainder is exact.
  constexpr T kMaxDivisor = select_by_type<T>(0x1p100, 0x1p960);
  const auto is_in_range =
      (quotient < select_by_type<T>(0x1p23, 0x1p52)) & (divisor < kMaxDivisor) & (divisor > 1 / kMaxDivisor);
  if (!all(is_in_range | (divisor == 0))) [[unlikely]]
    return apply_per_lane(LibraryFmod(), x, y);
  const auto remainder = residual(dividend, quotient, divisor);
  return copysign(select(remainder < 0, remainder + divisor, remainder), x);
}

template <class T, int N>
TENSOR_LANE Vec<T, N> nextafter(Vec<T, N> from, VecArg<T, N> to) {
  using V = Vec<T, N>;
  const auto bits = approx::to_bits(from);
  const V next = bit_cast<T>(select((from < to) ^ signbit(from), bits + 1, bits - 1));
  const V result = select(from == 0, copysign(V::from_bits(1), to), next);
  return select(isnan(from) | isnan(to), V::nan(), select(from == to, to, result));
}

}  // namespace tensor::lane::inline TENSOR_ISA
