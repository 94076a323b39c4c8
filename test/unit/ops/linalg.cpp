// Decompositions and linear systems, checked by their residuals.
#include <cmath>
#include <tensor/linalg.hpp>

#include "support/linalg.hpp"

#include <catch2/catch_template_test_macros.hpp>

using namespace tensor;
using namespace support;

namespace {

template <class X>
X conjugate_transpose(const X& x) {
  return conj(x.transpose(-2, -1));
}

template <class A, class B, class C>
double compute_residual(const A& a, const B& b, const C& product) {
  return compute_relative_error(product, compute_reference_matmul(to_reference(a), to_reference(b)));
}

template <class T>
double compute_orthonormality_error(const Tensor<T>& q) {
  Sizes sizes = q.sizes().vec();
  sizes[sizes.size() - 2] = sizes.back();
  return compute_residual(conjugate_transpose(q), q, eye(q.size(-1), q.dtype()).expand(sizes));
}

}  // namespace

TEMPLATE_TEST_CASE("square systems have small residuals for any size, strides and thread count", "", float,
                   std::complex<double>) {
  using T = TestType;
  Random random(1);
  for (const std::int64_t n : {1, 2, 3, 4, 5, 8, 11, 16, 17, 40, 97, 210}) {
    const std::int64_t count = n < 20 ? 37 : n < 100 ? 2 : 1, rhs_count = 1 + random.draw_below(n == 210 ? 300 : 40);
    CAPTURE(n, rhs_count);
    // Orthogonal, so that residuals are small for any seed, and pivots occur in any row.
    const Tensor a = random.draw_strided<T>({count, n, n}).copy_(linalg::qr(random.draw_strided<T>({count, n, n})).Q);
    const Tensor b = random.draw_strided<T>({count, n, rhs_count}), wide = conjugate_transpose(b);
    const double tolerance = 3 + static_cast<double>(n);
    CHECK(compute_residual(a, linalg::solve(a, b), b) < tolerance);
    CHECK(compute_residual(linalg::solve(a, wide, false), a, wide) < tolerance);
    CHECK(compute_residual(a[0], linalg::solve(a[0], b), b) < tolerance);
    CHECK(compute_relative_error(linalg::inv(a), to_reference(conjugate_transpose(a))) < tolerance);
    CHECK(compute_relative_error(abs(linalg::det(a)), to_reference(ones({count}))) < 2 * tolerance);

    const auto [lu, pivots] = linalg::lu_factor(a);
    CHECK(compute_residual(conjugate_transpose(a), linalg::lu_solve(lu, pivots, b, true, true), b) < tolerance);
    CHECK(compute_residual(linalg::lu_solve(lu, pivots, wide, false), a, wide) < tolerance);
    CHECK(compute_residual(linalg::lu_solve(lu, pivots, wide, false, true), conjugate_transpose(a), wide) < tolerance);

    const Tensor positive_definite = (a + conjugate_transpose(a)) / 4 + eye(n);
    for (const bool upper : {false, true}) {
      const Tensor factor = linalg::cholesky(
          where(upper ? ones({n, n}, kBool).triu() : ones({n, n}, kBool).tril(), positive_definite, NAN), upper);
      CHECK((upper ? compute_residual(conjugate_transpose(factor), factor, positive_definite)
                   : compute_residual(factor, conjugate_transpose(factor), positive_definite)) < tolerance);
      CHECK(compute_residual(positive_definite, cholesky_solve(b, factor, upper), b) < tolerance);
      CHECK(compute_relative_error(cholesky_inverse(factor, upper), to_reference(linalg::inv(positive_definite))) <
            tolerance);
      CHECK(compute_residual(linalg::solve_triangular(factor, wide, upper, false), factor, wide) < tolerance);
    }

    const Tensor expected = linalg::solve(a, b);
    for (const int thread_count : {1, 5}) {
      const ScopedThreadCount thread_scope(thread_count);
      CHECK(equal(linalg::solve(a.contiguous(), b.contiguous()), expected));
      CHECK(equal(linalg::solve(a[-1], b[-1]), expected[-1]));
    }
  }
}

