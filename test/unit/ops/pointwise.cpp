// The call forms of a pointwise op, and the results of ops with special semantics. The lane tests cover accuracy.
#include <cmath>
#include <optional>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("the description of xlogy generates all its call forms") {
  const Tensor x = tensor::tensor({0.F, 2.F}), y = tensor::tensor({1.F, 4.F});
  const Floats expected{0, 2 * std::log(4.F)};
  CHECK(get_values(xlogy(x, y)) == expected);
  CHECK(get_values(xlogy(2, y)) == expected);
  CHECK(get_values(xlogy(x, 4)) == expected);
  CHECK(get_values(x.xlogy(y)) == expected);
  CHECK(get_values((x + 0).xlogy(y)) == expected);
  CHECK(get_values(x.clone().xlogy_(y)) == expected);
  CHECK(get_values(xlogy_(x.clone(), 4)) == expected);
  CHECK(get_values(xlogy_out(empty({2}), 2, y)) == expected);
  CHECK(get_values(xlogy_outf(x, y, empty({2}))) == expected);
  STATIC_CHECK(kHasType<float, decltype(xlogy(arange(2), 2))>);

  constexpr Description kXlogy = ops::Xlogy::description;
  STATIC_CHECK(kXlogy.name == "xlogy" && kXlogy.arguments[1].name == "other");
  STATIC_CHECK(kXlogy.result_type(kInt32) == kFloat32 && !kXlogy.accepts.contains(kComplex64));
}

TEST_CASE("xlogy is 0 at 0 unless the logarithm's argument is NaN") {
  const auto result = get_values(xlogy(tensor::tensor({0.F, 0.F, 0.F, -1.F}), tensor::tensor({NAN, 0.F, -1.F, 0.F})));
  CHECK(std::isnan(result[0]));
  CHECK(Floats(result.begin() + 1, result.end()) == Floats{0, 0, INFINITY});
}

TEST_CASE("each elementary function matches its std counterpart") {
  const Tensor x = linspace(0.05, 0.95, 37, kFloat64);
  const auto check = [&](const Tensor<double>& result, double (*reference)(double)) {
    for (int i = 0; i < 37; ++i) CHECK(std::abs(result(i) / reference(x(i)) - 1) < 1e-15);
  };
  check(exp(x), std::exp);
  check(log(x), std::log);
  check(sin(x), std::sin);
  check(cos(x), std::cos);
  check(asin(x), std::asin);
  check(tanh(x), std::tanh);
  check(erf(x), std::erf);
  check(sqrt(x), std::sqrt);
  check(sigmoid(x), [](double v) { return 1 / (1 + std::exp(-v)); });
}

TEST_CASE("add and sub scale their second operand") {
  const Tensor x = arange(3);
  CHECK(get_values(add(x, x, 3)) == Sizes{0, 4, 8});
  CHECK(get_values(x.sub(1, 2)) == Sizes{-2, -1, 0});
  CHECK(get_values(10 - x) == Sizes{10, 9, 8});
  CHECK(get_values(x / 2) == Floats{0, 0.5, 1});
}

TEST_CASE("clamp and relu propagate NaN") {
  const Tensor x = tensor::tensor({-2.F, 0.5F, 3.F});
  CHECK(get_values(clamp(x, 0, 1)) == Floats{0, 0.5, 1});
  CHECK(get_values(x.clamp(0)) == get_values(relu(x)));
  CHECK(get_values(x.clamp(std::nullopt, -x)) == Floats{-2, -0.5, -3});
  CHECK(get_values(clamp(x, 2, 1)) == Floats{1, 1, 1});
  const Tensor nan = full({3}, NAN);
  for (const Tensor<>& result :
       {Tensor(clamp(nan, 0, 1)), Tensor(clamp(x, nan, 1)), Tensor(clamp(x, 0, NAN)), Tensor(relu(nan))}) {
    CHECK(isnan(result).sum().item() == 3);
  }
}

TEST_CASE("comparisons and where support mixed element sizes") {
  Random random(3);
  const Tensor bytes = random.draw_strided<std::int8_t>({150});
  const Tensor doubles = random.draw_strided<double>({150});
  const Tensor flags = random.draw_strided<bool>({150});
  const Tensor result = where(doubles > 0, bytes, (bytes <= doubles) + flags);
  for (int i = 0; i < 150; ++i) REQUIRE(result(i) == (doubles(i) > 0 ? bytes(i) : bytes(i) <= doubles(i) || flags(i)));
  CHECK(get_values(bytes.where(flags, 0)) == get_values(bytes * flags));
}

TEST_CASE("elementwise fuses a user-defined function") {
  const Tensor x = tensor::tensor({1.F, 2.F, 3.F});
  const float scale = 10;
  CHECK(get_values(elementwise([scale](auto u, auto v) { return u * scale + v; }, x, arange(3)) + 1) ==
        Floats{11, 22, 33});
  CHECK(get_values(elementwise([](auto u, auto v) { return lane::select(u > v, u, 0); }, x, 1.5)) == Floats{0, 2, 3});
  CHECK(get_values(elementwise([](auto u) { return (u > 1) & (u < 3); }, x)) == std::vector{false, true, false});
  STATIC_CHECK(kHasType<Half, decltype(elementwise([](auto u) { return u + 1; }, x.to(kFloat16)))>);
}
