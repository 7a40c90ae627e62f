"""The writes that are the same on either database."""

import os
from abc import abstractmethod
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from mossbook.core.errors import StoreError
from mossbook.core.history import Change, Revision, Tombstone
from mossbook.core.memory import USAGE_FIELDS, USE_COUNTS
from mossbook.core.plain import plain
from mossbook.core.records import LoggedQuery, Record, RecordKind, Usage, deletion_key, is_synced, rules_for
from mossbook.core.space import Space
from mossbook.store import rows
from mossbook.store.index import Bytes, IndexEntry, quantise
from mossbook.store.protocol import Embedding, Use
from mossbook.store.reader import UNEMBEDDED, USAGE, USES, SqlReader
from mossbook.store.rows import details, micros, moment, to_json
from mossbook.store.sql import EACH, Row

EMBEDDED_THROUGH = f"""coalesce(
    (SELECT r.key - 1 {UNEMBEDDED} ORDER BY r.key LIMIT 1), (SELECT max(key) FROM revisions), 0
)"""

# The count that each use raises, and the time that it sets.
_USES = {
    "retrieved": ("retrieved_count", None),
    "accessed": ("access_count", "last_accessed_at"),
    "relevant": ("relevant_count", "last_relevant_date"),
}
_PAGE = 2_000
_HEAD_START = 100 * 86_400_000_000  # microseconds, for a deletion that wins
_LAST_MOMENT = 253_402_000_000_000_000  # late in the year 9999
_MOST_USES = 2**53

Batch = Sequence[tuple[Revision, IndexEntry]]


