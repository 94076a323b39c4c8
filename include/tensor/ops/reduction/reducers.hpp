// The reducer structs. expr/reduction.hpp documents their members.
#pragma once

#include <cstdint>
#include <limits>

#include "tensor/expr/extremum.hpp"
#include "tensor/lane/math/exponent.hpp"

namespace tensor::ops::inline TENSOR_ISA {

template <class V>
using RealLanes = lane::Vec<typename V::value_type, V::size>;

/// Counts the nonzero elements. The counters are bytes, which cannot overflow within a block.
struct CountNonzero : detail::Reducer {
  static constexpr Description description{.name = "count_nonzero", .arguments = kReductionArguments};

  template <class V>
  struct Count {
    V count;
    TENSOR_MEMBERS(count)
  };
  template <class V>
  TENSOR_LANE static Count<V> start() {
    return {V(0)};
  }
  template <class V>
  TENSOR_LANE static Count<V> step(Count<V> partial, V x) {
    return {partial.count + x};
  }
  template <class V>
  TENSOR_LANE static Count<V> merge(Count<V> a, Count<V> b) {
    return step(a, b.count);
  }
  template <class V>
  TENSOR_LANE static V finish(Count<V> partial, std::int64_t /*count*/) {
    return partial.count;
  }
};

/// The sum. Half types accumulate in float and integers in int64.
struct Sum : detail::Reducer {
  static constexpr Description description{
      .name = "sum", .arguments = kReductionArguments, .promotion = Promotion::ToInt64};
  using OfBools = CountNonzero;
  // A sum of bytes that is itself a bool would wrap at 256.
  template <class T>
  using Accumulated = std::conditional_t<detail::kIsBool<T>, std::int64_t, detail::MathType<T>>;

  template <class V>
  TENSOR_LANE static V start() {
    return V(0);
  }
  template <class V>
  TENSOR_LANE static V step(V partial, V x) {
    return partial + x;
  }
  template <class V>
  TENSOR_LANE static V merge(V a, V b) {
    return a + b;
  }
};

/// The mean, which is NaN over no elements.
struct Mean : Sum {
  static constexpr Description description{.name = "mean", .arguments = kReductionArguments, .accepts = kInexactTypes};

  template <class V>
  TENSOR_LANE static V finish(V partial, std::int64_t count) {
    return divide_by_count(partial, count);
  }

  template <class V, class Count>
  TENSOR_LANE static V divide_by_count(V sum, Count count) {
    if constexpr (lane::kIsComplex<V>)
      return {sum.real / count, sum.imag / count};
    else
      return sum / count;
  }
};

/// The sum of the elements that are not NaN.
struct NanSum : Sum {
  static constexpr Description description{
      .name = "nansum", .arguments = kReductionArguments, .promotion = Promotion::ToInt64, .cost = 2};

  template <class V>
  TENSOR_LANE static V step(V partial, V x) {
    return partial + lane::select(lane::isnan(x), V(0), x);
  }
};

/// The mean of the elements that are not NaN.
struct NanMean : detail::Reducer {
  static constexpr Description description{
      .name = "nanmean", .arguments = kReductionArguments, .accepts = kInexactTypes, .cost = 3};

  template <class V>
  struct SumAndCount {
    V sum;
    lane::Vec<typename V::value_type, V::size> count;
    TENSOR_MEMBERS(sum, count)
  };
  template <class V>
  TENSOR_LANE static SumAndCount<V> start() {
    return {V(0), 0};
  }
  template <class V>
  TENSOR_LANE static SumAndCount<V> step(SumAndCount<V> partial, V x) {
    return {NanSum::step(partial.sum, x), lane::select(lane::isnan(x), partial.count, partial.count + 1)};
  }
  template <class V>
  TENSOR_LANE static SumAndCount<V> merge(SumAndCount<V> a, SumAndCount<V> b) {
    return {a.sum + b.sum, a.count + b.count};
  }
  template <class V>
  TENSOR_LANE static V finish(SumAndCount<V> partial, std::int64_t /*count*/) {
    return Mean::divide_by_count(partial.sum, partial.count);
  }
};

/// The product. Floats accumulate in double, since rounding errors add up in any evaluation order. They carry a
/// separate exponent, since one accumulator may get all the large factors and another all the small ones.
struct Prod : detail::Reducer {
  static constexpr Description description{
      .name = "prod", .arguments = kReductionArguments, .promotion = Promotion::ToInt64, .cost = 3};
  template <class T>
  using Accumulated = detail::Widened<T>;

