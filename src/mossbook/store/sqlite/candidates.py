"""Choosing the candidates for one search, and reading what the ranker needs to know of them."""

from typing import Any

import apsw
import numpy as np
from numpy.typing import NDArray

from mossbook.store.search import Candidates, Floats, Integers, Probe
from mossbook.store.sqlite import words
from mossbook.store.sqlite.masks import Mask
from mossbook.store.sqlite.postings import Postings
from mossbook.store.sqlite.rows import EACH, integers, micros, to_json
from mossbook.store.sqlite.vectors import VectorIndex

_POSTINGS = 12_000  # read for the rarest terms first; common ones cost the most and tell the least
_SEEDS = 20  # candidates whose session neighbours join them
_REACH = 2
_SAMPLE = 2_000
_ABSENT = np.float32(-2)  # below any cosine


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
        self.by_key = np.full(self._size, _ABSENT)  # each revision's best cosine
        np.maximum.at(self.by_key, self._keys, self._cosines)
        self.by_key[~passing] = _ABSENT
        sample = self.by_key[:: max(1, int(np.count_nonzero(passing)) // _SAMPLE)]
        sample = sample[sample > _ABSENT]
        self.background = (float(sample.mean()), float(sample.std())) if len(sample) else (0.0, 0.0)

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
    if np.count_nonzero(passing) <= 2.5 * probe.depth:
        keys = np.flatnonzero(passing)
    else:
        keys = _pool(db, probe, passing, scan, postings)
    return _describe(db, probe, keys, scan)


def _pool(db: apsw.Connection, probe: Probe, passing: Mask, scan: Scan, postings: Postings) -> Integers:
    mean, spread = scan.background
    matched, word_scores = _match_words(db, probe, passing, postings, thorough=not spread)

    def promise(keys: Integers) -> Floats:
        """A rough blend of both signals, good enough to choose by."""
        cosines = scan.by_key[keys]
        meaning = np.where(cosines > _ABSENT, (cosines - mean) / (4 * spread + 1e-6), 0.5)
        return np.asarray(word_scores[keys] + 0.5 * meaning, np.float32)

    chosen = [matched[_top(promise(matched), probe.depth)], _top(scan.by_key, probe.depth, above=_ABSENT)]
    for start, end in probe.periods:
        dated = integers(
            db,
            f"SELECT key n FROM revisions WHERE space IN {EACH} AND occurred BETWEEN ? AND ?"
            + ("" if probe.selection.as_of else " AND until IS NULL"),
            (to_json(probe.selection.spaces), micros(start), micros(end) - 1),
        )
        dated = dated[passing[dated]]
        chosen.append(dated[_top(promise(dated), probe.depth // 2)])
    if probe.also:
        chosen.append(
            integers(db, f"SELECT key n FROM revisions WHERE memory IN {EACH}", (to_json(probe.also),))
        )
    pool = np.unique(np.concatenate(chosen))
    pool = np.union1d(pool, _neighbours(db, pool[_top(promise(pool), _SEEDS)]))
    return pool[passing[pool]]


def _match_words(
    db: apsw.Connection, probe: Probe, passing: Mask, postings: Postings, *, thorough: bool
) -> tuple[Integers, Floats]:
    """The revisions that hold a term, and for every key its share of the best score."""
    scores = np.zeros(len(passing), np.float32)
    frequencies = probe.frequencies
    postings.refresh(db)
    budget = _POSTINGS * (10 if thorough else 1)
    lists = [np.empty(0, np.int64)]
    for term in frequencies.argsort(kind="stable"):
        if " " in probe.terms[term]:
            continue
        budget -= frequencies[term]
        if budget < 0 and (any(map(len, lists)) or (frequencies[term] > 10 * _POSTINGS and not thorough)):
            break
        keys = postings.holders(db, probe.selection.spaces, probe.terms[term], len(passing) - 1)
        keys = keys[passing[keys]]
        lists.append(keys[scores[keys] == 0])
        scores[keys] += max(probe.weights[term], 1e-6)
    matched = np.concatenate(lists)
    if len(matched):
        scores[matched] /= scores[matched].max()
    return matched, scores


def _top(scores: Floats, count: int, above: float | np.float32 = -np.inf) -> Integers:
    """The positions of the highest scores, in no order. Of equals, the later are kept."""
    if len(scores) > 64 * count:
        # A sample's best are a floor for the whole's, and a comparison is cheaper than a partition.
        floor = np.partition(scores[::16], -count)[-count]
        above = max(above, np.nextafter(floor, _ABSENT))
    positions = np.flatnonzero(scores > above)
    if len(positions) > 4 * count:
        positions = positions[scores[positions] >= np.partition(scores[positions], -count)[-count]]
    return positions[scores[positions].argsort(kind="stable")[-count:]]


def _neighbours(db: apsw.Connection, seeds: Integers) -> Integers:
    return integers(
        db,
        f"""SELECT near.key n FROM revisions seed CROSS JOIN revisions near
            ON near.space = seed.space AND near.session = seed.session
            AND near.turn BETWEEN seed.turn - {_REACH} AND seed.turn + {_REACH}
        WHERE seed.key IN {EACH}""",
        (to_json(seeds.tolist()),),
    )


def _describe(db: apsw.Connection, probe: Probe, keys: Integers, scan: Scan) -> Candidates:
    found = db.execute(
        f"""SELECT key, r.memory, terms, type, origin, author, session, length, traits, turn, occurred,
            importance, ifnull(retrieved_count, 0), ifnull(relevant_count, 0)
        FROM revisions r LEFT JOIN usage u ON u.memory = r.memory WHERE key IN {EACH} ORDER BY key""",
        (to_json(keys.tolist()),),
    ).fetchall()
    columns: list[Any] = list(zip(*found, strict=True)) or [()] * 14
    _, ids, terms, types, origins, authors, sessions, lengths, traits, turns, occurred = columns[:11]
    importance, retrieved, relevant = np.array(columns[11:], np.float32)
    return Candidates(
        keys=keys,
        ids=list(ids),
        counts=words.occurrences(terms, probe.terms),
        lengths=np.array(lengths, np.float32),
        traits=np.array(traits, np.int64),
        types=list(types),
        origins=list(origins),
        authors=list(authors),
        sessions=list(sessions),
        turns=np.array(turns, np.int64),
        occurred=np.array(occurred, np.float64) / 1e6,
        importance=importance,
        retrieved=retrieved,
        relevant=relevant,
        background=scan.background,
        **scan.columns(keys),
    )
