// Runs a kernel into a new or an existing tensor. Allocation, buffer reuse, shape checks and overlap are handled
// here, once for every op, in code that does not depend on the expression.
#pragma once

#include <type_traits>

#include "tensor/dispatch/allocate.hpp"
#include "tensor/expr/expression.hpp"
#include "tensor/plan/overlap.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A tensor is read by a single leaf.
template <class X>
TENSOR_INLINE decltype(auto) get_kernel(const X& x) {
  if constexpr (MaterializedTensor<X>)
    return Leaf<ValueOf<X>>();
  else
    return (x.kernel);
}

template <class X>
TENSOR_INLINE Inputs get_statement_inputs(const X& x, [[maybe_unused]] std::string_view op_name) {
  if constexpr (MaterializedTensor<X>) {
    return {&x.get_shape_view(), 1, x.get_shape_view().contiguous};
  } else {
    return x.operands.get_inputs(op_name);
  }
}

/// Returns the kernel that computes the elements of `x` as type To.
template <class To, class X>
TENSOR_INLINE decltype(auto) get_cast_kernel(const X& x) {
  if constexpr (!std::is_same_v<ValueOf<X>, To>)
    return make_cast_node<To>(get_kernel(x));
  else if constexpr (MaterializedTensor<X>)
    return CopyKernel<To>();
  else
    return get_kernel(x);
}

/// A kernel with its type erased, and its inputs.
struct Statement {
  ElementwiseFunction function;
  const void* kernel;
  Inputs inputs;
  std::size_t element_size;
  std::string_view op_name;
  /// If set, the statement must not overwrite its own inputs.
  bool may_throw = false;

  void run(const View& out) const {
    if (out.numel != 0) function(kernel, out, inputs, op_name);
  }
};

/// The kernel must outlive the statement.
template <class Backend, class Kernel>
TENSOR_INLINE Statement make_statement(const Kernel& kernel, const Inputs& inputs, std::string_view op_name) {
  return {Engine<Backend>::template elementwise<Kernel>, &kernel, inputs,
          sizeof(typename Kernel::value_type),           op_name, Kernel::traits.may_throw};
}

/// The engine's copy kernel for the elements of X.
template <class X>
inline constexpr ElementwiseFunction kCopy = Engine<BackendOf<X>>::template elementwise<CopyKernel<ValueOf<X>>>;

/// `from` must outlive the statement.
inline Statement make_copy_statement(ElementwiseFunction copy, const View& from, std::string_view op_name) {
  static constexpr Leaf<bool> kStateless;
  return {copy, &kStateless, {&from, 1, from.contiguous}, static_cast<std::size_t>(from.element_size), op_name};
}

template <class Backend>
TENSOR_OUTLINE Handle run_into_new(const Statement& statement, MemoryFormat format, Placement placement) {
  Handle result =
      allocate_like<Backend>(statement.element_size, statement.inputs, format, placement, statement.op_name);
  statement.run(result);
  return result;
}

inline void check_broadcasts_to(const View& source, const View& out, std::string_view op_name) {
  if (source.named && out.named) check_names_match(out, source, op_name);
  if (can_broadcast_to(source, out.size_list())) return;
  throw_error(op_name, "the shape ", source.size_list(), " does not broadcast to the destination's, ", out.size_list());
}

/// Rejects a destination with internal overlap, and preserves the expressions that read it.
inline MemoryRange begin_write(const View& out, std::string_view op_name) {
  if (!out.contiguous && may_overlap_itself(out)) {
    throw_error(op_name, "cannot write to a view whose elements share memory, as an expanded one's do (shape ",
                out.size_list(), ", strides ", out.stride_list(), "); clone it first");
  }
  const MemoryRange written = get_memory_range(out);
  preserve_expressions(out, written);
  return written;
}

/// Writes to `out` as if every input were read first. `copy` is the copy kernel for its elements.
template <class Backend>
TENSOR_OUTLINE void run_into(const View& out, const Statement& statement, ElementwiseFunction copy) {
  const Inputs& inputs = statement.inputs;
  check_broadcasts_to(inputs.views[0], out, statement.op_name);
  if (!may_overlap_inputs(out, begin_write(out, statement.op_name), inputs, statement.may_throw))
    return statement.run(out);
  const Handle result = run_into_new<Backend>(statement, MemoryFormat::Preserve, get_placement(out));
  make_copy_statement(copy, result, statement.op_name).run(out);
}

