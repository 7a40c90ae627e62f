"""Orders candidates by the sum of their signals, and says which are strong matches.

It is pure: the same columns always give the same order.
"""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from mossbook.inference.protocols import Profile
from mossbook.kinds import types_where
from mossbook.recall.index import MENTIONS_TIME, TITLED
from mossbook.recall.query import Query, rarity
from mossbook.recall.rank import signals
from mossbook.recall.rank.signals import Flags, Scale, among
from mossbook.recall.rank.weights import Weights
from mossbook.store.index import Candidates, Floats, Statistics

Rows = NDArray[np.intp]

_LONGEST_STATEMENT = 60  # keywords; longer texts can be alike and still hold different facts
_SIMILAR_LENGTH = 3.0
_NEAR_TIE = 0.35  # of the earlier statement's score
_NEGLIGIBLE = 0.2  # points
_STEP = 0.001

_FEW, _MANY = 30, 300  # memories
_ENOUGH_WORDS = 1.5  # rare words; one alone is often a coincidence
_NEARLY_ALL = 0.95
_NOTABLE = 0.15
_STRAY_CHARACTERS = 0.15

_DEFAULT_WEIGHTS = Weights()
_COMPARED = 30  # the best rows, among which restatements are looked for
# A memory needs one of these, or a vector, to be returned at all.
_REASONS = ("words", "surface_tags", "date", "feedback")
# A later statement does not overtake an earlier one that these favour.
_FAVOURING = ("identifier", "surface_tags", "date", "author", "feedback", "captured")


def statements(rows: Rows, candidates: Candidates) -> Rows:
    """Those of the rows that could each state a single fact, oldest first."""
    rows = rows[(candidates.lengths[rows] <= _LONGEST_STATEMENT) & (candidates.traits[rows] & TITLED == 0)]
    return np.take(rows, np.lexsort((candidates.keys[rows], candidates.occurred[rows])))


def answers_as_well(held: Flags, favour: Floats) -> Flags:
    """For each pair of statements: is the first later, with all else that the query asks of the second?

    So "Bob's number" never displaces "Alice's number" when Alice is asked for, however alike they are.
    """
    counted = held.astype(np.float32)
    lacks_nothing = (1 - counted) @ counted.T == 0
    result: Flags = (
        np.tri(len(held), k=-1, dtype=bool) & lacks_nothing & (favour[:, None] >= favour - _NEGLIGIBLE)
    )
    return result


def alike(
    rows: Rows, scores: Floats, candidates: Candidates, messages: Flags, scale: Scale, weights: Weights
) -> Flags:
    """For each pair of statements, whether they seem to be about the same thing."""
    closeness, vectors = scale.closeness(candidates.cosines[rows]), candidates.vectors[rows]
    spoken = messages[rows, None] | messages[rows]
    needed = np.where(spoken, weights.same_fact_in_messages, weights.same_fact)
    by_meaning: Flags = scale.closeness(vectors @ vectors.T) >= needed
    by_meaning &= closeness - closeness[:, None] <= weights.same_fact_gap
    unjudged = np.isnan(closeness) | (scale.readable < 0.5)
    if not unjudged.any():
        return by_meaning
    # Without vectors, all that shows is the same words in a text of the same sort of size.
    lengths, own = candidates.lengths[rows], scores[rows]
    by_words = (lengths[:, None] <= _SIMILAR_LENGTH * lengths) & (own - own[:, None] <= _NEAR_TIE * own)
    by_words &= candidates.importance[rows, None] >= candidates.importance[rows]
    by_words &= ~spoken & candidates.counts[rows].any(axis=1)
    return np.where(unjudged[:, None] | unjudged, by_words, by_meaning)


def lifts(scores: Floats, restates: Flags) -> Floats:
    """What each statement must gain to stand just above all those that it restates."""
    lifted = scores.tolist()
    for later, earlier in zip(*(side.tolist() for side in restates.nonzero()), strict=True):
        lifted[later] = max(lifted[later], lifted[earlier] + _STEP)
    return np.array(lifted, np.float32) - scores


