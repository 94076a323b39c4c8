#include "define.hpp"

#include <string>

namespace binding {

Array inherit_flags(const Array& source, Array result, bool is_view) {
  result.conjugated = source.conjugated;
  result.negated = source.negated;
  result.read_only = source.read_only;
  return is_view ? result : mark_writable(resolve_lazy_flags(result));
}

nb::object rebind(nb::handle self, const Array& x) {
  if (!nb::isinstance<Array>(self)) return nb::cast(x);
  nb::cast<Array&>(self) = x;
  return nb::borrow(self);
}

// The functions are looked up on each call: a stored reference would form a cycle that outlives the interpreter.

void allow_star_arguments(nb::module_& module, const char* name) {
  module.def(name, [scope = nb::handle(module), name](nb::handle input, nb::handle first, const nb::args& remaining) {
    if (is_tuple_or_list(first)) throw_type_error(name, std::string("invalid argument ") + nb::repr(first).c_str());
    return scope.attr(name)(input, nb::make_tuple(first) + remaining);
  });
  define_method(module, name);
}

void define_in_place_view(nb::module_& module, const char* name) {
  const std::string in_place = name + std::string("_");
  module.def(in_place.c_str(), [scope = nb::handle(module), name](nb::handle self, const nb::args& positional,
                                                                  const nb::kwargs& keywords) {
    return rebind(self, nb::cast<Array>(scope.attr(name)(self, *positional, **keywords)));
  });
  define_method(module, in_place.c_str());
}

void define_in_place_by_out(nb::module_& module, const char* name) {
  const std::string in_place = name + std::string("_");
  module.def(in_place.c_str(), [scope = nb::handle(module), name](nb::handle self, const nb::args& positional,
                                                                  const nb::kwargs& keywords) {
    return scope.attr(name)(self, *positional, "out"_a = self, **keywords);
  });
  define_method(module, in_place.c_str());
}

void require_dtype(const Array& x, ScalarType type, std::string_view op) {
  if (x.dtype() != type)
    throw_type_error(op, std::string("expected dtype ") + name_of(type) + ", got " + name_of(x.dtype()));
}

void require_dtype(const Array* out, ScalarType type, std::string_view op) {
  if (out != nullptr) require_dtype(*out, type, op);
}

nb::object make_named_tuple(nb::handle module, const char* name, const char* fields, const std::vector<Array>& results,
                            nb::handle out) {
  const nb::object types = nb::borrow<nb::module_>(module).def_submodule("return_types");
  if (!nb::hasattr(types, name))
    nb::setattr(types, name, nb::module_::import_("collections").attr("namedtuple")(name, fields));
  if (out.is_none()) {
    nb::list items;
    for (const Array& result : results) items.append(result);
    return types.attr(name)(*items);
  }
  if (!is_tuple_or_list(out) || nb::len(out) != results.size())
    throw_type_error(name, "expected out to be a sequence of " + std::to_string(results.size()) + " tensors");
  // The first pass only validates, so that no output is written unless all are compatible.
  for (const bool is_write_pass : {false, true}) {
    for (std::size_t k = 0; k < results.size(); ++k) {
      const Array target = require_writable(parse_array(out[k], name), name);
      require_dtype(target, results[k].dtype(), name);
      if (is_write_pass ||
          (target.sizes() != results[k].sizes() && !(target.numel() == 0 && nb::isinstance<Array>(out[k]))))
        compute_into(out[k], true, name, [&](const Array* /*out*/) { return results[k]; });
    }
  }
  return types.attr(name)(*out);
}

std::vector<Array> parse_arrays(nb::handle list, std::string_view op) {
  if (!is_tuple_or_list(list)) throw_type_error(op, "expected a sequence of tensors, got " + get_type_name(list));
  if (nb::len(list) == 1 && is_tuple_or_list(list[0])) return parse_arrays(list[0], op);
  std::vector<Array> arrays;
  for (const nb::handle item : list) arrays.push_back(parse_array(item, op));
  return arrays;
}

}  // namespace binding
