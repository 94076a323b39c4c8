#include <cmath>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("softmax matches a reference loop along any dimension") {
  Random random(9);
  for (int trial = 0; trial < 300; ++trial) {
    const ScopedThreadCount threads(trial % 20 == 0 ? 3 : 1);
    const Sizes shape = random.draw_shape(trial % 4 == 0 ? 300'000 : 3000);
    const std::int64_t dim = random.draw_below(std::max<std::int64_t>(1, std::ssize(shape)));
    const Tensor x = random.draw_strided<float>(shape),
                 shift = random.draw_strided<float>(random.draw_broadcastable_shape(shape));
    CAPTURE(trial, shape, dim, x.strides(), shift.sizes());
    const Tensor result = softmax(x + shift, dim);
    REQUIRE(result.sizes() == shape);
    REQUIRE(are_bitwise_identical(get_values(Tensor(x + shift).softmax(dim)), get_values(result)));

    Sizes reduced_shape = shape;
    if (!reduced_shape.empty()) reduced_shape[static_cast<std::size_t>(dim)] = 1;
    const Sizes row_indices =
        compute_element_offsets(reduced_shape, tensor::empty(reduced_shape).strides().vec(), shape);
    const Floats inputs = get_values(x + shift), outputs = get_values(result);
    std::vector<double> row_sums(static_cast<std::size_t>(count_shape_elements(reduced_shape)));
    for (std::size_t i = 0; i < row_indices.size(); ++i)
      row_sums[static_cast<std::size_t>(row_indices[i])] += std::exp(double{inputs[i]});
    double max_error = 0;
    for (std::size_t i = 0; i < row_indices.size(); ++i) {
      const double error =
          std::abs(outputs[i] * row_sums[static_cast<std::size_t>(row_indices[i])] / std::exp(double{inputs[i]}) - 1);
      max_error = error <= max_error ? max_error : error;
    }
    REQUIRE(max_error < 1e-6);
  }
}

TEST_CASE("softmax does not overflow, and computes half types in float") {
  CHECK(get_values(softmax(tensor::tensor({1000.F, 1000.F, -INFINITY}), 0)) == Floats{0.5, 0.5, 0});
  CHECK(std::isnan(softmax(tensor::tensor({1.F, NAN}), 0)(0)));
  const Tensor h = linspace(-3, 3, 5000, kBFloat16);
  CHECK(equal(softmax(h, 0), softmax(h, 0, kFloat32).to(kBFloat16)));
  CHECK(softmax_out(empty({2}), ones({2}), -1)(0) == 0.5);
  CHECK_ERROR(softmax(h, 1), "softmax: dimension 1");
}
