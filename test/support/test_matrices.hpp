// Reference matrices in complex double, and seeded generators of numerically difficult matrix families.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

namespace support {

using Complex = std::complex<double>;

/// Row-major.
struct ReferenceMatrix {
  int rows, columns;
  std::vector<Complex> elements;

  ReferenceMatrix(int row_count, int column_count)
      : rows(row_count), columns(column_count), elements(static_cast<std::size_t>(row_count * column_count)) {}
  Complex& operator()(int i, int j) { return elements.data()[i * columns + j]; }
  const Complex& operator()(int i, int j) const { return elements.data()[i * columns + j]; }
};

template <class Function>
ReferenceMatrix make_matrix(int rows, int columns, Function get_element) {
  ReferenceMatrix result(rows, columns);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) result(i, j) = get_element(i, j);
  }
  return result;
}

inline ReferenceMatrix make_diagonal(int rows, int columns, const std::vector<Complex>& values) {
  return make_matrix(rows, columns, [&](int i, int j) { return i == j ? values.data()[i] : 0; });
}

inline ReferenceMatrix make_adjoint(const ReferenceMatrix& a) {
  return make_matrix(a.columns, a.rows, [&](int i, int j) { return std::conj(a(j, i)); });
}

inline ReferenceMatrix operator*(const ReferenceMatrix& a, const ReferenceMatrix& b) {
  ReferenceMatrix result(a.rows, b.columns);
  for (int i = 0; i < a.rows; ++i) {
    for (int k = 0; k < a.columns; ++k) {
      const double real = a(i, k).real(), imag = a(i, k).imag();
      if (real == 0 && imag == 0) continue;
      auto* const out = reinterpret_cast<double*>(&result(i, 0));
      const auto* const row = reinterpret_cast<const double*>(&b(k, 0));
      for (int j = 0; j < 2 * b.columns; j += 2)
        out[j] += real * row[j] - imag * row[j + 1], out[j + 1] += real * row[j + 1] + imag * row[j];
    }
  }
  return result;
}

inline ReferenceMatrix operator-(const ReferenceMatrix& a, const ReferenceMatrix& b) {
  return make_matrix(a.rows, a.columns, [&](int i, int j) { return a(i, j) - b(i, j); });
}

inline Complex scale_number(Complex x, int exponent) {
  return {std::ldexp(x.real(), exponent), std::ldexp(x.imag(), exponent)};
}

inline ReferenceMatrix scale_matrix(const ReferenceMatrix& a, int exponent) {
  return make_matrix(a.rows, a.columns, [&](int i, int j) { return scale_number(a(i, j), exponent); });
}

/// Returns the sum of the magnitudes of the real and imaginary parts in column `j`.
inline double sum_column(const ReferenceMatrix& a, int j) {
  double sum = 0;
  for (int i = 0; i < a.rows; ++i) sum += std::abs(a(i, j).real()) + std::abs(a(i, j).imag());
  return sum;
}

/// Returns the largest `sum_column`. NaN propagates.
inline double compute_one_norm(const ReferenceMatrix& a) {
  double norm = 0;
  for (int j = 0; j < a.columns && !std::isnan(norm); ++j) norm = std::max(sum_column(a, j), norm);
  return norm;
}

/// Returns the exponent that scales the 1-norm of `a` into [1, 2).
inline int find_normalizing_exponent(const ReferenceMatrix& a) {
  const double norm = compute_one_norm(a);
  return norm > 0 ? -std::ilogb(norm) : 0;
}

enum class Family : std::uint8_t {
  Random,
  Constant,
  LowRank,
  Modular,
  RepeatedColumns,
  Graded,
  GeometricSpectrum,
  ClusteredSpectrum,
  Triangular,
  PermutedTriangular,
  Bidiagonal,
  Defective,
  Permutation,
  Sparse,
  Kahan,
  GluedWilkinson,
  Companion,
};
inline constexpr int kFamilyCount = 17;

enum class Scaling : std::uint8_t { None, Large, Small, Rows, Columns, RowsAndColumns, Similarity };
inline constexpr int kScalingCount = 7;

/// The properties of the dtype that the matrices are generated for.
struct NumberFormat {
  bool is_complex;
  int digits, max_exponent;

  double get_epsilon() const { return std::ldexp(1, 1 - digits); }
};

class MatrixGenerator {
 public:
  MatrixGenerator(NumberFormat format, unsigned seed) : format_(format), engine_(seed) {}

  int draw_index(int bound) { return static_cast<int>(engine_() % static_cast<unsigned>(bound)); }

  ReferenceMatrix draw_dense(int rows, int columns) {
    return make_matrix(rows, columns, [&](int /*i*/, int /*j*/) { return draw_number(); });
  }

  /// Returns a product of 4 reflectors, whose determinant is 1.
  ReferenceMatrix draw_unitary(int size) {
    ReferenceMatrix q = make_matrix(size, size, [](int i, int j) { return i == j; });
    for (int k = 0; k < 4; ++k) {
      const ReferenceMatrix v = draw_dense(size, 1), adjoint = make_adjoint(v), projection = adjoint * q;
      const double tau = 2 / (adjoint * v)(0, 0).real();
      q = make_matrix(size, size, [&](int i, int j) { return q(i, j) - tau * v(i, 0) * projection(0, j); });
    }
    return q;
  }

  /// Returns a matrix with a 1-norm in [1, 2), or 0.
  ReferenceMatrix draw_matrix(Family family, int rows, int columns) {
    const ReferenceMatrix a = draw_unnormalized(family, rows, columns);
    return scale_matrix(a, find_normalizing_exponent(a));
  }

