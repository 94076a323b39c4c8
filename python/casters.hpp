// nanobind type casters for the library's parameter types, so that a binding can declare the C++ function's parameters.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>

#include "convert.hpp"

namespace binding {

tensor::Dim parse_dim(nb::handle object);
/// Accepts one dimension, a sequence of dimensions, or None.
tensor::Dims parse_dims(nb::handle object);
tensor::IntVector parse_integers(nb::handle object);
/// Returns the only element of `dims`, or nullopt if it is empty. Throws if it has several.
std::optional<tensor::Dim> get_optional_dim(const tensor::Dims& dims);
/// Accepts a string, None or `...`.
tensor::Dimname parse_name(nb::handle object);

/// A tensor argument, with its lazy conjugation and negation applied.
struct Input : Array {
  explicit Input(nb::handle object) : Array(parse_array(object, "tensor")) {}
};

/// An index tensor argument of dtype int32 or int64, converted to int64.
struct Indices : Array {
  explicit Indices(nb::handle object);
  const tensor::Tensor<std::int64_t>& get() const { return as<std::int64_t>(); }
};

template <class T>
T construct_from(nb::handle object) {
  return T(object);
}

/// A TypeError from `Convert` makes nanobind try the next overload.
template <class T, T (*Convert)(nb::handle)>
struct Caster {
  using Value = T;
  template <class U>
  using Cast = nb::detail::movable_cast_t<U>;
  static constexpr auto Name = nb::detail::const_name("object");
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  std::optional<T> value;
  /// Any other exception from `Convert`. It is rethrown when the value is used.
  std::exception_ptr error;

  bool from_python(nb::handle object, std::uint32_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    // Reject non-tensors without an exception, which costs more than most calls.
    if (std::is_base_of_v<Array, T> && !nb::isinstance<Array>(object) && !nb::hasattr(object, "__dlpack__"))
      return false;
    try {
      value.emplace(Convert(object));
    } catch (const nb::builtin_exception&) {
      return false;
    } catch (...) {
      error = std::current_exception();
    }
    return true;
  }
  explicit operator T&() { return error ? (std::rethrow_exception(error), *value) : *value; }
  explicit operator T&&() { return std::move(operator T&()); }
};

}  // namespace binding

#define BINDING_CASTER(T, convert) \
  template <>                      \
  struct nanobind::detail::type_caster<T> : binding::Caster<T, convert> {}

BINDING_CASTER(tensor::Dim, binding::parse_dim);
BINDING_CASTER(tensor::Dims, binding::parse_dims);
BINDING_CASTER(tensor::Shape, binding::parse_shape);
BINDING_CASTER(tensor::IntVector, binding::parse_integers);
BINDING_CASTER(tensor::Dimname, binding::parse_name);
BINDING_CASTER(tensor::Names, binding::parse_names);
BINDING_CASTER(binding::Input, binding::construct_from<binding::Input>);
BINDING_CASTER(binding::Indices, binding::construct_from<binding::Indices>);
