// Units built with different -march flags share tensors, and each keeps its own kernels.
#include <catch2/catch_test_macros.hpp>

#include "integration/link/kernels.hpp"

TEST_CASE("each unit runs its own kernels") {
  CHECK(baseline::get_actual_lane_count() == baseline::get_expected_lane_count());
  CHECK(native::get_actual_lane_count() == native::get_expected_lane_count());
}

TEST_CASE("tensors pass between units") {
  float a[] = {2, 3}, b[] = {4, 5};
  const auto first = baseline::multiply_add(tensor::from_blob(a, {2}), tensor::from_blob(b, {2}));
  const auto second = native::multiply_add(first, first);
  CHECK((first(0) == 9 && first(1) == 16 && second(1) == 257));
  CHECK(baseline::layout() == native::layout());
}

TEST_CASE("a result of linear algebra passes between units") {
  auto values = baseline::singular_values(tensor::eye(5));
  CHECK(equal(values, native::singular_values(tensor::eye(5))));
  native::grow(values);
  CHECK(equal(values.slice(0, 0, 5), tensor::ones({5})));
}
