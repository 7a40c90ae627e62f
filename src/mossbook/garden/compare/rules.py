"""Which memories could be one, or could disagree, going by their circumstances as well as their words."""

import re
from collections.abc import Hashable, Iterable
from datetime import tzinfo

from mossbook.core.clock import local
from mossbook.core.memory import Memory, protection
from mossbook.kinds import kind_of
from mossbook.recall.changes import are_comparable, both_hold, speaker
from mossbook.text.changes import names_other_code
from mossbook.text.claims import is_judgeable, may_be_same, may_conflict, wording

_EVENTS = ("log", "emotional")
_RELATIVE_TIME = re.compile(
    r"\b(?:today|yesterday|tomorrow|tonight|ago"
    r"|(?:last|next|this) (?:week|month|year|night|morning|[a-z]{3,6}day))\b",
    re.IGNORECASE,
)


def is_claim(memory: Memory) -> bool:
    """Whether it is a statement that the judge can read, rather than an event, a procedure or a document."""
    return kind_of(memory).is_claim and memory.epistemic != "deprecated" and is_judgeable(memory.content)


def exact_groups(memories: Iterable[Memory], zone: tzinfo | None) -> list[list[Memory]]:
    """Memories that say the same in the same words. The one to keep comes first in each."""
    alike: dict[Hashable, list[Memory]] = {}
    for memory in memories:
        if memory.type != "message":  # a conversation keeps every turn
            alike.setdefault((wording(memory.content), _circumstances(memory, zone)), []).append(memory)
    groups = (_compatible(sorted(each, key=seniority)) for each in alike.values() if len(each) > 1)
    return [group for group in groups if len(group) > 1]


def seniority(memory: Memory) -> tuple[object, ...]:
    return (not protection(memory), memory.epistemic != "established", memory.created_at)


def could_merge(one: Memory, other: Memory, zone: tzinfo | None) -> bool:
    return (
        _circumstances(one, zone) == _circumstances(other, zone)
        and _agree(one, other)
        and may_be_same(one.content, other.content)
    )


def could_conflict(one: Memory, other: Memory, closeness: float) -> bool:
    return (
        are_comparable(one, other)
        and not both_hold(one, other)
        and not names_other_code(one.content, other.content)
        and may_conflict(one.content, other.content, closeness)
    )


def _circumstances(memory: Memory, zone: tzinfo | None) -> Hashable:
    """What must be equal for the same words to mean the same."""
    return (
        memory.type,
        memory.category,
        memory.status,
        memory.expires,
        memory.epistemic if memory.epistemic in ("deprecated", "speculative") else None,
        memory.origin if memory.origin not in ("person", "agent") else None,
        speaker(memory),
        _occasion(memory, zone),
    )


def _occasion(memory: Memory, zone: tzinfo | None) -> Hashable:
    """Two events on different days are two events, however alike."""
    is_dated = memory.occurred_at != memory.created_at
    if memory.type in _EVENTS:
        return (memory.occurred_at, memory.session, memory.author) if is_dated else memory.id
    is_of_a_day = is_dated or _RELATIVE_TIME.search(memory.content)
    return local(memory.occurred_at, zone).date() if is_of_a_day else None


def _agree(one: Memory, other: Memory) -> bool:
    shared = one.extra.keys() & other.extra.keys()
    is_apart = other.id in one.disputed_by or both_hold(one, other)
    return not is_apart and all(one.extra[key] == other.extra[key] for key in shared)


def _compatible(group: list[Memory]) -> list[Memory]:
    kept, extra, rivals = [], dict[str, object](), set[str]()
    for memory in group:
        if memory.id not in rivals and all(
            extra.get(key, each) == each for key, each in memory.extra.items()
        ):
            kept.append(memory)
            extra.update(memory.extra)
            rivals.update(memory.disputed_by)
    return kept
