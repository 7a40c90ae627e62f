"""What a section hands back: tables, notes and perhaps a panel of the chart."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

MISSING = "–"
NOT_MEASURED = "not measured"


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        if not self.rows:
            return f"**{self.title}**\n\nNothing in this run's data or sizes fits this table."
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
        return f"**{self.title}**\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in cells)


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

    def cells(self, value: float | None) -> list[str]:
        """The target and whether it was met, judged before any rounding."""
        stated = f"{self.relation} {self.bound:g}{self.unit}"
        if value is None:
            return [stated, NOT_MEASURED]
        bound = self.bound
        met = {"≥": value >= bound, "≤": value <= bound, ">": value > bound, "<": value < bound}
        return [stated, "yes" if met[self.relation] else "**no**"]


def verdict(target: Target | None, value: float | None) -> list[str]:
    return target.cells(value) if target else [MISSING, MISSING]


@dataclass(slots=True)
class Scores:
    """One number from 0 to 1 for each question, with the held-out ones known apart."""

    values: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)

    def add(self, value: float, held_out: bool) -> None:
        self.values.append(value)
        if held_out:
            self.held_out.append(value)

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.values else None

    def __str__(self) -> str:
        if not self.values:
            return MISSING
        return f"{self.mean:.3f} ({f'{fmean(self.held_out):.3f}' if self.held_out else MISSING})"
