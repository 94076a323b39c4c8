// The keyword arguments that every factory accepts.
#pragma once

#include <optional>
#include <string_view>

#include "convert.hpp"

namespace binding {

enum class Layout { Strided, SparseCoo, SparseCsr, SparseCsc };

/// Returns the result of `zeros` or `empty` if `keywords` has a sparse layout, and otherwise nullopt.
std::optional<nb::object> try_sparse_zeros(std::string_view op, const tensor::Shape& sizes, nb::kwargs& keywords);

struct Options {
  std::string_view op;
  std::optional<ScalarType> dtype;
  bool pin_memory;
  tensor::MemoryFormat format = tensor::MemoryFormat::Preserve;
  nb::object out;
  std::optional<tensor::Names> names;

  /// Consumes the factory keywords, and throws a TypeError for any other.
  Options(std::string_view name, nb::kwargs keywords);

  /// Returns `factory(options...)`, called without the GIL and with a dtype from `Allowed`.
  template <const tensor::TypeSet& Allowed = SupportedTypes::set, class Factory>
  nb::object make(ScalarType fallback_dtype, const Factory& factory) const {
    return compute_into(out, true, op, [&](const Array* target) {
      const ScalarType type = dtype.value_or(target != nullptr ? target->dtype() : fallback_dtype);
      return apply_names(dispatch<Allowed>(
          op, type, [&](auto tag) { return factory(tag, tensor::kStrided, tensor::kCPU, pin_memory, format); }));
    });
  }

  Array apply_names(const Array& x) const { return names ? with_names(x, *names) : x; }
};

/// Parses the shape from `*args` or from the keyword `size`.
tensor::Shape parse_size_argument(const nb::args& positional, nb::kwargs& keywords);

/// Throws unless the device is None or the CPU.
void check_device(nb::handle device, std::string_view op);

/// Returns bool, int64, float32 or complex64, according to the category of `number`.
ScalarType get_default_dtype(const Number& number);

}  // namespace binding
