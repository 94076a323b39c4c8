// The primitives of lane/vec.hpp for one element, on the host or the device. native_batch.hpp has the same names.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "tensor/core/dtype.hpp"
#include "tensor/lane/target.hpp"

namespace tensor::lane::inline TENSOR_ISA::native {

template <class T>
concept Scalar = std::is_arithmetic_v<T>;

/// Returns `x` through an optimization barrier, so that the compiler cannot contract or reassociate across it.
template <class Register>
TENSOR_LANE Register optimization_barrier(Register x) {
#if defined(__CUDA_ARCH__)
#elif defined(__SSE2__)
  asm("" : "+v"(x));
#elif defined(__aarch64__)
  asm("" : "+w"(x));
#else
  asm("" : "+m"(x));
#endif
  return x;
}

template <class Register>
TENSOR_LANE Register barrier_if_fast_math(Register x) {
#ifdef TENSOR_FAST_MATH
  x = optimization_barrier(x);
#endif
  return x;
}

/// Returns `x`, and stops -ffast-math from combining the operation that produces it with those that consume it.
template <Scalar T>
TENSOR_LANE T fast_math_barrier(T x) {
  if constexpr (std::is_floating_point_v<T>) x = barrier_if_fast_math(x);
  return x;
}

/// Integers are computed unsigned and at least as wide as int, where overflow is defined.
template <class T>
using WrappingType = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <Scalar T>
TENSOR_LANE T add(T a, T b) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<T>(WrappingType<T>(a) + WrappingType<T>(b));
  else
    return fast_math_barrier(a + b);
}

template <Scalar T>
TENSOR_LANE T subtract(T a, T b) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<T>(WrappingType<T>(a) - WrappingType<T>(b));
  else
    return fast_math_barrier(a - b);
}

template <Scalar T>
TENSOR_LANE T multiply(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(WrappingType<T>(a) * WrappingType<T>(b));
#ifdef __CUDA_ARCH__
  else if constexpr (sizeof(T) == 4)
    return __fmul_rn(a, b);
  else
    return __dmul_rn(a, b);
#else
  else
    return optimization_barrier(a * b);
#endif
}

template <Scalar T>
TENSOR_LANE T divide(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4)
    return __fdiv_rn(a, b);
  else
    return __ddiv_rn(a, b);
#else
  return fast_math_barrier(a / fast_math_barrier(b));
#endif
}

template <Scalar T>
TENSOR_LANE T fused_multiply_add(T a, T b, T c) {
  if constexpr (sizeof(T) == 4)
    return fast_math_barrier(::fmaf(a, b, c));
  else
    return fast_math_barrier(::fma(a, b, c));
}

#define TENSOR_SCALAR_LIBM(name, function) \
  template <Scalar T>                      \
  TENSOR_LANE T name(T x) {                \
    if constexpr (sizeof(T) == 4)          \
      return ::function##f(x);             \
    else                                   \
      return ::function(x);                \
  }
#if defined(TENSOR_FAST_MATH) && !defined(__CUDA_ARCH__)
/// Computes in double, because clang would replace the square root of a float with an estimate.
template <Scalar T>
TENSOR_LANE T square_root(T x) {
  return static_cast<T>(fast_math_barrier(::sqrt(fast_math_barrier(double{x}))));
}
#else
TENSOR_SCALAR_LIBM(square_root, sqrt)
#endif
TENSOR_SCALAR_LIBM(magnitude, fabs)
TENSOR_SCALAR_LIBM(round_to_even, rint)
TENSOR_SCALAR_LIBM(round_down, floor)
TENSOR_SCALAR_LIBM(round_up, ceil)
TENSOR_SCALAR_LIBM(round_to_zero, trunc)
#undef TENSOR_SCALAR_LIBM

/// Whether `-x` and `fabs` change only the sign bit. If so, a scalar uses them and avoids the integer registers.
template <class T, int N>
inline constexpr bool kHasSignInstructions =
#if defined(TENSOR_FAST_MATH) || defined(__CUDACC__)
    false;
#else
    N == 1 && std::is_floating_point_v<T>;
#endif

#define TENSOR_SCALAR_BITWISE(name, symbol)                                                         \
  template <Scalar T>                                                                               \
  TENSOR_LANE T name(T a, T b) {                                                                    \
    using Bits = detail::UnsignedOfSize<sizeof(T)>;                                                 \
    return detail::bit_cast_value<T>(                                                               \
        static_cast<Bits>(detail::bit_cast_value<Bits>(a) symbol detail::bit_cast_value<Bits>(b))); \
  }
TENSOR_SCALAR_BITWISE(bit_and, &)
TENSOR_SCALAR_BITWISE(bit_or, |)
TENSOR_SCALAR_BITWISE(bit_xor, ^)
#undef TENSOR_SCALAR_BITWISE

template <Scalar T>
TENSOR_LANE T shift_left(T x, int count) {
  return static_cast<T>(WrappingType<T>(x) << count);
}
template <Scalar T>
TENSOR_LANE T shift_right(T x, int count) {
  return static_cast<T>(x >> count);
}

template <Scalar T>
TENSOR_LANE T shift_each_left(T x, T count) {
  return shift_left(x, static_cast<int>(count));
}

template <Scalar T>
TENSOR_LANE T shift_each_right(T x, T count) {
  return shift_right(x, static_cast<int>(count));
}

template <Scalar T>
TENSOR_LANE T min_lanes(T a, T b) {
  return a < b ? a : b;
}
template <Scalar T>
TENSOR_LANE T max_lanes(T a, T b) {
  return a > b ? a : b;
}

template <Scalar T>
TENSOR_LANE T blend(bool condition, T a, T b) {
  return condition ? a : b;
}
TENSOR_LANE bool any_in_prefix(bool mask, int /*lanes*/) { return mask; }

template <class To, Scalar T>
TENSOR_LANE To reinterpret(T x) {
  return detail::bit_cast_value<To>(x);
}

TENSOR_LANE std::uint64_t multiply_low_halves(std::uint64_t a, std::uint64_t b) {
  return (a & 0xffffffffU) * (b & 0xffffffffU);
}

}  // namespace tensor::lane::inline TENSOR_ISA::native
