// Helpers shared by the tests of nn.hpp.
#pragma once

#include <cmath>
#include <tensor/nn.hpp>

#include "support/arrays.hpp"

namespace support {

using DoubleArray = Array<double>;

template <class X>
DoubleArray to_double_array(const X& x) {
  DoubleArray result(x.sizes().vec());
  std::ranges::copy(get_values(x), result.elements.begin());
  return result;
}

/// Returns the maximum absolute error divided by the maximum expected magnitude, in units of the dtype's epsilon.
template <class X>
double compute_error_in_eps(const X& x, const DoubleArray& expected) {
  REQUIRE(x.sizes().vec() == expected.sizes);
  const DoubleArray actual = to_double_array(x);
  double max_error = 0, max_magnitude = 0;
  for (std::size_t i = 0; i < actual.elements.size(); ++i) {
    const double error = std::abs(actual.elements[i] - expected.elements[i]);
    if (std::isnan(error)) return error;
    max_error = std::max(max_error, error), max_magnitude = std::max(max_magnitude, std::abs(expected.elements[i]));
  }
  return max_error == 0
             ? 0
             : max_error / max_magnitude / static_cast<double>(std::numeric_limits<typename X::value_type>::epsilon());
}

inline std::int64_t choose_random(Random& random, const Sizes& choices) {
  return choices[static_cast<std::size_t>(random.draw_below(std::ssize(choices)))];
}

/// Returns random multiples of 1/8 up to 12.5, in a random memory layout, which may be channels-last.
template <class T>
tensor::Tensor<T> make_random_images(Random& random, const Sizes& sizes) {
  tensor::Tensor<T> x = random.draw_strided<T>(sizes);
  if (sizes.size() < 4 || random.draw_one_in(2)) return x;
  return x.contiguous(sizes.size() == 4 ? tensor::MemoryFormat::ChannelsLast : tensor::MemoryFormat::ChannelsLast3d);
}

}  // namespace support
