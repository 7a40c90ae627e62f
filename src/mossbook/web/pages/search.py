"""Search. Looking counts as no use: it is not logged, and changes no ranking."""

from dataclasses import dataclass

from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.core.fields import FILTERS
from mossbook.recall.excerpts import best_passage
from mossbook.recall.query import Query
from mossbook.recall.rank.rescore import Classic
from mossbook.recall.results import Hit, Match
from mossbook.recall.search import Options, Search, search
from mossbook.text.analyser import keywords
from mossbook.text.display import one_line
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
    "date": "From the time named",
    "when": "Mentions a time",
    "author": "By the author named",
    "feedback": "Marked relevant for a similar query",
    "captured": "Captured, not stored on purpose",
    "found_late": "Found by a deeper search",
    "later": "Later than a similar statement",
}
CHOICES = {name: FILTERS[name].choices for name in ("type", "status", "epistemic", "origin")}

_FILTERS = [name for name, each in FILTERS.items() if each.flag is not None]
_PAGE = 20
_EXCERPT, _READ = 300, 20_000  # characters
_CATCH_UP_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Result:
    hit: Hit
    words: list[tuple[str, bool]]  # of the excerpt, and whether each is one of the query's
    reasons: list[tuple[str, float]]  # the largest share first


def search_page(visit: PageRequest) -> Shown:
    text = visit.query.get("q", "")
    if "history" in visit.query and text.strip():
        return show("found.html", visit, text=text, found=paged(visit.book.find(text), visit.page, _PAGE))
    filters = {name: given for name in _FILTERS if (given := visit.query.get(name, "").strip())}
    shared = {"text": text, "filters": filters, "choices": CHOICES, "everywhere": "everywhere" in visit.query}
    try:
        found = _search(visit, text, filters | ({"space": EVERY_SPACE} if shared["everywhere"] else {}))
    except InvalidInput as error:
        return show("search.html", visit, 400, problem=str(error), **shared)
    results = [_result(found.query, each) for each in found.matches[:_PAGE]]
    return show(
        "search.html",
        visit,
        problem=None,
        results=Paged(results, visit.page, len(found.matches) > _PAGE),
        is_ranked=bool(found.query.text),
        notices=found.notices,
        **shared,
    )


def _search(visit: PageRequest, text: str, filters: dict[str, str]) -> Search:
    offset = (visit.page - 1) * _PAGE
    if text.strip() and offset >= limits.RESULTS:
        raise InvalidInput(f"Only the best {limits.RESULTS:,} matches can be listed. Narrow the search.")
    classic = Classic() if visit.workspace.settings.ranking == "classic" else None
    options = Options(limit=_PAGE + 1, offset=offset, classic=classic, catch_up_seconds=_CATCH_UP_SECONDS)
    return search(visit.workspace, text, filters, options)


def _result(query: Query, match: Match) -> Result:
    asked = set(query.keywords)
    words = _excerpt(query, match)
    shares = sorted(match.hit.why.items(), key=lambda each: -each[1])
    return Result(
        match.hit,
        [(word, bool(asked) and not asked.isdisjoint(keywords(word))) for word in words],
        [(SIGNALS.get(name, name.replace("_", " ").capitalize()), share) for name, share in shares],
    )


def _excerpt(query: Query, match: Match) -> list[str]:
    """Its words. On one line, the rules and fences of Markdown would only be noise."""
    memory = match.hit.memory
    is_one_line = "\n" not in memory.content[:_READ].strip()
    if query.text and len(memory.content) <= _READ:
        text = best_passage(query, match)
    else:
        text = memory.content if is_one_line else memory.summary
    words = one_line(text, _EXCERPT).split(" ")
    return words if is_one_line else [each.replace("**", "") for each in words if each.strip("#|-:`")]


ROUTES = [page("/", search_page)]
