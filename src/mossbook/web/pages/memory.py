"""One memory: what it says, where it came from and what became of it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from mossbook.core.errors import NotFound
from mossbook.core.history import Change
from mossbook.core.memory import Memory
from mossbook.garden.planners.priority import band, priority
from mossbook.journal import purge as purging
from mossbook.journal import write
from mossbook.journal.history import get, revisions
from mossbook.text.display import counted
from mossbook.web.auth import checkout_of
from mossbook.web.pages.diffs import FieldDiff, field_diffs
from mossbook.web.pages.request import Done, Paged, PageRequest, Shown, form, page, paged, show

_VERSIONS = 8  # to a page
_LINKS = 50  # each way
_SUCCESSION = 100
_COPIES = 500


class Tie(NamedTuple):
    id: str
    relation: str | None
    reason: str
    memory: Memory | None  # None when it was purged, or is a section of a bank


@dataclass(frozen=True, slots=True)
class HistoryRow:
    memory: Memory
    reason: str | None
    change: Change | None
    diffs: list[FieldDiff]


def located(visit: PageRequest) -> tuple[PageRequest, Memory]:
    """The memory that the address names, and the visit moved to its space."""
    try:
        memory = get(visit.workspace, visit.path["id"])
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
            return there, get(there.workspace, visit.path["id"])
    return None


def memory_page(visit: PageRequest) -> Shown:
    visit, memory = located(visit)
    outgoing, (incoming, pointing) = memory.related[:_LINKS], _incoming(visit, memory)
    others = visit.memories([*(each.id for each in outgoing), *memory.disputed_by[:_LINKS]])
    urgency = priority(memory, visit.workspace.now())
    return show(
        "memory.html",
        visit,
        memory=memory,
        successor=_successor(visit, memory),
        rivals=[others[each] for each in memory.disputed_by if each in others],
        outgoing=[Tie(each.id, each.relation, each.reason, others.get(each.id)) for each in outgoing],
        incoming=incoming,
        unlisted=len(memory.related) - len(outgoing) + max(0, pointing - _LINKS),
        history=_history(visit, memory),
        priority=urgency,
        band=band(urgency),
    )


def _incoming(visit: PageRequest, memory: Memory) -> tuple[list[Tie], int]:
    """The first links to it, and how many memories hold one."""
    with visit.workspace.reading() as (reader, spaces):
        edges = reader.edges(spaces.reachable, [memory.id])
    sources = list(dict.fromkeys(each.source for each in edges if each.target == memory.id))
    holders = visit.memories(sources[:_LINKS]).values()
    ties = [
        Tie(holder.id, link.relation, link.reason, holder)
        for holder in holders
        for link in holder.related
        if link.id == memory.id
    ]
    return ties, len(sources)


def _successor(visit: PageRequest, memory: Memory) -> Memory | None:
    """What stands in its place today, which may be several replacements on."""
    latest = memory
    for _ in range(_SUCCESSION):
        following = latest.superseded_by and visit.memories([latest.superseded_by]).get(latest.superseded_by)
        if not following:
            break
        latest = following
    return None if latest.id == memory.id else latest


def _history(visit: PageRequest, memory: Memory) -> Paged[HistoryRow]:
    """Newest first."""
    with visit.workspace.reading() as (reader, spaces):
        history = revisions(reader, spaces, memory.id)
        earlier = [None, *(each.memory for each in history)]
        shown = paged(list(zip(earlier, history, strict=False))[::-1], visit.page, _VERSIONS)
        steps = []
        for before, each in shown.items:
            changes = list(reader.changes(spaces.reachable, named=each.change_id)) if each.change_id else []
            diffs = field_diffs(before, each.memory) if before else []
            steps.append(HistoryRow(each.memory, each.reason, next(iter(changes), None), diffs))
    return Paged(steps, shown.number, shown.has_more)


def archive(visit: PageRequest) -> Done:
    visit, memory = located(visit)
    reason = visit.form.get("reason", "").strip() or "archived on its page"
    return changed(visit, write.archive(visit.workspace, memory.id, reason), "Archived.")


def unarchive(visit: PageRequest) -> Done:
    visit, memory = located(visit)
    return changed(visit, write.unarchive(visit.workspace, memory.id), "Unarchived.")


def changed(visit: PageRequest, corrected: write.Corrected, message: str) -> Done:
    after = corrected.after
    if after.version == corrected.before.version:
        return Done(visit.url("memory", after.id), "Nothing changed.", notices=corrected.notices)
    with visit.workspace.store.reading() as reader:
        made = (each.change_id for each in reader.history(after.id) if each.memory.version == after.version)
        return Done(visit.url("memory", after.id), message, next(made, None), corrected.notices)


def purge_page(visit: PageRequest) -> Shown:
    visit, memory = located(visit)
    visit.workspace.require("admin")
    found = purging.purge(visit.workspace, memory.id, dry_run=True)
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
    purged = purging.purge(visit.workspace, memory.id, derived="derived" in visit.form, copies=ticked)
    pending = (
        "Another process still holds the text in the store's files. `mossbook doctor --repair` finishes."
    )
    notices = purging.kept_notices(purged.copies) + [pending] * purged.pending
    return Done(visit.url(), f"Purged {counted(len(purged.ids), 'memory')}.", None, notices)


ROUTES = [
    page("/memory/{id}", memory_page),
    form("/memory/{id}/archive", archive),
    form("/memory/{id}/unarchive", unarchive),
    page("/memory/{id}/purge", purge_page),
    form("/memory/{id}/purge", purge),
]
