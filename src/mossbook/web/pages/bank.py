"""The bank's documents."""

from mossbook import operations
from mossbook.web.pages.request import PageRequest, Shown, page, paged, show

_DOCUMENTS, _SECTIONS = 100, 50  # to a page
_PROBLEMS = 20


def bank_page(visit: PageRequest) -> Shown:
    found = operations.bank.contents(visit.workspace)
    return show(
        "bank.html",
        visit,
        documents=paged(found.documents, visit.page, _DOCUMENTS),
        folders=sorted({each.bank for each in found.documents}),
        stale=found.stale,
        problems=found.problems[:_PROBLEMS],
        more_problems=len(found.problems[_PROBLEMS:]),
        notices=found.notices,
    )


def document_page(visit: PageRequest) -> Shown:
    document = operations.bank.document_keyed(visit.workspace, visit.path["key"])
    shown = paged(document.ids, visit.page, _SECTIONS)
    sections = operations.bank.sections(visit.workspace, shown.items)
    return show("document.html", visit, document=document, sections=sections, pages=shown)


ROUTES = [page("/bank", bank_page), page("/bank/{key}", document_page)]