/// Whether `target` is the only handle of its storage, and no expression other than `expiring` reads it. `expiring` is
/// null, or holds the statement's inputs and ends with it.
inline bool is_unshared(const View& target, const Inputs& inputs, const OperandList* expiring) {
  const Storage* const storage = target.owner;
  // In this order, since a reader that appears meanwhile needs a handle.
  if (count_references(storage) == 1 && !has_reader(*storage)) return true;
  const ExpressionList* const own = thread_expression_list;
  const bool is_only_expression = expiring != nullptr && own != nullptr &&
                                  __atomic_load_n(&storage->reader, __ATOMIC_RELAXED) == own->id &&
                                  __atomic_load_n(&own->head, __ATOMIC_ACQUIRE) == expiring &&
                                  __atomic_load_n(&expiring->next, __ATOMIC_ACQUIRE) == nullptr;
  const auto get_counted_mask = [&] {
    return expiring != nullptr ? __atomic_load_n(&expiring->counted_mask, __ATOMIC_ACQUIRE) : 0;
  };
  // Another thread may count more operands at any time, so the mask is read before the count that it is part of.
  std::uint64_t counted_mask = get_counted_mask();
  std::int64_t other_count = count_references(storage) - 1;
  if (!is_only_expression) {
    count_all_references(storage);
    counted_mask = get_counted_mask();
    other_count = count_all_references(storage) - 1;
  }
  bool is_input = false;
  for (int k = 0; expiring != nullptr && k < inputs.count; ++k) {
    if (inputs.views[k].owner != storage) continue;
    is_input = true;
    other_count -= static_cast<std::int64_t>(counted_mask >> k & 1);
  }
  return other_count == 0 && !(is_input && may_overlap_inputs(target, get_memory_range(target), inputs));
}

/// Whether the statement's result may replace the elements of `target` without a visible difference.
inline bool can_reuse(const View& target, const Inputs& inputs, const OperandList* expiring) {
  const View& leading = inputs.views[0];
  if (target.named || leading.named) return false;
  const Storage* const storage = target.storage();
  if (storage == nullptr || storage->borrowed || storage->placement.pinned || !has_same_sizes(target, leading))
    return false;
  if (storage->placement.device != leading.placement().device) return false;
  if (!target.contiguous || !leading.contiguous) {
    std::int64_t strides[kMaxRank];
    compute_result_strides(inputs, strides);
    if (!has_strides(target, strides)) return false;
  }
  return is_unshared(target, inputs, expiring) && (!target.has_heap_shape() || count_all_references(storage) == 1);
}

/// Makes `target` the statement's result, in its current memory if that is safe.
template <class Backend>
TENSOR_OUTLINE void run_and_rebind(Handle& target, const Statement& statement, const OperandList* expiring) {
  if (Engine<Backend>::may_reuse(target, statement.op_name) &&
      can_reuse(target, statement.inputs, statement.may_throw ? nullptr : expiring))
    return statement.run(target);
  target = run_into_new<Backend>(statement, MemoryFormat::Preserve, get_placement(statement.inputs.views[0]));
}

/// Returns the elements of `x`, as type To, in new memory.
template <class To, class X>
TENSOR_INLINE Handle evaluate(const X& x, std::string_view op_name, MemoryFormat format = MemoryFormat::Preserve) {
  return run_into_new<BackendOf<X>>(
      make_statement<BackendOf<X>>(get_cast_kernel<To>(x), get_statement_inputs(x, op_name), op_name), format,
      get_placement(x.get_shape_view()));
}

/// A tensor with the elements of `x`: itself, or the result of evaluating it.
template <class X>
TENSOR_INLINE auto materialize(X&& x, std::string_view op_name) {
  using Result = Tensor<typename std::remove_cvref_t<X>::element_type, BackendOf<X>>;
  if constexpr (MaterializedTensor<X>)
    return Result(std::in_place, [&] { return Handle(std::forward<X>(x).handle()); });
  else
    return Result(std::in_place, [&] { return evaluate<ValueOf<X>>(x, op_name); });
}

}  // namespace tensor::detail::inline TENSOR_ISA
