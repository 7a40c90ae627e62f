"""From rows with named columns, in CSV or JSON, to memories."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Any
from unicodedata import normalize

from mossbook.core.clock import Day
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.memory import TYPES, UNJOURNALLED_TYPES
from mossbook.core.plain import plain
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Found, Item, Reading, key_of, label
from mossbook.exchange.formats.markdown import tags_in
from mossbook.exchange.pages import Pages
from mossbook.exchange.tally import Tally
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.transcripts import own_words, turns

Rows = Iterator[tuple[int, Mapping[str, Any]]]

DATE_ORDERS = ("dmy", "mdy", "ymd")
TEXT_COLUMNS = ("content", "text", "memory", "fact", "note", "message", "body", "observation", "notes")

# Each field, and the columns that may hold it, the likeliest first.
_COLUMNS = {
    "content": TEXT_COLUMNS,
    "occurred_at": ("occurred_at", "date", "timestamp", "datetime", "created_at", "created", "when", "time"),
    "expires": ("expires", "expires_at"),
    "tags": ("tags", "tag", "labels"),
    "author": ("author", "speaker", "role"),
    "session": ("session", "session_id", "conversation_id"),
    "type": ("type",),
    "source": ("source",),
    "summary": ("summary",),
    "importance": ("importance",),
}
KNOWN_COLUMNS = frozenset(name for names in _COLUMNS.values() for name in names)
_DATES = ("occurred_at", "expires")
_OTHER_DATES = ("ts", "create_time", "sent_at", "updated_at")
_SPEAKERS = ("role", "speaker", "author", "sender", "from", "type")
_ASSISTANTS = ("assistant", "ai", "model", "gpt", "chatgpt", "claude", "gemini")
_ROLES = {"user": "user", "human": "user", **dict.fromkeys(_ASSISTANTS, "assistant")}
_UNSPOKEN = ("system", "developer", "tool", "function")
_OPENING_ROWS = 100
_NOTHING = ("", "-", "n/a", "na", "#n/a", "null", "none", "nan", "nat")
_NUMERIC_DATE = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)(.*)", re.DOTALL)
_NUMERIC_DATE_END = re.compile(r"[/／－-](?<=\d.)(?<!\d{3}.)\s?\d\d?[/／－-]\s?\d\d")
_SPREADSHEET_DAY = re.compile(r"[2-7]\d{4}(?:[.,]\d{1,20})?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_as_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False, default=plain).encode


@lru_cache(maxsize=1024)
def column_name(written: str) -> str:
    """As it is compared: `Created At`, `createdAt` and `created_at` are one name."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-zD])", " ", written[:200])
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def text_column(names: Iterable[str], chosen: str | None) -> str | None:
    present = set(map(column_name, names))
    return next(
        (each for each in ([column_name(chosen)] if chosen else TEXT_COLUMNS) if each in present), None
    )


def read_rows(reading: Reading, rows: Callable[[Reading], Rows]) -> Found:
    """The rows are read twice, since one date far down may settle how all the others are meant."""
    order, unreported = reading.date_order, replace(reading, tally=Tally(), pages=Pages())
    if not order and _may_have_numeric_dates(reading.document):
        order = _evident_order(reading, rows(unreported))
    source = label(reading.document.path.name)
    speaker = _speaker_column(rows(unreported))
    for line, row in rows(reading):
        try:
            fields = _fields(*_sorted(row, reading.column), order)
        except InvalidInput as error:
            reading.problem(line, error)
            continue
        key = key_of("row", fields["content"], _as_json({**fields, "content": None}))
        # What follows has no part in the key, so that an earlier release's import is still recognised.
        if "occurred_at" not in fields and (name := next(filter(fields["extra"].get, _OTHER_DATES), None)):
            with suppress(InvalidInput):
                fields["occurred_at"] = parse_moment(fields["extra"][name], name)
        if speaker and not _as_message(fields, speaker, turns.word(row, speaker).strip().lower()):
            reading.tally.skip("system messages and tool output")
            continue
        for name in ("type", "importance"):
            if name in fields["extra"]:
                reading.tally.notice(
                    f"{reading.document.name}: a value of {name} that is not one of ours was kept in extra."
                )
        fields.setdefault("source", source)
        yield Item(reading.document.place(line), key, fields)


def _speaker_column(rows: Rows) -> str | None:
    """The column that shows a table to be a chat: it names both a person and an assistant."""
    seen: dict[str, set[str]] = {}
    with suppress(InvalidInput):  # the last reading reports it
        for _, row in islice(rows, _OPENING_ROWS):
            for name in (each for each in row if column_name(each) in _SPEAKERS):
                if isinstance(row[name], str) and (role := _ROLES.get(row[name].strip().lower())):
                    seen.setdefault(name, set()).add(role)
    return next((name for name, roles in seen.items() if len(roles) > 1), None)


def _as_message(fields: dict[str, Any], column: str, speaker: str) -> bool:
    """What a model said is a message, and not a fact. Returns whether anyone said this."""
    if speaker in _ROLES:
        fields["extra"].pop(column_name(column), None)
        text = own_words(turns.joined(turns.texts(fields["content"])))
        fields |= {"content": text, "author": _ROLES[speaker], "type": fields.get("type", "message")}
    return speaker not in _UNSPOKEN


