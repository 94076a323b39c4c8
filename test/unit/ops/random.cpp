// The Philox sequences, and goodness-of-fit tests for each distribution. All sampling is seeded.
#include <cmath>
#include <set>
#include <tensor/random.hpp>
#include <thread>

#include "support/arrays.hpp"

using namespace tensor;
using namespace support;

namespace {

constexpr std::int64_t kSampleCount = 200'003;

/// The Kolmogorov-Smirnov test of `samples` against `cdf`, at a significance level of 0.1%.
template <class X, class F>
bool passes_ks_test(const X& samples, F cdf) {
  auto sorted = get_values(samples.to(kFloat64));
  std::ranges::sort(sorted);
  const auto n = static_cast<double>(sorted.size());
  double distance = 0;
  for (double rank = 0.5; const double x : sorted) distance = std::max(distance, std::abs(cdf(x) - rank++ / n));
  return distance * std::sqrt(n) < 1.95;
}

/// Pearson's chi-squared test, at four standard deviations, that `samples` takes the value k with `probabilities[k]`.
/// Bins with small expected counts are merged.
template <class X>
bool passes_chi_squared_test(const X& samples, const std::vector<double>& probabilities) {
  std::vector<double> counts(probabilities.size());
  for (const std::int64_t k : get_values(samples.to(kInt64))) ++counts.at(static_cast<std::size_t>(k));
  double statistic = 0, degrees_of_freedom = -1, observed = 0, expected = 0;
  for (std::size_t k = 0; k < probabilities.size(); ++k) {
    if (probabilities[k] == 0 && counts[k] != 0) return false;
    observed += counts[k];
    expected += probabilities[k] * static_cast<double>(samples.numel());
    if (expected < 10) continue;
    statistic += (observed - expected) * (observed - expected) / expected;
    ++degrees_of_freedom;
    observed = expected = 0;
  }
  return statistic < degrees_of_freedom + 4 * std::sqrt(2 * degrees_of_freedom) + 6;
}

double normal_cdf(double x) { return std::erfc(-x / std::sqrt(2)) / 2; }

}  // namespace

