"""What a memory is, given edits that were made in several stores.

Each revision that somebody made is an *event*: it names the events that it followed, and the parts of the
memory that it set. The memory's state depends on nothing but the set of its events, so stores that hold the
same ones agree, in whatever order those came.

A revision that was made here needs no note of that, since it follows everything before it in the history.
One that arrived carries its `lineage`, and is followed by a *merged* revision if the result differs from it.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from mossbook.core import limits
from mossbook.core.history import Revision
from mossbook.core.ids import derived_id
from mossbook.core.memory import FORGOTTEN, REVISED_FIELDS, tag_key
from mossbook.core.plain import iso

_FIELDS = tuple(name for name in REVISED_FIELDS if name not in ("id", "version", "space", "updated_at"))
# Each item of these is a part, such as `tags/deploy`. The field itself only orders them.
_COLLECTIONS = ("tags", "surface_tags", "paths", "related", "extra")
# Whoever sets the first has settled the second too.
_IMPLIED = (("content", "summary"), ("status", "superseded_by"), ("superseded_by", "status"))
_ABSENT = object()

# Of events that know nothing of each other, the one of the highest rank decides a part.
_GUESS, _WITHDRAWAL, _CREATION, _EDIT, _OWN_SUMMARY = range(5)


@dataclass(frozen=True, eq=False, repr=False)
class Event:
    revision: Revision
    id: str
    at: datetime  # by its maker's clock; the revision's own time is when it came to this store
    parents: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    unknown: dict[str, Any] = field(default_factory=dict)  # fields of a later version
    outlives_purge: bool = False  # it uses a source key again, knowing that its holder was purged

    @cached_property
    def parts(self) -> dict[str, Any]:
        return _parts(self.revision, self.unknown)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {part: index for index, part in enumerate(self.parts)}

    def note(self) -> dict[str, Any]:
        """Its lineage, without what goes without saying for a new memory."""
        is_plain = self.id == event_id(self.revision.memory.id, self.revision.change_id)
        noted = {
            "id": None if is_plain else self.id,
            "at": None if self.at == self.revision.memory.updated_at else iso(self.at),
            "parents": list(self.parents),
            "sets": list(self.sets),
            "outlives_purge": self.outlives_purge,
            "unknown": self.unknown,
        }
        return {name: value for name, value in noted.items() if value}


@lru_cache(maxsize=2**14)
def event_id(memory_id: str, change_id: str | None) -> str:
    return derived_id("rev", f"{memory_id} {change_id}")


def id_of(revision: Revision) -> str | None:
    """None for a merged revision."""
    noted = revision.lineage or {}
    return None if "merged" in noted else noted.get("id") or event_id(revision.memory.id, revision.change_id)


def events(history: Iterable[Revision], spaces: Container[str] | None = None) -> Iterator[Event]:
    """With `spaces`, those that were made in them. Each then stands for the hidden ones before it too."""
    heads, shown_heads = _Heads(), _Heads()
    before = shown = None
    for revision in history:
        noted, is_shown = revision.lineage, spaces is None or revision.space_id in spaces
        unknown = noted.get("unknown", {}) if noted is not None else before.unknown if before else {}
        event = Event(revision, id_of(revision) or "", revision.memory.updated_at, unknown=unknown)
        if noted is not None:
            event = replace(
                event,
                at=datetime.fromisoformat(noted["at"]) if "at" in noted else event.at,
                parents=tuple(noted.get("parents", ())),
                sets=tuple(noted.get("sets", ())),
                outlives_purge="outlives_purge" in noted,
            )
        elif before:
            event = replace(event, parents=heads.ids, sets=changed(before, event))
        if event.id:
            heads.add(event)
        if event.id and is_shown:
            if shown and shown is not before and noted is None:
                parents, sets = {*event.parents, *shown_heads.ids}, {*event.sets, *changed(shown, event)}
                event = replace(event, parents=tuple(sorted(parents)), sets=tuple(sorted(sets)))
            shown_heads.add(event)
            yield event
        before, shown = event, event if is_shown else shown


def heads_by_version(history: Sequence[Revision]) -> dict[int, tuple[str, ...]]:
    """A version's number holds in one store. The latest events that it had seen name it in any."""
    made, heads, found = {each.revision.key: each for each in events(history)}, _Heads(), {}
    for revision in history:
        if revision.key in made:
            heads.add(made[revision.key])
        found[revision.memory.version] = heads.ids
    return found


def changed(before: Event, after: Event) -> tuple[str, ...]:
    old, new = before.parts, after.parts
    names = {name for name in old.keys() | new.keys() if old.get(name, _ABSENT) != new.get(name, _ABSENT)}
    return tuple(sorted(names | {implied for name, implied in _IMPLIED if name in names}))


class _Heads:
    """The events that no other follows."""

    def __init__(self) -> None:
        self.ids: tuple[str, ...] = ()
        self.followed: set[str] = set()

    def add(self, event: Event) -> None:
        self.followed.update(event.parents)
        self.ids = tuple(sorted(each for each in (*self.ids, event.id) if each not in self.followed))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Clash:
    kept: Event
    lost: Event
    parts: list[str]


