// The row kernel of the normalizations. All passes over a contiguous row run while it is in cache.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensor/lane/horizontal.hpp"
#include "tensor/lane/scalar_fallback.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class T>
struct NormalizeRows {
  const T* input;
  T* out;
  /// Any of these may be null.
  const T *weight, *bias;
  T *means, *invstds;
  /// Each weight applies to `segment` consecutive elements of a row, and the weights repeat every `groups` rows.
  std::int64_t length, segment, groups;
  double eps;
  /// If false, the mean is assumed to be 0.
  bool subtract_mean;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    using V = lane::Vec<T, N>;
    const T* const x = input + row * length;
    T* const y = out + row * length;
    Moments statistics = compute_row_moments<N, T, false>(x, thread_group, 1);
    double inverse = 1 / std::sqrt(statistics.squares / static_cast<double>(length) + eps);
    // The sum of squares may have overflowed, or underflowed while `eps` is too small to dominate it.
    if (!(statistics.squares < kMaxSquares && statistics.squares + eps > kMinSquares)) [[unlikely]] {
      statistics = compute_rescaled_moments(x, thread_group, statistics);
      inverse = 1 / ::hypot(std::sqrt(statistics.squares / static_cast<double>(length)),
                            std::sqrt(eps) * statistics.prescale);
    }
    if (means != nullptr && thread_group.thread_rank == 0) {
      means[row] = static_cast<T>((statistics.origin + statistics.offset) / statistics.prescale);
      invstds[row] = static_cast<T>(inverse * statistics.prescale);
    }

    // The mean is subtracted in two parts, since its rounding error could be a large part of the deviation.
    const V prescale = statistics.prescale, high = -statistics.origin, scale = inverse,
            low = -statistics.offset * inverse;
    const std::int64_t first = groups == 1 ? 0 : row % groups * (length / segment);
    if (segment == 1) {
      const T *const weights = weight != nullptr ? weight + first : nullptr, *const biases = bias != nullptr
                                                                                                 ? bias + first
                                                                                                 : nullptr;
      return lane::for_each_chunk<N>(
          length,
          [=](auto piece) {
            V value = lane::fma(lane::fma(piece.load(x), prescale, high), scale, low);
            if (weights != nullptr) value *= piece.load(weights);
            piece.store(y, biases != nullptr ? value + piece.load(biases) : value);
          },
          thread_group);
    }
    for (std::int64_t start = 0, channel = first; start < length; start += segment, ++channel) {
      const V channel_weight = weight != nullptr ? weight[channel] : T(1),
              channel_bias = bias != nullptr ? bias[channel] : T(0);
      const V slope = scale * channel_weight, shift = lane::fma(low, channel_weight, channel_bias);
      lane::for_each_chunk<N>(
          segment,
          [=](auto piece) {
            piece.store(y + start, lane::fma(lane::fma(piece.load(x + start), prescale, high), slope, shift));
          },
          thread_group);
    }
  }

 private:
  static constexpr double kMinSquares = sizeof(T) == 4 ? 1e-30 : 1e-290, kMaxSquares = sizeof(T) == 4 ? 1e36 : 1e300;

  /// The moments of the elements times `prescale`, a power of two. The mean is `origin + offset`, and `squares` is the
  /// sum of the squared deviations from it.
  struct Moments {
    T origin, prescale;
    double offset, squares;
  };

  /// Accumulates each block's deviations from its approximate mean in lanes of U, and merges the blocks in double.
  template <int N, class U, bool IsRescaled, class ThreadGroupType>
  TENSOR_HOST_DEVICE Moments compute_row_moments(const T* x, const ThreadGroupType& thread_group, T prescale) const {
    const auto reduce_sum = [&](auto lanes) { return thread_group.reduce_sum(lane::reduce_sum(lanes)); };
    using V = lane::Vec<U, N>;
    // With 4 float lanes, a smaller block limits the number of terms that each lane accumulates.
    constexpr std::int64_t kBlockSize = N == 4 && sizeof(U) == 4 ? 1024 : 4096;
    Moments total{0, prescale, 0, 0};
    for (std::int64_t start = 0; start < length; start += kBlockSize) {
      const std::int64_t count = length - start < kBlockSize ? length - start : kBlockSize;
      const double inverse_count = 1 / static_cast<double>(count);
      const auto load = [block = x + start, prescale](auto piece) {
        const auto elements = lane::convert<U>(piece.load(block));
        return IsRescaled ? elements * prescale : elements;
      };
      const T approximate_mean = subtract_mean
                                     ? static_cast<T>(reduce_sum(lane::sum_chunks<V>(count, load, thread_group)) *
                                                      static_cast<U>(inverse_count))
                                     : T(0);
      V sum = 0;
      const V squares = lane::sum_chunks<V>(
          count,
          [&](auto piece) {
            const V deviation = piece.count == N
                                    ? load(piece) - approximate_mean
                                    : lane::select_first_lanes(load(piece) - approximate_mean, piece.count, 0);
            sum += deviation;
            return deviation * deviation;
          },
          thread_group);
      const double mean_correction = subtract_mean ? static_cast<double>(reduce_sum(sum)) * inverse_count : 0;
      const double block_squares =
          static_cast<double>(reduce_sum(squares)) - mean_correction * mean_correction * static_cast<double>(count);
      total.squares += block_squares < 0 ? 0 : block_squares;
      if (start == 0) {
        total.origin = approximate_mean, total.offset = mean_correction;
      } else {
        const double mean_difference = (static_cast<double>(approximate_mean) - static_cast<double>(total.origin)) +
                                       (mean_correction - total.offset);
        const double block_fraction = static_cast<double>(count) / static_cast<double>(start + count);
        total.offset += mean_difference * block_fraction,
            total.squares += mean_difference * mean_difference * block_fraction * static_cast<double>(start);
      }
    }
    return total;
  }

  /// Recomputes the moments in double, with a prescale that avoids the overflow or underflow in `unscaled`.
  template <class ThreadGroupType>
  TENSOR_LANE_COLD Moments compute_rescaled_moments(const T* x, ThreadGroupType thread_group, Moments unscaled) const {
    constexpr T kFactor = static_cast<T>(sizeof(T) == 4 ? 0x1p32 : 0x1p600);
    // A tiny sum of squares with an origin of magnitude >= 1 implies a constant row, which needs no scaling.
    const T upscale = unscaled.origin > -1 && unscaled.origin < 1 ? kFactor : 1;
    return compute_row_moments<1, double, true>(x, thread_group,
                                                unscaled.squares < kMaxSquares ? upscale : 1 / kFactor);
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
