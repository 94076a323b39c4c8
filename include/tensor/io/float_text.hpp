// Formats floating-point numbers as NumPy does. Each is passed as a double, together with its original dtype.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "tensor/expr/scalar.hpp"

namespace tensor::detail::inline TENSOR_ISA {

TENSOR_COLD double round_to_dtype(ScalarType type, double value) {
  if (type == ScalarType::Float16) return Half(value);
  if (type == ScalarType::BFloat16) return BFloat16(value);
  return type == ScalarType::Float32 ? static_cast<float>(value) : value;
}

/// Returns the magnitude from which `type` is printed in scientific notation, because its integer digits would exceed
/// its precision. For float64, returns `float64_threshold`.
inline double get_scientific_threshold(ScalarType type, double float64_threshold) {
  if (type == ScalarType::Float64) return float64_threshold;
  return type == ScalarType::Float32 ? 1e6 : type == ScalarType::Float16 ? 1e3 : 1e2;
}

/// Returns the shortest decimal that rounds to `value` in a 16-bit `type`, for which std::to_chars has no overload.
TENSOR_COLD double find_shortest_decimal(double value, ScalarType type) {
  if (value == 0) return value;
  for (int exponent = static_cast<int>(std::floor(std::log10(std::fabs(value))));; --exponent) {
    const double nearest = std::nearbyint(value / std::pow(10.0, exponent));
    // The rounding interval of a power of two is twice as wide above it, so the next decimal may round to `value` when
    // the nearest does not.
    for (const double digits : {nearest, nearest + (value < 0 ? -1 : 1)}) {
      const std::string text = std::to_string(static_cast<int>(digits)) + 'e' + std::to_string(exponent);
      const double decimal = std::strtod(text.c_str(), nullptr);
      if (round_to_dtype(type, decimal) == value) return decimal;
    }
  }
}

/// The parts of a finite number: "-1", "25" and "+03" for -1.25e+03.
struct Decimal {
  std::string integer, fraction, exponent;
};

template <class Float, class... Precision>
TENSOR_COLD Decimal to_decimal(Float value, bool scientific, Precision... precision) {
  char buffer[64];  // fixed notation is used only for magnitudes in [1e-4, 1e16)
  const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;
  const char* const end = std::to_chars(buffer, buffer + sizeof buffer, value, format, precision...).ptr;
  Decimal decimal;
  std::string* part = &decimal.integer;
  for (const char* c = buffer; c != end; ++c) {
    if (*c == '.' || *c == 'e')
      part = *c == '.' ? &decimal.fraction : &decimal.exponent;
    else
      *part += *c;
  }
  return decimal;
}

/// Returns the shortest digits that distinguish `value` from its neighbors in `type`.
TENSOR_COLD Decimal get_shortest_digits(double value, ScalarType type, bool scientific) {
  if (type == ScalarType::Float32) return to_decimal(static_cast<float>(value), scientific);
  return to_decimal(type == ScalarType::Float64 ? value : find_shortest_decimal(value, type), scientific);
}

TENSOR_COLD std::string format_non_finite(double value) {
  const auto bits = bit_cast_value<std::uint64_t>(value);
  return bits << 12 != 0 ? "nan" : bits >> 63 != 0 ? "-inf" : "inf";
}

/// Prefixes `number` with "+" unless it is negative.
TENSOR_COLD std::string add_explicit_sign(const std::string& number) {
  return number[0] == '-' ? number : '+' + number;
}

/// Formats a 0-d value at full precision. `integer_suffix` is appended if it has no fraction and no exponent.
TENSOR_COLD std::string format_float_scalar(double value, ScalarType type, const char* integer_suffix) {
  if (!is_finite(value)) return format_non_finite(value);
  const double magnitude = std::fabs(value);
  const bool scientific = magnitude != 0 && (magnitude < 1e-4 || magnitude >= get_scientific_threshold(type, 1e16));
  const Decimal decimal = get_shortest_digits(value, type, scientific);
  std::string text = decimal.integer;
  if (!decimal.fraction.empty()) (text += '.') += decimal.fraction;
  if (scientific) return (text += 'e') += decimal.exponent;
  return decimal.fraction.empty() ? text += integer_suffix : text;
}

/// The notation, precision and width that the numbers of an array share.
class FloatFormatter {
 public:
  /// Chooses the format for `count` values at a stride of `stride`. With `always_signed`, as for imaginary parts,
  /// positive values are prefixed with "+".
  TENSOR_COLD FloatFormatter(const double* values, std::size_t count, std::size_t stride, ScalarType type,
                             bool always_signed)
      : type_(type), always_signed_(always_signed) {
    double min_magnitude = 0, max_magnitude = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const double magnitude = std::fabs(values[i * stride]);
      if (!is_finite(magnitude) || magnitude == 0) continue;
      if (min_magnitude == 0 || magnitude < min_magnitude) min_magnitude = magnitude;
      if (magnitude > max_magnitude) max_magnitude = magnitude;
    }
    scientific_ = max_magnitude != 0 &&
                  (max_magnitude >= get_scientific_threshold(type, 1e8) || min_magnitude < round_to_dtype(type, 1e-4) ||
                   round_to_dtype(type, max_magnitude / min_magnitude) > 1000);

