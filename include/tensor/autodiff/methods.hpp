// The methods of dual tensors, the ops that need a dedicated overload for them, and those that have no derivative.
#pragma once

#include <utility>

#include "tensor/autodiff/products.hpp"
#include "tensor/autodiff/reductions.hpp"

namespace tensor {
inline namespace TENSOR_ISA {

template <detail::DualOrTensor X, detail::DualOrTensor Weight>
  requires detail::AnyDual<X, Weight>
auto prelu(const X& input, const Weight& weight) {
  const Shape sizes = detail::get_prelu_weight_shape(detail::get_primal(input), detail::get_primal(weight));
  return apply_to_values(
      detail::NativeIsa(), ops::Prelu(), [](const auto&... parts) { return call<ops::Prelu>(parts...); }, input,
      reshape(detail::materialize_dual(weight), sizes));
}

template <DualLike X>
auto glu(const X& input, Dim dim = -1) {
  const int d = detail::get_glu_split_dim(detail::get_primal(input), dim);
  const auto& evaluated = detail::materialize_dual(input);
  return apply_to_values(
      detail::NativeIsa(), ops::Glu(), [](const auto&... parts) { return call<ops::Glu>(parts...); },
      slice(evaluated, d, 0, evaluated.size(d) / 2), slice(evaluated, d, evaluated.size(d) / 2));
}

#define TENSOR_WITHOUT_DERIVATIVE(name)                        \
  template <class... A>                                        \
    requires detail::AnyDual<A...>                             \
  auto name(const A&... /*arguments*/) {                       \
    static_assert(detail::kNever<A...>, TENSOR_NO_DERIVATIVE); \
  }
// A clear diagnostic for the most commonly used ops. Any other op has no overload for a Dual.
TENSOR_WITHOUT_DERIVATIVE(elementwise)
TENSOR_WITHOUT_DERIVATIVE(sort)
TENSOR_WITHOUT_DERIVATIVE(topk)
TENSOR_WITHOUT_DERIVATIVE(median)
TENSOR_WITHOUT_DERIVATIVE(quantile)
TENSOR_WITHOUT_DERIVATIVE(argmax)
TENSOR_WITHOUT_DERIVATIVE(argmin)
TENSOR_WITHOUT_DERIVATIVE(cummax)
TENSOR_WITHOUT_DERIVATIVE(cummin)
TENSOR_WITHOUT_DERIVATIVE(logcumsumexp)
#undef TENSOR_WITHOUT_DERIVATIVE

}  // namespace TENSOR_ISA

template <class Self>
class detail::DualMethods : public WrapperMethods<Self> {
 public:
  std::int64_t dim() const { return get_primal_part().dim(); }
  std::int64_t numel() const { return get_primal_part().numel(); }
  std::int64_t size(Dim dim) const { return get_primal_part().size(dim); }
  Shape sizes() const { return get_primal_part().sizes(); }
  auto device() const { return get_primal_part().device(); }

#define TENSOR_LINEAR_METHOD(name, handler, First, Second)                                \
  TENSOR_HOLDING_METHOD((), name, (), ())                                                 \
  TENSOR_HOLDING_METHOD((template <class F = First>), name, (const F& first), (, first))  \
  TENSOR_HOLDING_METHOD((template <class F = First, class S = Second, class... A>), name, \
                        (const F& first, const S& second, const A&... remaining), (, first, second, remaining...))
  TENSOR_LINEAR_OPS(TENSOR_LINEAR_METHOD)
#undef TENSOR_LINEAR_METHOD
  TENSOR_MULTILINEAR_OPS(TENSOR_PASSING_METHOD)

  // clang-format off
  TENSOR_HOLDING_METHOD((), index, (std::initializer_list<indexing::BasicIndex> indices), (, indices))
  TENSOR_HOLDING_METHOD((), as_strided, (const Shape& size, const Shape& stride, Bound storage_offset = {}), (, size, stride, storage_offset))
  TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), norm, (double p = 2, const Dims& dim = {}, const A&... a), (, p, dim, a...))
  // clang-format on
  TENSOR_REDUCTION_METHOD(nansum)
  TENSOR_REDUCTION_METHOD(nanmean)
  TENSOR_REDUCTION_METHOD(prod)
  TENSOR_REDUCTION_METHOD(amax)
  TENSOR_REDUCTION_METHOD(amin)
  TENSOR_REDUCTION_METHOD(var)
  TENSOR_REDUCTION_METHOD(std)
  TENSOR_REDUCTION_METHOD(logsumexp)
  TENSOR_PASSING_METHOD(cumprod)
  TENSOR_PASSING_METHOD(softmax)
  TENSOR_PASSING_METHOD(log_softmax)
  TENSOR_PASSING_METHOD(addmm)
  TENSOR_PASSING_METHOD(addmv)
  TENSOR_PASSING_METHOD(baddbmm)
  TENSOR_PASSING_METHOD(prelu)
  TENSOR_PASSING_METHOD(detach)
  TENSOR_PASSING_METHOD(conj)
  TENSOR_PASSING_METHOD(to)
  TENSOR_WRITING_METHOD(copy_)

  TENSOR_FORWARD auto operator[](Index index) const& { return select(0, index); }
  TENSOR_FORWARD auto operator[](Index index) && { return std::move(*this).select(0, index); }

 private:
  TENSOR_FORWARD const auto& get_primal_part() const { return get_primal(static_cast<const Self&>(*this)); }
};

}  // namespace tensor
