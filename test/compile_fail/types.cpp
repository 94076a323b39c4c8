#include <tensor/tensor.hpp>

using namespace tensor;

void misuse([[maybe_unused]] Tensor<float> x, [[maybe_unused]] Tensor<double> wide,
            [[maybe_unused]] Tensor<int> whole) {
#if CASE == 1
  // error: never converted to another dtype implicitly
  x = wide * 2;
#elif CASE == 2
  // error: this `=` would narrow the dtype
  whole[0] = x;
#elif CASE == 3
  // error: the result's dtype cannot be cast to the destination's
  whole *= 0.5;
#elif CASE == 4
  // error: lt does not support this dtype
  x.to(kComplex64) < 1;
#elif CASE == 5
  // error: mean does not support this dtype
  mean(whole);
#elif CASE == 6
  // error: a condition or mask must have the dtype bool
  where(x, x, x);
#elif CASE == 7
  // error: do not promote with other integer types
  whole + whole.to(kUInt64);
#elif CASE == 8
  // error: CPU and CUDA tensors cannot be mixed
  x + Tensor<float, Cuda>();
#elif CASE == 9
  // error: CUDA tensors need nvcc
  zeros({2}, kCUDA);
#elif CASE == 10
  // error: a bare bool means pin_memory only after dtype, layout and device
  zeros({2}, kFloat64, true);
#elif CASE == 11
  // error: at most once
  zeros({2}, kFloat64, kInt32);
#elif CASE == 12
  // error: bitwise_and does not support this dtype
  x & 1;
#elif CASE == 13
  // error: this op needs at least one of its optional arguments
  clamp(x);
#elif CASE == 14
  // error: an op accepts an enum exactly where PyTorch accepts a string
  gelu(x, 1);
#elif CASE == 15
  // error: this parameter cannot be cast to the op's dtype
  add(whole, whole, 0.5);
#elif CASE == 16
  // error: this parameter of the op must be an integer
  mvlgamma(x, 1.5);
#elif CASE == 17
  // error: convert with to(kFloat64) or the like, or pass that dtype tag to the factory
  Tensor<double> points = linspace(0., 1., 11);
#elif CASE == 18
  // error: never converted to another dtype implicitly
  [](const Tensor<double>& y) { y *= 2; }(x);
#elif CASE == 19
  // error: write (a < x) & (x < b)
  Tensor inside = 0 < x < 1;
#endif
}
