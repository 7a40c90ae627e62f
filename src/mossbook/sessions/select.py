"""The memories that resuming restores, and their order."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np

from mossbook.core.memory import (
    LEARNED_TAG,
    PROTECTING_TAGS,
    RECURRING,
    Memory,
    Selection,
    protection,
    tag_key,
)
from mossbook.core.space import GLOBAL
from mossbook.recall.filters import INJECTABLE, select
from mossbook.sessions.tasks import overlap
from mossbook.store.index import Probe
from mossbook.store.protocol import Order, Reader
from mossbook.text.analyser import keywords
from mossbook.workspace.workspace import Workspace

CONSIDERED = 12

_RAREST = 8  # keywords
_DEPTH = 20

CATEGORY_WEIGHTS = {"working": 0.95, "procedural": 0.85, "factual": 0.80, "semantic": 0.75, "episodic": 0.70}

_FOR_TASK, _RECENT, _PREFERENCES = 5, 3, 2
_RULES, _FIXES = 12, 4
_MOST_TAGGED = 2_000
_RELEVANT = 0.15  # a third of the task's keywords, or a strong match
_TRUSTED = ("person", "agent")
_PREFERENCE_WORDS = "prefer preference"
_PREFERENCE = "the user's preferences: what I prefer, like, and always or never want"


class Found(NamedTuple):
    memory: Memory
    strong: bool


def matches(workspace: Workspace, text: str, selection: Selection, notices: list[str]) -> list[Found]:
    """Best first. Only the selection's categories and origins narrow what may be injected."""
    if workspace.models.keywords_only:
        return _by_words(workspace, text, selection)
    from mossbook.recall.search import Options, search

    filters = {**INJECTABLE, "category": selection.categories, "origin": selection.origins}
    # The bank answers prompts. Resuming is about what was learned.
    found = search(
        replace(workspace, bank_indexes=None), text, filters, Options(limit=CONSIDERED, catch_up_seconds=0)
    )
    notices += found.notices
    return [Found(match.hit.memory, match.hit.strong) for match in found.matches]


def _by_words(workspace: Workspace, text: str, selection: Selection) -> list[Found]:
    """Without a model few of the ranking's signals apply, and a start hook has no time to load it."""
    words = list(dict.fromkeys(keywords(text)))
    with workspace.store.reading() as reader:
        statistics = reader.statistics(selection.spaces, words)
    rarest = [each for each in statistics.frequencies.argsort() if statistics.frequencies[each]][:_RAREST]
    if not rarest:
        return []
    holders = statistics.frequencies[rarest]
    worth = np.log1p(statistics.memories / holders).astype(np.float32)
    chosen = tuple(words[each] for each in rarest)
    found = workspace.store.candidates(
        Probe(selection=selection, keywords=chosen, weights=worth, frequencies=holders, depth=_DEPTH)
    )
    scores = (found.counts > 0) @ worth
    best = [each for each in np.lexsort((found.lengths, -scores))[:CONSIDERED] if scores[each]]
    keys = found.keys[best].tolist()
    with workspace.store.reading() as reader:
        revisions = reader.revisions(keys)
    return [Found(revisions[key].memory, False) for key in keys if key in revisions]


class Gathered(NamedTuple):
    memories: list[Memory]  # in resume order
    relevance: dict[str, float]  # to the task, from 0 to 1
    notices: list[str]


def resume_priority(memory: Memory, relevance: float, now: datetime) -> float:
    hours = max((now - memory.occurred_at).total_seconds(), 0) / 3600
    is_critical = protection(memory) is not None and "safety-critical" in map(tag_key, memory.tags)
    return (
        memory.importance
        + 0.15 * math.exp(-hours / 168)
        + min(0.2, 0.02 * memory.access_count)
        + 0.3 * (CATEGORY_WEIGHTS[memory.category] - 0.5)
        + 0.25 * relevance
        + 0.3 * is_critical
    )


