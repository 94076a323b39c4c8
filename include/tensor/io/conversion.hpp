// Dtype conversion on load. It may round a float, but throws if it would change an integer or overflow a float.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "tensor/dispatch/statement.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Consecutive elements of a file, and the memory for their converted values.
struct ConversionChunk {
  std::byte *destination, *source;
  std::int64_t count;
  /// For error messages: the file's label, and the index of the chunk's first element in storage order.
  std::string_view label;
  std::int64_t first_index;
};

using Converter = void (*)(const ConversionChunk&);

template <class Value>
[[noreturn]] TENSOR_COLD void throw_unrepresentable(const ConversionChunk& chunk, std::int64_t index, Value value,
                                                    ScalarType source_type, ScalarType destination_type) {
  throw_error(chunk.label, "element ", chunk.first_index + index, " has the value ", value, ", which ",
              destination_type, " cannot represent; load it as ", source_type, " and convert it with to(dtype)");
}

/// Returns the first index at which `is_invalid(index)` holds, or -1. `may_be_invalid(index)` is a branch-free
/// necessary condition, which is evaluated on blocks of a constant size so that it is vectorized at -O2.
template <class Filter, class Predicate>
std::int64_t find_invalid_index(std::int64_t count, const Filter& may_be_invalid, const Predicate& is_invalid) {
  constexpr std::int64_t kBlockSize = 256;
  for (std::int64_t begin = 0; begin < count; begin += kBlockSize) {
    const std::int64_t end = min_int64(begin + kBlockSize, count);
    if (end - begin == kBlockSize) {
      decltype(may_be_invalid(0)) flags = 0;
      for (std::int64_t i = 0; i < kBlockSize; ++i) flags |= may_be_invalid(begin + i);
      if (flags == 0) continue;
    }
    for (std::int64_t index = begin; index < end; ++index) {
      if (may_be_invalid(index) != 0 && is_invalid(index)) return index;
    }
  }
  return -1;
}

/// Returns true if the floating-point type To represents the integer `value` exactly.
template <class To, class From>
bool is_exact_in_float(From value) {
  auto magnitude = static_cast<std::uint64_t>(+value);
  if constexpr (std::is_signed_v<From>) magnitude = value < 0 ? 0 - magnitude : magnitude;
  const int bit_count = 64 - std::countl_zero(magnitude);
  return bit_count <= std::numeric_limits<To>::max_exponent &&
         bit_count - std::countr_zero(magnitude) <= std::numeric_limits<To>::digits;
}

/// Throws if converting an integer of the chunk to To changes its value.
template <class To, class From>
void check_integers_preserved(const ConversionChunk& chunk) {
  using Real = RealOf<To>;
  constexpr int kDigits = std::numeric_limits<Real>::digits, kSourceDigits = std::numeric_limits<From>::digits;
  constexpr bool kLosesSign = std::is_signed_v<From> && !std::numeric_limits<Real>::is_signed;
  if constexpr (kDigits < kSourceDigits || kLosesSign) {
    // To represents every integer in [kMin, kMax], and if it is a floating-point type, some outside of it.
    static constexpr From kMax =
        std::numeric_limits<From>::max() >> (kDigits < kSourceDigits ? kSourceDigits - kDigits : 0);
    static constexpr From kMin = std::is_signed_v<From> && !kLosesSign ? static_cast<From>(~kMax) : From{0};
    const auto* const values = reinterpret_cast<const From*>(chunk.source);
    // The size of the range is a power of two, so a value outside of it has a higher bit set in its offset from kMin.
    using Bits = std::make_unsigned_t<From>;
    static constexpr auto kHighBits = static_cast<Bits>(~(static_cast<Bits>(kMax) - static_cast<Bits>(kMin)));
    const std::int64_t index = find_invalid_index(
        chunk.count,
        [=](std::int64_t i) {
          return static_cast<Bits>((static_cast<Bits>(values[i]) - static_cast<Bits>(kMin)) & kHighBits);
        },
        [=]([[maybe_unused]] std::int64_t i) { return kIsInteger<To> || !is_exact_in_float<Real>(values[i]); });
    if (index >= 0) throw_unrepresentable(chunk, index, +values[index], scalar_type_of<From>, scalar_type_of<To>);
  }
}

