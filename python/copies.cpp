// The factories that read existing data, and the ops that copy, fill and resize.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include <tensor/io.hpp>
#include <vector>

#include "define.hpp"
#include "families.hpp"
#include "options.hpp"

namespace binding {
namespace {

using tensor::MemoryFormat, tensor::Shape;

bool is_nested_sequence(nb::handle object) {
  return nb::isinstance<nb::sequence>(object) && !nb::isinstance<nb::str>(object) && !nb::hasattr(object, "__dlpack__");
}

void collect_numbers(nb::handle data, const Shape& sizes, std::size_t depth, std::vector<Number>& numbers) {
  if (depth == sizes.size()) return numbers.push_back(parse_number(data, "tensor"));
  if (!is_nested_sequence(data) || static_cast<std::int64_t>(nb::len(data)) != sizes[depth])
    throw nb::value_error(("tensor: the rows have different lengths; expected a sequence of length " +
                           std::to_string(sizes[depth]) + " in dimension " + std::to_string(depth))
                              .c_str());
  for (const nb::handle item : data) collect_numbers(item, sizes, depth + 1, numbers);
}

nb::object create_from_sequence(nb::handle data, const Options& options) {
  Shape sizes;
  for (nb::object level = nb::borrow(data); is_nested_sequence(level); level = level[0]) {
    sizes.push_back(static_cast<std::int64_t>(nb::len(level)));
    if (sizes.back() == 0) break;
  }
  std::vector<Number> numbers;
  collect_numbers(data, sizes, 0, numbers);
  tensor::CommonType common;
  for (const Number& number : numbers) common.add({get_number_dtype(number), true});
  return options.make(numbers.empty() ? tensor::kFloat32 : common.type(),
                      [&]<class T>(tensor::Dtype<T> dtype, auto... factory_args) {
                        tensor::Tensor result = tensor::empty(sizes, dtype, factory_args...);
                        T* out = result.data_ptr();
                        for (const Number& number : numbers)
                          *out++ = std::visit([](auto value) { return tensor::convert_to_element<T>(value); }, number);
                        return result;
                      });
}

Array copy_as(const Array& x, ScalarType type, MemoryFormat format, bool pinned = false) {
  Array result = x.visit([&](const auto& like) {
    return dispatch("to", type, [&](auto dtype) {
      return empty_like(like, dtype, tensor::kStrided, tensor::kCPU, pinned, format);
    });
  });
  copy(result, x, "to");
  return result;
}

/// Implements to(dtype), to(other) and to(device, dtype), each optionally followed by non_blocking and copy.
Array to(nb::handle self, const nb::args& positional, nb::kwargs keywords) {
  Array x = parse_array(self, "to");
  bool force_copy = pop_flag(keywords, "copy");
  pop_keyword(keywords, "non_blocking");
  const Options options("to", keywords);
  ScalarType type = options.dtype.value_or(x.dtype());
  int bool_count = 0;
  for (const nb::handle argument : positional) {
    if (nb::isinstance<nb::bool_>(argument)) {
      if (++bool_count == 2) force_copy = nb::cast<bool>(argument);
    } else if (const auto other = try_parse_array(argument)) {
      type = other->dtype();
    } else if (!nb::try_cast(argument, type, false)) {
      check_device(argument, "to");
    }
  }
  const bool has_requested_format = options.format == MemoryFormat::Preserve ||
                                    x.visit([&](const auto& typed) { return typed.is_contiguous(options.format); });
  if (!force_copy && has_requested_format && type == x.dtype()) return x;
  return without_gil([&] { return copy_as(x, type, options.format); });
}

Array from_blob(const nb::ndarray<nb::c_contig, nb::device::cpu>& buffer, nb::handle size, nb::handle stride,
                ScalarType type) {
  const Shape sizes = parse_shape(size);
  return dispatch("from_blob", type, [&](auto dtype) {
    const auto keep_buffer_alive = [buffer](void* /*data*/) {};
    auto x = stride.is_none() ? tensor::from_blob(buffer.data(), sizes, keep_buffer_alive, dtype)
                              : tensor::from_blob(buffer.data(), sizes, parse_shape(stride), keep_buffer_alive, dtype);
    std::int64_t last_offset = 0;
    for (std::int64_t d = 0; d < x.dim(); ++d) last_offset += (x.size(d) - 1) * x.stride(d);
    if (x.numel() != 0 &&
        (x.storage_offset() != 0 || (last_offset + 1) * x.element_size() > static_cast<std::int64_t>(buffer.nbytes())))
      throw tensor::Error("from_blob: size and stride address memory outside the buffer of " +
                          std::to_string(buffer.nbytes()) + " bytes");
    return x;
  });
}

nb::object resize(nb::handle self, const Shape& sizes, MemoryFormat format) {
  Array x = require_writable(parse_array(self, "resize_"), "resize_");
  without_gil([&] { std::visit([&](auto& typed) { typed.resize_(sizes, format); }, x.variant); });
  return rebind(self, x);
}

nb::object fill(nb::handle self, const Number& value, std::string_view op) {
  const Array x = require_writable(parse_array(self, op), op);
  without_gil([&] { std::visit([](const auto& typed, auto number) { typed.fill_(number); }, x.variant, value); });
  return nb::borrow(self);
}

void bind_data_factories(nb::module_& module) {
  module.def(
      "tensor",
      [](nb::handle data, const nb::kwargs& keywords) {
        const Options options("tensor", keywords);
        const auto x = try_parse_array(data);
        if (!x) return create_from_sequence(data, options);
        return nb::cast(without_gil([&] {
          return options.apply_names(
              copy_as(*x, options.dtype.value_or(x->dtype()), options.format, options.pin_memory));
        }));
      },
      "data"_a, "options"_a);
  module.def("from_dlpack", [](nb::handle x) { return parse_array(x, "from_dlpack"); }, "ext_tensor"_a);
  module.def("from_blob", from_blob, "buffer"_a.noconvert(), "size"_a, "stride"_a = nb::none(), nb::kw_only(),
             "dtype"_a = ScalarType::Float32, "A tensor over the memory of a writable, contiguous buffer.");
  module.def(
      "from_file",
      [](const std::filesystem::path& filename, std::optional<bool> shared, std::optional<std::int64_t> size,
         const nb::kwargs& keywords) {
        return Options("from_file", keywords).make(tensor::kFloat32, [&](auto... factory_args) {
          return tensor::from_file(filename, shared.value_or(false), size, factory_args...);
        });
      },
      "filename"_a, "shared"_a = nb::none(), "size"_a = nb::none(), "options"_a);
}

}  // namespace

void bind_copies(nb::module_& module) {
  bind_data_factories(module);
  module.def("to", to);
  module.def(
      "clone",
      [](nb::handle input, MemoryFormat format) {
        return without_gil([x = parse_array(input, "clone"), format] { return copy_as(x, x.dtype(), format); });
      },
      "input"_a, nb::kw_only(), "memory_format"_a = MemoryFormat::Preserve);
  module.def(
      "contiguous",
      [](nb::handle self, MemoryFormat format) {
        const Array x = parse_array(self, "contiguous");
        Array result =
            without_gil([&] { return x.visit([&](const auto& typed) -> Array { return typed.contiguous(format); }); });
        result.read_only = x.read_only && result.data() == x.data();
        return result;
      },
      "self"_a, "memory_format"_a = MemoryFormat::Contiguous);
  module.def(
      "pin_memory",
      [](nb::handle self) {
        return parse_array(self, "pin_memory").visit([](const auto& typed) -> Array { return typed.pin_memory(); });
      },
      "self"_a);
  module.def(
      "copy_",
      [](nb::handle self, nb::handle src, bool /*non_blocking*/) {
        if (const auto number = try_parse_number(src)) return fill(self, *number, "copy_");
        const Array target = parse_array(self, "copy_"), source = parse_array(src, "copy_");
        const Array result = without_gil([&] { return copy(target, source, "copy_"); });
        return result.has_same_metadata(target) ? nb::borrow(self) : rebind(self, result);
      },
      "self"_a, "src"_a, "non_blocking"_a = false);
  module.def(
      "fill_", [](nb::handle self, nb::handle value) { return fill(self, parse_number(value, "fill_"), "fill_"); },
      "self"_a, "value"_a);
  module.def("zero_", [](nb::handle self) { return fill(self, false, "zero_"); }, "self"_a);
  module.def("resize_", [](nb::handle self, const nb::args& size, const nb::kwargs& keywords) {
    return resize(self, parse_shape(size), Options("resize_", keywords).format);
  });
  module.def(
      "resize_as_",
      [](nb::handle self, nb::handle other, MemoryFormat format) {
        const Array like = parse_array(other, "resize_as_");
        return resize(self, like.sizes(), format);
      },
      "self"_a, "the_template"_a, nb::kw_only(), "memory_format"_a = MemoryFormat::Preserve);
  for (const char* name :
       {"to", "clone", "contiguous", "pin_memory", "copy_", "fill_", "zero_", "resize_", "resize_as_"})
    define_method(module, name);
}

}  // namespace binding
