"""The journal as a person reads it: one entry for each thing that was done, however many batches it took."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from mossbook.core.history import Change
from mossbook.core.memory import Memory, Selection
from mossbook.core.records import RecordKind
from mossbook.journal.history import changes_named, with_earlier
from mossbook.journal.undo import obstacle
from mossbook.recall.filters import select
from mossbook.store.protocol import Reader
from mossbook.store.trips import one_snapshot
from mossbook.text import values
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

UNDONE, PURGED, OVERTAKEN = "undone", "purged", "changed since"

_COUNTED, _BATCHES = 10_000, 100  # of a group's memories and changes, past which a list says "over"
_CHECKED = 12  # memories; with more, only undoing tells whether a later change stands in the way
_GLIMPSED, _AT_ONCE = 3, 500


class Effect(NamedTuple):
    id: str
    before: Memory | None = None
    after: Memory | None = None  # as the change left it; None when it was purged


@dataclass(slots=True)
class Entry:
    """A change, or those of a group, newest first."""

    changes: list[Change]
    ids: dict[str, None] = field(default_factory=dict)  # the memories, in order
    is_whole: bool = True  # or else the group has more, which were not read
    spaces: list[str] = field(default_factory=list)
    source: str | None = None  # of an import
    effects: list[Effect] = field(default_factory=list)
    fate: str | None = None  # why it cannot be undone: `UNDONE`, `PURGED` or `OVERTAKEN`
    obstacle: str | None = None  # the same in full, where it says more

    @property
    def name(self) -> str:
        return self.changes[0].group or self.changes[0].id

    def add(self, change: Change) -> None:
        self.changes.append(change)
        for ids in change.touched.values():
            self.ids.update(dict.fromkeys(ids))


class Activity(NamedTuple):
    entries: list[Entry]
    has_more: bool


@one_snapshot()
def activity(
    workspace: Workspace, filters: Mapping[str, Any], *, by: str = "", before: str = "", limit: int
) -> Activity:
    """A page, newest first. It ends early after large changes, which are slow to read.

    `filters` has `since`, `until` and `space`. `by` is an origin or the name of a token.
    """
    entries: dict[str, Entry] = {}
    by = values.label(by, "by")
    with workspace.reading() as (reader, spaces):
        within = select(filters, spaces, workspace.now())
        cursor = changes_named(reader, spaces, before)[0] if before else None
        skipped = [cursor.group] if cursor and cursor.group else []
        has_more, read = False, 0
        for change in _changes(reader, within, by, cursor, skipped):
            name = change.group or change.id
            if name not in entries and (has_more := len(entries) >= limit or read > _COUNTED):
                break
            entry = entries.setdefault(name, Entry([]))
            if len(entry.ids) >= _COUNTED or len(entry.changes) >= _BATCHES:
                entry.is_whole = False
                skipped.append(name)
            else:
                entry.add(change)
                read += sum(map(len, change.touched.values()))
        _describe(reader, spaces, list(entries.values()), slice(_GLIMPSED))
    return Activity(list(entries.values()), has_more)


def _changes(
    reader: Reader, within: Selection, by: str, cursor: Change | None, skipped: list[str]
) -> Iterator[Change]:
    """The caller may add to the groups that are `skipped`, and the store then passes over their changes."""
    listed = partial(
        reader.changes, within.spaces, since=within.since, until=within.until, by=[by] * bool(by)
    )
    known = -1
    while known < len(skipped):
        known = len(skipped)
        for cursor in listed(before=cursor.id if cursor else None, besides=list(skipped)):  # noqa: B020
            yield cursor
            if known < len(skipped):
                break


@one_snapshot()
def entry_named(workspace: Workspace, name: object, *, offset: int, limit: int) -> Entry:
    """With what it did to some of its memories. One batch of a group stands for them all."""
    entry = Entry([])
    with workspace.reading() as (reader, spaces):
        changes = changes_named(reader, spaces, name)
        if changes[0].group not in (None, name):
            changes = changes_named(reader, spaces, changes[0].group)
        for change in reversed(changes):
            entry.add(change)
        _describe(reader, spaces, [entry], slice(offset, offset + limit))
    return entry


def sources_of(workspace: Workspace, changes: list[Change]) -> dict[str, str]:
    """By group, the file or folder that each import among these read."""
    with workspace.reading() as (reader, spaces):
        return _sources(reader, spaces, changes)


def _sources(reader: Reader, spaces: Spaces, changes: list[Change]) -> dict[str, str]:
    groups = tuple({each.group for each in changes if each.group})
    return {
        each.key: each.value for each in reader.records(spaces.reachable, RecordKind.IMPORT, prefix=groups)
    }


def _describe(reader: Reader, spaces: Spaces, entries: list[Entry], shown: slice) -> None:
    if not entries:
        return
    sources = _sources(reader, spaces, [each.changes[0] for each in entries])
    undone: set[str] = set()
    # Newest first, so an undo that was itself undone is known as such before it is counted.
    for undo, group, target in reader.undoings(spaces.reachable, entries[-1].changes[0].id):
        if undone.isdisjoint((undo, group)):
            undone.add(target)
    for entry in entries:
        own, ids = {each.id for each in entry.changes}, list(entry.ids)
        entry.source = sources.get(entry.name)
        entry.spaces = sorted({spaces.root_of(key).name for each in entry.changes for key in each.touched})
        entry.effects = [_effect(reader, spaces, each, own) for each in ids[shown]]
        if entry.changes[0].operation == "purge" or _are_purged(reader, ids):
            entry.fate = PURGED
        # An undo that stopped midway has not reached the last batch, and can be finished.
        elif (entry.name in undone or own <= undone) and not _stands(reader, ids[:_GLIMPSED], own):
            entry.fate = UNDONE
        elif entry.is_whole and len(ids) <= _CHECKED:
            entry.obstacle = obstacle(reader, spaces, entry.changes[::-1], entry.name)
            entry.fate = entry.obstacle and OVERTAKEN


def _are_purged(reader: Reader, ids: list[str]) -> bool:
    rest = (ids[at : at + _AT_ONCE] for at in range(_GLIMPSED, len(ids), _AT_ONCE))
    return bool(ids) and not (reader.current(ids[:_GLIMPSED]) or any(map(reader.current, rest)))


def _stands(reader: Reader, ids: list[str], own: set[str]) -> bool:
    return any(each.change_id in own for each in reader.current(ids).values())


def _effect(reader: Reader, spaces: Spaces, memory_id: str, own: set[str]) -> Effect:
    made = [pair for pair in with_earlier(reader, spaces, memory_id) if pair[1].change_id in own]
    return Effect(memory_id, made[0][0], made[-1][1].memory) if made else Effect(memory_id)
