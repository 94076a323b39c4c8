// A contiguous array and loops over its indices, as the reference for data movement ops.
#pragma once

#include "support/tensors.hpp"

namespace support {

/// Calls `f(index)` for every index of the shape `sizes`, in row-major order.
template <class F>
void for_each_index(const Sizes& sizes, F f) {
  Sizes index(sizes.size());
  for (std::int64_t remaining_count = count_shape_elements(sizes); remaining_count > 0; --remaining_count) {
    f(index);
    for (std::size_t d = sizes.size(); d-- > 0; index[d] = 0) {
      if (++index[d] < sizes[d]) break;
    }
  }
}

template <class T>
struct Array {
  Sizes sizes;
  std::vector<T> elements;

  explicit Array(Sizes shape)
      : sizes(std::move(shape)), elements(static_cast<std::size_t>(count_shape_elements(sizes))) {}
  template <tensor::TensorLike X>
  explicit Array(const X& x) : sizes(x.sizes().vec()), elements(get_values(x)) {}

  /// Returns the offset of `index` in `elements`. The array is broadcast to the rank of `index`.
  std::size_t get_offset(const Sizes& index) const {
    std::int64_t result = 0;
    for (std::size_t d = 0; d < sizes.size(); ++d)
      result = result * sizes[d] + (sizes[d] == 1 ? 0 : index[d + index.size() - sizes.size()]);
    return static_cast<std::size_t>(result);
  }
  decltype(auto) operator[](const Sizes& index) { return elements.at(get_offset(index)); }
  T operator[](const Sizes& index) const { return elements.at(get_offset(index)); }

  /// Returns true if `x` has the same shape and bitwise identical elements.
  template <class X>
  bool is_identical_to(const X& x) const {
    return x.sizes() == sizes && are_bitwise_identical(get_values(x), elements);
  }
};

template <tensor::TensorLike X>
Array(X) -> Array<typename X::value_type>;

/// Returns the array whose element at each index is `f(index)`.
template <class F>
auto tabulate(const Sizes& sizes, F f) {
  Array<decltype(f(sizes))> result(sizes);
  for_each_index(sizes, [&](const Sizes& index) { result[index] = f(index); });
  return result;
}

/// Returns `index` with entry `d` set to `value`.
inline Sizes replace_at(Sizes index, std::size_t d, std::int64_t value) {
  index.at(d) = value;
  return index;
}

/// Returns random indices in [low, high), in a random layout.
template <class T = std::int64_t>
tensor::Tensor<T> draw_strided_indices(Random& random, const Sizes& sizes, std::int64_t low, std::int64_t high) {
  const tensor::Tensor<T> indices = random.draw_strided<T>(sizes);
  for (const std::int64_t offset : compute_element_offsets(sizes, indices.strides().vec(), sizes))
    indices.data_ptr()[offset] = static_cast<T>(low + random.draw_below(high - low));
  return indices;
}

}  // namespace support
