"""A query, analysed once for the store and the ranker."""

import string
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np

from mossbook.recall.index import headlines, pairs
from mossbook.store.index import Floats, Integers, Statistics
from mossbook.text import language
from mossbook.text.analyser import identifiers, is_unspaced, keywords
from mossbook.text.language import english_share, is_calendar, is_generic, is_small_talk
from mossbook.text.periods import periods_named

MOST_KEYWORDS = 256
MOST_CHARACTERS = 16_000

_BRIEF, _DISCURSIVE = 20, 40  # distinct words in a plain question, and in a stretch of conversation
_EMBEDDED_WORDS = 160
_PUNCTUATION = string.punctuation + "“”‘’…"
_CHARACTER_WORTH = 0.25  # one word of an unspaced script yields about four keywords
_REPEATS_SATURATE = 2.0


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Query:
    """The ranker needs candidates and statistics for the `probe_keywords`, in their order."""

    text: str
    keywords: tuple[str, ...]
    probe_keywords: tuple[
        str, ...
    ]  # the keywords, their headline forms, then the pairs that `paired` describes
    emphasis: tuple[float, ...]  # for each keyword
    topical: tuple[bool, ...]  # for each keyword: could it be what the query is about?
    unspaced: tuple[int, ...]  # for each keyword: its length, if its script is indexed by character, or 0
    paired: tuple[tuple[int, int], ...]  # positions in `keywords`
    identifiers: tuple[int, ...]  # positions in `keywords`
    names: tuple[int, ...]  # positions in `keywords`
    periods: tuple[tuple[datetime, datetime], ...]
    embedding_text: str
    discursive: float  # from 0 for a question to 1 for a long text
    english: float  # the share of it that an English model can read
    asks_when: bool
    small_talk: bool


def analyse(text: str, now: datetime) -> Query:
    read = _both_ends(text)
    sequence = keywords(read)
    repeats = Counter(sequence)
    exact = dict.fromkeys(name for name in identifiers(read) if name in repeats)
    words = _capped(list(repeats), list(exact))
    position = {word: index for index, word in enumerate(words)}
    paired = {
        pair: (position[one], position[other])
        for one, other in pairwise(sequence[:MOST_KEYWORDS])
        if one in position and other in position
        for pair in pairs((one, other))
    }
    names = dict.fromkeys(keywords(" ".join(language.proper_names(read))))
    unspaced = tuple(len(word) * is_unspaced(word) for word in words)
    worth = [_CHARACTER_WORTH if length else 1.0 for length in unspaced]
    size = sum(worth)
    periods = tuple(periods_named(read, now))
    return Query(
        text=text,
        keywords=words,
        probe_keywords=(*words, *headlines(words), *paired),
        emphasis=tuple(each * _repeated(repeats[word]) for word, each in zip(words, worth, strict=True)),
        topical=tuple(not (is_generic(word) or (periods and is_calendar(word))) for word in words),
        unspaced=unspaced,
        paired=tuple(paired.values()),
        identifiers=tuple(position[name] for name in exact if name in position),
        names=tuple(position[name] for name in names if name in position),
        periods=periods,
        embedding_text=_subject_words(read) if size > _BRIEF else read,
        discursive=min(max((size - _BRIEF) / (_DISCURSIVE - _BRIEF), 0.0), 1.0),
        english=english_share(read),
        asks_when=language.asks_when(read),
        small_talk=is_small_talk(read),
    )


def keyword_weights(query: Query, statistics: Statistics) -> Floats:
    """What each keyword that the statistics describe is worth in finding candidates; phrases find none."""
    count = len(query.keywords)
    weights = np.zeros(len(statistics.frequencies), np.float32)
    weights[:count] = rarity(statistics.frequencies[:count], statistics.memories) * query.emphasis
    return weights


def rarity(holders: Integers, memories: int) -> Floats:
    """BM25's inverse document frequency, which is never negative."""
    odds = (np.maximum(memories - holders, 0) + 0.5) / (holders + 0.5)
    return np.asarray(np.log1p(odds), np.float32)


def _both_ends(text: str) -> str:
    """People put the request before what they paste, or after it."""
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


def _capped(words: list[str], exact: list[str]) -> tuple[str, ...]:
    if len(words) <= MOST_KEYWORDS:
        return tuple(words)
    from_both_ends = [word for ends in zip(words, reversed(words), strict=True) for word in ends]
    return tuple(dict.fromkeys(exact[: MOST_KEYWORDS // 4] + from_both_ends))[:MOST_KEYWORDS]


def _repeated(times: int) -> float:
    return times * (_REPEATS_SATURATE + 1) / (times + _REPEATS_SATURATE)


def _subject_words(text: str) -> str:
    """A long text's vector is mostly its grammar. This leaves the subject, and lets more of it fit."""
    kept = [chunk.strip(_PUNCTUATION) for chunk in text.split() if not all(map(is_generic, keywords(chunk)))]
    half = _EMBEDDED_WORDS // 2
    return " ".join(kept if len(kept) <= _EMBEDDED_WORDS else kept[:half] + kept[-half:]) or text
