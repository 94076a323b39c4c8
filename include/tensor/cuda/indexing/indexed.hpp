// The CUDA gather/scatter engine. Updates of one element must apply in order, so a scatter sorts its indices by target,
// and one thread applies all updates of an element. Only integer sums, whose order does not matter, use atomics.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tensor/cuda/indexing/index_reader.hpp"
#include "tensor/cuda/packet.hpp"
#include "tensor/cuda/sort/items.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The kernel argument for an IndexedAccess. It iterates over `count` index entries, each of which selects a slice of
/// `slice_size` elements.
struct GatherScatterLayout {
  enum Operand : std::uint8_t { kIndices, kIndexed, kDense, kOperands };
  IndexReader index_reader;
  std::byte *indexed, *dense;
  MultiOffsetCalculator<kOperands> calculator{};
  LevelRange entry_levels{}, slice_levels{};
  std::int64_t count = 0;
  Divisor<std::int64_t> slice_size{};

  /// If `has_slices` is false, every element is its own entry, and `slice_size` is 1.
  TENSOR_OUTLINE GatherScatterLayout(const IndexReader& reader, const View& indices, const IndexedAccess& access,
                                     bool has_slices)
      : index_reader(reader), indexed(access.indexed.data), dense(access.dense.data) {
    const View views[] = {indices, access.indexed, access.dense};
    DimSet slice_dims = 0;
    for (int d = 0; has_slices && d < access.indexed.rank; ++d) {
      if (access.indexed.strides()[d] != 0 && get_broadcast_stride(indices, d, access.indexed.rank) == 0)
        slice_dims |= DimSet{1} << d;
    }
    Loops outer(kOperands + 1), inner(kOperands + 1);
    push_row_major_dims(outer, {views, kOperands}, access.indexed.size_list(), ~slice_dims);
    push_row_major_dims(inner, {views, kOperands}, access.indexed.size_list(), slice_dims);
    entry_levels = calculator.add(outer, access.op_name), slice_levels = calculator.add(inner, access.op_name);
    count = outer.count_iterations_from(0);
    slice_size = Divisor<std::int64_t>(inner.count_iterations_from(0));
  }

  struct AddressPair {
    /// Null for an out-of-range index.
    std::byte* indexed;
    std::byte* dense;
  };

  TENSOR_LANE AddressPair get_addresses(std::int64_t i, Offsets<kOperands> slice_offsets = {}) const {
    const auto offsets = calculator.get_offsets(entry_levels, i, slice_offsets);
    const std::int64_t index_offset = index_reader(offsets.values[kIndices]);
    return {index_offset == kInvalidOffset ? nullptr : indexed + (offsets.values[kIndexed] + index_offset),
            dense + offsets.values[kDense]};
  }
};

template <int Size>
struct GatherKernel {
  GatherScatterLayout layout;

  TENSOR_LANE void operator()(std::int64_t i) const {
    const auto [from, to] = layout.get_addresses(i);
    RawBytes<Size> element{};
    if (from != nullptr) element = as_raw_bytes<Size>(from);
    as_raw_bytes<Size>(to) = element;
  }
};

/// Returns the kernel's value for the element `old_value` and the source element at `update`.
template <class Kernel, int Size>
TENSOR_LANE RawBytes<Size> apply_update(const Kernel& kernel, RawBytes<Size> old_value, const std::byte* update) {
  const void* const leaves[] = {&old_value, update};
  RawBytes<Size> result;
  lane::store<typename Kernel::value_type, 1>(
      &result, kernel.template evaluate<0>(PacketSource{leaves + 2 - Kernel::traits.leaf_count}));
  return result;
}

template <class Kernel>
struct AtomicScatterKernel {
  static constexpr int kSize = sizeof(typename Kernel::value_type);
  using Word = std::conditional_t<kSize == 4, unsigned, unsigned long long>;
  Kernel kernel;
  GatherScatterLayout layout;

  TENSOR_LANE void operator()(std::int64_t i) const {
    const auto [target, update] = layout.get_addresses(i);
    if (target != nullptr)
      atomic_add(reinterpret_cast<Word*>(target),
                 bit_cast_value<Word>(apply_update(kernel, RawBytes<kSize>{}, update)));
  }
};

