#include <catch2/catch_template_test_macros.hpp>
#include <cmath>
#include <complex>
#include <limits>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("promotion follows PyTorch") {
  // torch.promote_types for each pair, as the index of the result in hexadecimal; f where PyTorch throws.
  const char* const expected[] = {"01fff56789abcde", "11fff66789abcde", "ff2ffffff9abcff", "fff3fffff9abcff",
                                  "ffff4ffff9abcff", "56fff56789abcde", "66fff66789abcde", "77fff77789abcde",
                                  "88fff88889abcde", "9999999999bbcde", "aaaaaaaaababcde", "bbbbbbbbbbbbcde",
                                  "cccccccccccccee", "ddfffdddddddede", "eefffeeeeeeeeee"};
  for (int i = 0; i < 15; ++i) {
    for (int j = 0; j < 15; ++j) {
      const auto a = static_cast<ScalarType>(i), b = static_cast<ScalarType>(j);
      CAPTURE(name_of(a), name_of(b));
      if (expected[i][j] == 'f' && !(detail::is_integral(a) && detail::is_integral(b))) {
        CHECK(promote_types(a, b) == std::max(a, b));  // the wide unsigned types with bool or complex
      } else {
        CHECK("0123456789abcdef"[static_cast<int>(promote_types(a, b))] == expected[i][j]);
      }
    }
  }
}

TEST_CASE("C++ scalars are weak and 0-d tensors are not") {
  const Tensor u = tensor::tensor({250}, kUInt8);
  STATIC_CHECK(kHasType<std::uint8_t, decltype(u + 10)>);
  STATIC_CHECK(kHasType<float, decltype(u * 0.5)>);
  STATIC_CHECK(kHasType<float, decltype(u / u)>);
  STATIC_CHECK(kHasType<Half, decltype(u.to(kFloat16) * 0.5)>);
  STATIC_CHECK(kHasType<std::complex<double>, decltype(u.to(kFloat64) * std::complex<float>())>);
  STATIC_CHECK(kHasType<std::int64_t, decltype((u > 0) + 1)>);
  STATIC_CHECK(kHasType<std::int64_t, decltype(where(u > 0, 1, 0))>);
  STATIC_CHECK(kHasType<float, decltype(where(u > 0, 1, 0.5))>);
  CHECK((u + tensor::tensor(10)).item() == 260);
  CHECK((u + u).item() == 244);
  CHECK((u * 0.5).item() == 125);
  CHECK((u + 300).item() == 38);
}

TEST_CASE("an integer tensor compares exactly with a scalar") {
  using Bools = std::vector<bool>;
  const Tensor u = tensor::tensor({10, 200}, kUInt8);
  CHECK(get_values(u < 300) == Bools{true, true});
  CHECK(get_values(u > -1) == Bools{true, true});
  CHECK(get_values(u == 266) == Bools{false, false});
  CHECK(get_values(u != 266) == Bools{true, true});
  CHECK(get_values(10 < u) == Bools{false, true});
  CHECK(get_values(u <= 10.5) == Bools{true, false});
  CHECK(get_values(u >= 10.5) == Bools{false, true});
  CHECK(get_values(u == 10.5) == Bools{false, false});
  CHECK(get_values(u >= -0.5) == Bools{true, true});
  CHECK(get_values(u < std::nan("")) == Bools{false, false});
  CHECK(get_values(u != std::nan("")) == Bools{true, true});

  const Tensor big = tensor::tensor({std::int64_t{16777217}, std::numeric_limits<std::int64_t>::max()});
  CHECK(get_values(big == 16777216.0) == Bools{false, false});
  CHECK(get_values(big < 0x1p63) == Bools{true, true});
  CHECK(get_values(big < std::numeric_limits<std::uint64_t>::max()) == Bools{true, true});
}

TEST_CASE("a scalar that an integer tensor cannot hold is rejected where it would be stored") {
  const Tensor u = tensor::tensor({10}, kUInt8);
  CHECK_ERROR(clamp(u, 0, 300), "clamp: the value 300 is out of range for uint8");
  CHECK_ERROR(where(u > 0, u, -1), "where: the value -1");
  CHECK_ERROR(u.fill_(300), "fill_: the value 300 cannot be converted to uint8");
  CHECK_ERROR(full({1}, std::nan(""), kInt32), "full");
  CHECK_ERROR(full({1}, 1e5, kFloat16), "float16");
  CHECK(u.fill_(-1).item() == 255);
}

