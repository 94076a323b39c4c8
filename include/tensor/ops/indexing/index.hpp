// NumPy-style indexing, for reads and writes. Integers, slices, None and Ellipsis produce a view, and index tensors
// then select from that view.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "tensor/ops/indexing/index_items.hpp"
#include "tensor/ops/indexing/masks.hpp"
#include "tensor/ops/pointwise/functions.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

using IndexKind = indexing::BasicIndex::Kind;

/// Returns the number of dimensions of the indexed tensor that `item` consumes.
template <class Item>
int count_consumed_dims(const Item& item) {
  if constexpr (std::is_same_v<Item, indexing::TensorIndex>) {
    if (item.kind == IndexKind::Mask) return item.tensor.rank;
  }
  return item.kind == IndexKind::NewAxis || item.kind == IndexKind::Ellipsis ? 0 : 1;
}

/// Applies the basic indices in `items` to `view`. For each tensor index, it calls
/// `on_tensor_index(item, source_dim, dim)` with its first dimension in the original and in the resulting view.
template <class Item, class OnTensorIndex>
TENSOR_OUTLINE void apply_basic_indices(View& view, std::span<const Item> items, std::string_view op_name,
                                        const OnTensorIndex& on_tensor_index) {
  std::int64_t consumed_dim_count = 0, ellipsis_count = 0;
  for (const Item& item : items) {
    consumed_dim_count += count_consumed_dims(item);
    ellipsis_count += item.kind == IndexKind::Ellipsis ? 1 : 0;
  }
  if (consumed_dim_count > view.rank)
    throw_error<IndexError>(op_name, "expected at most ", view.rank, " indices for shape ", view.size_list(), ", got ",
                            consumed_dim_count);
  if (ellipsis_count > 1) throw_error<IndexError>(op_name, "expected at most one Ellipsis, got ", ellipsis_count);

  Geometry geometry(view, op_name);
  int d = 0;
  for (const Item& item : items) {
    if (item.kind == IndexKind::Integer) {
      advance_view(view, d, normalize_index(*item.slice.start, view.sizes()[d], d, op_name));
    } else if (item.kind == IndexKind::Slice) {
      const StridedRange range =
          resolve_slice(view.sizes()[d], item.slice.start, item.slice.stop, item.slice.step, op_name);
      if (range.size != 0) advance_view(view, d, range.start);
      geometry.add(range.size, scale_stride_by_step(view.strides()[d], range), d);
    } else if (item.kind == IndexKind::Ellipsis) {
      geometry.keep(d, d + view.rank - static_cast<int>(consumed_dim_count));
      d += view.rank - static_cast<int>(consumed_dim_count);
    } else {
      if (item.kind != IndexKind::NewAxis) on_tensor_index(item, d, geometry.rank());
      count_consumed_dims(item) == 0 ? geometry.add_unit_dim_before(d)
                                     : geometry.keep(d, d + count_consumed_dims(item));
    }
    d += count_consumed_dims(item);
  }
  geometry.keep(d, view.rank);
  geometry.commit();
}

struct IgnoreTensorIndex {
  void operator()(const indexing::BasicIndex& /*item*/, int /*source_dim*/, int /*dim*/) const {}
};

/// A tensor with its basic indices applied, and the tensor indices that remain.
template <class Backend>
class IndexedView {
 public:
  /// The result of the basic indices.
  Handle view;

  TENSOR_OUTLINE IndexedView(const View& source, indexing::IndexList items, std::string_view op_name)
      : view(source), op_name_(op_name) {
    apply_basic_indices<indexing::TensorIndex>(
        view, items, op_name, [&](const indexing::TensorIndex& item, int source_dim, int dim) {
          AdvancedIndex& advanced =
              advanced_indices_.emplace_back(AdvancedIndex{item.tensor, item.kind == IndexKind::Mask, dim, source_dim});
          const IntArrayRef masked_sizes(source.sizes() + source_dim, static_cast<std::size_t>(advanced.tensor.rank));
          if (advanced.is_mask && advanced.tensor.size_list() != masked_sizes) {
            throw_error<IndexError>(op_name, "expected a mask of shape ", masked_sizes, " from dimension ", source_dim,
                                    " of shape ", source.size_list(), ", got ", advanced.tensor.size_list());
          }
          if (item.is_cuda != std::is_same_v<Backend, Cuda>)
            throw_error(op_name, "expected the indices on the same device as the indexed tensor");
          advanced.tensor = unsqueeze_if_0d(std::move(advanced.tensor));
        });
  }

