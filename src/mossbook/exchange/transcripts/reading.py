"""Reading a transcript that its host may still be writing."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mossbook.core.errors import InvalidInput
from mossbook.exchange.transcripts.conversation import Conversation
from mossbook.exchange.transcripts.events import Entry
from mossbook.exchange.transcripts.turns import Turn
from mossbook.text import json_size

LINE_BYTES = 64_000_000  # a longer line is passed over


def read_transcript(
    path: str | os.PathLike[str], *, offset: int = 0, last_reply: str | None = None
) -> Iterator[Turn]:
    """The turns from `offset` on. Lines that are not understood, or half written, are passed over.

    To resume, give the last turn's `offset`: its exchange, which may have grown, comes again under the
    same keys. `last_reply`, from a host's event, becomes the last turn if the file does not have it yet.
    """
    path = Path(path)
    try:
        if not path.is_file():
            raise InvalidInput(f"There is no transcript at {path}. Check the path.")
        with path.open("rb") as stream:
            yield from _turns(stream, Conversation(path.name), offset, last_reply)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _turns(
    stream: BinaryIO, conversation: Conversation, offset: int, last_reply: str | None
) -> Iterator[Turn]:
    if not 0 <= offset < stream.seek(0, os.SEEK_END):  # the file was replaced by a shorter one
        offset = 0
    if offset:
        stream.seek(0)
        conversation.introduce(_entry(stream.readline(LINE_BYTES)) or {})
    stream.seek(offset)
    while line := stream.readline(LINE_BYTES):
        if entry := _entry(line):
            conversation.add(entry, offset, offset + len(line))
            yield from conversation.take()
        offset += len(line)
    conversation.finish(last_reply)
    yield from conversation.take()


def _entry(line: bytes) -> Entry | None:
    text = line.decode("utf-8-sig", "replace")
    try:
        entry = None if json_size.has_too_many(text) else json.loads(text)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None
