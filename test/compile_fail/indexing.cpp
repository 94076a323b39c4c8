#include <tensor/tensor.hpp>

using namespace tensor;

void misuse([[maybe_unused]] Tensor<float> x, [[maybe_unused]] Tensor<std::int64_t> i) {
#if CASE == 1
  // error: indexing by tensors gives a copy
  x.index({i}) = 0;
#elif CASE == 2
  // error: indexing by tensors gives a copy
  x[x > 0] += 1;
#elif CASE == 3
  // error: indices must have dtype int32 or int64
  gather(x, 0, x);
#elif CASE == 4
  // error: the tensors in braces must have one dtype and backend
  cat({x, i});
#elif CASE == 5
  // error: the result's dtype cannot be cast to the destination's
  i.index_put_({i}, x);
#elif CASE == 6
  // error: an expression cannot be written to
  _neg_view(x)[0] += 1;
#endif
}
