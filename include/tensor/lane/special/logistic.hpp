// Smooth activation functions, and logit. Each keeps its relative accuracy in the tail where it tends to 0.
#pragma once

#include <numbers>

#include "tensor/lane/math/exp.hpp"
#include "tensor/lane/math/log.hpp"
#include "tensor/lane/special/erfc.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Returns x e^min(u, 0). `product` is x e^-|u|, which loses precision where the exponential is nearly denormal.
template <class V>
TENSOR_LANE V apply_decay(V x, DoubleWord<V> u, V product) {
  using T = typename V::value_type;
  V y = select(u.high < 0, product, x);
  if (const auto is_near_underflow = u.high < select_by_type<T>(-60, -650); any(is_near_underflow)) [[unlikely]]
    y = select(is_near_underflow, multiply_by_exp(max_lanes(V(-kExpLimit<T>), x), u), y);
  return y;
}

}  // namespace approx

/// log(1 + e^x).
template <class T, int N>
TENSOR_LANE Vec<T, N> softplus(Vec<T, N> x) {
  return max_lanes(Vec<T, N>(0), x) + log1p(exp(-abs(x)));
}

/// log(p / (1 - p)).
template <class T, int N>
TENSOR_LANE Vec<T, N> logit(Vec<T, N> p) {
  using namespace approx;
  using V = Vec<T, N>;
  return log_double_word(DoubleWord<V>{p, 0} / two_sum(V(1), -p), V(0));
}

/// x sigmoid(x).
template <class T, int N>
TENSOR_LANE Vec<T, N> silu(Vec<T, N> x) {
  const auto decay = exp(-abs(x));
  return approx::apply_decay(x, {x, 0}, x * decay) / (1 + decay);
}

/// x tanh(softplus(x)).
template <class T, int N>
TENSOR_LANE Vec<T, N> mish(Vec<T, N> x) {
  const auto e = exp(-abs(x)), twice_square = e * e * 2;
  const auto tanh_complement =
      select(x < 0, fma(e, e, e), twice_square) / select(x < 0, fma(e, e + 2, 2), fma(e, 2, twice_square) + 1);
  return approx::apply_decay(x, {x, 0}, x * e) * (1 - tanh_complement);
}

/// The derivative of ndtr.
template <class T, int N>
TENSOR_LANE Vec<T, N> normal_density(Vec<T, N> x) {
  return exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

/// x ndtr(x).
template <class T, int N>
TENSOR_LANE Vec<T, N> gelu(Vec<T, N> x) {
  return select(x < 0, -0.0, x) - approx::normal_tail<true>(x);
}

/// x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2, which is x sigmoid(u) for twice that argument.
template <class T, int N>
TENSOR_LANE Vec<T, N> gelu_tanh(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V clamped = clamp(x, -32, 32);
  const auto u = (make_double_word<V>(0x1.2444f2a4d8b4bp-4, -0x1.6c843a29d1c70p-61) * two_product(clamped, clamped) +
                  make_double_word<V>(0x1.9884533d43651p+0, -0x1.cbc0d30ebfd15p-54)) *
                 clamped;
  const V decay_high = exp(-abs(u.high)), decay_low = decay_high * flip_sign(-u.low, x);
  return apply_decay(x, u, fma(x, decay_high, x * decay_low)) / (1 + (decay_high + decay_low));
}

}  // namespace tensor::lane::inline TENSOR_ISA
