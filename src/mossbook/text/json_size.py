"""Whether JSON text holds too many values to parse. Each takes some twenty times its length in memory."""

import re

VALUES = 5_000_000
TOO_MANY = f"It is over the limit of {VALUES:,} JSON values. Split it."

_AT_ONCE = 100
_SOME_VALUES = rf'(?s)(?:(?:[^",\[{{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{{]){{{_AT_ONCE}}}+'


def at_most(text: str, start: int = 0, end: int | None = None) -> int:
    """A quick count of values, which takes the punctuation inside strings for more."""
    return sum(text.count(mark, start, end) for mark in ",[{")


def has_too_many(text: str, start: int = 0, end: int | None = None) -> bool:
    end = len(text) if end is None else end
    if end - start < VALUES or at_most(text, start, end) < VALUES:
        return False
    for _ in range(VALUES // _AT_ONCE):
        if not (found := re.compile(_SOME_VALUES).match(text, start, end)):
            return False
        start = found.end()
    return True
