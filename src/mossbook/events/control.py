"""A person's hold on the hooks of a space: pausing them, and seeing what they injected."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any, NamedTuple

from mossbook.core.event import Event, Note
from mossbook.core.ids import digest
from mossbook.core.plain import iso
from mossbook.core.records import Record, RecordKind
from mossbook.core.space import GLOBAL
from mossbook.sessions import lifecycle
from mossbook.sessions.records import Ledger, OpenLedger
from mossbook.workspace.workspace import Workspace

_KEPT, _SWEPT = timedelta(days=30), 500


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


class Given(NamedTuple):
    """One memory of an injection."""

    id: str
    query: str = ""  # what it was found for: the prompt, or a part of it. Empty if it was not searched for
    is_strong: bool = False
    why: Mapping[str, float] = {}  # the largest shares of its score


class Injected(NamedTuple):
    """What a conversation was given at one moment. It names memories, and holds none of their text."""

    at: datetime
    moment: str
    prompt: str
    given: list[Given]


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


def note_injection(
    ledger: OpenLedger,
    event: Event,
    text: str,
    quoted: list[str],
    given: Sequence[Given] = (),
    prompt: str = "",
) -> None:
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
    if given:
        value: dict[str, Any] = {
            "moment": event["moment"],
            "query": prompt,
            "given": [each._asdict() for each in given],
        }
        key = f"{_of_session(event['session'])}{record.key} {digest(f'{ledger.now} {text}')[:16]}"
        ledger.writer.put_record(
            replace(
                record, kind=RecordKind.INJECTED, key=key, value=value, quotes=[each.id for each in given]
            )
        )
    if event["moment"] == "start":
        oldest = ledger.reader.records([record.space_id], RecordKind.INJECTED, oldest_first=True)
        for each in list(
            takewhile(lambda each: ledger.now - each.updated_at > _KEPT, islice(oldest, _SWEPT))
        ):
            ledger.writer.delete_record([each.space_id], each.kind, each.key)


def _of_session(handle: str) -> str:
    return f"{digest(handle)[:16]} "


def _injected(ledger: Ledger, handle: str) -> Iterator[Record]:
    keys = tuple(f"{_of_session(handle)}{each} " for each in ledger.spaces.own)
    return ledger.reader.records(ledger.spaces.in_scope, RecordKind.INJECTED, prefix=keys)


def injections(ledger: Ledger, handle: str, most: int) -> list[Injected]:
    """Newest first."""
    return [
        Injected(
            each.updated_at,
            each.value["moment"],
            each.value["query"],
            [Given(**one) for one in each.value["given"]],
        )
        for each in islice(_injected(ledger, handle), most)
    ]


def forget_injections(ledger: OpenLedger, handle: str) -> None:
    """The session's, and the latest of any, since they quote prompts."""
    latest = ledger.reader.records(ledger.spaces.in_scope, RecordKind.INJECTION)
    for record in [*latest, *_injected(ledger, handle)]:
        ledger.writer.delete_record([record.space_id], record.kind, record.key)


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
