// Factories for tensors of a given shape, uninitialized or filled with one value.
//
// After its own parameters, each factory accepts dtype, layout, device and pin_memory: positionally, with
// `std::nullopt` for the omitted ones, or as tags in any order. It also accepts `Names`. See core/options.hpp.
#pragma once

#include <initializer_list>
#include <utility>

#include "tensor/dispatch/assign.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// The dtype of a tensor made from a C++ scalar: bool, int64, float32 or complex64.
template <class Scalar>
using DefaultElementType = tensor::TypeOf<get_default_type(get_category(scalar_type_of<Scalar>))>;

/// Returns the destination of an out form, ready for writing. An empty, resizable one is reallocated with `sizes`.
template <class Backend>
Handle prepare_destination(Destination destination, IntArrayRef sizes, std::string_view op_name) {
  Handle& out = *destination.handle;
  if (out.size_list() == sizes)
    begin_write(out, op_name);
  else if (out.numel == 0 && destination.can_resize)
    out = allocate<Backend>(static_cast<std::size_t>(out.element_size), sizes, MemoryFormat::Contiguous,
                            get_placement(out), op_name);
  else
    throw_shape_mismatch(out, sizes, op_name);
  return out;
}

template <class Out>
Destination make_destination(Out& out) {
  check_writable<Out>();
  return {const_cast<Handle*>(&out.handle()), kCanRebind<Out>};
}

/// Applies the `Names` in `resolved`, if present, to `result` and returns it.
template <class Result, class... O>
TENSOR_INLINE Result&& apply_names_option([[maybe_unused]] std::string_view op_name, Result&& result,
                                          const O&... options) {
  [[maybe_unused]] const auto apply_option = [&]<class OptionType>([[maybe_unused]] const OptionType& option) {
    if constexpr (std::is_same_v<OptionType, Names>) set_names(result.handle(), NameList(option), op_name);
  };
  (apply_option(options), ...);
  return std::forward<Result>(result);
}

template <class DefaultType, class DefaultBackend = Cpu, class... O>
auto create_tensor(std::string_view op_name, IntArrayRef sizes, Placement inherited, O... options) {
  using ResolvedOptions = Options<DefaultType, DefaultBackend, O...>;
  using Backend = typename ResolvedOptions::backend;
  using Result = Tensor<typename ResolvedOptions::type, Backend>;
  const ResolvedOptions resolved(inherited, options...);
  if constexpr ((std::is_same_v<O, Destination> || ...))
    return Result(prepare_destination<Backend>(resolved.destination, sizes, op_name));
  else
    return apply_names_option(op_name,
                              Result(allocate<Backend>(sizeof(typename ResolvedOptions::type), sizes, resolved.format,
                                                       resolved.placement, op_name)),
                              options...);
}

/// Allocates a tensor with the dtype and device of `x`, unless `resolved` override them.
template <class X, class... O>
auto create_on_same_device(std::string_view op_name, const X& x, IntArrayRef sizes, O... options) {
  return create_tensor<ValueOf<X>, BackendOf<X>>(op_name, sizes, x.get_shape_view().placement(), options...);
}

template <class DefaultType, class DefaultBackend, class... O>
auto create_strided(std::string_view op_name, IntArrayRef sizes, IntArrayRef strides, Placement inherited,
                    O... options) {
  using ResolvedOptions = Options<DefaultType, DefaultBackend, O...>;
  using Backend = typename ResolvedOptions::backend;
  constexpr std::int64_t kElementSize = sizeof(typename ResolvedOptions::type);
  checked_numel(sizes, kElementSize, op_name);
  const ByteRange byte_range = compute_byte_range(sizes, strides, kElementSize, op_name);
  for (const std::int64_t stride : strides) {
    if (stride < 0) throw_error(op_name, "expected non-negative strides, got ", strides);
  }
  Tensor<typename ResolvedOptions::type, Backend> result(
      allocate_strided<Backend>(kElementSize, sizes, strides.data(), byte_range.end / kElementSize,
                                ResolvedOptions(inherited, options...).placement, op_name));
  return apply_names_option(op_name, std::move(result), options...);
}

