"""The stored inbox: plans and documents that wait for a person."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from mossbook.bank import drafts
from mossbook.bank.drafts import Draft
from mossbook.core.errors import Conflict, InvalidInput, NotFound, shown
from mossbook.core.ids import derived_id
from mossbook.core.plain import Plain, iso, plain
from mossbook.core.records import CLASH, Record, RecordKind
from mossbook.garden.plans import declined
from mossbook.garden.plans.model import Action, Plan, named
from mossbook.garden.plans.parse import parse_action, parse_plan
from mossbook.garden.plans.validate import Stage, numbered, validate
from mossbook.store.protocol import Reader, Writer
from mossbook.text import values
from mossbook.text.display import counted, one_line
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import SHORTEST_PREFIX, Workspace

log = logging.getLogger("mossbook")

MOST_WAITING = 500
GARDEN = "garden"  # the origin of what a scheduled run files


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
    proposals = []
    for record in _records(reader, spaces):
        try:
            proposals.append(_from_record(record))
        except InvalidInput as error:  # from an export that was edited; it must not hide the others
            log.warning("The proposal %s is damaged, and is left out. %s", record.key, error)
    return sorted(proposals, key=lambda each: each.filed_at)


def _records(reader: Reader, spaces: Spaces, prefix: str = "") -> list[Record]:
    found = reader.records(spaces.in_scope, RecordKind.PROPOSAL, prefix=prefix, oldest_first=True)
    return [
        each
        for each in found
        if (each.value.get("filed_in") or each.space_id) in spaces.own or each.value["origin"] == CLASH
    ]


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


def file_plan(workspace: Workspace, given: object, origin: str | None = None) -> Proposal:
    """Filing the same plan again changes nothing. What a person has rejected is left out."""
    parsed = parse_plan(given)
    with workspace.writing(within=()) as (writer, spaces):
        plan = validate(Stage(writer, spaces, workspace.now(), workspace.origin), parsed)
        if not plan.actions:
            raise InvalidInput("The plan has no actions, so there is nothing to propose.")
        actions, notices = _unrejected(writer, spaces, plan)
        proposal = Proposal(
            id=derived_id("prp", declined.mark(plan.index, plain(plan.actions))),
            origin=origin or workspace.origin,
            filed_at=workspace.now(),
            summary=plan.summary or counted(len(actions), "action"),
            actions=actions,
            expected=plan.expected,
            notices=notices,
        )
        return _file(writer, spaces, proposal)


def _unrejected(reader: Reader, spaces: Spaces, plan: Plan) -> tuple[dict[int, Action], list[str]]:
    """The actions that no person has rejected before, and a notice of the others."""
    noted, actions = declined.marks_noted(reader, spaces), numbered(plan)
    kept = {number: each for number, each in actions.items() if noted.isdisjoint(declined.marks(each))}
    if actions and not kept:
        raise Conflict("A person has rejected all of this before, so it was not filed. Leave it as it is.")
    dropped = ", ".join(str(number) for number in actions if number not in kept)
    return kept, [f"Left out, since a person rejected them before: actions {dropped}."] * bool(dropped)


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
    _put(writer, spaces, replace(proposal, actions=actions, document=None))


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
