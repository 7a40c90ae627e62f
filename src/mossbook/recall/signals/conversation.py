"""Evidence from a conversation: the turns around a message, and whether it tells anything itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mossbook.recall.indexing import ASKS, FIRST_PERSON, MENTIONS_TIME
from mossbook.recall.signals.columns import Flags, among, first_rows
from mossbook.recall.signals.words import WordMatch, word_points
from mossbook.recall.weights import Weights
from mossbook.store.search import Candidates, Floats, Integers

_OFFSETS = np.array([-2, -1, 1, 2])
_ORDINARY_MESSAGE = 20  # terms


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
    spoken = among(candidates.types, "message", "log")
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
