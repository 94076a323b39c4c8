// Creation and release of a Storage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "tensor/core/expression_registry.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Gives up `count` references. The caller keeps the last one until it knows that no expression reads `storage`.
inline void release(Storage* storage, std::int64_t count = 1) noexcept {
  if (storage == nullptr) return;
  std::int64_t reference_count = count_references(storage);
  do {
    if (reference_count == count && has_reader(*storage)) reference_count = count_all_references(storage);
    if (reference_count == count) return storage->destroy(storage);
  } while (!try_subtract_references(storage, reference_count, count));
}

inline void destroy_host_storage(Storage* storage) {
  Storage* const parent = storage->parent;
  free_block(storage, storage->bytes);
  release(parent);
}

/// The header and the elements share one block.
inline Storage* allocate_host_storage(std::size_t bytes, std::string_view op_name) {
  auto* block = static_cast<std::byte*>(allocate_block(bytes, op_name));
  return new (block) Storage{.destroy = destroy_host_storage, .data = block + kCacheLine, .bytes = bytes};
}

/// Storage for memory from elsewhere. `on_release()` runs when the last handle is gone.
template <class OnRelease>
Storage* adopt_storage(void* data, std::size_t bytes, Placement placement, bool borrowed, OnRelease on_release) {
  struct Adopted : Storage {
    OnRelease on_release;
  };
  const auto destroy = [](Storage* storage) {
    auto* adopted = static_cast<Adopted*>(storage);
    adopted->on_release();
    adopted->~Adopted();
    free_block(adopted, sizeof(Adopted));
  };
  return new (allocate_block(sizeof(Adopted), "from_blob")) Adopted{{.read_stamp = kUncheckedStamp,
                                                                     .destroy = destroy,
                                                                     .data = static_cast<std::byte*>(data),
                                                                     .bytes = bytes,
                                                                     .placement = placement,
                                                                     .borrowed = borrowed},
                                                                    std::move(on_release)};
}

}  // namespace tensor::detail::inline TENSOR_ISA
