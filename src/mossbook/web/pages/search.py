"""Search. Looking counts as no use: it is not logged, and changes no ranking."""

from dataclasses import dataclass
from typing import Any

from mossbook import Hit, Memory, operations
from mossbook.core.errors import InvalidInput
from mossbook.core.fields import FILTERS
from mossbook.text.analyser import keywords
from mossbook.text.display import one_line
from mossbook.web.pages.diffs import has_own_summary
from mossbook.web.pages.edit import items_typed
from mossbook.web.pages.request import Paged, PageRequest, Shown, page, paged, show
from mossbook.workspace.spaces import EVERY_SPACE

SIGNALS = {
    "words": "Shares the query's words",
    "meaning": "Close in meaning",
    "identifier": "Has the exact identifier",
    "names": "Has a name from the query",
    "surface_tags": "Meant for this situation",
    "neighbours": "Nearby messages match",
    "substance": "Says little by itself",
    "assistant": "A reply by an assistant",
    "length": "Long, so it may match by chance",
    "date": "From the time named",
    "when": "Mentions a time",
    "author": "By the author named",
    "feedback": "Marked relevant for a similar query",
    "irrelevant": "You called it not relevant to a similar prompt",
    "captured": "Captured, not stored on purpose",
    "found_late": "Found by a deeper search",
    "newer": "May replace a memory that matches",
    "later": "Later than a similar statement",
}
CHOICES = {name: FILTERS[name].choices for name in ("type", "status", "epistemic", "origin")}

_FILTERS = [name for name, each in FILTERS.items() if each.flag is not None]
_PAGE = 20
_EXCERPT, _READ = 300, 20_000  # characters


@dataclass(frozen=True, slots=True)
class Result:
    hit: Hit
    words: list[tuple[str, bool]]  # of the excerpt, and whether each is one of the query's
    reasons: list[tuple[str, float]]  # the largest share first


def search_page(visit: PageRequest) -> Shown:
    text = visit.query.get("q", "")
    if "history" in visit.query and text.strip():
        return show("found.html", visit, text=text, found=paged(visit.book.find(text), visit.page, _PAGE))
    filters = _typed(visit)
    shared = {"text": text, "filters": filters, "choices": CHOICES, "everywhere": "everywhere" in visit.query}
    offset = (visit.page - 1) * _PAGE
    try:
        named, missing = operations.memories.named_in(visit.workspace, text)
        found = operations.search.browse(
            visit.workspace, text, filters_of(visit), offset=offset, limit=_PAGE, longest=_READ
        )
    except InvalidInput as error:
        return show("search.html", visit, 400, problem=str(error), **shared)
    # Beside a memory that was asked for by its id, what merely resembles the id is noise.
    hits = [
        each
        for each in found.hits
        if not named or (each[0].strong and each[0].memory.id not in {one.id for one in named})
    ]
    first = [(Hit(each, 0.0, True), None) for each in named if visit.page == 1]
    results = [_result(hit, passage, found.keywords) for hit, passage in (*first, *hits)]
    return show(
        "search.html",
        visit,
        problem=None,
        results=Paged(results, visit.page, found.has_more and bool(hits)),
        is_ranked=found.is_ranked,
        notices=missing + found.notices,
        **shared,
    )


def _typed(visit: PageRequest) -> dict[str, str]:
    return {name: given for name in _FILTERS if (given := visit.query.get(name, "").strip())}


def filters_of(visit: PageRequest) -> dict[str, Any]:
    filters: dict[str, Any] = _typed(visit) | ({"space": EVERY_SPACE} if "everywhere" in visit.query else {})
    if len(tags := items_typed("tags", filters.get("tags", ""))) > 1:
        as_one = {"tags": [filters["tags"]], "status": "all", "space": EVERY_SPACE}
        filters["tags"] = as_one["tags"] if operations.search.count(visit.workspace, as_one) else tags
    return filters


def _result(hit: Hit, passage: str | None, asked: frozenset[str]) -> Result:
    words = _excerpt(hit.memory, passage)
    shares = sorted(hit.why.items(), key=lambda each: -each[1])
    return Result(
        hit,
        [(word, bool(asked) and not asked.isdisjoint(keywords(word))) for word in words],
        [(SIGNALS.get(name, name.replace("_", " ").capitalize()), share) for name, share in shares],
    )


def _excerpt(memory: Memory, passage: str | None) -> list[str]:
    """Its words as they were written. A summary of our own making has lost what looked like Markdown."""
    if passage is None:
        passage = (
            memory.summary
            if "\n" in memory.content[:_READ].strip() and has_own_summary(memory)
            else memory.content
        )
    return one_line(passage, _EXCERPT).split(" ")


ROUTES = [page("/search", search_page)]
