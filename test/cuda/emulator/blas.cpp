// Emulates the cuBLAS routines that the library calls, with naive loops and checks of their documented preconditions.
#include <cublas_v2.h>

#include "emulator.hpp"
#include "tensor/core/half.hpp"

using emulator::Matrix, emulator::require;

struct cublasContext : emulator::Handle {};

namespace {

constexpr cublasStatus_t kSuccess = CUBLAS_STATUS_SUCCESS;

struct GemmOperand {
  cublasOperation_t operation;
  const void* data;
  std::int64_t leading_dimension, stride;
};

template <class T, class Accumulator = T>
void enqueue_gemm(cublasHandle_t handle, std::int64_t m, std::int64_t n, std::int64_t k, const void* alpha_pointer,
                  GemmOperand a, GemmOperand b, const void* beta_pointer, GemmOperand c, std::int64_t count) {
  const Accumulator alpha = *static_cast<const Accumulator*>(alpha_pointer),
                    beta = *static_cast<const Accumulator*>(beta_pointer);
  for (std::int64_t batch = 0; batch < count; ++batch) {
    const auto matrix = [&](GemmOperand x, std::int64_t rows, std::int64_t columns) {
      require(x.stride >= 0 && x.operation != CUBLAS_OP_C, "batch stride >= 0 and operation != CUBLAS_OP_C");
      if (x.operation == CUBLAS_OP_T) std::swap(rows, columns);
      return Matrix<T>{static_cast<T*>(const_cast<void*>(x.data)) + batch * x.stride, rows, columns,
                       x.leading_dimension}
          .validate("a GEMM operand");
    };
    handle->enqueue([=, left = matrix(a, m, k), right = matrix(b, k, n), out = matrix(c, m, n)] {
      for (std::int64_t i = 0; i < m * n; ++i) {
        Accumulator sum = 0;
        for (std::int64_t l = 0; l < k; ++l)
          sum += Accumulator(a.operation == CUBLAS_OP_T ? left(l, i % m) : left(i % m, l)) *
                 Accumulator(b.operation == CUBLAS_OP_T ? right(i / m, l) : right(l, i / m));
        out(i % m, i / m) =
            T(beta == Accumulator(0) ? alpha * sum : alpha * sum + beta * Accumulator(out(i % m, i / m)));
      }
    });
  }
}

template <class T>
void solve_triangular(bool lower, bool unit, Matrix<const T> a, Matrix<T> b) {
  a.validate("trsm's matrix A"), b.validate("trsm's matrix B");
  for (std::int64_t j = 0; j < b.columns; ++j) {
    for (std::int64_t step = 0; step < b.rows; ++step) {
      const std::int64_t i = lower ? step : b.rows - 1 - step;
      for (std::int64_t k = lower ? 0 : i + 1; k < (lower ? i : b.rows); ++k) b(i, j) -= a(i, k) * b(k, j);
      if (!unit) b(i, j) /= a(i, i);
    }
  }
}

template <class T>
void require_left_solve(cublasSideMode_t side, cublasOperation_t operation, const void* alpha) {
  require(side == CUBLAS_SIDE_LEFT && operation == CUBLAS_OP_N && *static_cast<const T*>(alpha) == T(1),
          "trsm solves AX = B (other forms are not emulated)");
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

cublasStatus_t cublasCreate(cublasHandle_t* handle) { return *handle = new cublasContext, kSuccess; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, kSuccess; }
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { return handle->stream = stream, kSuccess; }
cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t mode) {
  return (mode & CUBLAS_TF32_TENSOR_OP_MATH) == 0 ? kSuccess : CUBLAS_STATUS_INVALID_VALUE;
}
const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "call rejected"; }

