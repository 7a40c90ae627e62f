"""The evidence that a memory answers a query: words, meaning, conversation and circumstances.

No weight is known here, so a score is linear in them and `benchmarks.ranker` can fit them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from mossbook.inference.protocols import Profile
from mossbook.kinds import types_where
from mossbook.recall.index import ASKS, FIRST_PERSON, MENTIONS_TIME
from mossbook.recall.query import Query, keyword_weights, rarity
from mossbook.store.index import Candidates, Floats, Integers, Statistics, hashes_of, keyword_hash
from mossbook.text.analyser import is_unspaced, keywords

Flags = NDArray[np.bool_]

_K1, _B = 0.5, 0.8  # of BM25
_CHANCE_MATCH = 0.01  # the least chance of a memory holding a word by accident
_WORDS_KNEE = 5.0  # in spreads of BM25; past it, further matches add less and less
_TYPICAL_SPREAD = 0.09  # of closeness over a store
_MEANING_KNEE = 0.6  # closeness; past it, a text is repeating the query more than answering it
_ENOUGH_TO_COMPARE = 30  # candidates; what a handful have in common says little
_LONG = 40  # keywords, or about one passage
_BRIEF = 16  # keywords; a longer message says something, whichever they are
_REPORTING_DAYS = 14

# The least closeness that counts
_SURFACE_TAG_FROM = 0.3
_FEEDBACK_FROM, _FEEDBACK_FROM_UNREADABLE = 0.6, 0.96

_OFFSETS = np.array([-2, -1, 1, 2])
_DAY = 86_400
_SPEECH = types_where(lambda kind: kind.is_speech)
_EVENTS = types_where(lambda kind: kind.is_event)
_MACHINES = frozenset(("assistant", "system", "tool", "agent", "model", "bot", "ai"))
# Transcripts give these as authors, and a query that uses one is seldom naming a speaker.
_ROLES = frozenset(keywords(" ".join((*_MACHINES, "user", "human", "developer"))))

_PERSONAL = r"(?i)\b(?:I|my|mine)\b"
_ASKS_FOR_REPLY = (
    r"(?i)\b(?:did you|you(?:'ve| have| had)? (?:said|told|gave|given|made|wrote|written|[a-z]{3,12}(?<!e)ed)"
    r"|your (?:answer|reply|advice|suggestion|recommendation|explanation)s?"
    r"|(?:assistant|agent|AI) (?:say|said|tell|told|suggest|recommend)[a-z]{0,2}"
    r"|(?:previous|earlier|last) (?:chat|conversation))\b"
)
# With these alone, a message says that its subject came up, and nothing about it.
_VAGUE = """
look see check try think talk discuss mention ask say tell hear read open work spend touch poke play
wonder remember forget keep mind go get take make come start want need like love know let help
please thanks ok okay yes yeah sure hi hey hello oh hmm well good great nice cool really maybe probably
quick quickly bit little lot around back thing stuff something anything anyone someone
"""
# So do these, unless the query asks when.
_TIMES = """
today yesterday tomorrow tonight morning afternoon evening night day week weekend month year last next ago
earlier later recently soon now still already time moment minute hour
"""


def among(column: Sequence[str | None], *values: str) -> Flags:
    wanted, present = frozenset(values), set(column)
    if present <= wanted or present.isdisjoint(wanted):
        return np.full(len(column), present <= wanted)
    return np.fromiter(map(wanted.__contains__, column), bool, len(column))


def first_rows(column: Sequence[str | None]) -> Integers:
    """For each row, the first row with the same value. A row without a value stands alone."""
    first: dict[str | None, int] = {}
    rows = np.fromiter(map(first.setdefault, column, range(len(column))), np.int64, len(column))
    return np.where(rows == first[None], np.arange(len(column)), rows) if None in first else rows


def weighed(table: Flags | NDArray[np.floating], worth: Floats) -> Floats:
    """`table @ worth`. On five columns OpenBLAS also sums stray memory, and warns of what it discards."""
    with np.errstate(invalid="ignore"):
        sums: Floats = table.astype(np.float32, copy=False) @ worth
    return sums


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Scale:
    """How to read one query's cosines."""

    unrelated: float
    readable: float  # the share of the query that the model understands
    multilingual: bool
    average: float  # the closeness of the average memory
    spread: float

    def closeness(self, cosines: Floats) -> Floats:
        """0 for unrelated texts and 1 for equal ones. NaN stays NaN."""
        return (cosines - self.unrelated) / (1 - self.unrelated)

    @property
    def unit(self) -> float:
        """What closeness is worth. A few Latin names make a query no more readable."""
        return max(1.25 * self.readable - 0.25, 0.05) / self.spread

    def meaning(self, closeness: Floats) -> Floats:
        tapered = _MEANING_KNEE * np.log1p(np.fmax(closeness, 0) / _MEANING_KNEE)
        return np.asarray(self.unit * tapered, np.float32)


