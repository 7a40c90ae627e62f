"""Listing sessions, and ending one on request."""

from dataclasses import dataclass
from datetime import datetime

from mossbook.core.plain import Plain
from mossbook.sessions.lifecycle import Caller, end, find, latest, reading, required, writing
from mossbook.sessions.records import INJECTION, Checkpoint, Ledger, OpenLedger, Session
from mossbook.sessions.tasks import is_finished
from mossbook.workspace.workspace import Workspace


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


def end_session(workspace: Workspace, caller: Caller, *, discard: bool) -> SessionInfo:
    with writing(workspace) as ledger:
        session = end(ledger, required(find(ledger, caller), caller), None)
        if discard:
            _discard(ledger, session.handle)
        ended = described(ledger, session, ledger.checkpoints())
    if discard:
        workspace.store.scrub()
    return ended


def _discard(ledger: OpenLedger, handle: str) -> None:
    """An automatic checkpoint quotes prompts, so a person must be able to erase it."""
    for automatic in (False, True):
        ledger.drop_checkpoint(handle, automatic=automatic)
    for record in list(ledger.reader.records(ledger.spaces.in_scope, INJECTION)):
        ledger.writer.delete_record([record.space_id], INJECTION, record.key)
    ledger.writer.demand_scrub()


def list_sessions(workspace: Workspace, most: int) -> list[SessionInfo]:
    with reading(workspace) as ledger:
        every = ledger.checkpoints()
        return [described(ledger, each, every) for each in latest(ledger, most)]


def described(ledger: Ledger, session: Session, every: list[Checkpoint]) -> SessionInfo:
    checkpoint = min(ledger.checkpoints_of(session.handle), key=lambda each: each.finished, default=None)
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
