// NumPy's dtype descriptors, such as '<f4'.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "tensor/core/error.hpp"

namespace tensor::detail::inline TENSOR_ISA {

inline constexpr char kNativeByteOrder = std::endian::native == std::endian::little ? '<' : '>';

/// How the elements of a file are stored.
struct NpyDtype {
  ScalarType type = ScalarType::Undefined;
  /// The byte order differs from the host's.
  bool is_byte_swapped = false;
  /// The stored numbers are long doubles. They are converted to double, which `type` denotes.
  bool is_long_double = false;

  /// Returns the size in bytes of one real number. A complex element has two.
  std::int64_t get_component_size() const {
    return static_cast<std::int64_t>(is_long_double ? sizeof(long double) : element_size(real_type(type)));
  }
  std::int64_t size() const { return get_component_size() * (is_complex(type) ? 2 : 1); }
};

/// Returns the descriptor of a dtype without its byte order: "f4".
TENSOR_COLD std::string get_npy_code(ScalarType type, std::int64_t size) {
  const char kind = is_complex(type)          ? 'c'
                    : is_floating_point(type) ? 'f'
                    : is_unsigned(type)       ? 'u'
                    : is_integral(type)       ? 'i'
                                              : 'b';
  return kind + std::to_string(size);
}

TENSOR_COLD std::string get_npy_descr(ScalarType type) {
  const std::int64_t size = NpyDtype{type}.size();
  return (size == 1 ? '|' : kNativeByteOrder) + get_npy_code(type, size);
}

/// Prepares text from a file for an error message: keeps 24 bytes, and replaces those that are not printable ASCII.
TENSOR_COLD std::string make_printable_excerpt(std::string_view text) {
  std::string sanitized(text.substr(0, 24));
  for (char& c : sanitized) c = c >= ' ' && c <= '~' ? c : '?';
  sanitized.resize(sanitized.find_last_not_of(' ') + 1);
  return sanitized;
}

/// Parses a type code ('<f4'), which NumPy writes, or a character code ('<f') or a name ('float32'), which it accepts.
TENSOR_COLD NpyDtype parse_npy_descr(std::string_view descr, std::string_view label) {
  std::string_view code = descr;
  const bool has_byte_order = code.find_first_of("<>=|") == 0;
  if (has_byte_order) code.remove_prefix(1);
  const bool is_byte_swapped = has_byte_order && (descr[0] == '<' || descr[0] == '>') && descr[0] != kNativeByteOrder;

  using enum ScalarType;
  static constexpr struct {
    char letter;
    ScalarType type;
    bool is_long_double = false;
  } kKnownDtypes[] = {{'?', Bool},
                      {'b', Int8},
                      {'B', UInt8},
                      {'h', Int16},
                      {'H', UInt16},
                      {'i', Int32},
                      {'I', UInt32},
                      {'q', Int64},
                      {'Q', UInt64},
                      {'l', scalar_type_of<long>},
                      {'L', scalar_type_of<unsigned long>},
                      {'e', Float16},
                      {'f', Float32},
                      {'d', Float64},
                      {'F', Complex64},
                      {'D', Complex128},
                      {'g', Float64, true},
                      {'G', Complex128, true}};
  for (const auto& [letter, type, is_long_double] : kKnownDtypes) {
    const NpyDtype dtype{type, is_byte_swapped, is_long_double};
    if (code == get_npy_code(type, dtype.size()) || code == std::string_view(&letter, 1) || descr == name_of(type))
      return dtype;
  }

  const char* reason = "is not a supported numeric type";
  if (code.find_first_of("SU") == 0) reason = "denotes strings, not numbers";
  if (code.find_first_of("Mm") == 0) reason = "denotes dates or durations, not numbers";
  if (code.starts_with('O')) reason = "denotes pickled Python objects, not numbers";
  if (code.starts_with('V')) reason = "denotes raw bytes, not numbers";
  throw_error(label, "the dtype '", make_printable_excerpt(descr), "' ", reason);
}

}  // namespace tensor::detail::inline TENSOR_ISA