def _scale(query: Query, candidates: Candidates, profile: Profile | None) -> Scale:
    unrelated = min(profile.unrelated, 0.99) if profile else 0.0
    multilingual = profile is not None and profile.multilingual
    readable = max(query.english, float(multilingual)) if profile else 0.0
    mean, deviation = candidates.background
    trust = len(candidates.ids) / (len(candidates.ids) + _ENOUGH_TO_COMPARE)
    spread = trust * deviation / (1 - unrelated) + (1 - trust) * _TYPICAL_SPREAD
    average = max((mean - unrelated) / (1 - unrelated), 0)
    # Where all memories are alike, the slight differences between them must not be blown up.
    return Scale(unrelated, readable, multilingual, average, max(spread, _TYPICAL_SPREAD / 2))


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


def _threads(candidates: Candidates) -> Threads | None:
    if not any(candidates.sessions):
        return None
    sessions = first_rows(candidates.sessions)
    around = _rows_around(sessions, candidates.turns)
    spoken = among(candidates.types, *_EVENTS)
    return Threads(
        sessions, around, spoken, spoken & np.append(candidates.traits & ASKS > 0, False)[around[1]]
    )


def _rows_around(sessions: Integers, turns: Integers) -> NDArray[np.intp]:
    places = (sessions << 32) + turns
    order = places.argsort()
    wanted = places + _OFFSETS[:, None]
    rows = order[np.minimum(places[order].searchsorted(wanted), len(order) - 1)]
    return np.where(places[rows] == wanted, rows, len(order))


