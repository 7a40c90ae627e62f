"""Chat messages in the shapes that callers use: plain, OpenAI's two, and Anthropic's."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from mossbook.core.errors import InvalidInput, shown
from mossbook.core.memory import tag_key
from mossbook.sessions.records import is_deeper
from mossbook.text import values
from mossbook.text.token_budget import estimate_tokens

Message = dict[str, Any]
Kind = Literal["system", "user", "assistant", "tool"]
Slot = tuple[dict[str, Any], str]  # an object, and the key under which it holds text that may be rewritten

MESSAGES = 100_000
CHARACTERS = 50_000_000
DEPTH = 100

_FRAME_TOKENS = 4
_ATTACHMENT_TOKENS = 1_500  # about what a screenshot costs; its base64 says nothing of that
_ATTACHMENTS = ("image", "image_url", "input_image", "input_audio", "document", "file", "input_file")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_MISPLACED = ("parts", "text", "message", "value", "body", "content")  # where other formats keep the words
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


def checked(given: object) -> list[Message]:
    """A copy of the messages as JSON data."""
    if not isinstance(given, list | tuple):
        raise InvalidInput(f"messages must be a list of objects with a role and content, not {shown(given)}.")
    spelled, room = bytearray(), CHARACTERS
    for piece in _as_json(values.items(given, "messages", MESSAGES)):
        if (room := room - len(piece)) < 0:
            raise InvalidInput(
                f"messages are over the limit of {CHARACTERS:,} characters. Compress them in parts."
            )
        spelled += piece.encode(errors="surrogatepass")
    messages: list[Message] = json.loads(spelled)
    for number, message in enumerate(messages):
        _check(message, f"messages[{number}]")
    return messages


def _as_json(messages: list[Any]) -> Iterator[str]:
    """In pieces, since a list that holds one text many times is small until it is written out."""
    try:
        yield from json.JSONEncoder(default=_as_data, ensure_ascii=False).iterencode(messages)
    except RecursionError:
        raise InvalidInput(f"messages are nested more than {DEPTH} levels deep. Flatten them.") from None
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"messages cannot be read: {error}. Give a list of JSON objects.") from None


def _as_data(value: object) -> object:
    """The providers' SDKs hand out Pydantic models, which people append to their lists as they are."""
    if callable(dump := getattr(value, "model_dump", None)):
        return dump(mode="json", exclude_none=True, by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"they hold a {type(value).__name__}")


def _check(message: object, name: str) -> None:
    if not isinstance(message, dict):
        raise InvalidInput(f"{name} must be an object with a role and content, not {shown(message)}.")
    if "role" in message or message.get("type") in (None, "message", *_KINDS):
        _check_speech(message, name)
    content = message.get("content")
    if not (content is None or isinstance(content, str) or _objects(content) == content):
        raise InvalidInput(f"The content of {name} must be text or a list of content blocks.")
    values.labels(message.get("tags"), f"the tags of {name}")
    if is_deeper(message, DEPTH):
        raise InvalidInput(f"{name} is nested more than {DEPTH} levels deep. Flatten it.")


def _check_speech(message: Message, name: str) -> None:
    """Read loosely, a system prompt would pass for an answer, or a long message for an empty one."""
    if "role" not in message and message.get("type") in list(_KINDS):
        raise InvalidInput(f"{name} names its speaker under `type`. Put that under `role`.")
    values.choice(message.get("role"), f"role of {name}:", list(_KINDS))
    for key in message:
        if key == "parts" or ("content" not in message and key.lower() in _MISPLACED):
            raise InvalidInput(f"{name} has `{key}`, which is not read. Put its text under `content`.")


def kind(message: Message) -> Kind:
    """Who speaks. Anthropic sends a tool's result as the user, and OpenAI's Responses items have no role."""
    if "role" not in message:
        return "tool" if str(message["type"]).endswith(("_output", "_response")) else "assistant"
    spoken = _KINDS[message["role"].strip().lower()]
    return "tool" if spoken == "user" and answered(message) else spoken


def tags(message: Message) -> set[str]:
    return set(map(tag_key, values.labels(message.get("tags"), "tags")))


def called(message: Message) -> list[str]:
    """The ids of the tool calls that a message makes."""
    calls = _objects(message.get("tool_calls")) + _objects(message.get("content"))
    ids = [each.get("id") for each in calls]
    return [str(each) for each in (*ids, None if "output" in message else message.get("call_id")) if each]


def answered(message: Message) -> list[str]:
    """The ids of the tool calls whose results a message holds."""
    ids = [block.get("tool_use_id") for block in _objects(message.get("content"))]
    ids += [message.get("tool_call_id"), message.get("call_id") if "output" in message else None]
    return [str(each) for each in ids if each]


def slots(holder: dict[str, Any]) -> Iterator[Slot]:
    """The texts that can change without making the message invalid: never arguments or signed thinking."""
    if holder.get("type") == "reasoning":
        return
    for key in ("content", "output"):
        if isinstance(holder.get(key), str):
            yield holder, key
        for block in _objects(holder.get(key)):
            if block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str):
                yield block, "text"
            elif block.get("type") == "tool_result":
                yield from slots(block)


def text(message: Message) -> str:
    """All that a model reads of a message, attachments aside."""
    return "\n".join(part or "[attachment]" for part in _parts(message) if part != "")


def transcript(messages: list[Message]) -> str:
    return "\n\n".join(f"[{kind(each)}]\n{text(each)}" for each in messages)


def prose(message: Message) -> str:
    return "\n".join(holder[key] for holder, key in slots(message))


def calls(message: Message) -> list[str]:
    """Each tool call, as its name and arguments."""
    listed = [each.get("function") or each for each in _objects(message.get("tool_calls"))]
    blocks = [each for each in _objects(message.get("content")) if each.get("type") == "tool_use"]
    found = _objects([*listed, *blocks, message.get("function_call"), "arguments" in message and message])
    return list(map(_call, found))


def tokens(message: Message) -> int:
    return _FRAME_TOKENS + sum(
        _ATTACHMENT_TOKENS if part is None else estimate_tokens(part) for part in _parts(message)
    )


def _parts(message: Message) -> Iterator[str | None]:
    """Texts, and None for each attachment."""
    said = list(_content(message.get("content", message.get("output"))))
    made = calls(message)
    yield from said + made
    if "role" not in message and not said and not made:
        yield _spelled({key: value for key, value in message.items() if key != "encrypted_content"})


def _content(content: object) -> Iterator[str | None]:
    if not isinstance(content, list):
        yield from [] if content is None else [_spelled(content)]
        return
    for block in content:
        form = block.get("type") if isinstance(block, dict) else None
        if form in _TEXT_BLOCKS or form == "thinking":
            yield _spelled(block.get("text", block.get("thinking", "")))
        elif form == "tool_result":
            yield from _content(block.get("content"))
        elif form in _ATTACHMENTS:
            source = block.get("source")
            is_text = isinstance(source, dict) and source.get("type") == "text"
            yield _spelled(source.get("data")) if is_text else None
        elif form != "tool_use":
            yield _spelled(block)


def _call(call: dict[str, Any]) -> str:
    arguments = next((call[key] for key in ("arguments", "input", "args") if key in call), call)
    return f"{call.get('name', 'tool')}({_spelled(arguments)})"


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
