// The special functions on lanes, against series and recurrences in long double.
#include "tensor/lane/special.hpp"
#include "accuracy/lane_checks.hpp"

using namespace accuracy;

namespace {

constexpr Exact kPi = std::numbers::pi_v<Exact>;

Exact exact_erfcx(Exact x) {
  if (!(x > 10)) return expl(x * x) * erfcl(x);
  Exact fraction = x;
  for (int k = 40; k > 0; --k) fraction = x + k / (2 * fraction);
  return 1 / (fraction * sqrtl(kPi));
}

Exact exact_ndtr(Exact x) { return erfcl(-x / std::numbers::sqrt2_v<Exact>) / 2; }

/// Uses Newton's method: on erf near zero, and on log(erfc) in the tails. `complement` is 1 - |x|.
Exact inverse_erf(Exact x, Exact complement) {
  if (!(complement > 0)) return complement == 0 ? x * HUGE_VALL : NAN;
  Exact y = complement > 0.5L ? fabsl(x) : sqrtl(-logl(complement));
  for (int step = 0; step < 12; ++step) {
    const Exact slope = 2 / sqrtl(kPi) * expl(-y * y);
    y += (complement > 0.5L ? fabsl(x) - erfl(y) : logl(erfcl(y) / complement) * erfcl(y)) / slope;
  }
  return copysignl(y, x);
}

Exact exact_digamma(Exact x) {
  if (x == 0) return -1 / x;
  if (x < 0) return x == rintl(x) ? NAN : exact_digamma(1 - x) - kPi / tanl(kPi * (x - rintl(x)));
  Exact sum = 0;
  for (; x < 100; ++x) sum -= 1 / x;
  const Exact z = 1 / (x * x);
  return sum + logl(x) - 0.5L / x - z * (1.0L / 12 - z * (1.0L / 120 - z * (1.0L / 252 - z / 240)));
}

/// Requires x > -1000.
template <int Order>
Exact exact_polygamma(Exact x) {
  constexpr Exact kS = Order + 1, kSign = Order % 2 == 0 ? -1 : 1;
  if (x <= 0 && x == rintl(x)) return kSign * HUGE_VALL;
  Exact sum = 0;
  int k = 0;
  for (; x + k < 60 + 20 * Order; ++k) sum += powl(x + k, -kS);
  const Exact end = x + k, z = 1 / (end * end);
  const Exact tail =
      1 - (kS + 1) * (kS + 2) * z / 60 * (1 - (kS + 3) * (kS + 4) * z / 42 * (1 - (kS + 5) * (kS + 6) * z / 40));
  return kSign * tgammal(kS) * (sum + powl(end, 1 - kS) * (1.0L / Order + 0.5L / end + kS * z / 12 * tail));
}

Exact exact_i0(Exact x) {
  if (fabsl(x) > 1000) return HUGE_VALL;
  Exact sum = 1;
  for (Exact k = 1, term = 1; term > sum * 1e-22L; ++k) sum += term *= x * x / (4 * k * k);
  return sum;
}

/// Returns x * gate, for a gate that tends to 0 at -∞.
Exact apply_gate(Exact x, Exact gate) { return x == -HUGE_VALL ? -0.0L : x * gate; }

template <class T, int Order>
void check_polygamma() {
  const auto function = [](auto x, auto) {
    return tensor::lane::polygamma(Order, tensor::lane::select(x < -100, -100, x));
  };
  const auto reference = +[](Exact x) { return exact_polygamma<Order>(x < -100 ? -100 : x); };
  check<T>(function, reference, {{0, 60}, {-9, 0}}, {.bound = 4, .absolute_below = 0, .samples = 300});
}

}  // namespace

TEMPLATE_TEST_CASE("erfc, erfcx and ndtr", "", float, double) {
  check<TestType>(UNARY(erfc), erfcl, {{-1, 1}, {-6, 11}, {0, 28}}, {.bound = 4});
  check<TestType>(UNARY(erfcx), exact_erfcx, {{-1, 1}, {-10, 10}, {-27, 100}}, {.bound = 4});
  check<TestType>(UNARY(ndtr), exact_ndtr, {{-1, 1}, {-15, 9}, {-39, 0}}, {.bound = 4});
}

TEMPLATE_TEST_CASE("erfinv and ndtri", "", float, double) {
  check<TestType>(UNARY(erfinv), +[](Exact x) { return inverse_erf(x, 1 - fabsl(x)); }, {{-1, 1}, {0.997, 1}},
                  {.hard_cases = make_neighborhoods<TestType>({1, 0.99875}), .bound = 4});
  const auto exact =
      +[](Exact p) { return std::numbers::sqrt2_v<Exact> * inverse_erf(2 * p - 1, 2 * std::min(p, 1 - p)); };
  check<TestType>(UNARY(ndtri), exact, {{0, 1}, {0, 0.002}},
                  {.hard_cases = make_neighborhoods<TestType>({0.5, 1}), .bound = 4});
}

TEMPLATE_TEST_CASE("lgamma and digamma", "", float, double) {
  check<TestType>(
      UNARY(lgamma), lgammal, {{0, 3}, {0, 12}, {-20, 0}},
      {.hard_cases = make_neighborhoods<TestType>({1, 2, 6.5, -0.5, -3, -9, 0x1.895f1ap+121, 0x1.754d9278b51a7p+1014}),
       .bound = 4,
       .absolute_below = 0});
  check<TestType>(UNARY(digamma), exact_digamma, {{0, 3}, {0, 30}, {-20, 0}, {-1e5, 0}},
                  {.bound = 4, .absolute_below = 3});
}

TEMPLATE_TEST_CASE("polygamma", "", float, double) {
  check_polygamma<TestType, 1>();
  check_polygamma<TestType, 2>();
  check_polygamma<TestType, 7>();
}

TEMPLATE_TEST_CASE("i0", "", float, double) {
  check<TestType>(UNARY(i0), exact_i0, {{-4, 4}, {0, 93}, {700, 715}},
                  {.hard_cases = make_neighborhoods<TestType>({3}), .bound = 4, .samples = 1000});
}

TEMPLATE_TEST_CASE("logit and the smooth activations", "", float, double) {
  using T = TestType;
  const std::initializer_list<Range> ranges{{-3, 3}, {-30, 30}, {-110, -70}, {-760, -690}};
  const auto logit = +[](Exact p) { return p > 0.25L ? 2 * atanhl(2 * p - 1) : logl(p / (1 - p) + 0); };
  check<T>(UNARY(logit), logit, {{0, 1}}, {.hard_cases = make_neighborhoods<T>({0.5, 1}), .bound = 4});
  check<T>(UNARY(softplus), +[](Exact x) { return x > 100 ? x : log1pl(expl(x)); }, ranges, {.bound = 4});
  check<T>(UNARY(silu), +[](Exact x) { return apply_gate(x, 1 / (1 + expl(-x))); }, ranges, {.bound = 4});
  check<T>(UNARY(mish), +[](Exact x) { return apply_gate(x, tanhl(log1pl(expl(x)))); }, ranges, {.bound = 4});
  check<T>(UNARY(gelu), +[](Exact x) { return apply_gate(x, exact_ndtr(x)); }, {{-3, 3}, {-15, 9}, {-39, 0}},
           {.bound = 4});
  const auto exact_gelu_tanh =
      +[](Exact x) { return apply_gate(x, 1 / (1 + expl(-sqrtl(8 / kPi) * (x + 0.044715L * x * x * x)))); };
  check<T>(UNARY(gelu_tanh), exact_gelu_tanh, {{-3, 3}, {-12, 9}}, {.bound = 4});
}
