// The SVD of a matrix with `weights` in its first row and `poles` on the rest of its diagonal. Its singular values are
// the roots of the secular equation 1 + Σ weights[j]² / (poles[j]² - σ²) = 0.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "tensor/cpu/linalg/eigen_matrices.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// Computes in double, to the accuracy that `Real` needs.
template <class Real>
class SecularEquation {
 public:
  using Array = Eigen::Array<std::common_type_t<Real, double>, Eigen::Dynamic, 1>;

  /// `poles` increase strictly from 0. No weight is negligible, and no input is much larger than 1.
  SecularEquation(Array poles, const Array& weights)
      : poles_(std::move(poles)), squared_weights_(weights.square()), size_(poles_.size()) {
    // The vectors use the weights for which the computed roots are exact (Gu and Eisenstat). That makes them
    // orthogonal even if roots are close.
    exact_weights_.setOnes(size_);
    for (std::int64_t i = 0; i < size_; ++i) {
      roots_.push_back(find_root(i));
      exact_weights_ *= shifted_poles_ - roots_.back().offset;
      if (i + 1 == size_) break;
      const auto lower = poles_.head(i + 1), upper = poles_.tail(size_ - i - 1);
      exact_weights_.head(i + 1) /= (lower - poles_[i + 1]) * (lower + poles_[i + 1]);
      exact_weights_.tail(size_ - i - 1) /= (upper - poles_[i]) * (upper + poles_[i]);
    }
    for (std::int64_t i = 0; i < size_; ++i)
      exact_weights_[i] = std::copysign(std::sqrt(std::abs(exact_weights_[i])), weights[i]);
  }

  /// Returns singular value `index`, and stores its unit vectors in `left` and `right`.
  double compute_triple(std::int64_t index, Array& left, Array& right) {
    const Root root = roots_[static_cast<std::size_t>(index)];
    shift_poles(root.origin);
    right = exact_weights_ / (shifted_poles_ - root.offset);
    left = poles_ * right;
    left[0] = -1;
    left *= 1 / std::sqrt(left.square().sum());
    right *= 1 / std::sqrt(right.square().sum());
    return std::sqrt(root.origin * root.origin + root.offset);
  }

 private:
  /// σ² = origin² + offset. `origin` is the nearest pole, so that each pole² - σ² has a small relative error.
  struct Root {
    double origin, offset;
  };
  /// The sum of some terms of the equation, and its derivative with respect to σ².
  struct PartialSum {
    double value, derivative;
  };

  void shift_poles(double origin) { shifted_poles_ = (poles_ - origin) * (poles_ + origin); }

  PartialSum sum_terms(std::int64_t first, std::int64_t count) const {
    const auto weights = squared_weights_.segment(first, count), reciprocals = reciprocals_.segment(first, count);
    return {(weights * reciprocals).sum(), (weights * reciprocals.square()).sum()};
  }

  /// Returns the root above pole `index`, and leaves `shifted_poles_` relative to its origin.
  Root find_root(std::int64_t index) {
    constexpr double kTolerance = std::max<double>(2 * kEpsilon<double>, kEpsilon<Real> / 1024);
    constexpr double kMinOffset = 1e-140;
    constexpr int kInterpolationCount = 8, kMaxIterationCount = 200;
    Root root{poles_[index], squared_weights_[0]};
    shift_poles(root.origin);
    if (size_ == 1) return root;
    const bool is_last = index + 1 == size_;
    const std::int64_t split = is_last ? index : index + 1;
    root.offset = is_last ? squared_weights_.sum() : shifted_poles_[split] / 2;
    double lower_bound = kMinOffset, upper_bound = root.offset;
    for (int iteration = 0; iteration < kMaxIterationCount; ++iteration) {
      reciprocals_ = (shifted_poles_ - root.offset).inverse();
      const PartialSum left = sum_terms(0, split), right = sum_terms(split, size_ - split);
      const double residual = 1 + left.value + right.value;
      if (std::abs(residual) <= kTolerance * (1 + std::abs(left.value) + std::abs(right.value))) break;
      if (iteration == 0 && !is_last && residual < 0) {
        root = {poles_[split], -root.offset};
        shift_poles(root.origin);
        upper_bound = -kMinOffset;
      }
      (residual < 0 ? lower_bound : upper_bound) = root.offset;
      double next = interpolate_root(root.offset, residual, left, right, split, is_last);
      if (std::abs(next - root.offset) <= kEpsilon<double> * std::abs(root.offset)) break;
      // Bisecting the logarithm in every other iteration bounds their number.
      if (!(next > lower_bound && next < upper_bound) || (iteration >= kInterpolationCount && iteration % 2 == 0))
        next = std::copysign(std::sqrt(lower_bound * upper_bound), upper_bound);
      if (!(next > lower_bound && next < upper_bound)) break;
      root.offset = next;
    }
    return root;
  }

  /// Returns the root of the rational function with poles `split` - 1 and `split` that matches the values and
  /// derivatives of both partial sums at `offset`. One of these shifted poles is 0.
  double interpolate_root(double offset, double residual, PartialSum left, PartialSum right, std::int64_t split,
                          bool is_last) const {
    const double left_pole = shifted_poles_[split - 1], right_pole = shifted_poles_[split];
    const double left_term = (left_pole - offset) * left.derivative,
                 right_term = (right_pole - offset) * right.derivative;
    const double left_weight = (left_pole - offset) * left_term, right_weight = (right_pole - offset) * right_term;
    // a x² - b x + c = 0
    const double a = residual - left_term - right_term, b = a * (left_pole + right_pole) + left_weight + right_weight,
                 c = left_weight * right_pole + right_weight * left_pole;
    const double radical = std::sqrt(std::abs(b * b - 4 * a * c)) * (is_last ? 1 : -1);
    return (b >= 0) == is_last ? (b + radical) / (2 * a) : 2 * c / (b - radical);
  }

  Array poles_, squared_weights_, exact_weights_, shifted_poles_, reciprocals_;
  std::vector<Root> roots_;
  std::int64_t size_;
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
