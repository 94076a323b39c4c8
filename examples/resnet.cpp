// Classifies images with a ResNet. Their shape is {batch, 3, height, width} or {batch, height, width, 3}, and the batch
// dimension is optional. Floats must already be normalized, as for PyTorch; integers range from 0 to 255.
#include "resnet.hpp"

#include <iostream>
#include <stdexcept>
#include <tensor/io.hpp>

using namespace resnet;

namespace {

Tensor<float> load_images(const std::string& path) {
  Tensor images = load_npy(path);
  if (images.dim() == 3) images.unsqueeze_(0);
  if (images.dim() != 4 || images.numel() == 0 || (images.size(1) != 3 && images.size(3) != 3))
    throw std::runtime_error("expected a non-empty 3-D or 4-D array of images with 3 channels in '" + path + "'");

  if (images.size(1) != 3) images = images.permute({0, 3, 1, 2});
  if (kFloatTypes.contains(npy_dtype(path))) return images;
  // ImageNet's mean and standard deviation.
  const Tensor mean = tensor::tensor({0.485F, 0.456F, 0.406F}), stddev = tensor::tensor({0.229F, 0.224F, 0.225F});
  return (images / 255 - mean.view({3, 1, 1})) / stddev.view({3, 1, 1});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: resnet model.safetensors images.npy [logits.npy]\n";
    return 2;
  }
  const Model model(load_safetensors(argv[1]));
  std::vector<Tensor<float>> batch_logits;
  for (const Tensor<float>& images : load_images(argv[2]).split(8)) batch_logits.push_back(model(images));
  const Tensor logits = cat(batch_logits);
  if (argc == 4) save_npy(argv[3], logits);
  const auto [probabilities, classes] = max(softmax(logits, 1), 1);
  for (std::int64_t i = 0; i < logits.size(0); ++i)
    std::cout << "image " << i << ": class " << classes(i) << ", probability " << probabilities(i) << '\n';
} catch (const std::exception& error) {
  std::cerr << "resnet: " << error.what() << '\n';
  return 1;
}
