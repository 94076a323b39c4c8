// Shared code of the ops on index tensors: building an `IndexedAccess`, argument checks, and the variants of an update.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "tensor/dispatch/structured.hpp"
#include "tensor/ops/view/reshapes.hpp"
#include "tensor/plan/indexed.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class T>
inline constexpr bool kIsIndexType = std::is_same_v<T, std::int64_t> || std::is_same_v<T, std::int32_t>;

/// Returns a handle to the materialized `x`, without names.
template <class X>
Handle materialize_unnamed(const X& x, std::string_view op_name) {
  Handle handle = materialize(x, op_name).handle();
  drop_names(handle);
  return handle;
}

/// Checks the dtype and backend of `index`, which indexes a tensor of type X, and materializes it.
template <class X, class I>
Handle prepare_indices(const I& index, std::string_view op_name) {
  static_assert(kIsIndexType<ValueOf<I>>, "tensor: indices must have dtype int32 or int64.");
  check_same_backend<BackendOf<X>, BackendOf<I>>();
  return materialize_unnamed(index, op_name);
}

/// Materializes `values` in the dtype of `x`. A scalar becomes a 0-d tensor.
template <class X, class Values>
Handle prepare_values(const X& x, const Values& values, std::string_view op_name) {
  if constexpr (!TensorLike<Values>)
    return fill_with_scalar(create_on_same_device(op_name, x, Shape()), values, op_name).handle();
  else if constexpr (check_destination<ResultLike<X>, Values>())
    return materialize_unnamed(to(values, x.dtype()), op_name);
  else
    return Handle(1);
}

/// Unsqueezes a 0-d `view`. As in PyTorch, a 0-d tensor is indexed like a vector of one element.
inline Handle unsqueeze_if_0d(Handle view) {
  if (view.rank == 0) unsqueeze_view(view, 0);
  return view;
}

inline IndexAxis make_index_axis(const View& view, int d, Handle indices) {
  return {std::move(indices), view.sizes()[d], view.strides()[d] * view.element_size, d};
}

/// Returns the axis for `indices` into the flattened `view`. It holds a pointer to `view` if no single stride fits.
inline IndexAxis make_flat_index_axis(const View& view, Handle indices) {
  std::int64_t stride = 0;
  const bool has_uniform_stride = try_compute_reshape_strides(view, Shape(view.numel), &stride);
  return {std::move(indices), view.numel, stride * view.element_size, -1, has_uniform_stride ? nullptr : &view};
}

/// Returns `view` with shape `sizes` and stride 0 in each dimension of `indexed_dims`.
TENSOR_OUTLINE Handle restride_indexed_dims(const View& view, IntArrayRef sizes, DimSet indexed_dims) {
  std::int64_t strides[kMaxRank];
  for (int d = 0; d < static_cast<int>(sizes.size()); ++d)
    strides[d] = contains(indexed_dims, d) ? 0 : view.strides()[d];
  Handle result(view);
  set_geometry(result, sizes, strides);
  return result;
}

/// Throws unless `index` has the rank of `view` and is no larger in any dimension except `skipped_dim`.
TENSOR_OUTLINE void check_index_shape(const View& index, const View& view, int skipped_dim, std::string_view view_name,
                                      std::string_view op_name) {
  if (index.rank != view.rank)
    throw_error(op_name, "expected index.dim() == ", view_name, ".dim(), got shapes ", index.size_list(), " and ",
                view.size_list());
  for (int d = 0; d < view.rank; ++d) {
    if (d == skipped_dim || index.sizes()[d] <= view.sizes()[d]) continue;
    throw_error(op_name, "expected index.size(", d, ") <= ", view_name, ".size(", d, "), got shapes ",
                index.size_list(), " and ", view.size_list());
  }
}

/// Unsqueezes the vector `index` so that it broadcasts along dimension `d` of a tensor of rank `rank`.
TENSOR_OUTLINE Handle align_index_to_dim(Handle index, int d, int rank, std::string_view op_name) {
  if (index.rank > 1) throw_error(op_name, "expected a 0-d or 1-d index, got shape ", index.size_list());
  index = unsqueeze_if_0d(std::move(index));
  while (index.rank < rank - d) unsqueeze_view(index, -1);
  return index;
}

