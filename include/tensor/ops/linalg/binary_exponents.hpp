// Exact scaling of real or complex tensors by powers of two, with exponents beyond the dtype's range.
#pragma once

#include "tensor/ops/pointwise/elementwise.hpp"
#include "tensor/plan/linalg.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The base-2 logarithm of the larger part's magnitude, rounded to an integer: -∞ for 0, and ∞ if it is not finite.
struct BinaryExponent {
  template <class V>
  TENSOR_LANE auto operator()(V x) const noexcept {
    auto magnitude = lane::abs(get_real_part(x));
    if constexpr (lane::kIsComplex<V>) magnitude = lane::maximum(magnitude, lane::abs(x.imag));
    return lane::select(lane::isnan(magnitude), magnitude.infinity(), lane::approx::decompose(magnitude).exponent);
  }
};

/// x * 2^exponent, for a finite, real, integral `exponent`.
struct ScaleByPowerOfTwo {
  template <class V, class Exponent>
  TENSOR_LANE V operator()(V x, Exponent exponent) const noexcept {
    if constexpr (lane::kIsComplex<V>)
      return {lane::ldexp(x.real, get_real_part(exponent)), lane::ldexp(x.imag, get_real_part(exponent))};
    else
      return lane::ldexp(x, exponent);
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
