#include <Eigen/Dense>
#include <unsupported/Eigen/SpecialFunctions>

#include "headline/statements.hpp"

namespace {

using Grid = Eigen::Array<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<Real, 1, Eigen::Dynamic>;
using Column = Eigen::ArrayX<Real>;

template <class Array>
Array load_operand(bench::BenchmarkContext& context, Eigen::Index rows, Eigen::Index columns) {
  Array x;
  x.resize(rows, columns);
  context.read_operand(x.data(), x.size());
  return x;
}

Grid load_grid(bench::BenchmarkContext& context) { return load_operand<Grid>(context, context.n, context.n); }

Grid zeros(const bench::BenchmarkContext& context) { return Grid::Zero(context.n, context.n); }

void serve_result(bench::BenchmarkContext& context, const auto& y) {
  context.serve_reals([&] { return y.data(); }, y.size());
}

auto normal_cdf(const auto& x) { return 0.5_r * (1.0_r + (x * kSqrtHalf).erf()); }

}  // namespace

void headline::triad(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros(context);
  context.add_variant("plain", [&] { y = a * b + c; });
  serve_result(context, y);
}

void headline::select(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros(context);
  context.add_variant("plain", [&] { y = (a > b).select(a - b, c * 0.5_r); });
  serve_result(context, y);
}

void headline::gate(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros(context);
  context.add_variant("logistic", [&] { y = a.logistic() * b.tanh() + c; });
  EXTRA_VARIANT(context.add_variant("exp", [&] { y = b.tanh() / (1.0_r + (-a).exp()) + c; }));
  serve_result(context, y);
}

void headline::option(bench::BenchmarkContext& context) {
  Grid spot = load_grid(context), strike = load_grid(context), years = load_grid(context), y = zeros(context);
  const auto spread = [&] { return kVolatility * years.sqrt(); };
  const auto d1 = [&](const auto& s) { return ((spot / strike).log() + kDrift * years) / s; };
  const auto price = [&](const auto& d, const auto& s) {
    y = spot * normal_cdf(d) - strike * (-kRate * years).exp() * normal_cdf(d - s);
  };
  context.add_variant("lazy", [&] { price(d1(spread()), spread()); });
  EXTRA_VARIANT(Grid s = zeros(context), d = zeros(context));
  EXTRA_VARIANT(context.add_variant("stored-d1", [&] { price(d = d1(spread()), spread()); }));
  EXTRA_VARIANT(context.add_variant("stored", [&] {
    s = spread();
    price(d = d1(s), s);
  }));
  serve_result(context, y);
}

void headline::haversine(bench::BenchmarkContext& context) {
  Grid lat1 = load_grid(context), lon1 = load_grid(context), lat2 = load_grid(context), lon2 = load_grid(context),
       y = zeros(context);
  const auto h = [&] {
    return ((lat2 - lat1) * 0.5_r).sin().square() + lat1.cos() * lat2.cos() * ((lon2 - lon1) * 0.5_r).sin().square();
  };
  context.add_variant("lazy", [&] { y = kEarthDiameter * h().sqrt().asin(); });
  EXTRA_VARIANT(context.add_variant("stored", [&] {
    y = h();
    y = kEarthDiameter * y.sqrt().asin();
  }));
  serve_result(context, y);
}

void headline::broadcast(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), y = zeros(context);
  const auto row = load_operand<Row>(context, 1, context.n);
  const auto column = load_operand<Column>(context, context.n, 1);
  context.add_variant("rowwise", [&] { y = ((a.rowwise() * row).colwise() - column).max(0.0_r); });
  EXTRA_VARIANT(context.add_variant("row-loop", [&] {
    for (Eigen::Index i = 0; i < a.rows(); ++i) y.row(i) = (a.row(i) * row - column(i)).max(0.0_r);
  }));
  serve_result(context, y);
}

void headline::transposed(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context), y = zeros(context);
  context.add_variant("plain", [&] { y = a + b.transpose(); });
  serve_result(context, y);
}

void headline::narrow(bench::BenchmarkContext& context) {
  using Points = Eigen::Array<Real, Eigen::Dynamic, 3, Eigen::RowMajor>;
  using Point = Eigen::Array<Real, 1, 3>;
  const auto p = load_operand<Points>(context, context.n * context.n / 3, 3);
  const auto q = load_operand<Point>(context, 1, 3), r = load_operand<Point>(context, 1, 3);
  Points y = Points::Zero(p.rows(), 3);
  context.add_variant("rowwise", [&] { y = (p.rowwise() - q).rowwise() * r; });
  EXTRA_VARIANT(context.add_variant("row-loop", [&] {
    for (Eigen::Index i = 0; i < p.rows(); ++i) y.row(i) = (p.row(i) - q) * r;
  }));
  serve_result(context, y);
}

void headline::stencil(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), y = zeros(context);
  const auto inner = [m = context.n - 2](Grid& x, int i, int j) { return x.block(i, j, m, m); };
  context.add_variant("plain", [&] {
    inner(y, 1, 1) = 0.2_r * (inner(a, 1, 1) + inner(a, 0, 1) + inner(a, 2, 1) + inner(a, 1, 0) + inner(a, 1, 2));
  });
  serve_result(context, y);
}

void headline::distance(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context);
  Real y = 0;
  context.add_variant("plain", [&] { y = (a - b).square().sum(); });
  context.serve_reals([&] { return &y; }, 1);
}

void headline::columns(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), b = load_grid(context);
  Row y = Row::Zero(context.n);
  context.add_variant("colwise", [&] { y = (a * b).colwise().sum(); });
  EXTRA_VARIANT(context.add_variant("row-loop", [&] {
    y.setZero();
    for (Eigen::Index i = 0; i < a.rows(); ++i) y += a.row(i) * b.row(i);
  }));
  serve_result(context, y);
}

void headline::softmax(bench::BenchmarkContext& context) {
  Grid a = load_grid(context), y = zeros(context);
  Column per_row = Column::Zero(context.n);
  context.add_variant("rowwise", [&] {
    per_row = a.rowwise().maxCoeff();
    y = (a.colwise() - per_row).exp();
    per_row = y.rowwise().sum().inverse();
    y.colwise() *= per_row;
  });
  EXTRA_VARIANT(context.add_variant("row-loop", [&] {
    for (Eigen::Index i = 0; i < a.rows(); ++i) {
      y.row(i) = (a.row(i) - a.row(i).maxCoeff()).exp();
      y.row(i) *= 1 / y.row(i).sum();
    }
  }));
  serve_result(context, y);
}
