// Runs GPT-2 on tokens of shape {length} or {batch, length}, and writes the logits of every position. With --generate
// it continues by greedy decoding, prints the new tokens, and writes their logits too. --int8 quantizes the linear
// layers.
#include "gpt2.hpp"

#include <charconv>
#include <iostream>
#include <stdexcept>
#include <tensor/io.hpp>

using namespace gpt2;

namespace {

/// Runs `prompt` and returns `new_token_count` generated tokens. Calls `consume_logits` with the logits of a few
/// positions at a time, because the logits of all positions can take 200 MB.
template <class ConsumeLogits>
Tokens run_prompt(const Model<>& model, const Tokens& prompt, std::int64_t new_token_count,
                  const ConsumeLogits& consume_logits) {
  Cache cache = new_token_count > 0 ? model.allocate_cache(prompt.size(0) + new_token_count) : Cache<>();
  Tokens next_token;
  const auto feed = [&](const Tokens& tokens) {
    for (const Tensor<float>& hidden : model.forward(tokens, cache).split(128)) {
      const Tensor logits = model.logits(hidden);
      next_token = argmax(logits[-1]).view({1});
      consume_logits(logits);
    }
  };
  // A full-length cache leaves little memory, so with a cache the prompt is processed in short chunks.
  for (const Tokens& chunk : prompt.split(new_token_count > 0 ? 32 : prompt.size(0))) feed(chunk);
  Tokens generated = tensor::empty({new_token_count}, kInt64);
  for (std::int64_t i = 0; i < new_token_count; ++i) {
    generated(i) = next_token.item();
    feed(next_token);
    std::cerr << "\rgenerated " << i + 1 << " of " << new_token_count << (i + 1 == new_token_count ? "\n" : "")
              << std::flush;
  }
  return generated;
}

void run_files(const std::vector<std::string>& paths, std::int64_t new_token_count, Weights kind) {
  const Tokens tokens = load_npy<std::int64_t>(paths[1]);
  if (tokens.dim() < 1 || tokens.dim() > 2 || tokens.numel() == 0)
    throw std::runtime_error("expected a non-empty 1-D or 2-D array of tokens in '" + paths[1] + "', got " +
                             std::to_string(tokens.dim()) + "-D with " + std::to_string(tokens.numel()) + " elements");
  const Model model(load_safetensors(paths[0]), kind);
  if (new_token_count > model.get_max_length() - tokens.size(-1))
    throw std::runtime_error("the model accepts at most " + std::to_string(model.get_max_length()) + " tokens, got " +
                             std::to_string(tokens.size(-1)) + " in the prompt and " + std::to_string(new_token_count) +
                             " to generate");
  Shape sizes = tokens.sizes();
  sizes[sizes.size() - 1] += new_token_count;
  sizes.push_back(model.get_vocabulary_size());
  NpyWriter file(paths[2], sizes);
  for (const Tokens& prompt : tokens.reshape({-1, tokens.size(-1)}).unbind(0)) {
    const Tokens generated =
        run_prompt(model, prompt, new_token_count, [&](const Tensor<float>& logits) { file.append(logits); });
    for (std::int64_t i = 0; i < new_token_count; ++i)
      std::cout << generated(i) << (i + 1 < new_token_count ? ' ' : '\n');
  }
  file.close();
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> paths;
  std::int64_t new_token_count = 0;
  Weights kind = Weights::Float32;
  for (int i = 1; i < argc; ++i) {
    if (argv[i] == std::string("--int8")) {
      kind = Weights::Int8;
    } else if (argv[i] != std::string("--generate")) {
      paths.emplace_back(argv[i]);
    } else {
      const std::string_view text = ++i < argc ? argv[i] : "";
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), new_token_count);
      if (error != std::errc() || end != text.data() + text.size()) new_token_count = -1;
    }
  }
  if (paths.size() != 3 || new_token_count < 0) {
    std::cerr << "usage: gpt2 model.safetensors tokens.npy logits.npy [--generate N] [--int8]\n";
    return 2;
  }
  run_files(paths, new_token_count, kind);
} catch (const std::exception& error) {
  std::cerr << "gpt2: " << error.what() << '\n';
  return 1;
}
