// The tensors that an expression reads, in the order of its kernel's leaves.
#pragma once

#include <cstring>
#include <utility>

#include "tensor/core/snapshot.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The most tensors that one pass reads. A larger expression stores a part of itself first.
inline constexpr int kMaxOperands = 48;

/// The tensors of a statement as the engines see them. The first has the shape of the whole expression, and the
/// others broadcast to it.
struct Inputs {
  const View* views = nullptr;
  int count = 0;
  /// Whether all are contiguous and of the same shape. A bool would leave padding, which GCC 16 copies with a stall.
  int flat = 1;
};

[[noreturn]] TENSOR_COLD void throw_unusable_expression(std::string_view op_name) {
  throw_error(
      op_name,
      "the expression has been moved from, or its operands could not be preserved: memory ran out, a CUDA graph "
      "overwrites them, or another thread created it before a fork; store it in a Tensor");
}

TENSOR_OUTLINE void release_counted_operands(const OperandList& operands) noexcept {
  // Repeated operands, as in a stencil, share one atomic operation.
  Storage* owner = nullptr;
  std::int64_t count = 0;
  for (std::uint64_t mask = operands.counted_mask; mask != 0; mask &= mask - 1, ++count) {
    Storage* const next_owner = operands.own_views[__builtin_ctzll(mask)].owner;
    if (next_owner != owner) release(std::exchange(owner, next_owner), std::exchange(count, 0));
  }
  release(owner, count);
  release(operands.snapshot);
}

TENSOR_OUTLINE void release_operands(OperandList& operands) noexcept {
  if (operands.list != nullptr) {
    const BiasedLock::Guard guard(lock_list(*operands.list));
    unlink_operands(operands);
  }
  // An expression with a snapshot has a counted operand.
  if (operands.counted_mask != 0) release_counted_operands(operands);
}

/// Records the read of operand `index`, and makes it hold a reference.
TENSOR_OUTLINE void record_counted_read(OperandList& operands, int index) noexcept {
  count_operand(operands, index);
  if (operands.list != nullptr) record_read(*operands.list, operands.own_views[index]);
}

/// Fills `operands` from `index` on with the views of `source`. With `must_count`, each holds a reference.
TENSOR_OUTLINE void copy_operands(OperandList& operands, int index, const OperandList& source,
                                  bool must_count) noexcept {
  const View* const views = __atomic_load_n(&source.current_views, __ATOMIC_ACQUIRE);
  if (views == nullptr) operands.current_views = nullptr;
  for (int k = 0; k < source.count; ++k) {
    const View& view = operands.own_views[index + k] = views != nullptr ? views[k] : View{};
    if (must_count || !try_record_uncounted_read(*operands.list, view.owner)) record_counted_read(operands, index + k);
  }
}

/// Keeps its views' storages alive. It is one flat array whatever the shape of the tree, so that growing an expression
/// is a memcpy, and all expressions of one size share this code.
template <int Count>
struct Operands : OperandList {
  /// Aligned, because reading a field of a copy that straddles cache lines stalls.
  alignas(kCacheLine) View views[Count];

  /// Holds nothing until an OperandWriter fills it.
  TENSOR_INLINE explicit Operands(bool on_device) {
    own_views = nullptr;
    is_on_device = on_device;
  }
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;
  TENSOR_INLINE ~Operands() { reset(); }

  TENSOR_INLINE void reset() noexcept {
    if (own_views != nullptr) release_operands(*this);
  }

  /// Makes `views` the operands, unregistered.
  TENSOR_INLINE void initialize() noexcept {
    current_views = own_views = views;
    snapshot = nullptr;
    list = nullptr;
    counted_mask = 0;
    count = Count;
    flat = true;
    is_fully_counted = is_expiring = false;
  }

  /// The operands as they were when the expression was created.
  TENSOR_INLINE Inputs get_inputs(std::string_view op_name) const {
    const View* const current = __atomic_load_n(&current_views, __ATOMIC_ACQUIRE);
    if (current == nullptr) throw_unusable_expression(op_name);
    return {current, Count, flat};
  }

  /// For their shapes and strides only: the elements may have been overwritten.
  TENSOR_INLINE Inputs get_layouts() const { return {views, Count, flat}; }
};

/// Fills and registers an expression's operands. No other thread sees them before the end of its scope, and until then
/// this thread must not create, move, destroy or evaluate an expression. The caller calls `put` for every view before
/// anything can throw.
template <int Count>
class OperandWriter {
 public:
  /// Unless `is_tracked`, the expression is a view, which shows later writes to its operand.
  TENSOR_INLINE OperandWriter(Operands<Count>& operands, bool is_tracked)
      : operands_(operands), list_(get_own_list()), is_tracked_(is_tracked), guard_(list_.lock.lock_as_owner()) {
    operands.initialize();
    if (is_tracked) link_operands(operands, list_);
  }

  TENSOR_INLINE void put(int index, const Handle& handle) noexcept {
    put_view(index, handle);
    if (!is_tracked_ || !try_record_uncounted_read(list_, handle.owner)) record_counted_read(operands_, index);
  }
  TENSOR_INLINE void put(int index, Handle&& handle) noexcept {
    put_view(index, handle);
    operands_.counted_mask |= std::uint64_t{1} << index;
    if (is_tracked_ && !try_record_uncounted_read(list_, handle.owner)) record_read(list_, operands_.views[index]);
    handle.reset_without_release();
  }
  template <int OtherCount>
  TENSOR_INLINE void put(int index, const Operands<OtherCount>& other) noexcept {
    operands_.flat &= other.flat;
    copy_operands(operands_, index, other, !is_tracked_);
  }
  template <int OtherCount>
  TENSOR_INLINE void put(int index, Operands<OtherCount>&& other) noexcept {
    if (!is_tracked_ || __builtin_expect(other.list != &list_, 0) ||
        __builtin_expect(other.current_views != other.views, 0) || __builtin_expect(other.is_expiring, 0))
      return put(index, other);
    std::memcpy(operands_.views + index, other.views, sizeof other.views);
    operands_.flat &= other.flat;
    operands_.counted_mask |= other.counted_mask << index;
    unlink_operands(other);
    other.list = nullptr;
    other.current_views = other.own_views = nullptr;
  }

 private:
  TENSOR_INLINE void put_view(int index, const View& view) noexcept {
    operands_.views[index] = view;
    operands_.flat &= view.contiguous;
  }

  Operands<Count>& operands_;
  ExpressionList& list_;
  bool is_tracked_;
  BiasedLock::Guard guard_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
