// Handles, laziness and overlap: the ways in which fusion must stay invisible.
#include <cmath>
#include <utility>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

template <class X>
concept HasInPlace = requires(X x) { x.add_(1); };
template <class X>
concept StdSwappable = requires(X x) { std::swap(x, x); };

template <int Terms>
auto sum_of_copies(const Tensor<>& x) {
  if constexpr (Terms == 1)
    return x;
  else
    return sum_of_copies<Terms / 2>(x) + sum_of_copies<Terms - Terms / 2>(x);
}

}  // namespace

TEST_CASE("= rebinds a named Tensor, and reuses its buffer only if it is unshared") {
  const Tensor a = ones({4});
  Tensor y = zeros({4});
  const float* const buffer = y.data_ptr();
  y = a + 1;
  y = (y * 2).abs() + y;
  CHECK(y.data_ptr() == buffer);
  CHECK(get_values(y) == Floats(4, 6));

  const Tensor earlier = y.slice(0, 1);
  y = a + 2;
  CHECK(get_values(earlier) == Floats(3, 6));

  const auto lazy = y + 1;
  y = lazy;
  y = lazy;
  CHECK(get_values(y) == Floats(4, 4));

  float field[4] = {};
  y = from_blob(field, {4});
  y = a + 1;
  CHECK(field[0] == 0);

  y = a.view({2, 2}) * tensor::tensor({1.F, 2.F});
  y = y + y.t();
  CHECK(get_values(y) == Floats{2, 3, 3, 4});
}

TEST_CASE("= writes through a temporary view or a Ref") {
  const Tensor y = zeros({2, 2});
  y[0] = tensor::tensor({1, 2});
  y[1] = y[0];
  y.select(1, 1) = 5;
  CHECK(get_values(y) == Floats{1, 5, 1, 5});

  float first[2] = {1, 2}, second[2] = {};
  Ref u = from_blob(first, {2}), v = from_blob(second, {2});
  v = u * 2;
  CHECK(second[1] == 4);
  swap(u, v);
  CHECK((u.data_ptr() == second && first[1] == 2));
  v.copy_(u);
  CHECK((v.data_ptr() == first && first[1] == 4));
  STATIC_CHECK(!StdSwappable<Ref<>> && StdSwappable<Tensor<>>);
  CHECK_ERROR(u = zeros({3}), "operator=: the shape [3]");
}

TEST_CASE("= widens when it writes through") {
  const Tensor y = zeros({2}, kFloat64);
  y.slice() = arange(2);
  CHECK(get_values(y) == std::vector{0.0, 1.0});
  const Tensor<const double> read_only = y;
  CHECK(read_only.data_ptr() == y.data_ptr());
}

TEST_CASE("= on the only handle of a temporary throws") {
  const Tensor a = zeros({2, 3});
  CHECK_ERROR(a.t().flatten() = 1, "the write would be lost");
  CHECK_ERROR(a.flip({0})[0] = 2, "the write would be lost");
  CHECK_ERROR(a.clone()[indexing::Slice(1)] = a[0], "the write would be lost");
  CHECK_ERROR((a.clone()[0, 1] = 2), "the write would be lost");
  CHECK_ERROR((a + 1)[0] = 2, "the write would be lost");
  a.flatten() = 1;
  CHECK(get_values(a) == Floats(6, 1));
  float data[2] = {};
  from_blob(data, {2}) = 3;
  CHECK(data[1] == 3);
}

TEST_CASE("a subscript with commas has one index per dimension") {
  const Tensor x = zeros({3, 3});
  x[0, 1] = 2;
  x[indexing::Slice(1), -1] = 3;
  x.accessor<2>()[2, 0] = 4;
  CHECK(get_values(x) == Floats{0, 2, 0, 0, 0, 3, 4, 0, 3});
  CHECK(get_values(x[tensor::tensor({2, 0}), 0]) == Floats{4, 0});
}

TEST_CASE("sizes and strides are values") {
  for (const Sizes& shape : {Sizes{4, 3}, Sizes{4, 1, 1, 1, 1, 1, 3}}) {
    Tensor x = ones(shape);
    const auto sizes = x.sizes(), strides = x.strides();
    CHECK(Sizes(x.sizes().begin(), x.sizes().end()) == shape);
    x = sum(x, -1, true);
    CHECK((sizes == shape && strides[0] == 3));
  }
}

