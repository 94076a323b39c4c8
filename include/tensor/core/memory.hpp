// Host memory. Freed blocks are cached: small statements are bound by malloc, and large ones by page faults.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "tensor/core/error.hpp"
#include "tensor/core/process_state.hpp"

extern "C" __attribute__((weak)) void
__asan_init();  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

namespace tensor::detail {

/// Every block is aligned to this, and has this many bytes more than requested, to hold a Storage.
inline constexpr std::size_t kCacheLine = 64;

/// Blocks of up to 64 KiB have power-of-two sizes, and each thread caches a few of each size.
struct SmallBlocks {
  static constexpr int kClassCount = 11;
  static constexpr int kMaxCachedPerClass = 6;
  static constexpr std::size_t kMaxBlockBytes = kCacheLine << (kClassCount - 1);
  enum class State : std::uint8_t { Unused, Open, Closed };

  void* cached[kClassCount][kMaxCachedPerClass];
  std::uint8_t count[kClassCount];
  State state;
};
inline thread_local constinit SmallBlocks small_blocks{};

/// Larger blocks are shared by all threads, oldest first.
struct LargeBlocks {
  static constexpr const char* kStateName = "large blocks";
  static constexpr int kMaxBlockCount = 32;
  static constexpr std::size_t kMaxTotalBytes = std::size_t{512} << 20;
  struct Entry {
    void* block;
    std::size_t capacity;
  };

