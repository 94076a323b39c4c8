// The mapping from element indices to Philox blocks, shared by all backends.
//
// Each call of a random op has its own sequence of Philox blocks. A distribution converts each block to `per_block`
// elements, with the member function
//   Samples<V, per_block> apply(PhiloxState stream, Vec<int64, N> block) const;
// Element i comes from block i / (kRandomGroup * per_block) * kRandomGroup + i % kRandomGroup, so that vectors of any
// width, and the threads of a warp, store consecutive elements.
#pragma once

#include <cstdint>

#include "tensor/lane/philox.hpp"

namespace tensor::detail::inline TENSOR_ISA {

inline constexpr int kRandomGroup = 32;

struct PhiloxState {
  std::uint64_t seed, call;

  /// Returns the random bits for the index `block`. Each `attempt` of a rejection sampler gets independent bits.
  /// Requires `block` < 2⁴⁸ and `attempt` < 2¹⁶.
  template <int N>
  TENSOR_LANE lane::PhiloxBlock<N> draw(lane::Vec<std::int64_t, N> block, std::uint64_t attempt = 0) const {
    return lane::philox(lane::bit_cast<std::uint64_t>(block) | attempt << 48, call, seed);
  }
};

template <class V, int Count>
struct Samples {
  V values[Count];
};

}  // namespace tensor::detail::inline TENSOR_ISA
