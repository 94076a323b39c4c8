// Copy-on-write for lazy expressions: before memory changes, each live expression that reads it gets a copy of that
// operand, and so keeps the value that eager evaluation would have given it.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "tensor/core/handle.hpp"
#include "tensor/core/memory_range.hpp"

namespace tensor::detail {
inline namespace TENSOR_ISA {

/// Returns a view with the shape and names of `like`, which takes over the reference to `storage`.
inline Handle make_view_like(const View& like, Storage* storage, std::ptrdiff_t byte_offset,
                             const std::int64_t* strides) {
  Handle result(static_cast<std::size_t>(like.element_size));
  result.owner = storage;
  result.data = storage->data + byte_offset;
  std::string_view names[kMaxRank];
  for (int d = 0; d < like.rank; ++d) names[d] = like.name(d);
  set_extended_geometry(result, like.size_list(), strides, names);
  return result;
}

/// Copies the elements of `view` along its dimensions `dims`, innermost first, to `output`. Returns their end.
TENSOR_OUTLINE std::byte* pack_elements(std::byte* output, const std::byte* input, const View& view, const int* dims,
                                        int dim_count) {
  const bool is_run = dim_count == 1 && view.strides()[dims[0]] == 1;
  if (dim_count == 0 || is_run) {
    const auto byte_count = static_cast<std::size_t>((is_run ? view.sizes()[dims[0]] : 1) * view.element_size);
    std::memcpy(output, input, byte_count);
    return output + byte_count;
  }
  const int d = dims[dim_count - 1];
  for (std::int64_t i = 0; i < view.sizes()[d]; ++i)
    output = pack_elements(output, input + i * view.strides()[d] * view.element_size, view, dims, dim_count - 1);
  return output;
}

/// The copy is dense, keeps the order of the dimensions in memory, and stays broadcast where `view` is.
inline Handle copy_host_operand(const View& view) {
  int dims[kMaxRank], dim_count = 0;
  std::int64_t strides[kMaxRank], element_count = 1;
  for (int d = view.rank - 1; d >= 0; --d) {
    strides[d] = view.strides()[d];
    if (view.sizes()[d] == 1 || strides[d] == 0) continue;
    int i = dim_count++;
    for (; i > 0 && std::abs(strides[dims[i - 1]]) > std::abs(strides[d]); --i) dims[i] = dims[i - 1];
    dims[i] = d;
  }
  for (int i = 0; i < dim_count; ++i) {
    strides[dims[i]] = element_count;
    element_count *= view.sizes()[dims[i]];
  }
  Storage* const storage =
      allocate_host_storage(static_cast<std::size_t>(element_count * view.element_size), "expression");
  pack_elements(storage->data, view.data, view, dims, dim_count);
  return make_view_like(view, storage, 0, strides);
}

/// Replaces operand `index` with a copy. Other threads may still read the current array of views, so a new array takes
/// its place and keeps it alive as its parent.
TENSOR_COLD void snapshot_operand(OperandList& operands, int index) {
  const View* const old_views = operands.current_views;
  Handle copy = operands.is_on_device ? get_process_state<ExpressionRegistry>().copy_device_operand(old_views[index])
                                      : copy_host_operand(old_views[index]);
  if (copy.owner == nullptr) return __atomic_store_n(&operands.current_views, nullptr, __ATOMIC_RELEASE);
  // The last element owns the copy.
  const auto count = static_cast<std::size_t>(operands.count);
  Storage* const snapshot = allocate_host_storage((count + 1) * sizeof(View), "expression");
  auto* const views = reinterpret_cast<View*>(snapshot->data);
  std::memcpy(views, old_views, count * sizeof(View));
  views[index] = views[count] = copy;
  copy.reset_without_release();
  snapshot->parent = operands.snapshot;
  snapshot->destroy = [](Storage* storage) {
    release((reinterpret_cast<View*>(storage->data + storage->bytes) - 1)->owner);
    destroy_host_storage(storage);
  };
  operands.snapshot = snapshot;
  __atomic_store_n(&operands.current_views, views, __ATOMIC_RELEASE);
}

/// Snapshots each operand that may intersect `written`, in the expressions of this thread and of `reader`. Returns
/// whether there is any such expression. If memory runs out and `may_throw` is false, the expression throws instead.
TENSOR_OUTLINE bool snapshot_readers(MemoryRange written, const ReaderId* reader, bool may_throw = true) {
  const ReaderId reader_id = __atomic_load_n(reader, __ATOMIC_RELAXED);
  bool has_expressions = false;
  for_each_expression_list([&](ExpressionList& list) {
    if (&list != thread_expression_list && list.id != reader_id && (reader_id & kManyReaders) == 0) return;
    if (__atomic_load_n(&list.head, __ATOMIC_ACQUIRE) == nullptr) return;
    has_expressions = true;
    const BiasedLock::Guard guard(lock_list(list));
    for (OperandList* operands = list.head; operands != nullptr; operands = operands->next) {
      if (__atomic_load_n(&operands->is_expiring, __ATOMIC_RELAXED)) continue;
      for (int k = 0; operands->current_views != nullptr && k < operands->count; ++k) {
        const View& view = operands->current_views[k];
        if (view.storage() == nullptr || !may_intersect(written, get_memory_range(view))) continue;
        // Under the lock, no temporary handle of the operand may become its last reference.
        count_operand(*operands, k);
        try {
          snapshot_operand(*operands, k);
        } catch (...) {
          if (may_throw) throw;
          __atomic_store_n(&operands->current_views, nullptr, __ATOMIC_RELEASE);
        }
      }
    }
  });
  return has_expressions;
}

/// Whether this thread's `list` holds an expression other than the temporary that is being written.
TENSOR_INLINE bool has_stored_expressions(ExpressionList& list) {
  if (__atomic_load_n(&list.head, __ATOMIC_RELAXED) == nullptr) return false;
  const BiasedLock::Guard guard(list.lock.lock_as_owner());
  return list.head != nullptr &&
         (list.head->next != nullptr || !__atomic_load_n(&list.head->is_expiring, __ATOMIC_RELAXED));
}

/// Call it before an op writes to `out`, whose memory range is `written`.
TENSOR_INLINE void preserve_expressions(const View& out, const MemoryRange& written) {
  Storage* const storage = out.storage();
  if (storage == nullptr) return;
  const ReaderId* const reader = get_read_record(*storage).reader;
  const ReaderId reader_id = __atomic_load_n(reader, __ATOMIC_RELAXED);
  ExpressionList* const own = thread_expression_list;
  const bool has_other_readers = reader_id != kNoReader && (own == nullptr || reader_id != own->id);
  if (has_other_readers || (own != nullptr && has_stored_expressions(*own))) snapshot_readers(written, reader);
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
