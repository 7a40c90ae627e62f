"""A person's part: seeing what a proposal would do, and accepting or rejecting it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from mossbook.bank import drafts
from mossbook.core.errors import InvalidInput, NotFound
from mossbook.core.history import Change
from mossbook.core.memory import Memory
from mossbook.garden import conflicts
from mossbook.garden.inbox import proposals
from mossbook.garden.plans import declined
from mossbook.garden.plans.apply import Applying, ApplyReport, chosen
from mossbook.garden.plans.model import Action, Plan, cited, is_flag, named
from mossbook.garden.plans.validate import (
    Stage,
    Step,
    check_space,
    effect_of,
    effects_of,
    numbered,
    staleness,
)
from mossbook.journal.fields import new_memory
from mossbook.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    """One action, tried on the store as it is now."""

    number: int
    action: Action
    steps: list[Step] = field(default_factory=list)
    cited: list[Memory] = field(default_factory=list)  # what it refers to and leaves as it is
    problem: str | None = None  # why it can no longer be applied; it then has no steps

    @property
    def conflict(self) -> conflicts.OpenConflict | None:
        """The one that it would open, if that is all that it does."""
        if self.problem or not is_flag(self.action):
            return None
        return conflicts.between(self.steps[0].after, self.cited[0])


def preview_plan(workspace: Workspace, plan: Plan, numbers: object = None) -> list[Preview]:
    """Refuses what `apply` would."""
    with workspace.reading() as (reader, spaces):
        check_space(spaces, plan.index)
        stage = Stage(reader, spaces, workspace.now(), workspace.origin)
        effects = effects_of(stage, chosen(numbered(plan), numbers), plan.expected)
        return [_preview(stage, number, each.action, each.steps) for number, each in effects.items()]


def preview_proposal(workspace: Workspace, given: object, numbers: object = None) -> list[Preview]:
    proposal = proposals.proposal_named(workspace, given)
    return previews(workspace, proposal, chosen(proposal.actions, numbers))


def previews(workspace: Workspace, proposal: proposals.Proposal, numbers: Iterable[int]) -> list[Preview]:
    """Of a proposal that is at hand, in the order of `numbers`."""
    with workspace.reading() as (reader, spaces):
        stage = Stage(reader, spaces, workspace.now(), workspace.origin)
        return [tried(stage, each, proposal.actions[each], proposal.expected) for each in numbers]


def tried(stage: Stage, number: int, action: Action, expected: Mapping[str, int]) -> Preview:
    if stale := staleness(stage, action, expected):
        return Preview(number=number, action=action, problem=stale)
    try:
        return _preview(stage, number, action, effect_of(stage, action).steps)
    except (InvalidInput, NotFound) as error:
        return Preview(number=number, action=action, problem=str(error))


def _preview(stage: Stage, number: int, action: Action, steps: list[Step]) -> Preview:
    return Preview(number=number, action=action, steps=steps, cited=list(map(stage.memory, cited(action))))


def fields_given(memory: Memory) -> list[str]:
    """Those in which a memory that a plan creates differs from its bare text."""
    bare = new_memory(
        memory.id, {"content": memory.content, "space": memory.space}, memory.origin, memory.updated_at
    )
    return Step(replace(bare, category=memory.category), memory).fields


def accept(
    workspace: Workspace, given: object, numbers: object = None, deletions: object = "archive"
) -> ApplyReport:
    """The other actions go on waiting."""
    with workspace.writing() as (writer, spaces):
        proposal = proposals.find_proposal(writer, spaces, given)
        if proposal.document:
            chosen({}, numbers)  # refuses any number, since a document has no actions
            file = drafts.write(workspace, proposal.document)
            proposals.remove(writer, spaces, proposal, ())
            return ApplyReport(document=str(file))
        applying = Applying(workspace, writer, spaces, "person" if proposal.origin == "person" else "agent")
        applied = applying.carry_out(chosen(proposal.actions, numbers), proposal.expected, deletions)
        # What one part of a plan does was foreseen by the others.
        written = {memory_id: each.memory.version for memory_id, each in applying.edit.written.items()}
        proposals.remove(writer, spaces, replace(proposal, expected=proposal.expected | written), applied)
        applying.purge()
    return applying.finish()


def settle_flag(workspace: Workspace, given: object, number: int, keep: str) -> Change:
    """Accept an action that flags a contradiction, and settle that at once."""
    action = chosen(proposals.proposal_named(workspace, given).actions, [number])[number]
    pair = named([action])
    if not is_flag(action) or keep not in (*pair, conflicts.BOTH):
        raise InvalidInput(f"Action {number} flags no contradiction in which that could be kept. Look again.")
    accept(workspace, given, [number])
    return conflicts.settle(workspace, pair[0], pair[1], keep)


def reject(workspace: Workspace, given: object, numbers: object = None) -> None:
    with workspace.writing() as (writer, spaces):
        proposal = proposals.find_proposal(writer, spaces, given)
        rejected = chosen(proposal.actions, numbers)
        marks = {each for action in rejected.values() for each in declined.marks(action)}
        marks.update(proposals.document_marks(proposal.document) if proposal.document else ())
        declined.note(writer, spaces, marks, workspace.now())
        proposals.remove(writer, spaces, proposal, rejected)


def dismiss(workspace: Workspace, given: object, numbers: Iterable[int] | None) -> None:
    """For actions that are out of date. Unlike rejected ones, they may be planned afresh."""
    with workspace.writing() as (writer, spaces):
        proposal = proposals.find_proposal(writer, spaces, given)
        proposals.remove(writer, spaces, proposal, chosen(proposal.actions, numbers))
