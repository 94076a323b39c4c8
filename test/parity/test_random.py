"""The random ops against SciPy's distributions and Sobol points, and the gradients against mpmath. All are seeded."""

import itertools

import mpmath
import numpy as np
import pytest
import tensor
import torch
from scipy import stats

N = 100_000


def make_generator(seed=0):
    return tensor.Generator().manual_seed(seed)


def make_filled(value, dtype):
    return tensor.full((N,), value, dtype=dtype)


CONTINUOUS = {
    "rand": (lambda g, dtype: tensor.rand(N, generator=g, dtype=dtype), stats.uniform()),
    "rand_like": (lambda g, dtype: tensor.rand_like(make_filled(0, dtype), generator=g), stats.uniform()),
    "uniform_": (lambda g, dtype: make_filled(0, dtype).uniform_(-3, 5, generator=g), stats.uniform(-3, 8)),
    "randn": (lambda g, dtype: tensor.randn(N, generator=g, dtype=dtype), stats.norm()),
    "randn_like": (lambda g, dtype: tensor.randn_like(make_filled(0, dtype), generator=g), stats.norm()),
    "normal_": (lambda g, dtype: make_filled(0, dtype).normal_(2, 3, generator=g), stats.norm(2, 3)),
    "normal": (lambda g, dtype: tensor.normal(1.0, make_filled(4, dtype), generator=g), stats.norm(1, 4)),
    "exponential_": (lambda g, dtype: make_filled(0, dtype).exponential_(0.5, generator=g), stats.expon(scale=2)),
    **{
        f"gamma-{shape}": (
            lambda g, dtype, shape=shape: tensor._standard_gamma(make_filled(shape, dtype), g),
            stats.gamma(shape),
        )
        for shape in (0.2, 1, 3.7, 500)
    },
    "dirichlet": (
        lambda g, dtype: tensor._sample_dirichlet(tensor.tensor([0.4, 2, 5], dtype=dtype).expand(N, 3), g)[:, 0],
        stats.beta(0.4, 7),
    ),
}
WEIGHTS = np.array([3, 1, 0.5, 8, 2.5])
DISCRETE = {
    "randint": (lambda g: tensor.randint(-5, 6, (N,), generator=g), stats.randint(-5, 6)),
    "randint_like": (
        lambda g: tensor.randint_like(make_filled(0, tensor.float32), 100, generator=g),
        stats.randint(0, 100),
    ),
    "random_": (lambda g: make_filled(0, tensor.int8).random_(generator=g), stats.randint(0, 128)),
    "randperm": (lambda g: tensor.randperm(N, generator=g)[: N // 100] % 10, stats.randint(0, 10)),
    "bernoulli": (lambda g: tensor.bernoulli(make_filled(0.3, tensor.float32), generator=g), stats.bernoulli(0.3)),
    "bernoulli_": (lambda g: make_filled(0, tensor.uint8).bernoulli_(0.9, generator=g), stats.bernoulli(0.9)),
    **{
        f"poisson-{rate}": (
            lambda g, rate=rate: tensor.poisson(make_filled(rate, tensor.float32), g),
            stats.poisson(rate),
        )
        for rate in (0.5, 8, 12, 900)
    },
    **{
        name: (draw, stats.rv_discrete(values=(range(5), WEIGHTS / WEIGHTS.sum())))
        for name, draw in {
            "multinomial": lambda g: tensor.multinomial(WEIGHTS, N, True, generator=g),
            "multinomial-once": lambda g: tensor.multinomial(np.tile(WEIGHTS, (N, 1)), 3, generator=g)[:, 0],
            "AliasSampler": lambda g: tensor.AliasSampler(WEIGHTS).draw(N, generator=g),
        }.items()
    },
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_random_continuous(name):
    draw, distribution = CONTINUOUS[name]
    for dtype in (tensor.float32, tensor.float64):
        sample = draw(make_generator(), dtype)
        assert sample.dtype == dtype
        assert stats.kstest(np.asarray(sample), distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", DISCRETE)
def test_random_discrete(name):
    draw, distribution = DISCRETE[name]
    sample = np.asarray(draw(make_generator()))
    low, high = distribution.ppf([0.001, 0.999])
    counts = np.bincount((sample.clip(low, high) - low).astype(int), minlength=int(high - low) + 1)
    probabilities = np.diff([0, *distribution.cdf(np.arange(low, high)), 1])
    assert stats.chisquare(counts, probabilities * sample.size).pvalue > 1e-3


def test_random_generators():
    assert tensor.manual_seed(7).initial_seed() == tensor.initial_seed() == 7
    state, first = tensor.get_rng_state(), tensor.randn(5).tolist()
    assert tensor.randn(5).tolist() != first
    assert tensor.randn(50, generator=tensor.Generator().set_state(state))[:5].tolist() == first
    assert tensor.randn(5, generator=make_generator(7).clone_state()).tolist() == first
    assert tensor.rand(2, 3, names=("N", "C")).names == ("N", "C")


def test_random_sobol_matches_scipy_and_pytorch():
    engine = tensor.SobolEngine(1111)
    expected = stats.qmc.Sobol(1111, scramble=False).random(4096)
    np.testing.assert_array_equal(
        np.vstack([engine.draw(n, dtype=tensor.float64) for n in (1, 6, 2500, 1589)]), expected
    )
    for skipped in (12345, 2**24 + 77):
        torch_points = torch.quasirandom.SobolEngine(5).fast_forward(skipped).draw(100, dtype=torch.float64)
        np.testing.assert_array_equal(
            tensor.SobolEngine(5).fast_forward(skipped).draw(100, dtype=tensor.float64), torch_points
        )
    scrambled = np.asarray(
        tensor.quasirandom.SobolEngine(4, scramble=True, seed=1).draw_base2(10, dtype=tensor.float64)
    )
    assert stats.qmc.discrepancy(scrambled) < 2 * stats.qmc.discrepancy(stats.qmc.Sobol(4, rng=1).random(1024))


def test_random_gamma_gradient():
    for shape, quantile in itertools.product([0.01, 0.5, 1, 3, 40, 5e3, 2e6], [0.01, 0.3, 0.5, 0.8, 0.9999]):
        x = stats.gamma(shape).ppf(quantile)
        with mpmath.workdps(40):
            derivative = mpmath.diff(lambda a, x=x: mpmath.gammainc(a, x, regularized=True), shape)
            exact = float(derivative / mpmath.exp((shape - 1) * mpmath.log(x) - x - mpmath.loggamma(shape)))
        assert tensor._standard_gamma_grad(np.array([shape], "f8"), np.array([x])).item() == pytest.approx(
            exact, rel=1e-9, abs=0
        )


def test_random_dirichlet_gradient():
    for alpha, beta, quantile in itertools.product([0.1, 1, 2.5, 300], [0.3, 1, 4, 200], [0.01, 0.5, 0.9]):
        x = stats.beta(alpha, beta).ppf(quantile)
        with mpmath.workdps(40):
            derivative = mpmath.diff(lambda a, x=x, beta=beta: mpmath.betainc(a, beta, 0, x, regularized=True), alpha)
        exact = -float(derivative) / stats.beta(alpha, beta).pdf(x) / (1 - x)
        arguments = [torch.tensor([value], dtype=torch.float64) for value in (x, alpha, alpha + beta)]
        assert tensor._dirichlet_grad(*arguments).item() == pytest.approx(exact, rel=1e-9, abs=0)
        # PyTorch uses a fitted approximation, so this shows only that both compute the same quantity.
        assert torch._dirichlet_grad(*arguments).item() == pytest.approx(exact, rel=0.05)
