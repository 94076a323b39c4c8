// The example models, on small random weights. `./dev check-all models` compares the published ones with PyTorch.
#include <unistd.h>

#include <filesystem>

#include "../../examples/gpt2.hpp"
#include "../../examples/resnet.hpp"
#include "support/tensors.hpp"

using namespace tensor;

namespace {

struct Weights : std::map<std::string, Tensor<float>> {
  Generator generator{1};

  void add(const std::string& name, const Shape& sizes) { emplace(name, rand(sizes, generator) * 0.25 - 0.1); }
  void add_affine(const std::string& name, const Shape& sizes) {
    add(name + ".weight", sizes), add(name + ".bias", {sizes.back()});
  }

  SafetensorsFile save_and_load() const {
    const auto path = std::filesystem::temp_directory_path() / ("tensor-model-" + std::to_string(getpid()));
    save_safetensors(path, static_cast<const map&>(*this));
    SafetensorsFile file = load_safetensors(path);
    std::filesystem::remove(path);
    return file;
  }
};

}  // namespace

TEST_CASE("GPT-2 logits match with and without the key-value cache, and approximately in int8") {
  Weights weights;
  weights.add("wte.weight", {50, 128}), weights.add("wpe.weight", {20, 128}), weights.add_affine("ln_f", {128});
  for (const std::string block : {"h.0.", "h.1."}) {
    weights.add_affine(block + "ln_1", {128}), weights.add_affine(block + "ln_2", {128});
    weights.add_affine(block + "attn.c_attn", {128, 384}), weights.add_affine(block + "attn.c_proj", {128, 128});
    weights.add_affine(block + "mlp.c_fc", {128, 200}), weights.add_affine(block + "mlp.c_proj", {200, 128});
  }
  const gpt2::Model model(weights.save_and_load());
  const Tensor tokens = randint(50, {20}, weights.generator);
  gpt2::Cache<> empty_cache, cache = model.allocate_cache(20);
  std::vector<Tensor<float>> hidden_states;
  for (const gpt2::Tokens& chunk : split_with_sizes(tokens, {7, 1, 11, 1}))
    hidden_states.push_back(model.forward(chunk, cache));
  CHECK(allclose(model.logits(cat(hidden_states)), model.logits(model.forward(tokens, empty_cache)), 0, 1e-5));

  const gpt2::Model int8_model(weights.save_and_load(), gpt2::Weights::Int8);
  empty_cache = {};
  const Tensor float_logits = model.logits(cat(hidden_states)),
               int8_logits = int8_model.logits(int8_model.forward(tokens, empty_cache));
  CHECK(!equal(int8_logits, float_logits));
  CHECK(dist(int8_logits, float_logits).item() < 0.03 * norm(float_logits).item());
}

TEST_CASE("ResNet's ConvNorm folds batch_norm into the convolution") {
  Weights weights;
  weights.add("conv.weight", {20, 3, 3, 3}), weights.add_affine("bn", {20}), weights.add("bn.running_mean", {20});
  weights["bn.running_var"] = rand({20}, weights.generator) + 0.5;
  const Tensor x = randn({2, 3, 9, 8}, weights.generator);
  const Tensor expected = batch_norm(conv2d(x, weights["conv.weight"], {}, 2, 1), weights["bn.running_mean"],
                                     weights["bn.running_var"], weights["bn.weight"], weights["bn.bias"]);
  CHECK(allclose(resnet::ConvNorm(weights.save_and_load(), "conv", "bn", 2)(x), expected, 0, 1e-6));
}
