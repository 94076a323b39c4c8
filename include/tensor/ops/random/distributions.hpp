// The distributions with scalar parameters. plan/random.hpp describes their interface.
#pragma once

#include <cstdint>

#include "tensor/lane/math.hpp"
#include "tensor/plan/random.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The number of floats or doubles that one Philox block yields.
template <class Real>
inline constexpr int kPerBlock = 16 / sizeof(Real);

/// Returns sample `i` of `block`, uniform in [0, 1), as a multiple of the spacing of Real just below 1.
template <class Real, int N>
TENSOR_LANE lane::Vec<Real, N> to_half_open_uniform(const lane::PhiloxBlock<N>& block, int i) {
  if constexpr (sizeof(Real) == 4)
    return lane::convert<float>(lane::bit_cast<std::int32_t>(block.word(i) >> 8)) * 0x1p-24;
  else
    return lane::convert<double>(lane::bit_cast<std::int64_t>(block.pair(i) >> 11)) * 0x1p-53;
}

/// Returns sample `i` of `block`, uniform in (0, 1). Its finer resolution near 0 extends the tail of its logarithm.
template <class Real, int N>
TENSOR_LANE lane::Vec<Real, N> to_open_uniform(const lane::PhiloxBlock<N>& block, int i) {
  if constexpr (sizeof(Real) == 4)
    return lane::min_lanes((lane::convert<float>(lane::bit_cast<std::int32_t>(block.word(i) >> 1)) + 0.5) * 0x1p-31,
                           1 - 0x1p-24);
  else
    return lane::min_lanes((lane::convert<double>(lane::bit_cast<std::int64_t>(block.pair(i) >> 1)) + 0.5) * 0x1p-63,
                           1 - 0x1p-53);
}

/// Returns two standard normal samples by the Box-Muller transform, for `open` in (0, 1) and `unit` in [0, 1).
template <class V>
TENSOR_LANE lane::SinCos<V> sample_normal_pair(V open, V unit) {
  const V radius = lane::sqrt(lane::log(open) * -2);
  const auto [sine, cosine] = lane::sincos((unit - 0.5) * 6.283185307179586);
  return {radius * sine, radius * cosine};
}

template <class Real>
struct Uniform {
  static constexpr int per_block = kPerBlock<Real>, cost = 48 / per_block;
  /// `max_value` is the largest representable value below the upper bound. Clamping to it keeps the bound excluded.
  Real from, width, max_value;

  template <int N>
  TENSOR_LANE auto apply(PhiloxState philox_state, lane::Vec<std::int64_t, N> block_index) const {
    const auto block = philox_state.draw(block_index);
    Samples<lane::Vec<Real, N>, per_block> samples;
    for (int i = 0; i < per_block; ++i)
      samples.values[i] = lane::min_lanes(to_half_open_uniform<Real>(block, i) * width + from, max_value);
    return samples;
  }
};

template <class Real>
struct Normal {
  static constexpr int per_block = kPerBlock<Real>, cost = 160 / per_block;
  Real mean, stddev;

  template <int N>
  TENSOR_LANE auto apply(PhiloxState philox_state, lane::Vec<std::int64_t, N> block_index) const {
    const auto block = philox_state.draw(block_index);
    Samples<lane::Vec<Real, N>, per_block> samples;
    for (int i = 0; i < per_block; i += 2) {
      const auto pair = sample_normal_pair(to_open_uniform<Real>(block, i), to_half_open_uniform<Real>(block, i + 1));
      samples.values[i] = pair.cos * stddev + mean;
      samples.values[i + 1] = pair.sin * stddev + mean;
    }
    return samples;
  }
};

template <class Real>
struct Exponential {
  static constexpr int per_block = kPerBlock<Real>, cost = 120 / per_block;
  Real mean;

