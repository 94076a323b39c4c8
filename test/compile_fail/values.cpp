#include <tensor/autodiff.hpp>
#include <tensor/fixed.hpp>
#include <tensor/interop/std.hpp>

using namespace tensor;

void misuse([[maybe_unused]] Tensor<float> x, [[maybe_unused]] Fixed<float, 3> p) {
#if CASE == 1
  // error: the shapes of these Fixed values do not broadcast
  p + Fixed<float, 2>{};
#elif CASE == 2
  // error: the shapes of these Fixed values cannot be multiplied
  matmul(Fixed<float, 3, 2>{}, p);
#elif CASE == 3
  // error: this op has no derivative
  heaviside(make_dual(x, x), x);
#elif CASE == 4
  // error: this op has no derivative
  sort(make_dual(x, x));
#elif CASE == 5
  // error: the function given to vjp may apply only pointwise ops
  vjp([](const auto& a) { return a - sum(a); }, x);
#elif CASE == 6
  // error: from_span would outlive this temporary container
  from_span(std::vector<float>(3));
#endif
}
