// Factories from user data: `tensor` copies it, and `from_blob` borrows it.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <utility>

#include "tensor/ops/creation/copy.hpp"
#include "tensor/ops/creation/factories.hpp"

namespace tensor {
inline namespace TENSOR_ISA {

/// Converts `number` to an element as `tensor` does: rounded if T is floating-point, and range-checked otherwise.
template <Element T, Element Number>
T convert_to_element(Number number) {
  using namespace detail;
  return kIsFloating<T> && !kIsComplex<Number> ? cast_scalar<T>(number) : cast_scalar_checked<T>(number, "tensor");
}

}  // namespace TENSOR_ISA

namespace detail::inline TENSOR_ISA {

/// `scalar_type` is the element type of `Data`, which is a scalar or nested ranges of scalars of any depth.
template <class Data>
struct NestedRangeTraits {};
template <Element Data>
struct NestedRangeTraits<Data> {
  using scalar_type = Data;
};
template <class Data>
  requires(!TensorLike<Data>) && requires(const Data& data) { std::size(data), std::begin(data); }
struct NestedRangeTraits<Data>
    : NestedRangeTraits<std::remove_cvref_t<decltype(*std::begin(std::declval<const Data&>()))>> {};

/// Appends the size of each nesting level of `data` to `sizes`, as found along the first elements.
template <class Data>
void append_nested_sizes(const Data& data, Shape& sizes) {
  if constexpr (!Element<Data>) {
    sizes.push_back(static_cast<std::int64_t>(std::size(data)));
    if (std::size(data) != 0) append_nested_sizes(*std::begin(data), sizes);
  }
}

template <class T, class Data>
void flatten_into(T*& out, const Data& data, const std::int64_t* sizes) {
  if constexpr (Element<Data>) {
    *out++ = convert_to_element<T>(data);
  } else {
    if (static_cast<std::int64_t>(std::size(data)) != *sizes)
      throw_error("tensor", "expected every row to have length ", *sizes, ", got ", std::size(data));
    for (const auto& item : data) flatten_into(out, item, sizes + 1);
  }
}

template <class Data, class... O>
auto create_from_values(const Data& data, O... options) {
  using Number = Canonical<typename NestedRangeTraits<Data>::scalar_type>;
  using T = typename Options<std::conditional_t<std::is_same_v<Number, int>, std::int64_t, Number>, Cpu, O...>::type;
  Shape sizes;
  append_nested_sizes(data, sizes);
  Tensor<T> values = create_tensor<T>("tensor", sizes, {});
  T* out = values.data_ptr();
  flatten_into(out, data, sizes.data());
  return to(std::move(values), options...);
}

template <class Pointee, class Deleter, class... O>
auto create_from_blob(Pointee* data, const Shape& sizes, const Shape& strides, Deleter deleter, O... options) {
  using Unqualified = std::remove_const_t<Pointee>;
  using ResolvedOptions = Options<std::conditional_t<std::is_void_v<Unqualified>, float, Unqualified>, Cpu, O...>;
  using Value = std::conditional_t<std::is_void_v<Unqualified>, typename ResolvedOptions::type, Unqualified>;
  static_assert(scalar_type_of<Value> == scalar_type_of<typename ResolvedOptions::type>,
                "tensor: from_blob does not convert; the dtype option must match the pointer's element type.");

  const bool has_elements = checked_numel(sizes, sizeof(Value), "from_blob") != 0;
  if (has_elements && data == nullptr)
    throw_error("from_blob", "expected a non-null data pointer for shape ", IntArrayRef(sizes));
  if (reinterpret_cast<std::uintptr_t>(data) % alignof(Value) != 0)
    throw_error("from_blob", "the data pointer is not aligned for dtype ", scalar_type_of<Value>);
  const ByteRange byte_range = compute_byte_range(sizes, strides, sizeof(Value), "from_blob");

  Handle handle(sizeof(Value));
  handle.data = static_cast<std::byte*>(const_cast<void*>(static_cast<const void*>(data)));
  set_geometry(handle, sizes, strides.data());
  auto named =
      apply_names_option("from_blob", Tensor<Value, typename ResolvedOptions::backend>(std::move(handle)), options...);
  // Ownership is transferred last, so that the caller still owns the memory if an earlier step throws.
  View& view = named.handle();
  (view.is_extended() ? view.owner->parent : view.owner) =
      adopt_storage(view.data + byte_range.begin, static_cast<std::size_t>(byte_range.end - byte_range.begin),
                    ResolvedOptions({}, options...).placement, true,
                    [data, deleter = std::move(deleter)]() mutable { deleter(data); });
  using Result =
      Tensor<std::conditional_t<std::is_const_v<Pointee>, const Value, Value>, typename ResolvedOptions::backend>;
  return Result(std::move(named).handle());
}

template <class T>
using List = std::initializer_list<T>;

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Copies `data`, which is a scalar, a nested braced list or a nested container such as std::vector. The default dtype
/// is that of the scalars, except that `int` becomes int64.
template <class Data, detail::Option... O>
  requires requires { typename detail::NestedRangeTraits<Data>::scalar_type; }
auto tensor(const Data& data, O... options) {
  return detail::create_from_values(data, options...);
}
#define TENSOR_FROM_BRACES(Braces)                       \
  template <Element T, detail::Option... O>              \
  auto tensor(Braces data, O... options) {               \
    return detail::create_from_values(data, options...); \
  }
TENSOR_FROM_BRACES(detail::List<T>)
TENSOR_FROM_BRACES(detail::List<detail::List<T>>)
TENSOR_FROM_BRACES(detail::List<detail::List<detail::List<T>>>)
TENSOR_FROM_BRACES(detail::List<detail::List<detail::List<detail::List<T>>>>)
TENSOR_FROM_BRACES(detail::List<detail::List<detail::List<detail::List<detail::List<T>>>>>)
#undef TENSOR_FROM_BRACES

/// Returns a tensor that references `data` without copying. The memory must outlive the tensor, unless `deleter(data)`
/// frees it; `deleter` is not called if from_blob throws. `strides` are in elements. A pointer to const yields a
/// read-only tensor, and a `void*` takes its dtype from `options`.
template <class Pointee, std::invocable<Pointee*> Deleter, detail::Option... O>
auto from_blob(Pointee* data, const Shape& sizes, const Shape& strides, Deleter deleter, O... options) {
  return detail::create_from_blob(data, sizes, strides, std::move(deleter), options...);
}
template <class Pointee, detail::Option... O>
auto from_blob(Pointee* data, const Shape& sizes, const Shape& strides, O... options) {
  return from_blob(data, sizes, strides, [](Pointee* /*data*/) {}, options...);
}
template <class Pointee, std::invocable<Pointee*> Deleter, detail::Option... O>
auto from_blob(Pointee* data, const Shape& sizes, Deleter deleter, O... options) {
  detail::checked_numel(sizes, 1, "from_blob");
  Shape strides = sizes;
  detail::compute_format_strides(sizes, detail::Options<float, Cpu, O...>({}, options...).format, &strides[0],
                                 "from_blob");
  return from_blob(data, sizes, strides, std::move(deleter), options...);
}
template <class Pointee, detail::Option... O>
auto from_blob(Pointee* data, const Shape& sizes, O... options) {
  return from_blob(data, sizes, [](Pointee* /*data*/) {}, options...);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
