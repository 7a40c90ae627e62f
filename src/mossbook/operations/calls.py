"""What the library and the commands can do on a store here or, for a team's member, on the server.

The server runs these same functions, so results and errors are alike. Their names and those of their
arguments travel between versions: never change one, and give a new argument a default.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from mossbook import operations
from mossbook.core import limits
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.history import Change, Version
from mossbook.core.memory import Link, Memory, citation
from mossbook.text import values
from mossbook.text.display import counted

if TYPE_CHECKING:
    from mossbook.operations.memories import Corrected, Revised, Stored
    from mossbook.operations.search import Context, Hits, Profile
    from mossbook.workspace.workspace import Workspace

Function = TypeVar("Function", bound=Callable[..., Any])
Named = Mapping[str, Any]

READS: dict[str, Callable[..., Any]] = {}
WRITES: dict[str, Callable[..., Any]] = {}


def _reads(function: Function) -> Function:
    READS[function.__name__] = function
    return function


def _writes(function: Function) -> Function:
    WRITES[function.__name__] = function
    return function


@dataclass(frozen=True, slots=True, eq=False)
class Seen:
    """What travels of a memory that a caller read earlier. A tuple would pass for a list of labels."""

    id: str
    version: int
    status: str


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Described:
    """What is shown along with a memory."""

    backlinks: list[Link]
    newer: list[Memory]
    stale: list[str]
    citation: str


@_reads
def space(workspace: Workspace) -> str:
    return workspace.spaces().current_name


@_reads
def recall(
    workspace: Workspace,
    query: str,
    filters: Named,
    limit: int,
    offset: int,
    ranking: str | None,
    recency_weight: float,
    min_score: float,
    exact: bool,
) -> Hits:
    classic: Named = {"ranking": ranking, "recency_weight": recency_weight, "min_score": min_score}
    return operations.search.recall(
        workspace, query, _named(filters), limit=limit, offset=offset, exact=exact, **classic
    )


@_reads
def context(
    workspace: Workspace, prompt: str, filters: Named, budget: int, limit: int, with_prompt: bool
) -> Context:
    return operations.search.context(
        workspace, prompt, _named(filters), budget=budget, limit=limit, with_prompt=with_prompt
    )


@_reads
def count(workspace: Workspace, filters: Named) -> int:
    return operations.search.count(workspace, _named(filters))


@_reads
def profile(workspace: Workspace, budget: int) -> Profile:
    return operations.search.profile(workspace, budget)


@_reads
def get(workspace: Workspace, id: str) -> Memory:
    return operations.memories.access(workspace, id)


@_reads
def peek(workspace: Workspace, id: str) -> Memory:
    """It counts no access."""
    return operations.memories.get(workspace, id)


@_reads
def history(workspace: Workspace, id: str) -> list[Version]:
    return operations.memories.history(workspace, id)


@_reads
def audit(workspace: Workspace, since: object, before: str | None, limit: int | None) -> list[Change]:
    return operations.memories.audit(workspace, since, before=before, limit=limit)


@_reads
def describe(workspace: Workspace, id: str) -> Described:
    memory = peek(workspace, id)
    caution = operations.memories.cautions(workspace, [memory])[memory.id]
    backlinks = operations.memories.backlinks(workspace, [memory.id])[memory.id]
    cited = citation(memory.id, workspace.settings.base_url)
    return Described(backlinks, list(caution.newer), list(caution.stale), cited)


@_reads
def named_in(workspace: Workspace, query: str) -> tuple[list[Memory], list[str]]:
    return operations.memories.named_in(workspace, _query(query))


@_reads
def verdict(workspace: Workspace, query: str, filters: Named, weak: Sequence[Memory]) -> str | None:
    """Why a search found nothing, or only these."""
    hits = operations.search.Hits(operations.search.Hit(each, 0.0, False) for each in _seen(workspace, weak))
    found = operations.search.verdict(workspace, _query(query), _named(filters), hits)
    return found and found.text


@_reads
def passed_over(workspace: Workspace, prompt: str) -> str:
    return operations.search.passed_over(workspace, prompt)


@_reads
def where(workspace: Workspace) -> str:
    """An empty answer says where it looked, in case that was the mistake."""
    held, store = counted(count(workspace, {}), "memory"), operations.memories.location(workspace)
    return f"The space {space(workspace)} of {store} has {held}, global ones included."


@_reads
def choose(workspace: Workspace, which: object) -> list[Memory]:
    """By an id, a list of ids and memories, or filters and a query."""
    if not isinstance(which, Mapping):
        listed = values.items(which, "ids", limits.RESULTS) if operations.memories.is_many(which) else [which]
        which = _current(workspace, listed)
    return operations.memories.chosen(workspace, which)


@_writes
def remember(workspace: Workspace, fields: Named) -> Stored:
    return operations.memories.remember(workspace, _named(fields))


@_writes
def update(workspace: Workspace, id: object, fields: Named, reason: object, version: object) -> Corrected:
    return operations.memories.correct(workspace, id, _named(fields), reason=reason, version=version)


@_writes
def archive(workspace: Workspace, id: object, reason: object) -> Corrected:
    return operations.memories.archive(workspace, id, reason)


@_writes
def unarchive(workspace: Workspace, id: object) -> Corrected:
    return operations.memories.unarchive(workspace, id)


@_writes
def set_pinned(workspace: Workspace, id: object, pinned: bool) -> Corrected:
    return operations.memories.set_pinned(workspace, id, pinned)


@_writes
def mark_relevant(workspace: Workspace, ids: object, session: object) -> list[str]:
    return operations.memories.mark_relevant(workspace, ids, session)


@_writes
def undo(workspace: Workspace, change_id: str) -> tuple[Change, list[str]]:
    return operations.memories.undo(workspace, change_id)


@_writes
def update_all(
    workspace: Workspace,
    memories: Sequence[Memory],
    fields: Named,
    add_tags: object,
    remove_tags: object,
    reason: object,
    dry_run: object,
) -> Revised:
    options: Named = {"add_tags": add_tags, "remove_tags": remove_tags, "reason": reason, "dry_run": dry_run}
    return operations.memories.revise_all(workspace, _seen(workspace, memories), _named(fields), **options)


@_writes
def archive_all(workspace: Workspace, memories: Sequence[Memory], reason: object, dry_run: object) -> Revised:
    return operations.memories.archive_all(workspace, _seen(workspace, memories), reason, dry_run)


@_writes
def unarchive_all(workspace: Workspace, memories: Sequence[Memory], dry_run: object) -> Revised:
    return operations.memories.unarchive_all(workspace, _seen(workspace, memories), dry_run)


def _named(given: object) -> dict[str, Any]:
    return {str(name): each for name, each in values.mapping(given, "The fields or filters").items()}


def _query(given: object) -> str:
    return values.text(given, "The query", limits.QUERY_CHARACTERS)


def _seen(workspace: Workspace, given: object) -> list[Memory]:
    memories = _current(workspace, values.items(given, "memories", limits.RESULTS))
    if others := [each for each in memories if not isinstance(each, Memory)]:
        raise InvalidInput(f"Give memories as they were read, not {shown(others[0])}.")
    return memories


def _current(workspace: Workspace, items: list[Any]) -> list[Any]:
    """Each `Seen` becomes the memory, with the version that was seen, so that a later change is noticed."""
    if not (ids := [each.id for each in items if isinstance(each, Seen)]):
        return items
    with workspace.reading() as (reader, spaces):
        found = {
            key: each.memory for key, each in reader.current(ids).items() if each.space_id in spaces.reachable
        }
    return [
        replace(found.get(each.id) or peek(workspace, each.id), version=each.version, status=each.status)
        if isinstance(each, Seen)
        else each
        for each in items
    ]
