"""The bank's documents."""

from mossbook import operations
from mossbook.text.markdown import MarkdownLink
from mossbook.web.pages.prose import Document
from mossbook.web.pages.request import PageRequest, Shown, page, paged, show

_DOCUMENTS, _SECTIONS = 100, 100  # to a page
_PROBLEMS = 20


def bank_page(visit: PageRequest) -> Shown:
    found = operations.bank.contents(visit.workspace)
    return show(
        "bank.html",
        visit,
        documents=paged(found.documents, visit.page, _DOCUMENTS),
        folders=sorted({each.bank for each in found.documents}),
        problems=found.problems[:_PROBLEMS],
        more_problems=len(found.problems[_PROBLEMS:]),
        notices=found.notices,
    )


def document_page(visit: PageRequest) -> Shown:
    opened = operations.bank.OpenDocument(visit.workspace, visit.path["key"])
    document, parts = opened.listed, opened.parts
    pages = {each.anchor: index // _SECTIONS + 1 for index, each in enumerate(parts)}
    shown = paged(
        parts, visit.page if "page" in visit.query else pages.get(visit.query.get("at", ""), 1), _SECTIONS
    )

    def address(link: MarkdownLink) -> str | None:
        if not (target := opened.target(link)):
            return None
        key, anchor = target
        if key == document.key and anchor and pages.get(anchor, shown.number) == shown.number:
            return f"#at-{anchor}"
        return visit.url("bank", key, at=anchor) + (f"#at-{anchor}" if anchor else "")

    tops = [each for each in parts if each.level == 1]
    title = tops[0] if len(tops) == 1 and tops[0].heading == document.title else None
    return show(
        "document.html",
        visit,
        document=document,
        opened=opened,
        pages=shown,
        title=title,
        below=int(bool(tops) and not title),  # the page's own heading is the only one of its level
        prose=Document([each.text for each in parts], address).html,
    )


ROUTES = [page("/bank", bank_page), page("/bank/{key}", document_page)]
