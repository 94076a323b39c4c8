// pow, hypot and rsqrt.
#pragma once

#include "tensor/lane/math/exp_kernel.hpp"
#include "tensor/lane/math/log_kernel.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Applies C99's special cases of pow. `power` must be |x|^y wherever x and y are finite and x is nonzero.
template <class T, int N>
TENSOR_LANE_COLD Vec<T, N> apply_pow_special_cases(Vec<T, N> x, Vec<T, N> y, Vec<T, N> power) {
  using V = Vec<T, N>;
  const V magnitude = abs(x), half = y * 0.5;
  const auto is_integer = trunc(y) == y, is_odd = is_integer & (trunc(half) != half);
  const V limit = select((magnitude < 1) ^ (y < 0), 0, V::infinity());
  power = select((x == 0) | isinf(x) | isinf(y), select(magnitude == 1, 1, limit), power);
  power = select(is_odd, flip_sign(power, x), power);
  power = select(isnan(x) | isnan(y) | ((x < 0) & isfinite(x) & !is_integer), V::nan(), power);
  return select((x == 1) | (y == 0), 1, power);
}

template <class T, int N>
TENSOR_LANE_COLD Vec<T, N> rescaled_hypot(Vec<T, N> x, Vec<T, N> y) {
  using V = Vec<T, N>;
  constexpr T kScale = select_by_type<T>(0x1p90, 0x1p600);
  const V factor = select(max_lanes(abs(x), abs(y)) > 1, V(1 / kScale), kScale);
  const V a = x * factor, b = y * factor;
  return select(isinf(x) | isinf(y), V::infinity(), sqrt(fma(a, a, b * b)) / factor);
}

}  // namespace approx

/// Exact wherever the result is representable.
template <class T, int N>
TENSOR_LANE Vec<T, N> pow(Vec<T, N> x, VecArg<T, N> y) {
  const auto power = approx::precise_exp(approx::precise_log(abs(x)) * y);
  if (all((x > 0) & isfinite(x) & isfinite(y))) [[likely]]
    return power;
  return approx::apply_pow_special_cases(x, y, power);
}

template <class T, int N>
TENSOR_LANE Vec<T, N> hypot(Vec<T, N> x, VecArg<T, N> y) {
  const auto sum = fma(x, x, y * y);
  auto length = sqrt(sum);
  if (const auto in_range = (sum > approx::select_by_type<T>(0x1p-100, 0x1p-960)) & isfinite(sum); !all(in_range))
      [[unlikely]]
    length = select(in_range, length, approx::rescaled_hypot(x, y));
  return length;
}

template <class T, int N>
TENSOR_LANE Vec<T, N> rsqrt(Vec<T, N> x) {
  return 1 / sqrt(x);
}

}  // namespace tensor::lane::inline TENSOR_ISA
