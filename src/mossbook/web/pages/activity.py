"""The audit log, each change as a diff, and undo."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from mossbook.core.history import Change
from mossbook.core.memory import Memory
from mossbook.journal import undo as undoing
from mossbook.journal.history import changes_named, revisions
from mossbook.store.protocol import Reader
from mossbook.web.pages.diffs import FieldDiff, field_diffs
from mossbook.web.pages.request import Done, Paged, PageRequest, Shown, form, page, paged, show
from mossbook.workspace.spaces import Spaces

_CHANGES, _MEMORIES = 30, 10_000  # a page ends at either, since a large change is slow to read
_GLIMPSED, _DIFFS = 3, 20


@dataclass(frozen=True, slots=True)
class ActivityRow:
    change: Change
    ids: list[str]  # the first few
    count: int
    is_undone: bool


def activity_page(visit: PageRequest) -> Shown:
    with visit.workspace.reading() as (reader, spaces):
        before = visit.query.get("before")
        cursor = changes_named(reader, spaces, before)[0].id if before else None
        entries, has_more = _entries(reader.changes(spaces.in_scope, before=cursor))
    return show(
        "activity.html",
        visit,
        entries=entries,
        memories=visit.memories(each for entry in entries for each in entry.ids),
        older=entries[-1].change.id if has_more else None,
    )


def _entries(changes: Iterator[Change]) -> tuple[list[ActivityRow], bool]:
    """Newest first, so an undo that was itself undone is known as such before it is counted."""
    entries: list[ActivityRow] = []
    undone: set[str] = set()
    for change in changes:
        if len(entries) >= _CHANGES or sum(each.count for each in entries) > _MEMORIES:
            return entries, True
        ids, is_undone = change.memory_ids, not undone.isdisjoint((change.id, change.group))
        entries.append(ActivityRow(change, ids[:_GLIMPSED], len(ids), is_undone))
        if change.undoes and not is_undone:
            undone.add(change.undoes)
    return entries, False


def change_page(visit: PageRequest) -> Shown:
    """Of a change, or of every change in a group."""
    with visit.workspace.reading() as (reader, spaces):
        changes = changes_named(reader, spaces, visit.path["id"])
        touched = [(each, change.id) for change in changes for each in change.memory_ids]
        shown = paged(touched, visit.page, _DIFFS)
        diffs = [(each, *_effect(reader, spaces, each, change_id)) for each, change_id in shown.items]
        homes = [spaces.root_of(each).name for each in islice(changes[0].touched, 1)]
    return show(
        "change.html",
        visit.in_space(homes[0]) if homes else visit,
        change=changes[0],
        name=changes[0].id if len(changes) == 1 else changes[0].group,
        count=len(touched),
        diffs=Paged(diffs, shown.number, shown.has_more),
    )


def _effect(
    reader: Reader, spaces: Spaces, memory_id: str, change_id: str
) -> tuple[Memory | None, list[FieldDiff]]:
    """The memory as the change left it, unless it was purged, and what differed."""
    before = None
    for revision in revisions(reader, spaces, memory_id):
        if revision.change_id == change_id:
            return revision.memory, field_diffs(before, revision.memory)
        before = revision.memory
    return None, []


def undo(visit: PageRequest) -> Done:
    change, notices = undoing.undo(visit.workspace, visit.path["id"])
    ids = change.memory_ids
    url = visit.url("memory", ids[0]) if len(ids) == 1 and "stay" not in visit.form else visit.url("activity")
    return Done(url, "Redone." if "redo" in visit.form else "Undone.", change.group or change.id, notices)


ROUTES = [
    page("/activity", activity_page),
    page("/activity/{id}", change_page),
    form("/activity/{id}/undo", undo),
]
