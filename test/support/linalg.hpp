// A reference matmul in complex double, and the relative error of a result.
#pragma once

#include <complex>
#include <limits>

#include "support/arrays.hpp"

namespace support {

using ReferenceValue = std::complex<double>;

template <class X>
Array<ReferenceValue> to_reference(const X& x) {
  Array<ReferenceValue> result(x.sizes().vec());
  std::ranges::copy(get_values(x), result.elements.begin());
  return result;
}

/// Multiplies matrices with a scalar loop. Their batch dimensions broadcast.
inline Array<ReferenceValue> compute_reference_matmul(const Array<ReferenceValue>& a, const Array<ReferenceValue>& b) {
  Sizes sizes = a.sizes.size() >= b.sizes.size() ? a.sizes : b.sizes;
  for (const Sizes* operand_sizes : {&a.sizes, &b.sizes}) {
    for (std::size_t d = 1; d <= operand_sizes->size(); ++d) {
      if (operand_sizes->rbegin()[static_cast<std::ptrdiff_t>(d - 1)] != 1)
        sizes[sizes.size() - d] = (*operand_sizes)[operand_sizes->size() - d];
    }
  }
  const std::size_t row = sizes.size() - 2, column = row + 1;
  const auto depth = static_cast<std::size_t>(a.sizes.back()), width = static_cast<std::size_t>(b.sizes.back());
  sizes[row] = a.sizes.rbegin()[1];
  sizes[column] = b.sizes.back();
  return tabulate(sizes, [&](const Sizes& i) {
    const std::size_t left = a.get_offset(replace_at(i, column, 0)), right = b.get_offset(replace_at(i, row, 0));
    ReferenceValue total = 0;
    for (std::size_t k = 0; k < depth; ++k) total += a.elements[left + k] * b.elements[right + k * width];
    return total;
  });
}

/// Returns ‖x - expected‖ / ‖expected‖ in the 2-norm, in units of the dtype's epsilon.
template <class X>
double compute_relative_error(const X& x, const Array<ReferenceValue>& expected) {
  REQUIRE(x.sizes().vec() == expected.sizes);
  const Array<ReferenceValue> actual = to_reference(x);
  double squared_error = 0, squared_norm = 0;
  for (std::size_t i = 0; i < actual.elements.size(); ++i)
    squared_error += std::norm(actual.elements[i] - expected.elements[i]),
        squared_norm += std::norm(expected.elements[i]);
  return squared_error == 0 ? 0
                            : std::sqrt(squared_error / squared_norm) /
                                  std::numeric_limits<tensor::detail::RealOf<typename X::value_type>>::epsilon();
}

}  // namespace support
