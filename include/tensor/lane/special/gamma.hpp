// lgamma and digamma. Their terms cancel near their zeros, so they are summed in double words.
#pragma once

#include "tensor/lane/math/log_kernel.hpp"
#include "tensor/lane/math/trig.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Returns log |Γ(x)|, for finite, nonzero x >= -1/2.
template <class T, int N>
TENSOR_LANE DoubleWord<Vec<T, N>> log_gamma_unreflected(Vec<T, N> x) {
  using V = Vec<T, N>;
  using W = DoubleWord<V>;
  const auto large = x >= 6.5, divides = x < 1.5;

  // Γ(x) is Γ(2 + t) multiplied or divided by a product, where |t| <= 1/2.
  const V nearest_integer = round(x), t = x - nearest_integer;
  V product = select(nearest_integer > 2, x - 1,
                     select(nearest_integer == 0, abs(fma(x, x, x)), select(nearest_integer == 1, x, 1)));
  for (int k = 2; k <= 4; ++k) product = select(nearest_integer > k + 1, product * (x - k), product);
  const W logarithm = precise_log(select(large, x, product));

  V series, stirling;
  const V inverse = 1 / x;
  if constexpr (kIsFloat<T>) {
    series = polynomial(t, 0x1.4a34ccp-2F, -0x1.13dffcp-4F, 0x1.513476p-6F, -0x1.e4112p-8F, 0x1.799584p-9F,
                        -0x1.36a382p-10F, 0x1.28eed8p-11F, -0x1.0c4028p-12F);
    stirling = polynomial(inverse * inverse, 0x1.555532p-4F, -0x1.6917eep-9F);
  } else {
    series = polynomial(t, 0x1.4a34cc4a60fa7p-2, -0x1.13e001a557607p-4, 0x1.51322ac7d7a8bp-6, -0x1.e404fc218f012p-8,
                        0x1.7add6eaef7248p-9, -0x1.38ac5c2c61062p-10, 0x1.0b36aef446a1dp-11, -0x1.d3fd4c0777cbbp-13,
                        0x1.a127f8c99b91cp-14, -0x1.78de7c3fb378p-15, 0x1.580376336297dp-16, -0x1.3cb71b118b816p-17,
                        0x1.267ca9903746cp-18, -0x1.1240235942969p-19, 0x1.e98bc75299a24p-21, -0x1.d1d1fc8d6bb15p-22,
                        0x1.33c9bce3a8e0dp-22, -0x1.194fe9cdec8f1p-23);
    stirling = polynomial(inverse * inverse, 0x1.55555555554a2p-4, -0x1.6c16c16582c3ap-9, 0x1.a019de42deeeap-11,
                          -0x1.37ff053a41872p-11, 0x1.b37a20483f5bep-11, -0x1.8cc2fb4f2d841p-10);
  }
  const W slope = make_double_word<V>(0x1.b0ee6072093cep-2, 0x1.6cb90701fbfabp-58);     // 1 - γ
  const W constant = make_double_word<V>(0x1.acfe390c97d69p-2, 0x1.3494bc9001442p-56);  // (log(2π) - 1) / 2
  const W series_term = select_words(large, W{constant.high, fma(stirling, inverse, constant.low)},
                                     fast_two_sum(slope.high, fma(series, t, slope.low)) * t);

  // Stirling's formula as (x - 1/2)(log x - 1) + ..., which overflows only when the result does.
  const W factor = select_words(large, fast_two_sum(x, -0.5), W{select(divides, V(-1), 1), 0});
  return W{logarithm.high - select(large, V(1), 0), logarithm.low} * factor + series_term;
}

/// Returns digamma(x + 1), for finite x >= 0.
template <class T, int N>
TENSOR_LANE DoubleWord<Vec<T, N>> digamma1p(Vec<T, N> x) {
  using V = Vec<T, N>;
  using W = DoubleWord<V>;
  const W y = two_sum(x, 2.5);
  const V inverse = 1 / y.high, z = inverse * inverse;
  V tail;
  if constexpr (kIsFloat<T>)
    tail = polynomial(z, 0x1.555508p-5F, -0x1.dd4124p-8F, 0x1.de615cp-9F, -0x1.389512p-9F);
  else
    tail = polynomial(z, 0x1.5555555555037p-5, -0x1.ddddddd887fffp-8, 0x1.f7df76258c74ep-9, -0x1.0eed79574da1ap-8,
                      0x1.ef30373cc02dfp-8, -0x1.5652bdcb8413fp-6, 0x1.40a9138f5fd86p-4, -0x1.5f5e3c3fee2acp-2,
                      0x1.7b80001afae43p+0, -0x1.5a3c5af767ba9p+2, 0x1.d30a655c40dbcp+3, -0x1.8f6f6267d4332p+4,
                      0x1.3f7a54877fbf2p+4);
  const W minus_one{-1, 0};
  return precise_log(y.high) + minus_one / two_sum(x, 2) + minus_one / two_sum(x, 1) +
         W{fma(z, tail, y.low * inverse), 0};
}

}  // namespace approx

/// log |Γ(x)|. Where x is negative and the result is below 1, its error is a few ULP of 1.
template <class T, int N>
TENSOR_LANE Vec<T, N> lgamma(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const auto needs_reflection = x < -0.5;
  auto y = log_gamma_unreflected(select(needs_reflection, -x, x));
  if (any(needs_reflection)) y = select_words(needs_reflection, -(precise_log(abs(x * sinpi(x)) * kInversePi) + y), y);
  const auto is_infinite =
      ((x <= 0) & (x == round(x))) | (x > select_by_type<T>(0x1.895f1ap+121, 0x1.754d9278b51a7p+1014));
  return select(is_infinite, V::infinity(), y.high + y.low);
}

/// Γ'(x) / Γ(x). Where the result is below 1, its error is a few ULP of 1.
template <class T, int N>
TENSOR_LANE Vec<T, N> digamma(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  using W = DoubleWord<V>;
  // digamma(x) is digamma(x + 1) - 1 / x, and also digamma(1 - x) - π cot(π x).
  W numerator{-1, 0}, denominator{x, 0};
  if (const auto negative = x < 0; any(negative)) {
    const auto [sine, cosine] = tangent_parts(reduce_half_turns(abs(x)));
    numerator = select_words(negative, cosine * pi<V>(), numerator);
    denominator = select_words(negative, sine, denominator);
  }
  const W y = digamma1p(abs(x)) + numerator / denominator;
  const V finite = select(abs(x) < 0x1p-60, -1 / x, select(x == V::infinity(), x, y.high + y.low));
  return select((x < 0) & (x == round(x)), V::nan(), finite);
}

}  // namespace tensor::lane::inline TENSOR_ISA
