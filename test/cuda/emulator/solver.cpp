// Emulates the cuSOLVER routines that the library calls, with checks of their documented preconditions. The CPU backend
// computes the decompositions. Memory that a routine may overwrite or leave undefined is filled with garbage.
#include <cusolverDn.h>

#include <cmath>
#include <vector>

#include "emulator.hpp"
#include "tensor/cpu/linalg/dense.hpp"

using emulator::Matrix, emulator::require, emulator::dispatch_type;
using namespace tensor::detail;

struct cusolverDnContext : emulator::Handle {};
struct cusolverDnParams {};

namespace {

constexpr cusolverStatus_t kSuccess = CUSOLVER_STATUS_SUCCESS;
constexpr std::size_t kDeviceBytes = 96, kHostBytes = 40;
constexpr int kWorkspaceElements = 7;

cusolverStatus_t get_workspace_sizes(std::size_t* device_workspace, std::size_t* host_workspace) {
  return *device_workspace = kDeviceBytes, *host_workspace = kHostBytes, kSuccess;
}

struct GenericCall {
  cusolverDnHandle_t handle;
  cudaDataType type, compute_type;
  void* device_workspace;
  std::size_t device_bytes;
  void* host_workspace;
  std::size_t host_bytes;
  int* info;

  /// `work(T(), i)` solves problem i and returns its `info`.
  template <class Work>
  cusolverStatus_t run(const Work& work, std::int64_t count = 1) const {
    require(type == compute_type && device_bytes >= kDeviceBytes && host_bytes >= kHostBytes,
            "the compute type is the data type, and both workspaces are large enough");
    handle->enqueue([*this, work, count] {
      emulator::require_on_device(device_workspace, device_bytes, "cuSOLVER's workspace");
      emulator::require_on_device(info, sizeof(int) * static_cast<std::size_t>(count), "info");
      std::fill_n(static_cast<char*>(host_workspace), host_bytes, 0);
      for (std::int64_t i = 0; i < count; ++i) info[i] = dispatch_type(type, [&](auto zero) { return work(zero, i); });
    });
    return kSuccess;
  }
};

/// Returns a pointer to matrix `i`. The CPU backend's jobs require dense matrices.
template <class T>
T* get_dense_matrix(void* data, std::int64_t rows, std::int64_t columns, std::int64_t leading_dimension,
                    std::int64_t i = 0) {
  require(leading_dimension == rows, "leading dimension == rows (padded matrices are not emulated)");
  return Matrix<T>{static_cast<T*>(data) + i * rows * columns, rows, columns, leading_dimension}
      .validate("a matrix")
      .data;
}

template <class T, class Job>
int decompose(const Job& job) {
  return Dense<T>::decompose(job, 0, 1) == kNoFailure ? 0 : 1;
}

/// Returns a copy of `a` and fills `a` with garbage. The elements must be finite, or the iteration would not converge.
template <class T>
std::vector<T> consume_finite(T* a, std::int64_t count) {
  std::vector<T> copy(a, a + count);
  for (const T x : copy) require(std::isfinite(std::abs(x)), "all elements are finite");
  std::fill_n(a, count, T(777));
  return copy;
}

bool is_real_type_of(cudaDataType real_type, cudaDataType full_type) {
  return real_type == (full_type == CUDA_C_32F ? CUDA_R_32F : full_type == CUDA_C_64F ? CUDA_R_64F : full_type);
}

template <class T>
int factor_cholesky(cublasFillMode_t fill_mode, Matrix<T> a) {
  require(fill_mode == CUBLAS_FILL_MODE_LOWER, "fill mode is lower (upper is not emulated)");
  a.validate("potrf's matrix");
  for (int j = 0; j < a.rows; ++j) {
    for (int i = j; i < a.rows; ++i) {
      T residual = a(i, j);
      for (int k = 0; k < j; ++k) residual -= a(i, k) * emulator::conjugate(a(j, k));
      if (i == j && std::real(residual) <= 0) return j + 1;
      a(i, j) = i == j ? std::sqrt(std::real(residual)) : residual / a(j, j);
      if (i != j) a(j, i) = 777;
    }
  }
  return 0;
}

template <class T>
cusolverStatus_t apply_reflectors(cusolverDnHandle_t handle, cublasSideMode_t side, cublasOperation_t operation, int m,
                                  int n, int k, const void* a, int lda, const void* tau, void* c, int ldc, void* work,
                                  int length, int* info) {
  if (side != CUBLAS_SIDE_LEFT || k > m || length < kWorkspaceElements ||
      operation == (kIsComplex<T> ? CUBLAS_OP_T : CUBLAS_OP_C))
    return CUSOLVER_STATUS_INVALID_VALUE;
  emulator::require_on_device(work, kWorkspaceElements * sizeof(T), "ormqr's workspace");
  handle->enqueue([=] {
    *info = decompose<T>(ReflectionJob<T>{1, m, k, n, get_dense_matrix<T>(const_cast<void*>(a), m, k, lda),
                                          static_cast<const T*>(tau), get_dense_matrix<T>(c, m, n, ldc),
                                          operation != CUBLAS_OP_N, false});
  });
  return kSuccess;
}

cusolverStatus_t run_syevd(const GenericCall& call, cusolverEigMode_t job_mode, cublasFillMode_t fill_mode,
                           std::int64_t n, void* a, std::int64_t lda, cudaDataType type_w, void* w,
                           std::int64_t count) {
  require(fill_mode == CUBLAS_FILL_MODE_LOWER && is_real_type_of(type_w, call.type),
          "syevd's fill mode is lower, and its eigenvalues have the real type");
  return call.run(
      [=]<class T>(T, std::int64_t i) {
        T* const matrix = get_dense_matrix<T>(a, n, n, lda, i);
        return decompose<T>(HermitianEigenJob<T>{1, n, n, consume_finite(matrix, n * n).data(),
                                                 get_dense_matrix<RealOf<T>>(w, n, 1, n, i),
                                                 job_mode == CUSOLVER_EIG_MODE_VECTOR ? matrix : nullptr});
      },
      count);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter,
// bugprone-macro-parentheses)

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) { return *handle = new cusolverDnContext, kSuccess; }
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) { return delete handle, kSuccess; }
cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* parameters) {
  return *parameters = new cusolverDnParams, kSuccess;
}
cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t parameters) { return delete parameters, kSuccess; }
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, kSuccess;
}

