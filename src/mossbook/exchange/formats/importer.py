"""What an importer is: a test for its format, and a reader that yields what it finds."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.core.ids import digest
from mossbook.exchange.files import SourceFile
from mossbook.exchange.json_stream import Bad, Located
from mossbook.exchange.pages import Pages
from mossbook.exchange.tally import Tally
from mossbook.text.dates import parse_moment

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(slots=True)
class Item:
    """A memory to be."""

    place: str
    key: str  # its `source_key`: a digest, the same whenever this is read again
    fields: dict[str, Any]
    names: tuple[str, ...] = ()  # by which relations may point at it
    part_of: str | None = None  # the key of an earlier item
    edited_at: datetime | None = None  # when the source last changed what it holds under this key
    folder: str | None = None  # where it was said, which decides its space


@dataclass(frozen=True, slots=True)
class Relation:
    """A link between items, by their names. It is made once everything has been read."""

    source: str
    target: str
    kind: str
    reason: str = ""


Found = Iterator[Item | Relation]


@dataclass(frozen=True, slots=True)
class Reading:
    """One document on its way in."""

    document: SourceFile
    tally: Tally = field(repr=False)
    column: str | None = None
    date_order: str | None = None
    pages: Pages = field(default_factory=Pages, repr=False)  # of the whole import
    may_ask: bool = True  # to be run again with an option

    def problem(self, line: int, what: object) -> None:
        self.tally.problem(self.document.place(line), what)

    def page(self, around: dict[str, Any], size: int) -> None:
        self.pages.add(self.document.name, around, size)
        self.tally.skip("graph relations", len(objects_in(around.get("relations"))))

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The document's JSON objects. Anything else in it is reported."""
        for line, value in self._records():
            if isinstance(value, dict):
                yield line, value
            else:
                self.problem(
                    line, value.why if isinstance(value, Bad) else "This is not a JSON object. Mend it."
                )

    def _records(self) -> Iterator[Located]:
        """Damage ends the records and not the reader, which may still be holding something."""
        try:
            yield from self.document.records(self.page)
        except InvalidInput as error:
            self.tally.stopped(self.document.name, error)

    def each(self, read: Callable[[dict[str, Any], str], Found]) -> Found:
        """What `read` finds in each object, given it and its place. One that it refuses is reported."""
        for line, record in self.objects():
            try:
                yield from read(record, self.document.place(line))
            except InvalidInput as error:
                self.problem(line, error)


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    description: str
    recognises: Callable[[SourceFile], bool]
    read: Callable[[Reading], Found]


def key_of(kind: str, *parts: object) -> str:
    """White space is left out, so that line ends and wrapping make nothing new."""
    return f"{kind}:" + digest("\n".join([" ".join(str(part).split()) for part in parts]))


def storable(text: str) -> str:
    """Exports hold NULs and halves of emoji. Neither is worth losing a message for."""
    if text.isascii() and "\0" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text.rstrip("\0"))


def label(value: object) -> str | None:
    """A title or a name, as far as it fits."""
    if not isinstance(value, (str, int)) or isinstance(value, bool):
        return None
    return storable(str(value)).strip()[: limits.LABEL_CHARACTERS] or None


def moment(value: object, name: str) -> datetime | None:
    return parse_moment(value, name) if value else None


def objects_in(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
