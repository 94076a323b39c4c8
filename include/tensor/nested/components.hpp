// Conversions between nested tensors and their components or a buffer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "tensor/nested/nested_tensor.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class X>
auto copy_as_int64(const X& source, const auto& device) {
  static_assert(kIsInteger<ValueOf<X>>, "tensor: offsets, lengths, sizes and strides must have an integer dtype.");
  return clone(to_compute_tensor<std::int64_t>(to(source, device), "nested_tensor"), MemoryFormat::Contiguous);
}

/// Validates `offsets` and `lengths` for `count` values along the jagged dimension `dim`. `lengths` may be null.
template <class Backend>
TENSOR_OUTLINE JaggedRows<Backend> make_validated_jagged_rows(const Tensor<std::int64_t, Backend>& offsets,
                                                              const Tensor<std::int64_t, Backend>* lengths,
                                                              std::int64_t count, std::int64_t dim,
                                                              std::string_view op_name) {
  if (offsets.dim() != 1 || offsets.numel() == 0)
    throw_error(op_name, "expected non-empty 1-d offsets, got shape ", offsets.sizes());
  const auto get_item = [](const auto& x, std::int64_t i) { return item(select(x, 0, i)); };
  if (const std::int64_t invalid_index = find_first_true((offsets < 0) | (offsets > count)); invalid_index >= 0)
    throw_error<IndexError>(op_name, "expected offsets[", invalid_index, "] in [0, ", count, "], got ",
                            get_item(offsets, invalid_index));
  const auto begins = slice(offsets, 0, 0, -1);
  const Tensor capacities = slice(offsets, 0, 1) - begins;
  if (const std::int64_t invalid_index = find_first_true(capacities < 0); invalid_index >= 0)
    throw_error(op_name, "offsets decrease from ", get_item(offsets, invalid_index), " to ",
                get_item(offsets, invalid_index + 1), " in component ", invalid_index);
  const auto& component_lengths = lengths != nullptr ? *lengths : capacities;
  if (component_lengths.sizes() != capacities.sizes())
    throw_error(op_name, "expected lengths of shape ", capacities.sizes(), ", got ", component_lengths.sizes());
  if (const std::int64_t invalid_index = find_first_true((component_lengths < 0) | (component_lengths > capacities));
      invalid_index >= 0)
    throw_error(op_name, "expected lengths[", invalid_index, "] in [0, ", get_item(capacities, invalid_index),
                "], got ", get_item(component_lengths, invalid_index));
  return {offsets, begins + component_lengths, dim, component_lengths.numel() == 0 ? 0 : item(amax(component_lengths)),
          item(sum(component_lengths)) != count};
}

template <class Values, class IndexVector>
auto make_jagged_view(Values values, const IndexVector& offsets, const IndexVector* lengths, std::int64_t dim) {
  constexpr std::string_view kOpName = "nested_tensor_from_jagged";
  if (dim < 1 || dim > values.dim())
    throw_error(kOpName, "expected jagged_dim in [1, values.dim() = ", values.dim(), "], got ", dim);
  drop_names(values.handle());
  return make_nested_tensor(values, make_validated_jagged_rows(offsets, lengths, values.size(dim - 1), dim, kOpName));
}

template <class List, class... O>
auto copy_to_nested(const List& tensors, O... options) {
  constexpr std::string_view kOpName = "nested_tensor";
  const auto parts = make_views(tensors, kOpName, [](ViewList /*views*/) {});
  const Shape first = parts.front().sizes();
  std::optional<std::int64_t> jagged;
  for (const auto& part : parts) {
    for (std::int64_t d = 0; d < max_int64(part.dim(), 1); ++d) {
      const bool has_valid_rank = part.dim() != 0 && part.dim() == std::ssize(first);
      if (has_valid_rank && part.size(d) == first[d]) continue;
      if (!has_valid_rank)
        throw_error(kOpName, "expected components of equal, nonzero rank, got shapes ", first, " and ", part.sizes());
      if (jagged.value_or(d) != d)
        throw_error(kOpName, "expected components that differ in at most one dimension, got shapes ", first, " and ",
                    part.sizes());
      jagged = d;
    }
  }
  std::vector<std::int64_t> offsets{0};
  for (const auto& part : parts) offsets.push_back(offsets.back() + part.size(jagged.value_or(0)));
  const auto values = contiguous(to(cat(parts, jagged.value_or(0)), options...));
  const auto bounds = copy_indices_to_device(values, IntVector(offsets));
  return make_jagged_view(values, bounds, decltype (&bounds)(), jagged.value_or(0) + 1);
}

