// Subscripts, and the ops that read by indices and masks.
#include <vector>

#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using tensor::Dim, tensor::indexing::TensorIndex;

tensor::Bound parse_slice_bound(nb::handle bound) {
  if (bound.is_none()) return std::nullopt;
  if (const auto array = try_parse_array(bound)) return Indices(bound).get().item();
  const Py_ssize_t clamped = PyNumber_AsSsize_t(bound.ptr(), nullptr);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return clamped;
}

TensorIndex parse_index_item(nb::handle scope, nb::handle item) {
  if (item.is_none()) return std::nullopt;
  if (item.is(nb::ellipsis())) return tensor::indexing::Ellipsis;
  if (nb::isinstance<nb::slice>(item))
    return tensor::indexing::Slice(parse_slice_bound(item.attr("start")), parse_slice_bound(item.attr("stop")),
                                   parse_slice_bound(item.attr("step")));
  if (const auto number = try_parse_number(item)) {
    if (const auto* flag = std::get_if<bool>(&*number)) return *flag;
    return parse_integer(item, "index");
  }
  const nb::object tensor = try_parse_array(item) ? nb::borrow(item) : scope.attr("tensor")(item);
  if (const Array array = parse_array(tensor, "index"); array.dtype() == tensor::kBool) return array.as<bool>();
  return Indices(tensor).get();
}

/// Parses a tuple of index items, or a single item. Unless `is_subscript`, a list counts as a tuple, as in PyTorch.
std::vector<TensorIndex> parse_index_items(nb::handle scope, nb::handle key, bool is_subscript) {
  if (is_subscript ? !nb::isinstance<nb::tuple>(key) : !is_tuple_or_list(key)) return {parse_index_item(scope, key)};
  std::vector<TensorIndex> items;
  for (const nb::handle item : key) items.push_back(parse_index_item(scope, item));
  return items;
}

Array read_indexed(const Array& x, const std::vector<TensorIndex>& items) {
  const auto run = [&] { return dispatch_array(x, "index", [&](const auto& typed) { return typed.index(items); }); };
  const bool is_view =
      std::ranges::all_of(items, [](const TensorIndex& item) { return item.kind < TensorIndex::Kind::IndexTensor; });
  return inherit_flags(x, is_view ? run() : without_gil(run), is_view);
}

/// Converts `values`, which is a tensor, a number or a nested list, to an array of dtype `type`.
Array parse_values(nb::handle scope, nb::handle values, ScalarType type) {
  if (const auto array = try_parse_array(values)) return cast(*array, type);
  if (const auto number = try_parse_number(values)) return cast_number(*number, type, "index_put_");
  return nb::cast<Array>(scope.attr("tensor")(values, "dtype"_a = type));
}

Array write_indexed(nb::handle scope, const Array& x, const std::vector<TensorIndex>& items, nb::handle object,
                    bool accumulate, bool in_place) {
  const Array values = parse_values(scope, object, x.dtype());
  return without_gil([&] {
    return dispatch_array(x, "index_put", [&](auto typed) {
      return in_place ? typed.index_put_(items, require_same_dtype(typed, values), accumulate)
                      : typed.index_put(items, require_same_dtype(typed, values), accumulate);
    });
  });
}

