// Computes a base tensor after a write through one of its views, as in PyTorch's functionalization.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/ops/indexing/indexed.hpp"
#include "tensor/plan/rebase.hpp"

namespace tensor {

enum class InverseReturnMode : std::uint8_t {
  /// The result shares the storage of `updated`. Unless the view covers the base, `updated` must be that same view of
  /// a tensor with the layout of the base, and the result is that tensor.
  AlwaysView,
  /// The result is a copy.
  NeverView,
  /// The result shares the storage of `updated` if a view of `updated` can express all its elements, else it is a copy.
  ViewOrScatterInverse,
};

namespace detail::inline TENSOR_ISA {

template <class Backend>
struct ViewInverse {
  /// Allocators for the dtypes of the base and of the view.
  OutputAllocator<Backend> base_allocator, view_allocator;
  const View& base;
  const View& view;
  const View& updated;

  /// If `can_overwrite_base`, the base is a private copy, which is updated in place and returned.
  TENSOR_OUTLINE Handle run(InverseReturnMode mode, bool can_overwrite_base = false) const {
    const std::string_view op_name = base_allocator.op_name;
    if (!has_same_sizes(view, updated))
      throw_error(op_name, "expected the updated values to have the view's shape ", view.size_list(), ", got ",
                  updated.size_list());
    if (view.named && updated.named) check_names_match(view, updated, op_name);
    const bool has_writes = view.numel != 0 && base.numel != 0;
    if (has_writes && view.storage() != base.storage() &&
        !may_intersect(get_memory_range(base), get_memory_range(view)))
      throw_error(op_name, "the view shares no memory with the base");

    const bool is_well_defined = !has_writes || !(may_overlap_itself(base) || may_overlap_itself(view));
    if (mode != InverseReturnMode::NeverView && has_writes && is_well_defined) {
      if (Handle result(base); AddressMap(view, updated).try_map_view(result)) return result;
    }
    if (mode == InverseReturnMode::AlwaysView && base.numel != 0) return make_base_view_of_updated();
    if (!is_well_defined) {
      throw_error(op_name, "the elements of the ", may_overlap_itself(view) ? "view" : "base",
                  " share memory, as in an expanded or unfolded tensor, so the result of a write is ambiguous");
    }
    if (can_overwrite_base) return view_allocator.copy(view, updated), Handle(base);
    Handle result = copy_base();
    if (!has_writes) return result;
    if (Handle target(view); AddressMap(base, result).try_map_view(target))
      view_allocator.copy(target, updated);
    else
      write_through_scratch(result);
    return result;
  }

 private:
  Handle copy_base() const {
    if (base_allocator.destination == nullptr) return base_allocator.clone(base, MemoryFormat::Preserve);
    Handle result = base_allocator.result(base.size_list(), base);
    base_allocator.copy(result, base);
    copy_names(result, base);
    return result;
  }

  /// Returns a view with the geometry of the base, positioned relative to `updated` as the base is to the view.
  Handle make_base_view_of_updated() const {
    const std::int64_t byte_offset = base.data - view.data;
    const ByteRange byte_range =
        compute_byte_range(base.size_list(), base.stride_list(), base.element_size, base_allocator.op_name);
    if (!has_strides(updated, view.strides()) ||
        !is_within_storage(updated.storage(), updated.data,
                           {byte_range.begin + byte_offset, byte_range.end + byte_offset}) ||
        reinterpret_cast<std::intptr_t>(updated.data + byte_offset) % min_int64(base.element_size, 8) != 0) {
      throw_error(base_allocator.op_name, "no view of updated covers the base: updated has strides ",
                  updated.stride_list(), " and view has strides ", view.stride_list(), "; use ViewOrScatterInverse");
    }
    return AddressMap::rebase_view(base, updated, updated.data + byte_offset);
  }

