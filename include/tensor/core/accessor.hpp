// Unchecked element access for a user's own loops.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensor/core/element_guard.hpp"

namespace tensor {

/// `a[i][j]` on a tensor of rank N. It holds its own sizes and strides, so it can be passed to a CUDA kernel, but it
/// does not keep the elements alive.
template <class T, int N>
class Accessor {
  static_assert(N > 0, "tensor: an accessor has at least one dimension; use item() on a 0-d tensor.");

 public:
  TENSOR_HOST_DEVICE Accessor(T* data, const std::int64_t* sizes, const std::int64_t* strides,
                              const detail::ElementGuard& guard)
      : data_(data), guard_(guard) {
    for (int d = 0; d < N; ++d) {
      sizes_[d] = sizes[d];
      strides_[d] = strides[d];
    }
  }

  TENSOR_HOST_DEVICE T* data() const { return data_; }
  TENSOR_HOST_DEVICE std::int64_t size(int d) const { return sizes_[d]; }
  TENSOR_HOST_DEVICE std::int64_t stride(int d) const { return strides_[d]; }

  template <class Integer>
  TENSOR_HOST_DEVICE decltype(auto) operator[](Integer i) const {
    T* const first = data_ + static_cast<std::int64_t>(i) * strides_[0];
    if constexpr (N == 1)
      return first[std::is_const_v<T> ? 0 : guard_.guard_element()];
    else
      return Accessor<T, N - 1>(first, sizes_ + 1, strides_ + 1, guard_);
  }

#ifdef __cpp_multidimensional_subscript
  template <class First, class Second, class... Others>
  TENSOR_HOST_DEVICE decltype(auto) operator[](First i, Second j, Others... others) const {
    return (*this)[i][j, others...];
  }
#endif

 private:
  T* data_;
  std::int64_t sizes_[N];
  std::int64_t strides_[N];
  detail::ElementGuard guard_;
};

}  // namespace tensor
