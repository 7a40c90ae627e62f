"""Between our records and the values that either database stores."""

import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache, wraps
from operator import attrgetter
from typing import Any, NamedTuple, ParamSpec, TypeVar

from mossbook.core.clock import as_stored, from_stored
from mossbook.core.errors import ModelError
from mossbook.core.fields import DATES
from mossbook.core.history import Change, Revision
from mossbook.core.ids import digest
from mossbook.core.memory import REVISED_FIELDS, USAGE_FIELDS, USE_COUNTS, Link, Memory, built
from mossbook.core.records import LoggedQuery, Record, Usage
from mossbook.core.space import Space, SpaceEdit
from mossbook.store.checks import DAMAGED, Damaged
from mossbook.store.index import IndexEntry
from mossbook.store.sql import Row

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

_READ_FROM_COLUMNS = (
    *("id", "version", "space", "content", "type", "category", "epistemic", "status", "importance"),
    *("author", "session", "source_key", "origin", "updated_at", "occurred_at", "expires"),
)
_DETAILS = tuple(name for name in REVISED_FIELDS if name not in _READ_FROM_COLUMNS)
_details_of = attrgetter(*_DETAILS)
_DETAILED_DATES = tuple(name for name in _DETAILS if name in DATES)
# Those that every row has. A field that was added later takes its default in an older row.
_FIRST_DETAILS = {
    "summary": str,
    "confidence": object,
    "stability": object,
    "tags": list,
    "surface_tags": list,
    "related": list,
    "source": object,
    "context_notes": object,
    "extra": dict,
    "created_at": int,
    "superseded_by": object,
}

WITH_PATHS = """substr(details, 1, 9) = '{"paths":'"""  # as the index `texts_with_paths` spells it

# A hook has no time for an upgrade and its backup, so it uses a store of this format or later as it is.
# Raise it when a migration adds something that a hook's reads or writes cannot do without.
OLDEST_USABLE = 1

Given = ParamSpec("Given")
Decoded = TypeVar("Decoded")

COLUMNS = """memory, version, previous, space, change, since, status, type, category, epistemic, origin,
    importance, occurred, expires, author, session, turn, source_key, fingerprint, length, traits, terms"""


class Held(NamedTuple):
    """What the indexes hold of a stored revision."""

    key: int
    space: str
    status: str
    session: str | None
    turn: int
    keywords: bytes
    length: int
    until: int | None

    @property
    def is_counted(self) -> bool:
        return self.until is None and self.status != "archived"


HELD = "key, space, status, session, turn, terms, length, until"


def decoding(decode: Callable[Given, Decoded]) -> Callable[Given, Decoded]:
    """For a function that can fail only if stored values are not as we wrote them."""

    @wraps(decode)
    def guarded(*arguments: Given.args, **named: Given.kwargs) -> Decoded:
        try:
            return decode(*arguments, **named)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            raise Damaged(f"The store {DAMAGED}") from error

    return guarded


def to_json(value: Any) -> str:
    return _encode(value)


def micros(moment: datetime) -> int:
    return (as_stored(moment) - _EPOCH) // _MICROSECOND


