// The job description that the ops pass to the FFT engine, and the cache of its plans.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "tensor/core/handle.hpp"

namespace tensor::detail {

/// An LRU cache of plans, limited in count and in bytes. An evicted plan stays alive while it is in use.
class PlanCache {
 public:
  static constexpr const char* kStateName = "FFT plan cache";
  static constexpr std::size_t kMaxBytes = std::size_t{256} << 20;

  /// `kind` is an address that identifies the plan's type, and thus its precision and instruction set.
  struct Key {
    const void* kind;
    std::int64_t length, variant, count = 0;
    bool operator==(const Key&) const = default;
  };

  static PlanCache& instance() {
    PlanCache& cache = get_process_state<PlanCache>();
    // The mutex is held across fork, so that the child never inherits it locked by another thread.
    pthread_once(&cache.fork_handlers_installed_, [] {
      const auto unlock = [] { get_process_state<PlanCache>().mutex_.unlock(); };
      pthread_atfork([] { get_process_state<PlanCache>().mutex_.lock(); }, unlock, unlock);
    });
    return cache;
  }

  std::shared_ptr<const void> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->key != key) continue;
      entries_.splice(entries_.begin(), entries_, entry);
      return entry->plan;
    }
    return nullptr;
  }

  void add(const Key& key, std::shared_ptr<const void> plan, std::size_t bytes) {
    if (bytes > kMaxBytes) return;
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; });
    entries_.push_front({key, std::move(plan), bytes});
    evict_entries(max_size_);
  }

  std::size_t size() {
    const std::scoped_lock lock(mutex_);
    return entries_.size();
  }
  std::size_t max_size() {
    const std::scoped_lock lock(mutex_);
    return max_size_;
  }
  void set_max_size(std::size_t count) {
    const std::scoped_lock lock(mutex_);
    evict_entries(max_size_ = count);
  }
  void clear() {
    const std::scoped_lock lock(mutex_);
    entries_.clear();
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const void> plan;
    std::size_t bytes;
  };

  /// Evicts the least recently used entries beyond `count` entries or `kMaxBytes`.
  void evict_entries(std::size_t count) {
    std::size_t bytes = 0, entry_count = 0;
    std::erase_if(entries_,
                  [&](const Entry& entry) { return ++entry_count > count || (bytes += entry.bytes) > kMaxBytes; });
  }

  pthread_once_t fork_handlers_installed_ = PTHREAD_ONCE_INIT;
  std::mutex mutex_;
  std::list<Entry> entries_;
  std::size_t max_size_ = 64;
};

inline namespace TENSOR_ISA {

/// The complex side of a real transform holds only the first length / 2 + 1 elements. `ToReal` is an inverse transform.
enum class Domain : std::uint8_t { Complex, FromReal, ToReal };

/// Transforms along `dim`. `out` and `input` are not empty, and their shapes differ only in `dim`. A complex transform
/// may be in place; otherwise they do not overlap.
template <class Real>
struct FftJob {
  const View &out, &input;
  int dim;
  std::int64_t length;
  Domain domain;
  bool inverse;
  Real scale;
};

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
