// The SVD of a real upper bidiagonal matrix by divide and conquer. Eigen's BDCSVD is not used: in Eigen 5.0 it returns
// wrong values for some well-conditioned matrices, and non-orthogonal vectors for rank-deficient and graded ones.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "tensor/cpu/linalg/bidiagonal_qr.hpp"
#include "tensor/cpu/linalg/secular_equation.hpp"

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// A subproblem has square `u` and `v`. Its matrix is u.rows() × v.rows(): square, or with one more column, in which
/// case the last column of `v` becomes its null vector.
template <class Real>
class BidiagonalSvd {
  using Matrix = PitchedMap<Real>;
  using Array = typename SecularEquation<Real>::Array;

 public:
  /// Overwrites `diagonal` with the unsorted singular values, and `u` and `v` with the vectors, unless they have no
  /// rows. Returns whether the iteration converged.
  bool compute(double* diagonal, double* superdiagonal, std::int64_t size, Matrix u, Matrix v) {
    if (u.rows() == 0) return diagonalize_bidiagonal(diagonal, superdiagonal, size, u, v);
    u.setIdentity(), v.setIdentity();
    return solve_subproblem(diagonal, superdiagonal, u, v);
  }

 private:
  static constexpr std::int64_t kMaxLeafSize = 24;

  /// The rows in which a column of `u` and `v` can be nonzero: those of the first half, of the second, or both.
  enum class Support : std::uint8_t { Upper, Both, Lower };
  struct Column {
    std::int64_t index;
    double pole, weight;
    Support support;
  };

  bool solve_subproblem(double* diagonal, double* superdiagonal, Matrix u, Matrix v) {
    const std::int64_t size = u.rows(), middle = size / 2, next = middle + 1;
    if (size <= kMaxLeafSize) {
      if (v.rows() > size) eliminate_last_column(diagonal, superdiagonal, v);
      return diagonalize_bidiagonal(diagonal, superdiagonal, size, u, v);
    }
    if (!solve_subproblem(diagonal, superdiagonal, get_block(u, 0, 0, middle, middle),
                          get_block(v, 0, 0, next, next)) ||
        !solve_subproblem(diagonal + next, superdiagonal + next, get_block(u, next, next, size - next, size - next),
                          get_block(v, next, next, v.rows() - next, v.rows() - next)))
      return false;
    merge_halves(diagonal, superdiagonal[middle], u, v);
    return true;
  }

  static void eliminate_last_column(double* diagonal, double* superdiagonal, Matrix v) {
    const std::int64_t last = v.rows() - 1;
    double bulge = superdiagonal[last - 1];
    for (std::int64_t i = last - 1; i >= 0; --i) {
      const GivensRotation rotation(diagonal[i], bulge);
      diagonal[i] = rotation.radius;
      rotation.apply_to_columns(v, i, last);
      if (i > 0) bulge = -rotation.sine * superdiagonal[i - 1], superdiagonal[i - 1] *= rotation.cosine;
    }
  }

