"""Coding agents' chats, for imports and `learn`. What is kept, and its keys, are the same as a hook's."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from mossbook.core.errors import InvalidInput, shown
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Format, Found, Item, Reading
from mossbook.exchange.formats.rows import date_in
from mossbook.text.front_matter import plain_lines
from mossbook.transcripts import (
    Turn,
    aider,
    claude_code,
    codex,
    cursor,
    gemini,
    markdown_chats,
    session_handle,
)
from mossbook.transcripts.actions import Result
from mossbook.transcripts.folders import held_in
from mossbook.transcripts.reader import Conversation
from mossbook.transcripts.turns import TOOL_OUTPUT, Chat, Entry

_TOP = 4_000  # characters


def turns_in(name: str, reading: Reading, *, with_rewound: bool) -> Iterator[Turn]:
    """`name` is the format's. Leaving out what was rewound means holding the whole conversation."""
    document = reading.document
    if name in _CHATS and (name != cursor.HOST or not document.is_json):
        chats = list(_CHATS[name](plain_lines(document.text())))
        if not any(each.lines for each in chats):
            reading.tally.notice(f"{document.name} holds no messages.")
        for chat in chats:
            yield from _from_chat(chat, reading)
        return
    is_subagent = document.path.parent.name == "subagents"
    conversation = Conversation(document.path.name, name, folder=_folder(document), is_subagent=is_subagent)
    conversation.time = document.modified
    unknown: set[str] = set()
    for line, entry in _entries(name, reading):
        if ignored := conversation.add(entry, line, line):
            reading.tally.skip("records of unknown types" if ignored.is_unknown else ignored.reason)
            if ignored.is_unknown and ignored.reason not in unknown:
                unknown.add(ignored.reason)
                reading.tally.notice(f"{document.place(line)}: {ignored.reason}, passed over.")
        yield from conversation.take() if with_rewound else ()
    conversation.finish()
    for turn in conversation.take():
        if with_rewound or turn.offset not in conversation.rewound:
            yield turn
        else:
            reading.tally.skip("messages that were rewound")


def _entries(name: str, reading: Reading) -> Iterator[tuple[int, Entry]]:
    for line, entry in reading.objects():
        yield line, entry
        if name == gemini.HOST and isinstance(listed := entry.get("messages"), list):  # its earlier form
            yield from ((line, each if isinstance(each, dict) else {}) for each in listed)


def _from_chat(chat: Chat, reading: Reading) -> list[Turn]:
    conversation = Conversation(chat.session, chat.host, folder=_folder(reading.document))
    conversation.time = _started(chat, reading) or reading.document.modified
    prompts = 0
    for number, line in chat.lines:
        prompts += line.role == "user"
        conversation.add_line(line, {}, prompts, number)
        conversation.settle([Result("", "ok", "")])  # these files tell only of calls that were made
    conversation.finish()
    return conversation.take()


def _started(chat: Chat, reading: Reading) -> datetime | None:
    if not chat.started:
        return None
    # SpecStory's early titles are in the person's locale, and the file's name may settle their order.
    named = re.match(r"(\d{4})-(\d\d)-(\d\d)_", reading.document.path.name)
    written = re.match(r"(\d\d?)[/-](\d\d?)[/-]\d{4}", chat.started)
    orders = {(int(named[2]), int(named[3])): "mdy", (int(named[3]), int(named[2])): "dmy"} if named else {}
    order = reading.date_order or (orders.get((int(written[1]), int(written[2]))) if written else None)
    try:
        at = date_in(chat.started, "The date", order)
        lacks_zone = re.search(r"(?i)[ T]\d\d?:\d\d(?::\d\d)?(?:\s[AP]M)?$", chat.started)
        return at.replace(tzinfo=None).astimezone() if lacks_zone else at
    except (InvalidInput, OSError, OverflowError) as error:
        if "ambiguous" in str(error) and reading.may_ask:
            raise InvalidInput(
                f"Its date {shown(chat.started)} is ambiguous. Give --date-order (dmy or mdy)."
            ) from None
        return None


def _folder(document: SourceFile) -> str | None:
    return held_in(Path(document.path))


def _read(name: str, reading: Reading) -> Found:
    # Gemini CLI deletes what was rewound. The others keep it, in files that may be too large to hold.
    for turn in turns_in(name, reading, with_rewound=name != gemini.HOST):
        if turn.role != "user" and not turn.is_final:
            reading.tally.skip("remarks between tool calls" if turn.text else TOOL_OUTPUT.reason)
            continue
        if turn.at is reading.document.modified:
            when = "when their file was last changed" if turn.at else "today"
            reading.tally.notice(f"Some messages ({name}) have no time, and are dated {when}.")
        fields = {
            "content": turn.text,
            "type": "message",
            "author": turn.role,
            "session": session_handle(turn.host, turn.session),
            "source": turn.host,
            "occurred_at": turn.at,
        }
        yield Item(reading.document.place(turn.end), turn.source_key, fields, folder=turn.cwd)


def _format(
    name: str,
    description: str,
    is_record: Callable[[Entry], bool] = lambda _: False,
    is_top: Callable[[str], bool] = lambda _: False,
) -> Format:
    def recognises(document: SourceFile) -> bool:
        is_named = name == aider.HOST and document.path.name == aider.FILE
        return is_named or is_top(plain_lines(document.head[:_TOP])) or any(map(is_record, document.sample))

    return Format(name, description, recognises, partial(_read, name))


_CHATS = {
    aider.HOST: aider.chats,
    markdown_chats.SPECSTORY: markdown_chats.specstory_chats,
    cursor.HOST: markdown_chats.cursor_chats,
}
FORMATS = (
    _format(codex.HOST, "Codex's transcripts", codex.wrote),
    _format(claude_code.HOST, "Claude Code's transcripts", claude_code.wrote),
    _format(gemini.HOST, "Gemini CLI's chats", gemini.wrote),
    _format(
        cursor.HOST, "Cursor's transcripts and exported chats", cursor.wrote, markdown_chats.is_cursor_export
    ),
    _format(markdown_chats.SPECSTORY, "SpecStory's history", is_top=markdown_chats.is_specstory),
    _format(aider.HOST, f"aider's {aider.FILE}", is_top=aider.wrote),
)
