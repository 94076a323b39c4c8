// User-defined fused elementwise ops.
#pragma once

#include <complex>
#include <type_traits>
#include <utility>

#include "tensor/dispatch/pointwise.hpp"
#include "tensor/lane/math.hpp"
#include "tensor/lane/special.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class Function, bool MayThrow = false>
struct UserOp {
  // The cost is an estimate, high enough that an expensive function is parallelized at moderate sizes.
  static constexpr Description description =
      Description{.name = "elementwise", .arguments = {}, .scalars = Scalars::Arithmetic, .cost = 12};
  static constexpr bool may_throw = MayThrow;
  Function function;

  template <class... V>
  TENSOR_LANE auto apply(V... values) const {
    return function(values...);
  }
};

/// The type that an op's body receives for one element of type T.
template <class T, class /*argument*/ = void>
using SingleLane = std::conditional_t<kIsBool<T>, lane::Vec<lane::BoolCarrier<1>, 1>, lane::Lanes<T, 1>>;

/// Returns the result dtype of a function that returns lanes V for elements of type T.
template <class V, class T>
constexpr ScalarType deduce_result_type() {
  if constexpr (std::is_same_v<V, SingleLane<T>>)
    return scalar_type_of<T>;
  else if constexpr (lane::kIsMask<V>)
    return ScalarType::Bool;
  else if constexpr (lane::kIsComplex<V>)
    return scalar_type_of<std::complex<typename V::value_type>>;
  else if constexpr (lane::kIsVec<V>)
    return scalar_type_of<typename V::value_type>;
  else
    static_assert(kNever<V>,
                  "tensor: the function passed to elementwise must return lanes, such as decltype(x)(1), or a mask.");
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Applies `function` to each element of the arguments, lazily and fused with the ops around it. The arguments are
/// broadcast, promoted to one type and passed as `lane::Vec`s of any width, so the function must be generic and use
/// `lane::select` instead of branches. It is copied: capture by value. On CUDA it must be a host/device functor.
template <class Function, class... A>
  requires detail::PointwiseArguments<A...>
TENSOR_INLINE auto elementwise(Function function, A&&... arguments) {
  static_assert(std::is_trivially_copyable_v<Function>,
                "tensor: the function passed to elementwise may capture only numbers; pass tensors as arguments.");
  using Call = detail::SignatureOf<detail::UserOp<Function>, A...>;
  using T = typename Call::computed;
  using Op = detail::UserOp<Function, Call::on_cpu && !noexcept(function(std::declval<detail::SingleLane<T, A>>()...))>;
  using Returned = decltype(function(detail::SingleLane<T, A>()...));
  return detail::pointwise<TypeOf<detail::deduce_result_type<Returned, T>()>>(
      Op{function}, std::make_integer_sequence<int, sizeof...(A)>(), std::forward<A>(arguments)...);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
