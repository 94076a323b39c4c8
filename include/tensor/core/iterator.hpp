// Random access to a tensor's elements in the order of their indices.
#pragma once

#include <compare>
#include <cstdint>
#include <iterator>
#include <type_traits>
#include <utility>

#include "tensor/core/element_guard.hpp"

namespace tensor {

/// It steps through runs of evenly spaced elements, and divides only to start a run. Like a pointer, it is valid while
/// the storage is, even after the view that made it is gone.
template <class T>
class Iterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;

  Iterator() = default;
  explicit Iterator(const detail::View& view)
      : data_(reinterpret_cast<T*>(view.data)), guard_(std::is_const_v<T> ? nullptr : view.storage()) {
    int d = view.rank - 1;
    for (; d >= 0 && view.numel != 0; --d) {
      if (view.sizes()[d] == 1) continue;
      if (run_length_ == 1) step_ = view.strides()[d];
      if (view.strides()[d] != run_length_ * step_) break;
      run_length_ *= view.sizes()[d];
    }
    if (d < 0 || view.numel == 0) {
      run_length_ = INT64_MAX;
    } else {
      outer_.block = detail::allocate_host_storage(sizeof(Level) * static_cast<std::size_t>(d + 1), "begin");
      for (auto* level = reinterpret_cast<Level*>(outer_.block->data); d >= 0; --d)
        *level++ = {view.sizes()[d], view.strides()[d]};
    }
  }

  T& operator*() const { return data_[offset_ + (std::is_const_v<T> ? 0 : guard_.guard_element())]; }
  T* operator->() const { return &**this; }
  T& operator[](difference_type count) const { return *(*this + count); }

  Iterator& operator+=(difference_type count) {
    index_ += count;
    index_in_run_ += count;
    offset_ += count * step_;
    if (static_cast<std::uint64_t>(index_in_run_) >= static_cast<std::uint64_t>(run_length_) && outer_.block != nullptr)
      find_run();
    return *this;
  }
  Iterator& operator-=(difference_type count) { return *this += -count; }
  Iterator& operator++() { return *this += 1; }
  Iterator& operator--() { return *this += -1; }
  Iterator operator++(int) { return std::exchange(*this, *this + 1); }
  Iterator operator--(int) { return std::exchange(*this, *this - 1); }
  friend Iterator operator+(Iterator it, difference_type count) { return std::move(it += count); }
  friend Iterator operator+(difference_type count, Iterator it) { return std::move(it += count); }
  friend Iterator operator-(Iterator it, difference_type count) { return std::move(it -= count); }
  friend difference_type operator-(const Iterator& a, const Iterator& b) { return a.index_ - b.index_; }
  friend bool operator==(const Iterator& a, const Iterator& b) { return a.index_ == b.index_; }
  friend auto operator<=>(const Iterator& a, const Iterator& b) { return a.index_ <=> b.index_; }

 private:
  struct Level {
    std::int64_t size, stride;
  };

  /// The dimensions outside a run, innermost first, shared by an iterator's copies. Null if there is only one run.
  struct Levels {
    detail::Storage* block = nullptr;

    Levels() = default;
    Levels(const Levels& other) noexcept : block(other.block) { detail::retain(block); }
    Levels& operator=(Levels other) noexcept {
      std::swap(block, other.block);
      return *this;
    }
    ~Levels() {
      if (block != nullptr) detail::release(block);
    }
  };

  void find_run() {
    index_in_run_ = index_ % run_length_;
    offset_ = index_in_run_ * step_;
    const auto* level = reinterpret_cast<const Level*>(outer_.block->data);
    const auto* const last = reinterpret_cast<const Level*>(outer_.block->data + outer_.block->bytes) - 1;
    std::int64_t outer_index = index_ / run_length_;
    for (; level != last; outer_index /= level++->size) offset_ += outer_index % level->size * level->stride;
    offset_ += outer_index * last->stride;
  }

  T* data_ = nullptr;
  /// The index among all elements, the index in the current run, and the offset in memory.
  std::int64_t index_ = 0, index_in_run_ = 0, offset_ = 0;
  /// The length of a run, and the stride between its elements.
  std::int64_t run_length_ = 1, step_ = 1;
  Levels outer_;
  detail::ElementGuard guard_;
};

}  // namespace tensor