TEST_CASE("Philox matches the known-answer vectors of Random123") {
  const auto compute_words = [](std::uint64_t low, std::uint64_t high, std::uint64_t key) {
    const auto block = lane::philox(lane::Vec<std::uint64_t, 1>(low), high, key);
    return std::vector{block.word(0).raw, block.word(1).raw, block.word(2).raw, block.word(3).raw};
  };
  using Words = std::vector<std::uint32_t>;
  CHECK(compute_words(0, 0, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(compute_words(~0ULL, ~0ULL, ~0ULL) == Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(compute_words(0x85a308d3243f6a88, 0x0370734413198a2e, 0x299f31d0a4093822) ==
        Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});

  // The vectorized path matches too, in the order that plan/random.hpp specifies.
  const Generator generator(7);
  rand({1}, generator);
  const Tensor x = rand({1000}, generator);
  for (std::size_t i = 0; i < 1000; ++i)
    REQUIRE(x(i) == static_cast<float>(compute_words(i / 128 * 32 + i % 32, 1, 7)[i / 32 % 4] >> 8) * 0x1p-24F);
}

TEST_CASE("an element depends only on the seed, the call and its index") {
  const auto draw = [](std::int64_t n, int thread_count) {
    const ScopedThreadCount threads(thread_count);
    const Generator g(3);
    const Tensor rates = (arange(n) % 40).to(kFloat64).clone();
    return get_values(stack({randn({n}, g, kFloat64), randint(std::int64_t{3} << 61, {n}, g).to(kFloat64),
                             poisson(rates, g), _standard_gamma(rates / 8, g), bernoulli(rates / 40, g),
                             empty({2 * n}, kFloat64).slice(0, {}, {}, -2).exponential_(1, g)},
                            1));
  };
  const auto all = draw(100'000, 1), first = draw(5, 1);
  CHECK(are_bitwise_identical(all, draw(100'000, 2)));
  CHECK(are_bitwise_identical(all, draw(100'000, 5)));
  CHECK(std::ranges::equal(first, std::span(all).first(first.size())));
}

TEST_CASE("generators are saved, restored and shared between threads") {
  manual_seed(5);
  const auto state = default_generator().get_state();
  const Generator cloned = default_generator().clone();
  const Tensor first = randn({4});
  CHECK((!equal(first, randn({4})) && equal(first, randn({4}, cloned)) && equal(first - first, zeros({4}))));
  default_generator().set_state(state);
  CHECK(equal(first, empty({4}).normal_()));

  Sizes results(4000);
  {
    std::vector<std::jthread> threads;
    for (std::size_t t = 0; t < 4; ++t) {
      threads.emplace_back([&, t] {
        for (std::size_t i = t; i < results.size(); i += 4) results[i] = empty({}, kInt64).random_().item();
      });
    }
  }
  CHECK(std::set(results.begin(), results.end()).size() == results.size());
}

TEST_CASE("continuous distributions pass goodness-of-fit tests") {
  const Generator g(1);
  const auto check = [&](auto dtype) {
    const Tensor x = empty({kSampleCount}, dtype);
    CHECK(passes_ks_test(x.uniform_(-2, 6, g), [](double v) { return (v + 2) / 8; }));
    CHECK(passes_ks_test(x.normal_(3, 2, g), [](double v) { return normal_cdf((v - 3) / 2); }));
    CHECK(std::abs(mean((x.slice(0, 32) - 3) * (x.slice(0, 0, -32) - 3)).item()) < 0.04);
    CHECK(passes_ks_test(x.exponential_(4, g), [](double v) { return -std::expm1(-4 * v); }));
    CHECK(passes_ks_test(_standard_gamma(x.fill_(0.5), g), [](double v) { return std::erf(std::sqrt(v)); }));
    CHECK(passes_ks_test(_standard_gamma(x.fill_(2), g), [](double v) { return 1 - std::exp(-v) * (1 + v); }));
  };
  check(kFloat32);
  check(kFloat64);
  CHECK(passes_ks_test(_standard_gamma(full({kSampleCount}, 1e16, kFloat64), g),
                       [](double v) { return normal_cdf((v - 1e16) / 1e8); }));
  CHECK(passes_ks_test(view_as_real(randn({kSampleCount}, kComplex64, g)),
                       [](double v) { return normal_cdf(v * std::sqrt(2)); }));
  CHECK(passes_ks_test(normal(ones({kSampleCount, 1}), full({2}, 3.F), g),
                       [](double v) { return normal_cdf((v - 1) / 3); }));
  const Tensor probabilities = _sample_dirichlet(tensor::tensor({1.0, 0.5, 2.5}).expand({kSampleCount, 3}), g);
  CHECK(passes_ks_test(probabilities.select(1, 0), [](double v) { return 1 - std::pow(1 - v, 3); }));
  CHECK(allclose(_sample_dirichlet(full({1000, 3}, 1e-5), g).sum(1), ones({1000})));
}

TEST_CASE("discrete distributions pass goodness-of-fit tests") {
  const Generator g(2);
  CHECK(passes_chi_squared_test(randint(-3, 4, {kSampleCount}, g, kInt8) + 3, std::vector(7, 1.0 / 7)));
  // Modulo reduction of 64 bits would bias the first two thirds of this range, and multiplication without rejection
  // would bias some residues.
  const Tensor wide = randint(std::int64_t{3} << 61, {kSampleCount}, g);
  CHECK(passes_chi_squared_test(wide >> 61, std::vector(3, 1.0 / 3)));
  CHECK(passes_chi_squared_test(wide % 3, std::vector(3, 1.0 / 3)));
  CHECK(passes_chi_squared_test(empty({kSampleCount}, kBool).bernoulli_(0.2, g), {0.8, 0.2}));
  CHECK(passes_chi_squared_test(full({kSampleCount}, 0.7F).bernoulli(g), {0.3, 0.7}));
  for (const double rate : {0.3, 9.9, 10.0, 37.5, 4000.0}) {
    std::vector<double> probabilities;
    for (int k = 0; k < 5000; ++k) probabilities.push_back(std::exp(k * std::log(rate) - rate - std::lgamma(k + 1)));
    CHECK(passes_chi_squared_test(poisson(full({kSampleCount}, rate, kFloat64), g), probabilities));
  }
  CHECK(passes_ks_test(poisson(full({kSampleCount}, 1e15, kFloat64), g),
                       [](double v) { return normal_cdf((v - 1e15) / std::sqrt(1e15)); }));

  const Tensor weights = tensor::tensor({1.F, 0.F, 6.F, 3.F, 0.F});
  const std::vector probabilities{0.1, 0.0, 0.6, 0.3, 0.0};
  CHECK(passes_chi_squared_test(weights.multinomial(kSampleCount, true, g), probabilities));
  CHECK(passes_chi_squared_test(AliasSampler(weights).draw(kSampleCount, g), probabilities));
  const Tensor pairs = multinomial(weights.expand({kSampleCount, 5}), 2, false, g);
  CHECK(passes_chi_squared_test(pairs.select(1, 0), probabilities));
  CHECK(passes_chi_squared_test(pairs.select(1, 1)[pairs.select(1, 0) == 2], {0.25, 0, 0, 0.75}));

  const Tensor codes = empty({6000}, kInt64);
  for (int i = 0; i < 6000; ++i) {
    const Tensor order = randperm(3, g);
    codes(i) = 2 * order(0) + (order(1) < order(2) ? 1 : 0);
  }
  CHECK(passes_chi_squared_test(codes, std::vector(6, 1.0 / 6)));
  CHECK(equal(sort(randperm(1000, kInt16, g)).values, arange(1000)));
  // At this size, about 500 pairs of keys tie in their upper 32 bits.
  CHECK(equal(sort(randperm(1 << 21, g)).values, arange(1 << 21)));
}

TEST_CASE("upper bounds are exclusive, and invalid parameters throw") {
  const Generator g(3);
  CHECK(amax(rand({kSampleCount}, kBFloat16, g)).item() < 1);
  CHECK(amax(empty({kSampleCount}, kFloat16).uniform_(100, 101, g)).item() < 101);
  CHECK(amax(empty({kSampleCount}).uniform_(1e6, 1e6 + 1, g)).item() < 1e6 + 1);
  CHECK(amax(empty({kSampleCount}, kUInt8).random_(g)).item() == 255);
  CHECK(empty({3}).uniform_(2, 2, g)(1) == 2);
  CHECK((all(empty({999}).bernoulli_(1, g)).item() && !any(poisson(zeros({999}), g)).item()));
  CHECK_ERROR(randint(3, 3, {1}), "randint: expected a non-empty range, got [3, 3)");
  CHECK_ERROR(randint(4096, {1}, kFloat16), "float16 cannot represent every integer in [0, 4095]");
  CHECK_ERROR(empty({1}).uniform_(-3e38, 3e38), "not finite");
  CHECK_ERROR(normal(0, -1, {1}), "expected std >= 0, got -1");
  CHECK_ERROR(bernoulli(full({1}, NAN)), "every probability must be in [0, 1]");
  CHECK_ERROR(poisson(full({1}, -1.F)), "every rate");
  CHECK_ERROR(_standard_gamma(full({1}, INFINITY)), "every concentration");
  CHECK_ERROR(multinomial(tensor::tensor({1.F, 0.F}), 2), "expected at least num_samples positive probabilities");
  CHECK_ERROR(ones({1}).expand({2}).normal_(), "share memory");
}

TEST_CASE("Sobol points are balanced, and can be skipped") {
  CHECK(get_values(SobolEngine(2).draw(4)) == Floats{0, 0, 0.5, 0.5, 0.75, 0.25, 0.25, 0.75});
  SobolEngine engine(SobolEngine::kMaxDimensions, true, 4);
  const Tensor points = engine.draw_base2(9, kFloat64);
  CHECK(equal(sort(floor(points * 512), 0).values, arange(512).unsqueeze(1).expand_as(points)));
  CHECK(equal(engine.reset().fast_forward(77).draw(400, kFloat64), points.slice(0, 77, 477)));
  CHECK(!equal(SobolEngine(3, true, 5).draw(), SobolEngine(3, true, 6).draw()));
  CHECK_ERROR(engine.draw_base2(3), "not a power of two");
  CHECK_ERROR(engine.fast_forward(1 << 30), "expected n in [0, 2^30 - num_generated()");
  CHECK_ERROR(SobolEngine(5000), "expected dimension in [1, 1111], got 5000");
}