TEST_CASE("2x2 and 3x3 inverses are as accurate as pivoted ones, and reject the same matrices") {
  Random random(3);
  const auto is_rejected = [](const Tensor<float>& a) {
    try {
      return static_cast<void>(linalg::inv(a)), false;
    } catch (const Error&) {
      return true;
    }
  };
  for (const int n : {2, 3}) {
    const auto draw_orthogonal = [&] { return linalg::qr(random.draw_strided<double>({200, n, n})).Q; };
    for (const double small : {1.0, 1e-2, 1e-4}) {
      for (const double scale : {1.0, 1e-15, 1e15}) {
        CAPTURE(n, small, scale);
        // With two small singular values, uncorrected cofactors would lose twice as many digits.
        const Tensor singular_values = where(arange(n) == 0, 1, full({n}, small, kFloat64)) * scale;
        const Tensor a = matmul(draw_orthogonal() * singular_values, draw_orthogonal()).to(kFloat32),
                     inverse = linalg::inv(a);
        const Tensor expected = linalg::solve(a.to(kFloat64), eye(n, kFloat64));
        CHECK(amax(abs(inverse - expected)).item() * small * scale < 4 * 0x1p-24 / small);
        CHECK(equal(linalg::inv(a[77]), inverse[77]));
      }
    }
    for (int trial = 0; trial < 300; ++trial) {
      const Tensor a =
          matmul(random.draw_strided<float>({n, n - 1}) * 0.377, random.draw_strided<float>({n - 1, n}) * 0.713);
      const Tensor larger = eye(5);
      larger.slice(0, 0, n).slice(1, 0, n) = a;
      REQUIRE(is_rejected(a) == is_rejected(larger));
    }
  }
}

TEMPLATE_TEST_CASE("decompositions have small residuals for any shape and scale", "", float, std::complex<double>) {
  using T = TestType;
  Random random(2);
  for (const Sizes& sizes : {Sizes{1, 1}, {5, 3, 3}, {2, 2, 7, 4}, {3, 9}, {80, 64}, {65, 90}, {2, 66, 66}, {70, 19}}) {
    for (const double scale : {1.0, 1e-25, 1e25}) {
      CAPTURE(sizes, scale);
      const Tensor a = random.draw_strided<T>(sizes).mul_(scale);
      const std::int64_t rank = std::min(a.size(-2), a.size(-1));
      const double tolerance = 10 + static_cast<double>(rank);
      for (const bool full : {false, true}) {
        const auto [q, r] = linalg::qr(a, full ? QrMode::Complete : QrMode::Reduced);
        CHECK(compute_residual(q, r, a) < tolerance);
        CHECK(compute_orthonormality_error(q) < tolerance);
        const auto [u, s, vh] = linalg::svd(a, full);
        CHECK(compute_residual(u.slice(-1, 0, rank) * s.unsqueeze(-2), vh.slice(-2, 0, rank), a) < tolerance);
        CHECK(compute_orthonormality_error(u) + compute_orthonormality_error(conjugate_transpose(vh)) < 2 * tolerance);
      }
      CHECK(compute_relative_error(linalg::lstsq(a, a).solution, to_reference(matmul(linalg::pinv(a), a))) <
            100 * tolerance);

      const Tensor square = a.slice(-2, 0, rank).slice(-1, 0, rank), hermitian = square + conjugate_transpose(square);
      const auto [real_eigenvalues, basis] = linalg::eigh(hermitian.triu(), Uplo::U);
      CHECK(compute_residual(basis * real_eigenvalues.unsqueeze(-2), conjugate_transpose(basis), hermitian) <
            tolerance);
      const auto [complex_eigenvalues, vectors] = linalg::eig(square);
      CHECK(compute_residual(square, vectors, vectors * complex_eigenvalues.unsqueeze(-2)) < tolerance);
    }
  }
}

