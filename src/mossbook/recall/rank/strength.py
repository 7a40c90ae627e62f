"""Which matches are good enough to be given unasked. Scores have no part in it."""

import math

import numpy as np

from mossbook.recall.query import Query, rarity
from mossbook.recall.rank.signals import Flags, Scale, weighed
from mossbook.store.index import Candidates, Floats, Statistics

# In closeness
_AMONG_FEW, _AMONG_MANY = 0.31, 0.44
_FOR_MESSAGE = 0.08  # added, since a conversation brushes many subjects
_FOR_LONG_TEXT = 0.04
_FOR_UNKNOWN_NAME = 0.08  # added when the query names what a large store has never heard of
_FOR_MULTILINGUAL = 0.05  # such a model puts loosely related texts closer
_FOR_EVERY_WORD = 0.15  # taken off
_SURFACE_TAG = 0.5

# The overlap of words that is needed without vectors. No memory holds much of a long text.
_OVERLAP, _OVERLAP_WITH_LONG_TEXT = 0.6, 0.35

_FEW, _MANY = 30, 300  # memories
_ENOUGH_WORDS = 1.5  # rare words; one alone is often a coincidence
_NEARLY_ALL = 0.95
_NOTABLE = 0.15
_STRAY_CHARACTERS = 0.15


def strong_by_content(
    query: Query, candidates: Candidates, statistics: Statistics, scale: Scale, messages: Flags
) -> Flags:
    """Close in meaning, helped by words; or by words alone where no vector can say."""
    worth = _subject_worth(query, statistics)
    asked = max(float(worth.sum()), 1e-6)
    shared = weighed(candidates.counts[:, : len(worth)] > 0, worth)
    coverage = shared / asked
    support = coverage * np.minimum(shared / _ENOUGH_WORDS, 1)

    bar = _bar(query, statistics, scale) + _FOR_MESSAGE * messages
    # To a model that cannot read a language, everything written in it looks alike.
    by_meaning = scale.closeness(candidates.cosines) * scale.readable + _FOR_EVERY_WORD * support >= bar
    by_tag = scale.closeness(candidates.surface_cosines) * scale.readable >= _SURFACE_TAG

    # Support says how much of the query is in the memory. This also asks how much of the memory it is.
    mutual = shared / np.sqrt(max(asked, 1) * (candidates.lengths * _words_per_keyword(query) + 1))
    unjudged = np.isnan(candidates.cosines) | (scale.readable < _NEARLY_ALL)
    needed = _OVERLAP + query.discursive * (_OVERLAP_WITH_LONG_TEXT - _OVERLAP)
    by_words = unjudged & (support + 2 * mutual >= needed)
    # One word of a request, somewhere in a long text, is no answer. One word searched for alone is.
    complete = (coverage >= _NEARLY_ALL) & (
        all(query.topical) | (shared >= _ENOUGH_WORDS) | (mutual >= _NOTABLE)
    )
    strong: Flags = by_meaning | by_tag | by_words | complete
    return strong


def _bar(query: Query, statistics: Statistics, scale: Scale) -> float:
    """The more memories, the closer the nearest of them comes by chance."""
    growth = math.log(min(max(statistics.memories, _FEW), _MANY) / _FEW) / math.log(_MANY / _FEW)
    unknown = sum(not statistics.frequencies[name] for name in query.names) / max(len(query.names), 1)
    return (
        _AMONG_FEW
        + growth * (_AMONG_MANY - _AMONG_FEW + _FOR_UNKNOWN_NAME * unknown)
        + _FOR_LONG_TEXT * query.discursive
        + _FOR_MULTILINGUAL * scale.multilingual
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
