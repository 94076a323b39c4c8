// A summary of the memory that a view covers, which proves most disjoint views to be disjoint.
#pragma once

#include <cstdint>
#include <numeric>

#include "tensor/core/view.hpp"

namespace tensor::detail {

/// Every byte of the view is in [begin, end), and within `width` of `begin` plus a multiple of `period`.
/// The period distinguishes two columns of a matrix; it is 0 for a contiguous range.
struct MemoryRange {
  std::uintptr_t begin, end;
  std::uint64_t period, width;
  /// For a mapped file: its number, and the address of its first byte in this mapping.
  std::uint32_t file = 0;
  std::uintptr_t origin = 0;
};

inline namespace TENSOR_ISA {

TENSOR_OUTLINE MemoryRange get_strided_memory_range(const View& view) {
  const auto size = static_cast<std::uint64_t>(view.element_size);
  const auto start = reinterpret_cast<std::uintptr_t>(view.data);
  MemoryRange range{start, start + size, 0, size};
  for (int d = 0; d < view.rank; ++d) {
    const std::int64_t stride = view.strides()[d];
    if (view.sizes()[d] == 1 || stride == 0) continue;
    const std::uint64_t step = static_cast<std::uint64_t>(stride < 0 ? -stride : stride) * size;
    const std::uint64_t extent = step * static_cast<std::uint64_t>(view.sizes()[d] - 1);
    if (stride < 0)
      range.begin -= extent;
    else
      range.end += extent;
    if (step == size)
      range.width += extent;
    else
      range.period = range.period == 0 ? step : std::gcd(range.period, step);
  }
  return range;
}

TENSOR_OUTLINE MemoryRange get_memory_range(const View& view) {
  const auto start = reinterpret_cast<std::uintptr_t>(view.data);
  const auto bytes = static_cast<std::uint64_t>(view.numel * view.element_size);
  MemoryRange range = view.contiguous ? MemoryRange{start, start + bytes, 0, bytes} : get_strided_memory_range(view);
  if (const Storage* storage = view.storage(); storage != nullptr)
    range.file = storage->file, range.origin = reinterpret_cast<std::uintptr_t>(storage->data);
  return range;
}

TENSOR_OUTLINE bool may_intersect(const MemoryRange& a, MemoryRange b) {
  if (a.file != 0 && a.file == b.file) b.begin += a.origin - b.origin, b.end += a.origin - b.origin;
  if (a.begin >= b.end || b.begin >= a.end || a.width == 0 || b.width == 0) return false;
  const std::uint64_t period = std::gcd(a.period, b.period);
  if (period == 0) return true;
  const std::uint64_t shift = (b.begin % period + period - a.begin % period) % period;
  return shift < a.width || period - shift < b.width;
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
