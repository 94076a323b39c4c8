// ResNet, from weights with the names of timm and torchvision. The depth and the block type are inferred from them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tensor/io/safetensors.hpp>
#include <tensor/nn.hpp>
#include <vector>

namespace resnet {

using namespace tensor;

/// A convolution with the following batch_norm folded into its weight and bias. In inference, batch_norm only scales
/// and shifts each channel.
struct ConvNorm {
  Tensor<float> weight, bias;
  std::int64_t stride;

  ConvNorm(const SafetensorsFile& file, const std::string& conv, const std::string& norm, std::int64_t conv_stride)
      : stride(conv_stride) {
    const Tensor scale = file.get(norm + ".weight") * rsqrt(file.get(norm + ".running_var") + 1e-5);
    bias = file.get(norm + ".bias") - file.get(norm + ".running_mean") * scale;
    // conv2d is fastest with the output channels innermost.
    weight = (file.get(conv + ".weight").movedim(0, -1) * scale).contiguous().movedim(-1, 0);
  }
  Tensor<float> operator()(const Tensor<float>& x) const {
    return conv2d(x, weight, bias, stride, weight.size(-1) / 2);
  }
};

struct Block {
  std::vector<ConvNorm> main_branch;
  std::optional<ConvNorm> downsample;

  Block(const SafetensorsFile& file, const std::string& name, std::int64_t stride) {
    // The stride applies to the first 3×3 convolution.
    const int count = file.contains(name + "conv3.weight") ? 3 : 2;
    for (int i = 1; i <= count; ++i)
      main_branch.emplace_back(file, name + "conv" + std::to_string(i), name + "bn" + std::to_string(i),
                               i == count - 1 ? stride : 1);
    if (file.contains(name + "downsample.0.weight"))
      downsample.emplace(file, name + "downsample.0", name + "downsample.1", stride);
  }

  Tensor<float> operator()(const Tensor<float>& x) const {
    Tensor y = main_branch.front()(x);
    for (std::size_t i = 1; i < main_branch.size(); ++i) y = main_branch[i](y.relu_());
    return relu_out(y, y + (downsample ? (*downsample)(x) : x));
  }
};

class Model {
 public:
  explicit Model(const SafetensorsFile& file)
      : stem_(file, "conv1", "bn1", 2), fc_weight_(file.get("fc.weight")), fc_bias_(file.get("fc.bias")) {
    for (int layer = 1; layer <= 4; ++layer) {
      const auto name = [&](int i) { return "layer" + std::to_string(layer) + "." + std::to_string(i) + "."; };
      for (int i = 0; i == 0 || file.contains(name(i) + "conv1.weight"); ++i)
        blocks_.emplace_back(file, name(i), layer > 1 && i == 0 ? 2 : 1);
    }
  }

  /// Returns the logits of `images`, which are normalized and have shape {batch, 3, height, width}.
  Tensor<float> operator()(const Tensor<float>& images) const {
    Tensor x = max_pool2d(stem_(images.contiguous(MemoryFormat::ChannelsLast)), 3, 2, 1).relu_();
    for (const Block& block : blocks_) x = block(x);
    return linear(adaptive_avg_pool2d(x, 1).flatten(1), fc_weight_, fc_bias_);
  }

 private:
  ConvNorm stem_;
  std::vector<Block> blocks_;
  Tensor<float> fc_weight_, fc_bias_;
};

}  // namespace resnet
