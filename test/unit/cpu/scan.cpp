// The scan engine against plain loops.
#include <cmath>

#include "support/arrays.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("any shapes, strides and threads") {
  Random random(1);
  for (int trial = 0; trial < 400; ++trial) {
    Sizes sizes = random.draw_shape(trial % 4 == 0 ? 100'000 : 3000);
    if (sizes.empty()) sizes = {random.draw_below(60'000)};
    const auto d = static_cast<std::size_t>(random.draw_below(std::ssize(sizes)));
    const Tensor x = random.draw_strided<float>(sizes);
    CAPTURE(trial, sizes, x.strides(), d);
    const Array source(x);
    // These sums and products are exact in any order.
    Array<float> sums = source, signs = source, maxima = source;
    Array<std::int64_t> max_indices(sizes);
    for_each_index(sizes, [&](const Sizes& i) {
      const Sizes previous = replace_at(i, d, std::max<std::int64_t>(i[d] - 1, 0));
      signs[i] = (source[i] < 0 ? -1.F : 1.F) * (i[d] > 0 ? signs[previous] : 1);
      if (i[d] == 0) return;
      sums[i] += sums[previous];
      max_indices[i] = source[i] >= maxima[previous] ? i[d] : max_indices[previous];
      maxima[i] = std::max(source[i], maxima[previous]);
    });

    const ScopedThreadCount threads(trial % 12 == 0 ? 5 : trial % 4 == 0 ? 2 : 1);
    REQUIRE(sums.is_identical_to(cumsum(x, d)));
    REQUIRE(signs.is_identical_to(cumprod_out(random.draw_strided<float>(sizes), where(x < 0, -1.F, 1.F), d)));
    const auto [actual_maxima, indices] = cummax(x, d);
    REQUIRE((maxima.is_identical_to(actual_maxima) && max_indices.is_identical_to(indices)));

    const Tensor fractions = random.draw_strided<double>(sizes).copy_(x) /= 7;
    const Tensor<double> transposed = fractions.movedim(d, -1).clone(MemoryFormat::Contiguous);
    fractions.cumsum_(d);
    const ScopedThreadCount one(1);
    REQUIRE(are_bitwise_identical(get_values(fractions.movedim(d, -1)), get_values(cumsum(transposed, -1))));
  }
}

TEST_CASE("long interleaved sequences are bitwise identical to contiguous ones") {
  Random random(2);
  for (const std::int64_t sequence_count : {2, 3, 7, 15}) {
    const Tensor x =
        (random.draw_strided<float>({2, 17'000 + random.draw_below(40'000), sequence_count}) * 0.377).contiguous();
    const Tensor deinterleaved = x.transpose(1, 2).contiguous();
    const ScopedThreadCount threads(sequence_count == 3 ? 5 : 2);
    CHECK(equal(cumsum(x, 1), cumsum(deinterleaved, 2).transpose(1, 2)));
    CHECK(equal(x.clone().cumsum_(1), cumsum(x, 1)));
    CHECK(equal(cummax(x, 1).indices, cummax(deinterleaved, 2).indices.transpose(1, 2)));
  }
}

TEST_CASE("long cumulative sums are accurate and monotonic") {
  CHECK(std::abs(cumsum(full({9'000'000, 2}, 0.3), 0)(-1, 1) / (9e6 * 0.3F) - 1) < 1e-7);
  CHECK(cumsum(ones({5000}, kFloat16), 0)(-1) == 5000);
  CHECK(cumsum(ones({300}, kBool), 0)(-1) == 300);
  const Tensor steps = where(arange(100'000) % 3 == 0, sin(arange(100'000, kFloat64)) + 1, 0);
  CHECK(equal(diff(cumsum(steps, 0)) > 0, steps.slice(0, 1) > 1e-9));
}

TEST_CASE("special values") {
  const Tensor tens = full({3000}, 10, kFloat64);
  tens(0) = 0;
  CHECK(cumprod(tens, 0)(-1) == 0);
  const Tensor x = tensor::tensor({2.F, 1.F, NAN, 0.F, NAN});
  CHECK(get_values(cummin(x, 0).indices) == Sizes{0, 1, 2, 2, 4});
  CHECK(std::isnan(x.cumsum(0)(3)));
  const Tensor logs = logcumsumexp(cat({full({2}, -INFINITY), full({10000}, 1000.F)}), 0);
  CHECK((logs(1) == -INFINITY && logs(2) == 1000 && std::abs(logs(-1) - 1000 - std::log(10000)) < 1e-4));
  CHECK(cumsum(tensor::tensor(4.F), -1).item() == 4);
  CHECK(cummax(empty({0, 3}), 0).indices.sizes() == Sizes{0, 3});
}

TEST_CASE("differences") {
  const Tensor x = tensor::tensor({1, 4, 9, 16});
  CHECK(get_values(x.diff()) == Sizes{3, 5, 7});
  CHECK(get_values(diff(x * 2, 2)) == Sizes{4, 4});
  CHECK(get_values(diff(x, 1, 0, zeros({1}, kInt64))) == Sizes{1, 3, 5, 7});
  CHECK(get_values(diff(x > 4)) == std::vector{false, true, false});
  CHECK(diff(x, std::int64_t{1} << 60).numel() == 0);
  CHECK_ERROR(diff(x, -1), "diff: expected n >= 0, got -1");
}
