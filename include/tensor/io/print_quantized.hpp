// Prints a quantized tensor.
#pragma once

#include <ostream>

#include "tensor/io/print.hpp"
#include "tensor/quantized/quantized_tensor.hpp"

namespace tensor::inline TENSOR_ISA {

template <Quantized X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  out << dequantize(x) << "\nq" << x.levels().dtype();
  if constexpr (X::is_per_channel)
    return out << ", per channel of dimension " << x.qscheme().axis;
  else
    return out << ", scale " << x.qscheme().scale << ", zero point " << x.qscheme().zero_point;
}

}  // namespace tensor::inline TENSOR_ISA
