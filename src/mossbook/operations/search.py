"""Searching, and choosing what to put before a prompt."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.core.memory import Memory
from mossbook.journal import usage
from mossbook.recall import profile as standing
from mossbook.recall import timeline as work_log
from mossbook.recall.cautions import cautions
from mossbook.recall.context import find_context, pack, passed_over
from mossbook.recall.excerpts import best_passage
from mossbook.recall.filters import select
from mossbook.recall.profile import Profile
from mossbook.recall.query import analyse
from mossbook.recall.rank.rescore import Classic
from mossbook.recall.results import Context, Hit, Hits
from mossbook.recall.search import Options, Verdict, search, verdict
from mossbook.store.trips import afterwards, one_snapshot
from mossbook.text import values
from mossbook.text.prompt_tags import inert
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.settings import RANKINGS
from mossbook.workspace.workspace import Workspace

__all__ = [
    "Browsed",
    "Context",
    "Gathered",
    "Hit",
    "Hits",
    "Profile",
    "Retrieved",
    "Verdict",
    "before_prompt",
    "browse",
    "context",
    "count",
    "one_snapshot",
    "passed_over",
    "profile",
    "recall",
    "retrieve",
    "strong_hits",
    "timeline",
    "verdict",
]

log = logging.getLogger("mossbook")

_BROWSING_CATCH_UP_SECONDS = 0.1
_GRAPH_SHARE = 4  # it may take this part of the budget
_SCOPE_FILTERS: dict[str, dict[str, Any]] = {
    "all": {},
    "bank": {"type": "section"},
    "semantic": {"category": ("semantic", "factual")},
    "procedural": {"category": "procedural"},
}


@one_snapshot()
def recall(
    workspace: Workspace,
    query: str,
    filters: Mapping[str, Any],
    *,
    limit: int,
    offset: int,
    ranking: str | None,
    recency_weight: float,
    min_score: float,
    exact: bool,
) -> Hits:
    classic = Classic(values.number(recency_weight, "recency_weight"), values.number(min_score, "min_score"))
    is_classic = values.choice(ranking or workspace.settings.ranking, "ranking", RANKINGS) == "classic"
    options = Options(
        limit=values.whole(limit, "limit", 1, limits.RESULTS),
        offset=values.whole(offset, "offset", 0, 2**31),
        exact=exact,
        cautions=True,
        classic=classic if is_classic else None,
    )
    found = search(workspace, query, filters, options)
    hits = found.hits()
    if standing.asks_for_it(query) and not (offset or exact or any(filters.values())):
        own = [Hit(each.memory, 0.0, True) for each in standing.about_the_person(workspace)]
        known, top = {each.memory.id for each in own}, hits[0].score if hits else 1.0
        told = cautions(workspace, [each.memory for each in own[: options.limit]])
        own = [told[each.memory.id].on(replace(each, score=top)) for each in own[: options.limit]]
        hits[:] = [*own, *(each for each in hits if each.memory.id not in known)][: options.limit]
    if found.query.text:
        afterwards(partial(usage.note_search, workspace, found.query.text, hits))
    return hits


@one_snapshot()
def strong_hits(workspace: Workspace, query: object, filters: Mapping[str, Any], most: int, of: int) -> Hits:
    """At most `most` of the best `of`. Finding none is not logged, since another store may answer."""
    found = search(workspace, query, filters, Options(limit=of, cautions=True))
    hits = Hits([hit for hit in found.hits() if hit.strong][:most], found.notices)
    if hits:
        usage.note_search(workspace, found.query.text, hits)
    return hits


def timeline(workspace: Workspace, filters: Mapping[str, Any], limit: object) -> list[Memory]:
    """The latest logs, oldest first."""
    return work_log.logs(workspace, filters, values.whole(limit, "limit", 1, limits.RESULTS))


def profile(workspace: Workspace, budget: object) -> Profile:
    tokens = values.whole(budget, "budget", 0, limits.BUDGET_TOKENS)
    return standing.packed(workspace.by_keywords(), standing.members(workspace), tokens)


def count(workspace: Workspace, filters: Mapping[str, Any]) -> int:
    with workspace.reading() as (reader, spaces):
        return reader.count(select(filters, spaces, workspace.now(), workspace))


class Browsed(NamedTuple):
    hits: list[tuple[Hit, str | None]]  # each with its best passage, if one was looked for
    has_more: bool
    is_ranked: bool  # or else the newest come first
    keywords: frozenset[str]
    notices: list[str]


def browse(
    workspace: Workspace, query: str, filters: Mapping[str, Any], *, offset: int, limit: int, longest: int
) -> Browsed:
    """A search that is not logged, and changes no ranking. No passage is sought in a text past `longest`."""
    if query.strip() and offset >= limits.RESULTS:
        raise InvalidInput(f"Only the best {limits.RESULTS:,} matches can be listed. Narrow the search.")
    classic = Classic() if workspace.settings.ranking == "classic" else None
    options = Options(
        limit=limit + 1,
        offset=offset,
        classic=classic,
        cautions=True,
        catch_up_seconds=_BROWSING_CATCH_UP_SECONDS,
    )
    found = search(workspace, query, filters, options)
    asked = found.query
    hits = [
        (
            each.hit,
            best_passage(asked, each) if asked.text and len(each.hit.memory.content) <= longest else None,
        )
        for each in found.matches[:limit]
    ]
    return Browsed(
        hits, len(found.matches) > limit, bool(asked.text), frozenset(asked.keywords), found.notices
    )


class Gathered:
    """The strong matches for a prompt, which can be fitted to several budgets before one is given."""

    def __init__(self, workspace: Workspace, prompt: str, scope: str = "all", /, **filters: Any) -> None:
        self._workspace = workspace
        self._found = find_context(workspace, prompt, _SCOPE_FILTERS[scope] | filters)

    def fitted(self, budget: int, most: int) -> Context:
        return pack(self._workspace, self._found, budget=budget, most=most)

    def note_given(self, context: Context) -> None:
        if query := self._found.query.text:
            given = [hit for hit in self._found.hits() if hit.memory.id in context.ids]
            usage.note_search(self._workspace, query, given)


@one_snapshot()
def context(
    workspace: Workspace,
    prompt: str,
    filters: Mapping[str, Any],
    *,
    budget: int,
    limit: int,
    with_prompt: bool = False,
) -> Context:
    budget = values.whole(budget, "budget", 0, limits.BUDGET_TOKENS)
    most = values.whole(limit, "limit", 1, limits.RESULTS)
    gathered = Gathered(workspace, prompt, **filters)
    gathered.note_given(fitted := gathered.fitted(budget, most))
    return before_prompt(fitted, prompt) if with_prompt else fitted


def before_prompt(context: Context, prompt: str) -> Context:
    return replace(context, text=_joined(context.text, f"<user_prompt>{inert(prompt or '')}</user_prompt>"))


class Retrieved(NamedTuple):
    context: Context
    owner: str | None = None  # of the store that the scope names


def retrieve(workspace: Workspace, query: str, scope: str, *, budget: int, limit: int) -> Retrieved:
    """From `all`, `bank`, `timeline` or `profile`, or the `episodic`, `semantic` or `procedural` store."""
    from mossbook.knowledge import owners, scopes  # a plain search needs neither

    if scope == "profile":
        given = profile(workspace, budget)
        return Retrieved(Context(given.text, given.tokens, given.ids, given.omitted, given.notices))
    if scope == "timeline":
        asked = analyse(values.text(query, "query", limits.QUERY_CHARACTERS), workspace.now())
        logs = work_log.logs(workspace, work_log.within(asked, {}), limit, work_log.subject(asked))
        return Retrieved(work_log.packed(workspace, logs, budget))
    check = values.text if scope == "episodic" else values.filled  # with no theme, the latest decisions
    query = check(query, "query", limits.QUERY_CHARACTERS)
    if scope == "episodic":
        found = scopes.episodes(workspace, query, limit, budget)
    else:
        drawn = scopes.drawn_graph(workspace, query, budget // _GRAPH_SHARE) if scope == "semantic" else ""
        room = budget - estimate_tokens(f"\n{drawn}") if drawn else budget
        found = context(workspace, query, _SCOPE_FILTERS[scope], budget=room, limit=limit)
        for notice in found.notices:  # for whoever runs the server
            log.warning(notice)
        text = _joined(found.text, drawn)
        records = scopes.track_records(workspace, found.ids) if scope == "procedural" else []
        found = replace(found, text=text, tokens=estimate_tokens(text), notices=found.notices + records)
    return Retrieved(found, None if scope in ("all", "bank") else owners.owners(workspace).get(scope))


def _joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))