TEST_CASE("errors report the batch index of the failed matrix, and non-finite input terminates") {
  for (const int n : {3, 40}) {
    const Tensor batch = eye(n).repeat({4, 25, 1, 1});
    batch(3, 20, 2, 2) = batch(2, 7, 1, 1) = 0;
    CHECK_ERROR(linalg::inv(batch), "linalg.inv: the matrix at [2, 7] of the batch is singular");
    CHECK_ERROR(linalg::solve(batch, ones({n})), "at [2, 7] of the batch is singular");
    CHECK_ERROR(linalg::cholesky(batch), "at [2, 7] of the batch is not positive definite");
    CHECK(linalg::det(batch)(2, 7) == 0);
    CHECK(linalg::slogdet(batch).logabsdet(2, 7) == -INFINITY);

    for (const float non_finite : {NAN, INFINITY}) {
      const Tensor a = eye(n) + 1;
      a(1, 1) = non_finite;
      CHECK(all(isnan(linalg::svd(a).U)).item());
      CHECK(all(isnan(linalg::eigvalsh(a))).item());
      CHECK(all(isnan(linalg::eigvals(a))).item());
      CHECK(all(isnan(linalg::lstsq(a, ones({n})).solution)).item());
      CHECK(all(isnan(linalg::pinv(a))).item());
      CHECK(any(isnan(linalg::qr(a).Q)).item());
      CHECK(!all(isfinite(linalg::matrix_exp(a))).item());
      CHECK(!std::isfinite(linalg::det(a).item()));
      CHECK_ERROR(linalg::matrix_rank(a), "not finite");
    }
  }
  const Tensor dependent = tensor::tensor({{3.F, 7.F, 10.F}, {5.F, 11.F, 16.F}, {13.F, 2.F, 15.F}});
  CHECK_ERROR(linalg::inv(dependent), "the matrix is singular");
  CHECK(linalg::cond(dependent).item() > 1e7);
  CHECK(linalg::matrix_rank(dependent).item() == 2);
  CHECK(linalg::inv(diag(tensor::tensor({1.F, 0x1p-100F})))(1, 1) == 0x1p100F);
  CHECK_ERROR(linalg::lu_solve(dependent, tensor::tensor({1, 4, 3}, kInt32), dependent),
              "expected every pivot in [1, 3]");
  CHECK_ERROR(linalg::det(ones({2, 3})), "expected square matrices");
}

TEST_CASE("lstsq returns the minimum-norm solution for a rank-deficient matrix") {
  const Tensor a = tensor::tensor({{1.F, 1.F}, {2.F, 2.F}, {2.F, 2.F}}), b = tensor::tensor({4.F, 3.F, 4.F});
  for (const Driver driver : {Driver::Gelsy, Driver::Gelsd}) {
    const auto fit = linalg::lstsq(a, b, {}, driver);
    CHECK(allclose(fit.solution, ones({2})));
    CHECK(fit.rank.item() == 1);
  }
  CHECK(get_values(linalg::lstsq(a * 0, b).solution) == Floats{0, 0});
}

TEST_CASE("singular vectors of rank-deficient and graded matrices are orthonormal") {
  for (int n = 16; n <= 100; ++n) {
    CAPTURE(n);
    const Tensor vh = linalg::svd(ones({n, n})).Vh;
    CHECK(amax(abs(matmul(vh, vh.t()) - eye(n))).item() < 1e-4);
  }
  const Tensor<double> modular = empty({41, 41}, kFloat64), graded = empty({41, 41}, kFloat64);
  for (int i = 0; i < 41; ++i) {
    for (int j = 0; j < 41; ++j) modular(i, j) = i * j % 3, graded(i, j) = std::ldexp(1 + i * j % 3, -i - j);
  }
  for (const Tensor<double>& a : {modular, graded}) {
    const auto [u, s, vh] = linalg::svd(a);
    for (const Tensor<double>& q : {u, vh}) CHECK(amax(abs(matmul(q, q.t()) - eye(41, kFloat64))).item() < 1e-13);
  }
}

