// log, log2, log10 and log1p.
#pragma once

#include "tensor/lane/math/log_kernel.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Returns the logarithm of x = m * 2^exponent in some base as exponent * log_of_2 + ln(m) * log_of_e. The product of
/// `log_of_2.high` and any exponent must be exact.
template <class V>
TENSOR_LANE V log_in_base(V x, DoubleWord<V> log_of_2, DoubleWord<V> log_of_e) {
  const auto [m, exponent] = decompose(x);
  const auto [head, s, slope] = log_parts(m);
  const auto fraction = log_of_e * DoubleWord<V>{head, 0};
  const auto sum = fast_two_sum(exponent * log_of_2.high, fraction.high);
  const V correction = fma(s * slope, log_of_e.high, fma(exponent, log_of_2.low, fraction.low + sum.low));
  return select(isfinite(exponent), sum.high + correction, sum.high);
}

}  // namespace approx

template <class T, int N>
TENSOR_LANE Vec<T, N> log(Vec<T, N> x) {
  const auto [m, exponent] = approx::decompose(x);
  const auto [head, s, slope] = approx::log_parts(m);
  return fma(exponent, approx::kLn2, fma(s, slope, head));
}

template <class T, int N>
TENSOR_LANE Vec<T, N> log2(Vec<T, N> x) {
  using V = Vec<T, N>;
  return approx::log_in_base<V>(x, {1, 0}, approx::make_double_word<V>(approx::kLog2E, 0x1.777d0ffda0d24p-56));
}

template <class T, int N>
TENSOR_LANE Vec<T, N> log10(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  return log_in_base<V>(
      x, {select_by_type<T>(0x1.344p-2, 0x1.34413509f7p-2), select_by_type<T>(0x1.3509f8p-18, 0x1.3fde623e2566bp-43)},
      make_double_word<V>(0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57));
}

template <class T, int N>
TENSOR_LANE Vec<T, N> log1p(Vec<T, N> x) {
  using V = Vec<T, N>;
  // Where x is too large for the sum to be exact in this order, its low word is negligible.
  return copysign(approx::log_double_word(approx::fast_two_sum(V(1), x), V(0)), x);
}

}  // namespace tensor::lane::inline TENSOR_ISA
