// The CUDA sort engine. It sorts the keys of each row, and then gathers the elements at the requested ranks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tensor/cuda/offset_calculator.hpp"
#include "tensor/cuda/packet.hpp"
#include "tensor/cuda/sort/items.hpp"
#include "tensor/plan/sort.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The layout of the rows of a job's input, values and indices.
struct SortLayout {
  enum Operand : std::uint8_t { kInput, kValues, kIndices, kOperands };
  OffsetCalculator<kOperands> calculator;
  std::byte* data[kOperands];
  std::int64_t byte_strides[kOperands];
  Divisor<std::int64_t> length;

  TENSOR_OUTLINE static SortLayout from_job(const SortJob& job, std::string_view op_name) {
    const View views[] = {job.input, job.values != nullptr ? *job.values : job.input,
                          job.indices != nullptr ? *job.indices : job.input};
    SortLayout rows{{views, job.input.size_list(), op_name, ~(DimSet{1} << job.dim)},
                    {job.input.data, job.values != nullptr ? job.values->data : nullptr,
                     job.indices != nullptr ? job.indices->data : nullptr},
                    {},
                    Divisor<std::int64_t>(job.input.sizes()[job.dim])};
    for (int k = 0; k < kOperands; ++k) rows.byte_strides[k] = views[k].strides()[job.dim] * views[k].element_size;
    return rows;
  }

  TENSOR_LANE std::byte* get_address(Operand k, const Offsets<kOperands>& row, std::int64_t column) const {
    return data[k] + row.values[k] + column * byte_strides[k];
  }
};

template <class T>
using RadixKey = std::make_unsigned_t<SortKey<T>>;

template <class T>
struct MakeKeysKernel {
  SortLayout rows;
  SortItems<RadixKey<T>> items;
  /// XOR mask that converts a signed key to unsigned, and reverses the order for a descending sort.
  RadixKey<T> xor_mask;

  TENSOR_LANE void operator()(std::int64_t index) const {
    const std::int64_t row = rows.length.divide(index);
    const auto x = lane::load<T, 1>(
        rows.get_address(SortLayout::kInput, rows.calculator.get_offsets(row), index - row * rows.length.value()));
    items.set(index, static_cast<RadixKey<T>>(to_sort_key<T, 1>(x).raw) ^ xor_mask);
  }
};

template <class T>
struct GatherRanksKernel {
  SortLayout rows;
  const std::int64_t* indices;
  Divisor<std::int64_t> count;
  std::int64_t first;
  const std::int64_t* rank_list;
  NanRule nan_rule;

  TENSOR_LANE void operator()(std::int64_t id) const {
    const std::int64_t row = count.divide(id), i = id - row * count.value(), length = rows.length.value();
    const auto row_offsets = rows.calculator.get_offsets(row);
    const auto get_column = [&](std::int64_t rank) { return indices[row * length + rank] - row * length; };
    std::int64_t rank = rank_list != nullptr ? rank_list[i] : first + i;
    if constexpr (kIsFloating<T>) {
      const auto is_nan = [&](std::int64_t r) {
        return lane::isnan(lane::load<T, 1>(rows.get_address(SortLayout::kInput, row_offsets, get_column(r)))).raw;
      };
      if (nan_rule != NanRule::Largest && is_nan(length - 1)) {
        std::int64_t non_nan_count = 0;
        for (std::int64_t high = length - 1; non_nan_count < high;) {
          const std::int64_t middle = (non_nan_count + high) / 2;
          is_nan(middle) ? high = middle : non_nan_count = middle + 1;
        }
        rank = nan_rule == NanRule::First ? non_nan_count : max_int64(non_nan_count - 1, 0) / 2;
      }
    }
    const std::int64_t column = get_column(rank);
    if (rows.data[SortLayout::kValues] != nullptr)
      as_raw_bytes<sizeof(T)>(rows.get_address(SortLayout::kValues, row_offsets, i)) =
          as_raw_bytes<sizeof(T)>(rows.get_address(SortLayout::kInput, row_offsets, column));
    if (rows.data[SortLayout::kIndices] != nullptr)
      lane::store<std::int64_t, 1>(rows.get_address(SortLayout::kIndices, row_offsets, i), column);
  }
};

template <class T>
void launch_sort(const Context& context, const SortJob& job) {
  using Key = RadixKey<T>;
  constexpr int kKeyBits = 8 * sizeof(Key);
  const SortLayout rows = SortLayout::from_job(job, context.op_name());
  Buffer<std::int64_t> rank_list;
  if (job.ranks.listed != nullptr) {
    rank_list = {context, job.ranks.count};
    copy_and_synchronize(context, rank_list.data(), job.ranks.listed,
                         job.ranks.count * std::int64_t{sizeof(std::int64_t)});
  }
  RowSorter<Key> sorter(context, rows.calculator.count(), rows.length.value());
  const Key sign_bit = Key{1} << (kKeyBits - 1);
  launch_per_index(context, job.input.numel,
                   MakeKeysKernel<T>{rows, sorter.items(), job.descending ? ~sign_bit : sign_bit});
  sorter.sort(kKeyBits);
  launch_per_index(context, rows.calculator.count() * job.ranks.count,
                   GatherRanksKernel<T>{rows, sorter.items().indices, Divisor<std::int64_t>(job.ranks.count),
                                        job.ranks.first, rank_list.data(), job.nan_rule});
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
