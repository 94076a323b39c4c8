// Reductions over any set of dimensions.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "tensor/dispatch/reduction.hpp"
#include "tensor/ops/pointwise/functions.hpp"
#include "tensor/ops/reduction/reducers.hpp"
#include "tensor/ops/view/queries.hpp"
#include "tensor/ops/view/views.hpp"

namespace tensor {

/// Values, and their indices along a dimension of the input.
template <class T, class Backend = Cpu>
struct ValuesIndices {
  Tensor<T, Backend> values;
  Tensor<std::int64_t, Backend> indices;
};

template <class T, class Backend = Cpu>
struct MinMax {
  Tensor<T, Backend> min, max;
};

namespace detail::inline TENSOR_ISA {

/// The dtype of X, or float32 for bool and the integers.
template <class X>
using FloatResultType = std::conditional_t<kIsFloating<ValueOf<X>> || kIsComplex<ValueOf<X>>, ValueOf<X>, float>;

template <class A, class B>
auto compute_dot_product(const A& a, const B& b, std::string_view op_name) {
  using T = typename decltype(result_type(a, b))::type;
  if (a.dim() != 1 || b.dim() != 1)
    throw_error(op_name, "expected 1-d inputs, got shapes ", a.sizes(), " and ", b.sizes());
  if (a.sizes() != b.sizes())
    throw_error(op_name, "expected inputs of equal length, got shapes ", a.sizes(), " and ", b.sizes());
  return run_reduction<MathType<T>, T>(ops::Sum(), to(a, Dtype<MathType<T>>()) * to(b, Dtype<MathType<T>>()), {}, false,
                                       op_name);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

TENSOR_REDUCTION_FUNCTIONS_WITH_DTYPE(Sum, sum)
TENSOR_REDUCTION_FUNCTIONS_WITH_DTYPE(Mean, mean)
TENSOR_REDUCTION_FUNCTIONS_WITH_DTYPE(NanSum, nansum)
TENSOR_REDUCTION_FUNCTIONS_WITH_DTYPE(NanMean, nanmean)
TENSOR_REDUCTION_FUNCTIONS_WITH_DTYPE(Prod, prod)
TENSOR_REDUCTION_FUNCTIONS(Amax, amax)
TENSOR_REDUCTION_FUNCTIONS(Amin, amin)

// As in PyTorch, `all` and `any` return uint8 for a uint8 input, and otherwise bool.
#define TENSOR_LOGICAL_REDUCTION(Op, name)                                             \
  template <TensorLike X>                                                              \
  auto name(const X& input, const Dims& dim = {}, Flag keepdim = false) {              \
    using Result = std::conditional_t<X::scalar_type() == kUInt8, std::uint8_t, bool>; \
    return detail::run_reduction<bool, Result>(ops::Op(), input, dim, keepdim, #name); \
  }                                                                                    \
  TENSOR_OUT_FORM_WITH_DIMS(name)
TENSOR_LOGICAL_REDUCTION(All, all)
TENSOR_LOGICAL_REDUCTION(Any, any)
#undef TENSOR_LOGICAL_REDUCTION

template <TensorLike X>
auto count_nonzero(const X& input, const Dims& dim = {}) {
  return detail::run_reduction<bool, std::int64_t>(ops::CountNonzero(), input, dim, false, "count_nonzero");
}

template <TensorLike X>
auto aminmax(const X& input, const Dims& dim = {}, Flag keepdim = false) {
  using T = detail::ValueOf<X>;
  TENSOR_CHECK_REDUCES(AminMax, aminmax, T);
  auto [low, high] = detail::run_reduction<T, T, T>(ops::AminMax(), input, dim, keepdim, "aminmax");
  return MinMax<T, detail::BackendOf<X>>{std::move(low), std::move(high)};
}
TENSOR_TWO_OUT_FORM(aminmax)

// argname returns the lowest index of the extremum, along `dim` or in the flattened input. name returns the extremum of
// all elements, the extrema and their indices along `dim`, or the elementwise extremum of two tensors.
#define TENSOR_EXTREMUM(Arg, name, pointwise)                                                                    \
  template <TensorLike X>                                                                                        \
  auto arg##name(const X& input, std::optional<Dim> dim = {}, Flag keepdim = false) {                            \
    TENSOR_CHECK_REDUCES(Arg, arg##name, detail::ValueOf<X>);                                                    \
    return detail::run_reduction<detail::ValueOf<X>, std::int64_t>(ops::Arg(), input, dim ? Dims(*dim) : Dims(), \
                                                                   keepdim, "arg" #name);                        \
  }                                                                                                              \
  template <TensorLike X>                                                                                        \
  auto name(const X& input) {                                                                                    \
    return a##name(input);                                                                                       \
  }                                                                                                              \
  template <TensorLike X>                                                                                        \
  auto name(const X& input, Dim dim, Flag keepdim = false) {                                                     \
    using T = detail::ValueOf<X>;                                                                                \
    TENSOR_CHECK_REDUCES(Arg, name, T);                                                                          \
    auto [indices, values] = detail::run_reduction<T, std::int64_t, T>(ops::Arg(), input, dim, keepdim, #name);  \
    return ValuesIndices<T, detail::BackendOf<X>>{std::move(values), std::move(indices)};                        \
  }                                                                                                              \
  template <TensorLike A, TensorLike B>                                                                          \
  auto name(const A& input, const B& other) {                                                                    \
    return pointwise(input, other);                                                                              \
  }                                                                                                              \
  /* With `using namespace std`, overload resolution prefers this to std::min and std::max. */                   \
  template <TensorLike X>                                                                                        \
  auto name(const X& input, const X& other) {                                                                    \
    return pointwise(input, other);                                                                              \
  }                                                                                                              \
  TENSOR_OUT_FORM_WITH_DIMS(arg##name)                                                                           \
  template <TensorLike Out, TensorLike... X>                                                                     \
  Out name##_out(Out&& out, const X&... inputs) {                                                                \
    detail::write_out(out, name(inputs...), #name "_out");                                                       \
    return static_cast<Out&&>(out);                                                                              \
  }                                                                                                              \
  template <TensorLike Values, TensorLike Indices, TensorLike X>                                                 \
  void name##_out(Values&& values, Indices&& indices, const X& input, Dim dim, Flag keepdim = false) {           \
    detail::write_two_outputs(values, indices, name(input, dim, keepdim), #name "_out");                         \
  }
TENSOR_EXTREMUM(Argmax, max, maximum)
TENSOR_EXTREMUM(Argmin, min, minimum)
#undef TENSOR_EXTREMUM

/// Returns the dot product of two vectors.
template <TensorLike A, TensorLike B>
auto dot(const A& input, const B& other) {
  return detail::compute_dot_product(input, other, "dot");
}

/// Like `dot`, with `input` conjugated.
template <TensorLike A, TensorLike B>
auto vdot(const A& input, const B& other) {
  return detail::compute_dot_product(conj(input), other, "vdot");
}
TENSOR_OUT_FORM_WITH_DIMS(dot)
TENSOR_OUT_FORM_WITH_DIMS(vdot)

/// Returns the sum of a matrix's diagonal.
template <TensorLike X>
auto trace(const X& input) {
  if (input.dim() != 2) detail::throw_error("trace", "expected a 2-d input, got shape ", input.sizes());
  return sum(detail::transform_geometry(input, "trace",
                                        [](detail::View& view) { detail::diagonal_view(view, 0, 0, 1, "trace"); }));
}

/// log(sum(exp(input))), without overflow.
template <TensorLike X>
auto logsumexp(const X& input, const Dims& dim, Flag keepdim = false) {
  using T = detail::FloatResultType<X>;
  using Wide = Dtype<detail::MathType<T>>;
  const auto x = to(input, Wide());
  if (x.numel() == 0) return clone(to(log(sum(x, dim, keepdim)), Dtype<T>()));
  Tensor shift = amax(to(x, Dtype<detail::RealOf<typename Wide::type>>()), dim, true);
  shift = where(isinf(shift), 0, shift);
  const Tensor total = sum(exp(x - shift), dim, keepdim);
  return clone(
      to(log(total) + (keepdim ? shift : squeeze(shift, dim.size() == 0 ? Dims(std::nullopt) : dim)), Dtype<T>()));
}
TENSOR_OUT_FORM_WITH_DIMS(logsumexp)

/// Integrates `y` along `dim` by the trapezoidal rule. `x` is a tensor of sample points or their scalar spacing.
template <TensorLike Y, detail::TensorOrScalar Points = int>
auto trapz(const Y& y, const Points& x = 1, Dim dim = -1) {
  using namespace detail;
  static_assert(!kIsBool<ValueOf<Y>>, TENSOR_UNSUPPORTED_DTYPE(trapz));
  using T = tensor::TypeOf<describe_float_function("", "", kAllTypes, 0).computed_type(decltype(result_type(y, x))())>;
  const int d = resolve_existing_dim(y.get_shape_view(), dim, "trapz"), negative_dim = d - static_cast<int>(y.dim());
  const auto widen = [](const auto& operand) { return to(operand, Dtype<MathType<T>>()); };
  const auto heights = widen(drop_first_slice(y, d, "trapz")) + widen(drop_last_slice(y, d, "trapz"));
  if constexpr (TensorLike<Points>) {
    const auto points = transform_geometry(x, "trapz", [&](View& view) {
      if (view.rank == 1 && view.numel != y.size(d))
        throw_error("trapz", "expected x.numel() == y.size(dim) = ", y.size(d), ", got ", view.numel);
      for (int added = x.dim() == 1 ? negative_dim + 1 : 0; added < 0; ++added) unsqueeze_view(view, -1);
      while (view.rank < y.dim()) unsqueeze_view(view, 0);
    });
    const auto widths =
        widen(drop_first_slice(points, negative_dim, "trapz")) - widen(drop_last_slice(points, negative_dim, "trapz"));
    return clone(to(sum(heights * widths, negative_dim) / 2, Dtype<T>()));
  } else {
    return clone(to(sum(heights, d) * x / 2, Dtype<T>()));
  }
}

/// Returns whether `input` and `other` have the same shape and equal elements.
template <TensorLike A, TensorLike B>
bool equal(const A& input, const B& other) {
  return input.sizes() == other.sizes() && item(detail::reduce<ops::All, bool>(eq(input, other), {}, false));
}

/// Returns whether `isclose` is true for every element.
template <TensorLike A, TensorLike B>
bool allclose(const A& input, const B& other, double rtol = 1e-5, double atol = 1e-8, Flag equal_nan = false) {
  ops::IsClose::check_tolerances("allclose", rtol, atol);
  return item(detail::reduce<ops::All, bool>(isclose(input, other, rtol, atol, equal_nan.value), {}, false));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
