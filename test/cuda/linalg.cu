// Matmul and linear algebra. Factors that are not unique are compared through their products.
#include <tensor/linalg.hpp>

#include "graph.hpp"

using namespace tensor;
using namespace support;

/// The rounding error of a factorization grows with the size and the condition number, each at most about 40 here.
#define CHECK_SOLVER_CLOSE(...) CHECK_BACKENDS_WITHIN_EPS(1000, __VA_ARGS__)

TEST_ON_BOTH_BACKENDS(random_layouts, "matmul matches the CPU for random sizes, strides and batches") {
  for (int round = 0; round < 150; ++round) {
    const auto random_size = [&] {
      return fixture.random.draw_one_in(4) ? 1 : fixture.random.draw_below(round % 10 == 0 ? 50 : 9);
    };
    const std::int64_t rows = random_size(), depth = random_size(), columns = random_size();
    Sizes batch(static_cast<std::size_t>(fixture.random.draw_below(4)));
    for (std::int64_t& size : batch) size = 1 + fixture.random.draw_below(6);
    const auto make_matrices = [&](Sizes sizes, std::int64_t m, std::int64_t n) {
      return sizes.insert(sizes.end(), {m, n}), fixture.make_random(sizes);
    };
    const auto a = make_matrices(fixture.random.draw_broadcastable_shape(batch), rows, depth),
               b = make_matrices(fixture.random.draw_broadcastable_shape(batch), depth, columns);
    const auto product = matmul(a, b), out = fixture.make_random(product.sizes().vec());
    CHECK_BACKENDS_EQUAL(product), CHECK_BACKENDS_EQUAL(matmul_out(out, a, b)),
        CHECK_BACKENDS_EQUAL(matmul(a.to(kInt16), b.to(kInt16)));
  }
}

TEST_ON_BOTH_BACKENDS(products, "each matrix product and distance op matches the CPU") {
  const auto a = fixture.make_random({2, 5, 40}), b = fixture.make_random({2, 40, 3}), c = fixture.make_random({5, 3}),
             v = fixture.make_random({40});
  CHECK_BACKENDS_EQUAL(mm(a[0], b[0])), CHECK_BACKENDS_EQUAL(mv(a[0], v)), CHECK_BACKENDS_EQUAL(bmm(a, b)),
      CHECK_BACKENDS_EQUAL(matmul(v, b)), CHECK_BACKENDS_EQUAL(linear(a, b[0].t(), c[0]));
  CHECK_BACKENDS_EQUAL(addmm(c, a[0], b[0], 2, -1)), CHECK_BACKENDS_EQUAL(addmv(c.t()[0], a[0], v)),
      CHECK_BACKENDS_EQUAL(baddbmm(c, a, b, 0)), CHECK_BACKENDS_EQUAL(addbmm(c, a, b)),
      CHECK_BACKENDS_EQUAL(addr(c, c.t()[0], c[0]));
  CHECK_BACKENDS_EQUAL(outer(v, v)), CHECK_BACKENDS_EQUAL(kron(c, c)), CHECK_BACKENDS_EQUAL(cross(c, c.flip(0))),
      CHECK_BACKENDS_EQUAL(einsum("bij,bjk->ki", a, b)), CHECK_BACKENDS_EQUAL(tensordot(a, b[0], 1));
  CHECK_BACKENDS_EQUAL(mm(c[0].expand({4, 3}), c.t())), CHECK_BACKENDS_EQUAL(c.clone().addmm_(a[0], b[0]));
  CHECK_BACKENDS_CLOSE(chain_matmul(a[0], b[0], c.t())), CHECK_BACKENDS_CLOSE(bilinear(c, a[0], b.transpose(1, 2))),
      CHECK_BACKENDS_CLOSE(matrix_power(c.slice(0, 2), 3));
  CHECK_BACKENDS_CLOSE(cdist(b, b)), CHECK_BACKENDS_CLOSE(cdist(b[0].t(), a[0], 1)), CHECK_BACKENDS_CLOSE(pdist(c)),
      CHECK_BACKENDS_CLOSE(pairwise_distance(a[0], a[1])), CHECK_BACKENDS_CLOSE(cosine_similarity(a[0], a[1]));
  CHECK_BACKENDS_CLOSE(bmm(a.to(kFloat16), b.to(kFloat16))),
      CHECK_BACKENDS_CLOSE(addmm(c.to(kBFloat16), a[0].to(kBFloat16), b[0].to(kBFloat16), 0.5, 0.1));
  CHECK_BACKENDS_EQUAL(addmm(c, complex(a[0], a[1]), complex(b[0], b[1]), 1, std::complex<float>(0, 2)));
}

