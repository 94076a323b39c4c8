// Kernels that differentiate a kernel in forward mode. They traverse its tree once, with a tangent for each value.
#pragma once

#include <type_traits>
#include <utility>

#include "tensor/core/tensor.hpp"
#include "tensor/expr/kernel.hpp"

#define TENSOR_NO_DERIVATIVE "tensor: this op has no derivative; apply it to unpack_dual(x).primal or detach(x)."

namespace tensor::detail::inline TENSOR_ISA {

/// Marks a subtree of a kernel that has a tangent.
struct WithTangent {
  static constexpr Description description{
      .name = "make_dual", .arguments = {"primal", "tangent"}, .accepts = kInexactTypes, .cost = 0, .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V primal, V /*tangent*/) {
    return primal;
  }
};

/// Marks input number `InputIndex` of `vjp`, whose tangent is the seed of the Differentiator.
template <int InputIndex>
struct Variable {
  static constexpr Description description =
      Description{.name = "vjp", .accepts = kInexactTypes, .cost = 0, .is_exact = true};
  template <class V>
  TENSOR_LANE static V apply(V x) {
    return x;
  }
};

/// True if the value of `Node` depends differentiably on a node whose op is `Mark`.
template <class Mark, class Node>
inline constexpr bool kDependsOn = false;
template <class Mark, class To, class Child>
inline constexpr bool kDependsOn<Mark, Cast<To, Child>> = kDependsOn<Mark, Child>;
template <class Mark, class Op, class T, class Indices, class... Children>
inline constexpr bool kDependsOn<Mark, Apply<Op, T, Indices, Children...>> =
    std::is_same_v<Mark, Op> || (Op::description.derivative != Derivative::Zero && (kDependsOn<Mark, Children> || ...));

/// A tangent that is 0 at compile time. It costs no instructions, and does not produce NaN with an infinite factor.
struct ZeroTangent {};

/// A value and its tangent.
template <class V, class TangentType>
struct Jet {
  V value;
  TangentType tangent;
};

template <class A, class B>
TENSOR_LANE auto add_tangents([[maybe_unused]] A a, [[maybe_unused]] B b) {
  if constexpr (std::is_same_v<A, ZeroTangent>)
    return b;
  else if constexpr (std::is_same_v<B, ZeroTangent>)
    return a;
  else
    return a + b;
}
template <class A, class B, class... Remaining>
TENSOR_LANE auto add_tangents(A a, B b, Remaining... remaining) {
  return add_tangents(add_tangents(a, b), remaining...);
}

// These are concepts because nvcc evaluates a requires-expression on a parameter pack as false.
template <class Op, int ArgumentIndex, class... V>
concept HasDerivative = requires { Op::template derivative<ArgumentIndex>(std::declval<V>()...); };
template <class Op, class... V>
concept HasScalarOperandDerivative = requires { Op::derivative_with_scalar_operands(std::declval<V>()...); };

/// Propagates the tangents of the `Mark` nodes to the root of a tree. The tangent of a `Variable` is `seed`.
template <class Mark, class Source, class Seed = ZeroTangent>
struct Differentiator {
  const Source& source;
  Seed seed;

  template <int First, class Node>
  TENSOR_NODE auto evaluate_jet(const Node& node) const {
    if constexpr (kDependsOn<Mark, Node>) {
      const auto [value, tangent] = evaluate_unrounded<First>(node);
      using T = typename Node::value_type;
      return Jet<std::remove_cvref_t<decltype(value)>, std::remove_cvref_t<decltype(tangent)>>{
          lane::round_to<T>(value), lane::round_to<T>(tangent)};
    } else {
      return Jet<decltype(evaluate_operand<First>(node, source)), ZeroTangent>{evaluate_operand<First>(node, source),
                                                                               {}};
    }
  }

 private:
  template <class T>
  using LaneVector = lane::Lanes<T, Source::lanes>;

  template <int First, class To, class Child>
  TENSOR_NODE Jet<LaneVector<To>, LaneVector<To>> evaluate_unrounded(const Cast<To, Child>& node) const {
    const auto child_jet = evaluate_jet<First>(node.child);
    return {lane::cast<To>(child_jet.value), lane::cast<To>(child_jet.tangent)};
  }

  template <int First, class Op, class T, int... ArgumentIndex, class... Children>
  TENSOR_NODE Jet<LaneVector<T>, LaneVector<T>> evaluate_unrounded(
      const Apply<Op, T, std::integer_sequence<int, ArgumentIndex...>, Children...>& node) const {
    using Node = std::remove_cvref_t<decltype(node)>;
    return apply_chain_rule<T, Op, ArgumentIndex...>(
        node, evaluate_jet<First + Node::template kLeavesBefore<ArgumentIndex>>(
                  static_cast<const Slot<ArgumentIndex, Children>&>(node).child)...);
  }

  template <class T, class Op, int... ArgumentIndex, class Node, class... Jets>
  TENSOR_NODE Jet<LaneVector<T>, LaneVector<T>> apply_chain_rule(const Node& node, Jets... jets) const {
    const LaneVector<T> result = lane::cast<T>(node.call(jets.value...));
    if constexpr (!std::is_same_v<Op, Mark>)
      return {
          result,
          add_tangents(
              ZeroTangent(),
              apply_partial_derivative<Op, ArgumentIndex, Node::traits.leaf_count == Node::template kLeavesBefore<1>>(
                  jets.tangent, result, jets.value...)...)};
    else if constexpr (std::is_same_v<Mark, WithTangent>)
      return {result, select_tangent(jets.value...)};
    else
      return {result, lane::cast<T>(seed)};
  }

