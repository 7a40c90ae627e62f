"""Between our records and SQLite's values."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import apsw
import numpy as np

from mossbook.core.history import Revision
from mossbook.core.ids import digest
from mossbook.core.memory import Link, Memory
from mossbook.store.search import Integers

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_encode = json.JSONEncoder(separators=(",", ":")).encode

EACH = "(SELECT value FROM json_each(?))"  # `x IN {EACH}` takes a list of any length, bound with `to_json`

REVISIONS = """
SELECT r.key, r.space, c.id, t.reason, t.details, t.content, r.memory, r.version, r.type, r.category,
    r.epistemic, r.status, r.importance, r.author, r.session, r.source_key, r.origin, r.since, r.occurred,
    r.expires, u.retrieved_count, u.relevant_count, u.last_relevant_date, u.access_count, u.last_accessed_at,
    u.priority, u.sleep_cycles,
    CASE WHEN r.status != 'archived' THEN (
        SELECT group_concat(other) FROM (
            SELECT target other FROM links WHERE source = r.memory AND relation = 'contradicts' UNION ALL
            SELECT source FROM links WHERE target = r.memory AND relation = 'contradicts'
        ) CROSS JOIN revisions o ON o.memory = other WHERE +o.until IS NULL AND o.status != 'archived'
    ) END
FROM revisions r CROSS JOIN texts t ON t.key = r.key
    LEFT JOIN changes c ON c.seq = r.change LEFT JOIN usage u ON u.memory = r.memory
"""


def to_json(value: Any) -> str:
    return _encode(value)


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def moment(value: int) -> datetime:
    return _EPOCH + timedelta(microseconds=value)


def fingerprint(content: str) -> int:
    return int(digest(content)[:15], 16)


def integers(db: apsw.Connection, query: str, bindings: Iterable[Any]) -> Integers:
    """The column `n` of a query. One joined string is far quicker to fetch than many rows."""
    joined = db.execute(f"SELECT group_concat(n) FROM ({query})", tuple(bindings)).get
    return np.fromstring(joined, dtype=np.int64, sep=",") if joined else np.empty(0, np.int64)


def meta(db: apsw.Connection, name: str) -> Any:
    return db.execute("SELECT value FROM meta WHERE name = ?", (name,)).get


def details(memory: Memory) -> str:
    """The fields that have no column of their own."""
    return to_json(
        {
            "summary": memory.summary,
            "confidence": memory.confidence,
            "stability": memory.stability,
            "tags": memory.tags,
            "surface_tags": memory.surface_tags,
            "related": [(link.id, link.reason, link.relation) for link in memory.related],
            "source": memory.source,
            "context_notes": memory.context_notes,
            "extra": memory.extra,
            "created_at": micros(memory.created_at),
            "superseded_by": memory.superseded_by,
        }
    )


def revision(row: tuple[Any, ...], space_names: Mapping[str, str]) -> Revision:
    """A row of `REVISIONS`."""
    key, space, change_id, reason, stored, content, memory_id, version, kind, category = row[:10]
    epistemic, status, importance, author, session, source_key, origin, since, occurred, expires = row[10:20]
    retrieved, relevant, last_relevant, accessed, last_accessed, priority, sleep_cycles, disputed = row[20:]
    rest = json.loads(stored)
    rest["related"] = [Link(*link) for link in rest["related"]]
    rest["created_at"] = moment(rest["created_at"])
    memory = Memory(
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
    return Revision(key=key, memory=memory, space_id=space, change_id=change_id, reason=reason)
