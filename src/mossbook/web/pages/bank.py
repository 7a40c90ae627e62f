"""The bank's documents. They are read from its index, so that no address names a file."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from mossbook.bank.sync import Known, known_files
from mossbook.core.clock import from_stored
from mossbook.core.errors import NotFound
from mossbook.core.ids import digest
from mossbook.web.pages.request import PageRequest, Shown, page, paged, show

_DOCUMENTS, _SECTIONS = 100, 50  # to a page
_PROBLEMS = 20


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


def bank_page(visit: PageRequest) -> Shown:
    bank_index = visit.workspace.bank_index()
    known = _known(visit)
    stale = visit.book.bank.stale() if known else []
    documents = sorted((_document(key, each) for key, each in known.items() if each["ids"]), key=_place)
    problems = [problem for each in known.values() for problem in each["problems"]]
    return show(
        "bank.html",
        visit,
        documents=paged(documents, visit.page, _DOCUMENTS),
        folders=sorted({each.bank for each in documents}),
        stale={Path(each.file) for each in stale},
        problems=problems[:_PROBLEMS],
        more_problems=len(problems[_PROBLEMS:]),
        notices=bank_index.notices,
    )


def document_page(visit: PageRequest) -> Shown:
    named = (_document(key, each) for key, each in _known(visit).items() if _key(key) == visit.path["key"])
    document, bank_workspace = next(named, None), visit.workspace.bank_index().workspace
    if document is None or bank_workspace is None:
        raise NotFound("That document is no longer in the bank. The bank's page lists those that are.")
    shown = paged(document.ids, visit.page, _SECTIONS)
    with bank_workspace.store.reading() as reader:
        found = reader.current(shown.items)
    sections = [found[each].memory for each in shown.items if each in found]
    return show("document.html", visit, document=document, sections=sections, pages=shown)


def _known(visit: PageRequest) -> dict[str, Known]:
    if not (bank_workspace := visit.workspace.bank_index().workspace):
        return {}
    with bank_workspace.reading() as (reader, spaces):
        return known_files(reader, spaces)


def _document(file: str, known: Known) -> ListedDocument:
    updated = from_stored(datetime.fromisoformat(known["last_updated"] or known["modified"]))
    return ListedDocument(
        _key(file), known["bank"], known["path"], known["title"], known["owner"], updated, known["ids"]
    )


def _key(file: str) -> str:
    return digest(file)[:16]


def _place(document: ListedDocument) -> tuple[str, str]:
    return document.topic, document.title.casefold()


ROUTES = [page("/bank", bank_page), page("/bank/{key}", document_page)]
