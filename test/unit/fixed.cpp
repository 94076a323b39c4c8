// Fixed values, compared with constants, with the same op on tensors, and with scalar loops.
#include <cmath>
#include <sstream>
#include <tensor/fixed.hpp>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

template <class X>
X make_random_fixed(Random& random) {
  X x;
  for (auto& element : x) element = random.draw_number<typename X::value_type>();
  return x;
}

template <class X, class Y>
bool is_bitwise_equal(const X& fixed, const Y& expected) {
  static_assert(kHasType<typename X::value_type, Y>);
  return expected.sizes() == X::sizes() &&
         are_bitwise_identical(std::vector(fixed.begin(), fixed.end()), get_values(expected));
}

template <class T, int... Size>
void compare_with_tensors() {
  Random random(sizeof(T));
  const auto a = make_random_fixed<Fixed<T, Size...>>(random), b = make_random_fixed<Fixed<T, Size...>>(random);
  const Tensor x = tensor::tensor(a), y = tensor::tensor(b);
  CHECK(is_bitwise_equal(a * b + a - 2, x * y + x - 2));
  CHECK(is_bitwise_equal(add(a, b, 3), add(x, y, 3)));
  CHECK(is_bitwise_equal(sin(a) / 3, sin(x) / 3));
  CHECK(is_bitwise_equal(where(a != b, a, 1), where(x != y, x, 1)));
  CHECK(is_bitwise_equal(a.to(kFloat64), x.to(kFloat64)));
}

}  // namespace

TEST_CASE("arithmetic on Fixed is constexpr") {
  constexpr Fixed<double, 3> p{1, 2, 3}, q = p * p + 1;
  STATIC_CHECK(q(0) == 2 && q(1) == 5 && q(-1) == 10);
  STATIC_CHECK(sum(q) == 17 && dot(p, q) == 42 && mean(p) == 2 && prod(-p) == -6);
  STATIC_CHECK(equal(cross(p, q), Fixed<double, 3>{5, -4, 1}) && (p / 2 < q)(1));
  constexpr Fixed<float, 2, 2> m{{1, 2}, {4, 4}};
  STATIC_CHECK(equal(matmul(m, m), Fixed<float, 2, 2>{9, 10, 20, 24}) && m.t()(0, 1) == 4 && m[1][0] == 4);
  STATIC_CHECK(det(m) == -4 && equal(linalg::inv(m), Fixed<float, 2, 2>{-1, 0.5, 1, -0.25}) && trace(m) == 5);
  STATIC_CHECK(equal(m + Fixed<int, 2, 1>{10, 20}, Fixed<float, 2, 2>{11, 12, 24, 24}));
  STATIC_CHECK(sizeof(Fixed<float, 3, 5, 2>) == 120 && std::is_trivial_v<Fixed<double, 3, 3>>);
  STATIC_CHECK(!std::is_constructible_v<Fixed<double, 3>, double, double>);
}

TEST_CASE("pointwise ops on Fixed are bitwise identical to those on tensors") {
  compare_with_tensors<float, 3>();
  compare_with_tensors<float, 31>();
  compare_with_tensors<double, 3, 5>();
  compare_with_tensors<std::int16_t, 45>();
  compare_with_tensors<Half, 7>();
  compare_with_tensors<std::complex<float>, 2, 3>();

  const Fixed<float, 5> a{-2, -0.5, 0.25, 1.5, 3};
  const Tensor x = tensor::tensor(a);
  CHECK(is_bitwise_equal(clamp(a, std::nullopt, 1), clamp(x, std::nullopt, 1)));
  CHECK(is_bitwise_equal(gelu(a, Approximate::Tanh), gelu(x, Approximate::Tanh)));
  CHECK(is_bitwise_equal(leaky_relu(a), leaky_relu(x)));
  CHECK(is_bitwise_equal(special::ndtr(a), special::ndtr(x)));
  CHECK(is_bitwise_equal(div(a, 0.75, kFloor), div(x, 0.75, kFloor)));
  CHECK(is_bitwise_equal(a.to(kInt32) % 2, x.to(kInt32) % 2));
  CHECK(is_bitwise_equal(logical_and(a, a > 0), logical_and(x, x > 0)));
  CHECK(all(Fixed<std::uint8_t, 2>{10, 200} < 300));
}

