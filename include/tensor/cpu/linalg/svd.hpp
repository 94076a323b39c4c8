// The SVD of a dense matrix, through a real bidiagonal one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tensor/cpu/linalg/bidiagonal_svd.hpp"
#include "tensor/cpu/linalg/householder.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

// An SVD solver's `compute` overwrites `a`, which is finite and scaled into range, and returns whether it converged.
// `u` and `vh` are thin, square, or empty if the vectors are not requested.

template <class T>
class SvdSolver {
  using Real = RealOf<T>;
  using Matrix = PitchedMap<T>;

 public:
  bool compute(Matrix a, Real* values, Matrix u, Matrix vh) {
    const Matrix v = allocate_matrix(right_vectors_, vh.cols(), vh.rows());
    if (a.rows() >= a.cols()) {
      if (!compute_tall(a, values, u, v)) return false;
    } else {
      Matrix adjoint = allocate_matrix(adjoint_, a.cols(), a.rows());
      adjoint = a.adjoint();
      if (!compute_tall(adjoint, values, v, u)) return false;
    }
    vh = v.adjoint();
    return true;
  }

 private:
  /// A matrix with many more rows than columns is first reduced to its R factor, which is faster to bidiagonalize.
  bool compute_tall(Matrix a, Real* values, Matrix u, Matrix v) {
    const std::int64_t size = a.cols(), vector_size = v.rows();
    u.setIdentity();
    if (size < 16 || a.rows() < 3 * size) return compute_by_bidiagonalization(a, values, u, v);
    qr_tau_.resize(size);
    householder_.factorize_qr(a, qr_tau_.data());
    Matrix r = allocate_matrix(triangle_, size, size);
    r.setZero();
    for (std::int64_t j = 0; j < size; ++j) std::copy_n(&a(0, j), j + 1, &r(0, j));
    if (!compute_by_bidiagonalization(r, values, get_block(u, 0, 0, vector_size, vector_size), v)) return false;
    if (vector_size != 0) householder_.apply_sequence(a, qr_tau_.data(), u, false);
    return true;
  }

  /// `u` starts as the identity.
  bool compute_by_bidiagonalization(Matrix a, Real* values, Matrix u, Matrix v) {
    const std::int64_t size = a.cols(), vector_size = v.rows();
    bidiagonalize(a);
    const PitchedMap<Real> left = allocate_matrix(left_, vector_size, vector_size);
    const PitchedMap<Real> right = allocate_matrix(right_, vector_size, vector_size);
    if (!bidiagonal_svd_.compute(diagonal_.data(), superdiagonal_.data(), size, left, right)) return false;
    order_.resize(static_cast<std::size_t>(size));
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.end(), [&](std::int64_t i, std::int64_t j) {
      return diagonal_[i] != diagonal_[j] ? diagonal_[i] > diagonal_[j] : i < j;
    });
    for (std::int64_t j = 0; j < size; ++j) {
      const std::int64_t source = order_.data()[j];
      values[j] = static_cast<Real>(diagonal_[source]);
      for (std::int64_t i = 0; i < vector_size; ++i) u(i, j) = left(i, source), v(i, j) = right(i, source);
    }
    if (vector_size == 0) return true;

    // Eigen stores each tau in place of the bidiagonal element, and the right reflectors as conjugated rows.
    tau_.resize(size);
    for (std::int64_t j = 0; j < size; ++j) tau_[j] = Eigen::numext::conj(a(j, j));
    householder_.apply_sequence(a, tau_.data(), u, false);
    Matrix reflectors = allocate_matrix(right_reflectors_, size - 1, size - 1);
    reflectors = get_block(a, 0, 1, size - 1, size - 1).adjoint();
    for (std::int64_t j = 0; j + 1 < size; ++j) tau_[j] = a(j, j + 1);
    householder_.apply_sequence(reflectors, tau_.data(), get_block(v, 1, 0, size - 1, size), false);
    return true;
  }

  void bidiagonalize(Matrix a) {
    constexpr std::int64_t kPanelWidth = 16, kMinBlockedSize = 48;
    const std::int64_t size = a.cols();
    PitchedMap<Real> bands = allocate_matrix(bands_, size, 2);
    bands(size - 1, 1) = 0;
    std::int64_t first = 0;
    for (; size - first >= kMinBlockedSize; first += kPanelWidth) {
      Matrix trailing = get_block(a, first, first, a.rows() - first, size - first);
      Matrix row_update = allocate_matrix(row_update_, trailing.rows(), kPanelWidth);
      Matrix column_update = allocate_matrix(column_update_, trailing.cols(), kPanelWidth);
      Eigen::internal::upperbidiagonalization_blocked_helper<Matrix>(trailing, &bands(first, 0), &bands(first, 1),
                                                                     kPanelWidth, row_update, column_update);
    }
    Matrix trailing = get_block(a, first, first, a.rows() - first, size - first);
    Eigen::internal::upperbidiagonalization_inplace_unblocked(trailing, &bands(first, 0), &bands(first, 1),
                                                              allocate_matrix(row_update_, a.rows(), 1).data());
    diagonal_ = bands.col(0).template cast<double>();
    superdiagonal_ = bands.col(1).template cast<double>();
  }

  Householder<T> householder_;
  BidiagonalSvd<Real> bidiagonal_svd_;
  EigenVector<T> adjoint_, triangle_, right_vectors_, right_reflectors_, qr_tau_, tau_, row_update_, column_update_;
  EigenVector<Real> bands_, left_, right_;
  EigenVector<std::common_type_t<Real, double>> diagonal_, superdiagonal_;
  std::vector<std::int64_t> order_;
};

/// For real 2×2 and 3×3 matrices, which come in large batches, Jacobi rotations on a fixed size are faster.
template <class Real, int Size>
struct FixedSizeSvdSolver {
  static bool compute(PitchedMap<Real> a, Real* values, PitchedMap<Real> u, PitchedMap<Real> vh) {
    using Matrix = Eigen::Matrix<Real, Size, Size>;
    const Eigen::JacobiSVD<Matrix, Eigen::ComputeFullU | Eigen::ComputeFullV> svd{Matrix(a.data())};
    if (svd.info() != Eigen::Success) return false;
    std::copy_n(svd.singularValues().data(), Size, values);
    if (u.size() == 0) return true;
    Eigen::Map<Matrix>(u.data()) = svd.matrixU();
    Eigen::Map<Matrix>(vh.data()) = svd.matrixV().transpose();
    return true;
  }
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
