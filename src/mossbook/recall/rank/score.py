"""Orders candidates by the sum of their weighted signals, and says which are strong matches.

It is pure: the same columns always give the same order.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mossbook.inference.protocols import Profile
from mossbook.recall.index import ASKS, TITLED
from mossbook.recall.query import Query
from mossbook.recall.rank.signals import Flags, Scale, Signals, among
from mossbook.recall.rank.strength import strong_by_content
from mossbook.store.index import Candidates, Floats, Statistics

Rows = NDArray[np.intp]

RULED_OUT = -np.inf  # in place of a cosine in `feedback`
WEIGHTS = Path(__file__).with_name("weights.json")  # `python -m benchmarks.ranker` writes it

# What a user is promised, where no suite has the cases to fit. In points.
_IDENTIFIER = 12.0
_FEEDBACK = 8.0
_IRRELEVANT = 15.0  # more than a good match scores
_SURFACE_TAG = 4.0
_TIE_BREAK = 0.1
_CAPTURED = 0.25  # the share of its relevance that it loses

_STRONG_IDENTIFIER, _STRONG_FEEDBACK = 0.3, 0.4  # shares of their full points

# Two statements of one fact
_SAME_FACT = 0.72  # their least closeness to each other
_SAME_FACT_IN_MESSAGES = 0.85  # the turns of one conversation are alike anyway
_SAME_FACT_GAP = 0.15  # how much further from the query the later may be
_LONGEST_STATEMENT = 60  # keywords; longer texts can be alike and still hold different facts
_SIMILAR_LENGTH = 3.0
_NEAR_TIE = 0.35  # of the earlier statement's score
_NEGLIGIBLE = 0.2  # points
_STEP = 0.001
_COMPARED = 30  # the best rows, among which restatements are looked for

_DAY, _RECENT_DAYS = 86_400, 90
# A memory needs one of these, or a vector, to be returned at all.
_REASONS = ("words", "surface_tags", "date", "feedback")
# A later statement does not overtake an earlier one that these favour.
_FAVOURING = (
    "identifier",
    "surface_tags",
    "date",
    "author",
    "feedback",
    "irrelevant",
    "captured",
    "assistant",
)


@cache
def fitted_weights() -> Mapping[str, float]:
    weights: dict[str, float] = json.loads(WEIGHTS.read_bytes())
    return weights


def statements(rows: Rows, candidates: Candidates, messages: Flags) -> Rows:
    """Those of the rows that could each state a single fact, oldest first."""
    barred = candidates.traits[rows] & (TITLED + ASKS * messages[rows])
    rows = rows[(candidates.lengths[rows] <= _LONGEST_STATEMENT) & (barred == 0)]
    return np.take(rows, np.lexsort((candidates.keys[rows], candidates.occurred[rows])))


def answers_as_well(held: Flags, favour: Floats) -> Flags:
    """For each pair of statements: is the first later, with all else that the query asks of the second?

    So "Bob's number" never displaces "Alice's number" when Alice is asked for, however alike they are.
    """
    lacks_nothing = ~(~held @ held.T)
    result: Flags = (
        np.tri(len(held), k=-1, dtype=bool) & lacks_nothing & (favour[:, None] >= favour - _NEGLIGIBLE)
    )
    return result


def alike(rows: Rows, scores: Floats, candidates: Candidates, messages: Flags, scale: Scale) -> Flags:
    """For each pair of statements, whether they seem to be about the same thing."""
    closeness, vectors = scale.closeness(candidates.cosines[rows]), candidates.vectors[rows]
    spoken = messages[rows, None] | messages[rows]
    needed = np.where(spoken, _SAME_FACT_IN_MESSAGES, _SAME_FACT)
    by_meaning: Flags = scale.closeness(vectors @ vectors.T) >= needed
    by_meaning &= closeness - closeness[:, None] <= _SAME_FACT_GAP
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
    weights: Mapping[str, float] | None = None,
) -> list[Ranked]:
    """The best candidates, best first.

    `profile` is None for a search by keywords only. `feedback` is each candidate's best cosine between
    this query and those for which it was marked relevant, or NaN, or `RULED_OUT`.
    """
    if not candidates.ids:
        return []
    signals = Signals(query, candidates, statistics, profile)
    sheet = _Sheet(signals, fitted_weights() if weights is None else weights)
    sheet.add_promises(feedback)
    sheet.add_tie_breaks(now)
    sheet.put_later_statements_first()
    return sheet.best(limit)


class _Sheet:
    """One query's shares of score, as columns. Each step builds on those before it."""

    def __init__(self, signals: Signals, weights: Mapping[str, float]) -> None:
        self.signals, self.query, self.candidates = signals, signals.query, signals.candidates
        self.meaning_weight = weights["meaning"]
        self.shares: dict[str, NDArray[np.floating]] = {}
        for name, column in signals.columns.items():
            share, points = name.partition(".")[0], weights[name] * column
            self.shares[share] = self.shares[share] + points if share in self.shares else points
        self.shares["words"] += self.meaning_weight * signals.presumed

        self.strong = strong_by_content(
            self.query, self.candidates, signals.statistics, signals.scale, signals.messages
        )
        if self.query.identifiers:
            exact = signals.identifier_fit()
            self.shares["identifier"] = _IDENTIFIER * exact
            self.strong |= exact >= _STRONG_IDENTIFIER
        self.ruled_out = np.zeros_like(self.strong)
        self.eligible = ~np.isnan(self.candidates.cosines)
        if threads := signals.threads:
            self.strong |= threads.replies_to(self.strong)
            if not self.eligible.all():
                self.eligible |= threads.beside(signals.relevance > 0)
        if self.query.periods and not any(self.query.topical):  # "what happened yesterday?"
            self.strong |= signals.columns["date"] > 0

    def add_promises(self, feedback: Floats) -> None:
        signals, candidates = self.signals, self.candidates
        if not np.isnan(candidates.surface_cosines).all():
            # A surface tag that fits the query speaks for its memory, and adds to a content that fits too.
            meaning, fit = signals.surface_fit()
            beyond_content = np.maximum(self.meaning_weight * meaning - self.shares["meaning"], 0)
            self.shares["surface_tags"] = beyond_content * (fit > 0) + _SURFACE_TAG * fit
        if not np.isnan(feedback).all():
            fit = signals.feedback_fit(feedback)
            self.shares["feedback"] = _FEEDBACK * fit
            self.strong |= fit >= _STRONG_FEEDBACK
            self.ruled_out = feedback == RULED_OUT
            self.shares["irrelevant"] = -_IRRELEVANT * self.ruled_out
        if "captured" in candidates.origins:
            captured = among(candidates.origins, "captured")
            self.shares["captured"] = -_CAPTURED * (signals.relevance + 1) * captured
        for name in self.shares.keys() & _REASONS:
            self.eligible |= self.shares[name] > 0

    def add_tie_breaks(self, now: datetime) -> None:
        candidates = self.candidates
        days_old = np.maximum(now.timestamp() - candidates.occurred, 0).astype(np.float32) / _DAY
        useful = candidates.relevant / (np.maximum(candidates.retrieved, candidates.relevant) + 2)
        self.shares["importance"] = _TIE_BREAK * (candidates.importance - 0.5)
        self.shares["usefulness"] = _TIE_BREAK * useful
        self.shares["recency"] = _TIE_BREAK / 5 / (1 + days_old / _RECENT_DAYS)

    def put_later_statements_first(self) -> None:
        scores, signals = np.add.reduce(list(self.shares.values())), self.signals
        rows = statements(self._order(scores)[:_COMPARED], self.candidates, signals.messages)
        restates = alike(rows, scores, self.candidates, signals.messages, signals.scale)
        if np.count_nonzero(restates) == np.count_nonzero(restates.diagonal()):
            return
        favour = sum((self.shares[name] for name in _FAVOURING if name in self.shares), np.zeros_like(scores))
        held = signals.held[rows] & np.array(self.query.topical, bool)
        restates &= answers_as_well(held, favour[rows])
        self.shares["later"] = np.zeros_like(scores)
        self.shares["later"][rows] = lifts(scores[rows], restates)
        self.strong[rows] |= (restates & self.strong[rows]).any(axis=1)

    def best(self, limit: int) -> list[Ranked]:
        table = np.array(list(self.shares.values()), np.float64)
        scores = table.sum(axis=0)
        rows = self._order(scores)[:limit]
        strong = self.strong[rows] & ~self.ruled_out[rows] & (not self.query.small_talk)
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
