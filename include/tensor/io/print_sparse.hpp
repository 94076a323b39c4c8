// Prints a sparse tensor.
#pragma once

#include <ostream>

#include "tensor/io/print.hpp"
#include "tensor/sparse/components.hpp"

namespace tensor::inline TENSOR_ISA {

template <SparseLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  const auto& parts = x.get_parts();
  const bool is_row_major = detail::kOuterDim<detail::LayoutOf<X>> == 0;
  out << "sparse " << x.sizes() << ' ' << x.dtype() << ", " << x._nnz() << " entries\n";
  if (X::is_compressed) out << (is_row_major ? "crow_indices\n" : "ccol_indices\n") << parts.offsets << '\n';
  out << (!X::is_compressed ? "indices\n" : is_row_major ? "col_indices\n" : "row_indices\n") << parts.indices;
  return out << "\nvalues\n" << parts.values;
}

}  // namespace tensor::inline TENSOR_ISA