def strong_by_content(
    query: Query,
    candidates: Candidates,
    statistics: Statistics,
    scale: Scale,
    messages: Flags,
    weights: Weights,
) -> Flags:
    """Close in meaning, helped by words; or by words alone where no vector can say."""
    worth = _subject_worth(query, statistics)
    asked = max(float(worth.sum()), 1e-6)
    shared = (candidates.counts[:, : len(worth)] > 0) @ worth
    coverage = shared / asked
    support = coverage * np.minimum(shared / _ENOUGH_WORDS, 1)

    bar = _bar(query, statistics, scale, weights) + weights.strong_message * messages
    # To a model that cannot read a language, everything written in it looks alike.
    by_meaning = (
        scale.closeness(candidates.cosines) * scale.readable + weights.strong_coverage * support >= bar
    )
    by_tag = scale.closeness(candidates.surface_cosines) * scale.readable >= weights.strong_surface_tag

    # Support says how much of the query is in the memory. This also asks how much of the memory it is.
    mutual = shared / np.sqrt(max(asked, 1) * (candidates.lengths * _words_per_keyword(query) + 1))
    unjudged = np.isnan(candidates.cosines) | (scale.readable < _NEARLY_ALL)
    needed = weights.strong_words + query.discursive * (
        weights.strong_words_discursive - weights.strong_words
    )
    by_words = unjudged & (support + 2 * mutual >= needed)
    # One word of a request, somewhere in a long text, is no answer. One word searched for alone is.
    complete = (coverage >= _NEARLY_ALL) & (
        all(query.topical) | (shared >= _ENOUGH_WORDS) | (mutual >= _NOTABLE)
    )
    strong: Flags = by_meaning | by_tag | by_words | complete
    return strong


def _bar(query: Query, statistics: Statistics, scale: Scale, weights: Weights) -> float:
    """The more memories, the closer the nearest of them comes by chance."""
    growth = math.log(min(max(statistics.memories, _FEW), _MANY) / _FEW) / math.log(_MANY / _FEW)
    unknown = sum(not statistics.frequencies[name] for name in query.names) / max(len(query.names), 1)
    return (
        weights.strong_among_few
        + growth
        * (weights.strong_among_many - weights.strong_among_few + weights.strong_unknown_name * unknown)
        + weights.strong_discursive * query.discursive
        + weights.strong_multilingual * scale.multilingual
    )


def _subject_worth(query: Query, statistics: Statistics) -> Floats:
    """1 for a word that at most one memory holds, less for a common one, and 0 if it names no subject."""
    holders = statistics.frequencies[: len(query.keywords)]
    # In a store of a few memories every word is in a large share of them, and none is common.
    rarities = rarity(np.maximum(np.append(1, holders), 1), statistics.memories + _FEW)
    # A lone character, or a pair that no memory holds, is mostly a piece of some other word.
    length = np.array(query.unspaced)
    stray = (length == 1) | ((length == 2) & (holders == 0))
    worth = rarities[1:] / rarities[0] * query.topical * np.where(stray, _STRAY_CHARACTERS, 1)
    return np.asarray(worth, np.float32)


def _words_per_keyword(query: Query) -> float:
    """Judged from the query, which is in the same script as whatever it matches."""
    return 0.5 if 2 * query.unspaced.count(0) < len(query.unspaced) else 1.0


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Ranked:
    row: int
    score: float
    strong: bool
    why: dict[str, float]  # the shares of the score that are not zero


def rank(
    query: Query,
    candidates: Candidates,
    statistics: Statistics,
    *,
    now: datetime,
    limit: int,
    profile: Profile | None,
    feedback: Floats,
    weights: Weights = _DEFAULT_WEIGHTS,
) -> list[Ranked]:
    """The best candidates, best first.

    `profile` is None for a search by keywords only. `feedback` is each candidate's best cosine between
    this query and those for which it was marked relevant, or NaN.
    """
    if not candidates.ids:
        return []
    sheet = _Sheet(query, candidates, statistics, profile, weights)
    sheet.add_content()
    sheet.add_conversation()
    sheet.add_circumstances(feedback, now)
    sheet.put_later_statements_first()
    return sheet.best(limit)


