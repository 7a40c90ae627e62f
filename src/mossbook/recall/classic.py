"""The classic ranking: a fixed blend of cue overlap, similarity and recency."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mossbook.core.memory import Memory
from mossbook.text.terms import terms


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Classic:
    recency_weight: float = 0.3
    min_score: float = 0.3

    def shares(
        self, cues: Sequence[str], matched: int, cosine: float, memory: Memory, now: datetime
    ) -> dict[str, float]:
        """The parts of a memory's score. Without a vector, the overlap of cues stands in for similarity."""
        overlap = matched / len(cues) if cues else 0.0
        similarity = overlap if math.isnan(cosine) else min(1.0, max(0.0, cosine))
        tagged = any((words := set(terms(tag))) and words <= set(cues) for tag in memory.tags)
        hours = max(0.0, (now - (memory.last_accessed_at or memory.occurred_at)).total_seconds() / 3600)
        relevance = 1 - self.recency_weight
        return {
            "words": relevance * 0.4 * overlap,
            "meaning": relevance * 0.4 * similarity,
            "tags": relevance * 0.1 * tagged,
            "recency": self.recency_weight * math.exp(-0.693 * hours / 24),
        }
