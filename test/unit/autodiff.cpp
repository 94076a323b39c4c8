// Checks derivatives against central differences. test/integration/derivatives/ compares each pointwise op with
// PyTorch.
#include <tensor/autodiff.hpp>
#include <tensor/linalg.hpp>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

/// Returns distinct values, none of which is near a non-differentiable point of the tested ops.
Tensor<double> make_test_input(const Shape& sizes, double seed) {
  Tensor x = empty(sizes, kFloat64);
  for (double& element : x) element = std::sin(seed += 1.7) + 0.01;
  return x;
}

template <class F>
bool matches_finite_differences(const F& f, const Tensor<double>& x = make_test_input({3, 4}, 0)) {
  constexpr double kStep = 1e-6;
  const Tensor dx = make_test_input(x.sizes(), 5), x_plus = x + kStep * dx, x_minus = x - kStep * dx;
  const auto [output, tangent] = jvp(f, x, dx);
  return equal(output, f(x)) && tangent.sizes() == output.sizes() &&
         allclose(tangent, (f(x_plus) - f(x_minus)) / (2 * kStep), 1e-6, 1e-8);
}

#define CHECK_DERIVATIVE(...) \
  CHECK(matches_finite_differences([&]([[maybe_unused]] const auto& x) { return __VA_ARGS__; }))

}  // namespace

TEST_CASE("jvp through pointwise ops") {
  const Tensor row = make_test_input({4}, 2);
  CHECK_DERIVATIVE(sigmoid(x) * tanh(x * row) + 2 / (x.exp() + 1) - x);
  CHECK_DERIVATIVE(where(x > 0, sqrt(x), special::ndtr(x)) + floor(x) * x);
  CHECK_DERIVATIVE(abs(polar(x, x * x) + 1) + prelu(x, x[0]));
  CHECK_DERIVATIVE(glu(x));
  CHECK_DERIVATIVE(row * 2);

  const auto [half_output, tangent] =
      jvp([](const auto& x) { return square(x.to(kBFloat16)); }, full({2}, 3.F), ones({2}));
  CHECK(get_values(tangent.to(kFloat32)) == Floats{6, 6});
  STATIC_CHECK(kHasType<BFloat16, decltype(half_output)>);
}

TEST_CASE("the fused primal and tangent are correct in any layout") {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Sizes sizes = random.draw_shape(30000), other = random.draw_broadcastable_shape(sizes);
    const Tensor a = random.draw_strided<float>(sizes), da = random.draw_strided<float>(sizes),
                 b = random.draw_strided<float>(other), db = random.draw_strided<float>(other);
    const auto [primal, tangent] = unpack_dual(make_dual(b, db) * make_dual(a, da));
    REQUIRE((get_values(primal) == get_values(b * a) && get_values(tangent) == get_values(db * a + da * b)));
  }
}

TEST_CASE("jvp through views and copies") {
  CHECK_DERIVATIVE(x.t().slice(0, 1) * x[1].slice(0, 1).unsqueeze(1));
  CHECK_DERIVATIVE(sin(x).permute({1, 0}).reshape({2, 6}).flip({0}).roll({1}, {1}));
  CHECK_DERIVATIVE(cat({x.unbind()[2], x.diagonal(), x.index({indexing::Ellipsis, 1})}));
  CHECK_DERIVATIVE(x.as_strided({2, 2}, {1, 3}, 2).expand({3, 2, 2}));
  CHECK_DERIVATIVE(x.index_select(1, tensor::tensor({3, 3, 0})));
  CHECK_ERROR(make_dual(ones({4}).slice(0, 1), ones({3})).as_strided({2}, {1}, 0), "within the bounds");
}

TEST_CASE("jvp through reductions") {
  CHECK_DERIVATIVE(sum(x * x) + mean(exp(x), {0}, true));
  CHECK_DERIVATIVE(x.var(1) * tensor::std(x, {0, 1}, 0) + x.logsumexp(1) + x.amax(1) + nanmean(x));
  CHECK_DERIVATIVE(norm(x) + norm(x, 3, 0) + x.norm(INFINITY, 0) + prod(x, 0));
  CHECK_DERIVATIVE(softmax(x, 1) + log_softmax(x, 0) + cumsum(x, 1) * cumprod(x, 0));
  const Tensor with_zeros = tensor::tensor({{2., 0., 3.}, {0., 5., 0.}});
  CHECK(matches_finite_differences([](const auto& x) { return cumprod(x, 1) + prod(x, 1, true); }, with_zeros));
}

