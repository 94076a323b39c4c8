// Prints a nested tensor.
#pragma once

#include <ostream>

#include "tensor/io/print.hpp"
#include "tensor/nested/components.hpp"

namespace tensor::inline TENSOR_ISA {

template <NestedLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  return out << "nested, jagged in dimension " << x.jagged_dim() << "\noffsets\n"
             << x.offsets() << "\nlengths\n"
             << lengths(x) << "\nvalues\n"
             << x.values();
}

}  // namespace tensor::inline TENSOR_ISA
