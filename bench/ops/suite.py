"""every pointwise op, activation and factory, from C++ and from Python, beside PyTorch and NumPy.
Filters select ops (by name), dtypes and sizes; a category without a filter runs in full.

dtypes  float32 float64 bfloat16 (integers of the same size for the ops that accept no floats)
sizes   small large

For example: ./dev bench ops erf gelu float32 large
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from bench.harness import markdown, race
from bench.harness.worker import Worker, select_choices

FILTERS = None  # run() validates them against the worker's list of ops.
ROUND_COUNT = 3
SIZES = {"small": 16, "large": 2**22}
DTYPES = ["float32", "float64", "bfloat16"]
REPORTED_DTYPE = {
    "int32": "float32",
    "int64": "float64",
    "int16": "bfloat16",
    "complex64": "float32",
    "complex128": "float64",
}

# Inputs are uniform in (-3, 3), unless the op's domain is narrower.
DOMAINS = {
    (0.01, 0.99): "asin acos atanh erfinv logit special.ndtri",
    (1, 7): "acosh mvlgamma",
    (0.1, 6): """log log2 log10 log1p sqrt rsqrt pow xlogy special.xlog1py special.entr lgamma digamma polygamma
        bitwise_left_shift bitwise_right_shift""",
}


@dataclass(frozen=True)
class Row:
    op: str
    dtype: str
    size: str
    # Keyed by worker and variant name.
    seconds: dict[tuple[str, str], float]

    def get_min_seconds(self, libraries: Sequence[str], variants: Sequence[str] = ("new", "out")) -> float | None:
        times = [time for (name, variant), time in self.seconds.items() if name in libraries and variant in variants]
        return min(times, default=None)

    def get_ratio(self, our_worker: str = "C++", variants: Sequence[str] = ("new", "out")) -> float | None:
        """The baseline's time divided by ours: PyTorch's for small inputs, and for large ones NumPy's if it is less."""
        baseline_seconds = self.get_min_seconds(["torch"] if self.size == "small" else ["torch", "numpy"], variants)
        our_seconds = self.get_min_seconds([our_worker], variants)
        return baseline_seconds / our_seconds if baseline_seconds and our_seconds else None


def format_summary(rows: Sequence[Row]) -> str:
    lines = []
    for size in SIZES:
        for title, our_worker, variants in [
            ("C++, each side's best form", "C++", ("new", "out")),
            ("C++, new result", "C++", ("new",)),
            ("Python, each side's best form", "tensor", ("new", "out")),
        ]:
            ratios = {
                f"{row.op}, {row.dtype}": ratio
                for row in rows
                if row.size == size and (ratio := row.get_ratio(our_worker, variants))
            }
            if ratios:
                lowest = min(ratios, key=ratios.__getitem__)
                mean = statistics.geometric_mean(ratios.values())
                lines.append([f"{SIZES[size]:,}", title, f"{mean:.2f}", f"{ratios[lowest]:.2f} ({lowest})"])
    return markdown.format_table(["elements", "called from", "geometric mean", "lowest"], lines)


def format_details(rows: Sequence[Row]) -> str:
    columns = [
        (size, dtype)
        for size in reversed(SIZES)
        for dtype in DTYPES
        if any((row.size, row.dtype) == (size, dtype) for row in rows)
    ]
    cells = {
        (
            row.op,
            row.size,
            row.dtype,
        ): f"{markdown.format_microseconds(row.get_min_seconds(['C++']) or 0)} ({ratio:.1f}×)"
        for row in rows
        if (ratio := row.get_ratio())
    }
    lines = [[op, *(cells.get((op, *column), "") for column in columns)] for op in sorted({row.op for row in rows})]
    return markdown.format_table(["op", *(f"{size} {dtype}" for size, dtype in columns)], lines)


def run(options: argparse.Namespace) -> None:
    program = options.build / "bench" / "ops-tensor"
    subprocess.run(["ninja", "-C", options.build, "--quiet", "bench/ops-tensor"], stdout=sys.stderr, check=True)
    cases = [line.split() for line in subprocess.check_output([program, "--list"], text=True).splitlines()]
    names = {case.split(":")[0] for case, *_ in cases}
    if unknown := set(options.words) - names - {*SIZES, *DTYPES}:
        sys.exit(f"unknown filter '{unknown.pop()}'")
    ops, dtypes, threads = (
        select_choices(names, options.words),
        select_choices(DTYPES, options.words),
        os.process_cpu_count() or 1,
    )

    SIZES.update({size: max(1, round(count * options.scale)) for size, count in SIZES.items()})
    rows = []
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        race.write_inputs(directory, max(SIZES.values()))
        commands: dict[str, Sequence[str | Path]] = {
            "C++": [program],
            **{
                name: [sys.executable, "-P", "-m", "bench.ops.from_python", name]
                for name in ("tensor", "torch", "numpy")[options.no_python :]
            },
        }
        workers = [stack.enter_context(closing(Worker(name, threads, command))) for name, command in commands.items()]
        for size in select_choices(SIZES, options.words):
            for case, *kinds in cases:
                op, dtype = case.split(":")
                dtype = REPORTED_DTYPE.get(dtype, dtype)
                if op not in ops or dtype not in dtypes:
                    continue
                low, high = next((domain for domain, members in DOMAINS.items() if op in members.split()), (-3, 3))
                statement = ",".join([case, str(low), str(high), *kinds])
                entries = [
                    entry
                    for worker in workers
                    for entry in race.register_variants(worker, statement, SIZES[size], directory)
                ]
                race.run_interleaved_timing(entries, options.rounds or ROUND_COUNT)
                for worker in workers:
                    worker.end()
                rows.append(
                    Row(op, dtype, size, {(entry.worker.name, entry.variant): entry.seconds for entry in entries})
                )
                for entry in entries if options.print_variants else []:
                    print(
                        f"{markdown.format_microseconds(entry.seconds):>10} µs  {case} {size}  {entry}", file=sys.stderr
                    )
    print(f"Median µs from C++, and the baseline's time over ours:\n\n{format_details(rows)}\n\n{format_summary(rows)}")