template <class X, class... O>
auto create_like(std::string_view op_name, const X& x, O... options) {
  using ResolvedOptions = Options<ValueOf<X>, BackendOf<X>, O...>;
  using Backend = typename ResolvedOptions::backend;
  const ResolvedOptions resolved(x.get_shape_view().placement(), options...);
  Inputs inputs{&x.get_shape_view(), 1};
  if constexpr (!MaterializedTensor<X>) inputs = x.operands.get_layouts();
  Tensor<typename ResolvedOptions::type, Backend> result(allocate_like<Backend>(
      sizeof(typename ResolvedOptions::type), inputs, resolved.format, resolved.placement, op_name));
  return apply_names_option(op_name, std::move(result), options...);
}

/// Fills the newly allocated `result` by running `kernel`, which has no tensor operands.
template <class T, class Backend, class Kernel>
Tensor<T, Backend> fill_with_kernel(Tensor<T, Backend>&& result, const Kernel& kernel, std::string_view op_name) {
  make_statement<Backend>(kernel, {}, op_name).run(result.handle());
  return std::move(result);
}

template <class T, class Backend, class Scalar>
Tensor<T, Backend> fill_with_scalar(Tensor<T, Backend>&& result, Scalar value, std::string_view op_name) {
  return fill_with_kernel(std::move(result), make_fill_kernel(cast_scalar_checked<T>(value, op_name)), op_name);
}

/// Implements the variants of `zeros` (if `Zeroed`) and `empty`, which also accept a sparse layout.
template <bool Zeroed, class DefaultType, class DefaultBackend = Cpu, class... O>
auto create_zeros_or_empty(std::string_view op_name, IntArrayRef sizes, Placement inherited, O... options) {
  if constexpr ((kIsSparseLayout<O> || ...))
    return include_tensor_sparse_hpp_for_layouts(NativeIsa(), Dtype<DefaultType>(), DefaultBackend(), op_name, sizes,
                                                 inherited, options...);
  else if constexpr (Zeroed)
    return fill_with_scalar(create_tensor<DefaultType, DefaultBackend>(op_name, sizes, inherited, options...), false,
                            op_name);
  else
    return create_tensor<DefaultType, DefaultBackend>(op_name, sizes, inherited, options...);
}

template <bool Zeroed, class X, class... O>
auto create_zeros_or_empty_on_same_device(std::string_view op_name, const X& x, IntArrayRef sizes, O... options) {
  return create_zeros_or_empty<Zeroed, ValueOf<X>, BackendOf<X>>(op_name, sizes, x.get_shape_view().placement(),
                                                                 options...);
}

template <bool Zeroed, class X, class... O>
auto create_zeros_or_empty_like(std::string_view op_name, const X& x, O... options) {
  if constexpr ((kIsSparseLayout<O> || ...))
    return create_zeros_or_empty_on_same_device<Zeroed>(op_name, x, x.sizes(), options...);
  else if constexpr (Zeroed)
    return fill_with_scalar(create_like(op_name, x, options...), false, op_name);
  else
    return create_like(op_name, x, options...);
}

}  // namespace detail::inline TENSOR_ISA

/// Defines name_out(out, ...), which takes its options from `out`. A shape may be a braced list.
#define TENSOR_FACTORY_OUT_FORM(name)                                                    \
  template <TensorLike Out, class First = Shape, class... A>                             \
  Out name##_out(Out&& out, const First& first, const A&... arguments) {                 \
    name(first, arguments..., out.dtype(), out.device(), detail::make_destination(out)); \
    return static_cast<Out&&>(out);                                                      \
  }

