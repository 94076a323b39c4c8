// sinh, cosh, tanh and their inverses.
#pragma once

#include "tensor/lane/math/exp_kernel.hpp"
#include "tensor/lane/math/log_kernel.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Returns (e^x + Sign e^-x) / 2, for x >= 0. It overflows only if the result does.
template <int Sign, class T, int N>
TENSOR_LANE Vec<T, N> cosh_or_sinh(Vec<T, N> x) {
  using V = Vec<T, N>;
  const auto [n, head, tail] = exp_parts<V>({min_lanes(V(kExpLimit<T>), x), 0});
  const V decaying_term = power_of_two(min_lanes(n, 40) * -2) / ((head + tail) + 1);
  return scale((head + fma(decaying_term, Sign, tail)) + 1, n - 1);
}

inline constexpr PiecewisePolynomial<> kTanhPieces = {
    {0x1.a52p+0F, 0x1.0e98p+1F, 0x1.4e8p+1F, 0x1.9378p+1F, 0x1.ea2p+1F, 0x1.36ep+2F, 0x1.7b68p+2F, 0x1.b6f8p+2F,
     0x1.0a38p+3F, 0, 0x1.85p-3F, 0x1.435p-2F, 0x1.f86p-2F, 0x1.82ep-1F, 0x1.fbfp-1F, 0x1.3e68p+0F},
    {{0x1.db393cp-1F, 0x1.f14894p-1F, 0x1.fa874cp-1F, 0x1.fe2184p-1F, 0x1.ff8448p-1F, 0x1.fff02cp-1F, 0x1.fffe24p-1F,
      0x1.ffffb6p-1F, 0x1.fffffcp-1F, 0, 0x1.806372p-3F, 0x1.38fb14p-2F, 0x1.d330d2p-2F, 0x1.46e7c4p-1F, 0x1.84384p-1F,
      0x1.b16c34p-1F},
     {0x1.1ba4ep-3F, 0x1.d028cep-5F, 0x1.5c4ddep-6F, 0x1.dd9cf8p-8F, 0x1.ee936cp-10F, 0x1.fa7042p-13F, 0x1.dc0ef2p-16F,
      0x1.27fe12p-18F, 0x1.fe6816p-23F, 0x1p+0F, 0x1.edf6acp-1F, 0x1.d02b62p-1F, 0x1.956c9ap-1F, 0x1.2f4674p-1F,
      0x1.b34574p-2F, 0x1.2230ccp-2F},
     {-0x1.074948p-3F, -0x1.c2cf2ep-5F, -0x1.588f6p-6F, -0x1.dbd56ap-8F, -0x1.ed7dccp-10F, -0x1.f9986p-13F,
      -0x1.db5512p-16F, -0x1.279ae4p-18F, -0x1.f04526p-23F, 0x1.4e88eap-22F, -0x1.72d8d4p-3F, -0x1.1bbe0ap-2F,
      -0x1.71ef68p-2F, -0x1.834648p-2F, -0x1.4a0b12p-2F, -0x1.eb503ep-3F},
     {0x1.2bceb2p-4F, 0x1.1b2b6ep-5F, 0x1.c1aaa2p-7F, 0x1.3ab70ep-8F, 0x1.49c974p-10F, 0x1.51a0b8p-13F, 0x1.3b398p-16F,
      0x1.8abf3cp-19F, 0x1.52e45p-23F, -0x1.555b2cp-2F, -0x1.268234p-2F, -0x1.bd7ep-3F, -0x1.95f24ep-4F, 0x1.68a33ap-5F,
      0x1.a4971cp-4F, 0x1.bcdd8p-4F},
     {-0x1.94fc9cp-6F, -0x1.f47e92p-7F, -0x1.b202ap-8F, -0x1.396cdcp-9F, -0x1.567d68p-11F, -0x1.6244f2p-14F,
      -0x1.4b95fp-17F, -0x1.9d907cp-20F, -0x1.9d96e2p-24F, 0x1.ef3eccp-12F, 0x1.d335f2p-4F, 0x1.44c686p-3F,
      0x1.50cf38p-3F, 0x1.91337cp-4F, 0x1.eb4e2ap-6F, -0x1.7d16fcp-7F},
     {0x1.1be1fcp-10F, 0x1.23b57ap-8F, 0x1.358bbap-9F, 0x1.ffd308p-11F, 0x1.f15626p-13F, 0x1.10e944p-15F,
      0x1.265cfep-18F, 0x1.402b16p-21F, 0x1.2bd048p-25F, 0x1.0a374ep-3F, 0x1.8c0852p-4F, 0x1.91cbbcp-5F, -0x1.a3d2fp-6F,
      -0x1.038abep-4F, -0x1.7b832ap-5F, -0x1.3d5194p-6F}},
    0.625F,
    2,
    9.25F};

