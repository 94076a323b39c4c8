// The registry of live lazy expressions, in which a write finds those that read its memory.
//
// Each thread links its expressions into a list of its own. A storage records which thread's expressions have read it,
// so a write looks at other threads' lists only for memory that threads really share.
//
// The registry also replaces most reference counting. An expression in the list of a storage's first reader holds no
// reference to that storage. Instead, the release of the last reference first makes the list's expressions take theirs.
#pragma once

#include <pthread.h>

#include <cstdint>

#include "tensor/core/biased_lock.hpp"
#include "tensor/core/process_state.hpp"
#include "tensor/core/view.hpp"

namespace tensor::detail {

class Handle;
struct ExpressionList;

/// The operands of one expression, without their count in the type.
struct OperandList {
  /// What the expression reads: `own_views`, or the elements of `snapshot`. Null if it cannot be evaluated.
  const View* current_views;
  /// They do not change while the expression is registered. Null after a move.
  View* own_views;
  /// An array of views, of which some refer to copies of overwritten operands. Null until there is such a copy.
  Storage* snapshot;
  /// Null unless the expression is registered.
  ExpressionList* list;
  OperandList *next, **link_to_this;
  /// Bit k is set if `own_views[k]` holds a reference. The lock of `list` guards it.
  std::uint64_t counted_mask;
  std::int32_t count;
  /// All views are contiguous and have the same shape.
  bool flat;
  bool is_on_device;
  /// Every view of this expression, and of the older ones in `list`, holds a reference.
  bool is_fully_counted;
  /// A write is consuming this temporary, so writes no longer preserve its value.
  bool is_expiring;
};

/// The live expressions that one thread has created. It outlives the thread, and is then reused by another.
struct ExpressionList {
  OperandList* head = nullptr;
  /// Increases with every expression that joins the list.
  std::uint64_t last_stamp = 0;
  ExpressionList* next = nullptr;
  bool* lock_during_fork = nullptr;
  /// A thread has a list for each shared library that has its own `thread_expression_list`.
  pthread_t owner{};
  BiasedLock lock;
  ReaderId id = 0;
  bool has_owner = true;
};
/// Lists from this number on share `kAnonymousReader`, which no storage records, so their operands are always counted.
inline constexpr ReaderId kMaxListCount = kManyReaders - 1, kAnonymousReader = UINT16_MAX;
inline thread_local constinit ExpressionList* thread_expression_list = nullptr;

struct ExpressionRegistry {
  static constexpr const char* kStateName = "expression registry";

