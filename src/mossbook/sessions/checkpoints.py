"""Checkpoints that are saved on purpose, and the blockers that end with their task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, NotFound, shown
from mossbook.core.ids import new_id
from mossbook.core.memory import Memory, Selection, tag_key
from mossbook.core.plain import Plain
from mossbook.journal.edit import Edit, editing
from mossbook.journal.write import redaction_notices
from mossbook.sessions import lifecycle, state_file
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.records import (
    LINEAGE,
    LISTS,
    Checkpoint,
    Ledger,
    OpenLedger,
    Session,
    blank_checkpoint,
)
from mossbook.sessions.tasks import choose, open_checkpoints, overlap, same_task
from mossbook.text import values
from mossbook.text.secrets import redact
from mossbook.workspace.workspace import Workspace

_TAG, _FORMER = "blocker", "former-blocker"

_COUNTERS = 100
_LARGEST_COUNT = 10**15
_PARTS = (*LISTS, "counters", "quick_resume")


def end_blockers(edit: Edit, finished: Checkpoint, still_open: list[Checkpoint]) -> list[str]:
    """Retag this task's blockers, so that they are found but no longer protected. Returns their ids."""
    selection = Selection(spaces=edit.spaces.own, now=edit.now, tags=(_TAG,))
    rivals = [each for each in still_open if not each.automatic]
    ended = []
    for revision in edit.writer.select(selection, limit=limits.LIST_ITEMS):
        memory = revision.memory
        if _belongs(memory, finished) and not any(_belongs(memory, each) for each in rivals):
            tags = [_FORMER if tag_key(each) == _TAG else each for each in edit.adopt(revision).tags]
            reason = f"the task of {finished.session} is finished"
            edit.revise(replace(memory, tags=list(dict.fromkeys(tags))), reason)
            ended.append(memory.id)
    return ended


def _belongs(blocker: Memory, task: Checkpoint) -> bool:
    """By its session. One that has none belongs to the task that it arose during, or that speaks of it."""
    if blocker.session:
        return blocker.session in (task.session, *task.continues)
    is_named = any(overlap(each, blocker.content) >= 0.5 for each in (task.task, *task.blockers))
    return is_named or blocker.created_at >= task.started_at


@dataclass(frozen=True, slots=True, kw_only=True)
class Saved(Plain):
    """The task's state, as it now stands."""

    session: str
    task: str
    done: list[str]
    in_progress: list[str]
    next: list[str]
    blockers: list[str]
    counters: dict[str, float]
    quick_resume: str
    finished: bool
    notices: list[str]


def save(
    workspace: Workspace,
    caller: Caller,
    given: Mapping[str, Any],
    *,
    finished: object = False,
    create_file: bool = False,
) -> Saved:
    """With a task and more, this is the whole state. Otherwise it amends the checkpoint at hand."""
    secrets: list[str] = []
    state, is_finished = _checked(given, secrets), values.flag(finished, "finished")
    with editing(workspace, "checkpoint", within=()) as edit:
        ledger = OpenLedger(workspace, edit.writer, edit.spaces)
        session = _session(ledger, caller, state.get("task"))
        earlier = _earlier(ledger, session, state.get("task"), finishing=is_finished)
        other = _other_task(ledger, session, earlier) if "task" in state else None
        checkpoint = replace(_written(ledger, session, state, earlier), finished=is_finished)
        remarks = [_make_way(ledger, other, checkpoint, is_known=bool(earlier))] if other else []
        lifecycle.keep(ledger, replace(session, offered=None) if is_finished else session)
        if is_finished:
            _close_automatic(ledger, session)
        ledger.put_checkpoint(checkpoint)
        ended = end_blockers(edit, checkpoint, open_checkpoints(ledger)) if is_finished else []
    notices = redaction_notices(list(dict.fromkeys(secrets))) + remarks
    notices += [f"No longer blockers, as their task is finished: {', '.join(ended)}."] * bool(ended)
    if not workspace.grant and checkpoint.worktree == caller.place.worktree:
        notices += state_file.keep_current(checkpoint, create=create_file)
    parts = {name: getattr(checkpoint, name) for name in _PARTS}
    return Saved(session=session.handle, task=checkpoint.task, finished=is_finished, notices=notices, **parts)


def _session(ledger: Ledger, caller: Caller, task: str | None) -> Session:
    """Without a handle, another task may be another agent's, so it must not replace an open one."""
    if not task and caller.handle and caller.handle.startswith("ses_") and not ledger.session(caller.handle):
        raise NotFound(f"There is no session {shown(caller.handle)}. Check the handle, or give the task.")
    session = lifecycle.active(ledger, caller)
    held = ledger.checkpoint(session.handle, automatic=False)
    if not caller.handle and task and held and not held.finished and not same_task(task, held.task):
        return lifecycle.fresh(ledger, caller)
    return session