// The leading and trailing parameters of the generic API's routines.
#define HANDLE_PARAMETERS cusolverDnHandle_t handle, cusolverDnParams_t
#define WORKSPACE_PARAMETERS                                                                         \
  cudaDataType compute_type, void *device_workspace, std::size_t device_bytes, void *host_workspace, \
      std::size_t host_bytes, int *info
#define CALL \
  GenericCall { handle, type, compute_type, device_workspace, device_bytes, host_workspace, host_bytes, info }
#define DEFINE_BUFFER_SIZE(name, ...)                                                                                \
  cusolverStatus_t cusolverDnX##name##_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, __VA_ARGS__, cudaDataType, \
                                                  std::size_t* device_workspace, std::size_t* host_workspace) {      \
    return get_workspace_sizes(device_workspace, host_workspace);                                                    \
  }
#define VECTOR cudaDataType, const void*
#define MATRIX cudaDataType, const void*, std::int64_t

DEFINE_BUFFER_SIZE(potrf, cublasFillMode_t, std::int64_t, MATRIX)
DEFINE_BUFFER_SIZE(geqrf, std::int64_t, std::int64_t, MATRIX, VECTOR)
DEFINE_BUFFER_SIZE(gesvd, signed char, signed char, std::int64_t, std::int64_t, MATRIX, VECTOR, MATRIX, MATRIX)
DEFINE_BUFFER_SIZE(syevd, cusolverEigMode_t, cublasFillMode_t, std::int64_t, MATRIX, VECTOR)
DEFINE_BUFFER_SIZE(geev, cusolverEigMode_t, cusolverEigMode_t, std::int64_t, MATRIX, VECTOR, MATRIX, MATRIX)

