// The checks that every elementary function must pass, against libm in long double.
#pragma once

#include <algorithm>
#include <bit>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <ios>
#include <limits>
#include <numbers>
#include <random>
#include <type_traits>
#include <vector>

#include "tensor/lane/math.hpp"
#include "tensor/lane/memory.hpp"
#include "ulp.hpp"

// The number of random arguments per range. Increase it for a more thorough run.
#ifndef TENSOR_TEST_SAMPLES
#define TENSOR_TEST_SAMPLES 4096
#endif

/// Lambdas for `accuracy::check`. The second argument of a unary function is ignored.
#define UNARY(name) [](auto x, auto) { return tensor::lane::name(x); }
#define BINARY(name) [](auto x, auto y) { return tensor::lane::name(x, y); }

namespace accuracy {

using Exact = long double;

/// Calls through a volatile pointer, so that -ffast-math cannot replace the call with an x87 instruction.
struct Reference {
  Exact (*volatile unary)(Exact) = nullptr;
  Exact (*volatile binary)(Exact, Exact) = nullptr;
  Reference(Exact (*function)(Exact)) : unary(function) {}
  Reference(Exact (*function)(Exact, Exact)) : binary(function) {}
  Exact operator()(Exact x, Exact y) const { return unary != nullptr ? unary(x) : binary(x, y); }
};

/// An interval of each argument to sample densely, in addition to the samples from the whole floating-point range.
struct Range {
  double low, high;
  double second_low = 1, second_high = 1;
};

template <class T>
inline constexpr int kRegisterLanes = std::max(tensor::lane::kRegisterBytes / int{sizeof(T)}, 1);
/// The lane count of two registers, or 1 without SIMD.
template <class T>
inline constexpr int kSplitLanes = kRegisterLanes<T> == 1 ? 1 : 2 * kRegisterLanes<T>;

template <class T>
struct Arguments {
  std::vector<T> x, y;
  void add(T first, T second = 1) {
    x.push_back(first);
    y.push_back(second);
  }
};

template <class T>
using Evaluator = std::vector<T> (*)(const Arguments<T>&);

template <class T, int N, class Function>
[[gnu::noinline]] std::vector<T> evaluate(const Arguments<T>& arguments) {
  namespace lane = tensor::lane;
  std::vector<T> results(arguments.x.size());
  for (std::size_t i = 0; i < results.size(); i += N) {
    const int count = static_cast<int>(std::min<std::size_t>(N, results.size() - i));
    lane::store<T, N>(&results[i],
                      Function()(lane::load<T, N>(&arguments.x[i], count), lane::load<T, N>(&arguments.y[i], count)),
                      count);
  }
  return results;
}

template <class T>
std::vector<T> make_special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T positive :
       {T(0), Limits::denorm_min(), Limits::min(), Limits::epsilon(), T(0.5), 1 - Limits::epsilon() / 2, T(1),
        1 + Limits::epsilon(), T(1.5), T(2), T(3), 1 / Limits::epsilon() + 1, 2 / Limits::epsilon(), Limits::max(),
        std::bit_cast<T>(kInfinity<T>), std::bit_cast<T>(kInfinity<T> | (kSmallestNormal<T> / 2))})
    values.insert(values.end(), {positive, std::bit_cast<T>(std::bit_cast<Bits<T>>(positive) | kSign<T>)});
  return values;
}

/// Adds every pair of special values, which also puts each value in every lane, and `count` random samples per range.
template <class T>
void add_samples(Arguments<T>& arguments, std::initializer_list<Range> ranges, int count) {
  const auto specials = make_special_values<T>();
  for (const T x : specials)
    for (const T y : specials) arguments.add(x, y);
  std::mt19937_64 random(1);
  const auto random_bit_pattern = [&] { return std::bit_cast<T>(static_cast<Bits<T>>(random())); };
  const auto random_uniform = [&](Exact low, Exact high) {
    return static_cast<T>(low + (high - low) * 0x1p-64L * random());
  };
  for (int i = 0; i < count; ++i) {
    const T bits = random_bit_pattern(),
            moderate = std::ldexp(random_uniform(-2, 2), static_cast<int>(random() % 128) - 64);
    for (const T x : {bits, moderate})
      if (const T y = random_bit_pattern(); !is_nan(x) && !is_nan(y)) arguments.add(x, y);
  }
  for (const Range& range : ranges) {
    for (int i = 0; i < count; ++i) {
      const T x = random_uniform(range.low, range.high);
      arguments.add(x, random_uniform(range.second_low, range.second_high));
    }
  }
}

