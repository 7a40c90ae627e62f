"""How large a selection is, and what its vectors look like.

A fingerprint is a hash, so the revisions with the lowest ones are a fair sample, and the height that they
reach tells how many there are in all. A survey only steers a search; it never decides what passes a filter.
"""

import threading
from dataclasses import dataclass, replace

import numpy as np

from mossbook.core.selection import Selection
from mossbook.store.choosing import SAMPLE
from mossbook.store.postgres.filtering import where
from mossbook.store.postgres.scored import starts
from mossbook.store.postgres.session import Session
from mossbook.store.postgres.vectors import Model, unit_vectors
from mossbook.store.search import Floats, Integers

_KEPT = 16
_FINGERPRINTS = 2**60
_DRIFT = 0.05  # the share of its size that may be written before a survey is taken again
_WELL_EMBEDDED = 0.9
_PARTS = 16  # of a long memory's vectors, those that stand for it in the sample


@dataclass(frozen=True, slots=True)
class Survey:
    size: int  # an estimate
    last_key: int
    vectors: Floats  # the sample's, grouped by revision; none for a selection that is cheap to read whole
    starts: Integers  # where each revision's begin

    @classmethod
    def bare(cls, size: int, last_key: int) -> "Survey":
        return cls(size, last_key, np.empty((0, 0), np.float32), np.empty(0, np.int64))

    def cosines(self, vector: Floats) -> Floats:
        # `@` would wake a pool of threads, which then spin while the server needs the cores.
        best: Floats = np.maximum.reduceat(np.einsum("ij,j->i", self.vectors, vector), self.starts)
        return best


class Surveys:
    """Kept between searches."""

    def __init__(self) -> None:
        self._known: dict[str, Survey] = {}
        self._lock = threading.Lock()

    def of(
        self, session: Session, selection: Selection, model: Model | None, last_key: int, scrubs: int
    ) -> Survey:
        if last_key < SAMPLE:
            return Survey.bare(last_key, last_key)
        name = repr((replace(selection, now=None), selection.now is None, model, scrubs))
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


def _survey(session: Session, selection: Selection, model: Model | None, last_key: int) -> Survey:
    condition, bindings = where(selection)
    sample = session.rows(
        f"SELECT key, fingerprint FROM revisions r WHERE {condition} ORDER BY fingerprint LIMIT {SAMPLE}",
        *bindings,
        replan=True,
    )
    survey = Survey.bare(len(sample), last_key)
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
