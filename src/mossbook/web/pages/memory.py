"""One memory: what it says, where it came from and what became of it."""

import re
from contextlib import suppress

from mossbook import operations
from mossbook.core.errors import NotFound
from mossbook.core.memory import Memory
from mossbook.text.display import counted
from mossbook.web.auth import checkout_of
from mossbook.web.pages.diffs import field_diffs
from mossbook.web.pages.request import Done, Paged, PageRequest, Shown, form, page, show

_VERSIONS = 8  # to a page
_LINKS = 50  # each way
_COPIES = 500
_LAYOUT = re.compile(r"^(?:#{1,6} |[-*>] |\d{1,3}\. |\||```)|\]\(", re.MULTILINE)  # of Markdown


def located(visit: PageRequest) -> tuple[PageRequest, Memory]:
    """The memory that the address names, and the visit moved to its space."""
    try:
        memory = operations.memories.get(visit.workspace, visit.path["id"])
    except NotFound:
        if found := _in_another_bank(visit):
            return found
        raise
    return visit if memory.origin == "bank" else visit.in_space(memory.space), memory


def _in_another_bank(visit: PageRequest) -> tuple[PageRequest, Memory] | None:
    """One process serves the citations of every project, and each project has its own index of sections."""
    for space in [] if visit.workspace.grant else filter(checkout_of, visit.workspace.spaces().roots()):
        there = visit.in_space(space.name)
        with suppress(NotFound):
            return there, operations.memories.get(there.workspace, visit.path["id"])
    return None


def memory_page(visit: PageRequest) -> Shown:
    visit, memory = located(visit)
    offset = (visit.page - 1) * _VERSIONS
    steps = operations.memories.steps(visit.workspace, memory.id, offset=offset, limit=_VERSIONS + 1)
    history = [
        (each, field_diffs(each.before, each.memory) if each.before else []) for each in steps[:_VERSIONS]
    ]
    return show(
        "memory.html",
        visit,
        memory=memory,
        document=operations.bank.document_of(visit.workspace, memory) if memory.origin == "bank" else None,
        has_layout=bool(_LAYOUT.search(memory.content)),
        caution=operations.memories.cautions(visit.workspace, [memory])[memory.id],
        history=Paged(history, visit.page, len(steps) > _VERSIONS),
        **operations.memories.ties(visit.workspace, memory, _LINKS)._asdict(),
        **operations.memories.urgency(visit.workspace, memory)._asdict(),
    )


def archive(visit: PageRequest) -> Done:
    visit, memory = located(visit)
    reason = visit.form.get("reason", "").strip() or "archived on its page"
    return changed(visit, operations.memories.archive(visit.workspace, memory.id, reason), "Archived.")


def unarchive(visit: PageRequest) -> Done:
    visit, memory = located(visit)
    return changed(visit, operations.memories.unarchive(visit.workspace, memory.id), "Unarchived.")


def changed(visit: PageRequest, corrected: operations.memories.Corrected, message: str) -> Done:
    after = corrected.after
    if after.version == corrected.before.version:
        return Done(visit.url("memory", after.id), "Nothing changed.", notices=corrected.notices)
    change_id = operations.memories.change_that_made(visit.workspace, after)
    return Done(visit.url("memory", after.id), message, change_id, corrected.notices)


def purge_page(visit: PageRequest) -> Shown:
    visit, memory = located(visit)
    visit.workspace.require("admin")
    found = operations.memories.purge(visit.workspace, memory.id, dry_run=True)
    return show(
        "purge.html",
        visit,
        memory=memory,
        derived=list(visit.memories(found.derived[:_LINKS]).values()),
        derived_count=len(found.derived),
        copies=found.copies[:_COPIES],
        unlisted=max(0, len(found.copies) - _COPIES),
    )


def purge(visit: PageRequest) -> Done:
    visit, memory = located(visit)
    ticked = [dict(zip(("id", "version"), each.split(), strict=False)) for each in visit.form.getlist("copy")]
    purged = operations.memories.purge(
        visit.workspace, memory.id, derived="derived" in visit.form, copies=ticked
    )
    return after_purge(visit.url("search"), purged)


def after_purge(url: str, purged: operations.memories.Purged) -> Done:
    pending = (
        "Another process still holds the text in the store's files. `mossbook doctor --repair` finishes."
    )
    notices = operations.memories.kept_notices(purged.copies) + [pending] * purged.pending
    return Done(url, f"Purged {counted(len(purged.ids), 'memory')}.", None, notices)


ROUTES = [
    page("/memory/{id}", memory_page),
    form("/memory/{id}/archive", archive),
    form("/memory/{id}/unarchive", unarchive),
    page("/memory/{id}/purge", purge_page),
    form("/memory/{id}/purge", purge),
]