TEST_CASE("half types round after each op, and keep an arithmetic scalar in float") {
  const Tensor h = full({35}, 2000, kFloat16);
  CHECK(get_values(h / 1e5)[34] == 0.0200042725F);
  CHECK(get_values(h * 1e-8)[34] == 2.00271606e-05F);
  CHECK(get_values(-h * 30 + 1e5)[34] == 40000);
  const Tensor b = full({35}, 256, kBFloat16);
  CHECK(get_values((b + 1) - b)[0] == 0);
  CHECK(get_values((b + 1).to(kFloat32))[0] == 256);
  CHECK(get_values(full({35}, 0.3, kBFloat16) == 0.3)[0]);
}

TEST_CASE("the limits of the half types are those of their formats") {
  CHECK(std::numeric_limits<Half>::max() == 65504.F);
  CHECK(std::numeric_limits<Half>::min() == 0x1p-14F);
  CHECK(std::numeric_limits<Half>::denorm_min() == 0x1p-24F);
  CHECK(std::numeric_limits<Half>::epsilon() == 0x1p-10F);
  CHECK(std::numeric_limits<BFloat16>::lowest() == -0x1.fep127F);
  CHECK(std::numeric_limits<BFloat16>::epsilon() == 0x1p-7F);
  CHECK(Half(65519.F) == 65504.F);
  CHECK(std::isinf(static_cast<float>(Half(65520.F))));
}

TEST_CASE("integers wrap") {
  const Tensor x = full({70}, std::numeric_limits<std::int32_t>::min(), kInt32);
  CHECK(get_values(-x) == get_values(x));
  CHECK(get_values(abs(x)) == get_values(x));
  CHECK(get_values(x - 1)[69] == std::numeric_limits<std::int32_t>::max());
  CHECK(get_values(square(full({70}, 100, kInt8)))[69] == 16);
}

TEST_CASE("any non-zero byte is true") {
  std::uint8_t bytes[] = {0, 1, 2, 255};
  const Tensor m = from_blob(static_cast<void*>(bytes), {4}, kBool);
  CHECK(get_values(m.to(kFloat32)) == Floats{0, 1, 1, 1});
  CHECK(m.sum().item() == 3);
  CHECK(m[3].item());
  CHECK(get_values(m == true) == std::vector{false, true, true, true});
  CHECK(get_values(m + m) == get_values(m * m));
}

TEMPLATE_TEST_CASE("arithmetic agrees with a plain loop in every dtype", "", std::uint8_t, std::int16_t, std::uint32_t,
                   std::int64_t, Half, BFloat16, double, std::complex<float>) {
  using T = TestType;
  Random random(1);
  const Tensor a = random.draw_strided<T>({3, 67}), b = random.draw_strided<T>({3, 67});
  const auto first = get_values(a), second = get_values(b), result = get_values(where(a == b, a, a * b - b));
  for (std::size_t i = 0; i < result.size(); ++i) {
    REQUIRE(result[i] ==
            (first[i] == second[i] ? first[i] : static_cast<T>(static_cast<T>(first[i] * second[i]) - second[i])));
  }
}

TEST_CASE("complex division and modulus do not overflow early") {
  using C = std::complex<float>;
  const auto quotient = get_values(tensor::tensor({C(1, 2), C(1e30F, 1e30F), C(1, 1)}) /
                                   tensor::tensor({C(3, -4), C(1e30F, -1e30F), C(0, 0)}));
  CHECK(std::abs(quotient[0] - C(-0.2F, 0.4F)) < 1e-7);
  CHECK(quotient[1] == C(0, 1));
  CHECK(quotient[2] == C(INFINITY, INFINITY));
  CHECK(abs(tensor::tensor(C(0x3p100F, 0x4p100F))).item() == 0x5p100F);
}

TEST_CASE("visit turns a run-time dtype into a tag") {
  CHECK(visit(ScalarType::Int16, [](auto dtype) { return sizeof(typename decltype(dtype)::type); }) == 2);
  CHECK_ERROR(visit(ScalarType::Undefined, [](auto /*dtype*/) {}), "visit");
  STATIC_CHECK(scalar_type_of<long long> == kInt64);
  STATIC_CHECK(can_cast(kFloat64, kFloat16) && can_cast(kBool, kInt8) && !can_cast(kFloat16, kInt64) &&
               !can_cast(kInt8, kBool));
}
