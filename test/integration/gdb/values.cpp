// The variables that test_printers.py prints.
#include <cstdlib>
#include <tensor/fixed.hpp>

using namespace tensor;

int main() {
  const Tensor matrix = arange(6.F).view({2, 3});
  const Tensor none = empty({0, 3});
  const Tensor mask = matrix[0] > 0;
  const Ref transposed = matrix.t();
  [[maybe_unused]] const auto& reference = transposed;
  const Tensor number = full({}, 1.5, kBFloat16);
  const Tensor halves = full({2}, -0.25, kFloat16);
  const Tensor bytes = full({1}, 200, kUInt8);
  const Tensor wave = tensor::tensor({std::complex(1., -2.)});
  const Tensor deep = arange(2).view({1, 1, 1, 1, 1, 1, 2});
  const Tensor huge = ones({1}).expand(std::vector(40, 2));
  const Tensor long_row = arange(2000);
  [[maybe_unused]] const Fixed<double, 2, 2> small{1, 2, 3, 4.5};
  std::abort();
}