class Signals:
    """One query's evidence. `columns` has a value for each candidate under the name of each fitted weight.

    A signal that this query or these candidates give no occasion for is left out. The part of a name
    before its dot is the share of `Hit.why` that it goes to.
    """

    def __init__(
        self, query: Query, candidates: Candidates, statistics: Statistics, profile: Profile | None
    ) -> None:
        self.query, self.candidates, self.statistics = query, candidates, statistics
        self.scale = _scale(query, candidates, profile)
        self.messages = among(candidates.types, *_SPEECH)
        self.threads = _threads(candidates)
        self.held = candidates.counts[:, : len(query.keywords)] > 0
        self._worth = _word_worth(query, statistics)
        self._reliance = 2 - self.scale.readable  # words stand in for the meaning that cannot be read

        words, placed = self._words()
        meaning, distinct = self.scale.meaning(self.scale.closeness(candidates.cosines)), self._distinct()
        self.presumed = self._presumed(words)
        above_average = meaning + self.presumed - self.scale.meaning(np.array(self.scale.average, np.float32))
        # What a memory's own content is worth, in the rough proportions that the weights come out in.
        self.relevance: Floats = np.maximum(words + placed + 2 * above_average + distinct, 0)
        self.columns: dict[str, Floats] = {
            "words": words,
            "words.placed": placed,
            "meaning": meaning,
            "meaning.distinct": distinct,
        }
        if candidates.lengths.max() > _LONG:  # the more passages, the closer the best of them comes by chance
            self.columns["length"] = np.log(_LONG / np.maximum(candidates.lengths * ~self.messages, _LONG))
        if query.names and query.discursive:
            self.columns["names"] = self._reliance * query.discursive * self._names()
        if query.periods:
            self.columns |= self._dates()
        if self.messages.any():
            self.columns |= self._substance()
        if self.threads:
            self.columns |= self._neighbours(self.threads)
        if any(candidates.authors):
            self.columns |= self._authors()

    def _words(self) -> tuple[Floats, Floats]:
        """BM25, and what is added to it by words in a title or tag, and by words side by side."""
        candidates, statistics, worth = self.candidates, self.statistics, self._worth
        counts, count = candidates.counts, len(worth)
        plain, in_headline, together = counts[:, :count], counts[:, count : 2 * count], counts[:, 2 * count :]
        relative_length = candidates.lengths * (max(statistics.memories, 1) / max(statistics.total_length, 1))
        damping = _K1 * (1 + _B * (relative_length[:, None] - 1))
        total = weighed(plain / (plain + damping), worth) * (_K1 + 1)
        placed = weighed(in_headline > 0, worth)
        if self.query.paired:
            placed += weighed(together / (together + damping), worth[np.array(self.query.paired)].sum(axis=1))
        words = self._tapered(total)
        return words, self._tapered(total + placed) - words

    def _tapered(self, total: Floats) -> Floats:
        tapered: Floats = self._reliance * _WORDS_KNEE * np.log1p(total / _WORDS_KNEE)
        return tapered

    def _distinct(self) -> Floats:
        """Negative for a memory that is close to everything, and so to any query."""
        vectors, embedded = self.candidates.vectors, ~np.isnan(self.candidates.cosines)
        if (count := int(embedded.sum())) < 2:
            return np.zeros_like(self.candidates.lengths)
        common = vectors @ (embedded.astype(np.float32) @ vectors) / count
        lead = (common[embedded].mean() - common) / (1 - self.scale.unrelated)
        # Bounded, or a large group of like memories would lose to anything outside it.
        lead = lead.clip(-_TYPICAL_SPREAD, _TYPICAL_SPREAD) * embedded
        return np.asarray(self.scale.unit * count / (count + _ENOUGH_TO_COMPARE) * lead, np.float32)

    def _presumed(self, words: Floats) -> Floats:
        """For a memory that has no vector yet: the meaning that goes with so good a match in words."""
        cosines, scale = self.candidates.cosines, self.scale
        missing = np.isnan(cosines)
        if not missing.any() or missing.all() or not words.any():
            return np.zeros(len(words), np.float32)
        best = max(float(np.nanmax(scale.closeness(cosines))), scale.average + 2 * scale.spread)
        presumed = scale.average + (best - scale.average) * words / words.max()
        return scale.meaning(missing * (words > 0) * presumed)

    def _names(self) -> Floats:
        """From 0 to 1: how much of whom and what a long text names is in each memory.

        A name can be in half the store, which BM25 takes for noise, and still rule out the other half.
        """
        query, statistics = self.query, self.statistics
        known = [word for word in query.names if query.topical[word] and statistics.frequencies[word]]
        emphasis = np.array(query.emphasis)[known]
        telling = np.clip(2 - 2 * statistics.frequencies[known] / max(statistics.memories, 1), 0, 1)
        return weighed(self.held[:, known], (emphasis * telling / (emphasis.sum() or 1)).astype(np.float32))

    def _dates(self) -> dict[str, Floats]:
        """Within a period that the query names, or just after it, when people tell what happened."""
        within, after = np.zeros((2, len(self.held)), np.float32)
        for start, end in self.query.periods:
            days_late = _seconds_after(self.candidates, end) / _DAY
            within[(days_late < 0) & (_seconds_after(self.candidates, start) >= 0)] = 1
            np.maximum(after, (days_late >= 0) * (1 - days_late / _REPORTING_DAYS), out=after)
        return {"date": within, "date.after": after * (1 - within)}

    def _neighbours(self, threads: Threads) -> dict[str, Floats]:
        """What a turn gains from its session. An answer seldom repeats its question's words."""
        relevance, held = self.relevance, self.held
        previous, following = np.append(relevance, np.float32(0))[threads.around[1:3]]
        best = np.zeros_like(relevance)
        np.maximum.at(best, threads.sessions, relevance)
        held_nearby = np.vstack([held, np.zeros_like(held[0])]).take(threads.around, axis=0).any(axis=0)
        own, with_nearby = (self._tapered(weighed(each, self._worth)) for each in (held, held | held_nearby))
        return {
            "neighbours.turn": threads.spoken * (previous + following),
            "neighbours.question": threads.replies * np.maximum(previous - relevance, 0),
            "neighbours.session": threads.spoken * (best[threads.sessions] - relevance),
            "neighbours.words": threads.spoken * (with_nearby - own),
        }

    def _substance(self) -> dict[str, Floats]:
        """Much of a conversation mentions a subject, or asks about it, and says nothing of it.

        Never positive, so that no message gains by this on a memory that was written to be kept.
        """
        candidates, messages = self.candidates, self.messages
        vague = _vague(self.query.asks_when)
        telling = ~_found(np.array([*map(keyword_hash, self.query.keywords)], np.int64), vague)
        # Two words name the subject. A query that quotes more of a message does not make it say less.
        subject = np.minimum(weighed(self.held, telling.astype(np.float32)), 2)
        has_author = np.fromiter(map(bool, candidates.authors), bool, len(messages))
        said = candidates.lengths - has_author - subject
        brief = np.flatnonzero(messages & (said <= _BRIEF))
        hashes, owners = hashes_of([candidates.terms[row] for row in brief.tolist()])
        said[brief] -= np.bincount(owners[_found(hashes, vague)], minlength=len(brief))
        # Whoever types the whole of a message is looking for it, and not for the turns beside it.
        asks = self._having(ASKS)
        is_quoted = (
            self.held.all(axis=1) & (candidates.lengths - has_author <= self.held.shape[1]) & (asks == 0)
        )
        columns = {"substance": (messages & ~is_quoted) / (-1 - np.maximum(said, 0)), "substance.asks": -asks}
        if self.query.asks_when:
            columns["when"] = self._having(MENTIONS_TIME)
        elif not (self.query.periods or re.search(_PERSONAL, self.query.text)):
            # The little that "I ran it on Monday" says is about its writer's day, which was not asked about.
            diary = self._having(FIRST_PERSON) * self._having(MENTIONS_TIME)
            columns["substance.diary"] = diary * columns["substance"]
        return columns

    def _authors(self) -> dict[str, Floats]:
        query, candidates = self.query, self.candidates
        authors, words = set(filter(None, candidates.authors)), frozenset(query.keywords)
        # 1 for an author whom the query names in full, and at least a half for part of the name.
        fits: dict[str | None, float] = {
            author: 0.5 + 0.5 * len(named) / len(_name_keywords(author))
            for author in authors
            if (named := _name_keywords(author) & words)
        }
        columns = {}
        if fits:
            fit = np.fromiter(map(fits.get, candidates.authors, repeat(0.0)), np.float32, len(self.held))
            # People give their own news in the first person, with a time, and as a talk begins.
            opens = self.messages & (candidates.turns == 0)
            news = self._having(FIRST_PERSON) + self._having(MENTIONS_TIME) + opens
            columns = {"author": fit, "author.news": fit * news}
        if machines := [author for author in authors if author.lower() in _MACHINES]:
            replies = (self.messages & among(candidates.authors, *machines)).astype(np.float32)
            if re.search(_ASKS_FOR_REPLY, query.text):
                columns["author"] = columns.get("author", 0) + replies
            else:
                # A long reply touches on every side of its subject, and so matches whatever is asked.
                columns["assistant"] = -replies * np.minimum(candidates.lengths / _LONG, 1)
                if re.search(_PERSONAL, query.text):
                    columns["assistant.personal"] = columns["assistant"]
        return columns

    def _having(self, trait: int) -> Floats:
        return (self.messages & (self.candidates.traits & trait > 0)).astype(np.float32)

    def identifier_fit(self) -> Floats:
        """From 0 to 1, for a memory that alone holds every identifier in the query that any memory holds."""
        known = [word for word in self.query.identifiers if self.held[:, word].any()]
        if not known:
            return np.zeros_like(self.relevance)
        holders = np.maximum(np.append(1, self.statistics.frequencies[known]), 1)
        rarities = rarity(holders, self.statistics.memories)
        exclusive = rarities[1:] / rarities[0]
        return weighed(self.held[:, known], exclusive * (exclusive.max() / exclusive.sum()))

    def surface_fit(self) -> tuple[Floats, Floats]:
        """The meaning of each memory's best surface tag, and how far that is past the least that counts."""
        closeness = self.scale.closeness(self.candidates.surface_cosines)
        return self.scale.meaning(closeness), np.fmax(closeness - _SURFACE_TAG_FROM, 0) * self.scale.readable

    def feedback_fit(self, cosines: Floats) -> Floats:
        """1 where this very query once found the memory relevant, falling quickly as queries differ.

        Long texts resemble one another, and so do all texts that the model cannot read: those must be closer.
        """
        doubt = max(self.query.discursive / 2, 1 - self.scale.readable)
        least = _FEEDBACK_FROM + doubt * (_FEEDBACK_FROM_UNREADABLE - _FEEDBACK_FROM)
        return np.fmax((self.scale.closeness(cosines) - least) / (1 - least), 0) ** 2


