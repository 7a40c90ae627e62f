"""`book.sessions`, and what front ends do with sessions."""

import builtins  # from Python 3.14 on, `list` in an annotation here would mean the method
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from mossbook.core import limits
from mossbook.core.errors import NotFound, StoreError, shown
from mossbook.core.memory import Memory
from mossbook.core.plain import Plain
from mossbook.core.records import LoggedQuery
from mossbook.events.control import Injected, Injection, forget_injections, injections, last_injection
from mossbook.journal.history import revisions
from mossbook.sessions import activity, checkpoints, lifecycle, score
from mossbook.sessions.checkpoints import Saved
from mossbook.sessions.compression.compress import Compressed, compress
from mossbook.sessions.compression.extracts import Summarise
from mossbook.sessions.compression.pieces import fetch, fetch_text
from mossbook.sessions.lifecycle import (
    Caller,
    end,
    find,
    latest,
    local_caller,
    reading,
    required,
    worktrees_of,
    writing,
)
from mossbook.sessions.records import Checkpoint, Ledger, OpenLedger, Session
from mossbook.sessions.resume import Resumed, resume
from mossbook.sessions.score import Score, counting
from mossbook.sessions.tasks import is_finished
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

__all__ = [
    "Resumed",
    "Saved",
    "Score",
    "SessionDetail",
    "SessionInfo",
    "SessionSummary",
    "Sessions",
    "fetch_text",
    "given_at",
    "list_sessions",
    "resume",
    "save_checkpoint",
    "session_detail",
    "summaries",
    "worktrees_of",
]

_ROLES = {"Task": "user", "Last step": "assistant"}


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionInfo(Plain):
    session: str
    host: str | None
    worktree: str
    branch: str | None
    started_at: datetime
    active_at: datetime
    ended_at: datetime | None
    task: str | None
    finished: bool


class SessionSummary(NamedTuple):
    info: SessionInfo
    given: list[str]  # the memories that were last injected
    score: Score


class SessionDetail(NamedTuple):
    session: Session
    info: SessionInfo
    score: Score
    checkpoints: list[Checkpoint]
    queries: list[LoggedQuery]
    injection: Injection | None  # the space's latest, if it was for this session
    injected: list[Injected]  # newest first


def save_checkpoint(
    workspace: Workspace,
    state: Mapping[str, Any],
    *,
    finished: object = False,
    state_file: object = False,
    session: object = None,
) -> Saved:
    caller, create_file = local_caller(workspace, session), values.flag(state_file, "state_file")
    return checkpoints.save(workspace, caller, state, finished=finished, create_file=create_file)


def _end_session(workspace: Workspace, caller: Caller, *, discard: bool) -> SessionInfo:
    with writing(workspace) as ledger:
        session = end(ledger, required(find(ledger, caller), caller), None)
        if discard:
            _discard(ledger, session.handle)
        ended = _described(ledger, session, ledger.checkpoints())
    if discard:
        workspace.store.scrub()
    return ended


def _discard(ledger: OpenLedger, handle: str) -> None:
    """An automatic checkpoint quotes prompts, so a person must be able to erase it."""
    for automatic in (False, True):
        ledger.drop_checkpoint(handle, automatic=automatic)
    forget_injections(ledger, handle)
    ledger.writer.demand_scrub()


def list_sessions(workspace: Workspace, most: int) -> list[SessionInfo]:
    with reading(workspace) as ledger:
        every = ledger.checkpoints()
        return [_described(ledger, each, every) for each in latest(ledger, most)]


def summaries(workspace: Workspace, listed: Sequence[SessionInfo]) -> list[SessionSummary]:
    """Scores take longer than a list, so they are measured only for the sessions that will be shown."""
    with reading(workspace) as ledger:
        found = ((info, ledger.session(info.session)) for info in listed)
        return [SessionSummary(info, each.given, score.measure(ledger, each)) for info, each in found if each]


def session_detail(workspace: Workspace, handle: str, most_queries: int, most_injected: int) -> SessionDetail:
    injection = last_injection(workspace)
    with reading(workspace) as ledger:
        session = ledger.session(handle) if handle.isprintable() else None
        if session is None or session.principal != ledger.principal:
            raise NotFound(f"There is no session {shown(handle)}. The sessions page lists them.")
        queries = ledger.reader.queries(ledger.spaces.own, session=handle, limit=most_queries)
        if workspace.grant:  # a teammate may have searched under this handle, and found memories of their own
            visible = ledger.reader.current([key for each in queries for key in each.found])
            queries = [replace(each, found=[key for key in each.found if key in visible]) for each in queries]
        return SessionDetail(
            session,
            _described(ledger, session, ledger.checkpoints()),
            score.measure(ledger, session),
            ledger.checkpoints_of(handle),
            queries,
            injection if injection and injection.session == handle else None,
            injections(ledger, handle, most_injected),
        )


