// Preserves lazy expressions when the user gets a mutable reference to an element: by indices, accessor or iterator.
//
// Such an access may be a read or a write, so it snapshots the readers of the whole storage and resets the storage's
// stamp. Further accesses then only compare that stamp, until another expression reads the storage.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/core/snapshot.hpp"

namespace tensor::detail {
inline namespace TENSOR_ISA {

/// A plain load, which unlike an atomic one can be hoisted out of a loop. A concurrent store comes from an expression
/// that is not ordered before this access, so either value is right.
template <class T>
TENSOR_INLINE std::remove_cv_t<T> load_hoistable(T* source) {
#ifdef __SANITIZE_THREAD__
  std::remove_cv_t<T> value;
  __atomic_load(source, &value, __ATOMIC_ACQUIRE);
  return value;
#else
  return *source;
#endif
}

/// Snapshots every reader of `range`, and returns a stamp that needs no further snapshot. The stamp that
/// all borrowed storages share is reset only if no expression is left.
TENSOR_COLD ReadStamp snapshot_range(const MemoryRange& range, ReadRecord record, bool may_throw) {
  ReadStamp stamp, cleared{};
  __atomic_load(record.stamp, &stamp, __ATOMIC_ACQUIRE);
  if (snapshot_readers(range, record.reader, may_throw) && record.stamp == get_borrowed_record().stamp) return stamp;
  __atomic_compare_exchange(record.stamp, &stamp, &cleared, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  return cleared;
}

TENSOR_COLD void snapshot_storage(Storage& storage, bool may_throw) {
  const auto begin = reinterpret_cast<std::uintptr_t>(storage.data);
  const ReadStamp stamp = snapshot_range({begin, begin + storage.bytes, 0, storage.bytes, storage.file, begin},
                                         get_read_record(storage), may_throw);
  ReadStamp complement{~static_cast<std::uint64_t>(stamp)};
  if (storage.borrowed) __atomic_store(&storage.read_stamp, &complement, __ATOMIC_RELEASE);
}

/// Whether an expression may have read the storage since the last snapshot.
template <class Stamp = ReadStamp>
TENSOR_INLINE bool has_pending_readers(Storage& storage) {
  const auto stamp = static_cast<std::uint64_t>(load_hoistable<Stamp>(&storage.read_stamp));
  if (__builtin_expect(stamp == 0, 1)) return false;
  auto* const registry = static_cast<ExpressionRegistry*>(load_hoistable(&process_state_cache<ExpressionRegistry>));
  return registry == nullptr || load_hoistable<Stamp>(&registry->borrowed_stamp) != ReadStamp{~stamp};
}

/// Calls `function(arguments...)` and returns 0, which the caller adds to the element's address.
///
/// It is declared pure, because a call that may write memory keeps the user's loop from being vectorized even if it is
/// never made. All that it changes is read atomically, or is a stamp whose old value only causes another call. The
/// thread's block cache is neither, and so is set aside.
template <class Function, class... Arguments>
#ifdef __clang__
__attribute__((pure, cold, noinline))
#else
__attribute__((pure, cold, noipa))
#endif
std::ptrdiff_t call_as_pure(Arguments... arguments) noexcept {
  const SmallBlocks cached_blocks = std::exchange(small_blocks, {{}, {}, SmallBlocks::State::Closed});
  Function()(arguments...);
  small_blocks = cached_blocks;
  std::ptrdiff_t offset = 0;
  asm volatile("" : "+r"(offset));
  return offset;
}

struct SnapshotWithoutThrowing {
  void operator()(Storage* storage) const { snapshot_storage(*storage, false); }
  void operator()(std::uintptr_t begin, std::uintptr_t end, ReadStamp* stamp, ReaderId* reader) const {
    snapshot_range({begin, end, 0, end - begin}, {stamp, reader}, false);
  }
};

/// Guards an access to an element of `storage`. Returns an offset of 0 to add to its address.
TENSOR_INLINE std::ptrdiff_t guard_element(Storage& storage) {
  // The first test may have been hoisted out of a loop, and the second one never is.
  if (__builtin_expect(has_pending_readers(storage), 0) && has_pending_readers<volatile ReadStamp>(storage))
    return call_as_pure<SnapshotWithoutThrowing>(&storage);
  return 0;
}

}  // namespace TENSOR_ISA

/// The same for an accessor or an iterator, which may outlive the Storage of borrowed memory.
class ElementGuard {
 public:
  ElementGuard() = default;

  TENSOR_FORWARD explicit ElementGuard(Storage* storage) {
    if (storage == nullptr) return;
    if (has_pending_readers(*storage)) snapshot_storage(*storage, true);
    record_ = get_read_record(*storage);
    begin_ = reinterpret_cast<std::uintptr_t>(storage->data);
    end_ = begin_ + storage->bytes;
    list_ = &get_own_list();
    if (storage->borrowed)
      handled_stamp_ = ReadStamp{~static_cast<std::uint64_t>(load_hoistable(&storage->read_stamp))};
  }

  /// Returns an offset of 0 to add to the element's address. A kernel cannot check, and relies on the constructor.
  TENSOR_HOST_DEVICE TENSOR_FORWARD std::ptrdiff_t guard_element() const {
#ifndef __CUDA_ARCH__
    // Finished statements leave a stamp too. Ruling those out keeps a loop on its fast version after this test has
    // been hoisted. The second test is never hoisted.
    const bool has_other_reader = load_hoistable(record_.reader) != list_->id,
               has_expressions = load_hoistable(&list_->head) != nullptr;
    const bool has_new_stamp = is_pending(load_hoistable(record_.stamp));
    if (__builtin_expect((has_other_reader | has_expressions) & has_new_stamp, 0) &&
        is_pending(load_hoistable<volatile ReadStamp>(record_.stamp)))
      return call_as_pure<SnapshotWithoutThrowing>(begin_, end_, record_.stamp, record_.reader);
#endif
    return 0;
  }

 private:
  TENSOR_FORWARD bool is_pending(ReadStamp stamp) const { return (stamp != ReadStamp{}) & (stamp != handled_stamp_); }

  // A guard without a storage is never asked, since there is no element to write.
  ReadRecord record_{};
  const ExpressionList* list_ = nullptr;
  ReadStamp handled_stamp_{};
  std::uintptr_t begin_ = 0, end_ = 0;
};

}  // namespace tensor::detail