@lru_cache(maxsize=16)
def _layout(columns: tuple[str, ...], chosen: str | None) -> tuple[dict[str, str], dict[str, str]]:
    """The column of each field that has one, and of each other name. A table's rows all share it."""
    others: dict[str, str] = {}
    for written in columns:
        name = column_name(written)
        others[written if name in others else name] = written
    text = text_column(columns, chosen)
    if text is None:
        raise InvalidInput(f"This record has no {chosen or 'text or content'} field. Add one.")
    known = {"content": others.pop(text)}
    for field, names in _COLUMNS.items():
        if field not in known and (found := next((each for each in names if each in others), None)):
            known[field] = others.pop(found)
    return known, others


def _sorted(row: Mapping[str, Any], chosen: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values that are a memory's fields, and the others."""
    fields, others = _layout(tuple(row), chosen)
    known = {}
    for field, column in fields.items():
        if isinstance(value := row[column], str):
            value = value.strip()
            if field == "content" or value.lower() not in _NOTHING:
                known[field] = value
        elif field == "content" or value is not None:
            known[field] = value
    rest = {}
    for name, column in others.items():
        value = row[column].strip() if isinstance(row[column], str) else row[column]
        if value not in (None, ""):
            rest[name] = value
    return known, rest


def _fields(fields: dict[str, Any], others: dict[str, Any], order: str | None) -> dict[str, Any]:
    """A type or importance in another system's terms is kept in `extra`."""
    for name in _DATES:
        if name in fields:
            fields[name] = date_in(fields[name], name, order)
    if not isinstance(fields["content"], (str, list, dict)):
        fields["content"] = "" if fields["content"] is None else str(fields["content"])
    if "tags" in fields:
        fields["tags"] = tags_in(fields["tags"])
    for name, check in (("type", _type), ("importance", _importance)):
        if name in fields:
            try:
                fields[name] = check(fields[name])
            except ValueError:
                others[name] = fields.pop(name)
    fields["extra"] = others
    return fields


def _type(value: object) -> str:
    kind = str(value).lower()
    if kind not in TYPES or kind in UNJOURNALLED_TYPES:
        raise ValueError
    return kind


def _importance(value: object) -> float:
    text = normalize("NFKC", str(value)).replace(",", ".")
    return values.level(float(text[:-1]) / 100 if text.endswith("%") else text, "importance")


def date_in(value: object, name: str, order: str | None) -> datetime:
    value = normalize("NFKC", value) if isinstance(value, str) else value
    text = str(value)
    if _SPREADSHEET_DAY.fullmatch(text):
        days = float(text.replace(",", "."))
        moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86_400))
        return Day.of(moment) if days.is_integer() else moment
    if order and (found := _NUMERIC_DATE.fullmatch(text)):
        with suppress(ValueError):
            return parse_moment(_in_order(found, order), name)
        raise InvalidInput(
            f"{name} {shown(value)} is not a date in the order {order}. Write it as YYYY-MM-DD."
        )
    return parse_moment(value, name)


def _in_order(found: re.Match[str], order: str) -> str:
    parts = dict(zip(order, (found[1], found[3], found[4]), strict=True))
    if len(parts["y"]) == 1:
        raise ValueError
    year = parts["y"] if len(parts["y"]) == 4 else ("19" if parts["y"] >= "69" else "20") + parts["y"]
    return f"{year}-{parts['m']:0>2}-{parts['d']:0>2}{found[5]}"


def _readings(found: re.Match[str]) -> dict[str, datetime]:
    readings = {}
    for order in DATE_ORDERS:
        with suppress(ValueError):
            readings[order] = parse_moment(_in_order(found, order), "date")
    return readings


def _may_have_numeric_dates(document: SourceFile) -> bool:
    """A look at the bare text, in far less time than reading its rows takes."""
    tail = ""
    with suppress(InvalidInput), closing(document.chunks()) as chunks:  # reading the rows reports a fault
        for chunk in chunks:
            text = tail + chunk
            if "\\/" in text or "\\u" in text or _NUMERIC_DATE_END.search(text):  # JSON may escape one
                return True
            tail = text[-40:]
    return False


def _evident_order(reading: Reading, rows: Rows) -> str | None:
    """The one order in which all of the file's dates can be read, where that matters."""
    possible = set(DATE_ORDERS)
    doubts: dict[frozenset[str], tuple[int, str]] = {}  # two orders -> the first date on which they differ
    for line, text in _written_dates(reading, rows):
        found = _NUMERIC_DATE.fullmatch(text)
        if found and found[2] != "." and (readings := _readings(found)):  # with dots, the day comes first
            possible &= readings.keys()
            for one in readings:
                for other in (each for each in readings if readings[each] != readings[one]):
                    doubts.setdefault(frozenset((one, other)), (line, text))
    if open_doubts := [doubt for pair, doubt in doubts.items() if pair <= possible or not possible]:
        line, text = min(open_doubts)
        raise InvalidInput(
            f"The date {shown(text)} on line {line:,} is ambiguous, and the other dates do not settle it. "
            f"Give --date-order ({' or '.join(sorted(possible or DATE_ORDERS))}), or write YYYY-MM-DD."
        )
    return min(possible) if 0 < len(possible) < len(DATE_ORDERS) else None


def _written_dates(reading: Reading, rows: Rows) -> Iterator[tuple[int, str]]:
    with suppress(InvalidInput):  # the second reading reports it, having taken what comes before
        for line, row in rows:
            try:
                fields, _ = _layout(tuple(row), reading.column)
            except InvalidInput:
                continue
            for name in _DATES:
                if name in fields:
                    yield line, normalize("NFKC", str(row[fields[name]]).strip())
