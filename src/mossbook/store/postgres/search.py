"""Choosing the candidates for one search, and reading what the ranker needs to know of them.

Sets of revisions are sorted arrays, since NumPy's own set functions hash, which is far slower here.

A fingerprint is a hash, so the revisions with the lowest ones are a fair sample, and the height that they
reach tells how many there are in all. A survey only steers a search; it never decides what passes a filter.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mossbook.core.memory import Selection
from mossbook.store import candidates
from mossbook.store.candidates import ABSENT, DESCRIBED, POSTINGS, REACH, SAMPLE, SEEDS, WHOLE, top
from mossbook.store.index import Candidates, Floats, Integers, Probe, quantise, restore
from mossbook.store.postgres import vectors, words
from mossbook.store.postgres.connection import Connection, unpacked
from mossbook.store.postgres.mirror import Entry, Held, Mask, is_plain
from mossbook.store.postgres.reader import where
from mossbook.store.postgres.snapshot import Snapshot
from mossbook.store.postgres.vectors import INDEXED_DIMENSIONS, Model, cosines_from, unit_vectors
from mossbook.store.sql import Row
from mossbook.store.trips import together

# A walk of the graph passes over `store / selection` vectors for each that it keeps, and a scan reads the
# selection. They cost the same when the square of the selection's size is this many times the store's.
_BALANCE = 500
_WIDER = 4  # the step by which a search that fell short widens
_ENOUGH = 0.8  # of the revisions wanted; one revision may have several of the nearest vectors
_DEEPEST_WALK = 10_000

_KEPT = 16
_FINGERPRINTS = 2**60
_DRIFT = 0.05  # the share of its size that may be written before a survey is taken again
_WELL_EMBEDDED = 0.9
_PARTS = 16  # of a long memory's vectors, those that stand for it in the sample

_MEASURED = 3  # times the depth: the best matches in words whose cosines are then read


@dataclass(frozen=True, slots=True)
class Scored:
    """Revisions in rising order, each with a figure."""

    keys: Integers
    values: Floats

    def at(self, keys: Integers, default: float | np.float32) -> Floats:
        if not len(self.keys):
            return np.full(len(keys), default, np.float32)
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.values[places], np.float32(default))

    def among(self, keys: Integers) -> Integers:
        """Those of these keys that are here."""
        return keys[self.at(keys, -np.inf) > -np.inf]


NOTHING = Scored(np.empty(0, np.int64), np.empty(0, np.float32))


def scored(keys: Integers, values: Floats, combine: np.ufunc = np.maximum) -> Scored:
    """From keys in any order. The figures of one that repeats are combined."""
    order = keys.argsort(kind="stable")
    firsts = starts(keys[order])
    return Scored(keys[order[firsts]], combine.reduceat(values[order], firsts))


def joined(one: Scored, other: Scored) -> Scored:
    return scored(np.concatenate([one.keys, other.keys]), np.concatenate([one.values, other.values]))


def union(*lists: Integers) -> Integers:
    keys = np.sort(np.concatenate(lists))
    return keys[starts(keys)]


def starts(rising: Integers) -> NDArray[np.intp]:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.diff(rising, prepend=-1))


def is_small(size: int, store_size: int) -> bool:
    """Whether to scan a selection whole, which is exact."""
    return size < SAMPLE or size**2 <= _BALANCE * store_size


class Finder:
    """Each method gives revisions that pass the selection with their best cosines, `ABSENT` without one."""

    def __init__(
        self, session: Connection, selection: Selection, model: Model | None, query: str | None
    ) -> None:
        self._session, self._model, self._query = session, model, query
        self._condition, self._bindings = where(selection)
        self._distance = (
            f"(SELECT min(vector <=> ?::halfvec) FROM vectors WHERE revision = r.key AND model = {model.key})"
            if model
            else "?::float"
        )

    def everything(self) -> Scored:
        return self._measured(f"revisions r WHERE {self._condition}")

    def newest(self, count: int) -> Scored:
        page = f"SELECT key FROM revisions r WHERE {self._condition} ORDER BY occurred DESC LIMIT {count}"
        return self._measured(f"({page}) r")

    def among(self, keys: Integers, enough: int) -> Scored:
        """The first of these that pass."""
        found, start, step = NOTHING, 0, enough + enough // 4
        while start < len(keys) and len(found.keys) < enough:
            source = f"unnest(?::bigint[]) given (key), LATERAL ({self._passing('given.key')}) r"
            query = f"SELECT r.key, {self._distance} FROM {source} LIMIT {enough - len(found.keys)}"
            rows = self._session.rows(query, self._query, keys[start : start + step], *self._bindings)
            found, start, step = joined(found, _scored(rows)), start + step, step * _WIDER
        return found

    def nearest(self, count: int) -> Scored:
        """By the graph. When filters starve the walk, or long memories crowd it, by a scan."""
        model = self._model
        if model is None:
            return NOTHING
        rows = count
        while model.dimensions <= INDEXED_DIMENSIONS and rows <= _DEEPEST_WALK:
            found = self._session.rows(
                f"""SELECT revision, {model.indexed} <=> ?::halfvec distance FROM vectors
                WHERE model = {model.key} AND ({self._passing("revision")}) IS NOT NULL
                ORDER BY distance LIMIT {rows}""",
                *(self._query, *self._bindings),
            )
            near = _scored(found)
            if len(near.keys) >= _ENOUGH * count:
                return near
            if len(found) < rows:
                break
            rows *= _WIDER
        return self._measured(f"revisions r WHERE {self._condition} ORDER BY 2 LIMIT {count}")

    def _passing(self, key: str) -> str:
        """With the limit, it stays one look-up for each key whatever the planner expects."""
        return f"SELECT r.key FROM revisions r WHERE r.key = {key} AND {self._condition} LIMIT 1"

    def _measured(self, source: str) -> Scored:
        query = f"SELECT r.key, {self._distance} FROM {source}"
        return _scored(self._session.rows(query, self._query, *self._bindings, replan=True))


def _scored(rows: Sequence[Row]) -> Scored:
    cosines = np.fmax(cosines_from([distance for _, distance in rows]), ABSENT)
    return scored(np.array([key for key, _ in rows], np.int64), cosines)


def _rarest_first(probe: Probe, *, thorough: bool) -> list[list[int]]:
    """The rarest keywords, by place; then, in case nothing that passes holds those, each commoner one."""
    frequencies = probe.frequencies
    rising = [each for each in frequencies.argsort(kind="stable").tolist() if " " not in probe.keywords[each]]
    affordable = int(np.sum(frequencies[rising].cumsum() <= POSTINGS * (10 if thorough else 1)))
    later = [[each] for each in rising[affordable:] if thorough or frequencies[each] <= 10 * POSTINGS]
    return list(filter(None, [rising[:affordable], *later]))


def word_matches(session: Connection, probe: Probe, *, thorough: bool) -> Iterator[Scored]:
    """The weight of the keywords that each revision holds. The filters are not applied."""
    for keywords in _rarest_first(probe, thorough=thorough):
        lists = words.holders(session, probe.selection.spaces, [probe.keywords[each] for each in keywords])
        weights = np.repeat(np.maximum(probe.weights[keywords], 1e-6), [len(each) for each in lists])
        yield scored(np.concatenate(lists), weights.astype(np.float32), np.add)


@dataclass(frozen=True, slots=True)
class SelectionStats:
    size: int  # an estimate
    last_key: int
    vectors: Floats  # the sample's, grouped by revision; none for a selection that is cheap to read whole
    starts: Integers  # where each revision's begin

    @classmethod
    def bare(cls, size: int, last_key: int) -> "SelectionStats":
        return cls(size, last_key, np.empty((0, 0), np.float32), np.empty(0, np.int64))

    def cosines(self, vector: Floats) -> Floats:
        # `@` would wake a pool of threads, which then spin while the server needs the cores.
        best: Floats = np.maximum.reduceat(np.einsum("ij,j->i", self.vectors, vector), self.starts)
        return best


class StatsCache:
    """Kept between searches."""

    def __init__(self) -> None:
        self._known: dict[str, SelectionStats] = {}
        self._lock = threading.Lock()

    def of(self, session: Snapshot, selection: Selection, model: Model | None) -> SelectionStats:
        last_key, era, *_ = session.state()
        if last_key < SAMPLE:
            return SelectionStats.bare(last_key, last_key)
        name = repr((replace(selection, now=None), selection.now is None, model, era))
        known = self._known.get(name)
        if known and 0 <= last_key - known.last_key <= _DRIFT * known.size:
            return known
        survey = _survey(session, selection, model, last_key)
        if survey.size < SAMPLE or model is None or len(survey.starts) >= _WELL_EMBEDDED * SAMPLE:
            with self._lock:
                self._known.pop(name, None)
                self._known[name] = survey
                if len(self._known) > _KEPT:
                    del self._known[next(iter(self._known))]
        return survey

    def forget(self) -> None:
        with self._lock:
            self._known.clear()


def _survey(session: Connection, selection: Selection, model: Model | None, last_key: int) -> SelectionStats:
    condition, bindings = where(selection)
    sample = session.rows(
        f"SELECT key, fingerprint FROM revisions r WHERE {condition} ORDER BY fingerprint LIMIT {SAMPLE}",
        *bindings,
        replan=True,
    )
    survey = SelectionStats.bare(len(sample), last_key)
    if len(sample) < SAMPLE:
        return survey
    survey = replace(survey, size=min(SAMPLE * _FINGERPRINTS // (sample[-1][1] + 1), last_key))
    found = model and session.rows(
        "SELECT revision, halfvec_send(vector) FROM vectors WHERE revision = ANY(?) AND model = ?"
        f" AND part BETWEEN -{_PARTS} AND {_PARTS} ORDER BY revision",
        *([key for key, _ in sample], model.key),
    )
    if not found:
        return survey
    keys, sent = zip(*found, strict=True)
    return replace(survey, vectors=unit_vectors(sent), starts=starts(np.array(keys)))


class Gathering:
    """One search."""

    def __init__(self, session: Snapshot, probe: Probe) -> None:
        self._session, self._probe = session, probe
        self._model = None
        if probe.model and probe.vector is not None:
            self._model = vectors.find_model(session, probe.model, len(probe.vector))
        self._query = quantise(probe.vector) if self._model and probe.vector is not None else None
        self._background = (0.0, 0.0)

    def _periods(self) -> list[Selection]:
        whole = self._probe.selection
        return [
            replace(whole, since=max(start, whole.since or start), until=min(end, whole.until or end))
            for start, end in self._probe.periods
        ]

    def _no_vectors(self, count: int) -> Floats:
        return np.zeros((count, 0 if self._probe.vector is None else len(self._probe.vector)), np.float32)


class FromMirrors(Gathering):
    """The database is asked only how often the chosen were used, and about filters that are not plain."""

    def __init__(self, session: Snapshot, probe: Probe, held: Held) -> None:
        super().__init__(session, probe)
        self._held = held

    def candidates(self) -> Candidates | None:
        """None if an archived memory passes, as one may that held in a past period."""
        probe, held, selection = self._probe, self._held, self._probe.selection
        passing = self._passing(selection) if is_plain(selection) else self._listed()
        if passing is None:
            return None
        rows = np.flatnonzero(passing)
        cosines = np.concatenate([NOTHING.values, *(part.cosines(self._query) for part, _ in held.parts)])[
            rows
        ]
        self._background = candidates.background_of(cosines)
        if len(rows) <= WHOLE * probe.depth:
            return self._describe(rows)
        words = self._words(rows)
        promise = candidates.promise(words, cosines, self._background)

        def best(among: Integers, count: int) -> Integers:
            return among[top(promise[among], count)]

        chosen = [top(cosines, probe.depth, above=ABSENT), best(np.flatnonzero(words), probe.depth)]
        for each in self._periods():
            timely = self._passing(Selection(spaces=each.spaces, since=each.since, until=each.until))
            chosen.append(best(np.flatnonzero(timely[rows]), probe.depth // 2))
        pool = union(*chosen)
        companions = held.neighbours(rows[best(pool, SEEDS)]) + held.rows_of(probe.also)
        found = union(rows[pool], np.array(companions, np.int64))
        return self._describe(found[passing[found]])

    def _words(self, rows: Integers) -> Floats:
        """The weight of the keywords that each holds, as a share of the highest."""
        probe = self._probe
        for places in _rarest_first(probe, thorough=not self._background[1]):
            weights = np.maximum(probe.weights[places], 1e-6)
            scores = self._held.weigh([probe.keywords[each] for each in places], weights)[rows]
            if highest := scores.max():
                return np.asarray(scores / highest)
        return np.zeros(len(rows), np.float32)

    def _passing(self, plain: Selection) -> Mask:
        return np.concatenate(
            [np.empty(0, bool), *(held & part.passing(plain) for part, held in self._held.parts)]
        )

    def _listed(self) -> Mask | None:
        condition, bindings = where(self._probe.selection)
        query = f"SELECT array_send(ARRAY(SELECT key FROM revisions r WHERE {condition}))"
        keys = np.sort(unpacked(self._session.rows(query, *bindings, replan=True)[0][0]))
        listed = Scored(keys, np.ones(len(keys), np.float32))
        masks = (held & (listed.at(part.keys, 0) > 0) for part, held in self._held.parts)
        passing = np.concatenate([np.empty(0, bool), *masks])
        return passing if np.count_nonzero(passing) == len(keys) else None

    def _describe(self, rows: Integers) -> Candidates:
        entries = sorted(self._held.at(rows), key=lambda each: each.described[0])
        found = [each.described for each in entries]
        if self._probe.with_usage and found:
            used = self._held.usage(self._session, [row[1] for row in found])
            found = [(*row[:12], *used[row[1]], *row[14:]) if row[1] in used else row for row in found]
        return Candidates(
            **candidates.described(found, self._probe.keywords),
            **self._meaning(entries),
            background=self._background,
        )

    def _meaning(self, entries: list[Entry]) -> dict[str, Any]:
        best, units = np.full((2, len(entries)), np.nan, np.float32), self._no_vectors(len(entries))
        passages = np.zeros(len(entries), np.int64)
        held = {row: each.vectors for row, each in enumerate(entries) if each.vectors is not None}
        if held and self._query is not None:
            rows, sizes = np.array(list(held)), [len(each) for each in held.values()]
            matrix = restore(np.concatenate(list(held.values())))
            cosines = np.einsum("ij,j->i", matrix, restore(self._query[None])[0])
            chosen = np.cumsum(sizes) - sizes
            for place in np.flatnonzero(np.array(sizes) > 1).tolist():
                row, own = rows[place], cosines[chosen[place] : chosen[place] + sizes[place]]
                tags = entries[row].surface_tags
                passages[row], best[1, row] = own[tags:].argmax(), own[:tags].max() if tags else np.nan
                chosen[place] += tags + passages[row]
            best[0, rows], units[rows] = cosines[chosen], matrix[chosen]
        return {"cosines": best[0], "surface_cosines": best[1], "passages": passages, "vectors": units}


class FromTables(Gathering):
    """A small selection is scanned; a large one is reached through the indexes."""

    def __init__(self, session: Snapshot, probe: Probe, surveys: StatsCache) -> None:
        super().__init__(session, probe)
        self._surveys, self._last_key = surveys, session.state().last_key
        self._literal = None if self._query is None else vectors.literal(self._query)
        self._cosines = self._words = NOTHING  # of the revisions met so far

    def candidates(self) -> Candidates:
        probe, finder = self._probe, self._finder(self._probe.selection)
        survey, *_ = together(
            partial(self._surveys.of, self._session, probe.selection, self._model),
            *(partial(self._surveys.of, self._session, each, None) for each in self._periods()),
        )
        if survey.size <= WHOLE * probe.depth:
            return self._among(finder.everything())
        is_scanned = is_small(survey.size, self._last_key)
        is_thorough = self._model is None
        near, *_ = together(
            finder.everything if is_scanned else partial(finder.nearest, probe.depth),
            lambda: next(word_matches(self._session, probe, thorough=is_thorough), None),
            *(partial(self._in_period, each) for each in self._periods()),
        )
        if is_scanned:
            return self._among(near)
        if self._query is not None and len(survey.starts):
            self._background = candidates.background_of(survey.cosines(restore(self._query[None])[0]))
        self._cosines = near
        return self._pooled(partial(self._measure, finder))

    def _finder(self, selection: Selection) -> Finder:
        return Finder(self._session, selection, self._model, self._literal)

    def _among(self, everything: Scored) -> Candidates:
        self._cosines, self._background = everything, candidates.background_of(everything.values)
        if len(everything.keys) <= WHOLE * self._probe.depth:
            return self._describe(everything.keys, NOTHING.keys)
        return self._pooled(lambda matches: matches.among(everything.keys))

    def _pooled(self, passing: Callable[[Scored], Integers]) -> Candidates:
        depth = self._probe.depth
        nearest = self._cosines.keys[top(self._cosines.values, depth, above=ABSENT)]
        matched = self._match_words(passing)
        chosen = [nearest, self._best(union(matched, self._words.among(nearest)), depth)]
        chosen += [self._best(self._within(each), depth // 2) for each in self._periods()]
        pool = union(*chosen)
        return self._describe(pool, self._best(pool, SEEDS))

    def _best(self, keys: Integers, count: int) -> Integers:
        words, cosines = self._words.at(keys, 0), self._cosines.at(keys, ABSENT)
        return keys[top(candidates.promise(words, cosines, self._background), count)]

    def _match_words(self, passing: Callable[[Scored], Integers]) -> Integers:
        """The best revisions that hold a keyword and pass. Scores become shares of the highest of theirs."""
        for matches in word_matches(self._session, self._probe, thorough=not self._background[1]):
            if len(passed := passing(matches)):
                self._words = Scored(matches.keys, matches.values / matches.at(passed, 0).max())
                return passed
        return NOTHING.keys

    def _measure(self, finder: Finder, matches: Scored) -> Integers:
        falling = matches.keys[matches.values.argsort(kind="stable")[::-1]]
        return self._meet(finder.among(falling, self._probe.depth * (_MEASURED if self._model else 1)))

    def _meet(self, found: Scored) -> Integers:
        self._cosines = joined(self._cosines, found)
        return found.keys

    def _in_period(self, selection: Selection) -> tuple[Scored, bool]:
        """Those that can be found without the keywords, and whether that is all of them."""
        finder, wanted = self._finder(selection), self._probe.depth // 2
        if is_small(self._surveys.of(self._session, selection, None).size, self._last_key):
            return finder.everything(), True
        return joined(*together(partial(finder.nearest, wanted), partial(finder.newest, wanted))), False

    def _within(self, selection: Selection) -> Integers:
        """The revisions of a period that are worth weighing."""
        found, is_whole = self._in_period(selection)
        keys = self._meet(found)
        return keys if is_whole else union(keys, self._measure(self._finder(selection), self._words))

    def _describe(self, keys: Integers, seeds: Integers) -> Candidates:
        """Of these, the seeds' neighbours and the memories that the probe names, those that pass."""
        condition, bindings = where(self._probe.selection)
        parts = f"FROM vectors WHERE revision = r.key AND model = {self._model.key if self._model else 0}"
        found = self._session.rows(
            f"""SELECT {DESCRIBED}, passage.distance, coalesce(passage.part, 0), halfvec_send(passage.vector),
                (SELECT min(vector <=> ?1::halfvec) {parts} AND part < 0)
            FROM (
                SELECT unnest(?2::bigint[]) UNION SELECT near.key FROM revisions seed, LATERAL (
                    SELECT key FROM revisions WHERE space = seed.space AND session = seed.session
                        AND hashtextextended(session, 0) = hashtextextended(seed.session, 0)
                        AND turn BETWEEN seed.turn - {REACH} AND seed.turn + {REACH} OFFSET 0
                ) near WHERE seed.key = ANY(?3) UNION SELECT key FROM revisions WHERE memory = ANY(?4)
            ) given (key)
            JOIN LATERAL (SELECT * FROM revisions r WHERE r.key = given.key AND {condition} LIMIT 1) r ON true
            LEFT JOIN LATERAL (SELECT * FROM usage WHERE memory = r.memory LIMIT 1) usage ON true
            LEFT JOIN LATERAL (
                SELECT vector <=> ?1::halfvec distance, part, vector {parts} AND part >= 0 ORDER BY 1 LIMIT 1
            ) passage ON true ORDER BY r.key""",
            *(self._literal, keys, seeds, self._probe.also, *bindings),
        )
        columns: list[Any] = list(zip(*found, strict=True)) or [()] * 4
        distances, passages, sent, surface_distances = columns[-4:]
        return Candidates(
            **candidates.described(found, self._probe.keywords),
            cosines=vectors.cosines_from(distances),
            passages=np.array(passages, np.int64),
            vectors=self._unit_vectors(sent),
            surface_cosines=vectors.cosines_from(surface_distances),
            background=self._background,
        )

    def _unit_vectors(self, sent: tuple[bytes | None, ...]) -> Floats:
        units = self._no_vectors(len(sent))
        if embedded := [each for each in sent if each]:
            units[[bool(each) for each in sent]] = vectors.unit_vectors(embedded)
        return units
