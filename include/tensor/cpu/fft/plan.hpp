// The precomputed tables for FFTs of one length.
#pragma once

#include <bit>
#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

#include "tensor/cpu/fft/smooth.hpp"
#include "tensor/plan/fft.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A real transform of even length runs as a complex one of half the length ("paired"). A length with a large prime
/// factor becomes a convolution of smooth length, by Bluestein's algorithm. Each table is padded by one vector.
template <class Real>
struct FourierPlan {
  using Table = std::vector<std::complex<Real>>;
  static constexpr std::int64_t kElementSize = 2 * sizeof(Real), kCount = ComplexPack<Real>::kCount;

  /// The length of the complex transform.
  std::int64_t length;
  SmoothTransform<Real> smooth;
  /// Empty unless Bluestein's algorithm is used. `spectrum` is conjugated, as `multiply_by_twiddle` expects.
  Table chirp, spectrum;
  /// Empty unless the reals are paired. Element k is the root of unity at the angle 2πk / (2 length) + π/2.
  Table real_twiddles;

  static std::shared_ptr<const FourierPlan> find_or_create(std::int64_t length, bool is_paired,
                                                           bool prefers_four_step) {
    static constinit char kind = 0;
    const PlanCache::Key key{&kind, length, 2 * is_paired + prefers_four_step};
    if (auto cached = PlanCache::instance().find(key))
      return std::static_pointer_cast<const FourierPlan>(std::move(cached));
    const auto plan = std::make_shared<const FourierPlan>(length, is_paired, prefers_four_step);
    PlanCache::instance().add(
        key, plan,
        plan->smooth.get_table_bytes() +
            (plan->chirp.size() + plan->spectrum.size() + plan->real_twiddles.size()) * kElementSize);
    return plan;
  }

  __attribute__((noinline)) FourierPlan(std::int64_t count, bool is_paired, bool prefers_four_step)
      : length(count), smooth(is_smooth(count) ? count : choose_padded_length(count), prefers_four_step) {
    if (smooth.length() != length) prepare_convolution();
    if (!is_paired) return;
    const RootsOfUnity roots(4 * length);
    real_twiddles.resize(static_cast<std::size_t>(length + 1 + kCount));
    for (std::int64_t k = 0; k <= length; ++k) real_twiddles.data()[k] = roots.at<Real>(2 * k + length);
  }

 private:
  static std::int64_t choose_padded_length(std::int64_t count) {
    std::int64_t min_length = INT64_MAX;
    for (const std::int64_t odd : {1, 3, 5, 9}) {
      const auto power_of_two = std::bit_ceil(static_cast<std::uint64_t>(max_int64(ceil_div(2 * count - 1, odd), 32)));
      min_length = min_int64(min_length, odd * static_cast<std::int64_t>(power_of_two));
    }
    return min_length;
  }

  void prepare_convolution() {
    const std::int64_t padded = smooth.length(), width = smooth.is_four_step() ? 1 : kCount;
    const RootsOfUnity roots(2 * length);
    chirp.resize(static_cast<std::size_t>(length + kCount));
    Table kernel(static_cast<std::size_t>(padded * width));
    for (std::int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length))
      kernel.data()[k * width] = kernel.data()[(padded - k) % padded * width] = chirp.data()[k] =
          roots.at<Real>(square);
    const Strip strip{reinterpret_cast<std::byte*>(kernel.data()), width * kElementSize};
    Scratch workspace(smooth.get_workspace_bytes(strip.pitch));
    smooth.run(strip, strip, strip.pitch, false, 1, workspace.data(), 1);
    spectrum.resize(static_cast<std::size_t>(padded + kCount));
    for (std::int64_t k = 0; k < padded; ++k)
      spectrum.data()[k] = std::conj(kernel.data()[k * width]) / static_cast<Real>(padded);
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
