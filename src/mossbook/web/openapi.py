"""Declaring the routes of the JSON API, which their types and the table of fields describe in OpenAPI."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from starlette.routing import Route

from mossbook import __version__
from mossbook.core.fields import FIELDS, FILTERS
from mossbook.core.memory import ORIGINS, TYPES, Link, Memory
from mossbook.web.json_routes import JsonRequest, json_route

Schema = dict[str, Any]
Handler = TypeVar("Handler", bound=Callable[[JsonRequest], object])

TEXT: Schema = {"type": "string"}
WHOLE: Schema = {"type": "integer"}
FLAG: Schema = {"type": "boolean"}

_SCALARS: dict[object, Schema] = {
    str: TEXT,
    int: WHOLE,
    bool: FLAG,
    float: {"type": "number"},
    datetime: {**TEXT, "format": "date-time"},
}
_NAMED = ("Memory", "Hit", "Change")  # generated clients have classes of these names
_SPACE = {**TEXT, "description": "The space to work in. Reads also cover `global`."}


def list_of(items: Schema = TEXT) -> Schema:
    return {"type": "array", "items": items}


def object_of(required: Sequence[str] | None = None, /, **properties: Schema) -> Schema:
    listed = list(properties if required is None else required)
    return {"type": "object", "properties": properties, "required": listed}


def _json(schema: Schema, **more: Any) -> Schema:
    return {"content": {"application/json": {"schema": schema}}, **more}


class Api:
    """The routes, and their description."""

    def __init__(self) -> None:
        self.routes: list[Route] = []
        self._paths: dict[str, Schema] = {}
        self._schemas = {"Error": object_of(error={**TEXT, "description": "The cause and the remedy."})}

    def route(
        self, method: str, path: str, summary: str, body: Schema | None = None, /, **query: Schema
    ) -> Callable[[Handler], Handler]:
        """The function's name is the operation's, and its return type describes the answer."""

        def declare(handle: Handler) -> Handler:
            self.routes.append(json_route(method, path, handle))
            in_path = {"parameters": [{"name": "id", "in": "path", "required": True, "schema": TEXT}]}
            self._paths.setdefault(path, in_path if "{id}" in path else {})[method.lower()] = {
                "operationId": handle.__name__,
                "summary": summary,
                "parameters": [
                    {"name": name, "in": "query", "schema": schema}
                    for name, schema in {**query, "space": _SPACE}.items()
                ],
                **({"requestBody": _json(body, required=True)} if body else {}),
                "responses": {
                    "200": _json(self._schema(get_type_hints(handle)["return"]), description="Done."),
                    "default": _json({"$ref": "#/components/schemas/Error"}, description="Refused."),
                },
            }
            return handle

        return declare

    def writable(self) -> dict[str, Schema]:
        return {name: schema for name, schema in self._properties(Memory).items() if name in FIELDS}

    def description(self) -> Schema:
        return {
            "openapi": "3.1.0",
            "info": {"title": "Mossbook", "version": __version__},
            "security": [{"token": []}],
            "paths": self._paths,
            "components": {
                "schemas": self._schemas,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }

    def _schema(self, kind: Any) -> Schema:
        origin, inner = get_origin(kind), [each for each in get_args(kind) if each is not NoneType]
        if origin is UnionType:
            schema = self._schema(*inner)
            return {**schema, "type": [schema["type"], "null"]}
        if origin is list:
            return list_of(self._schema(*inner))
        if origin is dict:
            held = {} if inner[1] is Any else {"additionalProperties": self._schema(inner[1])}
            return {"type": "object", **held}
        if kind in _SCALARS:
            return _SCALARS[kind]
        name, schema = kind.__name__, object_of(["id"] if kind is Link else None, **self._properties(kind))
        if name not in _NAMED:
            return schema
        self._schemas[name] = schema
        return {"$ref": f"#/components/schemas/{name}"}

    def _properties(self, record: Any) -> dict[str, Schema]:
        kinds = get_type_hints(record)
        found = {each.name: self._schema(kinds[each.name]) for each in fields(record)}
        if record is Memory:
            choices = {name: each.choices for name, each in FIELDS.items() if each.choices}
            for name, valid in {**choices, "type": TYPES, "origin": ORIGINS}.items():
                found[name] = {**found[name], "enum": list(valid)}
            for name in (name for name, each in FIELDS.items() if each.form == "level"):
                found[name] = {**found[name], "minimum": 0, "maximum": 1}
        return found


FILTER_PARAMETERS: Mapping[str, Schema] = {
    name: list_of() if each.selects or each.form == "tags" else TEXT
    for name, each in FILTERS.items()
    if each.form not in ("space", "object")
}
