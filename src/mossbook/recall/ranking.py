"""Orders candidates. Pure: the same columns always give the same order."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from mossbook.inference.profile import Profile
from mossbook.recall.question import Question, term_weights
from mossbook.store.search import Candidates, Floats, Statistics


@dataclass(frozen=True, slots=True, kw_only=True)
class Weights:
    words: float = 0.4
    meaning: float = 0.6
    strong_cosine: float = 0.3


@dataclass(frozen=True, slots=True)
class Ranked:
    row: int
    score: float
    strong: bool
    why: dict[str, float]


def rank(
    question: Question,
    candidates: Candidates,
    statistics: Statistics,
    *,
    now: datetime,
    limit: int,
    profile: Profile | None,
    feedback: Floats,
    weights: Weights = Weights(),
) -> list[Ranked]:
    if not candidates.ids:
        return []
    worth = term_weights(question, statistics)
    norm = 0.25 + 0.75 * candidates.lengths * statistics.memories / max(statistics.total_length, 1)
    words = (candidates.counts * 2.2 / (candidates.counts + 1.2 * norm[:, None])) @ worth
    cosines = np.nan_to_num(np.fmax(candidates.cosines, candidates.surface_cosines))
    mean, spread = candidates.background
    shares = {
        "words": weights.words * words / max(float(words.std()), 0.5),
        "meaning": weights.meaning * np.nan_to_num(np.maximum(cosines - mean, 0) / max(spread, 0.05)),
    }
    scores = shares["words"] + shares["meaning"]
    covered = (candidates.counts > 0) @ worth / max(float(worth.sum()), 1e-6)
    strong = (covered > 0.5) | (cosines > weights.strong_cosine)
    order = np.lexsort((-candidates.keys, -scores))
    order = order[((words > 0) | ~np.isnan(candidates.cosines))[order]][:limit]
    return [
        Ranked(
            int(row),
            float(scores[row]),
            bool(strong[row]),
            {k: float(v[row]) for k, v in shares.items() if v[row]},
        )
        for row in order
    ]
