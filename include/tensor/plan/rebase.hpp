// Maps a view from one tensor's memory to that of another of the same shape. All view inverses are built on this.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "tensor/plan/loops.hpp"
#include "tensor/plan/views.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Maps byte addresses between two tensors of one shape and dtype. `from` is non-empty and has no internal overlap.
class AddressMap {
 public:
  AddressMap(const View& from, const View& to) : loops_(2), from_base_(get_address(from)), to_(to) {
    loops_.strides(0)[kTo] = loops_.strides(0)[kFrom] = 1;
    loops_.push(from.element_size);
    plan_elementwise(loops_, from, {&to, 1});
    for (int level = 0; level < loops_.levels; ++level) {
      std::int64_t* const strides = loops_.strides(level);
      if (strides[kFrom] > 0) continue;
      from_base_ += strides[kFrom] * (loops_.size(level) - 1);
      to_offset_ += strides[kTo] * (loops_.size(level) - 1);
      strides[kFrom] *= -1;
      strides[kTo] *= -1;
    }
  }

  /// Changes `view`, a non-empty view of `from`, to the same elements of `to`. Returns false if no strided view can
  /// represent them.
  bool try_map_view(Handle& view) const {
    ByteLocation first, lowest, highest;
    if (!locate_byte(get_address(view), first)) return false;
    lowest = highest = first;
    // Maps a `stride` in `from` to `mapped_stride` in `to`. Returns false unless `steps` steps all stay in bounds.
    const auto map_stride = [&](std::int64_t stride, std::int64_t steps, std::int64_t& mapped_stride) {
      ByteLocation next;
      if (!locate_byte(get_address(view) + stride, next)) return false;
      for (int level = 0; level < loops_.levels; ++level) {
        const std::int64_t step = next.index[level] - first.index[level];
        if (step != 0 && steps > loops_.size(level) / std::abs(step)) return false;
        (step < 0 ? lowest : highest).index[level] += step * steps;
        if (lowest.index[level] < 0 || highest.index[level] >= loops_.size(level)) return false;
      }
      mapped_stride = next.offset - first.offset;
      return true;
    };

    const std::int64_t size = view.element_size;
    if (std::int64_t byte = 1; size > 1 && (!map_stride(1, size - 1, byte) || byte != 1)) return false;
    Geometry next(view, "view_inverse");
    for (int d = 0; d < view.rank; ++d) {
      std::int64_t stride = view.strides()[d] * size;
      if (view.sizes()[d] > 1 && (!map_stride(stride, view.sizes()[d] - 1, stride) || stride % size != 0)) return false;
      next.add(view.sizes()[d], stride / size, d);
    }
    std::byte* const data = to_.data + first.offset;
    if (reinterpret_cast<std::uintptr_t>(data) % static_cast<std::uint64_t>(size) != 0 && size > to_.element_size)
      return false;
    next.commit();
    view = rebase_view(view, to_, data);
    return true;
  }

  /// Returns a view with the shape, strides and names of `view` that starts at `data` in the storage of `other`.
  static Handle rebase_view(const View& view, const View& other, std::byte* data) {
    Handle result(other);
    set_geometry(result, view.size_list(), view.strides());
    copy_names(result, view);
    result.element_size = view.element_size;
    result.data = data;
    return result;
  }

 private:
  static constexpr int kTo = 0, kFrom = 1;

  /// A byte's index at each loop level, and its offset in `to`.
  struct ByteLocation {
    std::int64_t index[kMaxRank + 1];
    std::int64_t offset;
  };

  static std::int64_t get_address(const View& view) { return reinterpret_cast<std::intptr_t>(view.data); }

  /// Computes the `location` of the address `byte`, or returns false if it is outside `from`. Each stride of `from`
  /// exceeds the extent of the smaller ones, so the address can be divided by the strides in descending order.
  bool locate_byte(std::int64_t byte, ByteLocation& location) const {
    std::int64_t remainder = byte - from_base_;
    location.offset = to_offset_;
    for (int level = loops_.levels - 1; level >= 0; --level) {
      const std::int64_t index = location.index[level] = remainder / loops_.strides(level)[kFrom];
      if (remainder < 0 || index >= loops_.size(level)) return false;
      remainder -= index * loops_.strides(level)[kFrom];
      location.offset += index * loops_.strides(level)[kTo];
    }
    return true;
  }

  Loops loops_;
  /// The lowest address in `from`, and the offset of the same byte in `to`.
  std::int64_t from_base_, to_offset_ = 0;
  const View& to_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
