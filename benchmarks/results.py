"""What a section hands back: tables, notes and perhaps a panel of the chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

MISSING = "–"
NO_TARGET = ""
NOT_MEASURED = "not measured"


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        if not self.rows:
            return f"**{self.title}**\n\nNothing in this run's data or sizes fits this table."
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"A row of {self.title!r} does not fit its columns.")
        cells = ([cell.replace("|", "\\|") for cell in line] for line in (self.columns, *self.rows))
        head, *body = (f"| {' | '.join(line)} |" for line in cells)
        return "\n".join([f"**{self.title}**", "", head, "|---" * len(self.columns) + "|", *body])


@dataclass(frozen=True, slots=True)
class Result:
    tables: Sequence[Table]
    notes: Sequence[str] = ()
    panel: str | None = None  # SVG, from `benchmarks.chart`

    def markdown(self) -> str:
        return "\n\n".join([*(table.markdown() for table in self.tables), *self.notes])


@dataclass(frozen=True, slots=True)
class Target:
    relation: str  # ≥, ≤, > or <
    bound: float
    unit: str = ""

    def cell(self, value: float | None) -> str:
        """The target and whether it was met, judged before any rounding."""
        stated = f"{self.relation}{self.bound:g}{self.unit}"
        if value is None:
            return f"{stated} {NOT_MEASURED}"
        bound = self.bound
        met = {"≥": value >= bound, "≤": value <= bound, ">": value > bound, "<": value < bound}
        return f"{stated} {'met' if met[self.relation] else '**missed**'}"


def verdict(target: Target | None, value: float | None) -> str:
    return target.cell(value) if target else NO_TARGET


class Scores(list[float]):
    """One number from 0 to 1 for each question."""

    @property
    def mean(self) -> float | None:
        return fmean(self) if self else None

    def __str__(self) -> str:
        return f"{fmean(self):.3f}" if self else MISSING
