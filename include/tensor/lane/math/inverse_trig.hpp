// asin, acos, atan and atan2.
#pragma once

#include "tensor/lane/math/double_word.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Returns base + t + t z tail, summing the small terms first.
template <class V>
TENSOR_LANE V add_series(DoubleWord<V> base, V t, V z, V tail) {
  return (base.high + t) + fma(t * z, tail, base.low);
}

/// (asin(s) - s) / s³, in z = s² up to 1/4.
template <class T, int N>
TENSOR_LANE Vec<T, N> asin_tail(Vec<T, N> z) {
  if constexpr (kIsFloat<T>)
    return polynomial(z, 0x1.5555c8p-3F, 0x1.330208p-4F, 0x1.747b34p-5F, 0x1.8c43d6p-6F, 0x1.59578ep-5F);
  else
    return polynomial(z, 0x1.555555555539p-3, 0x1.333333336e7ffp-4, 0x1.6db6db427b0bap-5, 0x1.f1c72c38c66e9p-6,
                      0x1.6e89f4446258bp-6, 0x1.1c6be168eb6ebp-6, 0x1.c6fdc6b782ad7p-7, 0x1.8ec2d6e0fcc7dp-7,
                      0x1.abd0db4500cd4p-8, 0x1.3ff376fbd10edp-6, -0x1.09d0fa97ed68cp-6, 0x1.056c9241e2dfep-5);
}

/// Returns base + atan(t), for |t| <= 1.
template <class V>
TENSOR_LANE V add_atan(DoubleWord<V> base, V t) {
  const V z = t * t;
  if constexpr (kIsFloat<typename V::value_type>)
    return add_series(base, t, z,
                      polynomial(z, -0x1.55553ep-2F, 0x1.9991e4p-3F, -0x1.242086p-3F, 0x1.c08c5p-4F, -0x1.580934p-4F,
                                 0x1.da2adcp-5F, -0x1.fd813ep-6F, 0x1.642a9p-7F, -0x1.d369b2p-10F));
  else
    return add_series(
        base, t, z,
        polynomial(z, -0x1.5555555555526p-2, 0x1.99999999955b4p-3, -0x1.249249237f584p-3, 0x1.c71c717fcfbadp-4,
                   -0x1.745d11ae7ce53p-4, 0x1.3b13669ab140dp-4, -0x1.110e512c854e9p-4, 0x1.e1bba6baeb403p-5,
                   -0x1.ae5e7451fb8ffp-5, 0x1.82dadd7e95bb3p-5, -0x1.59a40fca4baeap-5, 0x1.2c2e80a3875cp-5,
                   -0x1.e9fa840c96911p-6, 0x1.683d5f57818bep-6, -0x1.c790ed4437262p-7, 0x1.d7bac47d2d3b8p-8,
                   -0x1.7a3b463f1611bp-9, 0x1.b3fd27dd33a9fp-11, -0x1.3f38569643b6p-13, 0x1.bbf0dc671983bp-17));
}

}  // namespace approx

// For |x| > 1/2, both use acos(x) = 2 asin(sqrt((1 - x) / 2)).

template <class T, int N>
TENSOR_LANE Vec<T, N> asin(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V magnitude = abs(x), reflected = fma(magnitude, -0.5, 0.5);
  const auto is_above_half = magnitude > 0.5;
  const V z = select(is_above_half, reflected, x * x), t = select(is_above_half, sqrt(reflected) * -2, magnitude);
  // π/2, split so that the first sum never rounds more coarsely than the result.
  const DoubleWord<V> split_half_pi{1.5, 0x1.21fb54442d184p-4};
  return flip_sign(add_series(select_words(is_above_half, split_half_pi, {0, 0}), t, z, asin_tail(z)), x);
}

template <class T, int N>
TENSOR_LANE Vec<T, N> acos(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V magnitude = abs(x), reflected = fma(magnitude, -0.5, 0.5);
  const auto is_above_half = magnitude > 0.5;
  const V z = select(is_above_half, reflected, x * x), t = select(is_above_half, flip_sign(sqrt(reflected) * 2, x), -x);
  return add_series(select_words(is_above_half, select_words(x < 0, pi<V>(), {0, 0}), half_pi<V>()), t, z,
                    asin_tail(z));
}

template <class T, int N>
TENSOR_LANE Vec<T, N> atan(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V magnitude = abs(x);
  const auto is_steep = magnitude >= 1;
  return flip_sign(add_atan(select_words(is_steep, half_pi<V>(), {0, 0}), select(is_steep, -1 / magnitude, magnitude)),
                   x);
}

template <class T, int N>
TENSOR_LANE Vec<T, N> atan2(Vec<T, N> y, VecArg<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V abs_y = abs(y), abs_x = abs(x);
  // The slope is 0 if both arguments are zero, and 1 if both are infinite.
  const auto is_steep = (abs_y >= abs_x) & (abs_y > 0);
  const V slope = select(abs_y == abs_x, select(is_steep, V(1), 0),
                         select(is_steep, abs_x, abs_y) / select(is_steep, abs_y, abs_x));
  const auto base = select_words(is_steep, half_pi<V>(), select_words(signbit(x), pi<V>(), {0, 0}));
  return flip_sign(add_atan(base, flip_sign(select(is_steep, -slope, slope), x)), y);
}

}  // namespace tensor::lane::inline TENSOR_ISA
