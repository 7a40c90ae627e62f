"""The stored inbox: plans and documents that wait for a person."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from mossbook.bank import drafts
from mossbook.bank.drafts import Draft
from mossbook.core.errors import Conflict, InvalidInput, NotFound, shown
from mossbook.core.ids import derived_id
from mossbook.core.plain import Plain, iso, plain
from mossbook.core.records import CLASH, Record, RecordKind
from mossbook.core.space import GLOBAL
from mossbook.garden.plans import declined
from mossbook.garden.plans.model import Action, is_for_purging, named, retitled
from mossbook.garden.plans.parse import parse_action, parse_plan
from mossbook.garden.plans.validate import Stage, numbered, staleness, validate
from mossbook.store.protocol import Reader, Writer
from mossbook.text import values
from mossbook.text.display import one_line
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import SHORTEST_PREFIX, Workspace

log = logging.getLogger("mossbook")

MOST_WAITING = 500
GARDEN = "garden"  # the origin of what our own planners file


_DOCUMENT_KEYS = ("path", "title", "content", "tags", "heading", "reason")


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposal(Plain):
    """A plan or a document. Actions keep their numbers while others are accepted or rejected."""

    id: str
    origin: str  # person, agent, garden or sync
    filed_at: datetime
    summary: str
    actions: dict[int, Action] = field(default_factory=dict)  # those that still wait
    expected: dict[str, int] = field(default_factory=dict)
    document: Draft | None = None
    notices: list[str] = field(default_factory=list)  # from filing it; they are not stored


def waiting(reader: Reader, spaces: Spaces) -> list[Proposal]:
    """Oldest first."""
    return _parsed(_records(reader, spaces))


def count_waiting(reader: Reader, spaces: Spaces, *, is_confined: bool) -> int:
    """It parses no plan. Only what may not be the reader's to see is read at all."""
    is_personal = spaces.current_name == GLOBAL
    ours = () if is_confined or is_personal else spaces.own
    others = reader.records([each for each in spaces.in_scope if each not in ours], RecordKind.PROPOSAL)
    return reader.count_records(ours, RecordKind.PROPOSAL) + sum(_is_here(each, spaces) for each in others)


def about(reader: Reader, spaces: Spaces, ids: Collection[str]) -> list[Proposal]:
    """Those that name any of these memories."""
    wanted = set(ids)
    return _parsed(each for each in _records(reader, spaces) if not wanted.isdisjoint(each.quotes))


def _akin(reader: Reader, spaces: Spaces, actions: Collection[Action]) -> list[Proposal]:
    """Those that could ask the same as one of these. What a new memory would be has no id to look for."""
    is_new = any(each.type == "CREATE" for each in actions)
    texts, ids = {each.text for each in actions}, set(named(actions))

    def creates(record: Record) -> bool:
        made = (each.get("newMemory") for each in record.value["actions"].values())
        return any(isinstance(each, dict) and str(each.get("text")) in texts for each in made)

    found = _records(reader, spaces)
    return _parsed(each for each in found if not ids.isdisjoint(each.quotes) or (is_new and creates(each)))


def _parsed(records: Iterable[Record]) -> list[Proposal]:
    proposals = []
    for record in records:
        try:
            proposals.append(_from_record(record))
        except InvalidInput as error:  # from an export that was edited; it must not hide the others
            log.warning("The proposal %s is damaged, and is left out. %s", record.key, error)
    return sorted(proposals, key=lambda each: each.filed_at)


def _records(reader: Reader, spaces: Spaces, prefix: str = "") -> list[Record]:
    found = reader.records(spaces.in_scope, RecordKind.PROPOSAL, prefix=prefix, oldest_first=True)
    return [each for each in found if _is_here(each, spaces)]


def _is_here(record: Record, spaces: Spaces) -> bool:
    return (record.value.get("filed_in") or record.space_id) in spaces.own or record.value["origin"] == CLASH


def find_proposal(reader: Reader, spaces: Spaces, given: object) -> Proposal:
    given = given.id if isinstance(given, Proposal) else given
    prefix = values.filled(given, "The proposal's id").strip().lower().removeprefix("prp_")
    is_enough = len(prefix) >= SHORTEST_PREFIX
    found = _records(reader, spaces, f"prp_{prefix}") if is_enough else []
    if len(found) > 1:
        raise InvalidInput(f"{shown(given)} starts several ids. Give more of it.")
    if not found:
        raise NotFound(
            f"No proposal {shown(given)} is waiting; it may have been decided already. "
            "`mossbook garden inbox` lists those that are."
        )
    return _from_record(found[0])


