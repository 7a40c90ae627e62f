"""How candidates are chosen and handed over, whichever database finds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mossbook.store.index import Floats, Integers, occurrences
from mossbook.store.sql import Row

POSTINGS = 12_000  # read for the rarest keywords first; common ones cost the most and tell the least
SEEDS = 20  # candidates whose session neighbours join them
REACH = 2
SAMPLE = 2_000  # memories whose cosines give the background
WHOLE = 2.5  # a selection of up to this many times the depth is handed over whole
ABSENT = np.float32(-2)  # below any cosine

# From `revisions r LEFT JOIN usage`.
DESCRIBED = """r.key, r.memory, terms, type, origin, author, session, length, traits, turn, occurred,
    importance, coalesce(retrieved_count, 0), coalesce(relevant_count, 0)"""


def promise(word_scores: Floats, cosines: Floats, background: tuple[float, float]) -> Floats:
    """A rough blend of both signals, good enough to choose by."""
    mean, spread = background
    meaning = np.where(cosines > ABSENT, (cosines - mean) / (4 * spread + 1e-6), 0.5)
    return np.asarray(word_scores + 0.5 * meaning, np.float32)


def background_of(cosines: Floats) -> tuple[float, float]:
    sample = cosines[cosines > ABSENT]
    return (float(sample.mean()), float(sample.std())) if len(sample) else (0.0, 0.0)


def top(scores: Floats, count: int, above: float | np.float32 = -np.inf) -> Integers:
    """The positions of the highest scores, in no order. Of equals, the later are kept."""
    if len(scores) > 64 * count:
        # A sample's best are a floor for the whole's, and a comparison is cheaper than a partition.
        floor = np.partition(scores[::16], -count)[-count]
        above = max(above, np.nextafter(floor, ABSENT))
    positions = np.flatnonzero(scores > above)
    if len(positions) > 4 * count:
        positions = positions[scores[positions] >= np.partition(scores[positions], -count)[-count]]
    return positions[scores[positions].argsort(kind="stable")[-count:]]


def described(found: Sequence[Row], keywords: Sequence[str]) -> dict[str, Any]:
    """The columns of `Candidates` that rows starting with `DESCRIBED` give."""
    columns: list[Any] = list(zip(*found, strict=True)) or [()] * 14
    keys, ids, packed, types, origins, authors, sessions, lengths, traits, turns, occurred = columns[:11]
    importance, retrieved, relevant = np.array(columns[11:14], np.float32)
    return {
        "keys": np.array(keys, np.int64),
        "ids": list(ids),
        "terms": list(packed),
        "counts": occurrences(packed, keywords),
        "lengths": np.array(lengths, np.float32),
        "traits": np.array(traits, np.int64),
        "types": list(types),
        "origins": list(origins),
        "authors": list(authors),
        "sessions": list(sessions),
        "turns": np.array(turns, np.int64),
        "occurred": np.array(occurred, np.float64) / 1e6,
        "importance": importance,
        "retrieved": retrieved,
        "relevant": relevant,
    }
