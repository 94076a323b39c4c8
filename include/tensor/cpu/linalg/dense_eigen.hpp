// The definitions of cpu/linalg/dense.hpp. Only this file and the algorithms that it includes use Eigen.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "tensor/cpu/linalg/dense.hpp"
#include "tensor/cpu/linalg/eigen_scope.hpp"
#include "tensor/cpu/linalg/eigenpairs.hpp"
#include "tensor/cpu/linalg/hermitian_eigenpairs.hpp"
#include "tensor/cpu/linalg/least_squares.hpp"
#include "tensor/cpu/linalg/svd.hpp"
#ifdef TENSOR_LAPACK
#include "tensor/cpu/linalg/dense_lapack.hpp"
#endif

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

template <class T>
void fill_with_nan(T* first, std::int64_t i, std::int64_t count) {
  if (first != nullptr) std::fill_n(first + i * count, count, T(std::numeric_limits<RealOf<T>>::quiet_NaN()));
}

/// A template, so that only the translation units that call Eigen are registered in `eigen_builds`.
template <class T>
struct EigenBuild {
  static const char* get_instruction_sets() { return Eigen::SimdInstructionSetsInUse(); }
};

template <class T>
void Dense<T>::multiply(StridedMatrix<T> out, StridedMatrix<T> a, StridedMatrix<T> b, std::int64_t rows,
                        std::int64_t columns, std::int64_t depth, T alpha, bool accumulates) {
  const EigenScope<EigenBuild<T>> scope;
  const auto visit_transposed_map = [](StridedMatrix<T> x, std::int64_t height, std::int64_t width,
                                       const auto& visitor) {
    if (x.column_stride == 1) return visitor(PitchedMap<T>(x.data, width, height, Eigen::OuterStride<>(x.row_stride)));
    visitor(PitchedMap<T, Eigen::RowMajor>(x.data, width, height, Eigen::OuterStride<>(x.column_stride)));
  };
  PitchedMap<T> result(out.data, columns, rows, Eigen::OuterStride<>(out.row_stride));
  if (!accumulates) result.setZero();
  visit_transposed_map(a, rows, depth, [&](const auto& left) {
    visit_transposed_map(b, depth, columns, [&](const auto& right) { result.noalias() += alpha * right * left; });
  });
}

template <class T>
void Dense<T>::factor_lu(T* a, std::int64_t pitch, std::int64_t rows, std::int64_t columns, std::int32_t* pivots) {
  const EigenScope<EigenBuild<T>> scope;
  // Eigen's public class accepts only square matrices.
  int swap_count = 0;
  Eigen::internal::partial_lu_impl<T, Eigen::ColMajor, int>::blocked_lu(rows, columns, a, pitch, pivots, swap_count);
}

template <class T>
bool Dense<T>::factor_cholesky(T* a, std::int64_t pitch, std::int64_t size) {
  const EigenScope<EigenBuild<T>> scope;
  PitchedMap<T> matrix(a, size, size, Eigen::OuterStride<>(pitch));
  // Eigen's public class would first compute the matrix's norm in an extra pass.
  return Eigen::internal::llt_inplace<T, Eigen::Lower>::blocked(matrix) < 0;
}

template <class T>
void Dense<T>::solve_triangle(const T* a, T* b, std::int64_t pitch, std::int64_t size, std::int64_t rhs_count,
                              bool lower, bool unit) {
  const EigenScope<EigenBuild<T>> scope;
  const PitchedMap<T> matrix(const_cast<T*>(a), size, size, Eigen::OuterStride<>(pitch));
  const PitchedMap<T> rhs(b, size, rhs_count, Eigen::OuterStride<>(pitch));
  if (lower) return unit ? solve_in_place<Eigen::UnitLower>(matrix, rhs) : solve_in_place<Eigen::Lower>(matrix, rhs);
  unit ? solve_in_place<Eigen::UnitUpper>(matrix, rhs) : solve_in_place<Eigen::Upper>(matrix, rhs);
}

