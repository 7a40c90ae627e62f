"""Memories and changes as an agent reads them: short plain text."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo

from mossbook.core.clock import is_day, local
from mossbook.core.history import Change
from mossbook.core.memory import Link, Memory, citation, held_until, is_live
from mossbook.core.plain import exactly, plain
from mossbook.text.display import fenced, link_text, one_line
from mossbook.text.fields import further_fields
from mossbook.text.prompt_tags import inert

_LISTED = 8


def lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def inert_lines(*parts: str | None) -> str:
    """For a reply that quotes what is stored, as notices and reasons may too."""
    return inert(lines(*parts))


def listing(label: str, items: Iterable[str]) -> str | None:
    shown = [one_line(each, 160) for each in items]
    more = f"; {len(shown) - _LISTED} more" if len(shown) > _LISTED else ""
    return inert(f"{label}: {'; '.join(shown[:_LISTED])}{more}") if shown else None


def moment(at: datetime, zone: tzinfo | None) -> str:
    """With its offset, so that it shows the person's day and can be sent back as it is."""
    if is_day(at):
        return exactly(at)
    return local(at, zone).isoformat(timespec="seconds").replace("+00:00", "Z")


def headline(memory: Memory, now: datetime) -> str:
    """The id and date, and what a reader must know before trusting it."""
    until = None if is_live(memory, now) else held_until(memory)
    labels = [
        memory.type,
        memory.epistemic,
        memory.status if memory.status != "active" else None,
        "expired" if memory.status != "archived" and not is_live(memory, now) else None,
        memory.superseded_by and f"superseded by {memory.superseded_by}",
        f"held until {local(until, now.tzinfo).date()}" if until else None,
        f"DISPUTED by {' '.join(memory.disputed_by)}" if memory.disputed_by else None,
        memory.origin if memory.origin not in ("person", "agent") else None,
        "global" if memory.space == "global" else None,
    ]
    return f"{memory.id} | {local(memory.occurred_at, now.tzinfo).date()} | {', '.join(filter(None, labels))}"


def warnings(newer: Sequence[str], stale: Sequence[str]) -> list[str]:
    replaced = [f"POSSIBLY REPLACED by {' '.join(newer)}"] if newer else []
    return replaced + [f"STALE: {inert(one_line(each))}" for each in stale]


def brief(
    memory: Memory,
    now: datetime,
    backlinks: Sequence[Link] = (),
    *,
    weak: bool = False,
    cautions: Sequence[str] = (),
) -> str:
    """Metadata only, never the content."""
    counts = f"retrieved {memory.retrieved_count}, relevant {memory.relevant_count}"
    details = [*cautions, listing("surfaces when", memory.surface_tags), *_links(memory, backlinks)]
    return lines(
        f"{headline(memory, now)} | {counts}{' | weak match' * weak}",
        f"  {inert(one_line(memory.summary))}",
        *(f"  {each}" for each in details if each),
    )


def full(
    memory: Memory, now: datetime, backlinks: Sequence[Link], base_url: str, cautions: Sequence[str] = ()
) -> str:
    known = {
        "author": memory.author,
        "source": memory.source,
        "expires": memory.expires and moment(memory.expires, now.tzinfo),
    }
    facts = [f"version {memory.version}", f"importance {memory.importance:g}", f"origin {memory.origin}"]
    facts += [f"{name} {inert(one_line(value))}" for name, value in known.items() if value]
    return lines(
        f"{headline(memory, now)} | {', '.join(facts)}",
        *cautions,
        f"cite as: {citation(memory.id, base_url)}",
        # Whole, since an update replaces a list with what the agent sends back.
        *(
            f"{name}: {inert_json(value)}"
            for name in ("tags", "surface_tags", "context_notes", "extra")
            if (value := getattr(memory, name))
        ),
        *(f"{name}: {inert_json(plain(value))}" for name, value in further_fields(memory).items()),
        f"related: {inert_json([link.to_dict() for link in memory.related])}" if memory.related else None,
        listing("linked from", map(link_text, backlinks)),
        fenced(memory.content),
    )


def change_line(change: Change, zone: tzinfo | None) -> str:
    ids = change.memory_ids
    touched = ", ".join(ids[:3]) + (f" and {len(ids) - 3:,} more" if len(ids) > 3 else "")
    parts = [
        change.id,
        moment(change.at, zone),
        f"{change.operation} by {change.by}",
        touched,
        one_line(change.reason or ""),
    ]
    return inert(" | ".join(filter(None, parts)))


def _links(memory: Memory, backlinks: Sequence[Link]) -> list[str | None]:
    return [
        listing("related", map(link_text, memory.related)),
        listing("linked from", map(link_text, backlinks)),
    ]


def inert_json(value: object) -> str:
    """JSON has an escape of its own, so the value is inert and still exact."""
    return json.dumps(plain(value), ensure_ascii=False).replace("<", "\\u003c")
