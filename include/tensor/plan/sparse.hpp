// The sparse matrix descriptors that the engines accept.
#pragma once

#include <cstdint>

#include "tensor/plan/backend.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A CSR matrix. Row i has the entries [`offsets[i]`, `offsets[i + 1]`), sorted by column. CSC is passed as its
/// transpose.
template <class T, class I>
struct CompressedRows {
  I *offsets, *indices;
  T* values;
  std::int64_t rows, columns, entries;
};

/// out = matrix @ dense. `dense` and `out` are contiguous, have rows of `width` elements, and do not overlap.
template <class T, class I>
struct SparseProduct {
  CompressedRows<T, I> matrix;
  const T* dense;
  T* out;
  std::int64_t width;
};

}  // namespace tensor::detail::inline TENSOR_ISA
