"""What the Markdown formats share."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Reading, label, moment
from mossbook.exchange.tally import PRIVATE
from mossbook.text import front_matter
from mossbook.text.secrets import data_without_private, without_private

SUFFIXES = (".md", ".markdown", ".mdc")
RULE_FILES = (".cursorrules", ".windsurfrules", ".clinerules")

_DATES = ("date", "created", "created_at", "modified", "updated")


@dataclass(frozen=True, slots=True)
class Note:
    data: dict[str, Any]  # the front matter, with its keys in lower case
    body: str
    body_line: int
    fields: dict[str, Any]  # what every memory from this note has


def is_markdown(document: SourceFile) -> bool:
    return document.suffix in SUFFIXES or document.path.name in RULE_FILES


def front_of(document: SourceFile) -> dict[str, Any]:
    return _lowered(front_matter.split(document.head).data)


def read_note(reading: Reading) -> Note:
    document = reading.document
    split = front_matter.split(document.text())
    if split.problem and "*" not in str(split.data.get("globs")):  # Cursor does not quote those
        reading.tally.notice(f"{document.name}: {split.problem}")
    # Before the note is cut into memories, since a private part may span several.
    data, body = data_without_private(split.data), without_private(split.body)
    if (data, body) != (split.data, split.body):
        reading.tally.notice(PRIVATE)
    data = _lowered(data)
    fields = {
        "source": label(document.path.name or document.name),
        "tags": tags_in(data.get("tags")),
        "occurred_at": _date(data, reading),
    }
    return Note(data, body, split.body_line, fields)


def tags_in(value: object) -> list[str]:
    """A list of tags, or a text that lists them."""
    if isinstance(value, str):
        written = (
            without_private(value).strip().strip("[]").replace(";", ",").replace("|", ",").replace(" #", ",")
        )
        value = [each.strip().strip("\"'") for each in written.split(",")]
    listed = map(label, value if isinstance(value, list) else [value])
    return [tag for each in listed if (tag := (each or "").lstrip("#"))]


def _lowered(data: dict[str, Any]) -> dict[str, Any]:
    return {name.lower(): value for name, value in data.items()}


def _date(data: dict[str, Any], reading: Reading) -> datetime | None:
    name = next((each for each in _DATES if data.get(each)), "date")
    try:
        return moment(data.get(name), name)
    except InvalidInput as error:
        reading.tally.notice(f"{reading.document.name} was imported without its date: {error}")
        return None
