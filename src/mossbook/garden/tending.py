"""The work done at a session's end or on a schedule: apply what needs no judgement, and file the rest."""

import logging
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from mossbook.core.clock import Progress
from mossbook.core.errors import Conflict, StoreError
from mossbook.core.history import Change
from mossbook.core.plain import Plain, iso
from mossbook.core.records import Record
from mossbook.garden import filing, inbox
from mossbook.garden.applying import apply_plan, was_merged
from mossbook.garden.consolidation import exact_merges
from mossbook.garden.effects import Stage
from mossbook.garden.forgetting import traces
from mossbook.garden.forgetting.definitions import is_answered, is_definition
from mossbook.garden.inbox import GARDEN, Proposal
from mossbook.garden.plan import MOST_ACTIONS, Action, Plan, Routine
from mossbook.garden.planners import PLANNERS, planned
from mossbook.garden.planning import Planning, Scope, Survey
from mossbook.garden.reviewing import tried
from mossbook.garden.routine import described
from mossbook.knowledge.terms import lexicon_of
from mossbook.store.copying import back_up_daily
from mossbook.store.protocol import Reader, Writer
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_FILED_IN_A_WEEK = 10
_BUDGET = 1_000
_KIND = "garden"
_BETWEEN_RUNS = timedelta(days=1)
_AFTER_FAILED_BACKUP = timedelta(hours=1)

_failed_backups: dict[str, datetime] = {}  # by store; a server asks every few seconds


@dataclass(slots=True)
class RunReport(Plain):
    applied: list[str] = field(default_factory=list)  # a sentence for each kind of work that was done
    changes: list[Change] = field(default_factory=list)  # each can be undone
    filed: list[Proposal] = field(default_factory=list)
    held_back: int = 0  # proposals that the weekly limit left for a later run
    waiting: int = 0  # proposals in the inbox afterwards
    erased: int = 0  # traces, which cannot be brought back
    notices: list[str] = field(default_factory=list)


class Tending:
    """One run. `asked` is false when a server began it by itself."""

    def __init__(self, workspace: Workspace, progress: Progress | None = None, *, asked: bool = True) -> None:
        self._workspace, self._asked = workspace, asked
        self._survey = Survey(workspace, Scope(), progress)
        self._report = RunReport()
        self._applied: list[Action] = []
        self._asking: list[Plan] = []
        self.definitions: list[Action] = []  # drawn from the log, and not yet decided on

    def run(self, *, only_forget: bool = False) -> RunReport:
        if self._asked:
            self._notice(*_back_up(self._workspace))
        self._forget()
        if not only_forget:
            self._merge_copies()
            for operation in (each for each in PLANNERS if each != "forgetting"):
                plan = planned(self._survey, operation, _BUDGET)
                self._notice(*plan.notices)
                routine, others = self._divided(plan)
                self._asking += filing.split(self._survey, others)
                self._apply(operation, routine)
        self._report.applied = described(self._applied)
        self._file()
        return self._report

    def _forget(self) -> None:
        routine, others = self._divided(planned(self._survey, "forgetting", MOST_ACTIONS))
        self._apply("forgetting", routine)
        self._report.erased = traces.erase_finished(self._workspace, asked=self._asked)
        if self._report.changes and others.actions:  # the entries that they cite may have been archived
            others = self._divided(planned(self._survey, "forgetting", MOST_ACTIONS))[1]
        self.definitions = list(filter(is_definition, others.actions))
        self._asking += filing.split(self._survey, others)

    def _merge_copies(self) -> None:
        """First and alone, so that a copy need not wait for a person's word on a paraphrase."""
        planning = Planning(self._survey, _BUDGET)
        for action in exact_merges(self._survey):
            planning.offer(action)
        self._apply("consolidation", self._divided(planning.plan(""))[0])

    def _divided(self, plan: Plan) -> tuple[Plan, Plan]:
        """What needs no judgement, and what does. A merge that a person undid is theirs to decide."""
        routine, others = list[Action](), list[Action]()
        archived = {each.id for each in self._survey.memories if each.status == "archived"}
        with self._workspace.reading() as (reader, spaces):
            for action in plan.actions:
                was_undone = action.type == "MERGE" and was_merged(reader, spaces, action)
                if isinstance(action, Routine) and not was_undone:
                    routine.append(action)
                elif action.type != "DELETE" or not archived.issuperset(action.ids):
                    others.append(action)
        return replace(plan, actions=routine), replace(plan, actions=others)

    def _apply(self, operation: str, plan: Plan) -> None:
        """A backlog goes in short transactions."""
        earlier = len(self._report.changes)
        for start in range(0, len(plan.actions), _BUDGET):
            actions = plan.actions[start : start + _BUDGET]
            try:
                done = apply_plan(self._workspace, replace(plan, actions=actions))
            except Conflict:
                self._notice(
                    f"Memories changed while {operation} was planned, so it is left for the next run."
                )
                break
            self._applied += actions
            self._report.changes += filter(None, [done.change])
            self._notice(*done.notices)
        if len(self._report.changes) > earlier:
            self._survey = Survey(self._workspace, Scope(), self._survey.progress)

    def _file(self) -> None:
        workspace, report, now = self._workspace, self._report, self._survey.now
        with workspace.writing() as (writer, spaces):
            _withdraw_obsolete(workspace, writer, spaces)
            recent = [each for each in _moments(writer, spaces, "filed") if now - each < timedelta(weeks=1)]
        replaced: list[Proposal] = []
        for each, rivals in filing.worth_filing(workspace, self._asking):
            if len(recent) + len(report.filed) >= _FILED_IN_A_WEEK:
                report.held_back += 1
                continue
            try:
                filed = (
                    inbox.file_plan(workspace, each, GARDEN)
                    if isinstance(each, Plan)
                    else inbox.file_document(workspace, each, GARDEN)
                )
            except Conflict as error:
                self._notice(str(error))
                continue
            report.filed.append(filed)
            # What is left of an equal plan has the same id, and so has just been overwritten.
            replaced += (rival for rival in rivals if rival.id != filed.id)
        with workspace.writing() as (writer, spaces):
            for proposal in replaced:
                inbox.remove(writer, spaces, proposal, proposal.actions)
            report.waiting = len(inbox.waiting(writer, spaces))
            if report.filed:
                _note_moments(writer, spaces, "filed", recent + [now] * len(report.filed))

    def _notice(self, *notices: str) -> None:
        self._report.notices = list(dict.fromkeys([*self._report.notices, *notices]))


