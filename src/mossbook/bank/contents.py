"""A bank's documents, to browse. They are found through its index, so that no caller names a file."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from mossbook.bank import checks
from mossbook.bank.documents import Document, FileProblem, memories_of, read_document, storable
from mossbook.bank.folders import folders_of
from mossbook.bank.links import Targets, bare
from mossbook.bank.sync import Known, known_files
from mossbook.core.errors import NotFound
from mossbook.core.ids import digest
from mossbook.core.memory import Memory
from mossbook.text.markdown import MarkdownLink
from mossbook.workspace.workspace import Workspace

_GONE = "That document is no longer in the bank. The bank's page lists those that are."


@dataclass(frozen=True, slots=True)
class ListedDocument:
    key: str
    bank: str
    path: str
    title: str
    owner: str | None
    updated: datetime
    is_stale: bool
    ids: list[str]  # of its sections

    @property
    def topic(self) -> str:
        return self.path.rpartition("/")[0].replace("_", " ")


@dataclass(frozen=True, slots=True, kw_only=True)
class Contents:
    documents: list[ListedDocument]  # by topic and title
    problems: list[FileProblem]
    notices: Sequence[str]


def contents(workspace: Workspace) -> Contents:
    index = workspace.bank_index()
    known = _known(index.workspace)
    documents = _listed(workspace, {file: each for file, each in known.items() if each["readable"]})
    return Contents(
        documents=sorted(documents, key=lambda each: (each.topic, each.title.casefold())),
        problems=[FileProblem(**problem) for each in known.values() for problem in each["problems"]],
        notices=index.notices,
    )


def document_of(workspace: Workspace, section: Memory) -> ListedDocument | None:
    known = _known(workspace.bank_index().workspace)
    return next(
        _listed(workspace, {file: each for file, each in known.items() if section.id in each["ids"]}), None
    )


class Part(NamedTuple):
    level: int  # 0 before the first heading
    heading: str
    anchor: str  # unique in its document
    text: str
    id: str | None  # of the section, if it has words to search


class OpenDocument:
    """Its file is read again, since the index keeps only what is searched."""

    def __init__(self, workspace: Workspace, key: str) -> None:
        index = workspace.bank_index().workspace
        known = _known(index)
        file = next((each for each in known if _key(each) == key), None)
        if not index or not file:
            raise NotFound(_GONE)
        self.listed = listed = next(_listed(workspace, {file: known[file]}))
        beside = {name: each for name, each in known.items() if each["bank"] == listed.bank}
        self._keys = {each["path"]: _key(name) for name, each in beside.items()}
        names = {each["path"]: [each["title"], *each["aliases"]] for each in beside.values()}
        self._targets = Targets(names, names.__contains__)
        read = _read(workspace, listed)
        self.is_current = read is not None  # or else it is shown as it was indexed
        self.properties = read.properties.text if read else ""
        self.tags = read.properties.tags if read else []
        self.parts = _numbered(_parts(read, listed) if read else _indexed(index, listed))

    def target(self, link: MarkdownLink) -> tuple[str, str] | None:
        """The key of the document that a link leads to, and the anchor there."""
        paths = self._targets.of(self.listed.path, link)
        anchor = "" if link.anchor.startswith("^") else bare(link.anchor.rpartition("#")[2])
        return (self._keys[paths[0]], anchor) if paths else None


def _read(workspace: Workspace, listed: ListedDocument) -> Document | None:
    for folder in (each for each in folders_of(workspace)[0] if storable(each.path) == listed.bank):
        file = folder.path / listed.path
        if Path(os.path.realpath(file)) == file:  # as in indexing, no link is followed
            document = read_document(folder, listed.path)
            return document if document.readable else None
    return None


def _parts(document: Document, listed: ListedDocument) -> Iterator[Part]:
    sections = memories_of(document, listed.updated, listed.updated)
    ids = {each.extra["lines"][0]: each.id for each in sections if each.id in listed.ids}
    for each in document.sections:
        text = each.text if each.level else each.text.removeprefix(document.properties.text.rstrip())
        yield Part(each.level, "".join(each.headings[-1:]), "", text, ids.get(each.first_line))


def _indexed(index: Workspace, listed: ListedDocument) -> Iterator[Part]:
    with index.store.reading() as reader:
        found = reader.current(listed.ids)
    for memory in (found[each].memory for each in listed.ids if each in found):
        headings = memory.extra["headings"]
        yield Part(len(headings), "".join(headings[-1:]), "", memory.content.partition("\n\n")[2], memory.id)


def _numbered(parts: Iterator[Part]) -> list[Part]:
    """A repeated heading is told from the first by a number, as in the slugs that links use."""
    seen, numbered = Counter[str](), []
    for part in parts:
        name = bare(part.heading)
        numbered.append(part._replace(anchor=f"{name}{seen[name] or ''}"))
        seen[name] += 1
    return numbered


def _known(index: Workspace | None) -> dict[str, Known]:
    if not index:
        return {}
    with index.reading() as (reader, spaces):
        return known_files(reader, spaces)


def _listed(workspace: Workspace, files: dict[str, Known]) -> Iterator[ListedDocument]:
    """Dated as `bank stale` dates them, since a checkout gives every file today's time."""
    banks: dict[str, dict[str, Known]] = defaultdict(dict)
    for file, known in files.items():
        banks[known["bank"]][file] = known
    for bank, own in banks.items():
        ages = checks.aged(Path(bank), list(own.values()), workspace.now())
        for (file, known), age in zip(own.items(), ages, strict=True):
            is_stale = bool(known["ids"]) and age.days >= workspace.settings.stale_days
            yield ListedDocument(
                _key(file), bank, age.path, age.title, age.owner, age.last_updated, is_stale, known["ids"]
            )


def _key(file: str) -> str:
    return digest(file)[:16]
