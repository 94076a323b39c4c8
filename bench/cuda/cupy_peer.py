"""The twelve statements and the sorts in CuPy: unfused, and also with cupy.fuse where that applies."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy as cp
from cupyx.scipy.special import erf, softmax

from bench.harness.torch_harness import BenchmarkContext, Variants, run_worker_loop
from bench.headline.pytorch import DRIFT, EARTH_DIAMETER, RATE, SQRT_HALF, VOLATILITY


def price_option(spot: Any, strike: Any, years: Any) -> Any:
    spread = VOLATILITY * cp.sqrt(years)
    d1 = (cp.log(spot / strike) + DRIFT * years) / spread
    first, second = (0.5 * (1 + erf(d * SQRT_HALF)) for d in (d1, d1 - spread))
    return spot * first - strike * cp.exp(-RATE * years) * second


def haversine(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
    latitude_term, longitude_term = cp.square(cp.sin((lat2 - lat1) * 0.5)), cp.square(cp.sin((lon2 - lon1) * 0.5))
    return EARTH_DIAMETER * cp.arcsin(cp.sqrt(latitude_term + cp.cos(lat1) * cp.cos(lat2) * longitude_term))


def stencil(a: Any) -> Variants:
    y = cp.zeros_like(a)
    parts = a[1:-1, 1:-1], a[:-2, 1:-1], a[2:, 1:-1], a[1:-1, :-2], a[1:-1, 2:]

    def average(out: Any, center: Any, above: Any, below: Any, left: Any, right: Any) -> None:
        out[...] = 0.2 * (center + above + below + left + right)

    def run(function: Callable[..., None]) -> Any:
        function(y[1:-1, 1:-1], *parts)
        return y

    return {"plain": partial(run, average), "fused": partial(run, cp.fuse(average))}


def build_variants(name: str, context: BenchmarkContext) -> Variants:
    n = context.n
    shapes = {"broadcast": [(n, n), (n,), (n, 1)], "narrow": [(n * n // 3, 3), (3,), (3,)]}.get(name, [(n, n)] * 4)
    operands = [cp.from_dlpack(context.load_operand(*shape)) for shape in shapes]
    a, b, c = operands[:3]
    if name == "stencil":
        return stencil(a)
    unfusable = {
        "softmax": lambda: softmax(a, 1),
        "sort": lambda: cp.sort(a.ravel()),
        "sort-rows": lambda: cp.sort(a, 1),
    }
    if name in unfusable:
        return {"plain": unfusable[name]}
    fusable: dict[str, tuple[Callable[..., Any], list[Any]]] = {
        "triad": (lambda a, b, c: a * b + c, [a, b, c]),
        "select": (lambda a, b, c: cp.where(a > b, a - b, c * 0.5), [a, b, c]),
        "gate": (lambda a, b, c: cp.tanh(b) / (1 + cp.exp(-a)) + c, [a, b, c]),
        "option": (price_option, [a, b, c]),
        "haversine": (haversine, operands),
        "broadcast": (lambda a, row, column: cp.maximum(a * row - column, 0), [a, b, c]),
        "transposed": (lambda a, b: a + b, [a, b.T]),
        "narrow": (lambda p, q, r: (p - q) * r, [a, b, c]),
        "distance": (lambda a, b: cp.sum(cp.square(a - b)), [a, b]),
        "columns": (lambda a, b: cp.sum(a * b, axis=0), [a, b]),
    }
    function, arguments = fusable[name]
    return {"plain": partial(function, *arguments), "fused": partial(cp.fuse(function), *arguments)}


run_worker_loop(build_variants)
