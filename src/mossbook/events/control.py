"""A person's hold on the hooks of a space: pausing them, and seeing what they injected."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from mossbook.core.event import Event, Note
from mossbook.core.plain import iso
from mossbook.core.records import Record, RecordKind
from mossbook.core.space import GLOBAL
from mossbook.sessions import lifecycle
from mossbook.sessions.records import Ledger, OpenLedger
from mossbook.workspace.workspace import Workspace


class Pause(NamedTuple):
    since: datetime
    until: datetime | None  # None while it lasts

    def covers(self, at: datetime) -> bool:
        return self.since <= at and (self.until is None or at <= self.until)

    def touches(self, note: Note) -> bool:
        if not (note["began"] and note["at"]):
            return self.until is None
        began, at = datetime.fromisoformat(note["began"]), datetime.fromisoformat(note["at"])
        return self.since <= at and (self.until is None or began <= self.until)


class Injection(NamedTuple):
    """What a hook last put into a conversation."""

    at: str
    host: str
    session: str
    moment: str
    text: str


def latest_pause(ledger: Ledger) -> Pause | None:
    record = ledger.reader.record(ledger.spaces.own, RecordKind.PAUSE, ledger.principal)
    return _as_pause(record) if record else None


def pauses(ledger: Ledger) -> list[Pause]:
    """All of them, for whatever reads a transcript long after it was written."""
    earlier = ledger.reader.records(ledger.spaces.own, RecordKind.PAUSE, prefix=f"{ledger.principal}/")
    return [*map(_as_pause, earlier), *filter(None, [latest_pause(ledger)])]


def _as_pause(record: Record) -> Pause:
    since, until = record.value["since"], record.value["until"]
    return Pause(datetime.fromisoformat(since), datetime.fromisoformat(until) if until else None)


def outside(pause: Pause, event: Event) -> Event:
    """Without what was said during a pause."""
    kept = event.copy()
    kept["messages"] = [
        each
        for each in event.get("messages", [])
        if not (each["at"] and pause.covers(datetime.fromisoformat(each["at"])))
    ]
    began = event.get("began")
    spans_it = began and (pause.until is None or datetime.fromisoformat(began) <= pause.until)
    if spans_it or len(kept["messages"]) < len(event.get("messages", [])):  # these carry no times
        kept["todo_changes"], kept["files"] = [], []
    kept["notes"] = [each for each in event.get("notes", []) if not pause.touches(each)]
    return kept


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
            if pause and pause.until:
                span = {"since": iso(pause.since), "until": iso(pause.until)}
                ledger.put(RecordKind.PAUSE, f"{ledger.principal}/{span['since']}", span)
            ledger.put(RecordKind.PAUSE, ledger.principal, {"since": iso(ledger.now), "until": None})
        elif lasting and not paused:
            ledger.put(
                RecordKind.PAUSE, ledger.principal, {"since": iso(lasting.since), "until": iso(ledger.now)}
            )


def note_injection(ledger: OpenLedger, event: Event, text: str, quoted: list[str]) -> None:
    """It may quote the person's own memories, so it is kept in their `global`, under the project's id."""
    facts = {"host": event["host"], "session": event["session"], "moment": event["moment"]}
    record = Record(
        space_id=ledger.spaces.ensure(ledger.writer, GLOBAL).id,
        kind=RecordKind.INJECTION,
        key=ledger.spaces.ensure(ledger.writer).id,
        value={"at": iso(ledger.now.replace(microsecond=0)), **facts, "text": text},
        updated_at=ledger.now,
        quotes=quoted,
    )
    ledger.writer.put_record(record)


def last_injection(workspace: Workspace) -> Injection | None:
    with workspace.reading() as (reader, spaces):
        record = (
            reader.record(spaces.in_scope, RecordKind.INJECTION, spaces.current.id)
            if spaces.current
            else None
        )
    return as_injection(record.value) if record else None


def as_injection(data: Mapping[str, str]) -> Injection:
    """Keys from a later version are passed over."""
    return Injection(*(data.get(name, "") for name in Injection._fields))