TEST_CASE("jvp through products") {
  const Tensor w = make_test_input({4, 2}, 3);
  CHECK_DERIVATIVE(matmul(sin(x), w) * dot(x[0], x[1]));
  CHECK_DERIVATIVE(addmm(x[0], x.t(), x, 2, 3) + outer(x[0], mv(x.t(), x.t()[0])));
  CHECK_DERIVATIVE(einsum("ij,kj,k->i", x, x, x.t()[1]) + linear(x[0], x, x.t()[2]));
}

TEST_CASE("dual tensors have the aliasing and assignment semantics of tensors") {
  Tensor x = arange(4.F), dx = ones({4});
  Dual d = make_dual(x, dx);
  CHECK((unpack_dual(d).primal.is_alias_of(x) && unpack_dual(d).tangent.is_alias_of(dx)));
  d *= d;
  d.slice(0, 0, 2) = d.slice(0, 2) + 1;
  d[3] = 7;
  CHECK(get_values(x) == Floats{5, 10, 4, 7});
  CHECK(get_values(dx) == Floats{4, 6, 4, 0});
  d = d * detach(d);
  CHECK(get_values(unpack_dual(d).tangent) == Floats{20, 60, 16, 0});
  CHECK(get_values(x) == Floats{5, 10, 4, 7});
  CHECK(!unpack_dual(make_dual(x, x)).tangent.is_alias_of(x));
  CHECK_ERROR(make_dual(x, ones({3})), "the shape of primal, [4], got [3]");

  const auto lazy = sin(d);
  const auto before = unpack_dual(lazy);
  d += 1;
  CHECK((equal(unpack_dual(lazy).primal, before.primal) && equal(unpack_dual(lazy).tangent, before.tangent)));
  const auto nested = [&](const auto& outer) {
    return jvp([&](const auto& inner) { return inner * outer; }, x, dx).tangent;
  };
  CHECK_ERROR(jvp(nested, x, dx), "inside the function of another jvp");
}

TEST_CASE("view_inverse supports views of dual tensors") {
  const Tensor x = arange(4.F), dx = ones({4}), update = full({2}, 9.F);
  const Dual d = make_dual(x, dx);
  const auto [primal, tangent] = unpack_dual(view_inverse(d, d.slice(0, 2), make_dual(update, update * 2)));
  CHECK(get_values(primal) == Floats{0, 1, 9, 9});
  CHECK(get_values(tangent) == Floats{1, 1, 18, 18});
  CHECK(get_values(view_inverse(x, d, d * 2)) == Floats{0, 2, 4, 6});
  const auto parts = unpack_dual(view_inverse(d, unpack_dual(d).tangent.slice(0, 0, 2), update));
  CHECK(get_values(parts.primal) == get_values(x));
  CHECK(get_values(parts.tangent) == Floats{9, 9, 1, 1});
}

TEST_CASE("an expression with more dual operands than one kernel accepts") {
  const auto add_four_times = [](const auto& x) { return (x + x) + (x + x); };
  const auto [output, tangent] =
      jvp([&](const auto& x) { return add_four_times(add_four_times(x + x)); }, ones({2}), full({2}, 2.F));
  CHECK(get_values(output) == Floats{32, 32});
  CHECK(get_values(tangent) == Floats{64, 64});
}

TEST_CASE("vjp sums over broadcast dimensions") {
  const Tensor a = make_test_input({3, 4}, 0), b = make_test_input({4}, 1), c = make_test_input({3, 1}, 2),
               g = make_test_input({3, 4}, 3);
  const auto [output, pullback] =
      vjp([](auto p, auto q, auto r, auto /*unused*/) { return sin(p * q) * r + q; }, a, b, c, a);
  const auto [da, db, dc, unused] = pullback(g);
  CHECK(equal(output, sin(a * b) * c + b));
  CHECK(allclose(da, g * c * cos(a * b) * b, 1e-14, 0));
  CHECK((db.sizes() == b.sizes() && allclose(db, sum(g * (c * cos(a * b) * a + 1), 0), 1e-13, 0)));
  CHECK((dc.sizes() == c.sizes() && allclose(dc, sum(g * sin(a * b), 1, true), 1e-13, 0)));
  CHECK(equal(unused, zeros_like(a)));
  CHECK_ERROR(pullback(b), "the shape of the output, [3, 4], got [4]");
  a += 1;
  CHECK(equal(std::get<0>(pullback(g)), da));
}
