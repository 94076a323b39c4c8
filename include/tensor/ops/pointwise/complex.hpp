// Construction and decomposition of complex numbers.
#pragma once

#include <numbers>

#include "tensor/expr/description.hpp"
#include "tensor/lane/math.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct Complex {
  static constexpr Description description{.name = "complex",
                                           .summary = "real + i imag",
                                           .arguments = {"real", "imag"},
                                           .accepts = {kFloat32, kFloat64},
                                           .result = Result::Complex};
  template <class V>
  TENSOR_LANE static lane::Complex<V> apply(V real, V imag) {
    return {real, imag};
  }
  template <int I, class V>
  TENSOR_LANE static lane::Complex<V> derivative(V d, lane::Complex<V> /*y*/, V /*real*/, V /*imag*/) {
    return I == 0 ? apply(d, V(0)) : apply(V(0), d);
  }
};

struct Polar {
  static constexpr Description description{.name = "polar",
                                           .summary = "abs (cos angle + i sin angle)",
                                           .arguments = {"abs", "angle"},
                                           .accepts = {kFloat32, kFloat64},
                                           .result = Result::Complex,
                                           .cost = 8};
  template <class V>
  TENSOR_LANE static lane::Complex<V> apply(V modulus, V angle) {
    const auto [sine, cosine] = lane::sincos(angle);
    return {modulus * cosine, modulus * sine};
  }
  template <int I, class V>
  TENSOR_LANE static lane::Complex<V> derivative(V d, lane::Complex<V> y, V /*length*/, V angle) {
    return I == 0 ? apply(d, angle) : lane::Complex<V>(-d * y.imag, d * y.real);
  }
};

struct Angle {
  static constexpr Description description{.name = "angle",
                                           .summary = "The argument of a complex number; 0 or π for a real one",
                                           .promotion = Promotion::ToFloat,
                                           .result = Result::Real,
                                           .cost = 8};
  template <class V>
  TENSOR_LANE static auto apply(V x) {
    if constexpr (lane::kIsComplex<V>)
      return lane::arg(x);
    else
      return lane::select(lane::isnan(x), x, lane::select(x < 0, V(std::numbers::pi), 0));
  }
  template <int, class V, class Real>
  TENSOR_LANE static Real derivative(V d, Real /*y*/, [[maybe_unused]] V x) {
    if constexpr (lane::kIsComplex<V>)
      return lane::select(x == 0, 0, (d / x).imag);
    else
      return static_cast<void>(d), 0;
  }
};

struct ConjPhysical {
  static constexpr Description description{.name = "conj_physical", .summary = "The complex conjugate"};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    if constexpr (lane::kIsComplex<V>) x.imag = -x.imag;
    return x;
  }
  template <int, class V>
  TENSOR_LANE static V derivative(V d, V /*y*/, V /*x*/) {
    return apply(d);
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_COMPLEX_OPS(OP)   \
  OP(Complex, complex, FUNCTION) \
  OP(Polar, polar, FUNCTION)     \
  OP(Angle, angle, METHOD)       \
  OP(ConjPhysical, conj_physical, IN_PLACE)
