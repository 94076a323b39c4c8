// Converts arguments to materialized tensors of an op's compute type, so that the op is compiled once per dtype.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/ops/creation/copy.hpp"
#include "tensor/ops/creation/from_data.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The promoted dtype of the tensor types `X`. It is a variable because nvcc cannot evaluate the call in a signature.
template <class... X>
inline constexpr ScalarType kCommonScalarType =
    common_type({PromotionOperand{std::remove_cvref_t<X>::scalar_type(), false}...});
template <class... X>
using CommonElementType = tensor::TypeOf<kCommonScalarType<X...>>;

/// The compute type for matrix products of T. Integer wraparound gives the same result in any type at least as wide.
template <class T>
using ProductType =
    std::conditional_t<kIsInteger<T>, std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>, MathType<T>>;

/// Returns a handle to the elements of `x` as type T: that of `x` if it is a materialized tensor of T, else a new one.
template <class T, class X>
TENSOR_INLINE decltype(auto) materialize_as(const X& x, [[maybe_unused]] std::string_view op_name) {
  if constexpr (MaterializedTensor<X> && std::is_same_v<ValueOf<X>, T>)
    return x.handle();
  else
    return evaluate<T>(x, op_name);
}

/// Casts `wide`, a result in the compute type, to the result type T.
template <class T, class Wide, class Backend>
TENSOR_INLINE Tensor<T, Backend> cast_to_result_type(Tensor<Wide, Backend>&& wide) {
  if constexpr (std::is_same_v<T, Wide>)
    return std::move(wide);
  else
    return clone(to(std::move(wide), Dtype<T>()));
}

/// Returns `x` as an unnamed tensor of T. It may share memory with `x`, so the caller must not write to it.
template <class T, class X>
Tensor<T, BackendOf<X>> to_compute_tensor(const X& x, std::string_view op_name) {
  Handle handle = materialize_as<T>(x, op_name);
  drop_names(handle);
  return Tensor<T, BackendOf<X>>(std::move(handle));
}

/// Returns `x` as a contiguous, unnamed tensor of T that a result may retain and write. A read-only `x` is copied.
template <class T, class X>
Tensor<T, BackendOf<X>> to_owned_contiguous(const X& x, std::string_view op_name) {
  const auto elements = to_compute_tensor<T>(x, op_name);
  return std::is_const_v<typename X::element_type> ? clone(elements, MemoryFormat::Contiguous) : contiguous(elements);
}

/// Copies the host array `indices` to a new tensor on the device of `like`.
template <class X>
auto copy_indices_to_device(const X& like, IntArrayRef indices) {
  return clone(to(from_blob(indices.data(), {indices.size()}), like.device()));
}

}  // namespace tensor::detail::inline TENSOR_ISA
