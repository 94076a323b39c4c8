// Measures the maximum error of each unary float function over all 2^32 floats, against glibc's libmvec in double.
// If libmvec lacks the function, the reference is this library's double version, which against_mpmath.py measures.
//
//   exhaustive_ulp [--stride K] [FUNCTION...]
//
// Prints a Markdown table, and fails if a function exceeds its bound. Build it with g++ -O3 -fopenmp
// -fno-math-errno -fno-trapping-math and -lmvec, for the instruction set to be measured.

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/lane/math.hpp"
#include "tensor/lane/memory.hpp"
#include "tensor/lane/special.hpp"
#include "tensor/ops/pointwise/special.hpp"
#include "tensor/ops/pointwise/trigonometric.hpp"
#include "ulp.hpp"

// glibc declares its vector functions only under -ffast-math, which would change the code being measured.
#define DECLARE_VECTORIZED(name) extern "C" __attribute__((simd("notinbranch"))) double name(double) noexcept
DECLARE_VECTORIZED(acos);
DECLARE_VECTORIZED(acosh);
DECLARE_VECTORIZED(asin);
DECLARE_VECTORIZED(asinh);
DECLARE_VECTORIZED(atan);
DECLARE_VECTORIZED(atanh);
DECLARE_VECTORIZED(cos);
DECLARE_VECTORIZED(cosh);
DECLARE_VECTORIZED(erf);
DECLARE_VECTORIZED(erfc);
DECLARE_VECTORIZED(exp);
DECLARE_VECTORIZED(exp2);
DECLARE_VECTORIZED(expm1);
DECLARE_VECTORIZED(log);
DECLARE_VECTORIZED(log10);
DECLARE_VECTORIZED(log1p);
DECLARE_VECTORIZED(log2);
DECLARE_VECTORIZED(sin);
DECLARE_VECTORIZED(sinh);
DECLARE_VECTORIZED(tan);
DECLARE_VECTORIZED(tanh);

