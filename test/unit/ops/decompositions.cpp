// A seeded property test of the decompositions on difficult matrices. As in LAPACK's tests, an error is measured in
// units of size * epsilon * norm. The families and scalings rotate over the sizes and dtypes; the environment variable
// TENSOR_DECOMPOSITION_ROUNDS repeats that with other seeds and offsets; 17 rounds cover every family at every size.
#include <cstdlib>
#include <limits>
#include <string>
#include <tensor/linalg.hpp>

#include "support/test_matrices.hpp"

#include <catch2/catch_test_macros.hpp>

using namespace tensor;
using namespace support;

namespace {

constexpr double kThreshold = 30;

using Results = std::vector<ReferenceMatrix>;
enum class Op : std::uint8_t { Round, Qr, Svd, Eigh, Eig, Lstsq, Pinv, Det, Exp };

/// A vector becomes one row.
template <class T>
ReferenceMatrix to_reference_matrix(const Tensor<T>& x) {
  const std::int64_t rank = x.dim(), row_stride = rank == 2 ? x.stride(0) : 0, stride = rank > 0 ? x.stride(-1) : 0;
  const T* const data = x.data_ptr();
  return make_matrix(rank == 2 ? static_cast<int>(x.size(0)) : 1, rank > 0 ? static_cast<int>(x.size(-1)) : 1,
                     [&](int i, int j) {
                       const T value = data[i * row_stride + j * stride];
                       return Complex(static_cast<double>(std::real(value)), static_cast<double>(std::imag(value)));
                     });
}

template <class T>
Tensor<T> to_tensor(const ReferenceMatrix& a) {
  Tensor<T> x = empty({a.rows, a.columns}, Dtype<T>());
  std::ranges::transform(a.elements, x.data_ptr(), [](Complex value) {
    if constexpr (detail::kIsComplex<T>)
      return T(value);
    else
      return static_cast<T>(value.real());
  });
  return x;
}

/// The only code that is compiled for each dtype. `b` is the right-hand side of `Op::Lstsq`.
template <class T>
Results run_op(Op op, const ReferenceMatrix& matrix, const ReferenceMatrix& b, bool is_full) {
  const Tensor<T> a = to_tensor<T>(matrix);
  if (op == Op::Qr) {
    const auto [q, r] = linalg::qr(a, is_full ? QrMode::Complete : QrMode::Reduced);
    return {to_reference_matrix(q), to_reference_matrix(r)};
  }
  if (op == Op::Svd) {
    const auto [u, s, vh] = linalg::svd(a, is_full);
    return {to_reference_matrix(u), to_reference_matrix(s), to_reference_matrix(vh),
            to_reference_matrix(linalg::svdvals(a))};
  }
  if (op == Op::Eigh) {
    const auto [values, vectors] = linalg::eigh(a);
    return {to_reference_matrix(values), to_reference_matrix(vectors), to_reference_matrix(linalg::eigvalsh(a))};
  }
  if (op == Op::Eig) {
    const auto [values, vectors] = linalg::eig(a);
    return {to_reference_matrix(values), to_reference_matrix(vectors), to_reference_matrix(linalg::eigvals(a))};
  }
  if (op == Op::Lstsq) return {to_reference_matrix(linalg::lstsq(a, to_tensor<T>(b)).solution)};
  if (op == Op::Pinv) return {to_reference_matrix(linalg::pinv(a))};
  if (op == Op::Det) return {to_reference_matrix(linalg::det(a))};
  return {to_reference_matrix(op == Op::Exp ? linalg::matrix_exp(a) : a)};
}

struct DtypeUnderTest {
  const char* name;
  NumberFormat format;
  Results (*run)(Op, const ReferenceMatrix&, const ReferenceMatrix&, bool);
};

template <class T>
DtypeUnderTest describe_dtype(const char* name) {
  using Limits = std::numeric_limits<detail::RealOf<T>>;
  return {name, {detail::kIsComplex<T>, Limits::digits, Limits::max_exponent}, run_op<T>};
}

/// Checks the ops on one matrix. Residuals are computed after scaling it to a norm near 1.
class PropertyChecker {
 public:
  PropertyChecker(const DtypeUnderTest& dtype, MatrixGenerator& generator, const ReferenceMatrix& matrix)
      : dtype_(dtype),
        generator_(generator),
        input_(round_matrix(matrix)),
        exponent_(find_normalizing_exponent(input_)),
        a_(scale_matrix(input_, exponent_)),
        unit_(std::max(a_.rows, a_.columns) * dtype.format.get_epsilon()),
        tolerance_(kThreshold * unit_) {}

