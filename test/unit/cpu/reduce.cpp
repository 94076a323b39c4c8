// The CPU reduce engine, on seeded random shapes, strides and dimensions, against a plain loop.
#include <cmath>
#include <complex>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

struct ReductionCase {
  Sizes shape, dims, result_shape;
};

ReductionCase make_random_case(Random& random, std::int64_t max_numel) {
  ReductionCase test_case{random.draw_shape(max_numel), {}, {}};
  for (std::int64_t d = 0; d < std::ssize(test_case.shape); ++d) {
    if (random.draw_one_in(2)) test_case.dims.push_back(d);
  }
  test_case.result_shape = test_case.dims.empty() ? Sizes(test_case.shape.size(), 1) : test_case.shape;
  for (const std::int64_t d : test_case.dims) test_case.result_shape[static_cast<std::size_t>(d)] = 1;
  return test_case;
}

template <class T, class Step>
std::vector<T> reduce_reference(const ReductionCase& test_case, T start, Step step) {
  std::vector<T> result(static_cast<std::size_t>(count_shape_elements(test_case.result_shape)), start);
  const Sizes result_offsets = compute_element_offsets(
      test_case.result_shape, tensor::empty(test_case.result_shape).strides().vec(), test_case.shape);
  for (std::size_t i = 0; i < result_offsets.size(); ++i) step(result[static_cast<std::size_t>(result_offsets[i])], i);
  return result;
}

}  // namespace

