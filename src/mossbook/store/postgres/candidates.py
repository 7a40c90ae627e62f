"""Choosing the candidates for one search, and reading what the ranker needs to know of them."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from mossbook.core.selection import Selection
from mossbook.store import choosing
from mossbook.store.choosing import ABSENT, DESCRIBED, REACH, SEEDS, WHOLE, top
from mossbook.store.postgres import vectors
from mossbook.store.postgres.filtering import where
from mossbook.store.postgres.finding import Finder, is_small, word_matches
from mossbook.store.postgres.scored import NOTHING, Scored, joined, union
from mossbook.store.postgres.session import Session
from mossbook.store.postgres.surveys import Survey, Surveys
from mossbook.store.quantising import quantise, restore
from mossbook.store.search import Candidates, Floats, Integers, Probe

STATE = "SELECT value FROM meta WHERE name IN ('last_key', 'scrubs') ORDER BY name"

_MEASURED = 3  # times the depth: the best matches in words whose cosines are then read


class Gathering:
    """One search. A small selection is scanned; a large one is reached through the indexes."""

    def __init__(self, session: Session, surveys: Surveys, probe: Probe, last_key: int, scrubs: int) -> None:
        self._session, self._surveys, self._probe = session, surveys, probe
        self._last_key, self._scrubs = last_key, scrubs
        self._model = self._query = None
        if probe.model and probe.vector is not None:
            self._model = vectors.find_model(session, probe.model, len(probe.vector))
            self._query = vectors.literal(quantise(probe.vector)) if self._model else None
        self._background = (0.0, 0.0)
        self._cosines = self._words = NOTHING  # of the revisions met so far

    def candidates(self) -> Candidates:
        probe = self._probe
        survey, finder = self._survey(probe.selection, self._model), self._finder(probe.selection)
        if survey.size <= WHOLE * probe.depth or is_small(survey.size, self._last_key):
            self._cosines = everything = finder.everything()
            self._background = choosing.background_of(everything.values)
            if len(everything.keys) <= WHOLE * probe.depth:
                return self._describe(everything.keys)
            return self._describe(self._pool(finder, everything))
        if probe.vector is not None and len(survey.starts):
            self._background = choosing.background_of(
                survey.cosines(restore(quantise(probe.vector[None]))[0])
            )
        self._cosines = finder.nearest(probe.depth)
        return self._describe(self._pool(finder, None))

    def _survey(self, selection: Selection, model: vectors.Model | None = None) -> Survey:
        return self._surveys.of(self._session, selection, model, self._last_key, self._scrubs)

    def _finder(self, selection: Selection) -> Finder:
        return Finder(self._session, selection, self._model, self._query)

    def _pool(self, finder: Finder, everything: Scored | None) -> Integers:
        depth = self._probe.depth
        nearest = self._cosines.keys[top(self._cosines.values, depth, above=ABSENT)]
        matched = self._match_words(finder, everything)
        chosen = [nearest, self._best(union(matched, self._words.among(nearest)), depth)]
        chosen += [self._best(self._within(*period), depth // 2) for period in self._probe.periods]
        pool = union(*chosen)
        return union(pool, self._companions(self._best(pool, SEEDS)))

    def _best(self, keys: Integers, count: int) -> Integers:
        words, cosines = self._words.at(keys, 0), self._cosines.at(keys, ABSENT)
        return keys[top(choosing.promise(words, cosines, self._background), count)]

    def _match_words(self, finder: Finder, everything: Scored | None) -> Integers:
        """The best revisions that hold a term and pass. Scores become shares of the highest of theirs."""
        for matches in word_matches(self._session, self._probe, thorough=not self._background[1]):
            passing = matches.among(everything.keys) if everything else self._measure(finder, matches)
            if len(passing):
                self._words = Scored(matches.keys, matches.values / matches.at(passing, 0).max())
                return passing
        return NOTHING.keys

    def _measure(self, finder: Finder, matches: Scored) -> Integers:
        falling = matches.keys[matches.values.argsort(kind="stable")[::-1]]
        return self._meet(finder.among(falling, self._probe.depth * (_MEASURED if self._model else 1)))

    def _meet(self, found: Scored) -> Integers:
        self._cosines = joined(self._cosines, found)
        return found.keys

    def _within(self, start: datetime, end: datetime) -> Integers:
        """The revisions of a period that are worth weighing."""
        whole, wanted = self._probe.selection, self._probe.depth // 2
        selection = replace(whole, since=max(start, whole.since or start), until=min(end, whole.until or end))
        size, finder = self._survey(selection).size, self._finder(selection)
        if is_small(size, self._last_key):
            return self._meet(finder.everything())
        found = joined(finder.nearest(wanted), finder.newest(wanted))
        return union(self._meet(found), self._measure(finder, self._words))

    def _companions(self, seeds: Integers) -> Integers:
        """The memories that the probe names, and the seeds' neighbours. The filters are not applied."""
        return self._session.integers(
            f"""SELECT near.key FROM revisions seed, LATERAL (
                SELECT key FROM revisions WHERE space = seed.space AND session = seed.session
                    AND hashtextextended(session, 0) = hashtextextended(seed.session, 0)
                    AND turn BETWEEN seed.turn - {REACH} AND seed.turn + {REACH} OFFSET 0
            ) near WHERE seed.key = ANY(?) UNION ALL SELECT key FROM revisions WHERE memory = ANY(?)""",
            *(seeds, self._probe.also),
        )

    def _describe(self, keys: Integers) -> Candidates:
        condition, bindings = where(self._probe.selection)
        parts = f"FROM vectors WHERE revision = r.key AND model = {self._model.key if self._model else 0}"
        found = self._session.rows(
            f"""SELECT {DESCRIBED}, passage.distance, coalesce(passage.part, 0), halfvec_send(passage.vector),
                (SELECT min(vector <=> ?1::halfvec) {parts} AND part < 0)
            FROM unnest(?2::bigint[]) given (key)
            JOIN LATERAL (SELECT * FROM revisions r WHERE r.key = given.key AND {condition} LIMIT 1) r ON true
            LEFT JOIN LATERAL (SELECT * FROM usage WHERE memory = r.memory LIMIT 1) usage ON true
            LEFT JOIN LATERAL (
                SELECT vector <=> ?1::halfvec distance, part, vector {parts} AND part >= 0 ORDER BY 1 LIMIT 1
            ) passage ON true ORDER BY r.key""",
            *(self._query, keys, *bindings),
        )
        columns: list[Any] = list(zip(*found, strict=True)) or [()] * 4
        distances, passages, sent, surface_distances = columns[-4:]
        return Candidates(
            **choosing.described(found, self._probe.terms),
            cosines=vectors.cosines_from(distances),
            passages=np.array(passages, np.int64),
            vectors=self._unit_vectors(sent),
            surface_cosines=vectors.cosines_from(surface_distances),
            background=self._background,
        )

    def _unit_vectors(self, sent: tuple[bytes | None, ...]) -> Floats:
        units = np.zeros(
            (len(sent), 0 if self._probe.vector is None else len(self._probe.vector)), np.float32
        )
        if embedded := [each for each in sent if each]:
            units[[bool(each) for each in sent]] = vectors.unit_vectors(embedded)
        return units
