// Prints a Fixed value.
#pragma once

#include <ostream>

#include "tensor/fixed/methods.hpp"
#include "tensor/io/print.hpp"

namespace tensor::inline TENSOR_ISA {

template <FixedLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  return out << from_blob(x.data_ptr(), x.sizes());
}

}  // namespace tensor::inline TENSOR_ISA
