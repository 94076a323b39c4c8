"""Fits the polynomials and tables of include/tensor/lane/ and prints them as C++ literals.

python tools/fit_polynomials.py [NAME...]   print each table, with its error in units in the last place
python tools/fit_polynomials.py --check     fail unless the headers contain exactly these tables
"""

import argparse
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fit_special
import mpmath as mp
from fit_minimax import (
    DOUBLE,
    FLOAT,
    Function,
    Real,
    Table,
    fit,
    format_literals,
    make_float_and_double_entries,
    round_to_bits,
)

HEADERS = Path(__file__).resolve().parent.parent / "include/tensor/lane"
# A reduced argument can slightly exceed its nominal range, because the quotient of the range reduction is rounded.
RANGE_MARGIN = mp.mpf("1.002")


def fit_odd_tail(f: Function, end: Real, terms: int, bits: int, slope: int = 1) -> Table:
    """P of f(x) = slope x + x³ P(x²) on [0, end]."""
    return fit(
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - slope) / z,
        lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
        (0, end * end),
        terms,
        bits,
    )


def fit_exp_tail(end: Real, terms: int, bits: int) -> Table:
    """P of e^r = 1 + r + r² P(r)."""
    return fit(lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.exp(r), (-end, end), terms, bits)


def log_ratio(s: Real) -> Real:
    return 2 * mp.atanh(s)


def fit_precise_log_tail(terms: int, bits: int) -> Table:
    """P of log((1 + s) / (1 - s)) = 2 s + 2/3 s³ + s⁵ P(s²)."""
    return fit(
        lambda z: (log_ratio(mp.sqrt(z)) / mp.sqrt(z) - 2 - 2 * z / 3) / z**2,
        lambda z: z**2 / 2,
        (0, mp.mpf("0.04")),
        terms,
        bits,
    )


def fit_cos_tail(end: Real, terms: int, bits: int) -> Table:
    """P of cos(x) = 1 - x²/2 + x⁴ P(x²)."""
    return fit(
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / mp.cos(mp.sqrt(z)),
        (0, end * end),
        terms,
        bits,
    )


def fit_erf_near_zero(terms: int, bits: int) -> Table:
    """P of erf(x) = x + x P(x²) on [0, 1]."""
    return fit(
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)), (0, 1), terms, bits
    )


def fit_erfc_root(end: int, terms: int, bits: int) -> Table:
    """P of erf(x) = 1 - P(x - 1)⁴ on [1, end]."""
    floor = mp.ldexp(1, -bits)  # keeps the fit accurate enough near `end` to round to 1
    return fit(
        lambda d: mp.erfc(d + 1) ** 0.25, lambda d: 4 * (mp.erfc(d + 1) + floor) ** 0.75, (0, end - 1), terms, bits
    )


def fit_interval(f: Function, low: Real, high: Real, terms: int) -> tuple[Real, Table]:
    """Returns the center that minimizes the constant term's rounding error, and a polynomial in x - center."""

    def fit_at_center(center: Real, bits: int) -> Table:
        return fit(lambda d: f(center + d), lambda d: 1 / f(center + d), (low - center, high - center), terms, bits)

    middle = (low + high) / 2
    unrounded = fit_at_center(middle, mp.mp.prec).values[::-1]
    shifts = [k * (high - low) / 2048 for k in range(-128, 129)]
    center = middle + min(
        shifts, key=lambda d: abs(mp.polyval(unrounded, d) - round_to_bits(mp.polyval(unrounded, d), FLOAT))
    )
    return center, fit_at_center(center, FLOAT)


def fit_piecewise(f: Function, offset: float, index_bits: int, slope: int, terms: int = 6) -> Table:
    """Fits the rows of a `PiecewisePolynomial`, indexed by the exponent and `index_bits` fraction bits of x + offset.

    The first interval approximates f(x) - slope x.
    """
    columns: dict[int, list[Real]] = {}
    error = 0.0
    interval_start = mp.mpf(offset)
    while len(columns) < 16:
        exponent = mp.frexp(interval_start)[1] - 1
        width = mp.ldexp(1, exponent - index_bits)
        index = (((exponent + 126) << index_bits) + int(interval_start / width)) % 16
        if columns:
            center, table = fit_interval(f, interval_start - offset, interval_start - offset + width, terms)
            columns[index] = [center, *table.values]
        else:
            table = fit(lambda x: (f(x) - f(0)) / x - slope, lambda x: x / f(x), (0, width), terms - 1, FLOAT)
            columns[index] = [0, f(0), *table.values]
        error = max(error, table.error)
        interval_start += width
    return Table([columns[index][row] for row in range(terms + 1) for index in range(16)], FLOAT, error)


