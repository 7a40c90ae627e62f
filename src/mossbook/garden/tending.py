"""The work done at a session's end or on a schedule: apply what needs no judgement, and file the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from mossbook.bank import upkeep
from mossbook.bank.drafts import Draft
from mossbook.core.clock import Progress
from mossbook.core.errors import Conflict
from mossbook.core.history import Change
from mossbook.core.plain import Plain, iso
from mossbook.core.records import Record
from mossbook.garden import inbox
from mossbook.garden.applying import apply_plan, was_merged
from mossbook.garden.consolidation import exact_merges
from mossbook.garden.effects import Stage
from mossbook.garden.forgetting import traces
from mossbook.garden.forgetting.definitions import is_definition, withdraw_answered
from mossbook.garden.inbox import GARDEN, Proposal
from mossbook.garden.plan import MOST_ACTIONS, Action, Plan, summary_of
from mossbook.garden.planners import PLANNERS, planned
from mossbook.garden.planning import Planning, Scope, Survey
from mossbook.garden.reviewing import tried
from mossbook.text.display import counted
from mossbook.workspace.workspace import Workspace

FILED_IN_A_WEEK = 10

_BUDGET = 1_000
_KIND = "garden"
_BETWEEN_RUNS = timedelta(days=1)
_PURPOSES = {
    "contradictsIds": "flag a contradiction",
    "surfaceTags": "narrow surface tags",
    "tags": "unify tags",
    "related": "repair links",
    "relatedIds": "link two memories",
}


@dataclass(slots=True)
class Tended(Plain):
    applied: list[str] = field(default_factory=list)  # the summary of each plan that was applied
    changes: list[Change] = field(default_factory=list)  # each can be undone
    filed: list[Proposal] = field(default_factory=list)
    held_back: int = 0  # proposals that the weekly limit left for a later run
    waiting: int = 0  # proposals in the inbox afterwards
    erased: int = 0  # traces, which cannot be brought back
    definitions: list[Action] = field(default_factory=list)  # drawn from the log, and not yet decided on
    notices: list[str] = field(default_factory=list)


def tend(workspace: Workspace, progress: Progress | None = None, *, asked: bool = True) -> Tended:
    tended = Tended()
    survey, asking = _forget(Survey(workspace, Scope(), progress), tended, asked=asked)
    survey = _merge_copies(survey, tended)
    for operation in (each for each in PLANNERS if each != "forgetting"):
        plan = planned(survey, operation, _BUDGET)
        tended.notices += [each for each in plan.notices if each not in tended.notices]
        sure, unsure = _divided(survey, plan)
        if _apply(workspace, operation, replace(plan, actions=sure), tended):
            survey = Survey(workspace, Scope(), progress)
        asking += (_alone(plan, operation, action) for action in unsure)
    _file(survey, asking, tended)
    return tended


def tend_if_due(workspace: Workspace) -> Tended | None:
    """Once a day among all the processes that share a store, from the day after the first asks.

    In between, the end of a session sets off forgetting alone.
    """
    last = _moments(workspace, "ran")
    if last and workspace.now() - last[0] < _BETWEEN_RUNS:
        return _forget_if_queued(workspace)
    with workspace.writing() as (writer, spaces):
        record = writer.record(spaces.own, _KIND, "ran")
        if not spaces.own or (record and record.value != list(map(iso, last))):
            return None
        writer.put_record(_record(workspace, spaces.ensure(writer).id, "ran", [workspace.now()]))
    return tend(workspace, asked=False) if last else _forget_if_queued(workspace)


def _forget_if_queued(workspace: Workspace) -> Tended | None:
    if not traces.is_queued(workspace):
        return None
    tended = Tended()
    survey, asking = _forget(Survey(workspace, Scope()), tended, asked=False)
    _file(survey, asking, tended)
    return tended


def _forget(survey: Survey, tended: Tended, *, asked: bool) -> tuple[Survey, list[Plan]]:
    """The survey afterwards, and what to ask a person. A backlog is archived in short transactions."""
    workspace, plan = survey.workspace, planned(survey, "forgetting", MOST_ACTIONS)
    sure, unsure = _divided(survey, plan)
    for start in range(0, len(sure), _BUDGET):
        if not _apply(workspace, "forgetting", replace(plan, actions=sure[start : start + _BUDGET]), tended):
            break
    tended.erased = traces.erase_finished(workspace, asked=asked)
    if tended.changes:
        survey = Survey(workspace, Scope(), survey.progress)
    if tended.changes and unsure:  # the entries that they cite may have been archived
        plan = planned(survey, "forgetting", MOST_ACTIONS)
        unsure = _divided(survey, plan)[1]
    withdraw_answered(workspace)
    _drop_outdated(workspace)
    tended.definitions = list(filter(is_definition, unsure))
    return survey, [_alone(plan, "forgetting", action) for action in unsure]


def _merge_copies(survey: Survey, tended: Tended) -> Survey:
    """First and alone, so that a copy need not wait for a person's word on a paraphrase."""
    planning = Planning(survey, _BUDGET)
    for action in exact_merges(survey):
        planning.offer(action)
    plan = planning.plan("")
    changed = _apply(
        survey.workspace, "consolidation", replace(plan, actions=_divided(survey, plan)[0]), tended
    )
    return Survey(survey.workspace, Scope(), survey.progress) if changed else survey


