"""Claude.ai's data export: `conversations.json`."""

from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.exchange.formats import chats
from mossbook.exchange.formats.chats import Chat, ChatMessage
from mossbook.exchange.formats.importer import Format, Found, Reading, objects_in
from mossbook.transcripts.turns import joined, word

_NAME = "claude-ai"
_ROLES = {"human": "user", "user": "user", "assistant": "assistant"}


def _read(reading: Reading) -> Found:
    def conversation(record: dict[str, Any], place: str) -> Found:
        yield from chats.items(_chat(record), place, reading.tally)
        messages = objects_in(record["chat_messages"])
        if attached := sum(len(objects_in(each.get("attachments"))) for each in messages):
            reading.tally.skip("attachments", attached)

    return reading.each(conversation)


def _chat(record: dict[str, Any]) -> Chat:
    if not isinstance(record.get("chat_messages"), list):
        raise InvalidInput("This is not a conversation: it has no chat_messages. Export again.")
    messages: dict[str, ChatMessage] = {}
    previous, root = None, None
    for index, each in enumerate(objects_in(record["chat_messages"])):
        parent = word(each, "parent_message_uuid")
        root = root if index else parent
        # Older exports are plain lists, and a parent may have been left out of a newer one.
        is_known = parent in messages or (parent and parent == root)
        key = word(each, "uuid") or str(index)
        messages[key] = _message(each, parent if is_known else previous)
        previous = key
    return Chat(
        host=_NAME,
        id=record.get("uuid"),
        title=record.get("name"),
        started=record.get("created_at"),
        messages=messages,
        last=record.get("current_leaf_message_uuid"),
    )


def _message(message: dict[str, Any], parent: str | None) -> ChatMessage:
    sender, blocks = word(message, "sender"), objects_in(message.get("content"))
    text = joined([word(each, "text") for each in blocks if each.get("type") in ("text", "voice_note")])
    left_out = None if sender in _ROLES else f"messages from {sender[:60]!r}"
    # `text` repeats every block, thinking included, so it only stands in where there are no others.
    if not text and any(each.get("type") in ("thinking", "tool_use", "tool_result") for each in blocks):
        left_out = chats.NOT_SPOKEN
    role = _ROLES.get(sender, sender)
    return ChatMessage(parent, role, text or word(message, "text"), message.get("created_at"), left_out)


FORMAT = Format(
    _NAME,
    "Claude.ai's data export",
    lambda document: any("chat_messages" in each for each in document.sample),
    _read,
)