  bool is_view() const { return advanced_indices_.empty(); }
  bool is_single_mask() const { return advanced_indices_.size() == 1 && advanced_indices_[0].is_mask; }

  /// Returns whether the only mask is applied so many times that converting it to indices first is faster.
  bool should_convert_mask_to_indices() const {
    constexpr std::int64_t kMinUseCount = 16;
    std::int64_t use_count = 1;
    for (int d = 0; d < advanced_indices_[0].dim; ++d) use_count *= view.sizes()[d];
    return use_count >= kMinUseCount;
  }

  /// Returns the only mask, unsqueezed so that it broadcasts to `view`.
  Handle get_broadcastable_mask() const {
    Handle reshaped = advanced_indices_[0].tensor;
    while (reshaped.rank < view.rank - advanced_indices_[0].dim) unsqueeze_view(reshaped, -1);
    return reshaped;
  }

  /// Returns the shape of the result when the only mask, broadcast to `view`, selects `count` elements.
  Shape get_masked_shape(std::int64_t count) const {
    const AdvancedIndex& advanced = advanced_indices_[0];
    Shape sizes;
    for (int d = 0; d < view.rank; ++d) {
      const bool is_masked = d >= advanced.dim && d < advanced.dim + advanced.tensor.rank;
      if (!is_masked || d == advanced.dim) sizes.push_back(is_masked ? count : view.sizes()[d]);
    }
    sizes[advanced.dim] /= view.numel / advanced.tensor.numel;
    return sizes;
  }

  /// Returns whether `values` is constant along the masked dimension. If so, reshapes it to broadcast to `view`.
  bool try_broadcast_over_mask(Handle& values) const {
    const AdvancedIndex& advanced = advanced_indices_[0];
    const int value_dim = values.rank - 1 - (view.rank - advanced.dim - advanced.tensor.rank);
    if (value_dim >= 0 && values.sizes()[value_dim] != 1) return false;
    Handle reshaped = values;
    for (int added = 1; value_dim >= 0 && added < advanced.tensor.rank; ++added) unsqueeze_view(reshaped, value_dim);
    if (!can_broadcast_to(reshaped, view.size_list())) return false;
    values = std::move(reshaped);
    return true;
  }

  /// Builds the access for the tensor indices; the caller sets its `dense`. Their broadcast shape replaces the indexed
  /// dimensions if those are adjacent, and otherwise comes first.
  TENSOR_OUTLINE IndexedAccess make_access() {
    DimSet indexed_dims = 0;
    for (const AdvancedIndex& advanced : advanced_indices_) {
      const int count = advanced.is_mask ? advanced.tensor.rank : 1;
      const Handle positions =
          advanced.is_mask ? nonzero(Tensor<bool, Backend>(advanced.tensor)).handle() : advanced.tensor;
      for (int i = 0; i < count; ++i) {
        IndexAxis& axis = axes_.emplace_back(make_index_axis(view, advanced.dim + i, positions));
        if (advanced.is_mask) select_view(axis.indices, 1, i);
        axis.dim = advanced.source_dim + i;
        indexed_dims |= DimSet{1} << (advanced.dim + i);
      }
    }
    if (axes_.size() > IndexedAccess::kMaxAxes)
      throw_error(op_name_, "expected at most ", IndexedAccess::kMaxAxes, " dimensions indexed by tensors, got ",
                  axes_.size());
    Handle shape = axes_[0].indices;
    for (const IndexAxis& axis : axes_) join_shapes(shape, axis.indices, op_name_);

    const int first = advanced_indices_[0].dim, count = static_cast<int>(axes_.size());
    const int leading_dim_count = indexed_dims >> first == get_leading_dim_set(count) ? first : 0;
    Handle indexed = view;
    Geometry geometry(indexed, op_name_);
    geometry.keep(0, leading_dim_count);
    for (const std::int64_t size : shape.size_list()) geometry.add(size, 0);
    for (int d = leading_dim_count; d < view.rank; ++d) {
      if (contains(indexed_dims, d)) continue;
      geometry.keep(d);
      for (IndexAxis& axis : axes_) unsqueeze_view(axis.indices, -1);
    }
    checked_numel(geometry.sizes(), view.element_size, op_name_);
    geometry.commit();
    return {Handle(1), std::move(indexed), axes_, true, op_name_};
  }

  /// Sets the names of `result`, which the only mask selected, to those of the unmasked dimensions.
  void set_masked_names(View& result) const {
    const AdvancedIndex& advanced = advanced_indices_[0];
    if (view.named)
      set_names(result, splice_names(view, advanced.dim, advanced.dim + advanced.tensor.rank - 1, NameList(Names(1))),
                op_name_);
  }

