"""What each kind of record must hold. Features trust their records, so an import lets no damaged one in."""

from datetime import datetime
from typing import Any

from mossbook.text.dates import parse_moment

# A shape is a type, None, a tuple of alternatives, a list of one shape, or an object of shapes. In that,
# a name that ends with "?" may be absent, "*" is every name, and "#" every name, which must be a number.
_NUMBER = (int, float)
_AT_WORK = {"principal": str, "host?": (str, None), "worktree": str, "branch": (str, None)}
_SHAPES: dict[str, Any] = {
    "session": {
        **_AT_WORK,
        "handle": str,
        "started_at": datetime,
        "active_at": datetime,
        "ended_at?": (datetime, None),
        **dict.fromkeys(("named?", "compacted?"), bool),
        "offered?": (str, None),
        "seen?": [str],
        "given?": [str],
        "counts?": {"*": _NUMBER},
    },
    "checkpoint": {
        **_AT_WORK,
        "session": str,
        "started_at": datetime,
        "saved_at": datetime,
        "counters?": {"*": _NUMBER},
        "todos?": [{"text": str, "status": str}],
        "quotes?": {"*": str},
        **dict.fromkeys(("automatic?", "finished?"), bool),
        **dict.fromkeys(("task?", "quick_resume?", "request?"), str),
        **{name: [str] for name in ("done?", "in_progress?", "next?", "blockers?", "files?", "continues?")},
    },
    "proposal": {
        "origin": str,
        "filed_at": datetime,
        "summary": str,
        "actions": {"#": dict},
        "expected": {"*": int},
        "document": (dict, None),
        "filed_in?": (str, None),
    },
    "blob": ({"json": str}, {"messages": [dict], "json?": str}),
    "garden": [datetime],
    "merged-counts": {"*": int},
    "hook-pause": {"since": datetime, "until": (datetime, None)},
    "hook-injection": dict.fromkeys(("at", "host", "session", "moment", "text"), str),
    "store-owner": str,
    "memory-tool": dict,
    "langgraph": (
        int,
        {"namespace": list, "name": str, "value": dict, "created_at": datetime, "number": int},
    ),
}


def is_sound(kind: str, value: object) -> bool:
    """An unknown kind may be a later version's, and is kept as it is."""
    return kind not in _SHAPES or _fits(value, _SHAPES[kind])


def _fits(value: object, shape: Any) -> bool:
    if isinstance(shape, tuple):
        return any(_fits(value, each) for each in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(each, shape[0]) for each in value)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_holds(value, *each) for each in shape.items())
    if shape is datetime:
        return _is_moment(value)
    return value is None if shape is None else isinstance(value, shape)


def _holds(value: dict[str, Any], name: str, shape: Any) -> bool:
    if name == "#" and not all(key.isdecimal() and key == str(int(key[:9])) for key in value):
        return False
    if name in "*#":
        return all(_fits(each, shape) for each in value.values())
    key = name.removesuffix("?")
    return _fits(value[key], shape) if key in value else key != name


def _is_moment(value: object) -> bool:
    try:
        return isinstance(value, str) and datetime.fromisoformat(value) == parse_moment(value, "A time")
    except ValueError:
        return False
