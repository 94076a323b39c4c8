// Converts a row-major flat index to per-dimension indices, by multiplying with reciprocals instead of dividing.
#pragma once

#include <cstdint>

#include "tensor/core/shape.hpp"

namespace tensor::detail::inline TENSOR_ISA {

class IndexUnraveler {
 public:
  /// All `sizes` must be positive.
  explicit IndexUnraveler(IntArrayRef sizes) : rank_(static_cast<int>(sizes.size())) {
    for (int d = 1; d < rank_; ++d) {
      sizes_[d] = static_cast<std::uint64_t>(sizes[d]);
      reciprocals_[d] = ~std::uint64_t{0} / sizes_[d];
    }
  }

  /// Calls `visit(d, index)` for each dimension of the flat index `position`, starting with the last.
  template <class Visitor>
  TENSOR_INLINE void operator()(std::int64_t position, Visitor visit) const {
    __extension__ using UInt128 = unsigned __int128;
    auto dividend = static_cast<std::uint64_t>(position);
    for (int d = rank_ - 1; d > 0; --d) {
      // The reciprocal is rounded down, so this is the quotient or one less.
      auto quotient = static_cast<std::uint64_t>(static_cast<UInt128>(dividend) * reciprocals_[d] >> 64);
      quotient += dividend - quotient * sizes_[d] >= sizes_[d] ? 1U : 0U;
      visit(d, static_cast<std::int64_t>(dividend - quotient * sizes_[d]));
      dividend = quotient;
    }
    if (rank_ > 0) visit(0, static_cast<std::int64_t>(dividend));
  }

 private:
  int rank_;
  std::uint64_t sizes_[kMaxRank], reciprocals_[kMaxRank];
};

}  // namespace tensor::detail::inline TENSOR_ISA
