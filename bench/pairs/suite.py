"""Suites whose workers are C++ programs built from one source file."""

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

ROUND_COUNT = 8


@dataclass
class PairedSuite:
    # The program and its argument, by worker name.
    worker_commands: dict[str, tuple[str, str]]
    statements: Sequence[str]
    sizes: Sequence[int]
    # The statements whose results must agree.
    checked: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.FILTERS = sorted({statement.split("/")[0] for statement in self.statements})
        self.__doc__ = f"{', '.join(self.worker_commands)}, each timed relative to the first.\n"

    def run(self, options: argparse.Namespace) -> None:
        programs = {f"bench/{program}" for program, _ in self.worker_commands.values()}
        subprocess.run(["ninja", "-C", options.build, "--quiet", *programs], stdout=sys.stderr, check=True)
        first_worker, *others = self.worker_commands
        selected, rows = select_choices(self.FILTERS, options.words), []
        with ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            race.write_inputs(directory, max(self.sizes) ** 2)
            workers = [
                stack.enter_context(
                    closing(Worker(name, os.cpu_count() or 1, [options.build / "bench" / program, argument]))
                )
                for name, (program, argument) in self.worker_commands.items()
            ]
            for statement in (statement for statement in self.statements if statement.split("/")[0] in selected):
                for n in self.sizes:
                    entries = [
                        entry for worker in workers for entry in race.register_variants(worker, statement, n, directory)
                    ]
                    if statement.split("/")[0] in self.checked:
                        race.check_results(entries, 1e-4, directory)
                    race.run_interleaved_timing(entries, options.rounds or ROUND_COUNT)
                    for worker in workers:
                        worker.end()
                    first_seconds = entries[0].seconds
                    ratios = {entry.worker.name: f"{entry.seconds / first_seconds:.2f}×" for entry in entries}
                    cells = (ratios.get(name, "") for name in others)
                    rows.append([statement, str(n), markdown.format_microseconds(first_seconds), *cells])
        print(markdown.format_table(["statement", "n", f"{first_worker}, µs", *others], rows))


FIXED_OPS = ["n-body/3", "matmul/4", "matmul/3", "mv/4", "mv/3", "det/4", "det/3", "inv/4", "inv/3"]
FIXED = PairedSuite(
    {"tensor": ("fixed", "tensor"), "Eigen": ("fixed", "Eigen"), "Eigen without SIMD": ("fixed-scalar", "Eigen")},
    [f"{op}/{dtype}" for op in FIXED_OPS for dtype in ("float32", "float64")],
    [100],
    ["n-body", "matmul", "mv", "det"],
)
AUTODIFF = PairedSuite(
    {form: ("autodiff", form) for form in ["plain", "jvp", "vjp"]},
    ["triad", "select", "gate", "normal", "angles", "distance"],
    [32, 300, 3000],
)
