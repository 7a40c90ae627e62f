"""Codex's lines, old and new. The format is not a promised interface, so nothing in it is required."""

import re

from mossbook.text.secrets import has_private
from mossbook.transcripts import turns
from mossbook.transcripts.boilerplate import own_words
from mossbook.transcripts.turns import Entry, Ignored, Line, ToolCall, part, word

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


def read(entry: Entry) -> Line | Ignored:
    kind, payload = entry.get("type"), part(entry, "payload")
    if kind == "event_msg":
        return _event(payload)
    if kind == "response_item":
        return _item(payload) or turns.TOOL_OUTPUT
    if kind in _BOOKKEEPING or "record_type" in entry or (kind is None and "instructions" in entry):
        return turns.BOOKKEEPING
    return _item(entry) or turns.unknown_record(kind)  # the first versions did not wrap their items


def _event(payload: Entry) -> Line | Ignored:
    item = part(payload, "item") if payload.get("type") == "item_completed" else payload
    if item.get("type") == "FileChange":
        return Line("assistant", tool_calls=(ToolCall("apply_patch", {"changes": part(item, "changes")}),))
    role = _SPEAKERS.get(word(item, "type"))
    if role is None:
        return turns.BOOKKEEPING
    return _message(role, turns.texts(item.get("content") or item.get("message")), item, "event")


def _item(item: Entry) -> Line | Ignored | None:
    kind, role = item.get("type"), word(item, "role")
    if kind in _CALLS:
        name = word(item, "name") or word(part(item, "function"), "name") or "shell"
        given = item.get("arguments") or item.get("input") or item.get("action")
        return Line("assistant", tool_calls=(turns.tool_call(name, given),))
    if kind not in ("message", None) or not role:
        return turns.TOOL_OUTPUT if kind in _OUTPUTS else None
    if role not in ("user", "assistant"):
        return turns.BOILERPLATE
    written = turns.texts(item.get("content") or item.get("message"))
    if role == "user":
        written = [each for each in written if not _is_markup(each.strip())]
    return _message(role, written, item, "item")


def _is_markup(text: str) -> bool:
    """Codex adds its context to the model's input as blocks that are one tag, or one element."""
    tag = _TAG.match(text)
    if tag is None or has_private(tag[0]):
        return False
    return tag.end() == len(text) or text.endswith(f"</{tag[1]}>")


def _message(role: str, written: list[str], item: Entry, channel: str) -> Line | Ignored:
    text = turns.joined([own_words(each) for each in written])
    if not text:
        return turns.BOILERPLATE
    return Line(role, text, channel=channel, is_interim=item.get("phase") == "commentary")