def proposal_named(workspace: Workspace, given: object) -> Proposal:
    with workspace.reading() as (reader, spaces):
        return find_proposal(reader, spaces, given)


def file_plan(
    workspace: Workspace, given: object, origin: str | None = None, *, replacing: Sequence[Proposal] = ()
) -> Proposal:
    """What waits already is left out, and so is what a person has rejected.

    If that is all of it, the proposal in which it waits is returned. Those it is `replacing` do not count.
    """
    parsed = parse_plan(given)
    with workspace.writing(within=()) as (writer, spaces):
        stage = Stage(writer, spaces, workspace.now(), workspace.origin)
        plan = validate(stage, parsed)
        wanted = {number: each for number, each in numbered(plan).items() if not is_for_purging(each)}
        if not wanted:
            lack = "All that it names is archived already" if plan.actions else "The plan has no actions"
            raise InvalidInput(f"{lack}, so there is nothing to propose.")
        own = derived_id("prp", declined.mark(plan.index, plain(plan.actions)))
        passed = {own, *(each.id for each in replacing)}
        others = [each for each in _akin(writer, spaces, wanted.values()) if each.id not in passed]
        actions, notices = _unrejected(writer, spaces, wanted)
        twins = _twins(stage, actions, others)
        if len(twins) == len(actions):
            return replace(twins[min(twins)], notices=["All of this waits in the inbox already."])
        if twins:
            notices.append(f"Left out, since they wait in the inbox already: actions {_listed(twins)}.")
        actions = {number: each for number, each in actions.items() if number not in twins}
        _withdraw_outdone(stage, writer, actions.values(), others)
        proposal = Proposal(
            id=own,
            origin=origin or workspace.origin,
            filed_at=workspace.now(),
            summary=retitled(plan.summary or "", plan.actions, actions.values()),
            actions=actions,
            expected=plan.expected,
            notices=notices,
        )
        return _file(writer, spaces, proposal)


def _unrejected(
    reader: Reader, spaces: Spaces, actions: dict[int, Action]
) -> tuple[dict[int, Action], list[str]]:
    """The actions that no person has rejected before, and a notice of the others."""
    noted = declined.marks_noted(reader, spaces)
    kept = {number: each for number, each in actions.items() if noted.isdisjoint(declined.marks(each))}
    if not kept:
        raise Conflict("A person has rejected all of this before, so it was not filed. Leave it as it is.")
    dropped = _listed(number for number in actions if number not in kept)
    return kept, [f"Left out, since a person rejected them before: actions {dropped}."] * bool(dropped)


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))


def _twins(stage: Stage, actions: dict[int, Action], others: Sequence[Proposal]) -> dict[int, Proposal]:
    """For each action that waits already and can still be applied, where it waits."""
    held = {_effect(each): (each, other) for other in others for each in other.actions.values()}
    found = ((number, *held[effect]) for number, each in actions.items() if (effect := _effect(each)) in held)
    return {number: other for number, twin, other in found if not staleness(stage, twin, other.expected)}


def _effect(action: Action) -> str:
    """The same for two actions that would do the same, whatever their reasons."""
    merged = [action.text, action.metadata] if action.type == "MERGE" else None
    return declined.mark(sorted(declined.marks(action)), merged)


def _withdraw_outdone(
    stage: Stage, writer: Writer, new: Iterable[Action], others: Sequence[Proposal]
) -> None:
    """Our own earlier actions give way to those that cover them, as a merge does to one of more copies."""
    asked = {mark for each in new for mark in declined.marks(each)} if others else set()
    for other in (each for each in others if each.origin == GARDEN):
        _drop(writer, stage.spaces, other, lambda each: declined.marks(each) <= asked)


def withdraw_copies(writer: Writer, spaces: Spaces, rejected: Collection[Action]) -> None:
    """What a person has rejected must not be applied from another proposal."""
    marks = {mark for each in rejected for mark in declined.marks(each)}
    for other in _akin(writer, spaces, rejected):
        _drop(writer, spaces, other, lambda each: not marks.isdisjoint(declined.marks(each)))


def _drop(writer: Writer, spaces: Spaces, proposal: Proposal, test: Callable[[Action], bool]) -> None:
    if numbers := [number for number, each in proposal.actions.items() if test(each)]:
        remove(writer, spaces, proposal, numbers)


