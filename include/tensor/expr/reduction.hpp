// The interface of a reduction or scan. On lanes V of its accumulator type, it has
//   P start<V>()                   the identity
//   P step(P partial, V element)
//   P merge(P earlier, P later)
//   R finish(P partial, int64 count)
// P is V itself, or a struct of lanes that lists them in TENSOR_MEMBERS.
// R is lanes, or a Pair of them. A reduction may also have `start_block<V>()`, a narrower P for the CPU's steps, whose
// offsets are small.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensor/expr/description.hpp"
#include "tensor/lane/element.hpp"

/// Lets an engine visit the members of a compound partial.
#define TENSOR_MEMBERS(...)                                                                   \
  template <class F>                                                                          \
  TENSOR_INLINE void for_each(const F& f) {                                                   \
    [&](auto&... members) __attribute__((always_inline)) { (f(members), ...); }(__VA_ARGS__); \
  }

namespace tensor::detail::inline TENSOR_ISA {

/// Defaults for the optional members of a reduction.
struct Reducer {
  /// The result is bitwise identical for every evaluation order.
  static constexpr bool is_order_independent = false;
  /// An empty input is an error.
  static constexpr bool requires_nonempty_input = false;
  /// `step` and `merge` accept a last argument: the offset of the element, or of the later partial's first element,
  /// from the first element of the (earlier) partial.
  static constexpr bool uses_offsets = false;

  /// The type to which elements of type T are converted for `step`.
  template <class T>
  using Accumulated = std::conditional_t<kIsBool<T>, std::uint8_t, MathType<T>>;

  template <class V>
  TENSOR_LANE static V finish(V partial, std::int64_t /*count*/) {
    return partial;
  }
};

/// The 64-bit type, or complex type with 64-bit parts, that can represent every value of T.
template <class T>
using Widened = std::conditional_t<
    kIsComplex<T>, std::complex<double>,
    std::conditional_t<kIsFloating<T>, double, std::conditional_t<std::is_same_v<T, std::uint64_t>, T, std::int64_t>>>;

template <class First, class Second>
struct Pair {
  First first;
  Second second;
};

template <int ResultIndex, class V>
TENSOR_LANE auto get_reduction_result(V results) {
  if constexpr (!requires { results.second; })
    return results;
  else if constexpr (ResultIndex == 0)
    return results.first;
  else
    return results.second;
}

template <class Reduction, class Partial, class V>
TENSOR_LANE Partial invoke_step(const Reduction& reduction, Partial partial, V element,
                                [[maybe_unused]] std::int64_t offset) {
  if constexpr (Reduction::uses_offsets)
    return reduction.step(partial, element, offset);
  else
    return reduction.step(partial, element);
}

/// `offset` is a scalar or a vector.
template <class Reduction, class Partial, class Offset>
TENSOR_LANE Partial invoke_merge(const Reduction& reduction, Partial earlier, Partial later,
                                 [[maybe_unused]] Offset offset) {
  if constexpr (Reduction::uses_offsets)
    return reduction.merge(earlier, later, offset);
  else
    return reduction.merge(earlier, later);
}

}  // namespace tensor::detail::inline TENSOR_ISA
