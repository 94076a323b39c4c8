"""the twelve statements, sorting and GPT-2 on a GPU, beside PyTorch, torch.compile, CuPy and a plain copy.
It uses the Python on PATH. Filters select statements and libraries, as in: ./dev bench cuda triad tensor torch
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from bench.harness import markdown, race
from bench.harness.worker import Worker, select_choices
from bench.headline.suite import STATEMENTS

ROUND_COUNT = 5
LARGE = 8192  # so that no operand fits in a GPU's cache
SIZES = {name: [32, 1024, LARGE] for name in [*STATEMENTS, "sort", "sort-rows"]} | {
    "logits": [128, 1024],
    "generate": [50],
}
PYTHON = [sys.executable, "-m"]
BASELINES = {
    "torch": [*PYTHON, "bench.cuda.pytorch", "eager"],
    "torch.compile": [*PYTHON, "bench.cuda.pytorch", "compile"],
    "cupy": [*PYTHON, "bench.cuda.cupy_peer"],
}
# CuPy has no neural network layers, and torch.compile would recompile each step of a generation.
UNSUPPORTED = {
    ("cupy", "logits"),
    ("cupy", "generate"),
    *(("torch.compile", name) for name in ("generate", "sort", "sort-rows")),
}
FILTERS = [*SIZES, "tensor", *BASELINES]


def time_statement(name: str, n: int, workers: Sequence[Worker], directory: Path, rounds: int) -> dict[str, float]:
    """Returns the seconds per call of each worker's fastest variant."""
    supporting_workers = [worker for worker in workers if (worker.name, name) not in UNSUPPORTED]
    entries = [entry for worker in supporting_workers for entry in race.register_variants(worker, name, n, directory)]
    race.check_results(entries, 1e-4, directory)
    race.run_interleaved_timing(entries, rounds)
    for worker in supporting_workers:
        worker.end()
    return {
        worker.name: min(entry.seconds for entry in entries if entry.worker is worker) for worker in supporting_workers
    }


def print_report(times: dict[tuple[str, int], dict[str, float]], baselines: Sequence[str], copy_seconds: float) -> None:
    def format_ratio(seconds: dict[str, float], baseline: str) -> str:
        return f"{seconds[baseline] / seconds['tensor']:.2f}" if baseline in seconds else ""

    def format_bandwidth_fraction(name: str, n: int) -> str:
        streams = STATEMENTS[name].streams if name in STATEMENTS and n == LARGE else None
        return f"{streams / 2 * copy_seconds / times[name, n]['tensor']:.0%}" if streams else ""

    lines = [
        [
            f"{name}, {n}",
            markdown.format_microseconds(seconds["tensor"]),
            *(format_ratio(seconds, baseline) for baseline in baselines),
            format_bandwidth_fraction(name, n),
        ]
        for (name, n), seconds in times.items()
    ]
    for size in sorted({n for name, n in times if name in STATEMENTS}):
        rows = [seconds for (name, n), seconds in times.items() if name in STATEMENTS and n == size]
        means = [statistics.geometric_mean(row[baseline] / row["tensor"] for row in rows) for baseline in baselines]
        lines.append([f"geometric mean, {size}", "", *(f"{mean:.2f}" for mean in means), ""])
    print(
        markdown.format_table(
            ["statement, size", "tensor, µs", *(f"{baseline} / tensor" for baseline in baselines), "of copy bandwidth"],
            lines,
        )
    )
    print(f"\nA copy reads and writes {2 * 4 * LARGE**2 / copy_seconds / 1e9:.0f} GB/s.")


def run(options: argparse.Namespace) -> None:
    subprocess.run(["ninja", "-C", options.build, "--quiet", "bench/cuda-tensor"], stdout=sys.stderr, check=True)
    os.environ.setdefault("BENCH_DEVICE", "cuda")
    baselines = [name for name in select_choices(["tensor", *BASELINES], options.words) if name in BASELINES]
    rounds = options.rounds or ROUND_COUNT
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        race.write_inputs(directory, LARGE**2)
        commands = {"tensor": [str(options.build / "bench/cuda-tensor")]} | {
            name: BASELINES[name] for name in baselines
        }
        workers = [stack.enter_context(closing(Worker(name, 1, command))) for name, command in commands.items()]
        copy_seconds = time_statement("copy", LARGE, workers[:1], directory, rounds)["tensor"]
        times = {}
        for name in select_choices(SIZES, options.words):
            for n in SIZES[name]:
                print(f"{name} {n}", file=sys.stderr)
                times[name, n] = time_statement(name, n, workers, directory, rounds)
    print_report(times, baselines, copy_seconds)
