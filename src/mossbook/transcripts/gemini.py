"""Gemini CLI's chats: a header, then messages, each of which is written again whenever it gains something."""

import re

from mossbook.transcripts import turns
from mossbook.transcripts.actions import Result, Status, exit_status, result
from mossbook.transcripts.boilerplate import command_and_words, own_words
from mossbook.transcripts.turns import Entry, Ignored, Line, ToolCall, part, word

HOST = "gemini"

# What the host sends as a prompt. It may carry the `displayContent` of the person's last one.
_INJECTED = (
    r"Please continue\.$|\[?System: |Here is (?:the user's|a summary of changes in the user's) editor context"
    r"|I ran the following shell command:|- \*\*Workspace Directories"
    r"|I'm currently working in the (?:directory|following directories):"
    r"|<(?:scratchpad|state_snapshot)>|User (?:steering update|hints):"
)
_ACKNOWLEDGED = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
_STATUSES: dict[str, Status] = {"success": "ok", "error": "failed", "cancelled": "stopped"}


def wrote(entry: Entry) -> bool:
    is_header = "sessionId" in entry and (
        "projectHash" in entry or {"startTime", "lastUpdated"} <= entry.keys()
    )
    return is_header or "$set" in entry or (entry.get("type") == "gemini" and "content" in entry)


def subject(entry: Entry) -> Entry:
    """`$set` restates the history, often under new ids. Only a prompt at its end can be news."""
    listed = part(entry, "$set").get("messages")
    last = listed[-1] if isinstance(listed, list) and listed else None
    return last if isinstance(last, dict) and last.get("type") == "user" else entry


def read(entry: Entry) -> Line | Ignored:
    kind = entry.get("type")
    if kind == "user":
        return _prompt(entry)
    if kind in ("gemini", "model"):
        return _reply(entry)
    is_known = kind in ("info", "warning", "error") or wrote(entry) or "$rewindTo" in entry
    return turns.BOOKKEEPING if is_known else turns.unknown_record(kind)


def _text(content: object) -> str:
    return "".join(word(each, "text") for each in turns.blocks(content) if not each.get("thought"))


def _prompt(entry: Entry) -> Line | Ignored:
    if any("functionResponse" in each for each in turns.blocks(entry.get("content"))):
        return turns.TOOL_OUTPUT
    sent = _text(entry.get("content"))
    if sent.lstrip().startswith("[Function Response: "):  # as early versions wrote one
        return turns.TOOL_OUTPUT
    if re.match(_INJECTED, sent.strip()):
        return turns.BOILERPLATE
    cause, words = command_and_words(_text(entry.get("displayContent")) or sent)
    return Line("user", words, cause=cause) if words or cause else turns.BOILERPLATE


def _reply(entry: Entry) -> Line | Ignored:
    text = own_words(_text(entry.get("content")))
    if text in _ACKNOWLEDGED:
        return turns.BOILERPLATE
    calls = tuple(map(_call, turns.blocks(entry.get("toolCalls"))))
    return Line("assistant", text, calls) if text or calls else turns.TOOL_OUTPUT


def _call(call: Entry) -> ToolCall:
    name, given = word(call, "name"), part(call, "args")
    if name == "write_todos":
        listed = turns.blocks(given.get("todos"))
        name, given = (
            "TodoWrite",
            {"todos": [{"content": each.get("description"), **each} for each in listed]},
        )
    return ToolCall(name, given, word(call, "id"))


def results(entry: Entry) -> list[Result]:
    return [
        _result(each) for each in turns.blocks(entry.get("toolCalls")) if word(each, "status") in _STATUSES
    ]


def _result(call: Entry) -> Result:
    answers = [part(part(each, "functionResponse"), "response") for each in turns.blocks(call.get("result"))]
    output = "\n".join(word(each, "output") or word(each, "error") for each in answers)
    status = _STATUSES[call["status"]]
    if status == "ok" and word(call, "name") == "run_shell_command":  # "success" only says that it ran
        codes = re.findall(r"(?m)^Exit Code: (-?\d{1,10})$", output)
        status = exit_status(int(codes[-1])) if codes else "ok"
        output = re.sub(r"(?m)^(?:Command: .*|\w{1,20}: \(none\)$|Output: )", "", output)
    return result(word(call, "id"), output, status)
