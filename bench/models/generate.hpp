#pragma once

#include "../../examples/gpt2.hpp"

/// Generates `count` tokens by greedy decoding, and returns them as floats.
template <class Backend>
gpt2::Floats<Backend> generate(const gpt2::Model<Backend>& model, tensor::Tensor<std::int64_t, Backend> tokens,
                               std::int64_t count) {
  gpt2::Cache cache = model.allocate_cache(tokens.size(0) + count);
  gpt2::Floats<Backend> generated = tensor::empty({count}, tokens.device());
  for (std::int64_t i = 0; i < count; ++i) {
    tokens = argmax(model.logits(model.forward(tokens, cache).slice(0, -1)), 1);
    generated[i] = tokens[0];
  }
  return generated;
}
