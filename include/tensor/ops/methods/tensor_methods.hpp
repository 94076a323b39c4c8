// The methods of tensors and expressions. Each only passes its arguments to the function of the same name; those
// that can take braces spell out their parameters.
#pragma once

#include <utility>

#include "tensor/ops/creation/copy.hpp"
#include "tensor/ops/creation/factories.hpp"
#include "tensor/ops/creation/resize.hpp"
#include "tensor/ops/indexing/index.hpp"
#include "tensor/ops/indexing/scatter.hpp"
#include "tensor/ops/pointwise/functions.hpp"
#include "tensor/ops/pointwise/glu_prelu.hpp"
#include "tensor/ops/reduction/histograms.hpp"
#include "tensor/ops/reduction/norms.hpp"
#include "tensor/ops/reduction/reductions.hpp"
#include "tensor/ops/reduction/scans.hpp"
#include "tensor/ops/reduction/softmax.hpp"
#include "tensor/ops/reduction/variance.hpp"
#include "tensor/ops/shape/diagonals.hpp"
#include "tensor/ops/shape/meshgrid.hpp"
#include "tensor/ops/shape/pad.hpp"
#include "tensor/ops/shape/rearrange.hpp"
#include "tensor/ops/sort/quantiles.hpp"
#include "tensor/ops/sort/sorting.hpp"
#include "tensor/ops/sort/unique.hpp"
#include "tensor/ops/view/names.hpp"
#include "tensor/ops/view/queries.hpp"
#include "tensor/ops/view/view_inverse.hpp"

#define TENSOR_ANY_ARGUMENTS template <class... A>

// A method that only reads.
#define TENSOR_READING_METHOD(head, name, parameters, arguments)                    \
  TENSOR_UNWRAP head TENSOR_FORWARD auto name parameters const {                    \
    return ::tensor::name(static_cast<const Self&>(*this) TENSOR_UNWRAP arguments); \
  }

// A method whose result holds on to the tensor, and so takes over the handles of a temporary.
#define TENSOR_HOLDING_METHOD(head, name, parameters, arguments)                    \
  TENSOR_UNWRAP head TENSOR_FORWARD decltype(auto) name parameters const& {         \
    return ::tensor::name(static_cast<const Self&>(*this) TENSOR_UNWRAP arguments); \
  }                                                                                 \
  TENSOR_UNWRAP head TENSOR_FORWARD decltype(auto) name parameters&& {              \
    return ::tensor::name(static_cast<Self&&>(*this) TENSOR_UNWRAP arguments);      \
  }

#define TENSOR_FORWARDING_METHOD(name) \
  TENSOR_HOLDING_METHOD((TENSOR_ANY_ARGUMENTS), name, (A && ... a), (, static_cast<A&&>(a)...))

// An in-place method whose function takes its other arguments by constant reference.
#define TENSOR_UPDATING_METHOD(name) \
  TENSOR_HOLDING_METHOD((TENSOR_ANY_ARGUMENTS), name, (A && ... a), (, (mark_if_temporary<A>(a), a)...))

#define TENSOR_PASSING_METHOD(name) TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), name, (const A&... a), (, a...))

// Braces as the first argument make a `First`.
#define TENSOR_BRACES_METHOD(name, First)                                                                \
  TENSOR_HOLDING_METHOD((template <class F = First, class... A>), name, (const F& first, const A&... a), \
                        (, first, a...))

// A method that changes the tensor's own shape or names.
#define TENSOR_RESHAPING_METHOD(head, name, parameters, arguments)             \
  TENSOR_UNWRAP head TENSOR_FORWARD decltype(auto) name parameters& {          \
    return ::tensor::name(static_cast<Self&>(*this) TENSOR_UNWRAP arguments);  \
  }                                                                            \
  TENSOR_UNWRAP head TENSOR_FORWARD decltype(auto) name parameters&& {         \
    return ::tensor::name(static_cast<Self&&>(*this) TENSOR_UNWRAP arguments); \
  }

