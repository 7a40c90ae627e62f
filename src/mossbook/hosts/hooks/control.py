"""A person's hold on the hooks of a space: pausing them, and seeing what they injected."""

from dataclasses import dataclass
from datetime import datetime

from mossbook.core.plain import iso
from mossbook.hosts.hooks.event import Event
from mossbook.sessions import lifecycle
from mossbook.sessions.records import Ledger, OpenLedger
from mossbook.workspace.workspace import Workspace

_PAUSE, _INJECTION = "hook-pause", "hook-injection"


@dataclass(frozen=True, slots=True)
class Pause:
    since: datetime
    until: datetime | None  # None while it lasts

    def covers(self, at: datetime) -> bool:
        return self.since <= at and (self.until is None or at <= self.until)


def latest_pause(ledger: Ledger) -> Pause | None:
    record = ledger.reader.record(ledger.spaces.own, _PAUSE, ledger.principal)
    if not record:
        return None
    since, until = record.value["since"], record.value["until"]
    return Pause(datetime.fromisoformat(since), datetime.fromisoformat(until) if until else None)


def is_paused(workspace: Workspace) -> bool:
    with lifecycle.reading(workspace) as ledger:
        pause = latest_pause(ledger)
    return pause is not None and pause.until is None


def set_paused(workspace: Workspace, paused: bool) -> None:
    """The span is kept, so that what was said in it is not read from a transcript later."""
    with lifecycle.writing(workspace) as ledger:
        pause = latest_pause(ledger)
        lasting = pause if pause and pause.until is None else None
        if paused and not lasting:
            ledger.put(_PAUSE, ledger.principal, {"since": iso(ledger.now), "until": None})
        elif lasting and not paused:
            ledger.put(_PAUSE, ledger.principal, {"since": iso(lasting.since), "until": iso(ledger.now)})


def note_injection(ledger: OpenLedger, event: Event, text: str, quoted: list[str]) -> None:
    facts = {"host": event["host"], "session": event["session"], "moment": event["moment"]}
    ledger.put(_INJECTION, ledger.principal, {"at": iso(ledger.now), **facts, "text": text}, quoted)


def last_injection(workspace: Workspace) -> dict[str, str] | None:
    with lifecycle.reading(workspace) as ledger:
        record = ledger.reader.record(ledger.spaces.own, _INJECTION, ledger.principal)
    return dict(record.value) if record else None
