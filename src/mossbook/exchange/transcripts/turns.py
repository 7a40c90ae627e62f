"""What a transcript holds, and the keys under which its messages are stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mossbook.core.ids import derived_id, digest


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    input: Mapping[str, Any]  # free text, such as a patch, is under "input"


@dataclass(frozen=True, slots=True)
class Turn:
    """A prompt, or one step of the answer to it. A prompt and its answer are an exchange."""

    role: str  # user or assistant
    text: str  # empty for a step that only calls tools
    at: datetime | None
    session: str  # the host's own id for the conversation
    host: str  # claude-code or codex
    cwd: str | None
    source_key: str
    tool_calls: tuple[ToolCall, ...] = ()
    is_final: bool = False  # the reply that ends its exchange
    offset: int = 0  # where its exchange starts, which is where to resume
    end: int = 0  # where its line ends, which tells a turn read before from a new one


def session_handle(host: str, conversation_id: str) -> str:
    """The short name that a conversation's memories carry in `session`."""
    return derived_id("ses", f"{host}\n{conversation_id}")


def message_key(exchange: str, role: str, text: str) -> str:
    """The `source_key` of a message. `exchange` is any text unique to one prompt and its answer."""
    return "message:" + digest("\n".join([exchange, role, *text.split()]))
