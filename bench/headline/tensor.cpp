#include <tensor/tensor.hpp>

#include "headline/operands.hpp"
#include "headline/statements.hpp"

using namespace tensor;

namespace {

using bench::Floats, bench::load_operand, bench::serve_result;

Floats load_grid(bench::BenchmarkContext& context) {
  return load_operand(context, empty({context.n, context.n}, bench::kReal));
}

auto normal_cdf(const auto& x) { return 0.5_r * (1 + erf(x * kSqrtHalf)); }

}  // namespace

void headline::triad(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros_like(a);
  context.add_variant("plain", [&] { y = a * b + c; });
  serve_result(context, y);
}

void headline::select(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros_like(a);
  context.add_variant("plain", [&] { y = where(a > b, a - b, c * 0.5_r); });
  serve_result(context, y);
}

void headline::gate(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), b = load_grid(context), c = load_grid(context), y = zeros_like(a);
  context.add_variant("plain", [&] { y = sigmoid(a) * tanh(b) + c; });
  serve_result(context, y);
}

void headline::option(bench::BenchmarkContext& context) {
  Tensor spot = load_grid(context), strike = load_grid(context), years = load_grid(context), y = zeros_like(spot);
  const auto spread = [&] { return kVolatility * sqrt(years); };
  const auto d1 = [&](const auto& s) { return (log(spot / strike) + kDrift * years) / s; };
  const auto price = [&](const auto& d, const auto& s) {
    y = spot * normal_cdf(d) - strike * exp(-kRate * years) * normal_cdf(d - s);
  };
  context.add_variant("lazy", [&] { price(d1(spread()), spread()); });
  EXTRA_VARIANT(Tensor s = zeros_like(spot), d = zeros_like(spot));
  EXTRA_VARIANT(context.add_variant("stored-d1", [&] { price(d = d1(spread()), spread()); }));
  EXTRA_VARIANT(context.add_variant("stored", [&] {
    s = spread();
    price(d = d1(s), s);
  }));
  serve_result(context, y);
}

void headline::haversine(bench::BenchmarkContext& context) {
  Tensor lat1 = load_grid(context), lon1 = load_grid(context), lat2 = load_grid(context), lon2 = load_grid(context),
         y = zeros_like(lat1);
  context.add_variant("plain", [&] {
    y = kEarthDiameter *
        asin(sqrt(square(sin((lat2 - lat1) * 0.5_r)) + cos(lat1) * cos(lat2) * square(sin((lon2 - lon1) * 0.5_r))));
  });
  serve_result(context, y);
}

void headline::broadcast(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), row = load_operand(context, empty({context.n}, bench::kReal)),
         column = load_operand(context, empty({context.n, 1}, bench::kReal));
  Tensor y = zeros_like(a);
  context.add_variant("plain", [&] { y = relu(a * row - column); });
  serve_result(context, y);
}

void headline::transposed(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), b = load_grid(context), y = zeros_like(a);
  context.add_variant("plain", [&] { y = a + b.t(); });
  serve_result(context, y);
}

void headline::narrow(bench::BenchmarkContext& context) {
  Tensor p = load_operand(context, empty({context.n * context.n / 3, 3}, bench::kReal));
  Tensor q = load_operand(context, empty({3}, bench::kReal)), r = load_operand(context, empty({3}, bench::kReal)),
         y = zeros_like(p);
  context.add_variant("plain", [&] { y = (p - q) * r; });
  serve_result(context, y);
}

void headline::stencil(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), y = zeros_like(a);
  const auto inner = [m = context.n - 2](Floats& x, int i, int j) { return x.slice(0, i, i + m).slice(1, j, j + m); };
  context.add_variant("plain", [&] {
    inner(y, 1, 1) = 0.2_r * (inner(a, 1, 1) + inner(a, 0, 1) + inner(a, 2, 1) + inner(a, 1, 0) + inner(a, 1, 2));
  });
  serve_result(context, y);
}

void headline::distance(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), b = load_grid(context);
  Floats y = new_zeros(a, {});
  context.add_variant("plain", [&] { y = sum(square(a - b)); });
  serve_result(context, y);
}

void headline::columns(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), b = load_grid(context), y = new_zeros(a, {context.n});
  context.add_variant("plain", [&] { y = sum(a * b, 0); });
  serve_result(context, y);
}

void headline::softmax(bench::BenchmarkContext& context) {
  Tensor a = load_grid(context), y = zeros_like(a);
  context.add_variant("plain", [&] { y = tensor::softmax(a, 1); });
  serve_result(context, y);
}
