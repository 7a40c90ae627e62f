"""A session's score, from what the store saw it do."""

from dataclasses import replace

from mossbook.recall.filters import INJECTABLE, select
from mossbook.sessions import lifecycle
from mossbook.sessions.gathering import protected_memories
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.records import Ledger, Session
from mossbook.sessions.score import Score, assess
from mossbook.sessions.tasks import choose
from mossbook.workspace.workspace import Workspace

_RETRIEVALS = 1_000  # the latest


def score(workspace: Workspace, caller: Caller) -> Score:
    """Without a handle: the session that was last active here."""
    with lifecycle.reading(workspace) as ledger:
        if caller.handle:
            return measure(ledger, lifecycle.required(ledger.session(caller.handle), caller))
        here = (each for each in lifecycle.latest(ledger) if each.place == caller.place)
        return measure(ledger, next(here, None) or lifecycle.fresh(ledger, caller))


def measure(ledger: Ledger, session: Session) -> Score:
    counts = session.counts
    preservation = _share(counts.get("critical_kept", 0), counts.get("critical", 0))
    freed = _share(counts.get("tokens_freed", 0), counts.get("tokens_to_free", 0))
    lost = 0 if preservation is None else 1 - preservation
    return assess(
        {
            "continuity": _continuity(ledger, session),
            "retrieval": _retrieval(ledger, session),
            "preservation": preservation,
            "compression": None if freed is None else freed - lost,
        }
    )


def counting(session: Session, **more: float) -> Session:
    added = {name: session.counts.get(name, 0) + each for name, each in more.items()}
    return replace(session, counts=session.counts | added)


def _continuity(ledger: Ledger, session: Session) -> float | None:
    if "saved" in session.counts and not session.compacted:
        return _share(session.counts["restored"], session.counts["saved"])
    injectable = select(INJECTABLE, ledger.spaces, ledger.now)
    return 0.0 if choose(ledger, session).shown or protected_memories(ledger.reader, injectable) else None


def _retrieval(ledger: Ledger, session: Session) -> float | None:
    """A library's searches carry no handle, so a session without a host owns those made while it was open."""
    if session.host:
        queries = ledger.reader.queries(ledger.spaces.own, session=session.handle, limit=_RETRIEVALS)
    else:
        last = session.ended_at or ledger.now
        queries = [
            each
            for each in ledger.reader.queries(ledger.spaces.own, limit=_RETRIEVALS)
            if each.session == session.handle or (not each.session and session.started_at <= each.at <= last)
        ]
    return _share(sum(bool(each.relevant) for each in queries), len(queries))


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