cusolverStatus_t cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                                   cublasFillMode_t, std::int64_t, MATRIX, VECTOR, cudaDataType,
                                                   std::size_t* device_workspace, std::size_t* host_workspace,
                                                   std::int64_t) {
  return get_workspace_sizes(device_workspace, host_workspace);
}

cusolverStatus_t cusolverDnXpotrf(HANDLE_PARAMETERS, cublasFillMode_t fill_mode, std::int64_t n, cudaDataType type,
                                  void* a, std::int64_t lda, WORKSPACE_PARAMETERS) {
  return CALL.run(
      [=]<class T>(T, std::int64_t) { return factor_cholesky<T>(fill_mode, {static_cast<T*>(a), n, n, lda}); });
}

cusolverStatus_t cusolverDnXgeqrf(HANDLE_PARAMETERS, std::int64_t m, std::int64_t n, cudaDataType type, void* a,
                                  std::int64_t lda, cudaDataType type_tau, void* tau, WORKSPACE_PARAMETERS) {
  require(type_tau == type, "tau has the matrix's type");
  return CALL.run([=]<class T>(T, std::int64_t) {
    return decompose<T>(
        HouseholderJob<T>{1, m, n, get_dense_matrix<T>(a, m, n, lda), get_dense_matrix<T>(tau, 1, std::min(m, n), 1)});
  });
}

cusolverStatus_t cusolverDnXgesvd(HANDLE_PARAMETERS, signed char job_u, signed char job_vt, std::int64_t m,
                                  std::int64_t n, cudaDataType type, void* a, std::int64_t lda, cudaDataType type_s,
                                  void* s, cudaDataType type_u, void* u, std::int64_t ldu, cudaDataType type_vt,
                                  void* vt, std::int64_t ldvt, WORKSPACE_PARAMETERS) {
  require(m >= n && ldu >= m && ldvt >= n && job_u == job_vt && type_u == type && type_vt == type &&
              is_real_type_of(type_s, type),
          "gesvd's sizes, jobs and types are valid");
  return CALL.run([=]<class T>(T, std::int64_t) {
    const bool has_vectors = job_u != 'N', is_full = job_u == 'A';
    return decompose<T>(SvdJob<T>{1, m, n, consume_finite(get_dense_matrix<T>(a, m, n, lda), m * n).data(),
                                  get_dense_matrix<RealOf<T>>(s, n, 1, n),
                                  has_vectors ? get_dense_matrix<T>(u, m, is_full ? m : n, ldu) : nullptr,
                                  has_vectors ? get_dense_matrix<T>(vt, n, n, ldvt) : nullptr, is_full});
  });
}

cusolverStatus_t cusolverDnXsyevd(HANDLE_PARAMETERS, cusolverEigMode_t job_mode, cublasFillMode_t fill_mode,
                                  std::int64_t n, cudaDataType type, void* a, std::int64_t lda, cudaDataType type_w,
                                  void* w, WORKSPACE_PARAMETERS) {
  return run_syevd(CALL, job_mode, fill_mode, n, a, lda, type_w, w, 1);
}

cusolverStatus_t cusolverDnXsyevBatched(HANDLE_PARAMETERS, cusolverEigMode_t job_mode, cublasFillMode_t fill_mode,
                                        std::int64_t n, cudaDataType type, void* a, std::int64_t lda,
                                        cudaDataType type_w, void* w, WORKSPACE_PARAMETERS, std::int64_t count) {
  return run_syevd(CALL, job_mode, fill_mode, n, a, lda, type_w, w, count);
}

