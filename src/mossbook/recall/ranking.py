"""Orders candidates by the sum of their signals. Pure: the same columns always give the same order."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from mossbook.inference.profile import Profile
from mossbook.recall import restatements
from mossbook.recall.indexing import MENTIONS_TIME
from mossbook.recall.question import Question
from mossbook.recall.signals import circumstances, conversation, meaning, words
from mossbook.recall.signals.columns import among
from mossbook.recall.strength import strong_by_content
from mossbook.recall.weights import Weights
from mossbook.store.search import Candidates, Floats, Statistics

_DEFAULT_WEIGHTS = Weights()
_COMPARED = 30  # the best rows, among which restatements are looked for
# A memory needs one of these, or a vector, to be returned at all.
_REASONS = ("words", "surface_tags", "date", "feedback")
# A later statement does not overtake an earlier one that these favour.
_STANDING = ("identifier", "surface_tags", "date", "author", "feedback", "captured")


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Ranked:
    row: int
    score: float
    strong: bool
    why: dict[str, float]  # the shares of the score that are not zero


def rank(
    question: Question,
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
    sheet = _Sheet(question, candidates, statistics, profile, weights)
    sheet.add_content()
    sheet.add_conversation()
    sheet.add_circumstances(feedback, now)
    sheet.put_later_statements_first()
    return sheet.best(limit)


class _Sheet:
    """One query's shares of score, as columns. Each step builds on those before it."""

    def __init__(
        self,
        question: Question,
        candidates: Candidates,
        statistics: Statistics,
        profile: Profile | None,
        weights: Weights,
    ) -> None:
        self.question, self.candidates = question, candidates
        self.statistics, self.weights = statistics, weights
        self.match = words.match_words(question, candidates, statistics, weights)
        self.scale = meaning.scale_for(question, candidates, profile, weights)
        self.messages = among(candidates.types, "message")
        self.strong = strong_by_content(question, candidates, statistics, self.scale, self.messages, weights)
        self.eligible = ~np.isnan(candidates.cosines)
        self.shares: dict[str, NDArray[np.floating]] = {}
        self.relevance = np.zeros_like(candidates.lengths)  # content's points above the average memory's

    def add_content(self) -> None:
        question, candidates, scale, weights = self.question, self.candidates, self.scale, self.weights
        by_words = words.word_points(self.match.total, weights)
        by_words *= 1 + weights.words_alone * (1 - scale.readable)
        by_words += meaning.presumed_meaning(by_words, candidates, scale)
        by_meaning = meaning.meaning_points(candidates, scale, weights)
        self.shares |= {"words": by_words, "meaning": by_meaning}
        self.relevance = np.maximum(by_words + by_meaning - scale.points * scale.average, 0)
        if not np.isnan(candidates.surface_cosines).all():
            self.shares["surface_tags"] = meaning.surface_points(candidates, by_meaning, scale, weights)
        if question.identifiers:
            exact = words.identifier_match(question, self.match, self.statistics)
            self.shares["identifier"] = weights.identifier * exact
            self.strong |= exact >= weights.strong_identifier
        if question.names:
            points = weights.names + weights.names_discursive * question.discursive
            self.shares["names"] = points * words.name_match(question, self.match, self.statistics)

    def add_conversation(self) -> None:
        if threads := conversation.find_threads(self.candidates):
            self.shares["neighbours"] = conversation.neighbour_points(
                threads, self.match, self.relevance, self.weights
            )
            self.strong |= threads.replies_to(self.strong)
            self.eligible |= threads.beside(self.relevance > 0)
        if self.messages.any():
            self.shares["substance"] = conversation.substance_points(
                self.candidates, self.messages, self.weights
            )

    def add_circumstances(self, feedback: Floats, now: datetime) -> None:
        question, candidates, weights = self.question, self.candidates, self.weights
        standing = self.relevance / max(float(self.relevance.max()), 1e-6)
        earned = weights.unconditional + (1 - weights.unconditional) * standing
        if question.periods:
            fit = circumstances.date_fit(question, candidates, weights)
            self.shares["date"] = weights.date * earned * fit
            if not any(question.topical):  # "what happened yesterday?"
                self.strong |= fit == 1
        if question.asks_when:
            self.shares["when"] = (
                weights.when * earned * (self.messages & (candidates.traits & MENTIONS_TIME > 0))
            )
        if any(candidates.authors):
            self.shares["author"] = weights.author * earned * circumstances.author_fit(question, candidates)
        if not np.isnan(feedback).all():
            fit = circumstances.feedback_fit(question, feedback, self.scale, weights)
            self.shares["feedback"] = weights.feedback * fit
            self.strong |= fit >= weights.strong_feedback
        if "captured" in candidates.origins:
            self.shares["captured"] = (
                -weights.captured * (self.relevance + 1) * among(candidates.origins, "captured")
            )
        self.shares |= circumstances.tie_breaks(candidates, now, weights)
        for name in self.shares.keys() & _REASONS:
            self.eligible |= self.shares[name] > 0

    def put_later_statements_first(self) -> None:
        scores = np.add.reduce(list(self.shares.values()))
        rows = restatements.statements(self._order(scores)[:_COMPARED], self.candidates)
        restates = restatements.alike(rows, scores, self.candidates, self.messages, self.scale, self.weights)
        if np.count_nonzero(restates) == np.count_nonzero(restates.diagonal()):
            return
        standing = sum(
            (self.shares[name] for name in _STANDING if name in self.shares), np.zeros_like(scores)
        )
        held = self.match.held[rows] & np.array(self.question.topical, bool)
        restates &= restatements.answers_as_well(held, standing[rows])
        self.shares["later"] = np.zeros_like(scores)
        self.shares["later"][rows] = restatements.lifts(scores[rows], restates)
        self.strong[rows] |= (restates & self.strong[rows]).any(axis=1)

    def best(self, limit: int) -> list[Ranked]:
        table = np.array(list(self.shares.values()), np.float64)
        scores = table.sum(axis=0)
        rows = self._order(scores)[:limit]
        strong = self.strong[rows] & (not self.question.small_talk)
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
