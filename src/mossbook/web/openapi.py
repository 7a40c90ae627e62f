"""The JSON API in OpenAPI 3.1."""

from collections.abc import Sequence
from typing import Any

from mossbook import __version__
from mossbook.core.memory import CATEGORIES, EPISTEMICS, ORIGINS, STABILITIES, STATUSES, TYPES

Schema = dict[str, Any]

RESULTS, MOST_RESULTS = 10, 1_000
LIST_FILTERS = ("type", "category", "status", "epistemic", "origin", "tags", "author", "session")
SINGLE_FILTERS = ("since", "until", "as_of", "min_importance")

_TEXT: Schema = {"type": "string"}
_MAYBE_TEXT: Schema = {"type": ["string", "null"]}
_TIME: Schema = {"type": "string", "format": "date-time"}
_MAYBE_TIME: Schema = {**_TIME, **_MAYBE_TEXT}
_WHOLE: Schema = {"type": "integer"}
_NUMBER: Schema = {"type": "number"}
_SHARE: Schema = {**_NUMBER, "minimum": 0, "maximum": 1}
_FLAG: Schema = {"type": "boolean"}
_LIMIT: Schema = {**_WHOLE, "minimum": 1, "maximum": MOST_RESULTS, "default": RESULTS}


def _list(items: Schema = _TEXT) -> Schema:
    return {"type": "array", "items": items}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_of(choices: Sequence[str]) -> Schema:
    return {**_TEXT, "enum": list(choices)}


def _object(required: Sequence[str] | None = None, /, **properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties if required is None else required),
    }


_WRITABLE = {
    **dict.fromkeys(("content", "summary", "space"), _TEXT),
    "type": _one_of(TYPES),
    "category": _one_of(CATEGORIES),
    "epistemic": _one_of(EPISTEMICS),
    "status": _one_of(STATUSES),
    "stability": _one_of(STABILITIES),
    **dict.fromkeys(("importance", "confidence"), _SHARE),
    **dict.fromkeys(("tags", "surface_tags"), _list()),
    "related": _list(_object(["id"], id=_TEXT, reason=_TEXT, relation=_MAYBE_TEXT)),
    **dict.fromkeys(("author", "session", "source", "source_key", "context_notes"), _MAYBE_TEXT),
    "extra": {"type": "object"},
    **dict.fromkeys(("created_at", "occurred_at"), _TIME),
    "expires": _MAYBE_TIME,
}
_SCHEMAS = {
    "Memory": _object(
        id=_TEXT,
        version=_WHOLE,
        **_WRITABLE,
        origin=_one_of(ORIGINS),
        updated_at=_TIME,
        superseded_by=_MAYBE_TEXT,
        disputed_by=_list(),
        priority={"type": ["number", "null"]},
        **dict.fromkeys(("retrieved_count", "relevant_count", "access_count", "sleep_cycles"), _WHOLE),
        **dict.fromkeys(("last_relevant_date", "last_accessed_at"), _MAYBE_TIME),
    ),
    "Hit": _object(
        memory=_named("Memory"),
        score=_NUMBER,
        strong=_FLAG,
        why={"type": "object", "additionalProperties": _NUMBER},
    ),
    "Change": _object(
        **dict.fromkeys(("id", "operation", "origin", "principal"), _TEXT),
        at=_TIME,
        **dict.fromkeys(("reason", "undoes", "group"), _MAYBE_TEXT),
        memory_ids=_list(),
    ),
    "Error": _object(error={**_TEXT, "description": "The cause and the remedy."}),
}
CHANGE_FIELDS = tuple(_SCHEMAS["Change"]["properties"])


def _json(schema: Schema, **more: Any) -> Schema:
    return {"content": {"application/json": {"schema": schema}}, **more}


def _operation(
    name: str, summary: str, answer: Schema, body: Schema | None = None, **query: Schema
) -> Schema:
    space = {**_TEXT, "description": "The space to work in. Reads also cover `global`."}
    return {
        "operationId": name,
        "summary": summary,
        "parameters": [
            {"name": each, "in": "query", "schema": schema}
            for each, schema in {**query, "space": space}.items()
        ],
        **({"requestBody": _json(body, required=True)} if body else {}),
        "responses": {
            "200": _json(answer, description="Done."),
            "default": _json(_named("Error"), description="Refused."),
        },
    }


_PATHS = {
    "/api/memories": {
        "get": _operation(
            "search",
            "The best matches for `q`, or without it the newest memories",
            _object(hits=_list(_named("Hit")), notices=_list()),
            q=_TEXT,
            limit=_LIMIT,
            offset={**_WHOLE, "minimum": 0},
            **dict.fromkeys(LIST_FILTERS, _list()),
            **dict.fromkeys(SINGLE_FILTERS, _TEXT),
        ),
        "post": _operation(
            "remember",
            "Store a memory. An exact repeat returns the one that is there",
            _object(memory=_named("Memory"), created=_FLAG, similar=_list(_named("Memory")), notices=_list()),
            _object(["content"], **_WRITABLE, supersedes=_list()),
        ),
    },
    "/api/memories/{id}": {
        "parameters": [{"name": "id", "in": "path", "required": True, "schema": _TEXT}],
        "get": _operation("get", "One memory, in any status", _named("Memory")),
        "patch": _operation(
            "update",
            "Change some fields; `status` archives and unarchives. A stale `version` is refused with 409",
            _object(memory=_named("Memory"), notices=_list()),
            _object([], **_WRITABLE, version=_WHOLE, reason=_TEXT),
        ),
    },
    "/api/memories/{id}/purge": {
        "parameters": [{"name": "id", "in": "path", "required": True, "schema": _TEXT}],
        "post": _operation(
            "purge",
            "Erase a memory for good, and name the others that hold its text. For admins only",
            _object(
                ids=_list(),
                derived=_list(),
                pending=_FLAG,
                copies=_list(
                    _object(memory=_named("Memory"), versions=_list(_WHOLE), fields=_list(), differs=_FLAG)
                ),
            ),
            _object(
                [],
                derived=_FLAG,
                copies={"anyOf": [_FLAG, _list(_object(["id"], id=_TEXT, version=_WHOLE))]},
                dry_run=_FLAG,
            ),
        ),
    },
    "/api/context": {
        "post": _operation(
            "context",
            "Strong matches for a prompt, cited, within a token budget",
            _object(text=_TEXT, tokens=_WHOLE, ids=_list(), omitted=_list(), notices=_list()),
            _object(["prompt"], prompt=_TEXT, budget={**_WHOLE, "default": 1500}, limit=_WHOLE),
        )
    },
    "/api/changes": {
        "get": _operation(
            "changes",
            "The audit log, newest first. To page, pass the last id as `before`",
            _object(changes=_list(_named("Change"))),
            since=_TEXT,
            before=_TEXT,
            limit=_LIMIT,
        )
    },
}


def description() -> Schema:
    return {
        "openapi": "3.1.0",
        "info": {"title": "Mossbook", "version": __version__},
        "security": [{"token": []}],
        "paths": _PATHS,
        "components": {
            "schemas": _SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
