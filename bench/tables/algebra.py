"""Tables whose statement names encode their operands, beside PyTorch, NumPy or SciPy, and Eigen."""

from collections.abc import Sequence

from bench.harness import markdown
from bench.tables.suite import Row, Table

BASELINES = {"torch": "PyTorch", "numpy": "NumPy, SciPy", "eigen": "Eigen"}


class Algebra(Table):
    def __init__(self, name: str, contents: str, checked: Sequence[str], others: Sequence[str] = ("eigen",)) -> None:
        """The results of the `checked` families are compared with PyTorch's."""
        self.name, self.checked, self.OTHER_PROGRAMS = name, checked, others
        self.__doc__ = f"{contents}.\nFilters select ops and families.\n"

    def get_sizes(self, family: str) -> Sequence[str]:
        return ["large"]

    def is_checked(self, family: str, size: str) -> bool:
        return family in self.checked

    def format_report(self, rows: Sequence[Row]) -> str:
        def get_ratio(row: Row, our_worker: str = "C++") -> float:
            return row.get_min_seconds(list(BASELINES)) / (row.get_min_seconds([our_worker]) or float("inf"))

        def format_times(row: Row) -> list[str]:
            return [
                markdown.format_microseconds(seconds) if (seconds := row.get_min_seconds([name])) else ""
                for name in ["C++", *BASELINES]
            ]

        timed = [row for row in rows if row.family != "peak"]
        details = [[row.statement, *format_times(row), f"{get_ratio(row):.2f}"] for row in timed]
        summary = []
        for family in [*sorted({row.family for row in timed}), "all"]:
            members = [row for row in timed if family in (row.family, "all")]
            means = [
                markdown.format_geometric_mean(get_ratio(row, our_worker) for row in members)
                for our_worker in ("C++", "tensor")
            ]
            lowest = min(members, key=get_ratio)
            summary.append([family, *means, f"{get_ratio(lowest):.2f} ({lowest.statement})"])
        parts = [
            markdown.format_table(["statement", "tensor, µs", *BASELINES.values(), "ratio"], details),
            markdown.format_table(["statements", "from C++", "from Python", "lowest from C++"], summary),
        ]
        seconds = {row.statement: row.get_min_seconds(["C++"], ["new", "out", "peak"]) for row in rows}
        if speedups := [
            f"{row.statement} {float32_seconds / row.get_min_seconds(['C++']):.2f}"
            for row in rows
            if (float32_seconds := row.get_min_seconds(["C++"], ["float32"]))
        ]:
            parts.append(f"Our float32 time divided by the quantized time: {', '.join(speedups)}.")
        if peak := seconds.get("matmul/peak"):
            peak_fraction = peak / seconds["matmul/2048x2048,2048x2048"]
            parts.append(
                f"The FMA peak is {2**34 / peak / 1e9:.0f} GFLOP/s. A product of 2048² reaches {peak_fraction:.0%}."
            )
        return "\n\n".join(parts)
