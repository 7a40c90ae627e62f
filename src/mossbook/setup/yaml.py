"""Editing YAML, leaving every other character where it is. ruamel.yaml finds the places, but would
re-indent what it wrote back. What is added is spelled as JSON wherever YAML allows that.
"""

import json
import re
import warnings
from itertools import accumulate
from typing import Any

from mossbook.setup.jsonc import Keys, line_end

_CHARACTERS = 100_000
_ALIASES = 30  # each may double what is compared
_DEPTH = 64  # the scanner's time grows with its square
_MARK = "\ufeff"
_PLAIN_KEY = re.compile(r"(?!(?:true|false|null|yes|no|on|off|y|n)$)[a-z_]\w*+", re.ASCII | re.IGNORECASE)
_REST_OF_LINE = re.compile(r"[^\r\n]*+")
_COMMA = re.compile(r"\s*+, ?")


def excess(text: str) -> str | None:
    """The limit that the text is over, if any."""
    if len(text) > _CHARACTERS:
        return f"{_CHARACTERS:,} characters"
    if len(re.findall(r"(?m)(?:^|[-:,\[{?])[ \t]*+\*[^\s*]", text)) > _ALIASES:
        return f"{_ALIASES} aliases"
    nesting = accumulate(1 if each in "[{" else -1 for each in re.findall(r"[\[\]{}]", text))
    return f"{_DEPTH} levels" if max(nesting, default=0) > _DEPTH else None


def loads(text: str) -> Any:
    """A text that holds no value counts as an empty mapping. Raises `ValueError`."""
    data = _read("load", text)
    return {} if data is None else data


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a member of an existing mapping. A new one goes first in it, or last in the whole."""
    if text.startswith(_MARK):
        return _MARK + put(text[1:], keys, value)
    holder, mapping = _found(text, keys[:-1])
    end, name = line_end(text), keys[-1]
    is_flow = bool(mapping and mapping.flow_style)
    indent = " " * mapping.value[0][0].start_mark.column if _members(mapping) else ""
    new = f"{_json(name)}: {_json(value)}" if is_flow else _block(name, value, indent, end)
    if member := _member(mapping, name):
        start, stop = member[0].start_mark.index, _end(text, *member)
        if isinstance(value, dict) and not is_flow:  # a comment stays on the key's line
            head, _, below = new.partition(end)
            at = _line_end(text, stop)
            return text[:start] + head + text[stop:at] + end + below + text[at:]
        return text[:start] + new + text[stop:]
    if is_flow:
        at = mapping.start_mark.index + 1
        return text[:at] + new + ", " * bool(mapping.value) + text[at:]
    if holder:
        at = _line_end(text, holder.end_mark.index)
        return text[:at] + end + indent + new + text[at:]
    at = mapping.end_mark.index if _members(mapping) else len(text)
    if at and text[at - 1] not in "\r\n":
        return text[:at] + end + indent + new + text[at:]
    return text[:at] + indent + new + end + text[at:]


def delete(text: str, keys: Keys) -> str:
    if text.startswith(_MARK):
        return _MARK + delete(text[1:], keys)
    holder, mapping = _found(text, keys[:-1])
    if not (member := _member(mapping, keys[-1])):
        raise ValueError(f"{keys[-1]} is merged in from elsewhere")
    start, stop = member[0].start_mark.index, _end(text, *member)
    if mapping.flow_style:
        return text[:start] + text[comma.end() if (comma := _COMMA.match(text, stop)) else stop :]
    head, rest = text[:start].rstrip(" "), text[_line_end(text, stop) :]
    shorter = head.removesuffix("\n").removesuffix("\r") + rest if head else rest.removeprefix(line_end(text))
    if len(mapping.value) > 1 or not holder:
        return shorter
    at = text.index(":", holder.end_mark.index) + 1
    return shorter[:at] + " {}" + shorter[at:]  # or it would be null


def is_bare(text: str, keys: Keys) -> bool:
    """Whether an empty mapping has no comment in it or beside it."""
    text = text.removeprefix(_MARK)
    holder, mapping = _found(text, keys)
    return "#" not in text[holder.start_mark.index : _line_end(text, mapping.end_mark.index)]


def _read(how: str, text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings(action="ignore"):
            # Bytes that are not UTF-8 are masked, in a copy of the same length.
            return getattr(YAML(typ="safe", pure=True), how)(text.encode(errors="replace").decode())
    except YAMLError as error:  # its own words quote the file, which may hold keys
        mark = getattr(error, "problem_mark", None)
        cause = "a key is given twice" if "Duplicate" in type(error).__name__ else "there is a mistake"
        raise ValueError(
            f"{cause} on line {mark.line + 1}" if mark else "it holds a control character"
        ) from None
    except (TypeError, LookupError, OverflowError, AssertionError, AttributeError, ValueError):
        raise ValueError("it holds an impossible key, value, escape or directive") from None


def _found(text: str, keys: Keys) -> tuple[Any, Any]:
    """The nodes of the last key and of its value."""
    key, node = None, _read("compose", text)
    for name in keys:
        if not (member := _member(node, name)):
            raise ValueError(f"{name} is merged in from elsewhere")
        key, node = member
    return key, node if node and node.id == "mapping" else None


def _members(mapping: Any) -> list[tuple[Any, Any]]:
    return mapping.value if mapping and mapping.id == "mapping" else []


def _member(mapping: Any, name: str | int) -> tuple[Any, Any] | None:
    return next((each for each in _members(mapping) if each[0].value == name), None)


def _end(text: str, key: Any, node: Any) -> int:
    """Where a member's last character is. A block's own end lies beyond the comments that follow it."""
    while node.id != "scalar" and not node.flow_style:
        key, node = node.value[-1] if node.id == "mapping" else (key, node.value[-1])
    if node.id == "scalar" and not node.value and not node.style:
        return text.index(":", key.end_mark.index) + 1
    return len(text[: node.end_mark.index].rstrip())


def _line_end(text: str, at: int) -> int:
    return found.end() if (found := _REST_OF_LINE.match(text, at)) else at


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)  # YAML has no surrogate pairs


def _block(name: str | int, value: Any, indent: str, end: str) -> str:
    key = name if _PLAIN_KEY.fullmatch(str(name)) else _json(name)
    if not isinstance(value, dict) or not value:
        return f"{key}: {_json(value)}"
    inner = indent + "  "
    return f"{key}:" + "".join(end + inner + _block(*each, inner, end) for each in value.items())