 private:
  struct AdvancedIndex {
    Handle tensor;
    bool is_mask;
    /// The first indexed dimension, in `view` and in the source.
    int dim, source_dim;
  };

  std::string_view op_name_;
  std::vector<AdvancedIndex> advanced_indices_;
  std::vector<IndexAxis> axes_;
};

template <class X>
Handle read_indexed(const View& source, indexing::IndexList items) {
  const auto allocator = make_output_allocator<X>("index");
  IndexedView<BackendOf<X>> indexing(source, items, "index");
  if (indexing.is_view()) return std::move(indexing.view);
  if (indexing.is_single_mask() && !indexing.should_convert_mask_to_indices() && indexing.view.numel != 0) {
    Handle result = pack_masked(allocator, MaskedAccess::Job::Pack, indexing.view,
                                wrap_materialized_mask<X>(indexing.get_broadcastable_mask()),
                                [&](std::int64_t count) { return indexing.get_masked_shape(count); });
    indexing.set_masked_names(result);
    return result;
  }
  const IndexedAccess access = indexing.make_access();
  Handle result = gather_elements<X>(allocator, access.indexed, access.axes, true);
  copy_names(result, access.indexed);
  return result;
}

template <class U>
void write_indexed(const U& update, indexing::IndexList items, Handle values, bool accumulate) {
  using X = ResultLike<U>;
  using Backend = BackendOf<U>;
  const std::string_view op_name = update.op_name();
  while (values.rank > 0 && values.sizes()[0] == 1) remove_dimensions(values, 1);
  IndexedView<Backend> indexing(update.view(), items, op_name);
  const X target_view(indexing.view);

  if (indexing.is_view()) {
    check_broadcasts_to(values, target_view.handle(), op_name);
    update.begin_update(target_view.handle());
    return accumulate ? write(target_view, target_view + X(values), op_name) : write(target_view, X(values), op_name);
  }
  if (!indexing.is_single_mask() || accumulate || target_view.numel() == 0) {
    IndexedAccess access = indexing.make_access();
    access.dense = std::move(values);
    return put_elements(update, access, target_view.handle(), accumulate);
  }
  Handle mask = indexing.get_broadcastable_mask();
  if (indexing.try_broadcast_over_mask(values)) {
    update.begin_update(target_view.handle());
    return write(target_view, where(Tensor<bool, Backend>(mask), X(values), target_view), op_name);
  }
  update.copy_if_overlapping(mask, target_view.handle());
  unpack_masked(update, target_view.handle(), wrap_materialized_mask<X>(mask), [&](std::int64_t count) {
    const Shape sizes = indexing.get_masked_shape(count);
    check_values_broadcast(values, sizes, op_name);
    expand_to(values, sizes, op_name);
    return values;
  });
}

template <class U, class Values>
void apply_index_put(const U& update, indexing::IndexList items, const Values& values, bool accumulate) {
  write_indexed(update, items, prepare_values(update.target, values, update.op_name()), accumulate);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns a view, since `indices` holds only integers, slices, None and Ellipsis.
TENSOR_VIEW(index, (, std::initializer_list<indexing::BasicIndex> indices),
            detail::apply_basic_indices(view, detail::as_span(indices), "index", detail::IgnoreTensorIndex()))

/// Returns a copy if `indices` contains a tensor. The result is const, so that assigning to it does not compile.
template <TensorLike X>
auto index(const X& input, indexing::IndexList indices)
    -> const Tensor<typename X::element_type, detail::BackendOf<X>> {
  return Tensor<typename X::element_type, detail::BackendOf<X>>(
      detail::read_indexed<detail::ResultLike<X>>(detail::materialize(input, "index").handle(), indices));
}

/// Writes `values`, a scalar or a broadcastable tensor, to the elements that `index` would read, or adds it if
/// `accumulate`.
template <TensorLike Self, detail::TensorOrScalar Values>
Self index_put_(Self&& self, indexing::IndexList indices, const Values& values, Flag accumulate = false) {
  detail::update_in_place(self, "index_put_",
                          [&](const auto& update) { apply_index_put(update, indices, values, accumulate); });
  return std::forward<Self>(self);
}

template <TensorLike X, detail::TensorOrScalar Values>
auto index_put(const X& input, indexing::IndexList indices, const Values& values, Flag accumulate = false) {
  return detail::update_copy({}, input, "index_put",
                             [&](const auto& update) { apply_index_put(update, indices, values, accumulate); });
}

}  // namespace TENSOR_ISA
}  // namespace tensor
