#include <xtensor/containers/xfixed.hpp>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/core/xnoalias.hpp>
#include <xtensor/misc/xmanipulation.hpp>
#include <xtensor/views/xview.hpp>

#include "headline/statements.hpp"

namespace {

using Grid = xt::xtensor<Real, 2>;
using Vector = xt::xtensor<Real, 1>;
using xt::noalias;
constexpr auto kImmediate = xt::evaluation_strategy::immediate;

template <class Array>
Array load_operand(bench::BenchmarkContext& context, Array x) {
  context.read_operand(x.data(), std::ssize(x));
  return x;
}

Grid zeros(const bench::BenchmarkContext& context) { return xt::zeros<Real>({context.n, context.n}); }

Grid load_grid(bench::BenchmarkContext& context) { return load_operand(context, zeros(context)); }

void serve_result(bench::BenchmarkContext& context, const auto& y) {
  context.serve_reals([&] { return y.data(); }, std::ssize(y));
}

template <class X>
auto normal_cdf(X&& x) {
  return 0.5_r * (1.0_r + xt::erf(std::forward<X>(x) * Real{kSqrtHalf}));
}

}  // namespace

void headline::triad(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros(context);
  context.add_variant("plain", [&] { noalias(y) = a * b + c; });
  serve_result(context, y);
}

void headline::select(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros(context);
  context.add_variant("plain", [&] { noalias(y) = xt::where(a > b, a - b, c * 0.5_r); });
  serve_result(context, y);
}

void headline::gate(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros(context);
  context.add_variant("plain", [&] { noalias(y) = xt::tanh(b) / (1.0_r + xt::exp(-a)) + c; });
  serve_result(context, y);
}

void headline::option(bench::BenchmarkContext& context) {
  Grid spot = load_grid(context), strike = load_grid(context), years = load_grid(context), y = zeros(context);
  const auto spread = [&] { return kVolatility * xt::sqrt(years); };
  const auto d1 = [&](const auto& s) { return (xt::log(spot / strike) + kDrift * years) / s; };
  const auto price = [&](const auto& d, const auto& s) {
    noalias(y) = spot * normal_cdf(d) - strike * xt::exp(-kRate * years) * normal_cdf(d - s);
  };
  context.add_variant("lazy", [&] { price(d1(spread()), spread()); });
  EXTRA_VARIANT(Grid s = zeros(context), d = zeros(context));
  EXTRA_VARIANT(context.add_variant("stored-d1", [&] { price(noalias(d) = d1(spread()), spread()); }));
  EXTRA_VARIANT(context.add_variant("stored", [&] {
    noalias(s) = spread();
    price(noalias(d) = d1(s), s);
  }));
  serve_result(context, y);
}

void headline::haversine(bench::BenchmarkContext& context) {
  Grid lat1 = load_grid(context), lon1 = load_grid(context), lat2 = load_grid(context), lon2 = load_grid(context),
       y = zeros(context);
  const auto h = [&] {
    return xt::square(xt::sin((lat2 - lat1) * 0.5_r)) +
           xt::cos(lat1) * xt::cos(lat2) * xt::square(xt::sin((lon2 - lon1) * 0.5_r));
  };
  context.add_variant("lazy", [&] { noalias(y) = kEarthDiameter * xt::asin(xt::sqrt(h())); });
  EXTRA_VARIANT(context.add_variant("stored", [&] {
    noalias(y) = h();
    noalias(y) = kEarthDiameter * xt::asin(xt::sqrt(y));
  }));
  serve_result(context, y);
}

void headline::broadcast(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), y = zeros(context);
  const auto row = load_operand<Vector>(context, xt::zeros<Real>({context.n}));
  const auto column = load_operand<Grid>(context, xt::zeros<Real>({context.n, std::int64_t{1}}));
  context.add_variant("plain", [&] { noalias(y) = xt::maximum(a * row - column, 0.0_r); });
  EXTRA_VARIANT(context.add_variant("row-loop", [&] {
    for (std::int64_t i = 0; i < context.n; ++i) {
      noalias(xt::row(y, i)) = xt::maximum(xt::row(a, i) * row - column(i, 0), 0.0_r);
    }
  }));
  serve_result(context, y);
}

void headline::transposed(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context), y = zeros(context);
  context.add_variant("plain", [&] { noalias(y) = a + xt::transpose(b); });
  serve_result(context, y);
}

void headline::narrow(bench::BenchmarkContext& context) {
  using Point = xt::xtensor_fixed<Real, xt::xshape<3>>;
  const auto p = load_operand<Grid>(context, xt::zeros<Real>({context.n * context.n / 3, std::int64_t{3}}));
  const auto q = load_operand(context, Point()), r = load_operand(context, Point());
  Grid y = xt::zeros_like(p);
  context.add_variant("plain", [&] { noalias(y) = (p - q) * r; });
  serve_result(context, y);
}

void headline::stencil(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), y = zeros(context);
  const auto inner = [m = context.n - 2](Grid& x, std::int64_t i, std::int64_t j) {
    return xt::view(x, xt::range(i, i + m), xt::range(j, j + m));
  };
  context.add_variant("plain", [&] {
    noalias(inner(y, 1, 1)) =
        0.2_r * (inner(a, 1, 1) + inner(a, 0, 1) + inner(a, 2, 1) + inner(a, 1, 0) + inner(a, 1, 2));
  });
  serve_result(context, y);
}

void headline::distance(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context);
  Real y = 0;
  // xtensor sums sequentially, which in float has a relative error of several percent at the largest size.
  context.add_variant("lazy", [&] { y = static_cast<Real>(xt::sum<double>(xt::square(a - b))()); });
  EXTRA_VARIANT(Grid squares = zeros(context));
  EXTRA_VARIANT(context.add_variant("stored", [&] {
    noalias(squares) = xt::square(a - b);
    y = static_cast<Real>(xt::sum<double>(squares, kImmediate)());
  }));
  context.serve_reals([&] { return &y; }, 1);
}

void headline::columns(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context);
  Vector y = xt::zeros<Real>({context.n});
  context.add_variant("immediate", [&] { y = xt::sum(a * b, {0}, kImmediate); });
  EXTRA_VARIANT(context.add_variant("row-loop", [&] {
    y.fill(0);
    for (std::int64_t i = 0; i < context.n; ++i) noalias(y) += xt::row(a, i) * xt::row(b, i);
  }));
  serve_result(context, y);
}

void headline::softmax(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), y = zeros(context);
  context.add_variant("immediate", [&] {
    noalias(y) = xt::exp(a - xt::amax(a, {1}, xt::keep_dims | kImmediate));
    noalias(y) /= xt::sum(y, {1}, xt::keep_dims | kImmediate);
  });
  EXTRA_VARIANT(context.add_variant("row-loop", [&] {
    const Vector row_max = xt::amax(a, {1}, kImmediate);
    for (std::int64_t i = 0; i < context.n; ++i) noalias(xt::row(y, i)) = xt::exp(xt::row(a, i) - row_max(i));
    const Vector row_sum = xt::sum(y, {1}, kImmediate);
    for (std::int64_t i = 0; i < context.n; ++i) noalias(xt::row(y, i)) = xt::row(y, i) * (1 / row_sum(i));
  }));
  serve_result(context, y);
}
