// Vector norms. Intermediate values overflow or underflow only if the result does.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "tensor/ops/reduction/reductions.hpp"
#include "tensor/ops/reduction/variance_reducers.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class X>
auto compute_euclidean_norm(const X& x, const Dims& dims, bool keepdim, std::string_view op_name) {
  using T = ValueOf<X>;
  return run_reduction<T, RealOf<T>>(ops::EuclideanNorm<sizeof(RealOf<T>) == 8>(), x, dims, keepdim, op_name);
}

/// Returns {scale * norm, scale} with `dims` kept, where the first is finite even if the norm overflows the dtype.
template <class X>
auto compute_scaled_norm(const X& x, const Dims& dims, std::string_view op_name) {
  using Real = RealOf<ValueOf<X>>;
  return run_reduction<ValueOf<X>, Real, Real>(ops::ScaledEuclideanNorm<sizeof(Real) == 8>(), x, dims, true, op_name);
}

/// Returns the lazy x / max(norm, eps), for the Euclidean norm over `dims`.
template <class X>
auto divide_by_norm(const X& x, const Dims& dims, double eps, std::string_view op_name) {
  auto [norm, scale] = compute_scaled_norm(x, dims, op_name);
  norm = maximum(std::move(norm), scale * eps);
  return x * std::move(scale) / std::move(norm);
}

template <class X>
auto compute_p_norm(const X& x, double p, const Dims& dims, bool keepdim, std::string_view op_name) {
  using T = ValueOf<X>;
  using Real = RealOf<T>;
  using Wide = MathType<Real>;
  static_assert(kIsFloating<Real>, TENSOR_UNSUPPORTED_DTYPE(norm));
  if (p == 2) return compute_euclidean_norm(x, dims, keepdim, op_name);
  if (p == 0) return run_reduction<bool, Real>(ops::CountNonzero(), x, dims, keepdim, op_name);
  const auto magnitudes = abs(to(x, Dtype<MathType<T>>()));
  if (p == 1) return run_reduction<Wide, Real>(ops::Sum(), magnitudes, dims, keepdim, op_name);

  // The other norms sum powers of the magnitudes, divided by the dominant magnitude.
  const bool is_infinite = std::fabs(p) > std::numeric_limits<double>::max();
  if (x.numel() == 0 && p > 0 && !is_infinite) return compute_euclidean_norm(x, dims, keepdim, op_name);
  Tensor<Wide, BackendOf<X>> scale = p > 0 ? run_reduction<Wide, Wide>(ops::Amax(), magnitudes, dims, true, op_name)
                                           : run_reduction<Wide, Wide>(ops::Amin(), magnitudes, dims, true, op_name);
  if (!is_infinite) {
    const auto has_scale = (scale > 0) & isfinite(scale);
    const Tensor total = sum(pow(magnitudes / where(has_scale, scale, 1), p), dims, true);
    scale = where(has_scale, scale * pow(to(total, kFloat64), 1 / p), scale).to(Dtype<Wide>());
  }
  if (!keepdim) remove_dimensions(scale.handle(), dims.resolve_or_all(x.get_shape_view(), op_name));
  return materialize(to(std::move(scale), Dtype<Real>()), op_name);
}

/// Returns the p-norm over every dimension except `d`. A temporary trailing dimension keeps that list non-empty, since
/// an empty `Dims` means all dimensions.
template <class X>
auto compute_slice_norms(const X& x, double p, int d, std::string_view op_name) {
  Shape other_dims(x.dim());
  for (int other = 0; other < x.dim(); ++other) {
    if (other != d) other_dims.push_back(other);
  }
  return squeeze(compute_p_norm(transform_geometry(x, op_name, [](View& view) { unsqueeze_view(view, -1); }), p,
                                other_dims, true, op_name),
                 -1);
}

/// Returns the result of `renorm` as a lazy expression.
template <class X>
auto make_renorm_expression(const X& input, double p, Dim dim, double maxnorm) {
  if (!(p > 0)) throw_error("renorm", "expected p > 0, got ", p);
  if (!(maxnorm >= 0)) throw_error("renorm", "expected maxnorm >= 0, got ", maxnorm);
  if (input.dim() < 2) throw_error("renorm", "expected input.dim() >= 2, got shape ", input.sizes());
  const auto wide = to(input, Dtype<MathType<ValueOf<X>>>());
  Tensor factors = compute_slice_norms(wide, p, dim.resolve(input.get_shape_view(), "renorm"), "renorm");
  factors = where(factors > maxnorm, maxnorm / (factors + 1e-7), 1);  // PyTorch's epsilon
  return to(wide * std::move(factors), input.dtype());
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns sum(abs(input)^p)^(1/p), its limit for `p` = ±∞, or the number of nonzero elements for `p` = 0.
template <TensorLike X, class T = detail::ValueOf<X>>
auto norm(const X& input, double p, const Dims& dim = {}, Flag keepdim = false, Dtype<T> dtype = {}) {
  return detail::compute_p_norm(to(input, dtype), p, dim, keepdim, "norm");
}

/// Returns the square root of the sum of squares.
template <TensorLike X>
auto frobenius_norm(const X& input, const Dims& dim = {}, Flag keepdim = false) {
  TENSOR_CHECK_REDUCES(Mean, frobenius_norm, detail::ValueOf<X>);
  if (dim.size() > 2) detail::throw_error("frobenius_norm", "expected at most 2 entries in dim, got ", dim.size());
  return detail::compute_euclidean_norm(input, dim, keepdim, "frobenius_norm");
}

/// This overload without `p` instantiates only the Euclidean norm.
template <TensorLike X>
auto norm(const X& input) {
  return frobenius_norm(input);
}

template <TensorLike Out, TensorLike X, class... A>
Out norm_out(Out&& out, const X& input, double p = 2, const Dims& dim = {}, const A&... arguments) {
  detail::move_out(out, norm(input, p, dim, arguments...), "norm_out");
  return std::forward<Out>(out);
}
TENSOR_OUT_FORM_WITH_DIMS(frobenius_norm)

/// Returns the p-norm of `input - other`.
template <TensorLike A, TensorLike B>
auto dist(const A& input, const B& other, double p = 2) {
  return detail::compute_p_norm(input - other, p, {}, false, "dist");
}

/// Returns the norm of each slice along `dim`, in a shape that broadcasts to `v`. As in PyTorch, `dim` -1 means the
/// norm of the whole tensor.
template <TensorLike X>
auto norm_except_dim(const X& v, double pow = 2, Dim dim = 0) {
  if (dim.is_number(-1)) return detail::compute_p_norm(v, pow, {}, false, "norm_except_dim");
  return detail::compute_slice_norms(v, pow, detail::resolve_existing_dim(v.get_shape_view(), dim, "norm_except_dim"),
                                     "norm_except_dim");
}

/// Rescales each slice along `dim` whose p-norm exceeds `maxnorm` so that its norm is `maxnorm`.
template <TensorLike X>
auto renorm(const X& input, double p, Dim dim, double maxnorm) {
  return clone(detail::make_renorm_expression(input, p, dim, maxnorm));
}

template <TensorLike Out, TensorLike X>
Out renorm_out(Out&& out, const X& input, double p, Dim dim, double maxnorm) {
  detail::write_out(out, detail::make_renorm_expression(input, p, dim, maxnorm), "renorm_out");
  return std::forward<Out>(out);
}

template <TensorLike Self>
Self renorm_(Self&& self, double p, Dim dim, double maxnorm) {
  return renorm_out(std::forward<Self>(self), self, p, dim, maxnorm);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
