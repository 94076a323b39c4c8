// Square linear systems, inverses, matrix powers, and the LU and Cholesky factorizations.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>

#include "tensor/ops/linalg/matrices.hpp"

namespace tensor {

template <class T, class Backend = Cpu>
struct LuFactors {
  Tensor<T, Backend> LU;
  Tensor<std::int32_t, Backend> pivots;
};

namespace detail::inline TENSOR_ISA {

template <class Backend, class T>
void factorize_and_solve(const EliminationJob<T>& job, std::string_view op_name) {
  const View& batch_view = job.x != nullptr ? *job.x : job.a;
  if (batch_view.numel == 0) return;
  check_no_failure(Engine<Backend>::factorize_and_solve(job, op_name), batch_view.size_list(),
                   job.factorization == Factorization::Cholesky ? "is not positive definite" : "is singular", op_name);
}

/// Runs `job` on the right-hand sides `b`, or on the identity if `b` is null, and returns the solutions.
template <class T, class Backend>
Tensor<T, Backend> solve_system(EliminationJob<T> job, const Tensor<T, Backend>* b, std::string_view op_name) {
  const Tensor<T, Backend> like =
      b != nullptr ? broadcast_batch(*b, job.a, op_name) : Tensor<T, Backend>(Handle(job.a));
  auto x = new_empty(like, like.sizes());
  job.b = b != nullptr ? &like.get_shape_view() : nullptr;
  job.x = &x.get_shape_view();
  factorize_and_solve<Backend>(job, op_name);
  return x;
}

/// Solves AX = B if `left`, and otherwise XA = B by transposition. `solve_left(A, B)` solves AX = B.
template <class X, class SolveLeft>
X solve_left_or_right(const X& a, const X& b, bool left, std::string_view op_name, const SolveLeft& solve_left) {
  check_system_shapes(a.handle(), b.handle(), left, op_name);
  return left ? solve_left(a, b) : transpose_matrices(solve_left(transpose_matrices(a), transpose_matrices(b)));
}

template <class X>
X solve_triangular_system(const X& a, const X* b, bool upper, bool unit, std::string_view op_name) {
  const Triangle triangle = unit ? Triangle::Unit : Triangle::NonUnit;
  return solve_system<ValueOf<X>>({a.handle(), Factorization::Precomputed, SingularityCheck::None,
                                   upper ? Triangle::Unused : triangle, upper ? triangle : Triangle::Unused},
                                  b, op_name);
}

template <class X>
X solve_by_cholesky(const X& factor, const X* b, bool upper, std::string_view op_name) {
  const X lower = upper ? get_adjoint(factor) : factor;
  const X intermediate = solve_triangular_system(lower, b, false, false, op_name);
  return solve_triangular_system(upper ? factor : get_adjoint(factor), &intermediate, true, false, op_name);
}

template <class X>
auto compute_lu_factors(const X& a, std::string_view op_name) {
  using T = ValueOf<X>;
  const std::int64_t rows = a.size(-2), columns = a.size(-1);
  LuFactors<T, BackendOf<X>> results{
      create_column_major<T>(a, rows, columns),
      new_empty(a, append_to_batch_sizes(a.sizes(), {min_int64(rows, columns)}), kInt32)};
  const auto pivots = unsqueeze(results.pivots, -2);
  factorize_and_solve<BackendOf<X>>(EliminationJob<T>{.a = a.handle(),
                                                      .factorization = Factorization::Lu,
                                                      .singularity_check = SingularityCheck::ZeroPivot,
                                                      .factors = &results.LU.get_shape_view(),
                                                      .pivots = &pivots.get_shape_view()},
                                    op_name);
  return results;
}

/// If `is_transposed`, `factors` are the transposed LU factors, and the system has the transposed matrix.
template <class X, class Pivots>
X solve_by_lu(const X& factors, const Pivots& pivots, const X& b, bool is_transposed, std::string_view op_name) {
  const auto pivot_rows = unsqueeze(pivots, -2);
  return solve_system<ValueOf<X>>({.a = factors.handle(),
                                   .factorization = Factorization::Precomputed,
                                   .lower = is_transposed ? Triangle::NonUnit : Triangle::Unit,
                                   .upper = is_transposed ? Triangle::Unit : Triangle::NonUnit,
                                   .pivots = &pivot_rows.get_shape_view(),
                                   .is_transposed = is_transposed},
                                  &b, op_name);
}

}  // namespace detail::inline TENSOR_ISA

namespace linalg::inline TENSOR_ISA {

/// X with AX = B, or XA = B unless `left`. B holds vectors if it has one dimension, or A's shape without the last.
template <TensorLike Matrices, TensorLike Rhs>
auto solve(const Matrices& A, const Rhs& B, Flag left = true) {
  using namespace detail;
  using T = CommonElementType<Matrices, Rhs>;
  constexpr std::string_view kOpName = "linalg.solve";
  const auto a = to_square_matrices<T>(A, kOpName);
  const bool has_vectors = is_vector_rhs(B.get_shape_view(), a.handle());
  const auto rhs = materialize(B, kOpName);
  const auto b = to_matrices<T>(has_vectors ? unsqueeze(rhs, left ? -1 : -2) : rhs, kOpName);
  auto x = solve_left_or_right(a, b, left, kOpName, [&](const auto& matrices, const auto& right_sides) {
    if (get_batch_count(matrices.handle()) >=
        get_batch_count(broadcast_batch(right_sides, matrices.handle(), kOpName).handle()))
      return solve_system<T>(
          {matrices.handle(), Factorization::Lu, SingularityCheck::ZeroPivot, Triangle::Unit, Triangle::NonUnit},
          &right_sides, kOpName);
    const auto shared_factors = compute_lu_factors(matrices, kOpName);
    return solve_by_lu(shared_factors.LU, shared_factors.pivots, right_sides, false, kOpName);
  });
  return has_vectors ? squeeze(x, left ? -1 : -2) : x;
}

/// Also throws if a pivot is smaller than its rounding error, since the result would have no correct digit.
template <TensorLike X>
auto inv(const X& A) {
  using namespace detail;
  const auto a = to_square_matrices<ValueOf<X>>(A, "linalg.inv");
  return solve_system<ValueOf<X>, BackendOf<X>>(
      {a.handle(), Factorization::Lu, SingularityCheck::NegligiblePivot, Triangle::Unit, Triangle::NonUnit}, nullptr,
      "linalg.inv");
}

/// As `solve`, reading one triangle of A. As in PyTorch, a 0 on the diagonal results in infinities or NaN.
template <TensorLike Matrices, TensorLike Rhs>
auto solve_triangular(const Matrices& A, const Rhs& B, Flag upper, Flag left = true, Flag unitriangular = false) {
  using namespace detail;
  using T = CommonElementType<Matrices, Rhs>;
  constexpr std::string_view kOpName = "linalg.solve_triangular";
  return solve_left_or_right(to_square_matrices<T>(A, kOpName), to_matrices<T>(B, kOpName), left, kOpName,
                             [&](const auto& a, const auto& b) {
                               return solve_triangular_system(a, &b, upper == left, unitriangular, kOpName);
                             });
}

/// L and U packed in one matrix, and the 1-based pivot indices.
template <TensorLike X>
auto lu_factor(const X& A, Flag pivot = true) {
  if (!pivot)
    detail::throw_error("linalg.lu_factor",
                        "expected pivot = true, got false; as in PyTorch on the CPU, LU always pivots");
  return detail::compute_lu_factors(detail::to_matrices<detail::ValueOf<X>>(A, "linalg.lu_factor"), "linalg.lu_factor");
}

/// As `solve`, from `lu_factor`'s results, for that matrix or its adjoint.
template <TensorLike Factors, TensorLike Pivots, TensorLike Rhs>
auto lu_solve(const Factors& LU, const Pivots& pivots, const Rhs& B, Flag left = true, Flag adjoint = false) {
  using namespace detail;
  using T = CommonElementType<Factors, Rhs>;
  constexpr std::string_view kOpName = "linalg.lu_solve";
  static_assert(Pivots::scalar_type() == kInt32, "tensor: pivots have the dtype int32.");
  const auto factors = to_square_matrices<T>(LU, kOpName);
  const auto pivot_indices = rename(materialize(pivots, kOpName), std::nullopt);
  if (pivot_indices.sizes() != append_to_batch_sizes(factors.sizes(), {factors.size(-1)}))
    throw_error(kOpName, "expected pivots of shape ", append_to_batch_sizes(factors.sizes(), {factors.size(-1)}),
                ", got ", pivot_indices.sizes());
  if (!item(all((pivot_indices >= 1) & (pivot_indices <= factors.size(-1)))))
    throw_error(kOpName, "expected every pivot in [1, ", factors.size(-1), "]");
  return solve_left_or_right(
      adjoint ? get_adjoint(factors) : factors, to_matrices<T>(B, kOpName), left, kOpName,
      [&](const auto& a, const auto& b) { return solve_by_lu(a, pivot_indices, b, adjoint == left, kOpName); });
}

/// The lower triangular L with A = L Lᴴ, or its adjoint if `upper`. It reads only that triangle.
template <TensorLike X>
auto cholesky(const X& A, Flag upper = false) {
  using namespace detail;
  const auto input_matrices = to_square_matrices<ValueOf<X>>(A, "linalg.cholesky"),
             a = upper ? transpose_matrices(input_matrices) : input_matrices;
  auto factor = new_empty(a, a.sizes());
  factorize_and_solve<BackendOf<X>>(
      EliminationJob<ValueOf<X>>{
          .a = a.handle(), .factorization = Factorization::Cholesky, .factors = &factor.get_shape_view()},
      "linalg.cholesky");
  return upper ? transpose_matrices(factor) : factor;
}

TENSOR_OUT_FORM(solve)
TENSOR_OUT_FORM(inv)
TENSOR_OUT_FORM(solve_triangular)
TENSOR_TWO_OUT_FORM(lu_factor)
TENSOR_OUT_FORM(lu_solve)
TENSOR_OUT_FORM(cholesky)

}  // namespace linalg::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// X with AX = B, from the Cholesky factor of A.
template <TensorLike Rhs, TensorLike Factor>
auto cholesky_solve(const Rhs& B, const Factor& L, Flag upper = false) {
  using namespace detail;
  using T = CommonElementType<Rhs, Factor>;
  const auto factor = to_square_matrices<T>(L, "cholesky_solve"), b = to_matrices<T>(B, "cholesky_solve");
  check_system_shapes(factor.handle(), b.handle(), true, "cholesky_solve");
  return solve_by_cholesky(factor, &b, upper, "cholesky_solve");
}

/// The inverse of A, from its Cholesky factor.
template <TensorLike X>
auto cholesky_inverse(const X& L, Flag upper = false) {
  using namespace detail;
  const auto factor = to_square_matrices<ValueOf<X>>(L, "cholesky_inverse"),
             lower = upper ? get_adjoint(factor) : factor;
  const auto inverse = solve_system<ValueOf<X>, BackendOf<X>>(
      {lower.handle(), Factorization::Precomputed, SingularityCheck::ZeroPivot, Triangle::NonUnit}, nullptr,
      "cholesky_inverse");
  return matmul(get_adjoint(inverse), inverse);
}

/// Uses repeated squaring. For a negative `n`, it raises the inverse to the power -`n`.
template <TensorLike X>
auto matrix_power(const X& input, Index n) {
  using namespace detail;
  using T = ValueOf<X>;
  if (input.dim() < 2 || input.size(-2) != input.size(-1))
    throw_error("matrix_power", "expected square matrices, got shape ", input.sizes());
  ResultLike<X> base(make_unnamed_view(materialize_as<T>(input, "matrix_power"))), result;
  if (n == 0) return make_identity(new_empty(base, base.sizes()));
  if (n == 1) return clone(base);
  if constexpr (kIsInteger<T> || kIsReducedFloat<T>) {
    if (n < 0)
      throw_error("matrix_power", "expected n >= 0 for dtype ", scalar_type_of<T>, ", which has no inverse, got ",
                  n.value);
  } else if (n < 0) {
    base = linalg::inv(base);
  }
  const auto power = static_cast<std::uint64_t>(n.value);
  for (std::uint64_t remaining = n < 0 ? 0 - power : power;; base = matmul(base, base)) {
    if (remaining % 2 != 0) result = result.dim() == 1 ? base : matmul(result, base);
    remaining /= 2;
    if (remaining == 0) return result;
  }
}

TENSOR_OUT_FORM(cholesky_solve)
TENSOR_OUT_FORM(cholesky_inverse)
TENSOR_OUT_FORM(matrix_power)

}  // namespace TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(linalg, cholesky_solve, cholesky_solve)
TENSOR_HOOK(linalg, cholesky_inverse, cholesky_inverse)
TENSOR_HOOK(linalg, matrix_power, matrix_power)
