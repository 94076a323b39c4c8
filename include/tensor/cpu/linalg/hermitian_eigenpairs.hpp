// Eigenvalues and eigenvectors of a Hermitian matrix, by implicit QR iteration on a real tridiagonal one. Eigen's
// iteration is not used, since its bulge underflows on badly scaled matrices, and it then fails to converge.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tensor/cpu/linalg/givens.hpp"
#include "tensor/cpu/linalg/householder.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

// A Hermitian solver's `compute` overwrites `a`, which is contiguous, finite and scaled into range, and reads its lower
// triangle. `vectors` is empty if they are not requested. It returns whether the iteration converged.

template <class T>
class HermitianSolver {
  using Real = RealOf<T>;

 public:
  bool compute(PitchedMap<T> a, Real* values, PitchedMap<T> vectors) {
    const std::int64_t size = a.rows(), count = size - 1;
    tau_.resize(count), diagonal_.resize(size), subdiagonal_.setZero(size);
    Eigen::internal::tridiagonalization_inplace(a, tau_);
    for (std::int64_t i = 0; i < size; ++i) {
      diagonal_[i] = std::real(a(i, i));
      if (i < count) subdiagonal_[i] = std::real(a(i + 1, i)), tau_[i] = Eigen::numext::conj(tau_[i]);
    }
    if (vectors.size() != 0) {
      vectors.setIdentity();
      householder_.apply_sequence(get_block(a, 1, 0, count, count), tau_.data(), get_block(vectors, 1, 1, count, count),
                                  false, true);
    }
    // The rotations are real, so they treat both parts of a complex element alike.
    PitchedMap<Real> parts = get_matrix(reinterpret_cast<Real*>(vectors.data()), 0,
                                        vectors.rows() * (kIsComplex<T> ? 2 : 1), vectors.cols());
    if (!diagonalize(parts)) return false;
    for (std::int64_t i = 0; i < size; ++i) {
      const std::int64_t smallest = std::min_element(&diagonal_[i], diagonal_.data() + size) - diagonal_.data();
      values[i] = static_cast<Real>(diagonal_[smallest]), diagonal_[smallest] = diagonal_[i];
      if (smallest != i && vectors.size() != 0) vectors.col(i).swap(vectors.col(smallest));
    }
    return true;
  }

 private:
  bool diagonalize(PitchedMap<Real>& vectors) {
    const std::int64_t size = diagonal_.size();
    // Elements above this threshold keep the bulge from underflowing.
    const double threshold =
        0x1p-300 * std::max(find_max_magnitude(diagonal_.data(), size), find_max_magnitude(subdiagonal_.data(), size));
    const auto is_negligible = [&](std::int64_t i) {
      constexpr double kSquaredTolerance = kEpsilon<Real> * kEpsilon<Real>;
      return subdiagonal_[i] * subdiagonal_[i] <=
             kSquaredTolerance * std::abs(diagonal_[i] * diagonal_[i + 1]) + threshold * threshold;
    };
    std::int64_t remaining_sweeps = 30 * size, step = 1, previous_first = size;
    for (std::int64_t last = size - 1; last > 0;) {
      std::int64_t first = last;
      while (first > 0 && !is_negligible(first - 1)) --first;
      if (first > 0) subdiagonal_[first - 1] = 0;
      if (first == last) {
        --last;
        continue;
      }
      // The sweeps of a block and of its sub-blocks run towards its smaller end.
      if (last < previous_first) step = std::abs(diagonal_[first]) >= std::abs(diagonal_[last]) ? 1 : -1;
      previous_first = first;
      if (--remaining_sweeps < 0) return false;
      sweep(step > 0 ? first : last, step, last - first, vectors);
    }
    return true;
  }

  /// Chases a bulge from index `origin` through `count` rotations in the direction `step`, with Wilkinson's shift.
  void sweep(std::int64_t origin, std::int64_t step, std::int64_t count, PitchedMap<Real>& vectors) {
    double *const d = &diagonal_[origin], *const e = &subdiagonal_[origin - (step < 0)];
    const double corner = d[count * step], coupling = e[(count - 1) * step];
    const double half_gap = (d[(count - 1) * step] - corner) / 2;
    const double radius = std::copysign(std::sqrt(half_gap * half_gap + coupling * coupling), half_gap);
    double leading = d[0] - (corner - coupling * (coupling / (half_gap + radius))), bulge = e[0];
    for (std::int64_t i = 0; i != count * step; i += step) {
      const GivensRotation rotation(leading, bulge);
      if (i != 0) e[i - step] = rotation.radius;
      double below = e[i];
      rotation.apply(d[i], below), rotation.apply(e[i], d[i + step]);
      rotation.apply(d[i], e[i]), rotation.apply(below, d[i + step]);
      leading = e[i];
      if (i + step != count * step) bulge = rotation.sine * e[i + step], e[i + step] *= rotation.cosine;
      rotation.apply_to_columns(vectors, origin + i, origin + i + step);
    }
  }

  Householder<T> householder_;
  EigenVector<T> tau_;
  EigenVector<std::common_type_t<Real, double>> diagonal_, subdiagonal_;
};

/// Real 3×3 matrices come in large batches, and a fixed size halves their time.
template <class Real>
struct HermitianSolver3x3 {
  static bool compute(PitchedMap<Real> a, Real* values, PitchedMap<Real> vectors) {
    using Matrix = Eigen::Matrix<Real, 3, 3>;
    const int options = vectors.size() != 0 ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly;
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(Matrix(a.data()), options);
    if (solver.info() != Eigen::Success) return HermitianSolver<Real>().compute(a, values, vectors);
    std::copy_n(solver.eigenvalues().data(), 3, values);
    if (vectors.size() != 0) std::copy_n(solver.eigenvectors().data(), 9, vectors.data());
    return true;
  }
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