/// Returns the values of `x` as a contiguous tensor of T, with the jagged dimension first.
template <class T, class X>
auto to_jagged_dim_first(const X& x, std::string_view op_name) {
  return contiguous(movedim(to_compute_tensor<T>(x.values(), op_name), x.jagged_dim() - 1, 0));
}

template <class T>
struct PadRows {
  const std::int64_t *begins, *ends;
  const T *values, *padding;
  T* out;
  std::int64_t width, max_length;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t i, const ThreadGroupType& thread_group) const {
    const T* const from = values + begins[i] * width;
    T* const to = out + i * max_length * width;
    const std::int64_t used_count = (ends[i] - begins[i]) * width;
    lane::for_each_chunk<N>(used_count, [&](auto piece) { piece.store(to, piece.load(from)); }, thread_group);
    const auto padding_value = lane::load_broadcast<N>(padding);
    lane::for_each_chunk<N>(
        max_length * width - used_count, [&](auto piece) { piece.store(to + used_count, padding_value); },
        thread_group);
  }
};

template <class X, class Scalar>
auto pad_components(const X& input, Scalar padding, const Shape* output_size) {
  using T = ValueOf<X>;
  constexpr std::string_view kOpName = "to_padded_tensor";
  const auto& rows = input.rows();
  Shape min_sizes;
  for (std::int64_t d = 0; d < input.dim(); ++d) min_sizes.push_back(d == rows.dim ? rows.max_length : input.size(d));
  const Shape& output_sizes = output_size != nullptr ? *output_size : min_sizes;
  if (output_sizes.size() != min_sizes.size() ||
      !std::equal(output_sizes.begin(), output_sizes.end(), min_sizes.begin(), std::greater_equal()))
    throw_error(kOpName, "expected output_size of at least ", min_sizes, ", got ", output_sizes);

  const auto values = to_jagged_dim_first<T>(input, kOpName);
  Shape sizes{input.size(0), output_sizes[rows.dim]};
  for (std::int64_t d = 1; d < values.dim(); ++d) sizes.push_back(values.size(d));
  const auto padding_value = new_full(values, Shape(), padding), out = new_empty(values, sizes);
  if (out.numel() != 0) {
    // Elements are copied as unsigned integers of the same size. No such integer has 16 bytes, so complex128 stays T.
    using Bits = UnsignedOfSize<sizeof(T) < 16 ? sizeof(T) : 8>;
    using CopyType = std::conditional_t<sizeof(T) < 16, Bits, T>;
    const auto get_copy_pointer = [](const auto& x) { return reinterpret_cast<CopyType*>(x.data_ptr()); };
    Engine<BackendOf<X>>::template for_each_row<CopyType>(
        sizes[0], out.numel() / sizes[0] / 4 + 8,
        PadRows<CopyType>{rows.offsets.data_ptr(), rows.ends.data_ptr(), get_copy_pointer(values),
                          get_copy_pointer(padding_value), get_copy_pointer(out), out.numel() / sizes[0] / sizes[1],
                          sizes[1]},
        TensorAccessList{kOpName, {out}, {rows.offsets, rows.ends, values, padding_value}});
  }
  const auto result = movedim(out, 1, rows.dim);
  if (result.sizes() == output_sizes) return contiguous(result);
  Shape pad_widths;
  for (std::int64_t d = input.dim(); d-- > 0;)
    pad_widths.push_back(0), pad_widths.push_back(output_sizes[d] - result.size(d));
  return contiguous(constant_pad_nd(result, pad_widths, padding));
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Copies tensors that differ in at most one dimension into a nested tensor. The options are a dtype and a device.
template <detail::TensorRange List, detail::Option... O>
auto nested_tensor(const List& tensor_list, O... options) {
  if (std::begin(tensor_list) == std::end(tensor_list))
    detail::throw_error("nested_tensor", "expected at least one tensor in tensor_list");
  return detail::copy_to_nested(tensor_list, options...);
}
template <TensorLike X, detail::Option... O>
auto nested_tensor(std::initializer_list<X> tensor_list, O... options) {
  return nested_tensor(std::span(tensor_list), options...);
}

/// Returns a view of `values`. `offsets` must be non-decreasing, and is copied.
template <TensorLike Values, TensorLike Offsets>
auto nested_tensor_from_jagged(const Values& values, const Offsets& offsets, std::nullopt_t /*lengths*/ = std::nullopt,
                               Index jagged_dim = 1) {
  const auto bounds = detail::copy_as_int64(offsets, values.device());
  return detail::make_jagged_view(detail::materialize(values, "nested_tensor_from_jagged"), bounds,
                                  decltype (&bounds)(), jagged_dim);
}

/// With `lengths`, a component may end before the next offset.
template <TensorLike Values, TensorLike Offsets, TensorLike Counts>
auto nested_tensor_from_jagged(const Values& values, const Offsets& offsets, const Counts& lengths,
                               Index jagged_dim = 1) {
  const auto counts = detail::copy_as_int64(lengths, values.device());
  return detail::make_jagged_view(detail::materialize(values, "nested_tensor_from_jagged"),
                                  detail::copy_as_int64(offsets, values.device()), &counts, jagged_dim);
}

/// Returns a view of the 1-d `self`, given a row of sizes, a row of strides and an offset per component. The components
/// must have equal strides, differ only in their first size, and start in order at multiples of their first stride.
template <MaterializedTensor X, TensorLike Sizes, TensorLike Strides, TensorLike Offsets>
auto _nested_view_from_buffer(const X& self, const Sizes& nested_size, const Strides& nested_strides,
                              const Offsets& offsets) {
  using namespace detail;
  constexpr std::string_view kOpName = "_nested_view_from_buffer";
  using IndexVector = Tensor<std::int64_t, Deferred<Cpu, X>>;
  const IndexVector sizes = copy_as_int64(nested_size, kCPU), strides = copy_as_int64(nested_strides, kCPU),
                    starts = copy_as_int64(offsets, kCPU);
  if (self.dim() != 1) throw_error(kOpName, "expected a 1-d buffer, got shape ", self.sizes());
  if (sizes.dim() != 2 || sizes.numel() == 0)
    throw_error(kOpName, "expected a non-empty 2-d nested_size, got shape ", sizes.sizes());
  if (strides.sizes() != sizes.sizes())
    throw_error(kOpName, "expected nested_strides of shape ", sizes.sizes(), ", got ", strides.sizes());
  if (starts.sizes() != Shape(sizes.size(0)))
    throw_error(kOpName, "expected offsets of shape ", Shape(sizes.size(0)), ", got ", starts.sizes());
  if (item(any(sizes < 0))) throw_error(kOpName, "expected nested_size >= 0, got ", item(amin(sizes)));
  if (item(any(strides < 0))) throw_error(kOpName, "expected nested_strides >= 0, got ", item(amin(strides)));
  if (const std::int64_t invalid_index = find_first_true((starts < 0) | (starts > self.numel())); invalid_index >= 0)
    throw_error(kOpName, "expected offsets[", invalid_index, "] in [0, ", self.numel(), "], got ",
                item(select(starts, 0, invalid_index)));
  const std::int64_t step = max_int64(strides(0, 0), 1);
  const Tensor is_inconsistent = any(strides != select(strides, 0, 0), 1) | ((starts - starts(0)) % step != 0) |
                                 any(slice(sizes != select(sizes, 0, 0), 1, 1), 1);
  if (const std::int64_t invalid_index = find_first_true(is_inconsistent); invalid_index >= 0)
    throw_error(kOpName, "expected component ", invalid_index,
                " to have the strides and trailing sizes of component 0, and to start a multiple of ", step,
                " elements after it");

  const std::size_t rank = static_cast<std::size_t>(sizes.size(1));
  const IndexVector first_rows = floor_divide(starts - starts(0), step), lengths = select(sizes, 1, 0);
  Shape value_sizes = IntArrayRef(sizes.data_ptr(), rank), value_strides = IntArrayRef(strides.data_ptr(), rank);
  value_sizes[0] = max_int64(first_rows(-1), 0) + min_int64(lengths(-1), self.numel() + 1);
  checked_numel(value_sizes, 1, kOpName);
  if (compute_byte_range(value_sizes, value_strides, 1, kOpName).end > self.numel() - starts(0))
    throw_error(kOpName, "the components exceed the buffer of ", self.numel(), " elements");
  for (std::size_t d = 0; d < rank; ++d) value_strides[d] *= value_sizes[d] > 1 ? self.stride(0) : 0;
  const auto buffer_tail = slice(self, 0, starts(0));
  return nested_tensor_from_jagged(as_strided(buffer_tail, value_sizes, value_strides),
                                   constant_pad_nd(first_rows, {0, 1}, value_sizes[0]), lengths);
}

template <NestedLike X>
auto _nested_get_values(const X& self) {
  return self.values();
}

/// Returns the size of each component in the jagged dimension.
template <NestedLike X>
auto lengths(const X& input) {
  return clone(input.rows().ends - slice(input.rows().offsets, 0, 0, -1));
}

/// Returns a view of `values` with the offsets of `input`. `values` must have the same size in the jagged dimension.
template <NestedLike X, TensorLike Values>
auto with_values(const X& input, const Values& values) {
  const std::int64_t d = input.jagged_dim() - 1, count = input.values().size(d);
  if (values.dim() <= d || values.size(d) != count)
    detail::throw_error("with_values", "expected values of size ", count, " in dimension ", d, ", got shape ",
                        values.sizes());
  return detail::make_nested_tensor(values, input.rows());
}

template <NestedLike X>
auto clone(const X& input) {
  return detail::make_nested_tensor(clone(input.values()), input.rows());
}

template <NestedLike X, detail::Option... O>
auto to(const X& input, O... options) {
  const auto values = to(input.values(), options...);
  const auto& [offsets, ends, dim, max_length, has_gaps] = input.rows();
  return detail::make_nested_tensor(
      values, detail::JaggedRows<detail::BackendOf<decltype(values)>>{
                  to(offsets, values.device()), to(ends, values.device()), dim, max_length, has_gaps});
}

/// Returns the components as views.
template <NestedLike X>
auto unbind(const X& input, Dim dim = 0) {
  if (const int d = dim.resolve(static_cast<int>(input.dim()), "unbind"); d != 0)
    detail::throw_error("unbind", "expected dim 0 for a nested tensor, got ", d);
  const auto values = detail::materialize(input.values(), "unbind");
  const auto begins = to(input.rows().offsets, kCPU), ends = to(input.rows().ends, kCPU);
  std::vector<std::remove_const_t<decltype(values)>> components;
  for (std::int64_t i = 0; i < ends.numel(); ++i)
    components.push_back(slice(values, input.jagged_dim() - 1, begins(i), ends(i)));
  return components;
}

/// Returns a dense copy in which each component is padded at the end with `padding`.
template <NestedLike X, Element Scalar>
auto to_padded_tensor(const X& input, Scalar padding) {
  return detail::pad_components(input, padding, nullptr);
}
template <NestedLike X, Element Scalar>
auto to_padded_tensor(const X& input, Scalar padding, const Shape& output_size) {
  return detail::pad_components(input, padding, &output_size);
}

/// Returns `base` with `view`, which is any view of its values, replaced by `updated`.
template <NestedLike X, TensorLike Part, TensorLike Updated>
auto view_inverse(const X& base, const Part& view, const Updated& updated,
                  InverseReturnMode mode = InverseReturnMode::ViewOrScatterInverse) {
  return with_values(base, view_inverse(base.values(), view, updated, mode));
}

/// Returns the dense `base` with `view`, which is a nested view of it, replaced by `updated`.
template <MaterializedTensor Base, NestedLike Part, NestedLike Updated>
auto view_inverse(const Base& base, const Part& view, const Updated& updated,
                  InverseReturnMode mode = InverseReturnMode::ViewOrScatterInverse) {
  detail::check_same_rows(view.rows(), updated.rows(), "view_inverse");
  if (!view.rows().has_gaps) return view_inverse(base, view.values(), updated.values(), mode);
  const auto merged = clone(view);
  assign_result(detail::NativeIsa(), merged, updated, "view_inverse");
  return decltype(view_inverse(base, view.values(), updated.values()))(
      view_inverse(base, view.values(), merged.values(), mode));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
