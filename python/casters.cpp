#include "casters.hpp"

#include <nanobind/stl/string_view.h>

#include <vector>

namespace binding {

tensor::Dim parse_dim(nb::handle object) {
  // The string_view points into the argument, which outlives the call.
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string_view>(object);
  if (nb::isinstance<nb::bool_>(object)) throw_type_error("dim", "expected an integer or a name, got bool");
  return parse_integer(object, "dim");
}

tensor::Dims parse_dims(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  if (!is_tuple_or_list(object)) return parse_dim(object);
  std::vector<tensor::Dim> dims;
  for (const nb::handle item : object) dims.push_back(parse_dim(item));
  return dims;
}

std::optional<tensor::Dim> get_optional_dim(const tensor::Dims& dims) {
  if (dims.size() > 1) throw_type_error("dim", "expected at most one dimension, got " + std::to_string(dims.size()));
  return dims.size() == 1 ? std::optional(dims[0]) : std::nullopt;
}

tensor::IntVector parse_integers(nb::handle object) {
  if (!is_tuple_or_list(object))
    throw_type_error("sizes", "expected a sequence of integers, got " + get_type_name(object));
  std::vector<std::int64_t> numbers;
  for (const nb::handle item : object) numbers.push_back(parse_integer(item, "sizes"));
  return numbers;
}

tensor::Dimname parse_name(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  if (object.is(nb::ellipsis())) return "...";
  if (!nb::isinstance<nb::str>(object))
    throw_type_error("names", "expected a string or None, got " + get_type_name(object));
  return nb::cast<std::string_view>(object);
}

tensor::Names parse_names(nb::handle object) {
  if (!is_tuple_or_list(object))
    throw_type_error("names", "expected a sequence of names, got " + get_type_name(object));
  if (nb::len(object) == 1 && is_tuple_or_list(object[0])) return parse_names(object[0]);
  tensor::Names names;
  for (const nb::handle item : object) names.push_back(parse_name(item));
  return names;
}

Indices::Indices(nb::handle object) : Array(parse_array(object, "index")) {
  if (dtype() != tensor::kInt64 && dtype() != tensor::kInt32 && numel() != 0)
    throw tensor::IndexError(std::string("index: expected indices of dtype int32 or int64, got ") + name_of(dtype()));
  variant = cast(*this, tensor::kInt64).variant;
}

}  // namespace binding
