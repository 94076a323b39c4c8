// The class NestedTensor and its ops, in float32 and float64.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>
#include <tensor/nested.hpp>

#include "layers.hpp"

namespace binding {
namespace {

using tensor::Dim, tensor::NestedTensor, tensor::Shape;

struct Nested {
  std::variant<NestedTensor<float>, NestedTensor<double>> variant;

  template <tensor::NestedLike X>
  Nested(const X& x) : variant(NestedTensor<typename X::value_type>(x)) {}
};

template <class F>
Nested create_nested(const Array& x, const char* op, const F& f) {
  return without_gil([&] {
    return dispatch_as<kFloat32And64, Nested>(op, x.dtype(), [&]<class T>(tensor::Dtype<T>) { return f(x.as<T>()); });
  });
}

#define ON_NESTED(Result, ...) \
  without_gil(                 \
      [&] { return std::visit([&]<class T>(const NestedTensor<T>& a) -> Result { return __VA_ARGS__; }, x.variant); })

#define REDUCTION(name)                                                                                            \
  def(                                                                                                             \
      #name,                                                                                                       \
      [](const Nested& x, const tensor::Dims& dim, bool keepdim) {                                                 \
        if (ON_NESTED(bool, reduces_jagged_dim(a, dim))) return nb::cast(ON_NESTED(Array, name(a, dim, keepdim))); \
        return nb::cast(ON_NESTED(Nested, name(a, dim, keepdim, tensor::kJagged)));                                \
      },                                                                                                           \
      "dim"_a = nb::none(), "keepdim"_a = false)

template <class X>
bool reduces_jagged_dim(const X& x, const tensor::Dims& dims) {
  const auto is_jagged = [&](Dim dim) { return dim.resolve(static_cast<int>(x.dim()), "dim") == x.jagged_dim(); };
  return dims.size() == 0 || std::ranges::any_of(dims, is_jagged);
}

template <class List>
std::vector<Array> to_arrays(const List& tensors) {
  return {tensors.begin(), tensors.end()};
}

void bind_class(nb::module_& module) {
  nb::class_<Nested>(module, "NestedTensor")
      .def("__repr__", [](const Nested& x) { return ON_NESTED(std::string, (std::ostringstream() << a).str()); })
      .def("values", [](const Nested& x) { return ON_NESTED(Array, a.values()); })
      .def("offsets", [](const Nested& x) { return ON_NESTED(Array, a.offsets().clone()); })
      .def("lengths", [](const Nested& x) { return ON_NESTED(Array, a.lengths()); })
      .def("unbind", [](const Nested& x) { return ON_NESTED(std::vector<Array>, to_arrays(a.unbind())); })
      .def("with_values",
           [](const Nested& x, TensorArg values) { return ON_NESTED(Nested, a.with_values(cast_argument<T>(values))); })
      .REDUCTION(sum)
      .REDUCTION(mean)
      .def(
          "softmax", [](const Nested& x, Dim dim) { return ON_NESTED(Nested, a.softmax(dim)); }, "dim"_a)
      .def(
          "log_softmax", [](const Nested& x, Dim dim) { return ON_NESTED(Nested, a.log_softmax(dim)); }, "dim"_a)
      .def(
          "linear",
          [](const Nested& x, TensorArg weight, OptionalArg bias) {
            return ON_NESTED(Nested, bias ? linear(a, cast_argument<T>(weight), cast_argument<T>(*bias))
                                          : linear(a, cast_argument<T>(weight)));
          },
          "weight"_a, "bias"_a = nb::none())
      .def(
          "to_padded_tensor",
          [](const Nested& x, double padding, const std::optional<Shape>& size) {
            return ON_NESTED(Array, size ? a.to_padded_tensor(padding, *size) : a.to_padded_tensor(padding));
          },
          "padding"_a, "output_size"_a = nb::none());
}

}  // namespace

void bind_nested(nb::module_& module) {
  bind_class(module);
  module.def("_nested_get_values", [](const Nested& x) { return ON_NESTED(Array, _nested_get_values(a)); });
  module.def("_nested_view_from_buffer",
             [](TensorArg buffer, const IntegerInput& sizes, const IntegerInput& strides, const IntegerInput& offsets) {
               return create_nested(buffer, "_nested_view_from_buffer", [&](const auto& typed) {
                 return _nested_view_from_buffer(typed, sizes.values, strides.values, offsets.values);
               });
             });
  nb::module_ nested = module.def_submodule("nested");
  nested.def("nested_tensor", [](nb::handle list) {
    const std::vector<Array> parts = parse_arrays(list, "nested_tensor");
    return create_nested(parts.at(0), "nested_tensor", [&]<class X>(const X& first) {
      std::vector<X> typed;
      typed.reserve(parts.size());
      for (const Array& part : parts) typed.push_back(require_same_dtype(first, part));
      return nested_tensor(typed);
    });
  });
  nested.def(
      "nested_tensor_from_jagged",
      [](TensorArg values, const IntegerInput& offsets, const std::optional<IntegerInput>& lengths,
         std::int64_t jagged_dim) {
        return create_nested(values, "nested_tensor_from_jagged", [&](const auto& typed) {
          return lengths ? nested_tensor_from_jagged(typed, offsets.values, lengths->values, jagged_dim)
                         : nested_tensor_from_jagged(typed, offsets.values, std::nullopt, jagged_dim);
        });
      },
      "values"_a, "offsets"_a, "lengths"_a = nb::none(), "jagged_dim"_a = 1);
}

}  // namespace binding
