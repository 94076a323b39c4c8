// The code paths for values near the limits of the dtype's range, and for large inputs.
#include <tensor/nn.hpp>

#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;

TEST_ON_BOTH_BACKENDS(extreme_values, "values near the limits of the dtype's range match the CPU") {
  const auto x = fixture.make_random({30, 8}), near_float_max = clone(x * 2e37);
  const auto near_double_max = clone(x.to(kFloat64) * 1e307);
  const auto z = clone(complex(near_float_max, x * 1e30));
  CHECK_BACKENDS_EQUAL(pow(z, 3)), CHECK_BACKENDS_EQUAL(z * z), CHECK_BACKENDS_CLOSE(z / flip(z, {0})),
      CHECK_BACKENDS_CLOSE(lerp(near_float_max, -near_float_max, 0.25));
  CHECK_BACKENDS_CLOSE(tensor::std(near_double_max, 0)),
      CHECK_BACKENDS_CLOSE(prod(cat({near_double_max.flatten(), 1 / near_double_max.flatten()})));
  CHECK_BACKENDS_CLOSE(layer_norm(near_float_max, {8})), CHECK_BACKENDS_CLOSE(normalize(near_float_max));
  CHECK_BACKENDS_EQUAL(linspace(std::int64_t{1} << 62, -7, 50, kInt64, fixture.device)),
      CHECK_BACKENDS_EQUAL(histc(x * 0 + 1e10, 4));
  CHECK_BACKENDS_CLOSE(grid_sample(x.view({1, 1, 30, 8}), near_float_max.view({1, 30, 4, 2}),
                                   InterpolationMode::Bicubic, GridPadding::Border));
  x[0].fill_(1e7);
  CHECK_BACKENDS_CLOSE(cdist(x, x));
}

TEST_ON_BOTH_BACKENDS(large_inputs, "the large-input paths of unique, mode and searchsorted match the CPU") {
  const auto bytes = fixture.template make_random<std::uint8_t>({5000});
  CHECK_BACKENDS_EQUAL(unique(bytes, kReturnInverse, kReturnCounts)), CHECK_BACKENDS_EQUAL(mode(bytes));
  CHECK_BACKENDS_EQUAL(unique(clone(relu(round(fixture.make_random({7, 300}) / 24.6))), 0, kReturnInverse));
  CHECK_BACKENDS_EQUAL(searchsorted(sort(bytes).values.slice(0, {}, {}, 2), 50));
}
