"""The headline results, as Markdown."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from bench.harness import markdown

OURS = "tensor"
COPY = "copy"


@dataclass(frozen=True)
class Row:
    statement: str
    n: int
    threads: int
    seconds: dict[str, float]
    streams: int | None
    copy_seconds: float | None

    @property
    def ratio(self) -> float | None:
        """The fastest baseline's time divided by ours."""
        baseline_seconds = [seconds for name, seconds in self.seconds.items() if name != OURS]
        return min(baseline_seconds) / self.seconds[OURS] if baseline_seconds and OURS in self.seconds else None

    @property
    def copy_bandwidth_fraction(self) -> float | None:
        """Our bandwidth as a fraction of that of a copy, which has two streams."""
        if self.streams and self.copy_seconds and OURS in self.seconds:
            return (self.streams / self.seconds[OURS]) / (2 / self.copy_seconds)
        return None


def format_thread_count(threads: int) -> str:
    return "one thread" if threads == 1 else f"{threads} threads"


def format_group(rows: Sequence[Row], libraries: Sequence[str]) -> str:
    """Formats the rows of one size and thread count. Omits empty columns."""
    columns = {
        "statement": [row.statement for row in rows],
        **{name: [markdown.format_microseconds(row.seconds[name]) for row in rows] for name in libraries},
        "ratio": [f"{row.ratio:.2f}" if row.ratio else "" for row in rows],
        "of copy bandwidth": [
            f"{row.copy_bandwidth_fraction:.0%}" if row.copy_bandwidth_fraction else "" for row in rows
        ],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    n = rows[0].n
    caption = f"{n}×{n}, {format_thread_count(rows[0].threads)}, median µs"
    if copies := [row.copy_seconds for row in rows if row.copy_seconds]:
        caption += f"; a copy moves {2 * 4 * n * n / statistics.median(copies) / 1e9:.1f} GB/s"
    return f"{caption}:\n\n{markdown.format_table(list(columns), list(zip(*columns.values(), strict=True)))}"


def format_report(rows: Sequence[Row], libraries: Sequence[str]) -> str:
    parts, summary = [], []
    for threads, n in sorted({(row.threads, row.n) for row in rows}, key=lambda key: (-key[0], key[1])):
        group = [row for row in rows if (row.threads, row.n) == (threads, n)]
        parts.append(format_group(group, libraries))
        if ratios := {row.statement: row.ratio for row in group if row.ratio}:
            lowest = min(ratios, key=ratios.__getitem__)
            mean = statistics.geometric_mean(ratios.values())
            summary.append([f"{n}×{n}", str(threads), f"{mean:.2f}", f"{ratios[lowest]:.2f} ({lowest})"])
    if summary:
        header = ["size", "threads", "geometric mean", "lowest"]
        parts.append(f"The ratio, the fastest baseline's time over ours:\n\n{markdown.format_table(header, summary)}")
    return "\n\n".join(parts)
