// The slow path for rare arguments.
#pragma once

#include "tensor/lane/vec.hpp"

/// Marks the slow path for rare arguments. The other lanes' results must be bitwise identical to the fast path's.
#define TENSOR_LANE_COLD TENSOR_HOST_DEVICE TENSOR_COLD

namespace tensor::lane::inline TENSOR_ISA {

/// The bytes of a Vec as an array, for `detail::bit_cast_value`.
template <class T, int N>
struct LaneArray {
  T lanes[sizeof(Vec<T, N>) / sizeof(T)];
};

/// Applies the scalar `function` to each pair of lanes of `x` and `y`.
template <class Function, class T, int N>
TENSOR_LANE_COLD Vec<T, N> apply_per_lane(Function function, Vec<T, N> x, Vec<T, N> y) {
  auto first = detail::bit_cast_value<LaneArray<T, N>>(x);
  const auto second = detail::bit_cast_value<LaneArray<T, N>>(y);
  for (int i = 0; i < N; ++i) first.lanes[i] = function(first.lanes[i], second.lanes[i]);
  return detail::bit_cast_value<Vec<T, N>>(first);
}

}  // namespace tensor::lane::inline TENSOR_ISA
