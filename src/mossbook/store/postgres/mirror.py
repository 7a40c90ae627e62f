"""What a search needs of a space's memories in use, kept in this process between searches.

With it, choosing candidates takes no round trip and none of the database's time, and is exact. Each snapshot
brings it up to date first. A space's keys rise in commit order, so what is new lies past the last one seen.
What has left without a successor here, by a move or an erasure, shows in the space's totals.

A mirror is never changed, only followed by another, so threads at different snapshots share it unlocked.
"""

import threading
import time
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, compress, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mossbook.core.memory import Selection
from mossbook.core.workers import Caches, return_freed_memory
from mossbook.store.candidates import ABSENT, DESCRIBED, REACH
from mossbook.store.filters import bounds_for
from mossbook.store.index import Bytes, Floats, Integers, Statistics, hashes_of, inverse_norms, keyword_hash
from mossbook.store.postgres import vectors
from mossbook.store.postgres.snapshot import Snapshot
from mossbook.store.postgres.vectors import Model
from mossbook.store.sql import Row
from mossbook.store.trips import together

Mask = NDArray[np.bool_]

_AT_ONCE = 1_000  # memories; a larger space is read only by a process that keeps searching it
_SEARCHES_FIRST = 6
_PAGE = 2_000  # rows; as they arrive they take several times the room
_FEW = 300  # memories; the usage of so few is read before it is known which are wanted
_RECENT = 200  # rows, before the two parts are made one
_UNUSED_SECONDS = 600
_MOST_NEW = 2_000  # rows; after more it is read afresh, if it still fits

_ROWS = f"""SELECT {DESCRIBED}, status, expires, coalesce(-surface, 0), sent
FROM revisions r LEFT JOIN usage ON false, LATERAL (
    SELECT min(part) surface, string_agg(halfvec_send(vector), '' ORDER BY part) sent FROM vectors
    WHERE revision = r.key AND model = (SELECT key FROM models WHERE name = ?1)
) parts WHERE r.space = ?2 AND until IS NULL"""
_WHOLE = f"{_ROWS} AND status != 'archived'"
# Whatever changes a space's memories in use writes its totals. The `||` keeps the plan to the keys' index.
_NEW = f"""{_ROWS} AND r.key = ANY(ARRAY(
    (SELECT key FROM revisions WHERE key > ?3 AND space || '' = ?2 AND until IS NULL
        AND (SELECT xmin::text FROM totals WHERE space = ?2) IS DISTINCT FROM ?4
        ORDER BY key LIMIT {_MOST_NEW})
    UNION ALL SELECT revision FROM vectors
    WHERE revision = ANY(?5::bigint[]) AND model = (SELECT key FROM models WHERE name = ?1) AND part = 0
))"""
_USAGE = """SELECT memory, retrieved_count, relevant_count FROM usage
WHERE memory = ANY(string_to_array(?, ' '))"""
_ALL_USAGE = """SELECT memory, retrieved_count, relevant_count FROM usage
WHERE memory = ANY(ARRAY(SELECT memory FROM revisions WHERE space = ?
    AND until IS NULL AND status != 'archived'))"""
_TOTALS = "SELECT memories, length, xmin::text FROM totals WHERE space = ?"


