// Both backends generate the same random sequence.
#include <tensor/random.hpp>

#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;

TEST_ON_BOTH_BACKENDS(scalar_parameters, "distributions with scalar parameters") {
  manual_seed(3);
  for (const std::int64_t count : {0, 1, 33, 129, 5000}) {
    const auto x = fixture.make_random({count, 2});
    CHECK_BACKENDS_EQUAL(rand({count}, fixture.device)), CHECK_BACKENDS_EQUAL(rand_like(x, kFloat64)),
        CHECK_BACKENDS_EQUAL(rand_like(x, kBFloat16)), CHECK_BACKENDS_EQUAL(x.uniform_(-2, 5));
    CHECK_BACKENDS_CLOSE(randn({count}, fixture.device)), CHECK_BACKENDS_CLOSE(randn_like(x, kComplex128)),
        CHECK_BACKENDS_CLOSE(x.normal_(1, 2)), CHECK_BACKENDS_CLOSE(x.exponential_(3));
    CHECK_BACKENDS_EQUAL(randint(7, {count}, fixture.device)), CHECK_BACKENDS_EQUAL(randint_like(x, 3, 90)),
        CHECK_BACKENDS_EQUAL(empty({count}, kInt64, fixture.device).random_());
    CHECK_BACKENDS_EQUAL(randperm(count, fixture.device)), CHECK_BACKENDS_EQUAL(x.bernoulli_(0.3));
  }
}

TEST_ON_BOTH_BACKENDS(tensor_parameters, "distributions with per-element parameters") {
  manual_seed(4);
  const auto positive = clone(abs(fixture.template make_random<double>({9, 30})) + 0.125);
  CHECK_BACKENDS_EQUAL(bernoulli(positive / 13)), CHECK_BACKENDS_EQUAL(poisson(positive * 3)),
      CHECK_BACKENDS_CLOSE(normal(positive, positive));
  CHECK_BACKENDS_EQUAL(multinomial(positive, 5)), CHECK_BACKENDS_EQUAL(multinomial(positive, 50, true)),
      CHECK_BACKENDS_EQUAL(AliasSampler(positive[0]).draw({100}));
  const auto gamma = _standard_gamma(positive), proportions = _sample_dirichlet(positive);
  CHECK_BACKENDS_CLOSE(gamma), CHECK_BACKENDS_CLOSE(proportions),
      CHECK_BACKENDS_CLOSE(_standard_gamma_grad(positive, positive + 1));
  CHECK_BACKENDS_CLOSE(_dirichlet_grad(positive / 13, positive, positive + 2));
  CHECK_BACKENDS_EQUAL(SobolEngine(3, true, 5).draw(100, fixture.device));
  CHECK_THROWS_ON_SYNC(poisson(-positive), "poisson");
}
