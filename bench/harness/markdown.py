"""Markdown tables that are readable both in a terminal and in the docs."""

import statistics
from collections.abc import Iterable, Sequence


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the others right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    separator = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]

    def format_row(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(format_row, [header, separator, *rows]))


def format_microseconds(seconds: float) -> str:
    """Formats `seconds` in microseconds, to three significant digits."""
    rounded = float(f"{seconds * 1e6:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def format_geometric_mean(ratios: Iterable[float]) -> str:
    """Skips each ratio of 0, which marks a library that did not run."""
    timed = [ratio for ratio in ratios if ratio]
    return f"{statistics.geometric_mean(timed):.2f}" if timed else ""