def day_micros(moment: datetime) -> int:
    """What a stored `Day` is compared with: the wall clock of the moment's own zone."""
    return (moment.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND


@lru_cache(maxsize=16)  # the revisions of one change share their times
def moment(value: int) -> datetime:
    return from_stored(_EPOCH + timedelta(microseconds=value))


def space(row: Row) -> Space:
    space_id, name, aliases, owner, merged_into = row
    return Space(id=space_id, name=name, aliases=json.loads(aliases), owner=owner, merged_into=merged_into)


def fingerprint(content: str) -> int:
    return int(digest(content)[:15], 16)


def check_dimensions(model: str, stored: int | None, given: int | None) -> None:
    if stored and given and stored != given:
        raise ModelError(
            f"The model {model} now gives {given} dimensions, and its stored vectors have {stored}. "
            "Give the new model a name of its own."
        )


def kept_turn(revision: Revision, previous: Held | None) -> int | None:
    """A revision's position in its session, or None when it goes at the end."""
    if revision.memory.session is None:
        return 0
    stays = previous and (previous.space, previous.session) == (revision.space_id, revision.memory.session)
    return previous.turn if previous and stays else None


def columns(
    revision: Revision,
    entry: IndexEntry,
    change: int | None,
    previous: Held | None,
    turn: int,
) -> tuple[Any, ...]:
    """The values of `COLUMNS`."""
    memory = revision.memory
    return (
        *(memory.id, memory.version, previous and previous.key, revision.space_id, change),
        *(micros(memory.updated_at), memory.status, memory.type, memory.category, memory.epistemic),
        *(memory.origin, memory.importance, micros(memory.occurred_at)),
        *(memory.expires and micros(memory.expires), memory.author, memory.session),
        *(turn, memory.source_key, fingerprint(memory.content), entry.length, entry.traits, entry.keywords),
    )


def details(memory: Memory, lineage: dict[str, Any] | None) -> str:
    """The fields that have no column of their own."""
    held = dict(zip(_DETAILS, _details_of(memory), strict=True))
    held["related"] = [(link.id, link.reason, link.relation) for link in memory.related]
    for name in _DETAILED_DATES:
        held[name] = held[name] and micros(held[name])
    if lineage is not None:
        held["lineage"] = lineage
    # `WITH_PATHS` needs them first. Without any, the row is one that format 1 can hold too.
    paths = held.pop("paths")
    return _encode({"paths": paths} | held if paths else held)


def are_details(stored: str) -> bool:
    try:
        found = json.loads(stored)
        return _FIRST_DETAILS.keys() <= found.keys() and all(
            isinstance(found[name], kind) for name, kind in _FIRST_DETAILS.items()
        )
    except (ValueError, AttributeError):
        return False


def bare_details(content: str, created_at: int) -> str:
    """In place of those that are lost."""
    lost = {name: None if kind is object else kind() for name, kind in _FIRST_DETAILS.items()}
    return to_json(
        lost | {"summary": content[:200], "confidence": 1.0, "stability": "stable", "created_at": created_at}
    )


@decoding
def revision(row: tuple[Any, ...], space_names: Mapping[str, str]) -> Revision:
    """A row of `reader.REVISIONS`."""
    key, space, change_id, reason, stored, content, memory_id, version, kind, category = row[:10]
    epistemic, status, importance, author, session, source_key, origin, since, occurred, expires = row[10:20]
    retrieved, relevant, last_relevant, accessed, last_accessed, priority, sleep_cycles, disputed = row[20:]
    rest = json.loads(stored)
    lineage = rest.get("lineage")
    for name in rest.keys() - _DETAILS:  # a later version's
        del rest[name]
    rest["related"] = [Link(*link) for link in rest["related"]]
    rest |= {name: moment(rest[name]) for name in _DETAILED_DATES if rest.get(name) is not None}
    memory = built(
        id=memory_id,
        version=version,
        space=space_names[space],
        content=content,
        type=kind,
        category=category,
        epistemic=epistemic,
        status=status,
        importance=importance,
        author=author,
        session=session,
        source_key=source_key,
        origin=origin,
        updated_at=moment(since),
        occurred_at=moment(occurred),
        expires=None if expires is None else moment(expires),
        retrieved_count=retrieved or 0,
        relevant_count=relevant or 0,
        last_relevant_date=None if last_relevant is None else moment(last_relevant),
        access_count=accessed or 0,
        last_accessed_at=None if last_accessed is None else moment(last_accessed),
        priority=priority,
        sleep_cycles=sleep_cycles or 0,
        disputed_by=sorted(set(disputed.split(","))) if disputed else [],
        **rest,
    )
    return Revision(
        key=key, memory=memory, space_id=space, change_id=change_id, reason=reason, lineage=lineage
    )


@decoding
def change(parts: list[Any]) -> Change:
    """A change, from its row for each space."""
    change_id, at, operation, origin, principal, undoes, group, space_edits = parts[0][:8]
    return Change(
        id=change_id,
        at=moment(at),
        operation=operation,
        origin=origin,
        principal=principal,
        undoes=undoes,
        group=group,
        reason=next((part[10] for part in parts if part[10]), None),
        touched={part[8]: json.loads(part[9]) for part in parts},
        space_edits=[SpaceEdit.from_dict(edit) for edit in json.loads(space_edits or "[]")],
    )


@decoding
def record(row: tuple[Any, ...]) -> Record:
    space, kind, key, at, quotes, value = row
    return Record(
        space_id=space,
        kind=kind,
        key=key,
        updated_at=moment(at),
        quotes=json.loads(quotes),
        value=json.loads(value),
    )


@decoding
def logged_query(row: tuple[Any, ...]) -> LoggedQuery:
    key, space, at, session, strong, found, relevant, text = row
    return LoggedQuery(
        key=key,
        space_id=space,
        at=moment(at),
        session=session,
        strong=bool(strong),
        found=json.loads(found),
        relevant=json.loads(relevant),
        text=text,
    )


@decoding
def usage(row: tuple[Any, ...], replica: str) -> Usage:
    """This replica's share is whatever the others' leave of each count."""
    memory_id, *stored, shared = row
    values: dict[str, Any] = {
        name: moment(each) if name.startswith("last_") and each is not None else each
        for name, each in zip(USAGE_FIELDS, stored, strict=True)
    }
    shares = json.loads(shared or "{}")
    own = shares.get(replica, [0] * len(USE_COUNTS))
    shares[replica] = [
        own[index] + max(0, (values[name] or 0) - sum(each[index] for each in shares.values()))
        for index, name in enumerate(USE_COUNTS)
    ]
    return Usage(memory_id, values, {name: shares[name] for name in sorted(shares) if any(shares[name])})
