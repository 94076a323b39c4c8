// The gamma and Dirichlet distributions.
#pragma once

#include <cstdint>
#include <limits>

#include "tensor/ops/random/sampling.hpp"
#include "tensor/ops/reduction/softmax.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Marsaglia and Tsang's method. For `alpha` < 1, it samples with `alpha + 1` and multiplies by U^(1 / alpha), where U
/// is uniform.
template <bool Logarithm>
struct GammaSampler {
  static constexpr Description description = Description{.name = "_standard_gamma", .arguments = {}, .cost = 200};
  using Parameter = double;
  using Sample = double;
  PhiloxState philox_state;
  double min_sample;

  template <class V, class IndexVector>
  TENSOR_LANE V apply(V alpha, IndexVector index) const {
    const auto is_small = alpha < 1;
    const V d = lane::select(is_small, alpha + 1, alpha) - 1.0 / 3, c = 1 / lane::sqrt(9 * d);
    V sample = 1;
    typename V::mask_type is_pending(true);
    for (std::uint64_t attempt = 1; lane::any(is_pending); ++attempt) {
      const auto block = philox_state.draw(index, attempt);
      const V x = sample_normal_pair(to_open_uniform<double>(block, 0), word_to_uniform(block, 2)).cos, t = c * x;
      // Tests log u < x²/2 + d (1 - v + log v) for v = (1 + t)³, with the canceling terms removed.
      const V root = lane::max_lanes(1 + t, 0x1p-300);
      const V bound = 3 * d * (lane::log1p(lane::max_lanes(t, 0x1p-53 - 1)) - t + t * t * (0.5 - t * (1.0 / 3)));
      const auto is_accepted = is_pending & (t > -1) & (lane::log(word_to_uniform(block, 3)) < bound);
      sample = lane::select(is_accepted, d * root * root * root, sample);
      is_pending = is_pending & !is_accepted;
    }
    V boost = 0;
    if (lane::any(is_small))
      boost = lane::select(
          is_small, lane::log(to_open_uniform<double>(philox_state.draw(index), 0)) / lane::max_lanes(alpha, 0x1p-1000),
          0);
    if constexpr (Logarithm)
      return lane::log(sample) + boost;
    else
      return lane::max_lanes(lane::any(is_small) ? sample * lane::exp(boost) : sample, min_sample);
  }

  /// Converts word `i` of `block` to a uniform sample in (0, 1).
  template <int N>
  TENSOR_LANE static lane::Vec<double, N> word_to_uniform(const lane::PhiloxBlock<N>& block, int i) {
    return (lane::convert<double>(lane::bit_cast<std::int64_t>(block.words[i] & 0xffffffffU)) + 0.5) * 0x1p-32;
  }
};

template <class X>
void check_concentrations(const X& alpha, std::string_view op_name) {
  static_assert(kIsFloating<ValueOf<X>>, "tensor: distribution parameters must have a floating-point dtype.");
  check_parameter((alpha >= 0) & isfinite(alpha), "every concentration must be finite and at least 0", op_name);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns gamma samples of scale 1, whose shape parameters are the elements of `input`. Each is at least the smallest
/// normal value of the dtype.
template <TensorLike X>
auto _standard_gamma(const X& input, const Generator& generator = default_generator()) {
  using T = detail::ValueOf<X>;
  detail::check_concentrations(input, "_standard_gamma");
  return detail::sample_per_element<T>(
      detail::GammaSampler<false>{detail::reserve_philox_state(generator), std::numeric_limits<T>::min()}, input);
}

/// Returns a Dirichlet sample for each row of concentrations along the last dimension. Every element is in (0, 1).
template <TensorLike X>
auto _sample_dirichlet(const X& input, const Generator& generator = default_generator()) {
  using Limits = std::numeric_limits<detail::ValueOf<X>>;
  detail::check_concentrations(input, "_sample_dirichlet");
  // Samples in log space, because for small concentrations all the gamma samples of a row can underflow.
  const Tensor proportions = softmax(
      detail::sample_per_element<double>(detail::GammaSampler<true>{detail::reserve_philox_state(generator), 0}, input),
      -1);
  return clone(to(clamp(proportions, double{Limits::min()}, 1 - double{Limits::epsilon()} / 2), input.dtype()));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
