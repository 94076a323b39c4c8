// The elementwise engine for translation units that cannot launch kernels. It supports only contiguous copies.
#pragma once

#include "tensor/cuda/transfer.hpp"
#include "tensor/expr/kernel.hpp"
#include "tensor/plan/layout.hpp"

#define TENSOR_NEEDS_NVCC "tensor: this op on a CUDA tensor needs a kernel, so compile this file with nvcc."

namespace tensor::detail::inline TENSOR_ISA::gpu {

template <class Kernel>
void launch_elementwise(const Context& context, const Kernel& /*kernel*/, const View& out, const Inputs& inputs) {
  static_assert(std::is_same_v<Kernel, Leaf<typename Kernel::value_type>>, TENSOR_NEEDS_NVCC);
  if (!has_same_dense_layout(out, inputs.views[0]))
    throw_error(context.op_name(),
                "a strided or broadcast copy on CUDA needs a kernel, so compile this file with nvcc");
  enqueue_copy(context, out, inputs.views[0]);
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
