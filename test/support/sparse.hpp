// Seeded random sparse tensors.
#pragma once

#include <tensor/sparse.hpp>

#include "support/arrays.hpp"

namespace support {

/// Unsorted COO entries with duplicates, skewed toward low row indices.
template <class T = float>
struct Entries {
  Sizes sizes;
  tensor::Tensor<std::int64_t> indices;
  tensor::Tensor<T> values;

  Entries(Random& random, const Sizes& shape, std::int64_t requested_count, std::int64_t dense_dims = 0)
      : sizes(shape) {
    const std::int64_t count = count_shape_elements(shape) == 0 ? 0 : requested_count,
                       rank = std::ssize(shape) - dense_dims;
    indices = tensor::empty({rank, count}, tensor::kInt64);
    for (std::int64_t i = 0; i < rank * count; ++i) {
      const std::int64_t size = shape.begin()[i / count];
      indices(i / count, i % count) = random.draw_below(i < count ? 1 + random.draw_below(size) : size);
    }
    Sizes value_sizes(shape.begin() + rank, shape.end());
    value_sizes.insert(value_sizes.begin(), count);
    values = random.draw_strided<T>(value_sizes);
  }

  auto coo() const { return tensor::sparse_coo_tensor(indices, values.clone(), sizes); }

  /// Returns the dense equivalent, computed by a reference loop.
  Array<T> dense() const {
    Array<T> result(sizes);
    const Array<T> entry_values(values);
    for_each_index(entry_values.sizes, [&](const Sizes& value_index) {
      Sizes index(value_index.begin() + 1, value_index.end());
      for (std::int64_t d = indices.size(0); d-- > 0;) index.insert(index.begin(), indices(d, value_index[0]));
      result[index] = static_cast<T>(result[index] + entry_values[value_index]);
    });
    return result;
  }
};

}  // namespace support