  void check_qr() const {
    const Results results = run(Op::Qr);
    const ReferenceMatrix &q = results[0], &r = results[1];
    CHECK(measure_orthogonality(q) < tolerance_);
    // Each column has a small error relative to its own norm, down to the subnormal numbers.
    const ReferenceMatrix residual = q * r - input_;
    const double min_normal = std::ldexp(4, -dtype_.format.max_exponent);
    int inaccurate_column_count = 0;
    for (int j = 0; j < a_.columns; ++j)
      inaccurate_column_count +=
          !(sum_column(residual, j) <= tolerance_ * sum_column(input_, j) + a_.rows * min_normal);
    CHECK(inaccurate_column_count == 0);
  }

  /// Returns the singular values of the normalized matrix.
  ReferenceMatrix check_svd() const {
    const Results results = run(Op::Svd);
    const ReferenceMatrix &u = results[0], &vh = results[2];
    ReferenceMatrix values = scale_matrix(results[1], exponent_);
    CHECK(measure_orthogonality(u) < tolerance_);
    CHECK(measure_orthogonality(make_adjoint(vh)) < tolerance_);
    CHECK(compute_one_norm(u * (make_diagonal(u.columns, vh.rows, values.elements) * vh) - a_) < tolerance_);
    CHECK(compute_one_norm(scale_matrix(results[3], exponent_) - values) < tolerance_);
    CHECK((is_ascending(values.elements.rbegin(), values.elements.rend()) && values.elements.back().real() >= 0));
    return values;
  }

  void check_least_squares(const ReferenceMatrix& singular_values) const {
    const ReferenceMatrix inverse = scale_matrix(run(Op::Pinv)[0], -exponent_);
    const double inverse_norm = compute_one_norm(inverse);
    CHECK(compute_one_norm(a_ * inverse * a_ - a_) < tolerance_ * (1 + inverse_norm));

    // A consistent system has a small residual, and any other a residual orthogonal to the columns.
    const auto solve = [&](const ReferenceMatrix& b) {
      return dtype_.run(Op::Lstsq, input_, scale_matrix(b, -exponent_), false)[0];
    };
    const ReferenceMatrix consistent = a_ * generator_.draw_dense(a_.columns, 1), x = solve(consistent);
    CHECK(compute_one_norm(a_ * x - consistent) < tolerance_ * (a_.columns + compute_one_norm(x)));
    const ReferenceMatrix b = scale_matrix(generator_.draw_dense(a_.rows, 1 + generator_.draw_index(20)), -8),
                          y = solve(b);
    CHECK(compute_one_norm(make_adjoint(a_) * (a_ * y - b)) <
          tolerance_ * a_.columns * (compute_one_norm(b) + compute_one_norm(y)));

    // If the rank is unambiguous, both ops return the same minimum-norm solution.
    const double largest = singular_values(0, 0).real();
    if (std::ranges::all_of(singular_values.elements, [&](Complex value) {
          return value.real() >= largest / 30 || value.real() < largest * unit_ / 30;
        }))
      CHECK(compute_one_norm(inverse * b - y) <= 30 * tolerance_ * inverse_norm * compute_one_norm(b));
  }

  /// The matrix must be Hermitian.
  void check_eigh() const {
    const Results results = run(Op::Eigh);
    const ReferenceMatrix values = scale_matrix(results[0], exponent_);
    CHECK(measure_orthogonality(results[1]) < tolerance_);
    CHECK(measure_eigenpair_residual(values, results[1]) < tolerance_);
    CHECK(compute_one_norm(scale_matrix(results[2], exponent_) - values) < tolerance_);
    CHECK(is_ascending(values.elements.begin(), values.elements.end()));
  }