def given_at(workspace: Workspace, injected: Injected) -> dict[str, Memory]:
    """Its memories as they read at the time."""
    found = {}
    with workspace.reading() as (reader, spaces):
        for key, current in reader.current([each.id for each in injected.given]).items():
            held = revisions(reader, spaces, key) if current.memory.updated_at > injected.at else [current]
            earlier = [each for each in held if each.memory.updated_at <= injected.at] or held[:1]
            if earlier and earlier[-1].space_id in spaces.reachable:
                found[key] = earlier[-1].memory
    return found


def _described(ledger: Ledger, session: Session, every: list[Checkpoint]) -> SessionInfo:
    own = ledger.checkpoints_of(session.handle)
    # One that has noted no task of its own is at work on what it was given at its start.
    named = [each for each in own if each.task] or ledger.checkpoints_of(session.offered or "")
    checkpoint = min(named or own, key=lambda each: each.finished, default=None)
    return SessionInfo(
        session=session.handle,
        host=session.host,
        worktree=session.worktree,
        branch=session.branch,
        started_at=session.started_at,
        active_at=session.active_at,
        ended_at=session.ended_at,
        task=checkpoint.task if checkpoint else None,
        finished=bool(checkpoint and is_finished(checkpoint, every)),
    )


def _noted(workspace: Workspace, caller: Caller, compressed: Compressed) -> Compressed:
    if not compressed.target_reduction:
        return compressed
    try:
        with lifecycle.writing(workspace) as ledger:
            session = counting(
                lifecycle.active(ledger, caller),
                critical=compressed.critical_before,
                critical_kept=compressed.critical_after,
                tokens_to_free=compressed.target_reduction,
                tokens_freed=compressed.original_tokens - compressed.compressed_tokens,
            )
            lifecycle.keep(ledger, session)
            if compressed.zone:
                activity.note(ledger, session, activity.Activity(_said(compressed)), ledger.now)
    except StoreError as error:  # what left is stored already, so the caller may use the messages
        return replace(compressed, notices=[*compressed.notices, f"The session was not updated. {error}"])
    return compressed


def _said(compressed: Compressed) -> list[activity.Said]:
    lines = (line.partition(": ") for line in compressed.quick_resume.splitlines())
    return [activity.Said(_ROLES[label], text) for label, _, text in lines if label in _ROLES]


class Sessions:
    """`session` is a handle, or any name. Without one, a call is about this worktree and branch."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def start(self, task: str | None = None, budget: int = 1500, *, session: str | None = None) -> Resumed:
        """Begin a session, and resume earlier work in it. The result's `session` is its handle."""
        return resume(self._workspace, task, budget, session=session, anew=True)[0]

    def checkpoint(
        self,
        task: str | None = None,
        *,
        done: Sequence[str] | None = None,
        in_progress: Sequence[str] | None = None,
        next: Sequence[str] | None = None,
        blockers: Sequence[str] | None = None,
        counters: Mapping[str, float] | None = None,
        quick_resume: str | None = None,
        finished: bool = False,
        state_file: bool = False,
        session: str | None = None,
    ) -> Saved:
        """Save a task's whole state or, without `task`, change parts of it.

        `state_file` creates `CURRENT_STATE.json`. One that exists is always kept current.
        """
        lists = {"done": done, "in_progress": in_progress, "next": next, "blockers": blockers}
        state = {"task": task, **lists, "counters": counters, "quick_resume": quick_resume}
        return save_checkpoint(
            self._workspace, state, finished=finished, state_file=state_file, session=session
        )

    def resume(self, task: str | None = None, budget: int = 1500, *, session: str | None = None) -> Resumed:
        """The checkpoint, protected memories and what the task needs, within a token budget."""
        return resume(self._workspace, task, budget, session=session)[0]

    def compress(
        self,
        messages: Sequence[Mapping[str, Any]],
        target_reduction: int | None = None,
        *,
        window: int | None = None,
        summarise: Summarise | None = None,
        session: str | None = None,
    ) -> Compressed:
        """Free so many tokens, or get back under 70% of a window. Whatever leaves can be fetched."""
        caller = local_caller(self._workspace, session)
        compressed = compress(
            self._workspace, messages, target_reduction=target_reduction, window=window, summarise=summarise
        )
        return _noted(self._workspace, caller, compressed)

    def fetch(self, pointer: str) -> builtins.list[dict[str, Any]]:
        """The messages that a pointer stands for, as they were given."""
        return fetch(self._workspace, pointer)

    def score(self, session: str | None = None) -> Score:
        """The continuity score M(x) of this session, or of the one that was last active here."""
        return score.score(self._workspace, local_caller(self._workspace, session))

    def end(self, session: str | None = None, *, discard: bool = False) -> SessionInfo:
        """End a session. An unfinished task stays open, unless `discard` erases its checkpoints for good."""
        caller = local_caller(self._workspace, session)
        return _end_session(self._workspace, caller, discard=values.flag(discard, "discard"))

    def list(self, limit: int = 20) -> builtins.list[SessionInfo]:
        """This space's sessions, the most recently active first."""
        return list_sessions(self._workspace, values.whole(limit, "limit", 1, limits.RESULTS))
