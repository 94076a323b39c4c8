// Conversions between Python objects and the bindings' value types. All of them require the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <string_view>

#include "array.hpp"

namespace binding {

namespace nb = nanobind;

/// Throws a TypeError with the message "`op`: `text`".
[[noreturn]] void throw_type_error(std::string_view op, const std::string& text);
/// Returns the name of the Python type of `object`, for error messages.
std::string get_type_name(nb::handle object);

/// Converts a `tensor.Tensor` or any object with `__dlpack__`, without a copy. Returns nullopt for other objects.
std::optional<Array> try_parse_array(nb::handle object);
Array parse_array(nb::handle object, std::string_view op);
/// Like `parse_array`, but leaves the lazy conjugation and negation unapplied, for view ops.
Array parse_lazy_array(nb::handle object, std::string_view op);

std::optional<Number> try_parse_number(nb::handle object);
/// Accepts a number or a 0-d tensor.
Number parse_number(nb::handle object, std::string_view op);
nb::object to_python(const Number& number);
nb::tuple to_tuple(tensor::detail::IntArrayRef numbers);

bool is_tuple_or_list(nb::handle object);
std::int64_t parse_integer(nb::handle object, std::string_view op);
/// Accepts a sequence of strings, None and `...`, which may also be wrapped in the tuple of `*args`.
tensor::Names parse_names(nb::handle object);

/// Accepts one integer or a sequence of integers, which may also be wrapped in the tuple of `*args`.
tensor::Shape parse_shape(nb::handle object);

/// Implements `__dlpack__`.
nb::object export_dlpack(const Array& x, const nb::kwargs& options);

/// Removes `name` from `keywords` and returns its value, or None if it is absent.
nb::object pop_keyword(nb::kwargs& keywords, const char* name);
/// Removes `name` from `keywords` and returns its truth value.
bool pop_flag(nb::kwargs& keywords, const char* name);
/// Throws a TypeError unless `keywords` is empty.
void reject_unknown_keywords(const nb::kwargs& keywords, std::string_view op);

template <class F>
auto without_gil(const F& f) {
  const nb::gil_scoped_release release;
  return f();
}

/// Runs `compute(out)` without the GIL and returns its result. If `target` is not None, stores the result in `target`
/// and returns that instead.
template <class Compute>
nb::object compute_into(nb::handle target, bool can_resize, std::string_view op, const Compute& compute) {
  if (target.is_none()) return nb::cast(without_gil([&] { return compute(nullptr); }));
  const bool is_native_tensor = nb::isinstance<Array>(target);
  OutputArgument out{require_writable(parse_array(target, op), op), can_resize && is_native_tensor};
  without_gil([&] { out.store(compute(&out.array), op); });
  if (is_native_tensor && !out.array.has_same_metadata(nb::cast<Array&>(target))) nb::cast<Array&>(target) = out.array;
  return nb::borrow(target);
}

}  // namespace binding
