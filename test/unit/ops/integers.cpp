// The pointwise ops with integer-specific semantics, against scalar loops in 128-bit arithmetic.
#include <catch2/catch_template_test_macros.hpp>
#include <limits>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

__extension__ using Wide = __int128;

/// Returns small values, the limits of T, and values of every bit length.
template <class T>
Tensor<T> make_test_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> test_values{Limits::min(), static_cast<T>(Limits::min() + 1), Limits::max()};
  for (int small = -9; small <= 9; ++small) test_values.push_back(static_cast<T>(small));
  std::mt19937_64 random(1);
  for (int shift = 0; shift < 64; ++shift) {
    const std::uint64_t bits = random() >> shift;
    test_values.insert(test_values.end(), {static_cast<T>(bits), static_cast<T>(0 - bits), static_cast<T>(shift)});
  }
  std::ranges::sort(test_values, {},
                    [](T x) { return x < 0 ? -Wide{x} : Wide{x}; });  // so that some vectors are all small
  return tensor::tensor(test_values, Dtype<T>());
}

/// Checks that result(i, j) == expected(x(i, 0), y(j)) for every i and j.
template <class T>
void check_pairs(const Tensor<T>& result, const Tensor<T>& x, const Tensor<T>& y, Wide (*expected)(Wide, Wide)) {
  int mismatch_count = 0;
  for (int i = 0; i < x.size(0); ++i)
    for (int j = 0; j < y.size(0); ++j) mismatch_count += result(i, j) != static_cast<T>(expected(x(i, 0), y(j)));
  CHECK(mismatch_count == 0);
}

Wide reference_floor_divide(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

}  // namespace

TEMPLATE_TEST_CASE("integer division, shifts and powers are exact", "", std::int8_t, std::uint16_t, std::int32_t,
                   std::uint32_t, std::int64_t, std::uint64_t) {
  using T = TestType;
  static constexpr int kBits = 8 * sizeof(T);
  const Tensor<T> y = make_test_values<T>(), x = y.unsqueeze(1), divisor = where(y == 0, 1, y);
  check_pairs<T>(div(x, divisor, kTrunc), x, divisor, [](Wide a, Wide b) { return a / b; });
  check_pairs<T>(floor_divide(x, divisor), x, divisor, reference_floor_divide);
  check_pairs<T>(x % divisor, x, divisor, [](Wide a, Wide b) { return a - reference_floor_divide(a, b) * b; });
  check_pairs<T>(x << y, x, y, [](Wide a, Wide b) { return b < 0 || b >= kBits ? 0 : a << b; });
  check_pairs<T>(x >> y, x, y, [](Wide a, Wide b) { return a >> (b < 0 || b >= kBits ? kBits : b); });
  const Tensor<T> exponent = arange(std::is_signed_v<T> ? -5 : 0, 70, Dtype<T>());
  check_pairs<T>(pow(x, exponent), x, exponent, [](Wide a, Wide b) -> Wide {
    if (b < 0) return a == 1 || a == -1 ? (b % 2 == 0 ? 1 : a) : 0;
    std::uint64_t power = 1;
    for (; b > 0; --b) power *= static_cast<std::uint64_t>(a);
    return power;
  });
}

TEST_CASE("an integer division by zero throws before anything is written") {
  const Tensor x = full({70}, 9), y = arange(-69, 1);
  CHECK_ERROR(floor_divide(x, y), "floor_divide: integer division by zero");
  CHECK_ERROR(x %= y + 3, "remainder: integer division by zero");
  CHECK_ERROR(x.div_(0, kTrunc), "div: integer division by zero");
  CHECK_ERROR(fmod(7, y), "fmod: integer division by zero");
  CHECK(get_values(x) == Sizes(70, 9));
  CHECK(floor_divide(x.slice(0, 0, 0), 0).numel() == 0);
  CHECK(get_values(x / 0) == Floats(70, INFINITY));
}

TEST_CASE("bitwise and logical ops") {
  const Tensor flags = tensor::tensor({true, false});
  CHECK(get_values(~flags) == std::vector{false, true});
  CHECK(get_values(~arange(2)) == Sizes{-1, -2});
  CHECK(get_values((arange(4) & 2) | (arange(4) ^ 1) << 4) == Sizes{16, 0, 50, 34});
  CHECK(get_values(logical_xor(tensor::tensor({0.5, 0.0}), flags.logical_not())) == std::vector{true, true});
  CHECK_ERROR(pow(arange(3), -1), "pow: expected exponent >= 0 for an integer input, got -1");
}
