"""Reading memories by id, and reading the journal."""

from collections.abc import Iterable
from dataclasses import fields
from itertools import islice
from typing import NamedTuple

from mossbook.core.clock import local
from mossbook.core.errors import NotFound, shown
from mossbook.core.history import Change, Revision, Version
from mossbook.core.ids import is_id
from mossbook.core.memory import Link, Memory
from mossbook.store.protocol import Reader
from mossbook.store.trips import glance
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find_readable, full_id

_SUCCESSION = 100


def get(workspace: Workspace, memory_id: object) -> Memory:
    with workspace.reading() as (reader, spaces):
        return find_readable(workspace, reader, spaces, memory_id)


def backlinks(workspace: Workspace, ids: list[str]) -> dict[str, list[Link]]:
    """For each memory, the links that others hold to it. Each link's `id` is the memory that holds it."""

    def holders() -> dict[str, Revision]:
        with workspace.reading() as (reader, spaces):
            edges = reader.edges(spaces.reachable, ids)
            return reader.current(sorted({edge.source for edge in edges if edge.target in found}))

    found: dict[str, list[Link]] = {each: [] for each in ids}
    for source, revision in glance(holders).items():
        for link in revision.memory.related:
            if link.id in found:
                found[link.id].append(Link(source, link.reason, link.relation))
    return found


class Tie(NamedTuple):
    id: str
    relation: str | None
    reason: str
    memory: Memory | None  # None when it was purged, or is a section of a bank


class Ties(NamedTuple):
    successor: Memory | None  # what stands in its place today, which may be several replacements on
    rivals: list[Memory]
    outgoing: list[Tie]
    incoming: list[Tie]
    unlisted: int


def ties(workspace: Workspace, memory: Memory, most: int) -> Ties:
    """The memories that bear on this one, up to `most` of each sort."""
    with workspace.reading() as (reader, spaces):

        def readable(ids: Iterable[str]) -> dict[str, Memory]:
            found = reader.current(list(dict.fromkeys(ids)))
            return {key: each.memory for key, each in found.items() if each.space_id in spaces.reachable}

        links, edges = memory.related[:most], reader.edges(spaces.reachable, [memory.id])
        others = readable([*(each.id for each in links), *memory.disputed_by[:most]])
        sources = list(dict.fromkeys(each.source for each in edges if each.target == memory.id))
        holders = readable(sources[:most]).values()
        latest = memory
        for _ in range(_SUCCESSION):
            if not (heir := latest.superseded_by) or not (following := readable([heir]).get(heir)):
                break
            latest = following
    return Ties(
        successor=None if latest.id == memory.id else latest,
        rivals=[others[each] for each in memory.disputed_by if each in others],
        outgoing=[Tie(each.id, each.relation, each.reason, others.get(each.id)) for each in links],
        incoming=[
            Tie(holder.id, link.relation, link.reason, holder)
            for holder in holders
            for link in holder.related
            if link.id == memory.id
        ],
        unlisted=len(memory.related) - len(links) + max(0, len(sources) - most),
    )


def revisions(reader: Reader, spaces: Spaces, memory_id: str) -> list[Revision]:
    """Oldest first, without those from before it was moved out of a space that may not be read."""
    return [each for each in reader.history(memory_id) if each.space_id in spaces.reachable]


def history(workspace: Workspace, memory_id: object) -> list[Version]:
    with workspace.reading() as (reader, spaces):
        versions = []
        for revision in revisions(reader, spaces, find_readable(workspace, reader, spaces, memory_id).id):
            changes = reader.changes(spaces.reachable, named=revision.change_id) if revision.change_id else []
            operations = [change.operation for change in changes]
            versions.append(
                Version(
                    **{each.name: getattr(revision.memory, each.name) for each in fields(Memory)},
                    change_id=revision.change_id,
                    operation=operations[0] if operations else None,
                    reason=revision.reason,
                )
            )
        return versions


class Step(NamedTuple):
    before: Memory | None
    memory: Memory
    reason: str | None
    change: Change | None


def steps(workspace: Workspace, memory_id: str, *, offset: int, limit: int) -> list[Step]:
    """A part of a memory's history, newest first."""
    with workspace.reading() as (reader, spaces):
        found = []
        for before, each in with_earlier(reader, spaces, memory_id)[::-1][offset : offset + limit]:
            changes = list(reader.changes(spaces.reachable, named=each.change_id)) if each.change_id else []
            found.append(Step(before, each.memory, each.reason, next(iter(changes), None)))
        return found


def with_earlier(reader: Reader, spaces: Spaces, memory_id: str) -> list[tuple[Memory | None, Revision]]:
    held = revisions(reader, spaces, memory_id)
    return list(zip([None, *(each.memory for each in held)], held, strict=False))


def as_of_version(workspace: Workspace, memory: Memory, version: int) -> Memory:
    """A trace keeps no history, so its present state must do."""
    with workspace.reading() as (reader, spaces):
        held = revisions(reader, spaces, memory.id)
    return next((each.memory for each in held if each.memory.version == version), memory)


def change_that_made(workspace: Workspace, memory: Memory) -> str | None:
    with workspace.store.reading() as reader:
        held = reader.history(memory.id)
    return next((each.change_id for each in held if each.memory.version == memory.version), None)


def audit(
    workspace: Workspace, since: object, *, before: object = None, limit: object = None
) -> list[Change]:
    now = workspace.now()
    start = None if since in (None, "") else local(parse_moment(since, "since", now=now), now.tzinfo)
    most = None if limit is None else values.whole(limit, "limit", 1, 2**31)
    with workspace.reading() as (reader, spaces):
        cursor = changes_named(reader, spaces, before)[0].id if before else None
        return list(islice(reader.changes(spaces.in_scope, since=start, before=cursor), most))


def changes_named(reader: Reader, spaces: Spaces, given: object) -> list[Change]:
    """One change, or all those of a group, oldest first."""
    name = str(given) if is_id(given, "grp") else full_id(reader, spaces, given, "chg")
    changes = list(reader.changes(spaces.reachable, named=name, oldest_first=True)) if name else []
    if not changes:
        raise NotFound(f"There is no change {shown(given)}. The audit log (`mossbook log`) lists them.")
    return changes
