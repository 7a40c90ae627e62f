"""The work done at a session's end or on a schedule: what is applied, and what is put to a person."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from mossbook.bank import checks
from mossbook.bank.drafts import Draft
from mossbook.core.clock import Progress
from mossbook.core.errors import Conflict, StoreError
from mossbook.core.history import Change
from mossbook.core.memory import FORGOTTEN
from mossbook.core.plain import Plain, iso
from mossbook.core.records import Record, RecordKind
from mossbook.garden.conflicts import look_for_changes
from mossbook.garden.inbox import proposals
from mossbook.garden.inbox.proposals import GARDEN, Proposal
from mossbook.garden.inbox.review import tried
from mossbook.garden.planners import forget
from mossbook.garden.planners.catalogue import PLANNERS, planned
from mossbook.garden.planners.consolidation import exact_merges
from mossbook.garden.planners.distil import is_answered, is_definition
from mossbook.garden.plans import declined
from mossbook.garden.plans.apply import apply_plan, was_merged
from mossbook.garden.plans.model import MOST_ACTIONS, Action, Plan, Routine, cited, is_flag, named, purposes
from mossbook.garden.plans.validate import Stage
from mossbook.garden.survey import Planning, Scope, Survey
from mossbook.knowledge.terms import lexicon_of
from mossbook.store.backups import back_up_daily
from mossbook.store.protocol import Reader, Writer
from mossbook.text.display import counted, one_line
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_FILED_IN_A_WEEK = 10
_BUDGET = 1_000
_BETWEEN_RUNS = timedelta(days=1)
_AFTER_FAILED_BACKUP = timedelta(hours=1)

_failed_backups: dict[str, datetime] = {}  # by store; a server asks every few seconds


def _split(survey: Survey, plan: Plan) -> list[Plan]:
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
    return f"{purposes(actions)}: {one_line(subject, 80)}"


def new_documents(workspace: Workspace) -> list[Draft]:
    """Those that the bank lacks, unless they wait already or a person has rejected their file."""
    with workspace.reading() as (reader, spaces):
        paths = {each.document.path for each in proposals.waiting(reader, spaces) if each.document}
        noted = declined.marks_noted(reader, spaces)
    return [
        each
        for each in checks.suggestions(workspace)
        if each.path not in paths and proposals.document_marks(each)[1] not in noted
    ]


def _worth_filing(
    workspace: Workspace, plans: Sequence[Plan]
) -> Iterator[tuple[Plan | Draft, list[Proposal]]]:
    """Each with the waiting proposals that it is to replace.

    No two proposals name one memory, or accepting one would spoil the other.
    """
    with workspace.reading() as (reader, spaces):
        waiting = [(each, set(named(each.actions.values()))) for each in proposals.waiting(reader, spaces)]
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
    if rival.origin != proposals.GARDEN or _urgency(actions) > _urgency(others):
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


def _described(actions: Iterable[Action]) -> list[str]:
    """A sentence for each kind of work."""
    counts = Counter[tuple[str, str]]()
    for action in actions:
        counts[_wording(action)] += len(action.ids) - 1 if action.type == "MERGE" else 1
    return [sentence.format(counted(count, noun)) for (sentence, noun), count in counts.items()]


def _wording(action: Action) -> tuple[str, str]:
    if action.type == "MERGE":
        return "Merged away {}. The earlier ids still resolve.", "exact duplicate"
    if "dynamics" in action.metadata:
        return "Recomputed the priority of {}, which changes no text.", "memory"
    if FORGOTTEN in action.metadata:
        return "Archived {} of the log: unused, or from a closed chapter.", "entry"
    if action.metadata.get("type") == "skill":
        return "Added {} from flagged traces.", "unverified skill"
    verb = "Added" if action.type == "CREATE" else "Updated"
    return f"{verb} {{}} of the log's decisions, patterns or chapters.", "summary"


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
            look_for_changes(self._workspace, thorough=True)
            for operation in (each for each in PLANNERS if each != "forgetting"):
                plan = planned(self._survey, operation, _BUDGET)
                self._notice(*plan.notices)
                routine, others = self._divided(plan)
                self._asking += _split(self._survey, others)
                self._apply(operation, routine)
        self._report.applied = _described(self._applied)
        self._file()
        return self._report

    def _forget(self) -> None:
        routine, others = self._divided(planned(self._survey, "forgetting", MOST_ACTIONS))
        self._apply("forgetting", routine)
        self._report.erased = forget.erase_finished(self._workspace, asked=self._asked)
        if self._report.changes and others.actions:  # the entries that they cite may have been archived
            others = self._divided(planned(self._survey, "forgetting", MOST_ACTIONS))[1]
        self.definitions = list(filter(is_definition, others.actions))
        self._asking += _split(self._survey, others)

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
        for each, rivals in _worth_filing(workspace, self._asking):
            if len(recent) + len(report.filed) >= _FILED_IN_A_WEEK:
                report.held_back += 1
                continue
            try:
                filed = (
                    proposals.file_plan(workspace, each, GARDEN, replacing=rivals)
                    if isinstance(each, Plan)
                    else proposals.file_document(workspace, each, GARDEN)
                )
            except Conflict as error:
                self._notice(str(error))
                continue
            report.filed.append(filed)
            # What is left of an equal plan has the same id, and so has just been overwritten.
            replaced += (rival for rival in rivals if rival.id != filed.id)
        with workspace.writing() as (writer, spaces):
            for proposal in replaced:
                proposals.remove(writer, spaces, proposal, proposal.actions)
            report.waiting = len(proposals.waiting(writer, spaces))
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
    if not is_due and not forget.is_queued(workspace):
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
    for proposal in proposals.waiting(writer, spaces):
        actions = proposal.actions.items() if proposal.origin == GARDEN else ()
        if obsolete := [
            number
            for number, action in actions
            if is_answered(lexicon, action) or tried(stage, number, action, proposal.expected).problem
        ]:
            proposals.remove(writer, spaces, proposal, obsolete)


def _moments(reader: Reader, spaces: Spaces, key: str) -> list[datetime]:
    record = reader.record(spaces.own, RecordKind.GARDEN, key)
    return list(map(datetime.fromisoformat, record.value)) if record else []


def _note_moments(writer: Writer, spaces: Spaces, key: str, moments: list[datetime]) -> None:
    space_id, value = spaces.ensure(writer).id, list(map(iso, moments))
    writer.put_record(
        Record(space_id=space_id, kind=RecordKind.GARDEN, key=key, value=value, updated_at=moments[-1])
    )
