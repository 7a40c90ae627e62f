"""Checks for values that come from outside. Each takes the value and the name to blame."""

import json
import math
import re
from collections.abc import Collection, Iterator, KeysView, Mapping, Sequence, ValuesView
from io import IOBase
from itertools import islice
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, shown, unknown
from mossbook.core.memory import IMPORTANCE_WORDS

VALUES = 5_000_000
TOO_MANY = f"It is over the limit of {VALUES:,} JSON values. Split it."

_AT_ONCE = 100
_SOME_VALUES = rf'(?s)(?>(?>[^",\[{{]++|"(?>[^"\\]++|\\.)*+")*+[,\[{{]){{{_AT_ONCE}}}+'


def text(value: object, name: str, limit: int = limits.LABEL_CHARACTERS) -> str:
    """Text that can be stored and printed, exactly as given."""
    if not isinstance(value, str):
        raise InvalidInput(f"{name} must be text, not {shown(value)}.")
    if len(value) > limit:
        raise InvalidInput(
            f"{name} has {len(value):,} characters; the limit is {limit:,}. Shorten or split it."
        )
    if "\0" in value:
        raise InvalidInput(
            f"{name} has a NUL byte at position {value.index(chr(0))}. Remove it; only text is stored."
        )
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise InvalidInput(
                f"{name} has a lone surrogate at position {error.start}, which is not valid Unicode. "
                "Remove it, or send the text as UTF-8."
            ) from None
    return value


def filled(value: object, name: str, limit: int = limits.LABEL_CHARACTERS) -> str:
    checked = text("" if value is None else value, name, limit)
    if not checked or checked.isspace():
        raise InvalidInput(f"{name} is empty. Give some text.")
    return checked


def label(value: object, name: str) -> str:
    """A short name, which a number may stand for."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
    return text(str(value) if is_number else value, name).strip()


def choice(value: object, name: str, valid: Sequence[str]) -> str:
    spelled = value.strip().lower() if isinstance(value, str) else value
    if not isinstance(spelled, str) or spelled not in valid:
        raise unknown(name, value, valid)
    return spelled


def number(value: object, name: str, low: float = 0, high: float = 1) -> float:
    try:
        parsed = (
            float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
        )
    except (ValueError, OverflowError):
        parsed = math.nan
    if not low <= parsed <= high:
        raise InvalidInput(f"{name} must be a number from {low:,} to {high:,}, not {shown(value)}.")
    return parsed


def level(value: object, name: str) -> float:
    """From 0 to 1, or a word for that."""
    if isinstance(value, str) and value.strip().isalpha():
        return IMPORTANCE_WORDS[choice(value, name, tuple(IMPORTANCE_WORDS))]
    return number(value, name)


def whole(value: object, name: str, low: int, high: int) -> int:
    parsed = number(value, name, low, high)
    if not parsed.is_integer():
        raise InvalidInput(f"{name} must be a whole number, not {shown(value)}.")
    return int(parsed)


def flag(value: object, name: str) -> bool:
    spellings = ("true", "1", "yes", "on", "false", "0", "no", "off")
    return choice(str(value), f"value of {name}", spellings) in spellings[:4]


def items(value: object, name: str, limit: int = limits.LIST_ITEMS) -> list[Any]:
    """A list as callers send one: itself, its JSON string, one bare item, or null."""
    if isinstance(value, str) and (parsed := _json(value, "[n")) is not _NOT_JSON:
        value = parsed
    if value is None or value == "":
        return []
    if isinstance(value, Iterator | KeysView | ValuesView) and not isinstance(value, IOBase):
        value = list(islice(value, limit + 1))
        if len(value) > limit:
            raise InvalidInput(f"{name} has more items than the limit of {limit:,}. Send fewer at a time.")
    if not isinstance(value, list | tuple | set | frozenset):
        return [value]
    if len(value) > limit:
        raise InvalidInput(f"{name} has {len(value):,} items; the limit is {limit:,}. Send fewer at a time.")
    return sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)


def labels(value: object, name: str) -> list[str]:
    return list(
        dict.fromkeys(filter(None, (label(each, f"An item of {name}") for each in items(value, name))))
    )


def mapping(value: object, name: str) -> dict[str, Any]:
    """An object as callers send one: itself, its JSON string, or null."""
    if isinstance(value, str) and (parsed := _json(value, "{n")) is not _NOT_JSON:
        value = parsed
    if value is None or value == "":
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{name} must be an object of names and values, not {shown(value)}.")
    return dict(value)


def function(value: object, name: str) -> None:
    if value is not None and not callable(value):
        raise InvalidInput(f"{name} must be a function, not {shown(value)}.")


def only(given: Mapping[str, Any], what: str, valid: Collection[str]) -> None:
    for name in given:
        if name not in valid:
            raise unknown(what, name, valid)


def data(value: object, name: str, limit: int = limits.EXTRA_CHARACTERS) -> Any:
    """A copy of JSON data, within the limits on size and nesting."""
    room = limit

    def copy(item: object, depth: int) -> Any:
        nonlocal room
        room -= len(item) + 1 if isinstance(item, str) else 1
        if room < 0:
            raise InvalidInput(f"{name} is larger than the limit of {limit:,} characters. Shorten it.")
        if depth > limits.EXTRA_DEPTH:
            raise InvalidInput(f"{name} is nested more than {limits.EXTRA_DEPTH} levels deep. Flatten it.")
        if isinstance(item, Mapping):
            return {
                copy(text(key, f"A key of {name}"), depth): copy(each, depth + 1)
                for key, each in item.items()
            }
        if isinstance(item, list | tuple):
            return [copy(each, depth + 1) for each in item]
        return _scalar(item, name, limit)

    return copy(value, 0)


def _scalar(item: object, name: str, limit: int) -> Any:
    if isinstance(item, str):
        return text(item, name, limit)
    if item is None or (isinstance(item, int) and item.bit_length() < 1000):
        return item
    if isinstance(item, float) and math.isfinite(item):
        return item
    raise InvalidInput(f"{name} holds a {type(item).__name__} that JSON cannot. Give it as text.")


_NOT_JSON: Any = object()


def _json(value: str, openers: str) -> Any:
    if not value.lstrip().startswith(tuple(openers)):
        return _NOT_JSON
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return _NOT_JSON


def at_most(text: str, start: int = 0, end: int | None = None) -> int:
    """A quick count of values, which takes the punctuation inside strings for more."""
    return sum(text.count(mark, start, end) for mark in ",[{")


def has_too_many(text: str, start: int = 0, end: int | None = None) -> bool:
    """Whether JSON text holds too many values to parse. Each takes twenty times its length in memory."""
    end = len(text) if end is None else end
    if end - start < VALUES or at_most(text, start, end) < VALUES:
        return False
    for _ in range(VALUES // _AT_ONCE):
        if not (found := re.compile(_SOME_VALUES).match(text, start, end)):
            return False
        start = found.end()
    return True