def redraft(workspace: Workspace, writer: Writer, spaces: Spaces, path: str) -> None:
    """Bring the documents that wait for this file up to date with it. One that cannot be stays as it is."""
    for each in _parsed(record for record in _records(writer, spaces) if record.value["document"]):
        if each.document and each.document.path == path:
            with suppress(InvalidInput, NotFound):
                _put(writer, spaces, replace(each, document=drafts.redrafted(workspace, each.document)))


def file_document(workspace: Workspace, draft: Draft, origin: str | None = None) -> Proposal:
    with workspace.writing(within=()) as (writer, spaces):
        wording = document_marks(draft)[0]
        if wording in declined.marks_noted(writer, spaces):
            raise Conflict(f"A person has rejected this text for {draft.path} before, so it was not filed.")
        proposal = Proposal(
            id=derived_id("prp", declined.mark(spaces.current_name, wording)),
            origin=origin or workspace.origin,
            filed_at=workspace.now(),
            summary=f"Add to Memory Bank? {one_line(draft.title, 100)} ({draft.path})",
            document=draft,
            notices=draft.notices,
        )
        return _file(writer, spaces, proposal)


def document_marks(draft: Draft) -> tuple[str, str]:
    """Of this text in this file, and of the file alone."""
    return declined.mark("document", draft.path, draft.content), declined.mark("document", draft.path)


def _file(writer: Writer, spaces: Spaces, proposal: Proposal) -> Proposal:
    filed = {each.key: each for each in _records(writer, spaces)}
    if proposal.id in filed:
        proposal = replace(proposal, filed_at=_from_record(filed[proposal.id]).filed_at)
    elif len(filed) >= MOST_WAITING:
        raise Conflict(
            f"The inbox holds {MOST_WAITING} proposals, which is its limit. "
            "A person must go through them first: `mossbook garden review`."
        )
    _put(writer, spaces, proposal)
    return proposal


def _put(writer: Writer, spaces: Spaces, proposal: Proposal) -> None:
    """One with nothing left to decide leaves the inbox."""
    writer.delete_record(spaces.in_scope, RecordKind.PROPOSAL, proposal.id)
    if not proposal.actions and not proposal.document:
        return
    ids, current = named(proposal.actions.values()), spaces.ensure(writer)
    # A project's records are seen by all its members, and `global` is one person's.
    personal = next((each for each in writer.current(ids).values() if each.space_id not in spaces.own), None)
    value = {
        "origin": proposal.origin,
        "filed_at": iso(proposal.filed_at),
        "summary": proposal.summary,
        "actions": {str(number): action.to_dict() for number, action in proposal.actions.items()},
        "expected": {each: proposal.expected[each] for each in ids if each in proposal.expected},
        "document": drafts.to_record(proposal.document) if proposal.document else None,
        "filed_in": current.id if personal else None,
    }
    space_id = personal.space_id if personal else current.id
    writer.put_record(
        Record(
            space_id=space_id,
            kind=RecordKind.PROPOSAL,
            key=proposal.id,
            value=value,
            updated_at=proposal.filed_at,
            quotes=ids,
        )
    )


def remove(writer: Writer, spaces: Spaces, proposal: Proposal, numbers: Iterable[int]) -> None:
    """These actions, or its document."""
    decided = set(numbers)
    actions = {number: each for number, each in proposal.actions.items() if number not in decided}
    summary = retitled(proposal.summary, proposal.actions.values(), actions.values())
    _put(writer, spaces, replace(proposal, summary=summary, actions=actions, document=None))


def _from_record(record: Record) -> Proposal:
    value: dict[str, Any] = record.value
    return Proposal(
        id=record.key,
        origin=value["origin"],
        filed_at=datetime.fromisoformat(value["filed_at"]),
        summary=value["summary"],
        actions={
            number: parse_action(value["actions"][str(number)])
            for number in sorted(map(int, value["actions"]))
        },
        expected=value["expected"],
        document=drafts.from_record(value["document"]) if value["document"] else None,
    )


def propose(workspace: Workspace, plan: object, document: object) -> Proposal:
    if (plan is None) == (document is None):
        raise InvalidInput("Give either a plan or a document. Propose them one at a time.")
    if plan is not None:
        return file_plan(workspace, plan)
    return file_document(workspace, _draft(workspace, document))


def _draft(workspace: Workspace, document: object) -> drafts.Draft:
    """Plain data is always drafted afresh, so that the diff which a person approves is ours."""
    if isinstance(document, drafts.Draft):
        return document
    given = {key: each for key, each in values.mapping(document, "document").items() if each is not None}
    values.only(given, "key of a document", _DOCUMENT_KEYS)
    return drafts.prepare(workspace, **{"content": "", "reason": "", **given})
