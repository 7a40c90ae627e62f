"""The evidence that a memory answers a query: words, meaning, conversation and circumstances."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from mossbook.inference.protocols import Profile
from mossbook.kinds import types_where
from mossbook.recall.index import ASKS, FIRST_PERSON, MENTIONS_TIME, TITLED
from mossbook.recall.query import Query, keyword_weights, rarity
from mossbook.recall.rank.weights import Weights
from mossbook.store.index import Candidates, Floats, Integers, Statistics
from mossbook.text.analyser import is_unspaced, keywords

Flags = NDArray[np.bool_]

_ENOUGH_TO_COMPARE = 50  # candidates; what a handful have in common says little

_OFFSETS = np.array([-2, -1, 1, 2])
_ORDINARY_MESSAGE = 20  # keywords

_DAY = 86_400
# Transcripts give these as authors, and a query that uses one is seldom naming a speaker.
_ROLES = frozenset(keywords("user assistant system tool agent human model developer bot ai"))


def among(column: Sequence[str], *values: str) -> Flags:
    return np.fromiter(map(frozenset(values).__contains__, column), bool, len(column))


def first_rows(column: Sequence[str | None]) -> Integers:
    """For each row, the first row with the same value. A row without a value stands alone."""
    first: dict[str | None, int] = {}
    rows = np.fromiter(map(first.setdefault, column, range(len(column))), np.int64, len(column))
    return np.where(rows == first[None], np.arange(len(column)), rows) if None in first else rows


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class WordMatch:
    held: Flags  # candidates x words
    worth: Floats  # of each word, in units of the spread of BM25 over the store
    total: Floats  # of each candidate, in the same units


def match_words(query: Query, candidates: Candidates, statistics: Statistics, weights: Weights) -> WordMatch:
    count = len(query.keywords)
    worth = _in_spreads(keyword_weights(query, statistics)[:count], statistics, weights)
    worth *= np.where(query.topical, np.float32(1), np.float32(1 - weights.framing * query.discursive))
    plain = candidates.counts[:, :count]
    held = plain > 0

    relative_length = candidates.lengths * (max(statistics.memories, 1) / max(statistics.total_length, 1))
    damping = weights.saturation * (1 + weights.length_penalty * (relative_length[:, None] - 1))
    total = (plain / (plain + damping)) @ worth * (weights.saturation + 1)

    brevity = weights.own_headline_keywords / np.maximum(candidates.lengths, weights.own_headline_keywords)
    brevity[candidates.traits & TITLED > 0] = 0
    in_headline = np.maximum(candidates.counts[:, count : 2 * count] > 0, held * brevity[:, None])
    total += weights.headline * (in_headline @ worth)

    if query.paired:
        together = candidates.counts[:, 2 * count :]
        total += weights.pair * (
            (together / (together + damping)) @ worth[np.array(query.paired)].sum(axis=1)
        )
    return WordMatch(held, worth, np.asarray(total, np.float32))


def word_points(total: Floats, weights: Weights) -> Floats:
    points: Floats = weights.words * np.log1p(total / weights.words_knee)
    return points


def identifier_match(query: Query, match: WordMatch, statistics: Statistics) -> Floats:
    """From 0 to 1, for a memory that alone holds every identifier in the query that any memory holds."""
    known = [word for word in query.identifiers if match.held[:, word].any()]
    if not known:
        return np.zeros_like(match.total)
    rarities = rarity(np.maximum(np.append(1, statistics.frequencies[known]), 1), statistics.memories)
    exclusive = rarities[1:] / rarities[0]
    shares: Floats = match.held[:, known] @ exclusive * (exclusive.max() / exclusive.sum())
    return shares


def name_match(query: Query, match: WordMatch, statistics: Statistics) -> Floats:
    """From 0 to 1: how much of whom and what the query names is in each memory.

    A person's name can be in half the store, which BM25 takes for noise, and still rule out the other half.
    """
    known = [word for word in query.names if query.topical[word] and statistics.frequencies[word]]
    if not known:
        return np.zeros_like(match.total)
    emphasis = np.array(query.emphasis)[known]
    telling = np.clip(2 - 2 * statistics.frequencies[known] / max(statistics.memories, 1), 0, 1)
    return np.asarray(match.held[:, known] @ (emphasis * telling / emphasis.sum()), np.float32)


def _in_spreads(worth: Floats, statistics: Statistics, weights: Weights) -> Floats:
    """Scales by the standard deviation that BM25 would have if words fell independently.

    Every word is given some chance of turning up. Otherwise one stray match would look decisive in a
    small store, and any rare word would drown meaning in a large one.
    """
    chance = np.minimum((statistics.frequencies[: len(worth)] + 0.5) / (statistics.memories + 1), 1)
    variance = (chance * (1 - chance) + weights.chance_match) @ worth**2
    return worth / max(float(variance) ** 0.5, 1e-6)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Scale:
    """Turns one query's cosines into points."""

    unrelated: float
    readable: float  # the share of the query that the model understands
    multilingual: bool
    average: float  # the closeness of the average memory
    spread: float
    points: float  # for one unit of closeness

    def closeness(self, cosines: Floats) -> Floats:
        """0 for unrelated texts and 1 for equal ones. NaN stays NaN."""
        return (cosines - self.unrelated) / (1 - self.unrelated)


