// A View that holds a reference to its storage, and the functions that change the geometry of such a view.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "tensor/core/ownership.hpp"

namespace tensor::detail {

class Handle : public View {
 public:
  /// One dimension and no elements, as a default-constructed or moved-from tensor has.
  TENSOR_FORWARD explicit Handle(std::size_t size_of_element) noexcept {
    element_size = static_cast<std::int16_t>(size_of_element);
    reset_without_release();
  }
  /// Shares the view's storage.
  TENSOR_FORWARD explicit Handle(const View& view) noexcept : View(view) { retain(owner); }
  TENSOR_FORWARD Handle(const Handle& other) noexcept : View(other) { retain(owner); }
  TENSOR_FORWARD Handle(Handle&& other) noexcept : View(other) { other.reset_without_release(); }
  TENSOR_FORWARD Handle& operator=(const Handle& other) noexcept {
    return *this = Handle(other);
  }  // NOLINT(bugprone-unhandled-self-assignment)
  TENSOR_FORWARD Handle& operator=(Handle&& other) noexcept {
    if (this == &other) return *this;
    Storage* const old = owner;
    View::operator=(other);
    other.reset_without_release();
    release(old);
    return *this;
  }
  TENSOR_FORWARD ~Handle() {
    if (owner != nullptr) release(owner);
  }

  /// Becomes empty without releasing the reference, which a copy of the View has taken over.
  TENSOR_FORWARD void reset_without_release() noexcept {
    owner = nullptr;
    data = nullptr;
    numel = 0;
    rank = 1;
    contiguous = true;
    named = false;
    inline_sizes[0] = 0;
    inline_strides[0] = 1;
  }
};

inline namespace TENSOR_ISA {

/// Whether no other tensor or expression refers to the view's storage.
inline bool is_only_handle(const View& view) {
  return view.storage() != nullptr && count_references(view.owner) == 1 && count_all_references(view.storage()) == 1;
}

/// As `set_geometry`, for a view that has or needs a block of its own. `names` may be null, and any of the arrays may
/// be the view's.
TENSOR_COLD void set_extended_geometry(View& view, IntArrayRef sizes, const std::int64_t* strides,
                                       const std::string_view* names) {
  const std::size_t rank = sizes.size();
  std::size_t text_bytes = 0;
  for (std::size_t d = 0; names != nullptr && d < rank; ++d) text_bytes += names[d].size();
  const std::size_t geometry_bytes = rank > View::kInlineRank ? 2 * rank * sizeof(std::int64_t) : 0;
  const std::size_t name_bytes = text_bytes != 0 ? rank * sizeof(std::string_view) : 0;

  Storage* owner = view.storage();
  if (geometry_bytes + name_bytes != 0) {
    owner = allocate_host_storage(geometry_bytes + name_bytes + text_bytes, "shape");
    owner->parent = view.storage();
  }
  auto* const new_sizes = geometry_bytes != 0 ? reinterpret_cast<std::int64_t*>(owner->data) : view.inline_sizes;
  auto* const new_strides = geometry_bytes != 0 ? new_sizes + rank : view.inline_strides;
  for (std::size_t d = 0, text_start = geometry_bytes + name_bytes; d < rank; ++d) {
    new_sizes[d] = sizes[d];
    new_strides[d] = strides[d];
    if (name_bytes == 0) continue;
    char* const text = reinterpret_cast<char*>(owner->data + text_start);
    text_start += names[d].copy(text, names[d].size());
    new (owner->data + geometry_bytes + d * sizeof(std::string_view)) std::string_view(text, names[d].size());
  }
  retain(view.storage());
  release(std::exchange(view.owner, owner));
  view.rank = static_cast<int>(rank);
  view.named = name_bytes != 0;
  view.update_numel_and_contiguity();
}

/// Sets the sizes and strides of `view`, which holds a reference, and removes its names.
TENSOR_OUTLINE void set_geometry(View& view, IntArrayRef sizes, const std::int64_t* strides) {
  const int rank = static_cast<int>(sizes.size());
  if (rank > View::kInlineRank || view.is_extended()) return set_extended_geometry(view, sizes, strides, nullptr);
  view.rank = rank;
  for (int d = 0; d < rank; ++d) {
    view.inline_sizes[d] = sizes[d];
    view.inline_strides[d] = strides[d];
  }
  view.update_numel_and_contiguity();
}

inline void drop_names(View& view) {
  if (view.named) set_extended_geometry(view, view.size_list(), view.strides(), nullptr);
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
