"""The one `apply`: all or nothing, as one change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mossbook.core.errors import InvalidInput
from mossbook.core.history import Change
from mossbook.core.memory import Memory
from mossbook.core.plain import Plain
from mossbook.core.records import Lesson, Record, RecordKind
from mossbook.garden.plans import declined
from mossbook.garden.plans.model import MOST_ACTIONS, Action
from mossbook.garden.plans.parse import parse_plan
from mossbook.garden.plans.validate import (
    COUNTS,
    Effect,
    Numbered,
    Stage,
    Step,
    check_space,
    effects_of,
    numbered,
)
from mossbook.journal.edit import Edit, begin
from mossbook.journal.purge import Copy, copies_of, erase, kept_notices
from mossbook.journal.write import MemoryBatch, NewMemory, embed_written, stale_notices
from mossbook.recall.code import note_written
from mossbook.recall.index import index_entry
from mossbook.store.protocol import Reader, Writer
from mossbook.text import values
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

DELETIONS = ("skip", "archive", "purge")

_LATEST = ("last_relevant_date", "last_accessed_at")


@dataclass(frozen=True, slots=True, kw_only=True)
class ApplyReport(Plain):
    """What applying or accepting did. Actions are named by their numbers."""

    change: Change | None = None  # None when no memory changed, so there is nothing to undo
    applied: list[int] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)  # deletions that nobody approved
    purged: list[str] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)  # others that hold what was purged, and were kept
    document: str | None = None  # the file that was written
    notices: list[str] = field(default_factory=list)


def chosen(actions: Numbered, numbers: object) -> dict[int, Action]:
    """The actions with these numbers, or all of them for None."""
    if numbers is None:
        return dict(actions)
    listed = values.items(iter(numbers) if isinstance(numbers, range) else numbers, "actions", MOST_ACTIONS)
    if not listed:
        raise InvalidInput("No action was chosen. Give at least one number, or None for all of them.")
    wanted = sorted({values.whole(each, "An action's number", 1, MOST_ACTIONS) for each in listed})
    if missing := [each for each in wanted if each not in actions]:
        valid = ", ".join(map(str, list(actions)[:30])) or "none"
        raise InvalidInput(f"There is no action {missing[0]} to decide on. Actions: {valid}.")
    return {number: actions[number] for number in wanted}


def apply_plan(
    workspace: Workspace,
    given: object,
    *,
    actions: object = None,
    deletions: object = "skip",
    always_journal: bool = False,
) -> ApplyReport:
    plan = parse_plan(given)
    with workspace.writing() as (writer, spaces):
        applying = Applying(workspace, writer, spaces, workspace.origin)
        check_space(spaces, plan.index)
        if always_journal:
            applying.edit.mention(spaces.ensure(writer).id)
        applying.carry_out(chosen(numbered(plan), actions), plan.expected, deletions)
        applying.purge()
    return applying.finish()


class Applying:
    """`carry_out` and then `purge` share one transaction, and `finish` follows it."""

    def __init__(self, workspace: Workspace, writer: Writer, spaces: Spaces, origin: str) -> None:
        self._workspace = workspace
        self._stage = Stage(writer, spaces, workspace.now(), origin)
        self.edit = begin(workspace, writer, spaces, "apply")
        self._report = ApplyReport()

    def carry_out(self, actions: Numbered, expected: Mapping[str, int], deletions: object) -> list[int]:
        """Returns the numbers of the actions that were not skipped."""
        how = values.choice(deletions, "way to delete", DELETIONS)
        if how == "purge":
            self._workspace.require("admin")
        effects = effects_of(self._stage, actions, expected)
        deleting = {number: each.action for number, each in effects.items() if each.action.type == "DELETE"}
        staged = [each for number, each in effects.items() if number not in deleting or how == "archive"]
        _commit(self.edit, staged)
        steps = [step for each in staged for step in each.steps]
        skipped = list(deleting) if how == "skip" else []
        self._report = ApplyReport(
            change=self.edit.change,
            applied=[number for number in actions if number not in deleting or how != "skip"],
            skipped=skipped,
            notices=[
                each for step in steps if step.before for each in stale_notices(step.before, step.after)
            ],
            purged=[each for action in deleting.values() for each in action.ids if how == "purge"],
        )
        return self._report.applied

    def purge(self) -> None:
        """A change of its own, so that the rest of the plan can still be undone."""
        if self._report.purged:
            purging = begin(self._workspace, self.edit.writer, self.edit.spaces, "purge")
            copies = copies_of(purging.writer, purging.spaces, self._report.purged)
            self._report = replace(self._report, copies=copies)
            erase(purging, self._report.purged)
            purging.commit()

    def finish(self) -> ApplyReport:
        note_written(self._workspace, self.edit.written.values())
        notices = (
            self._report.notices
            + embed_written(self._workspace, self.edit)
            + kept_notices(self._report.copies)
        )
        if self._report.purged and not self._workspace.store.scrub():
            notices.append(
                "The purged text is still in the store's files. "
                "Close other programs, then run `mossbook doctor --repair`."
            )
        return replace(self._report, notices=notices)


def was_merged(reader: Reader, spaces: Spaces, action: Action) -> bool:
    """Whether this merge was made before, and so must have been undone."""
    keys = (f"{action.ids[0]} {source}" for source in action.ids[1:])
    return any(reader.record(spaces.in_scope, RecordKind.MERGED_COUNTS, key) for key in keys)


def _commit(edit: Edit, effects: Sequence[Effect]) -> None:
    remembering = MemoryBatch(edit)
    for effect in effects:
        if effect.action.type == "CREATE":
            _create(edit, remembering, effect)
        else:
            _revise(edit, effect)
    _name_successors(edit, [step for effect in effects for step in effect.steps])
    edit.commit()
    for effect in effects:
        if effect.usage:
            edit.writer.set_usage(effect.steps[0].after.id, effect.usage)
    _pass_on_lessons(edit, [effect.action for effect in effects if effect.action.type == "MERGE"])


def _name_successors(edit: Edit, steps: Sequence[Step]) -> None:
    """A plan cannot give the id of a memory that it creates, so that memory's link says what it replaces."""
    archived = {each.after.id for each in steps if each.before and each.after.status == "archived"}
    for new in (each.after for each in steps if not each.before and edit.is_staged(each.after.id)):
        for link in new.related:
            if link.relation == "supersedes" and link.id in archived and not edit.get(link.id).superseded_by:
                edit.revise(replace(edit.get(link.id), superseded_by=new.id))


