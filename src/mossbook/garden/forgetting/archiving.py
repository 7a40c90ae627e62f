"""Which entries of the log may be archived, and those that have gone unused."""

from collections.abc import Iterator
from datetime import datetime

from mossbook.core.memory import Memory, protection
from mossbook.garden.plan import Action, Routine
from mossbook.garden.planning import Survey
from mossbook.garden.priority import age_in_days
from mossbook.knowledge.episodes import FORGOTTEN, is_critical

_IDLE_DAYS = 30


def is_forgettable(memory: Memory) -> bool:
    return not (
        memory.status in ("archived", "review")
        or memory.origin == "imported"
        or memory.stability == "canonical"
        or memory.disputed_by
        or protection(memory)
        or is_critical(memory)
    )


def archived(memory: Memory, why: str, reason: str) -> Action:
    metadata = {"status": "archived", FORGOTTEN: why}
    return Routine(type="UPDATE", reason=reason, ids=[memory.id], metadata=metadata)


def idle(survey: Survey) -> Iterator[Action]:
    """Logs and captured messages, the oldest first."""
    routine = (each for each in survey.live if each.type == "log" or _is_captured_message(each))
    for memory in sorted(routine, key=lambda each: each.created_at):
        days = age_in_days(_last_used(memory), survey.now)
        if days >= _IDLE_DAYS and is_forgettable(memory):
            yield archived(memory, "idle", f"It was last stored or used {days:.0f} days ago.")


def _is_captured_message(memory: Memory) -> bool:
    return memory.type == "message" and memory.origin == "captured"


def _last_used(memory: Memory) -> datetime:
    """Editing or restoring it counts, so that an undo is not reversed by the next run."""
    stored = memory.updated_at if memory.version > 1 else memory.created_at
    return max(filter(None, (stored, memory.last_accessed_at, memory.last_relevant_date)))