template <class T, class Backend>
static void check_systems(BackendFixture<Backend>& fixture, const Sizes& batch, std::int64_t n) {
  const auto make_matrices = [&](std::int64_t rows, std::int64_t columns) {
    Sizes sizes = batch;
    return sizes.insert(sizes.end(), {rows, columns}), fixture.template make_random<T>(sizes);
  };
  // Well conditioned, and requires pivoting.
  const auto a = clone(make_matrices(n, n) / 16 + roll(eye(n, fixture.device), 1, 0) * n), b = make_matrices(n, 3);
  const auto positive_definite = matmul(a, conj(a.transpose(-2, -1)));
  const auto lu = linalg::lu_factor(a);
  const auto factor = linalg::cholesky(positive_definite);
  CHECK_SOLVER_CLOSE(lu), CHECK_SOLVER_CLOSE(factor), CHECK_SOLVER_CLOSE(linalg::cholesky(positive_definite, true)),
      CHECK_SOLVER_CLOSE(linalg::inv(a)), CHECK_SOLVER_CLOSE(linalg::det(a / n));
  CHECK_SOLVER_CLOSE(linalg::slogdet(a)), CHECK_SOLVER_CLOSE(linalg::solve(a, b)),
      CHECK_SOLVER_CLOSE(linalg::solve(a, stack({b, b * 2})));
  CHECK_SOLVER_CLOSE(linalg::solve(a.reshape({-1, n, n})[0], b)),
      CHECK_SOLVER_CLOSE(linalg::lu_solve(lu.LU, lu.pivots, b, true, true));
  CHECK_SOLVER_CLOSE(linalg::solve_triangular(positive_definite, b.transpose(-2, -1), true, false)),
      CHECK_SOLVER_CLOSE(cholesky_solve(b, factor)), CHECK_SOLVER_CLOSE(cholesky_inverse(factor));
  CHECK_SOLVER_CLOSE(linalg::lu_factor(a.slice(-1, 0, 1 + n / 2))), CHECK_SOLVER_CLOSE(linalg::matrix_exp(a / n));
}

TEST_ON_BOTH_BACKENDS(systems, "single and batched square systems match the CPU") {
  check_systems<double>(fixture, {}, 20), check_systems<double>(fixture, {2, 3}, 5),
      check_systems<double>(fixture, {2}, 1);
  check_systems<std::complex<float>>(fixture, {}, 4), check_systems<std::complex<float>>(fixture, {3}, 7);
  const auto a = eye(3, kFloat64, fixture.device).repeat({2, 2, 1, 1});
  a[1].select(-1, 1).zero_();
  CHECK_BACKENDS_EQUAL(linalg::det(a)), CHECK_BACKENDS_EQUAL(logdet(a));
  CHECK_THROWS_ON_SYNC(linalg::inv(a), "the matrix at [1, 0] of the batch is singular");
  CHECK_THROWS_ON_SYNC(linalg::cholesky(a), "the matrix at [1, 0] of the batch is not positive definite");
  CHECK_THROWS_ON_SYNC(linalg::cholesky(a[0][0] / 0), "not positive definite");
}

template <class T, class Backend>
static void check_decompositions(BackendFixture<Backend>& fixture, const Sizes& sizes) {
  const auto a = fixture.template make_random<T>(sizes), b = fixture.template make_random<T>({a.size(-2), 2});
  const auto adjoint = [](const auto& x) { return clone(conj(x.transpose(-2, -1))); };
  const auto [q, r] = linalg::qr(a, QrMode::Complete);
  const auto [vectors, tau] = geqrf(a);
  CHECK_SOLVER_CLOSE(matmul(q, r)), CHECK_SOLVER_CLOSE(matmul(q, adjoint(q))), CHECK_SOLVER_CLOSE(abs(r)),
      CHECK_SOLVER_CLOSE(abs(ormqr(vectors, tau, a, true, true)));
  if (a.size(-2) >= a.size(-1)) CHECK_SOLVER_CLOSE(abs(orgqr(vectors, tau)));
  for (const bool is_full : {false, true}) {
    const auto [u, s, vh] = linalg::svd(a, is_full);
    CHECK_SOLVER_CLOSE(s),
        CHECK_SOLVER_CLOSE(matmul(u.slice(-1, 0, s.size(-1)) * s.unsqueeze(-2), vh.slice(-2, 0, s.size(-1))));
    CHECK_SOLVER_CLOSE(matmul(adjoint(u), u)), CHECK_SOLVER_CLOSE(matmul(vh, adjoint(vh)));
  }
  CHECK_SOLVER_CLOSE(linalg::svdvals(a * 1e25)), CHECK_SOLVER_CLOSE(linalg::pinv(a)),
      CHECK_BACKENDS_EQUAL(linalg::matrix_rank(a)), CHECK_SOLVER_CLOSE(linalg::lstsq(a, b));
  CHECK_SOLVER_CLOSE(nuclear_norm(a, {-2, -1})), CHECK_SOLVER_CLOSE(linalg::matrix_norm(a, 2)),
      CHECK_BACKENDS_CLOSE(linalg::vector_norm(a));

  const std::int64_t n = std::min(a.size(-2), a.size(-1));
  const auto square = a.slice(-2, 0, n).slice(-1, 0, n), hermitian = clone(square + adjoint(square));
  const auto [w, v] = linalg::eigh(tril(hermitian));
  CHECK_SOLVER_CLOSE(w), CHECK_SOLVER_CLOSE(matmul(v * w.unsqueeze(-2), adjoint(v))),
      CHECK_SOLVER_CLOSE(linalg::eigvalsh(triu(hermitian), Uplo::U));
  const auto [values, right] = linalg::eig(square);
  CHECK_SOLVER_CLOSE(sort(abs(linalg::eigvals(square))).values), CHECK_SOLVER_CLOSE(norm(right, 2, -2));
  CHECK_SOLVER_CLOSE(matmul(square, right) - right * values.unsqueeze(-2) + 100);
}

