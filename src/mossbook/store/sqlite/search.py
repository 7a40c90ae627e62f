"""Choosing the candidates for one search, and the caches that are kept between searches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import apsw
import numpy as np
from numpy.typing import NDArray

from mossbook.core.memory import Selection
from mossbook.store.candidates import (
    ABSENT,
    DESCRIBED,
    POSTINGS,
    REACH,
    SAMPLE,
    SEEDS,
    WHOLE,
    background_of,
    described,
    promise,
    top,
)
from mossbook.store.filters import compared
from mossbook.store.index import Candidates, Floats, Integers, Probe, restore
from mossbook.store.protocol import LESSONS_USED
from mossbook.store.rows import day_micros, micros, to_json
from mossbook.store.sql import EACH, all_of
from mossbook.store.sqlite import words
from mossbook.store.sqlite.reader import integers, meta, where
from mossbook.store.sqlite.vectors import VectorIndex

Mask = NDArray[np.bool_]

_KEPT = 16
_MASKED_UP_TO = 20_000  # revisions, whose mask takes about 20 ms

_KEYS_KEPT = 1_000_000
_ENTRY_COST = 50  # so that many short lists are bounded too


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class _Known:
    passing: Mask  # indexed by revision key
    erasures: int
    next_expiry: tuple[int | None, ...]  # of a moment, and of a bare date


class Masks:
    def __init__(self) -> None:
        self._known: dict[str, _Known] = {}

    def __contains__(self, selection: Selection) -> bool:
        return _name(selection) in self._known

    def passing(self, db: apsw.Connection, selection: Selection) -> Mask:
        name, size = _name(selection), _size(db)
        erasures = meta(db, "erasures")
        next_expiry = tuple(
            db.execute("SELECT min(expires) FROM revisions WHERE expires > ?", (now,)).get
            for now in ((micros(selection.now), day_micros(selection.now)) if selection.now else ())
        )
        known = self._known.pop(name, None)
        if not known or (known.erasures, known.next_expiry) != (erasures, next_expiry):
            known = _Known(np.zeros(0, bool), erasures, next_expiry)
        if len(known.passing) < size:
            known = replace(known, passing=_extended(db, selection, known.passing, size))
        self._known[name] = known
        if len(self._known) > _KEPT:
            del self._known[next(iter(self._known))]
        return known.passing


def _name(selection: Selection) -> str:
    return repr(replace(selection, now=None)) + str(selection.now is None)


def _size(db: apsw.Connection) -> int:
    return int(1 + (db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'revisions'").get or 0))


def _extended(db: apsw.Connection, selection: Selection, known: Mask, size: int) -> Mask:
    """Only new revisions, and those that they ended, can have changed."""
    condition, bindings = where(selection)
    passing = np.zeros(size, bool)
    revised = "SELECT 1 FROM revisions WHERE key >= ? AND previous IS NOT NULL LIMIT 1"
    # Whether a memory held then depends on its successor's revisions too.
    if not len(known) or (selection.held and db.execute(revised, (len(known),)).get):
        passing[integers(db, f"SELECT r.key n FROM revisions r WHERE {condition}", bindings)] = True
        return passing
    passing[: len(known)] = known
    changed = "SELECT key n FROM revisions WHERE key >= ? UNION SELECT previous FROM revisions WHERE key >= ?"
    start = (len(known), len(known))
    passing[integers(db, changed, start)] = False
    query = f"SELECT r.key n FROM ({changed}) CROSS JOIN revisions r ON r.key = n WHERE {condition}"
    passing[integers(db, query, start + bindings)] = True
    return passing


class Postings:
    """Lists only ever grow; the keys of erased revisions are left for the caller to mask."""

    def __init__(self) -> None:
        self._lists: dict[tuple[str, ...], tuple[int, Integers]] = {}  # least recently used first
        self._size = 0
        self._scrubs = None

    def refresh(self, db: apsw.Connection) -> None:
        """A purge or a rebuilt index starts it afresh."""
        if self._scrubs != (scrubs := meta(db, "scrubs")):
            self._lists, self._size, self._scrubs = {}, 0, scrubs

    def holders(self, db: apsw.Connection, spaces: Sequence[str], keyword: str, last_key: int) -> Integers:
        name = (keyword, *spaces)
        if name in self._lists:
            through, keys = self._lists.pop(name)
            self._size -= len(keys) + _ENTRY_COST
        else:
            through, keys = 0, np.empty(0, np.int64)
        if through < last_key:
            keys = np.concatenate([keys, words.holders(db, spaces, keyword, after=through)])
        self._lists[name] = (last_key, keys)
        self._size += len(keys) + _ENTRY_COST
        while self._size > _KEYS_KEPT:
            self._size -= len(self._lists.pop(next(iter(self._lists)))[1]) + _ENTRY_COST
        return keys


class Scan:
    """The cosine of the query with every vector. Without vectors, every method finds nothing."""

    def __init__(self, index: VectorIndex | None, vector: Floats | None, passing: Mask) -> None:
        self._index = index
        self._dimensions = 0 if vector is None else len(vector)
        self._size = len(passing)
        if index and vector is not None and len(index.revisions):
            self._keys, self._parts, self._cosines = index.revisions, index.parts, index.cosines(vector)
        else:
            self._keys = self._parts = np.empty(0, np.int32)
            self._cosines = np.empty(0, np.float32)
        self.by_key = np.full(self._size, ABSENT)  # each revision's best cosine
        np.maximum.at(self.by_key, self._keys, self._cosines)
        self.by_key[~passing] = ABSENT
        own = self.by_key[passing]  # so that the sample does not depend on what other spaces wrote between
        self.background = background_of(own[:: max(1, len(own) // SAMPLE)])

    def columns(self, keys: Integers) -> dict[str, Any]:
        """The best passage and surface tag of each of these revisions, which are in ascending order."""
        wanted = np.zeros(self._size, bool)
        wanted[keys] = True
        rows = np.flatnonzero(wanted.take(self._keys))
        rows = rows[self._cosines[rows].argsort()]
        is_passage = self._parts[rows] >= 0
        passage, surface = self._best(rows[is_passage], keys), self._best(rows[~is_passage], keys)
        embedded = passage >= 0
        vectors = np.zeros((len(keys), self._dimensions), np.float32)
        passages = np.zeros(len(keys), np.int64)
        passages[embedded] = self._parts[passage[embedded]]
        if self._index:
            vectors[embedded] = self._index.unit_vectors(passage[embedded], self._dimensions)
        return {
            "cosines": self._cosines_at(passage),
            "surface_cosines": self._cosines_at(surface),
            "passages": passages,
            "vectors": vectors,
        }

    def _best(self, ascending: NDArray[np.intp], keys: Integers) -> NDArray[np.intp]:
        best = np.full(len(keys), -1, np.intp)
        best[np.searchsorted(keys, self._keys[ascending])] = ascending  # the last written wins
        return best

    def _cosines_at(self, rows: NDArray[np.intp]) -> Floats:
        cosines = np.full(len(rows), np.nan, np.float32)
        cosines[rows >= 0] = self._cosines[rows[rows >= 0]]
        return cosines


def gather(db: apsw.Connection, probe: Probe, passing: Mask, scan: Scan, postings: Postings) -> Candidates:
    if np.count_nonzero(passing) <= WHOLE * probe.depth:
        keys = np.flatnonzero(passing)
    else:
        keys = _pool(db, probe, passing, scan, postings)
    return _describe(db, probe, keys, scan)


def gather_unmasked(db: apsw.Connection, probe: Probe, postings: Postings) -> Candidates | None:
    """By words alone, trying the filters on the best matches and not on a whole large store.

    None if that will not do, as when few of them pass.
    """
    size = _size(db)
    if (
        size < _MASKED_UP_TO
        or probe.vector is not None
        or probe.periods
        or not (probe.keywords or probe.also)
    ):
        return None
    condition, bindings = where(probe.selection)

    def passing(keys: Integers) -> Integers:
        query = "SELECT r.key n FROM json_each(?) given CROSS JOIN revisions r ON r.key = given.value"
        return np.sort(integers(db, f"{query} WHERE {condition}", (to_json(keys.tolist()), *bindings)))

    everything = np.ones(size, bool)
    matched, scores = _match_words(db, probe, everything, postings, thorough=True)
    matched = np.sort(matched)
    for tried in (4 * probe.depth, 40 * probe.depth):
        found = passing(matched[top(scores[matched], tried)])
        if len(found) >= probe.depth or len(matched) <= tried:
            break
    else:
        return None
    if not len(found) and int(probe.frequencies.sum()) > 10 * POSTINGS:  # commoner words were left unread
        return None
    best = found[top(scores[found], probe.depth)]
    pool = _distinct([best, _revisions_of(db, probe.also), _neighbours(db, best[-SEEDS:])])
    return _describe(db, probe, passing(pool), Scan(None, None, everything))


def _revisions_of(db: apsw.Connection, ids: Sequence[str]) -> Integers:
    return integers(db, f"SELECT key n FROM revisions WHERE memory IN {EACH}", (to_json(ids),))


def _pool(db: apsw.Connection, probe: Probe, passing: Mask, scan: Scan, postings: Postings) -> Integers:
    matched, word_scores = _match_words(db, probe, passing, postings, thorough=not scan.background[1])

    def best(keys: Integers, count: int) -> Integers:
        return keys[top(promise(word_scores[keys], scan.by_key[keys], scan.background), count)]

    chosen = [best(matched, probe.depth), top(scan.by_key, probe.depth, above=ABSENT)]
    for start, end in probe.periods:
        within, bounds = all_of([compared("occurred", ">=", start), compared("occurred", "<", end)])
        dated = integers(
            db,
            f"SELECT key n FROM revisions WHERE space IN {EACH} AND {within}"
            + ("" if probe.selection.as_of else " AND until IS NULL"),
            (to_json(probe.selection.spaces), *bounds),
        )
        chosen.append(best(dated[passing[dated]], probe.depth // 2))
    if probe.also:
        chosen.append(_revisions_of(db, probe.also))
    pool = _distinct(chosen)
    if probe.keywords or probe.with_usage:  # otherwise only the nearest are wanted, and nothing is ranked
        pool = _distinct([pool, _neighbours(db, best(pool, SEEDS))])
    return pool[passing[pool]]


def _distinct(lists: list[Integers]) -> Integers:
    """`np.unique` would cost a new process 30 ms of imports."""
    return np.array(sorted(set(np.concatenate(lists).tolist())), np.int64)


def _match_words(
    db: apsw.Connection, probe: Probe, passing: Mask, postings: Postings, *, thorough: bool
) -> tuple[Integers, Floats]:
    """The revisions that hold a keyword, and for every key its share of the best score."""
    scores = np.zeros(len(passing), np.float32)
    frequencies = probe.frequencies
    postings.refresh(db)
    budget = POSTINGS * (10 if thorough else 1)
    lists = [np.empty(0, np.int64)]
    for keyword in frequencies.argsort(kind="stable"):
        if " " in probe.keywords[keyword]:
            continue
        budget -= frequencies[keyword]
        if budget < 0 and (any(map(len, lists)) or (frequencies[keyword] > 10 * POSTINGS and not thorough)):
            break
        keys = postings.holders(db, probe.selection.spaces, probe.keywords[keyword], len(passing) - 1)
        keys = keys[passing[keys]]
        lists.append(keys[scores[keys] == 0])
        scores[keys] += max(probe.weights[keyword], 1e-6)
    matched = np.concatenate(lists)
    if len(matched):
        scores[matched] /= scores[matched].max()
    return matched, scores


def _neighbours(db: apsw.Connection, seeds: Integers) -> Integers:
    return integers(
        db,
        f"""SELECT near.key n FROM revisions seed CROSS JOIN revisions near
            ON near.space = seed.space AND near.session = seed.session
            AND near.turn BETWEEN seed.turn - {REACH} AND seed.turn + {REACH}
        WHERE seed.key IN {EACH}""",
        (to_json(seeds.tolist()),),
    )


def _describe(db: apsw.Connection, probe: Probe, keys: Integers, scan: Scan) -> Candidates:
    found = db.execute(
        f"SELECT {DESCRIBED} FROM revisions r LEFT JOIN usage u ON u.memory = r.memory"
        f" WHERE r.key IN {EACH} ORDER BY r.key",
        (to_json(keys.tolist()),),
    ).fetchall()
    return Candidates(**described(found, probe.keywords), **scan.columns(keys), background=scan.background)


class LessonIndex:
    def __init__(self) -> None:
        self._stamp: object = None
        self._ids: list[str] = []
        self._vectors = np.empty((0, 0), np.float32)

    def closest(
        self, db: apsw.Connection, spaces: Sequence[str], model: str, vector: Floats, limit: int
    ) -> dict[str, float]:
        stamp = (tuple(spaces), model, meta(db, "erasures"), db.execute("SELECT max(key) FROM lessons").get)
        if stamp != self._stamp:
            self._load(db, spaces, model, len(vector))
            self._stamp = stamp
        cosines = self._vectors @ vector
        return {self._ids[row]: float(cosines[row]) for row in cosines.argsort()[-limit:]}

    def _load(self, db: apsw.Connection, spaces: Sequence[str], model: str, dimensions: int) -> None:
        found: list[Any] = db.execute(
            f"SELECT memory, vector FROM lessons WHERE space IN {EACH} AND model = ?"
            " ORDER BY key DESC LIMIT ?",
            (to_json(spaces), model, LESSONS_USED),
        ).fetchall()
        self._ids = [memory_id for memory_id, _ in found]
        stored = np.frombuffer(b"".join(vector for _, vector in found), np.int8)
        self._vectors = restore(stored.reshape(len(found), dimensions))
