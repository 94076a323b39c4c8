#define TENSOR_PRECOMPILED
#include <tensor/nn.hpp>

using namespace tensor;

void misuse([[maybe_unused]] Tensor<float> x) {
#if CASE == 1
  // error: this argument is wider than the input's dtype
  layer_norm(x, 3, x.to(kFloat64));
#elif CASE == 2
  // error: indices and classes have an integer dtype
  nll_loss(x, x);
#endif
}