class _Sheet:
    """One query's shares of score, as columns. Each step builds on those before it."""

    def __init__(
        self,
        query: Query,
        candidates: Candidates,
        statistics: Statistics,
        profile: Profile | None,
        weights: Weights,
    ) -> None:
        self.query, self.candidates = query, candidates
        self.statistics, self.weights = statistics, weights
        self.match = signals.match_words(query, candidates, statistics, weights)
        self.scale = signals.scale_for(query, candidates, profile, weights)
        self.messages = among(candidates.types, *types_where(lambda kind: kind.is_speech))
        self.strong = strong_by_content(query, candidates, statistics, self.scale, self.messages, weights)
        self.eligible = ~np.isnan(candidates.cosines)
        self.shares: dict[str, NDArray[np.floating]] = {}
        self.relevance = np.zeros_like(candidates.lengths)  # content's points above the average memory's

    def add_content(self) -> None:
        query, candidates, scale, weights = self.query, self.candidates, self.scale, self.weights
        by_words = signals.word_points(self.match.total, weights)
        by_words *= 1 + weights.words_alone * (1 - scale.readable)
        by_words += signals.presumed_meaning(by_words, candidates, scale)
        by_meaning = signals.meaning_points(candidates, scale, weights)
        self.shares |= {"words": by_words, "meaning": by_meaning}
        self.relevance = np.maximum(by_words + by_meaning - scale.points * scale.average, 0)
        if not np.isnan(candidates.surface_cosines).all():
            self.shares["surface_tags"] = signals.surface_points(candidates, by_meaning, scale, weights)
        if query.identifiers:
            exact = signals.identifier_match(query, self.match, self.statistics)
            self.shares["identifier"] = weights.identifier * exact
            self.strong |= exact >= weights.strong_identifier
        if query.names:
            points = weights.names + weights.names_discursive * query.discursive
            self.shares["names"] = points * signals.name_match(query, self.match, self.statistics)

    def add_conversation(self) -> None:
        if threads := signals.find_threads(self.candidates):
            self.shares["neighbours"] = signals.neighbour_points(
                threads, self.match, self.relevance, self.weights
            )
            self.strong |= threads.replies_to(self.strong)
            self.eligible |= threads.beside(self.relevance > 0)
        if self.messages.any():
            self.shares["substance"] = signals.substance_points(self.candidates, self.messages, self.weights)

    def add_circumstances(self, feedback: Floats, now: datetime) -> None:
        query, candidates, weights = self.query, self.candidates, self.weights
        share = self.relevance / max(float(self.relevance.max()), 1e-6)
        earned = weights.unconditional + (1 - weights.unconditional) * share
        if query.periods:
            fit = signals.date_fit(query, candidates, weights)
            self.shares["date"] = weights.date * earned * fit
            if not any(query.topical):  # "what happened yesterday?"
                self.strong |= fit == 1
        if query.asks_when:
            self.shares["when"] = (
                weights.when * earned * (self.messages & (candidates.traits & MENTIONS_TIME > 0))
            )
        if any(candidates.authors):
            self.shares["author"] = weights.author * earned * signals.author_fit(query, candidates)
        if not np.isnan(feedback).all():
            fit = signals.feedback_fit(query, feedback, self.scale, weights)
            self.shares["feedback"] = weights.feedback * fit
            self.strong |= fit >= weights.strong_feedback
        if "captured" in candidates.origins:
            self.shares["captured"] = (
                -weights.captured * (self.relevance + 1) * among(candidates.origins, "captured")
            )
        self.shares |= signals.tie_breaks(candidates, now, weights)
        for name in self.shares.keys() & _REASONS:
            self.eligible |= self.shares[name] > 0

    def put_later_statements_first(self) -> None:
        scores = np.add.reduce(list(self.shares.values()))
        rows = statements(self._order(scores)[:_COMPARED], self.candidates)
        restates = alike(rows, scores, self.candidates, self.messages, self.scale, self.weights)
        if np.count_nonzero(restates) == np.count_nonzero(restates.diagonal()):
            return
        favour = sum((self.shares[name] for name in _FAVOURING if name in self.shares), np.zeros_like(scores))
        held = self.match.held[rows] & np.array(self.query.topical, bool)
        restates &= answers_as_well(held, favour[rows])
        self.shares["later"] = np.zeros_like(scores)
        self.shares["later"][rows] = lifts(scores[rows], restates)
        self.strong[rows] |= (restates & self.strong[rows]).any(axis=1)

    def best(self, limit: int) -> list[Ranked]:
        table = np.array(list(self.shares.values()), np.float64)
        scores = table.sum(axis=0)
        rows = self._order(scores)[:limit]
        strong = self.strong[rows] & (not self.query.small_talk)
        columns = (rows.tolist(), scores[rows].tolist(), strong.tolist(), table[:, rows].T.tolist())
        return [
            Ranked(
                row,
                score,
                is_strong,
                {name: each for name, each in zip(self.shares, shares, strict=True) if each},
            )
            for row, score, is_strong, shares in zip(*columns, strict=True)
        ]

    def _order(self, scores: NDArray[np.floating]) -> NDArray[np.intp]:
        order = np.lexsort((-self.candidates.keys, -scores))
        return order[self.eligible[order]]
