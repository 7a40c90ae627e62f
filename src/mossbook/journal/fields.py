"""Checking the fields that a caller gives for a memory. Secrets are removed here, for every write."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.fields import DATES, FIELDS, TAGGED_TYPES, Form
from mossbook.core.ids import digest
from mossbook.core.memory import (
    CATEGORY_OF_TYPE,
    Link,
    Memory,
    built,
    tag_key,
)
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.text.passages import summarise
from mossbook.text.secrets import redact, redact_data
from mossbook.workspace.spaces import space_name


def _choice(value: object, name: str) -> str:
    """The bank gives a type of its own, which a caller's error should not offer."""
    return (
        "section"
        if (name, value) == ("type", "section")
        else values.choice(value, name, FIELDS[name].choices)
    )


def _tags(value: object, name: str) -> list[str]:
    spellings: dict[str, str] = {}
    for tag in values.labels(value, name):
        spellings.setdefault(tag_key(tag), tag)
    return list(spellings.values())


def _links(value: object, name: str) -> list[dict[str, Any]]:
    return [_link(each) for each in values.items(value, name, limits.LINKS)]


def _link(value: object) -> dict[str, Any]:
    if isinstance(value, Link):
        value = value.to_dict()
    is_bare_id = isinstance(value, str) and not value.lstrip().startswith("{")
    given = {"id": value} if is_bare_id else values.mapping(value, "An item of related")
    values.only(given, "field of a link", ("id", "reason", "relation"))
    return {
        "id": values.filled(given.get("id"), "A link's id"),
        "reason": values.text(given.get("reason") or "", "A link's reason", limits.NOTE_CHARACTERS),
        "relation": values.label(given.get("relation") or "", "A link's relation") or None,
    }


_note = partial(values.text, limit=limits.NOTE_CHARACTERS)
_CHECKS: dict[Form, Callable[[object, str], Any]] = {
    "content": partial(values.filled, limit=limits.CONTENT_CHARACTERS),
    "note": _note,
    "label": values.label,
    "labels": values.labels,
    "tags": _tags,
    "links": _links,
    "choice": _choice,
    "level": values.level,
    "object": lambda value, name: values.data(values.mapping(value, name), name),
    "space": lambda value, _: space_name(value),
}


def check(given: Mapping[str, Any], now: datetime) -> tuple[dict[str, Any], list[str]]:
    """The fields as they are stored, None for any left blank, and the kinds of secret removed."""
    values.only(given, "field", FIELDS)
    checked: dict[str, Any] = {}
    secrets: list[str] = []
    for name, value in given.items():
        if name != "content" and (value is None or (isinstance(value, str) and not value.strip())):
            checked[name] = None
        elif name in DATES:
            checked[name] = parse_moment(value, name, now=now, at_end=name == "expires")
        else:
            form = FIELDS[name].form
            value = _CHECKS[form](value, name)
            is_text = value and form not in ("choice", "space")
            checked[name] = _without_secrets(name, value, secrets) if is_text else value
    if checked.get("related"):
        checked["related"] = [Link(**link) for link in checked["related"]]
    return checked, list(dict.fromkeys(secrets))


def _without_secrets(name: str, value: Any, secrets: list[str]) -> Any:
    clean, found = redact(value) if isinstance(value, str) else redact_data(value)
    secrets += found
    if found and name == "source_key":  # keys that differ only in a secret must stay different
        return f"{clean[:1900]}#{digest(value)[:12]}"
    return clean


def reason(value: object) -> str | None:
    if value is None:
        return None
    return redact(_note(value, "reason"))[0].strip() or None


def _as_stored(checked: Mapping[str, Any], tags: list[str]) -> Mapping[str, Any]:
    """A preference or a rule is a fact with that tag, in place of the other's."""
    if (kind := checked.get("type")) not in TAGGED_TYPES:
        return checked
    kept = checked.get("tags", [each for each in tags if tag_key(each) not in TAGGED_TYPES.keys() - {kind}])
    category = checked.get("category") or TAGGED_TYPES[kind]
    return {**checked, "type": "fact", "category": category, "tags": _tags([*(kept or []), kind], "tags")}


def new_memory(memory_id: str, checked: Mapping[str, Any], origin: str, now: datetime) -> Memory:
    given = {name: value for name, value in _as_stored(checked, []).items() if value is not None}
    if "content" not in given:
        raise InvalidInput(
            f"content is missing. Give the text to remember; the fields given were {shown(list(checked))}."
        )
    given.setdefault("space", "")
    given.setdefault("category", CATEGORY_OF_TYPE[given.get("type", "fact")])
    now = now.astimezone(UTC)
    given.setdefault("occurred_at", given.setdefault("created_at", now))
    if "summary" not in given:
        given["summary"] = summarise(given["content"])
    return built(id=memory_id, origin=origin, updated_at=now, **given)


def revised(memory: Memory, checked: Mapping[str, Any]) -> Memory:
    """The memory with these fields. What was derived follows its source, and a blank resets a field."""
    checked = _as_stored(checked, memory.tags)
    changes = {name: _default(memory, name) if value is None else value for name, value in checked.items()}
    if checked.get("extra"):
        changes["extra"] = {
            key: value
            for key, value in {**memory.extra, **checked["extra"]}.items()
            if checked["extra"].get(key, 0) is not None
        }
    content, kind = changes.get("content", memory.content), changes.get("type", memory.type)
    summary = checked.get("summary", memory.summary)
    if not summary or (content != memory.content and summary.split() == memory.summary.split()):
        changes["summary"] = summarise(content)
    follows_type = "category" in checked or memory.category == CATEGORY_OF_TYPE[memory.type]
    if not checked.get("category") and follows_type:
        changes["category"] = CATEGORY_OF_TYPE[kind]
    if changes.get("status", "archived") != "archived":
        changes["superseded_by"] = None
    return replace(memory, **changes)


def _default(memory: Memory, name: str) -> Any:
    if name == "occurred_at":
        return memory.created_at
    declared = next(each for each in fields(Memory) if each.name == name)
    if declared.default_factory is not MISSING:
        return declared.default_factory()
    return getattr(memory, name) if declared.default is MISSING else declared.default
