// The exact operations on lanes: arithmetic, rounding, minimum and maximum, classification and masks.
#include <array>
#include <cstdint>

#include "accuracy/lane_checks.hpp"

using namespace accuracy;
namespace lane = tensor::lane;

namespace {

template <class T>
Options<T> make_rounding_options() {
  std::vector<Exact> values;
  for (const Exact positive :
       {0.5L, 1.0L, 1.5L, 2.5L, 0x1p22L, 0x1p23L, 0x1p24L, 0x1p31L, 0x1p32L, 0x1p51L, 0x1p52L, 0x1p63L})
    values.insert(values.end(), {positive, -positive});
  return {make_neighborhoods<T>(values), 0};
}

template <bool IsMax>
Exact reference_min_or_max(Exact x, Exact y) {
  if (std::isnan(x) || std::isnan(y)) return x + y;
  if (x == y) return std::signbit(x) == IsMax ? y : x;
  return (x > y) == IsMax ? x : y;
}

}  // namespace

TEMPLATE_TEST_CASE("rounding is exact and keeps the sign of zero", "", float, double) {
  const std::initializer_list<Range> ranges = {{-3, 3}, {-2e7, 2e7}, {-1e16, 1e16}};
  check<TestType>(UNARY(round), rintl, ranges, make_rounding_options<TestType>());
  check<TestType>(UNARY(floor), floorl, ranges, make_rounding_options<TestType>());
  check<TestType>(UNARY(ceil), ceill, ranges, make_rounding_options<TestType>());
  check<TestType>(UNARY(trunc), truncl, ranges, make_rounding_options<TestType>());
}

TEMPLATE_TEST_CASE("division and square roots round correctly", "", float, double) {
  check<TestType>(UNARY(sqrt), sqrtl, {{0, 4}}, {.bound = 0.5});
  check<TestType>([](auto x, auto y) { return x / y; }, +[](Exact x, Exact y) { return x / y; }, {{1, 2, 1, 2}},
                  {.bound = 0.5});
}

TEMPLATE_TEST_CASE("negation, abs and copysign are exact", "", float, double) {
  check<TestType>([](auto x, auto) { return -x; }, +[](Exact x) { return -x; }, {}, {.bound = 0});
  check<TestType>(UNARY(abs), fabsl, {}, {.bound = 0});
  check<TestType>(BINARY(copysign), copysignl, {}, {.bound = 0});
}

TEMPLATE_TEST_CASE("maximum and minimum propagate NaN and order -0 below +0", "", float, double) {
  check<TestType>(BINARY(maximum), reference_min_or_max<true>, {{-1, 1, -1, 1}}, {.bound = 0});
  check<TestType>(BINARY(minimum), reference_min_or_max<false>, {{-1, 1, -1, 1}}, {.bound = 0});
}

TEMPLATE_TEST_CASE("separate operations are not fused", "", float, double) {
  using T = TestType;
  const auto difference = [](auto x, auto y) { return x * x - y * y; };
  const Arguments<T> equal{{T(0.1)}, {T(0.1)}};
  CHECK(evaluate<T, kRegisterLanes<T>, decltype(difference)>(equal)[0] == 0);
  CHECK(evaluate<T, 1, decltype(difference)>(equal)[0] == 0);
}

TEMPLATE_TEST_CASE("classification is correct under any compiler flags", "", float, double) {
  using T = TestType;
  const auto classify = [](auto x, auto) {
    using V = decltype(x);
    return select(isnan(x), V(1), 0) + select(isinf(x), V(2), 0) + select(isfinite(x), V(4), 0) +
           select(signbit(x), V(8), 0);
  };
  for (const T x : make_special_values<T>()) {
    const int kind = is_nan(x) ? 1 : (magnitude_bits(x) == kInfinity<T> ? 2 : 4);
    const auto expected = static_cast<T>(kind + (std::bit_cast<Bits<T>>(x) & kSign<T> ? 8 : 0));
    CHECK(evaluate_one(classify, x) == expected);
    CHECK(evaluate<T, 1, decltype(classify)>({{x}, {x}})[0] == expected);
  }
}

TEMPLATE_TEST_CASE("integers wrap, shift and compare", "", std::int8_t, std::uint8_t, std::int16_t, std::uint16_t,
                   std::int32_t, std::uint32_t, std::int64_t, std::uint64_t) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  Arguments<T> arguments;
  std::mt19937_64 random(1);
  for (const T x : {Limits::min(), T(-1), T(0), T(1), Limits::max()})
    for (const T y : {Limits::min(), T(-1), T(0), T(1), Limits::max()}) arguments.add(x, y);
  for (int i = 0; i < 500; ++i) arguments.add(static_cast<T>(random()), static_cast<T>(random()));

  const auto matches_scalar = [&](auto function, auto expected) {
    const auto results = evaluate<T, kRegisterLanes<T>, decltype(function)>(arguments);
    for (std::size_t i = 0; i < results.size(); ++i)
      if (results[i] != static_cast<T>(expected(arguments.x[i], arguments.y[i]))) return false;
    return results == evaluate<T, 1, decltype(function)>(arguments);
  };
  using Wide = std::uint64_t;
  CHECK(matches_scalar([](auto x, auto y) { return x * y + x - y; },
                       [](T x, T y) { return Wide(x) * Wide(y) + Wide(x) - Wide(y); }));
  CHECK(matches_scalar([](auto x, auto y) { return (x << 3) ^ ~(y >> 5); },
                       [](T x, T y) { return (Wide(x) << 3) ^ ~Wide(y >> 5); }));
  CHECK(matches_scalar([](auto x, auto y) { return select(x < y, x, -y); },
                       [](T x, T y) { return x < y ? Wide(x) : -Wide(y); }));
  CHECK(
      matches_scalar([](auto x, auto y) { return select(x >= y, x, 7); }, [](T x, T y) { return x >= y ? x : T(7); }));
  CHECK(matches_scalar(BINARY(maximum), [](T x, T y) { return std::max(x, y); }));
  CHECK(matches_scalar(BINARY(minimum), [](T x, T y) { return std::min(x, y); }));
  CHECK(matches_scalar(UNARY(abs), [](T x, T) { return x > 0 || std::is_unsigned_v<T> ? Wide(x) : -Wide(x); }));
}

TEMPLATE_TEST_CASE("any and all test every active lane and ignore the others", "", std::int8_t, std::int16_t, float,
                   double) {
  using T = TestType;
  constexpr int kLanes = kRegisterLanes<float>;
  for (std::size_t i = 0; i < kLanes; ++i) {
    std::array<T, kLanes> values{};
    values[i] = 1;
    const auto one_hot = lane::load<T, kLanes>(values.data());
    CHECK((any(one_hot == 1) && !all(one_hot == 0) && !any(one_hot == 2)));
    values.fill(1);
    CHECK(all(lane::load<T, kLanes>(values.data()) == 1));
  }
}
