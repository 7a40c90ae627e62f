"""Writes within one transaction, with the indexes that follow each revision."""

from collections.abc import Callable, Sequence
from typing import Any

import apsw

from mossbook.core.history import Change, Revision
from mossbook.core.memory import Memory, tag_key
from mossbook.core.records import Lesson, LoggedQuery, Record
from mossbook.store import rows
from mossbook.store.index import Floats, IndexEntry, pack, quantise
from mossbook.store.protocol import QUERIES_KEPT, Embedding
from mossbook.store.rows import Held, micros
from mossbook.store.sql import EACH
from mossbook.store.sqlite import words
from mossbook.store.sqlite.reader import SqliteReader, model_key
from mossbook.store.writer import SqlWriter, query_values, record_values, vector_parts

_HELD = f"SELECT {rows.HELD} FROM revisions WHERE memory = ?"


class Reviser:
    """One batch of edits. `finish` completes the word index."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._words = words.WordEdits(db)

    def add(self, revision: Revision, entry: IndexEntry, change: int | None) -> int:
        memory = revision.memory
        previous = self._end_current(revision, change) if memory.version > 1 else None
        keywords = pack(entry.counts)
        values = rows.columns(revision, entry, keywords, change, previous, self._turn(revision, previous))
        self._db.execute(
            f"INSERT INTO revisions ({rows.COLUMNS}) VALUES (?{',?' * (len(values) - 1)})", values
        )
        key = self._db.last_insert_rowid()
        self._db.execute(
            "INSERT INTO texts VALUES (?, ?, ?, ?)",
            (key, revision.reason, rows.details(memory), memory.content),
        )
        self.index(key, revision, keywords, entry.length, is_current=True)
        if previous:
            self._share_vectors(previous.key, key, entry.embedded)
            if change is None:
                self._delete([previous._replace(until=0)])
        return key

    def index(self, key: int, revision: Revision, keywords: bytes, length: int, *, is_current: bool) -> None:
        memory, space = revision.memory, revision.space_id
        self._words.list_revision(key, space, keywords)
        if memory.tags:
            tags = [(tag_key(tag), key) for tag in memory.tags]
            self._db.executemany("INSERT OR IGNORE INTO tags VALUES (?, ?)", tags)
        if is_current and memory.status != "archived":
            self._words.count(space, keywords, length)
        if is_current and memory.related:
            links = [(memory.id, link.id, link.relation, space) for link in memory.related]
            self._db.executemany("INSERT INTO links VALUES (?, ?, ?, ?)", links)

    def erase(self, memory_id: str) -> None:
        self._delete([Held(*row) for row in self._db.execute(_HELD, (memory_id,))])
        self._db.execute("DELETE FROM links WHERE source = ?", (memory_id,))

    def finish(self) -> None:
        self._words.flush()

    def _end_current(self, revision: Revision, change: int | None) -> Held | None:
        row = self._db.execute(f"{_HELD} ORDER BY version DESC LIMIT 1", (revision.memory.id,)).get
        if row is None:
            return None
        previous = Held(*row)
        self._db.execute(
            "UPDATE revisions SET until = ?, ended_by = ? WHERE key = ?",
            (micros(revision.memory.updated_at), change, previous.key),
        )
        self._db.execute("DELETE FROM links WHERE source = ?", (revision.memory.id,))
        self._uncount(previous)
        return previous

    def _uncount(self, held: Held) -> None:
        if held.is_counted:
            self._words.count(held.space, held.keywords, held.length, remove=True)

    def _turn(self, revision: Revision, previous: Held | None) -> int:
        if (turn := rows.kept_turn(revision, previous)) is not None:
            return turn
        place = (revision.space_id, revision.memory.session)
        last = self._db.execute("SELECT max(turn) FROM revisions WHERE space = ? AND session = ?", place).get
        return 0 if last is None else int(last) + 1

    def _share_vectors(self, previous: int, key: int, embedded: Sequence[str]) -> None:
        """A revision that changes no embedded text needs no model."""
        self._db.execute(
            """INSERT INTO vectors (revision, model, part, vector)
            SELECT new.key, model, part, vector FROM vectors, texts old, texts new
            WHERE revision = ?1 AND old.key = ?1 AND new.key = ?2 AND old.content = new.content
                AND old.details -> 'surface_tags' = new.details -> 'surface_tags'
                AND NOT EXISTS (
                    SELECT 1 FROM json_each(?3) WHERE old.details -> value IS NOT new.details -> value
                ) ORDER BY seq""",
            (previous, key, rows.to_json([f'$.extra."{name}"' for name in embedded])),
        )

    def _delete(self, revisions: list[Held]) -> None:
        for held in revisions:
            self._uncount(held)
            self._words.list_revision(held.key, held.space, held.keywords, remove=True)
            tags: list[Any] = self._db.execute(
                "SELECT value FROM texts, json_each(details, '$.tags') WHERE texts.key = ?", (held.key,)
            ).fetchall()
            self._db.executemany(
                "DELETE FROM tags WHERE tag = ? AND revision = ?",
                [(tag_key(tag), held.key) for (tag,) in tags],
            )
            for table, column in (("vectors", "revision"), ("texts", "key"), ("revisions", "key")):
                self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (held.key,))
        self._db.execute("UPDATE meta SET value = value + 1 WHERE name = 'erasures'")


class SqliteWriter(SqliteReader, SqlWriter):
    """See `Writer` for what each method promises."""

    def _lists_any(self, column: str) -> str:
        return f"EXISTS (SELECT 1 FROM json_each({column}) i WHERE i.value IN {EACH})"

    def append(
        self, change: Change | None, revisions: Sequence[tuple[Revision, IndexEntry]], index_version: int
    ) -> list[int]:
        self._check_format(revisions)
        seq = self._journal(change) if change else None
        reviser = Reviser(self.db)
        keys = [reviser.add(revision, entry, seq) for revision, entry in revisions]
        reviser.finish()
        self._note_index_version(index_version)
        return keys

    def erase(self, ids: Sequence[str]) -> None:
        reviser = Reviser(self.db)
        for memory_id in ids:
            reviser.erase(memory_id)
        reviser.finish()
        self._erase_mentions(ids)

    def put_embeddings(self, model: str, embeddings: Sequence[Embedding]) -> None:
        dimensions = embeddings[0].passages.shape[1]
        key = model_key(self.db, model, dimensions)
        if key is None:
            self.db.execute("INSERT INTO models VALUES (NULL, ?, ?, 0)", (model, dimensions))
            key = self.db.last_insert_rowid()
        self.db.executemany(
            "INSERT OR IGNORE INTO vectors SELECT NULL, key, ?, ?, ? FROM revisions WHERE key = ?",
            ((key, part, vector.tobytes(), revision) for revision, part, vector in vector_parts(embeddings)),
        )
        self._advance_mark(model)

    def drop_embeddings(self, *, keep: str) -> None:
        self.db.execute("DELETE FROM models WHERE name != ?", (keep,))
        self.db.execute("DELETE FROM vectors WHERE model NOT IN (SELECT key FROM models)")

    def reindex(self, analyse: Callable[[Memory], IndexEntry], index_version: int) -> None:
        self.db.execute(
            "INSERT INTO words (words) VALUES ('delete-all'); DELETE FROM frequencies; DELETE FROM totals;"
            "DELETE FROM tags; DELETE FROM links; REINDEX"
        )
        for page in self._every_revision():
            reviser = Reviser(self.db)
            for revision in page:
                entry = analyse(revision.memory)
                keywords = pack(entry.counts)
                is_current = self.db.execute(
                    "UPDATE revisions SET terms = ?, length = ?, traits = ? WHERE key = ?"
                    " RETURNING until IS NULL",
                    (keywords, entry.length, entry.traits, revision.key),
                ).get
                reviser.index(revision.key, revision, keywords, entry.length, is_current=bool(is_current))
            reviser.finish()
        self._finish_reindexing(index_version)
        self.db.execute("UPDATE meta SET value = value + 1 WHERE name IN ('erasures', 'scrubs')")

    def put_query(self, query: LoggedQuery) -> None:
        self._write("REPLACE INTO queries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *query_values(query))
        self.db.execute("DELETE FROM queries WHERE key <= ?", (self.db.last_insert_rowid() - QUERIES_KEPT,))

    def put_lesson(self, lesson: Lesson, model: str | None = None, vector: Floats | None = None) -> None:
        stored = None if vector is None else quantise(vector).tobytes()
        self.db.execute(
            f"INSERT OR {'REPLACE' if model else 'IGNORE'} INTO lessons SELECT NULL, ?1, ?2, ?3, ?4, ?5"
            " WHERE EXISTS (SELECT 1 FROM revisions WHERE memory = ?2)",
            (lesson.space_id, lesson.memory_id, lesson.text, model, stored),
        )

    def put_record(self, record: Record) -> None:
        self._write("REPLACE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", *record_values(record))
