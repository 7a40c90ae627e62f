"""Whether a prompt that nobody asked us about deserves an answer, and which weaker matches may go with one.

It reads closeness and shared words, never scores, so it does not move with the ranking's weights.
"""

import math
import re
from dataclasses import replace

import numpy as np

from mossbook.core.memory import LEARNED_TAG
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
_SAME_WORK = 0.55  # the closeness that a log needs
_MOST_LOGS = 2
_LOOKS_BACK = (
    r"(?i)\b(?:(?:did|have|had)(?:n['’]?t)? (?:we|you|i)|what (?:was|were|caused)|last (?:time|week|month)"
    r"|yesterday|ago|(?:weeks?|days|while) back|the other day|previously|remember|remind me)\b"
)


def judged(found: Search) -> tuple[list[Match], list[Match]]:
    """The matches that are reason to speak, and all that are worth a line if anything is said."""
    places = {each: place for place, each in enumerate(found.matches)}
    found = replace(found, matches=_without_routine(found))
    affinities = _affinities(found)
    strong = [each for each in found.matches if each.hit.strong]
    if is_about_code_in_view(found.query.text):  # its few words, such as "method", are in many memories
        strong = [each for each in strong if affinities.get(each, 1) >= _BESIDE_CODE]
        return strong, strong
    floor = _FLOOR_FOR_A_QUESTION if wants_answer(found.query.text[:_STATEMENT_CHARACTERS]) else _FLOOR
    worthy = [
        each
        for each in found.matches
        if each.hit.strong
        or (affinities.get(each, 0) >= floor and places[each] * _BEST_PART < found.memories)
    ]
    if strong and all(_routine(each) for each in strong):  # it is no sign that any statement applies
        return strong, strong
    if strong or not worthy or _evidence(found, affinities) < BAR:
        return strong, worthy
    return [max(worthy, key=affinities.__getitem__)], worthy


def _without_routine(found: Search) -> list[Match]:
    """Logs and fixes pile up by themselves, and resemble any request for work. So they must be strong.

    A log must also be about the same work, unless the prompt asks about the past.
    """
    looks_back, kept, logs = re.search(_LOOKS_BACK, found.query.text), [], 0
    for match in found.matches:
        kind, closeness = _routine(match), _closeness(found, match)
        is_close = kind == "fix" or looks_back or closeness is None or closeness >= _SAME_WORK
        if not kind or (match.hit.strong and is_close and (kind == "fix" or logs < _MOST_LOGS)):
            kept.append(match)
            logs += kind == "log"
    return kept


def _routine(match: Match) -> str | None:
    tags = match.hit.memory.tags
    return next((kind for kind in ("log", "fix") if kind in tags and LEARNED_TAG in tags), None)


def _closeness(found: Search, match: Match) -> float | None:
    """To a model that cannot read a language, everything written in it looks alike."""
    profile = found.profile
    if not profile or match.cosine is None or not (profile.multilingual or found.query.english > 0.9):
        return None
    closeness = (match.cosine - profile.unrelated) / max(1 - profile.unrelated, 0.01)
    return closeness - _LOOSER * profile.multilingual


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
    query = found.query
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
        affinities[match] += _closeness(found, match) or 0.0
    return affinities
