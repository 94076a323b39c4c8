// Copies in which each dimension of the result concatenates up to three strided ranges of the source, for roll and pad.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "tensor/dispatch/cache_blocking.hpp"
#include "tensor/dispatch/structured.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Dimension `dim` of the result, as consecutive strided ranges of the source. A step of 0 repeats one element.
struct Segments {
  int dim;
  StridedRange ranges[3];
};

/// Copies the segments `dims` of `from` to `to`. If `fill_value`, a 0-d tensor, is not null, it fills the step-0
/// ranges.
template <class Backend>
TENSOR_OUTLINE void copy_segments(const OutputAllocator<Backend>& allocator, const View& to, const View& from,
                                  std::span<const Segments> dims, const View* fill_value) {
  if (dims.empty()) return allocator.copy(to, from);
  const int d = dims.front().dim;
  std::int64_t start = 0;
  for (const StridedRange& range : dims.front().ranges) {
    if (range.size == 0) continue;
    Handle target(to), source(from);
    narrow_view(target, d, std::exchange(start, start + range.size), range.size);
    if (range.step == 0 && fill_value != nullptr) {
      allocator.copy(target, *fill_value);
    } else {
      narrow_view(source, d, range.step == 0 ? StridedRange{range.start, 1, 1} : range);
      copy_segments(allocator, target, source, dims.subspan(1), fill_value);
    }
  }
}

/// Returns the part of `segments` that produces elements [begin, end) of their dimension.
inline Segments slice_segments(Segments segments, std::int64_t begin, std::int64_t end) {
  for (StridedRange& range : segments.ranges) {
    const std::int64_t skip_count = std::clamp<std::int64_t>(begin, 0, range.size),
                       keep_count = std::clamp<std::int64_t>(end, 0, range.size) - skip_count;
    begin -= range.size;
    end -= range.size;
    range = {range.start + skip_count * range.step, keep_count, range.step};
  }
  return segments;
}

/// Copies slab by slab along dimension `outer`. The segments of a row share cache lines, so one thread writes each
/// slab.
template <class Backend>
void copy_in_slabs(const OutputAllocator<Backend>& allocator, const View& to, const View& from,
                   std::span<const Segments> dims, int outer, const View* fill_value) {
  constexpr int kCost = 4;
  const std::int64_t count = to.sizes()[outer];
  Engine<Backend>::for_each_slab(count, to.numel / count * to.element_size, kCost,
                                 [&](std::int64_t begin, std::int64_t end) {
                                   Segments parts[View::kInlineRank + 1] = {{outer, {{begin, end - begin, 1}, {}, {}}}};
                                   std::size_t part_count = 1;
                                   for (const Segments& segments : dims)
                                     parts[segments.dim == outer ? 0 : part_count++] =
                                         segments.dim == outer ? slice_segments(segments, begin, end) : segments;
                                   copy_segments(allocator, borrow_slab(to, outer, to.rank, begin, end), borrowed(from),
                                                 {parts, part_count}, fill_value);
                                 });
}

/// Allocates and fills the result. It has the names of `source`, and its sizes in the dimensions not in `dims`.
template <class Backend>
TENSOR_OUTLINE Handle assemble_segments(const OutputAllocator<Backend>& allocator, const View& source,
                                        std::span<const Segments> dims, const View* fill_value = nullptr) {
  Shape sizes = source.size_list();
  for (const auto& [d, ranges] : dims) sizes[d] = ranges[0].size + ranges[1].size + ranges[2].size;
  Handle result = allocator.result(sizes, source, suggest_memory_format(source));
  // A small result fits in one slab, and a large one is faster with non-temporal stores.
  constexpr std::int64_t kMinSliceCount = 16, kMinBytes = 64 << 10, kMaxBytes = 16 << 20;
  const std::int64_t bytes = result.numel * result.element_size;
  int outer = 0;
  while (outer < result.rank && result.sizes()[outer] < kMinSliceCount) ++outer;
  if (Engine<Backend>::kUsesCacheBlocking && outer < result.rank - 1 && !result.has_heap_shape() &&
      bytes >= kMinBytes && bytes < kMaxBytes)
    copy_in_slabs(allocator, result, source, dims, outer, fill_value);
  else if (bytes != 0)
    copy_segments(allocator, result, source, dims, fill_value);
  copy_names(result, source);
  return result;
}

}  // namespace tensor::detail::inline TENSOR_ISA
