// Reducers that sum squares: the Euclidean norm and the variance. They compute in double, which can represent the
// square of any float. Squares of doubles are accumulated in three magnitude ranges, each scaled so that it neither
// overflows nor underflows.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensor/ops/reduction/reducers.hpp"

namespace tensor::ops::inline TENSOR_ISA {

template <class R, bool UsesScaling>
struct SumOfSquares {
  R medium;
  TENSOR_MEMBERS(medium)

  TENSOR_LANE static SumOfSquares zero() { return {0}; }
  TENSOR_LANE SumOfSquares plus(R x) const { return {medium + x * x}; }
  TENSOR_LANE SumOfSquares plus(R x, R weight) const { return {medium + x * x * weight}; }
  TENSOR_LANE SumOfSquares plus(SumOfSquares other) const { return {medium + other.medium}; }
  /// Returns the sum divided by `divisor`, or the square root of that if `takes_sqrt`.
  TENSOR_LANE R total(R divisor, bool takes_sqrt) const {
    const R ratio = lane::max_lanes(R(0), medium) / divisor;
    return takes_sqrt ? lane::sqrt(ratio) : ratio;
  }
};

template <class R>
struct SumOfSquares<R, true> {
  R small, medium, large;
  TENSOR_MEMBERS(small, medium, large)

  TENSOR_LANE static SumOfSquares zero() { return {0, 0, 0}; }
  TENSOR_LANE SumOfSquares plus(R x, R weight = 1) const {
    const auto is_small = lane::abs(x) < 0x1p-450, is_large = lane::abs(x) > 0x1p450;
    const R scaled = x * lane::select(is_small, kScale, lane::select(is_large, 1 / kScale, R(1)));
    const R square = scaled * scaled * weight;
    return {lane::select(is_small, small + square, small), lane::select(is_small | is_large, medium, medium + square),
            lane::select(is_large, large + square, large)};
  }
  TENSOR_LANE SumOfSquares plus(SumOfSquares other) const {
    return {small + other.small, medium + other.medium, large + other.large};
  }
  TENSOR_LANE SumOfSquares times(R factor) const { return {small * factor, medium * factor, large * factor}; }
  TENSOR_LANE R total(R divisor, bool takes_sqrt) const {
    const auto is_large = large != 0, is_small = (medium == 0) & !is_large;
    const R upper = lane::select(is_large, large, medium), lower = lane::select(is_large, medium, small);
    const R unit = lane::select(is_large, kScale, lane::select(is_small, 1 / kScale, R(1)));
    const R sum = lane::select(is_small, small, upper + lower * (1 / kScale) * (1 / kScale));
    const R scaled = SumOfSquares<R, false>{sum}.total(divisor, takes_sqrt) * unit;
    return takes_sqrt ? scaled : scaled * unit;
  }

 private:
  static constexpr double kScale = 0x1p600;
};

/// Returns `squares` plus |x|², times the optional `weight`.
template <class Squares, class V, class... Weight>
TENSOR_LANE Squares add_square(Squares squares, V x, Weight... weight) {
  if constexpr (lane::kIsComplex<V>)
    return squares.plus(x.real, weight...).plus(x.imag, weight...);
  else
    return squares.plus(x, weight...);
}

/// `UsesScaling` is for elements whose squares may overflow or underflow a double.
template <bool UsesScaling>
struct EuclideanNorm : detail::Reducer {
  static constexpr Description description = Description{
      .name = "norm", .arguments = kReductionArguments, .accepts = kInexactTypes, .cost = UsesScaling ? 10 : 3};
  template <class T>
  using Accumulated = detail::Widened<T>;

  template <class V>
  TENSOR_LANE static auto start() {
    return SumOfSquares<RealLanes<V>, UsesScaling>::zero();
  }
  template <class Squares, class V>
  TENSOR_LANE static Squares step(Squares partial, V x) {
    return add_square(partial, x);
  }
  template <class Squares>
  TENSOR_LANE static Squares merge(Squares a, Squares b) {
    return a.plus(b);
  }
  template <class Squares>
  TENSOR_LANE static auto finish(Squares partial, std::int64_t /*count*/) {
    return partial.total(1, true);
  }
};

/// Returns {scale * norm, scale}. `scale` is a power of two that keeps the first finite for finite elements, and is 1
/// for a norm below 2^64.
template <bool UsesScaling>
struct ScaledEuclideanNorm : EuclideanNorm<UsesScaling> {
  template <class R>
  TENSOR_LANE static detail::Pair<R, R> finish(SumOfSquares<R, UsesScaling> partial, std::int64_t /*count*/) {
    const R scale = lane::select(partial.total(1, true) > 0x1p64, R(0x1p-32), 1);
    return {partial.total(1 / (scale * scale), true), scale};
  }
};

/// The variance or standard deviation, and the mean. Each partial result accumulates deviations from an origin within
/// the range of its own elements, so it stays accurate for a large mean, and `step` needs no division.
template <bool UsesScaling>
struct Variance : detail::Reducer {
  static constexpr Description description = Description{
      .name = "var", .arguments = kReductionArguments, .accepts = kInexactTypes, .cost = UsesScaling ? 16 : 8};
  template <class T>
  using Accumulated = detail::Widened<T>;