def _divided(survey: Survey, plan: Plan) -> tuple[list[Action], list[Action]]:
    """What needs no judgement, and what does. A merge that a person undid is theirs to decide."""
    sure, unsure = list[Action](), list[Action]()
    with survey.workspace.reading() as (reader, spaces):
        for action in plan.actions:
            is_sure = action.automatic and not (action.type == "MERGE" and was_merged(reader, spaces, action))
            (sure if is_sure else unsure).append(action)
    archived = {each.id for each in survey.memories if each.status == "archived"}
    return sure, [each for each in unsure if each.type != "DELETE" or not archived.issuperset(each.retired)]


def _apply(workspace: Workspace, operation: str, plan: Plan, tended: Tended) -> bool:
    """Whether any memory changed."""
    if not plan.actions:
        return False
    try:
        outcome = apply_plan(workspace, plan)
    except Conflict:
        tended.notices.append(
            f"Memories changed while {operation} was planned, so it is left for the next run."
        )
        return False
    tended.applied.append(summary_of(operation.capitalize(), plan.actions))
    tended.changes += filter(None, [outcome.change])
    tended.notices += outcome.notices
    return outcome.change is not None


def _alone(plan: Plan, operation: str, action: Action) -> Plan:
    expected = {each: plan.expected[each] for each in action.ids if each in plan.expected}
    summary = f"{operation.capitalize()}: {_purpose(action)}."
    return Plan(index=plan.index, summary=summary, actions=[action], expected=expected)


def _purpose(action: Action) -> str:
    if action.type == "UPDATE":
        return next((text for key, text in _PURPOSES.items() if key in action.metadata), "update a memory")
    if action.type == "CREATE":
        return "define a term" if is_definition(action) else "add a memory"
    return f"{action.type.lower()} {counted(len(action.changed), 'memory')}"


def _drop_outdated(workspace: Workspace) -> None:
    """Our own proposals that can no longer be applied. They are planned afresh if they still make sense."""
    with workspace.writing() as (writer, spaces):
        stage = Stage(writer, spaces, workspace.now(), workspace.origin)
        for each in inbox.waiting(writer, spaces):
            actions = each.actions.items() if each.origin == GARDEN else ()
            if stale := [
                number for number, action in actions if tried(stage, number, action, each.expected).problem
            ]:
                inbox.put(writer, spaces, inbox.without(each, stale))


def _file(survey: Survey, plans: list[Plan], tended: Tended) -> None:
    workspace = survey.workspace
    recent = [each for each in _moments(workspace, "filed") if survey.now - each < timedelta(weeks=1)]
    for each in _not_waiting(survey, plans):
        if len(recent) + len(tended.filed) >= FILED_IN_A_WEEK:
            tended.held_back += 1
            continue
        try:
            tended.filed.append(
                inbox.file_plan(workspace, each, GARDEN)
                if isinstance(each, Plan)
                else inbox.file_document(workspace, each, GARDEN)
            )
        except Conflict as error:
            tended.notices += {str(error)}.difference(tended.notices)
    with workspace.writing() as (writer, spaces):
        tended.waiting = len(inbox.waiting(writer, spaces))
        if tended.filed:
            moments = recent + [survey.now] * len(tended.filed)
            writer.put_record(_record(workspace, spaces.ensure(writer).id, "filed", moments))


def _not_waiting(survey: Survey, plans: list[Plan]) -> Iterator[Plan | Draft]:
    """The most useful first. No two proposals name one memory, or accepting one would spoil the other."""
    with survey.workspace.reading() as (reader, spaces):
        waiting = inbox.waiting(reader, spaces)
    taken = {memory_id for each in waiting for memory_id in each.ids}
    paths = {each.document.path for each in waiting if each.document}
    drafts = [
        each
        for each in upkeep.suggestions(survey.workspace)
        if each.path not in paths and inbox.document_marks(each)[1] not in survey.declined
    ]
    proposed: list[Plan | Draft] = [*plans, *drafts]
    for each in sorted(proposed, key=_usefulness):
        ids = each.actions[0].ids if isinstance(each, Plan) else []
        if taken.isdisjoint(ids):
            taken.update(ids)
            yield each


def _usefulness(proposed: Plan | Draft) -> int:
    """What makes answers wrong comes before what makes them long, and that before what is merely untidy."""
    if isinstance(proposed, Draft):
        return 2
    (action,) = proposed.actions
    if "contradictsIds" in action.metadata:
        return 0
    if action.type == "MERGE" or is_definition(action) or "surfaceTags" in action.metadata:
        return 1
    return 4 if action.metadata.keys() & {"relatedIds", "dynamics"} else 3


def _moments(workspace: Workspace, key: str) -> list[datetime]:
    with workspace.reading() as (reader, spaces):
        record = reader.record(spaces.own, _KIND, key)
    return list(map(datetime.fromisoformat, record.value)) if record else []


def _record(workspace: Workspace, space_id: str, key: str, moments: list[datetime]) -> Record:
    return Record(
        space_id=space_id, kind=_KIND, key=key, value=list(map(iso, moments)), updated_at=workspace.now()
    )