// A method that writes. A tensor that is not constant also gains the names of what is written.
#define TENSOR_WRITING_METHOD(name)                                                               \
  TENSOR_RESHAPING_METHOD((TENSOR_ANY_ARGUMENTS), name, (A && ... a), (, static_cast<A&&>(a)...)) \
  TENSOR_ANY_ARGUMENTS TENSOR_FORWARD decltype(auto) name(A&&... a) const& {                      \
    return ::tensor::name(static_cast<const Self&>(*this), static_cast<A&&>(a)...);               \
  }

#define TENSOR_METHOD_FUNCTION(name)
#define TENSOR_METHOD_IN_PLACE_FUNCTION(name)
#define TENSOR_METHOD_METHOD(name) TENSOR_FORWARDING_METHOD(name)
#define TENSOR_METHOD_IN_PLACE(name) TENSOR_FORWARDING_METHOD(name)
#define TENSOR_POINTWISE_METHOD(Op, name, forms) TENSOR_METHOD_##forms(name)

#define TENSOR_IN_PLACE_METHOD_FUNCTION(name)
#define TENSOR_IN_PLACE_METHOD_IN_PLACE_FUNCTION(name)
#define TENSOR_IN_PLACE_METHOD_METHOD(name)
#define TENSOR_IN_PLACE_METHOD_IN_PLACE(name) TENSOR_WRITING_METHOD(name##_)
#define TENSOR_POINTWISE_IN_PLACE_METHOD(Op, name, forms) TENSOR_IN_PLACE_METHOD_##forms(name)

// With dimensions, which may be in braces, or without.
#define TENSOR_REDUCTION_METHOD(name)     \
  TENSOR_READING_METHOD((), name, (), ()) \
  TENSOR_READING_METHOD((template <class D = Dims, class... A>), name, (const D& dim, const A&... a), (, dim, a...))

// The functions are in another header, and dispatch/method_dispatch.hpp reaches them.
#define TENSOR_HOOKED_METHOD(header, name)                                                               \
  TENSOR_ANY_ARGUMENTS TENSOR_FORWARD auto name(const A&... a) const {                                   \
    return include_tensor_##header##_hpp_for_##name(NativeIsa(), static_cast<const Self&>(*this), a...); \
  }
#define TENSOR_HOOKED_IN_PLACE_METHOD(header, name)                                                      \
  TENSOR_ANY_ARGUMENTS TENSOR_FORWARD decltype(auto) name(const A&... a) const& {                        \
    return include_tensor_##header##_hpp_for_##name(NativeIsa(), static_cast<const Self&>(*this), a...); \
  }                                                                                                      \
  TENSOR_ANY_ARGUMENTS TENSOR_FORWARD auto name(const A&... a) && {                                      \
    return include_tensor_##header##_hpp_for_##name(NativeIsa(), static_cast<Self&&>(*this), a...);      \
  }

namespace tensor::detail {

template <class Self>
class Methods {
 public:
  TENSOR_POINTWISE_OPS(TENSOR_POINTWISE_METHOD)

  /// This where the condition holds, and `other` elsewhere.
  template <class Condition, class Other>
  TENSOR_FORWARD auto where(Condition&& condition, Other&& other) const {
    return ::tensor::where(std::forward<Condition>(condition), static_cast<const Self&>(*this),
                           std::forward<Other>(other));
  }

  TENSOR_FORWARD auto polygamma(Index n) const { return ::tensor::polygamma(n.value, static_cast<const Self&>(*this)); }
  TENSOR_FORWARDING_METHOD(prelu)

