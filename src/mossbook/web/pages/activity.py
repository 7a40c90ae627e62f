"""The audit log, each change as a diff, and undo."""

from mossbook import operations
from mossbook.core.errors import InvalidInput
from mossbook.core.space import LOCAL_PRINCIPAL
from mossbook.operations.memories import Entry
from mossbook.web.pages.diffs import FieldDiff, field_diffs
from mossbook.web.pages.request import Done, Paged, PageRequest, Shown, form, page, show
from mossbook.workspace.spaces import EVERY_SPACE

ACTORS = {"person": "A person", "agent": "An agent", "captured": "Capture", "imported": "An import"}

_ENTRIES, _DIFFS = 30, 20  # to a page
_GLIMPSED_CHARACTERS = 300  # of each piece of a diff, in a list


def glimpses(entries: list[Entry]) -> list[tuple[Entry, list[list[FieldDiff]]]]:
    """Each with a short diff for each of its effects. A new memory needs none."""
    return [
        (
            entry,
            [
                field_diffs(before, after, _GLIMPSED_CHARACTERS) if before and after else []
                for _, before, after in entry.effects
            ],
        )
        for entry in entries
    ]


def activity_page(visit: PageRequest) -> Shown:
    given = {name: visit.query.get(name, "").strip() for name in ("by", "since", "until", "everywhere")}
    filters = {"since": given["since"], "until": given["until"], "space": given["everywhere"] and EVERY_SPACE}
    shared = {"given": given, "actors": ACTORS}
    try:
        entries, has_more = operations.memories.activity(
            visit.workspace, filters, by=given["by"], before=visit.query.get("before", ""), limit=_ENTRIES
        )
    except InvalidInput as error:
        return show("activity.html", visit, 400, problem=str(error), entries=[], principals=[], **shared)
    return show(
        "activity.html",
        visit,
        problem=None,
        entries=glimpses(entries),
        principals=sorted({each.changes[0].principal for each in entries} - {LOCAL_PRINCIPAL}),
        older=entries[-1].changes[-1].id if has_more else None,
        **shared,
    )


def change_page(visit: PageRequest) -> Shown:
    """Of a change, or of every change in its group."""
    offset = (visit.page - 1) * _DIFFS
    entry = operations.memories.entry_named(visit.workspace, visit.path["id"], offset=offset, limit=_DIFFS)
    diffs = [(id, after, field_diffs(before, after) if after else []) for id, before, after in entry.effects]
    is_here = not entry.spaces or visit.workspace.spaces().current_name in entry.spaces
    return show(
        "change.html",
        visit if is_here else visit.in_space(entry.spaces[0]),
        entry=entry,
        diffs=Paged(diffs, visit.page, len(entry.ids) > offset + _DIFFS),
    )


def undo(visit: PageRequest) -> Done:
    change, notices = operations.memories.undo(visit.workspace, visit.path["id"])
    ids = change.memory_ids
    url = visit.back or (visit.url("memory", ids[0]) if len(ids) == 1 else visit.url("activity"))
    return Done(url, "Redone." if "redo" in visit.form else "Undone.", change.group or change.id, notices)


ROUTES = [
    page("/activity", activity_page),
    page("/activity/{id}", change_page),
    form("/activity/{id}/undo", undo),
]