  /// Returns `count` exponents in [-`limit`, `limit`]: ascending, descending, random, or of only the two extremes.
  std::vector<int> draw_exponents(int count, int limit) {
    const int pattern = draw_index(4);
    std::vector<int> exponents;
    for (int i = 0; i < count; ++i)
      exponents.push_back(pattern == 3 ? (draw_index(2) * 2 - 1) * limit : draw_index(2 * limit + 1) - limit);
    if (pattern < 2) std::ranges::sort(exponents);
    if (pattern == 1) std::ranges::reverse(exponents);
    return exponents;
  }

  /// Scales `a` by powers of two, as far as the elements of its pseudoinverse stay finite.
  ReferenceMatrix apply_scaling(const ReferenceMatrix& a, Scaling scaling) {
    const int limit = format_.max_exponent - format_.digits - 12;
    if (scaling == Scaling::None) return a;
    if (scaling == Scaling::Large) return scale_matrix(a, format_.max_exponent - 12);
    if (scaling == Scaling::Small) return scale_matrix(a, -limit);
    const bool scales_both = scaling == Scaling::RowsAndColumns || scaling == Scaling::Similarity;
    const int count = std::max(a.rows, a.columns), range = (scales_both ? limit / 2 : limit) >> draw_index(4);
    const std::vector<int> left = draw_exponents(count, range);
    const std::vector<int> right = scaling == Scaling::Similarity ? left : draw_exponents(count, range);
    const ReferenceMatrix scaled = make_matrix(a.rows, a.columns, [&](int i, int j) {
      return scale_number(a(i, j), (scaling == Scaling::Columns ? 0 : left.data()[i]) -
                                       (scaling == Scaling::Rows ? 0 : right.data()[j]));
    });
    return scale_matrix(scaled, std::max(0, find_normalizing_exponent(scaled) - limit));
  }

 private:
  double draw_real() { return (static_cast<double>(engine_()) + 0.5) * 0x1p-31 - 1; }
  Complex draw_number() { return {draw_real(), format_.is_complex ? draw_real() : 0}; }

  std::vector<int> draw_permutation(int size) {
    std::vector<int> indices(static_cast<std::size_t>(size));
    std::iota(indices.begin(), indices.end(), 0);
    for (int i = size - 1; i > 0; --i) std::swap(indices.data()[i], indices.data()[draw_index(i + 1)]);
    return indices;
  }

  /// A square result is Hermitian if `is_similarity` and `a` is.
  ReferenceMatrix rotate_matrix(const ReferenceMatrix& a, bool is_similarity) {
    const ReferenceMatrix q = draw_unitary(a.rows);
    return q * a * make_adjoint(is_similarity && a.rows == a.columns ? q : draw_unitary(a.columns));
  }

  ReferenceMatrix draw_unnormalized(Family family, int rows, int columns) {
    const int size = std::max(rows, columns), rank = std::min(rows, columns), period = 2 + draw_index(4);
    const bool variant = draw_index(2) == 0;
    const double epsilon = format_.get_epsilon();
    const Complex unit = format_.is_complex && draw_index(2) == 0 ? Complex(0.6, 0.8) : 1;
    const ReferenceMatrix dense = draw_dense(rows, columns);
    const std::vector<int> permutation = draw_permutation(size);
    const int* const order = permutation.data();
    const auto get_element = [&](int i, int j) -> Complex {
      switch (family) {
        case Family::Constant: return unit;
        case Family::Modular: return unit * static_cast<double>(i * j % (period + 1));
        case Family::RepeatedColumns: return dense(i, j % (variant ? period : (columns + 1) / 2));
        case Family::Graded:
          return scale_number(period % 2 == 0 ? dense(i, j) : 1 + i * j % 3, variant ? -i - j : i + j - 2 * size);
        case Family::GeometricSpectrum: return i == j ? std::pow(epsilon, (variant ? 1.0 : 2.0) * i / rank) : 0;
        case Family::ClusteredSpectrum: return i == j ? 1 + (variant ? i % period : 0) + period * i * epsilon : 0;
        case Family::Triangular: return (variant ? i > j : i < j) ? 0 : period % 2 == 0 ? dense(i, j) : unit;
        case Family::PermutedTriangular: return order[i] < order[j] + variant ? 0 : dense(i, j);
        case Family::Bidiagonal: return i == j ? period - 2 : i - j == (variant ? 1 : -1) ? unit : 0;
        case Family::Defective: return i == j ? period - 2 : j == i + 1 && j % (3 * period) != 0 ? unit : 0;
        case Family::Permutation: return j == (variant ? order[i] : (i + 1) % size) ? unit : 0;
        case Family::Sparse: return draw_index(size) >= period - 1 ? 0 : variant ? dense(i, j) : unit;
        case Family::Kahan: return i > j ? 0 : std::pow(0.96, i) * (i == j ? 1 : -0.28);
        case Family::GluedWilkinson:
          if (i == j) return std::abs(i % 21 - 10);
          return std::abs(i - j) != 1 ? 0 : std::max(i, j) % 21 != 0 ? 1 : variant ? std::sqrt(epsilon) : epsilon;
        case Family::Companion: return i == 0 ? dense(i, j) * (variant ? epsilon : 1) : i == j + 1 ? 1 : 0;
        default: return dense(i, j);
      }
    };
    if (family == Family::LowRank) {
      const int inner = variant ? period : rank / 2;
      const ReferenceMatrix left = draw_dense(rows, inner);
      return left * draw_dense(inner, columns);
    }
    const ReferenceMatrix a = make_matrix(rows, columns, get_element);
    if (family == Family::GeometricSpectrum || family == Family::ClusteredSpectrum)
      return rotate_matrix(a, draw_index(2) == 0);
    return family == Family::Defective && variant ? rotate_matrix(a, true) : a;
  }

  NumberFormat format_;
  std::mt19937 engine_;
};

}  // namespace support
