// The Poisson distribution.
#pragma once

#include <cstdint>

#include "tensor/lane/special.hpp"
#include "tensor/ops/random/sampling.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

struct PoissonSampler {
  static constexpr Description description{.name = "poisson", .arguments = {}, .cost = 200};
  using Parameter = double;
  using Sample = double;
  PhiloxState philox_state;

  template <class V, class IndexVector>
  TENSOR_LANE V apply(V rate, IndexVector index) const {
    const auto is_small = rate < 10;
    V count = 0;
    if (lane::any(is_small)) count = sample_by_inversion(lane::select(is_small, rate, 0), index);
    if (lane::any(!is_small))
      count = lane::select(is_small, count, sample_by_rejection(lane::max_lanes(rate, 10), index, !is_small));
    return count;
  }

 private:
  /// Inverse transform sampling: subtracts successive probabilities from a uniform sample until it is negative.
  template <class V, class IndexVector>
  TENSOR_LANE V sample_by_inversion(V rate, IndexVector index) const {
    constexpr int kMaxIterations = 64;
    V probability = lane::exp(-rate),
      remainder = to_half_open_uniform<double>(philox_state.draw(index), 0) - probability, count = 0;
    for (int k = 1; k < kMaxIterations && lane::any(remainder >= 0); ++k) {
      count = lane::select(remainder >= 0, k, count);
      probability *= rate * (1.0 / k);
      remainder -= probability;
    }
    return count;
  }

  /// Hörmann's transformed rejection with a squeeze (1993), with his constants.
  template <class V, class IndexVector>
  TENSOR_LANE V sample_by_rejection(V rate, IndexVector index, typename V::mask_type is_pending) const {
    const V b = 0.931 + 2.53 * lane::sqrt(rate), a = 0.02483 * b - 0.059;
    const V height = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
    V count = 0;
    for (std::uint64_t attempt = 1; lane::any(is_pending); ++attempt) {
      const auto block = philox_state.draw(index, attempt);
      const V u = to_open_uniform<double>(block, 0) - 0.5, v = to_open_uniform<double>(block, 1),
              margin = 0.5 - lane::abs(u);
      const V k = lane::floor((2 * a / margin + b) * u + rate + 0.43);
      auto is_accepted = (margin >= 0.07) & (v <= squeeze);
      const auto needs_test = is_pending & !is_accepted & (k >= 0) & ((margin >= 0.013) | (v <= margin));
      if (lane::any(needs_test))
        is_accepted = is_accepted | (needs_test & (lane::log(v * height / (a / (margin * margin) + b)) <=
                                                   compute_log_probability(lane::select(needs_test, k, rate), rate)));
      count = lane::select(is_pending & is_accepted, k, count);
      is_pending = is_pending & !is_accepted;
    }
    return count;
  }

  /// Uses Stirling's series for (k + 4)!, rearranged to avoid cancellation for a large `rate`.
  template <class V>
  TENSOR_LANE static V compute_log_probability(V k, V rate) {
    const V n = k + 4, difference = n - rate, inverse = 1 / n, square = inverse * inverse;
    const V tail = inverse * (1.0 / 12 - square * (1.0 / 360 - square * (1.0 / 1260 - square * (1.0 / 1680))));
    const V shift_factor = ((k + 1) / rate) * ((k + 2) / rate) * ((k + 3) / rate) * (n / rate);
    return difference - n * lane::log1p(difference / rate) - tail +
           lane::log(shift_factor / lane::sqrt(n * 6.283185307179586));
  }
};

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns Poisson samples whose rates are the elements of `input`, in the dtype of `input`.
template <TensorLike X>
auto poisson(const X& input, const Generator& generator = default_generator()) {
  static_assert(detail::kIsFloating<detail::ValueOf<X>>, TENSOR_UNSUPPORTED_DTYPE(poisson));
  detail::check_parameter((input >= 0) & isfinite(input), "every rate must be finite and at least 0", "poisson");
  return detail::sample_per_element<detail::ValueOf<X>>(detail::PoissonSampler{detail::reserve_philox_state(generator)},
                                                        input);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
