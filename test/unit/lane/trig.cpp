// The trigonometric functions and their inverses on lanes.
#include <utility>

#include "accuracy/lane_checks.hpp"

using namespace accuracy;

namespace {

constexpr Exact kPi = std::numbers::pi_v<Exact>;
constexpr std::initializer_list<Range> kAngles = {{-7, 7}, {-1000, 1000}, {0, 0x1p18}, {0, 0x1p41}};

template <class T>
Options<T> make_half_pi_multiples() {
  std::vector<Exact> angles;
  for (int n = 1; n < 400; ++n) angles.push_back(n * kPi / 2);
  // Denominators of the continued fraction of π/2, scaled to each binade, come closest to a multiple.
  for (int exponent = 4; exponent < 60; ++exponent) {
    const Exact ratio = std::ldexp(kPi / 2, std::numeric_limits<T>::digits - exponent);
    Exact fraction = ratio - std::floor(ratio), previous = 0, n = 1;
    while (n * kPi / 2 < std::ldexp(1.0L, exponent) && fraction > 0) {
      angles.push_back(n * kPi / 2);
      const Exact term = std::floor(1 / fraction);
      fraction = 1 / fraction - term;
      previous = std::exchange(n, term * n + previous);
    }
  }
  // The float and the double that are closest to a multiple of π/2.
  angles.push_back(sizeof(T) == 4 ? 16367173 * 0x1p72L : 6381956970095103 * 0x1p797L);
  return {make_neighborhoods<T>(angles)};
}

Exact exact_sinpi(Exact x) {
  const Exact abs_x = std::abs(x), nearest_integer = std::round(abs_x);
  const Exact y = abs_x == nearest_integer && std::isfinite(x)
                      ? 0
                      : (std::fmod(nearest_integer, 2) == 0 ? 1 : -1) * std::sin(kPi * (abs_x - nearest_integer));
  return std::signbit(x) ? -y : y;
}

Exact exact_cospi(Exact x) {
  const Exact y = exact_sinpi(0.5L - std::fmod(std::abs(x), 2));
  return y == 0 ? 0 : y;
}

}  // namespace

TEMPLATE_TEST_CASE("sin", "", float, double) {
  check<TestType>(UNARY(sin), sinl, kAngles, make_half_pi_multiples<TestType>());
  CHECK(evaluate_one(UNARY(sin), TestType(kPi / 2)) == 1);
}

TEMPLATE_TEST_CASE("cos", "", float, double) {
  const auto cos = UNARY(cos);
  check<TestType>(cos, cosl, kAngles, make_half_pi_multiples<TestType>());
  CHECK(evaluate_one<TestType>(cos, 0) == 1);
  CHECK(evaluate_one(cos, TestType(kPi)) == -1);
}

TEMPLATE_TEST_CASE("sincos", "", float, double) {
  check<TestType>([](auto x, auto) { return tensor::lane::sincos(x).sin; }, sinl, kAngles,
                  make_half_pi_multiples<TestType>());
  check<TestType>([](auto x, auto) { return tensor::lane::sincos(x).cos; }, cosl, kAngles,
                  make_half_pi_multiples<TestType>());
}

TEMPLATE_TEST_CASE("tan", "", float, double) {
  check<TestType>(UNARY(tan), tanl, kAngles, make_half_pi_multiples<TestType>());
}

TEMPLATE_TEST_CASE("sinpi", "", float, double) {
  check<TestType>(UNARY(sinpi), exact_sinpi, {{-4, 4}, {0, 1e7}, {0, 1e16}},
                  {make_neighborhoods<TestType>({-3, 0.5, 1, 2})});
}

TEMPLATE_TEST_CASE("cospi", "", float, double) {
  check<TestType>(UNARY(cospi), exact_cospi, {{-4, 4}, {0, 1e7}, {0, 1e16}},
                  {make_neighborhoods<TestType>({-2.5, 0.5, 1, 1.5})});
}

TEMPLATE_TEST_CASE("asin", "", float, double) {
  const auto asin = UNARY(asin);
  check<TestType>(asin, asinl, {{-1, 1}, {0.45, 0.55}, {0.8, 0.9}}, {make_neighborhoods<TestType>({-1, 0.5, 1})});
  CHECK(evaluate_one<TestType>(asin, 1) == TestType(kPi / 2));
}

TEMPLATE_TEST_CASE("acos", "", float, double) {
  const auto acos = UNARY(acos);
  check<TestType>(acos, acosl, {{-1, 1}, {0.45, 0.6}, {0.999, 1}}, {make_neighborhoods<TestType>({-1, -0.5, 0.5, 1})});
  CHECK(evaluate_one<TestType>(acos, -1) == TestType(kPi));
}

TEMPLATE_TEST_CASE("atan", "", float, double) {
  const auto atan = UNARY(atan);
  check<TestType>(atan, atanl, {{-2, 2}, {0.9, 1.1}, {-100, 100}});
  CHECK(evaluate_one<TestType>(atan, 1) == TestType(kPi / 4));
}

TEMPLATE_TEST_CASE("atan2", "", float, double) {
  const auto atan2 = BINARY(atan2);
  check<TestType>(atan2, atan2l, {{-2, 2, -2, 2}, {0.9, 1.1, 0.9, 1.1}, {-1, 1, -100, 100}});
  CHECK(evaluate_one<TestType>(atan2, 3, 0) == TestType(kPi / 2));
  CHECK(evaluate_one<TestType>(atan2, 0, -3) == TestType(kPi));
}
