// The non-pointwise methods of sparse tensors.
#pragma once

#include "tensor/sparse/products.hpp"

namespace tensor::detail {

template <class Self>
class SparseMethods : public WrapperMethods<Self> {
 public:
  // clang-format off
  TENSOR_PASSING_METHOD(indices)
  TENSOR_PASSING_METHOD(_indices)
  TENSOR_PASSING_METHOD(values)
  TENSOR_PASSING_METHOD(_values)
  TENSOR_PASSING_METHOD(crow_indices)
  TENSOR_PASSING_METHOD(col_indices)
  TENSOR_PASSING_METHOD(ccol_indices)
  TENSOR_PASSING_METHOD(row_indices)
  TENSOR_PASSING_METHOD(with_values)
  TENSOR_PASSING_METHOD(clone)
  TENSOR_PASSING_METHOD(to)
  TENSOR_PASSING_METHOD(coalesce)
  TENSOR_PASSING_METHOD(to_sparse)
  TENSOR_PASSING_METHOD(to_sparse_csr)
  TENSOR_PASSING_METHOD(to_sparse_csc)
  TENSOR_PASSING_METHOD(to_dense)
  TENSOR_PASSING_METHOD(transpose)
  TENSOR_PASSING_METHOD(t)
  TENSOR_REDUCTION_METHOD(sum)
  TENSOR_PASSING_METHOD(matmul)
  TENSOR_PASSING_METHOD(mm)
  TENSOR_PASSING_METHOD(mv)
  TENSOR_PASSING_METHOD(addmm)
  TENSOR_PASSING_METHOD(smm)
  TENSOR_PASSING_METHOD(sspaddmm)
  // clang-format on
};

}  // namespace tensor::detail
