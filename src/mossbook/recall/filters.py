"""From a caller's filters to a checked selection."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from mossbook.core import limits
from mossbook.core.clock import local
from mossbook.core.errors import InvalidInput
from mossbook.core.fields import FILTERS, TAGGED_TYPES
from mossbook.core.memory import (
    EPISTEMICS,
    LIVE_STATUSES,
    ORIGINS,
    STATUSES,
    TYPES,
    Selection,
    tag_key,
)
from mossbook.core.space import GLOBAL
from mossbook.recall.code import about
from mossbook.text import values
from mossbook.text.dates import midnight, named_period, names_whole_day, parse_moment
from mossbook.workspace.spaces import EVERY_SPACE, Spaces
from mossbook.workspace.workspace import Workspace

if TYPE_CHECKING:
    from mossbook.recall.query import Query

_BRIEF, _LONGEST_QUESTION = 5, 30  # words; a longer text that names a time is a task in the present
_MIXED = 5_000
_PRESENT = (
    r"(?i)\b(?:now(?:adays)?|today|current(?:ly)?|still|these days|at present|any ?more|since|after|should"
    r"|(?:how|what|where|which|why)(?: \w+)? (?:do|does|can|is|are)(?! you (?:know|remember|recall)))\b"
)

# What may be injected unasked. A caller's own filter on one of these takes its place.
INJECTABLE: Mapping[str, Any] = {
    "status": ("active", "review"),
    "type": tuple(each for each in TYPES if each not in ("emotional", "trace")),
    "epistemic": tuple(each for each in EPISTEMICS if each != "deprecated"),
    "origin": tuple(each for each in ORIGINS if each != "captured"),
}


def select(
    filters: Mapping[str, Any], spaces: Spaces, now: datetime, workspace: Workspace | None = None
) -> Selection:
    """The filter `path` needs the workspace."""
    values.only(filters, "filter", FILTERS)
    given = {name: value for name, value in filters.items() if value is not None and value != ""}
    sets: dict[str, Any] = {
        each.selects: _any_of(given, name) for name, each in FILTERS.items() if each.selects
    }
    sets["statuses"] = STATUSES if "all" in sets["statuses"] else sets["statuses"] or LIVE_STATUSES
    since = _start(given, "since", now) if "since" in given else None
    until, as_of = _end(given, "until", now), _end(given, "as_of", now)
    if since and until and since > until:
        raise InvalidInput("since is later than until, so nothing could match. Swap them.")
    least = given.get("min_importance")
    tags = values.labels(given.get("tags"), "tags")
    extra = values.data(values.mapping(given.get("extra"), "extra"), "extra")
    if len(tags) + len(extra) > limits.FILTER_CONDITIONS:
        raise InvalidInput(f"Filter on at most {limits.FILTER_CONDITIONS} tags and keys of extra.")
    chosen, ids = _spaces(values.labels(given.get("space"), "space"), spaces), None
    if paths := values.labels(given.get("path"), "path"):
        if workspace is None or len(paths) > limits.FILTER_CONDITIONS:
            raise InvalidInput(f"Filter on at most {limits.FILTER_CONDITIONS} paths, in a search or a count.")
        ids = about(workspace, chosen, paths)
    selection = Selection(
        spaces=chosen,
        ids=ids,
        now=None if "archived" in sets["statuses"] else as_of or now,  # the archive holds what has expired
        as_of=as_of,
        tags=tuple(map(tag_key, tags)),
        since=since,
        until=until,
        min_importance=None if least is None else values.level(least, "min_importance"),
        extra=extra,
        **sets,
    )
    selection = _with_tagged_types(selection, workspace)
    if not (valid_at := _end(given, "valid_at", now)):
        return selection
    after = valid_at + timedelta(microseconds=1)
    return replace(_held(selection, valid_at, after), until=min(until or after, after))


def _with_tagged_types(selection: Selection, workspace: Workspace | None) -> Selection:
    """A store knows nothing of "this tag or that type", so the memories of a mixed list are named."""
    wanted = list(dict.fromkeys(selection.types))
    if TAGGED_TYPES.keys().isdisjoint(wanted):
        return selection
    untyped = replace(selection, types=())
    parts = [
        replace(untyped, tags=(*untyped.tags, each))
        if each in TAGGED_TYPES
        else replace(untyped, types=(each,))
        for each in wanted
    ]
    if len(parts) == 1 or not selection.spaces:
        return parts[0]
    if workspace:
        with workspace.reading() as (reader, _):
            every = [replace(part, statuses=STATUSES, now=None) for part in parts]  # what held once, too
            ids = {each.memory.id for part in every for each in reader.select(part, limit=_MIXED + 1)}
        if len(ids) <= _MIXED:
            return replace(untyped, ids=tuple(ids))
    raise InvalidInput(
        f"preference and rule go with other types only in a search or count of up to {_MIXED:,} memories. "
        "Ask for one type at a time."
    )


def for_query(selection: Selection, query: "Query", now: datetime) -> Selection:
    """A question about a time that is over is answered with what held then."""
    if not query.periods or selection.held or selection.reaches_back:
        return selection
    from mossbook.text.language import asks, wants_answer  # which a start does not need

    starts, ends = zip(*query.periods, strict=True)
    words = len(query.text.split())
    is_question = words <= _BRIEF or (
        words <= _LONGEST_QUESTION and (asks(query.text) or wants_answer(query.text))
    )
    if max(ends) > midnight(now) or not is_question or re.search(_PRESENT, query.text):
        return selection
    return _held(selection, midnight(min(starts)), max(ends))


def _held(selection: Selection, start: datetime, end: datetime) -> Selection:
    live = tuple(each for each in selection.statuses if each != "archived") or LIVE_STATUSES
    return replace(selection, statuses=live, now=start, held=(start, end))


def _any_of(given: Mapping[str, Any], name: str) -> tuple[str, ...]:
    if valid := FILTERS[name].choices:
        return tuple(values.choice(each, name, valid) for each in values.items(given.get(name), name))
    return tuple(values.labels(given.get(name), name))


def _start(given: Mapping[str, Any], name: str, now: datetime) -> datetime:
    return local(parse_moment(given[name], name, now=now), now.tzinfo)


def _end(given: Mapping[str, Any], name: str, now: datetime) -> datetime | None:
    """A bare date takes in the whole of that day, and "last week" the whole of that week."""
    if name not in given:
        return None
    moment = _start(given, name, now)
    if period := named_period(given[name], now):
        return period[1] - timedelta(microseconds=1)
    return moment + timedelta(days=1, microseconds=-1) if names_whole_day(given[name]) else moment


def _spaces(names: list[str], spaces: Spaces) -> tuple[str, ...]:
    if not names:
        return spaces.in_scope
    if EVERY_SPACE in names:
        return spaces.reachable
    unwritten = (GLOBAL, spaces.current_name)  # these exist in principle before their first memory
    roots = [spaces.named(name) if name in unwritten else spaces.require(name) for name in names]
    return tuple(dict.fromkeys(each for root in roots for each in spaces.members(root)))
