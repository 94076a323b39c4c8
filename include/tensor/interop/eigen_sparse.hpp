// Sparse tensors as Eigen's sparse matrices, without a copy.
#pragma once

// clang-format off
#include "tensor/sparse.hpp"
#include "tensor/cpu/linalg/before_eigen.hpp"
#include <Eigen/SparseCore>
// clang-format on

namespace tensor::inline TENSOR_ISA {

/// Returns a read-only Eigen::Map of a CSR or CSC matrix, for Eigen's solvers. It is valid while `x` keeps its current
/// indices and values.
template <class T, class Layout, class Backend, class I>
auto as_eigen(const SparseTensor<T, Layout, Backend, I>& x) {
  static_assert(!detail::kIsCoo<Layout> && std::is_same_v<Backend, Cpu>,
                "tensor: Eigen maps only CSR and CSC in host memory; call to_sparse_csr() or to(kCPU).");
  using Matrix = Eigen::SparseMatrix<T, detail::kOuterDim<Layout> == 0 ? Eigen::RowMajor : Eigen::ColMajor, I>;
  const auto& parts = x.get_parts();
  return Eigen::Map<const Matrix>(x.size(0), x.size(1), x._nnz(), parts.offsets.data_ptr(), parts.indices.data_ptr(),
                                  parts.values.data_ptr());
}

/// The map would dangle.
template <class T, class Layout, class Backend, class I>
void as_eigen(const SparseTensor<T, Layout, Backend, I>&&) = delete;

}  // namespace tensor::inline TENSOR_ISA
