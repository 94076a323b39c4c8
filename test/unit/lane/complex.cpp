// The elementary functions on complex lanes, against the C library in long double.
#include <complex>
#include <iomanip>

#include "accuracy/lane_checks.hpp"

using namespace accuracy;
namespace lane = tensor::lane;

namespace {

using ExactComplex = std::complex<Exact>;

template <class T>
std::vector<std::complex<T>> make_test_points() {
  std::vector<std::complex<T>> test_points;
  for (const T x : make_special_values<T>())
    for (const T y : make_special_values<T>()) test_points.emplace_back(x, y);
  std::mt19937_64 random(1);
  std::uniform_real_distribution<T> unit(-1, 1);
  const auto random_wide_range = [&] { return std::ldexp(unit(random), static_cast<int>(random() % 250) - 125); };
  for (int i = 0; i < TENSOR_TEST_SAMPLES / 4; ++i) {
    test_points.push_back({3 * unit(random), 3 * unit(random)});
    test_points.push_back({100 * unit(random), 100 * unit(random)});
    test_points.push_back({random_wide_range(), random_wide_range()});
    test_points.push_back(std::polar(1 + unit(random) / 1000, 4 * unit(random)));
  }
  return test_points;
}

template <class T, int N, class Function>
[[gnu::noinline]] std::vector<std::complex<T>> evaluate(std::vector<std::complex<T>> z) {
  for (std::size_t i = 0; i < z.size(); i += N) {
    const int count = static_cast<int>(std::min<std::size_t>(N, z.size() - i));
    lane::store<std::complex<T>, N>(&z[i], Function()(lane::load<std::complex<T>, N>(&z[i], count), 0), count);
  }
  return z;
}

/// Returns the error in ULP of `larger`, the larger finite part. C99 leaves signs unspecified for non-finite arguments.
template <class T>
double compute_part_error(T part, Exact exact, Exact larger, bool checks_signs) {
  const auto nearest = static_cast<T>(exact);
  if (!checks_signs && !is_nan(part) && !is_nan(nearest))
    return compute_part_error(std::abs(part), std::abs(exact), larger, true);
  if (!std::isfinite(nearest) || !std::isfinite(part)) return is_identical(part, nearest) ? 0 : kMismatchError;
  if (exact == 0 && part == 0) return is_identical(part, nearest) ? 0 : kMismatchError;
  const Exact unit = std::max<Exact>(larger * std::numeric_limits<T>::epsilon(), std::numeric_limits<T>::denorm_min());
  return static_cast<double>(std::abs(part - exact) / unit);
}

template <class T, class Function>
void check_complex(const char* name, Function, ExactComplex (*reference)(ExactComplex), bool only_finite = false) {
  const auto z = make_test_points<T>();
  const auto results = evaluate<T, kRegisterLanes<T>, Function>(z), scalar_results = evaluate<T, 1, Function>(z);
  int failure_count = 0;
  for (std::size_t i = 0; i < z.size() && failure_count < 3; ++i) {
    const ExactComplex exact = reference(z[i]);
    const bool finite = std::isfinite(z[i].real()) && std::isfinite(z[i].imag());
    if (only_finite && !(finite && std::abs(exact) < std::numeric_limits<T>::max())) continue;
    const Exact larger = std::fmax(std::abs(exact.real()), std::abs(exact.imag()));
    const auto error = [&](T part, Exact exact_part) {
      return compute_part_error(part, exact_part, std::isfinite(larger) ? larger : std::abs(exact_part),
                                finite && !only_finite);
    };
    const bool is_close = error(results[i].real(), exact.real()) <= 4 && error(results[i].imag(), exact.imag()) <= 4;
    if (is_close && is_identical(results[i].real(), scalar_results[i].real()) &&
        is_identical(results[i].imag(), scalar_results[i].imag()))
      continue;
    FAIL_CHECK(std::setprecision(17) << name << z[i] << ": expected " << exact << ", got " << results[i]);
    ++failure_count;
  }
  CHECK(failure_count == 0);
}

}  // namespace

#define CHECK_MATCHES_STD(name) check_complex<TestType>(#name, UNARY(name), [](ExactComplex z) { return std::name(z); })
#define CHECK_MATCHES_FORMULA(name, formula) \
  check_complex<TestType>(#name, UNARY(name), [](ExactComplex z) { return formula; }, true)

TEMPLATE_TEST_CASE("complex roots, exponentials and logarithms", "", float, double) {
  CHECK_MATCHES_STD(sqrt);
  CHECK_MATCHES_STD(exp);
  CHECK_MATCHES_STD(log);
  CHECK_MATCHES_FORMULA(log2, std::log(z) / std::numbers::ln2_v<Exact>);
  CHECK_MATCHES_FORMULA(log10, std::log10(z));
  CHECK_MATCHES_FORMULA(log1p, std::abs(z) < 0.5L ? 2.0L * std::atanh(z / (2.0L + z)) : std::log(1.0L + z));
  CHECK_MATCHES_FORMULA(expm1,
                        std::abs(z.real()) < 1 ? 2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L) : std::exp(z) - 1.0L);
  CHECK_MATCHES_FORMULA(rsqrt, 1.0L / std::sqrt(z));
  CHECK_MATCHES_FORMULA(sgn, z == 0.0L ? z : z / std::abs(z));
}

TEMPLATE_TEST_CASE("complex trigonometric and hyperbolic functions", "", float, double) {
  CHECK_MATCHES_STD(sin);
  CHECK_MATCHES_STD(cos);
  CHECK_MATCHES_STD(tan);
  CHECK_MATCHES_STD(sinh);
  CHECK_MATCHES_STD(cosh);
  CHECK_MATCHES_STD(tanh);
}

TEMPLATE_TEST_CASE("complex inverse trigonometric and hyperbolic functions", "", float, double) {
  CHECK_MATCHES_STD(asin);
  CHECK_MATCHES_STD(acos);
  CHECK_MATCHES_STD(atan);
  CHECK_MATCHES_STD(asinh);
  CHECK_MATCHES_STD(acosh);
  CHECK_MATCHES_STD(atanh);
}
