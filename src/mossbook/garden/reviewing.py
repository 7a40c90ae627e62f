"""A person's part: seeing what a proposal would do, and accepting or rejecting it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mossbook.bank import drafts
from mossbook.core.errors import InvalidInput, NotFound
from mossbook.core.memory import Memory
from mossbook.core.plain import Plain
from mossbook.garden import decisions, inbox
from mossbook.garden.applying import Applying, Outcome, chosen
from mossbook.garden.effects import Stage, Step, effect_of
from mossbook.garden.inbox import Proposal
from mossbook.garden.parsing import parse_plan
from mossbook.garden.plan import Action
from mossbook.garden.validating import numbered, staleness, validate
from mossbook.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview(Plain):
    """One action, tried on the store as it is now."""

    number: int
    action: Action
    steps: list[Step] = field(default_factory=list)
    cited: list[Memory] = field(default_factory=list)  # what it refers to and leaves as it is
    problem: str | None = None  # why it can no longer be applied; it then has no steps


def preview(workspace: Workspace, given: object) -> list[Preview]:
    """Of a proposal or its id, or of a plan, which must be valid."""
    with workspace.reading() as (reader, spaces):
        stage = Stage(reader, spaces, workspace.now(), workspace.origin)
        if isinstance(given, Proposal) or (isinstance(given, str) and given.replace("_", "").isalnum()):
            proposal = inbox.find_proposal(reader, spaces, _id(given))
            actions, expected = proposal.actions, proposal.expected
        else:
            plan = validate(stage, parse_plan(given))
            actions, expected = numbered(plan), plan.expected
        return [tried(stage, number, action, expected) for number, action in actions.items()]


def tried(stage: Stage, number: int, action: Action, expected: Mapping[str, int]) -> Preview:
    if stale := staleness(stage, action, expected):
        return Preview(number=number, action=action, problem=stale)
    try:
        steps = effect_of(stage, action).steps
        return Preview(number=number, action=action, steps=steps, cited=list(map(stage.memory, action.cited)))
    except (InvalidInput, NotFound) as error:
        return Preview(number=number, action=action, problem=str(error))


def accept(
    workspace: Workspace, given: object, numbers: object = None, deletions: object = "archive"
) -> Outcome:
    """The other actions go on waiting."""
    with workspace.writing() as (writer, spaces):
        proposal = inbox.find_proposal(writer, spaces, _id(given))
        if proposal.document:
            chosen({}, numbers)
            file = drafts.write(workspace, proposal.document)
            inbox.put(writer, spaces, inbox.without(proposal, ()))
            return Outcome(document=str(file))
        applying = Applying(workspace, writer, spaces, "person" if proposal.origin == "person" else "agent")
        applied = applying.carry_out(chosen(proposal.actions, numbers), proposal.expected, deletions)
        # What one part of a plan does was foreseen by the others.
        written = {memory_id: each.memory.version for memory_id, each in applying.edit.written.items()}
        inbox.put(
            writer, spaces, replace(inbox.without(proposal, applied), expected=proposal.expected | written)
        )
        applying.purge()
    return applying.finish()


def reject(workspace: Workspace, given: object, numbers: object = None, *, for_good: bool = True) -> None:
    with workspace.writing() as (writer, spaces):
        proposal = inbox.find_proposal(writer, spaces, _id(given))
        rejected = chosen(proposal.actions, numbers)
        marks = {each for action in rejected.values() for each in decisions.marks(action)}
        marks.update(inbox.document_marks(proposal.document) if proposal.document else ())
        decisions.note(writer, spaces, marks if for_good else (), workspace.now())
        inbox.put(writer, spaces, inbox.without(proposal, rejected))


def _id(given: object) -> object:
    return given.id if isinstance(given, Proposal) else given
