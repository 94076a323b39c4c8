// Least squares, the pseudoinverse and the rank.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "tensor/ops/linalg/spectral.hpp"

namespace tensor {

/// As in PyTorch, the `Driver` determines which members are empty.
template <class T, class Backend = Cpu>
struct LeastSquares {
  Tensor<T, Backend> solution;
  Tensor<detail::RealOf<T>, Backend> residuals;
  Tensor<std::int64_t, Backend> rank;
  Tensor<detail::RealOf<T>, Backend> singular_values;
};

/// LAPACK's driver names. `Gelsy` and `Gels` use a complete orthogonal decomposition, and the others the SVD.
enum class Driver : std::uint8_t { Gelsy, Gels, Gelsd, Gelss };

namespace detail::inline TENSOR_ISA {

/// Returns the default `rtol`: the rounding error of a zero singular value, relative to the largest one.
template <class X>
double get_default_rtol(const X& a) {
  return std::numeric_limits<RealOf<ValueOf<X>>>::epsilon() * static_cast<double>(max_int64(a.size(-2), a.size(-1)));
}

/// Returns the mask of the `magnitudes` above max(`atol`, `rtol` * the largest). Each tolerance is a number, a tensor
/// of the batch's shape, or std::nullopt. `default_rtol` applies if `rtol` is std::nullopt and `atol` is not positive.
template <class Values, class Absolute, class Relative>
Tensor<bool, BackendOf<Values>> find_significant_values(const Values& magnitudes, const Absolute& atol,
                                                        const Relative& rtol, double default_rtol) {
  const auto to_tolerance_tensor = [&]<class Tolerance>([[maybe_unused]] const Tolerance& tolerance) {
    if constexpr (TensorLike<Tolerance>)
      return unsqueeze(clone(to(tolerance, kFloat64)), -1);
    else if constexpr (kIsNullopt<Tolerance>)
      return new_zeros(magnitudes, {}, kFloat64);
    else
      return new_full(magnitudes, {}, tolerance, kFloat64);
  };
  if (magnitudes.size(-1) == 0) return empty_like(magnitudes, kBool);
  const Tensor absolute = to_tolerance_tensor(atol),
               relative = kIsNullopt<Relative> ? clone(where(absolute > 0, to_tolerance_tensor(0), default_rtol))
                                               : to_tolerance_tensor(rtol);
  return logical_not(magnitudes <= maximum(absolute, relative * amax(magnitudes, -1, true)));  // NaN propagates
}

/// Returns V diag(1 / `values`) `projected`, where `projected` is Uᴴ b. Only the values in `is_significant` contribute.
template <class X, class Values, class Mask>
X apply_pseudoinverse(const X& v, const Values& values, const Mask& is_significant, const X& projected) {
  return matmul(v, where(unsqueeze(is_significant, -1), projected / unsqueeze(values, -1), 0));
}

}  // namespace detail::inline TENSOR_ISA

namespace linalg::inline TENSOR_ISA {

/// The minimum-norm X among those that minimize ‖AX - B‖. B may hold vectors, as in `solve`.
template <TensorLike Matrices, TensorLike Rhs>
auto lstsq(const Matrices& A, const Rhs& B, std::optional<double> rcond = {}, Driver driver = Driver::Gelsy) {
  using namespace detail;
  using T = CommonElementType<Matrices, Rhs>;
  constexpr std::string_view kOpName = "linalg.lstsq";
  auto a = to_matrices<T>(A, kOpName);
  const bool has_vectors = is_vector_rhs(B.get_shape_view(), a.handle());
  const auto rhs = materialize(B, kOpName);
  const auto b = broadcast_batch(to_matrices<T>(has_vectors ? unsqueeze(rhs, -1) : rhs, kOpName), a.handle(), kOpName);
  check_system_shapes(a.handle(), b.handle(), true, kOpName);
  a = broadcast_batch(a, b.handle(), kOpName);
  const std::int64_t rows = a.size(-2), columns = a.size(-1), rhs_count = b.size(-1);
  const double tolerance = !rcond       ? get_default_rtol(a)
                           : *rcond < 0 ? std::numeric_limits<RealOf<T>>::epsilon()
                                        : *rcond;

  LeastSquares<T, BackendOf<Matrices>> results;
  const bool returns_singular_values = driver == Driver::Gelsd || driver == Driver::Gelss;
  // cuSOLVER has no complete orthogonal decomposition.
  if (returns_singular_values || Matrices::is_cuda()) {
    const auto factors = compute_svd(a, true, false, kOpName);
    const auto is_significant = find_significant_values(factors.S, std::nullopt, tolerance, 0);
    results.solution =
        apply_pseudoinverse(get_adjoint(factors.Vh), factors.S, is_significant, matmul(get_adjoint(factors.U), b));
    results.rank = count_nonzero(is_significant, -1);
    if (returns_singular_values) results.singular_values = factors.S;
  } else if constexpr (!Matrices::is_cuda()) {
    const auto matrices = to_column_major(a), column_major_b = to_column_major(b);
    results.solution = zero_(create_column_major<T>(a, columns, rhs_count));
    results.rank = new_zeros(a, append_to_batch_sizes(a.sizes(), {}), kInt64);
    decompose(
        a,
        LeastSquaresJob<T>{get_batch_count(a.handle()), rows, columns, rhs_count, matrices.data_ptr(),
                           column_major_b.data_ptr(), results.solution.data_ptr(), results.rank.data_ptr(), tolerance},
        TensorAccessList{kOpName, {results.solution, results.rank}, {matrices, column_major_b}});
  }
  if (rows > columns && driver != Driver::Gelsy && (driver == Driver::Gels || item(all(results.rank == columns))))
    results.residuals = sum(square(abs(matmul(a, results.solution) - b)), -2);
  if (driver == Driver::Gels) results.rank = new_empty(a, {0}, kInt64);
  if (has_vectors) squeeze_(results.solution, -1);
  return results;
}

// `pinv` and `matrix_rank` treat singular values up to max(atol, rtol * the largest) as 0. Each tolerance is a number,
// a tensor of the batch's shape, or std::nullopt. Without either, rtol is the dtype's epsilon times max(rows, columns).

template <TensorLike X, class Absolute = std::nullopt_t, class Relative = std::nullopt_t>
auto pinv(const X& A, const Absolute& atol = std::nullopt, const Relative& rtol = std::nullopt,
          Flag hermitian = false) {
  using namespace detail;
  if (hermitian) {
    const auto [values, vectors] = compute_hermitian_eigenpairs(A, Uplo::L, true, "linalg.pinv");
    return apply_pseudoinverse(vectors, values,
                               find_significant_values(clone(abs(values)), atol, rtol, get_default_rtol(A)),
                               get_adjoint(vectors));
  }
  const auto factors = compute_svd(A, true, false, "linalg.pinv");
  return apply_pseudoinverse(get_adjoint(factors.Vh), factors.S,
                             find_significant_values(factors.S, atol, rtol, get_default_rtol(A)),
                             get_adjoint(factors.U));
}

template <TensorLike X, class Absolute = std::nullopt_t, class Relative = std::nullopt_t>
auto matrix_rank(const X& A, const Absolute& atol = std::nullopt, const Relative& rtol = std::nullopt,
                 Flag hermitian = false) {
  using namespace detail;
  constexpr std::string_view kOpName = "linalg.matrix_rank";
  const auto magnitudes = hermitian ? clone(abs(compute_hermitian_eigenpairs(A, Uplo::L, false, kOpName).eigenvalues))
                                    : compute_svd(A, false, false, kOpName).S;
  if (item(any(isnan(magnitudes)))) throw_error(kOpName, "expected finite elements in A, got one that is not finite");
  return count_nonzero(find_significant_values(magnitudes, atol, rtol, get_default_rtol(A)), -1);
}

template <TensorLike Solution, TensorLike Residuals, TensorLike Rank, TensorLike Values, class... A>
void lstsq_out(Solution&& solution, Residuals&& residuals, Rank&& rank, Values&& singular_values,
               const A&... arguments) {
  auto results = lstsq(arguments...);
  detail::write_outputs("lstsq_out", std::tie(solution, residuals, rank, singular_values), results.solution,
                        results.residuals, results.rank, results.singular_values);
}
TENSOR_OUT_FORM(pinv)
TENSOR_OUT_FORM(matrix_rank)

}  // namespace linalg::inline TENSOR_ISA
}  // namespace tensor
