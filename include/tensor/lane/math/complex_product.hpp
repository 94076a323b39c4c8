// Complex products whose parts overflow only if the exact result's do. `Complex::operator*`, which the inner loops of
// matmul and the FFT use, returns inf - inf = NaN when two of its four real products overflow.
#pragma once

#include "tensor/lane/complex.hpp"
#include "tensor/lane/math/polynomial.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// After division by this, a sum of up to four products of two finite numbers cannot overflow.
template <class V>
inline constexpr double kProductScale = select_by_type<typename V::value_type>(0x1p65, 0x1p513);

/// Replaces each non-finite part of `product` by that of `rescaled` times kProductScale², where `has_finite_factors`.
template <class V>
TENSOR_LANE Complex<V> replace_overflowed_parts(Complex<V> product, Complex<V> rescaled,
                                                typename V::mask_type has_finite_factors) {
  const Complex<V> restored = scale_by_real(scale_by_real(rescaled, kProductScale<V>), kProductScale<V>);
  return {select(has_finite_factors & !isfinite(product.real), restored.real, product.real),
          select(has_finite_factors & !isfinite(product.imag), restored.imag, product.imag)};
}

}  // namespace approx

/// Returns a * b.
template <class V>
TENSOR_LANE Complex<V> multiply_full_range(Complex<V> a, Complex<V> b) {
  using namespace approx;
  const Complex<V> product = a * b;
  if (all(isfinite(product.real + product.imag))) [[likely]]
    return product;
  return replace_overflowed_parts(product,
                                  scale_by_real(a, 1 / kProductScale<V>) * scale_by_real(b, 1 / kProductScale<V>),
                                  isfinite(a) & isfinite(b));
}

/// Returns z * z * z.
template <class V>
TENSOR_LANE Complex<V> cube_full_range(Complex<V> z) {
  using namespace approx;
  const Complex<V> cube = z * z * z;
  if (all(isfinite(cube.real + cube.imag))) [[likely]]
    return cube;
  const auto [x, y] = scale_by_real(z, 1 / kProductScale<V>);
  return replace_overflowed_parts(cube, {z.real * (x * x - y * y * 3), z.imag * (x * x * 3 - y * y)}, isfinite(z));
}

}  // namespace tensor::lane::inline TENSOR_ISA
