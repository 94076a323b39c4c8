// The example models, end to end. The arguments are the files of GPT-2 and of a ResNet.
#include "../../examples/resnet.hpp"
#include "harness/harness.hpp"
#include "models/generate.hpp"

using namespace tensor;

namespace {

Tensor<float> load_operand(bench::BenchmarkContext& context, const Shape& sizes) {
  Tensor numbers = tensor::empty(sizes);
  context.read_operand(numbers.data_ptr(), numbers.numel());
  return numbers;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const gpt2::Model gpt2_model(load_safetensors(argv[1]));
  const gpt2::Model gpt2_int8_model(load_safetensors(argv[1]), gpt2::Weights::Int8);
  const resnet::Model resnet_model(load_safetensors(argv[2]));
  return bench::run_worker_loop([&](const std::string& name, bench::BenchmarkContext& context) {
    const Tensor input = load_operand(
        context, name == "resnet" ? Shape{context.n, 3, 224, 224} : Shape(name == "logits" ? context.n : 16));
    const gpt2::Tokens tokens = (input * 10000).to(kInt64);
    Tensor<float> result;
    const auto run = [&](const gpt2::Model<>& model) {
      gpt2::Cache empty_cache;
      result = {};
      result = name == "resnet"   ? resnet_model(input)
               : name == "logits" ? model.logits(model.forward(tokens, empty_cache))
                                  : generate(model, tokens, context.n);
    };
    run(gpt2_model);
    context.add_variant("new", [&] { run(gpt2_model); });
    if (name != "resnet") context.add_variant("int8", [&] { run(gpt2_int8_model); });
    context.serve_floats([&] { return result.data_ptr(); }, result.numel());
  });
}
