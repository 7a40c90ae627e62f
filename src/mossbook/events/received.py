"""Checking an event that came over the network. Keys from a later version are passed over."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from mossbook.core import limits
from mossbook.core.event import Event, Message, Note, Rewound
from mossbook.core.plain import iso
from mossbook.hosts import HOOKS
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.text.secrets import redact
from mossbook.workspace.instructions import LINES

_MOMENTS = ("start", "subagent", "prompt", "edit", "reply", "compact", "end", "catch-up")
_MESSAGES = 1_000
_TOOL_CALLS = 100_000
_PATH_CHARACTERS = 5_000
_DATA_CHARACTERS = 16_000_000


def received(given: Mapping[str, Any], now: datetime) -> Event:
    branch, taken = given.get("branch"), values.mapping(given.get("taken"), "taken")
    changes = values.items(given.get("todo_changes"), "todo_changes", _TOOL_CALLS)
    files = values.items(given.get("files"), "files", _TOOL_CALLS)
    return Event(
        moment=values.choice(given.get("moment"), "moment", _MOMENTS),
        host=values.choice(given.get("host"), "host", list(HOOKS)),
        session=_line(values.filled(given.get("session"), "session"), "session"),
        worktree=_line(given.get("worktree"), "worktree"),
        branch=None if branch is None else _line(branch, "branch"),
        capture=values.flag(given.get("capture", False), "capture"),
        cause=_line(given.get("cause", ""), "cause"),
        at=_time(given.get("at"), now) or iso(now),
        messages=[_message(each, now) for each in values.items(given.get("messages"), "messages", _MESSAGES)],
        todo_changes=[_data(each, "A to-do change") for each in changes],
        files=[values.text(each, "A file", limits.CONTENT_CHARACTERS) for each in files],
        rewound=[_rewound(each) for each in values.items(given.get("rewound"), "rewound", _MESSAGES)],
        began=_time(given.get("began"), now) or "",
        held=[_line(each, "An id") for each in values.items(given.get("held"), "held", _MESSAGES)],
        state_file=_data(given.get("state_file"), "state_file"),
        learn=values.flag(given.get("learn", False), "learn"),
        notes=[_note(each, now) for each in values.items(given.get("notes"), "notes", _MESSAGES)],
        instructions=[
            _sketch(each) for each in values.items(given.get("instructions"), "instructions", LINES)
        ],
        taken={
            name: values.whole(taken.get(name, 0), name, 0, limits.BUDGET_TOKENS)
            for name in ("tokens", "memories")
        },
    )


def _message(given: object, now: datetime) -> Message:
    message = values.mapping(given, "A message")
    key = message.get("key")
    return Message(
        role=values.choice(message.get("role"), "role", ("user", "assistant")),
        text=values.text(message.get("text"), "A message's text", limits.CONTENT_CHARACTERS),
        at=_time(message.get("at"), now),
        key=None if key is None else values.filled(key, "A message's key"),
        cause=_line(message.get("cause", ""), "A message's cause"),
    )


def _rewound(given: object) -> Rewound:
    rewound = values.mapping(given, "A rewound exchange")
    return Rewound(
        prompt=values.text(rewound.get("prompt"), "A rewound prompt", limits.CONTENT_CHARACTERS),
        exchange=_line(rewound.get("exchange"), "exchange"),
        keys=values.labels(rewound.get("keys"), "keys"),
    )


def _note(given: object, now: datetime) -> Note:
    note = values.mapping(given, "A note")
    summary, quote = (note.get(name) and _text(note[name], name) for name in ("summary", "quote"))
    return Note(
        kind=values.choice(note.get("kind"), "A note's kind", ("fix", "log")),
        key=values.filled(note.get("key"), "A note's key"),
        occurrence=values.text(note.get("occurrence", ""), "occurrence"),
        text=_text(note.get("text"), "A note's text"),
        summary=summary or None,
        quote=quote or None,
        began=_time(note.get("began"), now),
        at=_time(note.get("at"), now),
        details=values.data(values.mapping(note.get("details"), "details"), "details"),
    )


def _text(value: object, name: str) -> str:
    return values.filled(value, name, limits.NOTE_CHARACTERS)


def _sketch(given: object) -> list[int]:
    return [values.whole(each, "A sketch", 0, 2**32) for each in values.items(given, "A sketch", _TOOL_CALLS)]


def _line(value: object, name: str) -> str:
    return redact(values.text(value, name, _PATH_CHARACTERS))[0]


def _time(value: object, now: datetime) -> str | None:
    return None if value is None else iso(parse_moment(value, "at", now=now))


def _data(value: object, name: str) -> dict[str, Any]:
    checked: dict[str, Any] = values.data(values.mapping(value, name), name, _DATA_CHARACTERS)
    return checked
