"""Checks and times one statement on several workers, in interleaved rounds so that noise affects them equally."""

import random
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.harness.worker import Worker

SAMPLE_SECONDS = 0.012
# After MIN_ROUND_COUNT rounds, an entry can be pruned if its minimum time exceeds PRUNE_RATIO times another's.
MIN_ROUND_COUNT = 2
PRUNE_RATIO = 1.5
OPERAND_COUNT = 4


@dataclass
class Entry:
    """One variant of a statement, in one worker."""

    worker: Worker
    statement: str
    index: int
    variant: str
    samples: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median_low(self.samples)

    def __str__(self) -> str:
        return f"{self.worker.name} ({self.variant}, {self.worker.threads} thread{'s' * (self.worker.threads > 1)})"


def write_inputs(directory: Path, count: int) -> None:
    """Writes one file of `count` floats per operand, uniform in (0.5, 1.5)."""
    generator = np.random.default_rng(0)
    for operand in range(OPERAND_COUNT):
        (generator.random(count, np.float32) + 0.5).tofile(directory / str(operand))


def register_variants(worker: Worker, statement: str, n: int, directory: Path) -> list[Entry]:
    return [Entry(worker, statement, index, name) for index, name in enumerate(worker.begin(statement, n, directory))]


def check_results(entries: Sequence[Entry], tolerance: float, directory: Path) -> None:
    """Exits unless every result matches the first entry's, within `tolerance` times its largest magnitude."""

    def read_result(entry: Entry) -> np.ndarray:
        # All entries share one file, because page faults on a new one cost more than most statements.
        path = directory / "result"
        path.touch()
        return np.memmap(path, np.float32, "r", shape=entry.worker.write_result(entry.index, path))

    expected = np.array(read_result(entries[0]))
    difference = np.abs(expected)
    scale = difference.max() or 1
    for entry in entries[1:]:
        result = read_result(entry)
        if result.size != expected.size:
            sys.exit(f"{entry} returned {result.size} values, but {entries[0]} returned {expected.size}")
        error = np.abs(np.subtract(result, expected, out=difference), out=difference).max() / scale
        if not error <= tolerance:
            sys.exit(f"{entry.statement}: {entry} differs from {entries[0]} by {error:.2g}, more than {tolerance:g}")


def run_interleaved_timing(entries: Sequence[Entry], rounds: int) -> None:
    rng, active = random.Random(0), list(entries)
    for round_number in range(1, rounds + 1):
        rng.shuffle(active)
        for entry in active:
            entry.samples.append(entry.worker.time(entry.index, SAMPLE_SECONDS))
        if round_number >= MIN_ROUND_COUNT:
            active = [entry for entry in active if not _can_prune(entry, entries)]


def _can_prune(entry: Entry, entries: Sequence[Entry]) -> bool:
    """Whether `entry` is a slower variant in its own worker, or is slow and dominated by two other libraries."""
    min_seconds = min(entry.samples)
    faster_workers = [
        other.worker
        for other in entries
        if other.statement == entry.statement and PRUNE_RATIO * min(other.samples) < min_seconds
    ]
    faster_libraries = {worker.name for worker in faster_workers if worker.threads <= entry.worker.threads}
    return entry.worker in faster_workers or (min_seconds > 2 * SAMPLE_SECONDS and len(faster_libraries) >= 2)
