"""Memories that contradict each other, or seem to. Both stay, marked, until someone settles it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mossbook.core import limits
from mossbook.core.errors import Conflict, InvalidInput, ModelError, NotFound, shown
from mossbook.core.history import Change
from mossbook.core.memory import Link, Memory, Selection, is_live, protection
from mossbook.core.plain import Plain
from mossbook.garden.plans import declined
from mossbook.journal import fields, history
from mossbook.journal.edit import Edit, editing
from mossbook.journal.write import embed_written, supersede
from mossbook.recall import changes
from mossbook.recall.changes import Pair
from mossbook.text import values
from mossbook.text.analyser import keywords
from mossbook.text.changes import said
from mossbook.text.claims import may_be_same
from mossbook.workspace.workspace import Workspace

BOTH = "both"

_LIKELY = "The later one may replace the earlier."
_FLAGGED = "A plan in the inbox says that they disagree."
_LOOKED_AT, _COMPARED, _LOOKED_AT_IN_A_RUN = 500, 50, 2_000


@dataclass(frozen=True, slots=True)
class OpenConflict(Plain):
    earlier: Memory
    later: Memory
    reason: str
    suspected: bool = False  # a guess, which nobody has confirmed


def look_for_changes(workspace: Workspace, *, thorough: bool = False) -> list[Pair]:
    """Among the latest memories, as an import or a hook stores them without looking."""
    with workspace.reading() as (reader, spaces):
        claims = Selection(spaces=spaces.in_scope, now=workspace.now(), types=changes.CLAIMS)
        latest = reader.select(claims, limit=_LOOKED_AT_IN_A_RUN if thorough else _LOOKED_AT)
    stating = [each for each in latest if changes.is_statement(each.memory)]
    if not thorough:
        stating = sorted(stating, key=lambda each: not said(each.memory.content).change)[:_COMPARED]
    if stating and thorough:
        with suppress(ModelError):  # keywords find most, and planning reports it
            workspace.models.embedder()
    return changes.replaced_by(workspace, stating)


def open_conflicts(workspace: Workspace, *, look: bool = True, filed: bool = True) -> list[OpenConflict]:
    """Those of this space and `global`, the latest first. `filed` ones wait in a plan that flags them."""
    fresh = look_for_changes(workspace) if look else []
    with workspace.reading() as (reader, spaces):
        suspected = {_ends(*each): (each, _LIKELY) for each in fresh + changes.noted(reader, spaces.in_scope)}
        for each in changes.flagged(reader, spaces.in_scope) if filed or suspected else ():
            suspected[_ends(*each)] = (each, _FLAGGED)
        unsettled = changes.unsettled(reader, spaces.in_scope, [pair for pair, _ in suspected.values()])
        still_open = {_ends(*each) for each in unsettled}
        suspected = {
            ends: (pair, reason)
            for ends, (pair, reason) in suspected.items()
            if (filed or reason != _FLAGGED)
            and all(is_live(each, workspace.now()) for each in pair)
            and ends in still_open
        }
        pairs = {frozenset((each.source, each.target)) for each in reader.disputes(spaces.in_scope)}
        current = reader.current([each for pair in (*pairs, *suspected) for each in pair])
    live = {
        memory_id: each.memory
        for memory_id, each in current.items()
        if each.memory.status != "archived" and each.space_id in spaces.in_scope
    }
    found = [between(*(live[each] for each in pair)) for pair in pairs if pair <= live.keys()]
    found += [
        OpenConflict(*pair, reason, suspected=True)
        for ends, (pair, reason) in suspected.items()
        if ends not in pairs and ends <= live.keys()
    ]
    return sorted(
        found, key=lambda each: (each.later.occurred_at, each.later.id, each.earlier.id), reverse=True
    )


def _ends(one: Memory, other: Memory) -> frozenset[str]:
    return frozenset((one.id, other.id))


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
    alike = {
        each.id: _alike(workspace, each) for each in (history.get(workspace, each) for each in (one, other))
    }
    suspected = _is_suspected(workspace, list(alike))
    with editing(workspace, "settle") as edit:
        pair = edit.get(one), edit.get(other)
        if any(version != str(each.version) for each, version in zip(pair, seen, strict=False)):
            raise Conflict(
                "One of the two changed after you saw it, so nothing was settled. Look at them again."
            )
        is_open = pair[1].id in pair[0].disputed_by or (suspected and not changes.both_hold(*pair))
        if not is_open or any(each.status == "archived" for each in pair):
            raise Conflict(
                f"{pair[0].id} and {pair[1].id} are not in dispute; it may have been settled already. "
                "`mossbook garden conflicts` lists the open ones."
            )
        if values.filled(keep, "keep").strip().lower() == BOTH:
            _keep_both(edit, *pair, why)
            doubted = []
        else:
            kept = _side(edit, keep, pair)
            dropped = next(each for each in pair if each.id != kept.id)
            doubted = _keep_one(edit, kept, dropped, alike[dropped.id], why)
    embed_written(workspace, edit)
    changes.note(workspace, doubted)
    return edit.committed()


def replace_memory(workspace: Workspace, old: object, new: object, reason: object) -> list[str]:
    """Say after the fact what `supersedes` says at a write. Returns the ids that this archived."""
    why = fields.reason(values.filled(reason, "reason", limits.NOTE_CHARACTERS))
    alike = _alike(workspace, history.get(workspace, old))
    with editing(workspace, "settle") as edit:
        dropped, kept = edit.get(old), edit.get(new)
        if kept.id == dropped.id or not is_live(kept, edit.now):
            raise InvalidInput(
                f"{kept.id} cannot replace {dropped.id}. Name another memory, which is in use."
            )
        doubted = _keep_one(edit, kept, dropped, alike, why)
    embed_written(workspace, edit)
    changes.note(workspace, doubted)
    return [key for key, each in edit.written.items() if each.memory.superseded_by == kept.id]


def _is_suspected(workspace: Workspace, ids: Sequence[str]) -> bool:
    with workspace.reading() as (reader, spaces):
        pairs = changes.noted(reader, spaces.in_scope, ids) + changes.flagged(reader, spaces.in_scope, ids)
        pairs = changes.unsettled(reader, spaces.in_scope, pairs)
        revisions = reader.current(ids).values()
    return any(_ends(*each) == {*ids} for each in pairs + changes.replaced_by(workspace, revisions))


def _alike(workspace: Workspace, memory: Memory) -> list[Memory]:
    """The others in its space that could be merged with it."""
    with workspace.reading() as (reader, _):
        revision = reader.current([memory.id]).get(memory.id)
    if not revision or not changes.is_statement(memory):
        return []
    finder = changes.Finder(workspace, Selection(spaces=(revision.space_id,), now=workspace.now()))
    return [
        each
        for each in finder.alike(revision)
        if changes.are_comparable(each, memory) and may_be_same(each.content, memory.content)
    ]


def _keep_both(edit: Edit, one: Memory, other: Memory, why: str | None) -> None:
    if other.id not in one.disputed_by:  # a link, so that it can be undone and is exported
        link = Link(one.id, "both hold", changes.HOLDS_WITH)
        edit.revise(
            replace(other, related=[*other.related, link]), why or f"no conflict with {one.id}: both hold"
        )
        return
    for memory, rival in ((one, other), (other, one)):
        edit.revise(_reconciled(memory, rival), why or f"no conflict with {rival.id}: both hold")
    settled = [declined.pair_mark(what, one.id, other.id) for what in ("contradictsIds", "merge")]
    declined.note(edit.writer, edit.spaces, settled, edit.now)


def _side(edit: Edit, keep: object, pair: tuple[Memory, Memory]) -> Memory:
    with suppress(NotFound, InvalidInput):
        if (kept := edit.get(keep)).id in (each.id for each in pair):
            return kept
    raise InvalidInput(f"keep must be {pair[0].id}, {pair[1].id} or {BOTH!r}, not {shown(keep)}.")


def _keep_one(
    edit: Edit, kept: Memory, dropped: Memory, alike: Sequence[Memory], why: str | None
) -> list[Pair]:
    """The loser's copies go with it. That a paraphrase says the same is a guess, so those are returned."""
    others = [
        memory
        for each in alike
        if each.id != kept.id
        and (memory := edit.get(each.id)).version == each.version
        and not changes.both_hold(memory, kept)
    ]
    copies = [
        each
        for each in others
        if _says_the_same(each, dropped) and (protection(dropped) or not protection(each))
    ]
    for loser in (dropped, *copies):
        edit.revise(
            _reconciled(edit.get(kept.id), loser), why or f"kept over {dropped.id}, which contradicted it"
        )
        edit.revise(_reconciled(loser, kept))
    supersede(edit, edit.get(kept.id), [each.id for each in (dropped, *copies)])
    return [Pair(each, kept) for each in others if each not in copies and not _says_the_same(each, kept)]


def _says_the_same(one: Memory, other: Memory) -> bool:
    """But for small words, endings and punctuation."""
    return keywords(one.content) == keywords(other.content)


def _reconciled(memory: Memory, rival: Memory) -> Memory:
    links = [link for link in memory.related if (link.id, link.relation) != (rival.id, "contradicts")]
    return replace(memory, related=links)
