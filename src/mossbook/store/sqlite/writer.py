"""Writes within one transaction, with the indexes that follow each revision."""

from collections.abc import Callable, Sequence
from typing import Any

import apsw

from mossbook.core.history import Change, Revision
from mossbook.core.memory import Memory, tag_key
from mossbook.core.records import Lesson, LoggedQuery, Record
from mossbook.store import rows
from mossbook.store.index import Embedded, Floats, IndexEntry, quantise
from mossbook.store.protocol import QUERIES_KEPT, Embedding
from mossbook.store.rows import Held, micros
from mossbook.store.sql import EACH, Row
from mossbook.store.sqlite import words
from mossbook.store.sqlite.reader import SqliteReader, model_key
from mossbook.store.writer import Batch, SqlWriter, query_values, record_values, runs, vector_parts

_LAST_KEY = """SELECT max(
    coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'revisions'), 0),
    coalesce((SELECT max(key) FROM revisions), 0)
)"""


class Reviser:
    """One batch of edits. `finish` completes the indexes."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._words = words.WordEdits(db)
        self._tags: list[Row] = []
        self._links: list[Row] = []
        self._last_turns: dict[tuple[str, str | None], int] = {}

    def add(self, batch: Batch, change: int | None) -> list[int]:
        ended = self._end_current([each for each, _ in batch if each.memory.version > 1], change)
        last = self._db.execute(_LAST_KEY).get
        keys = list(range(last + 1, last + 1 + len(batch)))
        # A pass for each table is quicker than one for all.
        values = []
        for key, (revision, entry) in zip(keys, batch, strict=True):
            previous = ended.get(revision.memory.id)
            turn = self._turn(revision, previous)
            values.append((key, *rows.columns(revision, entry, change, previous, turn)))
        texts = [
            (key, each.reason, rows.details(each.memory, each.lineage), each.memory.content)
            for key, (each, _) in zip(keys, batch, strict=True)
        ]
        for key, (revision, entry) in zip(keys, batch, strict=True):
            self.index(key, revision, entry, is_current=True)
        self._insert(f"revisions (key, {rows.COLUMNS})", values)
        self._insert("texts", texts)
        if ended:
            self._share_vectors(last, batch[0][1].embedded)
            if change is None:
                self._delete([each._replace(until=0) for each in ended.values()])
        return keys

    def index(self, key: int, revision: Revision, entry: IndexEntry, *, is_current: bool) -> None:
        memory, space = revision.memory, revision.space_id
        self._words.list_revision(key, space, entry.keywords)
        if memory.tags:
            self._tags += [(tag, key) for tag in set(map(tag_key, memory.tags))]
        if is_current and memory.status != "archived":
            self._words.count(space, entry.keywords, entry.length)
        if is_current and memory.related:
            self._links += [(memory.id, link.id, link.relation, space) for link in memory.related]

    def erase(self, ids: Sequence[str]) -> None:
        listed = (rows.to_json(ids),)
        found = self._db.execute(f"SELECT {rows.HELD} FROM revisions WHERE memory IN {EACH}", listed)
        self._delete([Held(*row) for row in found])
        self._db.execute(f"DELETE FROM links WHERE source IN {EACH}", listed)

    def finish(self) -> None:
        self._words.flush()
        self._insert("tags", self._tags)
        self._insert("links", self._links)

    def _insert(self, table: str, values: list[Row]) -> None:
        if values:
            self._db.executemany(f"INSERT INTO {table} VALUES (?{',?' * (len(values[0]) - 1)})", values)

    def _end_current(self, revisions: list[Revision], change: int | None) -> dict[str, Held]:
        if not revisions:
            return {}
        ids = (rows.to_json([each.memory.id for each in revisions]),)
        query = f"SELECT memory, {rows.HELD} FROM revisions WHERE memory IN {EACH} ORDER BY memory, version"
        ended = {row[0]: Held(*row[1:]) for row in self._db.execute(query, ids)}  # the last version stays
        self._db.executemany(
            "UPDATE revisions SET until = ?, ended_by = ? WHERE key = ?",
            [
                (micros(each.memory.updated_at), change, held.key)
                for each in revisions
                if (held := ended.get(each.memory.id))
            ],
        )
        self._db.execute(f"DELETE FROM links WHERE source IN {EACH}", ids)
        for held in ended.values():
            self._uncount(held)
        return ended

    def _uncount(self, held: Held) -> None:
        if held.is_counted:
            self._words.count(held.space, held.keywords, held.length, remove=True)

    def _turn(self, revision: Revision, previous: Held | None) -> int:
        if (turn := rows.kept_turn(revision, previous)) is not None:
            return turn
        place = (revision.space_id, revision.memory.session)
        if place not in self._last_turns:
            query = "SELECT coalesce(max(turn), -1) FROM revisions WHERE space = ? AND session = ?"
            self._last_turns[place] = self._db.execute(query, place).get
        self._last_turns[place] += 1
        return self._last_turns[place]

    def _share_vectors(self, after: int, embedded: Embedded) -> None:
        """A revision that changes no embedded text needs no model."""
        self._db.execute(
            """INSERT INTO vectors (revision, model, part, vector)
            SELECT r.key, model, part, vector FROM revisions r CROSS JOIN vectors ON revision = r.previous
                CROSS JOIN texts old ON old.key = r.previous CROSS JOIN texts new ON new.key = r.key
                CROSS JOIN revisions was ON was.key = r.previous
            WHERE r.key > ? AND old.content = new.content
                AND (was.type = r.type OR NOT EXISTS (
                    SELECT 1 FROM json_each(?) WHERE value IN (was.type, r.type)
                ))
                AND old.details -> 'surface_tags' = new.details -> 'surface_tags'
                AND NOT EXISTS (
                    SELECT 1 FROM json_each(?) WHERE old.details -> value IS NOT new.details -> value
                ) ORDER BY r.key, seq""",
            (
                after,
                rows.to_json(embedded.types),
                rows.to_json([f'$.extra."{key}"' for key in embedded.keys]),
            ),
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

    def append(self, change: Change | None, revisions: Batch, index_version: int) -> list[int]:
        self._check_format(revisions)
        seq = self._journal(change) if change else None
        keys = []
        for batch in runs(revisions):
            reviser = Reviser(self.db)
            keys += reviser.add(batch, seq)
            reviser.finish()
        self._note_index_version(index_version)
        return keys

    def erase(self, ids: Sequence[str]) -> None:
        reviser = Reviser(self.db)
        reviser.erase(ids)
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
                is_current = self.db.execute(
                    "UPDATE revisions SET terms = ?, length = ?, traits = ? WHERE key = ?"
                    " RETURNING until IS NULL",
                    (entry.keywords, entry.length, entry.traits, revision.key),
                ).get
                reviser.index(revision.key, revision, entry, is_current=bool(is_current))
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

    def _put_record(self, record: Record) -> None:
        self._write("REPLACE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", *record_values(record))
