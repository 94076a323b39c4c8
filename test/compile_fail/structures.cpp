#define TENSOR_PRECOMPILED
#include <tensor/quantized.hpp>
#include <tensor/sparse.hpp>

using namespace tensor;

void misuse([[maybe_unused]] Tensor<float> x) {
#if CASE == 1
  // error: only the forms of zeros and empty accept a sparse layout
  ones({2}, kSparse);
#elif CASE == 2
  // error: crow_indices needs SparseCsr as the layout
  x.to_sparse().crow_indices();
#elif CASE == 3
  // error: this op needs a tensor that is quantized per tensor
  quantize_per_channel(x, x, x.to(kInt64), 0, kQInt8).q_scale();
#endif
}
