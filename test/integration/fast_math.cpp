// Built with -ffast-math.
#if !defined(__FAST_MATH__) && !defined(__clang_analyzer__)
#error "this test requires -ffast-math"
#endif

#include <bit>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("results in the normal range stay accurate under -ffast-math") {
  const auto is_within_two_ulp = [](const Floats& results, float expected) {
    return std::ranges::all_of(
        results, [&](float r) { return std::abs(std::bit_cast<int>(r) - std::bit_cast<int>(expected)) <= 2; });
  };
  const Tensor x = full({67}, 0.75);
  CHECK(is_within_two_ulp(get_values(exp(x)), 2.1170001F));
  CHECK(is_within_two_ulp(get_values(tanh(x)), 0.63514894F));
  CHECK(is_within_two_ulp(get_values(sin(x * 1000)), 0.74507296F));
  CHECK(get_values(round(x + 1.75)) == Floats(67, 2));
  CHECK(is_within_two_ulp(get_values(atan2(x * 4, x * 0)), 1.5707964F));
  CHECK(get_values(x / x) == Floats(67, 1));
  CHECK(get_values((x + 1e8) - 1e8) == Floats(67, 0));
}

TEST_CASE("isnan detects NaN under -ffast-math") {
  std::vector<std::uint32_t> bits(67, 0x7f800000);
  bits[3] = bits[66] = 0x7fc00000;
  CHECK(sum(isnan(from_blob(static_cast<void*>(bits.data()), {67}))).item() == 2);
}
