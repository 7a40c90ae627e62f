"""What reorders ranked matches: the classic ranking, a reranker's second opinion, and being verified."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from mossbook.core.memory import Memory
from mossbook.inference.protocols import Reranker
from mossbook.kinds import kind_of
from mossbook.recall.excerpts import best_passage
from mossbook.recall.query import Query
from mossbook.recall.results import Match
from mossbook.text.analyser import keywords

RERANKED = 24
VERIFIED_REACH = 20  # the verified move up within each run of this many hits, whatever the limit
_SHARE = 0.4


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
        tagged = any((words := set(keywords(tag))) and words <= set(cues) for tag in memory.tags)
        hours = max(0.0, (now - (memory.last_accessed_at or memory.occurred_at)).total_seconds() / 3600)
        relevance = 1 - self.recency_weight
        return {
            "words": relevance * 0.4 * overlap,
            "meaning": relevance * 0.4 * similarity,
            "tags": relevance * 0.1 * tagged,
            "recency": self.recency_weight * math.exp(-0.693 * hours / 24),
        }


def rerank(reranker: Reranker, query: Query, matches: list[Match]) -> list[Match]:
    head, rest = matches[:RERANKED], matches[RERANKED:]
    if len(head) < 2:
        return matches
    opinions = reranker.score(query.text, [best_passage(query, match) for match in head])
    # On the scale of the scores, and never negative, so that the head stays above the rest.
    scale = _SHARE / (1 - _SHARE) * np.std([match.hit.score for match in head]) / (opinions.std() + 1e-9)
    rescored = [
        replace(
            match,
            hit=replace(match.hit, score=match.hit.score + lift, why={**match.hit.why, "reranker": lift}),
        )
        for match, lift in zip(head, ((opinions - opinions.min()) * scale).tolist(), strict=True)
    ]
    return sorted(rescored, key=lambda match: -match.hit.score) + rest


def verified_first(matches: Sequence[Match]) -> list[Match]:
    """Memories change places with their own kind only, and a weak match never passes a strong one."""
    ordered = list(matches)
    groups: dict[tuple[str, int, bool], dict[int, bool]] = {}
    for place, hit in enumerate(each.hit for each in matches):
        if is_verified := kind_of(hit.memory).is_verified:
            group = groups.setdefault((hit.memory.type, place // VERIFIED_REACH, hit.strong), {})
            group[place] = not is_verified(hit.memory)
    for own in groups.values():
        for place, taken in zip(own, sorted(own, key=own.__getitem__), strict=True):
            hit, score = matches[taken].hit, matches[place].hit.score
            if taken != place:
                why = {**hit.why, "verified": score - hit.score}
                ordered[place] = replace(matches[taken], hit=replace(hit, score=score, why=why))
    return ordered
