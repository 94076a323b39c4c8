// Emulates the cuSPARSE routines that the library calls, with naive loops and checks of their documented preconditions.
#include <cusparse.h>

#include "emulator.hpp"

using emulator::require;

struct cusparseContext : emulator::Handle {};

struct cusparseSpMatDescr {
  std::int64_t rows, columns, entries;
  const void *offsets, *indices, *values;
  bool is_int64;
  cudaDataType type;

  std::int64_t read_index(const void* array, std::int64_t i) const {
    return is_int64 ? static_cast<const std::int64_t*>(array)[i] : static_cast<const std::int32_t*>(array)[i];
  }
};

/// Row-major.
struct cusparseDnMatDescr {
  std::int64_t rows, columns, leading_dimension;
  void* values;
  cudaDataType type;
};
struct cusparseDnVecDescr : cusparseDnMatDescr {};

namespace {

constexpr std::size_t kWorkspaceBytes = 48;

cusparseStatus_t multiply(cusparseHandle_t handle, const void* alpha, cusparseSpMatDescr a, cusparseDnMatDescr b,
                          const void* beta, cusparseDnMatDescr c, cudaDataType type, void* workspace) {
  require(a.type == type && b.type == type && c.type == type, "all operands have the compute type");
  require(a.columns == b.rows && a.rows == c.rows && b.columns == c.columns, "the shapes satisfy C = AB");
  emulator::require_on_device(workspace, kWorkspaceBytes, "the workspace");
  return emulator::dispatch_type(type, [&]<class T>(T) {
    const auto as_transposed = [](const cusparseDnMatDescr& x) {
      return emulator::Matrix<T>{static_cast<T*>(x.values), x.columns, x.rows, x.leading_dimension};
    };
    as_transposed(b).validate("B"), as_transposed(c).validate("C");
    require(*static_cast<const T*>(beta) == T(0), "beta == 0 (other values are not emulated)");
    handle->enqueue([=, factor = *static_cast<const T*>(alpha)] {
      require(a.read_index(a.offsets, a.rows) == a.entries, "the last row offset equals the entry count");
      for (std::int64_t i = 0; i < a.rows * c.columns; ++i) {
        T total(0);
        for (std::int64_t k = a.read_index(a.offsets, i / c.columns); k < a.read_index(a.offsets, i / c.columns + 1);
             ++k)
          total += static_cast<const T*>(a.values)[k] * as_transposed(b)(i % c.columns, a.read_index(a.indices, k));
        as_transposed(c)(i % c.columns, i / c.columns) = factor * total;
      }
    });
    return CUSPARSE_STATUS_SUCCESS;
  });
}

template <class Descriptor>
cusparseStatus_t destroy(const Descriptor* descriptor) {
  return delete descriptor, CUSPARSE_STATUS_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char* cusparseGetErrorString(cusparseStatus_t /*status*/) { return "emulator error"; }
cusparseStatus_t cusparseCreate(cusparseHandle_t* created) {
  return *created = new cusparseContext, CUSPARSE_STATUS_SUCCESS;
}
cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) { return destroy(handle); }
cusparseStatus_t cusparseDestroySpMat(cusparseConstSpMatDescr_t matrix) { return destroy(matrix); }
cusparseStatus_t cusparseDestroyDnMat(cusparseConstDnMatDescr_t matrix) { return destroy(matrix); }
cusparseStatus_t cusparseDestroyDnVec(cusparseConstDnVecDescr_t vector) { return destroy(vector); }

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseCreateConstCsr(cusparseConstSpMatDescr_t* created, int64_t rows, int64_t columns,
                                        int64_t entries, const void* offsets, const void* indices, const void* values,
                                        cusparseIndexType_t offset_type, cusparseIndexType_t index_type,
                                        cusparseIndexBase_t base, cudaDataType type) {
  require(offset_type == index_type && base == CUSPARSE_INDEX_BASE_ZERO,
          "offset_type == index_type, and indices are zero-based");
  require(entries <= rows * columns, "entries <= rows * columns");
  *created =
      new cusparseSpMatDescr{rows, columns, entries, offsets, indices, values, index_type == CUSPARSE_INDEX_64I, type};
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseCreateDnMat(cusparseDnMatDescr_t* created, int64_t rows, int64_t columns,
                                     int64_t leading_dimension, void* values, cudaDataType type,
                                     cusparseOrder_t order) {
  require(order == CUSPARSE_ORDER_ROW, "order == CUSPARSE_ORDER_ROW (column-major is not emulated)");
  return *created = new cusparseDnMatDescr{rows, columns, leading_dimension, values, type}, CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseCreateDnVec(cusparseDnVecDescr_t* created, int64_t size, void* values, cudaDataType type) {
  return *created = new cusparseDnVecDescr{{size, 1, 1, values, type}}, CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpMV_bufferSize(cusparseHandle_t, cusparseOperation_t, const void*, cusparseConstSpMatDescr_t,
                                         cusparseConstDnVecDescr_t, const void*, cusparseDnVecDescr_t, cudaDataType,
                                         cusparseSpMVAlg_t, size_t* bytes) {
  return *bytes = kWorkspaceBytes, CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpMM_bufferSize(cusparseHandle_t, cusparseOperation_t, cusparseOperation_t, const void*,
                                         cusparseConstSpMatDescr_t, cusparseConstDnMatDescr_t, const void*,
                                         cusparseDnMatDescr_t, cudaDataType, cusparseSpMMAlg_t, size_t* bytes) {
  return *bytes = kWorkspaceBytes, CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpMV(cusparseHandle_t handle, cusparseOperation_t op, const void* alpha,
                              cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x, const void* beta,
                              cusparseDnVecDescr_t y, cudaDataType type, cusparseSpMVAlg_t algorithm, void* workspace) {
  require(op == CUSPARSE_OPERATION_NON_TRANSPOSE && algorithm == CUSPARSE_SPMV_CSR_ALG2,
          "no operand is transposed, and the algorithm is deterministic");
  return multiply(handle, alpha, *a, static_cast<const cusparseDnMatDescr&>(*x), beta,
                  static_cast<const cusparseDnMatDescr&>(*y), type, workspace);
}

cusparseStatus_t cusparseSpMM(cusparseHandle_t handle, cusparseOperation_t op_a, cusparseOperation_t op_b,
                              const void* alpha, cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b,
                              const void* beta, cusparseDnMatDescr_t c, cudaDataType type, cusparseSpMMAlg_t algorithm,
                              void* workspace) {
  require(op_a == CUSPARSE_OPERATION_NON_TRANSPOSE && op_b == op_a && algorithm == CUSPARSE_SPMM_CSR_ALG3,
          "no operand is transposed, and the algorithm is deterministic");
  return multiply(handle, alpha, *a, *b, beta, *c, type, workspace);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