cusolverStatus_t cusolverDnXgeev(HANDLE_PARAMETERS, cusolverEigMode_t left, cusolverEigMode_t right, std::int64_t n,
                                 cudaDataType type, void* a, std::int64_t lda, cudaDataType type_w, void* w,
                                 cudaDataType type_vl, void*, std::int64_t ldvl, cudaDataType type_vr, void* vr,
                                 std::int64_t ldvr, WORKSPACE_PARAMETERS) {
  require(left == CUSOLVER_EIG_MODE_NOVECTOR && ldvl >= 1 && type_vl == type && type_vr == type &&
              (type_w == CUDA_C_32F || type_w == CUDA_C_64F),
          "geev's modes, sizes and types are valid");
  return CALL.run([=]<class T>(T, std::int64_t) {
    using Complex = std::complex<RealOf<T>>;
    std::vector<Complex> eigenvectors(static_cast<std::size_t>(n * n));
    Complex* const values = get_dense_matrix<Complex>(w, n, 1, n);
    const int status = decompose<T>(EigenJob<T>{
        1, n, n, consume_finite(get_dense_matrix<T>(a, n, n, lda), n * n).data(), values, eigenvectors.data()});
    for (std::int64_t i = 0; right == CUSOLVER_EIG_MODE_VECTOR && i < n * n; ++i) {
      const Complex x = eigenvectors[static_cast<std::size_t>(i)];
      // As in LAPACK, the second column of a conjugate pair holds the imaginary parts of the first eigenvector.
      if constexpr (kIsComplex<T>)
        get_dense_matrix<T>(vr, n, n, ldvr)[i] = x;
      else
        get_dense_matrix<T>(vr, n, n, ldvr)[i] =
            values[i / n].imag() < 0 ? eigenvectors.at(static_cast<std::size_t>(i - n)).imag() : x.real();
    }
    return status;
  });
}

#define DEFINE_ORMQR(name, Native, T)                                                                               \
  cusolverStatus_t cusolverDn##name##_bufferSize(cusolverDnHandle_t, cublasSideMode_t, cublasOperation_t, int, int, \
                                                 int, const Native*, int, const Native*, const Native*, int,        \
                                                 int* length) {                                                     \
    return *length = kWorkspaceElements, kSuccess;                                                                  \
  }                                                                                                                 \
  cusolverStatus_t cusolverDn##name(cusolverDnHandle_t handle, cublasSideMode_t side, cublasOperation_t operation,  \
                                    int m, int n, int k, const Native* a, int lda, const Native* tau, Native* c,    \
                                    int ldc, Native* work, int length, int* info) {                                 \
    return apply_reflectors<T>(handle, side, operation, m, n, k, a, lda, tau, c, ldc, work, length, info);          \
  }
DEFINE_ORMQR(Sormqr, float, float)
DEFINE_ORMQR(Dormqr, double, double)
DEFINE_ORMQR(Cunmqr, cuComplex, std::complex<float>)
DEFINE_ORMQR(Zunmqr, cuDoubleComplex, std::complex<double>)

#define TYPED_ROUTINES(X, Native, T)                                                                                 \
  cusolverStatus_t cusolverDn##X##getrf_bufferSize(cusolverDnHandle_t, int, int, Native*, int, int* length) {        \
    return *length = kWorkspaceElements, kSuccess;                                                                   \
  }                                                                                                                  \
  cusolverStatus_t cusolverDn##X##getrf(cusolverDnHandle_t handle, int m, int n, Native* a, int lda, Native* work,   \
                                        int* pivots, int* info) {                                                    \
    emulator::require_on_device(work, kWorkspaceElements * sizeof(T), "getrf's workspace");                          \
    handle->enqueue([=] {                                                                                            \
      *info = emulator::factor_lu(Matrix<T>{reinterpret_cast<T*>(a), m, n, lda}.validate("getrf's matrix"), pivots); \
    });                                                                                                              \
    return kSuccess;                                                                                                 \
  }                                                                                                                  \
  cusolverStatus_t cusolverDn##X##potrfBatched(cusolverDnHandle_t handle, cublasFillMode_t fill_mode, int n,         \
                                               Native* a[], int lda, int* infos, int count) {                        \
    handle->enqueue([=] {                                                                                            \
      for (int i = 0; i < count; ++i)                                                                                \
          infos[i] = factor_cholesky<T>(fill_mode, {reinterpret_cast<T*>(a[i]), n, n, lda});                         \
    });                                                                                                              \
    return kSuccess;                                                                                                 \
  }
EMULATOR_TYPES(TYPED_ROUTINES)

// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter,
// bugprone-macro-parentheses)
