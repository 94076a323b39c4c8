// GPT-2, from weights with Hugging Face's names. All sizes are inferred from their shapes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tensor/io/safetensors.hpp>
#include <tensor/quantized.hpp>
#include <tuple>
#include <vector>

namespace gpt2 {

using namespace tensor;
template <class Backend>
using Floats = Tensor<float, Backend>;
using Tokens = Tensor<std::int64_t>;

inline constexpr std::int64_t kHeadSize = 64;

template <class Backend>
struct Affine {
  Floats<Backend> weight, bias;

  Affine(const auto& file, const std::string& name)
      : weight(file.get(name + ".weight").to(Backend())), bias(file.get(name + ".bias").to(Backend())) {}
};

template <class Backend>
struct LayerNorm : Affine<Backend> {
  using Affine<Backend>::Affine, Affine<Backend>::weight, Affine<Backend>::bias;
  Floats<Backend> operator()(const Floats<Backend>& x) const { return layer_norm(x, weight.sizes(), weight, bias); }
};

/// Int8 runs only on the CPU.
enum class Weights : std::uint8_t { Float32, Int8 };

template <class Backend>
class Linear {
 public:
  /// `weight` is {out, in}.
  Linear(const Floats<Backend>& weight, const std::optional<Floats<Backend>>& bias, Weights kind) : bias_(bias) {
    if constexpr (!Floats<Backend>::is_cuda()) {
      if (kind == Weights::Int8) packed_ = quantized::pack_weight(weight, {}, kQInt8);
    }
    if (!packed_) weight_ = weight;
  }
  /// GPT-2 stores its weights as {in, out}.
  Linear(const Affine<Backend>& stored, Weights kind) : Linear(stored.weight.t(), stored.bias, kind) {}

  Floats<Backend> operator()(const Floats<Backend>& x) const {
    if constexpr (!Floats<Backend>::is_cuda()) {
      if (packed_) return forward_int8(x);
    }
    return bias_ ? linear(x, weight_, *bias_) : linear(x, weight_);
  }

 private:
  /// A few of GPT-2's activations are hundreds of times larger than the others, which a shared scale would round to 0.
  /// So the outliers are clamped, and their excess is quantized in a separate row.
  Floats<Backend> forward_int8(const Floats<Backend>& x) const {
    const Tensor limit = 8 * mean(abs(x), -1, true);
    const auto clamped = clamp(x, -limit, limit);
    const Tensor products =
        quantized::linear_dynamic(stack(std::tuple(clamped, x - clamped)), *packed_, false, quantized::Range::PerRow);
    return bias_ ? add_(products[0], products[1] + *bias_) : add_(products[0], products[1]);
  }

  Floats<Backend> weight_;
  std::optional<Floats<Backend>> bias_;
  std::optional<quantized::PackedWeight<>> packed_;
};

/// The key-value cache, with shape {block, 2, head, position, kHeadSize}. Empty `entries` disable caching.
template <class Backend = Cpu>
struct Cache {
  Floats<Backend> entries;
  std::int64_t length = 0;
};

template <class Backend>
struct Block {
  LayerNorm<Backend> ln_1, ln_2;
  Linear<Backend> c_attn, c_proj, c_fc, mlp_proj;

  Block(const auto& file, const std::string& name, Weights kind)
      : ln_1(file, name + "ln_1"),
        ln_2(file, name + "ln_2"),
        c_attn({file, name + "attn.c_attn"}, kind),
        c_proj({file, name + "attn.c_proj"}, kind),
        c_fc({file, name + "mlp.c_fc"}, kind),
        mlp_proj({file, name + "mlp.c_proj"}, kind) {}

  /// Updates `x`, whose first row is position `past_length`. Unless `kv_cache` is empty, the new keys and values are
  /// stored in it.
  void forward(Floats<Backend>& x, const Floats<Backend>& kv_cache, std::int64_t past_length) const {
    const std::int64_t count = x.size(0);
    const Tensor qkv = c_attn(ln_1(x)).view({count, 3, -1, kHeadSize}).permute({1, 2, 0, 3});
    Tensor kv = qkv.slice(0, 1);
    if (kv_cache.numel() != 0) {
      kv_cache.narrow(2, past_length, count) = kv;
      kv = kv_cache.narrow(2, 0, past_length + count);
    }
    std::optional<Tensor<bool, Backend>> causal_mask;
    if (past_length > 0 && count > 1)
      causal_mask =
          arange(past_length + count, x.device()) <= arange(past_length, past_length + count, x.device()).unsqueeze(1);
    x += c_proj(scaled_dot_product_attention(qkv[0], kv[0], kv[1], causal_mask, 0, past_length == 0)
                    .transpose(0, 1)
                    .flatten(1));
    Tensor hidden = c_fc(ln_2(x));
    x += mlp_proj(gelu_out(hidden, hidden, Approximate::Tanh));
  }
};

/// `file` is a SafetensorsFile, or any object with the same `contains` and `get` methods.
template <class Backend = Cpu>
class Model {
 public:
  explicit Model(const auto& file, Weights kind = Weights::Float32)
      : Model(file, kind, file.contains("transformer.wte.weight") ? "transformer." : "") {}

  std::int64_t get_vocabulary_size() const { return wte_.size(0); }
  std::int64_t get_max_length() const { return wpe_.size(0); }
  Cache<Backend> allocate_cache(std::int64_t length) const {
    return {tensor::empty({blocks_.size(), 2, wte_.size(1) / kHeadSize, length, kHeadSize}, wte_.device())};
  }

  /// Returns the final hidden state of each of `tokens`, which continue the sequence in `cache`.
  Floats<Backend> forward(const Tensor<std::int64_t, Backend>& tokens, Cache<Backend>& cache) const {
    Tensor x = embedding(tokens, wte_) + wpe_.narrow(0, cache.length, tokens.size(0));
    for (std::size_t i = 0; i < blocks_.size(); ++i)
      blocks_[i].forward(x, cache.entries.numel() != 0 ? cache.entries[i] : cache.entries, cache.length);
    cache.length += tokens.size(0);
    return ln_f_(x);
  }

  Floats<Backend> logits(const Floats<Backend>& hidden) const { return lm_head_(hidden); }

 private:
  Model(const auto& file, Weights kind, const std::string& prefix)
      : wte_(file.get(prefix + "wte.weight").to(Backend())),
        wpe_(file.get(prefix + "wpe.weight").to(Backend())),
        lm_head_(file.contains("lm_head.weight") ? file.get("lm_head.weight").to(Backend()) : wte_, {}, kind),
        ln_f_(file, prefix + "ln_f") {
    const auto get_block_prefix = [&] { return prefix + "h." + std::to_string(blocks_.size()) + "."; };
    while (blocks_.empty() || file.contains(get_block_prefix() + "ln_1.weight"))
      blocks_.emplace_back(file, get_block_prefix(), kind);
  }

  Floats<Backend> wte_, wpe_;
  Linear<Backend> lm_head_;
  LayerNorm<Backend> ln_f_;
  std::vector<Block<Backend>> blocks_;
};

}  // namespace gpt2
