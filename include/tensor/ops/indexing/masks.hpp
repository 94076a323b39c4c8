// Ops that read, write or locate the elements where a mask is true. A mask expression is never materialized.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/ops/indexing/indexed.hpp"
#include "tensor/ops/view/splits.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// A type-erased mask. `kernel` must outlive it.
struct ErasedMask {
  void (*run)(const MaskedAccess& access);
  const void* kernel;
  Inputs inputs;

  /// Runs `job` on `strided`. `get_packed(count)` returns the contiguous view for the `count` selected elements.
  template <class GetPacked>
  void apply(MaskedAccess::Job job, const View& strided, std::string_view op_name, const GetPacked& get_packed) const {
    if (strided.numel == 0) return static_cast<void>(get_packed(0));
    const auto call = [](const void* context, std::int64_t count) -> View {
      return (*static_cast<const GetPacked*>(context))(count);
    };
    run({job, kernel, inputs, strided, call, &get_packed, op_name});
  }
};

/// Type-erases the mask `kernel`, for an op that moves the elements of a tensor of type X.
template <class X, class Kernel>
ErasedMask make_erased_mask(const Kernel& kernel, const Inputs& inputs) {
  return {Engine<BackendOf<X>>::template masked<Kernel, CopyKernel<ValueOf<X>>>, &kernel, inputs};
}

template <class X>
ErasedMask wrap_materialized_mask(const View& mask) {
  static constexpr Leaf<bool> kLeaf;
  return make_erased_mask<X>(kLeaf, {&mask, 1, mask.contiguous});
}

template <class X, class Mask>
ErasedMask prepare_mask(const Mask& mask, std::string_view op_name) {
  static_assert(kIsBool<ValueOf<Mask>>, "tensor: a condition or mask must have the dtype bool.");
  check_same_backend<BackendOf<X>, BackendOf<Mask>>();
  if constexpr (MaterializedTensor<Mask>)
    return wrap_materialized_mask<X>(mask.handle());
  else
    return make_erased_mask<X>(mask.kernel, get_statement_inputs(mask, op_name));
}

/// Runs `job` into a new contiguous result of shape `get_shape(count)`, where `mask` selects `count` elements.
template <class Backend, class GetShape>
Handle pack_masked(OutputAllocator<Backend> allocator, MaskedAccess::Job job, const View& strided,
                   const ErasedMask& mask, const GetShape& get_shape) {
  if (allocator.destination != nullptr && !allocator.destination->contiguous) allocator.destination = nullptr;
  Handle result(allocator.element_size);
  mask.apply(job, strided, allocator.op_name,
             [&](std::int64_t count) -> const View& { return result = allocator.result(get_shape(count), strided); });
  return result;
}

template <class X, class Mask>
auto masked_select_into(OptionalOutput optional_output, const X& input, const Mask& mask) {
  constexpr std::string_view kOpName = "masked_select";
  Handle strided = materialize(input, kOpName).handle();
  join_shapes(strided, mask.get_shape_view(), kOpName);
  return ResultLike<X>(pack_masked(make_output_allocator<X>(kOpName, optional_output), MaskedAccess::Job::Pack, strided,
                                   prepare_mask<X>(mask, kOpName), [](std::int64_t count) { return Shape(count); }));
}

template <class X>
auto nonzero_into(OptionalOutput optional_output, const X& input) {
  using Result = Tensor<std::int64_t, BackendOf<X>>;
  const auto kernel = make_cast_node<bool>(get_kernel(input));
  return Result(pack_masked(make_output_allocator<Result>("nonzero", optional_output), MaskedAccess::Job::Locate,
                            input.get_shape_view(),
                            make_erased_mask<Result>(kernel, get_statement_inputs(input, "nonzero")),
                            [&](std::int64_t count) { return Shape{count, input.dim()}; }));
}

/// Writes consecutive values to the elements of `region` that `mask` selects. `region` is a view of the update's
/// target. `get_values(count)` returns the values, or throws.
template <class U, class GetValues>
void unpack_masked(const U& update, const View& region, ErasedMask mask, const GetValues& get_values) {
  Handle values(1);
  mask.apply(MaskedAccess::Job::Unpack, region, update.op_name(), [&](std::int64_t count) -> const View& {
    values = get_values(count);
    if (!values.contiguous) values = update.allocator.clone(values);
    update.copy_if_overlapping(values, region);
    update.begin_update(region);
    return values;
  });
}

template <class U, class Mask, class Values>
void apply_masked_scatter(const U& update, const Mask& mask, const Values& source) {
  const View& target = update.view();
  check_broadcasts_to(mask.get_shape_view(), target, update.op_name());
  const auto get_values = [&](std::int64_t count) {
    if (count > source.numel())
      throw_error(update.op_name(), "expected source.numel() >= ", count, ", the number of true mask elements, got ",
                  source.numel());
    return prepare_values(update.target, source, update.op_name());
  };
  if (!may_overlap_inputs(target, get_memory_range(target), get_statement_inputs(mask, update.op_name())))
    return unpack_masked(update, target, prepare_mask<U>(mask, update.op_name()), get_values);
  unpack_masked(update, target, wrap_materialized_mask<U>(evaluate<bool>(mask, update.op_name())), get_values);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns a vector of the elements of `input` where `mask` is true. The two broadcast.
TENSOR_STRUCTURED_OP((TensorLike X, TensorLike Mask), masked_select, (const X& input, const Mask& mask), input, mask)

/// Returns one row of indices per nonzero element, in row-major order.
TENSOR_STRUCTURED_OP((TensorLike X), nonzero, (const X& input), input)

/// Makes `nonzero` return a `std::vector` with one index tensor per dimension.
struct AsTuple {};
inline constexpr AsTuple kAsTuple{};

template <TensorLike X>
auto nonzero(const X& input, AsTuple /*as_tuple*/) {
  return unbind(input.dim() == 0 ? nonzero(unsqueeze(detail::materialize(input, "nonzero"), 0)) : nonzero(input), 1);
}

/// Replaces the elements of `self` where `mask` is true with the leading elements of `source`, in order.
template <TensorLike Self, TensorLike Mask, TensorLike Source>
Self masked_scatter_(Self&& self, const Mask& mask, const Source& source) {
  detail::update_in_place(self, "masked_scatter_",
                          [&](const auto& update) { apply_masked_scatter(update, mask, source); });
  return std::forward<Self>(self);
}

/// In this out-of-place variant, `input` also broadcasts to `mask`.
template <TensorLike X, TensorLike Mask, TensorLike Source>
auto masked_scatter(const X& input, const Mask& mask, const Source& source) {
  auto expanded = detail::materialize(input, "masked_scatter");
  detail::join_shapes(expanded.handle(), mask.get_shape_view(), "masked_scatter");
  return detail::update_copy({}, expanded, "masked_scatter",
                             [&](const auto& update) { apply_masked_scatter(update, mask, source); });
}

}  // namespace TENSOR_ISA
}  // namespace tensor
