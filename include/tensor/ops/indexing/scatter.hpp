// Ops that write the elements at given indices. Updates of one element apply in index order, so the last write takes
// effect, and a sum is bitwise identical for any strides and thread count.
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/ops/indexing/indexed.hpp"
#include "tensor/ops/reduction/reductions.hpp"

namespace tensor {

/// How `scatter_reduce` combines the values for one element. `scatter` accepts Sum and Prod as Add and Multiply.
enum class Reduce : std::uint8_t { Sum, Prod, Mean, Amax, Amin, Add = Sum, Multiply = Prod };

namespace detail::inline TENSOR_ISA {

/// An `IndexedAccess` that owns its single axis.
struct OneAxisAccess : IndexedAccess {
  IndexAxis axis;

  OneAxisAccess(Handle values, Handle targets, IndexAxis only_axis, bool wraps_negatives, std::string_view name)
      : IndexedAccess{std::move(values), std::move(targets), {&axis, 1}, wraps_negatives, name},
        axis(std::move(only_axis)) {}
  OneAxisAccess(const OneAxisAccess&) = delete;
  OneAxisAccess& operator=(const OneAxisAccess&) = delete;
  ~OneAxisAccess() = default;
};

/// Builds the access of `scatter`, with one index per element. If `is_scalar`, `values` is 0-d and applies to all.
TENSOR_OUTLINE OneAxisAccess make_element_access(const View& self, Dim dim, Handle index, Handle values, bool is_scalar,
                                                 std::string_view op_name) {
  const int d = dim.resolve(self, op_name);
  const Handle target = unsqueeze_if_0d(Handle(self));
  index = unsqueeze_if_0d(std::move(index));
  const bool is_empty = index.numel == 0;
  if (!is_empty) check_index_shape(index, target, d, "input", op_name);
  if (!is_scalar) {
    values = unsqueeze_if_0d(std::move(values));
    if (!is_empty) check_index_shape(index, values, -1, "src", op_name);
    values = restride_indexed_dims(values, index.size_list(), is_empty ? ~DimSet{0} : 0);
  }
  Handle targets = restride_indexed_dims(target, index.size_list(), is_empty ? ~DimSet{0} : DimSet{1} << d);
  return {std::move(values), std::move(targets), make_index_axis(target, d, std::move(index)), false, op_name};
}

/// Builds the access of `index_add`, `index_copy` and `index_fill`, with one index per slice. As in PyTorch, negative
/// indices are valid only if `is_scalar`.
TENSOR_OUTLINE OneAxisAccess make_slice_access(const View& self, Dim dim, Handle index, Handle values, bool is_scalar,
                                               std::string_view op_name) {
  const int d = dim.resolve(self, op_name);
  const Handle target = unsqueeze_if_0d(Handle(self));
  Shape sizes = target.size_list();
  sizes[d] = index.numel;
  IndexAxis axis = make_index_axis(target, d, align_index_to_dim(std::move(index), d, target.rank, op_name));
  if (is_scalar ? values.rank != 0 : unsqueeze_if_0d(values).size_list() != sizes) {
    throw_error(op_name, "expected values of shape ", IntArrayRef(sizes.data(), is_scalar ? 0 : sizes.size()), ", got ",
                values.size_list());
  }
  return {std::move(values), restride_indexed_dims(target, sizes, DimSet{1} << d), std::move(axis), is_scalar, op_name};
}

template <class U, class I, class Values>
OneAxisAccess make_element_access(const U& update, Dim dim, const I& index, const Values& values) {
  return make_element_access(update.view(), dim, prepare_indices<U>(index, update.op_name()),
                             prepare_values(update.target, values, update.op_name()), !TensorLike<Values>,
                             update.op_name());
}

template <class U, class I, class Values>
OneAxisAccess make_slice_access(const U& update, Dim dim, const I& index, const Values& values, bool is_scalar) {
  return make_slice_access(update.view(), dim, prepare_indices<U>(index, update.op_name()),
                           prepare_values(update.target, values, update.op_name()), is_scalar, update.op_name());
}

template <class U, class Kernel>
void apply_update(const U& update, IndexedAccess&& access, const Kernel& kernel) {
  update.begin_update(access, update.view());
  scatter_elements<BackendOf<U>>(access, kernel);
}

/// Returns `access` with its values replaced by the broadcast scalar `value`.
template <class X, class Scalar>
IndexedAccess replace_values_with_scalar(IndexedAccess access, const X& target, Scalar scalar) {
  access.dense = prepare_values(target, scalar, access.op_name);
  expand_to(access.dense, access.indexed.size_list(), access.op_name);
  return access;
}

/// Combines the values into the target with `Op`. Without `include_self`, updated elements start from `identity`.
template <class Op, class U>
void reduce_elements(const U& update, IndexedAccess& access, bool include_self, ValueOf<U> identity) {
  using Backend = BackendOf<U>;
  if constexpr (!Op::description.accepts.contains(scalar_type_of<ValueOf<U>>)) {
    throw_error(update.op_name(), "Amax and Amin require an ordered dtype, got ", scalar_type_of<ValueOf<U>>);
  } else {
    update.begin_update(access, update.view());
    if (!include_self)
      scatter_elements<Backend>(replace_values_with_scalar(access, update.target, identity), CopyKernel<ValueOf<U>>());
    scatter_elements<Backend>(access, make_combine_kernel<Op, U>());
  }
}

/// Returns the identity element of the maximum if `Largest`, and otherwise of the minimum.
template <class T, bool Largest>
T get_extremum_identity() {
  if constexpr (kIsFloating<T>)
    return static_cast<T>(ops::Extremum<Largest>::template start<lane::Vec<MathType<T>, 1>>().raw);
  else if constexpr (kIsComplex<T>)
    return {};
  else
    return Largest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
}

/// Returns the number of terms in each element's sum.
template <class U>
auto count_updates(const U& update, Dim dim, const Handle& index, bool include_self) {
  auto counts = full_like(update.target, include_self, kInt64);
  auto access = make_element_access(counts.handle(), dim, index, prepare_values(counts, 1, update.op_name()), true,
                                    update.op_name());
  expand_to(access.dense, access.indexed.size_list(), update.op_name());
  scatter_elements<BackendOf<U>>(access, make_combine_kernel<ops::Add, decltype(counts)>());
  return counts;
}

/// Divides the update's target by max(`counts`, 1). Integer division rounds down.
template <class U, class Counts>
void divide_by_counts(const U& update, const Counts& counts) {
  using T = ValueOf<U>;
  const auto divisors =
      to(clamp_min(counts, 1), Dtype<std::conditional_t<kIsInteger<T>, std::int64_t, RealOf<MathType<T>>>>());
  if constexpr (kIsInteger<T>)
    write(update.target, floor_divide(to(update.target, kInt64), divisors), update.op_name());
  else
    write(update.target, update.target / divisors, update.op_name());
}

template <class U, class I, class Values>
void apply_scatter(const U& update, Dim dim, const I& index, const Values& values) {
  apply_update(update, make_element_access(update, dim, index, values), CopyKernel<ValueOf<U>>());
}

template <class U, class I, class Values>
void apply_scatter_add(const U& update, Dim dim, const I& index, const Values& values) {
  apply_update(update, make_element_access(update, dim, index, values), make_combine_kernel<ops::Add, U>());
}

template <class U, class I, class Values>
void apply_scatter(const U& update, Dim dim, const I& index, const Values& values, Reduce reduce) {
  if (reduce == Reduce::Add) return apply_scatter_add(update, dim, index, values);
  if (reduce != Reduce::Multiply)
    throw_error(update.op_name(), "expected reduce to be Add or Multiply; use scatter_reduce for other reductions");
  apply_update(update, make_element_access(update, dim, index, values), make_combine_kernel<ops::Mul, U>());
}

template <class U, class I, class Values>
void apply_scatter_reduce(const U& update, Dim dim, const I& index, const Values& values, Reduce reduce,
                          bool include_self) {
  using T = ValueOf<U>;
  if (reduce == Reduce::Mean && kIsBool<T>) throw_error(update.op_name(), "Reduce::Mean does not support dtype bool");
  auto access = make_element_access(update, dim, index, values);
  if (reduce == Reduce::Prod) return reduce_elements<ops::Mul>(update, access, include_self, cast_scalar<T>(1));
  if (reduce == Reduce::Amax)
    return reduce_elements<ops::Maximum>(update, access, include_self, get_extremum_identity<T, true>());
  if (reduce == Reduce::Amin)
    return reduce_elements<ops::Minimum>(update, access, include_self, get_extremum_identity<T, false>());
  if (reduce != Reduce::Mean) return reduce_elements<ops::Add>(update, access, include_self, cast_scalar<T>(0));
  if constexpr (!kIsBool<T>) {
    // The counts are computed before the first write, since allocating them may throw.
    check_values_broadcast(access.dense, access.indexed.size_list(), update.op_name());
    check_indices<BackendOf<U>>(access);
    const auto counts = count_updates(update, dim, access.axis.indices, include_self);
    reduce_elements<ops::Add>(update, access, include_self, cast_scalar<T>(0));
    divide_by_counts(update, counts);
  }
}

template <class U, class I, class Values, class... Alpha>
void apply_index_add(const U& update, Dim dim, const I& index, const Values& values, Alpha... alpha) {
  apply_update(update, make_slice_access(update, dim, index, values, false),
               make_combine_kernel<ops::Add, U>(alpha...));
}

template <class U, class I, class Values>
void apply_index_copy(const U& update, Dim dim, const I& index, const Values& values) {
  apply_update(update, make_slice_access(update, dim, index, values, false), CopyKernel<ValueOf<U>>());
}

template <class U, class I, class Value>
void apply_index_fill(const U& update, Dim dim, const I& index, const Value& value) {
  apply_update(update, make_slice_access(update, dim, index, value, true), CopyKernel<ValueOf<U>>());
}

template <class U, class I, class Values>
void apply_put(const U& update, const I& index, const Values& source, bool accumulate) {
  Handle values = prepare_values(update.target, source, update.op_name());
  if (values.numel != index.numel())
    throw_error(update.op_name(), "expected source.numel() == index.numel() = ", index.numel(), ", got ", values.numel);
  reshape_or_copy<BackendOf<U>>(values, index.sizes(), update.allocator.copy_function, update.op_name());
  OneAxisAccess access(std::move(values), restride_indexed_dims(update.view(), index.sizes(), ~DimSet{0}),
                       make_flat_index_axis(update.view(), prepare_indices<U>(index, update.op_name())), true,
                       update.op_name());
  put_elements(update, access, update.view(), accumulate);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The inverse of `gather`: for `dim` 0 of a matrix, writes `src[i][j]` to `[index[i][j]][j]`. `src` may be a scalar.
TENSOR_UPDATE_OP((TensorLike I, detail::TensorOrScalar Source), scatter, (Dim dim, const I& index, const Source& src),
                 dim, index, src)
TENSOR_UPDATE_OP((TensorLike I, detail::TensorOrScalar Source), scatter,
                 (Dim dim, const I& index, const Source& src, Reduce reduce), dim, index, src, reduce)

TENSOR_UPDATE_OP((TensorLike I, TensorLike Source), scatter_add, (Dim dim, const I& index, const Source& src), dim,
                 index, src)

/// Without `include_self`, the original value of an updated element is excluded from its reduction.
TENSOR_UPDATE_OP((TensorLike I, TensorLike Source), scatter_reduce,
                 (Dim dim, const I& index, const Source& src, Reduce reduce, Flag include_self = true), dim, index, src,
                 reduce, include_self)

/// Adds the slices of `source` along `dim`, scaled by the optional `alpha`, to the slices at the vector `index`.
TENSOR_UPDATE_OP((TensorLike I, TensorLike Source), index_add, (Dim dim, const I& index, const Source& source), dim,
                 index, source)
TENSOR_UPDATE_OP((TensorLike I, TensorLike Source, Element Alpha), index_add,
                 (Dim dim, const I& index, const Source& source, Alpha alpha), dim, index, source, alpha)

/// The inverse of `index_select`.
TENSOR_UPDATE_OP((TensorLike I, TensorLike Source), index_copy, (Dim dim, const I& index, const Source& source), dim,
                 index, source)

/// Fills the slices at `index` along `dim` with `value`, a scalar or a 0-d tensor.
TENSOR_UPDATE_OP((TensorLike I, detail::TensorOrScalar Value), index_fill,
                 (Dim dim, const I& index, const Value& value), dim, index, value)

/// The inverse of `take`.
TENSOR_UPDATE_OP((TensorLike I, TensorLike Source), put,
                 (const I& index, const Source& source, Flag accumulate = false), index, source, accumulate)

/// Returns the one-hot encoding of `input` in a new last dimension. `num_classes` defaults to max(`input`) + 1.
template <TensorLike X>
auto one_hot(const X& input, Index num_classes = -1) {
  const auto classes = detail::materialize(input, "one_hot");
  if (num_classes < (classes.numel() == 0 ? 1 : -1))
    detail::throw_error("one_hot", "expected num_classes >= ", classes.numel() == 0 ? 1 : -1, " for an input of shape ",
                        classes.sizes(), ", got ", num_classes.value);
  Shape sizes = classes.sizes();
  if (num_classes != -1)
    sizes.push_back(num_classes);
  else  // The clamp avoids overflow. A class that large is out of range in any case.
    sizes.push_back(std::clamp<std::int64_t>(item(amax(classes)), 0, std::int64_t{1} << 62) + 1);
  auto result =
      detail::fill_with_scalar(detail::create_on_same_device("one_hot", classes, sizes, kInt64), 0, "one_hot");
  detail::update_in_place(result, "one_hot",
                          [&](const auto& update) { apply_scatter(update, -1, unsqueeze(classes, -1), 1); });
  return result;
}

}  // namespace TENSOR_ISA
}  // namespace tensor