def _word_worth(query: Query, statistics: Statistics) -> Floats:
    """For each keyword, in units of the standard deviation that BM25 would have if words fell independently.

    Every word is given some chance of turning up. Otherwise one stray match would look decisive in a
    small store, and any rare word would drown meaning in a large one.
    """
    count = len(query.keywords)
    worth = keyword_weights(query, statistics)[:count]
    # A long text is full of words such as "please" and "think". Each keeps enough to find a memory by.
    worth *= np.where(query.topical, np.float32(1), np.float32(1 - 0.9 * query.discursive))
    chance = np.minimum((statistics.frequencies[:count] + 0.5) / (statistics.memories + 1), 1)
    variance = (chance * (1 - chance) + _CHANCE_MATCH) @ worth**2
    return worth / max(float(variance) ** 0.5, 1e-6)


def _seconds_after(candidates: Candidates, moment: datetime) -> NDArray[np.float64]:
    """A bare date, stored as midnight in UTC, starts at midnight in the moment's zone."""
    on_the_wall = moment.replace(tzinfo=UTC).timestamp()
    return candidates.occurred - np.where(candidates.occurred % _DAY == 0, on_the_wall, moment.timestamp())


def _found(hashes: Integers, ascending: Integers) -> Flags:
    found: Flags = ascending.take(ascending.searchsorted(hashes), mode="clip") == hashes
    return found


@cache
def _vague(asks_when: bool) -> Integers:
    return np.array(sorted(map(keyword_hash, keywords(_VAGUE if asks_when else _VAGUE + _TIMES))))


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