def scale_for(query: Query, candidates: Candidates, profile: Profile | None, weights: Weights) -> Scale:
    unrelated = min(profile.unrelated, 0.99) if profile else 0.0
    multilingual = profile is not None and profile.multilingual
    readable = max(query.english, float(multilingual)) if profile else 0.0
    mean, deviation = candidates.background
    trust = weights.spread_trust * min(len(candidates.ids) / _ENOUGH_TO_COMPARE, 1)
    spread = trust * deviation / (1 - unrelated) + (1 - trust) * weights.typical_spread
    points = weights.meaning * (weights.unreadable + (1 - weights.unreadable) * readable) / spread
    average = max((mean - unrelated) / (1 - unrelated), 0)
    return Scale(unrelated, readable, multilingual, average, spread, points)


def meaning_points(candidates: Candidates, scale: Scale, weights: Weights) -> Floats:
    """Closeness to the query, less a little for a memory that is close to everything."""
    closeness = scale.closeness(candidates.cosines)
    embedded = ~np.isnan(closeness)
    if (count := int(embedded.sum())) > 1:
        common = candidates.vectors @ (embedded.astype(np.float32) @ candidates.vectors) / count
        excess = (common - common[embedded].mean()) / (1 - scale.unrelated)
        # Bounded, or a large group of like memories would lose to anything outside it.
        excess = excess.clip(-weights.commonplace_most, weights.commonplace_most)
        closeness -= weights.commonplace * min(count / _ENOUGH_TO_COMPARE, 1) * excess
    return np.asarray(scale.points * np.fmax(closeness, 0), np.float32)


def presumed_meaning(words: Floats, candidates: Candidates, scale: Scale) -> Floats:
    """For a memory that has no vector yet: the meaning that goes with so good a match in words."""
    missing = np.isnan(candidates.cosines) & (words > 0)
    if not missing.any() or np.isnan(candidates.cosines).all():
        return np.zeros_like(words)
    best = max(float(np.nanmax(scale.closeness(candidates.cosines))), scale.average + 2 * scale.spread)
    presumed: Floats = missing * scale.points * (scale.average + (best - scale.average) * words / words.max())
    return presumed


def surface_points(candidates: Candidates, meaning: Floats, scale: Scale, weights: Weights) -> Floats:
    """A surface tag that fits the query speaks for its memory, and adds to a content that fits too."""
    closeness = np.fmax(scale.closeness(candidates.surface_cosines), 0)
    fit = np.maximum(closeness - weights.surface_tags_from, 0) * scale.readable
    points: Floats = (
        np.maximum(scale.points * closeness - meaning, 0) * (fit > 0) + weights.surface_tags * fit
    )
    return points


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Threads:
    """How the candidates that belong to sessions lie beside one another."""

    sessions: Integers  # the first row of each row's session
    around: NDArray[np.intp]  # for each of `_OFFSETS` and each row, a row, or one past the last for none
    spoken: Flags  # messages and logs
    replies: Flags  # those of them that follow a question

    def beside(self, rows: Flags) -> Flags:
        return np.asarray(self.spoken & np.append(rows, False)[self.around].any(axis=0))

    def replies_to(self, rows: Flags) -> Flags:
        return np.asarray(self.replies & np.append(rows, False)[self.around[1]])


def find_threads(candidates: Candidates) -> Threads | None:
    if not any(candidates.sessions):
        return None
    sessions = first_rows(candidates.sessions)
    around = _rows_around(sessions, candidates.turns)
    spoken = among(candidates.types, *types_where(lambda kind: kind.is_event))
    return Threads(
        sessions, around, spoken, spoken & np.append(candidates.traits & ASKS > 0, False)[around[1]]
    )


