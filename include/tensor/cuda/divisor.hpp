// Fast division by a divisor that is known before the launch. GPUs have no integer division instruction.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "tensor/core/config.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Granlund and Montgomery's method, for divisor > 0 and dividend >= 0. `Int` is signed: its unused sign bit keeps the
/// sum in `divide` from overflowing.
template <class Int>
class Divisor {
  using Unsigned = std::make_unsigned_t<Int>;
  using Product = std::conditional_t<sizeof(Int) == 4, std::uint64_t, __uint128_t>;
  static constexpr int kBits = 8 * sizeof(Int);

 public:
  Divisor() = default;
  explicit Divisor(Int value)
      : value_(value), shift_(static_cast<int>(std::bit_width(static_cast<Unsigned>(value - 1)))) {
    const auto divisor = static_cast<Unsigned>(value);
    multiplier_ = static_cast<Unsigned>((((Product{1} << shift_) - divisor) << kBits) / divisor + 1);
  }

  TENSOR_LANE Int value() const { return value_; }
  TENSOR_LANE Int divide(Int dividend) const {
    const auto n = static_cast<Unsigned>(dividend);
    return static_cast<Int>((static_cast<Unsigned>(Product{n} * multiplier_ >> kBits) + n) >> shift_);
  }

 private:
  Int value_;
  Unsigned multiplier_;
  int shift_;
};

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
