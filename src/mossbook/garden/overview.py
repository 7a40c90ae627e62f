"""A space in figures: how it has grown, and how much of it matters. A large one is sampled."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate, pairwise, product

from mossbook.core.memory import Memory, Selection, is_live
from mossbook.garden.planners.priority import band_counts
from mossbook.store.protocol import Reader, walk
from mossbook.workspace.workspace import Workspace

_USES = ("Usually helps", "Sometimes helps", "Found, never marked", "Never found")
_PERIODS = 24
_SAMPLE = 400
_ID_CHARACTERS = "abcdefghijklmnopqrstuvwxyz234567"


@dataclass(frozen=True, slots=True, kw_only=True)
class Overview:
    total: int  # live memories
    growth: list[tuple[datetime, int]]
    sampled: int  # how many of them `bands` and `uses` count
    bands: dict[str, int]
    uses: dict[str, int]


def overview(workspace: Workspace, *, read_up_to: int) -> Overview:
    now = workspace.now()
    with workspace.reading() as (reader, spaces):
        live = Selection(spaces=spaces.own, now=now)
        growth = _growth(reader, live, now) if spaces.own else []
        total = growth[-1][1] if growth else 0
        memories = _all(reader, live) if total <= read_up_to else _sample(reader, live, now)
    uses = Counter(map(_use, memories))
    return Overview(
        total=total,
        growth=growth,
        sampled=len(memories),
        bands=band_counts(memories, now),
        uses={name: uses[name] for name in _USES},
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
        return _USES[0] if 2 * memory.relevant_count >= memory.retrieved_count else _USES[1]
    return _USES[2] if memory.retrieved_count else _USES[3]
