"""The memories that resuming restores, and their order."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from mossbook.core.memory import PROTECTING_TAGS, Memory, protection, tag_key
from mossbook.core.selection import Selection
from mossbook.core.space import GLOBAL
from mossbook.recall.context import INJECTABLE
from mossbook.recall.filters import select
from mossbook.recall.search import Options, search
from mossbook.sessions.tasks import overlap
from mossbook.store.protocol import Reader
from mossbook.workspace.workspace import Workspace

CATEGORY_WEIGHTS = {"working": 0.95, "procedural": 0.85, "factual": 0.80, "semantic": 0.75, "episodic": 0.70}

_FOR_TASK, _RECENT, _PREFERENCES = 5, 3, 2
_MOST_PROTECTED = 2_000
_CONSIDERED = 20
_RELEVANT = 0.15  # a third of the task's terms, or a strong match
_TRUSTED = ("person", "agent")
_PREFERENCE = "the user's preferences: what I prefer, like, and always or never want"


@dataclass(frozen=True, slots=True)
class Gathered:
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
    selections = [replace(trusted, tags=(tag,)) for tag in PROTECTING_TAGS]
    selections.append(replace(trusted, categories=("working",), min_importance=0.8))
    found = (each.memory for one in selections for each in reader.select(one, limit=_MOST_PROTECTED))
    return list({each.id: each for each in found if protection(each)}.values())


def gather(workspace: Workspace, task: str) -> Gathered:
    now, notices = workspace.local_now(), list[str]()
    with workspace.reading() as (reader, spaces):
        injectable = select(INJECTABLE, spaces, now)
        chosen = protected_memories(reader, injectable)
        # Imported history is old news, however late its date.
        own = replace(injectable, origins=_TRUSTED, spaces=spaces.own, categories=("episodic", "working"))
        recent = [each.memory for each in reader.select(own, limit=_CONSIDERED)]
        tagged = reader.select(replace(injectable, tags=("preference",)), limit=10 * _CONSIDERED)
        has_global = spaces.named(GLOBAL) is not None
    matches = _matches(workspace, task, notices, category=("procedural", "factual")) if task else []
    preferences = [each.memory for each in tagged] or _likely_preferences(workspace, has_global, notices)
    strong = {memory.id for memory, is_strong in matches if is_strong}
    candidates = [*chosen, *recent, *preferences, *(memory for memory, _ in matches)]
    relevance = {each.id: (overlap(task, each.content) + (each.id in strong)) / 2 for each in candidates}

    def ordered(memories: Iterable[Memory]) -> list[Memory]:
        return sorted(memories, key=lambda each: -resume_priority(each, relevance[each.id], now))

    chosen += _new((memory for memory, _ in matches if relevance[memory.id] >= _RELEVANT), chosen, _FOR_TASK)
    chosen += _new(recent, chosen, _RECENT)
    chosen += _new(ordered(preferences), chosen, _PREFERENCES)
    scores = {each.id: round(relevance[each.id], 3) for each in chosen}
    return Gathered(ordered(chosen), scores, list(dict.fromkeys(notices)))


def _matches(
    workspace: Workspace, text: str, notices: list[str], **filters: Any
) -> list[tuple[Memory, bool]]:
    # The bank answers prompts. Resuming is about what was learned.
    plain = replace(workspace, annexes=None)
    found = search(plain, text, {**INJECTABLE, **filters}, Options(limit=_CONSIDERED, catch_up_seconds=0))
    notices += [] if workspace.models.keywords_only else found.notices
    return [(match.hit.memory, match.hit.strong) for match in found.matches]


def _likely_preferences(workspace: Workspace, has_global: bool, notices: list[str]) -> list[Memory]:
    """With none tagged: what reads like one, or else what the person keeps for every project."""
    matches = _matches(workspace, _PREFERENCE, notices, origin=_TRUSTED)
    found = [each for each, strong in matches if strong or overlap("prefer preference", each.summary)]
    if has_global and not found:
        return [each for each, _ in _matches(workspace, "", notices, origin=_TRUSTED, space=GLOBAL)]
    return found


def _new(candidates: Iterable[Memory], chosen: list[Memory], most: int) -> list[Memory]:
    """The first few that repeat nothing."""
    taken = {_wording(each) for each in chosen}
    distinct: dict[str, Memory] = {}
    for each in candidates:
        if _wording(each) not in taken:
            distinct.setdefault(_wording(each), each)
    return list(distinct.values())[:most]


def _wording(memory: Memory) -> str:
    return " ".join(memory.content.casefold().split()).rstrip(".")
