"""Writes, within one transaction."""

from collections.abc import Callable, Sequence

from mossbook.core.history import Change, Revision
from mossbook.core.memory import Memory
from mossbook.core.records import Lesson, LoggedQuery, Record
from mossbook.store.protocol import QUERIES_KEPT, Embedding
from mossbook.store.quantising import quantise
from mossbook.store.search import Floats, IndexEntry
from mossbook.store.sql import EACH
from mossbook.store.sqlite.reader import SqliteReader
from mossbook.store.sqlite.revising import Reviser
from mossbook.store.sqlite.vectors import model_key
from mossbook.store.terms import pack
from mossbook.store.writer import SqlWriter, query_values, record_values, vector_parts


class SqliteWriter(SqliteReader, SqlWriter):
    """See `Writer` for what each method promises."""

    def _lists_any(self, column: str) -> str:
        return f"EXISTS (SELECT 1 FROM json_each({column}) i WHERE i.value IN {EACH})"

    def append(
        self, change: Change | None, revisions: Sequence[tuple[Revision, IndexEntry]], index_version: int
    ) -> list[int]:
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
                terms = pack(entry.counts)
                is_current = self.db.execute(
                    "UPDATE revisions SET terms = ?, length = ?, traits = ? WHERE key = ?"
                    " RETURNING until IS NULL",
                    (terms, entry.length, entry.traits, revision.key),
                ).get
                reviser.index(revision.key, revision, terms, entry.length, is_current=bool(is_current))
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
