"""twelve statements, beside Eigen, xtensor, PyTorch and torch.compile.
Filters select statements, sizes, libraries and thread settings; a category without a filter runs in full.
A run with no filter also draws docs/benchmark.svg.

statements   triad select gate option haversine broadcast transposed narrow stencil distance columns softmax
sizes        32 256 4096
libraries    tensor eigen xtensor torch torch.compile copy
threads      all-threads one-thread

For example: ./dev bench tensor eigen gate option 256
"""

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
from bench.headline import report
from bench.headline.report import COPY, OURS, Row


@dataclass(frozen=True)
class Statement:
    # How many n×n arrays it must read or write, or None if it is not memory-bound.
    streams: int | None
    # How much the libraries' results may differ, relative to the largest magnitude.
    tolerance: float = 1e-5


STATEMENTS = {
    "triad": Statement(4),
    "select": Statement(4),
    "gate": Statement(None),
    "option": Statement(None),
    "haversine": Statement(None),
    "broadcast": Statement(2),
    "transposed": Statement(3),
    "narrow": Statement(2),
    "stencil": Statement(2),
    "distance": Statement(2, tolerance=2e-3),  # Eigen adds half a million floats in sequence in each lane.
    "columns": Statement(2),
    "softmax": Statement(2),
}
SIZES = ["32", "256", "4096"]
LIBRARIES = {
    "tensor": OURS,
    "eigen": "Eigen",
    "xtensor": "xtensor",
    "torch": "PyTorch",
    "torch.compile": "torch.compile",
    "copy": COPY,
}
THREADS = {"all-threads": len(os.sched_getaffinity(0)), "one-thread": 1}
FILTERS = [*STATEMENTS, *SIZES, *LIBRARIES, *THREADS]
ROUND_COUNT = 7
MIN_UNCACHED_SIZE = 3000
CHART = Path(__file__).resolve().parents[2] / "docs" / "benchmark.svg"


def is_float64() -> bool:
    return bool(os.environ.get("BENCH_FLOAT64"))


def get_worker_command(library: str, threads: int, build: Path) -> Sequence[str | Path] | None:
    """Returns the worker's command line, or None if the library has no build for this thread count."""
    match library:
        case "torch" | "torch.compile":
            return [
                sys.executable,
                "-P",
                "-m",
                "bench.headline.pytorch",
                "eager" if library == "torch" else "compile",
            ]
        case "eigen" if threads > 1:
            return None
        case "xtensor" if threads > 1:
            program = "headline-xtensor-openmp"
        case "copy":
            program = "copy"
        case _:
            program = f"headline-{library}"
    return [build / "bench" / (f"{program}-float64" if is_float64() and library != "copy" else program)]


def start_workers(
    libraries: Sequence[str], thread_counts: Sequence[int], build: Path, stack: ExitStack
) -> list[Worker]:
    # A baseline that is faster on one thread gets that time in every table. Ours always uses the table's thread count.
    commands = [
        (library, threads, command)
        for library in libraries
        for threads in sorted(set(thread_counts if library == "tensor" else [*thread_counts, 1]))
        if (command := get_worker_command(library, threads, build))
    ]
    programs = [str(command[0].relative_to(build)) for *_, command in commands if isinstance(command[0], Path)]
    if programs and subprocess.run(["ninja", "-C", build, "--quiet", *programs], stdout=sys.stderr).returncode:
        sys.exit(1)
    os.environ.setdefault(
        "TORCHINDUCTOR_CACHE_DIR", str(build.parent / f"torchinductor{os.environ.get('ATEN_CPU_CAPABILITY', '')}")
    )
    return [
        stack.enter_context(closing(Worker(LIBRARIES[library], threads, command)))
        for library, threads, command in commands
    ]


def time_statement(name: str, n: int, workers: Sequence[Worker], directory: Path, rounds: int) -> list[race.Entry]:
    statement = STATEMENTS[name]
    entries = [
        entry
        for worker in workers
        if worker.name != COPY
        for entry in race.register_variants(worker, name, n, directory)
    ]
    if entries:
        race.check_results(entries, statement.tolerance, directory)
    # Time the copy only for sizes that exceed the caches, and only in float32, which is what it copies.
    if statement.streams and n >= MIN_UNCACHED_SIZE and not is_float64():
        entries += [
            entry
            for worker in workers
            if worker.name == COPY
            for entry in race.register_variants(worker, "copy", n, directory)
        ]
    race.run_interleaved_timing(entries, rounds)
    for worker in {entry.worker for entry in entries}:
        worker.end()
    return entries


def make_row(name: str, n: int, threads: int, entries: Sequence[race.Entry]) -> Row:
    seconds: dict[str, float] = {}
    for entry in sorted(entries, key=lambda entry: entry.seconds):
        if entry.worker.threads == threads or (entry.worker.threads == 1 and entry.worker.name != OURS):
            seconds.setdefault(entry.worker.name, entry.seconds)
    copy = seconds.pop(COPY, None)
    return Row(name, n, threads, seconds, STATEMENTS[name].streams, copy)


def run(options: argparse.Namespace) -> None:
    sizes = [max(3, round(int(n) * options.scale**0.5)) for n in select_choices(SIZES, options.words)]
    thread_counts = sorted({THREADS[word] for word in select_choices(THREADS, options.words)}, reverse=True)
    libraries = select_choices(LIBRARIES, options.words)
    rows = []
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = start_workers(libraries, thread_counts, options.build, stack)
        race.write_inputs(directory, max(sizes) ** 2)
        for n in sizes:
            for name in select_choices(STATEMENTS, options.words):
                print(f"{name} {n}", file=sys.stderr)
                entries = time_statement(name, n, workers, directory, options.rounds or ROUND_COUNT)
                rows += [make_row(name, n, threads, entries) for threads in thread_counts]
                for entry in entries if options.print_variants else []:
                    print(f"{markdown.format_microseconds(entry.seconds):>10} µs  {entry}", file=sys.stderr)

    print(report.format_report(rows, [LIBRARIES[word] for word in libraries if word != "copy"]))
    if options.chart or not (options.words or options.scale != 1 or os.environ.get("BENCH_AVX2") or is_float64()):
        from bench.headline import chart  # Importing Matplotlib takes longer than a filtered run.

        chart.draw_chart([row for row in rows if row.threads == thread_counts[0]], options.chart or CHART)