  // clang-format off
  TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), new_empty, (const Shape& size, A... a), (, size, a...))
  TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), new_empty_strided, (const Shape& size, const Shape& stride, A... a), (, size, stride, a...))
  TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), new_zeros, (const Shape& size, A... a), (, size, a...))
  TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), new_ones, (const Shape& size, A... a), (, size, a...))
  TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), new_full, (const Shape& size, A... a), (, size, a...))
  TENSOR_READING_METHOD((), is_nonzero, (), ())
  TENSOR_PASSING_METHOD(is_same_size)
  TENSOR_READING_METHOD((), pin_memory, (), ())

  TENSOR_FORWARDING_METHOD(detach)
  TENSOR_FORWARDING_METHOD(narrow)
  TENSOR_FORWARDING_METHOD(select)
  TENSOR_FORWARDING_METHOD(transpose)
  TENSOR_FORWARDING_METHOD(t)
  TENSOR_FORWARDING_METHOD(unsqueeze)
  TENSOR_FORWARDING_METHOD(expand_as)
  TENSOR_FORWARDING_METHOD(diagonal)
  TENSOR_FORWARDING_METHOD(unfold)
  TENSOR_FORWARDING_METHOD(view_dtype)
  TENSOR_FORWARDING_METHOD(real)
  TENSOR_FORWARDING_METHOD(imag)
  TENSOR_FORWARDING_METHOD(conj)
  TENSOR_FORWARDING_METHOD(_neg_view)
  TENSOR_FORWARDING_METHOD(resolve_conj)
  TENSOR_FORWARDING_METHOD(resolve_neg)
  TENSOR_FORWARDING_METHOD(chunk)
  TENSOR_FORWARDING_METHOD(unbind)
  TENSOR_FORWARDING_METHOD(align_as)
  TENSOR_HOLDING_METHOD((), slice, (Dim dim = 0, Bound start = {}, Bound end = {}, Index step = 1), (, dim, start, end, step))
  TENSOR_HOLDING_METHOD((), permute, (const Dims& dims), (, dims))
  TENSOR_HOLDING_METHOD((), movedim, (const Dims& source, const Dims& destination), (, source, destination))
  TENSOR_HOLDING_METHOD((), squeeze, (const Dims& dim = std::nullopt), (, dim))
  TENSOR_HOLDING_METHOD((), index, (std::initializer_list<indexing::BasicIndex> indices), (, indices))
  TENSOR_HOLDING_METHOD((), as_strided, (const Shape& size, const Shape& stride, Bound storage_offset = {}), (, size, stride, storage_offset))
  TENSOR_HOLDING_METHOD((), unflatten, (Dim dim, const Shape& sizes), (, dim, sizes))
  TENSOR_HOLDING_METHOD((), unflatten, (Dim dim, const Shape& sizes, const Names& names), (, dim, sizes, names))
  TENSOR_BRACES_METHOD(expand, Shape)
  TENSOR_BRACES_METHOD(broadcast_to, Shape)
  TENSOR_BRACES_METHOD(view, Shape)
  TENSOR_BRACES_METHOD(reshape, Shape)
  TENSOR_BRACES_METHOD(split, IntVector)
  TENSOR_BRACES_METHOD(split_with_sizes, IntVector)
  TENSOR_BRACES_METHOD(tensor_split, IntVector)
  TENSOR_BRACES_METHOD(flatten, Names)
  TENSOR_BRACES_METHOD(rename, Names)
  TENSOR_BRACES_METHOD(refine_names, Names)
  TENSOR_BRACES_METHOD(align_to, Names)
  TENSOR_HOLDING_METHOD((), flatten, (), ())
  TENSOR_HOLDING_METHOD((), rename, (Renaming rename_map), (, rename_map))

  TENSOR_PASSING_METHOD(names)
  TENSOR_PASSING_METHOD(gather)
  TENSOR_PASSING_METHOD(index_select)
  TENSOR_PASSING_METHOD(take)
  TENSOR_PASSING_METHOD(take_along_dim)
  TENSOR_PASSING_METHOD(masked_select)
  TENSOR_PASSING_METHOD(nonzero)
  TENSOR_PASSING_METHOD(masked_scatter)
  TENSOR_PASSING_METHOD(scatter)
  TENSOR_PASSING_METHOD(scatter_add)
  TENSOR_PASSING_METHOD(scatter_reduce)
  TENSOR_PASSING_METHOD(index_add)
  TENSOR_PASSING_METHOD(index_copy)
  TENSOR_PASSING_METHOD(index_fill)
  TENSOR_PASSING_METHOD(put)
  TENSOR_PASSING_METHOD(select_scatter)
  TENSOR_PASSING_METHOD(diagonal_scatter)
  TENSOR_PASSING_METHOD(repeat_interleave)
  TENSOR_PASSING_METHOD(diag)
  TENSOR_PASSING_METHOD(diag_embed)
  TENSOR_PASSING_METHOD(diagflat)
  TENSOR_PASSING_METHOD(tril)
  TENSOR_PASSING_METHOD(triu)
  TENSOR_FORWARD decltype(auto) index(indexing::IndexList indices) const& { return ::tensor::index(static_cast<const Self&>(*this), indices); }
  TENSOR_READING_METHOD((template <class Values>), index_put, (indexing::IndexList indices, const Values& values, Flag accumulate = false), (, indices, values, accumulate))
  TENSOR_READING_METHOD((template <class Source>), slice_scatter, (const Source& src, Dim dim = 0, Bound start = {}, Bound end = {}, Index step = 1), (, src, dim, start, end, step))
  TENSOR_READING_METHOD((template <class Source>), as_strided_scatter, (const Source& src, const Shape& size, const Shape& stride, Bound storage_offset = {}), (, src, size, stride, storage_offset))
  TENSOR_READING_METHOD((), flip, (const Dims& dims), (, dims))
  TENSOR_READING_METHOD((), roll, (const Shape& shifts, const Dims& dims = {}), (, shifts, dims))
  TENSOR_READING_METHOD((), rot90, (Index k = 1, const Dims& dims = {0, 1}), (, k, dims))
  TENSOR_READING_METHOD((), repeat, (const Shape& repeats), (, repeats))
  TENSOR_READING_METHOD((), tile, (const Shape& dims), (, dims))

  TENSOR_FORWARDING_METHOD(to)
  TENSOR_HOLDING_METHOD((), contiguous, (MemoryFormat format = MemoryFormat::Contiguous), (, format))
  TENSOR_READING_METHOD((), is_contiguous, (MemoryFormat format = MemoryFormat::Contiguous), (, format))
  TENSOR_READING_METHOD((), clone, (MemoryFormat format = MemoryFormat::Preserve), (, format))

  TENSOR_REDUCTION_METHOD(sum)
  TENSOR_REDUCTION_METHOD(mean)
  TENSOR_REDUCTION_METHOD(nansum)
  TENSOR_REDUCTION_METHOD(nanmean)
  TENSOR_REDUCTION_METHOD(prod)
  TENSOR_REDUCTION_METHOD(amax)
  TENSOR_REDUCTION_METHOD(amin)
  TENSOR_REDUCTION_METHOD(aminmax)
  TENSOR_REDUCTION_METHOD(all)
  TENSOR_REDUCTION_METHOD(any)
  TENSOR_REDUCTION_METHOD(count_nonzero)
  TENSOR_REDUCTION_METHOD(var)
  TENSOR_REDUCTION_METHOD(std)
  TENSOR_READING_METHOD((template <class D = Dims, class... A>), logsumexp, (const D& dim, const A&... a), (, dim, a...))
  TENSOR_READING_METHOD((TENSOR_ANY_ARGUMENTS), norm, (double p = 2, const Dims& dim = {}, const A&... a), (, p, dim, a...))
  TENSOR_PASSING_METHOD(max)
  TENSOR_PASSING_METHOD(min)
  TENSOR_PASSING_METHOD(argmax)
  TENSOR_PASSING_METHOD(argmin)
  TENSOR_PASSING_METHOD(dist)
  TENSOR_PASSING_METHOD(dot)
  TENSOR_PASSING_METHOD(vdot)
  TENSOR_PASSING_METHOD(trace)
  TENSOR_PASSING_METHOD(renorm)
  TENSOR_PASSING_METHOD(log_softmax)
  TENSOR_PASSING_METHOD(cumsum)
  TENSOR_PASSING_METHOD(cumprod)
  TENSOR_PASSING_METHOD(cummax)
  TENSOR_PASSING_METHOD(cummin)
  TENSOR_PASSING_METHOD(logcumsumexp)
  TENSOR_PASSING_METHOD(diff)
  TENSOR_PASSING_METHOD(sort)
  TENSOR_PASSING_METHOD(argsort)
  TENSOR_PASSING_METHOD(topk)
  TENSOR_PASSING_METHOD(kthvalue)
  TENSOR_PASSING_METHOD(median)
  TENSOR_PASSING_METHOD(nanmedian)
  TENSOR_PASSING_METHOD(mode)
  TENSOR_PASSING_METHOD(quantile)
  TENSOR_PASSING_METHOD(unique)
  TENSOR_PASSING_METHOD(unique_consecutive)
  TENSOR_PASSING_METHOD(bincount)
  TENSOR_PASSING_METHOD(histc)
  TENSOR_HOOKED_METHOD(random, bernoulli)
  TENSOR_HOOKED_METHOD(random, multinomial)
  TENSOR_HOOKED_METHOD(linalg, matmul)
  TENSOR_HOOKED_METHOD(linalg, mm)
  TENSOR_HOOKED_METHOD(linalg, mv)
  TENSOR_HOOKED_METHOD(linalg, bmm)
  TENSOR_HOOKED_METHOD(linalg, addmm)
  TENSOR_HOOKED_METHOD(linalg, addmv)
  TENSOR_HOOKED_METHOD(linalg, baddbmm)
  TENSOR_HOOKED_METHOD(linalg, addbmm)
  TENSOR_HOOKED_METHOD(linalg, outer)
  TENSOR_HOOKED_METHOD(linalg, addr)
  TENSOR_HOOKED_METHOD(linalg, kron)
  TENSOR_HOOKED_METHOD(linalg, cross)
  TENSOR_HOOKED_METHOD(linalg, det)
  TENSOR_HOOKED_METHOD(linalg, slogdet)
  TENSOR_HOOKED_METHOD(linalg, logdet)
  TENSOR_HOOKED_METHOD(linalg, cholesky_solve)
  TENSOR_HOOKED_METHOD(linalg, cholesky_inverse)
  TENSOR_HOOKED_METHOD(linalg, matrix_power)
  TENSOR_HOOKED_METHOD(linalg, matrix_exp)
  TENSOR_HOOKED_METHOD(linalg, geqrf)
  TENSOR_HOOKED_METHOD(linalg, orgqr)
  TENSOR_HOOKED_METHOD(linalg, ormqr)
  TENSOR_HOOKED_METHOD(sparse, to_sparse)
  TENSOR_HOOKED_METHOD(sparse, to_sparse_csr)
  TENSOR_HOOKED_METHOD(sparse, to_sparse_csc)
  TENSOR_HOOKED_METHOD(sparse, to_dense)
  TENSOR_HOOKED_METHOD(fft, stft)
  TENSOR_HOOKED_METHOD(fft, istft)
  TENSOR_PASSING_METHOD(equal)
  TENSOR_PASSING_METHOD(allclose)
  TENSOR_PASSING_METHOD(softmax)
  // clang-format on

  TENSOR_FORWARD auto operator[](Index index) const& { return select(0, index); }
  TENSOR_FORWARD auto operator[](Index index) && { return std::move(*this).select(0, index); }

  template <class Item>
    requires TensorLike<Item> || std::is_same_v<Item, indexing::Slice>
  TENSOR_FORWARD decltype(auto) operator[](const Item& item) const& {
    return index({item});
  }

  TENSOR_FORWARD auto operator[](const std::same_as<indexing::Slice> auto& slice) && {
    return std::move(*this).index({slice});
  }