template <class T>
std::int64_t Dense<T>::decompose(const HouseholderJob<T>& job, std::int64_t begin, std::int64_t end) {
  using Real = RealOf<T>;
  const EigenScope<EigenBuild<T>> scope;
  const std::int64_t rank = std::min(job.rows, job.columns);
  Householder<T> householder;
  EigenVector<Real> scales(job.columns);
  for (std::int64_t i = begin; i < end; ++i) {
    PitchedMap<T> a = get_matrix(job.a, i, job.rows, job.columns);
    // Scaling a column scales only that column of R. No elements are squared, so only their sums need to be in range.
    for (std::int64_t j = 0; j < job.columns; ++j) {
      scales[j] = get_safe_scale<Real, kMaxExponent<Real> - 20>(find_max_magnitude(&a(0, j), job.rows));
      if (scales[j] != 1) get_parts(&a(0, j), job.rows) *= scales[j];
    }
    if (scales.hasNaN()) {
      fill_with_nan(job.a, i, a.size()), fill_with_nan(job.tau, i, rank);
      continue;
    }
    householder.factorize_qr(a, job.tau + i * rank);
    for (std::int64_t j = 0; j < job.columns; ++j) {
      if (scales[j] != 1) get_parts(&a(0, j), std::min(j + 1, job.rows)) /= scales[j];
    }
  }
  return kNoFailure;
}

template <class T>
std::int64_t Dense<T>::decompose(const ReflectionJob<T>& job, std::int64_t begin, std::int64_t end) {
  const EigenScope<EigenBuild<T>> scope;
  Householder<T> householder;
  for (std::int64_t i = begin; i < end; ++i)
    householder.apply_sequence(get_matrix(job.vectors, i, job.rows, job.columns), job.tau + i * job.columns,
                               get_matrix(job.b, i, job.rows, job.rhs_count), job.adjoint, job.is_identity);
  return kNoFailure;
}

template <class T, class Solver>
std::int64_t run_svd_solver(const SvdJob<T>& job, std::int64_t begin, std::int64_t end, Solver solver) {
  const std::int64_t rank = std::min(job.rows, job.columns);
  const std::int64_t u_rows = job.u != nullptr ? job.rows : 0, vh_columns = job.u != nullptr ? job.columns : 0;
  const std::int64_t u_columns = job.is_full ? u_rows : std::min(u_rows, rank);
  const std::int64_t vh_rows = job.is_full ? vh_columns : std::min(vh_columns, rank);
  EigenVector<T> buffer;
  PitchedMap<T> a = allocate_matrix(buffer, job.rows, job.columns);
  for (std::int64_t i = begin; i < end; ++i) {
    std::copy_n(job.a + i * a.size(), a.size(), a.data());
    const RealOf<T> scale = scale_into_range(a.data(), a.size());
    if (std::isnan(scale)) {
      fill_with_nan(job.values, i, rank), fill_with_nan(job.u, i, u_rows * u_columns),
          fill_with_nan(job.vh, i, vh_rows * vh_columns);
      continue;
    }
    if (!solver.compute(a, job.values + i * rank, get_matrix(job.u, i, u_rows, u_columns),
                        get_matrix(job.vh, i, vh_rows, vh_columns)))
      return i;
    if (scale != 1) get_parts(job.values + i * rank, rank) /= scale;
  }
  return kNoFailure;
}

template <class T>
std::int64_t Dense<T>::decompose(const SvdJob<T>& job, std::int64_t begin, std::int64_t end) {
#ifdef TENSOR_LAPACK
  if (should_use_lapack(job.rows, job.columns)) return run_svd_solver(job, begin, end, LapackSvdSolver<T>());
#endif
  const EigenScope<EigenBuild<T>> scope;
  if constexpr (!kIsComplex<T>) {
    if (job.rows == 2 && job.columns == 2) return run_svd_solver(job, begin, end, FixedSizeSvdSolver<T, 2>());
    if (job.rows == 3 && job.columns == 3) return run_svd_solver(job, begin, end, FixedSizeSvdSolver<T, 3>());
  }
  return run_svd_solver(job, begin, end, SvdSolver<T>());
}