  /// Represents mantissa * 2^exponent.
  template <class V>
  struct ScaledProduct {
    V mantissa;
    RealLanes<V> exponent;
    TENSOR_MEMBERS(mantissa, exponent)
  };

  template <class V>
  TENSOR_LANE static auto start() {
    if constexpr (std::is_integral_v<typename V::value_type>)
      return V(1);
    else
      return ScaledProduct<V>{V(1), 0};
  }
  template <class V>
  TENSOR_LANE static V step(V partial, V x) {
    return partial * x;
  }
  template <class V>
  TENSOR_LANE static ScaledProduct<V> step(ScaledProduct<V> partial, V x) {
    const V product = partial.mantissa * x;
    // The wrapping sum maps magnitudes in [2^-511, 2^513) to the lowest quarter of int64, so one comparison suffices.
    const auto bits = lane::bit_cast<std::int64_t>(lane::sum_abs_parts(product));
    const auto is_extreme = bits + (std::int64_t{3} << 61) >= -(std::int64_t{1} << 62);
    if (!lane::any(is_extreme)) [[likely]]
      return {product, partial.exponent};
    const auto needs_rescaling = typename V::mask_type(is_extreme) & (partial.mantissa != 0);
    if (!lane::any(needs_rescaling)) return {product, partial.exponent};
    const ScaledProduct<V> a = split_exponent(partial.mantissa), b = split_exponent(x);
    return {lane::select(needs_rescaling, a.mantissa * b.mantissa, product),
            partial.exponent + lane::select(needs_rescaling, a.exponent + b.exponent, 0)};
  }
  template <class V>
  TENSOR_LANE static V merge(V a, V b) {
    return a * b;
  }
  template <class V>
  TENSOR_LANE static ScaledProduct<V> merge(ScaledProduct<V> a, ScaledProduct<V> b) {
    return step(ScaledProduct<V>{a.mantissa, a.exponent + b.exponent}, b.mantissa);
  }
  using Reducer::finish;
  template <class V>
  TENSOR_LANE static V finish(ScaledProduct<V> partial, std::int64_t /*count*/) {
    if constexpr (lane::kIsComplex<V>)
      return {lane::ldexp(partial.mantissa.real, partial.exponent),
              lane::ldexp(partial.mantissa.imag, partial.exponent)};
    else
      return lane::ldexp(partial.mantissa, partial.exponent);
  }

 private:
  /// Returns `x` with a mantissa in [2^-474, 2^424], unless it is 0 or not finite.
  template <class V>
  TENSOR_LANE static ScaledProduct<V> split_exponent(V x) {
    using Real = RealLanes<V>;
    const Real magnitude = lane::sum_abs_parts(x);
    const Real exponent = lane::select(magnitude > 0x1p300, 600, lane::select(magnitude < 0x1p-300, Real(-600), 0));
    return {lane::scale_by_real(x, lane::approx::power_of_two(-exponent)), exponent};
  }
};

/// The maximum. NaN propagates.
struct Amax : Extremum<true> {
  static constexpr Description description{
      .name = "amax", .arguments = kReductionArguments, .accepts = kRealTypes, .cost = 2};
};

/// The minimum. NaN propagates.
struct Amin : Extremum<false> {
  static constexpr Description description{
      .name = "amin", .arguments = kReductionArguments, .accepts = kRealTypes, .cost = 2};
};

/// Whether any element is true.
struct Any : Extremum<true> {
  static constexpr Description description{.name = "any", .arguments = kReductionArguments};
  static constexpr bool requires_nonempty_input = false;
};

/// The minimum and the maximum.
struct AminMax : detail::Reducer {
  static constexpr Description description{
      .name = "aminmax", .arguments = kReductionArguments, .accepts = kRealTypes, .cost = 4};
  static constexpr bool is_order_independent = true;
  static constexpr bool requires_nonempty_input = true;

