"""Of two statements of one fact, the later comes first."""

import numpy as np
from numpy.typing import NDArray

from mossbook.recall.indexing import TITLED
from mossbook.recall.signals.columns import Flags
from mossbook.recall.signals.meaning import Scale
from mossbook.recall.weights import Weights
from mossbook.store.search import Candidates, Floats

Rows = NDArray[np.intp]

_LONGEST_STATEMENT = 60  # terms; longer texts can be alike and still hold different facts
_SIMILAR_LENGTH = 3.0
_NEAR_TIE = 0.35  # of the earlier statement's score
_NEGLIGIBLE = 0.2  # points
_STEP = 0.001


def statements(rows: Rows, candidates: Candidates) -> Rows:
    """Those of the rows that could each state a single fact, oldest first."""
    rows = rows[(candidates.lengths[rows] <= _LONGEST_STATEMENT) & (candidates.traits[rows] & TITLED == 0)]
    return np.take(rows, np.lexsort((candidates.keys[rows], candidates.occurred[rows])))


def answers_as_well(held: Flags, standing: Floats) -> Flags:
    """For each pair of statements: is the first later, with all else that the query asks of the second?

    So "Bob's number" never displaces "Alice's number" when Alice is asked for, however alike they are.
    """
    counted = held.astype(np.float32)
    lacks_nothing = (1 - counted) @ counted.T == 0
    result: Flags = (
        np.tri(len(held), k=-1, dtype=bool) & lacks_nothing & (standing[:, None] >= standing - _NEGLIGIBLE)
    )
    return result


def alike(
    rows: Rows, scores: Floats, candidates: Candidates, messages: Flags, scale: Scale, weights: Weights
) -> Flags:
    """For each pair of statements, whether they seem to be about the same thing."""
    closeness, vectors = scale.closeness(candidates.cosines[rows]), candidates.vectors[rows]
    spoken = messages[rows, None] | messages[rows]
    needed = np.where(spoken, weights.same_fact_in_messages, weights.same_fact)
    by_meaning: Flags = scale.closeness(vectors @ vectors.T) >= needed
    by_meaning &= closeness - closeness[:, None] <= weights.same_fact_gap
    unjudged = np.isnan(closeness) | (scale.readable < 0.5)
    if not unjudged.any():
        return by_meaning
    # Without vectors, all that shows is the same words in a text of the same sort of size.
    lengths, own = candidates.lengths[rows], scores[rows]
    by_words = (lengths[:, None] <= _SIMILAR_LENGTH * lengths) & (own - own[:, None] <= _NEAR_TIE * own)
    by_words &= candidates.importance[rows, None] >= candidates.importance[rows]
    by_words &= ~spoken & candidates.counts[rows].any(axis=1)
    return np.where(unjudged[:, None] | unjudged, by_words, by_meaning)


def lifts(scores: Floats, restates: Flags) -> Floats:
    """What each statement must gain to stand just above all those that it restates."""
    lifted = scores.tolist()
    for later, earlier in zip(*(side.tolist() for side in restates.nonzero()), strict=True):
        lifted[later] = max(lifted[later], lifted[earlier] + _STEP)
    return np.array(lifted, np.float32) - scores
