"""The memories that resuming restores beside the profile, and their order."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from mossbook.core.memory import LEARNED_TAG, RECURRING, UNPINNED, Memory, Selection, tag_key
from mossbook.recall.filters import INJECTABLE, select
from mossbook.recall.keyword_search import by_keywords
from mossbook.recall.profile import MOST_TAGGED, TRUSTED, Member, listed, members, wording
from mossbook.recall.profile import priority as resume_priority
from mossbook.sessions.tasks import overlap
from mossbook.workspace.workspace import Workspace

CONSIDERED = 12

_FOR_TASK, _RECENT, _FIXES = 5, 3, 4
_RELEVANT = 0.15  # a third of the task's keywords, or a strong match


class Found(NamedTuple):
    memory: Memory
    strong: bool


def matches(workspace: Workspace, text: str, selection: Selection, notices: list[str]) -> list[Found]:
    """Best first. Only the selection's categories and origins narrow what may be injected."""
    if workspace.models.keywords_only:
        return [Found(each, False) for each in by_keywords(workspace, text, selection, CONSIDERED)]
    from mossbook.recall.search import Options, search

    filters = {**INJECTABLE, "category": selection.categories, "origin": selection.origins}
    # The bank answers prompts. Resuming is about what was learned.
    found = search(
        replace(workspace, bank_indexes=None), text, filters, Options(limit=CONSIDERED, catch_up_seconds=0)
    )
    notices += found.notices
    return [Found(match.hit.memory, match.hit.strong) for match in found.matches]


class Gathered(NamedTuple):
    profile: list[Member]
    memories: list[Memory]  # in resume order
    relevance: dict[str, float]  # to the task, from 0 to 1
    notices: list[str]


def gather(workspace: Workspace, task: str) -> Gathered:
    """A memory may be in both lists, since the task may need one for which the profile has no room."""
    now, notices, profile = workspace.now(), list[str](), members(workspace)
    with workspace.reading() as (reader, spaces):
        injectable = select(INJECTABLE, spaces, now)
        trusted = replace(injectable, origins=TRUSTED)  # imported history is old news, however late its date
        own = replace(trusted, spaces=spaces.own, categories=("episodic", "working"))
        recent = listed(reader, own, CONSIDERED, "newest")
        recurring = replace(trusted, tags=(LEARNED_TAG, "fix"), min_importance=RECURRING)
        fixes = listed(reader, recurring, MOST_TAGGED, "written")[::-1]
    lasting = replace(injectable, categories=("procedural", "factual"))
    found = matches(workspace, task, lasting, notices) if task and lasting.spaces else []
    strong = {each.memory.id for each in found if each.strong}
    relevance = cache(lambda memory_id, content: (overlap(task, content) + (memory_id in strong)) / 2)
    relevant = [each for each, _ in found if relevance(each.id, each.content) >= _RELEVANT]
    standing = [each.memory for each in profile]
    chosen: list[Memory] = []
    for memories, most in ((_unasked(fixes), _FIXES), (relevant, _FOR_TASK), (_unasked(recent), _RECENT)):
        chosen += _new(memories, [*standing, *chosen], most)
    chosen = [each for each in chosen if not workspace.is_given_anyway(each)]
    chosen += [each for each in relevant if each in standing]
    chosen.sort(key=lambda each: -resume_priority(each, relevance(each.id, each.content), now))
    scores = {each.id: round(relevance(each.id, each.content), 3) for each in (*standing, *chosen)}
    return Gathered(profile, chosen, scores, list(dict.fromkeys(notices)))


def _unasked(memories: list[Memory]) -> list[Memory]:
    return [each for each in memories if UNPINNED not in map(tag_key, each.tags)]


def _new(candidates: Iterable[Memory], chosen: list[Memory], most: int) -> list[Memory]:
    """The first few that repeat nothing."""
    taken = {wording(each) for each in chosen}
    distinct: list[Memory] = []
    for each in candidates:
        if wording(each) not in taken:
            taken.add(wording(each))
            distinct.append(each)
        if len(distinct) == most:
            break
    return distinct
