// The CUDA elementwise engine. A thread loads a packet of every input, evaluates the kernel on each element, and
// stores a packet.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/cuda/elementwise/grid.hpp"
#include "tensor/cuda/launch.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The element count of a packet: the number of elements of the widest operand that fit in one vector access.
template <class Kernel>
inline constexpr int kPacketWidth =
    kPacketBytes / static_cast<int>(std::bit_floor(Kernel::traits.leaf_sizes | sizeof(typename Kernel::value_type)));

template <class Kernel>
inline constexpr int kOperandCount = Kernel::traits.leaf_count + 1;

template <class Kernel, class Grid>
struct ElementwiseKernel {
  Kernel kernel;
  Grid grid;

  TENSOR_LANE void operator()(Thread thread) const {
    const Int id = static_cast<Int>(thread.block) * kThreadsPerBlock + thread.index;
    if (id < grid.thread_count) run(id, std::make_integer_sequence<int, kOutputIndex>());
  }

 private:
  using Int = typename Grid::index_type;
  using T = typename Kernel::value_type;
  using ThreadRange = typename Grid::ThreadRange;
  static constexpr int kWidth = kPacketWidth<Kernel>, kOutputIndex = Kernel::traits.leaf_count;

  template <int... Leaf>
  TENSOR_LANE void run(Int thread, std::integer_sequence<int, Leaf...> /*leaves*/) const {
    Int slice_offsets[kOutputIndex + 1] = {};
    const ThreadRange range = grid.template get_thread_range<kWidth>(grid.locate_slice(thread, slice_offsets));
    if (range.count <= 0) return;
    const auto is_vector_access = [&](int k) { return range.count == kWidth && (grid.vectorized_mask >> k & 1) != 0; };
    const auto make_address_getter = [&](int k, int size) {
      return [&, k, size](int i) {
        const Int index = range.first + (i < range.count ? i * range.step : 0);
        const Int row = grid.sizes[0].divide(index), column = index - row * grid.sizes[0].value();
        return grid.data[k] +
               std::int64_t{slice_offsets[k] + row * grid.strides[1][k] + column * grid.strides[0][k]} * size;
      };
    };
    store_packet(evaluate(range, load_packet<kLeafSize<Kernel, Leaf>, kWidth>(
                                     is_vector_access(Leaf), make_address_getter(Leaf, kLeafSize<Kernel, Leaf>))...),
                 range.count, is_vector_access(kOutputIndex), make_address_getter(kOutputIndex, sizeof(T)));
  }

  template <class... Packets>
  TENSOR_LANE auto evaluate(ThreadRange range, const Packets&... inputs) const {
    const void* const packets[] = {inputs.elements..., nullptr};
    Packet<sizeof(T), kWidth> result;
    TENSOR_DEVICE_UNROLL(kWidth)
    for (int i = 0; i < kWidth; ++i) {
      const PacketSource source{packets, i, std::int64_t{range.first} + i * range.step};
      lane::store<T, 1>(&result.elements[i], kernel.template evaluate<0>(source));
    }
    return result;
  }
};

template <class Kernel>
void launch_elementwise(const Context& context, const Kernel& kernel, const View& out, const Inputs& inputs) {
  using NarrowGridType = NarrowGrid<kOperandCount<Kernel>>;
  using WideGridType = WideGrid<kOperandCount<Kernel>>;
  const GridPlan plan(out, inputs, kPacketWidth<Kernel>, context.op_name());
  const std::int64_t block_count = ceil_div(plan.thread_count(), kThreadsPerBlock);
  if (plan.fits_narrow_grid())
    launch(context, block_count, kThreadsPerBlock,
           ElementwiseKernel<Kernel, NarrowGridType>{kernel, plan.make_grid<NarrowGridType>()});
  else
    launch(context, block_count, kThreadsPerBlock,
           ElementwiseKernel<Kernel, WideGridType>{kernel, plan.make_grid<WideGridType>()});
}

/// A copy for use by the other engines. `from` broadcasts to `to`, which must not be empty.
template <class T>
void copy(const Context& context, const View& to, const View& from) {
  launch_elementwise(context, CopyKernel<T>(), to, {&from, 1});
}

/// Returns a dense copy of `view` broadcast to `sizes`. `order` lists the dimensions from innermost to outermost.
template <class T>
Handle make_dense_copy(const Context& context, const View& view, IntArrayRef sizes, const int* order = nullptr) {
  Handle result = allocate_temporary(context, sizeof(T), sizes, order);
  copy<T>(context, result, view);
  return result;
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