TEST_CASE("a moved-from tensor is empty, and a moved-from expression throws") {
  Tensor x = ones({3});
  auto e = std::move(x) + 1;
  const auto taken = std::move(e);
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK(x.sizes() == Sizes{0});
  CHECK_ERROR(Tensor(e), "moved from");
  CHECK_THROWS_AS(Tensor(e * 2), Error);
  // NOLINTEND(bugprone-use-after-move)
  CHECK(get_values(taken) == Floats(3, 2));
}

TEST_CASE("out forms resize an empty out and reject any other wrong shape") {
  const Tensor a = tensor::tensor({1.F, 2.F});
  Tensor<double> out;
  CHECK(&add_out(out, a, a) == &out);
  CHECK(get_values(out) == std::vector{2.0, 4.0});
  mul_outf(a, 3, out);
  CHECK(out(1) == 6);
  CHECK_ERROR(add_out(out, a[0], 1), "add_out: the result has the shape [], but the destination has [2]");
  CHECK_ERROR(a.add_(a.view({1, 2})), "add_: the result has the shape [1, 2]");
  CHECK(get_values(a) == Floats{1, 2});
}

TEST_CASE("bad shapes throw eagerly, and name the op") {
  CHECK_ERROR(ones({2, 3}) * ones({4}), "mul: the shapes [2, 3] and [4] do not broadcast: 3 != 4");
  CHECK_ERROR(where(ones({2, 1}) > 0, ones({3}) + 1, ones({3, 1})), "where: the shapes [2, 3] and [3, 1]");
  CHECK((ones({3, 0}) + ones({4, 1, 1})).sizes() == Sizes{4, 3, 0});
}

TEST_CASE("a result follows its inputs' order in memory") {
  CHECK(Tensor(zeros({2, 3, 4}).permute({2, 0, 1}) + 1).strides() == Sizes{1, 12, 4});
  CHECK(Tensor(zeros({3, 1}) + zeros({4, 3}).t()).strides() == Sizes{1, 3});
  Tensor y = zeros({3, 4});
  y = zeros({4, 3}).t() + y;
  CHECK(y.strides() == Sizes{1, 3});
}

TEST_CASE("nothing dangles") {
  const auto centre = [](const Tensor<>& x) {
    const Tensor m = x.amax();
    const float offset = 0;
    return x - m + offset;
  };
  const auto e = centre(tensor::tensor({3.F, 8.F, 5.F}));
  CHECK(get_values(e) == Floats{-5, 0, -3});
  const auto sizes = (ones({2, 1}) + ones({3})).sizes();
  CHECK(sizes == Sizes{2, 3});
  CHECK((ones({2, 3}) * 2).t().sizes() == Sizes{3, 2});
  STATIC_CHECK(!HasInPlace<decltype(e)> && HasInPlace<Tensor<>>);
}

TEST_CASE("every write acts as if its inputs were read first") {
  const Tensor a = tensor::tensor({{1.F, 5.F, 2.F}, {7.F, 3.F, 8.F}, {4.F, 9.F, 6.F}});
  a -= a.t();
  CHECK(get_values(a) == Floats{0, -2, -2, 2, 0, -1, 2, 1, 0});

  const Tensor b = tensor::tensor({{2.F, 4.F}, {5.F, 10.F}});
  b /= b.slice(1, 0, 1);
  CHECK(get_values(b) == Floats{1, 2, 1, 2});

  // The same first byte, but elements of another size.
  Tensor wide = arange(100);
  const Tensor narrow = from_blob(static_cast<void*>(wide.data_ptr()), {100}, kUInt8);
  const auto bytes = get_values(narrow);
  wide.copy_(narrow);
  CHECK(get_values(wide) == Sizes(bytes.begin(), bytes.end()));
}

TEST_CASE("writing to an expanded view is rejected") {
  const Tensor x = full({1}, 5.0);
  CHECK_ERROR(x.expand({4}).mul_(2), "mul_: cannot write to a view whose elements share memory");
  CHECK_ERROR(x.expand({4}) = 1, "clone it first");
  float field[4] = {};
  CHECK_ERROR(from_blob(field, {2, 3}, {1, 1}).fill_(1), "share memory");
  CHECK(x.item() == 5);
}

TEST_CASE("separate ops are never contracted") {
  const Tensor a = linspace(0.1, 7.7, 99), b = a.clone();
  CHECK(get_values(sqrt(a * a - b * b)) == Floats(99, 0));
}

TEST_CASE("an expression may read any number of tensors") {
  CHECK(get_values(sum_of_copies<64>(ones({5}))) == Floats(5, 64));
}
