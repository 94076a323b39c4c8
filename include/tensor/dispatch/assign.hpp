// Every way of writing to a tensor: `=`, in-place forms and out forms, and their compile-time checks.
#pragma once

#include <type_traits>
#include <utility>

#include "tensor/dispatch/statement.hpp"
#include "tensor/expr/scalar.hpp"

namespace tensor::detail::inline TENSOR_ISA {

// Each check returns its result, so that the caller can stop and the static_assert is the only compiler error.

template <class Out>
constexpr bool check_writable() {
  static_assert(
      MaterializedTensor<Out>,
      "tensor: an expression cannot be written to, since the write would be lost; store it in a Tensor first.");
  constexpr bool kReadOnly = std::is_const_v<typename std::remove_cvref_t<Out>::element_type>;
  static_assert(!kReadOnly, "tensor: a Tensor<const T> is read-only; clone() it to get a tensor that can be written.");
  return MaterializedTensor<Out> && !kReadOnly;
}

template <class A, class B>
constexpr bool check_same_backend() {
  static_assert(std::is_same_v<A, B>,
                "tensor: CPU and CUDA tensors cannot be mixed; move one with to(kCPU) or to(kCUDA).");
  return std::is_same_v<A, B>;
}

template <class Target, class Source>
constexpr bool check_bindable() {
  constexpr bool kIsSameDtype = std::is_same_v<ValueOf<Source>, ValueOf<Target>>;
  static_assert(kIsSameDtype,
                "tensor: a Tensor is never converted to another dtype implicitly; convert with to(kFloat64) or the "
                "like, or pass that dtype tag to the factory.");
  return kIsSameDtype && check_same_backend<BackendOf<Target>, BackendOf<Source>>();
}

template <class Target, class Source>
constexpr bool check_assignable() {
  constexpr ScalarType kFrom = scalar_type_of<ValueOf<Source>>, kTo = scalar_type_of<ValueOf<Target>>;
  constexpr bool kWidens = promote_types(kFrom, kTo) == kTo;
  static_assert(kWidens, "tensor: this `=` would narrow the dtype; convert with to(dtype), or use copy_.");
  return kWidens && check_same_backend<BackendOf<Target>, BackendOf<Source>>();
}

template <class Out, class Result>
constexpr bool check_destination() {
  constexpr bool kIsCastable = can_cast(scalar_type_of<ValueOf<Result>>, scalar_type_of<ValueOf<Out>>);
  static_assert(kIsCastable,
                "tensor: the result's dtype cannot be cast to the destination's in an in-place or out form.");
  return kIsCastable && check_writable<Out>() && check_same_backend<BackendOf<Out>, BackendOf<Result>>();
}

/// For an argument of a write, with `X` as a forwarding reference deduces it. A temporary expression is not evaluated
/// after that write, which therefore need not snapshot its operands.
template <class X>
TENSOR_INLINE void mark_if_temporary([[maybe_unused]] std::remove_reference_t<X>& x) {
  if constexpr (!std::is_reference_v<X> && requires { x.mark_expiring(); }) x.mark_expiring();
}

/// Writes a kernel's values to `out`.
template <class Out, class Kernel>
TENSOR_INLINE void write_kernel(const Out& out, const Kernel& kernel, const Inputs& inputs, std::string_view op_name) {
  using Backend = BackendOf<Out>;
  run_into<Backend>(out.handle(), make_statement<Backend>(kernel, inputs, op_name), kCopy<Out>);
}

/// Writes `x`, cast and broadcast, to `out` on the same backend.
template <class Out, class X>
TENSOR_INLINE void write(const Out& out, X&& x, std::string_view op_name) {
  mark_if_temporary<X>(x);
  write_kernel(out, get_cast_kernel<ValueOf<Out>>(x), get_statement_inputs(x, op_name), op_name);
}

/// The kernel that fills with `value`. All types of one size share it.
template <class T>
TENSOR_INLINE auto make_fill_kernel(T value) {
  using Bits = typename CopyKernel<T>::value_type;
  return Constant<Bits>::from_scalar(std::bit_cast<Bits>(value));
}

template <class Out, class Scalar>
void write_scalar(const Out& out, Scalar value, std::string_view op_name) {
  const auto kernel = make_fill_kernel(cast_scalar_checked<ValueOf<Out>>(value, op_name));
  begin_write(out.handle(), op_name);
  make_statement<BackendOf<Out>>(kernel, {}, op_name).run(out.handle());
}

[[noreturn]] TENSOR_COLD void throw_shape_mismatch(const View& out, IntArrayRef result, std::string_view op_name) {
  throw_error(op_name, "the result has the shape ", result, ", but the destination has ", out.size_list());
}

/// A destination gains the names of what was written to it, unless its handle is constant.
template <class Out>
TENSOR_INLINE void adopt_names([[maybe_unused]] Out& out, [[maybe_unused]] const View& written,
                               [[maybe_unused]] std::string_view op_name) {
  if constexpr (!std::is_const_v<Out>) {
    if (written.named) unify_names(out.handle(), written, op_name);
  }
}

/// The last step of every in-place form.
template <class Out, class Result>
TENSOR_INLINE void write_in_place(Out& out, Result&& result, std::string_view op_name) {
  if constexpr (check_destination<Out, Result>()) {
    if (!has_same_sizes(out.handle(), result.get_shape_view()))
      throw_shape_mismatch(out.handle(), result.sizes(), op_name);
    const View& written = result.get_shape_view();
    write(out, std::forward<Result>(result), op_name);
    adopt_names(out, written, op_name);
  }
}

/// Whether an empty `out` can take another shape.
template <class Out>
inline constexpr bool kCanRebind = std::is_same_v<Out, Tensor<typename Out::element_type, BackendOf<Out>>>;

/// The last step of every out form. An empty `out` takes the result's shape, if it is a Tensor that can be rebound.
template <class Out, class Result>
TENSOR_INLINE void write_out(Out& out, Result&& result, std::string_view op_name) {
  if constexpr (check_destination<Out, Result>()) {
    if (out.has_names()) check_output_names(out.handle(), result.get_shape_view(), op_name);
    if constexpr (kCanRebind<Out>) {
      if (out.numel() == 0 && !has_same_sizes(out.handle(), result.get_shape_view()))
        return static_cast<void>(out.handle() = evaluate<ValueOf<Out>>(result, op_name));
    }
    write_in_place(out, std::forward<Result>(result), op_name);
  }
}

/// As `write_out`, for a new tensor, which an empty `out` takes over.
template <class Out, class Result>
void move_out(Out& out, Result result, std::string_view op_name) {
  if constexpr (std::is_same_v<Out, Result>) {
    if (out.numel() == 0 && !out.has_names()) return static_cast<void>(out = std::move(result));
  }
  write_out(out, result, op_name);
}

// The hooks that core/tensor.hpp calls.

/// `Tensor t = source`
template <class T, class Backend, class Source>
TENSOR_INLINE Handle bind_hook(NativeIsa /*isa*/, Tensor<T, Backend>* /*target*/, Source&& source) {
  if constexpr (!check_bindable<Tensor<T, Backend>, Source>()) {
    return Handle(sizeof(T));
  } else if constexpr (MaterializedTensor<Source>) {
    static_assert(std::is_const_v<T> || !std::is_const_v<typename std::remove_cvref_t<Source>::element_type>,
                  "tensor: a Tensor<const T> is read-only; clone() it to get a tensor that can be written.");
    return std::forward<Source>(source).handle();
  } else {
    return evaluate<Canonical<T>>(source, "operator=");
  }
}

/// `t = source` on a named Tensor
template <class T, class Backend, class Source>
TENSOR_INLINE void rebind_hook(NativeIsa isa, Tensor<T, Backend>& target, Source&& source) {
  if constexpr (!TensorLike<Source>) {
    static_assert(kNever<Source>, "tensor: `=` on a named Tensor rebinds it, so it takes no scalar; use fill_(value).");
  } else if constexpr (MaterializedTensor<Source> || std::is_const_v<T>) {
    target.handle() = bind_hook(isa, &target, std::forward<Source>(source));
  } else if constexpr (check_bindable<Tensor<T, Backend>, Source>()) {
    run_and_rebind<Backend>(target.handle(),
                            make_statement<Backend>(get_cast_kernel<Canonical<T>>(source),
                                                    get_statement_inputs(source, "operator="), "operator="),
                            std::is_reference_v<Source> ? nullptr : &source.operands);
  }
}

/// Throws if a write to the temporary `target` could not be observed.
TENSOR_INLINE void check_write_is_visible(NativeIsa /*isa*/, const View& target) {
  if (is_only_handle(target) && !target.storage()->borrowed && target.numel != 0) {
    throw_error(
        "operator=",
        "the destination is a temporary and the only handle of its elements, so the write would be lost; ops such as "
        "flip, and flatten or reshape of a non-contiguous tensor, return a copy");
  }
}

/// `t = source` on a temporary view or a Ref
template <class Target, class Source>
TENSOR_INLINE void assign_hook(NativeIsa /*isa*/, const Target& target, Source&& source) {
  if constexpr (!check_writable<Target>()) {
  } else if constexpr (TensorLike<Source>) {
    if constexpr (check_assignable<Target, Source>()) write(target, std::forward<Source>(source), "operator=");
  } else {
    static_assert(can_cast(scalar_type_of<Source>, scalar_type_of<ValueOf<Target>>),
                  "tensor: this `=` would narrow the scalar; use fill_(value).");
    write_scalar(target, source, "operator=");
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA
