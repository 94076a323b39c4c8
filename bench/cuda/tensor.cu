// The GPU benchmarks other than the twelve headline statements: sorting, GPT-2 and a memcpy baseline.
#include <stdexcept>
#include <string>
#include <tensor/cuda.hpp>
#include <vector>

#include "headline/operands.hpp"
#include "headline/statements.hpp"
#include "models/generate.hpp"

using namespace tensor;
using bench::Floats, bench::load_operand, bench::BenchmarkContext;

namespace {

constexpr std::int64_t kWidth = 768, kVocabulary = 50257;

/// Synthetic weights for the smallest GPT-2, each a prefix of `pool`, so that no download is needed.
struct SyntheticWeights {
  Floats pool;

  static bool contains(const std::string& name) { return name.starts_with("h.") && std::stoi(name.substr(2)) < 12; }

  Floats get(const std::string& name) const {
    const auto name_contains = [&](const char* part) { return name.find(part) != std::string::npos; };
    const std::int64_t outputs = kWidth * (name_contains("c_attn") ? 3 : name_contains("c_fc") ? 4 : 1);
    const std::int64_t inputs = name_contains("wte")   ? kVocabulary
                                : name_contains("wpe") ? 1024
                                                       : kWidth * (name_contains("mlp.c_proj") ? 4 : 1);
    if (name_contains("ln_") && name_contains("weight")) return pool.narrow(0, 0, outputs).clone();
    const Floats centered = (pool.narrow(0, 0, name_contains("bias") ? outputs : inputs * outputs) - 1) / 16;
    return name_contains("bias") ? centered : centered.view({inputs, outputs});
  }
};

template <class Compute>
void benchmark_compute(BenchmarkContext& context, const Compute& compute) {
  Floats y = compute();
  context.add_variant("plain", [&] { y = compute(); });
  bench::serve_result(context, y);
}

void benchmark_copy(BenchmarkContext& context) {
  const Floats a = load_operand(context, empty({context.n, context.n})), y = a.clone();
  context.add_variant("memcpy", [&] {
    if (cudaMemcpyAsync(y.data_ptr(), a.data_ptr(), a.numel() * sizeof(float), cudaMemcpyDeviceToDevice,
                        cudaStreamLegacy) != cudaSuccess)
      throw std::runtime_error("cudaMemcpyAsync failed");
  });
  bench::serve_result(context, y);
}

template <bool ByRow>
void benchmark_sort(BenchmarkContext& context) {
  const Floats a = load_operand(context, empty({context.n, context.n})).view({ByRow ? context.n : 1, -1});
  benchmark_compute(context, [&] { return tensor::sort(a).values; });
}

template <bool Generates>
void benchmark_gpt2(BenchmarkContext& context) {
  const gpt2::Model<Cuda> model(SyntheticWeights{load_operand(context, empty({kVocabulary * kWidth}))});
  const auto tokens = clone((load_operand(context, empty({Generates ? 16 : context.n})) * 10000).to(kInt64));
  benchmark_compute(context, [&] {
    gpt2::Cache<Cuda> kv_cache;
    return Generates ? generate(model, tokens, context.n) : model.logits(model.forward(tokens, kv_cache));
  });
}

}  // namespace

int main() {
  bench::wait_for_device = [] { tensor::cuda::synchronize(); };
  std::vector<bench::Statement> statements{{"copy", benchmark_copy},
                                           {"sort", benchmark_sort<false>},
                                           {"sort-rows", benchmark_sort<true>},
                                           {"logits", benchmark_gpt2<false>},
                                           {"generate", benchmark_gpt2<true>}};
  statements.insert(statements.end(), std::begin(headline::kStatements), std::end(headline::kStatements));
  return bench::run_worker_loop(statements);
}
