"""Weighted minimax polynomials with floating-point coefficients, by Remez's exchange on a grid."""

import re
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import mpmath as mp

mp.mp.prec = 256

Real: TypeAlias = Any  # mpmath has no annotations
Function: TypeAlias = Callable[[Real], Real]
FLOAT, DOUBLE = 24, 53
POINTS_PER_TERM = 16


class Table(NamedTuple):
    values: list[Real]
    bits: int  # of each significand, or 0 for integers
    error: float  # the maximum weighted error, in units of 2^-bits


def round_to_bits(x: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +x


def format_literals(table: Table) -> list[str]:
    if table.bits == 0:
        return [f"0x{word:08x}" for word in table.values]
    suffix = "F" if table.bits == FLOAT else ""
    return [re.sub(r"\.?0*p", "p", float(x).hex()) + suffix if x else "0" for x in table.values]


def minimax(xs: list[Real], ys: list[Real], weights: list[Real], terms: int) -> list[Real]:
    """Returns the coefficients, constant term first, that minimize the maximum weighted error at the points xs."""
    reference = [(2 * i + 1) * len(xs) // (2 * terms + 2) for i in range(terms + 1)]
    while True:
        rows = [[xs[i] ** k for k in range(terms)] + [(-1) ** n / weights[i]] for n, i in enumerate(reference)]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([ys[i] for i in reference]))
        errors = [(y - mp.polyval(coefficients[::-1], x)) * w for x, y, w in zip(xs, ys, weights, strict=True)]
        abs_errors = [abs(error) for error in errors]
        if max(abs_errors) <= abs(level) * 1.001:
            return list(coefficients)
        candidates = [i for i, abs_error in enumerate(abs_errors) if abs_error >= abs(level) * (1 - 1e-9)]
        signs = [error > 0 for error in errors]
        reference = [max(run, key=abs_errors.__getitem__) for _, run in groupby(candidates, signs.__getitem__)]
        while len(reference) > terms + 1:
            reference.pop(0 if abs_errors[reference[0]] < abs_errors[reference[-1]] else -1)


def fit(f: Function, weight: Function, interval: tuple[Real, Real], terms: int, bits: int) -> Table:
    """Fits f. Each coefficient, lowest degree first, is rounded, and the higher ones are refitted to compensate."""
    low, high = interval
    count = POINTS_PER_TERM * (terms + 1)
    xs = [low + (high - low) * (1 - mp.cospi(mp.mpf(2 * i + 1) / (2 * count))) / 2 for i in range(count)]
    ys = [f(x) for x in xs]
    weights = [abs(weight(x)) for x in xs]
    coefficients = []
    for remaining in range(terms, 0, -1):
        coefficients.append(round_to_bits(minimax(xs, ys, weights, remaining)[0], bits))
        ys = [(y - coefficients[-1]) / x for x, y in zip(xs, ys, strict=True)]
        weights = [abs(w * x) for x, w in zip(xs, weights, strict=True)]
    return Table(coefficients, bits, float(mp.ldexp(max(abs(y * w) for y, w in zip(ys, weights, strict=True)), bits)))


def make_float_and_double_entries(
    name: str, table: Callable[[int, int], Table], *terms: int
) -> dict[str, Callable[[], Table]]:
    """Returns the float and double entries of a table, with terms[0] and terms[1] terms."""
    return {f"{name}_float": partial(table, terms[0], FLOAT), f"{name}_double": partial(table, terms[1], DOUBLE)}
