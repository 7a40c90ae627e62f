"""`operations.calls` as JSON, at both ends. What JSON lacks is an object whose "$" names its kind."""

import inspect
from collections.abc import Callable, Iterator, KeysView, Mapping, ValuesView
from dataclasses import fields, replace
from datetime import date, datetime
from io import IOBase
from itertools import islice
from typing import Any

from mossbook.core import limits
from mossbook.core.clock import Day, is_day
from mossbook.core.errors import InvalidInput, StoreError, shown
from mossbook.core.history import Change, Version
from mossbook.core.memory import STATUSES, Link, Memory
from mossbook.core.space import Space, SpaceEdit
from mossbook.operations import calls
from mossbook.operations.memories import Corrected, Revised, Stored
from mossbook.operations.search import Context, Hit, Hits, Profile
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

_DEPTH = limits.EXTRA_DEPTH + 8  # of an argument. The server names the real limit
_RECORDS: dict[str, Any] = {
    each.__name__: each
    for each in (
        Change,
        Context,
        Corrected,
        calls.Described,
        Hit,
        Link,
        Memory,
        Profile,
        Revised,
        Space,
        SpaceEdit,
        Stored,
        Version,
    )
}


def _seen(id: object, version: object, status: object) -> calls.Seen:
    number = values.whole(version, "version", 1, 2**31)
    return calls.Seen(values.filled(id, "An id"), number, values.choice(status, "status", STATUSES))


_VALUES: dict[str, Callable[..., Any]] = {
    "date": date.fromisoformat,
    "day": lambda text: Day.of(date.fromisoformat(text)),
    "datetime": datetime.fromisoformat,
    "set": frozenset,
    "pairs": dict,
    "hits": lambda parts: Hits(*parts),
    "seen": lambda parts: _seen(*parts),
}


def request(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {"call": name, "arguments": {key: _encoded(each, key) for key, each in arguments.items()}}


def copied(arguments: Mapping[str, Any]) -> Any:
    """As the server would read them."""
    return _decoded(_encoded(arguments, "An argument"), _RECORDS)


def answer(workspace: Workspace, posted: Mapping[str, Any]) -> dict[str, Any]:
    """On the server. A write is a person's, as it is when a command or the library makes it locally."""
    name = values.text(posted.get("call"), "call")
    function = calls.READS.get(name) or calls.WRITES.get(name)
    arguments = values.mapping(posted.get("arguments"), "arguments")
    if function is None or not arguments.keys() <= inspect.signature(function).parameters.keys():
        raise InvalidInput(
            f"The team's server runs an older Mossbook, which cannot answer {shown(name)} as it was asked. "
            "Upgrade the server."
        )
    workspace.spaces().require_covered()
    if name in calls.WRITES:
        workspace = replace(workspace, origin="person")
    try:
        decoded = {key: _decoded(each, {"Link": Link}) for key, each in arguments.items()}
        bound = inspect.signature(function).bind(workspace, **decoded)
    except (TypeError, ValueError, LookupError, RecursionError):
        raise InvalidInput(
            "The arguments are not as this server's Mossbook writes them. Upgrade both."
        ) from None
    return {"result": _encoded(function(*bound.args, **bound.kwargs), None)}


def result(reply: Mapping[str, Any]) -> Any:
    try:
        return _decoded(reply["result"], _RECORDS)
    except (TypeError, ValueError, LookupError, RecursionError):
        raise StoreError(
            "The server's answer cannot be read, though a write may have been made. Upgrade Mossbook here."
        ) from None


def _encoded(value: Any, argument: str | None, depth: int = 0) -> Any:
    """`argument` is the name to blame, or None in a result."""

    def inner(each: Any, key: object = None) -> Any:
        return _encoded(each, key if argument and not depth and isinstance(key, str) else argument, depth + 1)

    if argument and depth > _DEPTH:
        raise InvalidInput(f"{argument} is nested more than {limits.EXTRA_DEPTH} levels deep. Flatten it.")
    if (
        value is None
        or isinstance(value, str | float)
        or (isinstance(value, int) and value.bit_length() < 1000)
    ):
        return value
    if isinstance(value, date):
        return _encoded_date(value)
    if argument and isinstance(value, Memory | Hit):
        memory = value.memory if isinstance(value, Hit) else value
        return {"$": "seen", "is": [memory.id, memory.version, memory.status]}
    if _RECORDS.get(kind := type(value).__name__) is type(value):
        return {"$": kind, "is": {name: inner(getattr(value, name)) for name in _names(type(value))}}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != "$" for key in value):
            return {key: inner(each, key) for key, each in value.items()}
        return {"$": "pairs", "is": [[inner(key), inner(each)] for key, each in value.items()]}
    if isinstance(value, Hits) and not argument:
        return {"$": "hits", "is": [list(map(inner, value)), value.notices]}
    if isinstance(value, list | tuple | set | frozenset):
        items = list(map(inner, value))
        return {"$": "set", "is": items} if isinstance(value, set | frozenset) and _are_keys(items) else items
    if isinstance(value, Iterator | KeysView | ValuesView) and not isinstance(value, IOBase):
        return list(map(inner, islice(value, limits.RESULTS + 1)))  # which is past every limit
    raise InvalidInput(f"{argument} cannot be or hold {shown(value)}. Give text, a number, a date or a list.")


def _encoded_date(value: date) -> dict[str, str]:
    if not isinstance(value, datetime):
        return {"$": "date", "is": value.isoformat()}
    return (
        {"$": "day", "is": f"{value.date()}"} if is_day(value) else {"$": "datetime", "is": value.isoformat()}
    )


def _are_keys(items: list[Any]) -> bool:
    return not any(isinstance(each, list) for each in items)


def _names(kind: Any) -> list[str]:
    return list(getattr(kind, "_fields", None) or (each.name for each in fields(kind)))


def _decoded(data: Any, records: Mapping[str, Any]) -> Any:
    if isinstance(data, list):
        return [_decoded(each, records) for each in data]
    if not isinstance(data, dict):
        return data
    if "$" not in data:
        return {key: _decoded(each, records) for key, each in data.items()}
    if kind := records.get(data["$"]):  # a later version may add fields
        return kind(
            **{name: _decoded(data["is"][name], records) for name in _names(kind) if name in data["is"]}
        )
    return _VALUES[data["$"]](_decoded(data["is"], records))
