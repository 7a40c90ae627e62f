"""Reads, within one snapshot."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import Any

import apsw
import numpy as np

from mossbook.core.history import Change, Revision, Tombstone
from mossbook.core.records import Edge, Lesson, LoggedQuery, Record
from mossbook.core.selection import Selection
from mossbook.core.space import Space, SpaceEdit, merged_roots
from mossbook.store.protocol import Order
from mossbook.store.quantising import restore
from mossbook.store.search import Floats, Statistics
from mossbook.store.sqlite import rows, words
from mossbook.store.sqlite.filtering import where
from mossbook.store.sqlite.rows import EACH, micros, moment, to_json

_ORDERS = {"newest": "r.occurred DESC, r.key DESC", "oldest": "r.occurred, r.key", "written": "r.key"}
_LAST = "\U0010ffff"  # sorts after anything that can follow a prefix

UNEMBEDDED = """
FROM revisions r WHERE r.key > ifnull((SELECT embedded_through FROM models WHERE name = ?1), 0) AND NOT EXISTS
    (SELECT 1 FROM vectors WHERE revision = r.key AND model = (SELECT key FROM models WHERE name = ?1))
"""


class SqliteReader:
    """See `Reader` for what each method promises."""

    def __init__(self, db: apsw.Connection) -> None:
        self.db = db

    def spaces(self) -> list[Space]:
        found = self.db.execute("SELECT id, name, aliases, owner, merged_into FROM spaces ORDER BY rowid")
        return [
            Space(id=space_id, name=name, aliases=json.loads(aliases), owner=owner, merged_into=merged_into)
            for space_id, name, aliases, owner, merged_into in found
        ]

    @cached_property
    def _space_names(self) -> dict[str, str]:
        return {space_id: root.name for space_id, root in merged_roots(self.spaces()).items()}

    def _load(self, condition: str, *bindings: Any) -> list[Revision]:
        found = self.db.execute(f"{rows.REVISIONS} WHERE {condition}", bindings).fetchall()
        return [rows.revision(row, self._space_names) for row in found]

    def current(self, ids: Sequence[str]) -> dict[str, Revision]:
        found = self._load(f"r.memory IN {EACH} AND +r.until IS NULL", to_json(ids))
        return {each.memory.id: each for each in found}

    def revisions(self, keys: Sequence[int]) -> dict[int, Revision]:
        return {each.key: each for each in self._load(f"r.key IN {EACH}", to_json(keys))}

    def history(self, memory_id: str) -> list[Revision]:
        return self._load("r.memory = ? ORDER BY r.version", memory_id)

    def select(
        self, selection: Selection, *, limit: int, offset: int = 0, order: Order = "newest", after: int = 0
    ) -> list[Revision]:
        condition, bindings = where(selection)
        # Walking by key must not sort the whole selection for each page.
        source, start = (
            ("revisions r NOT INDEXED", "r.key") if order == "written" else ("revisions r", "+r.key")
        )
        page = f"SELECT r.key FROM {source} WHERE {condition} AND {start} > ? ORDER BY {_ORDERS[order]}"
        return self._load(
            f"r.key IN ({page} LIMIT ? OFFSET ?) ORDER BY {_ORDERS[order]}", *bindings, after, limit, offset
        )

    def count(self, selection: Selection) -> int:
        condition, bindings = where(selection)
        return int(self.db.execute(f"SELECT count(*) FROM revisions r WHERE {condition}", bindings).get)

    def with_content(self, spaces: Sequence[str], content: str) -> list[Revision]:
        found = self._load("r.fingerprint = ? AND r.until IS NULL", rows.fingerprint(content))
        return [
            each
            for each in found
            if each.space_id in spaces and each.memory.content == content and each.memory.status != "archived"
        ]

    def with_source_key(self, spaces: Sequence[str], source_key: str) -> Revision | None:
        for space in spaces:
            if found := self._load("r.space = ? AND r.source_key = ? AND r.until IS NULL", space, source_key):
                return found[0]
        return None

    def ids_starting(self, spaces: Sequence[str], prefix: str, limit: int) -> list[str]:
        if prefix.startswith("chg_"):
            query = "SELECT DISTINCT id FROM changes JOIN journal ON change = seq WHERE id BETWEEN ? AND ?"
        else:
            query = "SELECT memory FROM revisions WHERE memory BETWEEN ? AND ? AND +until IS NULL"
        bindings = (prefix, prefix + _LAST, to_json(spaces), limit)
        return [each for (each,) in self.db.execute(f"{query} AND +space IN {EACH} LIMIT ?", bindings)]

    def edges(self, spaces: Sequence[str], ids: Sequence[str]) -> list[Edge]:
        side = f"SELECT source, target, relation FROM links WHERE {{}} IN {EACH} AND +space IN {EACH}"
        query = f"{side.format('source')} UNION {side.format('target')}"
        return [Edge(*row) for row in self.db.execute(query, (to_json(ids), to_json(spaces)) * 2)]

    def tag_counts(self, spaces: Sequence[str]) -> dict[str, int]:
        found = self.db.execute(
            "SELECT tag, count(*) FROM tags CROSS JOIN revisions r ON r.key = revision"
            f" WHERE until IS NULL AND status != 'archived' AND space IN {EACH} GROUP BY tag",
            (to_json(spaces),),
        )
        return dict(found)

    def changes(
        self,
        spaces: Sequence[str],
        *,
        since: datetime | None = None,
        before: str | None = None,
        named: str | None = None,
        oldest_first: bool = False,
    ) -> Iterator[Change]:
        conditions = [f"+j.space IN {EACH}"]
        bindings: list[Any] = [to_json(spaces)]
        if since:
            conditions.append("c.at >= ?")
            bindings.append(micros(since))
        if before:
            conditions.append("c.seq < (SELECT seq FROM changes WHERE id = ?)")
            bindings.append(before)
        if named:
            conditions.append("c.group_id = ?" if named.startswith("grp_") else "c.id = ?")
            bindings.append(named)
        found = self.db.execute(
            f"""SELECT c.id, c.at, c.operation, c.origin, c.principal, c.undoes, c.group_id, c.space_edits,
                j.space, j.memories,
                (SELECT reason FROM revisions r CROSS JOIN texts USING (key)
                    WHERE r.change = c.seq AND +r.space = j.space AND reason IS NOT NULL ORDER BY key LIMIT 1)
            FROM changes c CROSS JOIN journal j ON j.change = c.seq
            WHERE {" AND ".join(conditions)} ORDER BY c.seq {"" if oldest_first else "DESC"}""",
            bindings,
        )
        return (_change(list(parts)) for _, parts in groupby(found, key=lambda row: row[0]))

    def revisions_of(self, change_id: str) -> list[Revision]:
        return self._load("r.change = (SELECT seq FROM changes WHERE id = ?) ORDER BY r.key", change_id)

    def is_purged(self, memory_id: str) -> bool:
        return bool(self.db.execute("SELECT 1 FROM tombstones WHERE memory = ?", (memory_id,)).get)

    def is_key_purged(self, spaces: Sequence[str], key_digest: str) -> bool:
        found = self.db.execute("SELECT space FROM tombstones WHERE key_digest = ?", (key_digest,)).fetchall()
        return any(space in spaces for (space,) in found)

    def tombstones(self, spaces: Sequence[str]) -> list[Tombstone]:
        found = self.db.execute(f"SELECT * FROM tombstones WHERE space IN {EACH}", (to_json(spaces),))
        return [Tombstone(memory_id, space, key, moment(at)) for memory_id, space, key, at in found]

    def last_purge(self) -> datetime | None:
        at = self.db.execute("SELECT max(at) FROM tombstones").get
        return None if at is None else moment(at)

    def record(self, spaces: Sequence[str], kind: str, key: str) -> Record | None:
        found = list(self._records(spaces, "kind = ? AND key = ?", kind, key))
        return found[0] if found else None

    def records(
        self,
        spaces: Sequence[str],
        kind: str | None = None,
        *,
        prefix: str = "",
        holding: str | None = None,
        oldest_first: bool = False,
    ) -> Iterator[Record]:
        conditions, bindings = "key BETWEEN ? AND ?", [prefix, prefix + _LAST]
        if kind:
            conditions += " AND kind = ?"
            bindings.append(kind)
        if holding:
            conditions += " AND instr(value, ?)"
            bindings.append(to_json(holding)[1:-1])
        return self._records(spaces, conditions, *bindings, order="" if oldest_first else "DESC")

    def _records(
        self, spaces: Sequence[str], condition: str, *bindings: str, order: str = "DESC"
    ) -> Iterator[Record]:
        found = self.db.execute(
            "SELECT space, kind, key, updated_at, quotes, value FROM records WHERE seq IN"
            f" (SELECT seq FROM records WHERE space IN {EACH} AND {condition}) ORDER BY seq {order}",
            (to_json(spaces), *bindings),
        )
        for space, kind, key, at, quotes, value in found:
            yield Record(
                space_id=space,
                kind=kind,
                key=key,
                updated_at=moment(at),
                quotes=json.loads(quotes),
                value=json.loads(value),
            )

    def queries(
        self, spaces: Sequence[str], *, found: str | None = None, session: str | None = None, limit: int
    ) -> list[LoggedQuery]:
        logged = self.db.execute(
            f"SELECT * FROM queries WHERE space IN {EACH} AND (?2 IS NULL OR instr(found, ?2))"
            " AND (?3 IS NULL OR session = ?3) ORDER BY key DESC LIMIT ?4",
            (to_json(spaces), found, session, limit),
        )
        return [
            LoggedQuery(
                key=key,
                space_id=space,
                at=moment(at),
                session=asked_in,
                strong=bool(strong),
                found=json.loads(ids),
                relevant=json.loads(relevant),
                text=text,
            )
            for key, space, at, asked_in, strong, ids, relevant, text in logged
        ]

    def lessons(self, spaces: Sequence[str], *, lacking: str | None = None) -> list[Lesson]:
        query = f"SELECT space, memory, text FROM lessons WHERE +space IN {EACH}"
        if lacking is None:
            return [Lesson(*row) for row in self.db.execute(f"{query} ORDER BY key", (to_json(spaces),))]
        query += " AND (model IS NULL OR model < ?2 OR model > ?2)"  # unlike `!=`, this can use the index
        return [Lesson(*row) for row in self.db.execute(query, (to_json(spaces), lacking))]

    def unembedded(self, model: str, limit: int) -> list[Revision]:
        keys = f"SELECT r.key {UNEMBEDDED} ORDER BY r.key DESC LIMIT ?2"
        return self._load(f"r.key IN ({keys}) ORDER BY r.key DESC", model, limit)

    def count_unembedded(self, model: str) -> int:
        return int(self.db.execute(f"SELECT count(*) {UNEMBEDDED}", (model,)).get)

    def vectors(self, model: str, keys: Sequence[int]) -> dict[int, Floats]:
        found = self.db.execute(
            f"SELECT revision, vector FROM vectors WHERE revision IN {EACH} AND part >= 0"
            " AND model = (SELECT key FROM models WHERE name = ?) ORDER BY revision, part",
            (to_json(keys), model),
        )
        return {
            key: restore(np.stack([np.frombuffer(vector, np.int8) for _, vector in parts]))
            for key, parts in groupby(found, key=lambda row: int(row[0]))
        }

    def statistics(self, spaces: Sequence[str], terms: Sequence[str]) -> Statistics:
        return words.statistics(self.db, spaces, terms)

    def index_version(self) -> int | None:
        version: int | None = rows.meta(self.db, "index_version")
        return version


def _change(parts: list[Any]) -> Change:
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
