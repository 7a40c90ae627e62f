"""Finding, within one selection, the revisions nearest to a query and those that hold its words."""

from collections.abc import Iterator, Sequence

import numpy as np

from mossbook.core.selection import Selection
from mossbook.store.choosing import ABSENT, POSTINGS, SAMPLE
from mossbook.store.postgres import words
from mossbook.store.postgres.filtering import where
from mossbook.store.postgres.scored import NOTHING, Scored, joined, scored
from mossbook.store.postgres.session import Session
from mossbook.store.postgres.vectors import INDEXED_DIMENSIONS, Model, cosines_from
from mossbook.store.search import Integers, Probe
from mossbook.store.sql import Row

# A walk of the graph passes over `store / selection` vectors for each that it keeps, and a scan reads the
# selection. They cost the same when the square of the selection's size is this many times the store's.
_BALANCE = 500
_WIDER = 4  # the step by which a search that fell short widens
_ENOUGH = 0.8  # of the revisions wanted; one revision may have several of the nearest vectors
_DEEPEST_WALK = 10_000


def is_small(size: int, store_size: int) -> bool:
    """Whether to scan a selection whole, which is exact."""
    return size < SAMPLE or size**2 <= _BALANCE * store_size


class Finder:
    """Each method gives revisions that pass the selection with their best cosines, `ABSENT` without one."""

    def __init__(
        self, session: Session, selection: Selection, model: Model | None, query: str | None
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


def word_matches(session: Session, probe: Probe, *, thorough: bool) -> Iterator[Scored]:
    """The weight of the rarest terms that each revision holds; then, if asked again, of each commoner term.

    The filters are not applied.
    """
    spaces, frequencies = probe.selection.spaces, probe.frequencies
    rising = [term for term in frequencies.argsort(kind="stable") if " " not in probe.terms[term]]
    affordable = int(np.sum(frequencies[rising].cumsum() <= POSTINGS * (10 if thorough else 1)))
    later = [[term] for term in rising[affordable:] if thorough or frequencies[term] <= 10 * POSTINGS]
    for terms in filter(None, [rising[:affordable], *later]):
        lists = words.holders(session, spaces, [probe.terms[term] for term in terms])
        weights = np.repeat(np.maximum(probe.weights[terms], 1e-6), [len(each) for each in lists])
        yield scored(np.concatenate(lists), weights.astype(np.float32), np.add)