class SqlWriter(SqlReader):
    """See `Writer` for what each method promises."""

    format: int  # of the store, which a hook may have left as it found it

    def _check_format(self, revisions: Sequence[tuple[Revision, IndexEntry]]) -> None:
        if any(each.memory.paths for each, _ in revisions) and self.format < 2:
            raise StoreError("The store needs upgrading before it can hold paths. Run `mossbook doctor`.")

    def hold(self, spaces: Sequence[str]) -> None:
        """Nothing, where writers all take turns."""

    def _write(self, sql: str, *bindings: Any) -> list[Row]:
        return self._rows(sql, *bindings)

    def _write_aside(self, sql: str, *bindings: Any) -> list[Row]:
        """To usage, the query log or lessons, which best-effort writes keep."""
        return self._rows(sql, *bindings)

    @abstractmethod
    def _lists_any(self, column: str) -> str:
        """A condition: the JSON list in this column has an item of the bound list."""

    def put_space(self, space: Space) -> None:
        self._write(
            "INSERT INTO spaces VALUES (?1, ?2, ?3, ?4, ?5)"
            " ON CONFLICT (id) DO UPDATE SET name = ?2, aliases = ?3, owner = ?4, merged_into = ?5",
            *(space.id, space.name, to_json(space.aliases), space.owner, space.merged_into),
        )
        vars(self).pop("_space_names", None)

    def _journal(self, change: Change) -> int:
        edits = to_json(plain(change.space_edits)) if change.space_edits else None
        [(seq,)] = self._write(
            "INSERT INTO changes (id, at, operation, origin, principal, undoes, group_id, space_edits)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING seq",
            *(change.id, micros(change.at), change.operation, change.origin, change.principal),
            *(change.undoes, change.group, edits),
        )
        for space, ids in change.touched.items():
            self._write(
                "INSERT INTO journal SELECT ?1, coalesce(max(number), 0) + 1, ?2, ?3"
                " FROM journal WHERE space = ?1",
                *(space, seq, to_json(ids)),
            )
        return int(seq)

    def _note_index_version(self, version: int) -> None:
        self._write("INSERT INTO meta VALUES ('index_version', ?) ON CONFLICT (name) DO NOTHING", version)

    def _advance_mark(self, model: str) -> None:
        self._write(f"UPDATE models SET embedded_through = {EMBEDDED_THROUGH} WHERE name = ?1", model)

    def _finish_reindexing(self, index_version: int) -> None:
        """A mark left at 0 would make every search look through the whole store for missing vectors."""
        self._write("UPDATE models SET embedded_through = 0")
        for (model,) in self._rows("SELECT name FROM models"):
            self._advance_mark(model)
        self._write("DELETE FROM meta WHERE name = 'index_version'")
        self._note_index_version(index_version)

    def _erase_mentions(self, ids: Sequence[str]) -> None:
        for table in ("usage", "marks", "lessons"):
            self._write_aside(f"DELETE FROM {table} WHERE memory IN {EACH}", ids)
        self._write_aside(f"DELETE FROM queries WHERE {self._lists_any('found')}", ids)
        self._write(f"DELETE FROM records WHERE {self._lists_any('quotes')}", ids)

    def _every_revision(self) -> Iterator[list[Revision]]:
        after = 0
        while page := self._load("r.key > ? ORDER BY r.key LIMIT ?", after, _PAGE):
            yield page
            after = page[-1].key

    def rename_principal(self, principal: str, new_name: str) -> None:
        self._write("UPDATE changes SET principal = ? WHERE principal = ?", new_name, principal)

    def put_tombstone(self, tombstone: Tombstone) -> None:
        if not self.is_purged(tombstone.id):
            self._write(
                "INSERT INTO tombstones VALUES (?, ?, ?, ?)",
                *(tombstone.id, tombstone.space_id, tombstone.key_digest, micros(tombstone.at)),
            )

    def demand_scrub(self) -> None:
        self._write("UPDATE meta SET value = value + 1 WHERE name IN ('scrubs', 'unscrubbed')")

    def count_use(self, ids: Sequence[str], use: Use, at: datetime) -> None:
        counter, time = _USES[use]
        self._update_usage(ids, {counter: 1} | ({time: at} if time else {}), counter)

    def set_usage(self, memory_id: str, values: Mapping[str, Any]) -> None:
        self._update_usage([memory_id], {name: values[name] for name in USAGE_FIELDS if name in values})

    def _update_usage(self, ids: Sequence[str], values: Mapping[str, Any], *added: str) -> None:
        """Rows are taken in order, so that two writers cannot each wait for the other."""
        if not ids or not values:
            return
        assignments = (
            f"{name} = excluded.{name}" + (f" + usage.{name}" if name in added else "") for name in values
        )
        self._write_aside(
            f"""INSERT INTO usage (memory, {", ".join(values)}) SELECT memory{", ?" * len(values)}
            FROM revisions WHERE memory IN {EACH} AND +until IS NULL ORDER BY memory
            ON CONFLICT (memory) DO UPDATE SET {", ".join(assignments)}""",
            *(micros(each) if isinstance(each, datetime) else each for each in values.values()),
            ids,
        )

    def first_mark(self, memory_id: str, occasion: str) -> bool:
        query = "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING 1"
        return bool(self._write_aside(query, memory_id, occasion))

    def blank_reasons(
        self, spaces: Sequence[str], quotes: Callable[[str], bool], blanked: Callable[[str], str]
    ) -> None:
        for each in self.revisions_holding(spaces, lambda _, rest: quotes(rest)):
            links = [replace(link, reason=blanked(link.reason)) for link in each.memory.related]
            reason = each.reason and blanked(each.reason)
            if (reason, links) != (each.reason, each.memory.related):
                stored = details(replace(each.memory, related=links), each.lineage)
                self._write(
                    "UPDATE texts SET reason = ?, details = ? WHERE key = ?", reason, stored, each.key
                )

    def forget_queries(self, overlaps: Callable[[str], bool], spaces: Container[str] | None = None) -> None:
        for table in ("queries", "lessons"):
            held = self._stream(f"SELECT key, space, text FROM {table}")
            keys = [
                key for key, space, text in held if (spaces is None or space in spaces) and overlaps(text)
            ]
            self._write_aside(f"DELETE FROM {table} WHERE key IN {EACH}", keys)
        within = [each.id for each in self.spaces() if spaces is None or each.id in spaces]
        for kind in (RecordKind.IRRELEVANT, RecordKind.INJECTED):
            for record in list(self.records(within, kind)):
                parts = (record.value, *(record.value["given"] if kind is RecordKind.INJECTED else ()))
                if any(map(overlaps, {each["query"] for each in parts} - {""})):
                    self.delete_record([record.space_id], kind, record.key)

    @abstractmethod
    def _put_record(self, record: Record) -> None: ...

    def put_record(self, record: Record, *, as_given: bool = False) -> None:
        if is_synced(record.kind):
            deletion = deletion_key(record.kind, record.key)
            keyed, bindings = self._record_keys([record.space_id], record.kind, [record.key], "")
            earlier = self._rows(f"SELECT updated_at FROM records WHERE {keyed}", *bindings)
            keyed, bindings = self._record_keys([record.space_id], RecordKind.DELETED, [deletion], "")
            earlier = earlier or self._write(
                f"DELETE FROM records WHERE {keyed} RETURNING updated_at", *bindings
            )
            if earlier and not as_given and earlier[0][0] >= micros(record.updated_at):
                record = replace(record, updated_at=moment(min(earlier[0][0] + 1, _LAST_MOMENT)))
        self._put_record(record)

    def delete_record(self, spaces: Sequence[str], kind: str, key: str) -> None:
        keyed, bindings = self._record_keys(spaces, kind, [key], "")
        query = f"DELETE FROM records WHERE {keyed}" + " RETURNING space, updated_at" * is_synced(kind)
        for space, at in self._write(query, *bindings):
            after = min(at + (_HEAD_START if rules_for(kind).deletion_wins else 1), _LAST_MOMENT)
            place = {"space_id": space, "kind": RecordKind.DELETED, "key": deletion_key(kind, key)}
            self._put_record(Record(**place, value=None, updated_at=moment(after)))

    def add_usage(self, usage: Sequence[Usage]) -> None:
        replica = self.replica().id
        found = self._rows(
            f"SELECT r.memory, {USAGE} FROM revisions r LEFT JOIN usage u ON u.memory = r.memory"
            f" WHERE r.memory IN {EACH} AND +r.until IS NULL",
            [each.id for each in usage],
        )
        held = {row[0]: rows.usage(row, replica) for row in found}
        for theirs in sorted((each for each in usage if each.id in held), key=lambda each: each.id):
            ours = held[theirs.id]
            held[theirs.id] = both = _combined(ours, theirs)
            if both != ours:  # counts are raised, not set, since a search may be raising them too
                added = {name: both.values[name] - (ours.values[name] or 0) for name in USE_COUNTS}
                self._update_usage([both.id], both.values | added | {"shares": to_json(both.shares)}, *added)

    def note_sent(self, usage: Sequence[Usage]) -> None:
        for each in usage:
            self._write_aside(
                f"UPDATE usage SET synced = ?1, shares = ?2 WHERE memory = ?3 AND {USES} = ?1",
                *(sum(each.values[name] for name in USE_COUNTS), to_json(each.shares), each.id),
            )

    def become_new_replica(self) -> None:
        self._write("UPDATE meta SET value = ? WHERE name = 'replica'", int.from_bytes(os.urandom(6)))


