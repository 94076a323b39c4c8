// Multiplication of a CSR matrix by a dense vector or matrix, with cuSPARSE.
#pragma once

#include <cusparse.h>

#include <cstdint>
#include <memory>

#include "tensor/cuda/launch.hpp"
#include "tensor/cuda/library.hpp"
#include "tensor/plan/sparse.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// All sizes must be positive. SPMV_CSR_ALG2 and SPMM_CSR_ALG3 are cuSPARSE's bitwise deterministic algorithms.
template <class T, class I>
void launch_sparse_product(const Context& context, const SparseProduct<T, I>& job) {
  const auto check_status = [&](cusparseStatus_t status) {
    if (status != CUSPARSE_STATUS_SUCCESS)
      throw_error(context.op_name(), "cuSPARSE failed: ", cusparseGetErrorString(status));
  };
  const auto create_owned = [&]<class Descriptor>(Descriptor* descriptor, auto destroy, const auto& create) {
    check_status(create(&descriptor));
    return std::shared_ptr<Descriptor>(descriptor, destroy);
  };
  cusparseContext* const handle = get_library_handle<cusparseContext>(
      context, [&] { return create_owned(cusparseHandle_t(), cusparseDestroy, cusparseCreate); });
  check_status(cusparseSetStream(handle, context.stream()));

  constexpr cusparseIndexType_t kIndexType = sizeof(I) == 4 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;
  constexpr cusparseOperation_t kNoTranspose = CUSPARSE_OPERATION_NON_TRANSPOSE;
  constexpr cudaDataType kType = kDataType<T>;
  alignas(16) const T one(1), zero(0);
  const CompressedRows<T, I>& a = job.matrix;
  const auto matrix = create_owned(cusparseConstSpMatDescr_t(), cusparseDestroySpMat, [&](auto* descriptor) {
    return cusparseCreateConstCsr(descriptor, a.rows, a.columns, a.entries, a.offsets, a.indices, a.values, kIndexType,
                                  kIndexType, CUSPARSE_INDEX_BASE_ZERO, kType);
  });
  const auto run_with_workspace = [&](const auto& query_size, const auto& run, const auto&... arguments) {
    std::size_t bytes = 0;
    check_status(query_size(handle, arguments..., &bytes));
    const Buffer workspace(context, static_cast<std::int64_t>(bytes));
    check_status(run(handle, arguments..., workspace.data()));
  };

  if (job.width == 1) {
    const auto make_dense_vector = [&](const T* data, std::int64_t size) {
      return create_owned(cusparseDnVecDescr_t(), cusparseDestroyDnVec, [&](auto* descriptor) {
        return cusparseCreateDnVec(descriptor, size, const_cast<T*>(data), kType);
      });
    };
    run_with_workspace(cusparseSpMV_bufferSize, cusparseSpMV, kNoTranspose, &one, matrix.get(),
                       make_dense_vector(job.dense, a.columns).get(), &zero, make_dense_vector(job.out, a.rows).get(),
                       kType, CUSPARSE_SPMV_CSR_ALG2);
  } else {
    const auto make_dense_matrix = [&](const T* data, std::int64_t row_count) {
      return create_owned(cusparseDnMatDescr_t(), cusparseDestroyDnMat, [&](auto* descriptor) {
        return cusparseCreateDnMat(descriptor, row_count, job.width, job.width, const_cast<T*>(data), kType,
                                   CUSPARSE_ORDER_ROW);
      });
    };
    run_with_workspace(cusparseSpMM_bufferSize, cusparseSpMM, kNoTranspose, kNoTranspose, &one, matrix.get(),
                       make_dense_matrix(job.dense, a.columns).get(), &zero, make_dense_matrix(job.out, a.rows).get(),
                       kType, CUSPARSE_SPMM_CSR_ALG3);
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
