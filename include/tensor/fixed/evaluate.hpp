// Evaluates a pointwise op's `apply` on Fixed values, in SIMD lanes.
#pragma once

#include <type_traits>
#include <utility>

#include "tensor/fixed/fixed.hpp"
#include "tensor/ops/pointwise/functions.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class T, int... Size>
struct ArgumentTraits<Fixed<T, Size...>> {
  static constexpr PromotionOperand promoted{scalar_type_of<T>, false};
  static constexpr int leaves = 1;
  using backend = void;
};

/// Returns the shape that the arguments broadcast to.
template <class Sizes>
TENSOR_FIXED Sizes broadcast_sizes(Sizes sizes) {
  return sizes;
}
template <int... A, int... B, class... Rest>
TENSOR_FIXED auto broadcast_sizes(FixedSizes<A...> a, FixedSizes<B...> b, Rest... rest) {
  if constexpr (sizeof...(A) < sizeof...(B)) {
    return broadcast_sizes(FixedSizes<1, A...>(), b, rest...);
  } else if constexpr (sizeof...(A) > sizeof...(B)) {
    return broadcast_sizes(b, a, rest...);
  } else {
    static_assert(((A == B || A == 1 || B == 1) && ...), "tensor: the shapes of these Fixed values do not broadcast.");
    return broadcast_sizes(FixedSizes<(A == 1 ? B : A)...>(), rest...);
  }
}

template <class A>
struct SizesOfArgument {
  using type = FixedSizes<>;
  static constexpr int rank = 0;
};
template <FixedLike A>
struct SizesOfArgument<A> {
  using type = typename A::shape_type;
  static constexpr int rank = A::kRank;
};

/// Returns `x` broadcast to the shape of `To`.
template <class To, class X>
TENSOR_FIXED To broadcast_fixed(const X& x) {
  if constexpr (std::is_same_v<To, X>) {
    return x;
  } else {
    To result;
    for (int i = 0; i < To::kRows; ++i) {
      if constexpr (SizesOfArgument<X>::rank == To::kRank)
        result.rows[i] = broadcast_fixed<typename To::row_type>(x.rows[X::kRows == 1 ? 0 : i]);
      else
        result.rows[i] = broadcast_fixed<typename To::row_type>(x);
    }
    return result;
  }
}

/// Returns a Fixed `argument` broadcast to `Sizes`, and any other argument unchanged.
template <class Sizes, class A>
TENSOR_FIXED decltype(auto) broadcast_argument(const A& argument) {
  if constexpr (FixedLike<A> && !std::is_same_v<typename SizesOfArgument<A>::type, Sizes>)
    return broadcast_fixed<FixedOf<typename A::value_type, Sizes>>(argument);
  else
    return (argument);
}

/// The source for a kernel whose leaves hold their own pointers: `N` lanes from element index `first`.
template <int N>
struct FixedSource {
  static constexpr int lanes = N;
  int first;
};

template <class T>
struct FixedLeaf : Leaf<Canonical<T>> {
  const T* elements;

  template <int First, class Source>
  TENSOR_NODE auto evaluate(const Source& source) const {
    return lane::load<Canonical<T>, Source::lanes>(elements + source.first);
  }
};

// Constant copies of the description's fields, since device code cannot read the description, which is host data.
template <class Op>
inline constexpr int kArgumentCount = Op::description.arguments.size();
template <class Op, int ArgumentIndex>
inline constexpr Role kRole = Op::description.arguments[ArgumentIndex].role;

template <class Op, int ArgumentIndex>
inline constexpr double kDefault = Op::description.arguments[ArgumentIndex].default_value;
template <class Op, int ArgumentIndex>
inline constexpr bool kIsMaskArgument = is_mask_role(kRole<Op, ArgumentIndex>);
template <class A>
inline constexpr bool kIsDefaulted = kIsAbsent<A> || kIsNullopt<A>;

/// Returns `value` as a constant node of type `StoredType`. It converts through lanes, since device code cannot
/// otherwise read a std::complex.
template <class StoredType, class Scalar>
TENSOR_LANE Constant<StoredType> make_fixed_constant(const Scalar& value) {
  const auto number = lane::round_to<StoredType>(lane::cast<StoredType>(lane::load<Canonical<Scalar>, 1>(&value)));
  if constexpr (kIsComplex<StoredType>)
    return {number.real.raw, number.imag.raw};
  else
    return {number.raw};
}

