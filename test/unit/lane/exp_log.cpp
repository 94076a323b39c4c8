// Exponentials, logarithms, the hyperbolic functions and erf on lanes.
#include "accuracy/lane_checks.hpp"

using namespace accuracy;

namespace {

/// Returns the arguments near which base^x * factor overflows, becomes denormal and underflows to zero.
template <class T>
Arguments<T> make_range_limits(Exact log_base, Exact factor = 1) {
  using Limits = std::numeric_limits<T>;
  std::vector<Exact> thresholds;
  for (const int exponent : {Limits::max_exponent, Limits::min_exponent - 1, Limits::min_exponent - Limits::digits - 1})
    thresholds.push_back((exponent * std::numbers::ln2_v<Exact> - std::log(factor)) / log_base);
  return make_neighborhoods<T>(thresholds);
}

}  // namespace

TEMPLATE_TEST_CASE("exp", "", float, double) {
  check<TestType>(UNARY(exp), expl, {{-2, 2}, {-110, 90}, {-750, 715}}, {make_range_limits<TestType>(1)});
  CHECK(evaluate_one<TestType>(UNARY(exp), 0) == 1);
}

TEMPLATE_TEST_CASE("exp2", "", float, double) {
  const auto exp2 = UNARY(exp2);
  check<TestType>(exp2, exp2l, {{-2, 2}, {-155, 130}, {-1080, 1030}},
                  {make_range_limits<TestType>(std::numbers::ln2_v<Exact>)});
  for (int n = -126; n < 128; ++n) REQUIRE(evaluate_one(exp2, TestType(n)) == std::ldexp(TestType(1), n));
}

TEMPLATE_TEST_CASE("expm1", "", float, double) {
  check<TestType>(UNARY(expm1), expm1l, {{-1, 1}, {-45, 90}, {700, 715}}, {make_range_limits<TestType>(1)});
}

TEMPLATE_TEST_CASE("sigmoid", "", float, double) {
  const auto sigmoid = UNARY(sigmoid);
  const auto exact = [](Exact x) { return 1 / (1 + expl(-x)); };
  check<TestType>(sigmoid, +exact, {{-0.1, 0.1}, {-4, 4}, {-45, 45}, {-110, -80}, {-750, -700}},
                  {make_range_limits<TestType>(1)});
  CHECK(evaluate_one<TestType>(sigmoid, 0) == TestType(0.5));
  CHECK(evaluate_one<TestType>(sigmoid, 50) == 1);
  CHECK(evaluate_one<TestType>(sigmoid, -1000) == 0);
}

TEMPLATE_TEST_CASE("log", "", float, double) { check<TestType>(UNARY(log), logl, {{0, 4}, {0.99, 1.01}, {0, 1e-38}}); }

TEMPLATE_TEST_CASE("log2", "", float, double) {
  const auto log2 = UNARY(log2);
  check<TestType>(log2, log2l, {{0, 4}, {0.7, 1.5}});
  for (int n = -126; n < 128; ++n) REQUIRE(evaluate_one(log2, std::ldexp(TestType(1), n)) == TestType(n));
}

TEMPLATE_TEST_CASE("log10", "", float, double) {
  const auto log10 = UNARY(log10);
  check<TestType>(log10, log10l, {{0, 4}, {0.7, 1.5}});
  TestType power = 1;
  for (int n = 0; n <= (sizeof(TestType) == 4 ? 10 : 22); ++n, power *= 10)
    REQUIRE(evaluate_one(log10, power) == TestType(n));
}

TEMPLATE_TEST_CASE("log1p", "", float, double) {
  check<TestType>(UNARY(log1p), log1pl, {{-1, 3}, {-1e-6, 1e-6}, {-1e-15, 1e-15}},
                  {make_neighborhoods<TestType>({-1})});
}

TEMPLATE_TEST_CASE("sinh", "", float, double) {
  check<TestType>(UNARY(sinh), sinhl, {{-3, 3}, {-95, 95}, {700, 715}}, {make_range_limits<TestType>(1, 0.5)});
}

TEMPLATE_TEST_CASE("cosh", "", float, double) {
  check<TestType>(UNARY(cosh), coshl, {{-3, 3}, {-95, 95}, {700, 715}}, {make_range_limits<TestType>(1, 0.5)});
  CHECK(evaluate_one<TestType>(UNARY(cosh), 0) == 1);
}

TEMPLATE_TEST_CASE("tanh", "", float, double) {
  const auto tanh = UNARY(tanh);
  check<TestType>(tanh, tanhl, {{-1, 1}, {-21, 21}}, {make_neighborhoods<TestType>({0.125, 0.625, 9.25})});
  CHECK(evaluate_one<TestType>(tanh, -25) == -1);
  for (TestType x = 7; x < 21; x += TestType(0.03125)) REQUIRE(evaluate_one(tanh, x) <= 1);
}

TEMPLATE_TEST_CASE("asinh", "", float, double) {
  check<TestType>(UNARY(asinh), asinhl, {{-3, 3}, {0, 1e-3}, {0, 1e4}});
}

TEMPLATE_TEST_CASE("acosh", "", float, double) {
  check<TestType>(UNARY(acosh), acoshl, {{1, 3}, {1, 1.001}, {1, 1e4}}, {make_neighborhoods<TestType>({1})});
}

TEMPLATE_TEST_CASE("atanh", "", float, double) {
  check<TestType>(UNARY(atanh), atanhl, {{-1, 1}, {0, 1e-3}, {0.999, 1}}, {make_neighborhoods<TestType>({-1, 1})});
}

TEMPLATE_TEST_CASE("erf", "", float, double) {
  const auto erf = UNARY(erf);
  check<TestType>(erf, erfl, {{-0.2, 0.2}, {0.5, 1.5}, {-7, 7}}, {make_neighborhoods<TestType>({0.125, 1, 4, 6})});
  CHECK(evaluate_one<TestType>(erf, -7) == -1);
  for (TestType x = 3; x < 7; x += TestType(0.0078125)) REQUIRE(evaluate_one(erf, x) <= 1);
}
