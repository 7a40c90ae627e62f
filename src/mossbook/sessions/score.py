"""The continuity score M(x): how much of its footing a session kept, from what the store saw it do."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from mossbook.core.plain import Plain
from mossbook.recall.filters import INJECTABLE, select
from mossbook.recall.profile import protected_memories
from mossbook.sessions import lifecycle
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.records import Ledger, Session
from mossbook.sessions.tasks import choose
from mossbook.workspace.workspace import Workspace

WEIGHTS = {"continuity": 0.35, "retrieval": 0.25, "preservation": 0.25, "compression": 0.15}

_WEAK = 0.5
_BANDS = (  # each from its lower edge
    (0.7, "GOOD", "PROCEED", ""),
    (0.5, "ACCEPTABLE", "PROCEED_CAREFUL", "Check assumptions on the way."),
    (0.3, "PARTIAL", "VERIFY_CRITICAL", "Confirm the critical facts first."),
    (0.0, "DEGRADED", "REBUILD_CONTEXT", "Read the files and the saved state again."),
)

_RETRIEVALS = 1_000  # the latest


@dataclass(frozen=True, slots=True)
class Score(Plain):
    value: float
    status: str
    action: str
    factors: dict[str, float | None]  # None where there was nothing to measure, which counts as 1
    message: str


def assess(measured: Mapping[str, float | None]) -> Score:
    factors = {name: _clamped(measured.get(name)) for name in WEIGHTS}
    total = sum(WEIGHTS[name] * (1 if each is None else each) for name, each in factors.items())
    value = round(total, 9)  # so that a sum which is an edge on paper falls on it
    status, action, advice = next(band[1:] for band in _BANDS if value >= band[0])
    weak = [f"{name} {_figure(each)}" for name, each in factors.items() if each is not None and each < _WEAK]
    idle = [name for name, each in factors.items() if each is None]
    parts = [
        f"M(x) = {_figure(value)}: {status}, {action}.",
        advice,
        f"Low: {', '.join(weak)}." * bool(weak),
        f"Nothing to measure: {', '.join(idle)}." * bool(idle),
    ]
    return Score(value, status, action, factors, " ".join(filter(None, parts)))


def _clamped(factor: float | None) -> float | None:
    return None if factor is None else min(max(factor, 0.0), 1.0)


def _figure(value: float) -> str:
    """Rounded down, so that it never reads as an edge that it has not reached."""
    return f"{int(round(value * 100, 6)) / 100:.2f}"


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
