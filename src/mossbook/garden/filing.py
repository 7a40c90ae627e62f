"""What a scheduled run puts to a person: small proposals, the most useful first."""

from collections.abc import Iterator, Sequence

from mossbook.bank import upkeep
from mossbook.bank.drafts import Draft
from mossbook.garden import declined, inbox
from mossbook.garden.forgetting.definitions import is_definition
from mossbook.garden.inbox import Proposal
from mossbook.garden.plan import Action, Plan, cited, is_flag, named
from mossbook.garden.planning import Survey
from mossbook.text.display import counted, one_line
from mossbook.workspace.workspace import Workspace

_PURPOSES = {
    "contradictsIds": "flag a contradiction",
    "surfaceTags": "narrow surface tags",
    "tags": "unify tags",
    "related": "repair links",
    "relatedIds": "link two memories",
}


def split(survey: Survey, plan: Plan) -> list[Plan]:
    """A plan for each action. A contradiction goes with the merge of its other side, so that the person
    settles it once rather than against each duplicate."""
    groups: list[list[Action]] = []
    merges: dict[str, list[Action]] = {}
    for action in plan.actions:
        if is_flag(action) and (merge := merges.pop(cited(action)[0], None)):
            merge.append(action)
            continue
        groups.append([action])
        if action.type == "MERGE":
            merges[action.ids[0]] = groups[-1]
    return [
        Plan(
            index=plan.index,
            summary=_summary(survey, actions),
            actions=actions,
            expected={each: plan.expected[each] for each in named(actions) if each in plan.expected},
        )
        for actions in groups
    ]


def _summary(survey: Survey, actions: Sequence[Action]) -> str:
    first = actions[0]
    subject = survey.revisions[first.ids[0]].memory.summary if first.ids else first.text or ""
    return f"{' and '.join(map(_purpose, actions)).capitalize()}: {one_line(subject, 80)}"


def _purpose(action: Action) -> str:
    if action.type == "UPDATE":
        return next((text for key, text in _PURPOSES.items() if key in action.metadata), "update a memory")
    if action.type == "CREATE":
        return "define a term" if is_definition(action) else "add a memory"
    return f"{'merge' if action.type == 'MERGE' else 'archive'} {counted(len(action.ids), 'memory')}"


def new_documents(workspace: Workspace) -> list[Draft]:
    """Those that the bank lacks, unless they wait already or a person has rejected their file."""
    with workspace.reading() as (reader, spaces):
        paths = {each.document.path for each in inbox.waiting(reader, spaces) if each.document}
        noted = declined.marks_noted(reader, spaces)
    return [
        each
        for each in upkeep.suggestions(workspace)
        if each.path not in paths and inbox.document_marks(each)[1] not in noted
    ]


def worth_filing(
    workspace: Workspace, plans: Sequence[Plan]
) -> Iterator[tuple[Plan | Draft, list[Proposal]]]:
    """Each with the waiting proposals that it is to replace.

    No two proposals name one memory, or accepting one would spoil the other.
    """
    with workspace.reading() as (reader, spaces):
        waiting = [(each, set(named(each.actions.values()))) for each in inbox.waiting(reader, spaces)]
    taken: set[str] = set()
    proposed: list[Plan | Draft] = [*plans, *new_documents(workspace)]
    for each in sorted(proposed, key=lambda each: _urgency(each.actions if isinstance(each, Plan) else [])):
        actions = each.actions if isinstance(each, Plan) else []
        ids = set(named(actions))
        rivals = [proposal for proposal, its_ids in waiting if its_ids & ids]
        if taken.isdisjoint(ids) and all(_outdoes(actions, rival) for rival in rivals):
            taken.update(ids, *(named(rival.actions.values()) for rival in rivals))
            yield each, rivals


def _outdoes(actions: Sequence[Action], rival: Proposal) -> bool:
    """A waiting proposal of our own must not hide a contradiction, or a further duplicate, found since."""
    others = list(rival.actions.values())
    if rival.origin != inbox.GARDEN or _urgency(actions) > _urgency(others):
        return False
    return _urgency(actions) < _urgency(others) or set(named(actions)) > set(named(others))


def _urgency(actions: Sequence[Action]) -> int:
    """What makes answers wrong comes before what makes them long, and that before what is merely untidy."""
    if not actions:  # a document
        return 2
    action = actions[-1]
    if is_flag(action):
        return 0
    if action.type == "MERGE" or is_definition(action) or "surfaceTags" in action.metadata:
        return 1
    return 4 if action.metadata.keys() & {"relatedIds", "dynamics"} else 3
