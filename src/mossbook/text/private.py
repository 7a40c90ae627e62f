"""Leaving out what a person marked as `<private>`, from text that is captured or imported."""

import re
from typing import Any

# Only a real attribute may follow the name: `<private key>` is a placeholder.
_TAG = re.compile(r"<\s*+(/?)\s*+private(?:\s++[\w-]++\s*+=[^<>]*+)?\s*+>", re.IGNORECASE)
_MAX_DEPTH = 200  # deeper data is refused on its way into the store


def has_private(text: str) -> bool:
    return _TAG.search(text) is not None


def without_private(text: str) -> str:
    """Half a pair still hides: from an opening tag to the end, or from the start to a first closing tag."""
    kept, position, depth = [], 0, 0
    for tag in _TAG.finditer(text):
        if not depth and (position or not tag[1]):
            kept.append(text[position : tag.start()])
        depth = max(0, depth - 1) if tag[1] else depth + 1
        position = tag.end()
    return "".join([*kept, "" if depth else text[position:]]).strip() if position else text


def data_without_private(value: Any, depth: int = 0) -> Any:
    """A copy of JSON data. An entry whose key or text was all private is left out."""
    if isinstance(value, str):
        return without_private(value)
    if isinstance(value, list) and depth <= _MAX_DEPTH:
        return [data_without_private(each, depth + 1) for each in value if not _is_all_private(each)]
    if isinstance(value, dict) and depth <= _MAX_DEPTH:
        return {
            data_without_private(key): data_without_private(each, depth + 1)
            for key, each in value.items()
            if not _is_all_private(key) and not _is_all_private(each)
        }
    return value


def _is_all_private(value: object) -> bool:
    return isinstance(value, str) and bool(value) and not without_private(value)
