// Loads, stores and conversions of lanes, for every element type.
#include <algorithm>
#include <array>
#include <bit>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <complex>
#include <cstdint>
#include <random>
#include <tuple>
#include <vector>

#include "accuracy/ulp.hpp"
#include "tensor/lane/memory.hpp"

namespace lane = tensor::lane;
using tensor::BFloat16;
using tensor::Half;

namespace {

using Numbers = std::tuple<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                           std::int64_t, std::uint64_t, float, double>;
using Elements =
    decltype(std::tuple_cat(Numbers(), std::tuple<bool, Half, BFloat16, std::complex<float>, std::complex<double>>()));

/// Returns the number of elements of `size` bytes in a register.
constexpr int get_lane_count(std::size_t size) { return std::max(lane::kRegisterBytes / static_cast<int>(size), 1); }

constexpr std::size_t kCount = 256;

/// Returns values of every magnitude to convert from From to To. Floats that convert to integers are in range.
template <class From, class To>
std::array<From, kCount> make_convertible_values() {
  std::array<From, kCount> values;
  std::mt19937_64 random(1);
  for (std::size_t i = 0; i < kCount; ++i) {
    const std::uint64_t bits = random();
    if constexpr (std::is_integral_v<From>)
      values[i] = static_cast<From>(i % 2 == 0 ? bits : bits >> (i / 4));
    else if constexpr (std::is_integral_v<To>)
      values[i] = static_cast<From>(static_cast<double>(static_cast<To>(i % 2 == 0 ? bits : bits >> (i / 4))) * 0.99);
    else
      values[i] = static_cast<From>(static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-60);
  }
  return values;
}

template <class From, class To, int N>
bool converts_correctly() {
  const auto values = make_convertible_values<From, To>();
  std::array<To, kCount> results, selected;
  for (std::size_t i = 0; i < kCount; i += N) {
    const auto x = lane::load<From, N>(&values[i]);
    lane::store<To, N>(&results[i], lane::convert<To>(x));
    lane::store<To, N>(&selected[i], select(x > 9, lane::Vec<To, N>(3), 5));
  }
  for (std::size_t i = 0; i < kCount; ++i)
    if (results[i] != static_cast<To>(values[i]) || selected[i] != To(values[i] > 9 ? 3 : 5)) return false;
  return true;
}

/// Checks the lane count that splits the wider type, and the one at which the narrower type partly fills a register.
template <class From, class To>
void check_conversion() {
  constexpr int kMaxLanes = get_lane_count(std::min(sizeof(From), sizeof(To))),
                kMinLanes = get_lane_count(std::max(sizeof(From), sizeof(To)));
  CAPTURE(sizeof(To), std::is_signed_v<To>, std::is_integral_v<To>);
  CHECK((converts_correctly<From, To, kMaxLanes>() && converts_correctly<From, To, kMinLanes>()));
}

template <class T, int N>
void check_partial_access() {
  using Bytes = std::vector<unsigned char>;
  constexpr std::size_t kBytes = N * sizeof(T);
  for (int count = 1; count <= N; ++count) {
    // Sized exactly, so that AddressSanitizer detects a read past the last element.
    Bytes source(static_cast<std::size_t>(count) * sizeof(T));
    for (std::size_t i = 0; i < source.size(); ++i)
      source[i] = static_cast<unsigned char>(std::is_same_v<T, bool> ? i % 3 != 1 : 1 + i % 61);
    const auto values = lane::load<T, N>(source.data(), count);
    Bytes full_store(kBytes, 0xaa), partial_store(kBytes, 0xaa), expected_full = source, expected_partial = source;
    lane::store<T, N>(full_store.data(), values);
    lane::store<T, N>(partial_store.data(), values, count);
    expected_full.resize(kBytes, 0);
    expected_partial.resize(kBytes, 0xaa);
    CAPTURE(N, count);
    REQUIRE((full_store == expected_full && partial_store == expected_partial));
  }
}

}  // namespace

