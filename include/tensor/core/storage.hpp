// The reference-counted owner of a tensor's memory. ownership.hpp creates and releases it.
#pragma once

#include <cstddef>
#include <cstdint>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define TENSOR_SINGLE_THREADED (__libc_single_threaded != 0)
#else
#define TENSOR_SINGLE_THREADED false
#endif

#include "tensor/core/memory.hpp"

namespace tensor::detail {

/// The device of a tensor's memory, and whether host memory is pinned.
struct Placement {
  int device = 0;
  bool pinned = false;
};

/// A number that is unique to one expression. It is a type of its own so that the compiler
/// knows that no store to an element changes it.
enum class ReadStamp : std::uint64_t {};
/// The initial stamp of adopted memory, which an expression may already read through another storage.
inline constexpr ReadStamp kUncheckedStamp{1};

/// The first ExpressionList whose expressions have read a storage, with `kManyReaders` set once another one has too.
using ReaderId = std::uint16_t;
inline constexpr ReaderId kNoReader = 0, kManyReaders = 0x8000;

struct Storage {
  std::int64_t references = 1;
  /// The stamp of the latest expression that reads the elements, or 0 once no expression does. In borrowed storage, it
  /// is instead the complement of the shared stamp at the last snapshot, and so never 0.
  ReadStamp read_stamp{};
  void (*destroy)(Storage*) = nullptr;
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// Set when this only holds the sizes, strides or names of a view, whose elements are the parent's.
  Storage* parent = nullptr;
  Placement placement{};
  /// The user owns the memory, and can access it without a handle.
  bool borrowed = false;
  ReaderId reader = kNoReader;
  /// If this maps a file from its start: an identifier of that file, which other mappings of it share. Otherwise 0.
  std::uint32_t file = 0;
};
static_assert(sizeof(Storage) <= kCacheLine);

struct PinnedAllocator {
  static constexpr const char* kStateName = "pinned allocator";
  /// Set by the CUDA backend in a program that has it.
  Storage* (*allocate)(std::size_t bytes, std::string_view op_name) = nullptr;
};

inline namespace TENSOR_ISA {

TENSOR_INLINE void retain(Storage* storage) {
  if (storage == nullptr) return;
  // Atomic accesses in both cases, since `call_as_pure` changes the count without the compiler's knowledge.
  if (TENSOR_SINGLE_THREADED)
    __atomic_store_n(&storage->references, __atomic_load_n(&storage->references, __ATOMIC_RELAXED) + 1,
                     __ATOMIC_RELAXED);
  else
    __atomic_fetch_add(&storage->references, 1, __ATOMIC_RELAXED);
}

/// Excludes the uncounted operands of expressions; `count_all_references` includes them.
inline std::int64_t count_references(const Storage* storage) {
  return __atomic_load_n(&storage->references, __ATOMIC_ACQUIRE);
}

/// Lowers the reference count from `expected` by `count`. If it is no longer `expected`, updates that and returns
/// false.
TENSOR_INLINE bool try_subtract_references(Storage* storage, std::int64_t& expected, std::int64_t count) {
  if (TENSOR_SINGLE_THREADED) {
    __atomic_store_n(&storage->references, expected - count, __ATOMIC_RELAXED);
    return true;
  }
  return __atomic_compare_exchange_n(&storage->references, &expected, expected - count, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail

#undef TENSOR_SINGLE_THREADED
