// The two 16-bit floating-point types. They only store values: arithmetic happens in float.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tensor/core/config.hpp"

namespace tensor {
namespace detail {

/// std::bit_cast, for the device too.
template <class To, class From>
TENSOR_LANE To bit_cast_value(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

/// IEEE 754 binary16.
struct Binary16 {
  static constexpr int kExponentBits = 5;

  TENSOR_LANE static std::uint16_t encode(float value) {
    const auto bits = bit_cast_value<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    std::uint32_t code = 0x7c00U;
    if (magnitude > 0x7f800000U) {
      code = 0x7e00U | ((magnitude >> 13) & 0x3ffU);
    } else if (magnitude < 0x38800000U) {
      // The spacing of floats near 0.5 equals that of denormal halves, so this addition does the rounding.
      code = bit_cast_value<std::uint32_t>(bit_cast_value<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else if (magnitude < 0x47800000U) {
      code = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) | code);
  }

  TENSOR_LANE static float decode(std::uint16_t code) {
    const std::uint32_t magnitude = code & 0x7fffU;
    std::uint32_t bits = (magnitude << 13) + (magnitude >= 0x7c00U ? 0x70000000U : 0x38000000U);
    if (magnitude < 0x400U) bits = bit_cast_value<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return bit_cast_value<float>(bits | ((code & 0x8000U) << 16));
  }
};

/// The upper half of a float.
struct BFloat16Format {
  static constexpr int kExponentBits = 8;

  /// Rounds the upper 16 bits of a float, or of each float in a vector, to nearest even. The lower 16 bits of the
  /// result are unspecified. The input must not be NaN.
  template <class Bits>
  TENSOR_LANE static Bits round_to_upper_half(Bits bits) {
    return bits + 0x7fffU + ((bits >> 16) & 1U);
  }

  TENSOR_LANE static std::uint16_t encode(float value) {
    const auto bits = bit_cast_value<std::uint32_t>(value);
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return static_cast<std::uint16_t>((is_nan ? 0x7fc00000U : round_to_upper_half(bits)) >> 16);
  }

  TENSOR_LANE static float decode(std::uint16_t code) { return bit_cast_value<float>(std::uint32_t{code} << 16); }
};

}  // namespace detail

/// A 16-bit float that converts implicitly to and from `float`, rounding to nearest even.
template <class Format>
struct ReducedFloat {
  std::uint16_t bits;

  ReducedFloat() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  TENSOR_HOST_DEVICE ReducedFloat(T value) : bits(Format::encode(static_cast<float>(value))) {}
  template <class OtherFormat>
  TENSOR_HOST_DEVICE explicit ReducedFloat(ReducedFloat<OtherFormat> other) : ReducedFloat(static_cast<float>(other)) {}

  TENSOR_HOST_DEVICE operator float() const { return Format::decode(bits); }

  TENSOR_HOST_DEVICE static constexpr ReducedFloat from_bits(unsigned code) {
    ReducedFloat value{};
    value.bits = static_cast<std::uint16_t>(code);
    return value;
  }

  TENSOR_HOST_DEVICE ReducedFloat& operator+=(float other) { return *this = *this + other; }
  TENSOR_HOST_DEVICE ReducedFloat& operator-=(float other) { return *this = *this - other; }
  TENSOR_HOST_DEVICE ReducedFloat& operator*=(float other) { return *this = *this * other; }
  TENSOR_HOST_DEVICE ReducedFloat& operator/=(float other) { return *this = *this / other; }
};

using Half = ReducedFloat<detail::Binary16>;
using BFloat16 = ReducedFloat<detail::BFloat16Format>;

}  // namespace tensor

template <class Format>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): the standard allows this specialization
class std::numeric_limits<tensor::ReducedFloat<Format>> : public std::numeric_limits<float> {
  using Float = tensor::ReducedFloat<Format>;
  static constexpr int kFractionBits = 15 - Format::kExponentBits;
  static constexpr unsigned kInfinity = ((1U << Format::kExponentBits) - 1) << kFractionBits;

 public:
  static constexpr bool is_iec559 = Format::kExponentBits == 5;
  static constexpr int digits = kFractionBits + 1;
  static constexpr int digits10 = kFractionBits * 301 / 1000;
  static constexpr int max_digits10 = digits * 301 / 1000 + 2;
  static constexpr int max_exponent = 1 << (Format::kExponentBits - 1);
  static constexpr int min_exponent = 3 - max_exponent;
  static constexpr int max_exponent10 = max_exponent * 301 / 1000;
  static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;

  static constexpr Float min() { return Float::from_bits(1U << kFractionBits); }
  static constexpr Float max() { return Float::from_bits(kInfinity - 1); }
  static constexpr Float lowest() { return Float::from_bits(0x8000U | (kInfinity - 1)); }
  static constexpr Float epsilon() { return Float::from_bits((max_exponent - digits) << kFractionBits); }
  static constexpr Float round_error() { return Float::from_bits((max_exponent - 2) << kFractionBits); }
  static constexpr Float infinity() { return Float::from_bits(kInfinity); }
  static constexpr Float quiet_NaN() { return Float::from_bits(kInfinity | (1U << (kFractionBits - 1))); }
  static constexpr Float signaling_NaN() { return Float::from_bits(kInfinity | 1U); }
  static constexpr Float denorm_min() { return Float::from_bits(1); }
};
