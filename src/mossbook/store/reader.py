"""Reads within one snapshot, on either database."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import Any

from mossbook.core.history import Change, Revision, Tombstone
from mossbook.core.memory import UNJOURNALLED_TYPES, USAGE_FIELDS, Selection
from mossbook.core.plain import strings
from mossbook.core.records import Edge, Lesson, LoggedQuery, Position, Record, Replica, Usage
from mossbook.core.space import Space, merged_roots
from mossbook.store import rows
from mossbook.store.filters import Conditions
from mossbook.store.index import Floats, Statistics, statistics
from mossbook.store.protocol import Order, Wanted
from mossbook.store.rows import micros, moment
from mossbook.store.sql import EACH, Clause, Row, all_of

_ORDERS = {"newest": "r.occurred DESC, r.key DESC", "oldest": "r.occurred, r.key", "written": "r.key"}
_KEYS_AT_ONCE = 500
_LAST = "\U0010ffff"  # sorts after anything that can follow a prefix

SPACES = "SELECT id, name, aliases, owner, merged_into FROM spaces ORDER BY rowid"
LAST_PURGE = "SELECT max(at) FROM tombstones"
_RECORDS = "SELECT space, kind, key, updated_at, quotes, value FROM records"

REVISIONS = """
SELECT r.key, r.space, c.id, t.reason, t.details, t.content, r.memory, r.version, r.type, r.category,
    r.epistemic, r.status, r.importance, r.author, r.session, r.source_key, r.origin, r.since, r.occurred,
    r.expires, u.retrieved_count, u.relevant_count, u.last_relevant_date, u.access_count, u.last_accessed_at,
    u.priority, u.sleep_cycles,
    CASE WHEN r.status != 'archived' THEN (
        SELECT string_agg(other, ',') FROM (
            SELECT target other FROM links WHERE source = r.memory AND relation = 'contradicts' UNION ALL
            SELECT source FROM links WHERE target = r.memory AND relation = 'contradicts'
        ) others CROSS JOIN revisions o ON o.memory = other WHERE +o.until IS NULL AND o.status != 'archived'
    ) END
FROM revisions r CROSS JOIN texts t ON t.key = r.key
    LEFT JOIN changes c ON c.seq = r.change LEFT JOIN usage u ON u.memory = r.memory
"""

_CHANGES = """
SELECT c.id, c.at, c.operation, c.origin, c.principal, c.undoes, c.group_id, c.space_edits,
    j.space, j.memories,
    (SELECT reason FROM revisions r CROSS JOIN texts USING (key)
        WHERE r.change = c.seq AND +r.space = j.space AND reason IS NOT NULL ORDER BY key LIMIT 1), j.number
FROM changes c CROSS JOIN journal j ON j.change = c.seq WHERE {} ORDER BY c.seq {}, +j.space
"""

USES = "retrieved_count + relevant_count + access_count"
USAGE = f"{', '.join(USAGE_FIELDS)}, shares"

_NO_VECTORS = """(
    SELECT 1 FROM vectors WHERE revision = r.key AND model = (SELECT key FROM models WHERE name = ?1) LIMIT 1
) IS NULL"""

# A revision that has ended or is archived is never in use again, so the mark can pass over it.
UNEMBEDDED = f"""
FROM revisions r WHERE r.key > coalesce((SELECT embedded_through FROM models WHERE name = ?1), 0)
    AND +r.until IS NULL AND r.status != 'archived' AND {_NO_VECTORS}
