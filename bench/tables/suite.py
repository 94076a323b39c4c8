"""Runs a table of statements from C++ and from Python, beside PyTorch and NumPy."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from bench.harness import markdown, race
from bench.harness.worker import Worker, select_choices

ROUND_COUNT = 4
SIZES = {"small": 12, "medium": 300, "large": 3000}
BASELINES = ["torch", "numpy"]
# These families do not depend on the size, so each runs at only one.
FIXED_SIZE = {"views": "small", "bandwidth": "large"}


@dataclass(frozen=True)
class Row:
    statement: str
    family: str
    size: str
    # Keyed by worker and variant name.
    seconds: dict[tuple[str, str], float]

    def get_min_seconds(self, libraries: Sequence[str], variants: Sequence[str] = ("new", "out")) -> float:
        """Returns 0 if no entry matches."""
        return min((self.seconds[key] for key in self.seconds if key[0] in libraries and key[1] in variants), default=0)

    def get_ratio(self, our_worker: str = "C++", variants: Sequence[str] = ("new", "out")) -> float:
        return self.get_min_seconds(BASELINES, variants) / (
            self.get_min_seconds([our_worker], variants) or float("inf")
        )


def format_summary(rows: Sequence[Row]) -> str:
    def format_mean(members: Sequence[Row], our_worker: str, variants: Sequence[str]) -> str:
        return markdown.format_geometric_mean(row.get_ratio(our_worker, variants) for row in members)

    lines = []
    for size, n in reversed(SIZES.items()):
        families = sorted({row.family for row in rows if row.size == size and row.get_ratio()})
        for family in [*families, "all"] if size == "large" else ["all", "views"]:
            members = [
                row
                for row in rows
                if row.size == size
                and family == ("all" if family == "all" and row.family not in FIXED_SIZE else row.family)
            ]
            if members:
                lowest = min(members, key=Row.get_ratio)
                means = [
                    format_mean(members, *choice)
                    for choice in [("C++", ["new", "out"]), ("C++", ["new"]), ("tensor", ["new", "out"])]
                ]
                lines.append([f"{family}, {n}×{n}", *means, f"{lowest.get_ratio():.2f} ({lowest.statement})"])
    return markdown.format_table(
        ["statements", "C++, best form", "C++, new result", "Python, best form", "lowest from C++"], lines
    )


def format_details(rows: Sequence[Row]) -> str:
    sizes = [size for size in reversed(SIZES) if any(row.size == size for row in rows)]
    cells = {
        (
            row.statement,
            row.size,
        ): f"{markdown.format_microseconds(row.get_min_seconds(['C++']))} ({row.get_ratio():.1f}×)"
        for row in rows
        if row.get_ratio()
    }
    lines = [[name, *(cells.get((name, size), "") for size in sizes)] for name in sorted({name for name, _ in cells})]
    return markdown.format_table(["statement", *(f"{SIZES[size]}×{SIZES[size]}" for size in sizes)], lines)


def format_bandwidth(row: Row) -> str:
    read_seconds = row.get_min_seconds(["C++"], ["read-1", "read-4"])
    fractions = ", ".join(
        f"{read_seconds / row.get_min_seconds(['C++'], [dims]):.0%} over {dims}" for dims in ("all", "first", "last")
    )
    return f"Reading 512 MiB runs at {2**29 / read_seconds / 1e9:.1f} GB/s. Sums of it reach {fractions}."


class Table:
    FILTERS = None  # run() validates them against the worker's list of ops.
    OTHER_PROGRAMS: Sequence[str] = ()

    def __init__(self, name: str, contents: str) -> None:
        self.name = name
        filters = f"Filters select ops, families and sizes ({' '.join(SIZES)})."
        self.__doc__ = f"{contents}, beside PyTorch and NumPy.\n{filters}\n"

    def get_sizes(self, family: str) -> Sequence[str]:
        return [FIXED_SIZE[family]] if family in FIXED_SIZE else list(SIZES)

    def is_checked(self, family: str, size: str) -> bool:
        """Whether the result is compared with PyTorch's."""
        return size == "medium" and family not in ("random", "float16")

    def format_report(self, rows: Sequence[Row]) -> str:
        parts = [
            "Median µs from C++, and the faster baseline's time over ours:",
            format_details(rows),
            format_summary(rows),
        ]
        return "\n\n".join([*parts, *(format_bandwidth(row) for row in rows if row.family == "bandwidth")])

    def run(self, options: argparse.Namespace) -> None:
        targets = {name: f"bench/{self.name}-{name}" for name in ["tensor", *self.OTHER_PROGRAMS]}
        program = options.build / targets["tensor"]
        subprocess.run(["ninja", "-C", options.build, "--quiet", *targets.values()], stdout=sys.stderr, check=True)
        statements = [
            line.split("\t")[:2] for line in subprocess.check_output([program, "--list"], text=True).splitlines()
        ]
        names = {word for statement, family in statements for word in (statement.split("/")[0], family)}
        if unknown := set(options.words) - names - set(SIZES):
            sys.exit(f"unknown filter '{unknown.pop()}'")
        selected = set(select_choices(names, options.words))
        if any(self.get_sizes(family) != ["large"] for _, family in statements):
            # The operands require a size that is a multiple of 6.
            SIZES.update({size: 6 * max(1, round(n * options.scale**0.5 / 6)) for size, n in SIZES.items()})

        with ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            race.write_inputs(directory, max(SIZES.values()) ** 2)
            script = [sys.executable, "-P", "-m", "bench.tables.from_python"]
            commands: dict[str, Sequence[str | Path]] = {"C++": [program]}
            commands |= {name: [*script, name, program] for name in ["tensor", *BASELINES][options.no_python :]}
            commands |= {name: [options.build / targets[name]] for name in self.OTHER_PROGRAMS}
            threads = os.process_cpu_count() or 1
            workers = [
                stack.enter_context(closing(Worker(name, threads, command))) for name, command in commands.items()
            ]
            rows = [
                Row(
                    statement,
                    family,
                    size,
                    time_statement(workers, statement, self.is_checked(family, size), size, directory, options),
                )
                for size in select_choices(SIZES, options.words)
                for statement, family in statements
                if selected & {statement.split("/")[0], family} and size in self.get_sizes(family)
            ]
        print(self.format_report(rows))


def time_statement(
    workers: Sequence[Worker], statement: str, is_checked: bool, size: str, directory: Path, options: argparse.Namespace
) -> dict[tuple[str, str], float]:
    entries = [
        entry for worker in workers for entry in race.register_variants(worker, statement, SIZES[size], directory)
    ]
    if is_checked:
        race.check_results(
            [entry for entry in entries if entry.variant == "new" and entry.worker.name in ("C++", "torch")],
            1e-4,
            directory,
        )
    race.run_interleaved_timing(entries, options.rounds or ROUND_COUNT)
    for worker in workers:
        worker.end()
    for entry in entries if options.print_variants else []:
        print(f"{markdown.format_microseconds(entry.seconds):>10} µs  {statement} {size}  {entry}", file=sys.stderr)
    return {(entry.worker.name, entry.variant): entry.seconds for entry in entries}
