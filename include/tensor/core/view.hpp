// A tensor without its element type and backend. All code that is not per element works on these, and so is
// compiled once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tensor/core/shape.hpp"
#include "tensor/core/storage.hpp"

namespace tensor::detail {

/// The address, shape and strides of a tensor. It is trivially copyable and keeps nothing alive; Handle is the counted
/// form.
struct View {
  static constexpr int kInlineRank = 6;

  /// Null for a tensor that has never held elements, and for a view that borrows another's.
  Storage* owner;
  std::byte* data;
  std::int64_t numel;
  std::int32_t rank;
  std::int16_t element_size;
  bool contiguous;
  /// Some dimension has a name.
  bool named;
  std::int64_t inline_sizes[kInlineRank];
  /// In elements.
  std::int64_t inline_strides[kInlineRank];

  bool has_heap_shape() const { return __builtin_expect(rank > kInlineRank, 0); }
  /// The owner is a block that holds what does not fit here: the sizes and strides of a high rank, then any names.
  bool is_extended() const { return __builtin_expect((rank > kInlineRank) | named, 0); }
  const std::int64_t* sizes() const {
    return has_heap_shape() ? reinterpret_cast<std::int64_t*>(owner->data) : inline_sizes;
  }
  const std::int64_t* strides() const { return has_heap_shape() ? sizes() + rank : inline_strides; }
  IntArrayRef size_list() const { return {sizes(), static_cast<std::size_t>(rank)}; }
  IntArrayRef stride_list() const { return {strides(), static_cast<std::size_t>(rank)}; }

  /// Returns the name of dimension `d`, which is empty if it has none.
  std::string_view name(int d) const {
    if (!named) return {};
    return reinterpret_cast<const std::string_view*>(owner->data +
                                                     (has_heap_shape() ? 2 * rank * int{sizeof(std::int64_t)} : 0))[d];
  }

  Storage* storage() const { return is_extended() ? owner->parent : owner; }
  Placement placement() const { return storage() != nullptr ? storage()->placement : Placement{}; }

  /// Recomputes `numel` and `contiguous` from the sizes and strides.
  void update_numel_and_contiguity() {
    if (rank == 2) {
      numel = inline_sizes[0] * inline_sizes[1];
      contiguous = ((inline_sizes[0] == 1 || inline_strides[0] == inline_sizes[1]) &&
                    (inline_sizes[1] == 1 || inline_strides[1] == 1)) ||
                   numel == 0;
      return;
    }
    const std::int64_t* size = sizes();
    const std::int64_t* stride = strides();
    std::int64_t count = 1;
    bool is_row_major = true;
    for (int d = rank - 1; d >= 0; --d) {
      is_row_major &= size[d] == 1 || stride[d] == count;
      count *= size[d];
    }
    numel = count;
    contiguous = is_row_major || count == 0;
  }
};

inline namespace TENSOR_ISA {

TENSOR_INLINE bool has_same_sizes(const View& a, const View& b) {
  if (a.rank != b.rank || a.numel != b.numel) return false;
  if (a.rank <= 1) return true;
  if (a.rank == 2 && a.numel != 0) return a.inline_sizes[0] == b.inline_sizes[0];
  const std::int64_t* first = a.sizes();
  const std::int64_t* second = b.sizes();
  for (int d = 0; d < a.rank; ++d) {
    if (first[d] != second[d]) return false;
  }
  return true;
}

/// A subset of `has_same_sizes` that needs no loop: `b` is an unnamed, non-empty vector or matrix with the shape of
/// `a`.
TENSOR_INLINE bool is_same_vector_or_matrix(const View& a, const View& b) {
  return a.rank == b.rank && static_cast<unsigned>(b.rank - 1) < 2 && b.numel != 0 && a.numel == b.numel &&
         a.inline_sizes[0] == b.inline_sizes[0] && !b.named;
}

TENSOR_COLD std::string format_names(const std::string_view* names, int count) {
  std::string text = "[";
  for (int d = 0; d < count; ++d) (text += d == 0 ? "" : ", ") += names[d].empty() ? "None" : names[d];
  return text += ']';
}

TENSOR_COLD int find_dimension_by_name(const View& view, std::string_view name, std::string_view op_name) {
  std::string_view names[kMaxRank];
  for (int d = 0; d < view.rank; ++d) {
    names[d] = view.name(d);
    if (names[d] == name && !name.empty()) return d;
  }
  throw_error(op_name, "no dimension is named '", name, "' among ", format_names(names, view.rank));
}

[[noreturn]] TENSOR_COLD void throw_index_error(std::int64_t index, std::int64_t size, int dim,
                                                std::string_view op_name) {
  throw_error<IndexError>(op_name, "index ", index, " is out of range for dimension ", dim, " of size ", size);
}

/// Returns `index` in [0, `size`). A negative one counts from the end. Throws if it is out of range.
inline std::int64_t normalize_index(std::int64_t index, std::int64_t size, int dim, std::string_view op_name) {
  if (__builtin_expect(static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(size), 1)) return index;
  if (index < -size || index >= 0) throw_index_error(index, size, dim, op_name);
  return index + size;
}

/// Returns the number of elements. Throws if a size is negative or the byte count overflows int64.
inline std::int64_t checked_numel(IntArrayRef sizes, std::int64_t element_size, std::string_view op_name) {
  std::int64_t bytes = element_size;
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) {
    if (size < 0) throw_error(op_name, "the shape ", sizes, " has a negative size");
    // Strides are products of the sizes that are not 0, so those must fit too.
    if (__builtin_mul_overflow(bytes, size > 0 ? size : 1, &bytes))
      throw_error(op_name, "the shape ", sizes, " is too large");
    count *= size;
  }
  return count;
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
