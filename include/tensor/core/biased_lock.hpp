// A spin lock that costs its owning thread no atomic instruction until another thread has needed it.
#pragma once

#include <sched.h>

#ifdef __linux__
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "tensor/core/config.hpp"

namespace tensor::detail {

/// While it is biased, the owner only sets a flag. The first other thread revokes the bias permanently, and supplies
/// the memory fence that the owner left out by calling membarrier.
class BiasedLock {
 public:
  /// Unlocks at the end of the scope.
  class [[nodiscard]] Guard {
   public:
    TENSOR_FORWARD explicit Guard(bool* flag) : flag_(flag) {}
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    TENSOR_FORWARD ~Guard() { unlock(flag_); }

   private:
    bool* flag_;
  };

  TENSOR_FORWARD BiasedLock() {
#ifdef __linux__
    const long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
    is_biased_ = commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
#endif
  }

  // Both return the flag to pass to `unlock` or to a Guard.

  TENSOR_FORWARD bool* lock_as_owner() noexcept {
    if (__builtin_expect(__atomic_load_n(&is_biased_, __ATOMIC_RELAXED), 1)) {
      __atomic_store_n(&is_held_by_owner_, true, __ATOMIC_RELAXED);
      __atomic_signal_fence(__ATOMIC_SEQ_CST);
      if (__builtin_expect(__atomic_load_n(&is_biased_, __ATOMIC_RELAXED), 1)) return &is_held_by_owner_;
      unlock(&is_held_by_owner_);
    }
    return lock_as_other();
  }

  // It uses no vector instruction, so all instruction sets can share it.
  __attribute__((noinline)) bool* lock_as_other() noexcept {
    while (__atomic_exchange_n(&is_held_, true, __ATOMIC_ACQUIRE)) sched_yield();
#ifdef __linux__
    if (__atomic_load_n(&is_biased_, __ATOMIC_RELAXED)) {
      __atomic_store_n(&is_biased_, false, __ATOMIC_RELAXED);
      syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
      while (__atomic_load_n(&is_held_by_owner_, __ATOMIC_ACQUIRE)) sched_yield();
    }
#endif
    return &is_held_;
  }

  TENSOR_FORWARD static void unlock(bool* flag) noexcept { __atomic_store_n(flag, false, __ATOMIC_RELEASE); }

 private:
  bool is_biased_ = false, is_held_by_owner_ = false, is_held_ = false;
};

}  // namespace tensor::detail