def protected_memories(reader: Reader, injectable: Selection) -> list[Memory]:
    trusted = replace(injectable, origins=_TRUSTED)
    found = _listed(
        reader, replace(trusted, categories=("working",), min_importance=0.8), _MOST_TAGGED, "newest"
    )
    for tag in PROTECTING_TAGS:
        found += _listed(reader, replace(trusted, tags=(tag,)), _MOST_TAGGED, "written")
    return list({each.id: each for each in found if protection(each)}.values())


def gather(workspace: Workspace, task: str) -> Gathered:
    now, notices = workspace.now(), list[str]()
    with workspace.reading() as (reader, spaces):
        injectable = select(INJECTABLE, spaces, now)
        chosen = protected_memories(reader, injectable)
        # Imported history is old news, however late its date.
        own = replace(injectable, origins=_TRUSTED, spaces=spaces.own, categories=("episodic", "working"))
        recent = _listed(reader, own, CONSIDERED, "newest")
        preferences = _listed(reader, replace(injectable, tags=("preference",)), _MOST_TAGGED, "written")
        learned = _learned(reader, replace(injectable, origins=_TRUSTED))
        everywhere = replace(injectable, origins=_TRUSTED, spaces=spaces.members(spaces.named(GLOBAL)))
        personal = _listed(reader, everywhere, _PREFERENCES, "newest") if everywhere.spaces else []
    lasting = replace(injectable, categories=("procedural", "factual"))
    found = matches(workspace, task, lasting, notices) if task and lasting.spaces else []
    preferences = preferences or _likely_preferences(workspace, lasting, notices) or personal
    strong = {each.memory.id for each in found if each.strong}
    relevance = cache(lambda memory_id, content: (overlap(task, content) + (memory_id in strong)) / 2)

    def ordered(memories: Iterable[Memory]) -> list[Memory]:
        return sorted(
            memories, key=lambda each: -resume_priority(each, relevance(each.id, each.content), now)
        )

    relevant = (each for each, _ in found if relevance(each.id, each.content) >= _RELEVANT)
    chosen += _new(learned, chosen, len(learned))
    chosen += _new(relevant, chosen, _FOR_TASK)
    chosen += _new(recent, chosen, _RECENT)
    chosen += _new(ordered(preferences), chosen, _PREFERENCES)
    chosen = [each for each in chosen if protection(each) or not workspace.is_given_anyway(each)]
    scores = {each.id: round(relevance(each.id, each.content), 3) for each in chosen}
    return Gathered(ordered(chosen), scores, list(dict.fromkeys(notices)))


def _learned(reader: Reader, trusted: Selection) -> list[Memory]:
    """The latest rules that the person stated, and the fixes that were needed more than once."""
    rules = replace(trusted, tags=(LEARNED_TAG, "rule"))
    fixes = replace(trusted, tags=(LEARNED_TAG, "fix"), min_importance=RECURRING)
    return [
        memory
        for selection, most in ((rules, _RULES), (fixes, _FIXES))
        for memory in _listed(reader, selection, _MOST_TAGGED, "written")[::-1][:most]
    ]


def _listed(reader: Reader, selection: Selection, most: int, order: Order) -> list[Memory]:
    """In written order a tag is looked up. In any other, every memory is tried for it."""
    return [each.memory for each in reader.select(selection, limit=most, order=order)]


def _likely_preferences(workspace: Workspace, lasting: Selection, notices: list[str]) -> list[Memory]:
    wanted = _PREFERENCE_WORDS if workspace.models.keywords_only else _PREFERENCE
    found = matches(workspace, wanted, lasting, notices) if lasting.spaces else []
    return [
        each
        for each, strong in found
        if each.origin in _TRUSTED and (strong or overlap(_PREFERENCE_WORDS, each.summary))
    ]


def _new(candidates: Iterable[Memory], chosen: list[Memory], most: int) -> list[Memory]:
    """The first few that repeat nothing."""
    taken = {_wording(each) for each in chosen}
    distinct: list[Memory] = []
    for each in candidates:
        if _wording(each) not in taken:
            taken.add(_wording(each))
            distinct.append(each)
        if len(distinct) == most:
            break
    return distinct


def _wording(memory: Memory) -> str:
    return " ".join(memory.content.casefold().split()).rstrip(".")
