// The bindings' two value types: Array, a tensor whose dtype is known only at run time, and Number, a Python scalar.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tensor/tensor.hpp>
#include <variant>

namespace binding {

using tensor::ScalarType;

template <class... T>
struct TypeList {
  using AnyTensor = std::variant<tensor::Tensor<T>...>;
  static constexpr tensor::TypeSet set{tensor::scalar_type_of<T>...};
};

/// The dtypes that the bindings support: those that PyTorch's ops generally accept.
using SupportedTypes = TypeList<bool, std::uint8_t, std::int8_t, std::int16_t, std::int32_t, std::int64_t, tensor::Half,
                                tensor::BFloat16, float, double, std::complex<float>, std::complex<double>>;

/// Throws a TypeError.
[[noreturn]] void throw_unsupported_dtype(std::string_view op, ScalarType type);

/// Calls `f` with the dtype tag of `type`, which must be in `Allowed`. Instantiates `f` only for those dtypes.
template <const tensor::TypeSet& Allowed = SupportedTypes::set, class Result, class F>
Result dispatch_as(std::string_view op, ScalarType type, const F& f) {
  return tensor::visit(type, [&](auto dtype) -> Result {
    if constexpr (Allowed.contains(decltype(dtype)()) && SupportedTypes::set.contains(decltype(dtype)()))
      return f(dtype);
    else
      throw_unsupported_dtype(op, type);
  });
}

struct Array {
  SupportedTypes::AnyTensor variant;
  /// The owner of the memory exported it as read-only.
  bool read_only = false;
  /// Lazy flags, which `conj` and `_neg_view` toggle. Every op except a view applies them with `resolve_lazy_flags`.
  bool conjugated = false, negated = false;

  template <class T>
  Array(tensor::Tensor<T> x, bool is_read_only = false) : variant(std::move(x)), read_only(is_read_only) {}

  template <class F>
  decltype(auto) visit(const F& f) const {
    return std::visit(f, variant);
  }
  template <class T>
  const tensor::Tensor<T>& as() const {
    return std::get<tensor::Tensor<T>>(variant);
  }

  ScalarType dtype() const;
  tensor::detail::IntArrayRef sizes() const;
  std::int64_t numel() const;
  void* data() const;
  tensor::Names names() const;
  bool is_lazy() const { return conjugated || negated; }
  bool shares_storage_with(const Array& other) const;
  /// Whether this array is unnamed and has the data pointer and shape of `old`, so that `old` needs no rebinding.
  bool has_same_metadata(const Array& old) const;

  /// A tensor with the same shape, strides and names, whose elements are never read.
  using ShapeView = tensor::Tensor<const bool>;
  ShapeView get_shape_view() const;
};

template <const tensor::TypeSet& Allowed = SupportedTypes::set, class F>
Array dispatch(std::string_view op, ScalarType type, const F& f) {
  return dispatch_as<Allowed, Array>(op, type, f);
}

using Number = std::variant<bool, std::int64_t, double, std::complex<double>>;

ScalarType get_number_dtype(const Number& number);
std::complex<double> to_complex(const Number& number);

/// Returns `x` itself if its dtype is `type`, and otherwise a converted copy.
Array cast(const Array& x, ScalarType type);
/// Returns `number` as a 0-d tensor of the number's own dtype.
Array to_array(const Number& number);
Number item(const Array& x);

/// Returns `number` as a 0-d tensor of dtype `type`. Throws if `type` cannot represent it.
Array cast_number(const Number& number, ScalarType type, std::string_view op);

/// Returns `x` with its lazy conjugation and negation applied. If either was set, the result is a copy, which is
/// read-only because writes to it would be lost.
Array resolve_lazy_flags(const Array& x);
/// Clears `read_only`. `x` must be an unshared copy.
Array mark_writable(Array x);
Array with_names(Array x, const tensor::Names& names);

/// Returns `x`, or throws if it is read-only.
Array require_writable(Array x, std::string_view op);
/// Copies `from` into `to`, casting and broadcasting as `copy_` does. Returns `to` with any propagated names.
Array copy(const Array& to, const Array& from, std::string_view op);

/// The `out=` argument, or the first argument of an in-place form.
struct OutputArgument {
  Array array;
  /// Whether `array` is a `tensor.Tensor`, which is resized to the result's shape if it is empty.
  bool can_resize;

  /// Copies `result` into `array`, unless it was computed there.
  void store(const Array& result, std::string_view op);
};

}  // namespace binding
