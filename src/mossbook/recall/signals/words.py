"""Evidence from the query's words: BM25 with headlines and word pairs, and exact identifiers."""

from dataclasses import dataclass

import numpy as np

from mossbook.recall.indexing import TITLED
from mossbook.recall.question import Question, rarity, term_weights
from mossbook.recall.signals.columns import Flags
from mossbook.recall.weights import Weights
from mossbook.store.search import Candidates, Floats, Statistics


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class WordMatch:
    held: Flags  # candidates x words
    worth: Floats  # of each word, in units of the spread of BM25 over the store
    total: Floats  # of each candidate, in the same units


def match_words(
    question: Question, candidates: Candidates, statistics: Statistics, weights: Weights
) -> WordMatch:
    count = len(question.terms)
    worth = _in_spreads(term_weights(question, statistics)[:count], statistics, weights)
    worth *= np.where(question.topical, np.float32(1), np.float32(1 - weights.framing * question.discursive))
    plain = candidates.counts[:, :count]
    held = plain > 0

    relative_length = candidates.lengths * (max(statistics.memories, 1) / max(statistics.total_length, 1))
    damping = weights.saturation * (1 + weights.length_penalty * (relative_length[:, None] - 1))
    total = (plain / (plain + damping)) @ worth * (weights.saturation + 1)

    brevity = weights.own_headline_terms / np.maximum(candidates.lengths, weights.own_headline_terms)
    brevity[candidates.traits & TITLED > 0] = 0
    in_headline = np.maximum(candidates.counts[:, count : 2 * count] > 0, held * brevity[:, None])
    total += weights.headline * (in_headline @ worth)

    if question.paired:
        together = candidates.counts[:, 2 * count :]
        total += weights.pair * (
            (together / (together + damping)) @ worth[np.array(question.paired)].sum(axis=1)
        )
    return WordMatch(held, worth, np.asarray(total, np.float32))


def word_points(total: Floats, weights: Weights) -> Floats:
    points: Floats = weights.words * np.log1p(total / weights.words_knee)
    return points


def identifier_match(question: Question, match: WordMatch, statistics: Statistics) -> Floats:
    """From 0 to 1, for a memory that alone holds every identifier in the query that any memory holds."""
    known = [word for word in question.identifiers if match.held[:, word].any()]
    if not known:
        return np.zeros_like(match.total)
    rarities = rarity(np.maximum(np.append(1, statistics.frequencies[known]), 1), statistics.memories)
    exclusive = rarities[1:] / rarities[0]
    shares: Floats = match.held[:, known] @ exclusive * (exclusive.max() / exclusive.sum())
    return shares


def name_match(question: Question, match: WordMatch, statistics: Statistics) -> Floats:
    """From 0 to 1: how much of whom and what the query names is in each memory.

    A person's name can be in half the store, which BM25 takes for noise, and still rule out the other half.
    """
    known = [word for word in question.names if question.topical[word] and statistics.frequencies[word]]
    if not known:
        return np.zeros_like(match.total)
    emphasis = np.array(question.emphasis)[known]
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
