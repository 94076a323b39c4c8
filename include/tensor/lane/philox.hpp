// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
#pragma once

#include <cstdint>

#include "tensor/lane/convert.hpp"

namespace tensor::lane::inline TENSOR_ISA {

/// Four 32-bit words per lane. Each is stored in the lower half of a 64-bit lane, where multiply instructions read it.
template <int N>
struct PhiloxBlock {
  using Wide = Vec<std::uint64_t, N>;
  Wide words[4];

  TENSOR_LANE Vec<std::uint32_t, N> word(int i) const { return convert<std::uint32_t>(words[i]); }
  /// Returns words 2i (low half) and 2i + 1 (high half) as one 64-bit value.
  TENSOR_LANE Wide pair(int i) const { return (words[2 * i] & 0xffffffffU) | words[2 * i + 1] << 32; }
};

/// The counter's words, least significant first, are those of `low` and then those of `high`.
template <int N>
TENSOR_LANE PhiloxBlock<N> philox(Vec<std::uint64_t, N> low, std::uint64_t high, std::uint64_t key) {
  using Wide = Vec<std::uint64_t, N>;
  Wide a = low, b = low >> 32, c = high, d = high >> 32;
  auto first_key = static_cast<std::uint32_t>(key), second_key = static_cast<std::uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round, first_key += 0x9e3779b9U, second_key += 0xbb67ae85U) {
    const Wide first = multiply_low_halves(a, 0xd2511f53U), second = multiply_low_halves(c, 0xcd9e8d57U);
    a = (second >> 32) ^ b ^ first_key;
    c = (first >> 32) ^ d ^ second_key;
    b = second;
    d = first;
  }
  return {{a, b, c, d}};
}

}  // namespace tensor::lane::inline TENSOR_ISA
