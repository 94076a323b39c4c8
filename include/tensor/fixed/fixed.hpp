// The type Fixed: a small array held by value, whose shape is part of its type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/ops/creation/compute_type.hpp"
#include "tensor/ops/creation/from_data.hpp"

/// A force-inlined function that runs on the host, on a device and at compile time.
#define TENSOR_FIXED TENSOR_HOST_DEVICE TENSOR_FORWARD constexpr

namespace tensor {

template <class T, int First, int... Rest>
class Fixed;

namespace detail {

template <class Self>
class FixedMethods;

template <int... Size>
using FixedSizes = std::integer_sequence<int, Size...>;

template <class T, class Sizes>
struct WithSizes {
  using type = T;
};
template <class T, int First, int... Rest>
struct WithSizes<T, FixedSizes<First, Rest...>> {
  using type = Fixed<T, First, Rest...>;
};
/// The scalar type T if `Sizes` is empty.
template <class T, class Sizes>
using FixedOf = typename WithSizes<T, Sizes>::type;

/// A base class of Fixed whose constructor has exactly one parameter per row, so that each accepts a braced list.
template <class Row, class RowIndices>
struct FixedRows;
template <class Row, int... RowIndex>
struct FixedRows<Row, FixedSizes<RowIndex...>> {
  FixedRows() = default;
  TENSOR_FIXED FixedRows(const std::enable_if_t<RowIndex >= 0, Row>&... row_values) : rows{row_values...} {}
  Row rows[sizeof...(RowIndex)];
};

/// Throws on the host. Device code cannot throw, so it traps, which aborts the kernel.
TENSOR_HOST_DEVICE TENSOR_COLD void throw_or_trap([[maybe_unused]] const char* op_name,
                                                  [[maybe_unused]] const char* message) {
#ifdef __CUDA_ARCH__
  __trap();
#else
  throw_error(op_name, message);
#endif
}

/// Checks `index` against `size`, and wraps a negative one.
TENSOR_FIXED std::int64_t wrap_fixed_index(std::int64_t index, int size, [[maybe_unused]] int dim) {
  if (index < -size || index >= size) {
#ifdef __CUDA_ARCH__
    __trap();
#else
    throw_index_error(index, size, dim, "Fixed");
#endif
  }
  return index < 0 ? index + size : index;
}

}  // namespace detail

/// The elements are contiguous and row-major, without padding. As in a C array, they are uninitialized without braces:
/// `Fixed<double, 3> p{}` is all zeros.
template <class T, int First, int... Rest>
class Fixed : public detail::FixedMethods<Fixed<T, First, Rest...>>,
              public detail::FixedRows<detail::FixedOf<T, detail::FixedSizes<Rest...>>,
                                       std::make_integer_sequence<int, First>> {
  static_assert(Element<T> && ((First > 0) && ... && (Rest > 0)),
                "tensor: Fixed requires an element type and positive sizes.");

 public:
  using value_type = T;
  using shape_type = detail::FixedSizes<First, Rest...>;
  /// A scalar, or a Fixed of the remaining dimensions.
  using row_type = detail::FixedOf<T, detail::FixedSizes<Rest...>>;
  static constexpr bool is_fixed = true;
  static constexpr int kRank = 1 + sizeof...(Rest), kRows = First, kCount = (First * ... * Rest);

  Fixed() = default;
  /// From all its rows: `{1, 2, 3}`, or `{{1, 2}, {3, 4}}`.
  using detail::FixedRows<row_type, std::make_integer_sequence<int, First>>::FixedRows;
  /// From all its elements.
  template <Element Number, Element... Others>
    requires(kRank > 1 && 1 + sizeof...(Others) == kCount)
  TENSOR_FIXED Fixed(Number first, Others... others) {
    int i = 0;
    flat(i) = static_cast<T>(first);
    ((flat(++i) = static_cast<T>(others)), ...);
  }
  /// A copy of a tensor of this shape.
  template <TensorLike X>
  TENSOR_FORWARD explicit Fixed(const X& x) {
    if (x.sizes() != sizes()) detail::throw_error("Fixed", "expected a tensor of shape ", sizes(), ", got ", x.sizes());
    copy_(from_blob(data_ptr(), sizes()), x);
  }

  TENSOR_FIXED static Fixed full(T value) {
    Fixed result;
    for (int i = 0; i < kCount; ++i) result.flat(i) = value;
    return result;
  }
  TENSOR_FIXED static Fixed eye() {
    static_assert(kRank == 2, "tensor: eye needs a matrix.");
    Fixed result{};
    for (int i = 0; i < kRows && i < row_type::kRows; ++i) result.rows[i].rows[i] = T(1);
    return result;
  }

  TENSOR_FIXED static Dtype<T> dtype() { return {}; }
  static constexpr ScalarType scalar_type() { return scalar_type_of<T>; }
  TENSOR_FIXED static std::int64_t dim() { return kRank; }
  TENSOR_FIXED static std::int64_t numel() { return kCount; }
  TENSOR_FIXED static std::int64_t size(int dim) {
    const int dim_sizes[] = {First, Rest...};
    return dim_sizes[detail::wrap_fixed_index(dim, kRank, 0)];
  }
  static Shape sizes() { return {First, Rest...}; }

  // Indices are checked, and negative ones count from the end.

  TENSOR_FIXED row_type& operator[](std::int64_t i) { return this->rows[detail::wrap_fixed_index(i, First, 0)]; }
  TENSOR_FIXED const row_type& operator[](std::int64_t i) const {
    return this->rows[detail::wrap_fixed_index(i, First, 0)];
  }
  template <detail::Integer... Indices>
  TENSOR_FIXED T& operator()(Indices... indices) {
    return get_element(*this, 0, indices...);
  }
  template <detail::Integer... Indices>
  TENSOR_FIXED const T& operator()(Indices... indices) const {
    return get_element(*this, 0, indices...);
  }

  TENSOR_HOST_DEVICE T* data_ptr() { return reinterpret_cast<T*>(this); }
  TENSOR_HOST_DEVICE const T* data_ptr() const { return reinterpret_cast<const T*>(this); }
  TENSOR_HOST_DEVICE T* begin() { return data_ptr(); }
  TENSOR_HOST_DEVICE const T* begin() const { return data_ptr(); }
  TENSOR_HOST_DEVICE T* end() { return data_ptr() + kCount; }
  TENSOR_HOST_DEVICE const T* end() const { return data_ptr() + kCount; }

  // Internal element access: unchecked, and usable in constant expressions.
  TENSOR_FIXED T& flat(int i) { return flat(*this, i); }
  TENSOR_FIXED const T& flat(int i) const { return flat(*this, i); }

 private:
  template <class X>
  TENSOR_FIXED static auto& flat(X& x, int i) {
    if constexpr (kRank == 1)
      return x.rows[i];
    else
      return x.rows[i / row_type::kCount].flat(i % row_type::kCount);
  }

  template <class X, class... Indices>
  TENSOR_FIXED static auto& get_element(X& x, int dim, Indices... indices) {
    static_assert(sizeof...(Indices) == kRank, "tensor: x(i, j) requires one index for each dimension.");
    const int dim_sizes[] = {First, Rest...};
    std::int64_t flat_index = 0;
    ((flat_index = flat_index * dim_sizes[dim] +
                   detail::wrap_fixed_index(static_cast<std::int64_t>(indices), dim_sizes[dim], dim),
      ++dim),
     ...);
    return x.flat(static_cast<int>(flat_index));
  }
};

inline namespace TENSOR_ISA {

/// A copy as a Tensor, of the same dtype unless another is given.
template <class T, int... Size, detail::Option... O>
auto tensor(const Fixed<T, Size...>& data, O... options) {
  return clone(to(from_blob(data.data_ptr(), data.sizes()), options...));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