class Totals(NamedTuple):
    memories: int = 0
    length: int = 0
    written_by: str = ""

    def size(self, model: Model | None) -> int:
        """In bytes, roughly. A long memory has a vector for every few dozen keywords."""
        passages = max(self.memories, self.length // 50)
        return 1_200 * self.memories + 24 * self.length + passages * (model.dimensions if model else 0)


class Entry(NamedTuple):
    described: Row
    status: str
    expires: int | None
    surface_tags: int  # so many of its vectors come before those of its passages
    vectors: Bytes | None


def _entries(found: Iterable[Row], model: Model | None) -> list[Entry]:
    return [
        Entry(
            tuple(described), status, expires, tags, vectors.integers(sent, model) if sent and model else None
        )
        for *described, status, expires, tags, sent in found
    ]


class Part:
    """Some entries in rising order of key, with their columns."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries = sorted(entries, key=lambda each: each.described[0])
        columns: list[Any] = list(zip(*(each.described for each in entries), strict=True))
        keys, ids, packed, types, _, _, sessions, _, _, turns, occurred = columns[:11]
        self.keys, self.occurred = np.array(keys, np.int64), np.array(occurred, np.int64)
        self._expiring = np.flatnonzero([each.expires is not None for each in entries])
        self._expires = np.array([each.expires for each in entries if each.expires is not None], np.int64)
        self.rows = {memory_id: row for row, memory_id in enumerate(ids)}
        self.turns: dict[tuple[str, int], list[int]] = {}
        for row, (session, turn) in enumerate(zip(sessions, turns, strict=True)):
            if session is not None:
                self.turns.setdefault((session, turn), []).append(row)
        self._sorts: dict[tuple[str, str], int] = {}
        self._sort = np.array(
            [
                self._sorts.setdefault((each.status, kind), len(self._sorts))
                for each, kind in zip(entries, types, strict=True)
            ]
        )
        hashes, holders = hashes_of(packed)
        order = hashes.argsort()[np.count_nonzero(hashes < 0) :]  # phrases are not listed
        self._hashes, self._holders = hashes[order], holders[order].astype(np.int32)
        self.is_embedded = np.array([each.vectors is not None for each in entries])
        if held := [each.vectors for each in entries if each.vectors is not None]:
            matrix, bounds = np.concatenate(held), list(accumulate(map(len, held), initial=0))
            self._vectors = matrix, inverse_norms(matrix), np.array(bounds[:-1])
            for row, (start, end) in zip(
                np.flatnonzero(self.is_embedded).tolist(), pairwise(bounds), strict=True
            ):
                entries[row] = entries[row]._replace(vectors=matrix[start:end])  # so that they are held once

    def cosines(self, query: Bytes | None) -> Floats:
        """The best of each entry."""
        best = np.full(len(self.keys), ABSENT)
        if query is not None and self.is_embedded.any():
            import numkong  # a search by keywords has no use for it

            matrix, scales, firsts = self._vectors
            dots = np.asarray(numkong.cdist(query[None], matrix, metric="dot", out_dtype="float32"))[0]
            best[self.is_embedded] = np.maximum.reduceat(dots * scales, firsts) * inverse_norms(query[None])
        return best

    def holders(self, hashes: Integers) -> Iterator[tuple[int, NDArray[np.int32]]]:
        """The place of each keyword that is held here, and the rows that hold it."""
        starts, ends = self._hashes.searchsorted(np.stack([hashes, hashes + 1])).tolist()
        for place, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if start < end:
                yield place, self._holders[start:end]

    def passing(self, selection: Selection) -> Mask:
        """For a selection that `is_plain`."""
        passes: Mask = np.array(
            [
                status in selection.statuses and kind in (selection.types or (kind,))
                for status, kind in self._sorts
            ]
        )[self._sort]
        if selection.now and len(self._expiring):
            passes[self._expiring] &= self._expires > bounds_for(self._expires, selection.now)
        if selection.since:
            passes &= self.occurred >= bounds_for(self.occurred, selection.since)
        if selection.until:
            passes &= self.occurred < bounds_for(self.occurred, selection.until)
        return passes


def is_plain(selection: Selection) -> bool:
    """Whether a mirror has all that its filters test. Otherwise the database says what passes."""
    names = ("spaces", "now", "statuses", "types", "since", "until")
    return selection == Selection(**{name: getattr(selection, name) for name in names})


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Mirror:
    era: tuple[str, Model | None]
    totals: Totals
    last_key: int = 0
    parts: list[tuple[Part, Mask]] = field(default_factory=list)  # each with the rows that are still in use
    usage: dict[str, Row] | None = None  # by memory; only in the copy that one snapshot has

    def unembedded(self) -> list[int]:
        return [key for part, held in self.parts for key in part.keys[held & ~part.is_embedded].tolist()]

    def after(self, entries: list[Entry], totals: Totals) -> "Mirror | None":
        """Each entry replaces its memory's. None if the result does not tally."""
        parts = self.parts
        if entries:
            parts, kept = [], [each for each in entries if each.status != "archived"]
            ids = [each.described[1] for each in entries]
            is_due = len(kept) + sum(len(part.keys) for part, _ in self.parts[1:]) > _RECENT
            for place, (part, held) in enumerate(self.parts):
                held = held.copy()
                held[[part.rows[each] for each in ids if each in part.rows]] = False
                if place or is_due:
                    kept += compress(part.entries, held)
                else:
                    parts.append((part, held))
            parts += [(Part(kept), np.ones(len(kept), bool))] if kept else []
        if sum(np.count_nonzero(held) for _, held in parts) != totals.memories:
            return None
        last_key = max([self.last_key, *(each.described[0] for each in entries)])
        return replace(self, totals=totals, last_key=last_key, parts=parts)


class Mirrors:
    """Those of one store. They hold the vectors of the model that was last asked about."""

    def __init__(self) -> None:
        self.latest: dict[str, Mirror] = {}  # by space
        self.model: str | None = None
        self._searches = Counter[str]()
        self._used_at: dict[str, float] = {}
        self._loading = threading.Lock()

    def of(
        self, snapshot: Snapshot, spaces: Sequence[str], model: str | None = None, *, may_load: bool = False
    ) -> "Held | None":
        """As the snapshot sees them; None unless every one of these spaces is mirrored."""
        name = model or self.model
        if missing := [each for each in spaces if (each, name) not in snapshot.mirrors]:
            together(*(partial(self._catch_up, snapshot, each, name) for each in missing))
        for space in spaces if may_load else ():
            if snapshot.mirrors[space, name] is None:
                snapshot.mirrors[space, name] = self._load(snapshot, space, name)
        found = [mirror for each in spaces if (mirror := snapshot.mirrors[each, name])]
        return Held(found) if len(found) == len(spaces) else None

    def _catch_up(self, snapshot: Snapshot, space: str, name: str | None) -> None:
        old, self._used_at[space] = snapshot.earlier_mirrors.get(space), time.monotonic()

        def new_rows() -> list[Row]:
            if old is None:
                return []
            lacking = old.unembedded() if old.era[1] else []
            return snapshot.rows(_NEW, name, space, old.last_key, old.totals.written_by, lacking)

        def usage() -> dict[str, Row] | None:
            if old is None or old.totals.memories > _FEW:
                return None
            return {row[0]: row[1:] for row in snapshot.rows(_ALL_USAGE, space)}

        (era, totals), found, used = together(partial(_standing, snapshot, space, name), new_rows, usage)
        mirror = None
        if old and old.era == era and len(found) < _MOST_NEW and self._fits(space, totals.size(era[1])):
            mirror = old.after(_entries(found, era[1]), totals)
        if old and self.latest.get(space) is old:
            if mirror is None:
                self.latest.pop(space, None)
            else:
                self.latest[space] = mirror
        snapshot.mirrors[space, name] = mirror and replace(mirror, usage=used)
        self._searches[space] += 1

    def _load(self, snapshot: Snapshot, space: str, name: str | None) -> Mirror | None:
        era, totals = _standing(snapshot, space, name)
        if not totals.memories:
            self.latest.setdefault(space, empty := Mirror(era, totals))
            return empty
        is_wanted = totals.memories <= _AT_ONCE or self._searches[space] > _SEARCHES_FIRST
        # Whoever finds another thread at it, or done with it, asks the database this time.
        if not is_wanted or not self._loading.acquire(blocking=False):
            return None
        try:
            if space in self.latest or not self._fits(space, totals.size(era[1])):
                return None
            if mirror := Mirror(era, totals).after(
                _entries(snapshot.paged(_PAGE, _WHOLE, name, space), era[1]), totals
            ):
                self.latest[space] = mirror
            else:
                self._searches[space] = 0  # its totals are damaged
            if totals.memories > _AT_ONCE:
                return_freed_memory()
            return mirror
        finally:
            self._loading.release()

    def _fits(self, space: str, size: int) -> bool:
        """None that is in use gives way, or two spaces could push each other out at every search."""
        for other, mirror in self.latest.copy().items():
            if time.monotonic() - self._used_at[other] > _UNUSED_SECONDS:
                self.latest.pop(other, None)
            elif other != space:
                size += mirror.totals.size(mirror.era[1])
        return size <= Caches.most_bytes


def _standing(snapshot: Snapshot, space: str, name: str | None) -> tuple[tuple[str, Model | None], Totals]:
    state, models, totals = together(
        snapshot.state, partial(vectors.every_model, snapshot), partial(snapshot.rows, _TOTALS, space)
    )
    return (state.era, models.get(name or "")), Totals(*totals[0]) if totals else Totals()


class Held:
    """The memories of some mirrors. A row is a place among all their parts, laid end to end."""

    def __init__(self, mirrors: Sequence[Mirror]) -> None:
        self._mirrors = mirrors
        self.parts = [each for mirror in mirrors for each in mirror.parts]
        self._spaces = [number for number, mirror in enumerate(mirrors) for _ in mirror.parts]
        *self._starts, self.size = accumulate((len(part.keys) for part, _ in self.parts), initial=0)

    def statistics(self, keywords: Sequence[str]) -> Statistics:
        frequencies, hashes = [0] * len(keywords), _hashes(keywords)
        for part, held in self.parts:
            is_whole = held.all()
            for place, rows in part.holders(hashes):
                frequencies[place] += len(rows) if is_whole else int(np.count_nonzero(held[rows]))
        totals = [each.totals for each in self._mirrors]
        memories, length = sum(each.memories for each in totals), sum(each.length for each in totals)
        return Statistics(memories, length, np.array(frequencies, np.int64))

    def usage(self, snapshot: Snapshot, ids: Sequence[str]) -> dict[str, Row]:
        """How often each was retrieved and relevant, if ever."""
        if any(each.usage is None and each.parts for each in self._mirrors):
            return {row[0]: row[1:] for row in snapshot.rows(_USAGE, " ".join(ids))}
        return {key: counts for each in self._mirrors for key, counts in (each.usage or {}).items()}

    def weigh(self, keywords: Sequence[str], weights: Floats) -> Floats:
        """For each row, the weight of those that it holds."""
        scores, hashes = np.zeros(self.size, np.float32), _hashes(keywords)
        for (part, _), start in zip(self.parts, self._starts, strict=True):
            if found := list(part.holders(hashes)):
                places, lists = zip(*found, strict=True)
                each = np.repeat(weights[list(places)], list(map(len, lists)))
                scores[start : start + len(part.keys)] = np.bincount(
                    np.concatenate(lists), each, len(part.keys)
                )
        return scores

    def rows_of(self, ids: Sequence[str]) -> list[int]:
        parts = zip(self.parts, self._starts, strict=True)
        return [start + part.rows[each] for (part, _), start in parts for each in ids if each in part.rows]

    def neighbours(self, rows: Integers) -> list[int]:
        """In their sessions, whether or not they are still in use."""
        found: list[int] = []
        for row, entry in zip(rows.tolist(), self.at(rows), strict=True):
            space = self._spaces[bisect(self._starts, row) - 1]
            session, turn = entry.described[6], entry.described[9]
            for (part, _), start, owner in zip(self.parts, self._starts, self._spaces, strict=True):
                for near in (
                    range(turn - REACH, turn + REACH + 1) if session is not None and owner == space else ()
                ):
                    found += [start + each for each in part.turns.get((session, near), ())]
        return found

    def at(self, rows: Integers) -> list[Entry]:
        numbers = (np.searchsorted(self._starts, rows, "right") - 1).tolist()
        return [
            self.parts[number][0].entries[row - self._starts[number]]
            for number, row in zip(numbers, rows.tolist(), strict=True)
        ]

    def entries(self, keys: Integers) -> dict[int, Entry]:
        found = {}
        for part, held in self.parts:
            rows = part.keys.searchsorted(keys).clip(max=len(part.keys) - 1)
            rows = rows[(part.keys[rows] == keys) & held[rows]]
            found.update({part.entries[row].described[0]: part.entries[row] for row in rows.tolist()})
        return found


def _hashes(keywords: Sequence[str]) -> Integers:
    return np.array([keyword_hash(each) for each in keywords], np.int64)
