"""What compression took out of a conversation, kept under a pointer."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mossbook.core.errors import InvalidInput, NotFound, shown
from mossbook.core.history import Tombstone
from mossbook.core.ids import CITED_ID, MEMORY_ID, derived_id
from mossbook.core.records import Record, RecordKind
from mossbook.sessions.compression import messages
from mossbook.sessions.compression.messages import Message
from mossbook.store.protocol import Reader
from mossbook.text import values
from mossbook.text.prompt_tags import entries
from mossbook.workspace.workspace import Workspace, known_ids

POINTER = re.compile(r"\bblob_[a-z2-7]{12}\b")


@dataclass(frozen=True, slots=True)
class Piece:
    """Whole messages, already redacted. Equal messages give an equal pointer."""

    messages: list[Message]
    pointer: str

    @classmethod
    def of(cls, redacted: list[Message]) -> "Piece":
        return cls(redacted, derived_id(RecordKind.PIECE, json.dumps(redacted, sort_keys=True)))


def keep(workspace: Workspace, pieces: Iterable[Piece]) -> None:
    with workspace.writing(within=()) as (writer, spaces):
        space = spaces.ensure(writer)
        for piece in pieces:
            if writer.record(spaces.own, RecordKind.PIECE, piece.pointer) is None:
                text = "\n".join(map(messages.text, piece.messages))
                short = known_ids(writer, spaces, [*entries(text), *CITED_ID.findall(text)])
                record = Record(
                    space_id=space.id,
                    kind=RecordKind.PIECE,
                    key=piece.pointer,
                    value=_stored(piece.messages),
                    updated_at=workspace.now(),
                    quotes=sorted({*MEMORY_ID.findall(text), *short}),
                )
                writer.put_record(record)


def is_pointer(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower().startswith(f"{RecordKind.PIECE}_")


def fetch(workspace: Workspace, pointer: object) -> list[Message]:
    """The messages that a pointer stands for, as they were given."""
    with workspace.reading() as (reader, spaces):
        value = _find(reader, spaces.reachable, pointer).value
    found: list[Message] = json.loads(value["json"]) if "json" in value else value["messages"]
    return found


def fetch_text(workspace: Workspace, pointer: object) -> str:
    """The text of one message exactly; of several, each under its speaker."""
    found = fetch(workspace, pointer)
    return messages.text(found[0]) if len(found) == 1 else messages.transcript(found)


def erase(workspace: Workspace, pointer: object) -> bool:
    """Delete a piece for good. True while another reader still holds its text in the store's files."""
    with workspace.writing() as (writer, spaces):
        record = _find(writer, spaces.reachable, pointer)
        key = record.key
        if writer.record(spaces.in_scope, RecordKind.PIECE, key) is None:
            raise InvalidInput(f"{key} belongs to another space. Name that space to erase it.")
        writer.delete_record(spaces.in_scope, RecordKind.PIECE, key)
        writer.put_tombstone(Tombstone(key, record.space_id, None, workspace.now()))
        writer.demand_scrub()
    return not workspace.store.scrub()


def _find(reader: Reader, spaces: tuple[str, ...], pointer: object) -> Record:
    found = POINTER.search(pointer[:300].lower()) if isinstance(pointer, str) else None
    if not found:
        raise InvalidInput(f"{shown(pointer)} is not a pointer. Give one such as blob_ab3d5fgh7jkm, in full.")
    if record := reader.record(spaces, RecordKind.PIECE, found[0]):
        return record
    raise NotFound(f"Nothing is kept under {found[0]}. It was purged, or it is in another store.")


def _stored(given: list[Message]) -> dict[str, Any]:
    """Tool output can hold a NUL or a lone surrogate, which a store takes only in escaped form."""
    try:
        value: dict[str, Any] = values.data({"messages": given}, "The piece", 2 * messages.CHARACTERS)
    except InvalidInput:
        return {"json": json.dumps(given)}
    return value