  void check_eig() const {
    const Results results = run(Op::Eig);
    const ReferenceMatrix& vectors = results[1];
    CHECK(measure_eigenpair_residual(scale_matrix(results[0], exponent_), vectors) < tolerance_);
    ReferenceMatrix squared_norm_errors(1, a_.rows);
    for (int j = 0; j < a_.rows; ++j) {
      squared_norm_errors(0, j) = -1;
      for (int i = 0; i < a_.rows; ++i) squared_norm_errors(0, j) += std::norm(vectors(i, j));
    }
    CHECK(compute_one_norm(squared_norm_errors) < tolerance_);
    // The traces of A and A² are well conditioned, even if the eigenvalues are not.
    for (const ReferenceMatrix& values : {scale_matrix(results[0], exponent_), scale_matrix(results[2], exponent_)}) {
      Complex trace_error = 0, square_trace_error = 0;
      for (int i = 0; i < a_.rows; ++i) {
        trace_error += values(0, i) - a_(i, i), square_trace_error += values(0, i) * values(0, i);
        for (int j = 0; j < a_.rows; ++j) square_trace_error -= a_(i, j) * a_(j, i);
      }
      CHECK(std::abs(trace_error) + std::abs(square_trace_error) < tolerance_ * a_.rows);
    }
  }

  /// Compares with the product of `singular_values`, after scaling rows or columns so that the result is near 1.
  void check_det(const ReferenceMatrix& singular_values) const {
    const double smallest = singular_values.elements.back().real();
    if (tolerance_ > smallest) return;
    double log2_expected = 0;
    for (const Complex value : singular_values.elements) log2_expected += std::log2(value.real());
    const int size = a_.rows;
    std::vector<int> exponents = generator_.draw_exponents(size, dtype_.format.max_exponent * 3 / 4);
    for (int i = 0; i < size; ++i) {
      if (i >= size / 2) exponents.data()[i] = 2 * i + 1 == size ? 0 : -exponents.data()[size - 1 - i];
    }
    for (int i = 0; i < size; ++i) {
      const int correction = static_cast<int>(-log2_expected) / (size - i);
      exponents.data()[i] += correction, log2_expected += correction;
    }
    const bool scales_rows = generator_.draw_index(2) == 0;
    const ReferenceMatrix scaled = make_matrix(
        size, size, [&](int i, int j) { return scale_number(a_(i, j), exponents.data()[scales_rows ? i : j]); });
    const Complex actual = dtype_.run(Op::Det, scaled, scaled, false)[0](0, 0);
    CAPTURE(scales_rows);
    CHECK(std::abs(std::log2(std::abs(actual)) - log2_expected) < tolerance_ / smallest);
  }

  /// exp(D A D⁻¹) = D exp(A) D⁻¹, and Taylor's series gives the product of exp(A) and a vector.
  void check_matrix_exp() const {
    const int size = a_.rows, limit = (dtype_.format.max_exponent * 3 / 8) >> (3 * generator_.draw_index(4));
    const std::vector<int> exponents = generator_.draw_exponents(size, limit);
    const auto transform = [&](const ReferenceMatrix& x, int sign) {
      return make_matrix(size, size, [&](int i, int j) {
        return scale_number(x(i, j), sign * (exponents.data()[i] - exponents.data()[j]));
      });
    };
    const ReferenceMatrix scaled = transform(a_, 1),
                          actual = transform(dtype_.run(Op::Exp, scaled, scaled, false)[0], -1);
    const ReferenceMatrix vector = generator_.draw_dense(size, 1);
    ReferenceMatrix expected = vector;
    for (int k = 30; k > 0; --k) {
      const ReferenceMatrix product = a_ * expected;
      expected = make_matrix(size, 1, [&](int i, int j) { return vector(i, j) + product(i, j) / (1.0 * k); });
    }
    CAPTURE(limit);
    CHECK(compute_one_norm(actual * vector - expected) <
          tolerance_ * compute_one_norm(actual) * compute_one_norm(vector));
  }

