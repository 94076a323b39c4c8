// The class Tensor, the enums and the exceptions. The op families add the methods.
#include <nanobind/stl/string.h>

#include <sstream>
#include <string>

#include "casters.hpp"
#include "families.hpp"
#include "options.hpp"

namespace binding {
namespace {

using namespace nb::literals;

nb::object to_list(const Array& x) {
  if (x.sizes().empty()) return to_python(item(x));
  nb::list rows;
  for (std::int64_t i = 0; i < x.sizes()[0]; ++i)
    rows.append(to_list(x.visit([=](const auto& typed) -> Array { return typed[i]; })));
  return rows;
}

void bind_enums(nb::module_& module) {
  nb::enum_<ScalarType> dtype(module, "dtype");
  for (int i = 0; i < static_cast<int>(ScalarType::Undefined); ++i) {
    if (const auto type = static_cast<ScalarType>(i); SupportedTypes::set.contains(type))
      dtype.value(name_of(type), type);
  }
  dtype.export_values();
  const char* const aliases[][2] = {{"half", "float16"},     {"float", "float32"},     {"double", "float64"},
                                    {"short", "int16"},      {"int", "int32"},         {"long", "int64"},
                                    {"cfloat", "complex64"}, {"cdouble", "complex128"}};
  for (const auto& [alias, name] : aliases) nb::setattr(module, alias, module.attr(name));

  using enum tensor::MemoryFormat;
  nb::enum_<tensor::MemoryFormat>(module, "memory_format")
      .value("preserve_format", Preserve)
      .value("contiguous_format", Contiguous)
      .value("channels_last", ChannelsLast)
      .value("channels_last_3d", ChannelsLast3d)
      .export_values();
  nb::enum_<Layout>(module, "layout")
      .value("strided", Layout::Strided)
      .value("sparse_coo", Layout::SparseCoo)
      .value("sparse_csr", Layout::SparseCsr)
      .value("sparse_csc", Layout::SparseCsc)
      .export_values();
}

}  // namespace

void bind_tensor(nb::module_& module) {
  const nb::exception<tensor::Error> error(module, "Error", PyExc_RuntimeError);
  [[maybe_unused]] const nb::exception<tensor::IndexError> index_error(
      module, "IndexError", nb::make_tuple(error, nb::handle(PyExc_IndexError)));
  bind_enums(module);
  nb::class_<Array>(module, "Tensor")
      .def_prop_ro("dtype", &Array::dtype)
      .def_prop_ro("shape", [](const Array& x) { return to_tuple(x.sizes()); })
      .def_prop_ro("ndim", [](const Array& x) { return x.sizes().size(); })
      .def("stride",
           [](const Array& x) { return x.visit([](const auto& typed) { return to_tuple(typed.strides()); }); })
      .def("data_ptr", [](const Array& x) { return reinterpret_cast<std::uintptr_t>(x.data()); })
      .def(
          "stride",
          [](const Array& x, tensor::Dim dim) { return x.visit([=](const auto& typed) { return typed.stride(dim); }); },
          "dim"_a)
      .def("size", [](const Array& x) { return to_tuple(x.sizes()); })
      .def(
          "size",
          [](const Array& x, tensor::Dim dim) { return x.visit([=](const auto& typed) { return typed.size(dim); }); },
          "dim"_a)
      .def("dim", [](const Array& x) { return x.sizes().size(); })
      .def("storage_offset",
           [](const Array& x) { return x.visit([](const auto& typed) { return typed.storage_offset(); }); })
      .def("tolist", [](const Array& x) { return to_list(resolve_lazy_flags(x)); })
      .def("__len__", [](const Array& x) { return x.visit([](const auto& typed) { return typed.size(0); }); })
      .def("__float__", [](const Array& x) { return nb::float_(to_python(item(resolve_lazy_flags(x)))); })
      .def("__int__", [](const Array& x) { return nb::int_(to_python(item(resolve_lazy_flags(x)))); })
      .def("__array__",
           [](nb::handle self, const nb::args& positional, const nb::kwargs& keywords) {
             const nb::module_ numpy = nb::module_::import_("numpy");
             return numpy.attr("asarray")(numpy.attr("from_dlpack")(self), *positional, **keywords);
           })
      .def("__dlpack__",
           [](const Array& x, nb::kwargs options) {
             const bool force_copy = pop_flag(options, "copy");
             if (x.is_lazy()) return export_dlpack(mark_writable(resolve_lazy_flags(x)), options);
             return export_dlpack(force_copy ? x.visit([](const auto& typed) -> Array { return typed.clone(); }) : x,
                                  options);
           })
      .def("__dlpack_device__", [](const Array& /*x*/) { return nb::make_tuple(1, 0); })  // DLPack's code for the CPU
      .def("__repr__", [](const Array& x) {
        std::ostringstream text;
        resolve_lazy_flags(x).visit([&](const auto& typed) { text << typed; });
        return text.str();
      });
}

void bind_operators(nb::module_& module) {
  nb::class_<Array> type = nb::borrow<nb::class_<Array>>(module.attr("Tensor"));
  const auto alias = [&](const std::string& special, const std::string& name) {
    nb::setattr(type, ("__" + special + "__").c_str(),
                nb::steal(PyInstanceMethod_New(module.attr(name.c_str()).ptr())));
  };
  // The functions are looked up on each call: a stored reference would form a cycle that outlives the interpreter.
  const nb::handle scope = module;
  alias("matmul", "matmul");
  type.def("__rmatmul__", [scope](nb::handle self, nb::handle other) { return scope.attr("matmul")(other, self); });
  const char* const arithmetic[][2] = {{"add", "add"},
                                       {"sub", "sub"},
                                       {"mul", "mul"},
                                       {"truediv", "div"},
                                       {"floordiv", "floor_divide"},
                                       {"mod", "remainder"},
                                       {"pow", "pow"},
                                       {"and", "bitwise_and"},
                                       {"or", "bitwise_or"},
                                       {"xor", "bitwise_xor"},
                                       {"lshift", "bitwise_left_shift"},
                                       {"rshift", "bitwise_right_shift"}};
  for (const auto& pair : arithmetic) {
    const std::string special = pair[0];
    alias(special, pair[1]);
    alias('i' + special, pair[1] + std::string("_"));
    type.def(("__r" + special + "__").c_str(),
             [scope, name = pair[1]](nb::handle self, nb::handle other) { return scope.attr(name)(other, self); });
  }
  for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge", "neg", "abs"}) alias(name, name);
  alias("invert", "bitwise_not");
  alias("bool", "is_nonzero");

  // The methods whose argument order differs from that of the functions.
  type.def(
      "where",
      [scope](nb::handle self, nb::handle condition, nb::handle other) {
        return scope.attr("where")(condition, self, other);
      },
      "condition"_a, "other"_a);
  type.def("polygamma", [scope](nb::handle self, nb::handle n) { return scope.attr("polygamma")(n, self); }, "n"_a);
}

}  // namespace binding
