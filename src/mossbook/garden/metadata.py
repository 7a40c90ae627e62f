"""The one place where a plan's spellings of metadata become a memory's fields."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.core.memory import TYPES, UNJOURNALLED_TYPES, Link
from mossbook.garden.plan import LINK_KEYS
from mossbook.journal import fields
from mossbook.text import values
from mossbook.text.dates import parse_moment

_USAGE = {
    "currentPriority": "priority",
    "lastAccessedAt": "last_accessed_at",
    "accessCount": "access_count",
    "sleepCycles": "sleep_cycles",
}
_FIXED = ("id", "version", "space", "origin", "updatedAt")
_LINK_REASON_CHARACTERS = 300


def _camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)


_FIELDS = {_camel(name): name for name in fields.FIELDS if name != "space"} | {"text": "content"}
_ID_KEYS = (*LINK_KEYS, "supersededById")
KEYS = (*_FIELDS, *_ID_KEYS, "topic", "kind", "dynamics")


@dataclass(frozen=True, slots=True)
class Metadata:
    fields: dict[str, Any] = field(default_factory=dict)  # checked, as `journal.fields` gives them
    links: list[Link] = field(default_factory=list)  # to add
    usage: dict[str, Any] = field(default_factory=dict)
    superseded_by: str | None = None


def spelled(given: object, name: str) -> dict[str, Any]:
    """Metadata in a plan's own spellings, from camelCase or snake_case. Models send null for nothing."""
    tidy: dict[str, Any] = {}
    for written, value in values.data(values.mapping(given, name), name).items():
        key = _camel(written) if _camel(written) in (*KEYS, *_USAGE, *_FIXED) else written
        if value is None:
            continue
        if key in _FIXED:
            raise InvalidInput(f"A plan cannot set {written}. Remove it from {name}.")
        if key in LINK_KEYS:
            value = values.labels(value, key)
        elif key == "supersededById":
            value = values.label(value, key)
        elif key == "dynamics":
            value = {_camel(inner): each for inner, each in values.mapping(value, key).items()}
        tidy[key] = value
    return tidy


def translate(given: Mapping[str, Any], reason: str, now: datetime, *, is_new: bool = False) -> Metadata:
    flat = {key: each for key, each in {**given, **given.get("dynamics", {})}.items() if each is not None}
    flat.pop("dynamics", None)
    if is_new and flat.get("kind") in TYPES:
        flat.setdefault("type", flat.pop("kind"))
    usage = {name: _usage(key, flat.pop(key), now) for key, name in _USAGE.items() if key in flat}
    known = {_FIELDS[key]: value for key, value in flat.items() if key in _FIELDS}
    if others := {key: value for key, value in flat.items() if key not in (*_FIELDS, *_ID_KEYS)}:
        known["extra"] = values.mapping(known.get("extra"), "extra") | others
    checked = fields.check(known, now)[0]
    if checked.get("type") in UNJOURNALLED_TYPES:
        raise InvalidInput(f"A plan cannot make a {checked['type']}. Choose another type.")
    why = reason[:_LINK_REASON_CHARACTERS]
    links = [Link(each, why, relation) for key, relation in LINK_KEYS.items() for each in given.get(key, ())]
    return Metadata(checked, links, usage, given.get("supersededById") or None)


def _usage(key: str, value: object, now: datetime) -> object:
    if key == "lastAccessedAt":
        return parse_moment(value, key, now=now)
    return values.number(value, key) if key == "currentPriority" else values.whole(value, key, 0, 2**31 - 1)