/// Below this, x² is negligible relative to 1. Above its reciprocal, 1 is negligible relative to x².
template <class T>
inline constexpr T kNegligibleSquare = select_by_type<T>(0x1p-12, 0x1p-27);

/// Returns log(x + sqrt(x² + Sign)), for x >= 0.
template <int Sign, class T, int N>
TENSOR_LANE Vec<T, N> asinh_or_acosh(Vec<T, N> x) {
  using V = Vec<T, N>;
  const auto square = two_product(x, x) + DoubleWord<V>{Sign, 0};
  const auto root = square_root(fast_two_sum(square.high, square.low));
  const auto sum = Sign > 0 ? fast_two_sum(root.high, x) : fast_two_sum(x, root.high);
  const auto large = x > 1 / kNegligibleSquare<T>;
  return log_double_word(select_words<T, N, V>(large, {x, 0}, {sum.high, sum.low + root.low}), select(large, V(1), 0));
}

}  // namespace approx

template <class T, int N>
TENSOR_LANE Vec<T, N> sinh(Vec<T, N> x) {
  using namespace approx;
  const auto magnitude = abs(x), z = x * x;
  Vec<T, N> tail;
  if constexpr (kIsFloat<T>)
    tail = polynomial(z, 0x1.555556p-3F, 0x1.1110ep-7F, 0x1.a022bcp-13F, 0x1.756c18p-19F);
  else
    tail = polynomial(z, 0x1.5555555555556p-3, 0x1.111111111101ep-7, 0x1.a01a01a037257p-13, 0x1.71de3a3b08b98p-19,
                      0x1.ae646ff299fa2p-26, 0x1.6116f5e16e989p-33, 0x1.b5c822c8dd5a9p-41);
  return flip_sign(select(magnitude < 1, fma(magnitude * z, tail, magnitude), cosh_or_sinh<-1>(magnitude)), x);
}

template <class T, int N>
TENSOR_LANE Vec<T, N> cosh(Vec<T, N> x) {
  return approx::cosh_or_sinh<1>(abs(x));
}

template <class T, int N>
TENSOR_LANE Vec<T, N> tanh(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V magnitude = abs(x);
  if constexpr (kUsesTables<T>) {
    const auto [constant, distance, slope] = evaluate_piecewise(kTanhPieces, magnitude);
    return flip_sign(fma(distance, slope, constant), x);
  } else {
    const V z = x * x;
    V tail;
    if constexpr (kIsFloat<T>)
      tail = polynomial(z, -0x1.555532p-2F, 0x1.1106f6p-3F, -0x1.b835a8p-5F, 0x1.51f8fep-6F, -0x1.750e06p-8F);
    else
      tail = polynomial(z, -0x1.55555555554ffp-2, 0x1.111111110ac92p-3, -0x1.ba1ba1b503b49p-5, 0x1.664f477a6a142p-6,
                        -0x1.226e1620f3e3ep-7, 0x1.d6cf26b9213eep-9, -0x1.7d6895ed46129p-10, 0x1.3365be6441b72p-11,
                        -0x1.df52ddd17506cp-13, 0x1.438b4fcb619bcp-14, -0x1.0d9bf6a77fc6ep-16);
    // 1 - 2 / (e^2x + 1). A single-word log(2) suffices: as n grows, the exponential's error matters less.
    const V twice = min_lanes(V(40), magnitude + magnitude), n = nearest_exponent(twice);
    const V outer = 1 - 2 / fma(exp_near_zero(fma(n, -kLn2, twice)), power_of_two(n), 1);
    return flip_sign(select(magnitude < 0.625, fma(magnitude * z, tail, magnitude), outer), x);
  }
}

template <class T, int N>
TENSOR_LANE Vec<T, N> asinh(Vec<T, N> x) {
  using namespace approx;
  return select(abs(x) < kNegligibleSquare<T>, x, flip_sign(asinh_or_acosh<1>(abs(x)), x));
}

template <class T, int N>
TENSOR_LANE Vec<T, N> acosh(Vec<T, N> x) {
  return select(x < 1, Vec<T, N>::nan(), approx::asinh_or_acosh<-1>(x));
}

template <class T, int N>
TENSOR_LANE Vec<T, N> atanh(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V magnitude = abs(x);
  const V y = log_double_word(fast_two_sum(V(1), magnitude) / fast_two_sum(V(1), -magnitude), V(0)) * 0.5;
  return select(magnitude < kNegligibleSquare<T>, x, flip_sign(y, x));
}

}  // namespace tensor::lane::inline TENSOR_ISA
