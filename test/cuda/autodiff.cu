// Derivatives.
#include <tensor/autodiff.hpp>
#include <tensor/fixed.hpp>

#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("jvp and vjp") {
  skip_without_devices();
  const auto compute_derivatives = [](auto device) {
    const Tensor x = linspace(-2, 2, 12, device).view({4, 3}), row = linspace(1, 2, 3, device);
    const auto f = [](const auto& a, const auto& b) {
      return tanh(a * b) * Fixed<float, 3>{1, 2, 3} + clamp(a, -2, 1);
    };
    const auto total = [&](const auto& a) { return sum(f(a, row), 0); };
    const auto [da, db] = vjp(f, x, row).pullback(x);
    return clone(to(jvp(f, std::tie(x, row), std::tie(x, row)).tangent + jvp(total, x, x).tangent + da + db, kCPU));
  };
  CHECK(allclose(compute_derivatives(kCUDA), compute_derivatives(kCPU), 1e-5, 1e-6));
}
