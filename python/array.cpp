#include "array.hpp"

#include <nanobind/nanobind.h>

#include <sstream>
#include <string>

namespace binding {

void throw_unsupported_dtype(std::string_view op, ScalarType type) {
  throw nanobind::type_error((std::string(op) + ": unsupported dtype " + tensor::name_of(type)).c_str());
}

ScalarType Array::dtype() const {
  return visit([](const auto& x) { return x.scalar_type(); });
}
tensor::detail::IntArrayRef Array::sizes() const {
  return visit([](const auto& x) { return x.handle().size_list(); });
}
std::int64_t Array::numel() const {
  return visit([](const auto& x) { return x.numel(); });
}
void* Array::data() const {
  return visit([](const auto& x) -> void* { return x.data_ptr(); });
}

tensor::Names Array::names() const {
  return visit([](const auto& x) { return x.names(); });
}
bool Array::shares_storage_with(const Array& other) const {
  return std::visit([](const auto& x, const auto& y) { return x.is_alias_of(y); }, variant, other.variant);
}
bool Array::has_same_metadata(const Array& old) const {
  return data() == old.data() && sizes() == old.sizes() && !visit([](const auto& x) { return x.has_names(); });
}
Array::ShapeView Array::get_shape_view() const {
  return visit([](const auto& x) {
    return from_blob(reinterpret_cast<const bool*>(x.data_ptr()), x.sizes(), x.strides(), x.names());
  });
}

ScalarType get_number_dtype(const Number& number) {
  return std::visit([]<class T>(T /*value*/) { return tensor::scalar_type_of<T>; }, number);
}

std::complex<double> to_complex(const Number& number) {
  return std::visit([](auto value) { return tensor::convert_to_element<std::complex<double>>(value); }, number);
}

Array cast(const Array& x, ScalarType type) {
  if (x.dtype() == type) return x;
  Array result = x.visit(
      [&](const auto& source) { return dispatch("to", type, [&](auto dtype) { return empty_like(source, dtype); }); });
  copy(result, x, "to");
  return result;
}

Array to_array(const Number& number) {
  return std::visit([]<class T>(T value) -> Array { return tensor::scalar_tensor(value, tensor::Dtype<T>()); }, number);
}

Number item(const Array& x) {
  return x.visit([]<class T>(const tensor::Tensor<T>& source) -> Number {
    if constexpr (std::is_same_v<T, bool>)
      return source.item();
    else if constexpr (std::is_integral_v<T>)
      return std::int64_t{source.item()};
    else if constexpr (tensor::Tensor<T>::is_complex())
      return std::complex<double>(source.item());
    else
      return static_cast<double>(source.item());
  });
}

Array cast_number(const Number& number, ScalarType type, std::string_view op) {
  return std::visit(
      [&](auto value) { return dispatch(op, type, [&](auto dtype) { return scalar_tensor(value, dtype); }); }, number);
}

Array resolve_lazy_flags(const Array& x) {
  if (!x.is_lazy()) return x;
  return dispatch<tensor::kNumberTypes>("resolve_neg", x.dtype(), [&]<class T>(tensor::Dtype<T>) {
    const tensor::Tensor<T> after_conj = x.conjugated ? resolve_conj(conj(x.as<T>())) : x.as<T>();
    return Array(x.negated ? resolve_neg(_neg_view(after_conj)) : after_conj, true);
  });
}

Array mark_writable(Array x) {
  x.read_only = false;
  return x;
}

Array with_names(Array x, const tensor::Names& names) {
  std::visit([&](auto& typed) { typed.rename_(names); }, x.variant);
  return x;
}

Array require_writable(Array x, std::string_view op) {
  if (x.read_only)
    throw tensor::Error(std::string(op) + ": the destination is read-only, or is a lazy conjugate or negative view");
  return x;
}

Array copy(const Array& to, const Array& from, std::string_view op) {
  Array result = require_writable(to, op);
  std::visit([](auto& target, const auto& source) { target.copy_(source); }, result.variant, from.variant);
  return result;
}

void OutputArgument::store(const Array& result, std::string_view op) {
  const bool has_same_shape = array.sizes() == result.sizes();
  const auto make_error = [&](const auto&... parts) {
    std::ostringstream text;
    ((text << op << ": ") << ... << parts);
    return tensor::Error(text.str());
  };
  if (!tensor::can_cast(result.dtype(), array.dtype()))
    throw make_error("cannot cast the result dtype ", name_of(result.dtype()), " to the destination dtype ",
                     name_of(array.dtype()));
  if (!has_same_shape && !(can_resize && array.numel() == 0))
    throw make_error("expected a destination of shape ", result.sizes(), ", got ", array.sizes());
  if (!has_same_shape)
    array = cast(result, array.dtype());
  else
    array = result.data() != array.data() ? copy(array, result, op) : result;
}

}  // namespace binding
