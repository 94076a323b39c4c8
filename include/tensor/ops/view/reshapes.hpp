// Views that preserve the element order, and change the shape or reinterpret the dtype.
#pragma once

#include <complex>
#include <type_traits>
#include <utility>

#include "tensor/ops/view/views.hpp"
#include "tensor/plan/reshape.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Reshapes `view` to `sizes`. If no strides can express that, it first copies the elements with the kernel `copy`.
template <class Backend>
TENSOR_OUTLINE void reshape_or_copy(View& view, IntArrayRef sizes, ElementwiseFunction copy, std::string_view op_name) {
  if (try_reshape_view(view, sizes)) return;
  Handle dense =
      run_into_new<Backend>(make_copy_statement(copy, view, op_name), MemoryFormat::Contiguous, get_placement(view));
  try_reshape_view(dense, sizes);
  std::swap<View>(view, dense);
}

template <class X>
TENSOR_INLINE auto reshape_tensor(X&& x, IntArrayRef sizes, std::string_view op_name) {
  return make_view(std::forward<X>(x), op_name,
                   [&](View& view) { reshape_or_copy<BackendOf<X>>(view, sizes, kCopy<X>, op_name); });
}

/// Returns a view of `x` with element type T and the geometry that `reshape` sets. It is read-only if `x` is.
template <class T, class X, class Reshape>
TENSOR_INLINE auto make_view_as(X&& x, std::string_view op_name, Reshape reshape) {
  constexpr bool kReadOnly = std::is_const_v<typename std::remove_cvref_t<X>::element_type> || SignView<X>;
  Handle handle = materialize(get_view_source(std::forward<X>(x), op_name), op_name).handle();
  reshape(handle);
  return Tensor<std::conditional_t<kReadOnly, const T, T>, BackendOf<X>>(std::move(handle));
}

/// Returns the kernel that applies a sign view's `kernel` to the real (`Part` 0) or imaginary (`Part` 1) parts alone.
template <int Part, class T>
auto make_part_kernel(Leaf<T> /*leaf*/) {
  return Leaf<RealOf<T>>();
}
template <int Part, class Op, class T, class SlotIndices, class Child>
auto make_part_kernel(const Apply<Op, T, SlotIndices, Child>& kernel) {
  const auto inner = make_part_kernel<Part>(kernel.Slot<0, Child>::child);
  if constexpr (std::is_same_v<Op, ops::Conj> && Part == 0)
    return inner;
  else
    return make_apply_node<RealOf<T>>(ops::NegView(), inner);
}

template <int Part, class X>
auto view_complex_part(X&& x, std::string_view op_name) {
  using Real = RealOf<ValueOf<X>>;
  if constexpr (SignView<X>) {
    Tensor<Real, BackendOf<X>> parts{Handle(get_statement_inputs(x, op_name).views[0])};
    complex_part_view(parts.handle(), Part);
    return make_unary_expression(make_part_kernel<Part>(x.kernel), std::move(parts));
  } else {
    return make_view_as<Real>(std::forward<X>(x), op_name, [](View& view) { complex_part_view(view, Part); });
  }
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns a view with shape `size`, in which one entry may be -1. Throws if that would require a copy.
TENSOR_VIEW(view, (, const Shape& size), detail::reshape_view(view, size))

/// Like `view`, but copies if no view is possible.
template <TensorLike X>
auto reshape(X&& input, const Shape& shape) {
  const Shape sizes = detail::infer_shape(input.get_shape_view(), shape, "reshape");
  return detail::reshape_tensor(std::forward<X>(input), sizes, "reshape");
}

/// Merges the dimensions from `start_dim` to `end_dim` into one. Copies if no view is possible.
template <TensorLike X>
auto flatten(X&& input, Dim start_dim = 0, Dim end_dim = -1) {
  const detail::View& view = input.get_shape_view();
  const Shape sizes =
      detail::get_flattened_shape(view, start_dim.resolve(view, "flatten"), end_dim.resolve(view, "flatten"));
  return detail::reshape_tensor(std::forward<X>(input), sizes, "flatten");
}

/// Splits dimension `dim` into dimensions of `sizes`, in which one entry may be -1.
TENSOR_VIEW(unflatten, (, Dim dim, const Shape& sizes),
            detail::unflatten_view(view, detail::resolve_existing_dim(view, dim, "unflatten"), sizes))

/// Reinterprets the bytes of `input` as `dtype`. If the element size differs, the last dimension is rescaled.
template <TensorLike X, class T>
auto view_dtype(X&& input, Dtype<T> /*dtype*/) {
  return detail::make_view_as<T>(std::forward<X>(input), "view_dtype", [](detail::View& view) {
    detail::reinterpret_view(view, sizeof(T), alignof(T), "view_dtype");
  });
}

template <TensorLike X, class T>
auto view(X&& input, Dtype<T> dtype) {
  return view_dtype(std::forward<X>(input), dtype);
}

/// Returns a real view with a new last dimension of size 2, which holds the real and imaginary parts.
template <TensorLike X>
auto view_as_real(X&& input) {
  static_assert(detail::kIsComplex<detail::ValueOf<X>>, TENSOR_UNSUPPORTED_DTYPE(view_as_real));
  return detail::make_view_as<detail::RealOf<detail::ValueOf<X>>>(
      std::forward<X>(input), "view_as_real", [](detail::View& view) { detail::split_elements(view, 2); });
}

/// The inverse of `view_as_real`.
template <TensorLike X>
auto view_as_complex(X&& input) {
  using T = detail::ValueOf<X>;
  static_assert(std::is_floating_point_v<T>, TENSOR_UNSUPPORTED_DTYPE(view_as_complex));
  return detail::make_view_as<std::complex<T>>(std::forward<X>(input), "view_as_complex", [](detail::View& view) {
    detail::complex_view(view, alignof(std::complex<T>));
  });
}

/// Returns a view of the real parts, or an alias of `input` if it is not complex.
template <TensorLike X>
auto real(X&& input) {
  if constexpr (detail::kIsComplex<detail::ValueOf<X>>)
    return detail::view_complex_part<0>(std::forward<X>(input), "real");
  else
    return alias(std::forward<X>(input));
}

template <TensorLike X>
auto imag(X&& input) {
  static_assert(detail::kIsComplex<detail::ValueOf<X>>, TENSOR_UNSUPPORTED_DTYPE(imag));
  return detail::view_complex_part<1>(std::forward<X>(input), "imag");
}

}  // namespace TENSOR_ISA
}  // namespace tensor
