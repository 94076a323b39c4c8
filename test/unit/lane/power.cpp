// pow, hypot, rsqrt, and the exact functions of two arguments on lanes.
#include "accuracy/lane_checks.hpp"

using namespace accuracy;

TEMPLATE_TEST_CASE("pow", "", float, double) {
  using T = TestType;
  // An error in the logarithm matters most where the result is close to overflow or underflow.
  Arguments<T> near_limits;
  std::mt19937_64 random(3);
  std::uniform_real_distribution<double> unit;
  for (int i = 0; i < TENSOR_TEST_SAMPLES; ++i) {
    const auto x = static_cast<T>(i % 4 == 0 ? 1 + std::exp2(-20 * unit(random)) : 0.3 + 3 * unit(random));
    const double result_exponent =
        std::numeric_limits<T>::max_exponent * (i % 3 == 0 ? -1.2 : 1.01) * (1 - unit(random) / 4);
    near_limits.add(x, static_cast<T>(result_exponent / std::log2(double{x})));
  }
  check<T>(BINARY(pow), powl, {{0, 4, -4, 4}, {0, 1000, -20, 20}, {0, 1e-38, -1, 1}, {-4, 0, 7, 7}, {-4, 0, -6, -6}},
           {near_limits});
}

TEMPLATE_TEST_CASE("pow is exact where the result is representable", "", float, double) {
  using T = TestType;
  const auto pow = BINARY(pow);
  const Exact limit = std::ldexp(1.0L, std::numeric_limits<T>::digits);
  int mismatch_count = 0;
  for (int base = -1000; base <= 1000; ++base) {
    Exact power = 1;
    for (int n = 0; n < 60 && std::abs(power) <= limit; ++n, power *= base)
      mismatch_count += evaluate_one(pow, T(base), T(n)) != power;
    if (base > 0) mismatch_count += evaluate_one(pow, T(base * base), T(0.5)) != T(base);
  }
  for (int n = -126; n < 128; ++n) mismatch_count += evaluate_one(pow, T(2), T(n)) != std::ldexp(T(1), n);
  std::mt19937_64 random(4);
  for (int i = 0; i < TENSOR_TEST_SAMPLES; ++i)
    if (const auto x = std::bit_cast<T>(static_cast<Bits<T>>(random())); is_normal(x))
      mismatch_count += evaluate_one(pow, x, T(1)) != x;
  CHECK(mismatch_count == 0);
}

TEMPLATE_TEST_CASE("hypot", "", float, double) {
  const auto hypot = BINARY(hypot);
  check<TestType>(hypot, hypotl, {{-2, 2, -2, 2}, {0, 3e38, 0, 3e38}, {0, 1e-38, 0, 1e-38}, {0, 1e-15, 0, 1e-15}});
  if constexpr (sizeof(TestType) == 8)
    check<TestType>(hypot, hypotl, {{0, 1.7e308, 0, 1.7e308}, {0, 1e-308, 0, 1e-308}});
  CHECK(evaluate_one<TestType>(hypot, 3, -4) == 5);
}

TEMPLATE_TEST_CASE("rsqrt", "", float, double) {
  check<TestType>(UNARY(rsqrt), +[](Exact x) { return 1 / sqrtl(x); }, {{0, 4}});
}

TEMPLATE_TEST_CASE("fmod", "", float, double) {
  using T = TestType;
  // Dividends adjacent to a multiple of the divisor, where the rounded quotient is too large by one.
  Arguments<T> multiples;
  for (int n = 1; n < 2000; ++n) {
    const auto divisor = static_cast<T>(0.1 * (n % 37 + 1));
    for (const T x : make_neighborhoods<T>({Exact{divisor} * n * n}).x) multiples.add(x, divisor);
  }
  check<T>(BINARY(fmod), fmodl,
           {{-100, 100, -3, 3}, {0, 1e7, 0.5, 2}, {0, 1e16, 1, 3}, {-99, 99, 1, 1}, {0, 1e-24, 0, 1e-30}},
           {multiples, 0});
}

TEMPLATE_TEST_CASE("nextafter", "", float, double) {
  const auto exact = [](Exact x, Exact y) -> Exact { return std::nextafter(TestType(x), TestType(y)); };
  check<TestType>(BINARY(nextafter), +exact, {{-2, 2, -2, 2}}, {.bound = 0});
}

TEMPLATE_TEST_CASE("ldexp", "", float, double) {
  using T = TestType;
  const auto finite_ldexp = [](auto x, auto n) { return ldexp(x, select(isinf(n) | isnan(x) | isnan(n), 0, n)); };
  const auto exact = [](Exact x, Exact n) -> Exact {
    return std::isfinite(n) ? std::ldexp(T(x), static_cast<int>(std::floor(std::clamp<Exact>(n, -9999, 9999)))) : x;
  };
  Arguments<T> all_exponents;
  for (int n = -2200; n <= 2200; ++n)
    for (const T x : make_special_values<T>()) all_exponents.add(x, T(n));
  check<T>(finite_ldexp, +exact, {{-2, 2, -160, 160}, {-2, 2, -1080, -1015}, {0, 3e38, -290, -240}},
           {all_exponents, 0});
}
