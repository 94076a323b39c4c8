// Arithmetic on sizes and counts.
#pragma once

#include <bit>
#include <cstdint>

#include "tensor/core/config.hpp"

namespace tensor::detail::inline TENSOR_ISA {

TENSOR_HOST_DEVICE constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
TENSOR_HOST_DEVICE constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }
TENSOR_HOST_DEVICE constexpr std::int64_t min_int64(std::int64_t a, std::int64_t b) { return a < b ? a : b; }
TENSOR_HOST_DEVICE constexpr std::int64_t max_int64(std::int64_t a, std::int64_t b) { return a > b ? a : b; }

/// `a` must not be 0. For a power of two, the result is its base-2 logarithm.
constexpr int count_trailing_zeros(std::int64_t a) { return __builtin_ctzll(static_cast<std::uint64_t>(a)); }

/// Returns the smallest power of two that is at least `count`.
constexpr std::int64_t next_power_of_two(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

}  // namespace tensor::detail::inline TENSOR_ISA
