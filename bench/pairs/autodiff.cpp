// Statements and their derivatives with respect to every operand. Usage: autodiff plain|jvp|vjp
#include <tensor/autodiff.hpp>

#include "harness/harness.hpp"

using namespace tensor;

namespace {

std::string form;

template <class F>
void run_statement(bench::BenchmarkContext& context, const F& f) {
  const Tensor inputs = empty({3, context.n, context.n});
  for (int i = 0; i < 3; ++i) context.read_operand(inputs[i].data_ptr(), context.n * context.n);
  const Tensor a = inputs[0].clone(), b = inputs[1].clone(), c = inputs[2].clone(), da = b - 1, db = c - 1, dc = a - 1;
  Tensor<float> y;
  if (form == "plain") context.add_variant("plain", [&] { y = f(a, b, c); });
  if (form == "jvp") context.add_variant("jvp", [&] { jvp(f, std::tie(a, b, c), std::tie(da, db, dc)); });
  if constexpr (!MaterializedTensor<decltype(f(a, b, c))>) {
    if (form == "vjp") context.add_variant("vjp", [&] { vjp(f, a, b, c).pullback(da); });
  }
  context.serve_floats([] { return nullptr; }, 0);
}

void dispatch_statement(const std::string& name, bench::BenchmarkContext& context) {
#define STATEMENT(word, ...) \
  if (name == word) run_statement(context, [](const auto& a, const auto& b, const auto& c) { return __VA_ARGS__; })
  STATEMENT("triad", a * b + c);
  STATEMENT("select", where(a > b, a - b, c * 0.5F));
  STATEMENT("gate", sigmoid(a) * tanh(b) + c);
  STATEMENT("normal", exp(-square(a - b) / c) / sqrt(c) + erf(log(a)));
  STATEMENT("angles", asin(square(sin((a - b) * 0.5F)) + cos(a) * cos(c) * 0.25F));
  STATEMENT("distance", sum(square(a - b) * c));
}

}  // namespace

int main(int argc, char** argv) {
  form = argc > 1 ? argv[1] : "plain";
  return bench::run_worker_loop(dispatch_statement);
}