namespace {

namespace lane = tensor::lane;

constexpr int kLanes = std::max(lane::kRegisterBytes / 4, 1);
constexpr int kBlockSize = 1024;

struct Function {
  std::string_view name;
  double bound;
  void (*evaluate)(const float* inputs, float* results, double* exact);
  /// For arguments below this, where the function has zeros, the error of a result below 1 is measured in ULP of 1.
  float absolute_below = -INFINITY;
};

template <class Measured, class Reference>
void evaluate(const float* inputs, float* results, double* exact) {
  for (int i = 0; i < kBlockSize; i += kLanes)
    lane::store<float, kLanes>(results + i, Measured()(lane::load<float, kLanes>(inputs + i)));
#pragma omp simd
  for (int i = 0; i < kBlockSize; ++i) exact[i] = Reference()(inputs[i]);
}

template <class Measured, class Reference>
constexpr Function make_function(std::string_view name, double bound, Measured, Reference) {
  return {name, bound, evaluate<Measured, Reference>};
}

template <class Measured>
void evaluate_in_float_and_double(const float* inputs, float* results, double* exact) {
  for (int i = 0; i < kBlockSize; i += kLanes) {
    const auto x = lane::load<float, kLanes>(inputs + i);
    lane::store<float, kLanes>(results + i, Measured()(x));
    lane::store<double, kLanes>(exact + i, Measured()(lane::convert<double>(x)));
  }
}

template <class Measured>
constexpr Function make_special_function(std::string_view name, Measured, float absolute_below = -INFINITY) {
  return {name, 4, evaluate_in_float_and_double<Measured>, absolute_below};
}

/// Returns sin(π x), with +0 at every integer x. For a float x, the range reduction is exact.
inline double reference_sinpi(double x) {
  const double reduced = x - 2 * std::rint(x / 2);
  return sin(std::numbers::pi * (std::abs(reduced) > 0.5 ? std::copysign(1, reduced) - reduced : reduced));
}

#define FUNCTION(name, bound, reference) \
  make_function(#name, bound, [](auto x) { return lane::name(x); }, [](double x) { return reference; })

#define SPECIAL(name, function, ...) \
  make_special_function(#name, [](auto x) { return function(x); } __VA_OPT__(, ) __VA_ARGS__)

constexpr Function kFunctions[] = {
    FUNCTION(exp, 2, exp(x)),
    FUNCTION(exp2, 2, exp2(x)),
    FUNCTION(expm1, 2, expm1(x)),
    FUNCTION(sigmoid, 2, 1 / (1 + exp(-x))),
    FUNCTION(log, 2, log(x)),
    FUNCTION(log2, 2, log2(x)),
    FUNCTION(log10, 2, log10(x)),
    FUNCTION(log1p, 2, log1p(x)),
    FUNCTION(sin, 2, sin(x)),
    FUNCTION(cos, 2, cos(x)),
    FUNCTION(tan, 2, tan(x)),
    FUNCTION(sinpi, 2, std::copysign(1, x) * reference_sinpi(std::abs(x))),
    FUNCTION(cospi, 2, reference_sinpi(x - 2 * std::rint(x / 2) + 0.5)),
    FUNCTION(asin, 2, asin(x)),
    FUNCTION(acos, 2, acos(x)),
    FUNCTION(atan, 2, atan(x)),
    FUNCTION(sinh, 2, sinh(x)),
    FUNCTION(cosh, 2, cosh(x)),
    FUNCTION(tanh, 2, tanh(x)),
    FUNCTION(asinh, 2, asinh(x)),
    FUNCTION(acosh, 2, acosh(x)),
    FUNCTION(atanh, 2, atanh(x)),
    FUNCTION(erf, 2, erf(x)),
    FUNCTION(rsqrt, 2, 1 / std::sqrt(x)),
    FUNCTION(erfc, 4, erfc(x)),
    SPECIAL(erfcx, lane::erfcx),
    SPECIAL(ndtr, lane::ndtr),
    SPECIAL(erfinv, lane::erfinv),
    SPECIAL(ndtri, lane::ndtri),
    SPECIAL(lgamma, lane::lgamma, 0),
    SPECIAL(digamma, lane::digamma, 3),
    SPECIAL(i0, lane::i0),
    SPECIAL(sinc, tensor::ops::Sinc::apply),
    SPECIAL(logit, lane::logit),
    SPECIAL(entr, tensor::ops::Entr::apply),
    SPECIAL(softplus, lane::softplus),
    SPECIAL(silu, lane::silu),
    SPECIAL(mish, lane::mish),
    SPECIAL(gelu, lane::gelu),
    SPECIAL(gelu_by_tanh, lane::gelu_tanh),
};

struct MaxError {
  double error = 0;
  float input = 0;
};

/// A fast, conservative test that no result's error exceeds `error`. It is true for nearly every block.
bool is_certainly_within(const float* results, const double* exact, double error) {
  int may_exceed = 0;
#pragma omp simd reduction(| : may_exceed)
  for (int i = 0; i < kBlockSize; ++i) {
    const double binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(exact[i]) & accuracy::kInfinity<double>);
    const bool is_close = std::abs(results[i] - exact[i]) < error * 0x1p-23 * binade;
    const auto nearest = static_cast<float>(exact[i]);
    const bool is_correctly_rounded = std::bit_cast<std::uint32_t>(results[i]) == std::bit_cast<std::uint32_t>(nearest);
    const bool both_nan = accuracy::is_nan(results[i]) & accuracy::is_nan(nearest);
    may_exceed |= !((is_close & (binade < 0x1p127)) | (is_correctly_rounded & (error >= 0.5)) | both_nan);
  }
  return may_exceed == 0;
}

MaxError measure_max_error(const Function& function, std::uint64_t stride) {
  MaxError global_max;
#pragma omp parallel
  {
    MaxError thread_max;
#pragma omp for schedule(dynamic, 64)
    for (std::uint64_t first = 0; first < std::uint64_t{1} << 32; first += stride * kBlockSize) {
      float inputs[kBlockSize], results[kBlockSize];
      double exact[kBlockSize];
      for (unsigned i = 0; i < kBlockSize; ++i)
        inputs[i] = std::bit_cast<float>(static_cast<std::uint32_t>(first + i * stride));
      function.evaluate(inputs, results, exact);
      if (is_certainly_within(results, exact, thread_max.error)) continue;
      for (int i = 0; i < kBlockSize; ++i)
        if (const double error = accuracy::ulp_error(results[i], exact[i], inputs[i] < function.absolute_below);
            error > thread_max.error)
          thread_max = {error, inputs[i]};
    }
#pragma omp critical
    if (thread_max.error > global_max.error) global_max = thread_max;
  }
  return global_max;
}

}  // namespace

int main(int argc, char** argv) {
  std::uint32_t stride = 1;
  std::vector<Function> selected;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i], next = i + 1 < argc ? argv[i + 1] : "";
    if (const auto* match = std::ranges::find(kFunctions, argument, &Function::name); match != std::end(kFunctions)) {
      selected.push_back(*match);
    } else if (argument == "--stride" && std::from_chars(next.begin(), next.end(), stride).ec == std::errc() &&
               stride > 0) {
      ++i;
    } else {
      std::fprintf(stderr, "invalid argument '%s'\nusage: exhaustive_ulp [--stride K] [FUNCTION...]\n", argv[i]);
      return 2;
    }
  }
  if (selected.empty()) selected.assign(std::begin(kFunctions), std::end(kFunctions));

  bool within_bounds = true;
  std::puts("| function | worst error, ULP | at |\n|---|---|---|");
  for (const Function& function : selected) {
    const auto [error, input] = measure_max_error(function, stride);
    std::printf("| %s | %.3g | %.9g |\n", std::string(function.name).c_str(), error, static_cast<double>(input));
    std::fflush(stdout);
    within_bounds &= error <= function.bound;
  }
  return within_bounds ? 0 : 1;
}