/// Whether the result is specified. Under -ffast-math, infinities, NaN, denormals and the sign of zero are not.
template <class T>
bool is_specified([[maybe_unused]] T x, [[maybe_unused]] T y, [[maybe_unused]] Exact exact) {
#ifdef TENSOR_FAST_MATH
  const auto is_normal_or_zero = [](T value) { return is_normal(value) || magnitude_bits(value) == 0; };
  const auto result = static_cast<T>(exact);
  return is_normal_or_zero(x) && is_normal_or_zero(y) && is_normal(result) &&
         magnitude_bits(result) != kSmallestNormal<T>;
#else
  return true;
#endif
}

template <class T>
struct Options {
  Arguments<T> hard_cases = {};
  double bound = 2;
  /// For arguments below this, where the function has zeros, the error of a result below 1 is measured in ULP of 1.
  double absolute_below = std::numeric_limits<double>::lowest();
  int samples = TENSOR_TEST_SAMPLES;
};

template <class T>
void check_evaluators(std::initializer_list<Evaluator<T>> evaluators, const Reference& reference,
                      const Options<T>& options) {
  const Arguments<T>& arguments = options.hard_cases;
  const std::vector<T> results = (*evaluators.begin())(arguments);
  const std::size_t count = results.size();
  std::vector<std::size_t> specified_indices;
  double worst_error = 0;
  std::size_t worst_index = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Exact exact = reference(arguments.x[i], arguments.y[i]);
    if (!is_specified(arguments.x[i], arguments.y[i], exact)) continue;
    specified_indices.push_back(i);
    if (const double error = ulp_error(results[i], exact, arguments.x[i] < options.absolute_below);
        error > worst_error) {
      worst_error = error;
      worst_index = i;
    }
  }
  {
    INFO(std::hexfloat << "f(" << arguments.x[worst_index] << ", " << arguments.y[worst_index]
                       << ") = " << results[worst_index]);
    CHECK(worst_error <= options.bound);
  }

  // Results must be bitwise identical with different neighbors, in different lanes, and at each lane count.
  std::shuffle(specified_indices.begin(), specified_indices.end(), std::mt19937_64(2));
  Arguments<T> shuffled;
  for (const std::size_t i : specified_indices) shuffled.add(arguments.x[i], arguments.y[i]);
  for (const Evaluator<T> evaluator : evaluators) {
    const std::vector<T> repeated_results = evaluator(shuffled);
    std::size_t match_count = 0;
    while (match_count < repeated_results.size() &&
           is_identical(repeated_results[match_count], results[specified_indices[match_count]]))
      ++match_count;
    const std::size_t report_index = std::min(match_count, repeated_results.size() - 1);
    INFO(std::hexfloat << "f(" << shuffled.x[report_index] << ", " << shuffled.y[report_index]
                       << ") = " << repeated_results[report_index]);
    CHECK(match_count == repeated_results.size());
  }
}

/// Checks the ULP error, the special values, and that a lane's result depends only on that lane's arguments.
template <class T, class Function>
void check(Function, const Reference& reference, std::initializer_list<Range> ranges, Options<T> options = {}) {
  add_samples(options.hard_cases, ranges, options.samples);
  check_evaluators<T>(
      {evaluate<T, kRegisterLanes<T>, Function>, evaluate<T, kSplitLanes<T>, Function>, evaluate<T, 1, Function>},
      reference, options);
}

/// Returns the result for one argument pair, computed in a full register.
template <class T, class Function>
T evaluate_one(Function, T x, std::type_identity_t<T> y = 1) {
  return evaluate<T, kRegisterLanes<T>, Function>({{x}, {y}})[0];
}

/// Returns the 17 floats nearest to each of `values`: points where a function overflows, changes method or is zero.
template <class T>
Arguments<T> make_neighborhoods(const std::vector<Exact>& values) {
  Arguments<T> arguments;
  for (const Exact value : values)
    for (Bits<T> step = 0; step < 17; ++step)
      arguments.add(std::bit_cast<T>(static_cast<Bits<T>>(std::bit_cast<Bits<T>>(static_cast<T>(value)) + step - 8)));
  return arguments;
}

}  // namespace accuracy
