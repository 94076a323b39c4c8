// Views that select, reorder and repeat elements. They share their source's storage.
#pragma once

#include <type_traits>
#include <utility>

#include "tensor/ops/creation/copy.hpp"
#include "tensor/ops/view/conj_neg_view.hpp"
#include "tensor/plan/views.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns the tensor that views of `x` refer to: `x` itself, or the evaluated result of a temporary expression.
template <class X>
TENSOR_INLINE auto get_view_source(X&& x, [[maybe_unused]] std::string_view op_name) {
  if constexpr (SignView<X>) {
    return std::remove_cvref_t<X>(std::forward<X>(x));
  } else {
    static_assert(MaterializedTensor<X> || !std::is_reference_v<X>,
                  "tensor: cannot create a view of a named expression, because writes to the view would be lost; "
                  "store it in a Tensor, not in auto.");
    return materialize(std::forward<X>(x), op_name);
  }
}

/// Returns the mutable `View` that describes the memory of `x`, a tensor or a sign view.
template <class X>
TENSOR_INLINE View& get_geometry(X& x) {
  if constexpr (MaterializedTensor<X>) {
    return x.handle();
  } else {
    get_statement_inputs(x, "view");
    x.operands.flat = false;
    return x.operands.views[0];
  }
}

/// Returns a view of `x` whose geometry is set by `reshape(View&)`.
template <class X, class Reshape>
TENSOR_INLINE auto make_view(X&& x, std::string_view op_name, Reshape reshape) {
  auto result = get_view_source(std::forward<X>(x), op_name);
  reshape(get_geometry(result));
  return result;
}

template <class X, class Reshape>
X reshape_operands(const X& x, std::string_view op_name, const Reshape& reshape) {
  get_statement_inputs(x, op_name);
  X result(x.kernel);
  {
    auto writer = result.write_operands();
    writer.put(0, x.operands);
    result.operands.flat = false;
    // A change of rank or names replaces a view's reference, so each needs one.
    for (int k = 0; k < result.operands.count; ++k) count_operand(result.operands, k);
    for (View& view : result.operands.views) {
      expand_to(view, x.get_shape_view().size_list(), op_name);
      reshape(view);
    }
  }
  return result;
}

/// Like `make_view`, for a result that is only read. An expression stays lazy: `reshape` is applied to each of its
/// operands.
template <class X, class Reshape>
auto transform_geometry(const X& x, std::string_view op_name, const Reshape& reshape) {
  if constexpr (MaterializedTensor<X>) {
    return make_view(x, op_name, reshape);
  } else {
    return reshape_operands(x, op_name, reshape);
  }
}

template <class X>
auto drop_first_slice(const X& x, int d, std::string_view op_name) {
  return transform_geometry(x, op_name, [d](View& view) { slice_view(view, d, 1, {}, 1); });
}

template <class X>
auto drop_last_slice(const X& x, int d, std::string_view op_name) {
  return transform_geometry(x, op_name, [d](View& view) { slice_view(view, d, 0, -1, 1); });
}

/// A tensor whose sizes and strides can be changed in place. Its copies are unaffected.
template <class Self>
concept Reshapable = MaterializedTensor<Self> && !std::is_const_v<std::remove_reference_t<Self>>;

}  // namespace detail::inline TENSOR_ISA

#define TENSOR_UNWRAP(...) __VA_ARGS__

/// Defines name(input, parameters...). The variadic argument is a statement that sets the geometry of `view`.
#define TENSOR_VIEW(name, parameters, ...)                                               \
  template <TensorLike X>                                                                \
  TENSOR_INLINE auto name(X&& input TENSOR_UNWRAP parameters) {                          \
    return detail::make_view(static_cast<X&&>(input), #name,                             \
                             [&]([[maybe_unused]] detail::View& view) { __VA_ARGS__; }); \
  }

