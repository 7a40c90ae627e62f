"""Reading the lines of our own export. They are checked and redacted like any other input."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from mossbook.core import limits
from mossbook.core.clock import from_stored
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.fields import DATES, FIELDS
from mossbook.core.history import Change, Revision, Tombstone
from mossbook.core.ids import is_id
from mossbook.core.memory import ORIGINS, REVISED_FIELDS, USAGE_FIELDS, USE_COUNTS
from mossbook.core.records import EARLIER_USE, Lesson, Record, RecordKind, Usage, rules_for
from mossbook.core.space import Space, SpaceEdit
from mossbook.exchange.native.export import Line
from mossbook.journal import fields
from mossbook.journal.lineage import Event, event_id
from mossbook.recall.index import index_entry
from mossbook.store.index import IndexEntry
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.text.secrets import redact, redact_data
from mossbook.workspace.spaces import space_name

_KNOWN = frozenset((*FIELDS, *REVISED_FIELDS))
_NAMED = {"change": str, "memory": {"id": str}, "lineage?": {"id?": str}}
_REPLICAS = 1_000


def fits(value: object, shape: Any) -> bool:
    """See `Rules` for what a shape is."""
    if isinstance(shape, tuple):
        return any(fits(value, each) for each in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(each, shape[0]) for each in value)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_holds(value, *each) for each in shape.items())
    if shape is datetime:
        return _is_moment(value)
    return value is None if shape is None else isinstance(value, shape)


def _holds(value: dict[str, Any], name: str, shape: Any) -> bool:
    if name == "#" and not all(key.isdecimal() and key == str(int(key[:9])) for key in value):
        return False
    if name in "*#":
        return all(fits(each, shape) for each in value.values())
    key = name.removesuffix("?")
    return fits(value[key], shape) if key in value else key != name


def _is_moment(value: object) -> bool:
    try:
        return isinstance(value, str) and datetime.fromisoformat(value) == parse_moment(value, "A time")
    except ValueError:
        return False


@dataclass(frozen=True, slots=True)
class Arrival:
    """An event from another store."""

    event: Event
    is_placed: bool  # format 1 does not say what an event followed or set
    entry: IndexEntry  # made before the store is locked


@dataclass(frozen=True, slots=True)
class Purge:
    tombstone: Tombstone
    spares: str | None  # the memory that has its source key now


@dataclass(frozen=True, slots=True)
class Entry:
    record: Record
    outlives_purge: bool  # a piece that was purged there, and then made again
    planned_on: dict[str, list[str]] | None  # for a proposal, the latest events of each of its memories


Item = Space | Purge | Change | Arrival | Usage | Lesson | Entry
KINDS = ("space", "tombstone", "change", "revision", "usage", "lesson", "record")


def read_item(line: Line, secrets: set[str]) -> Item:
    """`secrets` collects the kinds that were redacted."""
    kind = values.choice(line.get("kind"), "kind of line", KINDS)
    outlives_purge = line.get("outlives_purge") is True
    if kind == "revision":
        event = _event(line, secrets)
        return Arrival(event, "lineage" in line, index_entry(event.revision.memory))
    if kind == "record":
        if not fits(planned_on := line.get("planned_on"), (None, {"*": [str]})):
            raise InvalidInput("planned_on must list events for each memory. Export the store again.")
        return Entry(
            _record(values.mapping(line.get("record"), "record"), secrets), outlives_purge, planned_on
        )
    return _READERS[kind](line)


def named_event(line: Line) -> tuple[str, str] | None:
    """The ids of a revision's memory and event, which are far quicker to read than the rest."""
    if line.get("kind") != "revision" or not fits(line, _NAMED):
        return None
    memory_id = line["memory"]["id"]
    noted = line.get("lineage", {}).get("id")
    return (memory_id, noted or event_id(memory_id, line["change"])) if is_id(memory_id, "mem") else None


def _event(line: Line, secrets: set[str]) -> Event:
    revision, noted = _revision(line, secrets), values.mapping(line.get("lineage"), "lineage")
    given = values.mapping(line["memory"], "memory")
    later = {name: given[name] for name in given if name not in _KNOWN and name.isidentifier()}
    unknown, found = redact_data(values.data(later, "The fields of a later version")) if later else ({}, [])
    secrets.update(found)
    if not fits(noted, {"parents?": [str], "sets?": [str]}):
        raise InvalidInput("The lineage of this revision is damaged. Export the store again.")
    return Event(
        revision,
        id=_optional_id(noted, "id", "rev") or event_id(revision.memory.id, revision.change_id),
        at=_time(noted, "at") if "at" in noted else revision.memory.updated_at,
        parents=tuple(_checked_id(each, "A parent", "rev") for each in noted.get("parents", ())),
        sets=tuple(map(_part, noted.get("sets", ()))),
        unknown=unknown,
        outlives_purge=noted.get("outlives_purge") is True,
    )


def _part(name: str) -> str:
    return (
        redact(values.text(name, "A part", limits.NOTE_CHARACTERS))[0]
        if "/" in name
        else values.label(name, "A part")
    )


def _id(line: Line, name: str, *prefixes: str) -> str:
    return _checked_id(line.get(name), name, *prefixes)


def _checked_id(value: object, name: str, *prefixes: str) -> str:
    if not any(is_id(value, prefix) for prefix in prefixes):
        raise InvalidInput(f"{name} must be an id that starts with {prefixes[0]}_, not {shown(value)}.")
    return str(value)


