// A user's file in which `cuda::` must stay unambiguous, also in the launch stubs that nvcc generates for CUB.
#include <cuda/std/array>
#include <tensor/cuda.hpp>

using namespace tensor;

__global__ void copy_first(cuda::std::array<float, 2> values, float* output) { *output = values[0]; }

int main() {
  const Tensor x = ones({8}, kCUDA);
  copy_first<<<1, 1, 0, tensor::cuda::current_stream()>>>({1, 2}, x.data_ptr());
  cuda::synchronize();
  return nonzero(x).size(0) == 8 && sum(exp(zeros({8}))).item() == 8 ? 0 : 1;
}
