#include <tensor/fft.hpp>

#define TENSOR_PRECOMPILED
#include <tensor/linalg.hpp>

using namespace tensor;

void misuse([[maybe_unused]] Tensor<float> x) {
#if CASE == 1
  // error: linear algebra needs the dtype float32, float64, complex64 or complex128
  linalg::svdvals(x.to(kInt32));
#elif CASE == 2
  // error: matrices of bool cannot be multiplied
  mm(x > 0, x > 0);
#elif CASE == 3
  // error: a real transform takes no complex numbers
  fft::rfft(x.to(kComplex64));
#endif
}