def _revise(edit: Edit, effect: Effect) -> None:
    action = effect.action
    for step in effect.steps:
        if step.fields:
            edit.get(step.after.id)
            edit.revise(step.after, action.reason)
    befores = [step.before for step in effect.steps if step.before]
    if action.type == "MERGE":
        _pool_usage(edit, befores[0], befores[1:])
    elif action.type == "DELETE":  # what was superseded would otherwise be recommended again
        done = replace(action, ids=[each.id for each in befores if each.superseded_by])
        declined.note(edit.writer, edit.spaces, declined.marks(done), edit.now)


def _create(edit: Edit, remembering: MemoryBatch, effect: Effect) -> None:
    """Through the path of any new memory, so that applying a plan twice makes it once."""
    new = effect.steps[0].after
    added = remembering.add(
        NewMemory(new, index_entry(new), [], frozenset({"created_at", "occurred_at"}), [])
    )
    if added and added[1]:
        edit.revise(added[0], effect.action.reason)


def _pool_usage(edit: Edit, target: Memory, sources: Sequence[Memory]) -> None:
    """Undo leaves usage alone, so what a source gave is noted, and merging it again adds only what is new."""
    usage = {name: getattr(target, name) for name in COUNTS}
    for source in sources:
        key, counts = f"{target.id} {source.id}", {name: getattr(source, name) for name in COUNTS}
        given = edit.writer.record(edit.spaces.in_scope, RecordKind.MERGED_COUNTS, key)
        for name, count in counts.items():
            usage[name] += max(0, count - (given.value.get(name, 0) if given else 0))
        space = edit.spaces.ensure(edit.writer, target.space)
        quotes = [target.id, source.id]
        edit.writer.put_record(
            Record(
                space_id=space.id,
                kind=RecordKind.MERGED_COUNTS,
                key=key,
                value=counts,
                updated_at=edit.now,
                quotes=quotes,
            )
        )
    for name in _LATEST:
        usage[name] = max(filter(None, (getattr(each, name) for each in (target, *sources))), default=None)
    edit.writer.set_usage(target.id, usage)


def _pass_on_lessons(edit: Edit, merges: Sequence[Action]) -> None:
    """The queries for which a source was marked relevant must now find the target."""
    heirs = {source: action.ids[0] for action in merges for source in action.ids[1:]}
    for lesson in edit.writer.lessons(edit.spaces.in_scope) if heirs else ():
        if lesson.memory_id in heirs:
            edit.writer.put_lesson(Lesson(lesson.space_id, heirs[lesson.memory_id], lesson.text))