#ifdef __cpp_multidimensional_subscript
  /// The same as `index({items...})`.
  template <class... Items>
    requires(sizeof...(Items) > 1)
  TENSOR_FORWARD decltype(auto) operator[](const Items&... items) const& {
    return index({items...});
  }
  template <std::convertible_to<indexing::BasicIndex>... Items>
    requires(sizeof...(Items) > 1)
  TENSOR_FORWARD auto operator[](const Items&... items) && {
    return std::move(*this).index({indexing::BasicIndex(items)...});
  }
#endif

  template <class T = void>
  TENSOR_FORWARD auto item() const {
    return ::tensor::item<T>(static_cast<const Self&>(*this));
  }
};

/// Each returns the tensor: by reference if it has a name, and by value if it is a temporary.
template <class Self>
class InPlaceMethods {
 public:
  TENSOR_POINTWISE_OPS(TENSOR_POINTWISE_IN_PLACE_METHOD)
  TENSOR_WRITING_METHOD(copy_)
  TENSOR_UPDATING_METHOD(fill_)
  TENSOR_UPDATING_METHOD(zero_)
  TENSOR_UPDATING_METHOD(polygamma_)
  TENSOR_UPDATING_METHOD(masked_scatter_)
  TENSOR_UPDATING_METHOD(scatter_)
  TENSOR_UPDATING_METHOD(scatter_add_)
  TENSOR_UPDATING_METHOD(scatter_reduce_)
  TENSOR_UPDATING_METHOD(index_add_)
  TENSOR_UPDATING_METHOD(index_copy_)
  TENSOR_UPDATING_METHOD(index_fill_)
  TENSOR_UPDATING_METHOD(put_)
  TENSOR_UPDATING_METHOD(tril_)
  TENSOR_UPDATING_METHOD(triu_)
  TENSOR_UPDATING_METHOD(cumsum_)
  TENSOR_UPDATING_METHOD(cumprod_)
  TENSOR_UPDATING_METHOD(renorm_)
  TENSOR_HOOKED_IN_PLACE_METHOD(random, uniform_)
  TENSOR_HOOKED_IN_PLACE_METHOD(random, normal_)
  TENSOR_HOOKED_IN_PLACE_METHOD(random, random_)
  TENSOR_HOOKED_IN_PLACE_METHOD(random, exponential_)
  TENSOR_HOOKED_IN_PLACE_METHOD(random, bernoulli_)
  TENSOR_HOOKED_IN_PLACE_METHOD(linalg, addmm_)
  TENSOR_HOOKED_IN_PLACE_METHOD(linalg, addmv_)
  TENSOR_HOOKED_IN_PLACE_METHOD(linalg, baddbmm_)
  TENSOR_HOOKED_IN_PLACE_METHOD(linalg, addbmm_)
  TENSOR_HOOKED_IN_PLACE_METHOD(linalg, addr_)
  TENSOR_HOLDING_METHOD((template <class Values>), index_put_,
                        (indexing::IndexList indices, Values&& values, Flag accumulate = false),
                        (, indices, (mark_if_temporary<Values>(values), values), accumulate))
  TENSOR_RESHAPING_METHOD((), detach_, (), ())
  TENSOR_RESHAPING_METHOD((), t_, (), ())
  TENSOR_RESHAPING_METHOD((), transpose_, (Dim dim0, Dim dim1), (, dim0, dim1))
  TENSOR_RESHAPING_METHOD((), unsqueeze_, (Dim dim), (, dim))
  TENSOR_RESHAPING_METHOD((), squeeze_, (const Dims& dim = std::nullopt), (, dim))
  TENSOR_RESHAPING_METHOD((), as_strided_, (const Shape& size, const Shape& stride, Bound storage_offset = {}),
                          (, size, stride, storage_offset))
  TENSOR_RESHAPING_METHOD((), rename_, (Renaming rename_map), (, rename_map))
  TENSOR_RESHAPING_METHOD((template <class F = Names>), rename_, (const F& names), (, names))
  TENSOR_READING_METHOD((), is_pinned, (), ())

  TENSOR_FORWARD auto& resize_(const Shape& size, MemoryFormat format = MemoryFormat::Preserve) & {
    return ::tensor::resize_(static_cast<Self&>(*this), size, format);
  }
  template <class... A>
  TENSOR_FORWARD auto& resize_as_(const A&... a) & {
    return ::tensor::resize_as_(static_cast<Self&>(*this), a...);
  }
};

}  // namespace tensor::detail
