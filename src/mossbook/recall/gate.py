"""Whether a prompt that nobody asked us about deserves an answer, and which weaker matches may go with one.

It reads closeness and shared words, never scores, so it does not move with the ranking's weights.
"""

import math

import numpy as np

from mossbook.kinds import kind_of
from mossbook.recall.query import rarity
from mossbook.recall.results import Match
from mossbook.recall.search import Search
from mossbook.text.language import wants_answer
from mossbook.text.requests import is_about_code_in_view

BAR = 0.78  # for `_evidence`; the benchmark also chooses it with each project left out

_WORD, _MOST_WORDS = 0.1, 3.0  # the closeness that a shared rare word is worth
_FAMILIAR = 0.7  # the same, for a store that knows every word of the prompt
_FEW, _USUAL = 30, 100  # memories
_GROWTH = 0.3  # for each tenfold beyond the usual, since more is then close and known by chance
_FLOOR, _FLOOR_FOR_A_QUESTION = 0.05, 0.2  # the affinity below which a memory is not worth a line
_LOOSER = 0.05  # a multilingual model puts loosely related texts this much closer
_BEST_PART = 3  # being among the best says nothing in a store that holds little else
_BESIDE_CODE = 0.7  # the affinity that a question about the code in view needs
_STATEMENT_CHARACTERS = 800


def judged(found: Search) -> tuple[list[Match], list[Match]]:
    """The matches that are reason to speak, and all that are worth a line if anything is said."""
    affinities = _affinities(found)
    strong = [each for each in found.matches if each.hit.strong]
    if is_about_code_in_view(found.query.text):  # its few words, such as "method", are in many memories
        strong = [each for each in strong if affinities.get(each, 1) >= _BESIDE_CODE]
        return strong, strong
    floor = _FLOOR_FOR_A_QUESTION if wants_answer(found.query.text[:_STATEMENT_CHARACTERS]) else _FLOOR
    worthy = [
        each
        for place, each in enumerate(found.matches)
        if each.hit.strong or (affinities.get(each, 0) >= floor and place * _BEST_PART < found.memories)
    ]
    if strong or not worthy or _evidence(found, affinities) < BAR:
        return strong, worthy
    return worthy[:1], worthy


def _evidence(found: Search, affinities: dict[Match, float]) -> float:
    """That a task which has no strong match still falls under something stored.

    A rule shares little wording with the work that it governs, so it counts that the store speaks of the
    same things at all. A question is answered by what resembles it, and needs a strong match.
    """
    query = found.query
    if not found.profile or query.discursive or not any(query.topical) or wants_answer(query.text):
        return 0.0
    familiar = float(np.mean(np.array(found.holders)[list(query.topical)] > 0))
    chance = _GROWTH * math.log10(max(found.memories, _USUAL) / _USUAL)
    return max(affinities.values()) + _FAMILIAR * familiar - chance


def _affinities(found: Search) -> dict[Match, float]:
    """For the short statements among the best matches. An event or a document is wanted only when strong."""
    profile, query = found.profile, found.query
    if not found.matches or query.small_talk:
        return {}
    rarities = rarity(np.maximum(np.append(1, found.holders), 1), found.memories + _FEW)
    worth = rarities[1:] / rarities[0] * query.topical * np.minimum(query.emphasis, 1)
    affinities = {}
    for match in found.matches:
        memory, kind = match.hit.memory, kind_of(match.hit.memory)
        if (
            kind.is_event
            or kind.from_bank
            or len(memory.content) > _STATEMENT_CHARACTERS
            or match.counts is None
        ):
            continue
        affinities[match] = _WORD * min(float((match.counts[: len(worth)] > 0) @ worth), _MOST_WORDS)
        # To a model that cannot read a language, everything written in it looks alike.
        if profile and match.cosine is not None and (profile.multilingual or query.english > 0.9):
            closeness = (match.cosine - profile.unrelated) / max(1 - profile.unrelated, 0.01)
            affinities[match] += closeness - _LOOSER * profile.multilingual
    return affinities
