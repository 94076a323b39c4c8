// The CUDA window engine: one thread per output element.
#pragma once

#include <cstdint>

#include "tensor/cuda/divisor.hpp"
#include "tensor/cuda/launch.hpp"
#include "tensor/plan/window.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

template <WindowReduction Kind, class T>
struct WindowKernel {
  using V = lane::Vec<T, 1>;
  using Partial = WindowPartial<Kind, V>;
  WindowJob<Kind, T> job;
  /// The output size along each of the three axes, then `job.inner`.
  Divisor<std::int64_t> sizes[4];

  TENSOR_LANE void operator()(std::int64_t id) const {
    std::int64_t plane = id;
    const auto pop_coordinate = [&](int d) {
      const std::int64_t dividend = plane;
      plane = sizes[d].divide(dividend);
      return dividend - plane * sizes[d].value();
    };
    const std::int64_t inner = pop_coordinate(3), x = pop_coordinate(2), y = pop_coordinate(1), z = pop_coordinate(0);
    const AxisTaps depth(job.axes[0], z, plane), height(job.axes[1], y, plane), width(job.axes[2], x, plane);
    const std::int64_t row_length = job.axes[2].size;
    const T* const plane_data =
        job.input + plane * job.axes[0].size * job.axes[1].size * row_length * job.inner + inner;

    Partial partial = Partial::empty();
    bool is_first = true;
    for (std::int64_t i = 0; i < depth.count; ++i) {
      for (std::int64_t j = 0; j < height.count; ++j) {
        const std::int64_t row = depth.get_input_index(i) * job.axes[1].size + height.get_input_index(j);
        const V row_weight = depth.weight(i) * height.weight(j);
        for (std::int64_t k = 0; k < width.count; ++k, is_first = false) {
          const Partial tap{plane_data[(row * row_length + width.get_input_index(k)) * job.inner], row,
                            width.get_input_index(k)};
          const V weight = row_weight * width.weight(k);
          partial =
              is_first ? Partial::from_first_tap(tap, weight) : partial.template accumulate_tap<true>(tap, weight);
        }
      }
    }
    job.out[id] = partial.finish(job.divisor != 0 ? job.divisor : depth.divisor * height.divisor * width.divisor).raw;
    if constexpr (Kind == WindowReduction::IndexedMaximum)
      job.indices[id] = partial.row.raw * row_length + partial.column.raw;
  }

 private:
  struct AxisTaps : Span {
    const WindowAxis& axis;
    std::int64_t output;
    double weight_sum = 0;

    TENSOR_LANE AxisTaps(const WindowAxis& window_axis, std::int64_t output_index, std::int64_t plane)
        : Span(window_axis.span(output_index, plane)), axis(window_axis), output(output_index) {
      if constexpr (Kind == WindowReduction::Weighted) {
        for (std::int64_t tap = 0; tap < count; ++tap) weight_sum += axis.weight(output_index, first + tap);
      }
    }
    TENSOR_LANE std::int64_t get_input_index(std::int64_t tap) const { return first + tap * axis.dilation; }
    TENSOR_LANE V weight([[maybe_unused]] std::int64_t tap) const {
      if constexpr (Kind == WindowReduction::Weighted)
        return axis.weight(output, first + tap) / (weight_sum != 0 ? weight_sum : 1);
      else
        return 1;
    }
  };
};

template <WindowReduction Kind, class T>
void launch_windows(const Context& context, const WindowJob<Kind, T>& job) {
  WindowKernel<Kind, T> body{job, {}};
  std::int64_t count = job.planes;
  for (int d = 0; d < 4; ++d) {
    body.sizes[d] = Divisor<std::int64_t>(d < 3 ? job.axes[d].outputs : job.inner);
    count *= body.sizes[d].value();
  }
  launch_per_index(context, count, body);
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