cublasStatus_t cublasSetWorkspace(cublasHandle_t /*handle*/, void* workspace, std::size_t bytes) {
  emulator::require_on_device(workspace, bytes, "cuBLAS's workspace");
  return reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0 ? kSuccess : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                                             std::int64_t m, std::int64_t n, std::int64_t k, const void* alpha,
                                             const void* a, cudaDataType type, std::int64_t lda, long long stride_a,
                                             const void* b, cudaDataType type_b, std::int64_t ldb, long long stride_b,
                                             const void* beta, void* c, cudaDataType type_c, std::int64_t ldc,
                                             long long stride_c, std::int64_t count, cublasComputeType_t compute_type,
                                             cublasGemmAlgo_t /*algorithm*/) {
  const bool is_double = type == CUDA_R_64F || type == CUDA_C_64F,
             is_tf32 = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
  const bool is_supported = is_tf32 ? type == CUDA_R_32F || type == CUDA_C_32F
                                    : compute_type == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F);
  if (type != type_b || type != type_c || !is_supported) return CUBLAS_STATUS_NOT_SUPPORTED;
  emulator::get_counters().tf32_calls += is_tf32 ? 1 : 0;
  const auto run = [&]<class T, class Accumulator>(T, Accumulator) {
    enqueue_gemm<T, Accumulator>(handle, m, n, k, alpha, {op_a, a, lda, stride_a}, {op_b, b, ldb, stride_b}, beta,
                                 {CUBLAS_OP_N, c, ldc, stride_c}, count);
    return kSuccess;
  };
  if (type == CUDA_R_16F) return run(tensor::Half(), float());
  if (type == CUDA_R_16BF) return run(tensor::BFloat16(), float());
  return emulator::dispatch_type(type, [&](auto zero) { return run(zero, zero); });
}

#define TYPED_ROUTINES(X, Native, T)                                                                                 \
  cublasStatus_t cublas##X##getrfBatched(cublasHandle_t handle, int n, Native* const a[], int lda, int* pivots,      \
                                         int* infos, int count) {                                                    \
    handle->enqueue([=] {                                                                                            \
      for (std::int64_t i = 0; i < count; ++i)                                                                       \
        infos[i] = emulator::factor_lu(Matrix<T>{reinterpret_cast<T*>(a[i]), n, n, lda}.validate("getrf's matrix"),  \
                                       pivots + i * n);                                                              \
    });                                                                                                              \
    return kSuccess;                                                                                                 \
  }                                                                                                                  \
  cublasStatus_t cublas##X##trsm_v2(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill_mode,        \
                                    cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,            \
                                    const Native* alpha, const Native* a, int lda, Native* b, int ldb) {             \
    require_left_solve<T>(side, operation, alpha);                                                                   \
    handle->enqueue([=] {                                                                                            \
      solve_triangular<T>(fill_mode == CUBLAS_FILL_MODE_LOWER, diagonal == CUBLAS_DIAG_UNIT,                         \
                          {reinterpret_cast<const T*>(a), m, m, lda}, {reinterpret_cast<T*>(b), m, n, ldb});         \
    });                                                                                                              \
    return kSuccess;                                                                                                 \
  }                                                                                                                  \
  cublasStatus_t cublas##X##trsmBatched(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill_mode,    \
                                        cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,        \
                                        const Native* alpha, const Native* const a[], int lda, Native* const b[],    \
                                        int ldb, int count) {                                                        \
    require_left_solve<T>(side, operation, alpha);                                                                   \
    handle->enqueue([=] {                                                                                            \
      for (int i = 0; i < count; ++i)                                                                                \
        solve_triangular<T>(fill_mode == CUBLAS_FILL_MODE_LOWER, diagonal == CUBLAS_DIAG_UNIT,                       \
                            {reinterpret_cast<const T*>(a[i]), m, m, lda}, {reinterpret_cast<T*>(b[i]), m, n, ldb}); \
    });                                                                                                              \
    return kSuccess;                                                                                                 \
  }
EMULATOR_TYPES(TYPED_ROUTINES)

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
