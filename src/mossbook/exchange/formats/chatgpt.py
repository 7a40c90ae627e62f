"""ChatGPT's data export: `conversations.json`, or its numbered shards."""

import re
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats import chats
from mossbook.exchange.formats.chats import Chat, ChatMessage
from mossbook.exchange.formats.importer import Format, Found, Reading
from mossbook.transcripts.turns import Entry, part, word

_NAME = "chatgpt"
_SPOKEN = ("text", "multimodal_text", "code")
_ENTITY = re.compile(
    '\ue200entity\ue202\\["[^"\ue200]{0,100}",\\s?"([^"\ue200]{1,300})"[^\ue200\ue201]{0,500}\ue201'
)
# The second kind also turns up as its UTF-8 bytes read as Windows-1252.
_CITATION = re.compile(
    " ?\ue200[^\ue200\ue201]{0,2000}\ue201|[\ue200-\ue206]"
    "|【[\\d:]{1,20}†[^【】]{0,200}】|ã€\x90[\\d:]{1,20}â€\xa0[^ã]{0,200}ã€‘"
)


def _recognises(document: SourceFile) -> bool:
    return any(
        isinstance(each.get("mapping"), dict)
        and not {"title", "current_node", "create_time"}.isdisjoint(each)
        for each in document.sample
    )


def _read(reading: Reading) -> Found:
    if reading.document.was_named and re.fullmatch(r"conversations-\d{1,9}", reading.document.path.stem):
        reading.tally.notice(
            f"{reading.document.name} is one numbered part of an export. Give its folder for all."
        )
    return reading.each(lambda record, place: chats.items(_chat(record), place, reading.tally))


def _chat(record: dict[str, Any]) -> Chat:
    if not isinstance(record.get("mapping"), dict):
        raise InvalidInput("This is not a conversation: it has no mapping. Export again.")
    return Chat(
        host=_NAME,
        id=record.get("conversation_id") or record.get("id"),
        title=record.get("title"),
        started=record.get("create_time"),
        messages={key: _message(node) for key, node in record["mapping"].items() if isinstance(node, dict)},
        last=record.get("current_node"),
    )


def _message(node: Entry) -> ChatMessage:
    message, parent = part(node, "message"), word(node, "parent") or None
    if not message:
        return ChatMessage(parent)
    role, content = word(part(message, "author"), "role"), part(message, "content")
    left_out = None
    if role == "system" or part(message, "metadata").get("is_visually_hidden_from_conversation"):
        left_out = "hidden and system messages"
    elif role not in ("user", "assistant") or (message.get("recipient") or "all") != "all":
        left_out = chats.NOT_SPOKEN
    elif (kind := word(content, "content_type") or "text") not in _SPOKEN:
        is_thinking = kind in ("thoughts", "reasoning_recap")
        left_out = chats.NOT_SPOKEN if is_thinking else f"messages of the type {kind[:60]!r}"
    text = _text(content)
    if role == "assistant":
        text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
    return ChatMessage(parent, role, text, message.get("create_time"), left_out)


def _text(content: Entry) -> str:
    """Beside strings, parts may be images, and transcriptions of speech."""
    parts = content.get("parts")
    listed = parts if isinstance(parts, list) else [parts or content]
    texts = (word(each, "text") if isinstance(each, dict) else each for each in listed)
    return "\n".join(each for each in texts if each and isinstance(each, str))


FORMAT = Format(_NAME, "ChatGPT's data export", _recognises, _read)
