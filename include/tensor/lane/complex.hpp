// Complex lanes. std::complex is only a storage type: nvcc cannot compute with it, and its parts are interleaved.
#pragma once

#include <type_traits>

#include "tensor/lane/convert.hpp"

namespace tensor::lane::inline TENSOR_ISA {

template <class V>
struct Complex {
  using value_type = typename V::value_type;
  using mask_type = typename V::mask_type;
  static constexpr int size = V::size;
  V real, imag;

  Complex() = default;
  TENSOR_LANE Complex(V real_part, V imaginary_part = V(0)) : real(real_part), imag(imaginary_part) {}
  template <native::Scalar Number>
  TENSOR_LANE Complex(Number value) : real(value), imag(0) {}

  TENSOR_LANE friend Complex operator-(Complex a) { return {-a.real, -a.imag}; }
  TENSOR_LANE friend Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imag + b.imag}; }
  TENSOR_LANE friend Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imag - b.imag}; }
  TENSOR_LANE friend Complex operator*(Complex a, Complex b) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  }

  /// Smith's method: dividing through by the larger part of `b` keeps |b|² from overflowing.
  TENSOR_LANE friend Complex operator/(Complex a, Complex b) {
    // Where the imaginary part is the larger, multiply both by -i to make it the real one.
    const auto rotates = abs(b.real) < abs(b.imag);
    V x = select(rotates, a.imag, a.real), y = select(rotates, -a.real, a.imag);
    V large = select(rotates, b.imag, b.real), small = select(rotates, -b.real, b.imag);
    const auto is_zero_divisor = large == 0;
    const V ratio = small / large;
    // The sums below can double a part, so halve both operands near the overflow threshold. If |large| <= 1/4, such a
    // sum overflows only if the quotient does.
    constexpr double kLimit = sizeof(value_type) == 4 ? 0x1p126 : 0x1p1022;
    const auto is_near_overflow = (max_lanes(max_lanes(abs(x), abs(y)), abs(large)) > kLimit) & (abs(large) > 0.25);
    const V factor = select(is_near_overflow, V(0.5), 1);
    x *= factor, y *= factor, large *= factor, small *= factor;
    const V scale = select(is_zero_divisor, 0, fma(small, ratio, large));
    return {select(is_zero_divisor, x, fma(y, ratio, x)) / scale,
            select(is_zero_divisor, y, fma(-x, ratio, y)) / scale};
  }

  TENSOR_LANE friend mask_type operator==(Complex a, Complex b) { return (a.real == b.real) & (a.imag == b.imag); }
  TENSOR_LANE friend mask_type operator!=(Complex a, Complex b) { return !(a == b); }
};

template <class V>
inline constexpr bool kIsComplex = false;
template <class V>
inline constexpr bool kIsComplex<Complex<V>> = true;

template <class M, int N, class V>
TENSOR_LANE Complex<V> select(Mask<M, N> condition, Complex<V> a, std::type_identity_t<Complex<V>> b) {
  return {select(condition, a.real, b.real), select(condition, a.imag, b.imag)};
}

/// Multiplies each part of `z` by the real `factor`. Unlike a complex product, it does not turn an infinity into NaN.
template <class V>
TENSOR_LANE Complex<V> scale_by_real(Complex<V> z, std::type_identity_t<V> factor) {
  return {z.real * factor, z.imag * factor};
}

/// Overload for real lanes, for code that is generic over both.
template <class T, int N>
TENSOR_LANE Vec<T, N> scale_by_real(Vec<T, N> x, VecArg<T, N> factor) {
  return x * factor;
}

/// |real| + |imag|, which is within a factor of sqrt(2) of the modulus.
template <class V>
TENSOR_LANE V sum_abs_parts(Complex<V> z) {
  return abs(z.real) + abs(z.imag);
}
template <class T, int N>
TENSOR_LANE Vec<T, N> sum_abs_parts(Vec<T, N> x) {
  return abs(x);
}

template <class V>
TENSOR_LANE Complex<V> fma(Complex<V> a, std::type_identity_t<Complex<V>> b, std::type_identity_t<Complex<V>> c) {
  return a * b + c;
}

template <class V>
TENSOR_LANE typename V::mask_type isnan(Complex<V> z) {
  return isnan(z.real) | isnan(z.imag);
}
template <class V>
TENSOR_LANE typename V::mask_type isinf(Complex<V> z) {
  return isinf(z.real) | isinf(z.imag);
}
template <class V>
TENSOR_LANE typename V::mask_type isfinite(Complex<V> z) {
  return isfinite(z.real) & isfinite(z.imag);
}

}  // namespace tensor::lane::inline TENSOR_ISA