 private:
  ReferenceMatrix round_matrix(const ReferenceMatrix& x) const { return dtype_.run(Op::Round, x, x, false)[0]; }
  Results run(Op op) const { return dtype_.run(op, input_, input_, generator_.draw_index(2) == 0); }

  template <class Iterator>
  static bool is_ascending(Iterator begin, Iterator end) {
    return std::is_sorted(begin, end, [](Complex x, Complex y) { return x.real() < y.real(); });
  }

  static double measure_orthogonality(const ReferenceMatrix& q) {
    ReferenceMatrix gram = make_adjoint(q) * q;
    for (int i = 0; i < gram.rows; ++i) gram(i, i) -= 1;
    return compute_one_norm(gram);
  }

  double measure_eigenpair_residual(const ReferenceMatrix& values, const ReferenceMatrix& vectors) const {
    const ReferenceMatrix scaled =
        make_matrix(a_.rows, a_.rows, [&](int i, int j) { return vectors(i, j) * values(0, j); });
    return compute_one_norm(a_ * vectors - scaled) / compute_one_norm(vectors);
  }

  const DtypeUnderTest& dtype_;
  MatrixGenerator& generator_;
  ReferenceMatrix input_;
  int exponent_;
  ReferenceMatrix a_;
  double unit_, tolerance_;
};

void check_family(const DtypeUnderTest& dtype, int family, int size, unsigned seed) {
  MatrixGenerator generator(dtype.format, seed);
  const int scaling = generator.draw_index(3) == 0 ? 0 : generator.draw_index(kScalingCount);
  const int shape = generator.draw_index(4), other_size = 1 + generator.draw_index(size < 40 ? 5 * size : size);
  const int rows = shape == 0 ? other_size : size, columns = shape == 1 ? other_size : size;
  CAPTURE(dtype.name, family, scaling, size, rows, columns, seed);
  const auto apply_scaling = [&](const ReferenceMatrix& a) {
    return generator.apply_scaling(a, static_cast<Scaling>(scaling));
  };

  const PropertyChecker general(dtype, generator,
                                apply_scaling(generator.draw_matrix(static_cast<Family>(family), rows, columns)));
  general.check_qr();
  general.check_least_squares(general.check_svd());

  const ReferenceMatrix unscaled = generator.draw_matrix(static_cast<Family>(family), size, size);
  const ReferenceMatrix a = apply_scaling(unscaled);
  PropertyChecker(dtype, generator, a).check_eig();
  PropertyChecker(dtype, generator, make_matrix(size, size, [&](int i, int j) { return a(i, j) + std::conj(a(j, i)); }))
      .check_eigh();
  const PropertyChecker square(dtype, generator, unscaled);
  square.check_det(square.check_svd());
  square.check_matrix_exp();
}

}  // namespace

TEST_CASE("decompositions are backward stable on difficult matrices") {
  const DtypeUnderTest dtypes[] = {describe_dtype<float>("float32"), describe_dtype<double>("float64"),
                                   describe_dtype<std::complex<float>>("complex64"),
                                   describe_dtype<std::complex<double>>("complex128")};
#ifdef __SANITIZE_ADDRESS__  // An unoptimized, sanitized build would exceed the timeout with every size.
  const std::vector<int> sizes{1, 2, 3, 5, 8, 17, 33, 51, 70};
#else
  std::vector<int> sizes(100);
  std::iota(sizes.begin(), sizes.end(), 1);
  sizes.insert(sizes.end(), {129, 160, 210});
#endif
  const char* const rounds = std::getenv("TENSOR_DECOMPOSITION_ROUNDS");
  unsigned seed = 0;
  for (int round = 0; round < (rounds != nullptr ? std::stoi(rounds) : 1); ++round) {
    for (int offset = round; const DtypeUnderTest& dtype : dtypes) {
      int family = offset += 4;
      for (const int size : sizes) {
        const int family_count = size <= 12 ? kFamilyCount : size <= 50 ? 4 : 1;
        for (int i = 0; i < family_count; ++i) check_family(dtype, family++ % kFamilyCount, size, ++seed);
      }
    }
  }
}
