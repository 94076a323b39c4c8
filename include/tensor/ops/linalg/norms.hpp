// The norms of tensor/linalg.hpp.
#pragma once

#include <cstdint>
#include <limits>

#include "tensor/ops/linalg/spectral.hpp"
#include "tensor/ops/reduction/norms.hpp"

namespace tensor {

enum class MatrixNorm : std::uint8_t { Fro, Nuc };

namespace detail::inline TENSOR_ISA {

/// Moves the two dimensions `dim` of `input` to the end, and calls `compute_norm`, which returns one value per matrix.
template <class X, class ComputeNorm>
auto reduce_matrices(const X& input, const Dims& dim, bool keepdim, std::string_view op_name,
                     const ComputeNorm& compute_norm) {
  const View& view = input.get_shape_view();
  if (dim.size() != 2) throw_error(op_name, "expected dim to list 2 dimensions, got ", dim.size());
  if (view.rank < 2) throw_error(op_name, "expected at least 2 dimensions, got shape ", input.sizes());
  const DimSet reduced = dim.resolve(view, op_name);
  auto result = compute_norm(rename(movedim(materialize(input, op_name), dim, {-2, -1}), std::nullopt));
  for (int d = 0; keepdim && d < view.rank; ++d) {
    if (contains(reduced, d)) unsqueeze_(result, d);
  }
  if (view.named) copy_remaining_names(result.handle(), view, reduced);
  return result;
}

/// The half types are computed in float.
template <class X>
auto compute_singular_values(const X& matrices, std::string_view op_name) {
  return compute_svd(to(matrices, Dtype<MathType<ValueOf<X>>>()), false, false, op_name).S;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The sum of the singular values.
template <TensorLike X>
auto nuclear_norm(const X& input, const Dims& dim = {}, Flag keepdim = false) {
  using namespace detail;
  return reduce_matrices(
      input, dim.size() == 0 && input.dim() == 2 ? Dims{0, 1} : dim, keepdim, "nuclear_norm", [](const auto& matrices) {
        return cast_to_result_type<RealOf<ValueOf<X>>>(sum(compute_singular_values(matrices, "nuclear_norm"), -1));
      });
}
TENSOR_OUT_FORM_WITH_DIMS(nuclear_norm)

/// The Frobenius norm or the nuclear one.
template <TensorLike X>
auto norm(const X& input, MatrixNorm p, const Dims& dim = {}, Flag keepdim = false) {
  return p == MatrixNorm::Fro ? frobenius_norm(input, dim, keepdim) : nuclear_norm(input, dim, keepdim);
}

}  // namespace TENSOR_ISA

namespace linalg::inline TENSOR_ISA {

/// As `norm`.
template <TensorLike X, class T = detail::ValueOf<X>>
auto vector_norm(const X& x, double ord = 2, const Dims& dim = {}, Flag keepdim = false, Dtype<T> dtype = {}) {
  return detail::compute_p_norm(to(x, dtype), ord, dim, keepdim, "linalg.vector_norm");
}

template <TensorLike Out, TensorLike X, class... A>
Out vector_norm_out(Out&& out, const X& x, double ord = 2, const Dims& dim = {}, const A&... arguments) {
  detail::move_out(out, vector_norm(x, ord, dim, arguments...), "linalg.vector_norm_out");
  return std::forward<Out>(out);
}

template <TensorLike X, class T = detail::ValueOf<X>>
auto matrix_norm(const X& A, MatrixNorm ord = MatrixNorm::Fro, const Dims& dim = {-2, -1}, Flag keepdim = false,
                 Dtype<T> dtype = {}) {
  return detail::reduce_matrices(to(A, dtype), dim, keepdim, "linalg.matrix_norm",
                                 [&](const auto& matrices) { return norm(matrices, ord, {-2, -1}); });
}

/// The maximum absolute column sum for `ord` = 1, absolute row sum for ∞, or singular value for 2. For -1, -∞ and -2 it
/// is the minimum.
template <TensorLike X, class T = detail::ValueOf<X>>
auto matrix_norm(const X& A, double ord, const Dims& dim = {-2, -1}, Flag keepdim = false, Dtype<T> dtype = {}) {
  using namespace detail;
  constexpr std::string_view kOpName = "linalg.matrix_norm";
  const double abs_ord = std::fabs(ord);
  if (abs_ord != 1 && abs_ord != 2 && !(abs_ord > std::numeric_limits<double>::max()))
    throw_error(kOpName, "expected ord to be ±1, ±2 or ±inf, got ", ord);
  return reduce_matrices(to(A, dtype), dim, keepdim, kOpName, [&](const auto& matrices) {
    const auto magnitudes = abs_ord == 2 ? compute_singular_values(matrices, kOpName)
                                         : sum(abs(to(matrices, Dtype<MathType<T>>())), abs_ord == 1 ? -2 : -1);
    return cast_to_result_type<RealOf<T>>(ord < 0                    ? amin(magnitudes, -1)
                                          : magnitudes.size(-1) != 0 ? amax(magnitudes, -1)
                                                                     : sum(magnitudes, -1));
  });
}

template <TensorLike Out, TensorLike X, class Order = MatrixNorm, class... A>
Out matrix_norm_out(Out&& out, const X& x, Order ord = MatrixNorm::Fro, const Dims& dim = {-2, -1},
                    const A&... arguments) {
  detail::move_out(out, matrix_norm(x, ord, dim, arguments...), "linalg.matrix_norm_out");
  return std::forward<Out>(out);
}

/// The ratio of the largest to the smallest singular value. A solution loses about log10 of it in decimal digits.
template <TensorLike X>
auto cond(const X& A) {
  const auto values = detail::compute_svd(A, false, false, "linalg.cond").S;
  if (values.size(-1) == 0) return sum(values, -1);
  const auto largest = select(values, -1, 0);
  return clone(where(largest == 0, 1, largest) / select(values, -1, -1));
}

}  // namespace linalg::inline TENSOR_ISA
}  // namespace tensor
