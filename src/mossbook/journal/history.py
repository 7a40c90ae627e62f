"""Reading memories by id, and reading the journal."""

from dataclasses import fields
from itertools import islice

from mossbook.core.clock import local
from mossbook.core.errors import NotFound, shown
from mossbook.core.history import Change, Revision, Version
from mossbook.core.ids import is_id
from mossbook.core.memory import Link, Memory
from mossbook.store.protocol import Reader
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find_readable, full_id


def get(workspace: Workspace, memory_id: object) -> Memory:
    with workspace.reading() as (reader, spaces):
        return find_readable(workspace, reader, spaces, memory_id)


def backlinks(workspace: Workspace, ids: list[str]) -> dict[str, list[Link]]:
    """For each memory, the links that others hold to it. Each link's `id` is the memory that holds it."""
    found: dict[str, list[Link]] = {each: [] for each in ids}
    with workspace.reading() as (reader, spaces):
        sources = {edge.source for edge in reader.edges(spaces.reachable, ids) if edge.target in found}
        for source, revision in reader.current(sorted(sources)).items():
            for link in revision.memory.related:
                if link.id in found:
                    found[link.id].append(Link(source, link.reason, link.relation))
    return found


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
