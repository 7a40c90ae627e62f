"""A query, analysed once for the store and the ranker."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from mossbook.store.search import Floats, Statistics
from mossbook.text.terms import identifiers, terms

MOST_TERMS = 128


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    text: str
    terms: tuple[str, ...]
    identifiers: frozenset[str]
    periods: tuple[tuple[datetime, datetime], ...]
    embedding_text: str


def analyse(text: str, now: datetime) -> Question:
    return Question(
        text=text,
        terms=tuple(dict.fromkeys(terms(text)))[:MOST_TERMS],
        identifiers=frozenset(identifiers(text)),
        periods=(),
        embedding_text=text,
    )


def term_weights(question: Question, statistics: Statistics) -> Floats:
    """What a match on each of the question's terms is worth: more, the rarer the term."""
    holders = statistics.frequencies
    return np.log1p((np.maximum(statistics.memories - holders, 0) + 0.5) / (holders + 0.5)).astype(np.float32)
