// NestedTensor, NestedExpression, and the dispatch of pointwise ops to their values.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tensor/ops/indexing/segment_loops.hpp"
#include "tensor/ops/methods/wrapped_tensor.hpp"

namespace tensor {

/// A tag that requests a nested result from a reduction of a nested tensor.
struct Jagged {};
inline constexpr Jagged kJagged{};

namespace detail {

template <class Self>
class NestedMethods;

/// Component i is the range [`offsets[i]`, `ends[i]`) of the values along dimension `dim - 1`. Both tensors are
/// immutable.
template <class Backend>
struct JaggedRows {
  Tensor<std::int64_t, Backend> offsets, ends;
  std::int64_t dim, max_length;
  /// Whether some values belong to no component.
  bool has_gaps;
};

template <class Self, class Values>
class NestedBase : public NestedMethods<Self> {
 public:
  TENSOR_WRAPPER_QUERIES(ValueOf<Values>, BackendOf<Values>)
  static constexpr bool is_nested = true;

  static constexpr Jagged layout() { return {}; }
  backend_type device() const { return values_.device(); }
  std::int64_t dim() const { return values_.dim() + 1; }
  std::int64_t jagged_dim() const { return rows_.dim; }
  /// Throws for the jagged dimension.
  std::int64_t size(Dim dim) const {
    const int d = dim.resolve(static_cast<int>(this->dim()), "size");
    if (d == rows_.dim) throw_error("size", "dimension ", d, " is jagged; call lengths()");
    return d == 0 ? rows_.ends.numel() : values_.size(d - 1);
  }

  /// Returns a writable view of the components, concatenated along the jagged dimension.
  Values values() const { return values_; }
  Tensor<const std::int64_t, backend_type> offsets() const { return rows_.offsets; }

  // Internal interface.
  NestedBase(Values values, JaggedRows<backend_type> rows) : values_(std::move(values)), rows_(std::move(rows)) {}
  const JaggedRows<backend_type>& rows() const { return rows_; }
  void mark_expiring() { mark_if_temporary<Values>(values_); }

 private:
  Values values_;
  JaggedRows<backend_type> rows_;
};

}  // namespace detail

template <class X>
concept NestedLike = requires { std::remove_cvref_t<X>::is_nested; };

/// The lazy result of a pointwise op on nested tensors.
template <class Values>
class NestedExpression : public detail::NestedBase<NestedExpression<Values>, Values> {
 public:
  using detail::NestedBase<NestedExpression, Values>::NestedBase;
};

/// A batch of tensors that differ in the size of one dimension. Copies share the values.
template <class T = float, class Backend = Cpu>
class NestedTensor : public detail::NestedBase<NestedTensor<T, Backend>, Tensor<T, Backend>> {
  using Base = detail::NestedBase<NestedTensor, Tensor<T, Backend>>;

