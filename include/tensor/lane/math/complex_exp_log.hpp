// Roots, exponentials and logarithms of complex lanes, with C99's branch cuts and special values.
#pragma once

#include "tensor/lane/element.hpp"
#include "tensor/lane/math/exp.hpp"
#include "tensor/lane/math/inverse_trig.hpp"
#include "tensor/lane/math/log.hpp"
#include "tensor/lane/math/power.hpp"
#include "tensor/lane/math/trig.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Returns an even e such that the square of the larger part of z * 2^e neither overflows nor underflows.
template <class V>
TENSOR_LANE V get_scaling_exponent(Complex<V> z) {
  using T = typename V::value_type;
  constexpr T kScalingThreshold = select_by_type<T>(0x1p30, 0x1p400), kScalingExponent = select_by_type<T>(90, 600);
  const V larger = max_lanes(abs(z.real), abs(z.imag));
  return select(larger > kScalingThreshold, V(-kScalingExponent),
                select(larger < 1 / kScalingThreshold, V(kScalingExponent), 0));
}

/// Returns log |z|, from a double-word sum of squares that avoids cancellation near the unit circle.
template <class V>
TENSOR_LANE V log_modulus(Complex<V> z) {
  const V exponent = get_scaling_exponent(z);
  const auto [x, y] = scale_by_real(z, power_of_two(exponent));
  const auto sum = two_product(x, x) + two_product(y, y);
  return select(isinf(z), V::infinity(), log_double_word(fast_two_sum(sum.high, sum.low), exponent * -2) * 0.5);
}

/// e^x overflows slightly above this value, though its product with a sine may not.
template <class T>
inline constexpr T kLargeExponent = select_by_type<T>(80, 700);

}  // namespace approx

template <class V>
TENSOR_LANE V abs(Complex<V> z) {
  return hypot(z.real, z.imag);
}

template <class V>
TENSOR_LANE V arg(Complex<V> z) {
  return atan2(z.imag, z.real);
}

/// Returns z / |z|, and 0 for z == 0.
template <class V>
TENSOR_LANE Complex<V> sgn(Complex<V> z) {
  z = scale_by_real(z, approx::power_of_two(approx::get_scaling_exponent(z)));
  const V modulus = sqrt(fma(z.real, z.real, z.imag * z.imag));
  return select(modulus == 0, Complex<V>(0), {z.real / modulus, z.imag / modulus});
}

template <class V>
TENSOR_LANE Complex<V> sqrt(Complex<V> z) {
  using namespace approx;
  const V exponent = get_scaling_exponent(z);
  const auto [x, y] = scale_by_real(z, power_of_two(exponent));
  const V modulus = select(isinf(x), abs(x), sqrt(fma(x, x, y * y)));
  const V larger = select(isinf(z.imag), V::infinity(), sqrt((abs(x) + modulus) * 0.5) * power_of_two(exponent * -0.5));
  const V smaller = select(isinf(z.imag) | (larger == 0), larger, abs(z.imag) / (larger + larger));
  return {select(z.real < 0, smaller, larger), copysign(select(z.real < 0, larger, smaller), z.imag)};
}

template <class V>
TENSOR_LANE Complex<V> rsqrt(Complex<V> z) {
  return 1 / sqrt(z);
}

namespace approx {

/// Returns power(x) (cos y + i sin y), where `power` is exp or exp2.
template <class V, class Power>
TENSOR_LANE Complex<V> complex_exponential(V x, V y, SinCos<V> phase, Power power) {
  const auto large = x > kLargeExponent<typename V::value_type>;
  const V first = power(select(large, x * 0.5, x)), second = select(large, first, 1);
  const Complex<V> w{first * phase.cos * second, select(y == 0, y, first * phase.sin * second)};
  return select(isinf(x) & !isfinite(y), Complex<V>(first, first * 0), w);
}

struct PowerOfE {
  template <class V>
  TENSOR_LANE V operator()(V x) const {
    return exp(x);
  }
};
struct PowerOfTwo {
  template <class V>
  TENSOR_LANE V operator()(V x) const {
    return exp2(x);
  }
};

}  // namespace approx

template <class V>
TENSOR_LANE Complex<V> exp(Complex<V> z) {
  return approx::complex_exponential(z.real, z.imag, sincos(z.imag), approx::PowerOfE());
}

template <class V>
TENSOR_LANE Complex<V> exp2(Complex<V> z) {
  return approx::complex_exponential(z.real, z.imag, sincos(z.imag * approx::kLn2), approx::PowerOfTwo());
}

template <class V>
TENSOR_LANE Complex<V> expm1(Complex<V> z) {
  const auto phase = sincos(z.imag);
  const auto w = approx::complex_exponential(z.real, z.imag, phase, approx::PowerOfE());
  // e^x cos y - 1 = expm1(x) cos y - sin² y / (1 + cos y), which does not cancel where e^z is near 1.
  const V near_one = fma(expm1(z.real), phase.cos, -(phase.sin * phase.sin / (1 + phase.cos)));
  return {select((abs(z.real) < 1) & (phase.cos > 0), near_one, w.real - 1), w.imag};
}

template <class V>
TENSOR_LANE Complex<V> sigmoid(Complex<V> z) {
  const auto is_left_half_plane = z.real < 0;
  const auto small = exp(select(is_left_half_plane, z, -z));
  return select(is_left_half_plane, small, 1) / (1 + small);
}

template <class V>
TENSOR_LANE Complex<V> log(Complex<V> z) {
  return {approx::log_modulus(z), arg(z)};
}

template <class V>
TENSOR_LANE Complex<V> log2(Complex<V> z) {
  return scale_by_real(log(z), approx::kLog2E);
}

template <class V>
TENSOR_LANE Complex<V> log10(Complex<V> z) {
  return scale_by_real(log(z), 0x1.bcb7b1526e50ep-2);
}

template <class V>
TENSOR_LANE Complex<V> log1p(Complex<V> z) {
  const auto [x, y] = z;
  const auto w = log(Complex<V>(1 + x, y));
  return {select((abs(x) < 0.5) & (abs(y) < 1), log1p(fma(x, 2, fma(x, x, y * y))) * 0.5, w.real), w.imag};
}

/// Returns exp(w log z). The error grows with |w log z|, so complex64 is computed in double.
template <class V>
TENSOR_LANE Complex<V> pow(Complex<V> z, std::type_identity_t<Complex<V>> w) {
  if constexpr (approx::kIsFloat<typename V::value_type>)
    return cast<std::complex<float>>(pow(cast<std::complex<double>>(z), cast<std::complex<double>>(w)));
  else
    return select(w == 0, Complex<V>(1), exp(w * log(z)));
}

}  // namespace tensor::lane::inline TENSOR_ISA
