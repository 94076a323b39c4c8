// An exact similarity transformation that makes the eigenvalues of a matrix less sensitive to rounding.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensor/cpu/linalg/scaling.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

template <class T>
class Balancing {
  using Real = RealOf<T>;

 public:
  /// Balances `a`, which is finite.
  void apply(PitchedMap<T> a) {
    isolate_eigenvalues(a);
    equalize_norms(a);
  }

  /// Transforms eigenvectors of the balanced matrix to those of the original.
  void restore_vectors(PitchedMap<T> vectors) const {
    for (std::int64_t j = 0; j < vectors.cols(); ++j) {
      for (std::int64_t i = first_; i < end_; ++i) vectors(i, j) *= factors_[i];
      for (auto pair = exchanges_.rbegin(); pair != exchanges_.rend(); ++pair)
        std::swap(vectors(pair->first, j), vectors(pair->second, j));
    }
  }

  /// Returns a bound on the factor by which `restore_vectors` increases relative errors.
  Real get_condition_number() const { return factors_.maxCoeff() / factors_.minCoeff(); }

 private:
  /// Permutes `a` to be upper triangular outside rows and columns [`first_`, `end_`). The diagonal elements outside
  /// that block are exact eigenvalues.
  void isolate_eigenvalues(PitchedMap<T> a) {
    first_ = 0, end_ = a.rows();
    exchanges_.clear();
    // The numbers of nonzero off-diagonal elements within the block.
    row_counts_.setZero(end_), column_counts_.setZero(end_);
    for (std::int64_t j = 0; j < end_; ++j) {
      for (std::int64_t i = 0; i < end_; ++i) {
        if (i != j && a(i, j) != T(0)) ++row_counts_[i], ++column_counts_[j];
      }
    }
    while (first_ < end_) {
      std::int64_t index = end_ - 1;
      while (index >= first_ && row_counts_[index] != 0) --index;
      const bool is_row = index >= first_;
      if (!is_row) index = std::find(&column_counts_[first_], column_counts_.data() + end_, 0) - column_counts_.data();
      if (index == end_) return;
      for (std::int64_t i = first_; i < end_; ++i)
        row_counts_[i] -= a(i, index) != T(0), column_counts_[i] -= a(index, i) != T(0);
      exchange_indices(a, index, is_row ? --end_ : first_++);
    }
  }

  void exchange_indices(PitchedMap<T> a, std::int64_t i, std::int64_t j) {
    if (i == j) return;
    for (std::int64_t k = 0; k < a.rows(); ++k) std::swap(a(k, i), a(k, j));
    for (std::int64_t k = 0; k < a.rows(); ++k) std::swap(a(i, k), a(j, k));
    std::swap(row_counts_[i], row_counts_[j]), std::swap(column_counts_[i], column_counts_[j]);
    exchanges_.emplace_back(i, j);
  }

  /// Multiplies each column of the block by a power of two, and divides its row by it, until their norms are similar.
  /// The norms include the diagonal element, which prevents scaling that cannot reduce the norm of the matrix.
  void equalize_norms(PitchedMap<T> a) {
    constexpr int kMaxFactorExponent = kMaxExponent<Real> * 3 / 4;
    const std::int64_t size = a.rows(), count = end_ - first_;
    factors_.setOnes(size), row_.resize(size);
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (std::int64_t i = first_; i < end_; ++i) {
        for (std::int64_t j = 0; j < size; ++j) row_[j] = a(i, j);
        const Real column_norm = compute_norm(&a(first_, i), count), row_norm = compute_norm(&row_[first_], count);
        if (column_norm == 0 || row_norm == 0 || !std::isfinite(column_norm + row_norm)) continue;
        const int exponent = (std::ilogb(row_norm) - std::ilogb(column_norm)) / 2;
        if (exponent == 0) continue;
        const int applied = std::ilogb(factors_[i]);
        const int min_exponent = -kMaxFactorExponent - std::min(applied, 0);
        const Real factor =
            std::ldexp(Real(1), std::clamp(exponent, min_exponent, kMaxFactorExponent - std::max(applied, 0)));
        if (!(column_norm * factor + row_norm / factor < Real(0.95) * (column_norm + row_norm))) continue;
        if (!std::isfinite(find_max_magnitude(&a(0, i), size) * factor +
                           find_max_magnitude(row_.data(), size) / factor))
          continue;
        for (std::int64_t k = 0; k < size; ++k) {
          if (k != i) a(k, i) *= factor, a(i, k) /= factor;
        }
        factors_[i] *= factor, has_changed = true;
      }
    }
  }

  std::int64_t first_ = 0, end_ = 0;
  std::vector<std::pair<std::int64_t, std::int64_t>> exchanges_;
  EigenVector<std::int64_t> row_counts_, column_counts_;
  EigenVector<Real> factors_;
  EigenVector<T> row_;
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
