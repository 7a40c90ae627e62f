"""The audit log, each change as a diff, and undo."""

from mossbook import operations
from mossbook.web.pages.diffs import field_diffs
from mossbook.web.pages.request import Done, Paged, PageRequest, Shown, form, page, show

_CHANGES, _MEMORIES = 30, 10_000  # to a page
_GLIMPSED, _DIFFS = 3, 20


def activity_page(visit: PageRequest) -> Shown:
    entries, has_more = operations.memories.activity(
        visit.workspace, visit.query.get("before"), changes=_CHANGES, memories=_MEMORIES
    )
    return show(
        "activity.html",
        visit,
        entries=entries,
        glimpsed=_GLIMPSED,
        memories=visit.memories(each for entry in entries for each in entry.ids[:_GLIMPSED]),
        older=entries[-1].change.id if has_more else None,
    )


def change_page(visit: PageRequest) -> Shown:
    """Of a change, or of every change in a group."""
    offset = (visit.page - 1) * _DIFFS
    found = operations.memories.effects(visit.workspace, visit.path["id"], offset=offset, limit=_DIFFS)
    diffs = [(id, after, field_diffs(before, after) if after else []) for id, before, after in found.listed]
    first = found.changes[0]
    return show(
        "change.html",
        visit.in_space(found.space) if found.space else visit,
        change=first,
        name=first.id if len(found.changes) == 1 else first.group,
        count=found.total,
        diffs=Paged(diffs, visit.page, found.total > offset + _DIFFS),
    )


def undo(visit: PageRequest) -> Done:
    change, notices = operations.memories.undo(visit.workspace, visit.path["id"])
    ids = change.memory_ids
    url = visit.url("memory", ids[0]) if len(ids) == 1 and "stay" not in visit.form else visit.url("activity")
    return Done(url, "Redone." if "redo" in visit.form else "Undone.", change.group or change.id, notices)


ROUTES = [
    page("/activity", activity_page),
    page("/activity/{id}", change_page),
    form("/activity/{id}/undo", undo),
]