template <class T, class Solver>
std::int64_t run_hermitian_solver(const HermitianEigenJob<T>& job, std::int64_t begin, std::int64_t end,
                                  Solver solver) {
  const std::int64_t size = job.rows, vector_size = job.vectors != nullptr ? size : 0;
  EigenVector<T> buffer;
  PitchedMap<T> a = allocate_matrix(buffer, size, size);
  for (std::int64_t i = begin; i < end; ++i) {
    const PitchedMap<T> input = get_matrix(job.a, i, size, size);
    for (std::int64_t column = 0; column < size; ++column) {
      for (std::int64_t row = 0; row < size; ++row)
        a(row, column) = row > column ? input(row, column) : T(row == column ? std::real(input(row, row)) : 0);
    }
    const RealOf<T> scale = scale_into_range(a.data(), a.size());
    if (std::isnan(scale)) {
      fill_with_nan(job.values, i, size), fill_with_nan(job.vectors, i, size * size);
      continue;
    }
    if (!solver.compute(a, job.values + i * size, get_matrix(job.vectors, i, vector_size, vector_size))) return i;
    if (scale != 1) get_parts(job.values + i * size, size) /= scale;
  }
  return kNoFailure;
}

template <class T>
std::int64_t Dense<T>::decompose(const HermitianEigenJob<T>& job, std::int64_t begin, std::int64_t end) {
#ifdef TENSOR_LAPACK
  if (should_use_lapack(job.rows, job.columns))
    return run_hermitian_solver(job, begin, end, LapackHermitianSolver<T>());
#endif
  const EigenScope<EigenBuild<T>> scope;
  if constexpr (!kIsComplex<T>) {
    if (job.rows == 3) return run_hermitian_solver(job, begin, end, HermitianSolver3x3<T>());
  }
  return run_hermitian_solver(job, begin, end, HermitianSolver<T>());
}

template <class Solver, class T>
std::int64_t run_eigen_solver(const EigenJob<T>& job, std::int64_t begin, std::int64_t end) {
  BalancedEigenSolver<T, Solver> solver;
  for (std::int64_t i = begin; i < end; ++i) {
    const PitchedMap<T> a = get_matrix(job.a, i, job.rows, job.rows);
    if (!std::isfinite(find_max_magnitude(a.data(), a.size())))
      fill_with_nan(job.values, i, job.rows), fill_with_nan(job.vectors, i, a.size());
    else if (!solver.compute(a, job.values + i * job.rows,
                             job.vectors != nullptr ? job.vectors + i * a.size() : nullptr))
      return i;
  }
  return kNoFailure;
}

template <class T>
std::int64_t Dense<T>::decompose(const EigenJob<T>& job, std::int64_t begin, std::int64_t end) {
#ifdef TENSOR_LAPACK
  if (should_use_lapack(job.rows, job.columns)) return run_eigen_solver<LapackEigenSolver<T>>(job, begin, end);
#endif
  const EigenScope<EigenBuild<T>> scope;
  return run_eigen_solver<SchurEigenSolver<T>>(job, begin, end);
}

template <class T>
std::int64_t Dense<T>::decompose(const LeastSquaresJob<T>& job, std::int64_t begin, std::int64_t end) {
  using Real = RealOf<T>;
  const EigenScope<EigenBuild<T>> scope;
  LeastSquaresSolver<T> solver(job.rows, job.columns);
  EigenVector<T> a_buffer, b_buffer;
  PitchedMap<T> a = allocate_matrix(a_buffer, job.rows, job.columns),
                b = allocate_matrix(b_buffer, job.rows, job.rhs_count);
  EigenVector<Real> b_scales(job.rhs_count);
  for (std::int64_t i = begin; i < end; ++i) {
    std::copy_n(job.a + i * a.size(), a.size(), a.data());
    const Real a_scale = scale_into_range(a.data(), a.size());
    if (std::isnan(a_scale)) {
      job.ranks[i] = 0, fill_with_nan(job.x, i, job.columns * job.rhs_count);
      continue;
    }
    job.ranks[i] = solver.factorize(a, job.rcond);
    if (job.rhs_count == 0) continue;
    std::copy_n(job.b + i * b.size(), b.size(), b.data());
    for (std::int64_t j = 0; j < job.rhs_count; ++j) b_scales[j] = scale_into_range(&b(0, j), job.rows);
    PitchedMap<T> x = get_matrix(job.x, i, job.columns, job.rhs_count);
    solver.solve(a, job.ranks[i], b, x);
    for (std::int64_t j = 0; j < job.rhs_count; ++j) {
      if (b_scales[j] == a_scale || std::isnan(b_scales[j])) continue;
      // The ratio of the scales may be out of range.
      const int exponent = std::ilogb(a_scale) - std::ilogb(b_scales[j]);
      for (Real& part : get_parts(&x(0, j), job.columns)) part = std::ldexp(part, exponent);
    }
  }
  return kNoFailure;
}

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
