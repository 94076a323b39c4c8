// What the ops that are not pointwise share: copies between views, and the allocation of results. Such an op is written
// once, as a function with an optional destination, and its other forms derive from that.
#pragma once

#include <type_traits>
#include <utility>

#include "tensor/dispatch/tensor_list.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The `out` of an out form, if it can receive the result directly: it has the result's dtype and no names, and shares
/// no memory with an input. Null otherwise.
struct OptionalOutput {
  const View* out = nullptr;
  ScalarType type = ScalarType::Undefined;

  template <class T>
  const View* get_if_dtype() const {
    return type == scalar_type_of<T> ? out : nullptr;
  }
};

/// Allocates the results of an op, and copies between its views, for one backend and size of element.
template <class Backend>
struct OutputAllocator {
  ElementwiseFunction copy_function;
  std::size_t element_size;
  const View* destination;
  std::string_view op_name;

  /// Returns the destination if it has the shape `sizes`, and otherwise new memory on the device of `input`.
  Handle result(IntArrayRef sizes, const View& input, MemoryFormat format = MemoryFormat::Contiguous) const {
    if (destination == nullptr || destination->size_list() != sizes)
      return allocate<Backend>(element_size, sizes, format, get_placement(input), op_name);
    begin_write(*destination, op_name);
    return Handle(*destination);
  }

  bool is_destination(const View& result) const { return destination != nullptr && result.data == destination->data; }

  /// `from` broadcasts to `to`, and they do not overlap.
  void copy(const View& to, const View& from) const { make_copy_statement(copy_function, from, op_name).run(to); }

  Handle clone(const View& view, MemoryFormat format = MemoryFormat::Contiguous) const {
    return run_into_new<Backend>(make_copy_statement(copy_function, view, op_name), format, get_placement(view));
  }
};

/// For an op whose result has the dtype and backend of X.
template <class X>
OutputAllocator<BackendOf<X>> make_output_allocator(std::string_view op_name, OptionalOutput optional_output = {}) {
  return {kCopy<X>, sizeof(ValueOf<X>), optional_output.get_if_dtype<ValueOf<X>>(), op_name};
}

template <class X>
using ResultLike = Tensor<ValueOf<X>, BackendOf<X>>;

/// A result with the input's shape and names.
template <class T, class X>
auto allocate_result_like(OptionalOutput optional_output, const X& input, std::string_view op_name) {
  using Result = Tensor<T, BackendOf<X>>;
  const View& view = input.get_shape_view();
  Result result(make_output_allocator<Result>(op_name, optional_output).result(view.size_list(), view));
  copy_names(result.handle(), view);
  return result;
}

/// Whether an argument, which may be a list, reads memory that `out` covers.
template <class A>
bool reads_memory_range([[maybe_unused]] const MemoryRange& out, [[maybe_unused]] const A& argument) {
  const auto any_of = [&](const Inputs& inputs) {
    for (int k = 0; k < inputs.count; ++k) {
      if (may_intersect(out, get_memory_range(inputs.views[k]))) return true;
    }
    return false;
  };
  if constexpr (TensorLike<A>) {
    return any_of(get_statement_inputs(argument, "out"));
  } else if constexpr (TensorList<A>) {
    return visit_list_items(argument, "out", [&](auto items) {
      for (const auto& item : items) {
        if (any_of(item.statement.inputs)) return true;
      }
      return false;
    });
  } else {
    return false;
  }
}

/// Runs `compute(optional_output)` as an out form.
template <class Out, class Compute, class... A>
void run_out_form(Out& out, std::string_view op_name, const Compute& compute, const A&... arguments) {
  using Result = decltype(compute(OptionalOutput()));
  if constexpr (check_destination<Out, Result>()) {
    const View& view = out.handle();
    const bool is_writable_directly =
        view.numel != 0 && !view.named && !(reads_memory_range(get_memory_range(view), arguments) || ...);
    Result result = compute(OptionalOutput{is_writable_directly ? &view : nullptr, out.scalar_type()});
    if (is_writable_directly && result.handle().data == view.data) return adopt_names(out, result.handle(), op_name);
    move_out(out, std::move(result), op_name);
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA

/// name and name_out, from `detail::name_into(optional_output, arguments...)`. `head` lists the template parameters.
#define TENSOR_STRUCTURED_OP(head, name, parameters, ...)              \
  template <TENSOR_UNWRAP head>                                        \
  auto name parameters {                                               \
    return detail::name##_into({}, __VA_ARGS__);                       \
  }                                                                    \
  template <TensorLike Out, TENSOR_UNWRAP head>                        \
  Out name##_out(Out&& out, TENSOR_UNWRAP parameters) {                \
    const auto compute = [&](detail::OptionalOutput optional_output) { \
      return detail::name##_into(optional_output, __VA_ARGS__);        \
    };                                                                 \
    detail::run_out_form(out, #name "_out", compute, __VA_ARGS__);     \
    return static_cast<Out&&>(out);                                    \
  }
