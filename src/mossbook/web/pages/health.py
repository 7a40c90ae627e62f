"""Health: how a space has grown, how much of it matters, and what needs attention."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mossbook import operations
from mossbook.web.pages.request import PageRequest, Shown, page, show

CHECKED_UNASKED = 2_000  # a larger space is sampled for its charts, and checked when the person asks

_LISTED, _NAMED = 5, 3  # concerns of a kind, and memories of a concern


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float
    at: datetime
    value: int


@dataclass(frozen=True, slots=True)
class Line:
    """The growth chart in percentages, which the template draws as SVG."""

    points: list[Point]
    ticks: list[tuple[float, int]]  # the height of each rule, and its value


def line(series: Sequence[tuple[datetime, int]]) -> Line:
    """Evenly spaced values, on an axis from zero to a round number."""
    step = _round_step(max(value for _, value in series) / 4)
    top = step * max(1, math.ceil(max(value for _, value in series) / step))

    def height(value: int) -> float:
        return round(100 * (1 - value / top), 1)

    points = [
        Point(round(100 * index / (len(series) - 1), 1), height(value), at, value)
        for index, (at, value) in enumerate(series)
    ]
    return Line(points, [(height(value), value) for value in range(0, top + 1, step)])


def _round_step(least: float) -> int:
    magnitude = 10 ** max(0, math.floor(math.log10(max(least, 1))))
    return int(next(each * magnitude for each in (1, 2, 5, 10) if each * magnitude >= least))


def health_page(visit: PageRequest) -> Shown:
    found = operations.garden.overview(visit.workspace, read_up_to=CHECKED_UNASKED)
    is_checked = found.is_small or "check" in visit.query
    report = visit.book.garden.health() if is_checked else None
    concerns = (
        {kind: [each for each in report.concerns if each.kind == kind] for kind in report.counts}
        if report
        else {}
    )
    named = (
        each for listed in concerns.values() for concern in listed[:_LISTED] for each in concern.ids[:_NAMED]
    )
    return show(
        "health.html",
        visit,
        total=found.total,
        sampled=found.sampled,
        growth=line(found.growth) if found.growth else None,
        bands=[(name.capitalize(), count) for name, count in found.bands.items()],
        uses=found.uses.items(),
        report=report,
        concerns=[
            (kind, operations.garden.KINDS[kind], listed[:_LISTED]) for kind, listed in concerns.items()
        ],
        memories=visit.memories(named),
    )


ROUTES = [page("/health", health_page)]
