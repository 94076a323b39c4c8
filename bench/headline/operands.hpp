// The operands and results of this library's statements: on the GPU if nvcc compiles this file, and otherwise on the
// CPU.
#pragma once

#include <tensor/tensor.hpp>

#include "harness/harness.hpp"

namespace bench {

#ifdef TENSOR_CUDA_KERNELS
using Floats = tensor::Tensor<Real, tensor::Cuda>;
#else
using Floats = tensor::Tensor<Real>;
#endif

inline constexpr tensor::Dtype<Real> kReal;

/// Reads the next operand into `x`, and returns it on the benchmark's device.
inline Floats load_operand(BenchmarkContext& context, const tensor::Tensor<Real>& x) {
  context.read_operand(x.data_ptr(), x.numel());
  return x.to(Floats::backend_type());
}

inline void serve_result(BenchmarkContext& context, const Floats& y) {
  tensor::Tensor<Real> on_host;
  context.serve_reals([&] { return (on_host = y.to(tensor::kCPU)).data_ptr(); }, y.numel());
}

}  // namespace bench
