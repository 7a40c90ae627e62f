"""The log of work in the order in which it was done, and the questions that ask for it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from mossbook.core.clock import local
from mossbook.core.ids import short_id
from mossbook.core.memory import FORGOTTEN, Memory, Selection, is_live
from mossbook.recall.filters import select
from mossbook.recall.query import Query
from mossbook.recall.results import Context
from mossbook.text.analyser import keywords
from mossbook.text.display import counted, one_line
from mossbook.text.prompt_tags import citing, entry, wrapper
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace

_HAPPENED = r"\bwhat(?:['’]?s| has| else| all)? (?:happened|went on|been (?:happening|going on))\b"
_ASKS = (
    r"(?i)\b(?:what|which)(?:['’]?(?:s|ve|d)| else| all| (?:bug|issue"
    r"|thing|task|feature|change|ticket)s| work)? "
    r"(?:(?:did|have|had|has|was|were|am|are) )?(?:we|i|you|u|been|got|was|were) ?"
    r"(?:been |have |already |actually |last )?(?:do|done|doing|did|get done|work(?:ed|ing)? on|accomplish\w*"
    r"|achieve\w*|finish\w*|ship\w*|chang\w*|complete\w*|up to"
    r"|fix(?:ed)?|buil[dt]|add(?:ed)?|implement(?:ed)?"
    r"|merged?|commit(?:ted)?|refactor(?:ed)?|solved?|tackled?)\b"
    rf"|{_HAPPENED}"
    r"|\bwhere (?:did|had|have) (?:we|i|you) (?:leave off|left off|stop\w*|get to)"
    r"|\b(?:catch me up|recap|stand-?up|(?:summari[sz]e|summary of|list|show)(?: me)? (?:\S+ ){0,3}?work\b)"
)
_PRESENT = r"(?i)\bwhat (?:am|are) "
_FILLER = (
    "recent recently lately far last latest time session project repo together tell remind please get give"
)
_READ, _PAGE = 5_000, 200
_LINE_CHARACTERS = (400, 160, 80)  # the longest that lets all fit


def logs(
    workspace: Workspace, filters: Mapping[str, Any], most: int, about: frozenset[str] = frozenset()
) -> list[Memory]:
    """The last `most`, oldest first. Those that forgetting archived still happened."""
    now, found = workspace.now(), list[Memory]()
    with workspace.reading() as (reader, spaces):
        selection: Selection = select({**filters, "type": "log", "status": "all"}, spaces, now, workspace)
        for offset in range(0, max(_READ, most) if selection.spaces else 0, _PAGE):
            page = [each.memory for each in reader.select(selection, limit=_PAGE, offset=offset)]
            found += (each for each in page if _is_wanted(each, now, about))
            if len(found) >= most or len(page) < _PAGE:
                break
    return found[:most][::-1]


def _is_wanted(log: Memory, now: datetime, about: frozenset[str]) -> bool:
    is_forgotten = log.status == "archived" and FORGOTTEN in log.extra and not log.superseded_by
    is_about = not about or not about.isdisjoint(keywords(log.content[:10_000]))
    return (is_forgotten or is_live(log, now)) and is_about


def within(query: Query, filters: Mapping[str, Any]) -> dict[str, Any]:
    """The filters, narrowed to the time that a query names."""
    if not query.periods:
        return dict(filters)
    starts, ends = zip(*query.periods, strict=True)
    return {"since": min(starts), "until": max(ends), **filters}


def subject(query: Query) -> frozenset[str]:
    """What it asks about, beyond the work and its time."""
    asking = keywords(f"{_FILLER} {' '.join(re.findall(_ASKS, query.text))}")
    topical = (each for each, is_topical in zip(query.keywords, query.topical, strict=True) if is_topical)
    return frozenset(each for each in topical if not each.isdigit()).difference(asking)


def asked_for(workspace: Workspace, query: Query, filters: Mapping[str, Any], most: int) -> list[Memory]:
    """The logs that answer "what did we do last week?", and none for any other prompt."""
    is_question = (
        len(query.text) <= 300 and re.search(_ASKS, query.text) and not re.search(_PRESENT, query.text)
    )
    if not is_question or filters.keys() & {"type", "category", "status"}:
        return []
    about = subject(query)
    # With no time, "what did you do to the parser?" and "what happened?" are ordinary searches.
    if not query.periods and (about or re.search(_HAPPENED, query.text, re.I)):
        return []
    return logs(workspace, within(query, filters), most, about)


def packed(workspace: Workspace, entries: Sequence[Memory], budget: int) -> Context:
    """A line for each. When they do not all fit, the earliest give way."""
    zone, text, shown = workspace.zone, "", list(entries)
    for width in _LINE_CHARACTERS:
        lines = [
            entry(
                short_id(each.id), [str(local(each.occurred_at, zone).date())], one_line(each.content, width)
            )
            for each in entries
        ]
        if estimate_tokens(text := _wrapped(workspace, lines, 0)) <= budget:
            break
    while shown and estimate_tokens(text) > budget:
        shown = shown[1:]
        text = _wrapped(workspace, lines[-len(shown) :], len(entries) - len(shown)) if shown else ""
    ids = [each.id for each in shown]
    context = Context(text if shown else "", 0, ids, [each.id for each in entries if each.id not in ids])
    return replace(context, tokens=estimate_tokens(context.text))


def _wrapped(workspace: Workspace, lines: list[str], left_out: int) -> str:
    earlier = [f"({counted(left_out, 'earlier entry')} did not fit)"] * bool(left_out)
    return wrapper(["The timeline of work:", *earlier, *lines, citing(workspace.settings.base_url)])