TEST_ON_BOTH_BACKENDS(decompositions, "decompositions of tall, wide and empty matrices") {
  for (const Sizes& sizes : {Sizes{9, 5}, Sizes{2, 4, 7}, Sizes{1, 1}, Sizes{0, 3, 2}})
    check_decompositions<double>(fixture, sizes), check_decompositions<std::complex<float>>(fixture, sizes);
  const auto a = eye(2, kFloat64, fixture.device).repeat({2, 1, 1});
  a[0][1][0].fill_(std::numeric_limits<double>::infinity());
  CHECK_SOLVER_CLOSE(linalg::svdvals(a)), CHECK_SOLVER_CLOSE(linalg::eigvalsh(a)),
      CHECK_BACKENDS_EQUAL(isnan(linalg::eig(a).eigenvectors)), CHECK_SOLVER_CLOSE(linalg::eigvalsh(a, Uplo::U));
}

TEST_CASE("decompositions of rank-deficient, defective and badly scaled matrices") {
  skip_without_devices();
  const auto get_max_error = [](const auto& actual, const auto& expected) {
    return static_cast<double>(amax(abs(actual.to(kCPU) - expected)).item());
  };
  const auto make_matrix = [](std::int64_t size, std::vector<double> elements) {
    return from_blob(elements.data(), {size, size}).to(kCUDA);
  };

  const Tensor vh = linalg::svd(ones({67, 67}, kFloat64, kCUDA)).Vh;
  CHECK(get_max_error(mm(vh, vh.t()), eye(67)) < 1e-13);
  const Tensor bidiagonal = diag(full({57}, 2, kFloat64, kCUDA)) + diag(ones({56}, kFloat64, kCUDA), -1);
  CHECK(get_max_error(linalg::svdvals(bidiagonal)[37], 1.7591338243084687) < 1e-13);

  CHECK(get_max_error(linalg::eigvals(tril(ones({6, 6}, kFloat64, kCUDA))), 1) < 1e-13);
  const Tensor defective = diag(full({8}, 3, kComplex64, kCUDA)) + diag(ones({7}, kComplex64, kCUDA), 1);
  CHECK(all(isfinite(linalg::eig(defective).eigenvectors)).item());
  const Tensor unbalanced_values = real(linalg::eigvals(make_matrix(2, {1, 1e200, 1e-200, 1})));
  CHECK(get_max_error(sort(unbalanced_values).values, tensor::tensor({0, 2})) < 1e-13);

  CHECK(get_max_error(abs(linalg::qr(make_matrix(3, {1e200, 3, 0, 0, 5, 0, 0, 12, 1})).R)[1][1], 13) < 1e-13);

  const Tensor index = arange(12, kFloat64, kCUDA), x = 1e6 + 1e5 * index, y = 5 + 2 * index;
  const Tensor powers = stack({ones_like(x), x, x * x, x * x * x}, 1);
  const auto fit = linalg::lstsq(powers, y, 1e-30);
  CHECK(fit.rank.item() == 4);
  CHECK(get_max_error(mv(powers, fit.solution), y.to(kCPU)) < 1e-9);

  CHECK(get_max_error(diagonal(linalg::matrix_exp(make_matrix(2, {-1, 1e17, 0, -2}))),
                      tensor::tensor({std::exp(-1.0), std::exp(-2.0)}, kFloat64)) < 1e-13);
  CHECK(get_max_error(linalg::det(diag(tensor::tensor({1e40, 1e-40}, kFloat64).repeat({64})).to(kCUDA)), 1) < 1e-12);
}

TEST_CASE("matmul uses TF32 only after set_allow_tf32(true)") {
  skip_without_devices();
  const Tensor a = eye(256, kCUDA) * (1 + 0x1p-20), b = ones({256, 256}, kCUDA);
  CHECK(mm(a, b)[7][9].item() == 1 + 0x1p-20F);
  tensor::cuda::set_allow_tf32(true);
  CHECK(std::abs(mm(a, b)[7][9].item() - 1) <= 0x1p-20F);
  tensor::cuda::set_allow_tf32(false);
#ifdef TENSOR_EMULATOR
  CHECK(emulator::get_counters().tf32_calls == 1);
#endif
}

TEST_CASE("graph capture accepts matmul and rejects factorizations") {
  skip_without_devices();
  const Tensor a = eye(3, kCUDA) * 2, power = eye(3, kCUDA);
  const Graph graph([&] {
    mm_out(power, mm(power, a), a);
    CHECK_ERROR(linalg::inv(a), "cannot be captured");
  });
  graph.launch(), graph.launch();
  CHECK(trace(power).item() == 48);
}