TEST_CASE("singular values of a well-conditioned bidiagonal matrix are accurate") {
  const Tensor a = zeros({57, 57}, kFloat64);
  a.diagonal().fill_(2), a.diagonal(-1).fill_(1);
  CHECK(std::abs(linalg::svdvals(a)(37) - 1.7591338243084687) < 1e-14);
  CHECK(std::abs(linalg::svd(a).S(37) - 1.7591338243084687) < 1e-14);
}

TEST_CASE("eigenvalues of a permuted triangular matrix are exact") {
  using Values = std::vector<std::complex<float>>;
  const Tensor a = ones({6, 6}).tril();
  const Tensor order = tensor::tensor({3, 0, 5, 1, 4, 2}, kInt64);
  CHECK(get_values(linalg::eigvals(a)) == Values(6, 1));
  CHECK(get_values(linalg::eigvals(a.index_select(0, order).index_select(1, order))) == Values(6, 1));
}

TEST_CASE("eigenvectors of a Jordan block are finite") {
  const Tensor a = zeros({8, 8}, kComplex64);
  a.diagonal().fill_(3), a.diagonal(1).fill_(1);
  // Each is the only eigenvector, which is the first unit vector.
  const Tensor vectors = linalg::eig(a).eigenvectors;
  for (int j = 0; j < 8; ++j) {
    for (int i = 0; i < 8; ++i) CHECK(std::abs(std::abs(vectors(i, j)) - (i == 0 ? 1.F : 0.F)) < 1e-6);
  }
}

TEST_CASE("qr is accurate for columns and rows of different scales") {
  for (const float corner : {3.F, 1e22F}) {
    const Tensor r = linalg::qr(tensor::tensor({{1e22F, corner}, {0.F, 5.F}, {0.F, 12.F}})).R;
    CHECK(get_values(abs(r)) == Floats{1e22F, corner, 0, 13});
  }
}

TEST_CASE("lstsq honors an rcond below epsilon") {
  const Tensor<double> a = empty({12, 4}, kFloat64), b = empty({12, 1}, kFloat64);
  for (int i = 0; i < 12; ++i) {
    for (int j = 0; j < 4; ++j) a(i, j) = std::pow(1e6 + 1e5 * i, j);
    b(i, 0) = 5 + 2 * i;
  }
  const auto fit = linalg::lstsq(a, b, 1e-30, Driver::Gelsy);
  CHECK(fit.rank.item() == 4);
  CHECK(amax(abs(matmul(a, fit.solution) - b)).item() < 1e-9);
}

TEST_CASE("lstsq finds a rank deficiency that no pivot shows") {
  // Kahan's matrix. Its pivots are above 0.01, and only its last singular value is below 1e-10.
  const Tensor a = zeros({100, 100}, kFloat64);
  for (int i = 0; i < 100; ++i) {
    for (int j = i; j < 100; ++j) a(i, j) = std::pow(0.96, i) * (i == j ? 1 : -0.28) * (1 - 1e-6 * j);
  }
  CHECK(linalg::lstsq(a, ones({100}, kFloat64), 1e-10).rank.item() < 100);
}

