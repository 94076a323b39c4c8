// Real plane rotations.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensor/cpu/linalg/scaling.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// The plane rotation that maps (x, y) to (radius, 0). The squares of `x` and `y` must not overflow.
struct GivensRotation {
  double cosine = 1, sine = 0, radius;

  GivensRotation(double x, double y) : radius(x) {
    if (y == 0) return;
    double inverse_scale = 1;
    if (x * x + y * y < kSafeMinimum<double>) [[unlikely]]
      x *= 0x1p600, y *= 0x1p600, inverse_scale = 0x1p-600;
    const double norm = std::sqrt(x * x + y * y);
    cosine = x / norm, sine = y / norm, radius = norm * inverse_scale;
  }

  void apply(double& x, double& y) const {
    const double rotated = cosine * x + sine * y;
    y = cosine * y - sine * x, x = rotated;
  }

  /// `a` may have no rows.
  template <class Real>
  void apply_to_columns(PitchedMap<Real>& a, std::int64_t first, std::int64_t second) const {
    if (a.rows() != 0)
      rotate(&a(0, first), &a(0, second), a.rows(), static_cast<Real>(cosine), static_cast<Real>(sine));
  }

 private:
  template <class Real>
  static void rotate(Real* __restrict x, Real* __restrict y, std::int64_t count, Real c, Real s) {
    for (std::int64_t i = 0; i < count; ++i) {
      const Real rotated = c * x[i] + s * y[i];
      y[i] = c * y[i] - s * x[i], x[i] = rotated;
    }
  }
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