def make_sixteenth_powers() -> Table:
    return Table([round_to_bits(mp.mpf(2) ** (mp.mpf(j) / 16), FLOAT) for j in range(16)], FLOAT, 0)


def make_sixteenth_power_errors() -> Table:
    """Returns log(rounded power / exact power) for each entry of make_sixteenth_powers."""
    powers = make_sixteenth_powers().values
    return Table([round_to_bits(mp.log(powers[j]) - j * mp.ln2 / 16, FLOAT) for j in range(16)], FLOAT, 0)


def make_two_over_pi() -> Table:
    """Two words of zeros, then the binary fraction of 2/π."""
    with mp.workprec(1400):
        return Table([int(mp.ldexp(2 / mp.pi, 32 * word)) % 2**32 for word in range(-1, 38)], 0, 0)


TABLES: dict[str, Callable[[], Table]] = {
    **make_float_and_double_entries("exp", partial(fit_exp_tail, RANGE_MARGIN * mp.ln2 / 2), 5, 10),
    "exp_sixteenth": partial(fit_exp_tail, RANGE_MARGIN * mp.ln2 / 32, 2, FLOAT),
    "sixteenth_powers": make_sixteenth_powers,
    "sixteenth_power_errors": make_sixteenth_power_errors,
    **make_float_and_double_entries("log", partial(fit_odd_tail, log_ratio, mp.mpf("0.2"), slope=2), 3, 7),
    **make_float_and_double_entries("precise_log", fit_precise_log_tail, 4, 8),
    **make_float_and_double_entries("sin", partial(fit_odd_tail, mp.sin, mp.mpf("0.8")), 3, 6),
    **make_float_and_double_entries("cos", partial(fit_cos_tail, mp.mpf("0.8")), 3, 6),
    "two_over_pi": make_two_over_pi,
    **make_float_and_double_entries("asin", partial(fit_odd_tail, mp.asin, mp.mpf("0.5")), 5, 12),
    **make_float_and_double_entries("atan", partial(fit_odd_tail, mp.atan, 1), 9, 20),
    **make_float_and_double_entries("sinh", partial(fit_odd_tail, mp.sinh, 1), 4, 7),
    **make_float_and_double_entries("tanh", partial(fit_odd_tail, mp.tanh, mp.mpf("0.625")), 5, 11),
    "tanh_pieces": partial(fit_piecewise, mp.tanh, 0.625, 2, 0),
    **make_float_and_double_entries("erf", fit_erf_near_zero, 7, 12),
    "erfc_root_float": partial(fit_erfc_root, 4, 9, FLOAT),
    "erfc_root_double": partial(fit_erfc_root, 6, 21, DOUBLE),
    "erf_pieces": partial(fit_piecewise, mp.erf, 1.375, 3, 1),
    "inverse_erfcx_pieces": partial(fit_piecewise, lambda x: 1 / fit_special.erfcx(x / mp.sqrt(2)), 1, 2, 0),
    "normal_tail_pieces": partial(fit_piecewise, lambda x: mp.ncdf(-x), 4, 4, 0, 7),
    **fit_special.TABLES,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TABLES))
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(TABLES):
        parser.error(f"unknown table names: {', '.join(sorted(unknown))}")
    source = re.sub(r"[\s{}]", "", "".join(header.read_text() for header in HEADERS.rglob("*.hpp")))
    missing = []
    for name in arguments.names or TABLES:
        table = TABLES[name]()
        if not arguments.check:
            print(f"// {name}: {table.error:.3f} ULP\n{', '.join(format_literals(table))}")
        elif ",".join(format_literals(table)) not in source:
            missing.append(name)
    if missing:
        print("tables missing from the headers:", ", ".join(missing))
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
