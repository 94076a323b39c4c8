// Queries on tensors and dtypes.
#include "families.hpp"
#include "pointwise.hpp"

namespace binding {
namespace {

using namespace nb::literals;

/// Defines a function and a method that return `query(typed)`.
template <class Query>
void bind_query(nb::module_& module, const char* name, Query query) {
  module.def(name, [=](nb::handle input) { return parse_array(input, name).visit(query); }, "input"_a);
  define_method(module, name);
}

}  // namespace

void bind_queries(nb::module_& module) {
#define BIND_QUERY(name) bind_query(module, #name, [](const auto& x) { return tensor::name(x); })
  BIND_QUERY(numel);
  BIND_QUERY(is_complex);
  BIND_QUERY(is_floating_point);
  BIND_QUERY(is_signed);
  BIND_QUERY(is_nonzero);
  BIND_QUERY(is_pinned);

  module.def("item", [](nb::handle self) { return to_python(item(parse_array(self, "item"))); }, "self"_a);
  module.def(
      "is_same_size",
      [](nb::handle input, nb::handle other) {
        return parse_array(input, "is_same_size").sizes() == parse_array(other, "is_same_size").sizes();
      },
      "input"_a, "other"_a);
  module.def(
      "is_contiguous",
      [](nb::handle self, tensor::MemoryFormat format) {
        return parse_array(self, "is_contiguous").visit([=](const auto& x) { return x.is_contiguous(format); });
      },
      "self"_a, "memory_format"_a = tensor::MemoryFormat::Contiguous);
  for (const char* name : {"item", "is_same_size", "is_contiguous"}) define_method(module, name);

  module.def("can_cast", tensor::can_cast, "from_"_a, "to"_a);
  module.def("promote_types", tensor::promote_types, "type1"_a, "type2"_a);
  module.def(
      "result_type",
      [](nb::handle first, nb::handle other) {
        tensor::CommonType common;
        for (const nb::handle operand : {first, other}) {
          const auto number = try_parse_number(operand);
          common.add(
              {number ? get_number_dtype(*number) : parse_array(operand, "result_type").dtype(), number.has_value()});
        }
        return common.type();
      },
      "tensor"_a, "other"_a);
}

}  // namespace binding