TEST_CASE("any shapes, strides and dimensions") {
  Random random(7);
  for (int trial = 0; trial < 2500; ++trial) {
    const ScopedThreadCount threads(trial % 40 == 0 ? 3 : 1);
    const ReductionCase test_case = make_random_case(random, trial % 8 == 0 ? 400'000 : 5000);
    const Tensor a = random.draw_strided<std::int8_t>(test_case.shape);
    const Tensor b = random.draw_strided<double>(random.draw_broadcastable_shape(test_case.shape));
    CAPTURE(trial, test_case.shape, test_case.dims, a.strides(), b.sizes(), b.strides());
    const auto as = get_values(a);
    const auto bs = get_values(b, test_case.shape);

    // These sums are exact in any order.
    const Tensor sums = sum(b * a, test_case.dims, true);
    REQUIRE(sums.sizes() == test_case.result_shape);
    REQUIRE((get_values(sums) ==
             reduce_reference(test_case, 0.0, [&](double& total, std::size_t i) { total += bs[i] * as[i]; })));
    if (a.numel() == 0) continue;
    REQUIRE((get_values(amax(a, test_case.dims)) ==
             reduce_reference<std::int8_t>(
                 test_case, -128, [&](std::int8_t& maximum, std::size_t i) { maximum = std::max(maximum, as[i]); })));
  }
}

TEST_CASE("a sum is bitwise identical for any strides, thread count, fusion and batch") {
  Random random(8);
  for (int trial = 0; trial < 400; ++trial) {
    const ReductionCase test_case = make_random_case(random, trial % 4 == 0 ? 600'000 : 20'000);
    const Tensor x = random.draw_strided<float>(test_case.shape);
    const Tensor scale = random.draw_strided<float>(random.draw_broadcastable_shape(test_case.shape));
    CAPTURE(trial, test_case.shape, test_case.dims, x.strides(), scale.sizes(), scale.strides());
    const Tensor materialized = (x * scale * 0.377).contiguous();
    const Tensor expected = [&] {
      const ScopedThreadCount one(1);
      return sum(materialized, test_case.dims, true);
    }();
    const ScopedThreadCount threads(trial % 20 == 0 ? 5 : trial % 4 == 0 ? 2 : 1);
    REQUIRE(are_bitwise_identical(get_values(sum(x * scale * 0.377, test_case.dims)), get_values(expected)));
    if (materialized.numel() == 0) continue;

    Tensor last_slice = materialized;
    for (std::size_t d = 0; d < test_case.shape.size(); ++d) {
      if (test_case.result_shape[d] != 1) last_slice = last_slice.slice(d, -1);
    }
    REQUIRE(are_bitwise_identical(get_values(sum(last_slice.clone())), {get_values(expected).back()}));
  }
}

TEST_CASE("long non-adjacent runs reduce bitwise identically to one contiguous run") {
  Random random(9);
  for (const std::int64_t run : {512, 513, 700, 2049, 5001}) {
    const Tensor x = (random.draw_strided<float>({37, 3, run}) * 0.377).contiguous();
    const Tensor joined = x.transpose(0, 1).reshape({3, -1});
    for (const int count : {1, 2, 5}) {
      const ScopedThreadCount threads(count);
      CHECK(are_bitwise_identical(get_values(sum(x, {0, 2})), get_values(sum(joined, 1))));
      CHECK(are_bitwise_identical(get_values(var(x, {0, 2})), get_values(var(joined, 1))));
      CHECK(argmax(sin(x.select(1, 2))).item() == argmax(sin(joined[2])).item());
    }
  }
}

TEST_CASE("wide and large matrices reduce bitwise identically in every layout") {
  Random random(10);
  for (const Sizes& shape : {Sizes{2100, 530}, {901, 1300}, {7, 40'000}, {40'000, 7}}) {
    const Tensor x = (random.draw_strided<float>(shape) * 0.377).contiguous(), row = x[3];
    const Tensor strided_copy = empty({shape[0], 2 * shape[1]}).slice(1, 0, {}, 2).copy_(x),
                 column_major = x.t().contiguous().t();
    for (const int count : {1, 2}) {
      CAPTURE(shape, count);
      const ScopedThreadCount threads(count);
      CHECK(are_bitwise_identical(get_values(sum(x * row, 0)), get_values(sum(column_major * row, 0))));
      CHECK(are_bitwise_identical(get_values(sum(strided_copy * row, 0)), get_values(sum(column_major * row, 0))));
      CHECK(equal(argmax(strided_copy, 0), argmax(column_major, 0)));
      CHECK(sum(column_major).item() == sum(x).item());
    }
  }
}

TEST_CASE("long sums stay accurate along any dimension") {
  const Tensor x = full({18'000'000, 2}, 0.3);
  CHECK(std::abs(mean(x, 0)(1) / 0.3F - 1) < 1e-6);
  CHECK(std::abs(mean(x).item() / 0.3F - 1) < 1e-6);
  CHECK(mean(full({90000}, 3, kFloat16)).item() == 3);
  CHECK(sum(ones({3072}, kBFloat16)).item() == 3072);
}

TEST_CASE("element counts above 2^31") {
  const Tensor x = tensor::tensor({3}, kUInt8).expand({65537, 32768});
  CHECK(x.numel() == 2147516416);
#ifndef __SANITIZE_ADDRESS__  // under which this takes a minute
  CHECK(sum(x).item() == 3 * 2147516416);
#endif
}

TEST_CASE("dtypes of reductions") {
  const Tensor bytes = full({300}, 200, kUInt8);
  CHECK(sum(bytes).item() == 60000);
  CHECK(sum(bytes > 0).item() == 300);
  CHECK(bytes.sum(kUInt8).item() == 60000 % 256);
  CHECK(sum(ones({256}, kBool), kBool).item());
  CHECK(bytes.mean(0, kFloat64).item() == 200);
  CHECK(amin(bytes > 0).item());
  CHECK(mean(full({70}, std::complex(1.F, -2.F))).item() == std::complex(1.F, -2.F));

  Tensor<double> out;
  CHECK(sum_out(out, tensor::tensor({1e8F, 1.F}), 0).item() == 1e8 + 1);
  CHECK(amax_out(out, tensor::tensor({1e8F, 1.F})).item() == 1e8);
}

TEST_CASE("dimensions") {
  const Tensor x = tensor::tensor({{1.F, 2.F}, {5.F, 10.F}});
  CHECK(get_values(x.sum({0})) == Floats{6, 12});
  CHECK(get_values(x.sum(0)) == Floats{6, 12});
  CHECK(sum(x, -1, true).sizes() == Sizes{2, 1});
  CHECK(sum(x, {0, 1}).item() == 18);
  CHECK(sum(x[0][1], -1).item() == 2);
  CHECK_ERROR(sum(x, 2), "sum: dimension 2 is out of range [-2, 1]");
  CHECK_ERROR(mean(x, {1, -1}), "mean: dimension 1 appears twice");
}

TEST_CASE("empty reductions return the identity or throw") {
  const Tensor e = empty({0, 3});
  CHECK(get_values(sum(e, 0)) == Floats{0, 0, 0});
  CHECK(std::isnan(mean(e, 0)(2)));
  CHECK(mean(e, 1).sizes() == Sizes{0});
  CHECK(amax(e, 1).sizes() == Sizes{0});
  CHECK_ERROR(amax(e, 0), "amax: has no value over dimension 0 of the shape [0, 3]");
}

TEST_CASE("empty views of any strides") {
  const Tensor x = ones({4, 5, 6});
  for (const auto& order : {Sizes{0, 1, 2}, {2, 1, 0}, {1, 2, 0}, {0, 2, 1}}) {
    for (int d = 0; d < 3; ++d) {
      CHECK(sum(x.permute(order).slice(d, 0, 0)).item() == 0);
      CHECK(sum(x.permute(order).slice(d, 0, 0), {1, 2}).numel() == (d == 0 ? 0 : x.size(order[0])));
    }
  }
}

TEST_CASE("amax and amin with infinities, zeros and NaN") {
  CHECK(amax(tensor::tensor({-7.5F, -2.25F})).item() == -2.25);
  CHECK(amax(full({37}, -INFINITY)).item() == -INFINITY);
  CHECK(amin(full({37}, INFINITY)).item() == INFINITY);
  for (int index = 0; index < 67; ++index) {
    const Tensor x = full({67}, -0.0);
    x(index) = 0;
    REQUIRE((!std::signbit(amax(x).item()) && std::signbit(amin(x).item())));
    x(index) = NAN;
    REQUIRE((std::isnan(amax(x).item()) && std::isnan(amin(x).item())));
  }
}

TEST_CASE("equal and allclose") {
  const Tensor x = linspace(1, 2, 1000);
  CHECK((equal(x, x * 1) && !x.equal(x + 1e-6) && !equal(x, x.view({1, -1})) && equal(empty({0}), empty({0}))));
  CHECK((allclose(x, x + 1e-6) && !allclose(x, x + 1e-4) && x.allclose(x + 1e-4, 0, 2e-4)));
  const Tensor non_finite = tensor::tensor({INFINITY, NAN});
  CHECK((!equal(non_finite, non_finite) && !allclose(non_finite, non_finite) &&
         allclose(non_finite, non_finite, 0, 0, true) && !allclose(non_finite[0], -non_finite[0]) &&
         !allclose(x, non_finite[0])));
  CHECK_ERROR(allclose(x, x, -1), "allclose");
}
