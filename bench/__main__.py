"""The driver behind ./dev bench.

Each suite has run() and FILTERS: the filter words that it accepts, or None if it validates them itself."""

import argparse
from pathlib import Path
from typing import Any

from bench import compile_time
from bench.cuda import suite as cuda
from bench.headline import suite as headline
from bench.models import suite as models
from bench.ops import suite as ops
from bench.pairs import suite as pairs
from bench.tables.algebra import Algebra
from bench.tables.layers import Layers
from bench.tables.suite import Table

SUITES: dict[str, Any] = {
    "headline": headline,
    "ops": ops,
    "moves": Table("moves", "the views, and the ops that copy, index and mask"),
    "statistics": Table("statistics", "reductions, scans, sorting and random numbers"),
    "variety": Table("variety", "an op of each kind, on other dtypes and strides"),
    "algebra": Algebra(
        "algebra", "products, linear algebra and FFTs, beside PyTorch, SciPy and Eigen", ["products", "fft"]
    ),
    "sparse": Algebra("sparse", "sparse and nested tensors, beside PyTorch, SciPy and Eigen", ["dense-products"]),
    "quantized": Algebra("quantized", "quantized ops and layers, beside PyTorch", [], []),
    "layers": Layers(),
    "fixed": pairs.FIXED,
    "autodiff": pairs.AUTODIFF,
    "models": models,
    "cuda": cuda,
    "compile": compile_time,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        usage="%(prog)s [suite] [filter ...] [options]",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"{name}: {suite.__doc__}" for name, suite in SUITES.items()),
    )
    parser.add_argument("words", nargs="*", metavar="suite, filter", help="the suite is headline by default")
    parser.add_argument("--rounds", type=int, help="how many times each library is timed")
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of elements, where sizes are set")
    parser.add_argument("--no-python", action="store_true", help="skip our Python package, which is slow to build")
    parser.add_argument(
        "--spellings", dest="print_variants", action="store_true", help="print the time of every variant of a statement"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write the chart to FILE, even for a filtered run")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()

    suite = SUITES[options.words.pop(0)] if options.words and options.words[0] in SUITES else headline
    for word in options.words:
        if suite.FILTERS is not None and word not in suite.FILTERS:
            parser.error(f"unknown filter '{word}'; expected one of: {' '.join(suite.FILTERS) or 'none'}")
    if options.rounds is not None and options.rounds < 1:
        parser.error(f"expected --rounds >= 1, got {options.rounds}")
    if not options.scale > 0:
        parser.error(f"expected --scale > 0, got {options.scale}")
    suite.run(options)


main()