  /// In the bases of the two halves, the matrix is diagonal except for its middle row.
  void merge_halves(double* diagonal, double coupling, Matrix u, Matrix v) {
    const std::int64_t size = u.rows(), middle = size / 2;
    const double magnitude = std::max(find_max_magnitude(diagonal, size), std::abs(coupling));
    if (magnitude == 0) return;
    const double scale = 1 / std::max(magnitude, kSafeMinimum<double>);
    const std::vector<Column> columns = deflate_columns(diagonal, coupling, scale, u, v);
    const std::int64_t count = std::ssize(columns);
    Array poles(count), weights(count), left, right;
    for (std::int64_t i = 0; const Column& column : columns) poles[i] = column.pole, weights[i++] = column.weight;
    SecularEquation<Real> equation(std::move(poles), weights);

    // Grouping the columns by their support lets the products skip the zero blocks.
    std::vector<std::int64_t> order;
    std::int64_t group_ends[3];
    for (const Support support : {Support::Upper, Support::Both, Support::Lower}) {
      for (std::int64_t i = 0; i < count; ++i) {
        if (columns.data()[i].support == support) order.push_back(i);
      }
      group_ends[static_cast<int>(support)] = std::ssize(order);
    }
    Matrix left_vectors = allocate_matrix(left_, count, count), right_vectors = allocate_matrix(right_, count, count);
    for (std::int64_t j = 0; j < count; ++j) {
      diagonal[columns.data()[j].index] = equation.compute_triple(j, left, right) / scale;
      for (std::int64_t i = 0; const std::int64_t source : order)
        left_vectors(i, j) = static_cast<Real>(left[source]), right_vectors(i++, j) = static_cast<Real>(right[source]);
    }
    const auto update_basis = [&](Matrix basis, Matrix vectors) {
      const std::int64_t upper_rows = middle + 1, lower_rows = basis.rows() - upper_rows;
      Matrix gathered = allocate_matrix(gathered_, basis.rows(), count);
      Matrix product = allocate_matrix(product_, basis.rows(), count);
      for (std::int64_t j = 0; const std::int64_t source : order)
        gathered.col(j++) = basis.col(columns.data()[source].index);
      assign_product(get_block(product, 0, 0, upper_rows, count), get_block(gathered, 0, 0, upper_rows, group_ends[1]),
                     get_block(vectors, 0, 0, group_ends[1], count));
      assign_product(get_block(product, upper_rows, 0, lower_rows, count),
                     get_block(gathered, upper_rows, group_ends[0], lower_rows, count - group_ends[0]),
                     get_block(vectors, group_ends[0], 0, count - group_ends[0], count));
      for (std::int64_t j = 0; const Column& column : columns) basis.col(column.index) = product.col(j++);
    };
    update_basis(u, left_vectors);
    update_basis(v, right_vectors);
  }

  /// Returns the columns that enter the secular equation, in the order of their poles, multiplied by `scale`. The other
  /// columns are singular vectors already: their weight is negligible, or is rotated into a column with the same pole.
  static std::vector<Column> deflate_columns(const double* diagonal, double coupling, double scale, Matrix u,
                                             Matrix v) {
    constexpr double kTolerance = 2 * kEpsilon<Real>;
    const std::int64_t size = u.rows(), middle = size / 2;
    const auto get_weight = [&](std::int64_t j) {
      return j <= middle ? diagonal[middle] * scale * v(middle, j) : coupling * scale * v(middle + 1, j);
    };
    std::vector<Column> columns{{middle, 0, get_weight(middle), Support::Both}};
    for (std::int64_t j = 0; j < size; ++j) {
      if (j != middle && std::abs(get_weight(j)) > kTolerance)
        columns.push_back({j, diagonal[j] * scale, get_weight(j), j < middle ? Support::Upper : Support::Lower});
    }
    if (v.rows() > size) {
      const GivensRotation rotation(columns[0].weight, get_weight(size));
      rotation.apply_to_columns(v, middle, size);
      columns[0].weight = rotation.radius;
    }
    if (std::abs(columns[0].weight) < kTolerance) columns[0].weight = kTolerance;
    std::sort(columns.begin() + 1, columns.end(), [](const Column& a, const Column& b) { return a.pole < b.pole; });
    std::size_t count = 1;
    for (std::size_t i = 1; i < columns.size(); ++i) {
      Column column = columns[i];
      if (count > 1 && column.pole - columns[count - 1].pole <= kTolerance) {
        const Column& previous = columns[--count];
        const GivensRotation rotation(column.weight, previous.weight);
        rotation.apply_to_columns(u, column.index, previous.index);
        rotation.apply_to_columns(v, column.index, previous.index);
        column.weight = rotation.radius;
        if (column.support != previous.support) column.support = Support::Both;
      }
      columns[count++] = column;
    }
    columns.resize(count);
    if (count > 1) columns[1].pole = std::max(columns[1].pole, kTolerance / 2);
    return columns;
  }

  EigenVector<Real> left_, right_, gathered_, product_;
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