/// Clones `view` as bytes, so that one instantiation serves all dtypes. For operands that overlap the destination.
template <class Backend>
TENSOR_COLD Handle clone_as_bytes(Handle view, std::string_view op_name) {
  const int size = view.element_size;
  split_elements(view, size);
  view = make_output_allocator<Tensor<std::uint8_t, Backend>>(op_name).clone(view);
  reinterpret_view(view, size, 1, op_name);
  remove_dimensions(view, DimSet{1} << (view.rank - 1));
  return view;
}

/// Throws if an index is out of range.
template <class Backend>
TENSOR_OUTLINE void check_indices(const IndexedAccess& access) {
  for (const IndexAxis& axis : access.axes) {
    if (axis.indices.numel == 0) continue;
    IndexAxis check_axis{axis.indices, axis.size, 0, axis.dim};
    Engine<Backend>::check_indices({axis.indices,
                                    restride_indexed_dims(axis.indices, axis.indices.size_list(), ~DimSet{0}),
                                    {&check_axis, 1},
                                    access.wraps,
                                    access.op_name});
  }
}

/// Returns whether the engine can check the indices during the access. It never reads those of an empty access.
inline bool can_check_during_access(const IndexedAccess& access) {
  for (const IndexAxis& axis : access.axes) {
    if (axis.size == 0) return false;
  }
  return access.indexed.numel != 0;
}

/// Returns the elements of `indexed` that `axes` select.
template <class X>
Handle gather_elements(const OutputAllocator<BackendOf<X>>& allocator, Handle indexed, std::span<IndexAxis> axes,
                       bool wraps_negatives) {
  using Backend = BackendOf<X>;
  IndexedAccess access{allocator.result(indexed.size_list(), indexed), std::move(indexed), axes, wraps_negatives,
                       allocator.op_name};
  if (allocator.is_destination(access.dense) || !can_check_during_access(access)) check_indices<Backend>(access);
  if (access.dense.numel != 0) Engine<Backend>::template gather<CopyKernel<ValueOf<X>>>(access);
  return std::move(access.dense);
}

inline void check_values_broadcast(const View& values, IntArrayRef indexed_sizes, std::string_view op_name) {
  if (!can_broadcast_to(values, indexed_sizes))
    throw_error(op_name, "expected values that broadcast to the indexed shape ", indexed_sizes, ", got ",
                values.size_list());
}

/// The target of a partial update: `self` for an in-place op, and otherwise a result initialized as a copy of `self`.
template <class T, class Backend>
struct Update {
  using value_type = T;
  using backend_type = Backend;

  OutputAllocator<Backend> allocator;
  Tensor<T, Backend> target;
  /// The statement that initializes `target`. Its function is null if `target` is `self`.
  Statement initializer;

  std::string_view op_name() const { return allocator.op_name; }
  const Handle& view() const { return target.handle(); }
  bool is_in_place() const { return initializer.function == nullptr; }
  /// Returns whether the caller could observe a partial write after an error.
  bool is_visible_to_caller() const { return is_in_place() || allocator.is_destination(view()); }

  /// Prepares `target` for writing. Call it after all checks; `region` is the part of `target` that may change.
  void begin_update(const View& region) const {
    is_in_place() ? void(begin_write(region, op_name())) : initializer.run(view());
  }

  /// Replaces `operand` with a copy if it may overlap `region`.
  void copy_if_overlapping(Handle& operand, const View& region) const {
    if (is_in_place() && operand.numel != 0 && may_intersect(get_memory_range(region), get_memory_range(operand)))
      operand = clone_as_bytes<Backend>(std::move(operand), op_name());
  }

  /// Checks `access`, copies overlapping operands and prepares `target`. `access.dense` may have any broadcastable
  /// shape.
  TENSOR_OUTLINE void begin_update(IndexedAccess& access, const View& region) const {
    check_values_broadcast(access.dense, access.indexed.size_list(), op_name());
    if (is_visible_to_caller() || !can_check_during_access(access)) check_indices<Backend>(access);
    copy_if_overlapping(access.dense, region);
    for (IndexAxis& axis : access.axes) copy_if_overlapping(axis.indices, region);
    expand_to(access.dense, access.indexed.size_list(), op_name());
    begin_update(region);
  }
};

