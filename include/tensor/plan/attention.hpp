// The job description for the attention engine.
#pragma once

#include <cstdint>

#include "tensor/core/handle.hpp"
#include "tensor/plan/random.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// out = softmax(scale * query @ key.t() + mask) @ value, where a fully masked row yields zeros. As in
/// plan/linalg.hpp, views hold matrices and broadcast to `out`, which is contiguous. No view is empty.
template <class T>
struct Attention {
  const View &out, &query, &key, &value;
  /// Null, or expanded to (queries, keys). Its dtype is T, or bool with true for a key that is attended to.
  const View* mask;
  T scale;
  /// Query i attends only to keys 0 to i.
  bool is_causal;
  /// The probability that a weight is dropped.
  double dropout;
  PhiloxState stream;
};

/// Zeroes each weight with probability `dropout` and scales the others by 1 / (1 - `dropout`). `flat_indices` are the
/// positions of `weights` among all attention weights, and select the random numbers.
template <class V>
TENSOR_LANE V drop_attention_weights(V weights, lane::Vec<std::int64_t, V::size> flat_indices, double dropout,
                                     PhiloxState stream) {
  const auto uniform =
      lane::convert<double>(lane::bit_cast<std::int64_t>(stream.draw(flat_indices).pair(0) >> 11)) * 0x1p-53;
  return lane::select(uniform < dropout, V(0), weights * (1 / (1 - dropout)));
}

}  // namespace tensor::detail::inline TENSOR_ISA
