"""Claude Code's memory folder: an index, MEMORY.md, and a file for each topic."""

import re
from dataclasses import replace
from typing import Any

from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats import markdown
from mossbook.exchange.formats.importer import Format, Found, Item, Reading, key_of, label
from mossbook.exchange.formats.instructions import read_sections
from mossbook.transcripts.turns import part

_NAME = "claude-memory"
_INDEX = "memory.md"
_KINDS = ("user", "feedback", "project", "reference")
_POINTER = re.compile(r"^[-*+] \[[^\[\]\n]{1,300}\]\([^():\n]{1,300}\.md\).*$", re.MULTILINE)


def _kind(front: dict[str, Any]) -> str | None:
    kind = front.get("type") or part(front, "metadata").get("type")
    return kind if kind in _KINDS else None


def _recognises(document: SourceFile) -> bool:
    front, path = markdown.front_of(document), document.path
    is_placed = path.name.lower() == _INDEX or path.parent.name == "memory"
    return "permalink" not in front and (is_placed or bool(_kind(front) and "name" in front))


def _read(reading: Reading) -> Found:
    note = markdown.read_note(reading)
    kind = _kind(note.data)
    if not kind:
        is_index = reading.document.path.name.lower() == _INDEX
        body, pointers = _POINTER.subn("", note.body) if is_index else (note.body, 0)
        reading.tally.skip("index lines that point to another file", pointers)
        yield from read_sections(reading, replace(note, body=body))
        return
    name, description = label(note.data.get("name")), label(note.data.get("description"))
    text = note.body.strip() or description or ""
    content = f"# {name}\n\n{text}" if name and text else text
    fields = {**note.fields, "content": content, "summary": description, "tags": [kind, *note.fields["tags"]]}
    yield Item(reading.document.name, key_of(_NAME, content), fields)


FORMAT = Format(_NAME, "Claude Code's memory folder", _recognises, _read)