"""


def _changes(found: Iterable[Row]) -> Iterator[Change]:
    return (rows.change(list(parts)) for _, parts in groupby(found, key=lambda row: row[0]))


def _unescaped(data: str) -> str:
    """A text in which each string of some JSON stands as it was written."""
    return '"'.join(strings(json.loads(data))) if "\\" in data else data


class SqlReader(ABC):
    """See `Reader` for what each method promises."""

    _filters: Conditions
    _owned_names: Mapping[str, str] = {}  # from `spaces_of`, which saves reading every other space
    _vector_bytes: str  # the expression whose values `_unit_vectors` reads
    _records_starting: str  # the `seq` of the records `{within}`, from each key in ?1 to that key and ?2

    @abstractmethod
    def _rows(self, sql: str, *bindings: Any) -> list[Row]: ...

    @abstractmethod
    def _stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        """For a result that may be large, or wanted only in part."""

    @abstractmethod
    def _unit_vectors(self, stored: Sequence[bytes]) -> Floats: ...

    def _filtered(self, sql: str, *bindings: Any) -> list[Row]:
        """For a query whose best plan depends on how much passes its filters."""
        return self._rows(sql, *bindings)

    def _paging(self, order: Order) -> tuple[str, str]:
        """The table and its key, as a page in this order should name them."""
        return "revisions r", "r.key"

    def _value(self, sql: str, *bindings: Any) -> Any:
        found = self._rows(sql, *bindings)
        return found[0][0] if found else None

    def spaces(self) -> list[Space]:
        return list(map(rows.space, self._rows(SPACES)))

    def spaces_of(self, owner: str) -> list[Space]:
        found = [rows.space(row) for row in self._owned(owner)]
        self._owned_names = {each.id: each.name for each in found}
        return found

    def _owned(self, owner: str) -> list[Row]:
        return self._rows(SPACES.replace("ORDER BY", "WHERE owner = ? ORDER BY"), owner)

    @cached_property
    def _space_names(self) -> dict[str, str]:
        return {space_id: root.name for space_id, root in merged_roots(self.spaces()).items()}

    def _load(self, condition: str, *bindings: Any) -> list[Revision]:
        found = self._rows(f"{REVISIONS} WHERE {condition}", *bindings)
        names = self._owned_names if all(row[1] in self._owned_names for row in found) else self._space_names
        loaded = [rows.revision(row, names) for row in found]
        if not (heirs := [each.memory.superseded_by for each in loaded if each.memory.superseded_by]):
            return loaded
        query = f"SELECT memory, occurred FROM revisions WHERE memory IN {EACH} AND +until IS NULL"
        began = {heir: rows.moment(occurred) for heir, occurred in self._rows(query, heirs)}
        return [
            replace(each, memory=replace(each.memory, superseded_at=began[heir]))
            if (heir := each.memory.superseded_by) in began
            else each
            for each in loaded
        ]

    def current(self, ids: Sequence[str]) -> dict[str, Revision]:
        found = self._load(f"r.memory IN {EACH} AND +r.until IS NULL", ids)
        return {each.memory.id: each for each in found}

    def revisions(self, keys: Sequence[int]) -> dict[int, Revision]:
        return {each.key: each for each in self._load(f"r.key IN {EACH}", keys)}

    def history(self, memory_id: str) -> list[Revision]:
        return self._load("r.memory = ? ORDER BY r.version", memory_id)

    def select(
        self, selection: Selection, *, limit: int, offset: int = 0, order: Order = "newest", after: int = 0
    ) -> list[Revision]:
        condition, bindings = self._filters.where(selection)
        source, start = self._paging(order)
        by = "+" * bool(selection.sessions) + _ORDERS[order]  # or a few sessions cost the whole space
        page = f"SELECT r.key FROM {source} WHERE {condition} AND {start} > ? ORDER BY {by}"
        keys = [key for (key,) in self._filtered(f"{page} LIMIT ? OFFSET ?", *bindings, after, limit, offset)]
        found = self.revisions(keys)
        return [found[key] for key in keys]

    def count(self, selection: Selection) -> int:
        condition, bindings = self._filters.where(selection)
        return int(self._filtered(f"SELECT count(*) FROM revisions r WHERE {condition}", *bindings)[0][0])

    def with_content(self, spaces: Sequence[str], *contents: str) -> list[Revision]:
        found = self._load(
            f"r.fingerprint IN {EACH} AND r.until IS NULL AND +r.space IN {EACH} AND r.status != 'archived'",
            *(list(map(rows.fingerprint, contents)), spaces),
        )
        wanted = set(contents)
        return [each for each in found if each.memory.content in wanted]

    def revisions_holding(self, spaces: Sequence[str], test: Callable[[str, str], bool]) -> list[Revision]:
        # The databases fold neither case nor white space alike, so the test is not theirs.
        held = self._stream(
            "SELECT r.key, t.content, t.details, t.reason, r.author, r.session, r.source_key"
            f" FROM revisions r CROSS JOIN texts t ON t.key = r.key WHERE +r.space IN {EACH}",
            spaces,
        )
        keys = [
            key
            for key, content, details, *labels in held
            if test(content, '"'.join([_unescaped(details), *filter(None, labels)]))
        ]
        return list(self.revisions(keys).values())

    def with_source_key(self, spaces: Sequence[str], source_key: str) -> Revision | None:
        return self.with_source_keys(spaces, [source_key]).get(source_key)

    def with_source_keys(self, spaces: Sequence[str], keys: Sequence[str]) -> dict[str, Revision]:
        found: dict[str, Revision] = {}
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            keyed, bindings = self._filters.one_of("source_key", tuple(keys[start : start + _KEYS_AT_ONCE]))
            condition = f"r.space = ? AND {keyed} AND r.source_key IS NOT NULL AND r.until IS NULL"
            for space in spaces:
                for each in self._load(condition, space, *bindings):
                    found.setdefault(each.memory.source_key or "", each)
        return found

    def entries(self, keys: Sequence[int]) -> dict[int, tuple[bytes, int, int]]:
        found = self._rows(f"SELECT key, terms, length, traits FROM revisions WHERE key IN {EACH}", keys)
        return {key: (keywords, length, traits) for key, keywords, length, traits in found}

    def unrevised(self, spaces: Sequence[str], change_id: str) -> set[str]:
        found = self._rows(
            "SELECT memory FROM revisions WHERE change = (SELECT seq FROM changes WHERE id = ?)"
            f" AND +version = 1 AND +until IS NULL AND +space IN {EACH}",
            *(change_id, spaces),
        )
        return {memory_id for (memory_id,) in found}

    def ids_starting(self, spaces: Sequence[str], prefix: str, limit: int) -> list[str]:
        if prefix.startswith("chg_"):
            query = "SELECT DISTINCT id FROM changes JOIN journal ON change = seq WHERE id BETWEEN ? AND ?"
        else:
            query = "SELECT memory FROM revisions WHERE memory BETWEEN ? AND ? AND +until IS NULL"
        bindings = (prefix, prefix + _LAST, spaces, limit)
        return [each for (each,) in self._rows(f"{query} AND +space IN {EACH} LIMIT ?", *bindings)]

    def edges(self, spaces: Sequence[str], ids: Sequence[str]) -> list[Edge]:
        side = f"SELECT source, target, relation FROM links WHERE {{}} IN {EACH} AND +space IN {EACH}"
        query = f"{side.format('source')} UNION {side.format('target')}"
        return [Edge(*row) for row in self._rows(f"{query} ORDER BY 1, 2", ids, spaces, ids, spaces)]

    def disputes(self, spaces: Sequence[str]) -> list[Edge]:
        query = f"SELECT source, target FROM links WHERE relation = 'contradicts' AND space IN {EACH}"
        return [Edge(source, target, "contradicts") for source, target in sorted(self._rows(query, spaces))]

    @rows.decoding
    def paths(self, spaces: Sequence[str]) -> dict[str, list[str]]:
        found = self._rows(
            "SELECT r.memory, details FROM texts CROSS JOIN revisions r ON r.key = texts.key"
            f" WHERE {rows.WITH_PATHS} AND r.until IS NULL AND r.space IN {EACH}",
            spaces,
        )
        return {memory_id: json.loads(details)["paths"] for memory_id, details in found}

    def tag_counts(self, spaces: Sequence[str]) -> dict[str, int]:
        found = self._rows(
            "SELECT tag, count(*) FROM tags CROSS JOIN revisions r ON r.key = revision"
            f" WHERE until IS NULL AND status != 'archived' AND r.space IN {EACH}"
            " GROUP BY tag",
            spaces,
        )
        return dict(sorted(found))

    def changes(
        self,
        spaces: Sequence[str],
        *,
        since: datetime | None = None,
        before: str | None = None,
        named: str | None = None,
        oldest_first: bool = False,
        of_spaces: bool = False,
        until: datetime | None = None,
        by: Sequence[str] = (),
        besides: Sequence[str] = (),
        among_latest: int = 0,
    ) -> Iterator[Change]:
        conditions = [f"+j.space IN {EACH}", *["c.space_edits IS NOT NULL"] * of_spaces]
        bindings: list[Any] = [spaces]
        if since:
            conditions.append("c.at >= ?")
            bindings.append(micros(since))
        if until:
            conditions.append("c.at < ?")
            bindings.append(micros(until))
        if by:
            conditions.append(f"(c.origin IN {EACH} OR c.principal IN {EACH} OR c.operation IN {EACH})")
            bindings += [by] * 3
        if besides:
            conditions.append(f"(c.group_id IS NULL OR NOT (c.group_id IN {EACH}))")
            bindings.append(besides)
        if among_latest:
            conditions.append("c.seq > (SELECT max(seq) FROM changes) - ?")
            bindings.append(among_latest)
        if before:
            conditions.append("c.seq < (SELECT seq FROM changes WHERE id = ?)")
            bindings.append(before)
        if named:
            conditions.append("c.group_id = ?" if named.startswith("grp_") else "c.id = ?")
            bindings.append(named)
        query = _CHANGES.format(" AND ".join(conditions), "" if oldest_first else "DESC")
        return _changes((self._rows if named else self._stream)(query, *bindings))

    def undoings(self, spaces: Sequence[str], after: str) -> list[tuple[str, str | None, str]]:
        return self._rows(
            f"""SELECT id, group_id, undoes FROM changes c
            WHERE seq > (SELECT seq FROM changes WHERE id = ?) AND undoes IS NOT NULL
                AND EXISTS (SELECT 1 FROM journal WHERE change = c.seq AND +space IN {EACH})
            ORDER BY seq DESC""",
            *(after, spaces),
        )

    def types_written(self, space: str, after: int) -> tuple[int, dict[str, datetime]]:
        latest = self._value("SELECT max(number) FROM journal WHERE space = ?", space) or 0
        if latest <= after:
            return latest, {}
        found = self._rows(
            """SELECT r.type, min(r.occurred) FROM journal j CROSS JOIN revisions r ON r.change = j.change
            WHERE j.space = ? AND j.number > ? AND +r.space = j.space AND +r.until IS NULL
                AND (r.status != 'archived' OR r.type = 'log')
            GROUP BY r.type""",
            *(space, after),
        )
        return latest, {name: moment(at) for name, at in found}

    def revisions_of(self, change_id: str) -> list[Revision]:
        return self._load("r.change = (SELECT seq FROM changes WHERE id = ?) ORDER BY r.key", change_id)

    def is_purged(self, memory_id: str) -> bool:
        return bool(self._rows("SELECT 1 FROM tombstones WHERE memory = ?", memory_id))

    def is_key_purged(self, spaces: Sequence[str], key_digest: str) -> bool:
        return bool(self.purged_keys(spaces, [key_digest]))

    def purged_keys(self, spaces: Sequence[str], digests: Sequence[str]) -> set[str]:
        found = self._rows(f"SELECT key_digest, space FROM tombstones WHERE key_digest IN {EACH}", digests)
        return {key_digest for key_digest, space in found if space in spaces}

    def tombstones(self, spaces: Sequence[str]) -> list[Tombstone]:
        found = self._rows(f"SELECT * FROM tombstones WHERE space IN {EACH} ORDER BY at, memory", spaces)
        return [Tombstone(memory_id, space, key, moment(at)) for memory_id, space, key, at in found]

    def last_purge(self) -> datetime | None:
        at = self._value(LAST_PURGE)
        return None if at is None else moment(at)

    def record(self, spaces: Sequence[str], kind: str, key: str) -> Record | None:
        keyed, bindings = self._record_keys(spaces, kind, [key], "")
        found = self._rows(f"{_RECORDS} WHERE {keyed} ORDER BY seq DESC", *bindings)
        return rows.record(found[0]) if found else None

    def records(
        self,
        spaces: Sequence[str],
        kind: str | None = None,
        *,
        prefix: str | tuple[str, ...] = "",
        holding: Callable[[str], bool] | None = None,
        oldest_first: bool = False,
    ) -> Iterator[Record]:
        if prefix == ():
            return iter(())
        keyed, bindings = self._record_keys(
            spaces, kind, [prefix] if isinstance(prefix, str) else prefix, _LAST
        )
        found = self._stream(
            f"{_RECORDS} WHERE {keyed} ORDER BY seq {'' if oldest_first else 'DESC'}", *bindings
        )
        return (rows.record(row) for row in found if holding is None or holding(_unescaped(row[-1])))

    def _record_keys(
        self, spaces: Sequence[str], kind: str | None, starts: Sequence[str], end: str
    ) -> Clause:
        """The records whose keys run from one of the starts to that start with `end` added."""
        within = f"space IN {EACH}" + " AND kind = ?" * bool(kind)
        query = self._records_starting.format(within=within)
        return f"seq IN ({query})", (starts, end, spaces, *[kind] * bool(kind))

    def queries(
        self, spaces: Sequence[str], *, found: str | None = None, session: str | None = None, limit: int
    ) -> list[LoggedQuery]:
        clauses: list[Clause] = [(f"space IN {EACH}", (spaces,))]
        if found is not None:
            clauses.append(("instr(found, ?) > 0", (found,)))
        if session is not None:
            clauses.append(("session = ?", (session,)))
        condition, bindings = all_of(clauses)
        logged = self._rows(
            f"SELECT * FROM queries WHERE {condition} ORDER BY key DESC LIMIT ?", *bindings, limit
        )
        return [rows.logged_query(row) for row in logged]

    def lessons(self, spaces: Sequence[str], *, lacking: str | None = None) -> list[Lesson]:
        query = f"SELECT space, memory, text FROM lessons WHERE +space IN {EACH}"
        if lacking is None:
            return [Lesson(*row) for row in self._rows(f"{query} ORDER BY key", spaces)]
        query += " AND (model IS NULL OR model < ?2 OR model > ?2)"  # unlike `!=`, this can use the index
        return [Lesson(*row) for row in self._rows(query, spaces, lacking)]

    def unembedded(self, model: str, limit: int, wanted: Wanted = "in use") -> list[Revision]:
        source, bindings = self._lacking_vectors(wanted)
        keys = f"SELECT r.key {source} ORDER BY {_ORDERS['newest']} LIMIT ?"
        return self._load(f"r.key IN ({keys}) ORDER BY {_ORDERS['newest']}", model, *bindings, limit)

    def count_unembedded(self, model: str, wanted: Wanted = "in use") -> int:
        # Every search asks, and usually nothing is waiting, so its filters need not be run.
        if isinstance(wanted, Selection) and not wanted.reaches_back and not self.has_unembedded(model):
            return 0
        source, bindings = self._lacking_vectors(wanted)
        return int(self._value(f"SELECT count(*) {source}", model, *bindings))

    def has_unembedded(self, model: str, besides: int = 0) -> bool:
        return bool(self._rows(f"SELECT 1 {UNEMBEDDED} AND r.key != ?2 LIMIT 1", model, besides))

    def _lacking_vectors(self, wanted: Wanted) -> Clause:
        """The model is bound first."""
        everything = f"FROM revisions r WHERE {_NO_VECTORS}"
        if not isinstance(wanted, Selection):
            return everything if wanted == "all" else UNEMBEDDED, ()
        condition, bindings = self._filters.where(wanted)
        if wanted.reaches_back:
            return f"{everything} AND {condition}", bindings
        # Only what lies past the mark need be read, whichever index would suit the filters.
        source = UNEMBEDDED.replace("revisions r", self._paging("written")[0])
        return f"{source} AND {condition}", bindings

    def vectors(self, model: str, keys: Sequence[int]) -> dict[int, Floats]:
        found = self._rows(
            f"SELECT revision, {self._vector_bytes} FROM vectors WHERE revision IN {EACH} AND part >= 0"
            " AND model = (SELECT key FROM models WHERE name = ?) ORDER BY revision, part",
            *(keys, model),
        )
        return {
            key: self._unit_vectors([vector for _, vector in parts])
            for key, parts in groupby(found, key=lambda row: int(row[0]))
        }

    def statistics(self, spaces: Sequence[str], keywords: Sequence[str]) -> Statistics:
        return statistics(self._rows, spaces, keywords)

    def index_version(self) -> int | None:
        version: int | None = self._value("SELECT value FROM meta WHERE name = 'index_version'")
        return version

    def histories(self, ids: Sequence[str]) -> dict[str, list[Revision]]:
        found = self._load(f"r.memory IN {EACH} ORDER BY r.memory, r.version", ids) if ids else []
        return {memory_id: list(own) for memory_id, own in groupby(found, key=lambda each: each.memory.id)}

    def source_keys(self, spaces: Sequence[str]) -> list[tuple[str, str, str]]:
        return self._rows(
            "SELECT space, source_key, memory FROM revisions"
            f" WHERE space IN {EACH} AND until IS NULL AND source_key IS NOT NULL",
            spaces,
        )

    def has_records(self, spaces: Sequence[str], kind: str) -> bool:
        return bool(
            self._rows(f"SELECT 1 FROM records WHERE space IN {EACH} AND kind = ? LIMIT 1", spaces, kind)
        )

    def count_records(self, spaces: Sequence[str], kind: str) -> int:
        return int(
            self._value(f"SELECT count(*) FROM records WHERE space IN {EACH} AND kind = ?", spaces, kind)
        )

    def replica(self) -> Replica:
        [(number, scrubs, tombstones)] = self._rows(
            "SELECT value, (SELECT value FROM meta WHERE name = 'scrubs'), (SELECT count(*) FROM tombstones)"
            " FROM meta WHERE name = 'replica'"
        )
        return Replica(f"{number:012x}", (scrubs, tombstones))

    def positions(self) -> dict[str, Position]:
        found = self._rows(
            """SELECT id, (SELECT max(number) FROM journal WHERE space = s.id),
                (SELECT max(seq) FROM records WHERE space = s.id),
                (SELECT max(key) FROM lessons WHERE space = s.id)
            FROM spaces s"""
        )
        return {space: Position(*(each or 0 for each in numbers)) for space, *numbers in found}

    def changes_after(self, after: Mapping[str, Position]) -> Iterator[Change]:
        query = "SELECT change FROM journal WHERE space = ? AND number > ? ORDER BY number LIMIT 1"
        firsts = list(filter(None, (self._value(query, space, each.change) for space, each in after.items())))
        if not firsts:
            return iter(())
        found = self._stream(
            _CHANGES.format(f"+j.space IN {EACH} AND c.seq >= ?", ""), list(after), min(firsts)
        )
        return _changes(row for row in found if row[-1] > after[row[8]].change)

    def records_after(self, after: Mapping[str, Position], kind: str | None = None) -> Iterator[Record]:
        query = f"{_RECORDS} WHERE space = ? AND seq > ? {'AND +kind = ?' * bool(kind)} ORDER BY seq"
        for space, position in after.items():
            yield from map(rows.record, self._stream(query, space, position.record, *[kind] * bool(kind)))

    def lessons_after(self, after: Mapping[str, Position], spaces: Sequence[str]) -> Iterator[Lesson]:
        query = f"""SELECT l.space, l.memory, l.text, r.type
            FROM lessons l CROSS JOIN revisions r ON r.memory = l.memory
            WHERE l.space = ? AND l.key > ? AND +r.until IS NULL AND +r.space IN {EACH} ORDER BY l.key"""
        for space, position in after.items():
            found = self._rows(query, space, position.lesson, spaces)
            yield from (Lesson(*row) for *row, kind in found if kind not in UNJOURNALLED_TYPES)

    def usage(self, spaces: Sequence[str], *, unsent: bool = False, traces: bool = True) -> Iterator[Usage]:
        replica = self.replica().id
        found = self._stream(
            f"""SELECT u.memory, {USAGE} FROM usage u CROSS JOIN revisions r ON r.memory = u.memory
            WHERE +r.until IS NULL AND +r.space IN {EACH} {"AND r.type != 'trace'" * (not traces)}
                {f"AND coalesce(synced, 0) != {USES}" * unsent}
            ORDER BY u.memory""",
            spaces,
        )
        return (rows.usage(row, replica) for row in found)
