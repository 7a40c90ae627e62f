"""Editing TOML, leaving every other character where it is.

Whole tables are added and removed as lines of text: tomlkit would re-space their neighbours, and takes
the comments above the next table for part of the one before it.
"""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import tomlkit

from mossbook.setup.jsonc import HAND_WRITTEN, Keys, line_end

_MARK = "\ufeff"
# A string of several lines belongs to the line that opens it, since it may quote a table.
_LINE = re.compile(
    r'(?s)(?=.)(?>#[^\n]*+|"""(?>[^"\\]|\\.|"(?!""))*+"*+|"(?>[^"\\\n]|\\.)*+"?'
    r"|'{3}(?>[^']|'(?!''))*+'*+|'[^'\n]*+'?|[^\n])*+\n?"
)
_KEY_PARTS = 32
_KEY_PART = r"""[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{_KEY_PARTS}}}")


def excess(text: str) -> str | None:
    """The limit that the text is over, if any. A dotted key takes its square in time and memory."""
    if len(text) > HAND_WRITTEN:
        return f"{HAND_WRITTEN:,} characters"
    return f"{_KEY_PARTS} parts in a dotted key" if _LONG_KEY.search(text) else None


def loads(text: str) -> Any:
    """Raises `ValueError`."""
    return tomllib.loads(text.removeprefix(_MARK))


def put(text: str, keys: Keys, value: Any) -> str:
    if isinstance(value, dict):
        with suppress(ValueError):  # the table exists, or lies within an inline one
            appended = text + _tables(text, keys, value)
            loads(appended)
            return appended
    return _edited(text, keys, lambda table: table.__setitem__(keys[-1], _inline(value)))


def delete(text: str, keys: Keys) -> str:
    kept: list[str] = []
    is_inside = False
    mark = _MARK if text.startswith(_MARK) else ""
    for line in _LINE.findall(text.removeprefix(_MARK)):
        if header := _header(line):
            is_inside = header[: len(keys)] == keys
            if is_inside and kept and not kept[-1].strip():
                kept.pop()
        if not is_inside or not line.strip() or line.lstrip().startswith("#"):
            kept.append(line)
    shorter = mark + "".join(kept)
    return shorter if shorter != text else _edited(text, keys, lambda table: table.pop(keys[-1]))


def is_bare(text: str, keys: Keys) -> bool:
    """A table that only its children's headers implied goes with them, so there is none to clear away."""
    return not keys and not text.strip()


def _tables(text: str, keys: Keys, value: Any) -> str:
    for key in reversed(keys):
        value = {key: value}
    gap = "" if not text.strip(_MARK) else "\n" if text.endswith("\n") else "\n\n"
    return (gap + tomlkit.dumps(value)).replace("\n", line_end(text))


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table


def _edited(text: str, keys: Keys, edit: Callable[[Any], object]) -> str:
    is_crlf = 0 < text.count("\n") == text.count("\r\n")
    body = text.removeprefix(_MARK).replace("\r\n", "\n") if is_crlf else text.removeprefix(_MARK)
    document = tomlkit.parse(body)
    if document.as_string() != body:
        raise ValueError("its tables are in an order that cannot be kept")
    table: Any = document
    for key in keys[:-1]:
        table = table[key]
    edit(table)
    edited = document.as_string().replace("\n", "\r\n") if is_crlf else document.as_string()
    return _MARK + edited if text.startswith(_MARK) else edited


def _header(line: str) -> Keys:
    """The name of the table that this line opens, if it opens one."""
    names: list[str] = []
    if line.lstrip().startswith("["):
        with suppress(ValueError):
            table: Any = tomllib.loads(line)
            while isinstance(table, dict) and table:
                ((name, table),) = table.items()
                names.append(name)
    return tuple(names)