def neighbour_points(threads: Threads, match: WordMatch, relevance: Floats, weights: Weights) -> Floats:
    """What a memory gains from its session. An answer seldom repeats the words of its question."""
    sessions, around = threads.sessions, threads.around
    second_previous, previous, following, _ = np.append(relevance, np.float32(0))[around]
    best = np.zeros(len(sessions), np.float32)
    np.maximum.at(best, sessions, relevance)

    held_nearby = np.vstack([match.held, np.zeros_like(match.held[0])])[around].any(axis=0)
    borrowed = weights.nearby_words * ((held_nearby & ~match.held) @ match.worth)
    points = (
        (weights.previous + weights.reply * threads.replies) * previous
        + weights.second_previous * second_previous
        + weights.following * following
        + weights.session * (best[sessions] - relevance)
        + (word_points(match.total + borrowed, weights) - word_points(match.total, weights))
    )
    return np.asarray(np.where(threads.spoken, points, weights.outside_conversation * points), np.float32)


def substance_points(candidates: Candidates, messages: Flags, weights: Weights) -> Floats:
    """Much of a conversation is reaction. Its facts are in the longer turns where people give their news.

    Never positive, so that no message gains on a memory that was written to be kept.
    """
    traits = candidates.traits
    shortfall = (
        weights.short
        * np.log((_ORDINARY_MESSAGE + 1) / (np.minimum(candidates.lengths, _ORDINARY_MESSAGE) + 1))
        + weights.asking * (traits & ASKS > 0)
        + weights.impersonal * (traits & FIRST_PERSON == 0)
        + weights.undated * (traits & MENTIONS_TIME == 0)
        + weights.mid_session * (candidates.turns > 0)
    )
    return np.where(messages, -shortfall, 0).astype(np.float32)


def _rows_around(sessions: Integers, turns: Integers) -> NDArray[np.intp]:
    places = (sessions << 32) + turns
    order = places.argsort()
    wanted = places + _OFFSETS[:, None]
    rows = order[np.minimum(places[order].searchsorted(wanted), len(order) - 1)]
    return np.where(places[rows] == wanted, rows, len(order))


def date_fit(query: Query, candidates: Candidates, weights: Weights) -> Floats:
    """1 within a period that the query names, and less just after it, when people tell what happened."""
    fit = np.zeros(len(candidates.ids), np.float32)
    for start, end in query.periods:
        days_late = _seconds_after(candidates, end) / _DAY
        afterwards = weights.reported_later * np.maximum(1 - days_late / weights.reporting_days, 0)
        fit = np.maximum(fit, np.where(days_late < 0, _seconds_after(candidates, start) >= 0, afterwards))
    return fit.astype(np.float32)


def _seconds_after(candidates: Candidates, moment: datetime) -> NDArray[np.float64]:
    """A bare date, stored as midnight in UTC, starts at midnight in the moment's zone."""
    on_the_wall = moment.replace(tzinfo=UTC).timestamp()
    return candidates.occurred - np.where(candidates.occurred % _DAY == 0, on_the_wall, moment.timestamp())


def author_fit(query: Query, candidates: Candidates) -> Floats:
    """1 for an author whom the query names in full, and at least a half for part of the name."""
    words = frozenset(query.keywords)
    fit: dict[str | None, float] = {}
    for author in set(candidates.authors):
        if author and (named := _name_keywords(author) & words):
            fit[author] = 0.5 + 0.5 * len(named) / len(_name_keywords(author))
    if not fit:
        return np.zeros(len(candidates.ids), np.float32)
    return np.fromiter(map(fit.get, candidates.authors, repeat(0.0)), np.float32, len(candidates.ids))


def feedback_fit(query: Query, cosines: Floats, scale: Scale, weights: Weights) -> Floats:
    """1 where this very query once found the memory relevant, falling quickly as queries differ.

    Long texts resemble one another, and so do all texts that the model cannot read: those must be closer.
    """
    doubt = max(query.discursive / 2, 1 - scale.readable)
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
def _name_keywords(author: str) -> frozenset[str]:
    name = author.partition("@")[0] or author
    return (
        frozenset(
            keyword
            for keyword in keywords(name)
            if len(keyword) > 1 or (is_unspaced(keyword) and len(name) == 1)
        )
        - _ROLES
    )
