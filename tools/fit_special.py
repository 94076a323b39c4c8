"""The tables of include/tensor/lane/special/. fit_polynomials.py prints and checks them."""

from collections.abc import Callable
from functools import partial

import mpmath as mp
from fit_minimax import DOUBLE, FLOAT, Real, Table, fit, make_float_and_double_entries, round_to_bits

HALF = mp.mpf(0.5)


def erfcx(x: Real) -> Real:
    return mp.erfc(x) * mp.exp(x * x)


def fit_scaled_erfc(terms: int, bits: int) -> Table:
    """P of (1 + 2x) erfcx(x) = 1 + P(q), where q = (x - k) / (x + k)."""
    k = 2 if bits == FLOAT else 4

    def f(q: Real) -> Real:
        x = k * (1 + q) / (1 - q)
        return (1 + 2 * x) * erfcx(x) - 1

    return fit(f, lambda q: 1, (-1, 1), terms, bits)


def fit_erfinv_center(terms: int, bits: int) -> Table:
    """P of erfinv(x) = x + x P(w - 3), where w = -log(1 - x²) is up to 6."""

    def ratio(d: Real) -> Real:
        x = mp.sqrt(-mp.expm1(-d - 3))
        return mp.erfinv(x) / x

    return fit(lambda d: ratio(d) - 1, lambda d: 1 / ratio(d), (-3, 3), terms, bits)


def fit_erfinv_tail(terms: int, bits: int) -> Table:
    """P of erfinv(x) = √w (1 + P(w^(-1/4) - 7/16)), where w = -log(1 - x) is in [6.6, -log(min denormal)]."""
    max_w, center = mp.mpf(104 if bits == FLOAT else 745), mp.mpf(7) / 16

    def f(d: Real) -> Real:
        root = (d + center) ** -2
        return mp.findroot(lambda y: mp.log(mp.erfc(y)) + root**2, root) / root - 1

    return fit(f, lambda d: 1, (max_w**-0.25 - center, mp.mpf(6.6) ** -0.25 - center), terms, bits)


def fit_lgamma_near_two(terms: int, bits: int) -> Table:
    """P of lgamma(2 + t) = (1 - euler) t + t² P(t), for |t| up to 1/2. The weight also covers lgamma(1 + t)."""
    return fit(lambda t: (mp.loggamma(2 + t) / t - 1 + mp.euler) / t, lambda t: 4 * t, (-HALF, HALF), terms, bits)


def fit_stirling(terms: int, bits: int) -> Table:
    """P of lgamma(x) = (x - 1/2) log x - x + log(2π) / 2 + P(1/x²) / x, for x from 6.5."""

    def f(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.loggamma(x) - (x - HALF) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x

    return fit(f, mp.sqrt, (0, mp.mpf(6.5) ** -2), terms, bits)


def fit_digamma_tail(terms: int, bits: int) -> Table:
    """P of digamma(y + 1/2) = log y + P(1/y²) / y², for y from 2.5."""
    return fit(
        lambda z: (mp.digamma(1 / mp.sqrt(z) + HALF) + mp.log(z) / 2) / z,
        lambda z: z,
        (0, mp.mpf(2.5) ** -2),
        terms,
        bits,
    )


def make_euler_maclaurin() -> Table:
    """B(2j) / (2j)!"""
    return Table([round_to_bits(mp.bernoulli(2 * j) / mp.factorial(2 * j), DOUBLE) for j in range(1, 13)], DOUBLE, 0)


def fit_bessel_near_zero(order: int, terms: int, bits: int) -> Table:
    """P of i0(x) = 1 + z + z² P(z), or of i1(x) = x/2 (1 + z/2 + z² P(z)), where z = x²/4 and x is up to 3."""

    def f(z: Real) -> Real:
        return mp.besseli(order, 2 * mp.sqrt(z)) / mp.sqrt(z) ** order

    return fit(lambda z: (f(z) - 1 - z / (order + 1)) / z**2, lambda z: z**2 / f(z), (0, mp.mpf(2.25)), terms, bits)


def fit_bessel_scaled(order: int, terms: int, bits: int) -> Table:
    """P of i(x) √x / e^x = 13/32 + P(q), where q = 1 - 14 / (x + 4) and x is from 3."""

    def f(q: Real) -> Real:
        x = 14 / (1 - q) - 4
        return mp.besseli(order, x) * mp.sqrt(x) / mp.exp(x) - mp.mpf(13) / 32

    with mp.workprec(512):  # with this many terms, the system is ill-conditioned
        return fit(f, lambda q: 2.5, (-1, 1), terms, bits)


TABLES: dict[str, Callable[[], Table]] = {
    **make_float_and_double_entries("erfcx", fit_scaled_erfc, 12, 25),
    **make_float_and_double_entries("erfinv_centre", fit_erfinv_center, 11, 25),
    **make_float_and_double_entries("erfinv_tail", fit_erfinv_tail, 8, 21),
    **make_float_and_double_entries("lgamma", fit_lgamma_near_two, 8, 18),
    **make_float_and_double_entries("stirling", fit_stirling, 2, 6),
    **make_float_and_double_entries("digamma", fit_digamma_tail, 4, 13),
    "euler_maclaurin": make_euler_maclaurin,
    **make_float_and_double_entries("i0_near_zero", partial(fit_bessel_near_zero, 0), 5, 9),
    **make_float_and_double_entries("i0_scaled", partial(fit_bessel_scaled, 0), 13, 36),
    **make_float_and_double_entries("i1_near_zero", partial(fit_bessel_near_zero, 1), 5, 9),
    **make_float_and_double_entries("i1_scaled", partial(fit_bessel_scaled, 1), 13, 36),
}