  ExpressionList* lists = nullptr;
  std::uint32_t list_count = 0;
  /// Copies an operand in device memory. The CUDA backend sets it.
  Handle (*copy_device_operand)(const View&) = nullptr;
  /// Any two borrowed storages may overlap, so all of them share one stamp and one reader.
  alignas(kCacheLine) ReadStamp borrowed_stamp{};
  ReaderId borrowed_reader = kNoReader;
};

/// Where a storage records the expressions that have read it.
struct ReadRecord {
  ReadStamp* stamp;
  ReaderId* reader;
};

inline namespace TENSOR_ISA {

template <class Function>
void for_each_expression_list(Function function) {
  ExpressionList* list = __atomic_load_n(&get_process_state<ExpressionRegistry>().lists, __ATOMIC_ACQUIRE);
  for (; list != nullptr; list = list->next) function(*list);
}

TENSOR_INLINE bool* lock_list(ExpressionList& list) noexcept {
  return &list == thread_expression_list ? list.lock.lock_as_owner() : list.lock.lock_as_other();
}

// For the next four functions, the caller holds the list's lock.

/// Makes operand `index` hold a reference, if it does not yet.
inline void count_operand(OperandList& operands, int index) noexcept {
  if ((operands.counted_mask >> index & 1) != 0) return;
  retain(operands.own_views[index].owner);
  __atomic_store_n(&operands.counted_mask, operands.counted_mask | std::uint64_t{1} << index, __ATOMIC_RELEASE);
}

/// The newest expression is first, so repeated calls visit each expression only once.
TENSOR_OUTLINE void count_all_operands(ExpressionList& list) noexcept {
  for (OperandList* operands = list.head; operands != nullptr && !operands->is_fully_counted;
       operands = operands->next) {
    for (int k = 0; k < operands->count; ++k) count_operand(*operands, k);
    operands->is_fully_counted = true;
  }
}

TENSOR_INLINE void link_operands(OperandList& operands, ExpressionList& list) noexcept {
  operands.list = &list;
  operands.link_to_this = &list.head;
  operands.next = list.head;
  if (operands.next != nullptr) operands.next->link_to_this = &operands.next;
  __atomic_store_n(&list.head, &operands, __ATOMIC_RELEASE);
  __atomic_store_n(&list.last_stamp, list.last_stamp + 1, __ATOMIC_RELEASE);
}

TENSOR_INLINE void unlink_operands(OperandList& operands) noexcept {
  __atomic_store_n(operands.link_to_this, operands.next, __ATOMIC_RELEASE);
  if (operands.next != nullptr) operands.next->link_to_this = operands.link_to_this;
}

TENSOR_INLINE bool has_reader(const Storage& storage) {
  return __atomic_load_n(&storage.reader, __ATOMIC_RELAXED) != kNoReader;
}

/// Returns the reference count of `storage` at a time when every expression that reads it is counted. If the result is
/// the caller's own number of references, no other thread has or can get one.
TENSOR_OUTLINE std::int64_t count_all_references(const Storage* storage) noexcept {
  const int first_reader = __atomic_load_n(&storage->reader, __ATOMIC_RELAXED) & ~kManyReaders;
  ExpressionList* list = thread_expression_list;
  if (list == nullptr || list->id != first_reader) {
    list = nullptr;
    for_each_expression_list([&](ExpressionList& other) { list = other.id == first_reader ? &other : list; });
    if (list == nullptr) return count_references(storage);
  }
  // A list that stays empty needs no lock, which would cost its thread the bias.
  const std::uint64_t stamp = __atomic_load_n(&list->last_stamp, __ATOMIC_ACQUIRE);
  if (__atomic_load_n(&list->head, __ATOMIC_ACQUIRE) == nullptr) {
    const std::int64_t reference_count = count_references(storage);
    if (__atomic_load_n(&list->last_stamp, __ATOMIC_RELAXED) == stamp) return reference_count;
  }
  const BiasedLock::Guard guard(lock_list(*list));
  count_all_operands(*list);
  return count_references(storage);
}

/// A fork waits until no list is being changed. The child may reuse the stacks of the other threads, so it drops their
/// expressions, which throw if they are evaluated there.
inline void install_fork_handlers() {
  static constexpr auto unlock = [](ExpressionList& list) {
    if (list.lock_during_fork != nullptr) BiasedLock::unlock(std::exchange(list.lock_during_fork, nullptr));
  };
  pthread_atfork(
      [] { for_each_expression_list([](ExpressionList& list) { list.lock_during_fork = lock_list(list); }); },
      [] { for_each_expression_list(unlock); },
      [] {
        for_each_expression_list([](ExpressionList& list) {
          // A list that was created after the prepare handler ran may hold a partly built expression.
          if (list.lock_during_fork != nullptr) count_all_operands(list);
          while (pthread_equal(list.owner, pthread_self()) == 0 && list.head != nullptr) {
            list.head->current_views = nullptr;
            list.head->list = nullptr;
            unlink_operands(*list.head);
          }
          unlock(list);
        });
      });
}

TENSOR_COLD ExpressionList* claim_expression_list() {
  ExpressionList* claimed = nullptr;
  for_each_expression_list([&](ExpressionList& list) {
    if (claimed == nullptr && !__atomic_exchange_n(&list.has_owner, true, __ATOMIC_ACQUIRE)) claimed = &list;
  });
  if (claimed == nullptr) {
    ExpressionRegistry& registry = get_process_state<ExpressionRegistry>();
    claimed = new (allocate_permanent(sizeof(ExpressionList))) ExpressionList();
    const std::uint32_t number = __atomic_add_fetch(&registry.list_count, 1, __ATOMIC_RELAXED);
    if (number == 1) install_fork_handlers();
    claimed->id = number < kMaxListCount ? static_cast<ReaderId>(number) : kAnonymousReader;
    // Each list draws its stamps from a range of its own.
    claimed->last_stamp = std::uint64_t{number} << 48;
    while (!__atomic_compare_exchange_n(&registry.lists, &claimed->next, claimed, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE)) {
    }
  }
  static thread_local const struct Releaser {
    ~Releaser() {
      if (thread_expression_list != nullptr)
        __atomic_store_n(&std::exchange(thread_expression_list, nullptr)->has_owner, false, __ATOMIC_RELEASE);
    }
  } releaser;
  claimed->owner = pthread_self();
  return thread_expression_list = claimed;
}

TENSOR_INLINE ExpressionList& get_own_list() {
  return thread_expression_list != nullptr ? *thread_expression_list : *claim_expression_list();
}

TENSOR_OUTLINE ReadRecord get_borrowed_record() noexcept {
  ExpressionRegistry& registry = get_process_state<ExpressionRegistry>();
  return {&registry.borrowed_stamp, &registry.borrowed_reader};
}

TENSOR_INLINE ReadRecord get_read_record(Storage& storage) {
  return __builtin_expect(storage.borrowed, 0) ? get_borrowed_record()
                                               : ReadRecord{&storage.read_stamp, &storage.reader};
}

TENSOR_INLINE void set_stamp(ReadStamp* stamp, ExpressionList& list) noexcept {
  ReadStamp new_stamp{list.last_stamp};
  __atomic_store(stamp, &new_stamp, __ATOMIC_RELEASE);
}

/// Records that an expression in `list` reads `view`. The caller holds the list's lock.
TENSOR_OUTLINE void record_read(ExpressionList& list, const View& view) noexcept {
  if (view.storage() == nullptr) return;
  const auto [stamp, reader] = get_read_record(*view.storage());
  if (ReaderId known = __atomic_load_n(reader, __ATOMIC_RELAXED); known != list.id && (known & kManyReaders) == 0) {
    if (known != kNoReader || list.id == kAnonymousReader ||
        !__atomic_compare_exchange_n(reader, &known, list.id, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      __atomic_fetch_or(reader, kManyReaders, __ATOMIC_RELAXED);
  }
  set_stamp(stamp, list);
}

/// As `record_read`, if `list` is the only reader of `owner`. Returns whether it is, and so needs no reference. A
/// borrowed storage, and the block of a view with names or a high rank, never have a reader of their own.
TENSOR_INLINE bool try_record_uncounted_read(ExpressionList& list, Storage* owner) noexcept {
  if (__builtin_expect(owner == nullptr || __atomic_load_n(&owner->reader, __ATOMIC_RELAXED) != list.id, 0))
    return false;
  set_stamp(&owner->read_stamp, list);
  return true;
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
