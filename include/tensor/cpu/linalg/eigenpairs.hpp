// Eigenvalues and eigenvectors of a general matrix. Until they are returned, the eigenvectors are packed as in LAPACK:
// for a conjugate pair of a real matrix, two adjacent columns hold the real and imaginary parts of the first vector.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>

#include "tensor/cpu/linalg/back_substitution.hpp"
#include "tensor/cpu/linalg/balancing.hpp"
#include "tensor/cpu/linalg/schur.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// Returns the number of packed columns of the eigenvector of `eigenvalue`, which is not the second of a pair.
template <class T>
std::int64_t get_packed_width(std::complex<RealOf<T>> eigenvalue) {
  return !kIsComplex<T> && eigenvalue.imag() != 0 ? 2 : 1;
}

/// Eigenvectors through the Schur form.
template <class T>
class SchurEigenSolver {
  using Real = RealOf<T>;
  using Complex = std::complex<Real>;
  using Matrix = PitchedMap<T>;

 public:
  /// Overwrites `a`, which is finite and scaled into range. `vectors` are packed and not normalized, or empty if they
  /// are not requested. Returns whether the iteration converged.
  bool compute(Matrix a, Complex* values, Matrix vectors) {
    if (!factorize(a, values, vectors.size() != 0)) return false;
    if (vectors.size() == 0) return true;
    const std::int64_t size = a.rows();
    Matrix solutions = allocate_matrix(solutions_, size, size);
    solutions.setZero();
    for (std::int64_t j = 0, width = 0; j < size; j += width) {
      width = get_packed_width<T>(values[j]);
      solutions(j, j) = 1;
      if constexpr (!kIsComplex<T>) {
        if (width == 2) {
          const Complex gap = BlockEigenvalues<T>(a, j).gap;
          const Real magnitude = Eigen::numext::norm1(gap) + std::abs(a(j + 1, j));
          solutions(j, j) = gap.real() / magnitude, solutions(j, j + 1) = gap.imag() / magnitude;
          solutions(j + 1, j) = a(j + 1, j) / magnitude;
        }
      }
      solve_shifted(a, values[j], get_block(solutions, 0, j, j + width, width), j);
    }
    transform_solutions(solutions, vectors);
    return true;
  }

  /// Overwrites `a` with its Schur form, and keeps the Schur vectors if `has_vectors`.
  bool factorize(Matrix a, Complex* values, bool has_vectors) {
    const std::int64_t vector_size = has_vectors ? a.rows() : 0;
    tau_.resize(a.rows());
    return SchurIteration<T>(a, allocate_matrix(basis_, vector_size, vector_size))
        .run(householder_, tau_.data(), values);
  }

  /// Runs `ShiftedBackSubstitution::solve(end)` on the packed vector `x`.
  void solve_shifted(Matrix schur_form, Complex shift, Matrix x, std::int64_t end) {
    if constexpr (kIsComplex<T>) {
      ShiftedBackSubstitution<T, T>(schur_form, shift, x.data(), x.rows()).solve(end);
    } else if (x.cols() == 1) {
      ShiftedBackSubstitution<T, T>(schur_form, shift.real(), x.data(), x.rows()).solve(end);
    } else {
      unpacked_.resize(schur_form.rows());
      for (std::int64_t i = 0; i < x.rows(); ++i) unpacked_[i] = {x(i, 0), x(i, 1)};
      ShiftedBackSubstitution<T, Complex>(schur_form, shift, unpacked_.data(), x.rows()).solve(end);
      for (std::int64_t i = 0; i < x.rows(); ++i) x(i, 0) = unpacked_[i].real(), x(i, 1) = unpacked_[i].imag();
    }
  }

  /// Multiplies `solutions` by the Schur vectors.
  void transform_solutions(Matrix solutions, Matrix vectors) {
    assign_product(vectors, allocate_matrix(basis_, vectors.rows(), vectors.rows()), solutions);
  }

 private:
  Householder<T> householder_;
  EigenVector<T> tau_, basis_, solutions_;
  EigenVector<Complex> unpacked_;
};

/// Balances each matrix, and passes it to a `Solver` with the `compute` of `SchurEigenSolver`.
template <class T, class Solver>
class BalancedEigenSolver {
  using Real = RealOf<T>;
  using Complex = std::complex<Real>;
  using Matrix = PitchedMap<T>;

 public:
  /// `input` is finite and is not modified. `vectors` may be null. Returns whether the iteration converged.
  bool compute(Matrix input, Complex* values, Complex* vectors) {
    constexpr Real kMaxUncheckedConditionNumber = 4;
    const std::int64_t size = input.rows(), vector_size = vectors != nullptr ? size : 0;
    Matrix a = allocate_matrix(matrix_, size, size), packed = allocate_matrix(packed_, vector_size, vector_size);
    a = input;
    // Balancing needs finite norms of rows and columns.
    const Real input_scale = get_safe_scale<Real, kMaxExponent<Real> - 16>(find_max_magnitude(a.data(), a.size()));
    get_parts(a.data(), a.size()) *= input_scale;
    balancing_.apply(a);
    const Real balanced_scale = scale_into_range(a.data(), a.size());
    if (!solver_.compute(a, values, packed)) return false;
    if (vectors != nullptr) {
      balancing_.restore_vectors(packed);
      normalize_vectors(packed, values);
      if (balancing_.get_condition_number() > kMaxUncheckedConditionNumber) {
        a = input;
        const int exponent = std::ilogb(scale_into_range(a.data(), a.size())) - std::ilogb(input_scale);
        if (!refine_vectors(a, values, exponent - std::ilogb(balanced_scale), packed)) return false;
      }
      unpack_vectors(packed, values, vectors);
    }
    for (std::int64_t j = 0; j < size; ++j) values[j] = values[j] / balanced_scale / input_scale;
    return true;
  }

