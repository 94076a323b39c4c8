// Roots of unity, rounded once.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include "tensor/core/config.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Computes cos θ + i sin θ for θ = 2πk / n, as a long double product of entries from two tables of about √n roots.
class RootsOfUnity {
 public:
  explicit RootsOfUnity(std::int64_t n) : n_(n) {
    while (n >> 2 * bits_ > 0) ++bits_;
    const auto append_root = [n](std::vector<Wide>& table, std::int64_t k) {
      table.push_back(std::polar(
          1.0L, 2 * std::numbers::pi_v<long double> * static_cast<long double>(k) / static_cast<long double>(n)));
    };
    for (std::int64_t k = 0; k < std::int64_t{1} << bits_; ++k) append_root(fine_, k);
    for (std::int64_t k = 0; k < n; k += std::int64_t{1} << bits_) append_root(coarse_, k);
  }

  /// Requires 0 <= `k` < n.
  template <class Real>
  std::complex<Real> at(std::int64_t k) const {
    const Wide a = coarse_.data()[k >> bits_], b = fine_.data()[k & ((std::int64_t{1} << bits_) - 1)];
    const bool is_imaginary = 4 * k == n_ || 4 * k == 3 * n_;
    return {is_imaginary ? 0 : static_cast<Real>(a.real() * b.real() - a.imag() * b.imag()),
            2 * k == n_ ? 0 : static_cast<Real>(a.real() * b.imag() + a.imag() * b.real())};
  }

 private:
  using Wide = std::complex<long double>;
  std::int64_t n_;
  int bits_ = 0;
  std::vector<Wide> fine_, coarse_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
