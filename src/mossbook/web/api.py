"""The JSON API. `description.py` describes it, and it grows only by addition."""

from typing import Any

from mossbook.book import book_on
from mossbook.core.errors import InvalidInput
from mossbook.journal import purge as purging
from mossbook.journal import write
from mossbook.text import values
from mossbook.web.json_routes import JsonRequest, json_route
from mossbook.web.openapi import (
    CHANGE_FIELDS,
    LIST_FILTERS,
    MOST_RESULTS,
    RESULTS,
    SINGLE_FILTERS,
    description,
)


def search(call: JsonRequest) -> object:
    options = _query(call, "q", "limit", "offset", *LIST_FILTERS, *SINGLE_FILTERS)
    hits = book_on(call.workspace).recall(options.pop("q", ""), **options)
    return {"hits": hits, "notices": hits.notices}


def remember(call: JsonRequest) -> object:
    return write.remember(call.workspace, call.body)


def get(call: JsonRequest) -> object:
    return book_on(call.workspace).get(call.path["id"])


def update(call: JsonRequest) -> object:
    fields = dict(call.body)
    version, reason = fields.pop("version", None), fields.pop("reason", None)
    if not fields:
        raise InvalidInput("There is nothing to change. Give at least one field, such as content.")
    corrected = write.correct(call.workspace, call.path["id"], fields, version=version, reason=reason)
    return {"memory": corrected.after, "notices": corrected.notices}


def purge(call: JsonRequest) -> object:
    call.workspace.require("admin")
    values.only(call.body, "key", ("derived", "copies", "dry_run"))
    return purging.purge(call.workspace, call.path["id"], **call.body)


def context(call: JsonRequest) -> object:
    values.only(call.body, "key", ("prompt", "budget", "limit"))
    if "prompt" not in call.body:
        raise InvalidInput("prompt is missing. Give the text to find context for.")
    return book_on(call.workspace).context(**call.body)


def changes(call: JsonRequest) -> object:
    found = book_on(call.workspace).audit(**_query(call, "since", "before", "limit"))
    return {"changes": [{name: getattr(each, name) for name in CHANGE_FIELDS} for each in found]}


def _query(call: JsonRequest, *names: str) -> dict[str, Any]:
    """A misspelt filter must not pass for no filter."""
    values.only(call.query, "parameter", (*names, "space"))
    given = {
        name: call.query.getlist(name) if name in LIST_FILTERS else call.query[name]
        for name in names
        if name in call.query
    }
    return {**given, "limit": values.whole(given.get("limit", RESULTS), "limit", 1, MOST_RESULTS)}


ROUTES = [
    json_route("GET", "/api/memories", search),
    json_route("POST", "/api/memories", remember),
    json_route("GET", "/api/memories/{id}", get),
    json_route("PATCH", "/api/memories/{id}", update),
    json_route("POST", "/api/memories/{id}/purge", purge),
    json_route("POST", "/api/context", context),
    json_route("GET", "/api/changes", changes),
    json_route("GET", "/openapi.json", lambda _: description()),
]
