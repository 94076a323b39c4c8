// The CUDA engine for masked ops. CUB selects the indices at which the mask is true. The output size depends on their
// count, so the host synchronizes to read it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cuda/elementwise/engine.hpp"
#include "tensor/cuda/offset_calculator.hpp"
#include "tensor/plan/indexed.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

template <int Size>
struct MaskedCopyKernel {
  const std::int64_t* selected_indices;
  OffsetCalculator<1> calculator;
  std::byte *strided, *compact;
  bool is_compacting;

  TENSOR_LANE void operator()(std::int64_t i) const {
    std::byte *const strided_element = strided + calculator.get_offsets(selected_indices[i]).values[0],
                     *const compact_element = compact + i * Size;
    as_raw_bytes<Size>(is_compacting ? compact_element : strided_element) =
        as_raw_bytes<Size>(is_compacting ? strided_element : compact_element);
  }
};

template <class Index>
struct UnravelIndicesKernel {
  const std::int64_t* selected_indices;
  Index* coordinates;
  int rank;
  Divisor<std::int64_t> sizes[kMaxRank];

  TENSOR_LANE void operator()(std::int64_t i) const {
    std::int64_t remaining = selected_indices[i];
    for (int d = rank - 1; d >= 0; --d) {
      const std::int64_t outer = sizes[d].divide(remaining);
      coordinates[i * rank + d] = remaining - outer * sizes[d].value();
      remaining = outer;
    }
  }
};

template <class Mask, class Kernel>
void launch_masked(const Context& context, const MaskedAccess& access) {
  using Job = MaskedAccess::Job;
  const View& strided = access.strided;
  context.throw_if_capturing("synchronizes with the device");
  context.record_read(access.mask_inputs);
  const Handle flags = allocate_temporary(context, 1, strided.size_list());
  launch_elementwise(context, *static_cast<const Mask*>(access.mask_kernel), flags, access.mask_inputs);
  const Buffer<std::int64_t> selected_indices(context, strided.numel + 1);
  std::int64_t* const selected_count = selected_indices.data() + strided.numel;
  run_with_cub_workspace(context, [&](void* workspace, std::size_t& bytes) {
    return select_flagged(workspace, bytes, reinterpret_cast<const typename Mask::value_type*>(flags.data),
                          strided.numel, selected_indices.data(), selected_count, context.stream());
  });
  const std::int64_t count = read_device_scalar(context, selected_count);
  const View compact = access.get_packed_buffer(access.context, count);
  context.record_write(access.job == Job::Unpack ? strided : compact);
  context.record_read(access.job == Job::Unpack ? compact : strided);
  if (access.job == Job::Locate) {
    using Index = Deferred<std::int64_t, Mask>;
    UnravelIndicesKernel<Index> body{selected_indices.data(), reinterpret_cast<Index*>(compact.data), strided.rank, {}};
    for (int d = 0; d < strided.rank; ++d) body.sizes[d] = Divisor<std::int64_t>(strided.sizes()[d]);
    return launch_per_index(context, count, body);
  }
  launch_per_index(
      context, count,
      MaskedCopyKernel<sizeof(typename Kernel::value_type)>{selected_indices.data(),
                                                            {&strided, strided.size_list(), access.op_name},
                                                            strided.data,
                                                            compact.data,
                                                            access.job == Job::Pack});
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