/// Sets each sort key to the target's element index in `storage`. An out-of-range index gets `invalid_key`, which sorts
/// last.
template <class Key>
struct TargetKeysKernel {
  GatherScatterLayout layout;
  SortItems<Key> items;
  const std::byte* storage;
  int size_log2;
  Key invalid_key;

  TENSOR_LANE void operator()(std::int64_t i) const {
    const std::byte* const target = layout.get_addresses(i).indexed;
    items.set(i, target != nullptr ? static_cast<Key>(target - storage) >> size_log2 : invalid_key);
  }
};

template <class Kernel>
struct OrderedScatterKernel {
  static constexpr int kSize = sizeof(typename Kernel::value_type);
  Kernel kernel;
  GatherScatterLayout layout;
  SortItems<std::uint64_t> sorted;
  std::uint64_t invalid_key;

  TENSOR_LANE void operator()(std::int64_t id) const {
    std::int64_t i = layout.slice_size.divide(id);
    const std::uint64_t key = sorted.keys[i];
    const auto has_key = [&](std::int64_t j) { return j >= 0 && j < layout.count && sorted.keys[j] == key; };
    // One thread handles each target: that of its last update if updates overwrite, and else that of its first.
    if (key == invalid_key || has_key(Kernel::traits.leaf_count == 1 ? i + 1 : i - 1)) return;
    const auto slice_offsets = layout.calculator.get_offsets(layout.slice_levels, id - i * layout.slice_size.value());
    RawBytes<kSize>& target = as_raw_bytes<kSize>(layout.get_addresses(sorted.indices[i], slice_offsets).indexed);
    RawBytes<kSize> value = target;
    do {
      const auto offsets = layout.calculator.get_offsets(layout.entry_levels, sorted.indices[i], slice_offsets);
      value = apply_update(kernel, value, layout.dense + offsets.values[GatherScatterLayout::kDense]);
    } while (has_key(++i));
    target = value;
  }
};

inline void record_accesses(const Context& context, const IndexedAccess& access, bool is_scatter) {
  context.record_write(is_scatter ? access.indexed : access.dense);
  context.record_read(is_scatter ? access.dense : access.indexed);
  for (const IndexAxis& axis : access.axes) context.record_read(axis.indices);
}

template <class Kernel>
void launch_gather(const Context& context, const IndexedAccess& access) {
  record_accesses(context, access, false);
  const MergedAxis<Deferred<std::int64_t, Kernel>> merged(context, access);
  launch_per_index(
      context, access.dense.numel,
      GatherKernel<sizeof(typename Kernel::value_type)>{{merged.index_reader, merged.axis.indices, access, false}});
}

template <class Kernel>
void launch_scatter(const Context& context, const Kernel& kernel, const IndexedAccess& access) {
  using T = typename Kernel::value_type;
  using Key = Deferred<std::uint64_t, Kernel>;
  record_accesses(context, access, true);
  const MergedAxis<std::make_signed_t<Key>> merged(context, access);
  if constexpr (kIsInteger<T> && sizeof(T) >= 4 && requires { decltype(kernel.op)::is_additive; }) {
    launch_per_index(context, access.dense.numel,
                     AtomicScatterKernel<Kernel>{kernel, {merged.index_reader, merged.axis.indices, access, false}});
  } else {
    const GatherScatterLayout layout(merged.index_reader, merged.axis.indices, access, true);
    const Storage& storage = *access.indexed.storage();
    const Key invalid_key = storage.bytes / sizeof(T) + 1;
    RowSorter<Key> sorter(context, 1, layout.count);
    launch_per_index(
        context, layout.count,
        TargetKeysKernel<Key>{layout, sorter.items(), storage.data, count_trailing_zeros(sizeof(T)), invalid_key});
    sorter.sort(static_cast<int>(std::bit_width(invalid_key)));
    launch_per_index(context, access.dense.numel,
                     OrderedScatterKernel<Kernel>{kernel, layout, sorter.items(), invalid_key});
  }
}

template <class Offset>
void launch_index_check(const Context& context, const IndexedAccess& access) {
  for (const IndexAxis& axis : access.axes) {
    context.record_read(axis.indices);
    accumulate_offsets<Offset>(context, axis, access.wraps, axis.indices.size_list(), true, nullptr);
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
