// Division, shifts and powers of integer lanes. No operand value causes a trap or undefined behavior.
#pragma once

#include "tensor/lane/convert.hpp"
#include "tensor/lane/scalar_fallback.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

struct IntegerQuotient {
  template <class T>
  TENSOR_LANE T operator()(T a, T b) const {
    return static_cast<T>(a / b);
  }
};

}  // namespace approx

/// Returns a / b, rounded toward zero. The minimum value divided by -1 wraps, and a divisor of 0 is treated as 1.
template <class T, int N>
TENSOR_LANE Vec<T, N> divide_truncated(Vec<T, N> a, VecArg<T, N> b) {
  if constexpr (std::is_signed_v<T>) {
    a = select(b == -1, -a, a);
    b = select(b == -1, 1, b);
  }
  b = select(b == 0, 1, b);
  if constexpr (N == 1) {
    return approx::IntegerQuotient()(a.raw, b.raw);
  } else {
    // There is no SIMD integer division. If the dividend is exact in the floating-point type, the quotient cannot
    // round up to the next integer.
    if constexpr (sizeof(T) == 8) {
      if (any(((abs(a) | abs(b)) >> 53) != 0)) return apply_per_lane(approx::IntegerQuotient(), a, b);
    }
    using Float = std::conditional_t<sizeof(T) <= 2, float, double>;
    return convert<T>(convert<Float>(a) / convert<Float>(b));
  }
}

/// Returns x << count, and 0 where `count` is outside [0, bit width).
template <class T, int N>
TENSOR_LANE Vec<T, N> shift_left(Vec<T, N> x, VecArg<T, N> count) {
  constexpr int kMaxShift = 8 * sizeof(T) - 1;
  return select((count & kMaxShift) == count, shift_each_left(x, count & kMaxShift), 0);
}

/// Returns x >> count, and the sign fill (0 or -1) where `count` is outside [0, bit width).
template <class T, int N>
TENSOR_LANE Vec<T, N> shift_right(Vec<T, N> x, VecArg<T, N> count) {
  constexpr int kMaxShift = 8 * sizeof(T) - 1;
  return select((count & kMaxShift) == count, shift_each_right(x, count & kMaxShift), x >> kMaxShift >> 1);
}

/// Exact, except that overflow wraps. A negative exponent returns the quotient rounded toward zero, or 0 if base == 0.
template <class T, int N>
TENSOR_LANE Vec<T, N> integer_pow(Vec<T, N> base, VecArg<T, N> exponent) {
  using V = Vec<T, N>;
  V power = select((exponent < 0) & (abs(base) != 1), 0, V(1));
  for (V remaining_bits = select(exponent < 0, exponent & 1, exponent); any(remaining_bits != 0);
       remaining_bits = remaining_bits >> 1, base *= base)
    power = select((remaining_bits & 1) != 0, power * base, power);
  return power;
}

}  // namespace tensor::lane::inline TENSOR_ISA
