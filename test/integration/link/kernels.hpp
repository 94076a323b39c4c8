#pragma once

#include <cstddef>
#include <tensor/tensor.hpp>
#include <utility>

using Layout = std::pair<std::size_t, std::size_t>;

/// One type in both units, so that only the instruction set distinguishes their kernels.
struct RecordLanes {
  int* lanes;
  template <class V>
  V operator()(V x) const {
    *lanes = V::size;
    return x;
  }
};

#define DECLARE_UNIT(name)                                                             \
  namespace name {                                                                     \
  tensor::Tensor<> multiply_add(const tensor::Tensor<>& a, const tensor::Tensor<>& b); \
  tensor::Tensor<> singular_values(const tensor::Tensor<>& a);                         \
  void grow(tensor::Tensor<>& x);                                                      \
  int get_actual_lane_count();                                                         \
  int get_expected_lane_count();                                                       \
  Layout layout();                                                                     \
  }
DECLARE_UNIT(baseline)
DECLARE_UNIT(native)
