#include "convert.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/variant.h>

#include <vector>

namespace binding {
namespace {

nb::dlpack::dtype to_dlpack_dtype(ScalarType type) {
  using enum nb::dlpack::dtype_code;
  const auto code = type == tensor::kBool             ? Bool
                    : type == tensor::kBFloat16       ? Bfloat
                    : type == tensor::kUInt8          ? UInt
                    : tensor::is_complex(type)        ? Complex
                    : tensor::is_floating_point(type) ? Float
                                                      : Int;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * tensor::element_size(type)), 1};
}

ScalarType from_dlpack_dtype(nb::dlpack::dtype dtype) {
  for (int i = 0; i < static_cast<int>(ScalarType::Undefined); ++i) {
    if (const auto type = static_cast<ScalarType>(i);
        SupportedTypes::set.contains(type) && to_dlpack_dtype(type) == dtype)
      return type;
  }
  throw_type_error("from_dlpack", "unsupported DLPack dtype: code " + std::to_string(dtype.code) + ", " +
                                      std::to_string(dtype.bits) + " bits");
}

/// Wraps the memory of `source` without a copy. The tensor's deleter keeps `source` alive.
template <class NdArray>
Array wrap_ndarray(const NdArray& source, bool read_only) {
  if (source.device_type() != nb::device::cpu::value)
    throw_type_error("from_dlpack", "the tensor is not in host memory");
  return dispatch("from_dlpack", from_dlpack_dtype(source.dtype()), [&](auto dtype) {
    const tensor::detail::IntArrayRef sizes(source.shape_ptr(), source.ndim()),
        strides(source.stride_ptr(), source.ndim());
    return Array(
        from_blob(const_cast<void*>(source.data()), sizes, strides, [source](void* /*data*/) {}, dtype), read_only);
  });
}

/// Calls `__dlpack__`. As the protocol requires, retries without `max_version` for producers older than version 1.
nb::object get_dlpack_capsule(nb::handle object) {
  try {
    return object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return object.attr("__dlpack__")();
}

template <class NdArray>
nb::object export_ndarray(const Array& x) {
  // Copy the handle, because `x` can be rebound while the export is alive.
  const nb::object owner = nb::cast(x, nb::rv_policy::copy);
  const std::vector<std::size_t> sizes(x.sizes().begin(), x.sizes().end());
  const std::int64_t* strides = x.visit([](const auto& typed) { return typed.handle().strides(); });
  return nb::cast(NdArray(x.data(), sizes.size(), sizes.data(), owner, strides, to_dlpack_dtype(x.dtype()),
                          nb::device::cpu::value));
}

}  // namespace

std::string get_type_name(nb::handle object) { return nb::inst_name(object).c_str(); }

void throw_type_error(std::string_view op, const std::string& text) {
  throw nb::type_error((std::string(op) + ": " + text).c_str());
}

std::optional<Array> try_parse_array(nb::handle object) {
  if (nb::isinstance<Array>(object)) return resolve_lazy_flags(nb::cast<const Array&>(object));
  if (!nb::hasattr(object, "__dlpack__")) return std::nullopt;
  // PyTorch rejects the export of a lazy conjugate, but would export a lazy negation without its sign.
  if (nb::hasattr(object, "is_neg") && nb::cast<bool>(object.attr("is_neg")()))
    throw_type_error("from_dlpack", "the tensor is a lazy negation; call resolve_neg() first");
  const nb::object capsule = get_dlpack_capsule(object);
  if (nb::ndarray<> source; nb::try_cast(capsule, source, false)) return wrap_ndarray(source, false);
  return wrap_ndarray(nb::cast<nb::ndarray<nb::ro>>(capsule, false), true);
}

Array parse_array(nb::handle object, std::string_view op) {
  if (auto array = try_parse_array(object)) return *std::move(array);
  throw_type_error(op, "expected a tensor, got " + get_type_name(object));
}

Array parse_lazy_array(nb::handle object, std::string_view op) {
  return nb::isinstance<Array>(object) ? nb::cast<const Array&>(object) : parse_array(object, op);
}

std::optional<Number> try_parse_number(nb::handle object) {
  PyObject* const raw = object.ptr();
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyComplex_Check(raw)) return nb::cast<std::complex<double>>(object);
  if (PyLong_Check(raw)) {
    const std::int64_t integer = PyLong_AsLongLong(raw);
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return integer;
  }
  // NumPy's scalars, which are not tensors.
  if (nb::isinstance<Array>(object) || nb::hasattr(object, "__dlpack__") || !nb::hasattr(object, "item"))
    return std::nullopt;
  const nb::object builtin_value = object.attr("item")();
  return builtin_value.type().is(object.type()) ? std::nullopt : try_parse_number(builtin_value);
}

Number parse_number(nb::handle object, std::string_view op) {
  if (const auto number = try_parse_number(object)) return *number;
  if (const auto array = try_parse_array(object); array && array->sizes().empty()) return item(*array);
  throw_type_error(op, "expected a number or a 0-d tensor, got " + get_type_name(object));
}

nb::object to_python(const Number& number) { return nb::cast(number); }

nb::tuple to_tuple(tensor::detail::IntArrayRef numbers) {
  nb::list list;
  for (const std::int64_t number : numbers) list.append(number);
  return nb::tuple(list);
}

bool is_tuple_or_list(nb::handle object) {
  return nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object);
}

std::int64_t parse_integer(nb::handle object, std::string_view op) {
  std::int64_t number = 0;
  if (!PyIndex_Check(object.ptr()) || !nb::try_cast(object, number))
    throw_type_error(op, "expected a 64-bit integer, got " + get_type_name(object));
  return number;
}

tensor::Shape parse_shape(nb::handle object) {
  if (!nb::isinstance<nb::sequence>(object)) return parse_integer(object, "shape");
  tensor::Shape sizes;
  for (const nb::handle item : object) {
    if (nb::len(object) == 1 && is_tuple_or_list(item)) return parse_shape(item);
    sizes.push_back(parse_integer(item, "shape"));
  }
  return sizes;
}

nb::object export_dlpack(const Array& x, const nb::kwargs& options) {
  const nb::object source = x.read_only ? export_ndarray<nb::ndarray<nb::array_api, nb::ro>>(x)
                                        : export_ndarray<nb::ndarray<nb::array_api>>(x);
  return source.attr("__dlpack__")(**options);
}

nb::object pop_keyword(nb::kwargs& keywords, const char* name) {
  if (keywords.empty() || !keywords.contains(name)) return nb::none();
  return keywords.attr("pop")(name);
}

bool pop_flag(nb::kwargs& keywords, const char* name) {
  return static_cast<bool>(nb::bool_(pop_keyword(keywords, name)));
}

void reject_unknown_keywords(const nb::kwargs& keywords, std::string_view op) {
  if (!keywords.empty())
    throw_type_error(op, std::string("unexpected keyword argument ") + nb::repr((*keywords.begin()).first).c_str());
}

}  // namespace binding
