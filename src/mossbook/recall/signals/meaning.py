"""Evidence from vectors, on a scale that is the same for every model."""

from dataclasses import dataclass

import numpy as np

from mossbook.inference.profile import Profile
from mossbook.recall.question import Question
from mossbook.recall.weights import Weights
from mossbook.store.search import Candidates, Floats

_ENOUGH_TO_COMPARE = 50  # candidates; what a handful have in common says little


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


def scale_for(question: Question, candidates: Candidates, profile: Profile | None, weights: Weights) -> Scale:
    unrelated = min(profile.unrelated, 0.99) if profile else 0.0
    multilingual = profile is not None and profile.multilingual
    readable = max(question.english, float(multilingual)) if profile else 0.0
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
