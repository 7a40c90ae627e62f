"""What a transcript holds, whichever host wrote it, and the keys under which its messages are stored."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from mossbook.core.ids import derived_id, digest
from mossbook.transcripts.actions import Action

Entry = Mapping[str, Any]

# Their hooks may give a message without a transcript, and it must have one key either way: that of its words.
KEYED_BY_TEXT = ("gemini", "cursor")


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    input: Mapping[str, Any]  # free text, such as a patch, is under "input"
    id: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Turn:
    """A prompt, or one step of the answer to it. A prompt and its answer are an exchange."""

    role: str  # user or assistant
    text: str  # empty for a step that only calls tools
    at: datetime | None
    session: str  # the host's own id for the conversation
    host: str  # such as claude-code, aider or messages
    cwd: str | None
    source_key: str
    tool_calls: tuple[ToolCall, ...] = ()
    is_final: bool = False  # the reply that ends its exchange
    offset: int = 0  # where its exchange starts, which is where to resume
    end: int = 0  # where its line ends, which tells a turn read before from a new one
    step: int = 0  # how many turns of its exchange came before it
    exchange: str = ""  # the same for all turns of an exchange, however often it is read
    cause: str = ""  # what began the exchange apart from typed words, such as a slash command
    branch: str | None = None
    actions: tuple[Action, ...] = ()  # what its tool calls did


def session_handle(host: str, conversation_id: str) -> str:
    """The short name that a conversation's memories carry in `session`."""
    return derived_id("ses", f"{host}\n{conversation_id}")


def message_key(exchange: str, role: str, text: str) -> str:
    """The `source_key` of a message. `exchange` is any text unique to one prompt and its answer."""
    return "message:" + digest("\n".join([exchange, role, *text.split()]))


@dataclass(frozen=True, slots=True)
class Line:
    role: str  # a user's event without text starts an exchange that no person typed
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    channel: str = ""  # Codex writes each message twice, once on each channel
    is_interim: bool = False  # the host says that more is to come
    cause: str = ""
    is_report: bool = False  # of a call that has ended, and may have been seen when it began
    at: str | None = None  # a time that was found in its text


class Chat(NamedTuple):
    """A conversation that was read whole from Markdown."""

    host: str
    session: str
    started: str | None = None  # as written
    lines: Sequence[tuple[int, Line]] = ()  # each with its number in the file


@dataclass(frozen=True, slots=True)
class Ignored:
    """Why a line holds no message."""

    reason: str
    is_unknown: bool = False


BOOKKEEPING = Ignored("the host's own records")
TOOL_OUTPUT = Ignored("tool calls, tool output and thinking")
BOILERPLATE = Ignored("text that the host put in")
SUBAGENT = Ignored("a subagent's messages")


def unknown_record(kind: object) -> Ignored:
    return Ignored(f"unknown record type {str(kind)[:60]!r}", is_unknown=True)


def part(entry: Entry, name: str) -> Entry:
    value = entry.get(name)
    return value if isinstance(value, dict) else {}


def word(entry: Entry, name: str) -> str:
    value = entry.get(name)
    return value if isinstance(value, str) else ""


def blocks(content: object) -> list[Entry]:
    listed = content if isinstance(content, list) else [content]
    return [
        {"type": "text", "text": each} if isinstance(each, str) else each
        for each in listed
        if isinstance(each, str | dict)
    ]


def texts(content: object) -> list[str]:
    kinds = ("text", "input_text", "output_text")
    return [word(each, "text") for each in blocks(content) if word(each, "type").lower() in kinds]


def joined(paragraphs: list[str]) -> str:
    return "\n\n".join(filter(None, paragraphs))


def output(content: object) -> str:
    """A tool's output, which is text, blocks of text or an object of its own."""
    if isinstance(content, dict) and "type" not in content:
        return word(content, "content") or json.dumps(content, default=str, skipkeys=True)
    return "\n".join(texts(content))


def tool_call(name: str, given: object, call_id: str = "") -> ToolCall:
    if isinstance(given, str):
        try:
            parsed = json.loads(given)
        except (ValueError, RecursionError):
            parsed = None
        given = parsed if isinstance(parsed, dict) else {"input": given}
    return ToolCall(name, given if isinstance(given, dict) else {}, call_id)
