// Trigonometric and hyperbolic functions of complex lanes and their inverses, with C99's branch cuts and special
// values. The inverses follow Kahan's "Branch cuts for complex elementary functions".
#pragma once

#include "tensor/lane/math/complex_exp_log.hpp"
#include "tensor/lane/math/hyperbolic.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Returns i conj(z). Applied to the argument and the result, it maps an odd hyperbolic function to the circular one.
template <class V>
TENSOR_LANE Complex<V> swap_parts(Complex<V> z) {
  return {z.imag, z.real};
}

/// The two real products that form the parts of a complex sinh or cosh.
template <class V>
struct HyperbolicProducts {
  V sinh_product, cosh_product;

  /// Computes sinh(x) a and cosh(x) b. A zero factor overrides an infinity or NaN, and an infinite cosh overrides NaN.
  TENSOR_LANE HyperbolicProducts(V x, V a, V b) {
    // For a large x, sinh(x) = 2 sinh(x/2) cosh(x/2) is also cosh(x), and its factors are finite.
    const auto large = abs(x) > kLargeExponent<typename V::value_type>;
    const V reduced = select(large, x * 0.5, x), cosh_reduced = cosh(reduced),
            second = select(large, cosh_reduced * 2, 1);
    sinh_product = select((x == 0) & isnan(a), x, select(a == 0, flip_sign(a, x), sinh(reduced) * a * second));
    cosh_product = select(b == 0, b, cosh_reduced * b * second);
  }
};

/// The intermediate values that asin, acos and acosh share.
template <class V>
struct InverseSineParts {
  /// arg(asin_angle) is the real part of asin, and 2 arg(half_acos_angle) that of acos. `imag` is Im asin(z).
  Complex<V> asin_angle, half_acos_angle;
  V imag;

  TENSOR_LANE explicit InverseSineParts(Complex<V> z) {
    const auto [x, y] = z;
    const auto left = sqrt(Complex<V>(1 - x, -y)), right = sqrt(Complex<V>(1 + x, y));
    asin_angle = {fma(left.real, right.real, -(left.imag * right.imag)), x};
    half_acos_angle = {right.real, left.real};
    imag = asinh(fma(left.real, right.imag, -(left.imag * right.real)));
    // For a large |z|, 1 is negligible relative to z, and the products could overflow.
    is_large = (abs(x) > 0x1p60) | (abs(y) > 0x1p60);
    if (any(is_large)) imag = select(is_large, copysign(log_modulus(z) + kLn2, y), imag);
  }

  typename V::mask_type is_large;
};

}  // namespace approx

template <class V>
TENSOR_LANE Complex<V> sinh(Complex<V> z) {
  const auto phase = sincos(z.imag);
  const approx::HyperbolicProducts<V> products(z.real, phase.cos, phase.sin);
  return {select(isinf(z.real) & isnan(phase.cos), z.real, products.sinh_product), products.cosh_product};
}

template <class V>
TENSOR_LANE Complex<V> cosh(Complex<V> z) {
  const auto phase = sincos(z.imag);
  const approx::HyperbolicProducts<V> products(z.real, phase.sin, phase.cos);
  return {select(isinf(z.real) & isnan(phase.cos), V::infinity(), products.cosh_product), products.sinh_product};
}

template <class V>
TENSOR_LANE Complex<V> tanh(Complex<V> z) {
  const auto [x, y] = z;
  const auto [sine, cosine] = sincos(y);
  const V s = sinh(x), denominator = fma(s, s, cosine * cosine);
  Complex<V> w{s * sqrt(fma(s, s, 1)) / denominator, sine * cosine / denominator};
  if (const auto is_asymptotic = abs(x) > 20; any(is_asymptotic)) {
    const V imag = select(isinf(x) & !isfinite(y), 0, 4 * sine * cosine * exp(abs(x) * -2));
    w = select(is_asymptotic, Complex<V>(select(isnan(imag), imag, copysign(V(1), x)), imag), w);
  }
  return {select(x == 0, x, w.real), select(y == 0, y, w.imag)};
}

template <class V>
TENSOR_LANE Complex<V> sin(Complex<V> z) {
  return approx::swap_parts(sinh(approx::swap_parts(z)));
}

template <class V>
TENSOR_LANE Complex<V> cos(Complex<V> z) {
  return cosh(Complex<V>(-z.imag, z.real));
}

template <class V>
TENSOR_LANE Complex<V> tan(Complex<V> z) {
  return approx::swap_parts(tanh(approx::swap_parts(z)));
}

template <class V>
TENSOR_LANE Complex<V> asin(Complex<V> z) {
  const approx::InverseSineParts<V> parts(z);
  return {select(z.real == 0, z.real, arg(select(parts.is_large, Complex<V>(abs(z.imag), z.real), parts.asin_angle))),
          parts.imag};
}

template <class V>
TENSOR_LANE Complex<V> acos(Complex<V> z) {
  const approx::InverseSineParts<V> parts(z);
  const V angle = arg(select(parts.is_large, Complex<V>(z.real, abs(z.imag)), parts.half_acos_angle));
  return {select(z.real == 0, approx::half_pi<V>().high, select(parts.is_large, angle, angle * 2)), -parts.imag};
}

template <class V>
TENSOR_LANE Complex<V> asinh(Complex<V> z) {
  return approx::swap_parts(asin(approx::swap_parts(z)));
}

template <class V>
TENSOR_LANE Complex<V> acosh(Complex<V> z) {
  const auto w = acos(z);
  return {abs(w.imag), copysign(w.real, z.imag)};
}

template <class V>
TENSOR_LANE Complex<V> atanh(Complex<V> z) {
  using namespace approx;
  const V x = abs(z.real), y = z.imag, one_minus_x = 1 - x;
  V real = log1p(4 * x / fma(one_minus_x, one_minus_x, y * y)) * 0.25;
  V imag = atan2(y + y, fma(one_minus_x, 1 + x, -(y * y))) * 0.5;
  // The squares underflow near the branch points, and overflow for a large |z|, where atanh(z) is 1 / z + iπ/2.
  const auto is_near_branch_point = (one_minus_x == 0) & (abs(y) < 0x1p-60),
             is_asymptotic = isinf(z) | (x + abs(y) > 0x1p60);
  if (any(is_near_branch_point | is_asymptotic)) {
    const V half_modulus = abs(scale_by_real(z, 0.5));
    real = select(is_near_branch_point, (kLn2 - log(abs(y))) * 0.5,
                  select(is_asymptotic, select(isinf(z), 0, x / half_modulus * 0.25 / half_modulus), real));
    imag = select(is_near_branch_point & (y != 0), copysign(half_pi<V>().high * 0.5, y), imag);
    imag = select(is_asymptotic, select(isnan(y), y, copysign(half_pi<V>().high, y)), imag);
  }
  return {copysign(select(x == 0, x, real), z.real), imag};
}

template <class V>
TENSOR_LANE Complex<V> atan(Complex<V> z) {
  return approx::swap_parts(atanh(approx::swap_parts(z)));
}

}  // namespace tensor::lane::inline TENSOR_ISA