 public:
  using Base::Base;
  /// Constructs a tensor with no components.
  TENSOR_FORWARD NestedTensor() : Base({}, {zeros({1}, kInt64, Backend()), {}, 1, 0, false}) {}
  /// Evaluates an expression.
  template <NestedLike X>
    requires(!std::is_same_v<X, NestedTensor>)
  TENSOR_FORWARD NestedTensor(const X& source) : Base(source.values(), source.rows()) {}
};

template <NestedLike X>
NestedTensor(X) -> NestedTensor<typename decltype(std::declval<X>().values())::element_type, typename X::backend_type>;

namespace detail::inline TENSOR_ISA {

template <class Values, class Backend>
auto make_nested_tensor(Values values, const JaggedRows<Backend>& rows) {
  check_same_backend<BackendOf<Values>, Backend>();
  if constexpr (MaterializedTensor<Values>)
    return NestedTensor<typename Values::element_type, Backend>(std::move(values), rows);
  else
    return NestedExpression<Values>(std::move(values), rows);
}

template <class Backend>
TENSOR_OUTLINE void check_same_rows(const JaggedRows<Backend>& a, const JaggedRows<Backend>& b,
                                    std::string_view op_name) {
  const bool are_shared = a.offsets.is_alias_of(b.offsets) && a.ends.is_alias_of(b.ends);
  if (a.dim != b.dim || !(are_shared || (equal(a.offsets, b.offsets) && equal(a.ends, b.ends))))
    throw_error(op_name, "expected nested tensors with the same jagged dimension, offsets and lengths");
}

/// Converts `dense`, which broadcasts against the nested `x`, to a tensor that broadcasts against `x.values()`.
template <class Dense, class X>
auto broadcast_to_nested_values(const Dense& dense, const X& x, std::string_view op_name) {
  const auto& rows = x.rows();
  auto operand = to_compute_tensor<ValueOf<Dense>>(dense, op_name);
  const std::int64_t jagged = rows.dim - x.dim();
  if (operand.dim() > x.dim())
    throw_error(op_name, "expected a dense operand with at most ", x.dim(), " dimensions, got shape ", operand.sizes());
  if (-jagged <= operand.dim() && operand.size(jagged) != 1)
    throw_error(op_name, "expected a dense operand of size 1 in the jagged dimension ", jagged, ", got shape ",
                operand.sizes());
  if (operand.dim() == x.dim() && operand.size(0) != 1 && operand.size(0) != x.size(0))
    throw_error(op_name, "expected a dense operand of size 1 or ", x.size(0), " in dimension 0, got shape ",
                operand.sizes());
  if (operand.dim() < x.dim()) return operand;
  if (operand.size(0) == 1) return select(operand, 0, 0);
  const std::int64_t count = x.values().size(rows.dim - 1);
  if (x.size(0) == 0) return new_zeros(operand, Shape());
  const auto component_indices = rows.has_gaps ? new_zeros(rows.offsets, {count}) : new_empty(rows.offsets, {count});
  write_segment_ids(component_indices, rows.offsets, op_name);
  return movedim(index_select(select(operand, rows.dim, 0), 0, component_indices), 0, rows.dim - 1);
}

template <class First, class... Rest>
const auto& find_first_nested(const First& first, const Rest&... rest) {
  if constexpr (NestedLike<First>)
    return first;
  else
    return find_first_nested(rest...);
}

template <class Op, class F, class... A>
  requires(NestedLike<A> || ...)
auto apply_to_values(NativeIsa /*isa*/, Op /*op_name*/, const F& f, const A&... arguments) {
  constexpr std::string_view kOpName = Op::description.name;
  const auto& x = find_first_nested(arguments...);
  const auto get_values = [&]<class Operand>(const Operand& argument) {
    if constexpr (NestedLike<Operand>) {
      check_same_rows(x.rows(), argument.rows(), kOpName);
      if (argument.dim() != x.dim())
        throw_error(kOpName, "expected nested tensors of equal rank, got ", x.dim(), " and ", argument.dim());
      return argument.values();
    } else if constexpr (TensorLike<Operand>) {
      return broadcast_to_nested_values(argument, x, kOpName);
    } else {
      return argument;
    }
  };
  return make_nested_tensor(f(get_values(arguments)...), x.rows());
}

template <NestedLike Self, class Result>
void assign_result(NativeIsa /*isa*/, const Self& self, const Result& result, std::string_view op_name) {
  auto values = self.values();
  if (!self.rows().has_gaps) return write_in_place(values, result.values(), op_name);
  // Values between the components are not part of `self`, and must keep their contents.
  const auto boundary_deltas = new_zeros(self.rows().offsets, {values.size(self.jagged_dim() - 1) + 1});
  const auto ones = ones_like(self.rows().ends);
  index_add_(boundary_deltas, 0, slice(self.rows().offsets, 0, 0, -1), ones),
      index_add_(boundary_deltas, 0, self.rows().ends, ones, -1);
  auto is_in_component = clone(slice(cumsum(boundary_deltas, 0), 0, 0, -1) > 0);
  while (is_in_component.dim() < self.dim() - self.jagged_dim()) unsqueeze_(is_in_component, -1);
  write_in_place(values, where(is_in_component, result.values(), values), op_name);
}

}  // namespace detail::inline TENSOR_ISA
}  // namespace tensor
