"""The JSON API. It grows only by addition."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from mossbook import Context, Hit, Memory, Stored, operations
from mossbook.book import book_on
from mossbook.core.errors import InvalidInput
from mossbook.core.plain import Plain
from mossbook.text import values
from mossbook.web.json_routes import JsonRequest, json_route
from mossbook.web.openapi import FILTER_PARAMETERS, TEXT, WHOLE, Api, list_of, object_of

_RESULTS, _MOST_RESULTS = 10, 1_000
_LIMIT = {**WHOLE, "minimum": 1, "maximum": _MOST_RESULTS, "default": _RESULTS}

API = Api()


@dataclass(frozen=True, slots=True)
class Found(Plain):
    hits: list[Hit]
    notices: list[str]


@dataclass(frozen=True, slots=True)
class Updated(Plain):
    memory: Memory
    notices: list[str]


@dataclass(frozen=True, slots=True)
class Change(Plain):
    """The library's, without the ids of spaces."""

    id: str
    operation: str
    origin: str
    principal: str
    at: datetime
    reason: str | None
    undoes: str | None
    group: str | None
    memory_ids: list[str]


@dataclass(frozen=True, slots=True)
class Changes(Plain):
    changes: list[Change]


@API.route(
    "GET",
    "/api/memories",
    "The best matches for `q`, or without it the newest memories",
    q=TEXT,
    limit=_LIMIT,
    offset={**WHOLE, "minimum": 0},
    **FILTER_PARAMETERS,
)
def search(call: JsonRequest) -> Found:
    options = _query(call, "q", "limit", "offset", *FILTER_PARAMETERS)
    hits = book_on(call.workspace).recall(options.pop("q", ""), **options)
    return Found(hits, hits.notices)


@API.route(
    "POST",
    "/api/memories",
    "Store a memory. An exact repeat returns the one that is there",
    object_of(["content"], **API.writable(), supersedes=list_of()),
)
def remember(call: JsonRequest) -> Stored:
    return operations.memories.remember(call.workspace, call.body)


@API.route("GET", "/api/memories/{id}", "One memory, in any status")
def get(call: JsonRequest) -> Memory:
    return book_on(call.workspace).get(call.path["id"])


@API.route(
    "PATCH",
    "/api/memories/{id}",
    "Change some fields; `status` archives and unarchives. A stale `version` is refused with 409",
    object_of([], **API.writable(), version=WHOLE, reason=TEXT),
)
def update(call: JsonRequest) -> Updated:
    given = dict(call.body)
    version, reason = given.pop("version", None), given.pop("reason", None)
    if not given:
        raise InvalidInput("There is nothing to change. Give at least one field, such as content.")
    corrected = operations.memories.correct(
        call.workspace, call.path["id"], given, version=version, reason=reason
    )
    return Updated(corrected.after, corrected.notices)


@API.route(
    "POST",
    "/api/context",
    "Strong matches for a prompt, cited, within a token budget",
    object_of(["prompt"], prompt=TEXT, budget={**WHOLE, "default": 1500}, limit=WHOLE),
)
def context(call: JsonRequest) -> Context:
    values.only(call.body, "key", ("prompt", "budget", "limit"))
    if "prompt" not in call.body:
        raise InvalidInput("prompt is missing. Give the text to find context for.")
    return book_on(call.workspace).context(**call.body)


@API.route(
    "GET",
    "/api/changes",
    "The audit log, newest first. To page, pass the last id as `before`",
    since=TEXT,
    before=TEXT,
    limit=_LIMIT,
)
def changes(call: JsonRequest) -> Changes:
    found = book_on(call.workspace).audit(**_query(call, "since", "before", "limit"))
    return Changes([Change(*(getattr(each, field.name) for field in fields(Change))) for each in found])


def _query(call: JsonRequest, *names: str) -> dict[str, Any]:
    """A misspelt filter must not pass for no filter."""
    values.only(call.query, "parameter", (*names, "space"))
    lists = [name for name, schema in FILTER_PARAMETERS.items() if schema["type"] == "array"]
    given = {
        name: call.query.getlist(name) if name in lists else call.query[name]
        for name in names
        if name in call.query
    }
    return {**given, "limit": values.whole(given.get("limit", _RESULTS), "limit", 1, _MOST_RESULTS)}


ROUTES = [*API.routes, json_route("GET", "/openapi.json", lambda _: API.description())]
