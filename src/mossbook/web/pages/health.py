"""Health: how a space has grown, how much of it matters, and what needs attention.

The geometry of the growth chart, in percentages. The template draws it as SVG.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate, pairwise, product

from mossbook.core.memory import Memory, Selection, is_live
from mossbook.garden.health import KINDS
from mossbook.garden.planners.priority import BANDS, band, priority
from mossbook.store.protocol import Reader, walk
from mossbook.web.pages.request import PageRequest, Shown, form, page, show

USES = ("Usually helps", "Sometimes helps", "Found, never marked", "Never found")
CHECKED_UNASKED = 2_000  # a larger space is sampled for its charts, and checked when the person asks

_PERIODS = 24
_SAMPLE = 400
_LISTED, _NAMED = 5, 3  # concerns of a kind, and memories of a concern
_ID_CHARACTERS = "abcdefghijklmnopqrstuvwxyz234567"


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float
    at: datetime
    value: int


@dataclass(frozen=True, slots=True)
class Line:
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
    return _health(visit, check=False)


def check_all(visit: PageRequest) -> Shown:
    return _health(visit, check=True)


def _health(visit: PageRequest, *, check: bool) -> Shown:
    now = visit.workspace.now()
    with visit.workspace.reading() as (reader, spaces):
        live = Selection(spaces=spaces.own, now=now)
        growth = _growth(reader, live, now) if spaces.own else []
        total = growth[-1][1] if growth else 0
        is_small = total <= CHECKED_UNASKED
        memories = _all(reader, live) if is_small else _sample(reader, live, now)
    report = visit.book.garden.health() if total and (check or is_small) else None
    concerns = (
        {kind: [each for each in report.concerns if each.kind == kind] for kind in report.counts}
        if report
        else {}
    )
    bands, uses = Counter(band(priority(each, now)) for each in memories), Counter(map(_use, memories))
    named = (
        each for listed in concerns.values() for concern in listed[:_LISTED] for each in concern.ids[:_NAMED]
    )
    return show(
        "health.html",
        visit,
        total=total,
        sampled=len(memories),
        growth=line(growth) if growth else None,
        bands=[(name.capitalize(), bands[name]) for name in BANDS],
        uses=[(name, uses[name]) for name in USES],
        report=report,
        concerns=[(kind, KINDS[kind], listed[:_LISTED]) for kind, listed in concerns.items()],
        memories=visit.memories(named),
    )


def _growth(reader: Reader, live: Selection, now: datetime) -> list[tuple[datetime, int]]:
    """Today's live memories, counted up by when each happened. The last figure is all of them."""
    oldest = reader.select(live, limit=1, order="oldest")
    if not oldest:
        return []
    span = min(max(now - oldest[0].memory.occurred_at, timedelta(days=7)), timedelta(days=3_650))
    moments = [now - span * (1 - index / _PERIODS) for index in range(_PERIODS + 1)]
    edges = [None, *moments[:-1], None]
    counts = (reader.count(replace(live, since=since, until=until)) for since, until in pairwise(edges))
    return list(zip(moments, accumulate(counts), strict=True))


def _all(reader: Reader, live: Selection) -> list[Memory]:
    return [each.memory for each in walk(reader, live)] if live.spaces else []


def _sample(reader: Reader, live: Selection, now: datetime) -> list[Memory]:
    """Ids are random, so all those with certain beginnings are a fair sample."""
    ids: list[str] = []
    for beginning in map("".join, product(_ID_CHARACTERS, repeat=2)):
        ids += reader.ids_starting(live.spaces, f"mem_{beginning}", _SAMPLE)
        if len(ids) >= _SAMPLE:
            break
    return [each.memory for each in reader.current(ids).values() if is_live(each.memory, now)]


def _use(memory: Memory) -> str:
    if memory.relevant_count:
        return USES[0] if 2 * memory.relevant_count >= memory.retrieved_count else USES[1]
    return USES[2] if memory.retrieved_count else USES[3]


ROUTES = [page("/health", health_page), form("/health", check_all)]
