"""A space in figures: how it has grown, and how much of it matters. A large one is sampled."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate, pairwise, product
from typing import NamedTuple

from mossbook.core.memory import Memory, Selection, is_live
from mossbook.core.records import RecordKind
from mossbook.garden.planners.priority import band_counts
from mossbook.recall.filters import select
from mossbook.store.protocol import Reader, walk
from mossbook.workspace.workspace import Workspace

_USES = ("Usually helps", "Sometimes helps", "Found, never marked", "Never found")
_PERIODS = 24
_SAMPLE = 400
_ID_CHARACTERS = "abcdefghijklmnopqrstuvwxyz234567"


@dataclass(frozen=True, slots=True, kw_only=True)
class Overview:
    total: int  # live memories
    is_small: bool  # enough to be read whole, archive and all
    growth: list[tuple[datetime, int]]
    sampled: int  # how many of them `bands` and `uses` count
    bands: dict[str, int]
    uses: dict[str, int]


def overview(workspace: Workspace, *, read_up_to: int) -> Overview:
    now = workspace.now()
    with workspace.reading() as (reader, spaces):
        live = replace(select({}, spaces, now), spaces=spaces.own)
        growth = _growth(reader, live, now) if spaces.own else []
        total = growth[-1][1] if growth else 0
        memories = _all(reader, live) if total <= read_up_to else _sample(reader, live, now)
        every = replace(live, statuses=(), now=None)
        is_small = total <= read_up_to and not (
            spaces.own and reader.select(every, limit=1, offset=read_up_to)
        )
    uses = Counter(map(_use, memories))
    return Overview(
        total=total,
        is_small=is_small,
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


_held: dict[tuple[str, str], tuple[int, dict[str, datetime]]] = {}  # by store and space: see `types_written`


class Held(NamedTuple):
    types: dict[str, datetime]  # each with a time before which none of it occurred
    has_changes: bool
    has_sessions: bool


def held(workspace: Workspace) -> Held:
    """What sorts of thing there are, here and in `global`.

    Every page asks, so a process reads only what was written since it last did. A type that has since
    lost its last memory may therefore still be named.
    """
    found: dict[str, datetime] = {}
    has_changes = False
    with workspace.reading() as (reader, spaces):
        for space in spaces.in_scope:
            after, known = _held.get(key := (workspace.store.location, space), (0, {}))
            latest, new = reader.types_written(space, after)
            if latest < after:  # a backup was restored
                known, (latest, new) = {}, reader.types_written(space, 0)
            _held[key] = latest, (known := _earliest(known, new))
            found = _earliest(found, known)
            has_changes |= latest > 0
        return Held(found, has_changes, reader.has_records(spaces.own, RecordKind.SESSION))


def _earliest(one: dict[str, datetime], other: dict[str, datetime]) -> dict[str, datetime]:
    return {name: min(at, one.get(name, at)) for name, at in (one | other).items()}
