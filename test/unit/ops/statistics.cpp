// Reductions with multi-member partial results, and norms, compared with reference loops in long double.
#include <cmath>
#include <complex>
#include <tensor/linalg.hpp>

#include "support/arrays.hpp"

using namespace tensor;
using namespace support;

namespace {

bool is_near(long double actual, long double expected, double tolerance) {
  return std::abs(actual - expected) <= tolerance * std::abs(expected);
}

}  // namespace

TEST_CASE("statistics match a reference loop for any shape, strides, dimensions and thread count") {
  Random random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const Sizes sizes = random.draw_shape(trial % 8 == 0 ? 200'000 : 3000);
    if (count_shape_elements(sizes) == 0 || sizes.empty()) continue;
    const Tensor x = random.draw_strided<float>(sizes);
    const auto d = static_cast<std::size_t>(random.draw_below(std::ssize(sizes)));
    const bool reduces_all = random.draw_one_in(3);
    const std::optional<Dim> dim = reduces_all ? std::nullopt : std::optional<Dim>(d);
    const Dims dims = reduces_all ? Dims() : Dims(d);
    CAPTURE(trial, sizes, x.strides(), d, reduces_all);

    const Array source(x);
    Array<std::vector<float>> groups(reduces_all ? Sizes(sizes.size(), 1) : replace_at(sizes, d, 1));
    for_each_index(sizes, [&](const Sizes& i) { groups[i].push_back(source[i]); });

    const ScopedThreadCount threads(trial % 16 == 0 ? 5 : trial % 8 == 0 ? 2 : 1);
    const auto [variance, mean] = var_mean(x + 30000, dims, 0);
    const auto variances = get_values(variance), means = get_values(mean), minima = get_values(aminmax(x, dims).min);
    const auto max_indices = get_values(argmax(x, dim)), nonzero_counts = get_values(count_nonzero(x > 3, dims));
    const auto maxima = get_values(reduces_all ? max(x) : max(x, d).values);
    for (std::size_t g = 0; g < groups.elements.size(); ++g) {
      const Floats& group = groups.elements[g];
      const long double expected_mean = std::accumulate(group.begin(), group.end(), 0.0L) / std::ssize(group);
      long double squares = 0;
      for (const float element : group) squares += (element - expected_mean) * (element - expected_mean);
      const auto expected_max = std::ranges::max_element(group);
      if (is_near(variances[g], squares / std::ssize(group), 1e-7) && is_near(means[g], expected_mean + 30000, 1e-7) &&
          max_indices[g] == expected_max - group.begin() && maxima[g] == *expected_max &&
          minima[g] == std::ranges::min(group) &&
          nonzero_counts[g] == std::ranges::count_if(group, [](float e) { return e > 3; }))
        continue;
      FAIL("result " << g << ": " << variances[g] << ' ' << means[g] << ' ' << max_indices[g] << ' ' << maxima[g] << ' '
                     << nonzero_counts[g]);
    }

    const Tensor<double> wide = x.to(kFloat64) / 7;
    const auto fused = get_values(tensor::std(x.to(kFloat64) / 7, dims));
    const ScopedThreadCount one(1);
    REQUIRE(are_bitwise_identical(fused, get_values(wide.contiguous().std(dims))));
  }
}

