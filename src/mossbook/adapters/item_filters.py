"""LangGraph's filters on an item's value, and its patterns for namespaces."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mossbook.core.errors import unknown

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def passes(value: Mapping[str, Any], conditions: Mapping[str, Any]) -> bool:
    return all(_matches(value.get(name), wanted) for name, wanted in conditions.items())


def fits(namespace: Sequence[str], pattern: Sequence[str], side: str) -> bool:
    if side not in ("prefix", "suffix"):
        raise unknown("match type", side, ("prefix", "suffix"))
    if len(pattern) > len(namespace):
        return False
    start = 0 if side == "prefix" else len(namespace) - len(pattern)
    return all(wanted in ("*", label) for wanted, label in zip(pattern, namespace[start:], strict=False))


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, Mapping):
        if any(str(name).startswith("$") for name in wanted):
            return all(_compares(value, name, bound) for name, bound in wanted.items())
        return isinstance(value, Mapping) and passes(value, wanted)
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    return bool(value == wanted)


def _compares(value: Any, name: str, bound: Any) -> bool:
    """Numbers are ordered as numbers and other text as text. An item with neither does not match."""
    if name in ("$eq", "$ne"):
        return bool(value == bound) == (name == "$eq")
    if name not in _ORDERINGS:
        raise unknown("operator", name, ("$eq", "$ne", *_ORDERINGS))
    try:
        return _ORDERINGS[name](float(value), float(bound))
    except (TypeError, ValueError):
        return isinstance(value, str) and isinstance(bound, str) and _ORDERINGS[name](value, bound)
