#include "options.hpp"

namespace binding {
namespace {

template <class T>
std::optional<T> pop_keyword_as(nb::kwargs& keywords, const char* name, std::string_view op) {
  const nb::object object = pop_keyword(keywords, name);
  if (object.is_none()) return std::nullopt;
  if (T value; nb::try_cast(object, value, false)) return value;
  throw_type_error(op, "invalid value for " + std::string(name) + ": " + nb::repr(object).c_str());
}

}  // namespace

Options::Options(std::string_view name, nb::kwargs keywords)
    : op(name),
      dtype(pop_keyword_as<ScalarType>(keywords, "dtype", op)),
      pin_memory(pop_keyword_as<bool>(keywords, "pin_memory", op).value_or(false)),
      format(
          pop_keyword_as<tensor::MemoryFormat>(keywords, "memory_format", op).value_or(tensor::MemoryFormat::Preserve)),
      out(pop_keyword(keywords, "out")) {
  if (const nb::object names_object = pop_keyword(keywords, "names"); !names_object.is_none())
    names = parse_names(names_object);
  if (pop_keyword_as<Layout>(keywords, "layout", op).value_or(Layout::Strided) != Layout::Strided)
    throw_type_error(op, "only zeros and empty accept a sparse layout");
  check_device(pop_keyword(keywords, "device"), op);
  if (pop_keyword_as<bool>(keywords, "requires_grad", op).value_or(false))
    throw_type_error(op, "requires_grad=True is not supported");
  reject_unknown_keywords(keywords, op);
}

tensor::Shape parse_size_argument(const nb::args& positional, nb::kwargs& keywords) {
  return positional.empty() && keywords.contains("size") ? parse_shape(pop_keyword(keywords, "size"))
                                                         : parse_shape(positional);
}

void check_device(nb::handle device, std::string_view op) {
  if (!device.is_none() && !nb::str(device).equal(nb::str("cpu")))
    throw_type_error(op, std::string("expected device 'cpu', got ") + nb::repr(device).c_str());
}

ScalarType get_default_dtype(const Number& number) {
  tensor::CommonType common;
  common.add({get_number_dtype(number), true});
  return common.type();
}

}  // namespace binding