TEMPLATE_LIST_TEST_CASE("numbers and masks convert between every pair of types", "", Numbers) {
  std::apply([](auto... to) { (check_conversion<TestType, decltype(to)>(), ...); }, Numbers());
}

TEMPLATE_LIST_TEST_CASE("a partial load pads with zeros, and a partial store writes only count elements", "",
                        Elements) {
  check_partial_access<TestType, get_lane_count(4)>();
  check_partial_access<TestType, get_lane_count(8)>();
}

TEMPLATE_TEST_CASE("half types load and round as their scalars do", "", Half, BFloat16) {
  using T = TestType;
  constexpr int kLanes = get_lane_count(4);
  std::vector<T> codes;
  for (unsigned code = 0; code < 65536; ++code) codes.push_back(T::from_bits(code));
  std::vector<float> loaded(codes.size());
  for (std::size_t i = 0; i < codes.size(); i += kLanes)
    lane::store<float, kLanes>(&loaded[i], lane::load<T, kLanes>(&codes[i]));
  CHECK(std::ranges::equal(loaded, codes, [](float a, float b) { return accuracy::is_identical(a, b); }));

  // Each value, the midpoint between it and the next, and the floats on either side of that midpoint.
  std::vector<float> values = loaded;
  for (std::size_t i = 0; i + 1 < codes.size(); ++i) {
    const auto tie = std::bit_cast<std::uint32_t>(static_cast<float>((double{loaded[i]} + double{loaded[i + 1]}) / 2));
    for (const std::uint32_t bits : {tie - 1, tie, tie + 1}) values.push_back(std::bit_cast<float>(bits));
  }
  values.insert(values.end(), {65519.996F, 65520.0F, 3.4e38F});
  std::vector<T> stored(values.size());
  std::vector<float> rounded(values.size());
  for (std::size_t i = 0; i < values.size(); i += kLanes) {
    const auto x = lane::load<float, kLanes>(&values[i]);
    lane::store<T, kLanes>(&stored[i], x);
    lane::store<float, kLanes>(&rounded[i], lane::round_to<T>(x));
  }
  const auto is_rounding_of = [](float result, float value) { return accuracy::is_identical<float>(result, T(value)); };
  CHECK(std::ranges::equal(stored, values, is_rounding_of));
  CHECK(std::ranges::equal(rounded, values, is_rounding_of));
}

TEST_CASE("casts to and from bool and complex numbers") {
  constexpr int kLanes = get_lane_count(4);
  std::array<std::complex<float>, kLanes> z;
  std::array<unsigned char, kLanes> bytes;
  for (std::size_t i = 0; i < kLanes; ++i) {
    z[i] = {static_cast<float>(i % 2), static_cast<float>(i % 3)};
    bytes[i] = static_cast<unsigned char>(i % 3 * 100);
  }
  std::array<bool, kLanes> nonzero;
  std::array<std::int16_t, kLanes> real_parts;
  std::array<std::complex<double>, kLanes> widened, from_bools;
  const auto lanes = lane::load<std::complex<float>, kLanes>(z.data());
  lane::store<bool, kLanes>(nonzero.data(), lane::cast<bool>(lanes));
  lane::store<std::int16_t, kLanes>(real_parts.data(), lane::cast<std::int16_t>(lanes));
  lane::store<std::complex<double>, kLanes>(widened.data(), lane::cast<std::complex<double>>(lanes));
  lane::store<std::complex<double>, kLanes>(from_bools.data(),
                                            lane::cast<std::complex<double>>(lane::load<bool, kLanes>(bytes.data())));
  for (std::size_t i = 0; i < kLanes; ++i) {
    CHECK(nonzero[i] == (i % 6 != 0));
    CHECK(real_parts[i] == static_cast<int>(i % 2));
    CHECK(widened[i] == std::complex<double>(z[i]));
    CHECK(from_bools[i] == (bytes[i] != 0 ? 1.0 : 0.0));
  }
}
