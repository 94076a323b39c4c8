// The per-element computation of an expression, as a trivially copyable tree whose only data is its scalars.
//
// Tensors are not in the tree: its leaves are numbered from left to right, and an engine passes a `source` with
//   static constexpr int lanes;               the number of elements that are evaluated together
//   Lanes<T, lanes> load<T, Leaf>() const;    those elements of a leaf
//   std::int64_t position() const;            the index of the first element, for kernels that have no leaves
// The same tree runs in a CPU loop and as the argument of a CUDA kernel.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/expr/description.hpp"
#include "tensor/lane/memory.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The properties of a tree that an engine needs, accumulated over its nodes.
struct Traits {
  int leaf_count = 0;
  int cost = 0;
  /// Bit sets of the sizes of the leaves' elements and of the lane types. Each size is a power of two.
  unsigned leaf_sizes = 0;
  unsigned lane_sizes = 0;
  /// The tree calls a user function that is not noexcept, so evaluation may stop partway.
  bool may_throw = false;

  constexpr Traits operator+(Traits other) const {
    return {leaf_count + other.leaf_count, cost + other.cost, leaf_sizes | other.leaf_sizes,
            lane_sizes | other.lane_sizes, may_throw || other.may_throw};
  }
};

/// Bool does not affect the lane count: it is a mask with the width of the numeric lanes.
template <class T>
inline constexpr unsigned kLaneSize = kIsBool<T> ? 0 : sizeof(MathType<RealOf<T>>);

template <class T>
struct Leaf {
  using value_type = T;
  static constexpr Traits traits{1, 2, sizeof(T), kLaneSize<T>};
  static constexpr bool is_rounded = true;

  template <int First, class Source>
  TENSOR_NODE auto evaluate(const Source& source) const {
    return source.template load<T, First>();
  }
};

/// The kernel that copies elements of type T bitwise. All types of one size share it.
template <class T>
using CopyKernel = Leaf<std::conditional_t<sizeof(T) <= 8, UnsignedOfSize<sizeof(T)>, T>>;

/// A scalar of type T. In an op on a half type, T may be float.
template <class T>
struct Constant {
  using value_type = T;
  static constexpr Traits traits{0, 0, 0, kLaneSize<T>};
  static constexpr bool is_rounded = true;
  MathType<T> value;

  static Constant from_scalar(T number) { return {number}; }
  template <int First, class Source>
  TENSOR_NODE auto evaluate(const Source& /*source*/) const {
    return lane::Lanes<T, Source::lanes>(value);
  }
};

template <class T>
struct Constant<std::complex<T>> {
  using value_type = std::complex<T>;
  static constexpr Traits traits{0, 0, 0, sizeof(T)};
  static constexpr bool is_rounded = true;
  T real, imag;

  static Constant from_scalar(value_type number) { return {number.real(), number.imag()}; }
  template <int First, class Source>
  TENSOR_NODE auto evaluate(const Source& /*source*/) const {
    return lane::Lanes<value_type, Source::lanes>(real, imag);
  }
};

/// The index of each element of a one-dimensional result.
struct Position {
  using value_type = std::int64_t;
  static constexpr Traits traits{0, 1, 0, sizeof(std::int64_t)};
  static constexpr bool is_rounded = true;

  template <int First, class Source>
  TENSOR_NODE auto evaluate(const Source& source) const {
    return lane::iota<Source::lanes>() + source.position();
  }
};

/// A count, flag or choice. It is the same for all elements, so an op may branch or loop on it.
struct Setting {
  static constexpr Traits traits{};
  static constexpr bool is_rounded = true;
  int value;

  template <int First, class Source>
  TENSOR_NODE int evaluate(const Source& /*source*/) const {
    return value;
  }
};

/// An omitted optional argument.
struct Omitted {
  static constexpr Traits traits{};
};

/// Evaluates `node` as an operand of its parent. Half types are rounded here and not by the node, so that the root's
/// result is rounded only once, by the store.
template <int First, class Node, class Source>
TENSOR_NODE auto evaluate_operand(const Node& node, const Source& source) {
  if constexpr (std::is_same_v<Node, Omitted>)
    return Absent();
  else if constexpr (Node::is_rounded)
    return node.template evaluate<First>(source);
  else
    return lane::round_to<typename Node::value_type>(node.template evaluate<First>(source));
}

template <class To, class Child>
struct Cast {
  using value_type = To;
  static constexpr Traits traits = Child::traits + Traits{0, 1, 0, kLaneSize<To>};
  static constexpr bool is_rounded = !kIsReducedFloat<To>;
  Child child;

  template <int First, class Source>
  TENSOR_NODE auto evaluate(const Source& source) const {
    return lane::cast<To>(evaluate_operand<First>(child, source));
  }
};

/// Returns `node` wrapped in a Cast, or unchanged if its type is already To.
template <class To, class Node>
TENSOR_INLINE auto make_cast_node(const Node& node) {
  if constexpr (std::is_same_v<typename Node::value_type, To>)
    return node;
  else
    return Cast<To, Node>{node};
}

template <int I, class Child>
struct Slot {
  Child child;
};

template <class... Children>
constexpr int count_leaves_before(int child_index) {
  int count = 0;
  int i = 0;
  ((count += i++ < child_index ? Children::traits.leaf_count : 0), ...);
  return count;
}

/// Returns the cost of an op with result type T. Functions of doubles use longer polynomials, and complex functions
/// call several real ones.
template <class T>
constexpr int scale_cost_for_type(int float_cost) {
  return float_cost * (kIsComplex<T> ? 5 : float_cost > 8 && sizeof(T) == 8 ? 2 : 1);
}

/// Applies `Op` to its children, with result type T. Ops compute on numbers, so a bool operand is passed as 0 or 1
/// unless its role requires a mask.
template <class Op, class T, class Indices, class... Children>
struct Apply;

template <class Op, class T, int... I, class... Children>
struct Apply<Op, T, std::integer_sequence<int, I...>, Children...> : Slot<I, Children>... {
  using value_type = T;
  static constexpr Traits traits =
      (Children::traits + ... +
       Traits{0, scale_cost_for_type<T>(Op::description.cost), 0, kLaneSize<T>, requires { requires Op::may_throw; }});
  static constexpr bool is_rounded = !kIsReducedFloat<T> || Op::description.is_exact;
  Op op;

  template <int First, class Source>
  TENSOR_NODE auto evaluate(const Source& source) const {
    return lane::cast<T>(
        call(convert_argument<I>(evaluate_operand<First + kLeavesBefore<I>>(Slot<I, Children>::child, source))...));
  }

  template <int P>
  static constexpr int kLeavesBefore = count_leaves_before<Children...>(P);

  template <class... V>
  TENSOR_NODE auto call(V... values) const {
    if constexpr (Op::description.takes_dtype)
      return op.apply(Dtype<T>(), values...);
    else
      return op.apply(values...);
  }

 private:
  template <int P>
  static constexpr bool kTakesMask = is_mask_role(Op::description.arguments[P].role);

  template <int P, class V>
  TENSOR_NODE static auto convert_argument(V value) {
    if constexpr (lane::kIsMask<V> && !kTakesMask<P>)
      return lane::cast<lane::BoolCarrier<V::size>>(value);
    else
      return value;
  }
};

template <class T, class Op, class... Children>
TENSOR_INLINE auto make_apply_node(const Op& op, const Children&... children) {
  return Apply<Op, T, std::make_integer_sequence<int, sizeof...(Children)>, Children...>{{children}..., op};
}

}  // namespace tensor::detail::inline TENSOR_ISA
