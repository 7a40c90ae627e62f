"""Beginning, finding and ending sessions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile
from typing import NamedTuple

from mossbook.core.errors import NotFound, shown
from mossbook.core.ids import new_id
from mossbook.core.plain import iso
from mossbook.core.records import RecordKind
from mossbook.sessions.records import Ledger, OpenLedger, Session
from mossbook.text import values
from mossbook.text.secrets import redact
from mossbook.workspace.project import Place, find_project, place_at
from mossbook.workspace.workspace import Workspace

_ABANDONED = timedelta(days=2)
_KEPT = timedelta(days=90)
_SWEPT = 30
_SEEN, _GIVEN = 2_000, 100


class Caller(NamedTuple):
    """Who is asking, and from where. Without a handle it is the place's unnamed session."""

    place: Place
    handle: str | None = None
    host: str | None = None


def local_caller(workspace: Workspace, session: object = None) -> Caller:
    """The project is read again, since the branch changes under a server that keeps running."""
    handle = redact(values.label(session, "session"))[0] if session is not None else None
    if workspace.grant:  # a team server's folder is not where its callers work
        return Caller(Place(*workspace.place), handle or workspace.session)
    return Caller(place_at(workspace.folder, find_project(workspace.folder)), handle or workspace.session)


@contextmanager
def reading(workspace: Workspace) -> Iterator[Ledger]:
    with workspace.reading() as (reader, spaces):
        yield Ledger(workspace, reader, spaces)


@contextmanager
def writing(workspace: Workspace, *, best_effort: bool = False) -> Iterator[OpenLedger]:
    with workspace.writing(best_effort=best_effort, within=()) as (writer, spaces):
        yield OpenLedger(workspace, writer, spaces)


def find(ledger: Ledger, caller: Caller) -> Session | None:
    if caller.handle:
        return ledger.session(caller.handle)
    unnamed = (each for each in ledger.sessions() if not each.named and not each.ended_at)
    return next((each for each in unnamed if each.place == caller.place), None)


def worktrees_of(workspace: Workspace, handle: str) -> list[str]:
    """Where a session has worked, in whichever space."""
    with workspace.reading() as (reader, spaces):
        key = f"{workspace.principal}/{handle}"
        records = reader.records(spaces.reachable, RecordKind.SESSION, prefix=key)
        return [str(each.value.get("worktree", "")) for each in records if each.key == key]


def fresh(ledger: Ledger, caller: Caller) -> Session:
    return Session(
        handle=caller.handle or new_id("ses"),
        principal=ledger.principal,
        host=caller.host,
        named=caller.handle is not None,
        worktree=caller.place.worktree,
        branch=caller.place.branch,
        started_at=ledger.now,
        active_at=ledger.now,
    )


def active(ledger: Ledger, caller: Caller) -> Session:
    """The caller's session as it is now that it has been heard from. It is not saved."""
    session = find(ledger, caller) or fresh(ledger, caller)
    # A host knows where its session works. A server that is given the handle may be running elsewhere.
    is_there = caller.host or not session.host or caller.place.worktree == session.worktree
    place = caller.place if is_there else session.place
    return replace(session, active_at=ledger.now, ended_at=None, worktree=place.worktree, branch=place.branch)


def having_seen(session: Session, ids: list[str]) -> Session:
    seen, given = (list(dict.fromkeys([*earlier, *ids])) for earlier in (session.seen, session.given))
    return replace(session, seen=seen[-_SEEN:], given=given[-_GIVEN:])


def keep(ledger: OpenLedger, session: Session) -> Session:
    """Save an open session. If it had ended, its traces are wanted again."""
    ledger.delete(RecordKind.ENDED_SESSION, session.handle)
    return ledger.put_session(session)


def end(ledger: OpenLedger, session: Session, reason: str | None) -> Session:
    """Only notes the end. Forgetting does the slow work later."""
    if session.ended_at:
        return session
    ending = {"ended_at": iso(ledger.now), "host": session.host, "reason": reason}
    ledger.put(RecordKind.ENDED_SESSION, session.handle, ending)
    return ledger.put_session(replace(session, ended_at=ledger.now, seen=[]))


def required(session: Session | None, caller: Caller) -> Session:
    if session is None:
        missing = (
            f"There is no session {shown(caller.handle)}" if caller.handle else "No session is open here"
        )
        raise NotFound(f"{missing}. `mossbook session list` gives the handles.")
    return session


def sweep(ledger: OpenLedger) -> None:
    """End sessions that were killed without a goodbye, and drop the bookkeeping of old ones."""
    oldest = ledger.sessions(_SWEPT, oldest_first=True)
    for session in list(takewhile(lambda each: ledger.now - each.active_at > _KEPT, oldest)):
        end(ledger, session, "abandoned")
        ledger.drop_session(session.handle)
        ledger.drop_checkpoint(session.handle, automatic=True)
    for session in list(ledger.sessions(_SWEPT)):
        if session.host and ledger.now - session.active_at > _ABANDONED:
            end(ledger, session, "abandoned")


def latest(ledger: Ledger, most: int = 200) -> list[Session]:
    return sorted(ledger.sessions(most + _SWEPT), key=lambda each: each.active_at, reverse=True)[:most]
