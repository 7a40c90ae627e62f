"""Memories that contradict each other. Both stay, marked as disputed, until a person settles it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mossbook.core.errors import Conflict, InvalidInput, NotFound, shown
from mossbook.core.history import Change
from mossbook.core.memory import Memory
from mossbook.core.plain import Plain
from mossbook.garden.plans import declined
from mossbook.journal import fields
from mossbook.journal.edit import Edit, editing
from mossbook.journal.write import embed_written, supersede
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

BOTH = "both"


@dataclass(frozen=True, slots=True)
class OpenConflict(Plain):
    earlier: Memory
    later: Memory
    reason: str


def open_conflicts(workspace: Workspace) -> list[OpenConflict]:
    """Those of this space and `global`, the latest first."""
    with workspace.reading() as (reader, spaces):
        pairs = {frozenset((each.source, each.target)) for each in reader.disputes(spaces.in_scope)}
        current = reader.current([each for pair in pairs for each in pair])
    live = {
        memory_id: each.memory
        for memory_id, each in current.items()
        if each.memory.status != "archived" and each.space_id in spaces.in_scope
    }
    found = [between(*(live[each] for each in pair)) for pair in pairs if pair <= live.keys()]
    return sorted(
        found, key=lambda each: (each.later.occurred_at, each.later.id, each.earlier.id), reverse=True
    )


def between(one: Memory, other: Memory) -> OpenConflict:
    def holds_link(memory: Memory) -> bool:
        return any(link.relation == "contradicts" and link.id in ids for link in memory.related)

    ids = (one.id, other.id)
    earlier, later = sorted((one, other), key=lambda each: (each.occurred_at, holds_link(each), each.id))
    links = (link for link in later.related + earlier.related if link.relation == "contradicts")
    reason = next((link.reason for link in links if link.id in ids and link.reason), "")
    return OpenConflict(earlier, later, reason)


def settle(
    workspace: Workspace,
    one: object,
    other: object,
    keep: object,
    reason: object = None,
    *,
    seen: Sequence[str] = (),
) -> Change:
    """The memory that is not kept is archived, as superseded by the one that is.

    `seen` are the versions of the two that the person was shown.
    """
    why = fields.reason(reason)
    with editing(workspace, "settle") as edit:
        pair = edit.get(one), edit.get(other)
        if any(version != str(each.version) for each, version in zip(pair, seen, strict=False)):
            raise Conflict(
                "One of the two changed after you saw it, so nothing was settled. Look at them again."
            )
        if pair[1].id not in pair[0].disputed_by or any(each.status == "archived" for each in pair):
            raise Conflict(
                f"{pair[0].id} and {pair[1].id} are not in dispute; it may have been settled already. "
                "`mossbook garden conflicts` lists the open ones."
            )
        if values.filled(keep, "keep").strip().lower() == BOTH:
            _keep_both(edit, *pair, why)
        else:
            _keep_one(edit, _side(edit, keep, pair), pair, why)
    embed_written(workspace, edit)
    return edit.committed()


def _keep_both(edit: Edit, one: Memory, other: Memory, why: str | None) -> None:
    for memory, rival in ((one, other), (other, one)):
        edit.revise(_reconciled(memory, rival), why or f"no conflict with {rival.id}: both hold")
    settled = [declined.pair_mark(what, one.id, other.id) for what in ("contradictsIds", "merge")]
    declined.note(edit.writer, edit.spaces, settled, edit.now)


def _side(edit: Edit, keep: object, pair: tuple[Memory, Memory]) -> Memory:
    with suppress(NotFound, InvalidInput):
        if (kept := edit.get(keep)).id in (each.id for each in pair):
            return kept
    raise InvalidInput(f"keep must be {pair[0].id}, {pair[1].id} or {BOTH!r}, not {shown(keep)}.")


def _keep_one(edit: Edit, kept: Memory, pair: tuple[Memory, Memory], why: str | None) -> None:
    dropped = next(each for each in pair if each.id != kept.id)
    edit.revise(_reconciled(kept, dropped), why or f"kept over {dropped.id}, which contradicted it")
    edit.revise(_reconciled(dropped, kept))
    supersede(edit, edit.get(kept.id), [dropped.id])


def _reconciled(memory: Memory, rival: Memory) -> Memory:
    links = [link for link in memory.related if (link.id, link.relation) != (rival.id, "contradicts")]
    return replace(memory, related=links)