/// The Fixed counterpart of `make_argument_node`, which host code also calls to validate a scalar.
template <class Op, int ArgumentIndex, class T, class A>
TENSOR_LANE auto make_fixed_node([[maybe_unused]] const A& argument) {
  using Target = std::conditional_t<kIsMaskArgument<Op, ArgumentIndex>, bool, T>;
  if constexpr (FixedLike<A>) {
    static_assert(kRole<Op, ArgumentIndex> < Role::Parameter,
                  "tensor: this parameter of the op must be a scalar, not a tensor.");
    static_assert(kRole<Op, ArgumentIndex> != Role::Condition || kIsBool<typename A::value_type>,
                  "tensor: a condition or mask must have the dtype bool.");
    using Elements = FixedLeaf<typename A::value_type>;
    return Cast<Target, Elements>{Elements{{}, argument.data_ptr()}};
  } else {
    using Argument = std::conditional_t<kIsAbsent<A>, std::nullopt_t, A>;
    using Node = decltype(make_argument_node<Op, ArgumentIndex, T>(std::declval<const Argument&>()));
#ifndef __CUDA_ARCH__
    if constexpr (!kIsDefaulted<A> && (kIsInteger<T> || kRole<Op, ArgumentIndex> == Role::Value))
      make_argument_node<Op, ArgumentIndex, T>(argument);
#endif
    if constexpr (std::is_same_v<Node, Omitted>)
      return Omitted();
    else if constexpr (kIsDefaulted<A>)
      return make_fixed_node<Op, ArgumentIndex, T>(
          static_cast<std::conditional_t<std::is_same_v<Node, Setting>, int, double>>(kDefault<Op, ArgumentIndex>));
    else if constexpr (std::is_same_v<Node, Setting>)
      return Setting{static_cast<int>(argument)};
    else
      return make_fixed_constant<typename Node::value_type>(argument);
  }
}

template <class Kernel>
inline constexpr int kFixedLanes =
#ifdef TENSOR_SIMD
    choose_lane_count(Kernel::traits.lane_sizes);
#else
    1;
#endif

/// Evaluates full registers first, then halves the lane count for the tail. Below 4 elements, scalar code is faster.
template <int N, int First, class Kernel, class Out>
TENSOR_LANE void run_fixed(const Kernel& kernel, Out& out) {
  constexpr int kEnd = First + (Out::kCount - First) / N * N;
  TENSOR_UNROLL(4)
  for (int i = First; i < kEnd; i += N)
    lane::store<typename Kernel::value_type, N>(out.data_ptr() + i, kernel.template evaluate<0>(FixedSource<N>{i}));
  if constexpr (kEnd < Out::kCount) run_fixed<(N > 4 ? N / 2 : 1), kEnd>(kernel, out);
}

template <class Op, int ArgumentIndex, class A>
decltype(auto) to_fixed_check_argument(const A& argument) {
  if constexpr (kIsAbsent<A>)
    return to_check_argument<Op, ArgumentIndex>(std::nullopt);
  else
    return to_check_argument<Op, ArgumentIndex>(argument);
}

template <class Op, int ArgumentIndex, class T, class A>
TENSOR_LANE bool is_zero_divisor([[maybe_unused]] const A& argument) {
  bool is_zero = false;
  if constexpr (kIsInteger<T> && kRole<Op, ArgumentIndex> == Role::Divisor) {
    if constexpr (FixedLike<A>) {
      for (const auto element : argument) is_zero |= element == 0;
    } else {
      is_zero = static_cast<T>(argument) == 0;
    }
  }
  return is_zero;
}

template <class Op, class T, class Out, int... ArgumentIndex, class... A>
TENSOR_LANE __attribute__((flatten)) Out evaluate_fixed(FixedSizes<ArgumentIndex...> /*indices*/,
                                                        const A&... arguments) {
#ifndef __CUDA_ARCH__
  if constexpr (requires { Op::check(to_fixed_check_argument<Op, ArgumentIndex>(arguments)...); })
    Op::check(to_fixed_check_argument<Op, ArgumentIndex>(arguments)...);
#endif
  if ((is_zero_divisor<Op, ArgumentIndex, T>(arguments) || ...)) throw_or_trap("Fixed", "integer division by zero");
  using Kernel = Apply<Op, typename Out::value_type, FixedSizes<ArgumentIndex...>,
                       decltype(make_fixed_node<Op, ArgumentIndex, T>(arguments))...>;
  Out result;
  run_fixed<kFixedLanes<Kernel>, 0>(Kernel{{make_fixed_node<Op, ArgumentIndex, T>(arguments)}..., Op()}, result);
  return result;
}

