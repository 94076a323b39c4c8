// Named dimensions. Only the package's own tensors have names, since DLPack carries none.
#include <utility>
#include <vector>

#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using tensor::Dim, tensor::Dimname, tensor::Names;

nb::tuple get_names(nb::handle input) {
  nb::list names;
  for (const Dimname& name : parse_lazy_array(input, "names").names())
    name.is_wildcard() ? names.append(nb::none()) : names.append(name.str().c_str());
  return nb::tuple(names);
}

/// Implements rename(*names), rename(None) and rename(old="new").
Array rename_dims(nb::handle input, const nb::args& positional, const nb::kwargs& keywords) {
  const Array x = parse_lazy_array(input, "rename");
  if (!positional.empty() && !keywords.empty())
    throw_type_error("rename", "expected positional names or keywords, got both");
  if (positional.size() == 1 && positional[0].is_none())
    return inherit_flags(x, dispatch_array(x, "rename", [](const auto& typed) { return typed.rename(std::nullopt); }));
  if (keywords.empty()) return inherit_flags(x, with_names(x, parse_names(positional)));
  std::vector<std::pair<Dimname, Dimname>> pairs;
  for (const auto [old, name] : keywords) pairs.emplace_back(parse_name(old), parse_name(name));
  return inherit_flags(x, dispatch_array(x, "rename", [&](const auto& typed) { return typed.rename(pairs); }));
}

/// The (name, size) pairs that `unflatten` accepts.
struct NamedShape {
  tensor::Shape sizes;
  Names names;

  explicit NamedShape(nb::handle pairs) {
    if (!is_tuple_or_list(pairs))
      throw_type_error("unflatten", "expected a sequence of (name, size) pairs, got " + get_type_name(pairs));
    for (const nb::handle pair : pairs) {
      if (!is_tuple_or_list(pair) || nb::len(pair) != 2)
        throw_type_error("unflatten", std::string("expected a (name, size) pair, got ") + nb::repr(pair).c_str());
      names.push_back(parse_name(pair[0]));
      sizes.push_back(parse_integer(pair[1], "unflatten"));
    }
  }
};

}  // namespace

void bind_names(nb::module_& module) {
  module.def("names", get_names, "input"_a);
  nb::borrow<nb::class_<Array>>(module.attr("Tensor"))
      .def_prop_ro("names", get_names)
      .def("has_names", [](const Array& x) { return x.visit([](const auto& typed) { return typed.has_names(); }); });
  module.def("rename", rename_dims);
  define_method(module, "rename");
  define_in_place_view(module, "rename");
  define_view<const Names&>(module, "refine_names", AS_LAMBDA(refine_names), "names"_a);
  define_view<const Names&>(module, "align_to", AS_LAMBDA(align_to), "names"_a);
  for (const char* name : {"refine_names", "align_to"}) allow_star_arguments(module, name);
  define_view<const Input&>(
      module, "align_as", [](const auto& x, const Array& other) { return align_as(x, other.get_shape_view()); },
      "other"_a);

  define_view<Dim, Dim, const Dimname&>(module, "flatten", AS_LAMBDA(flatten), "start_dim"_a, "end_dim"_a, "out_dim"_a);
  define_view<const Names&, const Dimname&>(module, "flatten", AS_LAMBDA(flatten), "dims"_a, "out_dim"_a);
  define_view<Dim, nb::handle>(
      module, "unflatten",
      [](const auto& x, Dim dim, nb::handle pairs) {
        const NamedShape shape(pairs);
        return unflatten(x, dim, shape.sizes, shape.names);
      },
      "dim"_a, "sizes"_a);
  define_view<const Dimname&, Dim, Dim, std::int64_t>(module, "diagonal", AS_LAMBDA(diagonal), "outdim"_a, "dim1"_a,
                                                      "dim2"_a, "offset"_a = 0);
}

}  // namespace binding
