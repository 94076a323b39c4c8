// Reductions, scans and softmax.
#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN(), kInfinity = std::numeric_limits<float>::infinity();

TEST_ON_BOTH_BACKENDS(random_layouts, "reductions match the CPU for random shapes, strides and dimensions") {
  for (int round = 0; round < 120; ++round) {
    const Sizes shape = fixture.random.draw_shape(round % 10 == 0 ? 150'000 : 3000);
    Sizes dims;
    for (std::int64_t d = 0; d < std::ssize(shape); ++d) {
      if (fixture.random.draw_one_in(2)) dims.push_back(d);
    }
    const auto a = fixture.template make_random<std::int8_t>(shape);
    const auto b = fixture.make_random(fixture.random.draw_broadcastable_shape(shape));
    CHECK_BACKENDS_EQUAL(sum(b * a, dims, true, kFloat64));
    CHECK_BACKENDS_EQUAL(count_nonzero(a, dims));
    if (a.numel() != 0) CHECK_BACKENDS_EQUAL(max(a, shape.empty() ? 0 : fixture.random.draw_below(std::ssize(shape))));
  }
}

TEST_ON_BOTH_BACKENDS(many_blocks, "partial results are merged over several rounds of blocks") {
  const auto x = fixture.make_random({3000, 68});
  CHECK_BACKENDS_EQUAL(sum(x.contiguous(), 0));
  CHECK_BACKENDS_EQUAL(min(x.contiguous(), 0));
  CHECK_BACKENDS_EQUAL(sum(x.contiguous()));
  CHECK_BACKENDS_EQUAL(argmax(x));
}

TEST_ON_BOTH_BACKENDS(every_reduction, "each reduction op matches the CPU") {
  const auto x = fixture.make_random({7, 300}), y = fixture.make_random({7, 300});
  const auto with_nans = clone(where(x > 12, kNan, x)), no_columns = x.slice(1, 0, 0);
  CHECK_BACKENDS_EQUAL(all(x > -12, 1)), CHECK_BACKENDS_EQUAL(any(x > 12, 0)),
      CHECK_BACKENDS_EQUAL(all(no_columns.to(kUInt8), 1)), CHECK_BACKENDS_EQUAL(sum(no_columns, 1)),
      CHECK_BACKENDS_EQUAL(mean(no_columns, 1));
  CHECK_BACKENDS_EQUAL(amax(with_nans, 1)), CHECK_BACKENDS_EQUAL(amin(x, 0)),
      CHECK_BACKENDS_EQUAL(aminmax(x.to(kUInt8), 1)), CHECK_BACKENDS_EQUAL(argmin(with_nans, 1)),
      CHECK_BACKENDS_EQUAL(max(x));
  CHECK_BACKENDS_EQUAL(allclose(x, y)), CHECK_BACKENDS_EQUAL(equal(x, x)), CHECK_BACKENDS_EQUAL(nansum(with_nans, 1)),
      CHECK_BACKENDS_EQUAL(trace(x));
  CHECK_BACKENDS_CLOSE(nanmean(with_nans, 1)), CHECK_BACKENDS_CLOSE(mean(x.to(kBFloat16), 1)),
      CHECK_BACKENDS_CLOSE(prod(x, 0)), CHECK_BACKENDS_CLOSE(logsumexp(x, 1)), CHECK_BACKENDS_CLOSE(trapz(x));
  CHECK_BACKENDS_CLOSE(dot(x[0], y[1])), CHECK_BACKENDS_CLOSE(vdot(complex(x[0], y[0]), y[1])),
      CHECK_BACKENDS_CLOSE(dist(x, y, 3)), CHECK_BACKENDS_CLOSE(frobenius_norm(x));
  CHECK_BACKENDS_CLOSE(norm(x, 1, 0)), CHECK_BACKENDS_CLOSE(norm_except_dim(x)),
      CHECK_BACKENDS_CLOSE(renorm(x, 2, 0, 5)), CHECK_BACKENDS_CLOSE(tensor::std(x, 1)),
      CHECK_BACKENDS_CLOSE(var(x + 1000, 0));
  CHECK_BACKENDS_CLOSE(std_mean(x.to(kFloat64) * 1e200, 1)),
      CHECK_BACKENDS_CLOSE(var_mean(complex(x, y).to(kComplex128)));
}

TEST_ON_BOTH_BACKENDS(scans, "scans match the CPU for random shapes and strides") {
  for (int round = 0; round < 60; ++round) {
    const Sizes shape = fixture.random.draw_shape(round % 10 == 0 ? 60'000 : 3000);
    const std::int64_t dim = shape.empty() ? 0 : fixture.random.draw_below(std::ssize(shape));
    const auto x = fixture.make_random(shape);
    CHECK_BACKENDS_EQUAL(cummax(x, dim)), CHECK_BACKENDS_EQUAL(x.cumsum_(dim));
  }
  const auto x = fixture.make_random({17'000, 3});
  CHECK_BACKENDS_EQUAL(cumsum(x.contiguous() > 0, 0)), CHECK_BACKENDS_EQUAL(cumsum(x.t().contiguous(), 1)),
      CHECK_BACKENDS_EQUAL(cummin(where(x > 12, kNan, x), 0));
  CHECK_BACKENDS_EQUAL(diff(x, 2, 0)), CHECK_BACKENDS_EQUAL(cumprod(x, 1)),
      CHECK_BACKENDS_CLOSE(logcumsumexp(x.slice(0, 0, 500), 0));
  CHECK_BACKENDS_EQUAL(cumprod(tensor::tensor({1e-300, 1.0, 1e300, 1e300}, fixture.device), 0));
}

TEST_ON_BOTH_BACKENDS(softmaxes, "softmax of short and long rows") {
  for (const std::int64_t length : {1, 5, 16, 67, 1024, 5003}) {
    const auto x = fixture.make_random({3, length, 2});
    CHECK_BACKENDS_CLOSE(softmax(x, 1)), CHECK_BACKENDS_CLOSE(log_softmax(x.transpose(1, 2).contiguous(), -1)),
        CHECK_BACKENDS_CLOSE(softmax(x * 2, 1, kFloat16));
    CHECK_BACKENDS_CLOSE(softmax_out(x, x, 1));
  }
  const auto x = full({3, 40}, -kInfinity, fixture.device);
  x[1][7].fill_(2), x[2][9].fill_(kNan);
  CHECK_BACKENDS_EQUAL(softmax(x, 1)), CHECK_BACKENDS_EQUAL(log_softmax(x, 1));
}

TEST_CASE("results are bitwise independent of strides, fusion and the other rows") {
  skip_without_devices();
  const auto x = clone(sin(arange(70 * 2500, kFloat64, kCUDA)).view({70, 2500})), transposed = x.t().contiguous();
  CHECK(equal(sum(x, 1), sum(transposed, 0)));
  CHECK(equal(sum(x, 1)[5], sum(x[5])));
  CHECK(equal(sum(x * x), sum(clone(transposed.t() * x))));
  CHECK(equal(var(x, 1), var(transposed, 0)));
  CHECK(equal(cumsum(x, 1), cumsum(transposed, 0).t()));
  CHECK(equal(softmax(x.slice(1, 1), 1)[3], softmax(transposed.slice(0, 1), 0).t()[3]));
}
