// Singular values and eigenvalues.
#pragma once

#include <complex>
#include <cstdint>

#include "tensor/ops/linalg/orthogonal.hpp"

namespace tensor {

template <class T, class Backend = Cpu>
struct SvdFactors {
  Tensor<T, Backend> U;
  Tensor<detail::RealOf<T>, Backend> S;
  Tensor<T, Backend> Vh;
};

template <class Value, class Vector, class Backend = Cpu>
struct Eigenpairs {
  Tensor<Value, Backend> eigenvalues;
  Tensor<Vector, Backend> eigenvectors;
};

/// The triangle of a Hermitian matrix that is read.
enum class Uplo : std::uint8_t { L, U };

namespace detail::inline TENSOR_ISA {

template <class X>
auto compute_svd(const X& input, bool has_vectors, bool is_full, std::string_view op_name) {
  using T = ValueOf<X>;
  const auto a = to_column_major(to_matrices<T>(input, op_name));
  const std::int64_t rows = a.size(-2), columns = a.size(-1), rank = min_int64(rows, columns);
  SvdFactors<T, BackendOf<X>> results;
  results.S = new_empty(a, append_to_batch_sizes(a.sizes(), {rank}), Dtype<RealOf<T>>());
  if (has_vectors) {
    results.U = create_column_major<T>(a, rows, is_full ? rows : rank);
    results.Vh = create_column_major<T>(a, is_full ? columns : rank, columns);
    if (rank == 0) make_identity(results.U), make_identity(results.Vh);
  }
  decompose(a,
            SvdJob<T>{get_batch_count(a.handle()), rows, columns, a.data_ptr(), results.S.data_ptr(),
                      results.U.data_ptr(), results.Vh.data_ptr(), is_full},
            TensorAccessList{op_name, {results.S, results.U, results.Vh}, {a}});
  return results;
}

template <template <class> class Job, class Value, class Vector, class X>
auto run_eigen_job(const X& matrices, bool has_vectors, std::string_view op_name) {
  const X a = to_column_major(matrices);
  const std::int64_t size = a.size(-1);
  Eigenpairs<Value, Vector, BackendOf<X>> results;
  results.eigenvalues = new_empty(a, append_to_batch_sizes(a.sizes(), {size}), Dtype<Value>());
  if (has_vectors) results.eigenvectors = create_column_major<Vector>(a, size, size);
  decompose(a,
            Job<ValueOf<X>>{get_batch_count(a.handle()), size, size, a.data_ptr(), results.eigenvalues.data_ptr(),
                            results.eigenvectors.data_ptr()},
            TensorAccessList{op_name, {results.eigenvalues, results.eigenvectors}, {a}});
  return results;
}

template <class X>
auto compute_hermitian_eigenpairs(const X& input, Uplo triangle, bool has_vectors, std::string_view op_name) {
  using T = ValueOf<X>;
  const auto a = to_square_matrices<T>(input, op_name);
  return run_eigen_job<HermitianEigenJob, RealOf<T>, T>(triangle == Uplo::L ? a : get_adjoint(a), has_vectors, op_name);
}

template <class X>
auto compute_general_eigenpairs(const X& input, bool has_vectors, std::string_view op_name) {
  using Complex = std::complex<RealOf<ValueOf<X>>>;
  return run_eigen_job<EigenJob, Complex, Complex>(to_square_matrices<ValueOf<X>>(input, op_name), has_vectors,
                                                   op_name);
}

}  // namespace detail::inline TENSOR_ISA

namespace linalg::inline TENSOR_ISA {

/// A = U diag(S) Vh, with the singular values in descending order.
template <TensorLike X>
auto svd(const X& A, Flag full_matrices = true) {
  return detail::compute_svd(A, true, full_matrices, "linalg.svd");
}

template <TensorLike X>
auto svdvals(const X& A) {
  return detail::compute_svd(A, false, false, "linalg.svdvals").S;
}

/// The eigenvalues of a Hermitian matrix in ascending order, and its orthonormal eigenvectors as columns.
template <TensorLike X>
auto eigh(const X& A, Uplo UPLO = Uplo::L) {
  return detail::compute_hermitian_eigenpairs(A, UPLO, true, "linalg.eigh");
}

template <TensorLike X>
auto eigvalsh(const X& A, Uplo UPLO = Uplo::L) {
  return detail::compute_hermitian_eigenpairs(A, UPLO, false, "linalg.eigvalsh").eigenvalues;
}

/// The complex eigenvalues in unspecified order, and the eigenvectors as columns of norm 1.
template <TensorLike X>
auto eig(const X& A) {
  return detail::compute_general_eigenpairs(A, true, "linalg.eig");
}

template <TensorLike X>
auto eigvals(const X& A) {
  return detail::compute_general_eigenpairs(A, false, "linalg.eigvals").eigenvalues;
}

template <TensorLike Left, TensorLike Values, TensorLike Right, TensorLike X>
void svd_out(Left&& U, Values&& S, Right&& Vh, const X& A, Flag full_matrices = true) {
  auto results = svd(A, full_matrices);
  detail::write_outputs("svd_out", std::tie(U, S, Vh), results.U, results.S, results.Vh);
}
TENSOR_OUT_FORM(svdvals)
TENSOR_TWO_OUT_FORM(eigh)
TENSOR_OUT_FORM(eigvalsh)
TENSOR_TWO_OUT_FORM(eig)
TENSOR_OUT_FORM(eigvals)

}  // namespace linalg::inline TENSOR_ISA
}  // namespace tensor