/// Whether `Op::apply` also compiles for scalars of type T, as constant evaluation requires.
template <class Op, class T>
inline constexpr bool kIsConstantFoldable =
    std::is_arithmetic_v<T> && sizeof(T) >= 4 &&
    kIsOneOf<Op, ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Neg, ops::Square, ops::Reciprocal, ops::Eq, ops::Ne,
             ops::Lt, ops::Le, ops::Gt, ops::Ge>;

template <class T, class A>
TENSOR_FIXED auto get_element_as([[maybe_unused]] const A& argument, [[maybe_unused]] int i) {
  if constexpr (FixedLike<A>)
    return static_cast<T>(argument.flat(i));
  else if constexpr (kIsDefaulted<A>)
    return Absent();
  else
    return static_cast<T>(argument);
}

template <class Op, class... V>
TENSOR_FIXED auto apply_to_scalars(V... numbers) {
  return Op::apply(numbers...);
}
/// For an op with `alpha`, which uses a fused multiply-add on lanes.
template <class Op, class T>
TENSOR_FIXED auto apply_to_scalars(T x, T y, T alpha) {
  return Op::apply(x, y * alpha, Absent());
}

/// The compute type. An integer Fixed is compared exactly with a scalar, which may be outside the range of its dtype.
template <class Op, class... A>
struct FixedComputeType {
  using type = typename SignatureOf<Op, A...>::computed;
};
template <class Op, class A, class B>
  requires(Op::description.scalars == Scalars::Compared && FixedLike<A> != FixedLike<B> &&
           is_integral(ArgumentTraits<std::conditional_t<FixedLike<A>, A, B>>::promoted.type) && !kIsComplex<A> &&
           !kIsComplex<B>)
struct FixedComputeType<Op, A, B> {
  using type = std::conditional_t<
      kIsFloating<A> || kIsFloating<B>, double,
      std::conditional_t<SignatureOf<Op, A, B>::common == ScalarType::UInt64, std::uint64_t, std::int64_t>>;
};

template <class Op, class... A>
TENSOR_FIXED auto apply_fixed_pointwise(const A&... arguments) {
  using Call = SignatureOf<Op, A...>;
  static_assert(Call::accepted, TENSOR_UNSUPPORTED_DTYPE(the op_name));
  if constexpr (sizeof...(A) < kArgumentCount<Op>) {
    return apply_fixed_pointwise<Op>(arguments..., Absent());
  } else {
    using T = typename FixedComputeType<Op, A...>::type;
    using Sizes = decltype(broadcast_sizes(typename SizesOfArgument<A>::type()...));
    using Out = FixedOf<typename Call::result, Sizes>;
    if constexpr (kIsConstantFoldable<Op, T>) {
      if (__builtin_is_constant_evaluated()) {
        Out result;
        for (int i = 0; i < Out::kCount; ++i)
          result.flat(i) = apply_to_scalars<Op>(get_element_as<T>(broadcast_argument<Sizes>(arguments), i)...);
        return result;
      }
    }
    return evaluate_fixed<Op, T, Out>(std::make_integer_sequence<int, sizeof...(A)>(),
                                      broadcast_argument<Sizes>(arguments)...);
  }
}

/// Returns its operand, so that the kernel only casts.
struct Identity {
  static constexpr Description description{.name = "to"};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return x;
  }
};

template <class To, class X>
TENSOR_FIXED auto cast_fixed(const X& x) {
  using From = typename X::value_type;
  using Out = FixedOf<To, typename X::shape_type>;
  if constexpr (std::is_same_v<From, To>) {
    return x;
  } else if constexpr (std::is_arithmetic_v<From> && std::is_arithmetic_v<To> &&
                       !(kIsFloating<From> && kIsInteger<To>)) {
    Out result;
    for (int i = 0; i < X::kCount; ++i) result.flat(i) = static_cast<To>(x.flat(i));
    return result;
  } else {
    return evaluate_fixed<Identity, To, Out>(FixedSizes<0>(), x);
  }
}

template <class From, class To>
inline constexpr bool kCanCast = can_cast(scalar_type_of<From>, scalar_type_of<To>);

template <class Self, class X>
TENSOR_FIXED Self& assign_fixed(Self& self, const X& result) {
  static_assert(std::is_same_v<typename Self::shape_type, typename X::shape_type>,
                "tensor: the result's shape must equal the shape of the destination Fixed.");
  static_assert(kCanCast<typename X::value_type, typename Self::value_type>,
                "tensor: the result's dtype cannot be cast to the destination's in an in-place or out form.");
  return self = cast_fixed<typename Self::value_type>(result);
}

}  // namespace tensor::detail::inline TENSOR_ISA