inline namespace TENSOR_ISA {

template <detail::Option... O>
auto empty(const Shape& size, O... options) {
  return detail::create_zeros_or_empty<false, float>("empty", size, {}, options...);
}

// With `using namespace std`, overload resolution prefers these to std::empty.
template <detail::Integer Size>
auto empty(std::initializer_list<Size> size) {
  return empty(size, kFloat32);
}
template <class Sizes>
  requires std::is_same_v<Sizes, Shape> || std::is_same_v<Sizes, detail::IntArrayRef>
auto empty(const Sizes& size) {
  return empty(size, kFloat32);
}

template <detail::Option... O>
auto zeros(const Shape& size, O... options) {
  return detail::create_zeros_or_empty<true, float>("zeros", size, {}, options...);
}

template <detail::Option... O>
auto ones(const Shape& size, O... options) {
  return detail::fill_with_scalar(detail::create_tensor<float>("ones", size, {}, options...), true, "ones");
}

/// The default dtype is bool, int64, float32 or complex64, according to the category of `fill_value`.
template <Element Scalar, detail::Option... O>
auto full(const Shape& size, Scalar fill_value, O... options) {
  return detail::fill_with_scalar(
      detail::create_tensor<detail::DefaultElementType<Scalar>>("full", size, {}, options...), fill_value, "full");
}

// As in ATen, these overloads accept a braced list of names after their own parameters.
#define TENSOR_NAMES_IN_BRACES(name)                                                 \
  template <detail::Option... O>                                                     \
  auto name(const Shape& size, std::initializer_list<Dimname> names, O... options) { \
    return name(size, Names(names), options...);                                     \
  }
TENSOR_NAMES_IN_BRACES(empty)
TENSOR_NAMES_IN_BRACES(zeros)
TENSOR_NAMES_IN_BRACES(ones)

template <Element Scalar, detail::Option... O>
auto full(const Shape& size, Scalar fill_value, std::initializer_list<Dimname> names, O... options) {
  return full(size, fill_value, Names(names), options...);
}

/// Returns a 0-d tensor with the value `s`. The default dtype is float32 or complex64.
template <Element Scalar, detail::Option... O>
auto scalar_tensor(Scalar s, O... options) {
  using Default = std::conditional_t<detail::kIsComplex<Scalar>, std::complex<float>, float>;
  return detail::fill_with_scalar(detail::create_tensor<Default>("scalar_tensor", Shape(), {}, options...), s,
                                  "scalar_tensor");
}

/// Returns an uninitialized tensor with the strides `stride`, which may be non-contiguous or overlapping.
template <detail::Option... O>
auto empty_strided(const Shape& size, const Shape& stride, O... options) {
  return detail::create_strided<float, Cpu>("empty_strided", size, stride, {}, options...);
}

TENSOR_FACTORY_OUT_FORM(empty)
TENSOR_FACTORY_OUT_FORM(zeros)
TENSOR_FACTORY_OUT_FORM(ones)
TENSOR_FACTORY_OUT_FORM(full)

// The `new_` variants inherit the dtype and device of `self`, unless `options` override them.

template <TensorLike X, detail::Option... O>
auto new_empty(const X& self, const Shape& size, O... options) {
  return detail::create_zeros_or_empty_on_same_device<false>("new_empty", self, size, options...);
}

template <TensorLike X, detail::Option... O>
auto new_empty_strided(const X& self, const Shape& size, const Shape& stride, O... options) {
  return detail::create_strided<detail::ValueOf<X>, detail::BackendOf<X>>(
      "new_empty_strided", size, stride, self.get_shape_view().placement(), options...);
}

template <TensorLike X, detail::Option... O>
auto new_zeros(const X& self, const Shape& size, O... options) {
  return detail::create_zeros_or_empty_on_same_device<true>("new_zeros", self, size, options...);
}

template <TensorLike X, detail::Option... O>
auto new_ones(const X& self, const Shape& size, O... options) {
  return detail::fill_with_scalar(detail::create_on_same_device("new_ones", self, size, options...), true, "new_ones");
}

template <TensorLike X, Element Scalar, detail::Option... O>
auto new_full(const X& self, const Shape& size, Scalar fill_value, O... options) {
  return detail::fill_with_scalar(detail::create_on_same_device("new_full", self, size, options...), fill_value,
                                  "new_full");
}

// The `_like` variants have the shape of `input`. They inherit its dtype, device and memory format, unless `options`
// override them.

template <TensorLike X, detail::Option... O>
auto empty_like(const X& input, O... options) {
  return detail::create_zeros_or_empty_like<false>("empty_like", input, options...);
}

template <TensorLike X, detail::Option... O>
auto zeros_like(const X& input, O... options) {
  return detail::create_zeros_or_empty_like<true>("zeros_like", input, options...);
}

template <TensorLike X, detail::Option... O>
auto ones_like(const X& input, O... options) {
  return detail::fill_with_scalar(detail::create_like("ones_like", input, options...), true, "ones_like");
}

template <TensorLike X, Element Scalar, detail::Option... O>
auto full_like(const X& input, Scalar fill_value, O... options) {
  return detail::fill_with_scalar(detail::create_like("full_like", input, options...), fill_value, "full_like");
}

}  // namespace TENSOR_ISA
}  // namespace tensor
