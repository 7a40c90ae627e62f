"""The first page: what agents believe, and what changed. With it, the timeline and sync."""

from datetime import timedelta
from itertools import groupby

from mossbook import operations
from mossbook.core import limits
from mossbook.core.clock import local
from mossbook.core.errors import InvalidInput, MossbookError
from mossbook.text import values
from mossbook.web.pages.activity import glimpses
from mossbook.web.pages.request import Done, PageRequest, Shown, form, page, paged, show
from mossbook.web.pages.search import search_page

_LEARNED, _DOUBTED, _CHANGES = 6, 5, 5
_LEFT_OUT = 20  # listed, of what does not fit the profile
_LOGS = 40  # to a page
_VERDICTS = ("keep", "reword", "drop", "pin", "unpin")


def first_page(visit: PageRequest) -> Shown:
    if visit.query.keys() - {"space"}:
        return search_page(visit)
    workspace = visit.workspace
    profile, groups = operations.garden.beliefs(workspace)
    learned = operations.garden.learned(workspace, _LEARNED + 1)
    given = {*profile.ids, *profile.shortened}
    members = [each for listed in groups.values() for each in listed]
    shown = [*(each for each in members if each.id in given), *(each.memory for each in learned)]
    conflicts = operations.garden.open_conflicts(workspace, look=False)
    stale = operations.garden.stale_among(workspace, shown)
    return show(
        "home.html",
        visit,
        profile=profile,
        groups={heading: [each for each in listed if each.id in given] for heading, listed in groups.items()},
        left_out=paged([each for each in members if each.id not in given], 1, _LEFT_OUT),
        members={each.id for each in members},
        learned=paged(learned, 1, _LEARNED),
        conflicts=paged(conflicts, 1, _DOUBTED),
        stale=paged(stale, 1, _DOUBTED),
        doubted={each.earlier.id for each in conflicts if each.suspected},
        outgrown={memory.id for memory, _ in stale},
        changes=glimpses(operations.memories.activity(workspace, {}, limit=_CHANGES).entries),
    )


def review(visit: PageRequest) -> Done:
    """A person's word on one memory, from a list."""
    verdict = values.choice(visit.form.get("verdict"), "verdict", _VERDICTS)
    memory_id, back = visit.path["id"], visit.back or visit.url()
    memory = operations.memories.get(visit.workspace, memory_id)
    workspace = visit.in_space(memory.space).workspace
    version = values.whole(visit.form.get("version") or memory.version, "version", 1, 2**31)
    if verdict == "keep":
        operations.garden.keep(workspace, memory_id, version)
        return Done(back, "Kept.")
    if verdict == "reword":
        fields = {"content": visit.form.get("content", "")}
        done, said = operations.memories.correct(workspace, memory_id, fields, version=version), "Reworded."
    elif verdict == "drop":
        fields, why = {"status": "archived"}, "A person dropped it."
        done = operations.memories.correct(
            workspace, memory_id, fields, operation="archive", reason=why, version=version
        )
        said = "Dropped. It is in the archive."
    else:
        done = operations.memories.set_pinned(workspace, memory_id, verdict == "pin", version)
        said = "Pinned." if verdict == "pin" else "Taken out of the profile. Searches still find it."
    if done.after.version == done.before.version:
        return Done(back, "Nothing changed.")
    return Done(back, said, operations.memories.change_that_made(workspace, done.after), done.notices)


def timeline_page(visit: PageRequest) -> Shown:
    given = {name: visit.query.get(name, "").strip() for name in ("since", "until")}
    first = operations.garden.held(visit.workspace).types.get("log")
    logs = []
    try:
        if first:  # nothing older need be looked through. A bare date may begin up to a day before it
            filters = given if any(given.values()) or first.year < 2 else {"since": first - timedelta(days=1)}
            logs = operations.search.timeline(
                visit.workspace, filters, min(visit.page * _LOGS + 1, limits.RESULTS)
            )
    except InvalidInput as error:
        return show("timeline.html", visit, 400, problem=str(error), given=given)
    pages, zone = paged(logs[::-1], visit.page, _LOGS), visit.workspace.zone
    days = groupby(pages.items, lambda each: local(each.occurred_at, zone).date())
    return show(
        "timeline.html",
        visit,
        problem=None,
        given=given,
        days=[list(entries) for _, entries in days],
        pages=pages,
        is_cut=len(logs) == limits.RESULTS and not pages.has_more,
    )


def sync_page(visit: PageRequest) -> Shown:
    """A token is told nothing: the folder and the machines are of the whole store."""
    status = problem = None
    try:
        if operations.sync.is_set_up(visit.workspace):
            status = operations.sync.status(visit.workspace, None)
    except MossbookError as error:
        problem = str(error)
    return show("sync.html", visit, state=status, problem=problem)


ROUTES = [
    page("/", first_page),
    page("/timeline", timeline_page),
    page("/sync", sync_page),
    form("/memory/{id}/review", review),
]
