// Reductions of Fixed values: `sum(x)` returns a scalar, and `sum<0>(x)` reduces one dimension.
#pragma once

#include <type_traits>

#include "tensor/fixed/pointwise.hpp"
#include "tensor/ops/reduction/reducers.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// The dimension argument that selects all dimensions.
inline constexpr int kAllDimensions = kMaxRank;

/// Applies the pointwise `Op` to scalars or to Fixed values.
template <class Op, class X, class... A>
TENSOR_FIXED auto apply_op(const X& x, const A&... others) {
  if constexpr (FixedLike<X>)
    return apply_fixed_pointwise<Op>(x, others...);
  else
    return apply_fixed_pointwise<Op>(Fixed<X, 1>(x), others...).rows[0];
}

template <class To, class X>
TENSOR_FIXED auto cast_value(const X& x) {
  if constexpr (FixedLike<X>)
    return cast_fixed<To>(x);
  else
    return cast_fixed<To>(Fixed<X, 1>(x)).rows[0];
}

template <class Op, int Count, class Row>
TENSOR_FIXED Row fold_pairwise(const Row* rows) {
  if constexpr (Count == 1)
    return *rows;
  else
    return apply_op<Op>(fold_pairwise<Op, (Count + 1) / 2>(rows), fold_pairwise<Op, Count / 2>(rows + (Count + 1) / 2));
}

template <class Op, int ReducedDim, class X>
TENSOR_FIXED auto fold_along(const X& x) {
  static_assert(ReducedDim == kAllDimensions || (-X::kRank <= ReducedDim && ReducedDim < X::kRank),
                "tensor: this Fixed has no such dimension.");
  if constexpr (ReducedDim < 0) {
    return fold_along<Op, ReducedDim + X::kRank>(x);
  } else if constexpr (ReducedDim == 0 || X::kRank == 1) {
    return fold_pairwise<Op, X::kRows>(x.rows);
  } else if constexpr (ReducedDim == kAllDimensions) {
    return fold_along<Op, ReducedDim>(fold_along<Op, 0>(x));
  } else {
    using Row = decltype(fold_along<Op, ReducedDim - 1>(x.rows[0]));
    auto result = []<int... Size>(FixedSizes<Size...>) {
      return Fixed<typename X::value_type, X::kRows, Size...>{};
    }(typename SizesOfArgument<Row>::type());
    for (int i = 0; i < X::kRows; ++i) result.rows[i] = fold_along<Op, ReducedDim - 1>(x.rows[i]);
    return result;
  }
}

template <class Reduction, class X>
struct FixedReduction {
  static_assert(Reduction::description.accepts.contains(X::scalar_type()), TENSOR_UNSUPPORTED_DTYPE(the reduction));
  using type = tensor::TypeOf<Reduction::description.result_type(X::scalar_type())>;
};

/// `Step` is the pointwise op that merges two partial results.
template <class Reduction, class Step, int ReducedDim, class X>
TENSOR_FIXED auto reduce_fixed(const X& x) {
  using T = typename FixedReduction<Reduction, X>::type;
  const auto total = fold_along<Step, ReducedDim>(cast_fixed<MathType<T>>(x));
  if constexpr (!std::is_same_v<Reduction, ops::Mean>)
    return cast_value<T>(total);
  else
    return cast_value<T>(apply_op<ops::Div>(total, ReducedDim == kAllDimensions ? X::kCount : X::size(ReducedDim)));
}

/// Returns the flat index of the extremum by `Compare`. NaN propagates. Ties return the lowest index.
template <class Compare, class X>
TENSOR_FIXED std::int64_t find_extremum_index(const X& x) {
  int best = 0;
  for (int i = 1; i < X::kCount && !apply_op<ops::IsNan>(x.flat(best)); ++i) {
    if (apply_op<Compare>(x.flat(i), x.flat(best)) || apply_op<ops::IsNan>(x.flat(i))) best = i;
  }
  return best;
}

/// The smallest sum of squares that has no precision loss from underflow.
template <class T>
inline constexpr T kMinAccurateSquare = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();

}  // namespace detail::inline TENSOR_ISA

/// OP(name, the reduction, the pointwise op that it repeats)
#define TENSOR_FIXED_REDUCTIONS(OP) \
  OP(sum, Sum, Add)                 \
  OP(mean, Mean, Add)               \
  OP(prod, Prod, Mul)               \
  OP(amax, Amax, Maximum)           \
  OP(amin, Amin, Minimum)           \
  OP(max, Amax, Maximum)            \
  OP(min, Amin, Minimum)            \
  OP(all, All, LogicalAnd)          \
  OP(any, Any, LogicalOr)

inline namespace TENSOR_ISA {

#define TENSOR_FIXED_REDUCTION(name, Reduction, Step)                          \
  template <int ReducedDim = detail::kAllDimensions, FixedLike X>              \
  TENSOR_FIXED auto name(const X& input) {                                     \
    return detail::reduce_fixed<ops::Reduction, ops::Step, ReducedDim>(input); \
  }
TENSOR_FIXED_REDUCTIONS(TENSOR_FIXED_REDUCTION)
#undef TENSOR_FIXED_REDUCTION

template <FixedLike X>
TENSOR_FIXED std::int64_t argmax(const X& input) {
  return detail::find_extremum_index<ops::Gt>(input);
}

template <FixedLike X>
TENSOR_FIXED std::int64_t argmin(const X& input) {
  return detail::find_extremum_index<ops::Lt>(input);
}

/// The Euclidean norm of all the elements. It overflows or underflows only if its result does.
template <FixedLike X>
TENSOR_FIXED auto norm(const X& input) {
  using namespace detail;
  using Real = RealOf<typename FixedReduction<ops::Mean, X>::type>;
  using Wide = MathType<Real>;
  const auto magnitudes = abs(cast_fixed<MathType<typename X::value_type>>(input));
  const Wide squares = sum(square(magnitudes));
  if (squares >= kMinAccurateSquare<Wide> && apply_op<ops::IsFinite>(squares))
    return cast_value<Real>(apply_op<ops::Sqrt>(squares));
  return cast_value<Real>(fold_along<ops::Hypot, kAllDimensions>(magnitudes));
}

template <FixedLike A, FixedLike B>
TENSOR_FIXED bool equal(const A& input, const B& other) {
  if constexpr (std::is_same_v<typename A::shape_type, typename B::shape_type>) {
    for (int i = 0; i < A::kCount; ++i) {
      if (!eq(Fixed<typename A::value_type, 1>(input.flat(i)), Fixed<typename B::value_type, 1>(other.flat(i))).rows[0])
        return false;
    }
  }
  return std::is_same_v<typename A::shape_type, typename B::shape_type>;
}

template <FixedLike A, FixedLike B>
TENSOR_FIXED bool allclose(const A& input, const B& other, double rtol = 1e-5, double atol = 1e-8) {
  return all(isclose(input, other, rtol, atol));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
