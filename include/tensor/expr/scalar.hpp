// Conversion of C++ scalars to kernel constants.
#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include "tensor/core/error.hpp"
#include "tensor/expr/kernel.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Tests the bit pattern, so that -ffast-math cannot fold the result to true.
inline bool is_finite(double value) { return (bit_cast_value<std::uint64_t>(value) >> 52 & 0x7ff) != 0x7ff; }

/// `static_cast`, except that complex to real keeps the real part, and float to integer wraps as in PyTorch.
template <class To, class From>
To cast_scalar(From value) {
  if constexpr (kIsBool<To>)
    return value != From(0);
  else if constexpr (kIsComplex<From> && !kIsComplex<To>)
    return cast_scalar<To>(value.real());
  else if constexpr (kIsComplex<To> && !kIsComplex<From>)
    return To(static_cast<RealOf<To>>(value));
  else if constexpr (kIsInteger<To> && kIsFloating<From> && sizeof(To) < 8)
    return static_cast<To>(static_cast<std::int64_t>(value));
  else
    return static_cast<To>(value);
}

/// Returns -1 if floor(`value`) is below the range of the integer type T, 1 if it is above or NaN, and otherwise 0.
template <class T, class Scalar>
int compare_to_range(Scalar value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (kIsFloating<Scalar>) {
    const auto number = static_cast<double>(value);
    if (number < static_cast<double>(Limits::min())) return -1;
    return number < std::ldexp(1.0, Limits::digits) ? 0 : 1;
  } else {
    const auto number = +static_cast<Canonical<Scalar>>(value);
    return std::cmp_less(number, +Limits::min()) ? -1 : std::cmp_greater(number, +Limits::max()) ? 1 : 0;
  }
}

/// Converts `value` for storage in a tensor, as in `full` and `fill_`. Throws if T cannot represent it, except that,
/// as in PyTorch, a negative integer wraps into an unsigned type.
template <class T, class Scalar>
T cast_scalar_checked(Scalar value, std::string_view op_name) {
  if constexpr (kIsComplex<Scalar> && !kIsComplex<T> && !kIsBool<T>) {
    if (value.imag() != 0)
      throw_error(op_name, "expected imaginary part 0 for conversion to ", scalar_type_of<T>, ", got ", value.imag());
    return cast_scalar_checked<T>(value.real(), op_name);
  } else {
    bool is_in_range = true;
    if constexpr (kIsInteger<T>) {
      const int range_order = compare_to_range<T>(value);
      is_in_range = range_order == 0;
      if constexpr (std::is_unsigned_v<T> && std::is_signed_v<Scalar> && std::is_integral_v<Scalar>) {
        is_in_range =
            is_in_range || (range_order < 0 && compare_to_range<T>(0 - static_cast<std::uint64_t>(value)) == 0);
      }
    } else if constexpr (kIsFloating<T>) {
      const double magnitude = std::fabs(static_cast<double>(value));
      is_in_range = !(magnitude > static_cast<double>(std::numeric_limits<T>::max())) ||
                    magnitude > std::numeric_limits<double>::max();
    }
    if constexpr (!kIsComplex<Scalar>) {
      if (!is_in_range)
        throw_error(op_name, "the value ", value, " cannot be converted to ", scalar_type_of<T>, " without overflow");
    }
    return cast_scalar<T>(value);
  }
}

/// Returns the kernel node for a scalar operand of an op whose compute type is T.
template <class T, Scalars Rule, class Scalar>
TENSOR_INLINE auto make_constant_node(Scalar value, std::string_view op_name) {
  using StoredType = std::conditional_t<Rule == Scalars::Arithmetic, MathType<T>, T>;
  if constexpr (kIsInteger<T> && Rule != Scalars::Arithmetic) {
    if (compare_to_range<T>(value) != 0)
      throw_error(op_name, "the value ", value, " is out of range for ", scalar_type_of<T>);
  }
  return Constant<StoredType>::from_scalar(cast_scalar<StoredType>(value));
}

/// Compares integer elements with a scalar that their type may not be able to represent. Every comparison has one
/// result for all elements below the scalar's floor, `pivot`, and one for all elements above it.
template <class T>
struct CompareExactly {
  static constexpr Description description = Description{.name = "compare", .cost = 2};
  T pivot;
  bool below, at, above;

  /// `compare(element, scalar)` is the comparison, on doubles.
  template <class Scalar, class Compare>
  static CompareExactly from_scalar(Scalar value, Compare compare) {
    const bool less = compare(0.0, 1.0), equal = compare(0.0, 0.0), greater = compare(1.0, 0.0);
    if constexpr (kIsFloating<Scalar>) {
      if (const auto number = static_cast<double>(value); lane::isnan(lane::Vec<double, 1>(number)).raw) {
        const bool unordered = less && greater;
        return {0, unordered, unordered, unordered};
      }
    }
    if (const int range_order = compare_to_range<T>(value); range_order != 0) {
      const bool constant_result = range_order < 0 ? greater : less;
      return {0, constant_result, constant_result, constant_result};
    }
    if constexpr (kIsFloating<Scalar>) {
      const double floor_value = std::floor(static_cast<double>(value));
      return {static_cast<T>(floor_value), less, floor_value == static_cast<double>(value) ? equal : less, greater};
    } else {
      return {static_cast<T>(value), less, equal, greater};
    }
  }

  template <class V>
  TENSOR_LANE auto apply(V x) const {
    using M = typename V::mask_type;
    return ((x < pivot) & M(below)) | ((x == pivot) & M(at)) | ((x > pivot) & M(above));
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