/// Defines the same function and its in-place variant name_, which changes the geometry of `self`.
#define TENSOR_VIEW_AND_IN_PLACE(name, parameters, ...)  \
  TENSOR_VIEW(name, parameters, __VA_ARGS__)             \
  template <detail::Reshapable Self>                     \
  Self name##_(Self&& self TENSOR_UNWRAP parameters) {   \
    [[maybe_unused]] detail::View& view = self.handle(); \
    __VA_ARGS__;                                         \
    return static_cast<Self&&>(self);                    \
  }

inline namespace TENSOR_ISA {

TENSOR_VIEW(alias, (), )
/// The same as `alias`, since there are no gradients.
TENSOR_VIEW_AND_IN_PLACE(detach, (), )

/// Selects elements [start, end) of dimension `dim` with `step`, as in Python: bounds are clamped, negative bounds
/// count from the end, and a negative step reverses the order.
TENSOR_VIEW(slice, (, Dim dim = 0, Bound start = {}, Bound end = {}, Index step = 1),
            detail::slice_view(view, dim, start, end, step))

/// Selects `length` elements of dimension `dim` from `start`. Throws if any is out of range.
TENSOR_VIEW(narrow, (, Dim dim, Index start, Index length), detail::checked_narrow_view(view, dim, start, length))

template <TensorLike X, TensorLike Start>
auto narrow(X&& input, Dim dim, const Start& start, Index length) {
  if (start.dim() != 0) detail::throw_error("narrow", "expected a 0-d start, got shape ", start.sizes());
  return narrow(std::forward<X>(input), dim, item(start), length);
}

/// Selects the slice at `index` along `dim`, and removes that dimension.
TENSOR_VIEW(select, (, Dim dim, Index index), detail::select_view(view, dim, index))

TENSOR_VIEW_AND_IN_PLACE(transpose, (, Dim dim0, Dim dim1), detail::transpose_view(view, dim0, dim1))

/// Transposes a matrix. A 0-d or 1-d tensor is unchanged.
TENSOR_VIEW_AND_IN_PLACE(t, (), detail::t_view(view))

TENSOR_VIEW(permute, (, const Dims& dims), detail::permute_view(view, dims))

/// Moves the dimensions `source` to the positions `destination`. The others keep their relative order.
TENSOR_VIEW(movedim, (, const Dims& source, const Dims& destination), detail::movedim_view(view, source, destination))

/// Inserts a dimension of size 1 at `dim`.
TENSOR_VIEW_AND_IN_PLACE(unsqueeze, (, Dim dim), detail::unsqueeze_view(view, dim))

/// Removes the dimensions in `dim` that have size 1.
TENSOR_VIEW_AND_IN_PLACE(squeeze, (, const Dims& dim = std::nullopt),
                         detail::squeeze_view(view, dim.resolve(view, "squeeze")))

/// Broadcasts dimensions of size 1 and adds leading dimensions, without copying. A size of -1 keeps the current size.
TENSOR_VIEW(expand, (, const Shape& size), detail::expand_view(view, size, "expand"))
TENSOR_VIEW(broadcast_to, (, const Shape& size), detail::expand_view(view, size, "broadcast_to"))

template <TensorLike X, TensorLike Other>
auto expand_as(X&& input, const Other& other) {
  return expand(std::forward<X>(input), other.sizes());
}

/// Replaces `dim1` and `dim2` with a last dimension along their diagonal. `offset` shifts the diagonal along `dim2`.
TENSOR_VIEW(diagonal, (, Index offset = 0, Dim dim1 = 0, Dim dim2 = 1),
            detail::diagonal_view(view, offset, dim1, dim2, "diagonal"))

/// Returns the sliding windows of `size` elements along `dimension`, `step` apart. A new last dimension indexes each.
TENSOR_VIEW(unfold, (, Dim dimension, Index size, Index step), detail::unfold_view(view, dimension, size, step))

/// Returns a view with arbitrary geometry. `storage_offset` is relative to the storage, and defaults to that of
/// `input`.
TENSOR_VIEW_AND_IN_PLACE(as_strided, (, const Shape& size, const Shape& stride, Bound storage_offset = {}),
                         detail::as_strided_view(view, size, stride, storage_offset, "as_strided"))

}  // namespace TENSOR_ISA
}  // namespace tensor