    for (std::size_t i = 0; i < count; ++i) {
      if (!is_finite(values[i * stride])) {
        update_max_width(width_, add_sign_if_needed(format_non_finite(values[i * stride])));
        continue;
      }
      const Decimal decimal = get_limited_digits(values[i * stride]);
      update_max_width(integer_width_, add_sign_if_needed(decimal.integer));
      update_max_width(fraction_width_, decimal.fraction);
      update_max_width(exponent_width_, decimal.exponent);
    }
    const std::size_t finite_width = integer_width_ + 1 + fraction_width_ + (scientific_ ? 1 + exponent_width_ : 0);
    if (finite_width > width_) width_ = finite_width;
  }

  /// Formats `value` followed by `suffix`, padded so that the decimal points are aligned.
  TENSOR_COLD std::string format_value(double value, const char* suffix) const {
    std::string text;
    std::size_t spaces_after = 0;
    if (is_finite(value)) {
      Decimal decimal = get_limited_digits(value);
      if (scientific_ && decimal.fraction.size() != fraction_width_)
        decimal = to_decimal(value, true, static_cast<int>(fraction_width_));
      ((text = add_sign_if_needed(decimal.integer)) += '.') += decimal.fraction;
      if (scientific_) {
        if (decimal.exponent.size() < exponent_width_) decimal.exponent.insert(1, 1, '0');
        (text += 'e') += decimal.exponent;
      }
      spaces_after = fraction_width_ - decimal.fraction.size();
    } else {
      text = add_sign_if_needed(format_non_finite(value));
    }
    if (const std::size_t used_width = text.size() + spaces_after; used_width < width_)
      text.insert(0, width_ - used_width, ' ');
    return text.append(suffix).append(spaces_after, ' ');
  }

 private:
  static constexpr int kMaxFractionDigits = 8;

  static void update_max_width(std::size_t& width, const std::string& text) {
    if (text.size() > width) width = text.size();
  }

  std::string add_sign_if_needed(const std::string& number) const {
    return always_signed_ ? add_explicit_sign(number) : number;
  }

  TENSOR_COLD Decimal get_limited_digits(double value) const {
    Decimal decimal = get_shortest_digits(value, type_, scientific_);
    if (decimal.fraction.size() <= kMaxFractionDigits) return decimal;
    decimal = to_decimal(value, scientific_, kMaxFractionDigits);
    decimal.fraction.resize(decimal.fraction.find_last_not_of('0') + 1);
    return decimal;
  }

  ScalarType type_;
  bool always_signed_;
  bool scientific_;
  /// The maximum number of characters in each part, and in a complete number.
  std::size_t integer_width_ = 0, fraction_width_ = 0, exponent_width_ = 0, width_ = 0;
};

}  // namespace tensor::detail::inline TENSOR_ISA
