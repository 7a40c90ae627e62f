"""Adding to a document as its author would: every byte that need not change stays."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mossbook.bank.documents import DATE_KEYS, TAG_KEYS, key_of, read_properties, tags_in
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.files import decode
from mossbook.core.memory import tag_key
from mossbook.text import front_matter, markdown
from mossbook.text.front_matter import plain_lines, quoted, spelled

_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_ENCODINGS = (
    *((mark, "utf-8") for mark in (b"", codecs.BOM_UTF8)),
    *((mark, name) for name in _WIDE for mark in ("\ufeff".encode(name), b"")),
    (b"", "cp1252"),
)
_LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")
_ENTRY = re.compile(r"([\"']?([\w-][\w -]{0,80}+)[\"']?[ \t]*+[:=])([ \t]*+)(.*)")
_VALUE = re.compile(r"\"[^\"]*+\"|'[^']*+'|(?:[^\s#]\S*+(?>[ \t]++[^\s#]\S*+)*+)?")
_ITEM = re.compile(r"[ \t]*+- ")


@dataclass(slots=True)
class Text:
    """A file's lines, each with its own line end, and how they were saved."""

    name: str
    lines: list[str]
    mark: bytes
    encoding: str
    end: str  # for new lines

    @classmethod
    def of(cls, data: bytes, name: str) -> Self:
        text = decode(data, name)
        mark, encoding = next(
            (mark, encoding)
            for mark, encoding in _ENCODINGS
            if mark + text.encode(encoding, "replace") == data
        )
        ends = Counter(re.findall(r"\r\n|\r|\n", text))
        return cls(name, _LINE.findall(text), mark, encoding, max(ends, key=ends.__getitem__, default="\n"))

    @property
    def plain(self) -> str:
        return plain_lines("".join(self.lines))

    def insert(self, index: int, text: str) -> None:
        if index and not self.lines[index - 1].endswith(("\r", "\n")):
            self.lines[index - 1] += self.end
        self.lines[index:index] = [line + self.end for line in text.split("\n")]

    def put(self, index: int, line: str) -> None:
        self.lines[index] = line + self.lines[index][len(self.line(index)) :]

    def line(self, index: int) -> str:
        return self.lines[index].rstrip("\r\n")

    def saved(self) -> bytes:
        try:
            return self.mark + "".join(self.lines).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InvalidInput(
                f"{self.name} is saved as Windows-1252, which has no {shown(error.object[error.start])}. "
                "Save it as UTF-8 first."
            ) from None


def amend(text: Text, content: str, *, heading: str | None, tags: Sequence[str], date: str) -> None:
    """Put the content at the end of the heading's section, or of the file, and renew the front matter."""
    before = front_matter.split(text.plain)
    if before.problem:
        raise InvalidInput(f"{text.name} cannot be brought up to date. {before.problem}")
    _add_content(text, before, content, heading)
    known = set(map(tag_key, read_properties(before.data).tags))
    new_tags = [tag for tag in tags if tag_key(tag) not in known]
    if front_matter.locate(text.plain):
        _set_date(text, date)
        if new_tags:
            _add_tags(text, new_tags)
    else:
        text.insert(
            0, front_matter.render({**({"tags": new_tags} if new_tags else {}), "last_updated": date})
        )
    _verify(text, before.data, known | set(map(tag_key, new_tags)))


def _add_content(text: Text, split: front_matter.Split, content: str, heading: str | None) -> None:
    sections = markdown.sections(split.body, split.body_line) if heading else []
    wanted = (heading or "").casefold()
    section = next(
        (each for each in sections if each.headings and each.headings[-1].casefold() == wanted), None
    )
    index = section.last_line if section else len(text.lines)
    block = f"## {heading}\n\n{content}" if heading and not section else content
    above = "\n" if index and text.line(index - 1).strip() else ""
    below = "\n" if index < len(text.lines) and text.line(index).strip() else ""
    text.insert(index, above + block + below)