def tend_if_due(workspace: Workspace) -> RunReport | None:
    """Once a day among all the processes that share a store, from the day after the first asks.

    In between, the end of a session sets off forgetting alone.
    """
    for notice in _back_up(workspace):
        logging.getLogger("mossbook").warning(notice)
    is_due = _claim_the_day(workspace)
    if not is_due and not traces.is_queued(workspace):
        return None
    return Tending(workspace, asked=False).run(only_forget=not is_due)


def _back_up(workspace: Workspace) -> list[str]:
    """Before anything is tidied. Returns why it failed, which does not stop the other work."""
    settings, now = workspace.settings, workspace.now()
    if (
        workspace.grant
        or abs(now - _failed_backups.get(settings.store, now - _BETWEEN_RUNS)) < _AFTER_FAILED_BACKUP
    ):
        return []
    try:
        back_up_daily(settings.store, now.date(), settings.backups)
    except StoreError as error:
        _failed_backups[settings.store] = now
        return [str(error)]
    return []


def _claim_the_day(workspace: Workspace) -> bool:
    with workspace.reading() as (reader, spaces):
        last = _moments(reader, spaces, "ran")
    if not spaces.own or (last and workspace.now() - last[0] < _BETWEEN_RUNS):
        return False
    with workspace.writing() as (writer, spaces):
        if _moments(writer, spaces, "ran") != last:  # another process came first
            return False
        _note_moments(writer, spaces, "ran", [workspace.now()])
    return bool(last)


def _withdraw_obsolete(workspace: Workspace, writer: Writer, spaces: Spaces) -> None:
    """What can no longer be applied is planned afresh if it still makes sense."""
    stage = Stage(writer, spaces, workspace.now(), workspace.origin)
    lexicon = lexicon_of(workspace, writer, spaces)
    for proposal in inbox.waiting(writer, spaces):
        actions = proposal.actions.items() if proposal.origin == GARDEN else ()
        if obsolete := [
            number
            for number, action in actions
            if is_answered(lexicon, action) or tried(stage, number, action, proposal.expected).problem
        ]:
            inbox.remove(writer, spaces, proposal, obsolete)


def _moments(reader: Reader, spaces: Spaces, key: str) -> list[datetime]:
    record = reader.record(spaces.own, _KIND, key)
    return list(map(datetime.fromisoformat, record.value)) if record else []


def _note_moments(writer: Writer, spaces: Spaces, key: str, moments: list[datetime]) -> None:
    space_id, value = spaces.ensure(writer).id, list(map(iso, moments))
    writer.put_record(Record(space_id=space_id, kind=_KIND, key=key, value=value, updated_at=moments[-1]))