TEST_CASE("variance and norms stay accurate with a large mean, an outlier or extreme magnitudes") {
  const Tensor<double> steps = arange(100'000, kFloat64) % 4;
  CHECK(is_near(var(steps + 1e15, false).item(), 1.25, 1e-14));
  CHECK(var(full({3'000'000, 2}, 0.3), 0)(1) == 0);
  const Tensor with_outlier = zeros({1'000'000}, kFloat64);
  with_outlier(0) = 1e8;
  CHECK(is_near(var(with_outlier).item(), 1e10, 1e-14));
  for (const double scale : {1e-300, 1e-136, 1e135, 1e300}) {
    CHECK(is_near(tensor::std(steps * scale, false).item(), std::sqrt(1.25) * scale, 1e-14));
    CHECK(is_near(norm(steps * scale).item(), std::sqrt(350'000) * scale, 1e-14));
    CHECK(is_near(norm(steps * scale, 3).item(), std::cbrt(900'000) * scale, 1e-14));
  }
  for (const float scale : {1e-30F, 1e30F}) {
    const Tensor<float> sides = tensor::tensor({3.F, -4.F}) * scale;
    CHECK(is_near(sides.norm().item(), 5 * scale, 2e-7));
    CHECK(is_near(sides.std(false).item(), 3.5 * scale, 2e-7));
    CHECK(is_near(linalg::vector_norm(sides, -2).item(), 2.4 * scale, 4e-7));
  }
  CHECK(norm(full({70000}, 2, kFloat16), 0, {}, false, kFloat32).item() == 70000);
  CHECK(norm(tensor::tensor({1.0, double{INFINITY}})).item() == INFINITY);
  CHECK(var(tensor::tensor({std::complex(1.F, 1.F), std::complex(3.F, -1.F)})).item() == 4);
  CHECK(std::isnan(var(ones({1})).item()));
  CHECK(std::isnan(var(empty({0})).item()));
}

TEST_CASE("NaN propagates, except in nansum and nanmean") {
  for (const int nan_index : {0, 17, 40, 699}) {
    const Tensor x = arange(700.F);
    x(nan_index) = x(699) = NAN;
    CHECK((argmax(x).item() == nan_index && x.argmin().item() == nan_index && x.min(0).indices.item() == nan_index));
    CHECK((std::isnan(aminmax(x).min.item()) && std::isnan(x.var().item()) && std::isnan(norm(x, 3).item()) &&
           std::isnan(logsumexp(x, 0).item())));
    const float total = 699 * 349 - (nan_index == 699 ? 0.F : static_cast<float>(nan_index));
    CHECK((nansum(x).item() == total && is_near(nanmean(x).item(), total / (nan_index == 699 ? 699 : 698), 1e-7)));
  }
  CHECK(argmax(full({100}, -INFINITY)).item() == 0);
  CHECK(logsumexp(full({3}, -INFINITY), 0).item() == -INFINITY);
  CHECK(is_near(logsumexp(full({4}, 1000.F), 0).item(), 1000 + std::log(4), 1e-7));
  CHECK(get_values(log_softmax(tensor::tensor({0.F, -200.F}), 0)) == Floats{0, -200});
}

TEST_CASE("indices and counts may exceed 2^31") {
#ifndef __SANITIZE_ADDRESS__  // With AddressSanitizer, this takes a minute.
  const Tensor rows = zeros({65538, 1}, kUInt8), columns = zeros({32768}, kUInt8);
  rows(-1, 0) = columns(-2) = 1;
  CHECK(argmax(rows + columns).item() == std::int64_t{65538} * 32768 - 2);
  CHECK(count_nonzero(rows == columns).item() == std::int64_t{65537} * 32767 + 1);
#endif
  CHECK(argmin(tensor::tensor({3, 1, 1}, kUInt8)).item() == 1);
}

TEST_CASE("other reductions, their out variants and their errors") {
  const Tensor x = tensor::tensor({{1.F, 2.F}, {5.F, 10.F}}, Names{"N", "C"});
  CHECK(is_near(x.std(0)(0), 2.828427, 1e-6));
  CHECK((prod(x).item() == 100 && trace(x * 2).item() == 22 && dot(x[0], x[1]).item() == 25 &&
         dist(x[0], x[1], 1).item() == 12));
  CHECK((any(x > 9).item() && !x.to(kInt8).sub(1).all().item() && max(x, x * 2).size("N") == 2));
  CHECK(get_values(trapz(x, 2)) == Floats{3, 15});
  CHECK(get_values(norm_except_dim(x, 1)) == Floats{3, 15});
  CHECK(get_values(x.renorm(INFINITY, 0, 5)) == Floats{1, 2, 2.5, 5});
  CHECK(x.max("C").indices.names() == Names{"N"});
  CHECK(logsumexp(x, "N").names() == Names{"C"});
  CHECK(is_near(norm(x, MatrixNorm::Nuc).item(), std::sqrt(130), 1e-7));

  Tensor<double> maxima;
  Tensor<std::int64_t> max_indices;
  max_out(maxima, max_indices, x, 0);
  CHECK((get_values(maxima) == std::vector{5.0, 10.0} && get_values(max_indices) == Sizes{1, 1}));
  CHECK_ERROR(min_out(maxima, zeros({3}, kInt64), x, 0), "the destination has [3]");
  CHECK(maxima(0) == 5);
  const Tensor empty_input = empty({0, 3});
  CHECK((prod(empty_input, 0)(0) == 1 && all(empty_input).item() && !any(empty_input).item() &&
         norm(empty_input, 3).item() == 0));
  CHECK_ERROR(argmax(empty_input), "argmax: has no value over dimension 0");
  CHECK_ERROR(norm(empty_input, INFINITY), "norm: has no value");
  CHECK_ERROR(dot(x, x), "dot: expected 1-d inputs");
}
