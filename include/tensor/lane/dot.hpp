// Dot products of bytes.
#pragma once

#include <cstdint>

#include "tensor/lane/memory.hpp"

namespace tensor::lane::inline TENSOR_ISA {

#ifdef TENSOR_VNNI
inline constexpr bool kHasByteDot = true;
#else
inline constexpr bool kHasByteDot = false;
#endif

/// Adds to each lane of `sum` the dot product of 4 unsigned bytes of `a` and 4 signed bytes of `b`, without saturation.
template <int N>
TENSOR_LANE Vec<std::int32_t, N> dot_bytes(Vec<std::int32_t, N> sum, Vec<std::int32_t, N> a, Vec<std::int32_t, N> b) {
#ifdef TENSOR_SIMD
  if constexpr (N > 1) return Vec<std::int32_t, N>::from_raw(native::dot_bytes(sum.raw, a.raw, b.raw));
#endif
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b << (24 - shift) >> 24);
  return sum;
}

}  // namespace tensor::lane::inline TENSOR_ISA
