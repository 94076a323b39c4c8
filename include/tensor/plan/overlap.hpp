// Detection of memory overlap within an output, and between an output and its inputs.
#pragma once

#include <cstdlib>

#include "tensor/core/memory_range.hpp"
#include "tensor/expr/operands.hpp"
#include "tensor/plan/broadcast.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns whether two elements of `view` may share an address. They cannot if each stride exceeds the extent of all
/// smaller strides, which holds for every view of a dense tensor except expanded and unfolded ones.
TENSOR_OUTLINE bool may_overlap_itself(const View& view) {
  const std::int64_t* sizes = view.sizes();
  const std::int64_t* strides = view.strides();
  for (int d = 0; d < view.rank; ++d) {
    if (sizes[d] == 1) continue;
    const std::int64_t stride = std::abs(strides[d]);
    std::int64_t inner_extent = 0;
    for (int other = 0; other < view.rank; ++other) {
      if (other != d && std::abs(strides[other]) <= stride)
        inner_extent += std::abs(strides[other]) * (sizes[other] - 1);
    }
    if (stride <= inner_extent) return true;
  }
  return false;
}

/// Returns whether each element of `out` has the same address as the element of `input` at the same index.
inline bool is_exact_alias(const View& out, const View& input) {
  if (out.data != input.data || out.element_size != input.element_size) return false;
  for (int d = 0; d < out.rank; ++d) {
    if (out.sizes()[d] != 1 && out.strides()[d] != get_broadcast_stride(input, d, out.rank)) return false;
  }
  return true;
}

/// Returns whether writing `out` elementwise could modify an input element before it is read. With
/// `include_exact_alias`, an input that aliases `out` element for element also counts.
TENSOR_OUTLINE bool may_overlap_inputs(const View& out, const MemoryRange& written, const Inputs& inputs,
                                       bool include_exact_alias = false) {
  for (int k = 0; k < inputs.count; ++k) {
    const View& input = inputs.views[k];
    const Storage* storage = input.storage();
    if (storage != out.storage() && storage != nullptr && !storage->borrowed && out.storage() != nullptr &&
        !out.storage()->borrowed)
      continue;
    if ((include_exact_alias || !is_exact_alias(out, input)) && may_intersect(written, get_memory_range(input)))
      return true;
  }
  return false;
}

}  // namespace tensor::detail::inline TENSOR_ISA
