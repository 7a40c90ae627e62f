"""Lists of messages, as OpenAI's two APIs and Anthropic's take them, read into turns."""

from collections.abc import Mapping

from mossbook.core.errors import InvalidInput, shown
from mossbook.core.ids import digest
from mossbook.text import values
from mossbook.transcripts import claude_code, codex, turns
from mossbook.transcripts.actions import result
from mossbook.transcripts.boilerplate import own_words
from mossbook.transcripts.reader import Conversation
from mossbook.transcripts.turns import Entry, Line, ToolCall, Turn, part, word

HOST = "messages"
MESSAGES, CHARACTERS = 100_000, 50_000_000

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


def read_messages(messages: object, *, session: str | None = None) -> list[Turn]:
    """Without `session`, a conversation is known by its opening, so that a longer copy has the same keys."""
    if not isinstance(messages, list | tuple):
        raise InvalidInput(
            f"messages must be a list of objects with a role and content, not {shown(messages)}."
        )
    if len(messages) > MESSAGES:
        raise InvalidInput(f"messages are over the limit of {MESSAGES:,}. Give them in parts.")
    entries = [_checked(each, f"messages[{number}]") for number, each in enumerate(messages)]
    if sum(len(text) for each in entries for text in turns.texts(each.get("content"))) > CHARACTERS:
        raise InvalidInput(f"messages are over the limit of {CHARACTERS:,} characters. Give them in parts.")
    lines = list(map(_line, entries))
    name = _opening(lines) if session is None else values.label(session, "session")
    conversation = Conversation(name, HOST)
    for number, (entry, line) in enumerate(zip(entries, lines, strict=True)):
        if line:
            conversation.add_line(line, entry, number, number + 1)
        if entry.get("role") == "tool":
            conversation.settle([result(word(entry, "tool_call_id"), turns.output(entry.get("content")))])
        else:
            conversation.settle(claude_code.block_results(entry.get("content"), "unchecked"))
            conversation.settle(codex.item_results(entry))
    conversation.finish()
    return conversation.take()


def _opening(lines: list[Line | None]) -> str:
    said = []
    for line in filter(None, lines):
        said += [line.text, *(call.id for call in line.tool_calls)]
        if line.role == "assistant":
            break
    return digest("\n".join(said))


def _plain(value: object) -> object:
    """The providers' SDKs hand out Pydantic models, which people append to their lists as they are."""
    if callable(dump := getattr(value, "model_dump", None)):
        return dump(mode="json", exclude_none=True, by_alias=True)
    return dict(value) if isinstance(value, Mapping) else value


def _checked(given: object, name: str) -> Entry:
    message = _plain(given)
    if not isinstance(message, dict):
        raise InvalidInput(f"{name} must be an object with a role and content, not {shown(given)}.")
    if "role" in message or word(message, "type") in ("", "message", *_ROLES):
        if "role" not in message:
            raise InvalidInput(f"{name} has no `role`. Say who speaks: user, assistant, tool or system.")
        message["role"] = _ROLES[values.choice(message["role"], f"role of {name}:", list(_ROLES))]
        if {"content", "tool_calls", "function_call", "refusal"}.isdisjoint(message):
            raise InvalidInput(f"{name} has no `content`. Put its text there.")
    for key, kinds in (("content", "text or a list of content blocks"), ("tool_calls", "a list of objects")):
        value = message.get(key)
        if value is None or (key == "content" and isinstance(value, str)):
            continue
        message[key] = list(map(_plain, value)) if isinstance(value, list | tuple) else [None]
        if not all(isinstance(each, dict) for each in message[key]):
            raise InvalidInput(f"The {key} of {name} must be {kinds}, not {shown(value)}.")
    return message


def _line(entry: Entry) -> Line | None:
    role, content = entry.get("role"), entry.get("content")
    if role is None:
        call = codex.item_call(entry)
        return Line("assistant", tool_calls=(call,)) if call else None
    if role not in ("user", "assistant"):
        return None
    text = turns.joined([own_words(each) for each in turns.texts(content)])
    if role == "user":  # text beside a tool's result is the program's, as a rule
        return Line(role, text) if text and not claude_code.block_results(content, "unchecked") else None
    listed = [*(entry.get("tool_calls") or []), part(entry, "function_call")]
    calls = (*claude_code.block_calls(content), *map(_call, filter(None, listed)))
    return Line("assistant", text, calls) if text or calls else None


def _call(listed: Entry) -> ToolCall:
    call = part(listed, "function") or part(listed, "custom") or listed
    given = call.get("arguments") or call.get("args") or call.get("input")
    return turns.tool_call(word(call, "name"), given, word(listed, "id"))
