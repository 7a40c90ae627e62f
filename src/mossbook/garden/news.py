"""What a person should look over: what agents have learned lately, and what may no longer be so."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from mossbook.core.history import Change, Revision
from mossbook.core.memory import Memory, is_live
from mossbook.core.records import Record, RecordKind, mark
from mossbook.garden.plans.validate import off_limits
from mossbook.kinds import kind_of
from mossbook.recall import code
from mossbook.store.protocol import Reader
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find

LATELY = timedelta(days=14)

_TEACHERS = ("agent", "learn")  # a rule that a hook heard has the person as its origin
_LATEST, _READ = 5_000, 300  # of the store's changes, and of the memories that they wrote
_ANCHORED = 40
_GIT_SECONDS = 1.0


class NewText(NamedTuple):
    memory: Memory
    change: Change  # that gave it its text


def learned(workspace: Workspace, most: int) -> list[NewText]:
    """The latest texts that an agent or a hook wrote, and that no person has kept, reworded or dropped."""
    now, found, unread = workspace.now(), dict[str, NewText](), _READ
    with workspace.reading() as (reader, spaces):
        for change in reader.changes(spaces.in_scope, since=now - LATELY, by=_TEACHERS, among_latest=_LATEST):
            ids = [] if change.undoes else change.memory_ids[::-1][: min(unread, 4 * most)]
            current = reader.current(ids)
            for each in (current[key] for key in ids if key in current and key not in found):
                memory = each.memory
                is_belief = not (kind_of(memory).is_event or off_limits(memory)) or memory.type == "decision"
                is_here = each.space_id in spaces.in_scope and is_live(memory, now)
                if len(found) < most and is_belief and is_here and _is_new(reader, spaces, each, change):
                    found[memory.id] = NewText(memory, change)
            unread -= len(ids)
            if len(found) >= most or unread <= 0:
                break
    return list(found.values())


def _is_new(reader: Reader, spaces: Spaces, current: Revision, change: Change) -> bool:
    memory = current.memory
    if reader.record(spaces.in_scope, RecordKind.DECLINED, _kept(memory)):
        return False
    versions = reader.history(memory.id) if memory.version > 1 else [current]
    return next(each for each in versions if each.memory.content == memory.content).change_id == change.id


def _kept(memory: Memory) -> str:
    return mark("kept", memory.id, memory.content)


def keep(workspace: Workspace, memory_id: object, version: int) -> None:
    """Note that a person has seen this wording. The memory stays as it is."""
    with workspace.writing(within=()) as (writer, spaces):
        found = find(writer, spaces, memory_id)
        seen = next(
            (each for each in writer.history(found.memory.id) if each.memory.version == version), found
        )
        writer.put_record(
            Record(
                space_id=found.space_id,
                kind=RecordKind.DECLINED,
                key=_kept(seen.memory),
                value=True,
                updated_at=workspace.now(),
                quotes=[found.memory.id],
            )
        )


def stale_among(workspace: Workspace, memories: Sequence[Memory]) -> list[tuple[Memory, list[str]]]:
    """Of these and the latest about code, those that the code has outgrown. Health checks them all."""
    with workspace.reading() as (reader, spaces):
        within, kind = (
            (spaces.in_scope, RecordKind.STALE) if workspace.grant else (spaces.own, RecordKind.ANCHOR)
        )
        anchors = islice(reader.records(within, kind), _ANCHORED)
        latest = reader.current([each.key.partition(" ")[0] for each in anchors]).values()
    live = [
        each.memory
        for each in latest
        if each.space_id in spaces.in_scope and is_live(each.memory, workspace.now())
    ]
    checked = {each.id: each for each in (*memories, *live)}
    found = code.stale(workspace, list(checked.values()), _GIT_SECONDS)
    return [(each, found[key]) for key, each in checked.items() if key in found]