  /// Writes `result` through a scratch buffer that replicates the memory layout of both the base and the view. This
  /// handles a view that addresses elements outside the base, as one from `as_strided` may.
  void write_through_scratch(const View& result) const {
    const MemoryRange base_range = get_memory_range(base), view_range = get_memory_range(view);
    const std::uintptr_t begin =
        (base_range.begin < view_range.begin ? base_range.begin : view_range.begin) / kCacheLine * kCacheLine;
    const std::uintptr_t end = base_range.end > view_range.end ? base_range.end : view_range.end;
    const Handle scratch =
        allocate<Backend>(1, Shape(end - begin), MemoryFormat::Contiguous, get_placement(base), base_allocator.op_name);
    const auto map_to_scratch = [&](const View& source) {
      return AddressMap::rebase_view(source, scratch,
                                     scratch.data + (reinterpret_cast<std::uintptr_t>(source.data) - begin));
    };
    base_allocator.copy(map_to_scratch(base), base);
    view_allocator.copy(map_to_scratch(view), updated);
    base_allocator.copy(result, map_to_scratch(base));
  }
};

/// Returns a copy of `input` with `src` written to the view whose geometry `reshape` sets.
template <class X, class Source, class Reshape>
auto scatter_to_view(OptionalOutput optional_output, const X& input, const Source& src, std::string_view op_name,
                     const Reshape& reshape) {
  const auto allocator = make_output_allocator<X>(op_name, optional_output);
  // As in PyTorch, an expanded input is treated as its contiguous copy.
  const bool is_copy = !MaterializedTensor<X> || may_overlap_itself(input.get_shape_view());
  const Handle base = is_copy ? evaluate<ValueOf<X>>(input, op_name) : Handle(input.get_shape_view());
  Handle view = base;
  reshape(view);
  return ResultLike<X>(
      ViewInverse<BackendOf<X>>{allocator, allocator, base, view, prepare_values(input, src, op_name)}.run(
          InverseReturnMode::NeverView, is_copy));
}

template <class X, class Source>
auto slice_scatter_into(OptionalOutput optional_output, const X& input, const Source& src, Dim dim, Bound start,
                        Bound end, Index step) {
  return scatter_to_view(optional_output, input, src, "slice_scatter",
                         [&](View& view) { slice_view(view, dim, start, end, step); });
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns the value that `base` would have after writing `updated` through `view`, which is any view of `base`.
/// `base` is not modified.
template <MaterializedTensor Base, TensorLike ViewType, TensorLike Updated>
auto view_inverse(const Base& base, const ViewType& view, const Updated& updated,
                  InverseReturnMode mode = InverseReturnMode::ViewOrScatterInverse) {
  using namespace detail;
  static_assert(MaterializedTensor<ViewType> || SignView<ViewType>,
                "tensor: view_inverse requires a view; the only expressions that qualify are conj and _neg_view.");
  static_assert(std::is_same_v<ValueOf<ViewType>, ValueOf<Updated>>,
                "tensor: updated must have the dtype of view; convert it with to(dtype).");
  check_same_backend<BackendOf<Base>, BackendOf<ViewType>>();
  check_same_backend<BackendOf<Base>, BackendOf<Updated>>();
  constexpr std::string_view kOpName = "view_inverse";
  // Conjugation and negation are their own inverses.
  const auto values = materialize(apply_sign_views(view, materialize(updated, kOpName)), kOpName);
  using T =
      std::conditional_t<std::is_const_v<typename decltype(values)::element_type>, const ValueOf<Base>, ValueOf<Base>>;
  const ViewInverse<BackendOf<Base>> inverse{make_output_allocator<Base>(kOpName),
                                             make_output_allocator<ViewType>(kOpName), base.handle(),
                                             view.get_shape_view(), values.handle()};
  return Tensor<T, BackendOf<Base>>(inverse.run(mode));
}

// Each returns a copy of `input` with `src` written to the corresponding view. `src` must have that view's shape.

TENSOR_STRUCTURED_OP((TensorLike X, TensorLike Source), slice_scatter,
                     (const X& input, const Source& src, Dim dim = 0, Bound start = {}, Bound end = {}, Index step = 1),
                     input, src, dim, start, end, step)

template <TensorLike X, TensorLike Source>
auto select_scatter(const X& input, const Source& src, Dim dim, Index index) {
  return detail::scatter_to_view({}, input, src, "select_scatter",
                                 [&](detail::View& view) { detail::select_view(view, dim, index); });
}

template <TensorLike X, TensorLike Source>
auto diagonal_scatter(const X& input, const Source& src, Index offset = 0, Dim dim1 = 0, Dim dim2 = 1) {
  return detail::scatter_to_view({}, input, src, "diagonal_scatter", [&](detail::View& view) {
    detail::diagonal_view(view, offset, dim1, dim2, "diagonal_scatter");
  });
}

template <TensorLike X, TensorLike Source>
auto as_strided_scatter(const X& input, const Source& src, const Shape& size, const Shape& stride,
                        Bound storage_offset = {}) {
  return detail::scatter_to_view({}, input, src, "as_strided_scatter", [&](detail::View& view) {
    detail::as_strided_view(view, size, stride, storage_offset, "as_strided_scatter");
  });
}

}  // namespace TENSOR_ISA
}  // namespace tensor
