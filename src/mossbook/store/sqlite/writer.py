"""Writes, within one transaction."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from mossbook.core.history import Change, Revision, Tombstone
from mossbook.core.memory import USAGE_FIELDS, Memory
from mossbook.core.plain import plain
from mossbook.core.records import Lesson, LoggedQuery, Record
from mossbook.core.space import Space
from mossbook.store.protocol import QUERIES_KEPT, Embedding, Use
from mossbook.store.quantising import quantise
from mossbook.store.search import Floats, IndexEntry
from mossbook.store.sqlite import words
from mossbook.store.sqlite.reader import UNEMBEDDED, SqliteReader
from mossbook.store.sqlite.revising import Reviser
from mossbook.store.sqlite.rows import EACH, micros, to_json
from mossbook.store.sqlite.vectors import model_key

_USES = {
    "retrieved": "retrieved_count = retrieved_count + 1",
    "accessed": "access_count = access_count + 1, last_accessed_at = :at",
    "relevant": "relevant_count = relevant_count + 1, last_relevant_date = :at",
}


class SqliteWriter(SqliteReader):
    """See `Writer` for what each method promises."""

    def put_space(self, space: Space) -> None:
        self.db.execute(
            "INSERT INTO spaces VALUES (?1, ?2, ?3, ?4, ?5)"
            " ON CONFLICT DO UPDATE SET name = ?2, aliases = ?3, owner = ?4, merged_into = ?5",
            (space.id, space.name, to_json(space.aliases), space.owner, space.merged_into),
        )
        vars(self).pop("_space_names", None)

    def append(
        self, change: Change | None, revisions: Sequence[tuple[Revision, IndexEntry]], index_version: int
    ) -> list[int]:
        seq = self._journal(change) if change else None
        reviser = Reviser(self.db)
        keys = [reviser.add(revision, entry, seq) for revision, entry in revisions]
        reviser.finish()
        self.db.execute("INSERT OR IGNORE INTO meta VALUES ('index_version', ?)", (index_version,))
        return keys

    def _journal(self, change: Change) -> int:
        edits = to_json(plain(change.space_edits)) if change.space_edits else None
        who = (change.origin, change.principal)
        self.db.execute(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (change.id, micros(change.at), change.operation, *who, change.undoes, change.group, edits),
        )
        seq = self.db.last_insert_rowid()
        self.db.executemany(
            "INSERT INTO journal SELECT ?1, ifnull(max(number), 0) + 1, ?2, ?3 FROM journal WHERE space = ?1",
            [(space, seq, to_json(ids)) for space, ids in change.touched.items()],
        )
        return seq

    def erase(self, ids: Sequence[str]) -> None:
        reviser = Reviser(self.db)
        for memory_id in ids:
            reviser.erase(memory_id)
        reviser.finish()
        erased = (to_json(ids),)
        for table in ("usage", "marks", "lessons"):
            self.db.execute(f"DELETE FROM {table} WHERE memory IN {EACH}", erased)
        for table, column in (("queries", "found"), ("records", "quotes")):
            self.db.execute(
                f"DELETE FROM {table} WHERE EXISTS"
                f" (SELECT 1 FROM json_each({column}) i WHERE i.value IN {EACH})",
                erased,
            )

    def put_tombstone(self, tombstone: Tombstone) -> None:
        self.db.execute(
            "INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?, ?)",
            (tombstone.id, tombstone.space_id, tombstone.key_digest, micros(tombstone.at)),
        )

    def demand_scrub(self) -> None:
        self.db.execute("UPDATE meta SET value = value + 1 WHERE name IN ('scrubs', 'unscrubbed')")

    def put_embeddings(self, model: str, embeddings: Sequence[Embedding]) -> None:
        dimensions = embeddings[0].passages.shape[1]
        key = model_key(self.db, model, dimensions)
        if key is None:
            self.db.execute("INSERT INTO models VALUES (NULL, ?, ?, 0)", (model, dimensions))
            key = self.db.last_insert_rowid()
        self.db.executemany(
            "INSERT OR IGNORE INTO vectors SELECT NULL, key, ?, ?, ? FROM revisions WHERE key = ?",
            (
                (key, first + step * index, vector.tobytes(), each.key)
                for each in embeddings
                for vectors, first, step in ((each.passages, 0, 1), (each.surface_tags, -1, -1))
                if len(vectors)
                for index, vector in enumerate(quantise(vectors))
            ),
        )
        self.db.execute(
            f"""UPDATE models SET embedded_through = coalesce(
                (SELECT r.key - 1 {UNEMBEDDED} ORDER BY r.key LIMIT 1), (SELECT max(key) FROM revisions), 0
            ) WHERE name = ?1""",
            (model,),
        )

    def drop_embeddings(self, *, keep: str) -> None:
        self.db.execute("DELETE FROM models WHERE name != ?", (keep,))
        self.db.execute("DELETE FROM vectors WHERE model NOT IN (SELECT key FROM models)")

    def reindex(self, analyse: Callable[[Memory], IndexEntry], index_version: int) -> None:
        self.db.execute(
            "INSERT INTO words (words) VALUES ('delete-all'); DELETE FROM frequencies; DELETE FROM totals;"
            "DELETE FROM tags; DELETE FROM links; UPDATE models SET embedded_through = 0; REINDEX"
        )
        after = 0
        while page := self._load("r.key > ? ORDER BY r.key LIMIT 2000", after):
            reviser = Reviser(self.db)
            for revision in page:
                entry = analyse(revision.memory)
                terms = words.pack(entry.counts)
                is_current = self.db.execute(
                    "UPDATE revisions SET terms = ?, length = ?, traits = ? WHERE key = ?"
                    " RETURNING until IS NULL",
                    (terms, entry.length, entry.traits, revision.key),
                ).get
                reviser.index(revision.key, revision, terms, entry.length, is_current=bool(is_current))
            reviser.finish()
            after = page[-1].key
        self.db.execute("REPLACE INTO meta VALUES ('index_version', ?)", (index_version,))
        self.db.execute("UPDATE meta SET value = value + 1 WHERE name IN ('erasures', 'scrubs')")

    def count_use(self, ids: Sequence[str], use: Use, at: datetime) -> None:
        self._update_usage(ids, _USES[use], {"at": micros(at)})

    def set_usage(self, memory_id: str, values: Mapping[str, Any]) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in USAGE_FIELDS if name in values)
        stored = {name: micros(each) if isinstance(each, datetime) else each for name, each in values.items()}
        self._update_usage([memory_id], assignments, stored)

    def _update_usage(self, ids: Sequence[str], assignments: str, values: Mapping[str, Any]) -> None:
        listed = "memory IN (SELECT value FROM json_each(:ids))"
        self.db.execute(
            f"INSERT OR IGNORE INTO usage (memory) SELECT memory FROM revisions WHERE {listed};"
            f"UPDATE usage SET {assignments} WHERE {listed}",
            {"ids": to_json(ids), **values},
        )

    def first_mark(self, memory_id: str, occasion: str) -> bool:
        self.db.execute("INSERT OR IGNORE INTO marks VALUES (?, ?)", (memory_id, occasion))
        return bool(self.db.changes())

    def put_query(self, query: LoggedQuery) -> None:
        asked = (query.key, query.space_id, micros(query.at), query.session)
        self.db.execute(
            "REPLACE INTO queries VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (*asked, query.strong, to_json(query.found), to_json(query.relevant), query.text),
        )
        self.db.execute("DELETE FROM queries WHERE key <= ?", (self.db.last_insert_rowid() - QUERIES_KEPT,))

    def forget_queries(self, overlaps: Callable[[str], bool]) -> None:
        for table in ("queries", "lessons"):
            keys = [key for key, text in self.db.execute(f"SELECT key, text FROM {table}") if overlaps(text)]
            self.db.execute(f"DELETE FROM {table} WHERE key IN {EACH}", (to_json(keys),))

    def put_lesson(self, lesson: Lesson, model: str | None = None, vector: Floats | None = None) -> None:
        stored = None if vector is None else quantise(vector).tobytes()
        self.db.execute(
            f"INSERT OR {'REPLACE' if model else 'IGNORE'} INTO lessons SELECT NULL, ?1, ?2, ?3, ?4, ?5"
            " WHERE EXISTS (SELECT 1 FROM revisions WHERE memory = ?2)",
            (lesson.space_id, lesson.memory_id, lesson.text, model, stored),
        )

    def put_record(self, record: Record) -> None:
        place = (record.space_id, record.kind, record.key)
        self.db.execute(
            "REPLACE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (*place, micros(record.updated_at), to_json(record.quotes), to_json(record.value)),
        )

    def delete_record(self, spaces: Sequence[str], kind: str, key: str) -> None:
        self.db.execute(
            f"DELETE FROM records WHERE space IN {EACH} AND kind = ? AND key = ?",
            (to_json(spaces), kind, key),
        )
