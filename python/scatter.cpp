// The ops that write by indices.
#include <nanobind/stl/string_view.h>

#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using tensor::Dim, tensor::Reduce;

/// A tensor, or a number that is broadcast to the required shape.
struct Source {
  std::optional<Number> number;
  std::optional<Array> array;

  explicit Source(nb::handle object) : number(try_parse_number(object)) {
    if (!number) array = parse_array(object, "source");
  }

  template <class T>
  tensor::Tensor<T> to_tensor(const tensor::Tensor<T>& x, const tensor::Shape& sizes) const {
    return array ? require_same_dtype(x, *array)
                 : cast_number(*number, x.dtype(), "source").template as<T>().expand(sizes);
  }
};

/// Converts `alpha` to the scalar type that matches elements of type T.
template <class T>
auto convert_alpha(const Number& alpha) {
  const ScalarType type = std::is_integral_v<T>             ? tensor::kInt64
                          : tensor::Tensor<T>::is_complex() ? tensor::kComplex128
                                                            : ScalarType(tensor::kFloat64);
  if (!tensor::can_cast(get_number_dtype(alpha), type))
    throw_type_error("index_add", std::string("cannot cast alpha of dtype ") + name_of(get_number_dtype(alpha)) +
                                      " to " + name_of(type));
  return std::get<
      std::conditional_t<std::is_integral_v<T>, std::int64_t,
                         std::conditional_t<tensor::Tensor<T>::is_complex(), std::complex<double>, double>>>(
      item(cast(to_array(alpha), type)));
}

}  // namespace
}  // namespace binding

BINDING_CASTER(binding::Source, binding::construct_from<binding::Source>);

namespace binding {
namespace {

/// `f(op, x, parameters...)` forwards the arguments after the tensor to `op`, which is the out or the in-place form.
template <class... P, class OutForm, class InPlaceForm, class F, class... Keywords>
void define_update(nb::module_& module, const char* name, const char* in_place_name, OutForm out_form,
                   InPlaceForm in_place_form, F f, Keywords... keywords) {
  define_copy_with_out<void, P...>(
      module, name,
      [=](auto& out, const auto& x, P... parameters) {
        f([&](const auto&... arguments) { out_form(out, x, arguments...); }, x, parameters...);
        return out;
      },
      keywords...);
  define_in_place<P...>(
      module, in_place_name,
      [=](const auto& x, P... parameters) {
        f([&](const auto&... arguments) { in_place_form(x, arguments...); }, x, parameters...);
      },
      keywords...);
}

}  // namespace

void bind_scatter(nb::module_& module) {
#define UPDATE(name) module, #name, #name "_", AS_LAMBDA(name##_out), AS_LAMBDA(name##_)
  const auto forward_tensor = [](auto op, const auto& x, Dim dim, const Indices& index, const Array& source) {
    op(dim, index.get(), require_same_dtype(x, source));
  };
  const auto forward_source = [](auto op, const auto& x, Dim dim, const Indices& index, const Source& source,
                                 std::optional<std::string_view> reduce) {
    const auto values = source.to_tensor(x, index.sizes());
    reduce ? op(dim, index.get(), values, parse_enum<Reduce>(*reduce, "add multiply", "reduce", "scatter"))
           : op(dim, index.get(), values);
  };
  for (const char* source : {"src", "value"}) {
    define_update<Dim, const Indices&, const Source&, std::optional<std::string_view>>(
        UPDATE(scatter), forward_source, "dim"_a, "index"_a, nb::arg(source), "reduce"_a = nb::none());
  }
  define_update<Dim, const Indices&, const Input&>(UPDATE(scatter_add), forward_tensor, "dim"_a, "index"_a, "src"_a);
  define_update<Dim, const Indices&, const Input&>(UPDATE(index_copy), forward_tensor, "dim"_a, "index"_a, "source"_a);
  define_update<Dim, const Indices&, const Input&, std::string_view, bool>(
      UPDATE(scatter_reduce),
      [](auto op, const auto& x, Dim dim, const Indices& index, const Array& source, std::string_view reduce,
         bool include_self) {
        op(dim, index.get(), require_same_dtype(x, source),
           parse_enum<Reduce>(reduce, "sum prod mean amax amin", "reduce", "scatter_reduce"), include_self);
      },
      "dim"_a, "index"_a, "src"_a, "reduce"_a, "include_self"_a = true);
  define_update<Dim, const Indices&, const Input&, const Source&>(
      UPDATE(index_add),
      []<class T>(auto op, const tensor::Tensor<T>& x, Dim dim, const Indices& index, const Array& source,
                  const Source& alpha) {
        const Number number = alpha.number ? *alpha.number : item(*alpha.array);
        if (number == Number(std::int64_t{1})) return op(dim, index.get(), require_same_dtype(x, source));
        op(dim, index.get(), require_same_dtype(x, source), convert_alpha<T>(number));
      },
      "dim"_a, "index"_a, "source"_a, "alpha"_a = 1);
  define_update<Dim, const Indices&, const Source&>(
      UPDATE(index_fill),
      [](auto op, const auto& x, Dim dim, const Indices& index, Source value) {
        if (value.array && value.array->sizes().empty()) value.number = item(*std::exchange(value.array, std::nullopt));
        op(dim, index.get(), value.to_tensor(x, {}));
      },
      "dim"_a, "index"_a, "value"_a);
  define_update<const Indices&, const Input&, bool>(
      UPDATE(put),
      [](auto op, const auto& x, const Indices& index, const Array& source, bool accumulate) {
        op(index.get(), require_same_dtype(x, source), accumulate);
      },
      "index"_a, "source"_a, "accumulate"_a = false);
}

}  // namespace binding
