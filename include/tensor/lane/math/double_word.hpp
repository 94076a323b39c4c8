// Double-word arithmetic: about twice the precision, as the unevaluated sum of two floats. Operands must be finite.
#pragma once

#include "tensor/lane/math/polynomial.hpp"

namespace tensor::lane::inline TENSOR_ISA::approx {

template <class V>
struct DoubleWord {
  V high, low;
};

/// Returns a + b exactly, provided that a is zero or its exponent is at least b's.
template <class T, int N>
TENSOR_LANE DoubleWord<Vec<T, N>> fast_two_sum(Vec<T, N> a, VecArg<T, N> b) {
  const auto sum = a + b;
  return {sum, (a - sum) + b};
}

/// Returns a + b exactly.
template <class T, int N>
TENSOR_LANE DoubleWord<Vec<T, N>> two_sum(Vec<T, N> a, VecArg<T, N> b) {
  const auto sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

/// Returns a * b exactly, unless the low word underflows.
template <class T, int N>
TENSOR_LANE DoubleWord<Vec<T, N>> two_product(Vec<T, N> a, VecArg<T, N> b) {
  const auto product = a * b;
  if constexpr (kHasFma) {
    return {product, fma(a, b, -product)};
  } else {
    // Dekker's product. The operands are split with a bit mask, which cannot overflow.
    const auto upper_mask = Vec<T, N>::from_bits(~std::uint64_t{0} << (kFractionBits<T> / 2 + 1));
    const auto a1 = a & upper_mask, a0 = a - a1, b1 = b & upper_mask, b0 = b - b1;
    return {product, (((a1 * b1 - product) + a1 * b0) + a0 * b1) + a0 * b0};
  }
}

/// Returns c - a * b. If the two terms nearly cancel, it is exact on every instruction set.
template <class T, int N>
TENSOR_LANE Vec<T, N> residual(Vec<T, N> c, VecArg<T, N> a, VecArg<T, N> b) {
  if constexpr (kHasFma) {
    return fma(a, -b, c);
  } else {
    const auto product = two_product(a, b);
    return (c - product.high) - product.low;
  }
}

template <class V>
TENSOR_LANE DoubleWord<V> operator-(DoubleWord<V> a) {
  return {-a.high, -a.low};
}

template <class V>
TENSOR_LANE DoubleWord<V> operator+(DoubleWord<V> a, DoubleWord<V> b) {
  const auto sum = two_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

template <class V>
TENSOR_LANE DoubleWord<V> operator*(DoubleWord<V> a, V b) {
  const auto product = two_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

template <class V>
TENSOR_LANE DoubleWord<V> operator*(DoubleWord<V> a, DoubleWord<V> b) {
  const auto product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

template <class V>
TENSOR_LANE DoubleWord<V> operator/(DoubleWord<V> a, DoubleWord<V> b) {
  const V inverse = 1 / b.high, quotient = a.high * inverse;
  return {quotient, (residual(a.high, quotient, b.high) + fma(-quotient, b.low, a.low)) * inverse};
}

/// Requires x >= 0.
template <class V>
TENSOR_LANE DoubleWord<V> square_root(DoubleWord<V> x) {
  const V root = sqrt(x.high);
  return {root,
          (residual(x.high, root, root) + x.low) / max_lanes(root + root, kSmallestNormal<typename V::value_type>)};
}

template <class M, int N, class V>
TENSOR_LANE DoubleWord<V> select_words(Mask<M, N> condition, DoubleWord<V> a, DoubleWord<V> b) {
  return {select(condition, a.high, b.high), select(condition, a.low, b.low)};
}

/// Builds a constant from its nearest double and the residual, `low_word` = constant - `nearest`.
template <class V>
TENSOR_LANE DoubleWord<V> make_double_word(double nearest, double low_word) {
  using T = typename V::value_type;
  const auto high = static_cast<T>(nearest);
  return {high, kIsFloat<T> ? nearest - static_cast<double>(high) : low_word};
}

template <class V>
TENSOR_LANE DoubleWord<V> pi() {
  return make_double_word<V>(0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53);
}

template <class V>
TENSOR_LANE DoubleWord<V> ln2() {
  return make_double_word<V>(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56);
}

template <class V>
TENSOR_LANE DoubleWord<V> half_pi() {
  return make_double_word<V>(0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54);
}

}  // namespace tensor::lane::inline TENSOR_ISA::approx
