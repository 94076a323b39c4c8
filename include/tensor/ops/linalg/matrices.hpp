// Helpers that the linear algebra ops share: argument checks, and batches of matrices in the engines' layouts.
#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <type_traits>

#include "tensor/ops/linalg/products.hpp"
#include "tensor/plan/linalg.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns `x` as a batch of matrices of type T, without dimension names.
template <class T, class X>
Tensor<T, BackendOf<X>> to_matrices(const X& x, std::string_view op_name) {
  static_assert(std::is_floating_point_v<RealOf<T>> && !kIsReducedFloat<T>,
                "tensor: linear algebra needs the dtype float32, float64, complex64 or complex128.");
  if (x.dim() < 2) throw_error(op_name, "expected at least 2 dimensions, got shape ", x.sizes());
  return Tensor<T, BackendOf<X>>(make_unnamed_view(materialize_as<T>(x, op_name)));
}

template <class T, class X>
Tensor<T, BackendOf<X>> to_square_matrices(const X& x, std::string_view op_name) {
  auto matrices = to_matrices<T>(x, op_name);
  if (matrices.size(-2) != matrices.size(-1)) throw_error(op_name, "expected square matrices, got shape ", x.sizes());
  return matrices;
}

/// Returns the batch sizes of the shape `matrix_sizes`, followed by `trailing_sizes`.
inline Shape append_to_batch_sizes(IntArrayRef matrix_sizes, std::initializer_list<std::int64_t> trailing_sizes) {
  Shape sizes = IntArrayRef(matrix_sizes.data(), matrix_sizes.size() - 2);
  for (const std::int64_t size : trailing_sizes) sizes.push_back(size);
  return sizes;
}

inline std::int64_t get_batch_count(const View& view) {
  return checked_numel(append_to_batch_sizes(view.size_list(), {}), 1, "linalg");
}

template <class X>
X transpose_matrices(const X& matrices) {
  return transpose(matrices, -2, -1);
}

template <class X>
X get_adjoint(const X& matrices) {
  return conj(transpose_matrices(matrices));
}

/// Returns uninitialized column-major matrices with the batch sizes and device of `like`.
template <class T, class X>
Tensor<T, BackendOf<X>> create_column_major(const X& like, std::int64_t rows, std::int64_t columns) {
  return transpose_matrices(new_empty(like, append_to_batch_sizes(like.sizes(), {columns, rows}), Dtype<T>()));
}

template <class X>
X to_column_major(const X& matrices) {
  return transpose_matrices(contiguous(transpose_matrices(matrices)));
}

template <class X>
X clone_column_major(const X& matrices) {
  return transpose_matrices(clone(transpose_matrices(matrices), MemoryFormat::Contiguous));
}

template <class X>
X make_identity(X matrices) {
  fill_(diagonal(zero_(matrices), 0, -2, -1), 1);
  return matrices;
}

/// Returns `matrices` expanded to the broadcast of their batch sizes and those of `other`.
template <class X>
X broadcast_batch(const X& matrices, const View& other, std::string_view op_name) {
  Handle first(matrices.handle()), second(other);
  for (View* view : {static_cast<View*>(&first), static_cast<View*>(&second)})
    set_geometry(*view, append_to_batch_sizes(view->size_list(), {}), view->strides());
  broadcast_with(first, second, op_name);
  Shape sizes = first.size_list();
  sizes.push_back(matrices.size(-2)), sizes.push_back(matrices.size(-1));
  return expand(matrices, sizes);
}

/// Throws unless `failure`, an engine's result, is `kNoFailure`. The message gives the batch index and `reason`.
inline void check_no_failure(std::int64_t failure, IntArrayRef matrix_sizes, std::string_view reason,
                             std::string_view op_name) {
  if (failure == kNoFailure) return;
  Shape batch_index = append_to_batch_sizes(matrix_sizes, {});
  if (batch_index.empty()) throw_error(op_name, "the matrix ", reason);
  for (std::size_t d = batch_index.size(); d-- > 0; failure /= matrix_sizes[d])
    batch_index[d] = failure % matrix_sizes[d];
  throw_error(op_name, "the matrix at ", batch_index, " of the batch ", reason);
}

/// Returns whether `b` is a batch of vectors for the matrices `a`, by NumPy's rule.
inline bool is_vector_rhs(const View& b, const View& a) {
  return b.rank == 1 || b.size_list() == IntArrayRef(a.sizes(), static_cast<std::size_t>(a.rank - 1));
}

inline void check_system_shapes(const View& a, const View& b, bool left, std::string_view op_name) {
  if (left ? get_row_count(a) != get_row_count(b) : get_column_count(a) != get_column_count(b))
    throw_error(op_name, "expected A and B with equal ", left ? "row counts for AX = B" : "column counts for XA = B",
                ", got shapes ", a.size_list(), " and ", b.size_list());
}

}  // namespace tensor::detail::inline TENSOR_ISA