  double correction;
  bool takes_sqrt;

  template <class V>
  struct Moments {
    RealLanes<V> count;
    V origin, sum;
    SumOfSquares<RealLanes<V>, UsesScaling> squares;
    TENSOR_MEMBERS(count, origin, sum, squares)

    /// Returns mean - origin.
    TENSOR_LANE V get_mean_offset() const { return Mean::divide_by_count(sum, lane::max_lanes(count, 1)); }
  };

  /// The moments of the elements times `scale`. That is 1 until a deviation exceeds kMaxDeviation, and then kDownscale,
  /// so that neither a difference of doubles nor a sum of such differences overflows.
  template <class V>
  struct ScaledMoments {
    Moments<V> moments;
    RealLanes<V> scale;
    TENSOR_MEMBERS(moments, scale)
  };

  template <class V>
  TENSOR_LANE static auto start() {
    const Moments<V> empty{0, V(0), V(0), SumOfSquares<RealLanes<V>, UsesScaling>::zero()};
    if constexpr (UsesScaling)
      return ScaledMoments<V>{empty, 1};
    else
      return empty;
  }

  template <class V>
  TENSOR_LANE static Moments<V> step(Moments<V> partial, V x) {
    const V origin = lane::select(partial.count == 0, x, partial.origin), deviation = x - origin;
    return {partial.count + 1, origin, partial.sum + deviation, add_square(partial.squares, deviation)};
  }

  /// The origin of the merged moments is their rounded mean.
  template <class V>
  TENSOR_LANE static Moments<V> merge(Moments<V> a, Moments<V> b) {
    a.origin = lane::select(a.count == 0, b.origin, a.origin);
    b.origin = lane::select(b.count == 0, a.origin, b.origin);
    const auto count = a.count + b.count, b_fraction = b.count / lane::max_lanes(count, 1);
    const V a_offset = a.get_mean_offset(), b_offset = b.get_mean_offset(),
            mean_difference = (b.origin - a.origin) + (b_offset - a_offset);
    const V origin_shift = a_offset + lane::scale_by_real(mean_difference, b_fraction),
            origin = a.origin + origin_shift, residual = (a.origin - origin) + origin_shift;
    const auto centered_squares =
        add_square(add_square(a.squares.plus(b.squares), a_offset, -a.count), b_offset, -b.count);
    return {count, origin, lane::scale_by_real(residual, count),
            add_square(add_square(centered_squares, mean_difference, a.count * b_fraction), residual, count)};
  }

  template <class V>
  TENSOR_LANE detail::Pair<RealLanes<V>, V> finish(Moments<V> partial, std::int64_t count) const {
    const V mean_offset = Mean::divide_by_count(partial.sum, count);
    const double degrees_of_freedom = static_cast<double>(count) - correction;
    return {add_square(partial.squares, mean_offset, -partial.count)
                .total(degrees_of_freedom > 0 ? degrees_of_freedom : 0, takes_sqrt),
            partial.origin + mean_offset};
  }

  template <class V>
  TENSOR_LANE static ScaledMoments<V> step(ScaledMoments<V> partial, V x) {
    const auto origin = lane::select(partial.moments.count == 0, x, partial.moments.origin);
    const auto needs_downscale = lane::sum_abs_parts(lane::scale_by_real(x, partial.scale) - origin) > kMaxDeviation;
    if (lane::any(needs_downscale)) [[unlikely]]
      partial = downscale(partial, needs_downscale);
    return {step(partial.moments, lane::scale_by_real(x, partial.scale)), partial.scale};
  }

  template <class V>
  TENSOR_LANE static ScaledMoments<V> merge(ScaledMoments<V> a, ScaledMoments<V> b) {
    const auto has_distant_origins = (lane::sum_abs_parts(b.moments.origin - a.moments.origin) > kMaxDeviation) &
                                     (a.moments.count * b.moments.count != 0);
    if (const auto needs_downscale = has_distant_origins | (a.scale != b.scale); lane::any(needs_downscale))
        [[unlikely]]
      a = downscale(a, needs_downscale), b = downscale(b, needs_downscale);
    return {merge(a.moments, b.moments), a.scale};
  }

  template <class V>
  TENSOR_LANE detail::Pair<RealLanes<V>, V> finish(ScaledMoments<V> partial, std::int64_t count) const {
    const auto [dispersion, mean] = finish(partial.moments, count);
    const auto inverse = lane::select(partial.scale == 1, partial.scale, 1 / kDownscale);
    return {takes_sqrt ? dispersion * inverse : dispersion * inverse * inverse, lane::scale_by_real(mean, inverse)};
  }

 private:
  static constexpr double kMaxDeviation = 0x1p900, kDownscale = 0x1p-128;

  /// Changes the scale to kDownscale in the lanes of `mask`.
  template <class V>
  TENSOR_LANE static ScaledMoments<V> downscale(ScaledMoments<V> partial, typename V::mask_type mask) {
    const auto factor = lane::select(mask & (partial.scale == 1), RealLanes<V>(kDownscale), 1);
    const Moments<V> old = partial.moments;
    return {{old.count, lane::scale_by_real(old.origin, factor), lane::scale_by_real(old.sum, factor),
             old.squares.times(factor * factor)},
            partial.scale * factor};
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA
