"""What the exports of chat applications have in common: a tree of messages, of which one path was kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from mossbook.core.errors import InvalidInput
from mossbook.exchange.formats.importer import Found, Item, key_of, label, moment
from mossbook.exchange.tally import Tally
from mossbook.transcripts import own_words, session_handle
from mossbook.transcripts.turns import TOOL_OUTPUT

NOT_SPOKEN = TOOL_OUTPUT.reason


@dataclass(frozen=True, slots=True)
class ChatMessage:
    parent: str | None
    role: str | None = None  # None for a node that holds no message
    text: str = ""
    at: object = None
    left_out: str | None = None  # why, if it is


@dataclass(frozen=True, slots=True)
class Chat:
    host: str
    id: object
    title: object
    started: object
    messages: Mapping[str, ChatMessage]  # by id
    last: object = None  # the id of the message at which the person left it


def items(chat: Chat, place: str, tally: Tally) -> Found:
    """The messages on the kept path, in order. One without a time takes that of the one before."""
    kept = _kept_path(chat)
    if abandoned := sum(each.role is not None for key, each in chat.messages.items() if key not in kept):
        tally.skip("messages on abandoned branches", abandoned)
        if chat.last and str(chat.last) not in chat.messages:
            tally.notice(
                f"{place}: the message that ends the conversation is missing; the newest branch was taken."
            )
    conversation = str(chat.id or f"{chat.started} {chat.title}")
    title = label(chat.title)
    at = _time(chat.started, None, place, tally)
    for message_id, message in kept.items():
        if message.role is None:
            continue
        text = own_words(message.text)
        if message.left_out or not text:
            tally.skip(message.left_out or "messages without text")
            continue
        at = _time(message.at, at, place, tally)
        fields = {
            "content": text,
            "type": "message",
            "author": message.role,
            "session": session_handle(chat.host, conversation),
            "source": label(f"{chat.host}: {title}" if title else chat.host),
            "occurred_at": at,
        }
        yield Item(place, key_of(chat.host, conversation, message_id, text), fields)


def _time(written: object, before: datetime | None, place: str, tally: Tally) -> datetime | None:
    try:
        return moment(written, "The time") or before
    except InvalidInput as error:
        tally.notice(f"{place}: the time of the message before was used. {error}")
        return before


def _kept_path(chat: Chat) -> dict[str, ChatMessage]:
    messages = chat.messages
    parents = {each.parent for each in messages.values()}
    leaves = [key for key in messages if key not in parents] or list(messages)
    last = chat.last if isinstance(chat.last, str) and chat.last in messages else None
    key = last or max(reversed(leaves), key=lambda each: _age(messages[each]), default=None)
    path: dict[str, ChatMessage] = {}
    while key is not None and key in messages and key not in path:
        path[key] = messages[key]
        key = messages[key].parent
    return dict(reversed(path.items()))


def _age(message: ChatMessage) -> float:
    try:
        at = moment(message.at, "The time")
    except InvalidInput:
        return 0
    return at.timestamp() if at else 0