/// Returns the bits of `value` without the sign. They are ordered like the magnitudes, even under -ffast-math.
template <class Real>
TENSOR_INLINE SignedOfSize<sizeof(Real)> get_magnitude_bits(Real value) {
  using Bits = SignedOfSize<sizeof(Real)>;
  return bit_cast_value<Bits>(value) & std::numeric_limits<Bits>::max();
}

template <class Real>
bool is_infinity(Real value) {
  return get_magnitude_bits(value) == get_magnitude_bits(std::numeric_limits<Real>::infinity());
}

/// Throws if a finite real or imaginary part of the converted chunk has become infinite.
template <class To, class From>
void check_no_overflow(const ConversionChunk& chunk) {
  using Limits = std::numeric_limits<RealOf<To>>;
  using Source = RealOf<From>;
  using SourceLimits = std::numeric_limits<Source>;
  if constexpr (Limits::max_exponent < SourceLimits::max_exponent ||
                (Limits::max_exponent == SourceLimits::max_exponent && Limits::digits < SourceLimits::digits)) {
    constexpr std::int64_t kPartCount = kIsComplex<From> ? 2 : 1;
    constexpr std::int64_t kResultStride = kIsComplex<To> && !kIsComplex<From> ? 2 : 1;
    const auto* const values = reinterpret_cast<const Source*>(chunk.source);
    const auto* const results = reinterpret_cast<const RealOf<To>*>(chunk.destination);
    const auto max_bits = get_magnitude_bits(static_cast<Source>(Limits::max()));
    const auto infinity_bits = get_magnitude_bits(SourceLimits::infinity());
    const std::int64_t index = find_invalid_index(
        chunk.count * kPartCount,
        [=](std::int64_t i) {
          const auto bits = get_magnitude_bits(values[i]);
          return static_cast<SignedOfSize<sizeof(Source)>>((bits >= max_bits) & (bits < infinity_bits));
        },
        [=](std::int64_t i) { return is_infinity(results[i * kResultStride]); });
    if (index >= 0) {
      throw_unrepresentable(chunk, index / kPartCount, static_cast<double>(values[index]), scalar_type_of<From>,
                            scalar_type_of<To>);
    }
  }
}

/// Converts as `destination` does. It calls the inner loop directly: both sides are contiguous, and the planner would
/// double the compile time.
template <class To, class From>
void convert_chunk(const ConversionChunk& chunk) {
  const auto kernel = make_cast_node<To>(Leaf<From>());
  Block block;
  block.columns = chunk.count;
  block.tiles[0] = {chunk.source, 0, sizeof(From)};
  block.tiles[1] = {chunk.destination, 0, sizeof(To)};
  run_elementwise_loop<std::remove_const_t<decltype(kernel)>>(&kernel, block);
}

template <class To, class From>
void convert_and_check_chunk(const ConversionChunk& chunk) {
  convert_chunk<To, From>(chunk);
  if constexpr (kIsInteger<From>)
    check_integers_preserved<To, From>(chunk);
  else if constexpr (!kIsBool<From>)
    check_no_overflow<To, From>(chunk);
}

/// Returns the function that converts the dtype `from` to To, or null if `can_cast` forbids that conversion.
template <class To, bool FromBFloat16 = false>
Converter get_converter(ScalarType from) {
  return visit(from, []<class From>(Dtype<From>) -> Converter {
    if constexpr (!can_cast(scalar_type_of<From>, scalar_type_of<To>) ||
                  (std::is_same_v<From, BFloat16> && !FromBFloat16))
      return nullptr;
    else if constexpr (kIsBool<To>)
      return convert_chunk<bool, std::uint8_t>;  // a file's true is any byte but 0, while C++ allows only 1
    else
      return convert_and_check_chunk<To, From>;
  });
}

}  // namespace tensor::detail::inline TENSOR_ISA