  template <class V>
  struct Range {
    V low, high;
    TENSOR_MEMBERS(low, high)
  };
  template <class V>
  TENSOR_LANE static Range<V> start() {
    return {Amin::start<V>(), Amax::start<V>()};
  }
  template <class V>
  TENSOR_LANE static Range<V> step(Range<V> partial, V x) {
    return merge(partial, {x, x});
  }
  template <class V>
  TENSOR_LANE static Range<V> merge(Range<V> a, Range<V> b) {
    return {lane::minimum(a.low, b.low), lane::maximum(a.high, b.high)};
  }
  template <class V>
  TENSOR_LANE static detail::Pair<V, V> finish(Range<V> partial, std::int64_t /*count*/) {
    return {partial.low, partial.high};
  }
};

/// The index and value of the maximum (if `Largest`) or minimum. NaN propagates. Ties return the highest index if
/// `PrefersLast`, and otherwise the lowest.
template <bool Largest, bool PrefersLast>
struct ArgExtremum : detail::Reducer {
  static constexpr bool requires_nonempty_input = true;
  static constexpr bool uses_offsets = true;
  // The indices limit the lane count, so narrower values would not be faster.
  template <class T>
  using Accumulated = std::conditional_t<sizeof(T) < 4 && !detail::kIsFloating<T>, std::int32_t, detail::MathType<T>>;

  template <class V, class Index = std::int64_t>
  struct ValueIndexPair {
    V value;
    lane::Vec<Index, V::size> index;
    TENSOR_MEMBERS(value, index)
  };
  template <class V>
  TENSOR_LANE static ValueIndexPair<V> start() {
    return {Extremum<Largest>::template start<V>(), 0};
  }
  /// Within a block, an index needs no more bits than a value. Scans, which set `PrefersLast`, do not use this.
  template <class V>
    requires(!PrefersLast)
  TENSOR_LANE static ValueIndexPair<V, typename lane::SignedLike<V>::value_type> start_block() {
    return {Extremum<Largest>::template start<V>(), 0};
  }
  template <class V, class Index>
  TENSOR_LANE static ValueIndexPair<V, Index> step(ValueIndexPair<V, Index> partial, V x, std::int64_t offset) {
    if constexpr (PrefersLast)
      return select_pair<ValueIndexPair<V, Index>>(is_at_least_as_extreme(x, partial.value), {x, offset}, partial);
    else
      return select_pair<ValueIndexPair<V, Index>>(is_at_least_as_extreme(partial.value, x), partial, {x, offset});
  }
  template <class V, class Offset>
  TENSOR_LANE static ValueIndexPair<V> merge(ValueIndexPair<V> a, ValueIndexPair<V> b, Offset offset) {
    b.index += offset;
    if constexpr (PrefersLast)
      return select_pair(is_at_least_as_extreme(b.value, a.value), b, a);
    else  // A reduction's accumulators are interleaved, so either may hold the lower index.
      return select_pair(is_at_least_as_extreme(a.value, b.value) &
                             !(typename V::mask_type(b.index < a.index) & is_at_least_as_extreme(b.value, a.value)),
                         a, b);
  }
  template <class V>
  TENSOR_LANE static auto finish(ValueIndexPair<V> partial, std::int64_t /*count*/) {
    return detail::Pair<decltype(partial.index), V>{partial.index, partial.value};
  }

 private:
  /// Returns whether `a` is NaN or at least as extreme as `b`.
  template <class V>
  TENSOR_LANE static auto is_at_least_as_extreme(V a, V b) {
    return (Largest ? a >= b : a <= b) | lane::isnan(a);
  }
  template <class W, class M>
  TENSOR_LANE static W select_pair(M selects_a, W a, W b) {
    return {lane::select(selects_a, a.value, b.value), lane::select(selects_a, a.index, b.index)};
  }
};

struct Argmax : ArgExtremum<true, false> {
  static constexpr Description description{
      .name = "argmax", .arguments = kReductionArguments, .accepts = kRealTypes, .cost = 5};
};

struct Argmin : ArgExtremum<false, false> {
  static constexpr Description description{
      .name = "argmin", .arguments = kReductionArguments, .accepts = kRealTypes, .cost = 5};
};

}  // namespace tensor::ops::inline TENSOR_ISA