  Entry cached[kMaxBlockCount];
  int count;
  std::size_t bytes;
  bool busy;
};

inline namespace TENSOR_ISA {

/// A cached block would hide a use after free from AddressSanitizer. The test is per program and not per unit,
/// since units with and without it free each other's blocks.
inline bool is_cache_enabled() { return &__asan_init == nullptr; }

inline constexpr std::size_t kHugePage = std::size_t{2} << 20;

inline int get_size_class(std::size_t bytes) {
  return static_cast<int>(std::bit_width((bytes - (bytes != 0)) / kCacheLine));
}

/// Large sizes round up by at most an eighth, so that nearly equal ones share blocks.
inline std::size_t get_block_capacity(std::size_t bytes) {
  if (!is_cache_enabled() || bytes > LargeBlocks::kMaxTotalBytes) return bytes;
  if (bytes <= SmallBlocks::kMaxBlockBytes) return kCacheLine << get_size_class(bytes);
  const std::size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

inline std::align_val_t get_block_alignment(std::size_t capacity) {
  return std::align_val_t{capacity >= 2 * kHugePage ? kHugePage : kCacheLine};
}

inline void delete_block(void* block, std::size_t capacity) { ::operator delete(block, get_block_alignment(capacity)); }

/// A spin lock on the large blocks that gives up after 256 attempts. A fork at any moment thus cannot hang the child,
/// while threads that allocate scratch memory concurrently do not each get a new block.
class LargeBlocksLock {
 public:
  LargeBlocksLock() {
    for (int attempt_count = 256; attempt_count > 0 && !is_locked_; --attempt_count)
      is_locked_ = !__atomic_test_and_set(&blocks.busy, __ATOMIC_ACQUIRE);
  }
  LargeBlocksLock(const LargeBlocksLock&) = delete;
  LargeBlocksLock& operator=(const LargeBlocksLock&) = delete;
  ~LargeBlocksLock() {
    if (is_locked_) __atomic_clear(&blocks.busy, __ATOMIC_RELEASE);
  }
  explicit operator bool() const { return is_locked_; }

  LargeBlocks& blocks = get_process_state<LargeBlocks>();

 private:
  bool is_locked_ = false;
};

inline LargeBlocks::Entry take_large_block(LargeBlocks& blocks, int index) {
  const LargeBlocks::Entry entry = blocks.cached[index];
  for (--blocks.count; index < blocks.count; ++index) blocks.cached[index] = blocks.cached[index + 1];
  blocks.bytes -= entry.capacity;
  return entry;
}

inline void delete_oldest_large_block(LargeBlocks& blocks) {
  const auto [block, capacity] = take_large_block(blocks, 0);
  delete_block(block, capacity);
}

TENSOR_COLD void delete_small_blocks() {
  for (int c = 0; c < SmallBlocks::kClassCount; ++c) {
    while (small_blocks.count[c] > 0) delete_block(small_blocks.cached[c][--small_blocks.count[c]], kCacheLine << c);
  }
}

TENSOR_COLD void delete_cached_blocks() {
  delete_small_blocks();
  if (const LargeBlocksLock lock; lock) {
    while (lock.blocks.count > 0) delete_oldest_large_block(lock.blocks);
  }
}

TENSOR_OUTLINE void* allocate_unpooled(std::size_t bytes, std::string_view op_name) {
  const std::size_t capacity = get_block_capacity(bytes);
  if (bytes > SmallBlocks::kMaxBlockBytes) {
    if (const LargeBlocksLock lock; lock) {
      for (int i = lock.blocks.count - 1; i >= 0; --i) {
        if (lock.blocks.cached[i].capacity == capacity) return take_large_block(lock.blocks, i).block;
      }
    }
  }
  void* block = ::operator new(capacity + kCacheLine, get_block_alignment(capacity), std::nothrow);
  if (block == nullptr) {
    delete_cached_blocks();
    block = ::operator new(capacity + kCacheLine, get_block_alignment(capacity), std::nothrow);
    if (block == nullptr) throw_error(op_name, "out of memory: cannot allocate ", bytes, " bytes");
  }
#ifdef __linux__
  // A last, partly used huge page would take a megabyte more on average.
  if (capacity >= 2 * kHugePage) madvise(block, (bytes + kCacheLine) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return block;
}

TENSOR_OUTLINE void free_unpooled(void* block, std::size_t bytes) {
  const std::size_t capacity = get_block_capacity(bytes);
  if (bytes <= SmallBlocks::kMaxBlockBytes) {
    if (is_cache_enabled() && small_blocks.state == SmallBlocks::State::Unused) {
      // Separate from `small_blocks`, so that the hot path has no guard to test.
      static thread_local const struct Closer {
        ~Closer() {
          small_blocks.state = SmallBlocks::State::Closed;
          delete_small_blocks();
        }
      } closer;
      small_blocks.state = SmallBlocks::State::Open;
    }
  } else if (const LargeBlocksLock lock; lock && is_cache_enabled() && capacity <= LargeBlocks::kMaxTotalBytes) {
    while (lock.blocks.count == LargeBlocks::kMaxBlockCount ||
           lock.blocks.bytes + capacity > LargeBlocks::kMaxTotalBytes) {
      delete_oldest_large_block(lock.blocks);
    }
    lock.blocks.cached[lock.blocks.count++] = {block, capacity};
    lock.blocks.bytes += capacity;
    return;
  }
  delete_block(block, capacity);
}

/// Returns a block of one cache line followed by `bytes` bytes.
inline void* allocate_block(std::size_t bytes, std::string_view op_name) {
  if (bytes <= SmallBlocks::kMaxBlockBytes) {
    const int c = get_size_class(bytes);
    if (small_blocks.count[c] > 0) return small_blocks.cached[c][--small_blocks.count[c]];
  }
  return allocate_unpooled(bytes, op_name);
}

inline void free_block(void* block, std::size_t bytes) {
  if (bytes <= SmallBlocks::kMaxBlockBytes && small_blocks.state == SmallBlocks::State::Open) {
    const int c = get_size_class(bytes);
    if (small_blocks.count[c] < SmallBlocks::kMaxCachedPerClass) {
      small_blocks.cached[c][small_blocks.count[c]++] = block;
      return;
    }
  }
  free_unpooled(block, bytes);
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail

namespace tensor::inline TENSOR_ISA {

/// Returns the cached host memory, at most 512 MiB, to the system.
inline void release_cached_memory() {
  detail::delete_cached_blocks();
#ifdef __GLIBC__
  malloc_trim(0);  // malloc keeps freed blocks of up to 32 MiB in an arena per thread
#endif
}

}  // namespace tensor::inline TENSOR_ISA
