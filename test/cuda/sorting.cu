// Sorting, selection, searching and counting.
#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

TEST_ON_BOTH_BACKENDS(random_layouts, "rows of any length and strides are sorted stably") {
  for (int round = 0; round < 60; ++round) {
    const Sizes shape = fixture.random.draw_shape(round % 6 == 0 ? 40'000 : 2000);
    const std::int64_t dim = shape.empty() ? 0 : fixture.random.draw_below(std::ssize(shape));
    const auto x = fixture.make_random(shape);
    CHECK_BACKENDS_EQUAL(sort(where(x == 1, kNan, x), dim, round % 2 == 0));
  }
  for (const std::int64_t length : {2048, 2049}) {
    CHECK_BACKENDS_EQUAL(sort(fixture.template make_random<std::int64_t>({length, 3}), 0, true));
    CHECK_BACKENDS_EQUAL(argsort(fixture.template make_random<std::uint8_t>({length})));
  }
  CHECK_BACKENDS_EQUAL(signbit(sort(tensor::tensor({0.F, -0.F, 0.F, -1.F}, kFloat16, fixture.device)).values));
}

TEST_ON_BOTH_BACKENDS(selection, "selection, with and without NaN") {
  const auto x = fixture.make_random({6, 90}), with_nans = clone(where(x > 12, kNan, x));
  with_nans[2].fill_(kNan);
  CHECK_BACKENDS_EQUAL(topk(with_nans, 5)), CHECK_BACKENDS_EQUAL(topk(x, 2, 0, false)),
      CHECK_BACKENDS_EQUAL(kthvalue(x, 3)), CHECK_BACKENDS_EQUAL(mode(round(x)));
  CHECK_BACKENDS_EQUAL(median(with_nans, 1)), CHECK_BACKENDS_EQUAL(nanmedian(with_nans, 1)),
      CHECK_BACKENDS_EQUAL(median(x)), CHECK_BACKENDS_EQUAL(nanmedian(with_nans));
  CHECK_BACKENDS_CLOSE(quantile(with_nans, tensor::tensor({0.9F, 0.25F}, fixture.device), 1)),
      CHECK_BACKENDS_CLOSE(quantile(x, 0.3));
}

TEST_ON_BOTH_BACKENDS(searching, "unique, searches and histograms") {
  const auto x = fixture.make_random({40, 3});
  const auto integers = fixture.make_indices({30'000}, 0, 20);
  CHECK_BACKENDS_EQUAL(unique(x, kReturnInverse, kReturnCounts)), CHECK_BACKENDS_EQUAL(unique(round(x / 9), 0)),
      CHECK_BACKENDS_EQUAL(unique_consecutive(x > 0, kReturnCounts));
  CHECK_BACKENDS_EQUAL(searchsorted(sort(x).values, x, Side::Right)),
      CHECK_BACKENDS_EQUAL(bucketize(x, arange(-9.F, 9, fixture.device), kOutInt32));
  CHECK_BACKENDS_EQUAL(isin(x, x[0])), CHECK_BACKENDS_EQUAL(isin(integers, integers.slice(0, 0, 4)));
  CHECK_BACKENDS_EQUAL(bincount(integers)), CHECK_BACKENDS_EQUAL(bincount(integers, fixture.make_random({30'000}))),
      CHECK_BACKENDS_EQUAL(histc(x, 7)), CHECK_BACKENDS_EQUAL(histc(x, 4, -2, 5));
}
