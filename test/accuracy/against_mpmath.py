"""Measures the maximum error of each function against mpmath, through the Python package.

    python against_mpmath.py [NAME...]

Prints Markdown tables, and fails if a function exceeds its bound. exhaustive_ulp.cpp covers unary float32 functions.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial, reduce

import mpmath as mp
import numpy as np
import tensor

SAMPLE_COUNT = 4000  # per range
mp.mp.prec = 160


def ndtri(p):
    if p > 0.5:
        return -ndtri(1 - p)
    start = float(np.from_dlpack(tensor.special.ndtri(np.array(float(p)))))
    return mp.findroot(lambda y: mp.log(mp.ncdf(y) / p), start, solver="newton", df=lambda y: mp.npdf(y) / mp.ncdf(y))


def erfcx(x):
    return mp.erfc(x) * mp.exp(x * x) if x < 1e9 else (1 - 1 / (2 * x * x)) / (x * mp.sqrt(mp.pi))


def gelu_by_tanh(x):
    return x * mp.sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


def log_uniform(max_exponent):
    """Returns the range of log-uniformly distributed positive numbers up to 2^max_exponent."""
    return ("log", max_exponent)


ALL_POSITIVE, ANGLE_RANGES = log_uniform(1024), [(-7, 7), (-1e6, 1e6), log_uniform(1024)]
EXP_RANGES, LOG_RANGES = [(-1, 1), (-745, 709), log_uniform(0)], [(0.5, 2), (0, 100), ALL_POSITIVE]
UNIT_RANGES, ACTIVATION_RANGES = [(-1, 1), (0.99, 1), log_uniform(0)], [(-3, 3), (-40, 40), (-750, -690)]

# Maps each name to the reference function, the error bound in ULP, and the ranges of the argument.
UNARY = {
    "exp": (mp.exp, 2, EXP_RANGES),
    "exp2": (partial(mp.power, 2), 2, [(-1, 1), (-1074, 1024)]),
    "expm1": (mp.expm1, 2, EXP_RANGES),
    "sigmoid": (mp.sigmoid, 2, [(-40, 40), *EXP_RANGES]),
    "log": (mp.log, 2, LOG_RANGES),
    "log2": (lambda x: mp.log(x, 2), 2, LOG_RANGES),
    "log10": (mp.log10, 2, LOG_RANGES),
    "log1p": (mp.log1p, 2, [(-1, 1), ALL_POSITIVE]),
    **{name: (getattr(mp, name), 2, ANGLE_RANGES) for name in ("sin", "cos", "tan")},
    **{name: (getattr(mp, name), 2, UNIT_RANGES) for name in ("asin", "acos", "atanh")},
    **{name: (getattr(mp, name), 2, [(-3, 3), ALL_POSITIVE]) for name in ("atan", "asinh")},
    **{name: (getattr(mp, name), 2, [(-3, 3), (-710, 710), log_uniform(5)]) for name in ("sinh", "cosh", "tanh")},
    "acosh": (mp.acosh, 2, [(1, 1.01), (1, 10), (1, 1e300)]),
    "rsqrt": (lambda x: 1 / mp.sqrt(x), 2, LOG_RANGES),
    "erf": (mp.erf, 2, [(-1, 1), (-6, 6), log_uniform(0)]),
    "erfc": (mp.erfc, 4, [(-1, 1), (-6, 6), (0, 27.3)]),
    "special.erfcx": (erfcx, 4, [(-1, 1), (-26.6, 30), ALL_POSITIVE]),
    "special.ndtr": (mp.ncdf, 4, [(-1, 1), (-9, 9), (-38.5, 0)]),
    "erfinv": (mp.erfinv, 4, UNIT_RANGES),
    "special.ndtri": (ndtri, 4, [(0, 1), (0, 0.01), log_uniform(-1)]),
    "lgamma": (lambda x: mp.loggamma(x).real, 4, [(0, 3), (0, 12), (-20, 0), log_uniform(1010)]),
    "digamma": (mp.digamma, 4, [(0, 3), (0, 30), (-20, 0), ALL_POSITIVE]),
    "i0": (partial(mp.besseli, 0), 4, [(0, 4), (0, 30), (0, 713)]),
    "sinc": (mp.sincpi, 4, [(-1, 1), (-100, 100), log_uniform(60)]),
    "logit": (lambda p: mp.log(p / (1 - p)), 4, [(0, 1), (0.499, 0.501), log_uniform(-1)]),
    "special.entr": (lambda x: -x * mp.log(x), 4, [(0, 2), log_uniform(1000)]),
    "log_sigmoid": (lambda x: -mp.log1p(mp.exp(-x)), 4, [(-40, 40), *EXP_RANGES]),
    "silu": (lambda x: x * mp.sigmoid(x), 4, ACTIVATION_RANGES),
    "mish": (lambda x: x * mp.tanh(mp.log1p(mp.exp(x))), 4, ACTIVATION_RANGES),
    "gelu": (lambda x: x * mp.ncdf(x), 4, [(-3, 3), (-9, 9), (-38.5, 0)]),
    "gelu_by_tanh": (gelu_by_tanh, 4, [(-3, 3), (-9, 9), (-22, 0)]),
}
# As UNARY, with a pair of ranges per entry. These are also measured in float32.
BINARY = {
    "pow": (mp.power, 2, [((0, 4), (-4, 4)), ((0, 1000), (-12, 12)), ((0.9, 1.1), (-800, 800))]),
    "atan2": (mp.atan2, 2, [((-1, 1), (-1, 1)), (ALL_POSITIVE, ALL_POSITIVE)]),
    "hypot": (mp.hypot, 2, [((-1, 1), (-1, 1)), (ALL_POSITIVE, ALL_POSITIVE)]),
    "ldexp": (lambda x, y: x * mp.power(2, y), 2, [((-2, 2), (-140, 120))]),
    "logaddexp": (lambda x, y: mp.log(mp.exp(x) + mp.exp(y)), 4, [((-3, 3), (-3, 3)), ((-900, 900), (-900, 900))]),
    "xlogy": (lambda x, y: x * mp.log(y), 4, [((-9, 9), (0, 4)), ((-9, 9), ALL_POSITIVE)]),
    "special.xlog1py": (lambda x, y: x * mp.log1p(y), 4, [((-9, 9), (-1, 4)), ((-9, 9), ALL_POSITIVE)]),
    "polygamma": (mp.psi, 4, [(n, span) for n in (1, 2, 5, 20, 170) for span in ((0, 4), (0, 300), (-6, 0))]),
}
COMPLEX = {
    **{name: getattr(mp, name) for name in ("sqrt", "exp", "expm1", "log", "log10", "log1p")},
    **{name: getattr(mp, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(mp, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
}
# If the first real argument is below this, where the function has zeros, a result below 1 is measured in ULP of 1.
ABSOLUTE_BELOW = {"lgamma": 0, "digamma": 3, "polygamma": 0, "logaddexp": np.inf}


def sample_range(span, dtype, random, count):
    if span[0] != "log":
        return random.uniform(*span, count).astype(dtype)
    info = np.finfo(dtype)
    return np.exp2(random.uniform(info.minexp - info.nmant, min(span[1], info.maxexp - 1), count)).astype(dtype)


def compute_ulp_error(result, exact, dtype, min_magnitude):
    info = np.finfo(dtype)
    if abs(exact) > float(info.max):
        return 0 if np.isinf(result) else np.inf
    exponent = mp.frexp(max(abs(exact), min_magnitude, float(info.smallest_normal)))[1] - 1
    return (
        float(abs(mp.mpmathify(result.item()) - exact) / mp.ldexp(1, exponent - info.nmant))
        if np.isfinite(result)
        else np.inf
    )


def measure_max_error(name, exact, arguments, dtype):
    gelu_tanh = partial(tensor.gelu, approximate="tanh")
    function = gelu_tanh if name == "gelu_by_tanh" else reduce(getattr, name.split("."), tensor)
    results = np.from_dlpack(function(*arguments))
    errors = []
    for i, result in enumerate(results):
        point = [x if isinstance(x, int) else mp.mpmathify(x[i].item()) for x in arguments]
        min_magnitude = name in ABSOLUTE_BELOW and point[name == "polygamma"] < ABSOLUTE_BELOW[name]
        errors.append(compute_ulp_error(result, exact(*point), dtype, int(min_magnitude)))
    return max(errors)


def run_task(task):
    kind, name, dtype = task
    random = np.random.default_rng(0)
    if kind == "complex":
        spans = [(-2, 2), (-30, 30), (-1e-3, 1e-3)]
        points = [
            sample_range(span, dtype, random, SAMPLE_COUNT // 2)
            + 1j * sample_range(span, dtype, random, SAMPLE_COUNT // 2)
            for span in spans
        ]
        return max(measure_max_error(name, COMPLEX[name], [z], dtype) for z in points)
    exact, _, ranges = (UNARY if kind == "unary" else BINARY)[name]
    count = SAMPLE_COUNT // 20 if name == "polygamma" else SAMPLE_COUNT
    return max(
        measure_max_error(
            name,
            exact,
            [span if isinstance(span, int) else sample_range(span, dtype, random, count) for span in spans],
            dtype,
        )
        for spans in ([(span,) for span in ranges] if kind == "unary" else ranges)
    )


def main():
    within_bounds = True
    float_dtypes = [np.float32, np.float64]
    with ProcessPoolExecutor() as pool:
        for kind, table, dtypes in [
            ("unary", UNARY, float_dtypes[1:]),
            ("binary", BINARY, float_dtypes),
            ("complex", COMPLEX, float_dtypes),
        ]:
            names = [name for name in table if name in sys.argv[1:] or len(sys.argv) == 1]
            errors = pool.map(run_task, [(kind, name, dtype) for name in names for dtype in dtypes])
            print(f"\n| {kind} | {' | '.join(dtype.__name__ for dtype in dtypes)} |\n{'|---' * (1 + len(dtypes))}|")
            for name in names:
                max_errors = [next(errors) for _ in dtypes]
                print(f"| {name} | {' | '.join(f'{error:.2f}' for error in max_errors)} |", flush=True)
                within_bounds &= max(max_errors) <= (4 if kind == "complex" else table[name][1])
    return 0 if within_bounds else 1


if __name__ == "__main__":
    sys.exit(main())