@dataclass(frozen=True, slots=True)
class _Place:
    """Where a key stands in the front matter, or would."""

    index: int
    end: int  # the line of the closing fence, or of TOML's first table
    is_toml: bool
    key: str = ""  # with its colon; empty when it is absent
    gap: str = ""
    rest: str = ""


def _place(text: Text, keys: Sequence[str]) -> _Place:
    plain = text.plain
    block = front_matter.locate(plain)
    assert block
    first, end = plain.count("\n", 0, block.start), plain.count("\n", 0, block.end)
    is_toml = block.fence == "+++"
    if is_toml:
        end = next((index for index in range(first, end) if text.line(index).startswith("[")), end)
    entries = {
        key_of(found[2]): (index, found)
        for index in range(first, end)
        if (found := _ENTRY.match(text.line(index)))
    }
    for key in filter(entries.__contains__, keys):
        index, found = entries[key]
        return _Place(index, end, is_toml, found[1], found[3] or " ", found[4])
    return _Place(end, end, is_toml)


def _parted(rest: str) -> tuple[str, str]:
    """A value on one line, and the comment after it."""
    found = _VALUE.match(rest)
    value = found[0] if found else ""
    return value, rest[len(value) :] if value or not rest else f" {rest}"


def _set_date(text: Text, date: str) -> None:
    place = _place(text, DATE_KEYS)
    if not place.key:
        text.insert(place.end, f"last_updated{' =' if place.is_toml else ':'} {date}")
        return
    value, comment = _parted(place.rest)
    quote = value[0] if value.startswith(("'", '"')) else ""
    text.put(place.index, f"{place.key}{place.gap}{quote}{date}{quote}{comment}")


def _add_tags(text: Text, tags: Sequence[str]) -> None:
    place = _place(text, TAG_KEYS)
    listed = ", ".join(map(quoted if place.is_toml else spelled, tags))
    value, comment = _parted(place.rest)
    start = f"{place.key}{place.gap}"
    if not place.key:
        text.insert(place.end, f"tags{' =' if place.is_toml else ':'} [{listed}]")
    elif value.startswith("[") and value.endswith("]"):
        inside = value[1:-1].rstrip().removesuffix(",")
        text.put(place.index, f"{start}[{inside}{', ' * bool(inside)}{listed}]{comment}")
    elif place.rest.startswith("["):  # it goes on over several lines
        text.put(place.index, f"{start}[{listed},{place.rest[1:]}")
    elif not value and (items := _items(text, place)):
        dash = text.line(items[-1]).partition("-")[0] + "- "
        text.insert(items[-1] + 1, "\n".join(dash + spelled(tag) for tag in tags))
    else:
        held = [] if value in ("null", "~") else tags_in(value.strip("\"'"))
        whole = ", ".join([*map(quoted if place.is_toml else spelled, held), listed])
        text.put(place.index, f"{start}[{whole}]{comment}")


def _items(text: Text, place: _Place) -> list[int]:
    below = range(place.index + 1, place.end)
    stop = next(
        (index for index in below if _ENTRY.match(text.line(index)) and not _ITEM.match(text.line(index))),
        place.end,
    )
    return [index for index in range(place.index + 1, stop) if _ITEM.match(text.line(index))]


def _verify(text: Text, before: dict[str, object], tags: set[str]) -> None:
    """Lines were edited, not YAML, so read the result again."""
    after = front_matter.split(text.plain)
    others = [
        {name: value for name, value in data.items() if key_of(name) not in (*DATE_KEYS, *TAG_KEYS)}
        for data in (before, after.data)
    ]
    found = read_properties(after.data)
    if after.problem or others[0] != others[1] or not found.updated or set(map(tag_key, found.tags)) != tags:
        raise InvalidInput(
            f"The front matter of {text.name} is laid out in a way that cannot be updated safely. "
            "Put `tags` and `last_updated` on one line each, or edit the file yourself."
        )
