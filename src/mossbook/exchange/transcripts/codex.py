"""Codex's lines, old and new. The format is not a promised interface, so nothing in it is required."""

import re

from mossbook.exchange.transcripts import events
from mossbook.exchange.transcripts.boilerplate import own_words
from mossbook.exchange.transcripts.events import Entry, Event, Ignored, part, word
from mossbook.exchange.transcripts.turns import ToolCall
from mossbook.text.private import has_private

HOST = "codex"

_BOOKKEEPING = (
    "session_meta",
    "turn_context",
    "compacted",
    "world_state",
    "inter_agent_communication_metadata",
)
_CALLS = ("function_call", "custom_tool_call", "tool_call", "local_shell_call")
_OUTPUTS = ("reasoning", "function_call_output", "custom_tool_call_output", "function_result", "tool_result")
_SPEAKERS = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
}
_TAG = re.compile(r"</?([a-z_]{1,40})(?: [^<>]{0,200})?>")


def wrote(entry: Entry) -> bool:
    kind = entry.get("type")
    is_wrapped = "payload" in entry and kind in (*_BOOKKEEPING, "event_msg", "response_item")
    is_message = kind == "message" and "role" in entry and isinstance(entry.get("content"), list)
    return is_wrapped or is_message or kind in _CALLS or entry.get("record_type") == "state"


def read(entry: Entry) -> Event | Ignored:
    kind, payload = entry.get("type"), part(entry, "payload")
    if kind == "event_msg":
        return _event(payload)
    if kind == "response_item":
        return _item(payload) or events.TOOL_OUTPUT
    if kind in _BOOKKEEPING or "record_type" in entry or (kind is None and "instructions" in entry):
        return events.BOOKKEEPING
    return _item(entry) or events.unknown_record(kind)  # the first versions did not wrap their items


def _event(payload: Entry) -> Event | Ignored:
    item = part(payload, "item") if payload.get("type") == "item_completed" else payload
    if item.get("type") == "FileChange":
        return Event("assistant", tool_calls=(ToolCall("apply_patch", {"changes": part(item, "changes")}),))
    role = _SPEAKERS.get(word(item, "type"))
    if role is None:
        return events.BOOKKEEPING
    return _message(role, events.texts(item.get("content") or item.get("message")), item, "event")


def _item(item: Entry) -> Event | Ignored | None:
    kind, role = item.get("type"), word(item, "role")
    if kind in _CALLS:
        name = word(item, "name") or word(part(item, "function"), "name") or "shell"
        given = item.get("arguments") or item.get("input") or item.get("action")
        return Event("assistant", tool_calls=(events.tool_call(name, given),))
    if kind not in ("message", None) or not role:
        return events.TOOL_OUTPUT if kind in _OUTPUTS else None
    if role not in ("user", "assistant"):
        return events.BOILERPLATE
    written = events.texts(item.get("content") or item.get("message"))
    if role == "user":
        written = [each for each in written if not _is_markup(each.strip())]
    return _message(role, written, item, "item")


def _is_markup(text: str) -> bool:
    """Codex adds its context to the model's input as blocks that are one tag, or one element."""
    tag = _TAG.match(text)
    if tag is None or has_private(tag[0]):
        return False
    return tag.end() == len(text) or text.endswith(f"</{tag[1]}>")


def _message(role: str, written: list[str], item: Entry, channel: str) -> Event | Ignored:
    text = events.joined([own_words(each) for each in written])
    if not text:
        return events.BOILERPLATE
    return Event(role, text, channel=channel, is_interim=item.get("phase") == "commentary")
