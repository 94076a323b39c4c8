// Compiled twice, for the baseline and for the machine's own instruction set, into a namespace called UNIT.
#include "integration/link/kernels.hpp"

#include <tensor/linalg.hpp>

namespace UNIT {

tensor::Tensor<> multiply_add(const tensor::Tensor<>& a, const tensor::Tensor<>& b) {
  tensor::Tensor y = a * b + 1;
  return sort(y.mul_(1)).values;
}

tensor::Tensor<> singular_values(const tensor::Tensor<>& a) { return tensor::linalg::svdvals(a); }

void grow(tensor::Tensor<>& x) { x.resize_({1000}); }

int get_actual_lane_count() {
  static int lanes = 0;
  tensor::elementwise(RecordLanes{&lanes}, tensor::ones({100})).clone();
  return lanes;
}

int get_expected_lane_count() { return tensor::lane::kRegisterBytes / 4; }

Layout layout() { return {sizeof(tensor::Tensor<>), alignof(tensor::Tensor<>)}; }

}  // namespace UNIT
