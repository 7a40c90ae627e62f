"""Evidence from what is known about a memory: when, by whom, and how it has served."""

from datetime import UTC, datetime
from functools import lru_cache
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from mossbook.recall.question import Question
from mossbook.recall.signals.meaning import Scale
from mossbook.recall.weights import Weights
from mossbook.store.search import Candidates, Floats
from mossbook.text.terms import is_unspaced, terms

_DAY = 86_400
# Transcripts give these as authors, and a query that uses one is seldom naming a speaker.
_ROLES = frozenset(terms("user assistant system tool agent human model developer bot ai"))


def date_fit(question: Question, candidates: Candidates, weights: Weights) -> Floats:
    """1 within a period that the query names, and less just after it, when people tell what happened."""
    fit = np.zeros(len(candidates.ids), np.float32)
    for start, end in question.periods:
        days_late = _seconds_after(candidates, end) / _DAY
        afterwards = weights.reported_later * np.maximum(1 - days_late / weights.reporting_days, 0)
        fit = np.maximum(fit, np.where(days_late < 0, _seconds_after(candidates, start) >= 0, afterwards))
    return fit.astype(np.float32)


def _seconds_after(candidates: Candidates, moment: datetime) -> NDArray[np.float64]:
    """A bare date, stored as midnight in UTC, starts at midnight in the moment's zone."""
    on_the_wall = moment.replace(tzinfo=UTC).timestamp()
    return candidates.occurred - np.where(candidates.occurred % _DAY == 0, on_the_wall, moment.timestamp())


def author_fit(question: Question, candidates: Candidates) -> Floats:
    """1 for an author whom the query names in full, and at least a half for part of the name."""
    words = frozenset(question.terms)
    fit: dict[str | None, float] = {}
    for author in set(candidates.authors):
        if author and (named := _name_terms(author) & words):
            fit[author] = 0.5 + 0.5 * len(named) / len(_name_terms(author))
    if not fit:
        return np.zeros(len(candidates.ids), np.float32)
    return np.fromiter(map(fit.get, candidates.authors, repeat(0.0)), np.float32, len(candidates.ids))


def feedback_fit(question: Question, cosines: Floats, scale: Scale, weights: Weights) -> Floats:
    """1 where this very query once found the memory relevant, falling quickly as queries differ.

    Long texts resemble one another, and so do all texts that the model cannot read: those must be closer.
    """
    doubt = max(question.discursive / 2, 1 - scale.readable)
    least = weights.feedback_from + doubt * (weights.feedback_from_unreadable - weights.feedback_from)
    return np.fmax((scale.closeness(cosines) - least) / (1 - least), 0) ** 2


def tie_breaks(candidates: Candidates, now: datetime, weights: Weights) -> dict[str, Floats]:
    days_old = np.maximum(now.timestamp() - candidates.occurred, 0).astype(np.float32) / _DAY
    useful = candidates.relevant / (np.maximum(candidates.retrieved, candidates.relevant) + 2)
    return {
        "importance": weights.importance * (candidates.importance - 0.5),
        "usefulness": weights.usefulness * useful,
        "recency": weights.recency / (1 + days_old / weights.recency_days),
    }


@lru_cache(maxsize=1024)
def _name_terms(author: str) -> frozenset[str]:
    name = author.partition("@")[0] or author
    return (
        frozenset(term for term in terms(name) if len(term) > 1 or (is_unspaced(term) and len(name) == 1))
        - _ROLES
    )