 private:
  static void normalize_vectors(Matrix packed, const Complex* values) {
    for (std::int64_t j = 0, width = 0; j < packed.cols(); j += width) {
      width = get_packed_width<T>(values[j]);
      const Real norm = compute_norm(&packed(0, j), width * packed.rows());
      if (norm > 0) get_parts(&packed(0, j), width * packed.rows()) /= norm;
    }
  }

  static Complex get_element(const Matrix& packed, std::int64_t row, std::int64_t column, std::int64_t width) {
    return width == 1 ? Complex(packed(row, column))
                      : Complex(std::real(packed(row, column)), std::real(packed(row, column + 1)));
  }

  /// As in LAPACK, the largest element of a complex vector becomes real.
  static void unpack_vectors(Matrix packed, const Complex* values, Complex* vectors) {
    const std::int64_t size = packed.rows();
    for (std::int64_t j = 0, width = 0; j < size; j += width) {
      width = get_packed_width<T>(values[j]);
      Complex* const vector = vectors + j * size;
      std::int64_t largest = 0;
      for (std::int64_t i = 0; i < size; ++i) {
        vector[i] = get_element(packed, i, j, width);
        if (Eigen::numext::abs2(vector[i]) > Eigen::numext::abs2(vector[largest])) largest = i;
      }
      if (!kIsComplex<T> && width == 1) continue;
      const Real magnitude = std::sqrt(Eigen::numext::abs2(vector[largest]));
      const Complex phase = std::conj(vector[largest]) / magnitude;
      for (std::int64_t i = 0; i < size; ++i) vector[i] = i == largest ? magnitude : multiply_finite(vector[i], phase);
      for (std::int64_t i = 0; width == 2 && i < size; ++i) vector[size + i] = std::conj(vector[i]);
    }
  }

  /// Undoing the balancing can amplify the errors of a vector until it is no eigenvector of `a`. Each vector with a
  /// large residual is replaced by inverse iteration on `a`, whose eigenvalues are `values` times 2^`exponent`.
  bool refine_vectors(Matrix a, const Complex* values, int exponent, Matrix packed) {
    constexpr int kMaxAttemptCount = 4;
    const std::int64_t size = a.rows();
    const Real tolerance = kEpsilon<Real> * static_cast<Real>(size + 4) * compute_norm(a.data(), a.size());
    const auto get_eigenvalue = [&](std::int64_t j) {
      return Complex(std::ldexp(values[j].real(), exponent), std::ldexp(values[j].imag(), exponent));
    };
    const Matrix products = allocate_matrix(products_, size, size);
    // `products` is `a` times `vectors`.
    const auto compute_residual = [&](const Matrix& vectors, std::int64_t j, std::int64_t width) {
      const Complex eigenvalue = get_eigenvalue(j);
      Real sum = 0;
      for (std::int64_t i = 0; i < size; ++i)
        sum += Eigen::numext::abs2(get_element(products, i, j, width) -
                                   multiply_finite(eigenvalue, get_element(vectors, i, j, width)));
      return std::sqrt(sum);
    };
    residuals_.setZero(size);
    assign_product(products, a, packed);
    for (std::int64_t j = 0; j < size; j += get_packed_width<T>(values[j]))
      residuals_[j] = compute_residual(packed, j, get_packed_width<T>(values[j]));
    if (residuals_.maxCoeff() <= tolerance) return true;

    SchurEigenSolver<T> solver;
    EigenVector<T> buffers[3];
    Matrix schur_form = allocate_matrix(buffers[0], size, size), solutions = allocate_matrix(buffers[1], size, size),
           candidates = allocate_matrix(buffers[2], size, size);
    schur_form = a;
    if (!solver.factorize(schur_form, EigenVector<Complex>(size).data(), true)) return false;
    std::uint32_t random_state = 1;
    for (int attempt = 0; attempt < kMaxAttemptCount && residuals_.maxCoeff() > tolerance; ++attempt) {
      solutions.setZero();
      for (std::int64_t j = 0; j < size; ++j) {
        if (residuals_[j] <= tolerance) continue;
        // Each right-hand side differs, so that a repeated eigenvalue gets independent vectors.
        for (std::int64_t i = 0; i < size; ++i)
          solutions(i, j) = static_cast<Real>(random_state = random_state * 1664525 + 1013904223) * Real(0x1p-31) - 1;
        solver.solve_shifted(schur_form, get_eigenvalue(j),
                             get_block(solutions, 0, j, size, get_packed_width<T>(values[j])), size);
      }
      solver.transform_solutions(solutions, candidates);
      normalize_vectors(candidates, values);
      assign_product(products, a, candidates);
      for (std::int64_t j = 0; j < size; ++j) {
        if (residuals_[j] <= tolerance) continue;
        const std::int64_t width = get_packed_width<T>(values[j]);
        const Real residual = compute_residual(candidates, j, width);
        if (residual < residuals_[j])
          residuals_[j] = residual, std::copy_n(&candidates(0, j), width * size, &packed(0, j));
      }
    }
    return true;
  }

  Solver solver_;
  Balancing<T> balancing_;
  EigenVector<T> matrix_, packed_, products_;
  EigenVector<Real> residuals_;
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
