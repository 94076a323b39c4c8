// Reductions, scans, sorting, random numbers and derivatives.
#include <tensor/autodiff.hpp>
#include <tensor/random.hpp>

#include "robustness/driver.hpp"

using namespace tensor;

namespace {

const robustness::CaseRegistrar kStatistics([] {
  OUT_OP(all, F(n, m), 0);
  OUT_OP(any, B(n, m), 1);
  OP(allclose(F(n, m), F(m)));
  OUT_OP(amax, F(n, m), 0);
  OUT_OP(amin, F(n, m), -1);
  OP(aminmax(F(n, m)));
  OUT_OP(argmax, F(n, m));
  OUT_OP(argmin, F(n, m), 0);
  OP(count_nonzero(F(n, m), 1));
  OP(dist(F(n, m), F(m), 3));
  OUT_OP(dot, F(m), F(m));
  OUT_OP(vdot, Z(m), Z(m));
  OP(equal(F(n, m), F(n, m)));
  OUT_OP(frobenius_norm, F(n, m));
  OUT_OP(logsumexp, F(n, m), 0);
  OP(max(F(n, m), 1));
  OP(min(F(n, m), 0));
  OUT_OP(mean, F(n, m, k), 1);
  OUT_OP(nanmean, F(n, m), 0);
  OUT_OP(nansum, F(n, m));
  OP(norm(F(n, m), 1.5, 0));
  OP(norm_except_dim(F(n, m, k), 2, 1));
  OUT_OP(prod, F(n, m), 1);
  OUT_OP(renorm, F(n, m), 2, 0, 1);
  OP(renorm_(W(n, m), 1, 1, 2));
  OP(tensor::std(F(n, m), 0));
  OP(std_mean(F(n, m)));
  OUT_OP(sum, F(n, m), 0);
  OP(sum(F(n, m, k), {0, 2}));
  OP(sum(N(n, m), 1));
  OP(sum(F(n, m).to(kFloat16)));
  OP(trace(F(n, m)));
  OP(trapz(F(n, m), F(m)));
  OUT_OP(var, F(n, m), 1);
  OP(var_mean(Z(n, m), 0));
  OUT_OP(softmax, F(n, m), -1);
  OUT_OP(softmax, F(n, m), 0);
  OUT_OP(log_softmax, F(n, m), 1);
  OP(cummax(F(n, m), 0));
  OP(cummin(F(n, m), 1));
  OUT_OP(cumprod, F(n, m), 1);
  OUT_OP(cumsum, F(n, m), 0);
  OUT_OP(cumsum, N(n, m), -1);
  OP(cumsum_(W(n, m), 1));
  OUT_OP(diff, F(n, m));
  OUT_OP(logcumsumexp, F(n, m), 1);
  OUT_OP(argsort, F(n, m), 0);
  OP(bincount(K(m, n), F(n)));
  OP(bucketize(F(n, m), arange(k, kFloat32)));
  OUT_OP(histc, F(n, m), 7);
  OP(kthvalue(F(n, m), k, 1));
  OP(median(F(n, m)));
  OP(median(F(n, m), 0));
  OP(mode(F(n, m), 1));
  OP(nanmedian(F(n, m), 1));
  OP(quantile(F(n, m), P(k), 1));
  OP(searchsorted(sort(F(n, m)).values, F(n, k)));
  OP(sort(F(n, m), 0, true));
  OP(sort(N(n, m)));
  OP(topk(F(n, m), k));
  OP(unique(F(n, m), kReturnInverse, kReturnCounts));
  OP(unique(N(n, k), 0));
  OP(unique_consecutive(N(n, m), kReturnCounts));
  OP(isin(F(n, m), F(m, k)));
  RANDOM_OP(rand({n, m}));
  RANDOM_OP(rand_like(F(n, m)));
  RANDOM_OP(randn({n, m}));
  RANDOM_OP(randn_like(F(n, m)));
  RANDOM_OP(randint(m, {n}));
  RANDOM_OP(randint_like(F(n, m), 9));
  RANDOM_OP(randperm(n));
  RANDOM_OP(normal(F(n, m), P(m)));
  RANDOM_OP(uniform_(W(n, m)));
  RANDOM_OP(normal_(W(n, m)));
  RANDOM_OP(random_(W(n, m), 9));
  RANDOM_OP(exponential_(W(n, m)));
  RANDOM_OP(bernoulli(P(n, m)));
  RANDOM_OP(bernoulli_(W(n, m), P(m)));
  RANDOM_OP(multinomial(P(n, m), k));
  RANDOM_OP(multinomial(P(n, m), k, true));
  RANDOM_OP(poisson(P(n, m) * 30));
  RANDOM_OP(_standard_gamma(P(n, m)));
  OP(_standard_gamma_grad(P(n, k), P(n, k)));
  RANDOM_OP(_sample_dirichlet(P(n, m)));
  OP(_dirichlet_grad(P(n, k), P(n, k), P(n, k) + 1));
  RANDOM_OP(AliasSampler(P(m)).draw(n));
  OP(SobolEngine(k).draw(n));
  OP(unpack_dual(sin(make_dual(F(n, m), F(n, m)))));
  OP(jvp([](const auto& x) { return var(x * x, 0); }, F(n, m), F(n, m)));
  OP(vjp([](auto a, auto b) { return tanh(a * b); }, F(n, m), F(m)).pullback(F(n, m)));
});

}  // namespace
