"""Whether a memory is a strong match: good enough to show unasked, however the others score."""

import math

import numpy as np

from mossbook.recall.question import Question, rarity
from mossbook.recall.signals.columns import Flags
from mossbook.recall.signals.meaning import Scale
from mossbook.recall.weights import Weights
from mossbook.store.search import Candidates, Floats, Statistics

_FEW, _MANY = 30, 300  # memories
_ENOUGH_WORDS = 1.5  # rare words; one alone is often a coincidence
_NEARLY_ALL = 0.95
_NOTABLE = 0.15
_STRAY_CHARACTERS = 0.15


def strong_by_content(
    question: Question,
    candidates: Candidates,
    statistics: Statistics,
    scale: Scale,
    messages: Flags,
    weights: Weights,
) -> Flags:
    """Close in meaning, helped by words; or by words alone where no vector can say."""
    worth = _subject_worth(question, statistics)
    asked = max(float(worth.sum()), 1e-6)
    shared = (candidates.counts[:, : len(worth)] > 0) @ worth
    coverage = shared / asked
    support = coverage * np.minimum(shared / _ENOUGH_WORDS, 1)

    bar = _bar(question, statistics, scale, weights) + weights.strong_message * messages
    # To a model that cannot read a language, everything written in it looks alike.
    by_meaning = (
        scale.closeness(candidates.cosines) * scale.readable + weights.strong_coverage * support >= bar
    )
    by_tag = scale.closeness(candidates.surface_cosines) * scale.readable >= weights.strong_surface_tag

    # Support says how much of the query is in the memory. This also asks how much of the memory it is.
    mutual = shared / np.sqrt(max(asked, 1) * (candidates.lengths * _words_per_term(question) + 1))
    unjudged = np.isnan(candidates.cosines) | (scale.readable < _NEARLY_ALL)
    needed = weights.strong_words + question.discursive * (
        weights.strong_words_discursive - weights.strong_words
    )
    by_words = unjudged & (support + 2 * mutual >= needed)
    # One word of a request, somewhere in a long text, is no answer. One word searched for alone is.
    complete = (coverage >= _NEARLY_ALL) & (
        all(question.topical) | (shared >= _ENOUGH_WORDS) | (mutual >= _NOTABLE)
    )
    strong: Flags = by_meaning | by_tag | by_words | complete
    return strong


def _bar(question: Question, statistics: Statistics, scale: Scale, weights: Weights) -> float:
    """The more memories, the closer the nearest of them comes by chance."""
    growth = math.log(min(max(statistics.memories, _FEW), _MANY) / _FEW) / math.log(_MANY / _FEW)
    unknown = sum(not statistics.frequencies[name] for name in question.names) / max(len(question.names), 1)
    return (
        weights.strong_among_few
        + growth
        * (weights.strong_among_many - weights.strong_among_few + weights.strong_unknown_name * unknown)
        + weights.strong_discursive * question.discursive
        + weights.strong_multilingual * scale.multilingual
    )


def _subject_worth(question: Question, statistics: Statistics) -> Floats:
    """1 for a word that at most one memory holds, less for a common one, and 0 if it names no subject."""
    holders = statistics.frequencies[: len(question.terms)]
    # In a store of a few memories every word is in a large share of them, and none is common.
    rarities = rarity(np.maximum(np.append(1, holders), 1), statistics.memories + _FEW)
    # A lone character, or a pair that no memory holds, is mostly a piece of some other word.
    length = np.array(question.unspaced)
    stray = (length == 1) | ((length == 2) & (holders == 0))
    worth = rarities[1:] / rarities[0] * question.topical * np.where(stray, _STRAY_CHARACTERS, 1)
    return np.asarray(worth, np.float32)


def _words_per_term(question: Question) -> float:
    """Judged from the query, which is in the same script as whatever it matches."""
    return 0.5 if 2 * question.unspaced.count(0) < len(question.unspaced) else 1.0
