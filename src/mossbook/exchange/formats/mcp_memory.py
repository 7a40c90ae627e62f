"""The reference MCP memory server's graph: entities with observations, and relations."""

from functools import partial
from typing import Any

from mossbook.core.errors import InvalidInput, shown
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import (
    Format,
    Found,
    Item,
    Reading,
    Relation,
    key_of,
    label,
    objects_in,
)
from mossbook.text import values
from mossbook.text.secrets import without_private

_NAME = "mcp-memory"


def _recognises(document: SourceFile) -> bool:
    return any(
        (each.get("type") == "entity" and "name" in each)
        or "relationType" in each
        or {"entities", "relations"} <= each.keys()
        for each in document.sample
    )


def _read(reading: Reading) -> Found:
    return reading.each(partial(_record, reading))


def _record(reading: Reading, record: dict[str, Any], place: str) -> Found:
    if record.get("type") == "entity":
        yield from _entity(reading, record, place)
    elif record.get("type") == "relation":
        yield from _relation(record, place)
    elif "entities" in record:  # what the server's `read_graph` answers
        for entity in objects_in(record["entities"]):
            yield from _entity(reading, entity, place)
        for relation in objects_in(record.get("relations")):
            yield from _relation(relation, place)
    else:
        raise InvalidInput(f"The type {shown(record.get('type'))} is neither entity nor relation. Mend it.")


def _entity(reading: Reading, record: dict[str, Any], place: str) -> Found:
    name, kind = values.filled(label(record.get("name")), "name"), label(record.get("entityType"))
    key, common = key_of(_NAME, "entity", name), {"source": _NAME, "tags": [kind] if kind else []}
    yield Item(
        place, key, {"content": f"{name} ({kind})" if kind else name, **common}, names=(f"entity {name}",)
    )
    observations = record.get("observations") or []
    for each in observations if isinstance(observations, list) else [observations]:
        if not isinstance(each, str):
            reading.tally.problem(place, f"The observation {shown(each)} is not text. Quote it.")
        elif without_private(each).strip():
            content = f"{name}: {each.strip()}"
            yield Item(
                place, key_of(_NAME, "observation", name, each), {"content": content, **common}, part_of=key
            )


def _relation(record: dict[str, Any], place: str) -> Found:
    """A link, and a sentence as well, since a search cannot find a link."""
    source, kind, target = (
        values.filled(label(record.get(each)), each) for each in ("from", "relationType", "to")
    )
    sentence = f"{source} {kind.replace('_', ' ')} {target}"
    yield Item(place, key_of(_NAME, "relation", source, kind, target), {"content": sentence, "source": _NAME})
    yield Relation(f"entity {source}", f"entity {target}", kind)


FORMAT = Format(_NAME, "the reference MCP memory server's memory.jsonl", _recognises, _read)
