// Copies, casts and fills.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "tensor/dispatch/pointwise.hpp"
#include "tensor/dispatch/transfer.hpp"
#include "tensor/ops/creation/factories.hpp"

namespace tensor::inline TENSOR_ISA {

/// Returns a copy of `x` in newly allocated memory.
template <TensorLike X>
auto clone(const X& x, MemoryFormat memory_format = MemoryFormat::Preserve) {
  return Tensor<detail::ValueOf<X>, detail::BackendOf<X>>(
      detail::evaluate<detail::ValueOf<X>>(x, "clone", memory_format));
}

template <TensorLike X>
bool is_contiguous(const X& x, MemoryFormat memory_format = MemoryFormat::Contiguous) {
  detail::Handle layout(x.get_shape_view());
  if constexpr (!MaterializedTensor<X>) {
    std::int64_t strides[kMaxRank];
    detail::compute_result_strides(x.operands.get_layouts(), strides);
    detail::set_geometry(layout, x.sizes(), strides);
  }
  return detail::is_contiguous_in(layout, memory_format);
}

/// Returns `x` itself if it is contiguous in `memory_format`, and otherwise a contiguous copy.
template <TensorLike X>
auto contiguous(X&& x, MemoryFormat memory_format = MemoryFormat::Contiguous)
    -> Tensor<typename std::remove_cvref_t<X>::element_type, detail::BackendOf<X>> {
  if (memory_format == MemoryFormat::Preserve)
    detail::throw_error("contiguous", "expected a memory_format other than Preserve");
  if constexpr (MaterializedTensor<X>) {
    if (detail::is_contiguous_in(x.handle(), memory_format)) return std::forward<X>(x);
  }
  return clone(x, memory_format);
}

/// Copies `source` to `self`, with broadcasting, dtype conversion and device transfer. With `non_blocking`, the host
/// does not wait for a copy between a device and pinned memory.
template <TensorLike Self, TensorLike X>
Self copy_(Self&& self, X&& source, Flag non_blocking = false) {
  if constexpr (detail::check_writable<Self>()) {
    const detail::View& source_view = source.get_shape_view();
    detail::copy_across_backends(self, std::forward<X>(source), "copy_", non_blocking);
    detail::adopt_names(self, source_view, "copy_");
  }
  return std::forward<Self>(self);
}

/// Sets every element of `self` to `value`, a scalar or a 0-d tensor.
template <TensorLike Self, detail::TensorOrScalar Value>
Self fill_(Self&& self, const Value& value) {
  if constexpr (!detail::check_writable<Self>()) {
  } else if constexpr (TensorLike<Value>) {
    if (value.dim() != 0) detail::throw_error("fill_", "expected a 0-d value, got shape ", value.sizes());
    detail::copy_across_backends(self, value, "fill_");
  } else {
    detail::write_scalar(self, value, "fill_");
  }
  return std::forward<Self>(self);
}

template <TensorLike Self>
Self zero_(Self&& self) {
  return fill_(std::forward<Self>(self), false);
}

/// Returns `x` with the dtype, device, pinning and memory format in `options`, or `x` itself if it already has them.
/// A conversion of the dtype alone is lazy.
template <TensorLike X, class... O>
  requires detail::OptionList<O...>
TENSOR_INLINE auto to(X&& x, O... options) {
  using Options = detail::Options<detail::ValueOf<X>, detail::BackendOf<X>, O...>;
  using T = typename Options::type;
  using Backend = typename Options::backend;
  constexpr bool kSameType = std::is_same_v<T, detail::ValueOf<X>>;
  constexpr bool kSameBackend = std::is_same_v<Backend, detail::BackendOf<X>>;

  if constexpr (kSameBackend && Options::known_at_compile_time) {
    if constexpr (kSameType && MaterializedTensor<X>)
      return detail::materialize(std::forward<X>(x), "to");
    else
      return detail::make_unary_expression(detail::make_cast_node<T>(detail::get_kernel(x)), std::forward<X>(x));
  } else {
    constexpr bool kMayShare = kSameType && kSameBackend && MaterializedTensor<X>;
    using Result = Tensor<std::conditional_t<kMayShare, typename std::remove_cvref_t<X>::element_type, T>, Backend>;
    const detail::Placement current = x.get_shape_view().placement();
    constexpr bool kIsNonBlocking = (std::is_same_v<O, NonBlocking> || ...);
    Options resolved(current, options...);
    // As in PyTorch, since an asynchronous device-to-host copy requires pinned memory.
    if (kIsNonBlocking && std::is_same_v<Backend, Cpu> && !kSameBackend) resolved.placement.pinned = true;
    if constexpr (kMayShare) {
      const bool has_placement =
          resolved.placement.device == current.device && (current.pinned || !resolved.placement.pinned);
      if (has_placement && (resolved.format == MemoryFormat::Preserve || is_contiguous(x, resolved.format)))
        return detail::apply_names_option("to", Result(std::forward<X>(x)), options...);
    }
    Tensor<T, Backend> result(detail::allocate_like<Backend>(sizeof(T), detail::get_statement_inputs(x, "to"),
                                                             resolved.format, resolved.placement, "to"));
    detail::copy_across_backends(result, x, "to", kIsNonBlocking);
    return detail::apply_names_option("to", Result(std::move(result)), options...);
  }
}

/// Returns `x` with the dtype and device of `other`.
template <TensorLike X, TensorLike Other>
auto to(X&& x, const Other& other) {
  return to(std::forward<X>(x), other.dtype(), other.device());
}

/// Returns `x` in page-locked host memory. Requires CUDA.
template <TensorLike X>
auto pin_memory(X&& x) {
  return to(std::forward<X>(x), kPinned);
}

/// Returns the only element of `x`, converted to T unless T is void.
template <class T = void, TensorLike X>
TENSOR_INLINE auto item(const X& x) {
  if (x.numel() != 1) detail::throw_error("item", "expected a tensor with 1 element, got shape ", x.sizes());
  if constexpr (!MaterializedTensor<X> || X::is_cuda()) {
    return item<T>(detail::materialize(to(x, kCPU), "item"));
  } else if constexpr (!std::is_void_v<T>) {
    return detail::cast_scalar_checked<T>(item(x), "item");
  } else if constexpr (detail::kIsBool<detail::ValueOf<X>>) {
    return *x.handle().data != std::byte{0};
  } else {
    return static_cast<detail::ValueOf<X>>(*x.data_ptr());
  }
}

}  // namespace tensor::inline TENSOR_ISA
