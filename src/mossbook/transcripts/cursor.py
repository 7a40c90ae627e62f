"""Cursor's agent transcripts. They hold no ids and no results of tools, and a time only inside a prompt."""

import re

from mossbook.transcripts import turns
from mossbook.transcripts.actions import Result
from mossbook.transcripts.boilerplate import own_words
from mossbook.transcripts.turns import Entry, Ignored, Line, ToolCall, part, word

HOST = "cursor"

_CALL = "call"
_STAMP = r"<timestamp>(?:\w{1,12}, )?([^<>()]{1,60}) \(UTC(?:([+-])(\d\d?)(?::?(\d\d))?)?\)</timestamp>"
_CONTEXT = r"(?>\s|\[Image\])*+<(?:timestamp|rules|[a-z]{1,20}_[a-z_]{1,40})[ >]"
# Its to-do calls are left unnamed, since most give only a change to a list that we have not seen.
_TOOLS = {"StrReplace": "Edit", "ApplyPatch": "apply_patch", "TodoWrite": "todo"}


def wrote(entry: Entry) -> bool:
    is_message = entry.get("role") in ("user", "assistant") and "content" in part(entry, "message")
    return (is_message and "type" not in entry) or entry.get("type") == "turn_ended"


def read(entry: Entry) -> Line | Ignored:
    role, blocks = entry.get("role"), turns.blocks(part(entry, "message").get("content"))
    written = [word(each, "text") for each in blocks if each.get("type") not in ("thinking", "reasoning")]
    if role == "user":
        is_result = any(each.get("type") == "tool_result" for each in blocks)
        return turns.TOOL_OUTPUT if is_result else prompt("\n".join(written))
    if role != "assistant":
        is_known = role in ("system", "tool") or entry.get("type") == "turn_ended"
        return turns.BOOKKEEPING if is_known else turns.unknown_record(role or entry.get("type"))
    # The mark stands where the model's thinking was.
    text = turns.joined([own_words(re.sub(r"(?m)^\[REDACTED\]$", "", each)) for each in written])
    calls = _calls(entry)
    return Line("assistant", text, calls) if text or calls else turns.TOOL_OUTPUT


def prompt(written: str) -> Line:
    stamp = re.search(_STAMP, written)
    at = stamp and f"{stamp[1]} {stamp[2] or '+'}{stamp[3] or '':0>2}:{stamp[4] or '00'}"
    if re.match(_CONTEXT, written):  # all but the last query is what Cursor added
        queries = list(re.finditer(r"(?m)(?:^|>)<user_query>", written))
        written = written[queries[-1].end() :].rsplit("</user_query>", 1)[0] if queries else ""
    return Line("user", own_words(written), at=at)


def _calls(entry: Entry) -> tuple[ToolCall, ...]:
    """They have no ids. As none has a result either, one serves for all."""
    return tuple(
        turns.tool_call(_TOOLS.get(name, name), each.get("input"), _CALL)
        for each in turns.blocks(part(entry, "message").get("content"))
        if each.get("type") == "tool_use" and (name := word(each, "name"))
    )


def results(_entry: Entry) -> list[Result]:
    return [Result(_CALL, "unchecked", "")]