TEST_CASE("Fixed broadcasts against tensors") {
  const Fixed<float, 3> shift{1, 2, 3};
  Tensor points = arange(6.F).view({2, 3});
  CHECK(get_values(points * shift) == Floats{0, 2, 6, 3, 8, 15});
  points -= shift;
  CHECK(get_values(maximum(shift - 1, points)) == Floats{0, 1, 2, 2, 2, 2});
  CHECK(equal(Fixed<float, 3>(points[1]), Fixed<float, 3>::full(2)));
  CHECK_ERROR((Fixed<float, 2>(points[1])), "expected a tensor of shape [2]");
  CHECK_ERROR(points.t() + shift, "broadcast");
}

TEST_CASE("Fixed supports in-place ops and printing, and reports errors") {
  Fixed<int, 2, 2> m{};
  m[0] += Fixed<int, 2>{1, 2};
  m.add_(3).mul_(2);
  m(1, 1) = 0;
  CHECK((std::ostringstream() << m).str() == "[[ 8 10]\n [ 6  0]]");
  CHECK_ERROR(m(2, 0), "index 2 is out of range");
  CHECK_ERROR(m % m, "division by zero");
  CHECK_ERROR(hardtanh(m, 1, 0), "min_val");
  CHECK_ERROR(linalg::inv(Fixed<double, 2, 2>{1, 2, 2, 4}), "singular");
}

TEST_CASE("reductions of Fixed") {
  Random random(3);
  const auto a = make_random_fixed<Fixed<float, 3, 4, 5>>(random);
  const Tensor x = tensor::tensor(a);
  CHECK(sum(a) == sum(x).item());
  CHECK(is_bitwise_equal(sum<0>(a), sum(x, 0)));
  CHECK(is_bitwise_equal(a.amax<1>(), amax(x, 1)));
  CHECK(is_bitwise_equal(mean<-1>(a), mean(x, -1)));
  CHECK(argmin(a) == argmin(x).item());
  CHECK(sum(a > 0) == sum(x > 0).item());
  CHECK(argmax(Fixed<float, 3>{1, NAN, 2}) == 1);
  CHECK(std::isnan(max(Fixed<float, 3>{1, NAN, 2})));
  for (const float scale : {1.F, 0x1p100F, 0x1p-100F, 0.F}) CHECK(norm(Fixed<float, 2>{3, -4} * scale) == 5 * scale);
}

TEST_CASE("products and inverses of Fixed") {
  Random random(4);
  const auto a = make_random_fixed<Fixed<double, 5, 4>>(random);
  const auto b = make_random_fixed<Fixed<float, 4, 7>>(random);
  Fixed<double, 5, 7> expected{};
  for (int i = 0; i < 5 * 7 * 4; ++i) expected(i / 28, i % 7) += a(i / 28, i / 7 % 4) * b(i / 7 % 4, i % 7);
  CHECK(equal(matmul(a, b), expected));
  CHECK(equal(a.mv(b.t()[2]), expected.t()[2]));
  CHECK(equal(matmul(a[3], b), expected[3]));
  const auto square = matmul(a.t(), a);
  const auto float_matrix = make_random_fixed<Fixed<float, 4, 4>>(random);
  for (int i = 0; i < 4; ++i) {
    CHECK(equal(matmul(square, float_matrix)[i], matmul(square[i], float_matrix)));
    CHECK(equal(matmul(float_matrix, float_matrix)[i], matmul(float_matrix[i], float_matrix)));
  }
  CHECK(outer(a[0], b[0])(1, 2) == a(0, 1) * b(0, 2));

  const auto m = make_random_fixed<Fixed<std::complex<double>, 4, 4>>(random);
  CHECK(allclose(matmul(m, linalg::inv(m)), Fixed<double, 4, 4>::eye(), 0, 1e-13));
  CHECK(allclose(mv(m, linalg::solve(m, a[0])), a[0], 0, 1e-12));
  const auto c = make_random_fixed<Fixed<double, 3, 3>>(random);
  CHECK(std::abs(det(c) / dot(c[0], cross(c[1], c[2])) - 1) < 1e-13);
  CHECK(det(Fixed<float, 2, 2>{0, 1, 0, 2}) == 0);
  // The two products of this determinant cancel in all but their last bits.
  if (lane::kHasFma) CHECK(det(Fixed<float, 2, 2>{4097, 4096, 4098, 4097}) == 1);
  CHECK(allclose(matmul(c, linalg::inv(c)), Fixed<double, 3, 3>::eye(), 0, 1e-13));
  // The cofactors would overflow or underflow.
  CHECK(equal(linalg::inv(Fixed<float, 3, 3>::eye() * 0x1p60), Fixed<float, 3, 3>::eye() * 0x1p-60));
  CHECK(equal(linalg::inv(Fixed<float, 3, 3>::eye() * 0x1p-60), Fixed<float, 3, 3>::eye() * 0x1p60));
}
