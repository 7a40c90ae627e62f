"""Choosing the candidates for one search, and reading what the ranker needs to know of them."""

from typing import Any

import apsw
import numpy as np
from numpy.typing import NDArray

from mossbook.store.choosing import (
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
from mossbook.store.filtering import compared
from mossbook.store.rows import to_json
from mossbook.store.search import Candidates, Floats, Integers, Probe
from mossbook.store.sql import EACH, all_of
from mossbook.store.sqlite.masks import Mask
from mossbook.store.sqlite.postings import Postings
from mossbook.store.sqlite.rows import integers
from mossbook.store.sqlite.vectors import VectorIndex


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
        self.background = background_of(self.by_key[:: max(1, int(np.count_nonzero(passing)) // SAMPLE)])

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
        chosen.append(
            integers(db, f"SELECT key n FROM revisions WHERE memory IN {EACH}", (to_json(probe.also),))
        )
    pool = _distinct(chosen)
    pool = _distinct([pool, _neighbours(db, best(pool, SEEDS))])
    return pool[passing[pool]]


def _distinct(lists: list[Integers]) -> Integers:
    """`np.unique` would cost a new process 30 ms of imports."""
    return np.array(sorted(set(np.concatenate(lists).tolist())), np.int64)


def _match_words(
    db: apsw.Connection, probe: Probe, passing: Mask, postings: Postings, *, thorough: bool
) -> tuple[Integers, Floats]:
    """The revisions that hold a term, and for every key its share of the best score."""
    scores = np.zeros(len(passing), np.float32)
    frequencies = probe.frequencies
    postings.refresh(db)
    budget = POSTINGS * (10 if thorough else 1)
    lists = [np.empty(0, np.int64)]
    for term in frequencies.argsort(kind="stable"):
        if " " in probe.terms[term]:
            continue
        budget -= frequencies[term]
        if budget < 0 and (any(map(len, lists)) or (frequencies[term] > 10 * POSTINGS and not thorough)):
            break
        keys = postings.holders(db, probe.selection.spaces, probe.terms[term], len(passing) - 1)
        keys = keys[passing[keys]]
        lists.append(keys[scores[keys] == 0])
        scores[keys] += max(probe.weights[term], 1e-6)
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
    return Candidates(**described(found, probe.terms), **scan.columns(keys), background=scan.background)
