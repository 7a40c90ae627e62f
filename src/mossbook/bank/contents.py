"""A bank's documents, to browse. They are read from its index, so that no caller names a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from mossbook.bank import checks
from mossbook.bank.documents import FileProblem
from mossbook.bank.sync import Known, known_files
from mossbook.core.clock import from_stored
from mossbook.core.errors import NotFound
from mossbook.core.ids import digest
from mossbook.core.memory import Memory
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
    ids: list[str]  # of its sections

    @property
    def file(self) -> Path:
        return Path(self.bank, self.path)

    @property
    def topic(self) -> str:
        return self.path.rpartition("/")[0].replace("_", " ")


@dataclass(frozen=True, slots=True, kw_only=True)
class Contents:
    documents: list[ListedDocument]  # by topic and title
    stale: set[Path]
    problems: list[FileProblem]
    notices: Sequence[str]


def contents(workspace: Workspace) -> Contents:
    index = workspace.bank_index()
    known = _known(index.workspace)
    documents = (_listed(file, each) for file, each in known.items() if each["ids"])
    return Contents(
        documents=sorted(documents, key=lambda each: (each.topic, each.title.casefold())),
        stale={Path(each.file) for each in checks.stale(workspace)} if known else set(),
        problems=[FileProblem(**problem) for each in known.values() for problem in each["problems"]],
        notices=index.notices,
    )


def document_keyed(workspace: Workspace, key: str) -> ListedDocument:
    for file, known in _known(workspace.bank_index().workspace).items():
        if _key(file) == key:
            return _listed(file, known)
    raise NotFound(_GONE)


def sections(workspace: Workspace, ids: Sequence[str]) -> list[Memory]:
    if not (index := workspace.bank_index().workspace):
        raise NotFound(_GONE)
    with index.store.reading() as reader:
        found = reader.current(ids)
    return [found[each].memory for each in ids if each in found]


def _known(index: Workspace | None) -> dict[str, Known]:
    if not index:
        return {}
    with index.reading() as (reader, spaces):
        return known_files(reader, spaces)


def _listed(file: str, known: Known) -> ListedDocument:
    updated = from_stored(datetime.fromisoformat(known["last_updated"] or known["modified"]))
    return ListedDocument(
        _key(file), known["bank"], known["path"], known["title"], known["owner"], updated, known["ids"]
    )


def _key(file: str) -> str:
    return digest(file)[:16]