  template <class V>
  TENSOR_NODE static V select_tangent(V /*primal*/, V tangent) {
    return tangent;
  }

  template <class Op, int ArgumentIndex, bool OthersAreScalars, class TangentType, class... V>
  TENSOR_NODE static auto apply_partial_derivative(TangentType tangent, [[maybe_unused]] V... values) {
    if constexpr (std::is_same_v<TangentType, ZeroTangent>) {
      return tangent;
    } else if constexpr (OthersAreScalars && HasScalarOperandDerivative<Op, TangentType, V...>) {
      return Op::derivative_with_scalar_operands(tangent, values...);
    } else {
      static_assert(HasDerivative<Op, ArgumentIndex, TangentType, V...>, TENSOR_NO_DERIVATIVE);
      return Op::template derivative<ArgumentIndex>(tangent, values...);
    }
  }
};

/// Computes the tangent of a kernel's result.
template <class Kernel>
struct Tangent {
  using value_type = typename Kernel::value_type;
  static constexpr Traits traits = Kernel::traits + Traits{0, Kernel::traits.cost, 0, 0};
  static constexpr bool is_rounded = true;
  Kernel kernel;

  template <int First, class Source>
  TENSOR_NODE auto evaluate([[maybe_unused]] const Source& source) const {
    if constexpr (kDependsOn<WithTangent, Kernel>)
      return Differentiator<WithTangent, Source>{source, {}}.template evaluate_jet<First>(kernel).tangent;
    else
      return lane::Lanes<value_type, Source::lanes>(0);
  }
};

/// Computes a kernel's result and its tangent, for an engine that can write both. The tangent's destination is an
/// additional leaf.
template <class Kernel>
struct ValueAndTangent : Tangent<Kernel> {
  static constexpr Traits traits = Tangent<Kernel>::traits + Leaf<typename Kernel::value_type>::traits;
  static constexpr bool has_second_result = true;

  template <int First, class Source>
  TENSOR_NODE auto evaluate(const Source& source) const {
    return Differentiator<WithTangent, Source>{source, {}}.template evaluate_jet<First>(this->kernel);
  }
};

/// Packs the value and the tangent as the real and imaginary parts of a complex number, which a sum reduces separately.
template <class Kernel>
struct PackedJet : Tangent<Kernel> {
  using value_type = std::complex<typename Kernel::value_type>;

  template <int First, class Source>
  TENSOR_NODE lane::Lanes<value_type, Source::lanes> evaluate(const Source& source) const {
    const auto [value, tangent] =
        Differentiator<WithTangent, Source>{source, {}}.template evaluate_jet<First>(this->kernel);
    return {value, tangent};
  }
};

/// Computes the gradient of input `InputIndex`, of type T, at each element of the result. The cotangent is the last
/// leaf.
template <int InputIndex, class T, class Kernel>
struct Gradient {
  using Result = typename Kernel::value_type;
  using value_type = MathType<T>;
  static constexpr Traits traits = Tangent<Kernel>::traits + Leaf<Result>::traits;
  static constexpr bool is_rounded = true;
  Kernel kernel;

  template <int First, class Source>
  TENSOR_NODE lane::Lanes<T, Source::lanes> evaluate(const Source& source) const {
    using V = lane::Lanes<T, Source::lanes>;
    [[maybe_unused]] const auto cotangent = source.template load<Result, First + Kernel::traits.leaf_count>();
    if constexpr (!kDependsOn<Variable<InputIndex>, Kernel>)
      return 0;
    else if constexpr (kIsComplex<T>)
      return {project_cotangent<First>(source, V(1, 0), cotangent),
              project_cotangent<First>(source, V(0, 1), cotangent)};
    else if constexpr (kIsComplex<Result> || kIsReducedFloat<T>)
      return project_cotangent<First>(source, V(1), cotangent);
    else  // Between real numbers, a linear map is its own adjoint.
      return lane::cast<T>(compute_tangent<First>(source, cotangent));
  }

 private:
  template <int First, class Source, class Seed>
  TENSOR_NODE auto compute_tangent(const Source& source, Seed seed) const {
    return Differentiator<Variable<InputIndex>, Source, Seed>{source, seed}
        .template evaluate_jet<First>(kernel)
        .tangent;
  }

  /// Returns the inner product of `cotangent` with the directional derivative of the result along `direction`.
  template <int First, class Source, class V, class Cotangent>
  TENSOR_NODE auto project_cotangent(const Source& source, V direction, Cotangent cotangent) const {
    const Cotangent directional_derivative = compute_tangent<First>(source, direction);
    if constexpr (kIsComplex<Result>)
      return lane::cast<RealOf<T>>(
          lane::fma(directional_derivative.real, cotangent.real, directional_derivative.imag * cotangent.imag));
    else
      return lane::cast<RealOf<T>>(directional_derivative * cotangent);
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
