"""The ops of nn.hpp beside PyTorch, in both memory formats."""

from collections.abc import Sequence

from bench.harness import markdown
from bench.tables.suite import Row, Table

BOTH_FORMATS = ("new", "last")


class Layers(Table):
    def __init__(self) -> None:
        self.name = "layers"
        self.__doc__ = f"{__doc__}\nFilters select ops and families.\n"

    def get_sizes(self, family: str) -> Sequence[str]:
        return ["large"]

    def is_checked(self, family: str, size: str) -> bool:
        return family != "dropout"

    def format_report(self, rows: Sequence[Row]) -> str:
        def format_times(row: Row, name: str) -> str:
            return " / ".join(
                markdown.format_microseconds(seconds)
                for variant_name in BOTH_FORMATS
                if (seconds := row.get_min_seconds([name], [variant_name]))
            )

        details = [
            [
                row.statement,
                format_times(row, "C++"),
                format_times(row, "torch"),
                f"{row.get_ratio('C++', BOTH_FORMATS):.2f}",
            ]
            for row in rows
        ]
        summary = []
        for family in [*sorted({row.family for row in rows}), "all"]:
            members = [row for row in rows if family in (row.family, "all")]
            choices = [("C++", BOTH_FORMATS), ("C++", BOTH_FORMATS[:1]), ("tensor", BOTH_FORMATS)]
            means = [markdown.format_geometric_mean(row.get_ratio(*choice) for row in members) for choice in choices]
            lowest = min(members, key=lambda row: row.get_ratio("C++", BOTH_FORMATS))
            summary.append([family, *means, f"{lowest.get_ratio('C++', BOTH_FORMATS):.2f} ({lowest.statement})"])
        return "\n\n".join(
            [
                "Median µs, contiguous / channels-last. The ratio uses each library's faster format.",
                markdown.format_table(["statement", "tensor", "PyTorch", "ratio"], details),
                markdown.format_table(
                    ["statements", "from C++", "both contiguous", "from Python", "lowest from C++"], summary
                ),
            ]
        )