def _combined(ours: Usage, theirs: Usage) -> Usage:
    """Priority is worked out in each store, so another's only fills a gap."""
    shares = {
        name: list(
            map(max, zip(*(each.shares[name] for each in (ours, theirs) if name in each.shares), strict=True))
        )
        for name in sorted({*ours.shares, *theirs.shares})
    }
    values = {
        name: max(
            (each.values[name] for each in (ours, theirs) if each.values[name] is not None), default=None
        )
        for name in USAGE_FIELDS
    }
    for index, name in enumerate(USE_COUNTS):
        values[name] = min(sum(each[index] for each in shares.values()), _MOST_USES)
    if ours.values["priority"] is not None:
        values["priority"] = ours.values["priority"]
    return Usage(ours.id, values, shares)


def runs(revisions: Batch) -> Iterator[Batch]:
    """Batches in which no memory occurs twice."""
    start, seen = 0, set[str]()
    for index, (revision, _) in enumerate(revisions):
        if revision.memory.id in seen:
            yield revisions[start:index]
            start, seen = index, set()
        seen.add(revision.memory.id)
    if revisions:
        yield revisions[start:]


def vector_parts(embeddings: Sequence[Embedding]) -> Iterator[tuple[int, int, Bytes]]:
    """Each vector with its revision and part: up from 0 for passages, and down from -1 for surface tags."""
    for each in embeddings:
        for vectors, first, step in ((each.passages, 0, 1), (each.surface_tags, -1, -1)):
            for index, vector in enumerate(quantise(vectors) if len(vectors) else ()):
                yield each.key, first + step * index, vector


def query_values(query: LoggedQuery) -> Row:
    asked = (query.key, query.space_id, micros(query.at), query.session)
    return (*asked, query.strong, to_json(query.found), to_json(query.relevant), query.text)


def record_values(record: Record) -> Row:
    place = (record.space_id, record.kind, record.key)
    return (*place, micros(record.updated_at), to_json(record.quotes), to_json(record.value))
