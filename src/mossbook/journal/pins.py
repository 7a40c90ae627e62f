"""Putting a memory into the profile, and taking it out. Each is a change of its tags."""

from dataclasses import replace
from datetime import datetime

from mossbook.core.errors import Conflict, InvalidInput
from mossbook.core.event import START_TOKENS
from mossbook.core.memory import PINNED, UNPINNED, Memory, is_live, tag_key
from mossbook.journal.edit import Edit, editing
from mossbook.journal.write import Corrected, as_written, embed_written
from mossbook.recall import profile
from mossbook.recall.filters import INJECTABLE
from mossbook.text import values
from mossbook.workspace.workspace import Workspace


def set_pinned(workspace: Workspace, memory_id: object, pinned: object, version: object = None) -> Corrected:
    is_pinned = values.flag(pinned, "pinned")
    expected = None if version is None else values.whole(version, "version", 1, 2**31)
    with editing(workspace, "pin" if is_pinned else "unpin") as edit:
        before = edit.get(memory_id)
        bare = replace(before, tags=[each for each in before.tags if tag_key(each) not in (PINNED, UNPINNED)])
        after = _pinned(edit, bare) if is_pinned else _unpinned(bare)
        if replace(after, tags=sorted(after.tags)) == replace(before, tags=sorted(before.tags)):
            after = before
        elif expected not in (None, before.version):
            raise Conflict(f"{before.id} is at version {before.version}, not {expected}. Read it again.")
        edit.revise(after)
    notices = embed_written(workspace, edit)
    if after.origin != before.origin:
        notices.append(f"{before.id} was {before.origin} text, and now counts as your own word.")
    if is_pinned:
        members = profile.members(workspace)
        notices += profile.packed(workspace.by_keywords(), members, START_TOKENS).notices
        if all(each.memory.id != after.id for each in members):
            notices.append(f"{after.id} is in the space {after.space}, so only agents there are given it.")
    return Corrected(before, as_written(edit, after) if before.id in edit.written else before, notices)


def can_pin(memory: Memory, now: datetime) -> bool:
    return _obstacle(memory, now) is None


def _obstacle(memory: Memory, now: datetime) -> str | None:
    if not is_live(memory, now):
        return f"{memory.id} is archived or expired. Bring it back before you pin it."
    for name in ("type", "epistemic"):
        if (value := getattr(memory, name)) not in INJECTABLE[name]:
            return f"{memory.id} has the {name} {value}, which is never given unasked. Change that first."
    return None


def _pinned(edit: Edit, memory: Memory) -> Memory:
    if obstacle := _obstacle(memory, edit.now):
        raise InvalidInput(obstacle)
    is_foreign = memory.origin not in profile.TRUSTED
    if is_foreign and edit.workspace.origin != "person":  # or else foreign text could have itself pinned
        raise InvalidInput(
            f"{memory.id} is {memory.origin} text, which only a person can pin, and only in a store of "
            "their own. Store what it says as a new memory, and pin that."
        )
    return replace(
        memory,
        tags=[*memory.tags, PINNED],
        origin="person" if is_foreign else memory.origin,
        status="active" if memory.status == "dormant" else memory.status,
    )


def _unpinned(memory: Memory) -> Memory:
    """One that belongs in the profile by its kind needs a tag to stay out."""
    return replace(memory, tags=[*memory.tags, UNPINNED]) if profile.group_of(memory) else memory
