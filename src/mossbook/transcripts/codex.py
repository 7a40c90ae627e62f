"""Codex's lines, old and new. The format is not a promised interface, so nothing in it is required."""

import re

from mossbook.text.secrets import has_private
from mossbook.transcripts import turns
from mossbook.transcripts.actions import Result, exit_status, result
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
_PATCH_ENDS, _COMMAND_ENDS = ("FileChange", "patch_apply_end"), ("CommandExecution", "exec_command_end")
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
    item = _subject(payload)
    if item.get("type") in _PATCH_ENDS:
        call = ToolCall("apply_patch", {"changes": part(item, "changes")}, _call_id(item))
        return Line("assistant", tool_calls=(call,), is_report=True)
    if item.get("type") in _COMMAND_ENDS and not word(item, "source").lower().startswith("user"):
        call = ToolCall("shell", {"command": item.get("command"), "cwd": item.get("cwd")}, _call_id(item))
        return Line("assistant", tool_calls=(call,), is_report=True)
    role = _SPEAKERS.get(word(item, "type"))
    if role is None:
        return turns.BOOKKEEPING
    return _message(role, turns.texts(item.get("content") or item.get("message")), item, "event")


def _item(item: Entry) -> Line | Ignored | None:
    kind, role = item.get("type"), word(item, "role")
    if call := item_call(item):
        return Line("assistant", tool_calls=(call,))
    if kind not in ("message", None) or not role:
        return turns.TOOL_OUTPUT if kind in _OUTPUTS else None
    if role not in ("user", "assistant"):
        return turns.BOILERPLATE
    written = turns.texts(item.get("content") or item.get("message"))
    if role == "user":
        written = [each for each in written if not _is_markup(each.strip())]
    return _message(role, written, item, "item")


def _subject(payload: Entry) -> Entry:
    return part(payload, "item") if payload.get("type") == "item_completed" else payload


def _call_id(item: Entry) -> str:
    return word(item, "call_id") or word(item, "id")


def item_call(item: Entry) -> ToolCall | None:
    if item.get("type") not in _CALLS:
        return None
    name = word(item, "name") or word(part(item, "function"), "name") or "shell"
    given = item.get("arguments") or item.get("input") or item.get("action")
    return turns.tool_call(name, given, _call_id(item))


def item_results(item: Entry) -> list[Result]:
    if item.get("type") not in (*_OUTPUTS, "local_shell_call_output") or item["type"] == "reasoning":
        return []
    return [result(_call_id(item), turns.output(item.get("output", item.get("result"))))]


def results(entry: Entry) -> list[Result]:
    item = _subject(part(entry, "payload")) or entry
    if item.get("type") not in (*_PATCH_ENDS, *_COMMAND_ENDS):
        return item_results(item)
    output = word(item, "aggregated_output") or f"{word(item, 'stdout')}\n{word(item, 'stderr')}"
    status = exit_status(item.get("exit_code"))
    if item["type"] in _PATCH_ENDS:
        status = "failed" if item.get("success") is False or item.get("status") == "failed" else "ok"
    return [result(_call_id(item), output, "stopped" if item.get("status") == "declined" else status)]


def rolled_back(entry: Entry) -> int:
    """How many of the last prompts the person took back."""
    payload = part(entry, "payload")
    count = payload.get("num_turns") if payload.get("type") == "thread_rolled_back" else 0
    return count if isinstance(count, int) else 0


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