def _optional_id(line: Line, name: str, *prefixes: str) -> str | None:
    return _id(line, name, *prefixes) if line.get(name) else None


def _ids(value: object, name: str) -> list[str]:
    return [_checked_id(each, name, "mem") for each in values.items(value, name, 2**31)]


def _time(line: Line, name: str) -> datetime:
    return parse_moment(line.get(name), name)


def _word(line: Line, name: str) -> str:
    return redact(values.filled(line.get(name), name))[0]


def _space(line: Line) -> Space:
    return Space(
        id=_id(line, "id", "spc"),
        name=space_name(line.get("name")),
        aliases=redact_data(values.labels(line.get("aliases"), "aliases"))[0],
        owner=_word(line, "owner") if line.get("owner") else None,
        merged_into=_optional_id(line, "merged_into", "spc"),
    )


def _purge(line: Line) -> Purge:
    key = values.filled(line["key_digest"], "key_digest") if line.get("key_digest") else None
    tombstone = Tombstone(
        _id(line, "id", "mem", "blob"), _id(line, "space_id", "spc"), key, _time(line, "at")
    )
    return Purge(tombstone, _optional_id(line, "spares", "mem"))


def _change(line: Line) -> Change:
    touched = values.mapping(line.get("touched"), "touched")
    edits = [
        values.mapping(each, "A space edit") for each in values.items(line.get("space_edits"), "space_edits")
    ]
    return Change(
        id=_id(line, "id", "chg"),
        at=_time(line, "at"),
        operation=_word(line, "operation"),
        origin=values.choice(line.get("origin"), "origin", ORIGINS),
        principal=_word(line, "principal"),
        undoes=_optional_id(line, "undoes", "chg", "grp"),
        group=_optional_id(line, "group", "grp"),
        touched={
            _checked_id(space, "A space", "spc"): _ids(ids, "touched") for space, ids in touched.items()
        },
        space_edits=[
            SpaceEdit(*(_space(values.mapping(edit.get(side), side)) for side in ("before", "after")))
            for edit in edits
        ],
    )


def _revision(line: Line, secrets: set[str]) -> Revision:
    given = values.mapping(line.get("memory"), "memory")
    updated_at = _time(given, "updated_at")
    checked, found = fields.check({name: given[name] for name in given if name in FIELDS}, updated_at)
    secrets.update(found)
    checked |= {name: from_stored(checked[name]) for name in DATES if checked.get(name)}
    origin = values.choice(given.get("origin"), "origin", ORIGINS)
    memory = replace(
        fields.new_memory(_id(given, "id", "mem"), checked, origin, updated_at),
        version=values.whole(given.get("version"), "version", 1, 2**31),
        superseded_by=_optional_id(given, "superseded_by", "mem"),
    )
    _ids([link.id for link in memory.related], "A link's id")
    return Revision(
        memory=memory,
        space_id=_id(line, "space_id", "spc"),
        reason=fields.reason(line.get("reason")),
        change_id=_optional_id(line, "change", "chg"),
    )


def _usage(line: Line) -> Usage:
    def read(name: str) -> Any:
        if name.endswith(("_count", "_cycles")):
            return values.whole(line.get(name) or 0, name, 0, 2**53)
        if line.get(name) is None:
            return None
        return values.number(line[name], name) if name == "priority" else _time(line, name)

    used = {name: read(name) for name in USAGE_FIELDS}
    shares = line.get("shares", {EARLIER_USE: [used[name] for name in USE_COUNTS]})
    if (
        not fits(shares, {"*": list})
        or len(shares) > _REPLICAS
        or any(not name.isalnum() or len(counts) < len(USE_COUNTS) for name, counts in shares.items())
    ):
        raise InvalidInput("shares must give three counts for each replica. Export the store again.")
    checked = {
        name: [values.whole(each, "A share", 0, 2**53) for each in counts[: len(USE_COUNTS)]]
        for name, counts in shares.items()
    }
    return Usage(_id(line, "id", "mem"), used, checked)


def _lesson(line: Line) -> Lesson:
    text = redact(values.filled(line.get("text"), "text", limits.QUERY_CHARACTERS))[0]
    return Lesson(_id(line, "space_id", "spc"), _id(line, "memory_id", "mem"), text)


def _record(line: Line, secrets: set[str]) -> Record:
    kind = _word(line, "kind")
    is_count = kind == RecordKind.LANGGRAPH and line.get("key") == "counter"
    if not fits(line.get("value"), int if is_count else rules_for(kind).shape):
        raise InvalidInput(f"This record of the kind {kind} is damaged. Export the store again.")
    if kind == RecordKind.ALIAS:
        _id(line, "key", "mem"), _id(line, "value", "mem")
    value, found = redact_data(line.get("value"))
    secrets.update(found)
    return Record(
        space_id=_id(line, "space_id", "spc"),
        kind=kind,
        key=_word(line, "key"),
        value=value,
        updated_at=_time(line, "updated_at"),
        quotes=_ids(line.get("quotes"), "quotes"),
    )


_READERS: dict[str, Callable[[Line], Item]] = {
    "space": _space,
    "tombstone": _purge,
    "change": _change,
    "usage": _usage,
    "lesson": _lesson,
}