/// Returns the kernel that computes an element's new value from its old value and the update.
template <class Op, class X, class... Parameters>
auto make_combine_kernel(Parameters... parameters) {
  return call<Op>(ResultLike<X>(), ResultLike<X>(), parameters...).kernel;
}

template <class Backend, class Kernel>
void scatter_elements(const IndexedAccess& access, const Kernel& kernel) {
  if (access.dense.numel != 0) Engine<Backend>::template scatter<Kernel>(&kernel, access);
}

/// Overwrites the elements that `access` selects, or adds to them if `accumulate`.
template <class U>
void put_elements(const U& update, IndexedAccess& access, const View& region, bool accumulate) {
  update.begin_update(access, region);
  if (accumulate)
    scatter_elements<BackendOf<U>>(access, make_combine_kernel<ops::Add, U>());
  else
    scatter_elements<BackendOf<U>>(access, CopyKernel<ValueOf<U>>());
}

/// Calls `apply(update)` on a copy of `self`.
template <class X, class Apply>
auto update_copy(OptionalOutput optional_output, const X& self, std::string_view op_name, const Apply& apply) {
  using Backend = BackendOf<X>;
  const auto allocator = make_output_allocator<X>(op_name, optional_output);
  const auto& kernel = get_cast_kernel<ValueOf<X>>(self);
  const Statement initializer = make_statement<Backend>(kernel, get_statement_inputs(self, op_name), op_name);
  const bool uses_output =
      allocator.destination != nullptr && has_same_sizes(*allocator.destination, self.get_shape_view());
  Handle result = uses_output
                      ? allocator.result(self.sizes(), self.get_shape_view())
                      : allocate_like<Backend>(allocator.element_size, initializer.inputs, MemoryFormat::Preserve,
                                               get_placement(self.get_shape_view()), op_name);
  if (uses_output) copy_names(result, self.get_shape_view());
  Update<ValueOf<X>, Backend> update{allocator, ResultLike<X>(std::move(result)), initializer};
  apply(update);
  return std::move(update.target);
}

template <class Self, class Apply>
void update_in_place(const Self& self, std::string_view op_name, const Apply& apply) {
  if constexpr (check_writable<Self>())
    apply(Update<ValueOf<Self>, BackendOf<Self>>{
        make_output_allocator<Self>(op_name), ResultLike<Self>(self.handle()), {}});
}

}  // namespace tensor::detail::inline TENSOR_ISA

/// Defines name, name_ and name_out from `detail::apply_name(update, arguments...)`. `head` lists the template
/// parameters, and `parameters` the function parameters after the tensor.
#define TENSOR_UPDATE_OP(head, name, parameters, ...)                                                             \
  template <TensorLike X, TENSOR_UNWRAP head>                                                                     \
  auto name(const X& input, TENSOR_UNWRAP parameters) {                                                           \
    return detail::update_copy({}, input, #name, [&](const auto& update) { apply_##name(update, __VA_ARGS__); }); \
  }                                                                                                               \
  template <TensorLike Self, TENSOR_UNWRAP head>                                                                  \
  Self name##_(Self&& self, TENSOR_UNWRAP parameters) {                                                           \
    detail::update_in_place(self, #name "_", [&](const auto& update) { apply_##name(update, __VA_ARGS__); });     \
    return static_cast<Self&&>(self);                                                                             \
  }                                                                                                               \
  template <TensorLike Out, TensorLike X, TENSOR_UNWRAP head>                                                     \
  Out name##_out(Out&& out, const X& input, TENSOR_UNWRAP parameters) {                                           \
    const auto compute = [&](detail::OptionalOutput optional_output) {                                            \
      return detail::update_copy(optional_output, input, #name,                                                   \
                                 [&](const auto& update) { apply_##name(update, __VA_ARGS__); });                 \
    };                                                                                                            \
    detail::run_out_form(out, #name "_out", compute, input, __VA_ARGS__);                                         \
    return static_cast<Out&&>(out);                                                                               \
  }
