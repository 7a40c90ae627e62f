"""One file of the bank, read into sections that look like memories, and what is wrong with it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, Self

from mossbook.bank.folders import Folder
from mossbook.core.errors import InvalidInput
from mossbook.core.files import read_text
from mossbook.core.ids import derived_id
from mossbook.core.memory import Memory, tag_key
from mossbook.core.plain import Plain
from mossbook.text import front_matter, markdown
from mossbook.text.dates import parse_moment
from mossbook.text.markdown import MarkdownLink, Section
from mossbook.text.passages import summarise
from mossbook.text.secrets import redact, redact_data
from mossbook.text.token_budget import blocks

# As `key_of` spells them, the preferred first.
DATE_KEYS = ("lastupdated", "updated", "updatedat", "lastmodified", "lastmodifiedat", "lastmod", "modified")
TAG_KEYS = ("tags", "tag", "keywords")
_OWNER_KEYS = ("owner", "owners", "maintainer")
_FOR_PUBLISHING = ("id", "layout", "slug", "permalink", "weight", "sidebarposition", "navorder", "cssclasses")
_UNSEARCHED = {"title", *DATE_KEYS, *TAG_KEYS, *_OWNER_KEYS, *_FOR_PUBLISHING}

_LABEL_CHARACTERS = 200
_PLACEHOLDER = re.compile(r"\{\{|<%|\$\{|\$[A-Z]+_[A-Z]|\AYYYY.MM.DD|\A<[\w -]{1,40}>\Z")

FILE_BYTES = 2_000_000
MOST_SECTIONS = 5_000
TRAIL = " > "

_MOST_LABELS = 200  # tags, or links, of one section
_SUMMARY_CHARACTERS = 240
_LOCAL_DEFINITION = re.compile(r"\[(?!\^)[^\]]{1,200}+\]: (?:#|<?[^:\s]{1,300}\.md\b)")
_WORD = re.compile(r"\w")


@dataclass(frozen=True, slots=True)
class FileProblem(Plain):
    file: str
    line: int | None
    message: str
    severity: str = "error"  # or "warning", when nothing is lost and it may be meant

    @classmethod
    def at(cls, file: Path, message: str, line: int | None = None, *, severity: str = "error") -> Self:
        return cls(storable(file), line, redact(storable(message))[0], severity)

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.severity}: {self.message}"


def storable(name: str | Path) -> str:
    """A file's name may hold bytes that are no text."""
    text = os.fspath(name)
    if text.isascii():
        return text
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeError:
        return text.encode(errors="backslashreplace").decode()


@dataclass(slots=True)
class Properties:
    title: str = ""
    tags: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)
    owner: str | None = None
    updated: datetime | None = None
    deprecated: bool = False
    text: str = ""  # the other keys, as lines to search; in a vault they may be all that a note holds
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def key_of(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def read_properties(data: Mapping[str, Any]) -> Properties:
    listed = {name: list(_texts(value)) for name, value in data.items()}
    filled = {name: [each for each in texts if not is_placeholder(each)] for name, texts in listed.items()}
    keyed = {key_of(name): texts for name, texts in filled.items() if texts}
    found = Properties(
        title=label(" ".join(keyed.get("title", []))),
        tags=[tag for name, value in data.items() if key_of(name) in TAG_KEYS for tag in tags_in(value)],
        aliases=keyed.get("aliases") or keyed.get("alias", []),
        owner=next((label(", ".join(keyed[key])) for key in _OWNER_KEYS if key in keyed), None),
        deprecated=any(keyed.get(key, [""])[0].lower() == "deprecated" for key in ("status", "epistemic")),
        text="\n".join(
            f"{name}: {', '.join(texts)}"
            for name, texts in filled.items()
            if texts and key_of(name) not in _UNSEARCHED
        ),
    )
    if unfilled := [label(name) for name in listed if listed[name] != filled[name]]:
        found.warnings.append(f"A template's placeholder stands in {', '.join(unfilled[:10])}. Fill it in.")
    if written := next((", ".join(keyed[key]) for key in DATE_KEYS if key in keyed), None):
        try:
            found.updated = parse_moment(written.removeprefix("[[").removesuffix("]]"), "last_updated")
        except InvalidInput as error:
            found.errors.append(str(error))
    return found


def tags_in(value: object) -> list[str]:
    """A list, or one string with commas, or else spaces, between the tags."""
    if isinstance(value, str):
        bare = "" if is_placeholder(value) else value.strip("[] ")
        value = re.split("[,;，]", bare) if re.search("[,;，]", bare) else bare.split()
    tags = (label(each.strip("\"' ").lstrip("#")) for each in _texts(value) if not is_placeholder(each))
    return list(filter(None, tags))


def label(text: str) -> str:
    return " ".join(text.split())[:_LABEL_CHARACTERS]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str) and value.strip():
        yield value.strip()