TEST_CASE("matrix_exp is accurate in each element of a badly scaled matrix") {
  const auto check_elements = [](const Tensor<double>& a, const std::vector<double>& expected) {
    const std::vector<double> actual = get_values(linalg::matrix_exp(a));
    for (std::size_t i = 0; i < expected.size(); ++i) CHECK(std::abs(actual[i] - expected[i]) <= 1e-13 * expected[i]);
  };
  for (const double large : {1e17, 1e300}) {
    CAPTURE(large);
    const double first = std::exp(-1.0), second = std::exp(-2.0), decayed = std::exp(-50.0);
    check_elements(tensor::tensor({{-1.0, large}, {0.0, -2.0}}, kFloat64),
                   {first, large * (first - second), 0, second});
    check_elements(tensor::tensor({{-50.0, 0.0}, {large, -1.0}}, kFloat64),
                   {decayed, 0, large * (first - decayed) / 49, first});
    check_elements(tensor::tensor({{-large, 1.0}, {0.0, -1.0}}, kFloat64), {0, first / large, 0, first});
    check_elements(tensor::tensor({{0.0, large}, {1 / large, 0.0}}, kFloat64),
                   {std::cosh(1.0), large * std::sinh(1.0), std::sinh(1.0) / large, std::cosh(1.0)});
  }
  check_elements(tensor::tensor({{-1e308, 0.0}, {1e308, 0.0}}, kFloat64), {0, 0, 1, 1});

  const Tensor batch =
      tensor::tensor({{{-0.9, 0.05}, {0.05, -0.9}}, {{-70.0, 3.0}, {1.0, -1.0}}, {{0.0, 1e200}, {0.0, 1.0}}}, kFloat64);
  const Tensor results = linalg::matrix_exp(batch);
  for (int i = 0; i < 3; ++i) CHECK(get_values(linalg::matrix_exp(batch[i])) == get_values(results[i]));
}

TEST_CASE("det has no intermediate overflow or underflow") {
  const Tensor alternating = zeros({128, 128}, kFloat64);
  for (int i = 0; i < 128; ++i) alternating(i, i) = i % 2 == 0 ? 1e40 : 1e-40;
  CHECK(std::abs(linalg::det(alternating).item() - 1) < 1e-13);

  // The multiplier of the first matrix underflows.
  const Tensor batch = tensor::tensor(
      {{{1e200, 1e200}, {1e-200, 4e-200}}, {{1.0, 2.0}, {2.0, 4.0}}, {{1e200, 0.0}, {0.0, -1e200}}}, kFloat64);
  const Tensor determinants = linalg::det(batch);
  CHECK(std::abs(determinants(0) - 3) < 1e-14);
  CHECK(determinants(1) == 0);
  CHECK(determinants(2) == -std::numeric_limits<double>::infinity());

  // The second pivot overflows.
  const auto [sign, logabsdet] = linalg::slogdet(tensor::tensor({{3e38F, 3e38F}, {3e38F, -3e38F}}));
  CHECK(sign.item() == -1);
  CHECK(std::abs(logabsdet.item() - std::log(18e76)) < 1e-4);
}

#ifdef TENSOR_LAPACK
TEST_CASE("LAPACK gets a large enough workspace if its query rounds down") {
  // The workspace of ssyevd has 1 + 6 * 3000 + 2 * 3000² elements, which is not a float.
  const Tensor expected = arange(3000, kFloat32);
  CHECK(get_values(linalg::eigh(diag(expected)).eigenvalues) == get_values(expected));
}
#endif

TEST_CASE("matrix_exp, matrix_power, det and matrix norms match known values") {
  const Tensor quarter_rotation = tensor::tensor({{0.F, -1.F}, {1.F, 0.F}}),
               angles = tensor::tensor({0.F, 0.01F, 3.F, 500.F});
  const Tensor rotations = (quarter_rotation * angles.view({4, 1, 1})).matrix_exp();
  CHECK(allclose(rotations.select(2, 0), stack({cos(angles), sin(angles)}, 1), 1e-6, 1e-6));
  CHECK(get_values(matrix_power(quarter_rotation, -3)) == get_values(quarter_rotation));
  CHECK(matrix_power(tensor::tensor({{1, 1}, {1, 0}}, kInt64), 90)(0, 1) == 2'880'067'194'370'816'120);
  const Tensor a = tensor::tensor({{0.F, -3.F}, {4.F, 0.F}});
  CHECK(a.det().item() == 12);
  CHECK(nuclear_norm(a).item() == 7);
  CHECK(linalg::matrix_norm(a).item() == 5);
  CHECK(linalg::matrix_norm(a, -2).item() == 3);
  CHECK(linalg::matrix_norm(a, INFINITY).item() == 4);
  Tensor<float> u, s, vh;
  linalg::svd_out(u, s, vh, a);
  CHECK(get_values(s) == Floats{4, 3});
}
