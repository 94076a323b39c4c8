// Prints a dual tensor.
#pragma once

#include <ostream>

#include "tensor/autodiff/methods.hpp"
#include "tensor/io/print.hpp"

namespace tensor::inline TENSOR_ISA {

template <DualLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  const auto [primal, tangent] = unpack_dual(x);
  return out << primal << "\nwith the tangent\n" << tangent;
}

}  // namespace tensor::inline TENSOR_ISA
