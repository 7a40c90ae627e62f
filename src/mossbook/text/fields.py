"""A memory's fields as a reader sees them."""

import json
from datetime import datetime

from mossbook.core.fields import FIELDS
from mossbook.core.memory import Link, Memory
from mossbook.core.plain import exactly
from mossbook.text.display import link_text

_OFF_THE_FORM = {"superseded_by": "replaced by", "related": "links", "created_at": "stored"}

# Each view of a memory gives these a place of their own, or leaves them out on purpose.
_LAID_OUT = {
    *("content", "summary", "type", "category", "epistemic", "status", "importance", "confidence"),
    *("stability", "tags", "surface_tags", "context_notes", "related", "author", "session", "source"),
    *("source_key", "occurred_at", "expires", "created_at", "space", "extra"),
}


def further_fields(memory: Memory) -> dict[str, object]:
    """The table's other fields, where they are set. Every view lists them, so a new field needs no layout."""
    held = {name: getattr(memory, name) for name in FIELDS if name not in _LAID_OUT}
    return {name: value for name, value in held.items() if spelled(value)}


def field_label(name: str) -> str:
    """What the edit form calls it, in lower case and without any explanation."""
    label = FIELDS[name].label if name in FIELDS else None
    return (label or _OFF_THE_FORM.get(name) or name.replace("_", " ")).partition(":")[0].lower()


def spelled(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(link_text(each) if isinstance(each, Link) else each for each in value)
    if isinstance(value, dict):
        return "\n".join(f"{key}: {json.dumps(each, ensure_ascii=False)}" for key, each in value.items())
    return exactly(value) if isinstance(value, datetime) else "" if value is None else str(value)