@dataclass(slots=True)
class Document:
    folder: Folder
    path: str  # within the bank
    properties: Properties = field(default_factory=Properties)
    sections: list[Section] = field(default_factory=list)  # headings with nothing under them too
    problems: list[FileProblem] = field(default_factory=list)
    readable: bool = True
    locked: bool = False  # so it may be readable later, without having changed

    @property
    def file(self) -> Path:
        return self.folder.path / self.path

    @property
    def title(self) -> str:
        """From the front matter, else the one top heading, else the file's name."""
        tops = [each for each in self.sections if each.level == 1]
        is_titled = len(tops) == 1 and tops[0] is next(each for each in self.sections if each.level)
        name = storable(PurePosixPath(self.path).stem).replace("_", " ").replace("-", " ")
        return self.properties.title or (is_titled and label(tops[0].headings[0])) or name

    def complain(self, message: str, line: int | None = None, *, severity: str = "error") -> None:
        self.problems.append(FileProblem.at(self.file, message, line, severity=severity))


def read_document(folder: Folder, path: str) -> Document:
    """Whatever is wrong with the file is among its problems."""
    document = Document(folder, path)
    try:
        text = read_text(document.file, limit=FILE_BYTES)
    except InvalidInput as error:
        message = str(error).replace(str(document.file), "the file")
        document.complain(message[0].upper() + message[1:])
        return replace(document, readable=False, locked=isinstance(error.__cause__, OSError))
    if not text.strip():
        document.complain("The file is empty.", severity="warning")
    data, body, body_line, problem = front_matter.split(text)
    document.properties = read_properties(redact_data(data)[0])
    for message in filter(None, (problem, *document.properties.errors)):
        document.complain(message, 1)
    for message in document.properties.warnings:
        document.complain(message, 1, severity="warning")
    document.sections = _sections(document, body, body_line)
    return document


def memories_of(document: Document, modified: datetime, now: datetime) -> list[Memory]:
    """A section's content starts with a line that says where it stands, which is searched with it."""
    properties, title, path = document.properties, document.title, storable(document.path)
    repeats: Counter[tuple[str, ...]] = Counter()
    memories = []
    for section in document.sections:
        text = _without_definitions(section.text)
        if not _WORD.search(text):
            continue
        repeats[section.headings] += 1
        place = [document.folder.label, path, *section.headings, str(repeats[section.headings])]
        trail = _trail(title, section.headings)
        tags = {tag_key(tag): tag for tag in reversed([*properties.tags, *section.hashtags])}
        memories.append(
            Memory(
                id=derived_id("mem", "\n".join(place)),
                space="",
                content=f"{trail}\n\n{text}",
                summary=_summary(trail, text),
                type="section",
                category="semantic",
                epistemic="deprecated" if properties.deprecated else "working",
                tags=sorted(tags.values())[:_MOST_LABELS],
                source=path,
                origin="bank",
                extra={
                    "file": storable(document.file),
                    "headings": list(section.headings),
                    "lines": [section.first_line, section.last_line],
                    "links": list(dict.fromkeys(filter(None, map(spelled, section.links))))[:_MOST_LABELS],
                },
                created_at=now,
                updated_at=now,
                occurred_at=properties.updated or modified,
            )
        )
    return memories


def spelled(link: MarkdownLink) -> str:
    return f"{link.target}#{link.anchor}" if link.anchor else link.target


def _sections(document: Document, body: str, body_line: int) -> list[Section]:
    sections = markdown.sections(body, body_line)
    if len(sections) > MOST_SECTIONS:
        message = f"Only the first {MOST_SECTIONS:,} sections are indexed. Split the file."
        document.complain(message, sections[MOST_SECTIONS].first_line)
    sections = [_without_secrets(document, each) for each in sections[:MOST_SECTIONS]]
    if listed := document.properties.text:
        opening = sections.pop(0) if sections and not sections[0].level else Section((), 0, 1, body_line - 1)
        links = [replace(each, line=1) for each in markdown.links(listed) if each.wiki] + opening.links
        text = f"{listed}\n\n{opening.text}".rstrip()
        sections.insert(0, replace(opening, first_line=1, text=text, links=links))
    return sections


def _without_secrets(document: Document, section: Section) -> Section:
    text, kinds = redact(section.text)
    headings = [redact(each) for each in section.headings]
    section = replace(section, text=text, headings=tuple(label(each) for each, _ in headings))
    if kinds := kinds + (headings[-1][1] if headings else []):
        message = f"This section holds a secret ({', '.join(kinds)}), which is not indexed. Remove it."
        document.complain(message, section.first_line, severity="warning")
        section.links = [each for each in section.links if spelled(each) in text]
        section.hashtags = [each for each in section.hashtags if each in text]
    return section


def _without_definitions(text: str) -> str:
    """Some editors end each note with the paths of its links, which match every subject that it cites."""
    if "]: " not in text:
        return text
    start, end, is_code = blocks(text)[-1]
    is_listing = not is_code and all(map(_LOCAL_DEFINITION.match, text[start:end].split("\n")))
    return text[:start].rstrip() if is_listing else text


def _trail(title: str, headings: tuple[str, ...]) -> str:
    below = headings[1:] if headings and headings[0].casefold() == title.casefold() else headings
    return TRAIL.join(filter(None, (title, *below)))


def _summary(trail: str, text: str) -> str:
    line = f"{trail}: {summarise(text)}".removesuffix(": ")
    return line if len(line) <= _SUMMARY_CHARACTERS else f"{line[: _SUMMARY_CHARACTERS - 1].rstrip()}…"
