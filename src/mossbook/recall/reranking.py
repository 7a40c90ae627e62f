"""A second opinion on the best hits, from a model that reads the query and the text together."""

from dataclasses import replace

import numpy as np

from mossbook.inference.protocols import Reranker
from mossbook.recall.excerpts import best_passage
from mossbook.recall.question import Question
from mossbook.recall.results import Match

RERANKED = 24
_SHARE = 0.4


def rerank(reranker: Reranker, question: Question, matches: list[Match]) -> list[Match]:
    head, rest = matches[:RERANKED], matches[RERANKED:]
    if len(head) < 2:
        return matches
    opinions = reranker.score(question.text, [best_passage(question, match) for match in head])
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
