"""A blocker ends with its task."""

from dataclasses import replace

from mossbook.core import limits
from mossbook.core.memory import Memory, tag_key
from mossbook.core.selection import Selection
from mossbook.journal.edit import Edit
from mossbook.sessions.records import Checkpoint
from mossbook.sessions.tasks import overlap

_TAG, _FORMER = "blocker", "former-blocker"


def end_blockers(edit: Edit, finished: Checkpoint, still_open: list[Checkpoint]) -> list[str]:
    """Retag this task's blockers, so that they are found but no longer protected. Returns their ids."""
    selection = Selection(spaces=edit.spaces.own, now=edit.now, tags=(_TAG,))
    rivals = [each for each in still_open if not each.automatic]
    ended = []
    for revision in edit.writer.select(selection, limit=limits.LIST_ITEMS):
        memory = revision.memory
        if _belongs(memory, finished) and not any(_belongs(memory, each) for each in rivals):
            tags = [_FORMER if tag_key(each) == _TAG else each for each in edit.adopt(revision).tags]
            reason = f"the task of {finished.session} is finished"
            edit.revise(replace(memory, tags=list(dict.fromkeys(tags))), reason)
            ended.append(memory.id)
    return ended


def _belongs(blocker: Memory, task: Checkpoint) -> bool:
    """By its session. One that has none belongs to the task that it arose during, or that speaks of it."""
    if blocker.session:
        return blocker.session in (task.session, *task.continues)
    is_named = any(overlap(each, blocker.content) >= 0.5 for each in (task.task, *task.blockers))
    return is_named or blocker.created_at >= task.started_at