void bind_subscripts(nb::module_& module) {
  const nb::handle scope = module;
  module.def(
      "index",
      [scope](nb::handle input, nb::handle indices) {
        return read_indexed(parse_lazy_array(input, "index"), parse_index_items(scope, indices, false));
      },
      "input"_a, "indices"_a);
  for (const bool in_place : {false, true}) {
    const char* name = in_place ? "index_put_" : "index_put";
    module.def(
        name,
        [=](nb::handle input, nb::handle indices, nb::handle values, bool accumulate) {
          const Array x = parse_array(input, name);
          const Array result = write_indexed(scope, in_place ? require_writable(x, name) : x,
                                             parse_index_items(scope, indices, false), values, accumulate, in_place);
          return in_place ? nb::borrow(input) : nb::cast(result);
        },
        "input"_a, "indices"_a, "values"_a, "accumulate"_a = false);
    define_method(module, name);
  }
  define_method(module, "index");
  nb::borrow<nb::class_<Array>>(module.attr("Tensor"))
      .def(
          "__getitem__",
          [scope](const Array& x, nb::handle key) { return read_indexed(x, parse_index_items(scope, key, true)); },
          "key"_a.none())
      .def(
          "__setitem__",
          [scope](const Array& x, nb::handle key, nb::handle values) {
            write_indexed(scope, require_writable(resolve_lazy_flags(x), "index_put_"),
                          parse_index_items(scope, key, true), values, false, true);
          },
          "key"_a.none(), "values"_a)
      .def("__iter__", [scope](nb::handle self) { return nb::iter(scope.attr("unbind")(self)); });
}

const tensor::Tensor<bool>& get_bool_mask(const Array& mask) {
  require_dtype(mask, tensor::kBool, "mask");
  return mask.as<bool>();
}

void bind_masks(nb::module_& module) {
  define_copy_with_out<void, const Input&>(
      module, "masked_select",
      [](auto& out, const auto& x, const Array& mask) { return masked_select_out(out, x, get_bool_mask(mask)); },
      "mask"_a);
#define MASKED_SCATTER(name)                                                \
  module, #name,                                                            \
      [](const auto& x, const Array& mask, const Array& source) {           \
        return name(x, get_bool_mask(mask), require_same_dtype(x, source)); \
      },                                                                    \
      "mask"_a, "source"_a
  define_copy<const Input&, const Input&>(MASKED_SCATTER(masked_scatter));
  define_in_place<const Input&, const Input&>(MASKED_SCATTER(masked_scatter_));

  define_copy_with_out<std::int64_t>(module, "nonzero", AS_LAMBDA(nonzero_out), nb::kw_only());
  module.def(
      "nonzero",
      [scope = nb::handle(module)](nb::handle input, bool as_tuple, nb::handle out) -> nb::object {
        if (!as_tuple) return scope.attr("nonzero")(input, "out"_a = out);
        if (!out.is_none()) throw_type_error("nonzero", "out must be None when as_tuple=True");
        nb::list columns;
        const Input x(input);
        for (const auto& column :
             without_gil([&] { return x.visit([](const auto& typed) { return nonzero(typed, tensor::kAsTuple); }); }))
          columns.append(Array(column));
        return nb::tuple(columns);
      },
      "input"_a, nb::kw_only(), "as_tuple"_a, "out"_a = nb::none());
  define_method(module, "nonzero");
}

}  // namespace

void bind_indexing(nb::module_& module) {
  bind_subscripts(module);
  bind_masks(module);
#define INDEX_ALONG_DIM(name)                                                                                       \
  module, #name,                                                                                                    \
      [](auto& out, const auto& x, Dim dim, const Indices& index) { return name##_out(out, x, dim, index.get()); }, \
      "dim"_a, "index"_a
  define_copy_with_out<void, Dim, const Indices&>(INDEX_ALONG_DIM(gather));
  define_copy_with_out<void, Dim, const Indices&>(INDEX_ALONG_DIM(index_select));
  define_copy_with_out<void, const Indices&>(
      module, "take", [](auto& out, const auto& x, const Indices& index) { return take_out(out, x, index.get()); },
      "index"_a);
  define_copy_with_out<void, const Indices&, const tensor::Dims&>(
      module, "take_along_dim",
      [](auto& out, const auto& x, const Indices& indices, const tensor::Dims& dim) {
        return take_along_dim_out(out, x, indices.get(), get_optional_dim(dim));
      },
      "indices"_a, "dim"_a = nb::none());
  module.def(
      "one_hot",
      [](const Indices& classes, std::int64_t count) {
        return without_gil([&] { return Array(one_hot(classes.get(), count)); });
      },
      "tensor"_a, "num_classes"_a = -1);
}

}  // namespace binding
