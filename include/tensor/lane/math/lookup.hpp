// Lookup tables of 16 floats, which fit in one AVX-512 register, and piecewise polynomials stored in them.
#pragma once

#include <cstdint>

#include "tensor/lane/math/polynomial.hpp"
#include "tensor/lane/math_intrinsics.hpp"

namespace tensor::lane::inline TENSOR_ISA::approx {

/// Whether functions of T use lookup tables. It does not depend on the lane count, so neither do their results.
template <class T>
inline constexpr bool kUsesTables =
#ifdef TENSOR_MATH_INTRINSICS
    kIsFloat<T>;
#else
    false;
#endif

using Table = float[16];

/// Returns table[index % 16]. Requires `kUsesTables`.
template <int N>
TENSOR_LANE Vec<float, N> lookup(const Table& table, Vec<std::uint32_t, N> index) {
  if constexpr (kIsSplit<float, N>)
    return Vec<float, N>::from_raw({lookup(table, index.raw.low), lookup(table, index.raw.high)});
#ifdef TENSOR_MATH_INTRINSICS
  else if constexpr (N > 1)
    return Vec<float, N>::from_raw(native::lookup(table, index.raw));
#endif
  else
    return table[index.raw % 16];
}

/// 16 polynomials, each in the distance from the center of its interval. The leading bits of x + `offset` are the
/// interval's index, so the intervals widen as x grows.
template <int Terms = 6>
struct alignas(64) PiecewisePolynomial {
  Table centers;
  Table coefficients[Terms];
  float offset;
  int index_bits;  // the number of leading fraction bits in the index
  float end;
};

/// The value of a piecewise polynomial at one argument, as constant + distance * slope.
template <class V>
struct PiecewiseValue {
  V constant, distance, slope;
};

template <int First, int Terms, int N>
TENSOR_LANE Vec<float, N> evaluate_horner(const PiecewisePolynomial<Terms>& pieces, Vec<std::uint32_t, N> index,
                                          [[maybe_unused]] Vec<float, N> distance) {
  const auto coefficient = lookup(pieces.coefficients[First], index);
  if constexpr (First + 1 == Terms)
    return coefficient;
  else
    return fma(evaluate_horner<First + 1>(pieces, index, distance), distance, coefficient);
}

/// Requires x >= 0. x is clamped to `pieces.end`.
template <int Terms, int N>
TENSOR_LANE PiecewiseValue<Vec<float, N>> evaluate_piecewise(const PiecewisePolynomial<Terms>& pieces,
                                                             Vec<float, N> x) {
  x = min_lanes(Vec<float, N>(pieces.end), x);
  const auto index = to_bits(x + pieces.offset) >> (kFractionBits<float> - pieces.index_bits);
  const auto distance = x - lookup(pieces.centers, index);
  return {lookup(pieces.coefficients[0], index), distance, evaluate_horner<1>(pieces, index, distance)};
}

}  // namespace tensor::lane::inline TENSOR_ISA::approx