def _other_task(ledger: Ledger, session: Session, earlier: Checkpoint | None) -> Checkpoint | None:
    """The session's open checkpoint, unless the new one follows it."""
    held = ledger.checkpoint(session.handle, automatic=False)
    return held if held and held != earlier and held in open_checkpoints(ledger) else None


def _make_way(ledger: OpenLedger, held: Checkpoint, new: Checkpoint, *, is_known: bool) -> str:
    """A session has room for one, so the other moves to an ended session of its own. Returns a notice."""
    if new.finished and not is_known and overlap(new.task, held.task):  # agents finish with the outcome
        return f"Taken as the end of {shown(held.task)}. If that is still open, save it again."
    holder = lifecycle.fresh(ledger, Caller(held.place, new_id("ses"), held.host))
    ledger.put_session(replace(holder, started_at=held.started_at, ended_at=ledger.now))
    ledger.put_checkpoint(replace(held, session=holder.handle))
    return f"Still open: {shown(held.task)}. If it is done or replaced, give it as the task, with finished."


def _written(
    ledger: Ledger, session: Session, state: dict[str, Any], earlier: Checkpoint | None
) -> Checkpoint:
    if not earlier and "task" not in state:
        raise InvalidInput("There is no open checkpoint here to amend. Give the task.")
    if earlier and not earlier.automatic and ("task" not in state or len(state) == 1):
        state = _carried_over(earlier, state.get("done", [])) | state
    if earlier:
        state = {"task": earlier.task, **state}
    # One that goes on in the same session continues whatever its automatic checkpoint took up.
    lineage = [each for own in ledger.checkpoints_of(session.handle) for each in own.continues]
    lineage += [*earlier.continues, earlier.session] if earlier else []
    at = ledger.now
    if earlier and earlier.saved_at > at:  # by another machine's clock
        at = earlier.saved_at + timedelta(microseconds=1)
    return replace(
        blank_checkpoint(session, at),
        started_at=earlier.started_at if earlier else session.started_at,
        continues=[each for each in dict.fromkeys(lineage) if each != session.handle][-LINEAGE:],
        **state,
    )


def _carried_over(earlier: Checkpoint, done: list[str]) -> dict[str, Any]:
    """A step that is now done is no longer waiting."""
    parts = {name: getattr(earlier, name) for name in _PARTS}
    finished = {each.casefold() for each in done}
    for name in ("in_progress", "next"):
        parts[name] = [each for each in parts[name] if each.casefold() not in finished]
    return parts


def _earlier(ledger: Ledger, session: Session, task: str | None, *, finishing: bool) -> Checkpoint | None:
    """The checkpoint that this one follows."""
    own = ledger.checkpoint(session.handle, automatic=False)
    if task is None:
        offered = choose(ledger, session, asked=True).shown
        if own and finishing:  # a retry must not finish the next open task, which nobody has looked at
            offered = [each for each in offered if each.session in (session.handle, session.offered)]
        return own if own and not own.finished else next(iter(offered), own)
    candidates = [own, *(each for each in open_checkpoints(ledger) if each.place == session.place)]
    return next((each for each in candidates if each and same_task(task, each.task)), None)


def _close_automatic(ledger: OpenLedger, session: Session) -> None:
    if automatic := ledger.checkpoint(session.handle, automatic=True):
        ledger.put_checkpoint(replace(automatic, finished=True))


def _checked(given: Mapping[str, Any], secrets: list[str]) -> dict[str, Any]:
    def clean(text: str) -> str:
        redacted, found = redact(text.strip())
        secrets.extend(found)
        return redacted

    state: dict[str, Any] = {}
    for name, value in given.items():
        if value is None:
            continue
        if name in LISTS:
            state[name] = [clean(each) for each in values.labels(value, name)]
        elif name == "counters":
            state[name] = {clean(key): count for key, count in _counters(value).items()}
        else:
            check = values.filled if name == "task" else values.text
            state[name] = clean(check(value, name, limits.NOTE_CHARACTERS))
    return state


def _counters(given: object) -> dict[str, float]:
    counters = values.mapping(given, "counters")
    if len(counters) > _COUNTERS:
        raise InvalidInput(f"There are {len(counters):,} counters; the limit is {_COUNTERS}. Keep fewer.")
    checked = {}
    for key, value in counters.items():
        name = values.filled(key, "A counter's name", limits.NAME_CHARACTERS)
        count = values.number(value, f"The counter {name!r}", -_LARGEST_COUNT, _LARGEST_COUNT)
        checked[name] = int(count) if count.is_integer() else count
    return checked