  template <int N>
  TENSOR_LANE auto apply(PhiloxState philox_state, lane::Vec<std::int64_t, N> block_index) const {
    const auto block = philox_state.draw(block_index);
    Samples<lane::Vec<Real, N>, per_block> samples;
    for (int i = 0; i < per_block; ++i) samples.values[i] = lane::log(to_open_uniform<Real>(block, i)) * -mean;
    return samples;
  }
};

/// True with the probability `threshold` / 2⁶³.
struct Bernoulli {
  static constexpr int per_block = 2, cost = 24;
  std::uint64_t threshold;

  template <int N>
  TENSOR_LANE auto apply(PhiloxState philox_state, lane::Vec<std::int64_t, N> block_index) const {
    const auto block = philox_state.draw(block_index);
    return Samples<lane::Mask<std::uint64_t, N>, 2>{
        {(block.pair(0) >> 1) < threshold, (block.pair(1) >> 1) < threshold}};
  }
};

/// Uniform integers in [`first`, `first + count`), where a `count` of 0 means 2⁶⁴. The upper half of (random bits *
/// `count`) is uniform after rejecting the smallest lower halves (Lemire's method). With `IsSmallRange`, each sample
/// uses one 32-bit word instead of two.
template <bool IsSmallRange>
struct UniformIntegers {
  static constexpr std::uint64_t kMaxSmallRange = 1 << 22;
  static constexpr int per_block = IsSmallRange ? 4 : 2, cost = 64 / per_block;
  std::uint64_t first, count, rejection_threshold;

  static UniformIntegers from_range(std::uint64_t first, std::uint64_t count) {
    return {first, count, count == 0 ? 0 : IsSmallRange ? (std::uint64_t{1} << 32) % count : (0 - count) % count};
  }

  template <int N>
  TENSOR_LANE auto apply(PhiloxState philox_state, lane::Vec<std::int64_t, N> block_index) const {
    using Wide = lane::Vec<std::uint64_t, N>;
    Samples<lane::Vec<std::int64_t, N>, per_block> samples;
    Wide lower[per_block];
    for (int i = 0; i < per_block; ++i) lower[i] = 0, samples.values[i] = 0;
    for (std::uint64_t attempt = 0;; ++attempt) {
      const auto block = philox_state.draw(block_index, attempt);
      typename Wide::mask_type is_rejected(false);
      for (int i = 0; i < per_block; ++i) {
        const auto is_pending = typename Wide::mask_type(attempt == 0) | (lower[i] < rejection_threshold);
        const WideProduct<Wide> product = multiply(block, i);
        samples.values[i] =
            lane::select(is_pending, lane::bit_cast<std::int64_t>(product.upper + first), samples.values[i]);
        lower[i] = lane::select(is_pending, product.lower, lower[i]);
        is_rejected = is_rejected | (lower[i] < rejection_threshold);
      }
      if (!lane::any(is_rejected)) return samples;
    }
  }

 private:
  template <class Wide>
  struct WideProduct {
    Wide upper, lower;
  };

  template <int N>
  TENSOR_LANE auto multiply(const lane::PhiloxBlock<N>& block, int i) const {
    using Wide = lane::Vec<std::uint64_t, N>;
    constexpr std::uint64_t kLowMask = 0xffffffffU;
    if constexpr (IsSmallRange) {
      const Wide product = lane::multiply_low_halves(block.words[i], count);
      return WideProduct<Wide>{product >> 32, product & kLowMask};
    } else {
      const Wide low = block.words[2 * i], high = block.words[2 * i + 1];
      const Wide low_product = lane::multiply_low_halves(low, count);
      const Wide middle = lane::multiply_low_halves(high, count) + (low_product >> 32);
      const Wide cross_sum = lane::multiply_low_halves(low, count >> 32) + (middle & kLowMask);
      const Wide upper = lane::multiply_low_halves(high, count >> 32) + (middle >> 32) + (cross_sum >> 32);
      return WideProduct<Wide>{count == 0 ? block.pair(i) : upper, cross_sum << 32 | (low_product & kLowMask)};
    }
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
