"""A person's part: seeing what a proposal would do, and accepting or rejecting it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mossbook.bank import drafts
from mossbook.core.errors import Conflict, InvalidInput, NotFound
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
from mossbook.store.protocol import Writer
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_REJECTED = "A person has rejected this since it was filed."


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
        actions = {each: proposal.actions[each] for each in numbers}
        rejected = declined.among(reader, spaces, actions)
        return [
            Preview(number=number, action=each, problem=_REJECTED)
            if number in rejected
            else tried(stage, number, each, proposal.expected)
            for number, each in actions.items()
        ]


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
        actions = chosen(proposal.actions, numbers)  # a document has none, so any number is refused
        if proposal.document:
            written = _write(workspace, writer, spaces, proposal, proposal.document)
        else:
            if rejected := declined.among(writer, spaces, actions):
                raise Conflict(f"Action {min(rejected)}: {_REJECTED} Dismiss it, or accept the others.")
            origin = "person" if proposal.origin == "person" else "agent"
            applying = Applying(workspace, writer, spaces, origin)
            applied = applying.carry_out(actions, proposal.expected, deletions)
            # What one part of a plan does was foreseen by the others.
            versions = {key: each.memory.version for key, each in applying.edit.written.items()}
            proposals.remove(
                writer, spaces, replace(proposal, expected=proposal.expected | versions), applied
            )
            applying.purge()
    if not proposal.document:
        return applying.finish()
    if not written:
        raise Redrafted(
            f"{proposal.document.path} has changed since this was drafted, so nothing was written. "
            "The proposal now shows what it would add to the file as it is. Look at it, and accept it again."
        )
    return ApplyReport(document=written)


class Redrafted(Conflict):
    """The document still waits, with a new diff."""


def _write(
    workspace: Workspace, writer: Writer, spaces: Spaces, proposal: proposals.Proposal, draft: drafts.Draft
) -> str | None:
    """The file, unless it has changed since the diff that the person saw."""
    file = None
    if drafts.redrafted(workspace, draft) is draft:
        file = str(drafts.write(workspace, draft))
        proposals.remove(writer, spaces, proposal, ())
    proposals.redraft(workspace, writer, spaces, draft.path)
    return file


def settle(
    workspace: Workspace,
    one: object,
    other: object,
    keep: object,
    reason: object = None,
    *,
    seen: Sequence[str] = (),
) -> Change:
    """End a conflict, and take from the inbox what that has overtaken, such as a merge into the loser."""
    change = conflicts.settle(workspace, one, other, keep, reason, seen=seen)
    _withdraw_overtaken(workspace, set(change.memory_ids))
    return change


def replace_memory(workspace: Workspace, old: object, new: object, reason: object) -> list[str]:
    """As `settle`, for two that need not be in dispute. Returns the ids that this archived."""
    archived = conflicts.replace_memory(workspace, old, new, reason)
    if archived:
        _withdraw_overtaken(workspace, set(archived))
    return archived


def _withdraw_overtaken(workspace: Workspace, settled: set[str]) -> None:
    with workspace.writing() as (writer, spaces):
        stage = Stage(writer, spaces, workspace.now(), workspace.origin)
        for proposal in proposals.about(writer, spaces, settled):
            if overtaken := [
                number
                for number, each in proposal.actions.items()
                if settled.intersection(named([each]))
                and tried(stage, number, each, proposal.expected).problem
            ]:
                proposals.remove(writer, spaces, proposal, overtaken)


def settle_flag(workspace: Workspace, given: object, number: int, keep: str) -> Change:
    """Accept an action that flags a contradiction, and settle that at once."""
    action = chosen(proposals.proposal_named(workspace, given).actions, [number])[number]
    pair = named([action])
    if not is_flag(action) or keep not in (*pair, conflicts.BOTH):
        raise InvalidInput(f"Action {number} flags no contradiction in which that could be kept. Look again.")
    accept(workspace, given, [number])
    return settle(workspace, pair[0], pair[1], keep)


def reject(workspace: Workspace, given: object, numbers: object = None) -> None:
    with workspace.writing() as (writer, spaces):
        proposal = proposals.find_proposal(writer, spaces, given)
        rejected = chosen(proposal.actions, numbers)
        marks = {each for action in rejected.values() for each in declined.marks(action)}
        marks.update(proposals.document_marks(proposal.document) if proposal.document else ())
        declined.note(writer, spaces, marks, workspace.now())
        proposals.remove(writer, spaces, proposal, rejected)
        proposals.withdraw_copies(writer, spaces, rejected.values())


def dismiss(workspace: Workspace, given: object, numbers: Iterable[int] | None) -> None:
    """Unlike what is rejected, it may be proposed again."""
    with workspace.writing() as (writer, spaces):
        proposal = proposals.find_proposal(writer, spaces, given)
        proposals.remove(writer, spaces, proposal, chosen(proposal.actions, numbers))