class Lineage:
    """The events of one memory."""

    def __init__(self, known: Iterable[Event]) -> None:
        self.events = {each.id: each for each in known}
        self._rebuild()

    @property
    def heads(self) -> tuple[str, ...]:
        return self._heads.ids

    def add(self, event: Event) -> None:
        self.events[event.id] = event
        if event.id in self._heads.followed:  # it has come after one that follows it
            self._rebuild()
        else:
            self._place(event)

    def _rebuild(self) -> None:
        self._heads = _Heads()
        self._bits: dict[str, int] = {}
        self._seen: dict[str, int] = {}  # the bits of an event and of all that it follows
        self._setters: dict[str, list[Event]] = {}  # of each part, those that no other setter follows
        try:
            order = list(
                TopologicalSorter({key: each.parents for key, each in self.events.items()}).static_order()
            )
        except CycleError:  # only in a file that was edited
            order = sorted(self.events)
        for key in filter(self.events.__contains__, order):
            self._place(self.events[key])

    def _place(self, event: Event) -> None:
        seen = 0
        for parent in event.parents:
            seen |= self._seen.get(parent, 0)
        self._bits[event.id] = 1 << len(self._bits)
        self._seen[event.id] = seen | self._bits[event.id]
        self._heads.add(event)
        for part in event.sets if seen else {*event.sets, *event.parts}:
            others = [each for each in self._setters.get(part, ()) if not seen & self._bits[each.id]]
            self._setters[part] = [*others, event]

    def _ranked(self, part: str) -> list[Event]:
        """The one that decides comes first: the latest of edits, and the earliest of creations."""
        setters = self._setters[part]
        if len(setters) == 1:
            return setters
        return sorted(
            setters,
            key=lambda each: (_rank(each, part), each.at.timestamp() * (1 if each.parents else -1), each.id),
            reverse=True,
        )

    def state(self, like: Revision) -> tuple[Revision, dict[str, Any]]:
        """That revision with the fields that the events come to, and the fields of a later version."""
        parts = {part: self._ranked(part)[0].parts.get(part, _ABSENT) for part in self._setters}
        parts = {part: value for part, value in parts.items() if value is not _ABSENT}
        known = {name: parts.pop(name) for name in _FIELDS}
        space_id = parts.pop("space")
        for name in _COLLECTIONS:
            own = sorted((part for part in parts if part.startswith(f"{name}/")), key=self._turn)
            items = {part.partition("/")[2]: parts.pop(part) for part in own}
            known[name] = _collected(name, known[name], items)
        known["related"] = [link for link in known["related"] if link.id != like.memory.id]
        return replace(like, memory=replace(like.memory, **known), space_id=space_id), parts

    def _turn(self, part: str) -> tuple[datetime, str, int]:
        """Items are ordered by who added them, since a link's id may differ from store to store."""
        event = self._ranked(part)[0]
        return event.at, event.id, event.positions[part]

    def clashes(self) -> list[Clash]:
        """Where two stores gave one field different values, and nobody has set it since."""
        found: dict[tuple[Event, Event], list[str]] = {}
        for part in sorted(part for part, setters in self._setters.items() if len(setters) > 1):
            kept, *others = self._ranked(part)
            values = [kept.parts.get(part), None] if "/" in part else [kept.parts.get(part)]
            for lost in others if _can_clash(part) else ():
                if lost.parts.get(part) not in values and self._was_meant(lost, part):
                    values.append(lost.parts.get(part))
                    found.setdefault((kept, lost), []).append(part)
        return [Clash(kept, lost, parts) for (kept, lost), parts in found.items()]

    def _was_meant(self, event: Event, part: str) -> bool:
        """A second creation of a memory matters only if it says something new."""
        if event.parents:
            return _rank(event, part) >= _EDIT
        text = event.revision.memory.content
        others = (each for each in self.events.values() if not self._seen[each.id] & self._bits[event.id])
        return part == "content" and all(each.revision.memory.content != text for each in others)


def _rank(event: Event, part: str) -> int:
    if not event.parents:
        return _CREATION
    if part not in event.sets:  # what it follows has not come, so its state must do meanwhile
        return _GUESS
    memory = event.revision.memory
    if memory.status == "archived" and memory.source_key is None and "source_key" in event.sets:
        return _WITHDRAWAL  # undoing an import does not take back another store's import of the same
    return _OWN_SUMMARY if part == "summary" and "content" not in event.sets else _EDIT


def _can_clash(part: str) -> bool:
    if part.startswith("extra/"):
        return part != f"extra/{FORGOTTEN}"
    return part in _FIELDS and part not in (*_COLLECTIONS, "superseded_by", "origin")


def _parts(revision: Revision, unknown: dict[str, Any]) -> dict[str, Any]:
    parts = {**unknown, **{name: getattr(revision.memory, name) for name in _FIELDS}}
    for name in _COLLECTIONS:
        parts |= {f"{name}/{key}": item for key, item in _items(name, parts[name]).items()}
    return parts | {"space": revision.space_id}


def _items(name: str, value: Any) -> dict[str, Any]:
    if name == "related":
        return {f"{link.id} {link.relation or ''}": link for link in value}
    return value if name == "extra" else {tag_key(each) if name == "tags" else each: each for each in value}


def _collected(name: str, ordered: Any, items: dict[str, Any]) -> Any:
    listed = _items(name, ordered)
    if listed == items:
        return ordered
    whole = {key: items[key] for key in listed if key in items} | items
    most = limits.LINKS if name == "related" else limits.LIST_ITEMS
    return whole if name == "extra" else list(whole.values())[:most]
