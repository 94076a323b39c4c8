// The QR factorization and its Householder reflectors.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/ops/linalg/matrices.hpp"
#include "tensor/ops/shape/diagonals.hpp"

namespace tensor {

template <class T, class Backend = Cpu>
struct HouseholderFactors {
  Tensor<T, Backend> a, tau;
};

template <class T, class Backend = Cpu>
struct QrFactors {
  Tensor<T, Backend> Q, R;
};

/// Whether Q has as many columns as R needs, is square, or is left empty.
enum class QrMode : std::uint8_t { Reduced, Complete, R };

namespace detail::inline TENSOR_ISA {

/// Runs `job` on the matrices `a`, unless they are empty. Throws if one does not converge.
template <class X, class Job>
void decompose(const X& a, const Job& job, const TensorAccessList& tensors) {
  if (a.numel() != 0)
    check_no_failure(Engine<BackendOf<X>>::decompose(job, tensors), a.sizes(), "did not converge", tensors.op_name);
}

/// Multiplies the column-major `b` in place by the product of the reflectors in `a`, or by its adjoint, and returns it.
template <class X, class Tau>
X apply_reflectors(const X& a, const Tau& input_tau, X b, bool adjoint, bool is_identity, std::string_view op_name) {
  using T = ValueOf<X>;
  const X tau = contiguous(X(materialize_as<T>(input_tau, op_name)));
  const std::int64_t count = tau.dim() > 0 ? tau.size(-1) : -1;
  if (tau.sizes() != append_to_batch_sizes(a.sizes(), {count}) || count > min_int64(a.size(-2), a.size(-1)))
    throw_error(op_name, "expected tau of shape (*, k) with k <= min(m, n) for input of shape (*, m, n), got ",
                tau.sizes(), " and ", a.sizes());
  const X vectors = to_column_major(narrow(a, -1, 0, count));
  if (b.numel() != 0)
    decompose(vectors,
              ReflectionJob<T>{get_batch_count(a.handle()), a.size(-2), count, b.size(-1), vectors.data_ptr(),
                               tau.data_ptr(), b.data_ptr(), adjoint, is_identity},
              TensorAccessList{op_name, {b}, {vectors, tau}});
  return b;
}

/// Returns the first `columns` columns of Q, the product of the reflectors.
template <class X, class Tau>
X form_q(const X& a, const Tau& tau, std::int64_t columns, std::string_view op_name) {
  return apply_reflectors(a, tau, make_identity(create_column_major<ValueOf<X>>(a, a.size(-2), columns)), false, true,
                          op_name);
}

template <class X>
auto compute_householder_factors(const X& input, std::string_view op_name) {
  using T = ValueOf<X>;
  const auto a = clone_column_major(to_matrices<T>(input, op_name));
  const auto tau = new_empty(a, append_to_batch_sizes(a.sizes(), {min_int64(a.size(-2), a.size(-1))}));
  decompose(a, HouseholderJob<T>{get_batch_count(a.handle()), a.size(-2), a.size(-1), a.data_ptr(), tau.data_ptr()},
            TensorAccessList{op_name, {a, tau}, {}});
  return HouseholderFactors<T, BackendOf<X>>{a, tau};
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// R with the Householder vectors of Q below its diagonal, and their scalar factors `tau`, as in LAPACK.
template <TensorLike X>
auto geqrf(const X& input) {
  return detail::compute_householder_factors(input, "geqrf");
}

/// The first columns of Q, as many as `input` has, from `geqrf`'s results.
template <TensorLike X, TensorLike Tau>
auto orgqr(const X& input, const Tau& tau) {
  const auto a = detail::to_matrices<detail::CommonElementType<X, Tau>>(input, "orgqr");
  if (a.size(-2) < a.size(-1))
    detail::throw_error("orgqr", "expected input.size(-2) >= input.size(-1), got shape ", a.sizes());
  return detail::form_q(a, tau, a.size(-1), "orgqr");
}

/// Q @ other, or other @ Q unless `left`, with Q's adjoint if `transpose`. Q is never formed.
template <TensorLike X, TensorLike Tau, TensorLike Other>
auto ormqr(const X& input, const Tau& tau, const Other& other, Flag left = true, Flag transpose = false) {
  using namespace detail;
  using T = CommonElementType<X, Tau, Other>;
  const auto a = to_matrices<T>(input, "ormqr"), other_matrices = to_matrices<T>(other, "ormqr"),
             b = left ? other_matrices : get_adjoint(other_matrices);
  if (b.sizes() != append_to_batch_sizes(a.sizes(), {a.size(-2), b.size(-1)}))
    throw_error("ormqr", "expected other with the batch sizes of input and ", a.size(-2), left ? " rows" : " columns",
                ", got shape ", other_matrices.sizes(), " for input of shape ", a.sizes());
  if (tau.dim() == 0 || tau.size(-1) != min_int64(a.size(-2), a.size(-1)))
    throw_error("ormqr", "expected tau.size(-1) == ", min_int64(a.size(-2), a.size(-1)), " for input of shape ",
                a.sizes(), ", got shape ", tau.sizes());
  auto result = apply_reflectors(a, tau, clone_column_major(b), transpose == left, false, "ormqr");
  return left ? result : get_adjoint(result);
}

TENSOR_TWO_OUT_FORM(geqrf)
TENSOR_OUT_FORM(orgqr)
TENSOR_OUT_FORM(ormqr)

}  // namespace TENSOR_ISA

namespace linalg::inline TENSOR_ISA {

/// A = QR, where Q has orthonormal columns and R is upper triangular.
template <TensorLike X>
auto qr(const X& A, QrMode mode = QrMode::Reduced) {
  using namespace detail;
  const auto factors = compute_householder_factors(A, "linalg.qr");
  const std::int64_t inner = mode == QrMode::Complete ? A.size(-2) : min_int64(A.size(-2), A.size(-1));
  return QrFactors<ValueOf<X>, BackendOf<X>>{
      mode == QrMode::R ? new_empty(factors.a, {0}) : form_q(factors.a, factors.tau, inner, "linalg.qr"),
      triu(narrow(factors.a, -2, 0, inner))};
}
TENSOR_TWO_OUT_FORM(qr)

}  // namespace linalg::inline TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(linalg, geqrf, geqrf)
TENSOR_HOOK(linalg, orgqr, orgqr)
TENSOR_HOOK(linalg, ormqr, ormqr)
