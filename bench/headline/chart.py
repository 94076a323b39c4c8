"""The README's chart: for each size, every library's speed as a multiple of the fastest baseline's."""

import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.headline.report import OURS, Row, format_thread_count

OUR_COLOR = "#9cc3e6"
BASELINE_MARKERS = {
    "Eigen": ("o", "#b5420f"),
    "xtensor": ("s", "#1f7a4d"),
    "PyTorch": ("^", "#6b4c9a"),
    "torch.compile": ("D", "#333333"),
}


def draw_panel(axes: Axes, rows: Sequence[Row]) -> None:
    ratios = [row.ratio or 0 for row in rows]
    y_positions = range(len(rows))
    axes.barh(y_positions, ratios, height=0.7, color=OUR_COLOR, label=OURS)
    axes.axvline(1, color="#777777", linewidth=0.8)
    for y, ratio in enumerate(ratios):
        axes.annotate(f"{ratio:.1f}×", (max(ratio, 1), y), (6, 0), textcoords="offset points", va="center")
    for name, (marker, color) in BASELINE_MARKERS.items():
        if name in rows[0].seconds:
            speeds = [ratio * row.seconds[OURS] / row.seconds[name] for row, ratio in zip(rows, ratios, strict=True)]
            axes.scatter(speeds, y_positions, s=14, marker=marker, color=color, label=name, zorder=3, clip_on=False)
    axes.set_title(f"{rows[0].n}×{rows[0].n}: geometric mean {statistics.geometric_mean(ratios):.1f}×", fontsize=10)
    axes.set_xlim(0, 1.2 * max(1, *ratios))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_yticks(y_positions, [row.statement for row in rows])
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)


def draw_chart(rows: Sequence[Row], path: Path) -> None:
    """Saves the chart to `path`. All `rows` must have the same thread count."""
    if not all(row.ratio for row in rows):
        sys.exit(f"the chart requires {OURS} and at least one baseline")
    sizes = sorted({row.n for row in rows})
    with matplotlib.rc_context({"font.size": 9, "svg.hashsalt": "tensor"}):
        figure = Figure(figsize=(9, 4), layout="constrained")
        for axes, n in zip(figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0], sizes, strict=True):
            draw_panel(axes, [row for row in rows if row.n == n])
        figure.legend(
            *axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False, reverse=True
        )
        figure.supxlabel(
            f"Speed relative to the fastest peer (float32, {format_thread_count(rows[0].threads)})", fontsize=10
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
